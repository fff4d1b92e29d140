//! What is known of a value: some of its bits, an unsigned range and a signed range.

mod backward;
mod floats;
mod forward;
mod interval;
#[cfg(test)]
mod tests;

pub use backward::narrow_operands;
pub use forward::transfer;
pub use interval::Interval;

use crate::fragment::{Promise, Value};
use crate::machine::Bits;
use crate::term::{Int, Word};

/// Facts about a value of any width.
pub type Facts = FactsIn<Word>;

/// A superset of the numbers that a value can be, held in words of type `W`.
///
/// The known bits and the two ranges are each kept as tight as the others allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FactsIn<W> {
    pub width: u32,
    /// The bits that are known to be clear, and those known to be set.
    pub zeros: W,
    pub ones: W,
    pub umin: W,
    pub umax: W,
    /// The signed bounds with their sign bit flipped, so that they order as unsigned words.
    biased_min: W,
    biased_max: W,
}

impl<W: Bits> FactsIn<W> {
    /// Nothing is known.
    #[inline]
    pub fn any(width: u32) -> Self {
        let (none, all) = (W::ZERO, W::mask(width));
        FactsIn { width, zeros: none, ones: none, umin: none, umax: all, biased_min: none, biased_max: all }
    }

    #[inline]
    pub fn of_number(number: W, width: u32) -> Self {
        let (zeros, biased) = (number ^ W::mask(width), number ^ W::sign_bit(width));
        FactsIn { width, zeros, ones: number, umin: number, umax: number, biased_min: biased, biased_max: biased }
    }

    pub fn exactly(value: Int) -> Self {
        Self::of_number(value.word.convert(), value.width)
    }

    #[inline]
    pub fn truth(holds: bool) -> Self {
        Self::of_number(W::from_u64(holds.into()), 1)
    }

    pub fn bits(width: u32, zeros: W, ones: W) -> Self {
        Self::any(width).with_bits(zeros, ones).tightened()
    }

    /// The values from `low` up to `high`, both included, wrapping around if `high` is smaller.
    pub fn range(width: u32, low: W, high: W) -> Self {
        Self::any(width).with_range(low, high).tightened()
    }

    /// The values that are the sign extension of their low `bits` bits.
    pub fn fitting_signed(width: u32, bits: u32) -> Self {
        Self::any(width).with_signed_bits(bits).tightened()
    }

    /// The same facts in another type of word, which must hold the width.
    #[inline]
    pub fn convert<T: Bits>(&self) -> FactsIn<T> {
        debug_assert!(self.width <= T::SIZE);
        FactsIn {
            width: self.width,
            zeros: self.zeros.convert(),
            ones: self.ones.convert(),
            umin: self.umin.convert(),
            umax: self.umax.convert(),
            biased_min: self.biased_min.convert(),
            biased_max: self.biased_max.convert(),
        }
    }

    #[inline]
    fn with_bits(mut self, zeros: W, ones: W) -> Self {
        self.zeros = self.zeros | (zeros & W::mask(self.width));
        self.ones = self.ones | (ones & W::mask(self.width));
        self
    }

    /// Narrows each of the two ranges in whose order `low` does not come after `high`.
    #[inline]
    fn with_range(mut self, low: W, high: W) -> Self {
        let (low, high, sign) = (low & W::mask(self.width), high & W::mask(self.width), W::sign_bit(self.width));
        if low <= high {
            (self.umin, self.umax) = (self.umin.max(low), self.umax.min(high));
        }
        if low ^ sign <= high ^ sign {
            self.biased_min = self.biased_min.max(low ^ sign);
            self.biased_max = self.biased_max.min(high ^ sign);
        }
        self
    }

    #[inline]
    fn with_signed_bits(self, bits: u32) -> Self {
        let largest = W::mask(bits.clamp(1, self.width) - 1);
        self.with_range(!largest, largest)
    }

