//! FileCheck lines in the form that LLVM's `update_test_checks.py` gives them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The words of an instruction without its flags, sorted. InstCombine changes flags and the order of operands in code
/// that it otherwise leaves alone.
pub fn words(line: &str) -> Vec<String> {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(nuw|nsw|exact|disjoint|nneg|samesign|noundef|tail)\b|range\([^)]*\)|[,()]")
            .expect("a valid pattern")
    });
    static GREATER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"( [us])g([te] )").expect("a valid pattern"));
    let line = GREATER.replace(line, "${1}l$2");
    let mut words: Vec<String> = NOISE.replace_all(&line, " ").split_whitespace().map(String::from).collect();
    words.sort();
    words
}

/// The [`words`] of each instruction of a function, in an order of their own.
pub fn outline(function: &[&str]) -> Vec<Vec<String>> {
    let mut lines: Vec<Vec<String>> = function.iter().skip(1).map(|line| words(line)).collect();
    lines.sort();
    lines
}

/// `source` with the checks for `expected` below its first line.
pub fn with_checks(source: &str, expected: &[&str]) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%([\w.]+)").expect("a valid pattern"));
    let mut seen = Vec::new();
    let mut variable = |name: &Captures| {
        let stem = if name[1].starts_with(|c: char| c.is_ascii_digit()) { "TMP" } else { "" };
        let variable = format!("{stem}{}", name[1].to_uppercase().replace('.', "_"));
        let is_new = !seen.contains(&variable);
        seen.push(variable.clone());
        format!("[[{variable}{}]]", if is_new { ":%.*" } else { "" })
    };
    let (first, rest) = source.split_once('\n').unwrap_or_default();
    let mut text = format!("{first}\n");
    for (at, line) in expected.iter().enumerate() {
        let line = VALUE.replace_all(line, &mut variable);
        // The attributes of the result, such as its range, can have parentheses too.
        text += &match line
            .find('@')
            .and_then(|name| Some(line.split_at(name + line[name..].find('(')? + 1)))
            .filter(|_| at == 0)
        {
            Some((label, "")) => format!("; CHECK-LABEL: {label}\n"),
            Some((label, parameters)) => format!("; CHECK-LABEL: {label}\n; CHECK-SAME: {parameters}\n"),
            None => format!("; CHECK-NEXT:  {line}\n"),
        };
    }
    format!("{text};\n{rest}")
}
