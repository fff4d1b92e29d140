//! Drops the wraps that no result can see.
//!
//! The low bits of a sum or a product depend only on the low bits of its operands. So where all users of a class need
//! few bits, it does not matter whether the old code cut it to that many, or how it extended a load.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::graph::Graph;
use super::language::{Field, Kind, Summands};
use crate::rules::idioms::Head;

const ALL: u32 = u32::MAX;

/// For each root, a class that agrees with it in as many low bits as are given beside it.
pub fn without_unseen_wraps(graph: &mut Graph, roots: &[(Id, u32)]) -> Vec<Id> {
    let (order, _) = graph.reachable(&roots.iter().map(|root| root.0).collect::<Vec<_>>());
    let mut demanded = vec![0; graph.size()];
    roots.iter().for_each(|&(id, bits)| demanded[usize::from(id)] = demanded[usize::from(id)].max(bits));
    for &id in order.iter().rev() {
        for (at, &arg) in graph[id].node.args.iter().enumerate() {
            let bits = of_operand(graph, id, at, demanded[usize::from(id)]);
            demanded[usize::from(arg)] = demanded[usize::from(arg)].max(bits);
        }
    }
    let lack_magnitudes = lack_magnitudes(graph, &order);
    let mut moved = vec![Id::from(0); demanded.len()];
    for id in order {
        let (node, bits) = (graph[id].node.clone(), demanded[usize::from(id)]);
        let args: SmallVec<[Id; 4]> = node.args.iter().map(|&arg| moved[usize::from(arg)]).collect();
        moved[usize::from(id)] = match node.kind {
            Kind::Field(field) if bits <= 8 * field.bytes && bits.is_multiple_of(8) && graph[id].range.low < -1 => {
                graph.node(Kind::Field(Field { signed: false, ..field }), &[])
            }
            Kind::Apply(Head::Wrap { bits: kept, .. }) if kept >= bits => args[0],
            _ if args == node.args => id,
            Kind::Sum(by) => graph.sum(&args.into_iter().zip(by).collect::<Summands>()),
            Kind::Apply(head) => graph.apply(head, &args),
            _ => graph.node(node.kind, &args),
        };
        if lack_magnitudes.contains(&id) {
            moved[usize::from(id)] = graph.node(Kind::Apply(Head::Abs), &[moved[usize::from(id)]]);
        }
    }
    roots.iter().map(|root| moved[usize::from(root.0)]).collect()
}

/// The classes that are never negative, while nearly all others of their shape have their magnitude taken. LLVM dropped
/// it from these, which would make their lanes differ from the rest.
fn lack_magnitudes(graph: &Graph, all: &[Id]) -> Vec<Id> {
    let signed: FxHashSet<Id> = all.iter().filter_map(|&id| Some(graph.operands(id, Head::Abs)?[0])).collect();
    let mut counts = FxHashMap::<u64, [usize; 2]>::default();
    all.iter()
        .filter(|_| !signed.is_empty())
        .for_each(|id| counts.entry(graph[*id].shape).or_default()[usize::from(signed.contains(id))] += 1);
    let is_odd = |id: &Id| counts.get(&graph[*id].shape).is_some_and(|&[without, with]| 4 * without < with);
    all.iter().copied().filter(|id| graph[*id].range.low >= 0 && !signed.contains(id) && is_odd(id)).collect()
}

/// How many low bits of an operand decide so many of the class.
fn of_operand(graph: &Graph, id: Id, at: usize, bits: u32) -> u32 {
    let node = &graph[id].node;
    match (&node.kind, at) {
        (Kind::Sum(by), _) if bits < ALL => bits.saturating_sub(by[at].trailing_zeros()),
        (Kind::Apply(Head::Wrap { bits: kept, .. }), _) => bits.min(*kept),
        (Kind::Apply(Head::Mul | Head::Or | Head::Xor | Head::And), _) | (Kind::Apply(Head::Shl), 0) => bits,
        (Kind::Apply(Head::Select), 1..) => bits,
        // A shift of a value that is exact can be made in any lanes that hold it.
        _ => ALL,
    }
}
