//! Finds the places of a function where a cast might go away.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::grow::{Grower, is_bit_test, is_kept};
use super::state::FunctionState;
use crate::bridge::{Site, member};
use crate::llvm::Val;
use crate::optimize::Reach;
use crate::term::Op;

/// How far above a shared cast the root of each of its users may be.
const MAX_ROOT_DISTANCE: usize = 4;

/// Calls `found` with each site, in the order in which to try them: users before their operands, and
/// single roots before the rest.
pub fn find(state: &FunctionState, reach: Reach, mut found: impl FnMut(Site)) {
    let instructions = state.instructions_to_visit();
    let (grower, mut roots) = (Grower::new(state, reach), FxHashSet::default());
    for &instruction in &instructions {
        if let Some(tested) = instruction.tested().filter(|&tested| can_peel(state, tested)) {
            grower.branch(instruction, tested).map(&mut found);
        }
    }
    let near = (!reach.takes_unlikely_sites).then(|| near_casts(state, &instructions));
    let is_near = |value: &Val| near.as_ref().is_none_or(|near| near.contains(value));
    for &instruction in instructions.iter().rev().filter(|&value| is_near(value) && is_root(state, *value)) {
        let mut pending = vec![instruction];
        while let Some(root) = pending.pop() {
            if roots.insert(root) {
                grower.roots(&[root], &mut pending).map(&mut found);
            }
        }
    }
    for &instruction in &instructions {
        if instruction.is_any_cast() {
            users_together(&grower, instruction).map(&mut found);
        } else if instruction.is_phi() && grower.can_replace(instruction) {
            grower.phis(instruction).for_each(&mut found);
        }
    }
    grower.crossings(&instructions).for_each(&mut found);
    state.analyses.forget_facts();
}

/// The casts, their users, and what is computed from those users by code that could die. Most roots are none of
/// these, and going up from the casts is cheaper than growing a fragment from each root to find that out.
fn near_casts(state: &FunctionState, instructions: &[Val]) -> FxHashSet<Val> {
    let casts = instructions.iter().copied().filter(|&value| state.is_about_casts(value));
    // A condition that is the low bit of a value says something of that value's other users.
    let tested = |cast: Val| cast.operands().take(usize::from(is_bit_test(cast)));
    let mut pending: Vec<Val> = casts.flat_map(|cast| tested(cast).chain([cast])).collect();
    let mut near: FxHashSet<Val> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        pending.extend(value.users().filter(|&user| near.insert(user) && member(user).is_some() && !is_kept(user)));
    }
    near
}

/// Whether a branch on `tested` could test its operand instead.
fn can_peel(state: &FunctionState, tested: Val) -> bool {
    let is_complement = || member(tested).is_some_and(|it| it.op == Op::Xor && state.is_about_casts(it.args[0]));
    tested.is_cast() || is_complement()
}

/// The only user of `value`, if the fragment of that user will hold `value` too. Then `value` need not be a root.
fn owner(state: &FunctionState, value: Val) -> Option<Val> {
    value.only_user().filter(|&user| {
        member(user).is_some()
            && user.ty().lanes() == value.ty().lanes()
            && state.is_reachable(user)
            && !state.analyses.is_deeper(user, value)
    })
}

fn is_root(state: &FunctionState, value: Val) -> bool {
    member(value).is_some() && (owner(state, value).is_none() || state.split.contains(&value))
}

/// One fragment for all users of a shared cast, if all of them can be rewritten.
fn users_together(grower: &Grower, cast: Val) -> Option<Site> {
    let (state, mut roots) = (grower.state, SmallVec::<[Val; 6]>::new());
    cast.users().nth(1).filter(|_| member(cast).is_some())?;
    for (count, user) in cast.users().enumerate() {
        let can_join = member(user).is_some() && user.ty().lanes() == cast.ty().lanes() && state.is_reachable(user);
        if !can_join || count >= grower.reach.users {
            return None;
        }
        let root = std::iter::successors(Some(user), |&value| owner(state, value)).take(MAX_ROOT_DISTANCE).last()?;
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots.reverse();
    grower.roots(Some(&roots).filter(|roots| roots.len() > 1)?, &mut Vec::new())
}
