//! What the operators that cross lanes mean. Trusted.
//!
//! A scalar counts as one lane. Lane 0 holds the lowest bits of a `bitcast`, as on a little-endian target.

use smallvec::{SmallVec, smallvec};

use super::meaning::{self, Outcome};
use super::{Algebra, Basic, Flags, LaneCount, Op, Type};

/// Whether operands of these types can give a result of type `ty`.
pub fn accepts(op: Op, ty: Type, args: &[Type]) -> bool {
    let is_fixed = |ty: &Type| matches!(ty.lanes, LaneCount::Scalar | LaneCount::Fixed(1..));
    let is_lane_of = |lane: Type, vector: Type| vector.lanes.is_vector() && lane == vector.lane();
    let is_index = |index: Type| !index.is_float() && !index.lanes.is_vector();
    args.iter().chain([&ty]).all(is_fixed)
        && match (op, args) {
            (Op::Repack, &[from]) => from.lanes != ty.lanes && from.bits() == ty.bits(),
            (Op::ExtractElement, &[vector, index]) => is_lane_of(ty, vector) && is_index(index),
            (Op::InsertElement, &[vector, lane, index]) => vector == ty && is_lane_of(lane, ty) && is_index(index),
            (Op::ShuffleVector, &[a, b, mask]) => {
                a == b && is_lane_of(ty.lane(), a) && ty.lanes.is_vector() && mask == ty.with_width(32)
            }
            (_, &[vector]) => op.reduces().is_some() && is_lane_of(ty, vector) && !ty.is_float(),
            _ => false,
        }
}

/// One lane of the result of an operator that crosses lanes.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub op: Op,
    pub ty: Type,
    /// The type of the first operand.
    pub from: Type,
    pub lane: usize,
    /// The index, or this lane of the mask. `None` if that is poison, or the operator has neither.
    pub place: Option<usize>,
}

impl Crossing {
    /// The position and the lane of each operand that it is made of. There is none if it is always poison.
    pub fn sources(self) -> SmallVec<[(usize, usize); 4]> {
        let (count, lane) = (self.from.lane_count(), self.lane);
        match (self.op, self.place) {
            (Op::Repack, _) => {
                let (width, from) = (self.ty.width() as usize, self.from.width() as usize);
                (lane * width / from..((lane + 1) * width).div_ceil(from)).map(|lane| (0, lane)).collect()
            }
            (Op::ExtractElement, Some(place)) if place < count => smallvec![(0, place)],
            (Op::InsertElement, Some(place)) if place == lane => smallvec![(1, 0)],
            (Op::InsertElement, Some(place)) if place < count => smallvec![(0, lane)],
            (Op::ShuffleVector, Some(place)) if place < 2 * count => smallvec![(place / count, place % count)],
            (op, _) if op.reduces().is_some() => (0..count).map(|lane| (0, lane)).collect(),
            _ => smallvec![],
        }
    }

    /// The lane, from the values of its [sources](Crossing::sources). It is poison if one of them is.
    pub fn result<A: Algebra<Width = u32>>(self, m: &mut A, sources: &[Outcome<A::Value>]) -> Outcome<A::Value> {
        let (width, from) = (self.ty.width(), self.from.width());
        let Some((&first, others)) = sources.split_first() else {
            return Outcome { value: m.small(0, width), poison: m.truth(true) };
        };
        if let Some(op) = self.op.reduces() {
            return others.iter().fold(first, |all, &next| meaning::apply(m, op, Flags::NONE, width, &[all, next]));
        } else if self.op != Op::Repack {
            return first;
        }
        let skipped = self.lane as u32 * width % from;
        let by = m.count(skipped, from);
        let low = m.basic(Basic::LShr, first.value, by);
        let mut packed = Outcome { value: m.resize(low, width, false), ..first };
        for (index, next) in (1..).zip(others) {
            let (wide, by) = (m.resize(next.value, width, false), m.count(index * from - skipped, width));
            let moved = m.basic(Basic::Shl, wide, by);
            packed = Outcome { value: m.or(packed.value, moved), poison: m.or(packed.poison, next.poison) };
        }
        packed
    }
}
