//! Reads text as s-expressions with their places.
//!
//! `symbolic_expressions` builds the trees. It knows no comments, ignores whatever follows the first
//! expression and recurses without bound, so the text is first cut into balanced, shallow forms.

use std::ops::Range;

pub use symbolic_expressions::Sexp;

/// Real rules nest about ten deep; the limit keeps every recursion over a form shallow.
pub const MAX_NESTING: usize = 100;
/// A real rule has a few hundred bytes.
pub const MAX_FORM_BYTES: usize = 64 << 10;

/// A top-level list, and the bytes of the text that it covers.
pub struct Form {
    pub sexp: Sexp,
    pub span: Range<usize>,
}

/// What is wrong with some bytes of a text.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub span: Range<usize>,
}

/// Splits `text` into its top-level lists. `;` starts a comment.
pub fn read(text: &str) -> Result<Vec<Form>, Fault> {
    let fault = |message: &str, at: usize, c: char| Fault { message: message.into(), span: at..at + c.len_utf8() };
    let (mut forms, mut clean) = (Vec::new(), String::new());
    let (mut start, mut depth, mut in_comment) = (0, 0, false);
    for (at, c) in text.char_indices() {
        in_comment = c == ';' || (in_comment && c != '\n' && c != '\r');
        let c = if in_comment || c.is_whitespace() || c == '\u{feff}' { ' ' } else { c };
        match c {
            ' ' if depth == 0 || clean.ends_with(' ') => continue,
            '(' if depth == MAX_NESTING => {
                return Err(fault(&format!("nested more than {MAX_NESTING} deep"), at, c));
            }
            '(' => {
                start = if depth == 0 { at } else { start };
                depth += 1;
            }
            ')' if depth == 0 => return Err(fault("this `)` closes nothing", at, c)),
            ')' => depth -= 1,
            '"' => return Err(fault("quotes have no meaning here", at, c)),
            _ if depth == 0 => return Err(fault("expected `(`; a comment starts with `;`", at, c)),
            _ => {}
        }
        clean.push(c);
        if clean.len() > MAX_FORM_BYTES {
            return Err(fault(&format!("this form is longer than {MAX_FORM_BYTES} bytes"), start, '('));
        }
        if depth == 0 {
            let sexp = symbolic_expressions::parser::parse_str(&std::mem::take(&mut clean));
            forms
                .push(Form { sexp: sexp.map_err(|error| fault(&error.to_string(), start, '('))?, span: start..at + 1 });
        }
    }
    if depth > 0 { Err(fault("this `(` is never closed", start, '(')) } else { Ok(forms) }
}

pub fn atom(sexp: &Sexp) -> Option<&str> {
    match sexp {
        Sexp::String(text) => Some(text),
        _ => None,
    }
}

/// The head and the operands of `(head operands…)`.
pub fn call(sexp: &Sexp) -> Option<(&str, &[Sexp])> {
    match sexp {
        Sexp::List(items) => Some((atom(items.first()?)?, &items[1..])),
        _ => None,
    }
}

/// The expression on one line. The library's own printer quotes atoms with a dash in them.
pub fn show(sexp: &Sexp) -> String {
    match sexp {
        Sexp::String(text) => text.clone(),
        Sexp::List(items) => format!("({})", items.iter().map(show).collect::<Vec<_>>().join(" ")),
        Sexp::Empty => String::new(),
    }
}
