//! Keeps the cheapest proposal that is proved. Evaluation refutes most wrong ones before the prover is asked.

use super::phis::Transposed;
use super::repair::repair;
use super::retype::retyped;
use super::{Improvement, Optimizer, Origin, Outcome};
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite, Value};
use crate::sample::{Point, Sampler};
use crate::smt::{Budget, Trace, Verdict, allowance_left, prove, with_allowance};
use crate::tactics::tallied;

/// Enough to show most misplaced poison.
const POINTS: usize = 24;
/// Each repair drops a flag or guards an operand, so few are ever needed.
const MAX_REPAIRS: usize = 6;
/// The first attempt at a proof, by normal forms alone. It settles nearly all proposals.
const WITHOUT_SOLVER: Budget = Budget { gates: 0, ..Budget::units(30_000) };
/// That attempt is charged the units that it spends, and at least this.
const WORK_WITHOUT_SOLVER: u64 = 1000;
/// What Z3 takes for the smallest query, and to build and search each gate of a larger one.
const WORK_PER_QUERY: u64 = 5000;
const WORK_PER_GATE: u64 = 100;
/// One conversion, or one sum in each lane, is a larger circuit than most proofs on integers have.
const GATES_FOR_FLOATS_AND_LANES: u64 = 3000;
const UNITS_FOR_FLOATS_AND_LANES: u32 = 300_000;
/// A query on floats that ends without a proof takes about so many times as long as one on integers that runs out.
const WORK_FACTOR_FOR_FLOATS: u64 = 4;
/// A reduction or a `bitcast` puts all lanes into one query.
const UNITS_FACTOR_FOR_LANES: u32 = 8;

pub(super) struct Judge<'a> {
    fragment: &'a Fragment,
    optimizer: &'a Optimizer,
    budget: Budget,
    before: Cost,
    /// Sampled when first needed, and then joined by each counterexample.
    pub points: Vec<Point>,
    /// The inputs of the latest counterexample, in all lanes that it needs.
    pub refutation: Option<Trace>,
    pub outcome: Outcome,
}

