//! The order of a function's blocks, and the blocks at which its loops are cut.

use rustc_hash::{FxHashMap, FxHashSet};

use super::uses::{self, Uses};
use super::{Result, fields, unmodelled};
use crate::llvm::{Block, Function, Val};

/// Each block's state is copied along its edges, which takes time quadratic in this.
const MAX_INSTRUCTIONS: usize = 2000;

pub struct Flow {
    pub function: Function,
    /// The reachable blocks in reverse postorder: only an edge that closes a cycle leads backwards.
    pub blocks: Vec<Block>,
    /// The blocks to which an edge leads backwards, in the order of the text. Every cycle has one.
    pub headers: Vec<Block>,
    /// By the parameter, the `alloca` or the other pointer that is used.
    pub uses: FxHashMap<Val, Uses>,
    ranks: FxHashMap<Block, usize>,
    slots: FxHashMap<Val, usize>,
    pub slot_count: usize,
}

/// The blocks that can be reached from `block` without passing one of `seen`, each after its successors.
fn postorder(block: Block, seen: &mut FxHashSet<Block>, order: &mut Vec<Block>) {
    if seen.insert(block) {
        let successors: Vec<Block> = block.successors().collect();
        successors.into_iter().rev().for_each(|next| postorder(next, seen, order));
        order.push(block);
    }
}

impl Flow {
    pub fn new(function: Function) -> Result<Flow> {
        if function.instructions().nth(MAX_INSTRUCTIONS).is_some() {
            return unmodelled(format!("functions of more than {MAX_INSTRUCTIONS} instructions"));
        }
        let mut blocks = Vec::new();
        function.blocks().take(1).for_each(|entry| postorder(entry, &mut FxHashSet::default(), &mut blocks));
        blocks.reverse();
        let ranks = blocks.iter().copied().zip(0..).collect();
        let (mut slots, mut slot_count) = (FxHashMap::default(), 0);
        for value in function.parameters().chain(function.instructions()) {
            slots.insert(value, slot_count);
            slot_count += fields::types(value.ty()).len();
        }
        let mut flow =
            Flow { function, blocks, headers: Vec::new(), uses: uses::of(function), ranks, slots, slot_count };
        let headers: FxHashSet<Block> = flow.back_edges().map(|(_, to)| to).collect();
        flow.headers = function.blocks().filter(|block| headers.contains(block)).collect();
        Ok(flow)
    }

    pub fn rank(&self, block: Block) -> usize {
        self.ranks[&block]
    }

    pub fn back_edges(&self) -> impl Iterator<Item = (Block, Block)> {
        let edges = self.blocks.iter().flat_map(|&from| from.successors().map(move |to| (from, to)));
        edges.filter(|&(from, to)| self.rank(to) <= self.rank(from))
    }

    /// The fields of parameters and instructions are numbered, so that a state is a list. This is the first of `value`.
    pub fn slot(&self, value: Val) -> Option<usize> {
        self.slots.get(&value).copied()
    }

    pub fn instructions(&self) -> impl Iterator<Item = Val> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// The instructions that have a value whenever `header` is entered: those of the blocks that dominate it,
    /// in their order, and then its phis.
    pub fn available_at(&self, header: Block) -> Vec<Val> {
        let dominates = |block: &&Block| {
            let mut seen = FxHashSet::from_iter([**block]);
            postorder(self.blocks[0], &mut seen, &mut Vec::new());
            !seen.contains(&header)
        };
        let before = self.blocks[..self.rank(header)].iter().filter(dominates).flat_map(|block| block.instructions());
        before.chain(header.instructions().take_while(|it| it.is_phi())).collect()
    }
}
