//! Keeps the cheapest proposal that is proved. Evaluation refutes most wrong ones before Z3 is asked.

use super::repair::repair;
use super::{Improvement, Optimizer, Origin, Outcome};
use crate::extract::{Cost, CostModel};
use crate::fragment::{Fragment, Point, Rewrite, Sampler};
use crate::smt::{Budget, Verdict, prove};

/// Enough to show most misplaced poison.
const POINTS: usize = 24;
/// Each repair drops a flag or guards an operand, so few are ever needed.
const MAX_REPAIRS: usize = 6;
/// Few rewrites save so many instructions, so each can have the whole budget.
const LARGE_GAIN: u32 = 3;

pub(super) struct Judge<'a> {
    fragment: &'a Fragment,
    model: &'a dyn CostModel,
    budget: Budget,
    breaks_ties: bool,
    before: Cost,
    /// Sampled when first needed, and then joined by each counterexample.
    pub points: Vec<Point>,
    pub outcome: Outcome,
}

impl<'a> Judge<'a> {
    pub fn new(fragment: &'a Fragment, optimizer: &'a Optimizer) -> Judge<'a> {
        let (model, budget, breaks_ties) = (optimizer.model(), optimizer.effort.budget(), optimizer.breaks_ties);
        let before = Cost::of(fragment, &Rewrite::identity(fragment), model);
        Judge { fragment, model, budget, breaks_ties, before, points: Vec::new(), outcome: Outcome::default() }
    }

    /// For a rewrite that an earlier run proved.
    pub fn repeating(self) -> Judge<'a> {
        Judge { budget: Budget { is_repeat: true, ..self.budget }, ..self }
    }

    /// The cost to beat.
    pub fn best(&self) -> Cost {
        self.outcome.improvement.as_ref().map_or(self.before, |best| best.after)
    }

    pub fn is_cheaper(&self, rewrite: &Rewrite) -> bool {
        let cost = Cost::of(self.fragment, rewrite, self.model);
        cost.beats(self.best()) && (self.breaks_ties || !cost.ties(self.before))
    }

    /// The target would refuse more arithmetic in the place of its free casts.
    pub fn would_gain(&self, rewrite: &Rewrite) -> bool {
        let fragment = self.fragment;
        let (cost, free) = (Cost::of(fragment, rewrite, self.model), fragment.values.iter().filter(|value| value.free));
        let is_affordable = |free| free == 0 || cost.instructions - cost.casts + free <= self.before.instructions;
        self.is_cheaper(rewrite) && is_affordable(free.count() as u32)
    }

    /// A rewrite that saves casts but no instruction is worth less of the solver's time. So is a small gain in
    /// the company of facts, which make each query unlike all others.
    fn budget_for(&self, rewrite: &Rewrite) -> Budget {
        let (fragment, after) = (self.fragment, Cost::of(self.fragment, rewrite, self.model));
        let is_small = self.before.instructions < after.instructions + LARGE_GAIN;
        let has_facts = fragment.roots.iter().any(|root| !root.conditions.is_empty())
            || fragment.values.iter().any(|value| !value.promises.is_empty());
        Budget {
            gates: self.budget.gates / if after.ties(self.before) || (has_facts && is_small) { 4 } else { 1 },
            ..self.budget
        }
    }

    /// Returns whether `rewrite`, or a repair of it, is the new best.
    pub fn consider(&mut self, mut rewrite: Rewrite, origin: Origin) -> bool {
        let fragment = self.fragment;
        if !rewrite.fits(fragment) {
            return false;
        } else if self.points.is_empty() {
            self.points = Sampler::new(fragment).with_poison(POINTS);
        }
        let mut is_refuted = true;
        for _ in 0..MAX_REPAIRS {
            let failing = self.points.iter().rev().find(|point| rewrite.fails_at(fragment, point)).cloned();
            let point = match failing.ok_or_else(|| prove(fragment, &rewrite, self.budget_for(&rewrite))) {
                Ok(point) => Some(point),
                Err(Verdict::Valid(proved)) => {
                    let after = Cost::of(fragment, &rewrite, self.model);
                    self.outcome.improvement = Some(Improvement { proved, origin, before: self.before, after });
                    return true;
                }
                Err(Verdict::Invalid(counterexample)) => {
                    counterexample.point().inspect(|point| self.points.push(point.clone()))
                }
                Err(Verdict::Unknown) => {
                    is_refuted = false;
                    None
                }
            };
            let repaired =
                point.map_or_else(|| Some(rewrite.without_flags(fragment)), |point| repair(fragment, &rewrite, &point));
            match repaired.filter(|repaired| *repaired != rewrite && self.would_gain(repaired)) {
                Some(repaired) => rewrite = repaired,
                None => break,
            }
        }
        // A guess that is refuted is a step of synthesis, and no proposal.
        self.outcome.refuted += usize::from(is_refuted && origin != Origin::Synthesis);
        self.outcome.unknown += usize::from(!is_refuted);
        false
    }
}
