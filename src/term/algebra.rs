//! The few bit-vector operations in which every operator's meaning is written.

use super::Ieee;

/// Total operations on two values of one width, as SMT-LIB defines them: a shift by the width or
/// more leaves zeros or signs, `x / 0` is all ones and `x % 0` is `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basic {
    Add,
    Sub,
    Mul,
    UDiv,
    URem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
}

/// Tests of two values of one width. The result has one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Eq,
    Ult,
    Slt,
}

/// Operations that count or rearrange the bits of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Ctpop,
    Ctlz,
    Cttz,
    Bswap,
    BitReverse,
}

/// Bit-vectors: numbers, batches of numbers, solver terms, or solver terms of unknown width.
pub trait Algebra {
    type Value: Copy;
    type Width: Copy;

    fn bit_width(&self) -> Self::Width;
    fn width(&self, value: Self::Value) -> Self::Width;
    /// `value`, sign-extended or cut to `width`.
    fn small(&mut self, value: i64, width: Self::Width) -> Self::Value;
    /// The number `count`, cut to `width`.
    fn count(&mut self, count: Self::Width, width: Self::Width) -> Self::Value;
    /// The value with only its sign bit set.
    fn signed_min(&mut self, width: Self::Width) -> Self::Value;
    fn basic(&mut self, op: Basic, a: Self::Value, b: Self::Value) -> Self::Value;
    fn relate(&mut self, relation: Relation, a: Self::Value, b: Self::Value) -> Self::Value;
    fn unary(&mut self, op: Unary, a: Self::Value) -> Self::Value;
    fn choose(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `value`, cut to `width` or extended with zeros or signs.
    fn resize(&mut self, value: Self::Value, width: Self::Width, signed: bool) -> Self::Value;
    fn product_overflows(&mut self, a: Self::Value, b: Self::Value, signed: bool) -> Self::Value;
    /// A width as a number. Only the operators on floats ask, and their widths are never unknowns.
    fn bits(&self, width: Self::Width) -> u32;
    /// An operation of one operand gets it twice.
    fn ieee(&mut self, op: Ieee, width: Self::Width, a: Self::Value, b: Self::Value) -> Self::Value;

    fn truth(&mut self, holds: bool) -> Self::Value {
        self.small(holds.into(), self.bit_width())
    }

    fn like(&mut self, value: i64, other: Self::Value) -> Self::Value {
        self.small(value, self.width(other))
    }

    fn and(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        self.basic(Basic::And, a, b)
    }

    fn or(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        self.basic(Basic::Or, a, b)
    }

    fn xor(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        self.basic(Basic::Xor, a, b)
    }

    fn not(&mut self, a: Self::Value) -> Self::Value {
        let ones = self.like(-1, a);
        self.xor(a, ones)
    }

    fn eq(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        self.relate(Relation::Eq, a, b)
    }

    fn ne(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        let equal = self.eq(a, b);
        self.not(equal)
    }

    fn is(&mut self, a: Self::Value, value: i64) -> Self::Value {
        let value = self.like(value, a);
        self.eq(a, value)
    }

    fn is_negative(&mut self, a: Self::Value) -> Self::Value {
        let zero = self.like(0, a);
        self.relate(Relation::Slt, a, zero)
    }

    fn implies(&mut self, premise: Self::Value, conclusion: Self::Value) -> Self::Value {
        let unmet = self.not(premise);
        self.or(unmet, conclusion)
    }
}