    /// Lets the known bits and the two ranges improve each other.
    fn tightened(mut self) -> Self {
        let (all, sign) = (W::mask(self.width), W::sign_bit(self.width));
        let (least, most) = (self.ones, !self.zeros & all);
        (self.umin, self.umax) = (self.umin.max(least), self.umax.min(most));
        self.biased_min = self.biased_min.max((least & !sign) | (self.zeros & sign));
        self.biased_max = self.biased_max.min((most & !sign) | (!self.ones & sign));
        // The two ranges may share no negative number, or no other.
        if self.biased_min > self.umax ^ sign && self.umax >= sign && self.biased_min < sign {
            self.umax = sign.minus(W::ONE);
        }
        if self.biased_max >= sign && self.biased_max ^ sign < self.umin && self.umin < sign {
            self.umin = sign;
        }
        // A range whose numbers all have one sign is a range in the other order too.
        if (self.biased_min ^ self.biased_max) & sign == W::ZERO {
            self.umin = self.umin.max(self.biased_min ^ sign);
            self.umax = self.umax.min(self.biased_max ^ sign);
        }
        if (self.umin ^ self.umax) & sign == W::ZERO {
            self.biased_min = self.biased_min.max(self.umin ^ sign);
            self.biased_max = self.biased_max.min(self.umax ^ sign);
        }
        let common_prefix = all & !W::mask((self.umin ^ self.umax).length());
        self.with_bits(!self.umin & common_prefix, self.umin & common_prefix)
    }

    /// What holds when both do.
    pub fn meet(&self, other: &Self) -> Self {
        if self == other {
            return *self;
        }
        let both = FactsIn {
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            biased_min: self.biased_min.max(other.biased_min),
            biased_max: self.biased_max.min(other.biased_max),
            ..*self
        };
        both.with_bits(other.zeros, other.ones).tightened()
    }

    /// What holds when either does.
    pub fn join(&self, other: &Self) -> Self {
        FactsIn {
            width: self.width,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            biased_min: self.biased_min.min(other.biased_min),
            biased_max: self.biased_max.max(other.biased_max),
        }
    }

    /// Whether the facts contradict each other.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.zeros & self.ones != W::ZERO || self.umin > self.umax || self.biased_min > self.biased_max
    }

    #[inline]
    pub fn contains(&self, number: W) -> bool {
        number & self.zeros == W::ZERO
            && number & self.ones == self.ones
            && (self.umin..=self.umax).contains(&number)
            && (self.biased_min..=self.biased_max).contains(&(number ^ W::sign_bit(self.width)))
    }

    /// The one number that the value can be, if all its bits are known.
    #[inline]
    pub fn number(&self) -> Option<W> {
        (self.zeros ^ self.ones == W::mask(self.width)).then_some(self.ones)
    }

    pub fn constant(&self) -> Option<Int> {
        self.number().map(|number| self.int(number))
    }

    pub fn smin(&self) -> Int {
        self.int(self.signed_range().0)
    }

    pub fn smax(&self) -> Int {
        self.int(self.signed_range().1)
    }

    fn int(&self, number: W) -> Int {
        Int { word: number.to_word(), width: self.width }
    }

    /// The bits that may be set.
    #[inline]
    pub fn possible(&self) -> W {
        !self.zeros & W::mask(self.width)
    }

    pub fn is_nonnegative(&self) -> bool {
        self.zeros & W::sign_bit(self.width) != W::ZERO
    }

    pub fn is_negative(&self) -> bool {
        self.ones & W::sign_bit(self.width) != W::ZERO
    }

    /// How many low bits hold the value as an unsigned number.
    #[inline]
    pub fn unsigned_bits(&self) -> u32 {
        self.umax.length()
    }

    /// How many low bits hold the value as a signed number. All above are copies of the sign.
    #[inline]
    pub fn signed_bits(&self) -> u32 {
        let sign = W::sign_bit(self.width);
        let magnitude = |biased: W| if biased >= sign { biased ^ sign } else { biased ^ sign.minus(W::ONE) };
        (magnitude(self.biased_min) | magnitude(self.biased_max)).length() + 1
    }

    pub fn trailing_zeros(&self) -> u32 {
        (!self.zeros).low_zeros()
    }

    /// The least and the greatest signed number, each in `width` bits.
    #[inline]
    pub fn signed_range(&self) -> (W, W) {
        (self.biased_min ^ W::sign_bit(self.width), self.biased_max ^ W::sign_bit(self.width))
    }

    /// The unsigned and the signed range, each as its two ends.
    #[inline]
    pub fn ranges(&self) -> [(W, W); 2] {
        [(self.umin, self.umax), self.signed_range()]
    }
}

impl Promise {
    pub fn facts(self, width: u32) -> Facts {
        match self {
            Promise::Range { low, high } => Facts::range(width, low, high),
            Promise::Bits { zeros, ones } => Facts::bits(width, zeros, ones),
        }
    }
}

impl Value {
    pub fn promised(&self) -> Facts {
        self.promises.iter().fold(Facts::any(self.width()), |facts, promise| facts.meet(&promise.facts(self.width())))
    }
}
