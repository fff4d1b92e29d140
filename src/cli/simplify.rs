//! `uncast simplify`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::settings::Search;
use super::snippet::{Snippet, plain, unquoted};
use super::{Status, files};
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::llvm::{Function, Module, Val};
use crate::optimize::{Effort, Optimizer, Origin};
use crate::pass::{Named, Objective, Pass, far_from_casts};
use crate::target::{Measure, Target};
use crate::text::{parse_expression, show_expression};

/// Simplify an s-expression or pasted IR, and explain the steps
#[derive(clap::Args)]
pub struct Simplify {
    /// An expression such as '(zext 64 (zext 32 x:8))', lines of IR, or a file with either; `-` for
    /// standard input
    #[arg(value_name = "EXPR_OR_FILE")]
    input: String,
    #[command(flatten)]
    search: Search,
    /// Draw the e-graph of the first fragment that improves, or else of the first: `.svg` needs
    /// Graphviz, `.dot` does not
    #[arg(long, value_name = "FILE")]
    egraph: Option<PathBuf>,
    /// Say what kept each other fragment from folding
    #[arg(long)]
    why: bool,
}

/// What one optimizer made of the input.
struct Answer {
    report: String,
    /// In Graphviz's language, if `--egraph` asks for it.
    drawing: Option<String>,
    improves: bool,
}

/// Numbers with each run of consecutive ones as a range: `1, 4-6`.
fn ranges(numbers: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|&a, &b| a.checked_add(1) == Some(b)).map(range).collect::<Vec<_>>().join(", ")
}

fn block(title: &str, lines: &[String]) -> String {
    lines.iter().fold(format!("  {title}:\n"), |text, line| format!("{text}    {line}\n"))
}

fn steps(optimizer: &Optimizer, fragment: &Fragment, origin: Origin) -> String {
    match (origin, optimizer.rules_used(fragment).join(", ")) {
        (Origin::ControlFlow, _) => "  by: moving the cast through control flow\n".into(),
        (Origin::Memory, _) => "  by: following bytes and addresses\n".into(),
        (Origin::Synthesis, _) => "  by: synthesis\n".into(),
        (_, rules) if rules.is_empty() => "  by: known and unread bits\n".into(),
        (_, rules) => format!("  rules: {rules}\n"),
    }
}

/// The code of `function` that the pass does not look at, with the reason for each part.
fn unsearched(function: Function) -> Vec<(Vec<Val>, &'static str)> {
    let casts = || function.instructions().filter(|it| it.is_any_cast());
    let mut parts = if function.is_optnone() {
        vec![(casts().collect(), "attribute: the function is `optnone`, as clang makes it at -O0")]
    } else {
        vec![(casts().filter(|it| it.decode_any().is_none()).collect(), "limit: uncast does not handle this type")]
    };
    parts.push((
        far_from_casts(function),
        "no cast: in IR, rules apply only near casts of integers and floats; an s-expression needs no cast",
    ));
    parts.retain(|(code, _)| !code.is_empty());
    parts
}

/// Describes each stretch of a module that `--cost throughput` would give new vector code. It needs a named target.
fn vector_code(optimizer: &Optimizer, text: &str) -> Vec<String> {
    let Ok(module) = Module::parse("", text.as_bytes()) else { return Vec::new() };
    let target = Target::new(&module.triple(), Measure::Throughput);
    if !target.is_named() {
        return Vec::new();
    }
    let mut pass = Pass::lowering(Objective::Throughput, optimizer.clone(), target);
    pass.changes = Some(Vec::new());
    pass.run(&module.functions());
    let mut descriptions = Vec::new();
    for change in pass.changes.iter().flatten().filter(|change| change.origin == Origin::VectorLoop) {
        let [before, after] = change.costs.map(|cost| f64::from(cost.price) / 100.0);
        let idioms = if change.idioms.is_empty() { "none".into() } else { change.idioms.join(", ") };
        descriptions.push(format!(
            "vector code in @{}\n  cycles: {before:.1} before, {after:.1} after\n  idioms: {idioms}\n\n",
            change.function
        ));
    }
    descriptions
}

