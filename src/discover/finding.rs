//! One finding: a fold with its sites, what LLVM lacks for it, and how much a patch would be worth.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::corpus::{Place, Sites};
use super::fold::{Fold, Notation};
use super::minimize::Win;
use super::patch::{NoCode, Outcome, Patch};
use super::triage::{Status, effects, reproducer};
use super::{Store, Tools};
use crate::term::Op;

/// A win that a finding covers.
pub struct Member {
    pub win: Win,
    pub sites: Sites,
    pub status: Status,
}

/// What LLVM lacks, from the best case for a patch to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// InstCombine has no such fold.
    Fold,
    /// It has the fold, but not where the instructions have other uses.
    OtherUses,
    /// LLVM folds the code once it is told the facts, and did not know them at the sites.
    Analysis,
    /// LLVM folds the code, which came to this form too late in the pipeline.
    Nothing,
    /// The gain comes from reusing a sibling: a value that exists anyway, and that the root does not depend on.
    Reuse,
}

/// The fields up to `places` are those of the first version of `findings.json`.
#[derive(Serialize)]
pub struct Finding {
    /// From the text of the rule alone.
    pub id: String,
    pub rule: String,
    pub status: Status,
    pub sites: u64,
    pub programs: BTreeSet<String>,
    pub general_in_width: bool,
    /// Of the example, as are the next four fields.
    pub instructions_saved: i64,
    pub machine_instructions: BTreeMap<String, i64>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub facts: Vec<String>,
    pub places: BTreeSet<Place>,
    pub title: String,
    /// In LLVM's notation, and true under LLVM's semantics given the preconditions.
    pub fold: String,
    pub preconditions: Vec<String>,
    pub flags: Vec<String>,
    pub proved_up_to: Option<u32>,
    pub pass: &'static str,
    pub missing: Missing,
    /// The lines of the example that define its siblings.
    pub siblings: Vec<String>,
    /// What a reviewer would object to.
    pub drawbacks: Vec<&'static str>,
    pub source_lines: usize,
    pub score: u64,
    /// Why there is no C++.
    pub no_code: Option<String>,
    pub patch_check: Option<Outcome>,
    /// The example as `@src` and `@tgt`.
    #[serde(skip)]
    pub pair: String,
    #[serde(skip)]
    pub patch: Patch,
}

fn missing(example: &Win, status: Status, patch: &Patch) -> Missing {
    match &patch.code {
        _ if !example.siblings().is_empty() => Missing::Reuse,
        Ok(code) if status == Status::Missed && code.tests.is_known_fold => Missing::OtherUses,
        code if status != Status::PhaseOrder && !matches!(code, Err(NoCode::AlreadyFolded)) => Missing::Fold,
        _ if example.has_facts() => Missing::Analysis,
        _ if status == Status::PhaseOrder => Missing::Nothing,
        _ => Missing::Fold,
    }
}

/// The pass that the InstCombine contributor guide would choose.
fn pass(example: &Win, missing: Missing, fold: &Fold) -> &'static str {
    match missing {
        Missing::Reuse => "GVN",
        _ if !example.fragment.roots[0].conditions.is_empty() => "CorrelatedValuePropagation",
        Missing::Analysis => "ValueTracking",
        _ if fold.rule.created().is_empty() && fold.rule.exposed().is_empty() => "InstSimplify",
        _ => "InstCombine",
    }
}

fn widens_a_division(fold: &Fold) -> bool {
    let widest = |side| {
        let divisions = fold.rule.instructions(side).into_iter().filter(|term| term.op().is_some_and(Op::is_division));
        divisions.map(|term| fold.witness.widths[term.width]).max()
    };
    widest(&fold.rule.right) > widest(&fold.rule.left)
}

/// Grows with the gain and with the spread in the corpus, and falls with the length of the patch.
fn score(fold: &Fold, sites: &Sites, saved: i64, machine: &BTreeMap<String, i64>) -> u64 {
    // Each further line counts less, since one author's habit can make dozens.
    let spread = (100 * sites.source_lines() as u64).isqrt() * (1 + sites.programs.len() as u64);
    let gain = 4 + 2 * saved - machine.values().sum::<i64>().clamp(-6, 4);
    let length = 2 + fold.rule.instructions(&fold.rule.left).len() + 2 * fold.stated_conditions().count();
    spread * gain.max(1) as u64 / length as u64
}

