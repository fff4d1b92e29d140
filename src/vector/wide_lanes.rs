//! Takes interleaved data apart and puts it together as the fields of wider lanes, which needs no shuffles.

use super::graph::{Kind, NodeId};
use super::layout::{every_other, interleaving};
use super::program::{Id, Shape, WIDTHS};
use super::select::{Selector, Style, Want};
use crate::term::Op;

/// Pairs of narrow lanes are seen as one lane of at most this width. Wider lanes have few instructions.
pub const MAX_WIDE_LANE: u32 = 32;

impl Selector<'_> {
    fn has_wide_lanes(&self, width: u32) -> bool {
        self.style == Style::WideLanes && (2 * WIDTHS[0]..=MAX_WIDE_LANE).contains(&width)
    }

    /// Computes twice the lanes, and takes every other one: as a field of a wide lane, or by a shuffle.
    pub fn as_half(&mut self, node: NodeId, want: Want) -> Option<Id> {
        let half = self.graph.as_half(node).filter(|_| self.style == Style::WideLanes)?;
        let Want { shape: Shape { lanes, width }, bits } = want;
        let shuffled = self.select(half.of, want.with_lanes(2 * lanes));
        let shuffled = shuffled.map(|all| self.code.shuffle(&[all], &every_other(lanes, half.parity, half.run)));
        let mut field = || {
            let narrow = (self.has_wide_lanes(width) && half.run == 1).then_some(width / 2)?;
            let signed = if bits <= narrow { false } else { self.graph[node].range.signedness(narrow)? };
            let all = self.select(half.of, Want::whole(2 * lanes, narrow).with_bits(bits))?;
            let wide = self.code.bitcast(all, width);
            Some(match (half.parity == 1) != self.code.region.is_big_endian {
                true => self.code.with_constant(if signed { Op::AShr } else { Op::LShr }, wide, narrow.into()),
                false if bits <= narrow => wide,
                false => self.extend_in_place(wide, narrow, signed),
            })
        };
        let field = field();
        self.cheapest([field, shuffled])
    }

    /// By an equal node whose lanes are moved at another point.
    pub fn rearranged(&mut self, node: NodeId, want: Want) -> Option<Id> {
        let (kind, args) = (self.graph[node].kind.clone(), self.graph[node].args.clone());
        match kind {
            _ if self.style != Style::WideLanes => None,
            Kind::Sum(_) => self.graph.with_neighbours_last(node).and_then(|sum| self.without_cast(sum, want)),
            Kind::Zip => {
                let merged = self.graph.merged(node).and_then(|merged| self.without_cast(merged, want));
                let joined = self.joined(args[0], args[1], want);
                let in_pairs = self.graph.channels(node).and_then(|channels| self.joined_in_pairs(channels, want));
                self.cheapest([merged, joined, in_pairs])
            }
            Kind::Pick(lanes) if args.len() == 1 && lanes.iter().all(|lane| lane % 2 == lanes[0] % 2) => {
                let count = Some(self.graph[args[0]].lanes).filter(|&count| count >= 4 && count % 2 == 0)? / 2;
                let half = Some(self.graph.pick(args[0], &every_other(count, lanes[0] % 2, 1)))
                    .filter(|&half| half != node)?;
                let half = self.select(half, want.with_lanes(count))?;
                Some(self.code.shuffle(&[half], &lanes.iter().map(|lane| lane / 2).collect::<Vec<_>>()))
            }
            _ => None,
        }
    }

    /// Interleaves four channels: neighbours as the fields of a wide lane, and those lanes by a shuffle.
    fn joined_in_pairs(&mut self, [a, b, c, d]: [NodeId; 4], want: Want) -> Option<Id> {
        let Shape { lanes, width } = want.shape;
        let pairs = [self.joined(a, b, want.with_lanes(lanes / 2))?, self.joined(c, d, want.with_lanes(lanes / 2))?];
        let pairs = pairs.map(|pair| self.code.bitcast(pair, 2 * width));
        let all = self.code.shuffle(&pairs, &interleaving(lanes / 4, 1));
        Some(self.code.bitcast(all, width))
    }

    /// Interleaves two nodes as the fields of a wide lane.
    fn joined(&mut self, even: NodeId, odd: NodeId, want: Want) -> Option<Id> {
        let Want { shape: Shape { lanes, width }, bits } = want;
        let wide = self.has_wide_lanes(2 * width).then(|| Want::whole(lanes / 2, 2 * width))?;
        let [low, high] = if self.code.region.is_big_endian { [odd, even] } else { [even, odd] };
        let low = self.graph.wrap(low, width, false);
        let low = self.select(low, wide)?;
        let high = match self.graph.as_constant(high) {
            Some(number) => self.code.constants(wide.shape, &[number << width]),
            None => self
                .select(high, wide.with_bits(bits))
                .map(|high| self.code.with_constant(Op::Shl, high, width.into()))?,
        };
        let both = self.code.op(Op::Or, &[low, high]);
        Some(self.code.bitcast(both, width))
    }
}
