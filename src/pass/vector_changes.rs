//! Lets the back end judge the rewrites of vectors, whose cost no table of instructions foretells.

use rustc_hash::{FxHashMap, FxHashSet};

use super::selection::Selection;
use super::state::FunctionState;
use crate::bridge::{Site, Splicer};
use crate::llvm::Block;
use crate::optimize::Searches;
use crate::smt::Proved;
use crate::target::Target;

fn is_about_vectors(proved: &Proved) -> bool {
    proved.fragment().values.iter().chain(&proved.rewrite().values).any(|value| value.ty.lanes.is_vector())
}

/// The positions in `sites` of the rewrites that must not be spliced in this round. Each site comes with the index of
/// its search.
///
/// The rewrites of one block are judged together. That takes one compile, and shows the constants that they share.
pub fn held_back(
    state: &FunctionState,
    target: &Target,
    searches: &Searches,
    sites: &[(Site, usize)],
) -> FxHashSet<usize> {
    let (mut by_block, mut held) = (FxHashMap::<Block, Vec<_>>::default(), FxHashSet::default());
    for (position, (site, index)) in sites.iter().enumerate() {
        if let Some(improvement) = &searches.outcome(*index).improvement
            && is_about_vectors(&improvement.proved)
            && let Some(block) = site.anchor().block()
        {
            by_block.entry(block).or_default().push((position, site, &improvement.proved));
        }
    }
    if by_block.is_empty() || target.vector_unit(state.processor).is_none() {
        return held;
    }
    // Each rehearsal leaves the function as it was, so their order does not matter.
    for (block, rewrites) in by_block {
        if block.instructions().count().div_ceil(rewrites.len()) > searches.optimizer.tuning.judged_per_rewrite {
            held.extend(rewrites.iter().map(|&(position, ..)| position));
            continue;
        }
        let (mut selection, mut splicer) = (Selection::new(&state.analyses), Splicer::new(&state.analyses));
        for &(position, site, proved) in &rewrites {
            if !splicer.splice(proved, site, |placement| selection.choose(proved, site, placement)) {
                held.insert(position);
            }
        }
        let staged = splicer.rehearse();
        if !target.judge(state.processor, &state.analyses, block, &staged).is_some_and(|it| it.is_harmless) {
            held.extend(rewrites.iter().map(|&(position, ..)| position));
        }
        staged.discard();
    }
    held
}
