//! Runs the synthesis that knows floats and lanes, and offers what it finds to the judge.

use super::judge::Judge;
use super::{Optimizer, Origin};
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite};
use crate::synth::typed::{Samples, search};

/// A step of the search takes about as long as one unit of work, and a lane of a value in a sample as this many.
const WORK_PER_LANE: u64 = 2;

impl Optimizer {
    pub(super) fn synthesize_typed(&self, fragment: &Fragment, judge: &mut Judge) {
        let limits = self.tuning.typed;
        let Some(mut samples) = Samples::new(fragment, limits.samples) else { return };
        let lanes: usize = fragment.values.iter().map(|value| value.ty.lane_count()).sum();
        judge.outcome.work += WORK_PER_LANE * (lanes * limits.samples) as u64;
        let mut rejected = Vec::new();
        for _ in 0..limits.rounds {
            // As many instructions may still be narrower ones.
            let is_tie_enough = self.breaks_ties && limits.is_deep;
            let Some(most) = (judge.best().instructions as usize).checked_sub((!is_tie_enough).into()) else { return };
            let mut best: Option<(Cost, Rewrite)> = None;
            let mut offer = |rewrite: &Rewrite| {
                let cost = Cost::of(fragment, rewrite, self.model());
                let is_best = best.as_ref().is_none_or(|best| cost < best.0) && !rejected.contains(rewrite);
                let passes = is_best && judge.is_gain(rewrite) && samples.pass(rewrite);
                best = passes.then(|| (cost, rewrite.clone())).or(best.take());
                passes
            };
            let work = search(&samples, most, limits, &mut offer);
            judge.outcome.work += work;
            let Some((_, rewrite)) = best else { return };
            if judge.consider(rewrite.clone(), Origin::Synthesis) || judge.outcome.unknown > 0 {
                return;
            }
            judge.refutation.take().into_iter().for_each(|inputs| samples.learn(&inputs));
            rejected.push(rewrite);
        }
    }
}
