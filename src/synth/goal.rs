//! What a term must give: some bits on each test vector.

use crate::machine::{Batch, LANES, evaluate, evaluate_lane, ones};
use crate::term::Op;

/// How many lanes are tried before the others. A wrong comparison passes each with a chance of a half.
pub const PROBES: usize = 6;

#[derive(Clone)]
pub struct Goal {
    /// The value wanted in each lane, which is zero outside the bits that matter there, `care`.
    pub want: [u64; LANES],
    pub care: [u64; LANES],
    pub width: u32,
    /// Lanes that rule out most wrong terms. The first wants a number far from 0 and -1 if there is one, and each of
    /// the others wants something else than the one before it.
    pub probes: [usize; PROBES],
}

impl Goal {
    /// `lane` gives what is wanted, and which bits of that matter.
    #[inline]
    pub fn new(width: u32, lane: impl Fn(usize) -> (u64, u64)) -> Goal {
        let care: [u64; LANES] = std::array::from_fn(|at| lane(at).1 & ones(width));
        let want: [u64; LANES] = std::array::from_fn(|at| lane(at).0 & care[at]);
        let is_mixed = |&at: &usize| want[at] > 2 && care[at] ^ want[at] > 2;
        let probe = (0..LANES).find(is_mixed).or_else(|| (0..LANES).find(|&at| want[at] != 0)).unwrap_or(0);
        let mut probes = [probe; PROBES];
        let mut lanes = (0..LANES).filter(|&at| care[at] != 0 && at != probe);
        for next in 1..PROBES {
            probes[next] = lanes.find(|&at| want[at] != want[probes[next - 1]]).unwrap_or(LANES - next);
        }
        Goal { want, care, width, probes }
    }

    #[inline]
    pub fn accepts(&self, at: usize, word: u64) -> bool {
        word & self.care[at] == self.want[at]
    }

    #[inline]
    pub fn is_met_by(&self, batch: &Batch) -> bool {
        self.probes.into_iter().chain(0..LANES).all(|at| self.accepts(at, batch.lanes[at]))
    }

    /// Whether `op` meets the goal, and shifts and divides within bounds. Most fail in the first lane tried.
    #[inline(always)]
    pub fn is_met_by_operator(&self, op: Op, a: impl Fn(usize) -> u64, b: impl Fn(usize) -> u64, width: u32) -> bool {
        let is_right = |at: usize, result: u64| {
            let is_undefined = (op.is_shift() && b(at) >= width.into()) || (op.is_division() && b(at) == 0);
            self.care[at] == 0 || (!is_undefined && self.accepts(at, result))
        };
        let is_right_in_all = || {
            let result = evaluate(op, self.width, &[Batch::<LANES>::new(width, &a), Batch::new(width, &b)]);
            (0..LANES).all(|at| is_right(at, result.lanes[at]))
        };
        for at in self.probes {
            if !is_right(at, evaluate_lane(op, self.width, [a(at), b(at)], width)) {
                return false;
            }
        }
        is_right_in_all()
    }

    /// The lanes in which `word` of the lane is right.
    #[inline]
    pub fn lanes_met_by(&self, word: impl Fn(usize) -> u64) -> u32 {
        (0..LANES).fold(0, |met, at| met | u32::from(self.accepts(at, word(at))) << at)
    }

    /// The lowest bit of each lane of `want`, and of `care`.
    pub fn low_bits(&self) -> (u32, u32) {
        let packed = |lanes: &[u64; LANES]| lanes.iter().rev().fold(0, |bits, &lane| bits << 1 | (lane as u32 & 1));
        (packed(&self.want), packed(&self.care))
    }

    /// The bits that some lane wants set, and those that some lane wants clear.
    pub fn demands(&self) -> (u64, u64) {
        (0..LANES).fold((0, 0), |(set, clear), at| (set | self.want[at], clear | (self.care[at] ^ self.want[at])))
    }

    /// The constant that is right in all of `lanes`.
    pub fn constant_in(&self, lanes: u32) -> Option<u64> {
        let (mut set, mut clear) = (0, 0);
        for at in (0..LANES).filter(|at| lanes >> at & 1 == 1) {
            (set, clear) = (set | self.want[at], clear | (self.care[at] ^ self.want[at]));
            if set & clear != 0 {
                return None;
            }
        }
        Some(set)
    }

    /// Whether only low bits matter in each lane, so that sums can be undone.
    pub fn is_about_low_bits(&self) -> bool {
        self.care.iter().all(|care| care & care.wrapping_add(1) == 0)
    }
}
