//! Gives each vector loop the fastest body that is found and proved. The back end says which is fastest.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::leeway::may_get_vector_code;
use super::state::FunctionState;
use crate::bridge::{Splicer, VectorSite};
use crate::llvm::{Analyses, Block, Function, Val};
use crate::optimize::Optimizer;
use crate::target::{LoopCost, Target};
use crate::vector::{self, Failure, Program, ProvedProgram, Region, Style};

/// The back end takes more than linear time on a longer loop. Those of media libraries have up to 200 lines.
const MAX_LINES: usize = 600;
/// A smaller gain is within the error of the scheduling model.
const MIN_GAIN: f64 = 1.08;
const MIN_GAIN_IN_ISSUE: f64 = 1.05;

pub struct Faster {
    pub proved: ProvedProgram,
    /// Before and after.
    pub costs: [LoopCost; 2],
}

/// The searches so far. Equal loops, such as inlined ones, are searched once.
#[derive(Default)]
pub struct VectorLoops {
    outcomes: FxHashMap<(u64, Region), Option<Rc<Faster>>>,
    pub refuted: usize,
    pub unknown: usize,
}

/// The back end is shown a loop that loads the inputs and stores the results. That is no model of one that puts its
/// inputs together from scalars, takes its results apart, or sums them over lanes or iterations.
fn can_be_priced(site: &VectorSite) -> bool {
    let is_reduction = |user: Val| user.is_phi() || (user.ty().lanes().is_none() && user.ty().any_width().is_some());
    let is_stored = |result: &Val| result.users().all(|user| user.block() == result.block() && !is_reduction(user));
    site.results().iter().all(is_stored)
        && !site.inputs().any(|input| input.moves_lanes() && input.block() == site.results()[0].block())
}

/// The loops of one block that cast or move lanes. A function that is compiled for size has none worth a look.
pub fn find(function: Function) -> impl Iterator<Item = Block> {
    let is_about_lanes = |it: Val| it.ty().lanes().is_some() && (it.is_cast() || it.moves_lanes());
    let is_wanted = !function.is_for_size() && !function.is_optnone();
    function.blocks().filter(move |&block| {
        is_wanted && block.successors().any(|next| next == block) && block.instructions().any(is_about_lanes)
    })
}

/// The blocks that fragments leave alone: the vector loops, and the loops that only do their last iterations.
pub fn vectorized_blocks(state: &FunctionState, target: &Target) -> FxHashSet<Block> {
    let function = state.analyses.function;
    let mut blocks: FxHashSet<Block> =
        find(function).filter(|_| target.vector_unit(state.processor).is_some()).collect();
    if !blocks.is_empty() {
        blocks.extend(function.blocks().filter(|&block| state.analyses.is_remainder_loop(block)));
    }
    blocks
}

/// The code may run on other processors than the modelled one, so it must be no worse by any of the measures.
fn is_gain(old: LoopCost, new: LoopCost) -> bool {
    new.cycles() * MIN_GAIN <= old.cycles()
        && new.issue * MIN_GAIN_IN_ISSUE <= old.issue
        && new.busiest <= old.busiest
        && new.instructions < old.instructions
}

impl VectorLoops {
    /// Calls `is_wanted` before each change. Returns whether the function changed.
    pub fn run(
        &mut self,
        function: Function,
        optimizer: &Optimizer,
        target: &Target,
        mut is_wanted: impl FnMut(&VectorSite, &Faster) -> bool,
    ) -> bool {
        let blocks: Vec<Block> = find(function).collect();
        if blocks.is_empty() || !may_get_vector_code(function, target) {
            return false;
        }
        let (analyses, processor, mut has_changed) = (Analyses::new(function), target.processor(function), false);
        for block in
            blocks.into_iter().filter(|&block| analyses.is_reachable(block) && !analyses.is_remainder_loop(block))
        {
            let site = VectorSite::lift(&analyses, block, MAX_LINES);
            let Some(site) = site.filter(can_be_priced) else { continue };
            let key = (processor, site.region().clone());
            if !self.outcomes.contains_key(&key) {
                let outcome = self.search(site.region(), optimizer, target, processor).map(Rc::new);
                self.outcomes.insert(key.clone(), outcome);
            }
            if let Some(faster) = &self.outcomes[&key] {
                analyses.forget_facts();
                has_changed |=
                    Splicer::new(&analyses).splice_vectors(&faster.proved, &site, || is_wanted(&site, faster));
            }
        }
        has_changed
    }

    fn search(&mut self, region: &Region, optimizer: &Optimizer, target: &Target, processor: u64) -> Option<Faster> {
        let unit = target.vector_unit(processor)?;
        let price = |program: &Program| target.loop_cost(processor, &region.as_loop(program));
        let limits = optimizer.tuning.vector_loops;
        let mut styles = [Style::WideLanes, Style::Shuffles];
        styles.rotate_left(unit.folds_shuffles.into());
        let (mut old, mut tried, mut best) = (None, None, None::<Faster>);
        for style in styles {
            let Some(program) = vector::propose(region, unit.register_bits, style, limits.least_estimated_gain)
                .filter(|it| tried.as_ref() != Some(it) && region.admits(it))
            else {
                continue;
            };
            let costs = [(*old.get_or_insert_with(|| price(&region.program)))?, price(&program)?];
            if is_gain(costs[0], costs[1])
                && best.as_ref().is_none_or(|best| costs[1].cycles() < best.costs[1].cycles())
            {
                match vector::prove(region, &program, limits.proof) {
                    Ok(proved) => best = Some(Faster { proved, costs }),
                    Err(Failure::Refuted) => self.refuted += 1,
                    Err(Failure::Unknown) => self.unknown += 1,
                }
            }
            if best.is_some() && !limits.tries_every_style {
                break;
            }
            tried = Some(program);
        }
        best
    }
}
