//! The operators and their types.

use serde::{Deserialize, Serialize};

use super::{Flags, Format};

/// The widest integer that is converted to or from a float. Wider conversions pass through unchanged.
pub const MAX_CONVERTED_WIDTH: u32 = 64;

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
    /// Between an integer and a float, whose widths have nothing to do with each other.
    Convert,
    /// It crosses lanes, and its types are those of [`lanes::accepts`](super::lanes::accepts).
    Lanes,
}

macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $signature:ident,)*) => {
        /// A pure operator of LLVM IR, on integers or on floats.
        ///
        /// "Greater" comparisons are the "less" ones with their operands swapped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Op {
            /// Those on integers, those that cross lanes, and those on floats.
            pub(crate) const EVERY: &[Op] = &[$(Op::$variant),*];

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
    /// is a `bitcast` that changes the number of lanes.
    Repack "repack" 1 Lanes,
    /// has a constant index, as has `insertelement`.
    ExtractElement "extractelement" 2 Lanes,
    InsertElement "insertelement" 3 Lanes,
    /// has its mask as a third operand.
    ShuffleVector "shufflevector" 3 Lanes,
    ReduceAdd "vector.reduce.add" 1 Lanes,
    ReduceMul "vector.reduce.mul" 1 Lanes,
    ReduceAnd "vector.reduce.and" 1 Lanes,
    ReduceOr "vector.reduce.or" 1 Lanes,
    ReduceXor "vector.reduce.xor" 1 Lanes,
    ReduceUMin "vector.reduce.umin" 1 Lanes,
    ReduceUMax "vector.reduce.umax" 1 Lanes,
    ReduceSMin "vector.reduce.smin" 1 Lanes,
    ReduceSMax "vector.reduce.smax" 1 Lanes,
    /// goes from a float to the integer of its width, or back.
    Bitcast "bitcast" 1 Uniform,
    SIToFP "sitofp" 1 Convert,
    UIToFP "uitofp" 1 Convert,
    FPToSI "fptosi" 1 Convert,
    FPToUI "fptoui" 1 Convert,
    FPToSISat "fptosi.sat" 1 Convert,
    FPToUISat "fptoui.sat" 1 Convert,
    FPExt "fpext" 1 Widen,
    FPTrunc "fptrunc" 1 Narrow,
    FOeq "fcmp.oeq" 2 Test,
    FOne "fcmp.one" 2 Test,
    FOlt "fcmp.olt" 2 Test,
    FOle "fcmp.ole" 2 Test,
    FOrd "fcmp.ord" 2 Test,
    FUeq "fcmp.ueq" 2 Test,
    FUne "fcmp.une" 2 Test,
    FUlt "fcmp.ult" 2 Test,
    FUle "fcmp.ule" 2 Test,
    FUno "fcmp.uno" 2 Test,
    /// has its mask as a constant integer of the float's width.
    IsFpClass "is.fpclass" 2 Test,
    FNeg "fneg" 1 Uniform,
    FAbs "fabs" 1 Uniform,
    CopySign "copysign" 2 Uniform,
    FAdd "fadd" 2 Uniform,
    FSub "fsub" 2 Uniform,
    FMul "fmul" 2 Uniform,
    FDiv "fdiv" 2 Uniform,
    Minimum "minimum" 2 Uniform,
    Maximum "maximum" 2 Uniform,
    MinNum "minnum" 2 Uniform,
    MaxNum "maxnum" 2 Uniform,
    Sqrt "sqrt" 1 Uniform,
    Floor "floor" 1 Uniform,
    Ceil "ceil" 1 Uniform,
    /// is `llvm.trunc`.
    FTrunc "ftrunc" 1 Uniform,
    Round "round" 1 Uniform,
    RoundEven "roundeven" 1 Uniform,
    Rint "rint" 1 Uniform,
    NearbyInt "nearbyint" 1 Uniform,
}

impl Op {
    /// The operators that work on integers, lane by lane.
    pub(crate) const ALL: &[Op] = Op::EVERY.split_at(Op::Repack as usize).0;
    #[cfg(test)]
    pub(crate) const ON_FLOATS: &[Op] = Op::EVERY.split_at(Op::Bitcast as usize).1;

    pub(crate) fn crosses_lanes(self) -> bool {
        (Op::Repack..Op::Bitcast).contains(&self)
    }

    /// The operator by which a reduction joins its lanes.
    pub(crate) fn reduces(self) -> Option<Op> {
        use Op::*;
        [Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax].get((self as usize).checked_sub(ReduceAdd as usize)?).copied()
    }

    /// Whether it reads or gives a float.
    pub(crate) fn is_on_floats(self) -> bool {
        self >= Op::Bitcast
    }

    /// Whether it converts or reinterprets a float, or an integer as a float.
    pub(crate) fn is_conversion(self) -> bool {
        (Op::Bitcast..=Op::FPTrunc).contains(&self)
    }

    pub(crate) fn is_float_comparison(self) -> bool {
        (Op::FOeq..=Op::FUno).contains(&self)
    }

    /// Whether its operands are always floats.
    pub(crate) fn reads_float(self) -> bool {
        self >= Op::FPToSI
    }

    /// Whether its result is always a float.
    pub(crate) fn gives_float(self) -> bool {
        self >= Op::FNeg || matches!(self, Op::SIToFP | Op::UIToFP | Op::FPExt | Op::FPTrunc)
    }

    /// Whether its result can be a float, or an integer.
    pub(crate) fn can_give(self, float: bool) -> bool {
        matches!(self, Op::Select | Op::Freeze | Op::Bitcast) || self.gives_float() == float
    }

