//! The operators and their types.

use serde::{Deserialize, Serialize};

use super::Flags;

/// How an operator's result width follows from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// The result and every operand have one width.
    Uniform,
    /// Two operands of one width give one bit.
    Test,
    /// The result is wider than the operand.
    Widen,
    /// The result is narrower than the operand.
    Narrow,
    /// Two operands of one width give a result of at least two bits.
    ThreeWay,
    /// One bit chooses between two operands as wide as the result.
    Select,
}

macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $signature:ident,)*) => {
        /// A pure integer operator of LLVM IR.
        ///
        /// "Greater" comparisons are the "less" ones with their operands swapped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Op {
            pub(crate) const ALL: &[Op] = &[$(Op::$variant),*];

            /// The operator's name in rules and expressions.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name),* }
            }

            /// How many operands it takes.
            pub fn arity(self) -> usize {
                match self { $(Op::$variant => $arity),* }
            }

            pub(crate) fn signature(self) -> Signature {
                match self { $(Op::$variant => Signature::$signature),* }
            }

            pub(crate) fn named(name: &str) -> Option<Op> {
                match name { $($name => Some(Op::$variant),)* _ => None }
            }
        }
    };
}

operators! {
    ZExt "zext" 1 Widen,
    SExt "sext" 1 Widen,
    Trunc "trunc" 1 Narrow,
    Add "add" 2 Uniform,
    Sub "sub" 2 Uniform,
    Mul "mul" 2 Uniform,
    UDiv "udiv" 2 Uniform,
    SDiv "sdiv" 2 Uniform,
    URem "urem" 2 Uniform,
    SRem "srem" 2 Uniform,
    Shl "shl" 2 Uniform,
    LShr "lshr" 2 Uniform,
    AShr "ashr" 2 Uniform,
    And "and" 2 Uniform,
    Or "or" 2 Uniform,
    Xor "xor" 2 Uniform,
    Eq "eq" 2 Test,
    Ne "ne" 2 Test,
    Ult "ult" 2 Test,
    Ule "ule" 2 Test,
    Slt "slt" 2 Test,
    Sle "sle" 2 Test,
    Select "select" 3 Select,
    Freeze "freeze" 1 Uniform,
    UMin "umin" 2 Uniform,
    UMax "umax" 2 Uniform,
    SMin "smin" 2 Uniform,
    SMax "smax" 2 Uniform,
    Abs "abs" 1 Uniform,
    Ctpop "ctpop" 1 Uniform,
    Ctlz "ctlz" 1 Uniform,
    Cttz "cttz" 1 Uniform,
    Bswap "bswap" 1 Uniform,
    BitReverse "bitreverse" 1 Uniform,
    Fshl "fshl" 3 Uniform,
    Fshr "fshr" 3 Uniform,
    UAddSat "uadd.sat" 2 Uniform,
    SAddSat "sadd.sat" 2 Uniform,
    USubSat "usub.sat" 2 Uniform,
    SSubSat "ssub.sat" 2 Uniform,
    UCmp "ucmp" 2 ThreeWay,
    SCmp "scmp" 2 ThreeWay,
    /// is the overflow bit of `llvm.uadd.with.overflow`; the next five are alike.
    UAddOverflow "uadd.overflow" 2 Test,
    SAddOverflow "sadd.overflow" 2 Test,
    USubOverflow "usub.overflow" 2 Test,
    SSubOverflow "ssub.overflow" 2 Test,
    UMulOverflow "umul.overflow" 2 Test,
    SMulOverflow "smul.overflow" 2 Test,
}

impl Op {
    /// Whether it is `zext`, `sext` or `trunc`.
    pub fn is_cast(self) -> bool {
        matches!(self, Op::ZExt | Op::SExt | Op::Trunc)
    }

    /// Whether it divides, and so can have undefined behaviour.
    pub fn is_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::LShr | Op::AShr)
    }

    pub(crate) fn is_comparison(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Ult | Op::Ule | Op::Slt | Op::Sle)
    }

    pub(crate) fn is_overflow(self) -> bool {
        self.signature() == Signature::Test && !self.is_comparison()
    }

    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Eq | Ne | UMin | UMax | SMin | SMax | UAddSat | SAddSat)
            || matches!(self, UAddOverflow | SAddOverflow | UMulOverflow | SMulOverflow)
    }

    /// Whether its text form names the result width, as in `(zext 32 x)`.
    pub(crate) fn names_width(self) -> bool {
        matches!(self.signature(), Signature::Widen | Signature::Narrow | Signature::ThreeWay)
    }

    /// The right operand that leaves the left one as it is.
    pub(crate) fn neutral(self) -> Option<i64> {
        match self {
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr => Some(0),
            Op::Mul | Op::UDiv => Some(1),
            Op::And => Some(-1),
            _ => None,
        }
    }

    /// The operator that tells whether this one wraps.
    pub(crate) fn overflow(self, signed: bool) -> Option<Op> {
        let [unsigned_test, signed_test] = match self {
            Op::Add => [Op::UAddOverflow, Op::SAddOverflow],
            Op::Sub => [Op::USubOverflow, Op::SSubOverflow],
            Op::Mul => [Op::UMulOverflow, Op::SMulOverflow],
            _ => return None,
        };
        Some(if signed { signed_test } else { unsigned_test })
    }

    /// The name of an ordering comparison when its operands are swapped.
    pub(crate) fn swapped_name(self) -> Option<&'static str> {
        match self {
            Op::Ult => Some("ugt"),
            Op::Ule => Some("uge"),
            Op::Slt => Some("sgt"),
            Op::Sle => Some("sge"),
            _ => None,
        }
    }

    /// The operator that `name` spells, and whether its operands are then swapped.
    pub(crate) fn spelled(name: &str) -> Option<(Op, bool)> {
        let swapped = || [Op::Ult, Op::Ule, Op::Slt, Op::Sle].into_iter().find(|op| op.swapped_name() == Some(name));
        Op::named(name).map(|op| (op, false)).or_else(|| swapped().map(|op| (op, true)))
    }

    /// The flags that LLVM allows on it.
    pub(crate) fn allowed_flags(self) -> Flags {
        match self {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
            Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => Flags::EXACT,
            Op::Or => Flags::DISJOINT,
            Op::ZExt => Flags::NNEG,
            Op::Abs | Op::Ctlz | Op::Cttz => Flags::EDGE_IS_POISON,
            op if op.is_comparison() => Flags::SAMESIGN,
            _ => Flags::NONE,
        }
    }

    /// Whether operands of these widths can give a result of `width`.
    pub(crate) fn accepts(self, width: u32, operands: &[u32]) -> bool {
        operands.len() == self.arity()
            && match self.signature() {
                Signature::Uniform => {
                    operands.iter().all(|&w| w == width) && (self != Op::Bswap || width.is_multiple_of(16))
                }
                Signature::Test => width == 1 && operands[0] == operands[1],
                Signature::Widen => width > operands[0],
                Signature::Narrow => width < operands[0],
                Signature::ThreeWay => width >= 2 && operands[0] == operands[1],
                Signature::Select => operands == [1, width, width],
            }
    }
}
