//! One finding: a fold with its sites, what LLVM lacks for it, and how much a patch would be worth.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::example::Example;
use super::fold::{Fold, Notation};
use super::minimize::Win;
use super::patch::{ChangedTest, Effect, Neighbours, NoCode, Outcome, Patch};
use super::triage::Status;
use super::{Store, Tools};
use crate::rules::Pattern;
use crate::term::Op;

/// The drawbacks that a fold with floats can have too.
pub const TURNED_BACK: &str = "InstCombine turns the new code back into the old, so a peephole would loop.";
pub const LONGER: &str = "Most back ends make more machine instructions of the new code.";
pub const UNPROVED: &str = "Its general form was not proved with poison and undef; only the example was.";
pub const FIXED_WIDTHS: &str = "It holds only at the widths that it names.";

/// A reviewer takes a pattern of so many instructions for one idea. A larger one must show that it recurs.
const SMALL_PATTERN: usize = 3;

/// What LLVM lacks, from the best case for a patch to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// InstCombine has no such fold, or has it only for some neighbours.
    Fold,
    /// It rewrites the code only where the instructions have no other use.
    OtherUses,
    /// LLVM folds the code once it is told the facts, and did not know them at the sites.
    Analysis,
    /// LLVM folds the code, which came to this form too late in the pipeline.
    Nothing,
    /// The gain comes from reusing a sibling: a value that exists anyway, and that the root does not depend on.
    Reuse,
}

#[derive(Serialize)]
pub struct Finding {
    /// From the text of the rule alone.
    pub id: String,
    pub rule: String,
    pub general_in_width: bool,
    #[serde(flatten)]
    pub example: Example,
    pub title: String,
    /// In LLVM's notation, and true under LLVM's semantics given the preconditions.
    pub fold: String,
    pub preconditions: Vec<String>,
    pub flags: Vec<String>,
    pub proved_up_to: Option<u32>,
    pub pass: &'static str,
    pub missing: Missing,
    #[serde(flatten)]
    pub neighbours: Neighbours,
    pub vector_instructions: BTreeMap<String, i64>,
    /// What a reviewer would object to.
    pub drawbacks: Vec<&'static str>,
    /// An estimate, until the effect is measured.
    pub score: u64,
    /// Why there is no C++.
    pub no_code: Option<String>,
    pub patch_check: Option<Outcome>,
    pub effect: Option<Effect>,
    pub llvm_tests: Option<Vec<ChangedTest>>,
    #[serde(skip)]
    pub patch: Patch,
}

pub fn missing(example: &Example, patch: &Patch) -> Missing {
    let status = example.status;
    match &patch.code {
        _ if !example.siblings.is_empty() => Missing::Reuse,
        Ok(code) if status == Status::Missed && code.tests.is_known_fold => Missing::OtherUses,
        code if status != Status::PhaseOrder && !matches!(code, Err(NoCode::AlreadyFolded)) => Missing::Fold,
        _ if example.win.as_ref().is_some_and(Win::has_facts) => Missing::Analysis,
        _ if status == Status::PhaseOrder => Missing::Nothing,
        _ => Missing::Fold,
    }
}

