//! Intervals of unbounded integers, for the search.

/// The integers from `low` to `high`, both included.
///
/// This is the one interval of the search: use it for a number that has no width, and [`Facts`](super::Facts) for a
/// value that has one. It only guides, so a bound that overflows may saturate. The prover has a type of its own, which
/// must never lose a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn exactly(number: i128) -> Interval {
        Interval { low: number, high: number }
    }

    pub fn of_type(bits: u32, signed: bool) -> Interval {
        let low = if signed { -(1 << (bits - 1)) } else { 0 };
        Interval { low, high: low + (1 << bits) - 1 }
    }

    pub fn fits(self, bits: u32, signed: bool) -> bool {
        self.hull(Interval::of_type(bits, signed)) == Interval::of_type(bits, signed)
    }

    /// Whether it needs a sign in `bits` bits, if it fits there at all.
    pub fn signedness(self, bits: u32) -> Option<bool> {
        [false, true].into_iter().find(|&signed| self.fits(bits, signed))
    }

    /// The range of the narrowest integer type that holds it.
    pub fn rounded(self) -> Interval {
        let high = (self.high.max(!self.low).max(0) as u128 + 1).next_power_of_two() - 1;
        Interval { low: if self.low < 0 { !(high as i128) } else { 0 }, high: high as i128 }
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn intersection(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// For a function that is monotonic in each operand.
    pub fn combine(self, other: Interval, function: impl Fn(i128, i128) -> i128) -> Interval {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| Interval::exactly(function(a, b))));
        corners.into_iter().flatten().reduce(Interval::hull).expect("four corners")
    }
}
