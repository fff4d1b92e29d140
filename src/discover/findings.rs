//! Groups wins by their rule, and ranks the groups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::corpus::{Place, Sites, Wins};
use super::generalize::{General, generalize};
use super::minimize::Win;
use super::sketch::Sketch;
use super::triage::{Status, Triage, triage};
use super::{Store, Tools};
use crate::fragment::ValueSet;
use crate::optimize::Optimizer;
use crate::rules::Rule;

const FORMAT_VERSION: u32 = 1;
/// So many wins are generalized side by side. The number is fixed, since the result depends on it.
const BATCH: usize = 48;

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

/// The first of `known` that covers the win.
fn covering(known: &[(General, Rule)], win: &Win) -> Option<General> {
    let sketch = Sketch::new(win, ValueSet::default())?;
    known.iter().find(|(_, rule)| sketch.is_covered_by(rule)).map(|(general, _)| general.clone())
}

/// The plainest rule for each win. The rules of smaller wins cover many of the larger ones.
fn rules_for(
    wins: &[(Win, Sites)],
    optimizer: &Optimizer,
    store: &Store,
    bar: &ProgressBar,
) -> Result<Vec<Option<General>>> {
    let (mut known, mut own): (Vec<(General, Rule)>, _) = (Vec::new(), Vec::new());
    for batch in wins.chunks(BATCH) {
        let rule = |(win, _): &(Win, Sites)| match covering(&known, win).filter(|general| general.general_in_width) {
            Some(general) => Ok(Some(general)),
            None => store.remember("rule", win, || Ok(generalize(optimizer, win))),
        };
        let rules: Vec<Option<General>> =
            batch.par_iter().with_max_len(1).map(rule).inspect(|_| bar.inc(1)).collect::<Result<_>>()?;
        known.extend(
            rules
                .iter()
                .flatten()
                .filter_map(|general| Some((general.clone(), Rule::parse(&format!("(r {})", general.rule))?))),
        );
        known.sort_by_key(|(general, rule)| {
            (
                !general.general_in_width,
                rule.conditions.len(),
                std::cmp::Reverse(rule.variables.len()),
                general.rule.len(),
                general.id.clone(),
            )
        });
        known.dedup_by(|a, b| a.0.id == b.0.id);
        own.extend(rules);
    }
    Ok(wins.par_iter().zip(own).map(|((win, _), own)| covering(&known, win).or(own)).collect())
}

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
            facts: printer
                .facts()
                .into_iter()
                .chain(example.kept().map(|id| format!("{} has another use", printer.name(id))))
                .collect(),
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
        // A long rule makes a long patch.
        1000 * spread as i64 * (1 + self.machine_gain().clamp(-1, 6)) / (4 + self.rule.matches('(').count() as i64)
    }
}

impl Findings {
    pub fn new(wins: Wins, optimizer: &Optimizer, tools: &Tools, store: &Store, bar: ProgressBar) -> Result<Findings> {
        let mut wins_in_order: Vec<(Win, Sites)> = wins.sites.into_iter().collect();
        wins_in_order.sort_by_cached_key(|(win, sites)| {
            (
                win.fragment.cone([win.root()]).len(),
                std::cmp::Reverse(sites.count),
                serde_json::to_string(win).unwrap_or_default(),
            )
        });
        let rules = rules_for(&wins_in_order, optimizer, store, &bar)?;
        let examine = |(win, sites): (Win, Sites)| {
            let layout = sites.layout.as_deref().unwrap_or_default();
            let triage = store.remember("triage", &(&win, layout, &tools.identity), || triage(tools, &win, layout))?;
            Ok((win, sites, triage))
        };
        let members: Vec<Member> = wins_in_order.into_par_iter().map(examine).collect::<Result<_>>()?;
        let (mut groups, mut sites, mut sites_without_rule) = (BTreeMap::<String, (General, Vec<Member>)>::new(), 0, 0);
        for (general, member) in rules.into_iter().zip(members) {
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
