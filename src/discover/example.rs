//! What is known of a group of wins without any rule: where they occur, and the commonest as a proved pair.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::corpus::{Place, Sites};
use super::minimize::Win;
use super::triage::{Status, effects, reproducer, status};
use super::{Store, Tools};

#[derive(Serialize)]
pub struct Example {
    pub status: Status,
    pub sites: u64,
    pub source_lines: usize,
    pub programs: BTreeSet<String>,
    pub places: BTreeSet<Place>,
    pub instructions_saved: i64,
    pub machine_instructions: BTreeMap<String, i64>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub facts: Vec<String>,
    /// The lines that define its siblings.
    pub siblings: Vec<String>,
    /// `None` for a fold through memory or of pointers.
    #[serde(skip)]
    pub win: Option<Win>,
    /// The win as `@src` and `@tgt`.
    #[serde(skip)]
    pub pair: String,
    #[serde(skip)]
    pub is_turned_back: bool,
}

impl Example {
    /// The status is that of most sites, and the example is the commonest win with that status.
    pub fn new(group: &[(Win, Sites)], tools: &Tools, store: &Store) -> Result<Example> {
        let (mut all, mut members) = (Sites::default(), Vec::new());
        for (win, sites) in group {
            let layout = sites.layout.as_deref().unwrap_or_default();
            let status = store.remember("status", &(win, layout, &tools.identity), || status(tools, win, layout))?;
            members.push((status, sites.count, win, layout));
            all.merge(sites);
        }
        let total = |status| members.iter().filter(|it| it.0 == status).map(|it| it.1).sum::<u64>();
        let best = members.iter().min_by_key(|&&(status, count, win, _)| {
            (Reverse((total(status), count)), status, win.fragment.values.len(), win.printer().pair())
        });
        let &(status, _, win, layout) = best.expect("a group has a win");
        let effects = store.remember("effects", &(win, layout, &tools.identity), || effects(tools, win, layout))?;
        let (printer, pair) = (win.printer(), reproducer(win, layout));
        let definition =
            |id| pair.lines().map(str::trim).find(|line| line.starts_with(&format!("{} = ", printer.name(id))));
        let other_uses = win.kept().map(|id| format!("{} has another use", printer.name(id)));
        Ok(Example {
            status,
            sites: all.count,
            source_lines: all.source_lines(),
            programs: all.programs,
            places: all.places,
            instructions_saved: win.gain(),
            machine_instructions: effects.machine,
            before: printer.before(),
            after: printer.after(),
            facts: printer.facts().into_iter().chain(other_uses).collect(),
            siblings: win.siblings().into_iter().filter_map(definition).map(String::from).collect(),
            win: Some(win.clone()),
            pair,
            is_turned_back: effects.is_turned_back,
        })
    }

    /// Grows with the gain and with the spread in the corpus.
    pub fn worth(&self) -> u64 {
        // The first few lines show that it is no accident. Further ones count less, since one habit can make dozens.
        let lines = self.source_lines as u64;
        let spread = (10 * lines).min((400 * lines).isqrt()) * (1 + self.programs.len() as u64);
        let gain = 4 + 2 * self.instructions_saved - self.machine_instructions.values().sum::<i64>().clamp(-6, 4);
        spread * gain.max(1) as u64
    }
}

/// A missed fold for which no general rule was proved.
#[derive(Serialize)]
pub struct Ungeneralized {
    pub id: String,
    #[serde(flatten)]
    pub example: Example,
}

/// The operators of both sides, as an id. Wins that differ only in their constants, widths and facts share it.
pub fn outline_id(win: &Win) -> String {
    let sides = [vec![win.root()], win.rewrite.results.clone()].map(|roots| win.rewrite.cone(&win.fragment, &roots));
    let ops =
        sides.map(|side| Vec::from_iter(side.into_iter().filter_map(|id| win.rewrite.get(&win.fragment, id).op())));
    blake3::hash(&serde_json::to_vec(&ops).expect("plain data")).to_hex()[..12].into()
}
