//! Turns IR as people paste it into a module.
//!
//! LLVM's parser judges each line. This only removes what a listing adds, guesses the types of the values
//! that nothing defines, and starts a new function wherever two lines cannot belong to one.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::llvm::Module;

/// In a listing of search hits, lines further apart than this are seldom of one function.
const MAX_GAP: usize = 10;
/// A line with one integer instruction is far shorter, even with a long vector constant.
const MAX_LINE_BYTES: usize = 4096;

const NAME: &str = r#"%(?:"[^"]*"|[-\w$.]+)"#;
const TYPE: &str = r"<\s*(?:vscale\s+x\s+)?\d+\s+x\s+i\d+\s*>|\bi\d+\b";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A line number as editors and `grep -n` show it, the code, and then a comment or metadata.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^\s*(?:(?:[^\s:%;]+:)?(\d+)(?::\s*|\s*\|\s*|-\s|\s+|$))?((?:"[^"]*"|[^;])*?)\s*(?:#\d+)?(?:,\s*![^;]*)?(?:;.*)?$"#,
    )
});
static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(&format!("({NAME})|({TYPE})")));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"^({NAME})\s*=")));
static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:define\b|declare\b|ret\b|\}|--$)"));

/// The instructions of a text, as functions `@0`, `@1` and so on.
pub struct Snippet {
    pub module: String,
    /// For each function, the line that defines each name.
    pub lines: Vec<HashMap<String, usize>>,
    /// Lines with something other than a comment or an integer instruction.
    pub unused_lines: usize,
}

struct Instruction {
    name: String,
    ty: String,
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

fn parameters(operands: &[(String, String)]) -> String {
    operands.iter().map(|(name, ty)| format!("{ty} {name}")).collect::<Vec<_>>().join(", ")
}

impl Instruction {
    /// An operand has the last type that stands before it.
    fn read(code: &str) -> Option<Instruction> {
        let name = quoted(&DEFINITION.captures(code)?[1]);
        let (mut operands, mut ty) = (Vec::<(String, String)>::new(), "");
        for token in TOKEN.captures_iter(code).skip(1) {
            match token.get(1).map(|name| quoted(name.as_str())) {
                Some(name) if operands.iter().all(|known| known.0 != name) => {
                    operands.push((name, ty.split_whitespace().collect::<Vec<_>>().join(" ")));
                }
                Some(_) => {}
                None => ty = token.get(2)?.as_str(),
            }
        }
        let requote = |token: &Captures| token.get(1).map_or(token[0].into(), |name| quoted(name.as_str()));
        let code = TOKEN.replace_all(code, requote).into_owned();
        let alone = format!("define void @f({}) {{\n{code}\nret void\n}}", parameters(&operands));
        let module = Module::parse("", alone.as_bytes()).ok()?;
        let parsed = module.functions().first()?.instructions().next()?;
        parsed.decode().map(|_| Instruction { name, ty: parsed.ty().print(), code, operands })
    }
}

/// The lines of one function so far.
#[derive(Default)]
struct Group {
    instructions: Vec<Instruction>,
    inputs: Vec<(String, String)>,
    types: HashMap<String, String>,
    lines: HashMap<String, usize>,
    read: HashSet<String>,
    /// Names that some other kind of line mentions.
    escaping: HashSet<String>,
}

impl Group {
    fn admits(&self, next: &Instruction) -> bool {
        let agrees = |(name, ty): &(String, String)| self.types.get(name).is_none_or(|known| known == ty);
        !self.types.contains_key(&next.name) && next.operands.iter().all(agrees)
    }

    fn push(&mut self, next: Instruction, line: usize) {
        for (name, ty) in &next.operands {
            if self.types.insert(name.clone(), ty.clone()).is_none() {
                self.inputs.push((name.clone(), ty.clone()));
            }
            self.read.insert(name.clone());
        }
        self.types.insert(next.name.clone(), next.ty.clone());
        self.lines.insert(unquoted(&next.name), line);
        self.instructions.push(next);
    }
}

impl Snippet {
    pub fn read(text: &str) -> Snippet {
        let mut snippet = Snippet { module: "declare void @use(...)\n".into(), lines: Vec::new(), unused_lines: 0 };
        let (mut group, mut last_number) = (Group::default(), None);
        for (index, line) in text.lines().enumerate() {
            let Some(parts) =
                Some(line).filter(|line| line.len() <= MAX_LINE_BYTES).and_then(|line| LINE.captures(line))
            else {
                snippet.unused_lines += 1;
                continue;
            };
            let (number, code) = (parts.get(1).and_then(|digits| digits.as_str().parse::<usize>().ok()), &parts[2]);
            if code.is_empty() {
                continue;
            }
            let instruction =
                Some(code).filter(|code| !code.ends_with('…') && !code.ends_with("...")).and_then(Instruction::read);
            let defined = DEFINITION.captures(code).map(|name| quoted(&name[1]));
            let is_far = number.zip(last_number).is_some_and(|(now, last)| now <= last || now - last > MAX_GAP);
            let conflicts = match &instruction {
                Some(next) => !group.admits(next),
                None => code.starts_with("define") || defined.is_some_and(|name| group.types.contains_key(&name)),
            };
            if is_far || conflicts {
                snippet.close(&mut group);
            }
            last_number = number.or(last_number);
            match instruction {
                Some(next) => group.push(next, number.unwrap_or(index + 1)),
                None => {
                    snippet.unused_lines += 1;
                    group
                        .escaping
                        .extend(TOKEN.captures_iter(code).filter_map(|token| Some(quoted(token.get(1)?.as_str()))));
                }
            }
            if BOUNDARY.is_match(code) {
                snippet.close(&mut group);
            }
        }
        snippet.close(&mut group);
        snippet
    }

    /// A value that no instruction reads is taken to be wanted.
    fn close(&mut self, group: &mut Group) {
        let group = std::mem::take(group);
        if group.instructions.is_empty() {
            return;
        }
        self.module += &format!("define void @\"{}\"({}) {{\n", self.lines.len(), parameters(&group.inputs));
        for Instruction { name, ty, code, .. } in &group.instructions {
            self.module += &format!("{code}\n");
            if !group.read.contains(name) || group.escaping.contains(name) {
                self.module += &format!("call void (...) @use({ty} {name})\n");
            }
        }
        self.module += "ret void\n}\n";
        self.lines.push(group.lines);
    }
}
