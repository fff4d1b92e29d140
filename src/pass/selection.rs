//! Chooses which of a round's proved rewrites to splice: those that still gain beside the ones chosen before.

use rustc_hash::FxHashSet;

use crate::bridge::{Placement, Site};
use crate::llvm::{Analyses, Val};
use crate::smt::Proved;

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
        if overlaps || (!is_in_place && self.loads_a_loop(placement, &gone)) {
            return false;
        }
        self.gone.extend(gone);
        self.reused.extend(reused);
        true
    }

    /// Whether some loop would hold more instructions than before.
    fn loads_a_loop(&self, placement: &Placement, gone: &[Val]) -> bool {
        placement.places().any(|place| {
            let is_in_its_loop = |&other: &Val| !other.is_phi() && !self.analyses.is_deeper(place, other);
            placement.places().filter(is_in_its_loop).count() > gone.iter().copied().filter(is_in_its_loop).count()
                && self.analyses.is_in_loop(place)
        })
    }
}
