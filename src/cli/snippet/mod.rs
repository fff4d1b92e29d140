//! Turns IR as people paste it into a module.
//!
//! LLVM's parser judges each line. This only removes what a listing adds, guesses the types of the values
//! that nothing defines, and starts a new function wherever two lines cannot belong to one. The two
//! sides of a diff, and the lines of each FileCheck prefix, are read as separate programs.

mod lines;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use llvm_sys::LLVMOpcode;
use regex::{Captures, Regex};

use self::lines::{Line, Version};
use crate::llvm::{Module, Operation};

/// In a listing of search hits, lines further apart than this are seldom of one function.
const MAX_GAP: usize = 10;

const NAME: &str = r#"%(?:"[^"]*"|[-\w$.]+)"#;
const TYPE: &str = r"<\s*(?:vscale\s+x\s+)?\d+\s+x\s+(?:i\d+|half|float|double)\s*>|\b(?:i\d+|half|float|double|ptr)\b";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A name or a type. The type in braces is the result of a `with.overflow` intrinsic.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"({NAME})|(\{{\s*(?:{TYPE})\s*,\s*(?:{TYPE})\s*\}}|{TYPE})")));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"^({NAME})\s*=")));
static FUNCTION_BOUNDARY: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:define\b|declare\b|ret\b|\}|--$|@@|diff\b)"));
static BLOCK_BOUNDARY: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:br|switch)\b|\binvoke\b|:$"));
static ASSUMPTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"^(?:tail\s+)?call\s+void\s+@llvm\.assume\(\s*i1\s+(?:noundef\s+)?({NAME})\s*\)$"))
});

/// The instructions of a text, as functions `@0`, `@1` and so on.
#[derive(Default)]
pub struct Snippet {
    pub module: String,
    /// For each function, the line that defines each name.
    pub lines: Vec<HashMap<String, usize>>,
    /// The numbers of the lines that hold something other than a comment or an instruction that can be searched.
    pub unused_lines: Vec<usize>,
    /// Those of them that define a value and have a character that is no part of IR, such as a typographic minus.
    pub foreign_characters: BTreeSet<(usize, char)>,
}

struct Instruction {
    /// The name and the type of the result. An assumption and a store have none.
    result: Option<(String, String)>,
    code: String,
    /// Names with their types.
    operands: Vec<(String, String)>,
}

/// The same name in quotes, so that a number need not be the next in turn.
fn quoted(name: &str) -> String {
    format!("%\"{}\"", name[1..].trim_matches('"'))
}

/// `text` without the quotes that [`quoted`] put around numbers.
pub fn unquoted(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"%"([-a-zA-Z0-9_$.]+)""#));
    QUOTED.replace_all(text, "%$1").into()
}

/// `text` with plain line ends and spaces, and without the invisible characters that web pages and editors add.
pub fn plain(text: &str) -> String {
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{Format}"));
    static SPACE: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{Space_Separator}"));
    SPACE.replace_all(&INVISIBLE.replace_all(text, ""), " ").replace("\r\n", "\n").replace('\r', "\n")
}

fn parameters(operands: &[(String, String)]) -> String {
    operands.iter().map(|(name, ty)| format!("{ty} {name}")).collect::<Vec<_>>().join(", ")
}

impl Instruction {
    fn is_store(&self) -> bool {
        self.code.starts_with("store ")
    }

