//! The operators on many test vectors at once, each in a machine word.

use std::array::from_fn;

use crate::term::{Algebra, Basic, Ieee, Op, Relation, Unary, meaning};

/// The test vectors in a batch: enough to tell nearly all terms apart, and few enough that a set of them is a `u32`.
pub const LANES: usize = 32;

/// The results of one value of at most 64 bits on `N` test vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batch<const N: usize = LANES> {
    pub lanes: [u64; N],
    pub width: u32,
}

/// A load is cheaper than a shift that must treat 0 and 64 apart.
static ONES: [u64; 65] = {
    let (mut masks, mut bits) = ([0; 65], 1);
    while bits <= 64 {
        masks[bits] = u64::MAX >> (64 - bits);
        bits += 1;
    }
    masks
};

/// The number with the low `bits` bits set, of at most 64.
#[inline]
pub fn ones(bits: u32) -> u64 {
    ONES[bits as usize]
}

/// A value of `width` bits as a signed number.
#[inline]
pub fn signed(word: u64, width: u32) -> i64 {
    (word << (64 - width)) as i64 >> (64 - width)
}

impl<const N: usize> Batch<N> {
    #[inline(always)]
    pub fn new(width: u32, lane: impl Fn(usize) -> u64) -> Batch<N> {
        let all = ones(width);
        Batch { lanes: from_fn(|at| lane(at) & all), width }
    }

    #[inline(always)]
    pub fn splat(word: u64, width: u32) -> Batch<N> {
        Batch::new(width, |_| word)
    }

    #[inline(always)]
    fn zip(&self, other: &Batch<N>, width: u32, lane: impl Fn(u64, u64) -> u64) -> Batch<N> {
        Batch::new(width, |at| lane(self.lanes[at], other.lanes[at]))
    }
}

/// `op` as a total function, in every lane.
pub fn evaluate<const N: usize>(op: Op, width: u32, args: &[Batch<N>]) -> Batch<N> {
    meaning::value(&mut Machine, op, width, args)
}

/// One lane of an operator that is known where this is called.
#[inline(always)]
pub fn evaluate_lane(op: Op, width: u32, args: [u64; 2], operand_width: u32) -> u64 {
    let args = [Batch { lanes: [args[0]], width: operand_width }, Batch { lanes: [args[1]], width: operand_width }];
    meaning::inlined_value(&mut Machine, op, width, &args).lanes[0]
}

/// The algebra of batches.
pub struct Machine<const N: usize>;

impl<const N: usize> Algebra for Machine<N> {
    type Value = Batch<N>;
    type Width = u32;

    fn bit_width(&self) -> u32 {
        1
    }

    fn width(&self, value: Batch<N>) -> u32 {
        value.width
    }

    fn small(&mut self, value: i64, width: u32) -> Batch<N> {
        Batch::splat(value as u64, width)
    }

    fn count(&mut self, count: u32, width: u32) -> Batch<N> {
        Batch::splat(count.into(), width)
    }

    fn signed_min(&mut self, width: u32) -> Batch<N> {
        Batch::splat(1 << (width - 1), width)
    }

    #[inline(always)]
    fn basic(&mut self, op: Basic, a: Batch<N>, b: Batch<N>) -> Batch<N> {
        let width = a.width;
        match op {
            Basic::Add => a.zip(&b, width, u64::wrapping_add),
            Basic::Sub => a.zip(&b, width, u64::wrapping_sub),
            Basic::Mul => a.zip(&b, width, u64::wrapping_mul),
            Basic::UDiv => a.zip(&b, width, |x, y| x.checked_div(y).unwrap_or(u64::MAX)),
            Basic::URem => a.zip(&b, width, |x, y| x.checked_rem(y).unwrap_or(x)),
            Basic::Shl => a.zip(&b, width, |x, y| if y < 64 { x << y } else { 0 }),
            Basic::LShr => a.zip(&b, width, |x, y| if y < 64 { x >> y } else { 0 }),
            Basic::AShr => a.zip(&b, width, |x, y| (signed(x, width) >> y.min(63)) as u64),
            Basic::And => a.zip(&b, width, |x, y| x & y),
            Basic::Or => a.zip(&b, width, |x, y| x | y),
            Basic::Xor => a.zip(&b, width, |x, y| x ^ y),
        }
    }

    #[inline(always)]
    fn relate(&mut self, relation: Relation, a: Batch<N>, b: Batch<N>) -> Batch<N> {
        // A borrow out of the top bit needs no 64-bit comparison, which plain SSE2 lacks.
        let borrow = |x: u64, y: u64| ((!x & y) | (!(x ^ y) & x.wrapping_sub(y))) >> 63;
        let less = |x: u64, y: u64| if N == 1 { u64::from(x < y) } else { borrow(x, y) };
        let sign = 1 << (a.width - 1);
        match relation {
            Relation::Eq => a.zip(&b, 1, |x, y| less(x ^ y, 1)),
            Relation::Ult => a.zip(&b, 1, less),
            Relation::Slt => a.zip(&b, 1, |x, y| less(x ^ sign, y ^ sign)),
        }
    }

    #[inline]
    fn unary(&mut self, op: Unary, a: Batch<N>) -> Batch<N> {
        let (width, unused) = (a.width, 64 - a.width);
        Batch::new(width, |at| match op {
            Unary::Ctpop => a.lanes[at].count_ones().into(),
            Unary::Ctlz => (a.lanes[at].leading_zeros() - unused).into(),
            Unary::Cttz => a.lanes[at].trailing_zeros().min(width).into(),
            Unary::Bswap => a.lanes[at].swap_bytes() >> unused,
            Unary::BitReverse => a.lanes[at].reverse_bits() >> unused,
        })
    }

    #[inline(always)]
    fn choose(&mut self, condition: Batch<N>, a: Batch<N>, b: Batch<N>) -> Batch<N> {
        Batch::new(a.width, |at| b.lanes[at] ^ ((a.lanes[at] ^ b.lanes[at]) & condition.lanes[at].wrapping_neg()))
    }

    #[inline(always)]
    fn resize(&mut self, value: Batch<N>, width: u32, signed: bool) -> Batch<N> {
        let sign = u64::from(signed) << (value.width - 1);
        Batch::new(width, |at| (value.lanes[at] ^ sign).wrapping_sub(sign))
    }

    fn bits(&self, width: u32) -> u32 {
        width
    }

    fn ieee(&mut self, op: Ieee, width: u32, a: Batch<N>, b: Batch<N>) -> Batch<N> {
        a.zip(&b, width, |x, y| op.evaluate(width, [x, y], a.width))
    }

    fn product_overflows(&mut self, a: Batch<N>, b: Batch<N>, is_signed: bool) -> Batch<N> {
        let width = a.width;
        a.zip(&b, 1, |x, y| {
            let exact = i128::from(signed(x, width)) * i128::from(signed(y, width));
            let unsigned_overflows = (u128::from(x) * u128::from(y)) >> width != 0;
            u64::from(if is_signed { exact != i128::from(signed(exact as u64, width)) } else { unsigned_overflows })
        })
    }
}