/// The pass that the InstCombine contributor guide would choose.
fn pass(missing: Missing, fold: &Fold) -> &'static str {
    match missing {
        Missing::Reuse => "GVN",
        _ if fold.needs_ranges() => "CorrelatedValuePropagation",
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

/// Whether a comparison with a constant becomes one of two values, of which at least one is new.
fn hides_a_bound(fold: &Fold) -> bool {
    let rule = &fold.rule;
    let is_comparison = |side: &Pattern| side.op().is_some_and(Op::is_comparison);
    let has_constant = |side: &Pattern| side.args.iter().any(|arg| rule.is_constant(arg));
    let compare = is_comparison(&rule.left) && is_comparison(&rule.right);
    compare && has_constant(&rule.left) && !has_constant(&rule.right) && rule.created().len() > 1
}

/// How much a reviewer has to read and to trust. Building an instruction weighs more than matching one, a test of
/// constants less, and a question to an analysis most.
fn length(fold: &Fold) -> u64 {
    let (matched, built) = (fold.rule.instructions(&fold.rule.left).len(), fold.rule.created().len());
    // A large pattern is seldom one idea, and seldom occurs again.
    let excess = (matched + built).saturating_sub(5);
    (4 + 2 * matched + 4 * (built + excess) + fold.stated_conditions().count() + 7 * fold.analyzed_conditions().count())
        as u64
}

impl Finding {
    pub fn new(fold: &Fold, example: Example, tools: &Tools, store: &Store) -> Result<Finding> {
        let is_peephole = example.siblings.is_empty();
        let patch: Patch =
            store.remember("patch", &(fold, is_peephole, &tools.identity), || Patch::new(fold, is_peephole, tools))?;
        let (notation, missing) = (Notation { fold: &patch.fold }, missing(&example, &patch));
        let pass = pass(missing, fold);
        // The title is that of the pull request, and the C++ is always for InstCombine.
        let patched = if patch.code.is_ok() { "InstCombine" } else { pass };
        let reuse =
            if is_peephole { String::new() } else { format!(", reusing `{}`", example.siblings.join("` and `")) };
        // On one target alone that is often a copy, which the registers of the calling convention force.
        let is_longer = example.machine_instructions.values().filter(|&&change| change > 0).count() > 1;
        // A single instruction is again what the calling convention asks for.
        let is_longer_on_vectors = patch.vector_instructions.values().sum::<i64>() > 1;
        let is_reversed = !patch.neighbours.reversed_when.is_empty() && !example.is_turned_back;
        let is_special = fold.rule.instructions(&fold.rule.left).len() > SMALL_PATTERN && example.source_lines == 1;
        let drawbacks = [
            (example.is_turned_back, TURNED_BACK),
            (is_reversed, "It goes against a form that InstCombine chooses on purpose."),
            (
                hides_a_bound(fold),
                "It gives up a comparison with a constant, from which LLVM's analyses learn a range.",
            ),
            (is_special, "It matches a large pattern that only one line of source has."),
            (widens_a_division(fold), "It makes a division wider, which is slower on most targets."),
            (is_longer, LONGER),
            (is_longer_on_vectors, "On vectors it makes more machine instructions, so the C++ should skip them."),
            (fold.needs_ranges(), "It needs the range of a value, and InstCombine leaves such folds to other passes."),
            (patch.proof.is_none(), UNPROVED),
            (fold.proved_up_to.is_none(), FIXED_WIDTHS),
        ];
        Ok(Finding {
            id: fold.rule.id(),
            rule: fold.rule.text.clone(),
            general_in_width: fold.proved_up_to.is_some(),
            title: format!("[{patched}] Fold `{}` to `{}`{reuse}", notation.before(), notation.after()),
            fold: format!("{} --> {}", notation.before(), notation.after()),
            preconditions: notation.preconditions(),
            flags: notation.flags(),
            proved_up_to: fold.proved_up_to,
            pass,
            missing,
            neighbours: patch.neighbours.clone(),
            vector_instructions: patch.vector_instructions.clone(),
            drawbacks: drawbacks.into_iter().filter(|it| it.0).map(|it| it.1).collect(),
            score: 4 * example.worth() / length(fold),
            no_code: patch.code.as_ref().err().map(ToString::to_string),
            patch_check: None,
            effect: None,
            llvm_tests: None,
            example,
            patch,
        })
    }

    pub fn set_effect(&mut self, effect: Effect) {
        self.drawbacks.extend(effect.drawbacks());
        self.score = effect.score();
        self.patch_check.iter_mut().for_each(|check| check.fires = Some(effect.fires));
        self.effect = Some(effect);
    }

    pub fn set_llvm_tests(&mut self, tests: Vec<ChangedTest>) {
        self.drawbacks.extend(ChangedTest::drawbacks(&tests));
        self.llvm_tests = Some(tests);
    }

    /// The best finding sorts first. Peepholes come before all findings that need a sibling.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_ready = self.patch.code.is_ok() && self.patch_check.as_ref().is_none_or(|check| check.passed);
        let kind = (self.missing == Missing::Reuse, self.example.status, self.missing.max(Missing::OtherUses));
        let objections = (!self.drawbacks.is_empty(), !is_ready);
        (kind, objections, Reverse((self.score, self.example.sites)), self.rule.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Instance, Rule};

    fn hides(text: &str) -> bool {
        let witness = Instance { widths: Vec::new(), values: Vec::new() };
        hides_a_bound(&Fold::new(Rule::parse(&format!("(fold {text})")).unwrap(), None, witness, Vec::new()))
    }

    #[test]
    fn a_comparison_of_new_values_hides_a_bound_and_one_of_the_operands_does_not() {
        assert!(hides("(eq (and (not ?x) ?y) 0) => (eq (and ?x ?y) ?y)"));
        assert!(!hides("(eq (xor ?x ?y) 0) => (eq ?x ?y)"));
        assert!(!hides("(eq (and (not ?x) ?y) 0) => (eq (or ?x (not ?y)) -1)"));
    }
}
