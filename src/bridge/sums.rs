//! Finds the sums that a loop of one block keeps in phis. Trusted.
//!
//! Nothing sees such a phi but the one total after the loop. So it does not matter which lane of which phi a term is
//! added to, and new code only has to add the same amount in each round.

use crate::llvm::{Block, Val};
use crate::term::Op;

/// One lane or vector of a sum.
pub struct Accumulator {
    pub phi: Val,
    /// What the phi starts with.
    pub start: Val,
    /// The additions that lead from the phi to its next value, which is the last. Nothing else uses them in the loop.
    pub chain: Vec<Val>,
}

pub struct Sum {
    pub accumulators: Vec<Accumulator>,
    /// The sum of all their lanes when the loop ends. For a scalar, this is the end of its chain.
    pub(super) total: Val,
    /// Where a new total can stand.
    pub(super) place: Val,
}

fn op(value: Val) -> Option<Op> {
    value.decode_for_region().map(|decoded| decoded.op)
}

impl Accumulator {
    fn new(phi: Val, block: Block) -> Option<Accumulator> {
        let edges: Vec<(Val, Block)> = phi.incoming().collect();
        let [(start, from), (next, _)] = match edges[..] {
            [outer, inner] | [inner, outer] if inner.1 == block => [outer, inner],
            _ => return None,
        };
        let (mut chain, mut last) = (Vec::new(), phi);
        while last != next {
            let user = last.only_user().filter(|user| user.block() == Some(block))?;
            let adds = op(user) == Some(Op::Add) || (op(user) == Some(Op::Sub) && user.operands().next() == Some(last));
            if !adds {
                return None;
            }
            chain.push(user);
            last = user;
        }
        let is_unseen = next.users().all(|user| user == phi || user.block() != Some(block));
        let is_held = phi.ty().lifted().is_some_and(|ty| ty.is_of_regions() && ty.width() > 1);
        (from != block && !chain.is_empty() && is_unseen && is_held).then_some(Accumulator { phi, start, chain })
    }

    pub fn next(&self) -> Val {
        self.chain[self.chain.len() - 1]
    }

    /// The `vector.reduce.add` in `exit` into which alone its last value is added, and the additions on the way.
    fn way_to_total(&self, exit: Block) -> Option<(Val, Vec<Val>)> {
        let users: Vec<Val> = self.next().users().filter(|&user| user != self.phi).collect();
        let ([mut user], mut way) = (users.try_into().ok()?, Vec::new());
        while user.block() == Some(exit) {
            match op(user)? {
                Op::ReduceAdd => return Some((user, way)),
                Op::Add => way.push(user),
                _ => return None,
            }
            user = user.only_user()?;
        }
        None
    }
}

pub fn sums(block: Block) -> Vec<Sum> {
    let exit = match block.branch() {
        Some((_, [own, exit] | [exit, own])) if own == block && exit.only_predecessor() == Some(block) => exit,
        _ => return Vec::new(),
    };
    let Some(top) = exit.first_place().filter(|_| exit != block) else { return Vec::new() };
    let mut found: Vec<(Sum, Vec<Val>)> = Vec::new();
    let phis = block.instructions().take_while(|it| it.is_phi());
    for accumulator in phis.filter_map(|phi| Accumulator::new(phi, block)) {
        let next = accumulator.next();
        if next.ty().lanes().is_none() {
            if !next.users().any(|user| user.is_phi() && user.block() == Some(exit)) {
                found.push((Sum { accumulators: vec![accumulator], total: next, place: top }, Vec::new()));
            }
        } else if let Some((total, way)) = accumulator.way_to_total(exit) {
            let at = found.iter().position(|known| known.0.total == total).unwrap_or_else(|| {
                found.push((Sum { accumulators: Vec::new(), total, place: total }, vec![total]));
                found.len() - 1
            });
            found[at].0.accumulators.push(accumulator);
            found[at].1.extend(way);
        }
    }
    let adds_nothing_else = |(sum, additions): &(Sum, Vec<Val>)| {
        let is_own = |value: Val| additions.contains(&value) || sum.accumulators.iter().any(|it| it.next() == value);
        additions.iter().flat_map(|addition| addition.operands()).all(is_own)
    };
    found.into_iter().filter(adds_nothing_else).map(|(sum, _)| sum).collect()
}
