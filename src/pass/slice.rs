//! Cuts the code of each fold through memory or of pointers out of its function, as a function of its own.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::addresses::is_pointer_cast;
use super::excerpts::Excerpts;
use super::leeway::{Leeway, may_change};
use super::state::FunctionState;
use crate::bridge::Excerpt;
use crate::llvm::{Function, Offset, Operation, Val};
use crate::optimize::Optimizer;
use crate::source::listing;
use crate::target::{Measure, Target};

pub struct Slice {
    /// A function `@src`, and then the declarations that it needs. Equal code gives equal text.
    pub text: String,
    pub function: String,
    /// The file, the line and the column.
    pub location: Option<(String, u32, u32)>,
}

/// Makes the folds through memory and of pointers in `functions`, and returns the code that each replaced.
pub fn harvest_slices(functions: &[Function], optimizer: &Optimizer) -> Vec<Slice> {
    let (mut excerpts, target) = (Excerpts::default(), Target::new("", Measure::Size));
    excerpts.slices = Some(Vec::new());
    for &function in functions.iter().filter(|&&function| may_change(function)) {
        excerpts.fold(&mut FunctionState::new(function, 0, Leeway::ALL), (optimizer, &target), usize::MAX, None);
    }
    excerpts.slices.unwrap_or_default()
}

fn is_constant_step(value: Val) -> bool {
    matches!(value.operation(), Some(Operation::Address { .. })) && value.operands().skip(1).all(Val::is_constant)
}

/// Adds `value` after its operands, if it is `wanted` or tells how two addresses are related.
fn gather(value: Val, wanted: &[Val], members: &mut Vec<Val>) {
    if value.is_instruction()
        && !members.contains(&value)
        && (wanted.contains(&value) || is_constant_step(value) || is_pointer_cast(value))
    {
        value.operands().for_each(|operand| gather(operand, wanted, members));
        members.push(value);
    }
}

/// An instruction, an argument or a global.
fn has_name(value: &Val) -> bool {
    !value.is_constant() || !value.name().is_empty()
}

struct Writer {
    members: Vec<Val>,
    inputs: Vec<Val>,
}

impl Writer {
    fn name(&mut self, value: Val) -> String {
        if let Some(at) = self.members.iter().position(|&member| member == value) {
            return format!("%t{at}");
        }
        let at = self.inputs.iter().position(|&input| input == value).unwrap_or(self.inputs.len());
        if at == self.inputs.len() {
            self.inputs.push(value);
        }
        format!("%x{at}")
    }

    fn typed(&mut self, value: Val) -> String {
        if has_name(&value) { format!("{} {}", value.ty().print(), self.name(value)) } else { value.print() }
    }

    /// A `getelementptr` as one step of bytes for each index, since the slice lacks the module's types.
    fn steps(&mut self, pointer: Val, base: Val, offsets: &[Offset]) -> Vec<String> {
        let [inbounds, nusw, nuw] = pointer.address_flags();
        let flags = [(inbounds, " inbounds"), (nusw && !inbounds, " nusw"), (nuw, " nuw")];
        let flags: String = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let (mut from, own, mut lines) = (self.typed(base), self.name(pointer), Vec::new());
        for (at, offset) in offsets.iter().enumerate() {
            let (element, index) = match *offset {
                Offset::Field(bytes) => ("i8".into(), format!("i64 {bytes}")),
                Offset::Scaled(index, 1) => ("i8".into(), self.typed(index)),
                Offset::Scaled(index, size) => (format!("[{size} x i8]"), self.typed(index)),
            };
            let name = if at + 1 == offsets.len() { own.clone() } else { format!("{own}.{at}") };
            lines.push(format!("{name} = getelementptr{flags} {element}, {from}, {index}"));
            from = format!("ptr {name}");
        }
        lines
    }

    /// `printed` is the member as LLVM prints it, with its result and its operands in their order.
    fn lines(&mut self, member: Val, printed: &str) -> Vec<String> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[%@]("[^"]*"|[-\w.$]+)| #\d+$"#).expect("a valid pattern"));
        if let Some(Operation::Address { base, offsets }) = member.operation() {
            return self.steps(member, base, &offsets);
        }
        let mut named = (!member.is_store()).then_some(member).into_iter().chain(member.operands().filter(has_name));
        let line = NAME.replace_all(printed, |found: &Captures| match &found[0] {
            callee if callee.starts_with("@llvm.") => callee.into(),
            attributes if attributes.starts_with(' ') => String::new(),
            _ => named.next().map(|value| self.name(value)).unwrap_or_default(),
        });
        vec![format!("{line}{}", if member.is_load() && member.is_well_defined() { ", !noundef !{}" } else { "" })]
    }
}

impl Slice {
    /// `old` has the instructions that the fold removes. The others that it looks into keep a use.
    pub(super) fn cut(function: Function, excerpt: &Excerpt, old: &[Val]) -> Slice {
        let lifted = excerpt.values().zip(&excerpt.fragment().values).filter(|(_, value)| value.inst().is_some());
        let (anchor, mut members) = (excerpt.anchor(), Vec::new());
        let wanted: Vec<Val> = lifted.filter_map(|it| it.0).chain(old.iter().copied()).chain([anchor]).collect();
        function.instructions().filter(|it| wanted.contains(it)).for_each(|it| gather(it, &wanted, &mut members));
        let mut writer = Writer { members: members.clone(), inputs: Vec::new() };
        let (mut lines, mut declarations) = (Vec::new(), String::new());
        for (&member, printed) in members.iter().zip(listing(&members)) {
            lines.extend(writer.lines(member, &printed));
        }
        let is_kept = |it: &Val| *it != anchor && !is_constant_step(*it) && it.users().any(|it| !members.contains(&it));
        for (number, kept) in members.iter().copied().filter(is_kept).enumerate() {
            lines.push(format!("call void @use{number}({})", writer.typed(kept)));
            declarations += &format!("declare void @use{number}({})\n", kept.ty().print());
        }
        lines.push(format!("ret {}", if anchor.is_store() { "void".into() } else { writer.typed(anchor) }));
        let parameter = |(at, input): (usize, &Val)| {
            let alignment = if input.ty().is_plain_pointer() { input.known_alignment(function) } else { 1 };
            let aligned = if alignment > 1 { format!(" align {alignment}") } else { String::new() };
            format!("{}{}{aligned} %x{at}", input.ty().print(), if input.is_well_defined() { " noundef" } else { "" })
        };
        let parameters = Vec::from_iter(writer.inputs.iter().enumerate().map(parameter)).join(", ");
        let (ty, body) = (anchor.ty().print(), lines.join("\n  "));
        Slice {
            text: format!("define {ty} @src({parameters}) {{\n  {body}\n}}\n{declarations}"),
            function: function.0.name(),
            location: members.iter().rev().find_map(|member| member.location()),
        }
    }
}