impl Finding {
    /// The status is that of most sites, and the example is the commonest win with that status.
    pub fn new(fold: &Fold, members: &[Member], tools: &Tools, store: &Store) -> Result<Finding> {
        let with_status =
            |status| members.iter().filter(|it| it.status == status).map(|it| it.sites.count).sum::<u64>();
        let rank = |it: &&Member| {
            (
                Reverse((with_status(it.status), it.sites.count)),
                it.status,
                it.win.fragment.values.len(),
                it.win.printer().pair(),
            )
        };
        let Member { win: example, sites: own, status } =
            members.iter().min_by_key(rank).expect("a rule comes from a win");
        let (mut sites, printer, layout) =
            (Sites::default(), example.printer(), own.layout.as_deref().unwrap_or_default());
        members.iter().for_each(|member| sites.merge(&member.sites));
        let is_peephole = example.siblings().is_empty();
        let effects =
            store.remember("effects", &(example, layout, &tools.identity), || effects(tools, example, layout))?;
        let patch: Patch =
            store.remember("patch", &(fold, is_peephole, &tools.identity), || Patch::new(fold, is_peephole, tools))?;
        let (notation, missing, pair) =
            (Notation { fold: &patch.fold }, missing(example, *status, &patch), reproducer(example, layout));
        let pass = pass(example, missing, fold);
        let definition =
            |id| pair.lines().map(str::trim).find(|line| line.starts_with(&format!("{} = ", printer.name(id))));
        let siblings: Vec<String> = example.siblings().into_iter().filter_map(definition).map(String::from).collect();
        let reuse =
            if siblings.is_empty() { String::new() } else { format!(", reusing `{}`", siblings.join("` and `")) };
        let drawbacks = [
            (effects.is_turned_back, "InstCombine turns the new code back into the old, so a peephole would loop."),
            (widens_a_division(fold), "It makes a division wider, which is slower on most targets."),
            (patch.proof.is_none(), "Its general form was not proved with poison and undef; only the example was."),
            (fold.proved_up_to.is_none(), "It holds only at the widths that it names."),
        ];
        let other_uses = example.kept().map(|id| format!("{} has another use", printer.name(id)));
        Ok(Finding {
            id: fold.rule.id(),
            rule: fold.rule.text.clone(),
            status: *status,
            sites: sites.count,
            general_in_width: fold.proved_up_to.is_some(),
            instructions_saved: example.gain(),
            before: printer.before(),
            after: printer.after(),
            facts: printer.facts().into_iter().chain(other_uses).collect(),
            title: format!("[{pass}] Fold `{}` to `{}`{reuse}", notation.before(), notation.after()),
            fold: format!("{} --> {}", notation.before(), notation.after()),
            preconditions: notation.preconditions(),
            flags: notation.flags(),
            proved_up_to: fold.proved_up_to,
            pass,
            missing,
            siblings,
            drawbacks: drawbacks.into_iter().filter(|it| it.0).map(|it| it.1).collect(),
            source_lines: sites.source_lines(),
            score: score(fold, &sites, example.gain(), &effects.machine),
            machine_instructions: effects.machine,
            programs: sites.programs,
            places: sites.places,
            no_code: patch.code.as_ref().err().map(ToString::to_string),
            patch_check: None,
            pair,
            patch,
        })
    }

    /// The best finding sorts first. Peepholes come before all findings that need a sibling.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_ready = self.patch.code.is_ok() && self.patch_check.as_ref().is_none_or(|check| check.passed);
        let kind = (self.missing == Missing::Reuse, self.status, self.missing.max(Missing::OtherUses));
        (kind, !self.drawbacks.is_empty(), !is_ready, Reverse((self.score, self.sites)), self.rule.clone())
    }
}
