//! The branches and assumptions that are passed on every way to an instruction. Trusted.

use std::rc::Rc;

use llvm_sys::LLVMOpcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::llvm::Analyses;
use crate::llvm::{Block, Val};
use crate::term::{Op, Word};

/// How far down a condition its values are followed: through a comparison, a mask and a cast.
pub const GUARD_DEPTH: u32 = 3;
/// How many guards are looked at, nearest first. LLVM's ranges for the inputs reach farther.
const MAX_GUARDS_SEEN: usize = 24;

/// A value of one bit that is known to be `holds`, and neither undef nor poison.
pub struct Guard {
    pub value: Val,
    pub holds: bool,
    /// The condition and the values that it is computed from.
    pub mentions: SmallVec<[Val; 6]>,
    /// The `llvm.assume` after which it holds. Without one, it holds from the start of its block.
    after: Option<Val>,
    outer: Option<Rc<Guard>>,
}

/// Unlinks the chain in a loop, since it can be as long as a function.
impl Drop for Guard {
    fn drop(&mut self) {
        let mut outer = self.outer.take();
        while let Some(mut guard) = outer.and_then(Rc::into_inner) {
            outer = guard.outer.take();
        }
    }
}

/// For each reachable block, the nearest guard that holds at its end.
pub struct Guards(FxHashMap<Block, Option<Rc<Guard>>>);

impl Guards {
    pub fn new(analyses: &Analyses) -> Guards {
        let mut guards = Guards(FxHashMap::default());
        for block in analyses.function.blocks().filter(|&block| analyses.is_reachable(block)) {
            let ancestors = std::iter::successors(Some(block), |&block| analyses.immediate_dominator(block));
            let unknown: Vec<Block> = ancestors.take_while(|block| !guards.0.contains_key(block)).collect();
            unknown.into_iter().rev().for_each(|block| guards.enter(analyses, block));
        }
        guards
    }

    fn enter(&mut self, analyses: &Analyses, block: Block) {
        let mut chain = None;
        if let Some(parent) = analyses.immediate_dominator(block) {
            chain = self.0[&parent].clone();
            let (branch, targets): (Val, SmallVec<[Block; 2]>) =
                (parent.terminator(), parent.successors().take(3).collect());
            if let (Some(LLVMOpcode::LLVMBr), &[yes, no], Some(condition)) =
                (branch.opcode(), &targets[..], branch.operands().next())
                && (yes == block) != (no == block)
                && analyses.edge_dominates(parent, block)
            {
                add(&mut chain, condition, yes == block, None, GUARD_DEPTH);
            }
        }
        for instruction in block.instructions() {
            if let Some(condition) = instruction.assumed() {
                add(&mut chain, condition, true, Some(instruction), GUARD_DEPTH);
            }
        }
        self.0.insert(block, chain);
    }

    /// The guards that hold just before the instruction `place`, nearest first.
    pub fn at<'a>(&'a self, analyses: &'a Analyses, place: Val) -> impl Iterator<Item = &'a Guard> {
        let nearest = place.block().and_then(|block| self.0.get(&block)?.as_deref());
        let chain = std::iter::successors(nearest, |guard| guard.outer.as_deref()).take(MAX_GUARDS_SEEN);
        chain.filter(move |guard| guard.after.is_none_or(|assume| analyses.dominates(assume, place)))
    }
}

/// A conjunction that holds, or a disjunction that does not, is a guard for each of its sides.
fn add(chain: &mut Option<Rc<Guard>>, value: Val, holds: bool, after: Option<Val>, depth: u32) {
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
        sides.into_iter().for_each(|side| add(chain, side, holds, after, depth - 1));
    } else if !value.is_constant() {
        let mut mentions = SmallVec::new();
        mention(value, GUARD_DEPTH, &mut mentions);
        *chain = Some(Rc::new(Guard { value, holds, mentions, after, outer: chain.take() }));
    }
}

fn mention(value: Val, depth: u32, mentions: &mut SmallVec<[Val; 6]>) {
    if !value.is_constant() && !mentions.contains(&value) {
        mentions.push(value);
        let args = value.decode().filter(|_| depth > 0).map(|decoded| decoded.args).unwrap_or_default();
        args.into_iter().for_each(|arg| mention(arg, depth - 1, mentions));
    }
}
