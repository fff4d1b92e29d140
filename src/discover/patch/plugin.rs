//! Builds the folds into a pass plugin for the user's `opt`, and runs each on its own tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use indicatif::{ParallelProgressIterator, ProgressBar};
use minijinja::{Environment, context};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::filecheck::outline;
use super::lit::INSTCOMBINE;
use super::{Code, verify};
use crate::discover::listing::function;
use crate::discover::{Store, Tools, child};

const TEMPLATE: &str = include_str!("../templates/plugin.cpp");

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub passed: bool,
    pub detail: String,
    /// How often the fold fires in the corpus. `None` if it failed, or if no module is at hand.
    pub fires: Option<usize>,
}

/// The folds as one library, which lasts as long as this does.
pub struct Plugin<'a> {
    pub(super) tools: &'a Tools,
    store: &'a Store,
    folder: tempfile::TempDir,
    /// The numbers of the folds that pass their tests.
    pub passing: Vec<usize>,
    /// Changes when a fold or the compiler does.
    identity: String,
}

/// What the folds gave on some files, by their numbers, and the names of the files that failed, with the cause.
pub type Results<T> = (BTreeMap<usize, Vec<T>>, Vec<(String, String)>);

/// Compiles the folds that have no error yet. One that does not compile gets its error, and the rest are tried again.
fn build(codes: &[&mut Code], errors: &mut [Option<String>], tools: &Tools, clang: &Path, plugin: &Path) -> Result<()> {
    let flags = tools.compiler_flags()?;
    loop {
        let open = codes.iter().enumerate().filter(|(number, _)| errors[*number].is_none());
        let folds: Vec<_> =
            open.map(|(number, code)| context!(number, functions => code.functions, cpp => code.cpp)).collect();
        let source = Environment::new().render_str(TEMPLATE, context!(folds))?;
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

fn first_line(cause: &anyhow::Error) -> String {
    cause.to_string().lines().next().unwrap_or_default().into()
}

impl<'a> Plugin<'a> {
    /// Checks each patch on its tests. The checks of one that passes are written anew from what the plugin made.
    pub fn build(
        codes: &mut [&mut Code],
        tools: &'a Tools,
        clang: &Path,
        store: &'a Store,
        bar: ProgressBar,
    ) -> Result<(Plugin<'a>, Vec<Outcome>)> {
        let folder = tempfile::tempdir_in(std::path::absolute(store.folder())?);
        let folder = folder.context("cannot create a folder for the plugin")?;
        let sources = codes.iter().map(|code| &*code.cpp).chain([TEMPLATE, &tools.identity]);
        let identity = blake3::hash(String::from_iter(sources).as_bytes()).to_string();
        let mut plugin = Plugin { tools, store, folder, passing: Vec::new(), identity };
        let (path, mut errors) = (plugin.path(), vec![None; codes.len()]);
        if !codes.is_empty() {
            build(codes, &mut errors, tools, clang, &path)?;
        }
        let check = |(number, (code, error)): (usize, (&mut &mut Code, Option<String>))| {
            let result = error.map_or_else(|| run_tests(code, tools, &path, number), |error| bail!(error));
            bar.inc(1);
            match result {
                Ok(output) => {
                    code.tests.expected = output;
                    let detail = format!("it compiles and passes its {} tests", code.tests.cases.len());
                    Ok(Outcome { passed: true, detail, fires: None })
                }
                Err(cause) if cause.is::<child::Interrupted>() => Err(cause),
                Err(cause) => Ok(Outcome { passed: false, detail: first_line(&cause), fires: None }),
            }
        };
        let outcomes: Vec<Outcome> =
            codes.par_iter_mut().zip(errors).enumerate().with_max_len(1).map(check).collect::<Result<_>>()?;
        plugin.passing = (0..outcomes.len()).filter(|&number| outcomes[number].passed).collect();
        Ok((plugin, outcomes))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.path().join("folds.so")
    }

    /// Calls `measure` for each file with its name, unless the store knows what it gives.
    pub fn run_on<T: Serialize + DeserializeOwned + Send>(
        &self,
        step: &str,
        files: &BTreeMap<PathBuf, String>,
        measure: impl Fn(&Path, &str, &Plugin) -> Result<Vec<(usize, T)>> + Sync,
        bar: ProgressBar,
    ) -> Result<Results<T>> {
        let run = |(path, name): (&PathBuf, &String)| {
            let key = (&self.identity, &self.passing, name, blake3::hash(&std::fs::read(path)?).to_string());
            self.store.remember(step, &key, || measure(path, name, self))
        };
        let results: Vec<_> =
            Vec::from_iter(files).into_par_iter().with_max_len(1).progress_with(bar).map(run).collect();
        let (mut found, mut failed): Results<T> = Default::default();
        for (name, result) in files.values().zip(results) {
            match result {
                Ok(own) => own.into_iter().for_each(|(number, it)| found.entry(number).or_default().push(it)),
                Err(cause) if cause.is::<child::Interrupted>() => return Err(cause),
                Err(cause) => failed.push((name.clone(), first_line(&cause))),
            }
        }
        Ok((found, failed))
    }
}
