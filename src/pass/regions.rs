//! Gives each region the new vector code that is found and proved, if the back end says that it is faster.

use rustc_hash::FxHashSet;

use super::change::Change;
use super::leeway::may_get_vector_code;
use super::outline::{cut, cut_on_condition, has_vector_casts, may_have_regions, outline};
use super::remarks::subjects;
use super::rounds::Pass;
use crate::bridge::{RegionOutline, Site, Staged, lift_region};
use crate::fragment::Unit;
use crate::llvm::{Analyses, Block, Function};
use crate::target::{Estimate, Measure};

/// Each is followed by work that grows with the block. The rows of a block of pixels are fewer.
const MAX_CHANGES_IN_BLOCK: usize = 64;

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

/// Proved code that stands beside the old, and that the back end finds faster.
pub(super) struct Faster {
    /// Of its search.
    index: usize,
    pub staged: Staged,
    pub estimate: Estimate,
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

    /// `None` if the function is not to get new vector code.
    pub(super) fn vector_unit(&self, function: Function) -> Option<Unit> {
        let is_for_speed = self.target.measure == Measure::Throughput && !function.is_for_size();
        let is_wanted = is_for_speed && may_get_vector_code(function, &self.target);
        is_wanted.then(|| self.target.vector_unit(self.target.processor(function))).flatten()
    }

    fn try_regions(&mut self, function: Function, account: usize) -> (FxHashSet<Block>, Vec<(Block, Fate)>) {
        let (mut settled, mut fates) = (FxHashSet::default(), Vec::new());
        let processor = self.target.processor(function);
        let Some(unit) = is_for(function).then(|| self.vector_unit(function)).flatten() else {
            return (settled, fates);
        };
        let mut analyses = Analyses::new(function);
        let is_hot = |block: Block| analyses.is_reachable(block) && !block.is_cold();
        let mut blocks: Vec<Block> = function.blocks().filter(|&it| is_hot(it) && may_have_regions(it)).collect();
        // The budget goes first to the code that is likeliest to run long.
        blocks.sort_by_cached_key(|&block| (analyses.is_remainder_loop(block), !block.is_loop()));
        let before = self.proved;
        for whole in blocks {
            let is_vector_loop = whole.is_loop() && has_vector_casts(whole);
            // The loop for the last iterations does what the main one does, and gains less.
            if analyses.is_remainder_loop(whole) && !(is_vector_loop && self.proved > before) {
                continue;
            }
            let mut attempt = |analyses: &Analyses, block: Block, outline: RegionOutline| {
                let fate = match lift_region(analyses, outline, &unit) {
                    _ if self.proved == self.max_changes => return false,
                    Some(site) => self.rewrite_region(analyses, (processor, account), [whole, block], site),
                    None => Fate::TooLarge,
                };
                fates.push((whole, fate));
                matches!(fate, Fate::Changed)
            };
            // A change that needs a test splits the block, and the search goes on in what follows it.
            let mut pieces = vec![whole];
            while let Some(&block) = pieces.last().filter(|_| !is_vector_loop) {
                let mut outlines =
                    cut_on_condition(&analyses, block).into_iter().filter_map(|it| outline(it, &mut Vec::new()));
                let last = block.terminator();
                if !outlines.any(|outline| attempt(&analyses, block, outline)) {
                    break;
                }
                settled.extend(block.successors());
                pieces.extend(last.block());
                analyses = Analyses::new(function);
            }
            for block in pieces {
                // A change may erase code of the stretches that are left, so the block is cut again after each.
                let mut left = usize::MAX;
                for _ in 0..MAX_CHANGES_IN_BLOCK {
                    let (stretches, mut sums) = cut(&analyses, block);
                    let done = stretches.len().saturating_sub(left);
                    let mut rest = stretches.into_iter().skip(done);
                    if !rest.any(|it| outline(it, &mut sums).is_some_and(|outline| attempt(&analyses, block, outline)))
                    {
                        break;
                    }
                    settled.insert(block);
                    left = rest.len();
                    if left == 0 {
                        break;
                    }
                }
            }
            settled.extend(is_vector_loop.then_some(whole));
        }
        if !settled.is_empty() {
            settled.extend(function.blocks().filter(|&block| analyses.is_remainder_loop(block)));
        }
        (settled, fates)
    }

    pub(super) fn faster_code(
        &mut self,
        analyses: &Analyses,
        (processor, account): (u64, usize),
        block: Block,
        site: &Site,
    ) -> Result<Faster, Fate> {
        let index = self.searches.request(site.fragment().clone());
        self.searches.run_within(None, &[(index, account)], &mut self.region_budget);
        let outcome = self.searches.outcomes()[index].as_ref().ok_or(Fate::OverBudget)?;
        let Some(improvement) = &outcome.improvement else {
            return Err(if outcome.refuted + outcome.unknown > 0 { Fate::Unproved } else { Fate::NotFound(index) });
        };
        let staged = Staged::of_region(analyses, &improvement.proved, site).ok_or(Fate::Unplaced)?;
        let estimate = self.target.judge(processor, analyses, block, &staged);
        let Some(estimate) = estimate.filter(|estimate| estimate.is_gain) else {
            staged.discard();
            return Err(estimate.map_or(Fate::Unplaced, Fate::NoFaster));
        };
        Ok(Faster { index, staged, estimate })
    }

    /// `block` is what is left of `whole`.
    fn rewrite_region(
        &mut self,
        analyses: &Analyses,
        payer: (u64, usize),
        [whole, block]: [Block; 2],
        site: Site,
    ) -> Fate {
        let Faster { index, staged, estimate } = match self.faster_code(analyses, payer, block, &site) {
            Ok(faster) => faster,
            Err(fate) => return fate,
        };
        let improvement = self.searches.outcome(index).improvement.as_ref().expect("it was staged");
        let listed = self.survey.as_ref().filter(|survey| survey.interest.code).map(|_| &staged);
        let describe =
            || Change { block: whole, ..Change::of_region(analyses.function, &site, improvement, estimate, listed) };
        self.changes.iter_mut().for_each(|changes| changes.push(describe()));
        staged.commit();
        analyses.forget_facts();
        self.proved += 1;
        Fate::Changed
    }
}
