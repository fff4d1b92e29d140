//! The files of a run.

use std::path::PathBuf;

use anyhow::Result;
use minijinja::{Environment, Value, context};
use rayon::prelude::*;

use super::Tools;
use super::example::Example;
use super::finding::Finding;
use super::findings::Findings;
use super::listing::function;
use super::patch::example_test;
use super::triage::TARGETS;
use crate::source::demangle;

/// The chart shows so many findings.
const CHART_ROWS: usize = 15;

/// The files that the folder of a finding can hold.
pub const FINDING_FILES: [&str; 8] =
    ["report.md", "pair.ll", "proof.ll", "baseline.ll", "test.ll", "fold.cpp", "corpus.diff", "llvm-tests.diff"];

/// The text of each of [`FINDING_FILES`] that the finding has, but for the report.
fn artifacts(finding: &Finding, tools: &Tools) -> Result<Vec<(&'static str, String)>> {
    let mut files = vec![("pair.ll", finding.example.pair.clone())];
    files.extend(finding.patch.proof.clone().map(|proof| ("proof.ll", proof)));
    match &finding.patch.code {
        Ok(code) => files.extend([
            ("baseline.ll", code.tests.file(&code.tests.baseline)),
            ("test.ll", code.tests.file(&code.tests.expected)),
            ("fold.cpp", code.cpp.clone()),
        ]),
        Err(_) => files.push(("test.ll", example_test(&finding.example.pair, tools)?)),
    }
    let in_corpus = finding.effect.iter().flat_map(|it| &it.changes).map(|it| diff(&it.module, &it.function, &it.diff));
    let in_tests = finding.llvm_tests.iter().flatten().map(|it| diff(&it.file, &it.function, &it.diff));
    let diffs: [(_, String); 2] = [("corpus.diff", in_corpus.collect()), ("llvm-tests.diff", in_tests.collect())];
    files.extend(diffs.into_iter().filter(|file| !file.1.is_empty()));
    Ok(files)
}

fn diff(file: &str, function: &str, hunks: &str) -> String {
    let name = format!("{file}: {function}").replace(char::is_control, "?");
    format!("--- {name}\n+++ with the fold\n{hunks}")
}

/// The whole functions, since the gain depends on the other uses and the siblings that they show.
fn sides(example: &Example) -> [Value; 2] {
    ["src", "tgt"].map(|name| {
        let lines = function(&example.pair, name);
        context!(text => lines.join("\n") + "\n}", count => lines.iter().filter(|line| line.starts_with("  %") || line.starts_with("  store ")).count())
    })
}

/// What the templates show of a finding.
fn view(all: &Findings, finding: &Finding, files: &[(&str, String)]) -> Value {
    let code = finding.patch.code.as_ref();
    context!(
        finding,
        has_floats => finding.patch.fold.rule.has_floats(),
        modules => all.modules_measured,
        test_files => all.test_files_run,
        sides => sides(&finding.example),
        files => Vec::from_iter(files.iter().map(|file| file.0)),
        pair => finding.example.pair,
        proof => finding.patch.proof,
        cpp => code.ok().map(|code| &code.cpp),
        functions => code.ok().map(|code| &code.functions),
    )
}

/// Each file's path within the output folder, and its text. `findings.json` comes last.
pub fn render(all: &Findings, tools: &Tools) -> Result<Vec<(PathBuf, String)>> {
    let mut templates = Environment::new();
    templates.set_keep_trailing_newline(true);
    templates.add_template("index.html", include_str!("templates/index.html"))?;
    templates.add_template("report.md", include_str!("templates/report.md"))?;
    // Users' names stand in a report between backticks, which they must not close.
    templates.add_filter("code", |text: &str| format!("`{}`", text.replace(|c: char| c == '`' || c.is_control(), "?")));
    templates.add_filter("demangled", demangle);
    templates.add_filter("signed", |change: i64| if change == 0 { "0".into() } else { format!("{change:+}") });
    let own_files = all.findings.par_iter().map(|finding| artifacts(finding, tools)).collect::<Result<Vec<_>>>()?;
    let (mut files, mut views) = (Vec::new(), Vec::new());
    for (finding, mut own) in all.findings.iter().zip(own_files) {
        let view = view(all, finding, &own);
        own.push(("report.md", templates.get_template("report.md")?.render(&view)?));
        files
            .extend(own.into_iter().map(|(name, text)| (PathBuf::from("findings").join(&finding.id).join(name), text)));
        views.push(view);
    }
    let mut examples = Vec::new();
    for found in &all.examples {
        let (folder, pair) = (PathBuf::from("findings").join(&found.id), &found.example.pair);
        files.extend([(folder.join("pair.ll"), pair.clone()), (folder.join("test.ll"), example_test(pair, tools)?)]);
        examples.push(context!(found, sides => sides(&found.example)));
    }
    let rule =
        |finding: &Finding| format!("\n; {} sites\n(found-{} {})\n", finding.example.sites, finding.id, finding.rule);
    let heading = "; Found by `uncast discover`, the most promising first. `uncast opt --rules` loads them.\n";
    files.push(("discovered.rules".into(), heading.to_string() + &String::from_iter(all.findings.iter().map(rule))));
    // A measured score and an estimated one do not share a scale.
    let is_measured = all.findings.iter().any(|finding| finding.effect.is_some());
    let bars = Vec::from_iter(all.findings.iter().filter(|it| it.effect.is_some() == is_measured).take(CHART_ROWS));
    let longest = bars.iter().map(|finding| finding.score).max().unwrap_or(0).max(1);
    let page = context!(all, views, examples, bars, longest, is_measured, targets => TARGETS.map(|target| target.0));
    files.push(("index.html".into(), templates.get_template("index.html")?.render(page)?));
    files.push(("findings.json".into(), serde_json::to_string_pretty(all)? + "\n"));
    Ok(files)
}
