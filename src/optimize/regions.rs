//! Searches a region, and proves what is found.

use super::{Improvement, Optimizer, Origin, Outcome};
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite};
use crate::lanes::{self, Proposal};
use crate::smt::{self, Verdict};

/// A node of the e-graph or a lane of a goal takes about as long as so many units of an [`Outcome`]'s work.
const WORK_PER_LANE: u64 = 3;
/// The same for a value of a region that is proved and then compiled.
const WORK_PER_PROVED_VALUE: u64 = 500;

impl Optimizer {
    pub(crate) fn propose(&self, region: &Fragment) -> Proposal {
        let limits = self.tuning.regions;
        let is_loop = region.region.as_ref().is_some_and(|region| region.is_loop);
        lanes::propose(region, self.idioms(), limits.least_gain[usize::from(is_loop)], limits.lanes)
    }

    pub(super) fn search_region(&self, region: &Fragment) -> Outcome {
        let Proposal { rewrites, work, .. } = self.propose(region);
        let mut outcome = Outcome { work: work as u64 * WORK_PER_LANE, ..Outcome::NOTHING };
        for rewrite in &rewrites {
            let attempt = self.prove_region(region, rewrite);
            outcome = Outcome { work: outcome.work + attempt.work, ..attempt };
            if outcome.unknown == 0 {
                break;
            }
        }
        outcome
    }

    /// Only the back end can say what the new code is worth, so the improvement has no costs.
    pub(super) fn prove_region(&self, region: &Fragment, rewrite: &Rewrite) -> Outcome {
        let limits = self.tuning.regions;
        let prove = || smt::prove_region(region, rewrite, &lanes::intrinsic, limits.proof);
        let mut outcome = Outcome { work: region.values.len() as u64 * WORK_PER_PROVED_VALUE, ..Outcome::NOTHING };
        match smt::with_allowance(limits.all_proofs, prove) {
            Verdict::Valid(proved) => {
                let (before, after) = (Cost::default(), Cost::default());
                outcome.improvement = Some(Improvement { proved, origin: Origin::VectorLoop, before, after });
            }
            Verdict::Invalid(_) => outcome.refuted = 1,
            Verdict::Unknown => outcome.unknown = 1,
        }
        outcome
    }
}
