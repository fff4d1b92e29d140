//! Writes random modules as IR text.
//!
//! Uniformly random code seldom gives the pass anything to do, so the functions are built from what casts meet in
//! real programs, with random operands, flags and attributes. Most widths are small, because a few runs then
//! reach the corner cases, and sums wrap after a few iterations.

mod control;
mod expressions;
mod floats;
mod lanes;
mod loops;
mod memory;

use std::collections::BTreeSet;

use fastrand::Rng;

use super::IrType;
use crate::term::MAX_WIDTH;

/// With more parameters, the judge's few runs would cover too little of a function's inputs.
const MAX_PARAMETERS: usize = 4;

/// The narrow, the wide and a third width of a module. Its functions share them, so that they also share many
/// fragments, each of which is searched and proved only once.
const WIDTHS: [[u32; 3]; 12] = [
    [2, 4, 3],
    [2, 4, 8],
    [2, 5, 3],
    [2, 6, 4],
    [3, 5, 7],
    [3, 6, 2],
    [3, 6, 9],
    [4, 8, 2],
    [4, 8, 16],
    [8, 16, 32],
    [8, 32, 16],
    [8, 64, 72],
];

/// One module in so many has any widths up to the limit instead.
const MODULES_PER_WIDE_ONE: u64 = 5;
/// The edges of the narrow type are computed in 128 bits.
const MAX_NARROW: u32 = 126;

/// What the functions of a module have in common.
#[derive(Clone, Copy)]
pub struct Setting {
    narrow: u32,
    wide: u32,
    third: u32,
    pub is_big_endian: bool,
    /// Empty if the module names no target.
    pub triple: &'static str,
}

/// The limit itself, and the widths around the ends of machine words, are likelier than others.
fn any_widths(rng: &mut Rng) -> [u32; 3] {
    let edges = [64, 65, 127, 128, 129, MAX_WIDTH - 1, MAX_WIDTH, MAX_WIDTH];
    let wide = if rng.bool() { edges[rng.usize(..edges.len())] } else { rng.u32(3..=MAX_WIDTH) };
    [rng.u32(2..wide.min(MAX_NARROW + 1)), wide, rng.u32(2..=MAX_WIDTH)]
}

impl Setting {
    pub fn random(rng: &mut Rng) -> Setting {
        let is_wide = rng.get_seed().is_multiple_of(MODULES_PER_WIDE_ONE);
        let ([narrow, wide, third], is_big_endian) = (WIDTHS[rng.usize(..WIDTHS.len())], rng.bool());
        let [narrow, wide, third] = if is_wide { any_widths(rng) } else { [narrow, wide, third] };
        let triple = match (narrow == 8 && rng.bool(), is_big_endian) {
            (false, _) => "",
            (true, false) => "x86_64-unknown-linux-gnu",
            (true, true) => "aarch64_be-unknown-linux-gnu",
        };
        Setting { narrow, wide, third, is_big_endian, triple }
    }

    /// A module that holds `functions`.
    pub fn module(&self, functions: &[Definition]) -> String {
        let order = if self.is_big_endian { "E" } else { "e" };
        let mut text = format!("target datalayout = \"{order}\"\ntarget triple = \"{}\"\n", self.triple);
        text.extend(functions.iter().map(|function| &*function.text));
        let declarations: BTreeSet<&String> = functions.iter().flat_map(|function| &function.declarations).collect();
        text.extend(declarations.into_iter().flat_map(|line| [line, "\n"]));
        text + "!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!1}\n\
                !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !DIFile(filename: \"a.c\", directory: \"\"))\n\
                !1 = !{i32 2, !\"Debug Info Version\", i32 3}\n"
    }
}

/// A function's text, and the lines that its module needs for it.
pub struct Definition {
    text: String,
    declarations: Vec<String>,
}

/// A random function called `@fINDEX`.
pub fn function(rng: &mut Rng, setting: Setting, index: usize) -> Definition {
    let mut writer = Writer {
        lanes: if rng.u8(..3) == 0 { 2 } else { 0 },
        // The module's own metadata takes the first two numbers.
        subprogram: (rng.u8(..5) == 0).then_some(index + 2),
        rng: rng.fork(),
        setting,
        body: String::new(),
        block: "entry".into(),
        names: 0,
        scope: Vec::new(),
        parameters: Vec::new(),
        personality: None,
        declarations: Vec::new(),
    };
    let results = writer.statement(true);
    let result = writer.consume_all(results);
    let attributes = if writer.one_in(8) { writer.attributes(result.ty) } else { String::new() };
    let parameters: Vec<&str> = writer.parameters.iter().map(|(_, spelled)| &**spelled).collect();
    let mut text = format!("\ndefine {attributes}{} @f{index}({})", result.ty, parameters.join(", "));
    if let Some(personality) = writer.personality {
        text += &format!(" personality ptr @{personality}");
        writer.declarations.push(format!("declare i32 @{personality}(...)"));
    }
    if let Some(number) = writer.subprogram {
        text += &format!(" !dbg !{number}");
        let fields = "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0";
        writer.declarations.push(format!("!{number} = distinct !DISubprogram(name: \"f{index}\", {fields})"));
    }
    text += &format!(" {{\nentry:\n{}  ret {result}\n}}\n", writer.body);
    Definition { text, declarations: writer.declarations }
}

