//! Groups wins by their rule, and ranks the groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use serde::Serialize;

use super::corpus::{Sites, Wins};
use super::example::{Example, Ungeneralized, outline_id};
use super::finding::Finding;
use super::generalize::families;
use super::minimize::Win;
use super::patch::check_patches;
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
    pub findings: Vec<Finding>,
    /// The missed peepholes among the sites without a rule.
    pub examples: Vec<Ungeneralized>,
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
        let sites = in_order.iter().map(|(_, sites)| sites.count).sum();
        let only_wins: Vec<&Win> = in_order.iter().map(|(win, _)| win).collect();
        let (folds, indices) = families(&only_wins, optimizer, store, &bar("wins generalized", in_order.len()))?;
        let (mut groups, mut rest) = (vec![Vec::new(); folds.len()], BTreeMap::<String, Vec<_>>::new());
        let mut sites_without_rule = 0;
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
        findings.sort_by_cached_key(Finding::rank);
        let progress = bar("examples without a rule", rest.len());
        let example =
            |(id, group): (String, Vec<_>)| Ok(Ungeneralized { id, example: Example::new(&group, tools, store)? });
        let examples = Vec::from_iter(rest).into_par_iter().progress_with(progress).map(example);
        let mut examples: Vec<Ungeneralized> = examples.collect::<Result<_>>()?;
        examples.retain(|it| it.example.status == Status::Missed);
        examples.sort_by_key(|it| Reverse(it.example.worth()));
        let skipped = wins.skipped.into_iter().map(|(input, cause)| Skipped { input, cause }).collect();
        Ok(Findings { format_version: FORMAT_VERSION, sites, sites_without_rule, skipped, findings, examples })
    }

    /// Builds and tests the C++ of every finding that has some. One that fails falls in the ranking.
    pub fn check_patches(
        &mut self,
        tools: &Tools,
        clang: &Path,
        store: &Store,
        bar: &dyn Fn(&str, usize) -> ProgressBar,
    ) -> Result<()> {
        let (mut codes, mut programs, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for Finding { patch, example, patch_check, drawbacks, .. } in &mut self.findings {
            if let Ok(code) = &mut patch.code {
                codes.push(code);
                programs.push(&example.programs);
                results.push((patch_check, drawbacks));
            }
        }
        let progress = bar("patches checked", results.len());
        let outcomes = check_patches(&mut codes, &programs, tools, clang, store.folder(), progress)?;
        for ((check, drawbacks), outcome) in results.into_iter().zip(outcomes) {
            let idle = "The C++ does not fire where the fold was found: InstCombine cannot see the facts there, or a guard stops it.";
            if outcome.fires == Some(0) {
                drawbacks.push(idle);
            }
            *check = Some(outcome);
        }
        self.findings.sort_by_cached_key(Finding::rank);
        Ok(())
    }
}
