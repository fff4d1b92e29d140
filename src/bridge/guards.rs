//! The branches and assumptions that are passed on every way to an instruction. Trusted.

use std::cell::RefCell;
use std::iter::successors;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::llvm::{Analyses, Block, Val};
use crate::term::{Op, Word};

/// How far a condition is taken apart: through a comparison, a mask and a cast.
const DEPTH: u32 = 3;

/// A value of one bit that is known to be `holds`, and neither undef nor poison.
pub struct Guard {
    pub value: Val,
    pub holds: bool,
    /// The condition and the values that it is computed from, users first.
    pub mentions: SmallVec<[Val; 6]>,
    /// The next guard on the way back to the function's entry.
    outer: Chain,
}

type Chain = Option<Rc<Guard>>;

/// Unlinks the chain in a loop, since it can be as long as a function.
impl Drop for Guard {
    fn drop(&mut self) {
        let mut outer = self.outer.take();
        while let Some(mut guard) = outer.and_then(Rc::into_inner) {
            outer = guard.outer.take();
        }
    }
}

/// The guards of one block: those at its start, and those after each of its `llvm.assume`s.
struct InBlock {
    start: Chain,
    assumes: Vec<(Val, Chain)>,
}

impl InBlock {
    fn end(&self) -> Chain {
        self.assumes.last().map_or(&self.start, |(_, chain)| chain).clone()
    }
}

/// Finds guards on demand. It is valid until the function changes.
pub struct Guards<'a> {
    analyses: &'a Analyses,
    blocks: RefCell<FxHashMap<Block, InBlock>>,
}

impl<'a> Guards<'a> {
    pub fn new(analyses: &'a Analyses) -> Guards<'a> {
        Guards { analyses, blocks: RefCell::default() }
    }

    /// The guards that hold just before the instruction `place`, nearest first. If `place` ends its block, `toward`
    /// may name the successor that is taken.
    pub fn at(&self, place: Val, toward: Option<Block>) -> impl Iterator<Item = Rc<Guard>> + use<> {
        let (analyses, mut chain) = (self.analyses, None);
        if let Some(block) = place.block().filter(|&block| analyses.is_reachable(block)) {
            let mut blocks = self.blocks.borrow_mut();
            let ancestors = successors(Some(block), |&block| analyses.immediate_dominator(block));
            let unknown: SmallVec<[Block; 8]> = ancestors.take_while(|block| !blocks.contains_key(block)).collect();
            for block in unknown.into_iter().rev() {
                let guards = self.enter(block, &blocks);
                blocks.insert(block, guards);
            }
            let InBlock { start, assumes } = &blocks[&block];
            let passed = assumes.partition_point(|&(assume, _)| analyses.dominates(assume, place));
            chain = assumes[..passed].last().map_or(start, |(_, chain)| chain).clone();
            if let Some(successor) = toward {
                add_branch(&mut chain, block, successor);
            }
        }
        successors(chain, |guard| guard.outer.clone())
    }

    fn enter(&self, block: Block, known: &FxHashMap<Block, InBlock>) -> InBlock {
        let mut chain = None;
        if let Some(parent) = self.analyses.immediate_dominator(block) {
            chain = known[&parent].end();
            if parent.branch().is_some_and(|(_, targets)| targets.contains(&block))
                && self.analyses.edge_dominates(parent, block)
            {
                add_branch(&mut chain, parent, block);
            }
        }
        let mut guards = InBlock { start: chain.clone(), assumes: Vec::new() };
        for instruction in block.instructions().take_while(|_| self.analyses.may_assume()) {
            if let Some(condition) = instruction.assumed() {
                add(&mut chain, condition, true, DEPTH);
                guards.assumes.push((instruction, chain.clone()));
            }
        }
        guards
    }
}

/// Adds what it means that control goes from `block` to `successor`.
fn add_branch(chain: &mut Chain, block: Block, successor: Block) {
    if let Some((condition, [yes, no])) = block.branch()
        && (yes == successor) != (no == successor)
    {
        add(chain, condition, yes == successor, DEPTH);
    }
}

/// A conjunction that holds, or a disjunction that does not, is a guard for each of its sides.
fn add(chain: &mut Chain, value: Val, holds: bool, depth: u32) {
    let is = |arg: Val, truth: bool| arg.number() == Some(Word::from(truth));
    let decoded = value.decode().filter(|_| depth > 0);
    let sides = decoded.as_ref().and_then(|decoded| match (decoded.op, &decoded.args[..], holds) {
        (Op::And, &[a, b], true) | (Op::Or, &[a, b], false) => Some([a, b]),
        (Op::Select, &[a, b, otherwise], true) | (Op::Select, &[a, otherwise, b], false) if is(otherwise, !holds) => {
            Some([a, b])
        }
        _ => None,
    });
    if let Some(sides) = sides {
        sides.into_iter().for_each(|side| add(chain, side, holds, depth - 1));
    } else if !value.is_constant() {
        let mut mentions = SmallVec::new();
        mention(value, DEPTH, &mut mentions);
        *chain = Some(Rc::new(Guard { value, holds, mentions, outer: chain.take() }));
    }
}

fn mention(value: Val, depth: u32, mentions: &mut SmallVec<[Val; 6]>) {
    if !value.is_constant() && !mentions.contains(&value) {
        mentions.push(value);
        if depth > 0
            && let Some(decoded) = value.decode()
        {
            decoded.args.into_iter().for_each(|arg| mention(arg, depth - 1, mentions));
        }
    }
}
