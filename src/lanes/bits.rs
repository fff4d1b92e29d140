//! Gives one form to all the ways of picking a single bit out of an input.
//!
//! Code that spreads the bits of a word over lanes shifts each lane by another amount, which takes wide lanes. A test of
//! the bit's own byte is the same in each lane but for a constant, and works on bytes.

use egg::Id;
use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::language::{Field, Kind};
use super::ranges::MASK;
use crate::facts::Interval;
use crate::fragment::{Fragment, Value};
use crate::rules::idioms::Head;
use crate::term::Op;

/// With fewer different masks and shifts, the lanes of a vector mostly take the same bit, and a shift is cheaper.
/// The lowest and the highest bit of a byte need neither.
const MIN_POSITIONS: usize = 6;

/// Whether the code seems to pick out bits at many positions.
pub fn spreads_bits(fragment: &Fragment) -> bool {
    let numbers = |op: Op| {
        let constants =
            fragment.values.iter().filter(move |it| it.op() == Some(op)).map(|it| &fragment[it.operands()[1]]);
        let lanes =
            |constant: &Value| (0..constant.ty.lane_count()).map(|lane| constant.filled(lane).word).collect::<Vec<_>>();
        constants.filter(|it| it.is_constant()).flat_map(lanes).collect::<FxHashSet<_>>()
    };
    let masks = numbers(Op::And).into_iter().filter(|mask| mask.is_power_of_two()).count();
    masks + numbers(Op::LShr).len() + numbers(Op::Shl).len() >= MIN_POSITIONS
}

impl Graph<'_> {
    /// If the class is a constant or zero as one bit of an input says, then that constant under a test of the bit.
    pub fn as_test_of_bit(&mut self, id: Id) -> Id {
        match self.bit_and_value(id) {
            Some((test, -1)) => test,
            Some((test, value)) if value != 0 => {
                let value = self.constant(value);
                self.node(Kind::Apply(Head::And), &[test, value])
            }
            _ => id,
        }
    }

    /// The mask that tests the bit, and the class's value where that is set.
    fn bit_and_value(&mut self, id: Id) -> Option<(Id, i128)> {
        let (node, range) = (self[id].node.clone(), self[id].range);
        let (first, constant) = (*node.args.first()?, self.as_constant(*node.args.last()?));
        match (node.head()?, constant) {
            (Head::And, Some(value)) if self[first].range == MASK => Some((first, value)),
            (Head::And, Some(value @ 1..)) if value.count_ones() == 1 => {
                Some((self.test(first, value.ilog2())?, value))
            }
            (Head::Wrap { bits: 1, signed }, _) => Some((self.test(first, 0)?, if signed { -1 } else { 1 })),
            (Head::Less, Some(0)) => Some((self.test(first, 8 * self.as_field(first)?.bytes - 1)?, -1)),
            (Head::Shr, Some(by)) if let Some((test, value)) = self.bit_and_value(first) => Some((test, value >> by)),
            (Head::Shr, Some(by)) if range == (Interval { low: 0, high: 1 }) => Some((self.test(first, by as u32)?, 1)),
            (Head::Add, _) if let Some(&[(only, by)]) = node.summands().as_deref() => {
                self.bit_and_value(only).and_then(|(test, value)| Some((test, value.checked_mul(by.into())?)))
            }
            _ => None,
        }
    }

    /// A mask that says whether this bit of the class is set, if that is a bit of an input.
    fn test(&mut self, id: Id, bit: u32) -> Option<Id> {
        let node = self[id].node.clone();
        match (&node.kind, self.as_floor(id)) {
            (&Kind::Field(field), _) if bit < 8 * field.bytes && self[id].range != MASK => {
                let byte = Field { first: field.first + bit / 8, bytes: 1, signed: false, ..field };
                let (byte, mask) = (self.node(Kind::Field(byte), &[]), self.constant(1 << (bit % 8)));
                let masked = self.node(Kind::Apply(Head::And), &[byte, mask]);
                Some(self.node(Kind::Apply(Head::Equal), &[masked, mask]))
            }
            (_, Some((shifted, by))) => self.test(shifted, bit + by),
            (&Kind::Apply(Head::Wrap { bits, .. }), _) if bit < bits => self.test(node.args[0], bit),
            (Kind::Sum(by), _) if by.len() == 1 && by[0] > 0 && by[0].count_ones() == 1 => {
                self.test(node.args[0], bit.checked_sub(by[0].ilog2())?)
            }
            _ => None,
        }
    }
}
