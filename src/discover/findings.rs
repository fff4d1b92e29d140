//! Groups wins by their rule, and ranks the groups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::corpus::{Place, Sites, Wins};
use super::generalize::{General, generalize};
use super::minimize::Win;
use super::triage::{Status, Triage, triage};
use super::{Store, Tools};
use crate::optimize::Optimizer;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Finding {
    /// From the text of the rule alone.
    pub id: String,
    pub rule: String,
    pub status: Status,
    pub sites: u64,
    pub programs: BTreeSet<String>,
    pub general_in_width: bool,
    /// Of the example, as are the fields below.
    pub instructions_saved: i64,
    pub machine_instructions: BTreeMap<String, i64>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub facts: Vec<String>,
    pub places: BTreeSet<Place>,
    #[serde(skip)]
    pub example: Win,
    #[serde(skip)]
    pub layout: String,
}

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

type Member = (Win, Sites, Triage);

impl Finding {
    /// The status is that of most sites, and the example the commonest win with it.
    fn new(general: General, members: &[Member]) -> Finding {
        let with_status = |status| {
            members.iter().filter(|member| member.2.status == status).map(|member| member.1.count).sum::<u64>()
        };
        let rank = |(win, sites, triage): &&Member| {
            (
                std::cmp::Reverse((with_status(triage.status), sites.count)),
                triage.status,
                win.fragment.values.len(),
                win.printer().pair(),
            )
        };
        let (example, own, triage) = members.iter().min_by_key(rank).expect("a rule comes from a win");
        let (mut sites, printer) = (Sites::default(), example.printer());
        members.iter().for_each(|member| sites.merge(&member.1));
        Finding {
            id: general.id,
            rule: general.rule,
            status: triage.status,
            sites: sites.count,
            programs: sites.programs,
            general_in_width: general.general_in_width,
            instructions_saved: example.gain(),
            machine_instructions: triage.machine.clone(),
            before: printer.before(),
            after: printer.after(),
            facts: printer.facts(),
            places: sites.places,
            example: example.clone(),
            layout: own.layout.clone().unwrap_or_default(),
        }
    }

    /// Machine instructions saved at one site, over all targets.
    pub fn machine_gain(&self) -> i64 {
        -self.machine_instructions.values().sum::<i64>()
    }

    /// Sites count less and less, since one macro or inlined function can make hundreds.
    fn score(&self) -> i64 {
        let spread = self.sites.isqrt() * 2 * self.programs.len() as u64 + self.sites.min(4);
        spread as i64 * (1 + self.machine_gain().clamp(-1, 6))
    }
}

impl Findings {
    pub fn new(wins: Wins, optimizer: &Optimizer, tools: &Tools, store: &Store, bar: ProgressBar) -> Result<Findings> {
        let examine = |(win, sites): (Win, Sites)| {
            let layout = sites.layout.as_deref().unwrap_or_default();
            let general = store.remember("rule", &win, || Ok(generalize(optimizer, &win)))?;
            let triage = store.remember("triage", &(&win, layout, &tools.identity), || triage(tools, &win, layout))?;
            Ok((general, (win, sites, triage)))
        };
        let all: Vec<_> = wins.sites.into_iter().collect();
        let examined: Vec<(Option<General>, Member)> =
            all.into_par_iter().with_max_len(1).progress_with(bar).map(examine).collect::<Result<_>>()?;
        let (mut groups, mut sites, mut sites_without_rule) = (BTreeMap::<String, (General, Vec<Member>)>::new(), 0, 0);
        for (general, member) in examined {
            sites += member.1.count;
            match general {
                Some(general) => groups.entry(general.rule.clone()).or_insert((general, Vec::new())).1.push(member),
                None => sites_without_rule += member.1.count,
            }
        }
        let mut findings: Vec<Finding> =
            groups.into_values().map(|(general, members)| Finding::new(general, &members)).collect();
        findings.sort_by_key(|finding| {
            (finding.status, std::cmp::Reverse((finding.general_in_width, finding.score(), finding.sites)))
        });
        let skipped = wins.skipped.into_iter().map(|(input, cause)| Skipped { input, cause }).collect();
        Ok(Findings { format_version: FORMAT_VERSION, sites, sites_without_rule, skipped, findings })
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
