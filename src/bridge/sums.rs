//! Finds the sums that a loop of one block keeps in phis, and those that are trees of scalars. Trusted.
//!
//! A *sum* here is also a minimum, a maximum or a bitwise operation of many terms. Nothing sees its phis but the one
//! total after the loop, so it does not matter which phi a term goes to. Where the lanes are then added up, it does not
//! matter which lane either.

use crate::llvm::{Block, Val};
use crate::term::Op;

/// One lane or vector of a sum.
pub struct Accumulator {
    pub phi: Val,
    /// The operations that lead from the phi to its next value, which is the last. Nothing else uses them in the loop.
    pub chain: Vec<Val>,
}

pub struct Sum {
    pub op: Op,
    /// Unless it adds, these are vectors, and their number is a power of two.
    pub accumulators: Vec<Accumulator>,
    /// If there are none, it is a tree of these operations on scalars, the total first, and has these terms.
    pub tree: Vec<Val>,
    pub terms: Vec<Val>,
    /// What the phis start with, or the other leaves of the tree.
    pub(super) starts: Vec<Val>,
    /// All of them joined when the loop ends. If it adds, then their lanes are added too.
    pub(super) total: Val,
    /// The block after the loop, if the total stands in the loop.
    exit: Option<Block>,
}

fn op_of(value: Val) -> Option<Op> {
    value.decode_for_region().map(|decoded| decoded.op)
}

impl Accumulator {
    /// With its operator and what it starts with.
    fn new(phi: Val, block: Block) -> Option<(Op, Val, Accumulator)> {
        let edges: Vec<(Val, Block)> = phi.incoming().collect();
        let [(start, from), (next, _)] = match edges[..] {
            [outer, inner] | [inner, outer] if inner.1 == block => [outer, inner],
            _ => return None,
        };
        let (mut chain, mut last, mut op) = (Vec::new(), phi, None);
        while last != next {
            let user = last.only_user().filter(|user| user.block() == Some(block))?;
            let own = match op_of(user)? {
                Op::Sub if user.operands().next() == Some(last) => Op::Add,
                own => own,
            };
            if *op.get_or_insert(own) != own {
                return None;
            }
            chain.push(user);
            last = user;
        }
        let (op, ty) = (op?, phi.ty().lifted().filter(|ty| ty.is_of_regions())?);
        let is_held = if op == Op::Add { ty.width() > 1 } else { ty.lanes.is_vector() };
        let is_unseen = next.users().all(|user| user == phi || user.block() != Some(block));
        let is_sum = from != block && op.empty_sum(ty.width()).is_some() && is_held && is_unseen;
        is_sum.then_some((op, start, Accumulator { phi, chain }))
    }

    pub fn next(&self) -> Val {
        self.chain[self.chain.len() - 1]
    }

    /// The operations in `exit` into which alone its last value goes, one after the other. `None` if it is a vector of
    /// additions, and they do not end in a `vector.reduce.add`.
    fn way_to_total(&self, op: Op, exit: Block) -> Option<Vec<Val>> {
        let users: Vec<Val> = self.next().users().filter(|&user| user != self.phi).collect();
        let is_vector = self.phi.ty().lanes().is_some();
        let (mut user, mut way) = (users.first().copied().filter(|_| users.len() == 1 && is_vector), Vec::new());
        while let Some(own) = user.filter(|it| it.block() == Some(exit)) {
            match op_of(own) {
                Some(Op::ReduceAdd) if op == Op::Add => return Some([way, vec![own]].concat()),
                Some(same) if same == op => way.push(own),
                _ => break,
            }
            user = own.only_user();
        }
        (op != Op::Add || !is_vector).then_some(way)
    }
}

impl Sum {
    fn empty(op: Op, total: Val, exit: Option<Block>) -> Sum {
        let (accumulators, [tree, terms, starts]) = Default::default();
        Sum { op, accumulators, tree, terms, starts, total, exit }
    }

    /// The tree that ends in the scalar `total`, as far as `is_member` holds. Additions need none, since the prover
    /// regroups them.
    pub fn of_tree(total: Val, is_member: impl Fn(Val) -> bool) -> Option<Sum> {
        let ty = total.ty().lifted().filter(|ty| !ty.lanes.is_vector())?;
        let op = op_of(total).filter(|&op| op != Op::Add && op.empty_sum(ty.width()).is_some())?;
        let (mut sum, mut pending) = (Sum::empty(op, total, None), vec![total]);
        while let Some(value) = pending.pop() {
            match value.decode_for_region().filter(|it| it.op == op && (value == total || value.only_user().is_some()))
            {
                _ if !is_member(value) => sum.starts.push(value),
                Some(step) => {
                    sum.tree.push(value);
                    pending.extend(step.args);
                }
                None => sum.terms.push(value),
            }
        }
        (!sum.terms.is_empty() && ty.with_lanes(sum.terms.len()).is_of_regions()).then_some(sum)
    }

    /// Where a new total can stand.
    pub(super) fn place(&self) -> Val {
        self.exit.and_then(Block::first_place).unwrap_or(self.total)
    }

    /// The operations that a rewrite does away with.
    pub fn steps(&self) -> impl Iterator<Item = Val> {
        self.accumulators.iter().flat_map(|it| &it.chain).chain(&self.tree).copied()
    }

    /// What the new code has to compute.
    pub fn rounds(&self) -> impl Iterator<Item = Val> {
        self.accumulators.iter().map(Accumulator::next).chain(self.terms.iter().copied())
    }
}

pub fn sums(block: Block) -> Vec<Sum> {
    let exit = match block.branch() {
        Some((_, [own, exit] | [exit, own])) if own == block && exit.only_predecessor() == Some(block) => exit,
        _ => return Vec::new(),
    };
    if exit == block || exit.first_place().is_none() {
        return Vec::new();
    }
    let mut found: Vec<(Sum, Vec<Val>)> = Vec::new();
    let phis = block.instructions().take_while(|it| it.is_phi());
    for (op, start, accumulator) in phis.filter_map(|phi| Accumulator::new(phi, block)) {
        let (next, Some(way)) = (accumulator.next(), accumulator.way_to_total(op, exit)) else { continue };
        if next.users().any(|user| user.is_phi() && user.block() == Some(exit)) {
            continue;
        }
        let (total, after) = way.last().map_or((next, Some(exit)), |&last| (last, None));
        let at = found.iter().position(|known| known.0.total == total).unwrap_or_else(|| {
            found.push((Sum::empty(op, total, after), Vec::new()));
            found.len() - 1
        });
        found[at].0.accumulators.push(accumulator);
        found[at].0.starts.push(start);
        found[at].1.extend(way);
    }
    let is_closed = |(sum, way): &(Sum, Vec<Val>)| {
        let is_own = |value: Val| way.contains(&value) || sum.accumulators.iter().any(|it| it.next() == value);
        let mut operands = way.iter().flat_map(|step| step.decode_for_region()).flat_map(|step| step.args);
        operands.all(is_own) && (sum.op == Op::Add || sum.accumulators.len().is_power_of_two())
    };
    found.into_iter().filter(is_closed).map(|(sum, _)| sum).collect()
}
