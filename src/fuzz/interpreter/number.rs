//! Integers of up to 128 bits. They are several times faster than the 256-bit ones of `term`.

use crate::term::{Algebra, Basic, Ieee, Relation, Unary};

#[derive(Clone, Copy)]
pub struct Number {
    pub bits: u128,
    pub width: u32,
}

/// The low `width` bits.
pub fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

impl Number {
    pub fn new(bits: u128, width: u32) -> Number {
        Number { bits: bits & mask(width), width }
    }

    pub fn signed(self) -> i128 {
        (self.bits << (128 - self.width)) as i128 >> (128 - self.width)
    }
}

/// The algebra of [`Number`]s.
pub struct Native;

impl Algebra for Native {
    type Value = Number;
    type Width = u32;

    fn bit_width(&self) -> u32 {
        1
    }

    fn width(&self, value: Number) -> u32 {
        value.width
    }

    fn small(&mut self, value: i64, width: u32) -> Number {
        Number::new(value as u128, width)
    }

    fn count(&mut self, count: u32, width: u32) -> Number {
        Number::new(count.into(), width)
    }

    fn signed_min(&mut self, width: u32) -> Number {
        Number::new(1 << (width - 1), width)
    }

    fn basic(&mut self, op: Basic, a: Number, b: Number) -> Number {
        let (x, y, amount) = (a.bits, b.bits, b.bits.min(128) as u32);
        let bits = match op {
            Basic::Add => x.wrapping_add(y),
            Basic::Sub => x.wrapping_sub(y),
            Basic::Mul => x.wrapping_mul(y),
            Basic::UDiv => x.checked_div(y).unwrap_or(u128::MAX),
            Basic::URem => x.checked_rem(y).unwrap_or(x),
            Basic::Shl => x.unbounded_shl(amount),
            Basic::LShr => x.unbounded_shr(amount),
            Basic::AShr => a.signed().unbounded_shr(amount) as u128,
            Basic::And => x & y,
            Basic::Or => x | y,
            Basic::Xor => x ^ y,
        };
        Number::new(bits, a.width)
    }

    fn relate(&mut self, relation: Relation, a: Number, b: Number) -> Number {
        self.truth(match relation {
            Relation::Eq => a.bits == b.bits,
            Relation::Ult => a.bits < b.bits,
            Relation::Slt => a.signed() < b.signed(),
        })
    }

    fn unary(&mut self, op: Unary, a: Number) -> Number {
        let unused = 128 - a.width;
        let bits = match op {
            Unary::Ctpop => a.bits.count_ones().into(),
            Unary::Ctlz => (a.bits.leading_zeros() - unused).into(),
            Unary::Cttz => a.bits.trailing_zeros().min(a.width).into(),
            Unary::Bswap => a.bits.swap_bytes() >> unused,
            Unary::BitReverse => a.bits.reverse_bits() >> unused,
        };
        Number::new(bits, a.width)
    }

    fn choose(&mut self, condition: Number, a: Number, b: Number) -> Number {
        if condition.bits == 1 { a } else { b }
    }

    fn resize(&mut self, value: Number, width: u32, signed: bool) -> Number {
        Number::new(if signed { value.signed() as u128 } else { value.bits }, width)
    }

    fn bits(&self, width: u32) -> u32 {
        width
    }

    fn ieee(&mut self, op: Ieee, width: u32, a: Number, b: Number) -> Number {
        Number::new(op.evaluate(width, [a.bits as u64, b.bits as u64], a.width).into(), width)
    }

    fn product_overflows(&mut self, a: Number, b: Number, signed: bool) -> Number {
        let wrapped = self.basic(Basic::Mul, a, b);
        self.truth(match signed {
            true => a.signed().checked_mul(b.signed()) != Some(wrapped.signed()),
            false => a.bits.checked_mul(b.bits) != Some(wrapped.bits),
        })
    }
}
