//! Groups wins by their rule, and ranks the groups.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::corpus::{Sites, Wins};
use super::finding::{Finding, Member};
use super::generalize::families;
use super::minimize::Win;
use super::patch::check_patches;
use super::triage::status;
use super::{Store, Tools};
use crate::optimize::Optimizer;

const FORMAT_VERSION: u32 = 1;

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
        let (mut groups, mut sites_without_rule) = (vec![Vec::new(); folds.len()], 0);
        for (member, index) in in_order.into_iter().zip(indices) {
            match index {
                Some(index) => groups[index].push(member),
                None => sites_without_rule += member.1.count,
            }
        }
        let examine = |(win, sites): (Win, Sites)| {
            let layout = sites.layout.as_deref().unwrap_or_default();
            let status = store.remember("status", &(&win, layout, &tools.identity), || status(tools, &win, layout))?;
            Ok(Member { win, sites, status })
        };
        let finding = |(fold, group): (_, Vec<(Win, Sites)>)| {
            Finding::new(fold, &group.into_iter().map(examine).collect::<Result<Vec<_>>>()?, tools, store)
        };
        let progress = bar("patches written", folds.len());
        let findings = folds.par_iter().zip(groups).with_max_len(1).progress_with(progress).map(finding);
        let mut findings: Vec<Finding> = findings.collect::<Result<_>>()?;
        findings.sort_by_cached_key(Finding::rank);
        let skipped = wins.skipped.into_iter().map(|(input, cause)| Skipped { input, cause }).collect();
        Ok(Findings { format_version: FORMAT_VERSION, sites, sites_without_rule, skipped, findings })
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
        for Finding { patch, programs: own, patch_check, drawbacks, .. } in &mut self.findings {
            if let Ok(code) = &mut patch.code {
                codes.push(code);
                programs.push(&*own);
                results.push((patch_check, drawbacks));
            }
        }
        let progress = bar("patches checked", results.len());
        let outcomes = check_patches(&mut codes, &programs, tools, clang, store.folder(), progress)?;
        for ((check, drawbacks), outcome) in results.into_iter().zip(outcomes) {
            let idle = "The C++ does not fire where the fold was found: InstCombine cannot see the facts there, or a guard stops it.";
            drawbacks.extend((outcome.fires == Some(0)).then_some(idle));
            *check = Some(outcome);
        }
        self.findings.sort_by_cached_key(Finding::rank);
        Ok(())
    }

    /// The ids in the output of an earlier run.
    pub fn ids_in(folder: &Path) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Known {
            id: String,
        }
        #[derive(Deserialize)]
        struct Earlier {
            format_version: u32,
            findings: Vec<Known>,
        }
        let path = folder.join("findings.json");
        let read = || {
            let earlier: Earlier =
                serde_json::from_str(std::fs::read_to_string(&path)?.trim_start_matches('\u{feff}'))?;
            ensure!(
                earlier.format_version <= FORMAT_VERSION,
                "it is from a newer uncast, in format version {}",
                earlier.format_version
            );
            Ok(earlier.findings.into_iter().map(|known| known.id).collect())
        };
        read().with_context(|| format!("cannot read the baseline {}", path.display()))
    }
}
