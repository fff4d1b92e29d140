//! Chooses which of a round's proved rewrites to splice: those that still gain beside the ones chosen before.

use rustc_hash::FxHashSet;

use crate::bridge::{Placement, Site};
use crate::llvm::{Analyses, Val};
use crate::smt::Proved;

/// Block frequencies are estimates, so code may move to a block that seems to run this much more often.
const FREQUENCY_SLACK: f64 = 1.0625;

pub struct Selection<'a> {
    analyses: &'a Analyses,
    /// The old instructions and phis that the chosen rewrites replace or leave dead.
    gone: FxHashSet<Val>,
    /// The old instructions that their results are computed from.
    reused: FxHashSet<Val>,
}

impl<'a> Selection<'a> {
    pub fn new(analyses: &'a Analyses) -> Selection<'a> {
        Selection { analyses, gone: FxHashSet::default(), reused: FxHashSet::default() }
    }

    /// False if the rewrite must wait for the next round, or cannot gain where it stands.
    pub fn choose(&mut self, proved: &Proved, site: &Site, placement: &Placement) -> bool {
        let (fragment, rewrite, values) = (proved.fragment(), proved.rewrite(), site.values());
        let cone = rewrite.cone(fragment, &rewrite.results);
        let dying = fragment.dying().iter().filter(|id| !cone.contains(id));
        let gone: Vec<Val> =
            dying.chain(fragment.phis.iter().map(|phi| phi.value)).map(|id| values[id.index()]).collect();
        let is_member = |id: &&crate::ValueId| id.index() < values.len() && fragment[**id].inst().is_some();
        let reused: Vec<Val> = cone.iter().filter(is_member).map(|id| values[id.index()]).collect();
        // An input that another rewrite replaces is no obstacle: the splice follows the replacement.
        let overlaps = gone.iter().any(|value| self.gone.contains(value) || self.reused.contains(value))
            || reused.iter().any(|value| self.gone.contains(value));
        let is_in_place = fragment.roots.len() == 1 && fragment.phis.is_empty();
        if overlaps || (!is_in_place && self.runs_more(placement, &gone)) {
            return false;
        }
        self.gone.extend(gone);
        self.reused.extend(reused);
        true
    }

    /// Whether more instructions would run than before, because new ones stand in busier blocks than the old ones.
    fn runs_more(&self, placement: &Placement, gone: &[Val]) -> bool {
        let old = || gone.iter().copied().filter(|value| !value.is_phi());
        let in_block = |block, values: &mut dyn Iterator<Item = Val>| values.filter(|it| it.block() == block).count();
        let adds_to =
            |place: Val| in_block(place.block(), &mut placement.places()) > in_block(place.block(), &mut old());
        let frequency = |value: Val| value.block().map_or(0.0, |block| self.analyses.frequency(block));
        placement.places().any(adds_to)
            && placement.places().map(frequency).sum::<f64>() > FREQUENCY_SLACK * old().map(frequency).sum::<f64>()
    }
}
