//! Groups wins by their rule, and ranks the groups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use serde::Serialize;

use super::corpus::{Sites, Wins};
use super::example::{Example, Ungeneralized, outline_id};
use super::finding::Finding;
use super::generalize::families;
use super::minimize::Win;
use super::patch::{ChangedTest, Effect, Plugin};
use super::triage::Status;
use super::{Store, Tools};
use crate::optimize::Optimizer;

pub(super) const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Skipped {
    pub input: String,
    pub cause: String,
}

#[derive(Serialize)]
pub struct Findings {
    format_version: u32,
    /// The sites with a win, and those among them for which no rule was proved.
    pub sites: u64,
    pub sites_without_rule: u64,
    pub skipped: Vec<Skipped>,
    /// How many modules and how many files of LLVM's tests the built folds ran on, and those where that failed.
    pub modules_measured: usize,
    pub test_files_run: usize,
    pub unmeasured: Vec<Skipped>,
    pub findings: Vec<Finding>,
    /// The missed peepholes among the sites without a rule.
    pub examples: Vec<Ungeneralized>,
    /// The file of each module of the corpus, with its name.
    #[serde(skip)]
    modules: BTreeMap<PathBuf, String>,
}

impl Findings {
    /// `bar` gives a progress bar for so many of some unit.
    pub fn new(
        wins: Wins,
        optimizer: &Optimizer,
        tools: &Tools,
        store: &Store,
        bar: &dyn Fn(&str, usize) -> ProgressBar,
    ) -> Result<Findings> {
        let mut in_order: Vec<(Win, Sites)> = wins.sites.into_iter().collect();
        in_order.sort_by_cached_key(|(win, sites)| {
            (
                win.fragment.cone([win.root()]).len(),
                Reverse(sites.count),
                serde_json::to_string(win).unwrap_or_default(),
            )
        });
        let progress = bar("folds of memory and pointers", wins.slices.len());
        let in_memory = super::memory::examples(&wins.slices, optimizer, tools, store, progress)?;
        let mut sites_without_rule: u64 = in_memory.iter().map(|it| it.example.sites).sum();
        let sites = sites_without_rule + in_order.iter().map(|(_, sites)| sites.count).sum::<u64>();
        let with_floats = super::floats::take_findings(&mut in_order, optimizer, tools, store, bar)?;
        let only_wins: Vec<&Win> = in_order.iter().map(|(win, _)| win).collect();
        let (folds, indices) = families(&only_wins, optimizer, store, &bar("wins generalized", in_order.len()))?;
        let (mut groups, mut rest) = (vec![Vec::new(); folds.len()], BTreeMap::<String, Vec<_>>::new());
        for ((win, sites), index) in in_order.into_iter().zip(indices) {
            sites_without_rule += if index.is_none() { sites.count } else { 0 };
            match index {
                Some(index) => groups[index].push((win, sites)),
                None if win.siblings().is_empty() => rest.entry(outline_id(&win)).or_default().push((win, sites)),
                None => {}
            }
        }
        let finding =
            |(fold, group): (_, Vec<_>)| Finding::new(fold, Example::new(&group, tools, store)?, tools, store);
        let progress = bar("patches written", folds.len());
        let findings = folds.par_iter().zip(groups).with_max_len(1).progress_with(progress).map(finding);
        let mut findings: Vec<Finding> = findings.collect::<Result<_>>()?;
        findings.extend(with_floats);
        findings.sort_by_cached_key(Finding::rank);
        let mut names = BTreeSet::new();
        for code in findings.iter_mut().filter_map(|finding| finding.patch.code.as_mut().ok()) {
            code.avoid_names(&mut names, tools)?;
        }
        let progress = bar("examples without a rule", rest.len());
        let example =
            |(id, group): (String, Vec<_>)| Ok(Ungeneralized { id, example: Example::new(&group, tools, store)? });
        let examples = Vec::from_iter(rest).into_par_iter().progress_with(progress).map(example);
        let mut examples: Vec<Ungeneralized> = examples.collect::<Result<_>>()?;
        examples.retain(|it| it.example.status == Status::Missed);
        examples.extend(in_memory);
        examples.sort_by_key(|it| Reverse(it.example.worth()));
        let skipped = wins.skipped.into_iter().map(|(input, cause)| Skipped { input, cause }).collect();
        Ok(Findings {
            format_version: FORMAT_VERSION,
            sites,
            sites_without_rule,
            skipped,
            modules_measured: 0,
            test_files_run: 0,
            unmeasured: Vec::new(),
            findings,
            examples,
            modules: wins.modules.into_iter().map(|(file, name)| (file.into(), name)).collect(),
        })
    }

    /// Builds and tests the C++ of every finding that has some. Those that pass run on the corpus and on `llvm_tests`,
    /// and are ranked by what they do there.
    pub fn check_patches(
        &mut self,
        llvm_tests: &BTreeMap<PathBuf, String>,
        tools: &Tools,
        clang: &Path,
        store: &Store,
        bar: &dyn Fn(&str, usize) -> ProgressBar,
    ) -> Result<()> {
        let mut built: Vec<&mut Finding> = self.findings.iter_mut().filter(|it| it.patch.code.is_ok()).collect();
        let mut codes: Vec<_> = built.iter_mut().filter_map(|it| it.patch.code.as_mut().ok()).collect();
        let progress = bar("patches checked", codes.len());
        let (plugin, outcomes) = Plugin::build(&mut codes, tools, clang, store, progress)?;
        built.iter_mut().zip(outcomes).for_each(|(finding, outcome)| finding.patch_check = Some(outcome));
        if !plugin.passing.is_empty() {
            let progress = bar("modules measured", self.modules.len());
            let (mut effects, failed_modules) =
                plugin.run_on("measured", &self.modules, Effect::on_module, progress)?;
            let progress = bar("files of LLVM's tests", llvm_tests.len());
            let (mut tests, failed_tests) = plugin.run_on("tested", llvm_tests, ChangedTest::in_file, progress)?;
            self.modules_measured = self.modules.len() - failed_modules.len();
            self.test_files_run = llvm_tests.len() - failed_tests.len();
            let failed = failed_modules.into_iter().chain(failed_tests);
            self.unmeasured = failed.map(|(input, cause)| Skipped { input, cause }).collect();
            for number in &plugin.passing {
                if self.modules_measured > 0 {
                    let mut total = Effect::default();
                    effects.remove(number).into_iter().flatten().for_each(|effect| total.add(effect));
                    built[*number].set_effect(total);
                }
                if self.test_files_run > 0 {
                    built[*number].set_llvm_tests(tests.remove(number).unwrap_or_default());
                }
            }
        }
        self.findings.sort_by_cached_key(Finding::rank);
        Ok(())
    }
}
