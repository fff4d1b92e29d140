//! What is known of a value: bits, an unsigned range, a signed range, and sign bits.

mod backward;
mod forward;
#[cfg(test)]
mod tests;

pub use backward::narrow_operands;
pub use forward::transfer;

use crate::term::{Int, Word, mask, sign_bit};

/// A set of integers of one width, from above. Each part is kept as tight as the others allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub width: u32,
    pub zeros: Word,
    pub ones: Word,
    pub umin: Word,
    pub umax: Word,
    /// The signed bounds with their sign bit flipped, so that they order as unsigned words.
    biased_min: Word,
    biased_max: Word,
}

impl Facts {
    pub fn any(width: u32) -> Facts {
        let (none, all) = (Word::ZERO, mask(width));
        Facts { width, zeros: none, ones: none, umin: none, umax: all, biased_min: none, biased_max: all }
    }

    pub fn exactly(value: Int) -> Facts {
        let Int { word, width } = value;
        let (zeros, biased) = (word ^ mask(width), word ^ sign_bit(width));
        Facts { width, zeros, ones: word, umin: word, umax: word, biased_min: biased, biased_max: biased }
    }

    pub fn truth(holds: bool) -> Facts {
        Facts::exactly(Int::small(holds.into(), 1))
    }

    pub fn bits(width: u32, zeros: Word, ones: Word) -> Facts {
        Facts::any(width).with_bits(zeros, ones).tightened()
    }

    /// The values from `low` up to `high`, both included, wrapping around if `high` is smaller.
    pub fn range(width: u32, low: Word, high: Word) -> Facts {
        Facts::any(width).with_range(low, high).tightened()
    }

    /// The values that are the sign extension of their low `bits` bits.
    pub fn fitting_signed(width: u32, bits: u32) -> Facts {
        Facts::any(width).with_signed_bits(bits).tightened()
    }

    fn with_bits(mut self, zeros: Word, ones: Word) -> Facts {
        self.zeros |= zeros & mask(self.width);
        self.ones |= ones & mask(self.width);
        self
    }

    fn with_range(mut self, low: Word, high: Word) -> Facts {
        let (low, high, sign) = (low & mask(self.width), high & mask(self.width), sign_bit(self.width));
        if low <= high {
            (self.umin, self.umax) = (self.umin.max(low), self.umax.min(high));
        }
        if low ^ sign <= high ^ sign {
            self.biased_min = self.biased_min.max(low ^ sign);
            self.biased_max = self.biased_max.min(high ^ sign);
        }
        self
    }

    fn with_signed_bits(self, bits: u32) -> Facts {
        let largest = mask(bits.clamp(1, self.width) - 1);
        self.with_range(!largest, largest)
    }

    /// Lets the bits and the two ranges improve each other.
    fn tightened(mut self) -> Facts {
        let (all, sign) = (mask(self.width), sign_bit(self.width));
        // A bound that excludes one half of the numbers, in one order, is a bound in the other.
        let (least, most) = (self.ones, !self.zeros & all);
        (self.umin, self.umax) = (self.umin.max(least), self.umax.min(most));
        self.biased_min = self.biased_min.max((least & !sign) | (self.zeros & sign));
        self.biased_max = self.biased_max.min((most & !sign) | (!self.ones & sign));
        if self.biased_min > self.umax ^ sign && self.umax >= sign && self.biased_min < sign {
            self.umax = sign - Word::ONE;
        }
        if self.biased_max >= sign && self.biased_max ^ sign < self.umin && self.umin < sign {
            self.umin = sign;
        }
        if (self.biased_min ^ self.biased_max) & sign == Word::ZERO {
            self.umin = self.umin.max(self.biased_min ^ sign);
            self.umax = self.umax.min(self.biased_max ^ sign);
        }
        if (self.umin ^ self.umax) & sign == Word::ZERO {
            self.biased_min = self.biased_min.max(self.umin ^ sign);
            self.biased_max = self.biased_max.min(self.umax ^ sign);
        }
        let shared = all & !mask((self.umin ^ self.umax).bit_len() as u32);
        self.with_bits(!self.umin & shared, self.umin & shared)
    }

    /// What holds when both do.
    pub fn meet(&self, other: &Facts) -> Facts {
        if self == other {
            return *self;
        }
        let both = Facts {
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            biased_min: self.biased_min.max(other.biased_min),
            biased_max: self.biased_max.min(other.biased_max),
            ..*self
        };
        both.with_bits(other.zeros, other.ones).tightened()
    }

    /// What holds when either does.
    pub fn join(&self, other: &Facts) -> Facts {
        Facts {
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
    pub fn is_empty(&self) -> bool {
        self.zeros & self.ones != Word::ZERO || self.umin > self.umax || self.biased_min > self.biased_max
    }

    pub fn contains(&self, word: Word) -> bool {
        word & self.zeros == Word::ZERO
            && word & self.ones == self.ones
            && (self.umin..=self.umax).contains(&word)
            && (self.biased_min..=self.biased_max).contains(&(word ^ sign_bit(self.width)))
    }

    pub fn constant(&self) -> Option<Int> {
        (self.zeros ^ self.ones == mask(self.width)).then_some(Int { word: self.ones, width: self.width })
    }

    pub fn smin(&self) -> Int {
        Int::new(self.biased_min ^ sign_bit(self.width), self.width)
    }

    pub fn smax(&self) -> Int {
        Int::new(self.biased_max ^ sign_bit(self.width), self.width)
    }

    /// The bits that may be set.
    pub fn possible(&self) -> Word {
        !self.zeros & mask(self.width)
    }

    pub fn is_nonnegative(&self) -> bool {
        self.zeros.bit(self.width as usize - 1)
    }

    pub fn is_negative(&self) -> bool {
        self.ones.bit(self.width as usize - 1)
    }

    /// How many low bits hold the value as an unsigned number.
    pub fn unsigned_bits(&self) -> u32 {
        self.umax.bit_len() as u32
    }

    /// How many low bits hold the value as a signed number. All above are copies of the sign.
    pub fn signed_bits(&self) -> u32 {
        let needed = |n: Int| if n.is_negative() { !n.extended() } else { n.word }.bit_len() as u32 + 1;
        needed(self.smin()).max(needed(self.smax()))
    }

    pub fn trailing_zeros(&self) -> u32 {
        self.zeros.trailing_ones() as u32
    }

    /// The unsigned and the signed range, each as its two ends.
    fn ranges(&self) -> [(Word, Word); 2] {
        [(self.umin, self.umax), (self.smin().word, self.smax().word)]
    }
}