    /// An operand has the last type that stands before it.
    fn read(code: &str) -> Option<Instruction> {
        if let Some(assumption) = ASSUMPTION.captures(code) {
            let condition = quoted(&assumption[1]);
            let code = format!("call void @llvm.assume(i1 {condition})");
            return Some(Instruction { result: None, code, operands: vec![(condition, "i1".into())] });
        }
        let name = if code.starts_with("store ") { None } else { Some(quoted(&DEFINITION.captures(code)?[1])) };
        let (mut operands, mut ty) = (Vec::<(String, String)>::new(), "");
        for token in TOKEN.captures_iter(code).skip(name.iter().count()) {
            match token.get(1).map(|name| quoted(name.as_str())) {
                Some(name) if operands.iter().all(|known| known.0 != name) => {
                    operands.push((name, ty.into()));
                }
                Some(_) => {}
                None => ty = token.get(2)?.as_str(),
            }
        }
        let requote = |token: &Captures| token.get(1).map_or(token[0].into(), |name| quoted(name.as_str()));
        let code = TOKEN.replace_all(code, requote).into_owned();
        let alone = format!("define void @f({}) {{\n{code}\nret void\n}}", parameters(&operands));
        let module = Module::parse("", alone.as_bytes()).ok()?;
        let function = *module.functions().first()?;
        let parsed = function.instructions().next()?;
        let is_field = parsed.opcode() == Some(LLVMOpcode::LLVMExtractValue);
        let is_on_memory = match parsed.operation() {
            Some(Operation::Access(_)) => !parsed.is_ordered(),
            Some(Operation::Address { .. } | Operation::ComparePointers(..) | Operation::MaskPointer(..)) => true,
            _ => parsed.converts_pointer(),
        };
        if parsed.decode_any().is_none() && !parsed.is_pair() && !is_field && !is_on_memory {
            return None;
        }
        // Types are compared as text, so they get LLVM's spelling.
        operands.iter_mut().zip(function.parameters()).for_each(|((_, ty), parameter)| *ty = parameter.ty().print());
        Some(Instruction { result: name.map(|name| (name, parsed.ty().print())), code, operands })
    }
}

/// The lines of one function so far.
#[derive(Default)]
struct Group {
    /// Runs of instructions with no other kind of line between them.
    runs: Vec<Vec<Instruction>>,
    inputs: Vec<(String, String)>,
    types: HashMap<String, String>,
    lines: HashMap<String, usize>,
    read: HashSet<String>,
    /// Names that some other kind of line mentions.
    escaping: HashSet<String>,
    has_assumption: bool,
}

impl Group {
    fn admits(&self, next: &Instruction) -> bool {
        let agrees = |(name, ty): &(String, String)| self.types.get(name).is_none_or(|known| known == ty);
        next.result.iter().all(|(name, _)| !self.types.contains_key(name)) && next.operands.iter().all(agrees)
    }

    fn push(&mut self, next: Instruction, line: usize) {
        for (name, ty) in &next.operands {
            if self.types.insert(name.clone(), ty.clone()).is_none() {
                self.inputs.push((name.clone(), ty.clone()));
            }
            self.read.insert(name.clone());
        }
        match &next.result {
            Some((name, ty)) => {
                self.types.insert(name.clone(), ty.clone());
                self.lines.insert(unquoted(name), line);
            }
            None => self.has_assumption |= !next.is_store(),
        }
        match self.runs.last_mut() {
            Some(run) => run.push(next),
            None => self.runs.push(vec![next]),
        }
    }

    /// The body of the function. A value that no instruction reads is taken to be wanted.
    fn body(&self) -> String {
        let mut body = String::new();
        for run in &self.runs {
            // Nothing can leave a run halfway, so its assumptions hold throughout. They go first, where the
            // optimizer looks for them, unless that could move a load before a store.
            let has_store = run.iter().any(Instruction::is_store);
            let (mut assumed, mut early, mut late) = (HashSet::new(), Vec::new(), Vec::new());
            for instruction in run.iter().rev() {
                let is_early = !has_store && instruction.result.as_ref().is_none_or(|(name, _)| assumed.contains(name));
                assumed.extend(instruction.operands.iter().filter(|_| is_early).map(|(name, _)| name));
                if is_early { &mut early } else { &mut late }.push(instruction);
            }
            for Instruction { result, code, .. } in early.into_iter().rev().chain(late.into_iter().rev()) {
                body += &format!("{code}\n");
                for (name, ty) in
                    result.iter().filter(|(name, _)| !self.read.contains(name) || self.escaping.contains(name))
                {
                    body += &format!("call void (...) @use({ty} {name})\n");
                }
            }
            // The line that ends the run might not return.
            body += "call void (...) @use()\n";
        }
        body
    }
}

