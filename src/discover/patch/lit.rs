//! The lit tests of a patch: which cases they hold, and what InstCombine makes of them without and with the fold.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::cases::{ALTERNATIVES, Case, NAME, Version, variations};
use super::filecheck::{outline, with_checks};
use super::ir::Program;
use crate::discover::Tools;
use crate::discover::fold::{Fold, Notation};
use crate::discover::listing::function;
use crate::llvm::Module;

/// Tests keep to small types that every target has.
const WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// InstCombine changes the width of arithmetic only between native types.
pub const HEADING: &str = "target datalayout = \"n8:16:32:64\"\n\n";
/// `-passes=instcombine` also checks that one iteration is enough, and aborts if not.
pub const INSTCOMBINE: &str = "instcombine<no-verify-fixpoint>";

#[derive(Clone, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    comment: String,
    pub folds: bool,
    pub source: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tests {
    /// The data layout and the declarations.
    pub preamble: String,
    pub cases: Vec<Test>,
    passes: String,
    /// What InstCombine makes of the cases today, and of the cases with the fold applied.
    pub baseline: String,
    pub expected: String,
    /// Whether InstCombine does the fold already, where nothing else uses its instructions and its facts are plain.
    pub is_known_fold: bool,
}

/// A test's lines without those that state its facts, which InstCombine is free to put into its own form.
fn pattern_lines<'a>(function: &[&'a str]) -> Vec<&'a str> {
    let states_fact = |line: &str| {
        let is_temporary = line.trim_start().strip_prefix('%').is_some_and(|name| name.starts_with(char::is_numeric));
        is_temporary || line.contains("%precond") || line.contains("@llvm.assume")
    };
    function.iter().copied().filter(|line| !states_fact(line)).collect()
}

/// For each case, the index of its first alternative that InstCombine leaves as it is. Any other would test one of
/// InstCombine's own folds.
fn untouched(cases: &[Case], tools: &Tools) -> Result<Vec<Option<usize>>> {
    let versions = || {
        cases.iter().enumerate().flat_map(|(case, it)| {
            it.alternatives.iter().enumerate().map(move |(at, it)| (format!("f{case}_{at}"), it))
        })
    };
    let declarations: BTreeSet<&str> =
        versions().flat_map(|(_, version)| &version.declarations).map(String::as_str).collect();
    let functions: String = versions().map(|(name, version)| version.before.replace(NAME, &name)).collect();
    let text = format!("{HEADING}{}{functions}", String::from_iter(declarations));
    let printed = Module::parse("the tests", text.as_bytes()).map_err(|message| anyhow!(message))?.to_bytes(false);
    let (before, after) = (String::from_utf8_lossy(&printed), tools.optimize(INSTCOMBINE, &text)?);
    let first = |(case, it): (usize, &Case)| {
        (0..it.alternatives.len()).find(|at| {
            let [before, after] = [&*before, &*after].map(|module| function(module, &format!("f{case}_{at}")));
            // If InstCombine infers the flag that a negative case lacks, the case no longer lacks it.
            let is_inferred = it.lacks.as_ref().is_some_and(|(name, flag)| {
                after.iter().any(|line| line.contains(&format!(" %{name} = ")) && line.contains(&format!("{flag} ")))
            });
            outline(&pattern_lines(&before)) == outline(&pattern_lines(&after)) && !is_inferred
        })
    };
    Ok(cases.iter().enumerate().map(first).collect())
}

/// The plainest instance that InstCombine misses, and whether it needs the other uses of the real code for that.
fn plainest<'a>(fold: &'a Fold, tools: &Tools) -> Result<Option<Program<'a>>> {
    let instances = fold
        .width_choices(&WIDTHS)
        .into_iter()
        .flat_map(|widths| fold.instances(&fold.witness, &widths, None, ALTERNATIVES));
    let alone: Vec<Program> = instances.map(|instance| Program::new(fold, instance, false)).collect();
    let used =
        alone.iter().filter(|_| !fold.used.is_empty()).map(|it| Program { used: fold.used.clone(), ..it.clone() });
    // An odd constant can keep InstCombine from a fold that it has, so the sites' own constants decide that.
    let own = Program::new(fold, fold.witness.clone(), false);
    let groups = [vec![own], alone.clone(), used.collect()];
    let found = untouched(&groups.each_ref().map(|programs| Case::new("", "", true, programs)), tools)?;
    let group = if found[0].is_some() { 1 } else { 2 };
    Ok(found[group].map(|at| groups[group][at].clone()))
}

