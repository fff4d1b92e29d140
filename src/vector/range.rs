//! Intervals of unbounded integers. They only guide the selection, so a bound that overflows just saturates.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn exactly(number: i128) -> Range {
        Range { low: number, high: number }
    }

    pub fn of_type(bits: u32, signed: bool) -> Range {
        let low = if signed { -(1 << (bits - 1)) } else { 0 };
        Range { low, high: low + (1 << bits) - 1 }
    }

    pub fn fits(self, bits: u32, signed: bool) -> bool {
        self.hull(Range::of_type(bits, signed)) == Range::of_type(bits, signed)
    }

    /// Whether it needs a sign in `bits` bits, if it fits there at all.
    pub fn signedness(self, bits: u32) -> Option<bool> {
        [false, true].into_iter().find(|&signed| self.fits(bits, signed))
    }

    /// The range of the narrowest integer type that holds it.
    pub fn rounded(self) -> Range {
        let high = (self.high.max(!self.low).max(0) as u128 + 1).next_power_of_two() - 1;
        Range { low: if self.low < 0 { !(high as i128) } else { 0 }, high: high as i128 }
    }

    pub fn hull(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn intersection(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// For a function that is monotonic in each operand.
    pub fn combine(self, other: Range, function: impl Fn(i128, i128) -> i128) -> Range {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| Range::exactly(function(a, b))));
        corners.into_iter().flatten().reduce(Range::hull).expect("four corners")
    }
}
