//! The files of a run.

use std::path::PathBuf;

use anyhow::Result;
use minijinja::{Environment, context};
use rayon::prelude::*;

use super::Tools;
use super::findings::{Finding, Findings};
use super::lit::lit_test;
use super::triage::{TARGETS, reproducer};
use crate::optimize::Optimizer;

/// The chart shows so many findings.
const CHART_ROWS: usize = 15;

/// Each file's path within the output folder, and its text. `findings.json` comes last.
pub fn render(all: &Findings, optimizer: &Optimizer, tools: &Tools) -> Result<Vec<(PathBuf, String)>> {
    let mut templates = Environment::new();
    templates.set_keep_trailing_newline(true);
    templates.add_template("index.html", include_str!("templates/index.html"))?;
    templates.add_template("report.md", include_str!("templates/report.md"))?;
    // Users' names stand in a report between backticks, which they must not close.
    templates.add_filter("code", |text: &str| format!("`{}`", text.replace(|c: char| c == '`' || c.is_control(), "?")));
    let own_files = |finding: &Finding| -> Result<_> {
        let (folder, pair) =
            (PathBuf::from("findings").join(&finding.id), reproducer(&finding.example, &finding.layout));
        Ok([
            (folder.join("report.md"), templates.get_template("report.md")?.render(context!(finding, pair))?),
            (folder.join("test.ll"), lit_test(optimizer, tools, &finding.example, &finding.layout)?),
            (folder.join("pair.ll"), pair),
        ])
    };
    let mut files = all.findings.par_iter().map(own_files).collect::<Result<Vec<_>>>()?.concat();
    let rule = |finding: &Finding| format!("\n; {} sites\n(found-{} {})\n", finding.sites, finding.id, finding.rule);
    let heading = "; Found by `uncast discover`, the most promising first. `uncast opt --rules` loads them.\n";
    files.push((
        "discovered.rules".into(),
        all.findings.iter().map(rule).fold(heading.into(), |text: String, rule| text + &rule),
    ));
    let mut bars: Vec<(i64, &Finding)> =
        all.findings.iter().map(|finding| (finding.instructions_saved * finding.sites as i64, finding)).collect();
    bars.sort_by_key(|bar| std::cmp::Reverse(bar.0));
    bars.truncate(CHART_ROWS);
    let page = context!(all, bars, targets => TARGETS.map(|target| target.0));
    files.push(("index.html".into(), templates.get_template("index.html")?.render(page)?));
    files.push(("findings.json".into(), serde_json::to_string_pretty(all)? + "\n"));
    Ok(files)
}
