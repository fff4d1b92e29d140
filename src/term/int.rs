//! Integers of a known width.

use std::fmt;

use super::{Algebra, Basic, Ieee, Relation, Unary};

/// The widest integer that uncast reasons about. Wider instructions pass through unchanged.
pub const MAX_WIDTH: u32 = 256;

pub type Word = ruint::aliases::U256;

static MASKS: [Word; MAX_WIDTH as usize + 1] = {
    let mut masks = [Word::ZERO; MAX_WIDTH as usize + 1];
    let mut limbs = [0; 4];
    let mut bit = 0;
    while bit < MAX_WIDTH as usize {
        limbs[bit / 64] |= 1 << (bit % 64);
        bit += 1;
        masks[bit] = Word::from_limbs(limbs);
    }
    masks
};

/// The low `bits` bits.
#[inline]
pub fn mask(bits: u32) -> Word {
    MASKS[bits as usize]
}

#[inline]
pub fn sign_bit(width: u32) -> Word {
    mask(width) ^ mask(width - 1)
}

/// An integer of 1 to [`MAX_WIDTH`] bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int {
    pub word: Word,
    pub width: u32,
}

impl Int {
    #[inline]
    pub fn new(word: Word, width: u32) -> Int {
        Int { word: word & mask(width), width }
    }

    #[inline]
    pub fn small(value: i64, width: u32) -> Int {
        let fill = (value >> 63) as u64;
        Int::new(Word::from_limbs([value as u64, fill, fill, fill]), width)
    }

    /// Reads decimal or `0x` digits, with an optional minus sign. `None` if they do not fit.
    pub fn parse(text: &str, width: u32) -> Option<Int> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let size: Word = digits.starts_with(|c: char| c.is_ascii_digit()).then(|| digits.parse().ok())??;
        match text.starts_with('-') {
            true => (size <= sign_bit(width)).then(|| Int::new(size.wrapping_neg(), width)),
            false => (size <= mask(width)).then(|| Int::new(size, width)),
        }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.word != Word::ZERO
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.word.bit(self.width as usize - 1)
    }

    /// The value sign-extended to a whole word.
    #[inline]
    pub fn extended(self) -> Word {
        if self.is_negative() { self.word | !mask(self.width) } else { self.word }
    }

    /// The value as a number of bits, at most `limit`.
    #[inline]
    pub fn amount(self, limit: u32) -> u32 {
        self.word.saturating_to::<u32>().min(limit)
    }
}

/// As LLVM prints it: signed, and one bit as `true` or `false`.
impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.width, self.is_negative()) {
            (1, set) => write!(f, "{set}"),
            (_, true) => write!(f, "-{}", self.extended().wrapping_neg()),
            (_, false) => write!(f, "{}", self.word),
        }
    }
}

/// The algebra of plain numbers.
pub struct Concrete;

impl Algebra for Concrete {
    type Value = Int;
    type Width = u32;

    fn bit_width(&self) -> u32 {
        1
    }

    fn width(&self, value: Int) -> u32 {
        value.width
    }

    fn small(&mut self, value: i64, width: u32) -> Int {
        Int::small(value, width)
    }

    fn count(&mut self, count: u32, width: u32) -> Int {
        Int::small(count.into(), width)
    }

    fn signed_min(&mut self, width: u32) -> Int {
        Int::new(sign_bit(width), width)
    }

    #[inline]
    fn basic(&mut self, op: Basic, a: Int, b: Int) -> Int {
        let (x, y) = (a.word, b.word);
        let word = match op {
            Basic::Add => x.wrapping_add(y),
            Basic::Sub => x.wrapping_sub(y),
            Basic::Mul => x.wrapping_mul(y),
            Basic::UDiv => x.checked_div(y).unwrap_or(Word::MAX),
            Basic::URem => x.checked_rem(y).unwrap_or(x),
            Basic::Shl => x << b.amount(a.width),
            Basic::LShr => x >> b.amount(a.width),
            Basic::AShr => a.extended().arithmetic_shr(b.amount(a.width - 1) as usize),
            Basic::And => x & y,
            Basic::Or => x | y,
            Basic::Xor => x ^ y,
        };
        Int::new(word, a.width)
    }

    #[inline]
    fn relate(&mut self, relation: Relation, a: Int, b: Int) -> Int {
        self.truth(match relation {
            Relation::Eq => a.word == b.word,
            Relation::Ult => a.word < b.word,
            Relation::Slt => a.word ^ sign_bit(a.width) < b.word ^ sign_bit(a.width),
        })
    }

    fn unary(&mut self, op: Unary, a: Int) -> Int {
        let unused = MAX_WIDTH - a.width;
        let word = match op {
            Unary::Ctpop => Word::from(a.word.count_ones()),
            Unary::Ctlz => Word::from(a.word.leading_zeros() as u32 - unused),
            Unary::Cttz => Word::from((a.word.trailing_zeros() as u32).min(a.width)),
            Unary::Bswap => Word::from_be_bytes(a.word.to_le_bytes::<32>()) >> unused,
            Unary::BitReverse => a.word.reverse_bits() >> unused,
        };
        Int::new(word, a.width)
    }

    fn choose(&mut self, condition: Int, a: Int, b: Int) -> Int {
        if condition.is_true() { a } else { b }
    }

    fn resize(&mut self, value: Int, width: u32, signed: bool) -> Int {
        Int::new(if signed { value.extended() } else { value.word }, width)
    }

    fn bits(&self, width: u32) -> u32 {
        width
    }

    fn ieee(&mut self, op: Ieee, width: u32, a: Int, b: Int) -> Int {
        Int::new(Word::from(op.evaluate(width, [a.word.to(), b.word.to()], a.width)), width)
    }

    fn product_overflows(&mut self, a: Int, b: Int, signed: bool) -> Int {
        let size = |n: Int| if signed && n.is_negative() { n.extended().wrapping_neg() } else { n.word };
        let limit = match (signed, a.is_negative() != b.is_negative()) {
            (false, _) => mask(a.width),
            (true, true) => sign_bit(a.width),
            (true, false) => mask(a.width - 1),
        };
        self.truth(size(a).checked_mul(size(b)).is_none_or(|product| product > limit))
    }
}