    /// Whether the operand at `position` is a float, given whether the result is.
    pub(crate) fn reads_float_at(self, position: usize, gives_float: bool) -> bool {
        match self {
            Op::Select => position > 0 && gives_float,
            Op::Freeze => gives_float,
            Op::Bitcast => !gives_float,
            Op::IsFpClass => position == 0,
            _ => self.reads_float(),
        }
    }

    /// Whether a NaN that it gives is one of several. The other operators only move bits, or never give a NaN.
    pub(crate) fn computes_nan(self) -> bool {
        self >= Op::FAdd || matches!(self, Op::FPExt | Op::FPTrunc)
    }

    /// Whether LLVM leaves it a choice among NaNs, or with these flags of the sign of a zero.
    pub(crate) fn chooses(self, flags: Flags) -> bool {
        self.computes_nan() || (flags.contains(Flags::NSZ) && !self.is_float_comparison())
    }

    /// If it is a call in IR, the name of the intrinsic without `llvm.`.
    pub(crate) fn intrinsic_name(self) -> Option<String> {
        let is_call = match self {
            Op::FTrunc => return Some("trunc".into()),
            Op::FPToSISat | Op::FPToUISat | Op::IsFpClass | Op::FAbs | Op::CopySign => true,
            _ => (Op::UMin..Op::Repack).contains(&self) || self.reduces().is_some() || self >= Op::Minimum,
        };
        is_call.then(|| self.name().replace(".overflow", ".with.overflow"))
    }

    /// Whether it is `zext`, `sext` or `trunc`.
    pub fn is_cast(self) -> bool {
        matches!(self, Op::ZExt | Op::SExt | Op::Trunc)
    }

    /// Whether it is a cast of integers, a conversion, or a `bitcast`.
    pub(crate) fn is_any_cast(self) -> bool {
        self.is_cast() || self.is_conversion() || self == Op::Repack
    }

    /// Whether it only widens or narrows, and so does nothing between equal widths.
    pub(crate) fn resizes(self) -> bool {
        matches!(self.signature(), Signature::Widen | Signature::Narrow)
    }

    /// The conversion that gives the nearest integer in range where this one gives poison.
    pub(crate) fn saturating(self) -> Option<Op> {
        match self {
            Op::FPToSI => Some(Op::FPToSISat),
            Op::FPToUI => Some(Op::FPToUISat),
            _ => None,
        }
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
        (Op::UAddOverflow..=Op::SMulOverflow).contains(&self)
    }

    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Eq | Ne | UMin | UMax | SMin | SMax | UAddSat | SAddSat)
            || matches!(self, UAddOverflow | SAddOverflow | UMulOverflow | SMulOverflow)
            || matches!(self, FAdd | FMul | Minimum | Maximum | MinNum | MaxNum)
            || matches!(self, FOeq | FOne | FOrd | FUeq | FUne | FUno)
    }

    /// Whether its text form names the result width, as in `(zext 32 x)`.
    pub(crate) fn names_width(self) -> bool {
        matches!(self.signature(), Signature::Widen | Signature::Narrow | Signature::ThreeWay | Signature::Convert)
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
            Op::FOlt => Some("fcmp.ogt"),
            Op::FOle => Some("fcmp.oge"),
            Op::FUlt => Some("fcmp.ugt"),
            Op::FUle => Some("fcmp.uge"),
            _ => None,
        }
    }

    /// The operator that `name` spells in a rule or an expression, and whether its operands are then swapped.
    pub(crate) fn spelled(name: &str) -> Option<(Op, bool)> {
        let swapped = || Op::EVERY.iter().copied().find(|op| op.swapped_name() == Some(name));
        Op::named(name)
            .filter(|op| !op.crosses_lanes())
            .map(|op| (op, false))
            .or_else(|| swapped().map(|op| (op, true)))
    }

    /// The flags that LLVM allows on it.
    pub(crate) fn allowed_flags(self) -> Flags {
        match self {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
            Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => Flags::EXACT,
            Op::Or => Flags::DISJOINT,
            Op::ZExt | Op::UIToFP => Flags::NNEG,
            // `nsz` on these two would leave more open than the sign of a zero result.
            Op::FDiv | Op::CopySign => Flags::NNAN | Flags::NINF,
            op if op >= Op::FPExt && op != Op::IsFpClass => Flags::FAST_MATH,
            Op::Abs | Op::Ctlz | Op::Cttz => Flags::EDGE_IS_POISON,
            op if op.is_comparison() => Flags::SAMESIGN,
            _ => Flags::NONE,
        }
    }

    /// The same where the result is known to be a float or not, on which the flags of a `select` depend.
    pub(crate) fn flags_for(self, gives_float: bool) -> Flags {
        if self == Op::Select && gives_float { Flags::FAST_MATH } else { self.allowed_flags() }
    }

    /// Whether operands of these widths can give a result of `width`.
    pub(crate) fn accepts(self, width: u32, operands: &[u32]) -> bool {
        let is_float = |width: &u32| Format::WIDTHS.contains(width);
        operands.len() == self.arity()
            && (!self.reads_float() || operands.iter().all(is_float))
            && (!(self.gives_float() || self == Op::Bitcast) || is_float(&width))
            && match self.signature() {
                Signature::Uniform => {
                    operands.iter().all(|&w| w == width) && (self != Op::Bswap || width.is_multiple_of(16))
                }
                Signature::Test => width == 1 && operands[0] == operands[1],
                Signature::Widen => width > operands[0],
                Signature::Narrow => width < operands[0],
                Signature::ThreeWay => width >= 2 && operands[0] == operands[1],
                Signature::Select => operands == [1, width, width],
                Signature::Lanes => false,
                Signature::Convert => width.max(operands[0]) <= MAX_CONVERTED_WIDTH,
            }
    }
}
