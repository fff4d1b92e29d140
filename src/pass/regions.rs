//! Gives each region the new vector code that is found and proved, if the back end says that it is faster.

use rustc_hash::FxHashSet;

use super::change::Change;
use super::leeway::may_get_vector_code;
use super::outline::{cut, has_vector_casts, may_have_regions, outline};
use super::remarks::subjects;
use super::rounds::Pass;
use crate::bridge::{Site, Staged, lift_region};
use crate::llvm::{Analyses, Block, Function};
use crate::target::{Estimate, Measure};

/// What became of one region.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Changed,
    /// The back end found the new code no faster.
    NoFaster(Estimate),
    /// The search of this index found no code that seemed cheaper.
    NotFound(usize),
    /// The stretch could not be lifted.
    TooLarge,
    Unproved,
    /// The new code cannot stand in the block, or cannot be compiled apart from it.
    Unplaced,
    OverBudget,
}

/// A function that is compiled for size has no region worth a look.
pub fn is_for(function: Function) -> bool {
    !function.is_for_size() && function.blocks().any(may_have_regions)
}

impl Pass {
    /// Returns the blocks that are as good as vector code gets here, so that fragments leave them alone, and whether
    /// the function changed.
    pub(super) fn rewrite_regions(&mut self, function: Function, account: usize) -> (FxHashSet<Block>, bool) {
        let (subjects, before) = (self.survey.as_ref().map(|_| subjects(&Analyses::new(function))), self.proved);
        let (settled, fates) = self.try_regions(function, account);
        if let Some(subjects) = subjects {
            self.review(function, subjects, &fates);
        }
        (settled, self.proved > before)
    }

    fn try_regions(&mut self, function: Function, account: usize) -> (FxHashSet<Block>, Vec<(Block, Fate)>) {
        let (mut settled, mut fates) = (FxHashSet::default(), Vec::new());
        let is_wanted = self.target.measure == Measure::Throughput
            && is_for(function)
            && may_get_vector_code(function, &self.target);
        let processor = self.target.processor(function);
        let Some(unit) = is_wanted.then(|| self.target.vector_unit(processor)).flatten() else {
            return (settled, fates);
        };
        let analyses = Analyses::new(function);
        let mut blocks: Vec<Block> =
            function.blocks().filter(|&it| analyses.is_reachable(it) && may_have_regions(it)).collect();
        // The budget goes first to the code that is likeliest to run long.
        blocks.sort_by_cached_key(|&block| (analyses.is_remainder_loop(block), !block.is_loop()));
        for block in blocks {
            let is_vector_loop = block.is_loop() && has_vector_casts(block);
            if analyses.is_remainder_loop(block) && !is_vector_loop {
                continue;
            }
            let (stretches, mut sums) = cut(&analyses, block);
            for stretch in stretches {
                let Some(outline) = outline(stretch, &mut sums) else { continue };
                let site = lift_region(&analyses, outline, &unit);
                fates.extend(site.is_none().then_some((block, Fate::TooLarge)));
                if let Some(site) = site.filter(|_| self.proved < self.max_changes) {
                    let fate = self.rewrite_region(&analyses, (processor, account), block, site);
                    settled.extend(matches!(fate, Fate::Changed).then_some(block));
                    fates.push((block, fate));
                }
            }
            settled.extend(is_vector_loop.then_some(block));
        }
        if !settled.is_empty() {
            settled.extend(function.blocks().filter(|&block| analyses.is_remainder_loop(block)));
        }
        (settled, fates)
    }

    fn rewrite_region(
        &mut self,
        analyses: &Analyses,
        (processor, account): (u64, usize),
        block: Block,
        site: Site,
    ) -> Fate {
        let index = self.searches.request(site.fragment().clone());
        self.searches.run_within(None, &[(index, account)], &mut self.region_budget);
        let Some(outcome) = &self.searches.outcomes()[index] else { return Fate::OverBudget };
        let Some(improvement) = &outcome.improvement else {
            return if outcome.refuted + outcome.unknown > 0 { Fate::Unproved } else { Fate::NotFound(index) };
        };
        let Some(staged) = Staged::of_region(analyses, &improvement.proved, &site) else { return Fate::Unplaced };
        let estimate = self.target.judge(processor, analyses, block, &staged);
        let Some(estimate) = estimate.filter(|estimate| estimate.is_gain) else {
            staged.discard();
            return estimate.map_or(Fate::Unplaced, Fate::NoFaster);
        };
        let listed = self.survey.as_ref().filter(|survey| survey.interest.code).map(|_| &staged);
        let describe = || Change::of_region(analyses.function, &site, improvement, estimate, listed);
        self.changes.iter_mut().for_each(|changes| changes.push(describe()));
        staged.commit();
        analyses.forget_facts();
        self.proved += 1;
        Fate::Changed
    }
}
