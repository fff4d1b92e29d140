//! Removes what an editor, `grep`, a diff or FileCheck adds to a line of IR.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::regex;

/// A line with one integer instruction is far shorter, even with a long vector constant.
const MAX_LINE_BYTES: usize = 4096;

/// The two versions of a file that a diff shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Old,
    New,
}

pub struct Line {
    /// The number that the listing gives it, if any.
    pub listed_as: Option<usize>,
    /// `None` if both sides of a diff have the line, or if there is no diff.
    pub only_in: Option<Version>,
    /// For a FileCheck directive, its prefix, such as `CHECK`. Each prefix spells out a program of its own.
    pub check_prefix: Option<String>,
    /// Without comments and metadata. Empty if nothing else is there.
    pub code: String,
}

/// A line number as editors and `grep -n` show it, and the sign of a diff.
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*(?:(?:[^\s:%;+-][^\s:%;]*:)?(\d+)(?::\s*|\s*\|\s*|-\s|\s+|$))?(?:([+-])(?:\s+|$|([^+-])))?")
});
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*;+\s*([A-Z][\w-]*?)(?:-(NEXT|SAME|DAG|LABEL|NOT|EMPTY))?:\s*(.*)$"));
/// `[[A:%.*]]`, `[[A]]` and `%[[A]]` all stand for a value called `%A`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"%?\[\[([\w$]+)(?::(?:[^\[\]]|\[[^\]]*\])*)?\]\]"));
static CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^\s*((?:"[^"]*"|[^;])*?)\s*(?:#%?\w+)?(?:,\s*![^;]*)?(?:;.*)?$"#));

impl Line {
    /// `None` if the line is too long to be an instruction.
    pub fn read(text: &str) -> Option<Line> {
        let margin = MARGIN.captures(text).filter(|_| text.len() <= MAX_LINE_BYTES)?;
        let rest = &text[margin.get(3).map_or(margin.get(0)?.end(), |first| first.start())..];
        // Any comment can look like a directive, as `; TODO:` does, so it must also hold IR or start a function.
        let directive = DIRECTIVE.captures(rest).filter(|directive| match directive.get(2).map(|kind| kind.as_str()) {
            Some(kind) => !matches!(kind, "NOT" | "EMPTY" | "SAME"),
            None => directive[1].contains("CHECK") || VARIABLE.is_match(&directive[3]),
        });
        let code = match &directive {
            Some(directive) if directive.get(2).is_some_and(|kind| kind.as_str() == "LABEL") => "define".into(),
            Some(directive) => VARIABLE.replace_all(&directive[3], |name: &Captures| format!("%{}", &name[1])),
            None => rest.into(),
        };
        Some(Line {
            listed_as: margin.get(1).and_then(|digits| digits.as_str().parse().ok()),
            only_in: margin.get(2).map(|sign| if sign.as_str() == "-" { Version::Old } else { Version::New }),
            check_prefix: directive.as_ref().map(|directive| directive[1].into()),
            code: CODE.captures(&code)?[1].into(),
        })
    }
}
