//! Quick tests that rule out nearly all pairs of entries as the operands of a last instruction.

use super::goal::{Goal, PROBES};
use super::table::{Entry, Table};
use crate::machine::{evaluate_lane, ones};
use crate::term::Op;

/// The sieve has 2 to the power of this many bits: about ten for each entry of a large table.
const INDEX_BITS: u32 = 13;

/// A Bloom filter of some entries, for sums, differences and exclusive ors. Given one operand of those, the goal
/// determines the other, and this tells whether some entry may be it.
pub struct Sieve<'g> {
    goal: &'g Goal,
    /// The lowest bits that the goal wants, and those that it cares about.
    low_bits: (u32, u32),
    bits: [u64; 1 << (INDEX_BITS - u64::BITS.ilog2())],
}

impl<'g> Sieve<'g> {
    pub fn new<'e>(goal: &'g Goal, entries: impl Iterator<Item = &'e Entry>) -> Sieve<'g> {
        let mut sieve = Sieve { goal, low_bits: goal.low_bits(), bits: [0; _] };
        for entry in entries {
            let (word, bit) = sieve.place(|at| entry.batch.lanes[at], entry.low_bits);
            sieve.bits[word] |= bit;
        }
        sieve
    }

    /// Whether some entry may have these lanes, in the bits that the goal cares about. No carry reaches the lowest bit,
    /// so there the lanes are the exclusive or of the goal and the known operand's `low_bits`.
    #[inline]
    pub fn may_hold(&self, lane: impl Fn(usize) -> u64, low_bits: u32) -> bool {
        let (word, bit) = self.place(lane, low_bits ^ self.low_bits.0);
        self.bits[word] & bit != 0
    }

    #[inline]
    fn place(&self, lane: impl Fn(usize) -> u64, low_bits: u32) -> (usize, u64) {
        let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let probed = self.goal.probes[..2].iter().map(|&at| lane(at) & self.goal.care[at]);
        let index = probed.fold(mix(0, (low_bits & self.low_bits.1).into()), mix) >> (u64::BITS - INDEX_BITS);
        (index as usize / 64, 1 << (index % 64))
    }
}

/// What one entry gives in the lanes that a goal probes.
#[derive(Clone, Copy)]
pub struct Probed {
    pub index: usize,
    lanes: [u64; PROBES],
    /// One bit for each of the lanes in which it meets the goal by itself.
    met: u8,
    /// Whether it is less than its width in all the lanes that matter.
    may_be_amount: bool,
}

/// For the operators that cannot be undone, tells from the probed lanes whether any may meet the goal.
pub struct PairTest<'g> {
    goal: &'g Goal,
    width: u32,
    /// Whether some operator is worth trying that this knows no test for.
    passes_all: bool,
    may_saturate: bool,
}

impl<'g> PairTest<'g> {
    /// For operands of `width` bits.
    pub fn new(goal: &'g Goal, table: &Table, width: u32, is_three_way: bool) -> PairTest<'g> {
        let may_saturate =
            [Op::UAddSat, Op::USubSat, Op::SAddSat, Op::SSubSat].into_iter().any(|op| table.is_likely(op));
        PairTest { goal, width, passes_all: is_three_way || table.is_likely(Op::UDiv), may_saturate }
    }

    pub fn probe(&self, index: usize, entry: &Entry) -> Probed {
        let (goal, lanes) = (self.goal, &entry.batch.lanes);
        Probed {
            index,
            lanes: goal.probes.map(|at| lanes[at]),
            met: goal.probes.iter().fold(0, |met, &at| met << 1 | u8::from(goal.accepts(at, lanes[at]))),
            may_be_amount: goal.probes.iter().all(|&at| goal.care[at] == 0 || lanes[at] < self.width.into()),
        }
    }

    #[inline]
    pub fn passes(&self, a: &Probed, b: &Probed) -> bool {
        if self.goal.width == 1 {
            return self.may_compare(a, b);
        }
        let meets = |op: Op, a: &Probed, b: &Probed| {
            let result = |probe: usize| evaluate_lane(op, self.width, [a.lanes[probe], b.lanes[probe]], self.width);
            let is_right = |probe: usize| self.goal.accepts(self.goal.probes[probe], result(probe));
            is_right(0) && is_right(1) && is_right(2)
        };
        let shifts = |a: &Probed, by: &Probed| {
            by.may_be_amount && (meets(Op::Shl, a, by) || meets(Op::LShr, a, by) || meets(Op::AShr, a, by))
        };
        let subtracts = |a: &Probed, b: &Probed| meets(Op::USubSat, a, b) || meets(Op::SSubSat, a, b);
        // A minimum or a maximum is one of its operands in each lane.
        self.passes_all
            || u64::from(a.met | b.met) == ones(PROBES as u32)
            || meets(Op::Mul, a, b)
            || shifts(a, b)
            || shifts(b, a)
            || (self.may_saturate
                && (meets(Op::UAddSat, a, b) || meets(Op::SAddSat, a, b) || subtracts(a, b) || subtracts(b, a)))
    }

    /// Each comparison is one of five tests, or the negation of one.
    #[inline]
    fn may_compare(&self, a: &Probed, b: &Probed) -> bool {
        let (sign, mut agreeing, mut opposing) = (1 << (self.width - 1), 0b1_1111, 0b1_1111);
        for (probe, at) in self.goal.probes.into_iter().enumerate().filter(|&(_, at)| self.goal.care[at] != 0) {
            let (x, y) = (a.lanes[probe], b.lanes[probe]);
            let tests = [x == y, x < y, y < x, x ^ sign < y ^ sign, y ^ sign < x ^ sign];
            let results = tests.into_iter().fold(0, |results, holds| results << 1 | u64::from(holds));
            let wrong = results ^ self.goal.want[at].wrapping_neg();
            (agreeing, opposing) = (agreeing & !wrong, opposing & wrong);
        }
        agreeing | opposing != 0
    }
}
