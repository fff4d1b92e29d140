//! What the pass remembers of one function from round to round.

use rustc_hash::FxHashSet;

use super::leeway::Leeway;
use crate::llvm::{Analyses, Block, Function, Val};

pub struct FunctionState {
    pub analyses: Analyses,
    /// Whose prices apply, or zero.
    pub processor: u64,
    pub leeway: Leeway,
    /// The instructions that earlier changes made, and the users of what they replaced. A change can expose a fold
    /// that has no cast in it, so these count as casts.
    pub touched: FxHashSet<Val>,
    /// Instructions that are roots of their own, because the proof for their user was too hard.
    pub split: FxHashSet<Val>,
    /// After the first round, the only instructions whose fragments can have changed.
    pub unsettled: Option<FxHashSet<Val>>,
    /// Blocks in which no fragment has its root.
    pub skipped: FxHashSet<Block>,
    /// Whether the function changed since all of it was last lifted.
    pub has_changed: bool,
    /// Whether the budget left one of its fragments without a search.
    pub is_past_budget: bool,
    /// Whether it had a cast before the first round, and whether all its instructions now count as casts.
    pub had_casts: bool,
    is_taken_whole: bool,
}

impl FunctionState {
    pub fn new(function: Function, processor: u64, leeway: Leeway) -> FunctionState {
        FunctionState {
            analyses: Analyses::new(function),
            processor,
            leeway,
            touched: FxHashSet::default(),
            split: FxHashSet::default(),
            unsettled: None,
            skipped: FxHashSet::default(),
            has_changed: false,
            is_past_budget: false,
            had_casts: false,
            is_taken_whole: false,
        }
    }

    /// Returns whether the function needs another round.
    ///
    /// What LazyValueInfo knows of the values in a loop depends on which of them it is asked about first. A round that
    /// revisits only the changes asks in another order than a first round, and may learn less. So once the changes have
    /// settled, the pass starts over, as a second run would.
    pub fn next_round(&mut self) -> bool {
        if self.unsettled.as_ref().is_some_and(|unsettled| !unsettled.is_empty()) {
            return true;
        }
        (self.touched, self.split, self.unsettled) = Default::default();
        std::mem::take(&mut self.has_changed) && !self.is_past_budget
    }

    /// Prepares another search of all the function's code.
    pub fn start_over(&mut self, is_taken_whole: bool) {
        (self.unsettled, self.is_past_budget, self.is_taken_whole) = (None, false, is_taken_whole);
    }

    pub fn is_reachable(&self, instruction: Val) -> bool {
        instruction.block().is_some_and(|block| self.analyses.is_reachable(block))
    }

    /// Whether `value` is a cast or was touched by an earlier change, or is a phi of such a value.
    pub fn is_about_casts(&self, value: Val) -> bool {
        /// A phi can have thousands of edges.
        const MAX_EDGES_SEEN: usize = 8;
        let counts = |value: Val| value.is_any_cast() || self.touched.contains(&value);
        self.is_taken_whole || counts(value) || value.incoming().take(MAX_EDGES_SEEN).any(|(edge, _)| counts(edge))
    }

    /// In the order of the function.
    pub fn instructions_to_visit(&self) -> Vec<Val> {
        let blocks = self
            .analyses
            .function
            .blocks()
            .filter(|&block| self.analyses.is_reachable(block) && !self.skipped.contains(&block));
        let Some(unsettled) = &self.unsettled else { return blocks.flat_map(Block::instructions).collect() };
        let wanted: FxHashSet<Block> = unsettled.iter().filter_map(|value| value.block()).collect();
        let instructions = blocks.filter(|block| wanted.contains(block)).flat_map(Block::instructions);
        instructions.filter(|value| unsettled.contains(value)).collect()
    }
}

/// The values that are joined to `pending` by uses of numbers. Fragments, facts and guards reach no farther.
pub fn connected(mut pending: Vec<Val>) -> FxHashSet<Val> {
    let is_number = |value: &Val| value.ty().any_width().is_some() || value.ty().lifted().is_some() || value.is_pair();
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !value.is_constant() && reached.insert(value) && is_number(&value) {
            pending.extend(value.operands().filter(is_number).chain(value.users()));
        }
    }
    reached
}
