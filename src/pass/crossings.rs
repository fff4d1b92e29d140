//! Chooses the fragments in which lanes cross: those around a `bitcast` that changes the lanes, and those in which a
//! cast meets a single lane or a reduction.

use llvm_sys::LLVMOpcode;
use rustc_hash::FxHashSet;

use super::grow::{Grower, Growth};
use crate::bridge::Site;
use crate::llvm::Val;
use crate::synth::typed::MAX_BITS;
use crate::term::Op;

/// The search tries every value of the fragment as an operand, so its work grows quickly with their number.
const MAX_INSTRUCTIONS: usize = 24;

/// The operator of an instruction that such a fragment can hold.
fn operator(value: Val) -> Option<Op> {
    let decoded = value.decode_any().filter(|decoded| decoded.op != Op::Freeze)?;
    let is_small = |it: &Val| {
        it.ty().lanes().is_none_or(|(_, scales)| !scales) && it.ty().lifted().is_some_and(|ty| ty.bits() <= MAX_BITS)
    };
    // A mask is not searched, so its size does not matter.
    decoded
        .args
        .iter()
        .take(if decoded.op == Op::ShuffleVector { 2 } else { 3 })
        .chain([&value])
        .all(is_small)
        .then_some(decoded.op)
}

/// Whether it takes values apart or puts them together.
pub fn is_seed(value: Val) -> bool {
    use LLVMOpcode::*;
    let may_be = match value.opcode() {
        Some(LLVMBitCast | LLVMExtractElement | LLVMInsertElement) => true,
        Some(LLVMCall) => value.operands().len() == 1 && value.operands().any(|it| it.ty().lanes().is_some()),
        _ => false,
    };
    may_be && operator(value).is_some_and(Op::crosses_lanes)
}

impl Grower<'_> {
    /// The sites above the seeds among `instructions`, users first.
    pub fn crossings(&self, instructions: &[Val]) -> impl Iterator<Item = Site> {
        let (state, mut seen, mut roots) = (self.state, FxHashSet::default(), Vec::new());
        let can_join = |user: Val, value: Val| {
            let is_visited = state.is_reachable(user) && user.block().is_some_and(|it| !state.skipped.contains(&it));
            operator(user).is_some() && is_visited && !state.analyses.is_deeper(user, value)
        };
        for &seed in instructions.iter().filter(|&&it| is_seed(it)) {
            let mut pending = vec![seed];
            for _ in 0..MAX_INSTRUCTIONS {
                let Some(value) = pending.pop() else { break };
                if seen.insert(value) {
                    let is_owned = value.only_user().is_some_and(|user| can_join(user, value));
                    let ends_a_step = is_seed(value) && value.opcode() != Some(LLVMOpcode::LLVMInsertElement);
                    roots.extend((!is_owned || ends_a_step).then_some(value));
                    pending.extend(value.users().take(self.reach.users).filter(|&user| can_join(user, value)));
                }
            }
        }
        let mut sites: Vec<Site> = roots.into_iter().filter_map(|root| self.crossing(root)).collect();
        sites.sort_by_key(|site| std::cmp::Reverse(site.fragment().dying().len()));
        sites.into_iter()
    }

    fn crossing(&self, root: Val) -> Option<Site> {
        let (mut growth, mut next) = (Growth { has_cast: true, seen: vec![root], ..Growth::default() }, 0);
        growth.outline.roots.push(root);
        while let Some(&value) = growth.seen.get(next).filter(|_| growth.outline.members.len() < MAX_INSTRUCTIONS) {
            for operand in operator(value).and_then(|_| growth.outline.members.insert_any(value)).unwrap_or_default() {
                growth.seen.extend((!growth.seen.contains(&operand)).then_some(operand));
            }
            next += 1;
        }
        let site = self.lift(growth)?;
        let (fragment, dying) = (site.fragment(), site.fragment().dying());
        // What dies with the root, or feeds it directly, must hold both.
        let near: Vec<Op> = dying
            .iter()
            .flat_map(|id| fragment[id].operands().iter().copied().chain([id]))
            .filter_map(|id| fragment[id].op())
            .collect();
        let has_seed = near.iter().any(|&op| op.crosses_lanes() && op != Op::ShuffleVector);
        let has_cast = near.iter().any(|op| op.is_any_cast()) || self.state.touched.contains(&root);
        // Without a cast, one may still take the place of several instructions.
        let has_cast = has_cast || (self.reach.takes_unlikely_sites && dying.len() > 1);
        (has_seed && has_cast && fragment.values.iter().filter(|value| value.inst().is_some()).count() > 1)
            .then_some(site)
    }
}
