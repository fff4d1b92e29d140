//! Recognizes a clamp however it is written: with selects, with masks made of sign bits, or with a test of high bits.
//!
//! If a node is a function of one other node, it is compared on samples with the clamps of what lies between the two.
//! A wrong guess fails the proof.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Kind, NodeId};
use super::range::Range;
use crate::term::Op;

/// The longest way to write a clamp has about half as many nodes.
const MAX_NODES: usize = 20;
/// Spread evenly over the range. The neighbourhoods of the constants are sampled too.
const EVEN_SAMPLES: i128 = 32;

impl Graph<'_> {
    /// The node, or a clamp that is congruent to it in `width` bits.
    pub fn as_clamp(&mut self, id: NodeId, width: u32) -> NodeId {
        let (mut frontier, mut inside) = (BTreeSet::from([id]), Vec::new());
        while let Some(node) =
            frontier.pop_last().filter(|&node| self[node].kind.is_arithmetic() && inside.len() < MAX_NODES)
        {
            inside.insert(0, node);
            frontier.extend(self[node].args.iter().filter(|&&arg| self.as_constant(arg).is_none()));
            let has_choice = inside.iter().any(|&node| matches!(self[node].kind, Kind::Select(_) | Kind::Bitwise(_)));
            let source = frontier.first().copied().filter(|_| frontier.len() == 1 && has_choice);
            if let Some(clamp) = source.and_then(|source| self.clamp_of(source, &inside, width)) {
                return clamp;
            }
        }
        id
    }

    /// `inside` are the nodes from `source` up to the last one, operands first.
    fn clamp_of(&mut self, source: NodeId, inside: &[NodeId], width: u32) -> Option<NodeId> {
        let Range { low, high } = Some(self[source].range).filter(|range| range.signedness(64).is_some())?;
        let constants = inside.iter().flat_map(|&node| &self[node].args).filter_map(|&arg| self.as_constant(arg));
        let near = constants.chain([0]).flat_map(|number| [number, -number]).flat_map(|number| number - 2..=number + 2);
        let powers = (0..64).flat_map(|bit| [1 << bit, -1 << bit]);
        let even = (0..=EVEN_SAMPLES).map(|step| low + (high - low) * step / EVEN_SAMPLES);
        let samples: BTreeSet<i128> =
            near.chain(powers).chain(even).filter(|number| (low..=high).contains(number)).collect();
        let runs: Vec<_> = samples.into_iter().map(|sample| self.evaluate(source, sample, inside)).collect();
        let shift = |&node: &NodeId| if let Kind::Floor(by) = self[node].kind { Some(by) } else { None };
        let shifts: BTreeSet<u32> = inside.iter().filter_map(shift).chain([0]).collect();
        let (&root, below) = inside.split_last()?;
        let is_clamped = |&node: &NodeId| matches!(self[node].kind, Kind::Sum(_) | Kind::Floor(_));
        let clamped: Vec<NodeId> = [source].into_iter().chain(below.iter().copied().filter(is_clamped)).collect();
        for (signed, is_masked) in [(false, false), (true, false), (false, true)] {
            let results: Vec<i128> = runs.iter().map(|run| wrapped(run[&root], width, signed)).collect();
            let hull = results.iter().copied().map(Range::exactly).reduce(Range::hull)?;
            // LLVM moves a mask that follows a clamp into the arms of its selects.
            let (bounds, kept, set) = match is_masked {
                true => (hull.rounded(), results.iter().fold(0, |a, b| a | b), results.iter().fold(-1, |a, b| a & b)),
                false => (hull, -1, 0),
            };
            let agrees = |&(node, by): &(NodeId, u32)| {
                let guess = |run: &FxHashMap<_, i128>| (run[&node] >> by).clamp(bounds.low, bounds.high) & kept | set;
                runs.iter().map(guess).eq(results.iter().copied())
            };
            let mut guesses = clamped.iter().flat_map(|&node| shifts.iter().map(move |&by| (node, by)));
            if let Some((node, by)) = guesses.find(agrees).filter(|_| hull.high - hull.low > 1) {
                let (shifted, [kept, set]) = (self.floor(node, by), [kept, set].map(|mask| self.constant(mask)));
                let clamp = Some(self.clamp(shifted, bounds)).filter(|&clamp| clamp != shifted)?;
                let masked = self.bitwise(Op::And, clamp, kept);
                return Some(self.bitwise(Op::Or, masked, set));
            }
        }
        None
    }

    fn evaluate(&self, source: NodeId, sample: i128, inside: &[NodeId]) -> FxHashMap<NodeId, i128> {
        let mut values = FxHashMap::from_iter([(source, sample)]);
        for &id in inside {
            let arg = |at: usize| self.as_constant(self[id].args[at]).unwrap_or_else(|| values[&self[id].args[at]]);
            let value = match self[id].kind {
                Kind::Sum(ref by) => {
                    (0..by.len()).fold(0i128, |sum, at| sum.wrapping_add(by[at].wrapping_mul(arg(at))))
                }
                Kind::Floor(by) => arg(0) >> by,
                Kind::Wrap { bits, signed } => wrapped(arg(0), bits, signed),
                Kind::Min => arg(0).min(arg(1)),
                Kind::Max => arg(0).max(arg(1)),
                Kind::Bitwise(Op::And) => arg(0) & arg(1),
                Kind::Bitwise(Op::Or) => arg(0) | arg(1),
                Kind::Bitwise(_) => arg(0) ^ arg(1),
                Kind::Select(Op::Eq) => arg(if arg(0) == arg(1) { 2 } else { 3 }),
                Kind::Select(Op::Slt) => arg(if arg(0) < arg(1) { 2 } else { 3 }),
                Kind::Select(_) => arg(if arg(0) <= arg(1) { 2 } else { 3 }),
                _ => unreachable!("only arithmetic is inside"),
            };
            values.insert(id, value);
        }
        values
    }
}

fn wrapped(number: i128, bits: u32, signed: bool) -> i128 {
    let low = Range::of_type(bits, signed).low;
    (number.wrapping_sub(low) & ((1 << bits) - 1)) + low
}

impl Kind {
    /// Whether a clamp can be written with it.
    fn is_arithmetic(&self) -> bool {
        use Kind::*;
        matches!(self, Sum(_) | Floor(_) | Wrap { .. } | Min | Max | Bitwise(_) | Select(_))
    }
}