/// A name or a constant. It prints with its type.
#[derive(Clone)]
struct Operand {
    ty: IrType,
    text: String,
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

/// A function that is being written.
struct Writer {
    rng: Rng,
    setting: Setting,
    /// The lanes of most of the function's values; zero for scalars.
    lanes: u32,
    /// The number of the function's `DISubprogram`, if it has debug information.
    subprogram: Option<usize>,
    body: String,
    /// The label of the block that is being written.
    block: String,
    /// How many values and blocks have been named.
    names: usize,
    /// The instructions that dominate the end of `body`.
    scope: Vec<Operand>,
    /// Each parameter, and its spelling with attributes.
    parameters: Vec<(Operand, String)>,
    personality: Option<&'static str>,
    declarations: Vec<String>,
}

impl Writer {
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn narrow(&self) -> IrType {
        IrType { width: self.setting.narrow, lanes: self.lanes }
    }

    fn wide(&self) -> IrType {
        IrType { width: self.setting.wide, lanes: self.lanes }
    }

    /// A type with the same lanes and another of the module's widths.
    fn resized(&mut self, ty: IrType) -> IrType {
        let Setting { narrow, wide, third, .. } = self.setting;
        loop {
            let width = if self.one_in(6) { self.pick(&[third, third, 1]) } else { self.pick(&[narrow, wide]) };
            if width != ty.width {
                return IrType { width, ..ty };
            }
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, line: &str) {
        self.body.extend(["  ", line, "\n"]);
    }

    /// Writes an instruction that has a result, and perhaps a debug record of it.
    fn emit(&mut self, ty: IrType, instruction: &str) -> Operand {
        let result = Operand { ty, text: self.name("%v") };
        self.line(&format!("{} = {instruction}", result.text));
        self.introduce(&result);
        result
    }

    /// Lets later code use `value`, and perhaps writes a debug record of it.
    fn introduce(&mut self, value: &Operand) {
        self.scope.push(value.clone());
        if let Some(scope) = self.subprogram.filter(|_| self.rng.bool()) {
            let variable = format!("!DILocalVariable(name: \"v\", scope: !{scope})");
            self.line(&format!("  #dbg_value({value}, {variable}, !DIExpression(), !DILocation(scope: !{scope}))"));
        }
    }

    /// Perhaps `noundef` and a `range`, each followed by a space.
    fn attributes(&mut self, ty: IrType) -> String {
        let mut text = String::from(if self.one_in(3) { "noundef " } else { "" });
        if ty.width > 1 && self.one_in(5) {
            let (low, high) = if self.rng.bool() {
                let (low, high) = self.small_range(ty);
                (low.into(), high.into())
            } else {
                (self.number(ty), self.number(ty))
            };
            text.extend((low != high).then(|| format!("range(i{} {low}, {high}) ", ty.width)));
        }
        text
    }

    /// A new parameter, or an old one of the type once there are enough.
    fn parameter(&mut self, ty: IrType) -> Operand {
        if self.parameters.len() >= MAX_PARAMETERS {
            let old = self.parameters.iter().find(|(parameter, _)| parameter.ty == ty);
            return old.map(|(parameter, _)| parameter.clone()).unwrap_or_else(|| self.input(ty));
        }
        let parameter = Operand { ty, text: self.name("%p") };
        let spelled = format!("{ty} {}{}", self.attributes(ty), parameter.text);
        self.parameters.push((parameter.clone(), spelled));
        parameter
    }

    /// Declares a function that returns any value of the type, and spells a call of it without the opcode.
    fn input_call(&mut self, ty: IrType) -> String {
        let callee = format!("{ty} @input.{}()", ty.mangled());
        self.declarations.push(format!("declare {callee}"));
        self.attributes(ty) + &callee
    }

    /// A value from outside that differs each time that it is read.
    fn input(&mut self, ty: IrType) -> Operand {
        let read = if self.one_in(3) {
            self.declarations.push("@port = external global [256 x i64]".into());
            format!("load volatile {ty}, ptr @port")
        } else {
            format!("call {}", self.input_call(ty))
        };
        self.emit(ty, &read)
    }

    /// Passes `value` to a function that might never return.
    fn observe(&mut self, value: &Operand) {
        self.declarations.push("declare void @observe(...)".into());
        self.line(&format!("call void (...) @observe({value})"));
    }

    /// Gives each value a user or two and observes their results, except for one, which it returns.
    fn consume_all(&mut self, values: Vec<Operand>) -> Operand {
        let mut results = Vec::new();
        for value in values {
            for _ in 0..self.pick(&[1, 1, 1, 2]) {
                results.push(self.consume(value.clone()));
            }
        }
        if self.one_in(6) {
            results.extend(self.rng.choice(&self.scope).cloned());
        }
        let returned = results.swap_remove(0);
        results.iter().for_each(|result| self.observe(result));
        returned
    }
}
