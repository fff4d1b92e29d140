//! Builds the folds into a pass plugin for the user's `opt`, and runs each on its own tests.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use minijinja::{Environment, context};
use rayon::prelude::*;
use serde::Serialize;

use super::filecheck::outline;
use super::lit::INSTCOMBINE;
use super::{Code, verify};
use crate::discover::tools::function;
use crate::discover::{Tools, child};

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub passed: bool,
    pub detail: String,
    /// How often the fold fires in the modules where it was found. `None` if it failed, or if none is at hand.
    pub fires: Option<usize>,
}

/// A fold runs on so many of its modules. That shows whether it works on real code.
const MAX_MODULES: usize = 8;

/// How often the fold fires in `programs`. Those that are compile commands, or no longer there, are left out.
fn count_firings(programs: &BTreeSet<String>, tools: &Tools, plugin: &Path, number: usize) -> Result<Option<usize>> {
    let mut total = None;
    for program in programs.iter().filter(|it| !it.ends_with(".json")).take(MAX_MODULES) {
        match tools.log_of(plugin, &format!("fold{number}"), program.as_ref()) {
            Ok(log) => *total.get_or_insert(0) += log.lines().filter(|line| line.starts_with("folded ")).count(),
            Err(cause) if cause.is::<child::Interrupted>() => return Err(cause),
            Err(_) => {}
        }
    }
    Ok(total)
}

/// Compiles the folds that have no error yet. One that does not compile gets its error, and the rest are tried again.
fn build(codes: &[&mut Code], errors: &mut [Option<String>], tools: &Tools, clang: &Path, plugin: &Path) -> Result<()> {
    let flags = tools.compiler_flags()?;
    loop {
        let open = codes.iter().enumerate().filter(|(number, _)| errors[*number].is_none());
        let folds: Vec<_> =
            open.map(|(number, code)| context!(number, functions => code.functions, cpp => code.cpp)).collect();
        let source = Environment::new().render_str(include_str!("../templates/plugin.cpp"), context!(folds))?;
        let mut command = Command::new(clang);
        command.args(&flags).args(["-O0", "-w", "-ferror-limit=0", "-fPIC", "-shared", "-xc++", "-", "-o"]).arg(plugin);
        let output = child::run(&mut command, source.as_bytes())?;
        if output.status.success() {
            return Ok(());
        }
        // An error within a template names the fold in a note.
        let (messages, mut last_error, mut is_explained) = (String::from_utf8_lossy(&output.stderr), "", false);
        for line in messages.lines() {
            last_error = line.split_once("error: ").map_or(last_error, |parts| parts.1);
            let number = line.strip_prefix("fold-").and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
            if let Some(error) = number.and_then(|number| errors.get_mut(number)).filter(|error| error.is_none()) {
                (*error, is_explained) = (Some(format!("it does not compile: {last_error}")), true);
            }
        }
        if !is_explained {
            bail!("cannot build the folds against LLVM's headers (on Debian, the package llvm-22-dev): {last_error}");
        }
    }
}

/// Runs InstCombine and then the fold. Returns the module, and the functions that the fold changed.
fn apply(tools: &Tools, plugin: &Path, number: usize, module: &str) -> Result<(String, BTreeSet<String>)> {
    let (module, log) = tools.optimize_with(plugin, &format!("{INSTCOMBINE},fold{number}"), module)?;
    Ok((module, log.lines().filter_map(|line| line.strip_prefix("folded tgt_")).map(String::from).collect()))
}

/// What InstCombine with the fold makes of the tests, or why the fold fails them.
fn run_tests(code: &Code, tools: &Tools, plugin: &Path, number: usize) -> Result<String> {
    let tests = &code.tests;
    // Each case is there twice, so that `verify` can compare the folded copy with the other.
    let copies = tests.cases.iter().flat_map(|test| ["@src_", "@tgt_"].map(|side| test.source.replacen('@', side, 1)));
    let (folded, changed) = apply(tools, plugin, number, &(tests.preamble.clone() + &String::from_iter(copies)))?;
    if let Some(test) = tests.cases.iter().find(|test| test.folds != changed.contains(&test.name)) {
        bail!("it {} @{}", if test.folds { "does not fold" } else { "wrongly folds" }, test.name);
    }
    verify(&folded).map_err(anyhow::Error::msg)?;
    let (settled, again) = apply(tools, plugin, number, &folded)?;
    if let Some(name) = again.first() {
        bail!("InstCombine turns @{name} back, so the two would loop");
    }
    let settled = settled.replace("@tgt_", "@");
    for test in &tests.cases {
        let [actual, expected] = [&settled, &tests.expected].map(|module| outline(&function(module, &test.name)).len());
        if actual > expected {
            bail!("@{} ends up longer than its checks say", test.name);
        }
    }
    Ok(settled)
}

/// Checks each patch on its tests and on its `programs`. The checks of one that passes are written anew from what the plugin made.
pub fn check_patches(
    codes: &mut [&mut Code],
    programs: &[&BTreeSet<String>],
    tools: &Tools,
    clang: &Path,
    work: &Path,
    bar: ProgressBar,
) -> Result<Vec<Outcome>> {
    let scratch = tempfile::tempdir_in(std::path::absolute(work)?).context("cannot create a folder for the plugin")?;
    let (plugin, mut errors) = (scratch.path().join("folds.so"), vec![None; codes.len()]);
    if !codes.is_empty() {
        build(codes, &mut errors, tools, clang, &plugin)?;
    }
    let check = |(number, (code, error)): (usize, (&mut &mut Code, Option<String>))| {
        let result = error.map_or_else(|| run_tests(code, tools, &plugin, number), |error| bail!(error));
        bar.inc(1);
        match result {
            Ok(output) => {
                code.tests.expected = output;
                let fires = count_firings(programs[number], tools, &plugin, number)?;
                let in_corpus =
                    fires.map_or(String::new(), |count| format!(", and fires {count} time(s) in the corpus"));
                let detail = format!("it compiles and passes its {} tests{in_corpus}", code.tests.cases.len());
                Ok(Outcome { passed: true, detail, fires })
            }
            Err(cause) if cause.is::<child::Interrupted>() => Err(cause),
            Err(cause) => Ok(Outcome {
                passed: false,
                detail: cause.to_string().lines().next().unwrap_or_default().into(),
                fires: None,
            }),
        }
    };
    codes.par_iter_mut().zip(errors).enumerate().with_max_len(1).map(check).collect()
}
