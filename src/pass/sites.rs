//! Finds the places of a function where a cast might go away.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::bridge::lift::{Lifted, Lifter, is_about_casts, member};
use crate::llvm::Analyses;
use crate::llvm::Val;
use crate::optimize::Effort;
use crate::term::Op;

/// A cast with more users than this seldom loses them all.
const MAX_ROOTS: usize = 6;
/// A phi with more edges, or a longer chain of users, is left alone: each edge is searched apart.
const MAX_EDGES: usize = 16;
const MAX_CHAIN: usize = 4;

pub enum Site<F> {
    /// Instructions to replace where they stand.
    Roots(F),
    /// A phi and the chain of its only users, to compute on each edge instead.
    IntoPhi { chain: Vec<Val>, edges: Vec<F> },
    /// A phi of like casts, to become a cast of a phi.
    OutOfPhi(Val),
    /// A `switch` on an extension.
    Switch(Val),
}

impl<F> Site<F> {
    pub fn map<G>(self, mut map: impl FnMut(F) -> G) -> Site<G> {
        match self {
            Site::Roots(fragment) => Site::Roots(map(fragment)),
            Site::IntoPhi { chain, edges } => Site::IntoPhi { chain, edges: edges.into_iter().map(map).collect() },
            Site::OutOfPhi(phi) => Site::OutOfPhi(phi),
            Site::Switch(switch) => Site::Switch(switch),
        }
    }
}

/// Calls `found` with each site, in the order in which to try them: users before their operands, and
/// single roots before the rest.
pub fn find(analyses: &Analyses, effort: Effort, mut found: impl FnMut(Site<Lifted>)) {
    let blocks = analyses.function.blocks().filter(|&block| analyses.is_reachable(block));
    let is_unsettled = |value: &Val| analyses.unsettled.as_ref().is_none_or(|unsettled| unsettled.contains(value));
    let instructions: Vec<Val> = blocks.flat_map(|block| block.instructions()).filter(is_unsettled).collect();
    let (lifter, mut roots) = (Lifter::new(analyses, effort), FxHashSet::default());
    for &instruction in instructions.iter().rev().filter(|&&instruction| is_root(analyses, instruction)) {
        let mut pending = vec![instruction];
        while let Some(root) = pending.pop() {
            if roots.insert(root) {
                lifter.lift(&[root], &mut pending).map(Site::Roots).map(&mut found);
            }
        }
    }
    for &instruction in &instructions {
        if instruction.is_cast() {
            users_together(&lifter, instruction).map(Site::Roots).map(&mut found);
        } else if instruction.is_phi()
            && instruction.ty().width().is_some()
            && instruction.incoming().len() <= MAX_EDGES
        {
            let chain = chain_from(instruction);
            (2..=chain.len()).rev().filter_map(|length| into_phi(&lifter, &chain[..length])).for_each(&mut found);
            if is_about_casts(analyses, instruction) {
                found(Site::OutOfPhi(instruction));
            }
        } else if instruction.cases().next().is_some() && instruction.operands().next().is_some_and(Val::is_cast) {
            found(Site::Switch(instruction));
        }
    }
    analyses.forget_ranges();
}

/// The values that are joined to `pending` by uses of integers. Fragments, facts and guards reach no farther.
pub fn connected(mut pending: Vec<Val>) -> FxHashSet<Val> {
    let is_integer = |value: &Val| value.ty().any_width().is_some() || value.is_pair();
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !value.is_constant() && reached.insert(value) && is_integer(&value) {
            pending.extend(value.operands().filter(is_integer).chain(value.users()));
        }
    }
    reached
}

/// The user whose fragment holds `value` and pays for it.
fn owner(analyses: &Analyses, value: Val) -> Option<Val> {
    let is_reached = |user: Val| user.block().is_some_and(|block| analyses.is_reachable(block));
    value.only_user().filter(|&user| {
        member(user).is_some()
            && user.ty().lanes() == value.ty().lanes()
            && is_reached(user)
            && !analyses.is_deeper(user, value)
    })
}

fn is_root(analyses: &Analyses, value: Val) -> bool {
    member(value).is_some() && (owner(analyses, value).is_none() || analyses.split.contains(&value))
}

/// One fragment for all users of a shared cast, if all of them can be rewritten.
fn users_together(lifter: &Lifter, cast: Val) -> Option<Lifted> {
    let (analyses, mut roots) = (lifter.analyses, SmallVec::<[Val; MAX_ROOTS]>::new());
    cast.users().nth(1).filter(|_| member(cast).is_some())?;
    for (count, user) in cast.users().enumerate() {
        let is_reached = user.block().is_some_and(|block| analyses.is_reachable(block));
        if count == MAX_ROOTS || member(user).is_none() || user.ty().lanes() != cast.ty().lanes() || !is_reached {
            return None;
        }
        let root = std::iter::successors(Some(user), |&value| owner(analyses, value)).take(MAX_CHAIN).last()?;
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots.reverse();
    lifter.lift(Some(&roots).filter(|roots| roots.len() > 1)?, &mut Vec::new())
}

/// `phi`, and then each only user that needs nothing else but constants and can run on any edge.
fn chain_from(phi: Val) -> Vec<Val> {
    let next = |&last: &Val| {
        let user = last.only_user()?;
        let decoded = member(user).filter(|decoded| !decoded.op.is_division() && decoded.op != Op::Freeze)?;
        let is_plain = decoded.args.iter().all(|&arg| arg == last || arg.lanes().is_some());
        (is_plain && user != phi && user.ty().lanes() == phi.ty().lanes()).then_some(user)
    };
    std::iter::successors(Some(phi), next).take(MAX_CHAIN).collect()
}

fn into_phi(lifter: &Lifter, chain: &[Val]) -> Option<Site<Lifted>> {
    chain.iter().any(|&value| is_about_casts(lifter.analyses, value)).then_some(())?;
    let edge = |(value, block): (Val, crate::llvm::Block)| {
        // Nothing can stand between an `invoke` and its result, or before a `catchswitch`.
        let end = block.first_place().map(|_| block.terminator()).filter(|&end| end != value)?;
        lifter.lift_edge(chain, if lifter.analyses.is_reachable(block) { value } else { value.ty().zero() }, end)
    };
    let edges = chain[0].incoming().map(edge).collect::<Option<Vec<_>>>().filter(|edges| !edges.is_empty())?;
    Some(Site::IntoPhi { chain: chain.to_vec(), edges })
}
