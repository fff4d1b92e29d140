//! The two types that hold the bits of a value: `u64` and the 256-bit [`Word`].

use std::fmt::Debug;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::batch::{Batch, Machine, ones};
use crate::term::{Concrete, Int, Op, Word, mask, meaning};

/// An unsigned number of a fixed size. Its arithmetic wraps, and a shift by its size or more gives zero.
pub trait Bits:
    Copy + Ord + Debug + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    const SIZE: u32;
    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;

    fn from_u64(number: u64) -> Self;
    fn low_u64(self) -> u64;
    /// Drops the bits that do not fit.
    fn from_word(word: Word) -> Self;
    fn to_word(self) -> Word;
    /// The number with the low `bits` bits set.
    fn mask(bits: u32) -> Self;
    fn shifted_left(self, by: u32) -> Self;
    fn shifted_right(self, by: u32) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn checked_times(self, other: Self) -> Option<Self>;
    fn quotient(self, divisor: Self) -> Self;
    /// The position of the highest set bit, plus one.
    fn length(self) -> u32;
    fn low_zeros(self) -> u32;
    fn population(self) -> u32;
    /// `op` as a total function with a result of `width` bits. Operands beyond its arity are not read.
    fn evaluate(op: Op, width: u32, args: [Self; 3], operand_width: u32) -> Self;

    /// The same number in the other type.
    #[inline]
    fn convert<T: Bits>(self) -> T {
        if Self::SIZE.min(T::SIZE) == u64::BITS { T::from_u64(self.low_u64()) } else { T::from_word(self.to_word()) }
    }

    #[inline]
    fn sign_bit(width: u32) -> Self {
        Self::ONE.shifted_left(width - 1)
    }

    /// `number`, sign-extended or cut to `width`.
    #[inline]
    fn small(number: i64, width: u32) -> Self {
        Self::from_u64(number as u64).sign_extended(u64::BITS) & Self::mask(width)
    }

    /// Copies the top bit of a value of `width` bits into all higher ones.
    #[inline]
    fn sign_extended(self, width: u32) -> Self {
        (self ^ Self::sign_bit(width)).minus(Self::sign_bit(width))
    }

    /// The number as a count of bits, at most `limit`.
    #[inline]
    fn amount(self, limit: u32) -> u32 {
        self.min(Self::from_u64(limit.into())).low_u64() as u32
    }
}

/// Implements methods by calling the type's own.
macro_rules! inherent {
    ($($name:ident($($arg:ident: $type:ty)?) -> $result:ty = $own:ident;)*) => {
        $(#[inline] fn $name(self $(, $arg: $type)?) -> $result { self.$own($($arg)?) as $result })*
    };
}

macro_rules! shared_methods {
    () => {
        inherent! {
            plus(other: Self) -> Self = wrapping_add;
            minus(other: Self) -> Self = wrapping_sub;
            times(other: Self) -> Self = wrapping_mul;
            checked_times(other: Self) -> Option<Self> = checked_mul;
            quotient(divisor: Self) -> Self = wrapping_div;
            low_zeros() -> u32 = trailing_zeros;
            population() -> u32 = count_ones;
        }
    };
}

impl Bits for u64 {
    const SIZE: u32 = u64::BITS;
    const ZERO: u64 = 0;
    const ONE: u64 = 1;
    const MAX: u64 = u64::MAX;

    shared_methods!();
    inherent! {
        shifted_left(by: u32) -> u64 = unbounded_shl;
        shifted_right(by: u32) -> u64 = unbounded_shr;
    }

    #[inline]
    fn from_u64(number: u64) -> u64 {
        number
    }

    #[inline]
    fn low_u64(self) -> u64 {
        self
    }

    #[inline]
    fn from_word(word: Word) -> u64 {
        word.low_u64()
    }

    #[inline]
    fn to_word(self) -> Word {
        Word::from_u64(self)
    }

    #[inline]
    fn mask(bits: u32) -> u64 {
        ones(bits)
    }

    #[inline]
    fn sign_bit(width: u32) -> u64 {
        1 << (width - 1)
    }

    #[inline]
    fn length(self) -> u32 {
        u64::BITS - self.leading_zeros()
    }

    fn evaluate(op: Op, width: u32, [a, b, c]: [u64; 3], operand_width: u32) -> u64 {
        let operand = |number| Batch { lanes: [number], width: operand_width };
        meaning::inlined_value(&mut Machine, op, width, &[operand(a), operand(b), operand(c)]).lanes[0]
    }
}

impl Bits for Word {
    const SIZE: u32 = Word::BITS as u32;
    const ZERO: Word = Word::ZERO;
    const ONE: Word = Word::ONE;
    const MAX: Word = Word::MAX;

    shared_methods!();

    #[inline]
    fn from_u64(number: u64) -> Word {
        Word::from_limbs([number, 0, 0, 0])
    }

    #[inline]
    fn low_u64(self) -> u64 {
        self.as_limbs()[0]
    }

    fn from_word(word: Word) -> Word {
        word
    }

    fn to_word(self) -> Word {
        self
    }

    fn mask(bits: u32) -> Word {
        mask(bits)
    }

    fn sign_bit(width: u32) -> Word {
        crate::term::sign_bit(width)
    }

    fn shifted_left(self, by: u32) -> Word {
        self << by
    }

    fn shifted_right(self, by: u32) -> Word {
        self >> by
    }

    fn length(self) -> u32 {
        self.bit_len() as u32
    }

    fn evaluate(op: Op, width: u32, args: [Word; 3], operand_width: u32) -> Word {
        meaning::value(&mut Concrete, op, width, &args.map(|word| Int { word, width: operand_width })).word
    }
}