impl<'a> Judge<'a> {
    pub fn new(fragment: &'a Fragment, optimizer: &'a Optimizer) -> Judge<'a> {
        let before = Cost::of(fragment, &Rewrite::identity(fragment), optimizer.model());
        let mut budget = optimizer.tuning.proof;
        if fragment.has_floats() || fragment.crosses_lanes() {
            budget.gates = budget.gates.max(GATES_FOR_FLOATS_AND_LANES);
            budget.units = budget.units.max(UNITS_FOR_FLOATS_AND_LANES);
        }
        if fragment.crosses_lanes() && optimizer.tuning.typed.is_deep {
            budget.units *= UNITS_FACTOR_FOR_LANES;
        }
        Judge { fragment, optimizer, budget, before, points: Vec::new(), refutation: None, outcome: Outcome::default() }
    }

    /// For a rewrite that an earlier run proved.
    pub fn repeating(self) -> Judge<'a> {
        Judge { budget: Budget { is_repeat: true, ..self.budget }, ..self }
    }

    /// The cost to beat.
    pub fn best(&self) -> Cost {
        self.outcome.improvement.as_ref().map_or(self.before, |best| best.after)
    }

    /// Whether `rewrite` is better than the best so far: it costs less, and every limit admits it.
    /// This is the one place that decides it.
    pub fn is_gain(&mut self, rewrite: &Rewrite) -> bool {
        let Judge { fragment, optimizer, .. } = *self;
        let cost = Cost::of(fragment, rewrite, optimizer.model());
        if cost >= self.best() || (!optimizer.breaks_ties && cost.without_ties() == self.before.without_ties()) {
            return false;
        }
        let is_refused = optimizer.limits.iter().any(|limit| !limit.admits(fragment, rewrite));
        self.outcome.refused |= is_refused;
        !is_refused
    }

    fn is_worth_the_solver(&self, rewrite: &Rewrite) -> bool {
        let Judge { fragment, optimizer, before, .. } = *self;
        let is_scalar_integer = |value: &Value| !value.is_vector() && !value.ty.is_float();
        if !optimizer.tuning.solves_floats_and_vectors && !fragment.values.iter().all(is_scalar_integer) {
            return false;
        }
        let after = Cost::of(fragment, rewrite, optimizer.model());
        let gain = before.price.saturating_sub(after.price).max(before.instructions.saturating_sub(after.instructions));
        let is_large = !fragment.is_plain() || !fragment.roots[0].conditions.is_empty();
        // Normal forms know little of floats and lanes.
        fragment.has_floats()
            || fragment.crosses_lanes()
            || gain >= optimizer.tuning.least_gain_for_solver[usize::from(is_large)]
    }

    /// Tries normal forms first, and then Z3. The solver's own count of its work depends on what it did before, so its
    /// attempt is charged by its verdict, and by the number and the size of its queries.
    fn prove(&mut self, rewrite: &Rewrite) -> Verdict {
        let Judge { fragment, budget, .. } = *self;
        let (verdict, left) = with_allowance(u32::MAX, || (prove(fragment, rewrite, WITHOUT_SOLVER), allowance_left()));
        self.outcome.work += WORK_WITHOUT_SOLVER.max(u64::from(u32::MAX) - left);
        if !matches!(verdict, Verdict::Unknown) || !self.is_worth_the_solver(rewrite) {
            return verdict;
        }
        let (verdict, tally) = tallied(|| prove(fragment, rewrite, budget));
        let [decided, exhausted] = self.optimizer.tuning.work_of_solver;
        let least = match verdict {
            Verdict::Valid(_) => decided,
            _ if fragment.has_floats() => exhausted * WORK_FACTOR_FOR_FLOATS,
            Verdict::Invalid(_) => decided,
            Verdict::Unknown => exhausted,
        };
        self.outcome.work += least.max(tally.queries * WORK_PER_QUERY + tally.gates * WORK_PER_GATE);
        verdict
    }

    /// Returns whether `rewrite`, or a repair of it, is the new best.
    pub fn consider(&mut self, rewrite: Rewrite, origin: Origin) -> bool {
        self.consider_in(None, rewrite, origin)
    }

    /// The same for a rewrite of the straight-line form in which a fragment with phis is searched.
    pub fn consider_in(&mut self, transposed: Option<&Transposed>, mut rewrite: Rewrite, origin: Origin) -> bool {
        let (fragment, searched) = (self.fragment, transposed.map_or(self.fragment, |it| &it.fragment));
        let whole = |rewrite: &Rewrite| transposed.map_or_else(|| rewrite.clone(), |it| it.restore(fragment, rewrite));
        // The evaluator knows no relations, and looks at one lane.
        let can_evaluate = rewrite.relation.is_none() && !fragment.crosses_lanes();
        rewrite = retyped(searched, rewrite);
        if !whole(&rewrite).fits(fragment) || !self.is_gain(&whole(&rewrite)) {
            return false;
        } else if transposed.is_some() || self.points.is_empty() {
            self.points = Sampler::new(searched).with_poison(POINTS);
        }
        let mut is_refuted = true;
        for _ in 0..MAX_REPAIRS {
            let failing = self.points.iter().rev().find(|point| can_evaluate && rewrite.fails_at(searched, point));
            let point = match failing.cloned().ok_or_else(|| self.prove(&whole(&rewrite))) {
                Ok(point) => Some(point),
                Err(Verdict::Valid(proved)) => {
                    let after = Cost::of(fragment, proved.rewrite(), self.optimizer.model());
                    self.outcome.improvement = Some(Improvement { proved, origin, before: self.before, after });
                    return true;
                }
                Err(Verdict::Invalid(counterexample)) => {
                    let point =
                        counterexample.as_ref().and_then(|found| found.point()).filter(|_| !fragment.crosses_lanes());
                    self.refutation = counterexample.map(|found| found.inputs);
                    point.inspect(|point| self.points.push(point.clone()))
                }
                Err(Verdict::Unknown) => {
                    is_refuted = false;
                    None
                }
            };
            let repaired = match point {
                Some(point) => repair(searched, &rewrite, &point),
                None => can_evaluate.then(|| rewrite.without_flags(searched)),
            };
            match repaired.filter(|repaired| *repaired != rewrite && self.is_gain(&whole(repaired))) {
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