impl Snippet {
    pub fn read(text: &str) -> Snippet {
        let text = plain(text);
        let mut snippet = Snippet { module: "declare void @use(...)\n".into(), ..Snippet::default() };
        let (mut lines, mut unused) = (Vec::new(), BTreeSet::new());
        for (position, text) in (1..).zip(text.lines()) {
            match Line::read(text) {
                Some(line) if line.code.is_empty() => {}
                Some(line) => lines.push((position, line)),
                None => _ = unused.insert((position, position)),
            }
        }
        let prefixes: BTreeSet<&Option<String>> = lines.iter().map(|(_, line)| &line.check_prefix).collect();
        for prefix in prefixes {
            let own: Vec<_> = lines.iter().filter(|(_, line)| line.check_prefix == *prefix).collect();
            let is_diff = own.iter().any(|(_, line)| line.only_in.is_some());
            for version in [Version::Old, Version::New].into_iter().take(if is_diff { 2 } else { 1 }) {
                let program = own.iter().copied().filter(|(_, line)| line.only_in.is_none_or(|only| only == version));
                snippet.add_program(program, &mut unused);
            }
        }
        snippet.unused_lines = unused.into_iter().map(|(_, number)| number).collect();
        snippet
    }

    /// Each line comes with its position in the text. `unused` gets positions, each with the number to show.
    fn add_program<'a>(
        &mut self,
        lines: impl Iterator<Item = &'a (usize, Line)>,
        unused: &mut BTreeSet<(usize, usize)>,
    ) {
        let (mut group, mut last_number) = (Group::default(), None);
        for (position, Line { listed_as, code, .. }) in lines {
            let is_cut_off = code.ends_with('…') || code.ends_with("...");
            let instruction = if is_cut_off { None } else { Instruction::read(code) };
            let defined = DEFINITION.captures(code).map(|name| quoted(&name[1]));
            let is_far = listed_as.zip(last_number).is_some_and(|(now, last)| now <= last || now - last > MAX_GAP);
            let conflicts = match &instruction {
                Some(next) => !group.admits(next),
                None => code.starts_with("define") || defined.is_some_and(|name| group.types.contains_key(&name)),
            };
            if is_far || conflicts {
                self.close(&mut group);
            }
            last_number = listed_as.or(last_number);
            let number = listed_as.unwrap_or(*position);
            if let Some(next) = instruction {
                group.push(next, number);
                continue;
            }
            unused.insert((*position, number));
            if !is_cut_off && DEFINITION.is_match(code) {
                let foreign = TOKEN.replace_all(code, "").chars().find(|letter| !letter.is_ascii());
                self.foreign_characters.extend(foreign.map(|letter| (number, letter)));
            }
            group.escaping.extend(TOKEN.captures_iter(code).filter_map(|token| Some(quoted(token.get(1)?.as_str()))));
            group.runs.push(Vec::new());
            // An assumption need not hold in the next block of the listing.
            if FUNCTION_BOUNDARY.is_match(code) || (group.has_assumption && BLOCK_BOUNDARY.is_match(code)) {
                self.close(&mut group);
            }
        }
        self.close(&mut group);
    }

    fn close(&mut self, group: &mut Group) {
        let group = std::mem::take(group);
        if !group.lines.is_empty() {
            let (name, parameters) = (self.lines.len(), parameters(&group.inputs));
            self.module += &format!("define void @\"{name}\"({parameters}) {{\n{}ret void\n}}\n", group.body());
            self.lines.push(group.lines);
        }
    }
}
