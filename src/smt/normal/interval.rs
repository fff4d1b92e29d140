//! Intervals of integers.

/// Wide enough for the product of two 64-bit values. Arithmetic that could overflow is checked.
pub type Number = ethnum::I256;

/// Two to the power of `bits`, if a [`Number`] can hold it.
pub fn power_of_two(bits: u32) -> Option<Number> {
    (bits < Number::BITS - 1).then(|| Number::ONE << bits)
}

/// `a * b`, unless it might overflow. The library's checked product divides, which is many times slower.
pub fn product(a: Number, b: Number) -> Option<Number> {
    if let Some(small) = narrow(a).zip(narrow(b)).and_then(|(a, b)| a.checked_mul(b)) {
        return Some(Number::new(small));
    }
    (magnitude_bits(a) + magnitude_bits(b) < Number::BITS - 1).then(|| a.wrapping_mul(b))
}

/// Nearly all numbers fit in 128 bits, where arithmetic is much quicker.
#[inline]
pub fn narrow(number: Number) -> Option<i128> {
    let (high, low) = number.into_words();
    (high == low >> 127).then_some(low)
}

/// The least `n` such that the number lies from `-2^n` to `2^n - 1`.
fn magnitude_bits(number: Number) -> u32 {
    Number::BITS - if number < 0 { !number } else { number }.leading_zeros()
}

/// The integers from `low` to `high`, both included. The least and the greatest [`Number`] stand for no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: Number,
    pub high: Number,
}

impl Interval {
    pub const ALL: Interval = Interval { low: Number::MIN, high: Number::MAX };
    pub const NONNEGATIVE: Interval = Interval { low: Number::ZERO, high: Number::MAX };
    pub const NEGATIVE: Interval = Interval { low: Number::MIN, high: Number::MINUS_ONE };
    pub const BIT: Interval = Interval { low: Number::ZERO, high: Number::ONE };

    pub fn exactly(number: Number) -> Interval {
        Interval { low: number, high: number }
    }

    /// The values of a signed or an unsigned integer of `bits` bits.
    pub fn of_type(bits: u32, signed: bool) -> Option<Interval> {
        let size = power_of_two(bits)?;
        let low = if signed { -(size >> 1u32) } else { Number::ZERO };
        Some(Interval { low, high: low + size - 1 })
    }

    pub fn is_bounded(self) -> bool {
        self.low != Number::MIN && self.high != Number::MAX
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn single(self) -> Option<Number> {
        (self.low == self.high && self.is_bounded()).then_some(self.low)
    }

    /// The distance between its ends.
    pub fn span(self) -> Option<Number> {
        self.high.checked_sub(self.low).filter(|_| self.is_bounded())
    }

    /// The narrowest type that holds all its values: a width, and whether it is signed.
    pub fn narrowest_type(self) -> (u32, bool) {
        let signed = self.low < 0;
        (magnitude_bits(self.low).max(magnitude_bits(self.high)) + u32::from(signed), signed)
    }

    pub fn intersection(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The interval between two ends computed from `self` and `other`, unless they lack a bound or an end overflowed.
    #[inline]
    fn computed(self, other: Interval, a: Option<Number>, b: Option<Number>) -> Interval {
        match a.zip(b) {
            Some((a, b)) if self.is_bounded() && other.is_bounded() => Interval { low: a.min(b), high: a.max(b) },
            _ => Interval::ALL,
        }
    }

    /// Its ends, if they fit in 128 bits.
    #[inline]
    pub fn narrow(self) -> Option<(i128, i128)> {
        narrow(self.low).zip(narrow(self.high))
    }

    pub fn plus(self, other: Interval) -> Interval {
        self.computed(other, self.low.checked_add(other.low), self.high.checked_add(other.high))
    }

    pub fn minus(self, other: Interval) -> Interval {
        self.computed(other, self.low.checked_sub(other.high), self.high.checked_sub(other.low))
    }

    pub fn scaled(self, factor: Number) -> Interval {
        if factor == 1 {
            return self;
        }
        self.computed(self, product(self.low, factor), product(self.high, factor))
    }

    pub fn times(self, other: Interval) -> Interval {
        if other.is_bounded() { self.scaled(other.low).hull(self.scaled(other.high)) } else { Interval::ALL }
    }

    /// Each value divided by `2^shift` and rounded down.
    pub fn shifted_right(self, shift: u32) -> Interval {
        self.computed(self, Some(self.low >> shift), Some(self.high >> shift))
    }

    /// The integers that fall into this interval when multiplied by `factor`, a power of two or its negative.
    pub fn unscaled(self, factor: Number) -> Interval {
        let (multiples, shift) = (self.scaled(factor.signum()), factor.trailing_zeros());
        if !multiples.is_bounded() {
            return Interval::ALL;
        }
        Interval { low: ((multiples.low - 1) >> shift) + 1, high: multiples.high >> shift }
    }
}