impl Simplify {
    pub fn run(self) -> Result<Status> {
        let extension = self.egraph.as_deref().map(|path| path.extension().unwrap_or_default());
        ensure!(
            extension.is_none_or(|it| it == "svg" || it == "dot"),
            "the name after --egraph must end in .svg or .dot"
        );
        let optimizer = Arc::new(self.search.optimizer()?);
        let is_text =
            !Path::new(&self.input).exists() && (self.input.trim_start().starts_with('(') || self.input.contains('%'));
        let text = if is_text { self.input.clone() } else { files::read_text(Path::new(&self.input))? };
        let text = &plain(&text);
        ensure!(!text.trim().is_empty(), "there is nothing to simplify in {}", self.input);
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(';'));
        let answer = |optimizer: &Arc<Optimizer>| match first {
            Some(line) if line.starts_with('(') => self.expression(optimizer, text),
            _ => self.snippet(optimizer, text),
        };
        let mut found = answer(&optimizer)?;
        if !found.improves
            && let Some(thorough) = self.search.fallback()
        {
            found = answer(&Arc::new(thorough?))?;
        }
        let Answer { report, drawing, .. } = found;
        if let Some(path) = &self.egraph {
            let drawing = drawing.context("there is no fragment with a cast to draw")?;
            files::write(path, &if extension.is_some_and(|it| it == "svg") { svg(&drawing)? } else { drawing.into() })?;
        }
        files::print(report).map(|()| Status::Done)
    }

    fn expression(&self, optimizer: &Optimizer, text: &str) -> Result<Answer> {
        let (fragment, names) = parse_expression(text)?;
        let outcome = optimizer.search(&fragment);
        let same = Rewrite::identity(&fragment);
        let rewrite = outcome.improvement.as_ref().map_or(&same, |found| found.proved.rewrite());
        let values = rewrite.joined(&fragment);
        let name = |id: ValueId| show_expression(&values, &names, id);
        let mut report = format!("{}\n", name(rewrite.results[0]));
        match &outcome.improvement {
            Some(found) => {
                report += &format!("  from: {}\n{}", name(same.results[0]), steps(optimizer, &fragment, found.origin))
            }
            None if self.why => {
                report += &block("nothing to fold, because of", &optimizer.obstacles(&fragment, &outcome, name))
            }
            None => report += "  nothing to fold\n",
        }
        let drawing = self.egraph.is_some().then(|| optimizer.draw(&fragment, rewrite, name));
        Ok(Answer { report, drawing, improves: outcome.improvement.is_some() })
    }

    fn snippet(&self, optimizer: &Arc<Optimizer>, text: &str) -> Result<Answer> {
        let whole = Module::parse("", text.as_bytes()).ok().filter(|module| !module.functions().is_empty());
        let snippet = Snippet::read(if whole.is_some() { "" } else { text });
        let module = whole
            .map_or_else(|| Module::parse("the snippet", snippet.module.as_bytes()), Ok)
            .map_err(|message| anyhow!(message))?;
        let describe = |&(line, letter): &(usize, char)| {
            format!("\nline {line} has `{letter}` (U+{:04X}), which is no character of LLVM IR", u32::from(letter))
        };
        let foreign: String = snippet.foreign_characters.iter().map(describe).collect();
        ensure!(
            !module.functions().is_empty(),
            "no line is an integer instruction of LLVM IR, and an expression starts with `(`{foreign}"
        );
        let span = |function: &str, named: &Named| {
            let (lines, printer) = (snippet.lines.get(function.parse::<usize>().ok()?)?, named.printer());
            let cone = named.fragment.cone(named.fragment.root_values());
            let numbers = || cone.iter().filter_map(|id| lines.get(&unquoted(&printer.name(id))).copied());
            numbers().min().zip(numbers().max())
        };
        let heading = |function: &str, named: &Named| match span(function, named) {
            Some((first, last)) if first < last => format!("lines {first}-{last}\n"),
            Some((only, _)) => format!("line {only}\n"),
            None if snippet.lines.is_empty() => format!("in @{function}\n"),
            None => "after that\n".into(),
        };
        let target = Target::new(&module.triple(), Measure::Size);
        let mut pass = Pass::new(optimizer.clone(), target);
        let (mut report, mut drawing, mut count) = (String::new(), None, 0);
        let mut draw = |named: &Named| {
            let draw = || optimizer.draw(&named.fragment, &named.rewrite, |id| unquoted(&named.printer().name(id)));
            drawing = drawing.take().or_else(|| self.egraph.is_some().then(draw));
        };
        let (mut unchanged, mut searched, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for function in module.functions() {
            skipped.extend(unsearched(function).into_iter().map(|(code, reason)| {
                (code.into_iter().map(|it| it.print().trim().to_string()).collect::<Vec<_>>(), reason)
            }));
            pass.changes = Some(Vec::new());
            pass.run(&[function]);
            let mut changes = pass.changes.take().unwrap_or_default();
            changes.sort_by_cached_key(|change| span(&change.function, &change.parts[0]));
            for change in changes {
                count += 1;
                if change.origin == Origin::Memory {
                    let ([before, after], part) =
                        ([0, 1].map(|version| change.code(version)), &change.parts[change.parts.len() - 1]);
                    report += &(heading(&change.function, part) + &block("before", &before) + &block("after", &after));
                    report += &(steps(optimizer, &part.fragment, change.origin) + "\n");
                    continue;
                }
                for part in &change.parts {
                    let (printer, fragment) = (part.printer(), &part.fragment);
                    report += &heading(&change.function, part);
                    report += &(block("before", &printer.before()) + &block("after", &printer.after()));
                    report.extend(
                        Some(printer.facts()).filter(|facts| !facts.is_empty()).map(|facts| block("given", &facts)),
                    );
                    report += &(steps(optimizer, fragment, change.origin) + "\n");
                    draw(part);
                }
            }
            if function.is_optnone() {
                continue;
            }
            unchanged.extend(Named::sites(function, Effort::Full).into_iter().map(|site| (function.0.name(), site)));
            if self.why {
                searched.extend(Named::sites(function, optimizer.effort()).into_iter().map(|site| site.fragment));
            }
        }
        for description in vector_code(optimizer, text) {
            count += 1;
            report += &description;
        }
        for (function, site) in &unchanged {
            draw(site);
            if self.why {
                let (printer, outcome) = (site.printer(), optimizer.search(&site.fragment));
                let reasons = match outcome.improvement {
                    Some(_) if !searched.contains(&site.fragment) => {
                        vec!["limit: its casts only feed code that stays alive, which needs --effort full".into()]
                    }
                    Some(_) => vec!["cost: the target prices the new code higher, or it cannot stand there".into()],
                    None => optimizer.obstacles(&site.fragment, &outcome, |id| printer.name(id)),
                };
                report += &(heading(function, site) + &block("stays", &printer.before()));
                report += &(block("because of", &reasons) + "\n");
            }
        }
        if self.why {
            for (code, reason) in &skipped {
                report +=
                    &format!("not searched\n{}{}\n", block("stays", code), block("because of", &[reason.to_string()]));
            }
        } else if count == 0 {
            let reasons: BTreeSet<&str> = skipped.iter().map(|&(_, reason)| reason).collect();
            report.extend(reasons.iter().map(|reason| format!("some code was not searched; {reason}\n")));
        }
        if !snippet.unused_lines.is_empty() {
            report += &format!("unused lines: {}{foreign}\n", ranges(&snippet.unused_lines));
        }
        report += &match count {
            0 => "Nothing to fold.".into(),
            1 => "1 fragment improves.".into(),
            _ => format!("{count} fragments improve."),
        };
        let unused = snippet.unused_lines.len();
        report += &format!(" {unused} line{} could not be used.\n", if unused == 1 { "" } else { "s" });
        Ok(Answer { report: unquoted(&report), drawing, improves: count > 0 })
    }
}

fn svg(drawing: &str) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, drawing)?;
    let output = Command::new("dot").arg("-Tsvg").arg(file.path()).output();
    let output = output.context("cannot run `dot`; on Debian, install the package graphviz, or ask for a .dot file")?;
    ensure!(output.status.success(), "dot failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