/// Whether InstCombine leaves some instance of the left side as it is. If not, the fold would be dead code.
pub fn is_canonical(fold: &Fold, tools: &Tools) -> Result<bool> {
    Ok(plainest(fold, tools)?.is_some())
}

impl Tests {
    /// `None` if InstCombine rewrites every instance by itself.
    pub fn new(fold: &Fold, conjugate: Option<&Fold>, tools: &Tools) -> Result<Option<Tests>> {
        let Some(base) = plainest(fold, tools)? else { return Ok(None) };
        let mut cases = vec![Case::new("", "", true, std::slice::from_ref(&base))];
        if let Some(other) = conjugate.map(|fold| plainest(fold, tools)).transpose()?.flatten() {
            cases.push(Case::new("inverse", "", true, &[other]));
        }
        cases.extend(variations(&base));
        Tests::of_cases(&Notation { fold }.words().join("_"), &cases, !base.used.is_empty(), tools).map(Some)
    }

    /// The cases that InstCombine leaves alone, with names that start with `stem`.
    pub(super) fn of_cases(stem: &str, cases: &[Case], is_known_fold: bool, tools: &Tools) -> Result<Tests> {
        let mut chosen = Vec::<(Test, &Version)>::new();
        for (case, at) in cases.iter().zip(untouched(cases, tools)?) {
            let Some(version) = at.map(|at| &case.alternatives[at]) else { continue };
            if chosen.iter().any(|known| known.1.before == version.before) {
                continue;
            }
            let wanted = format!("{stem}_{}", case.suffix).trim_end_matches('_').to_string();
            let mut names = [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
            let name = names.find(|name| chosen.iter().all(|known| known.0.name != *name)).unwrap_or(wanted);
            let source = version.before.replace(NAME, &name);
            chosen.push((Test { name, comment: case.comment.clone(), folds: case.folds, source }, version));
        }
        let declarations: BTreeSet<&str> =
            chosen.iter().flat_map(|it| &it.1.declarations).map(String::as_str).collect();
        let gap = if declarations.is_empty() { "" } else { "\n" };
        let preamble = format!("{HEADING}{}{gap}", String::from_iter(declarations));
        let before: String = chosen.iter().map(|(test, _)| &*test.source).collect();
        let after: String = chosen.iter().map(|(test, version)| version.after.replace(NAME, &test.name)).collect();
        let (before, after) = (format!("{preamble}{before}"), format!("{preamble}{after}"));
        let (passes, baseline) = match tools.optimize("instcombine", &before) {
            Ok(baseline) => ("instcombine".into(), baseline),
            Err(_) => (format!("'{INSTCOMBINE}'"), tools.optimize(INSTCOMBINE, &before)?),
        };
        let (cases, expected) = (chosen.into_iter().map(|it| it.0).collect(), tools.optimize(INSTCOMBINE, &after)?);
        Ok(Tests { preamble, cases, passes, baseline, expected, is_known_fold })
    }

    /// The test file whose checks ask for the functions of `output`.
    pub fn file(&self, output: &str) -> String {
        let case = |test: &Test| {
            let comment = if test.comment.is_empty() { String::new() } else { format!("; {}\n", test.comment) };
            comment + &with_checks(&test.source, &function(output, &test.name))
        };
        let cases: Vec<String> = self.cases.iter().map(case).collect();
        format!("; RUN: opt < %s -passes={} -S | FileCheck %s\n\n{}{}", self.passes, self.preamble, cases.join("\n"))
    }
}

/// A test for a finding without a patch: `-O2` must make of its `@src` what it makes of its `@tgt`.
pub fn example_test(pair: &str, tools: &Tools) -> Result<String> {
    let optimized = tools.optimize("default<O2>", pair)?;
    // The attributes that `-O2` infers for the function are no part of the test.
    let expected = [&["@src("], function(&optimized, "tgt").get(1..).unwrap_or_default()].concat();
    let checked = with_checks(&(function(pair, "src").join("\n") + "\n}\n"), &expected);
    let rest: String = pair
        .lines()
        .filter(|line| line.starts_with("declare") || line.starts_with("target"))
        .map(|line| format!("{line}\n"))
        .collect();
    Ok(format!("; RUN: opt < %s -passes='default<O2>' -S | FileCheck %s\n\n{rest}\n{checked}"))
}
