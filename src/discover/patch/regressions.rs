//! What a built fold does to LLVM's own tests, which record the choices that InstCombine makes on purpose.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::lit::INSTCOMBINE;
use super::plugin::Plugin;
use super::survey::Survey;
use crate::discover::listing::opcodes;

/// A function of LLVM's tests whose checks the fold would change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedTest {
    pub file: String,
    pub function: String,
    /// Below zero if it gets shorter.
    pub instructions: i64,
    /// Its name or its comment says that InstCombine must leave it alone.
    pub negative: bool,
    /// InstCombine rewrites it, and the fold brings back what it was, or the two never settle.
    pub undone: bool,
    pub diff: String,
}

/// Whether the name of the function, or a comment above or within it, marks it as a negative test. A bare `neg` within
/// a name is a negation or a sign.
fn is_negative(text: &str, name: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?i)(^|_)(negative|fail|wrong|invalid|dont|no_?fold)|_neg\d*$|^n\d+(_|$)",
            r"(?i)\bnegative (test|case)|\b(should|must|do|does|can)( not|n't|not|'t)\b",
            r"\b(TODO|FIXME)\b",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let ([in_name, in_comment, is_wanted], start) = (&*PATTERNS, format!("@{name}("));
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let mut functions = lines.split(|line| *line == "}");
    let own = functions.find(|lines| lines.iter().any(|line| line.starts_with("define") && line.contains(&start)));
    let comments = || own.into_iter().flatten().filter(|line| line.starts_with(';') && !line.contains("CHECK"));
    (in_name.is_match(name) || comments().any(|line| in_comment.is_match(line)))
        && !comments().any(|line| is_wanted.is_match(line))
}

impl ChangedTest {
    /// The changed tests of the file in `path`, each with the number of its fold. `name` is for the reports.
    pub fn in_file(path: &Path, name: &str, plugin: &Plugin) -> Result<Vec<(usize, ChangedTest)>> {
        let (survey, bytes) = (Survey::of(path, plugin, INSTCOMBINE)?, std::fs::read(path)?);
        let (text, mut all) = (String::from_utf8_lossy(&bytes).replace("\r\n", "\n"), Vec::new());
        for change in &survey.changes {
            let diff = survey.diff(change);
            if diff.is_empty() && !change.loops {
                continue;
            }
            let [before, after] = change.copies.each_ref().map(|name| opcodes(&survey.module, name));
            let test = ChangedTest {
                file: name.into(),
                function: change.function.clone(),
                instructions: survey.instructions(change),
                negative: is_negative(&text, &change.function),
                undone: change.loops || (after != before && after == opcodes(&text, &change.function)),
                diff,
            };
            all.push((change.fold, test));
        }
        Ok(all)
    }

    pub fn drawbacks(tests: &[ChangedTest]) -> impl Iterator<Item = &'static str> + use<> {
        let all = [
            (tests.iter().any(|it| it.undone), "It undoes what InstCombine does in one of LLVM's tests."),
            (tests.iter().any(|it| it.negative), "It changes one of LLVM's tests that is marked as negative."),
            (tests.iter().any(|it| it.instructions > 0), "It makes one of LLVM's tests longer."),
        ];
        all.into_iter().filter(|it| it.0).map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::is_negative;

    #[test]
    fn a_negative_test_is_known_by_its_name_or_its_own_comment() {
        let cases = [
            ("", "narrow_wrong_mask", true),
            ("", "narrow_neg2", true),
            ("", "neg_of_sext", false),
            ("; Don't widen this.", "a", true),
            ("; CHECK-NOT: should not", "b", false),
            ("; Negative test: two uses.", "c", true),
            ("; TODO: we do not fold this yet.", "d", false),
        ];
        let define = |(comment, name, _): &(&str, &str, bool)| format!("{comment}\ndefine void @{name}() {{\n}}\n");
        let text: String = cases.iter().map(define).collect();
        for (_, name, expected) in cases {
            assert_eq!(is_negative(&text, name), expected, "{name}");
        }
    }
}
