//! The table of the operators. Trusted.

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

/// What kind of work an operator does. Every test of a kind of operator reads this, and none its place in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Cast,
    /// Any work on integers that no other class names.
    Arithmetic,
    Division,
    Shift,
    Comparison,
    Overflow,
    /// Passes on an operand, which may be an integer or a float.
    Choice,
    /// Moves lanes, or their bits.
    Movement,
    /// Joins all lanes by this operator.
    Reduction(Op),
    /// From a float to its bits, or back.
    Reinterpretation,
    ToFloat,
    FromFloat,
    FloatCast,
    FloatComparison,
    FloatTest,
    /// Changes only the sign bit.
    FloatSign,
    FloatExtreme,
    /// Rounds its result.
    FloatArithmetic,
}

/// How IR spells an operator.
#[derive(PartialEq, Eq)]
enum Spelling {
    Opcode,
    Call,
}

/// A row has the variant, the name, the arity, the signature, the flags that LLVM allows, the spelling and the class.
macro_rules! operators {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $signature:ident [$($flag:ident)*]
       $spelling:ident $class:ident $(($joins:ident))?,)*) => {
        /// A pure operator of LLVM IR, on integers or on floats.
        ///
        /// "Greater" comparisons are the "less" ones with their operands swapped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Op {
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

            pub(crate) fn allowed_flags(self) -> Flags {
                match self { $(Op::$variant => Flags(0 $(| Flags::$flag.0)*)),* }
            }

            pub(crate) fn is_call(self) -> bool {
                Spelling::Call == match self { $(Op::$variant => Spelling::$spelling),* }
            }

            pub(crate) fn class(self) -> Class {
                match self { $(Op::$variant => Class::$class $((Op::$joins))?),* }
            }
        }
    };
}

operators! {
    ZExt "zext" 1 Widen [NNEG] Opcode Cast,
    SExt "sext" 1 Widen [] Opcode Cast,
    Trunc "trunc" 1 Narrow [NUW NSW] Opcode Cast,
    Add "add" 2 Uniform [NUW NSW] Opcode Arithmetic,
    Sub "sub" 2 Uniform [NUW NSW] Opcode Arithmetic,
    Mul "mul" 2 Uniform [NUW NSW] Opcode Arithmetic,
    UDiv "udiv" 2 Uniform [EXACT] Opcode Division,
    SDiv "sdiv" 2 Uniform [EXACT] Opcode Division,
    URem "urem" 2 Uniform [] Opcode Division,
    SRem "srem" 2 Uniform [] Opcode Division,
    Shl "shl" 2 Uniform [NUW NSW] Opcode Shift,
    LShr "lshr" 2 Uniform [EXACT] Opcode Shift,
    AShr "ashr" 2 Uniform [EXACT] Opcode Shift,
    And "and" 2 Uniform [] Opcode Arithmetic,
    Or "or" 2 Uniform [DISJOINT] Opcode Arithmetic,
    Xor "xor" 2 Uniform [] Opcode Arithmetic,
    Eq "eq" 2 Test [SAMESIGN] Opcode Comparison,
    Ne "ne" 2 Test [SAMESIGN] Opcode Comparison,
    Ult "ult" 2 Test [SAMESIGN] Opcode Comparison,
    Ule "ule" 2 Test [SAMESIGN] Opcode Comparison,
    Slt "slt" 2 Test [SAMESIGN] Opcode Comparison,
    Sle "sle" 2 Test [SAMESIGN] Opcode Comparison,
    Select "select" 3 Select [] Opcode Choice,
    Freeze "freeze" 1 Uniform [] Opcode Choice,
    UMin "umin" 2 Uniform [] Call Arithmetic,
    UMax "umax" 2 Uniform [] Call Arithmetic,
    SMin "smin" 2 Uniform [] Call Arithmetic,
    SMax "smax" 2 Uniform [] Call Arithmetic,
    Abs "abs" 1 Uniform [EDGE_IS_POISON] Call Arithmetic,
    Ctpop "ctpop" 1 Uniform [] Call Arithmetic,
    Ctlz "ctlz" 1 Uniform [EDGE_IS_POISON] Call Arithmetic,
    Cttz "cttz" 1 Uniform [EDGE_IS_POISON] Call Arithmetic,
    Bswap "bswap" 1 Uniform [] Call Arithmetic,
    BitReverse "bitreverse" 1 Uniform [] Call Arithmetic,
    Fshl "fshl" 3 Uniform [] Call Arithmetic,
    Fshr "fshr" 3 Uniform [] Call Arithmetic,
    UAddSat "uadd.sat" 2 Uniform [] Call Arithmetic,
    SAddSat "sadd.sat" 2 Uniform [] Call Arithmetic,
    USubSat "usub.sat" 2 Uniform [] Call Arithmetic,
    SSubSat "ssub.sat" 2 Uniform [] Call Arithmetic,
    UCmp "ucmp" 2 ThreeWay [] Call Arithmetic,
    SCmp "scmp" 2 ThreeWay [] Call Arithmetic,
    /// is the overflow bit of `llvm.uadd.with.overflow`; the next five are alike.
    UAddOverflow "uadd.overflow" 2 Test [] Call Overflow,
    SAddOverflow "sadd.overflow" 2 Test [] Call Overflow,
    USubOverflow "usub.overflow" 2 Test [] Call Overflow,
    SSubOverflow "ssub.overflow" 2 Test [] Call Overflow,
    UMulOverflow "umul.overflow" 2 Test [] Call Overflow,
    SMulOverflow "smul.overflow" 2 Test [] Call Overflow,
    /// is a `bitcast` that changes the number of lanes.
    Repack "repack" 1 Lanes [] Opcode Movement,
    /// has a constant index, as has `insertelement`.
    ExtractElement "extractelement" 2 Lanes [] Opcode Movement,
    InsertElement "insertelement" 3 Lanes [] Opcode Movement,
    /// has its mask as a third operand.
    ShuffleVector "shufflevector" 3 Lanes [] Opcode Movement,
    ReduceAdd "vector.reduce.add" 1 Lanes [] Call Reduction(Add),
    ReduceMul "vector.reduce.mul" 1 Lanes [] Call Reduction(Mul),
    ReduceAnd "vector.reduce.and" 1 Lanes [] Call Reduction(And),
    ReduceOr "vector.reduce.or" 1 Lanes [] Call Reduction(Or),
    ReduceXor "vector.reduce.xor" 1 Lanes [] Call Reduction(Xor),
    ReduceUMin "vector.reduce.umin" 1 Lanes [] Call Reduction(UMin),
    ReduceUMax "vector.reduce.umax" 1 Lanes [] Call Reduction(UMax),
    ReduceSMin "vector.reduce.smin" 1 Lanes [] Call Reduction(SMin),
    ReduceSMax "vector.reduce.smax" 1 Lanes [] Call Reduction(SMax),
    /// goes from a float to the integer of its width, or back.
    Bitcast "bitcast" 1 Uniform [] Opcode Reinterpretation,
    SIToFP "sitofp" 1 Convert [] Opcode ToFloat,
    UIToFP "uitofp" 1 Convert [NNEG] Opcode ToFloat,
    FPToSI "fptosi" 1 Convert [] Opcode FromFloat,
    FPToUI "fptoui" 1 Convert [] Opcode FromFloat,
    FPToSISat "fptosi.sat" 1 Convert [] Call FromFloat,
    FPToUISat "fptoui.sat" 1 Convert [] Call FromFloat,
    FPExt "fpext" 1 Widen [FAST_MATH] Opcode FloatCast,
    FPTrunc "fptrunc" 1 Narrow [FAST_MATH] Opcode FloatCast,
    FOeq "fcmp.oeq" 2 Test [FAST_MATH] Opcode FloatComparison,
    FOne "fcmp.one" 2 Test [FAST_MATH] Opcode FloatComparison,
    FOlt "fcmp.olt" 2 Test [FAST_MATH] Opcode FloatComparison,
    FOle "fcmp.ole" 2 Test [FAST_MATH] Opcode FloatComparison,
    FOrd "fcmp.ord" 2 Test [FAST_MATH] Opcode FloatComparison,
    FUeq "fcmp.ueq" 2 Test [FAST_MATH] Opcode FloatComparison,
    FUne "fcmp.une" 2 Test [FAST_MATH] Opcode FloatComparison,
    FUlt "fcmp.ult" 2 Test [FAST_MATH] Opcode FloatComparison,
    FUle "fcmp.ule" 2 Test [FAST_MATH] Opcode FloatComparison,
    FUno "fcmp.uno" 2 Test [FAST_MATH] Opcode FloatComparison,
    /// has its mask as a constant integer of the float's width.
    IsFpClass "is.fpclass" 2 Test [] Call FloatTest,
    FNeg "fneg" 1 Uniform [FAST_MATH] Opcode FloatSign,
    FAbs "fabs" 1 Uniform [FAST_MATH] Call FloatSign,
    // `nsz` on this and on `fdiv` would leave more open than the sign of a zero result.
    CopySign "copysign" 2 Uniform [NNAN NINF] Call FloatSign,
    FAdd "fadd" 2 Uniform [FAST_MATH] Opcode FloatArithmetic,
    FSub "fsub" 2 Uniform [FAST_MATH] Opcode FloatArithmetic,
    FMul "fmul" 2 Uniform [FAST_MATH] Opcode FloatArithmetic,
    FDiv "fdiv" 2 Uniform [NNAN NINF] Opcode FloatArithmetic,
    Minimum "minimum" 2 Uniform [FAST_MATH] Call FloatExtreme,
    Maximum "maximum" 2 Uniform [FAST_MATH] Call FloatExtreme,
    MinNum "minnum" 2 Uniform [FAST_MATH] Call FloatExtreme,
    MaxNum "maxnum" 2 Uniform [FAST_MATH] Call FloatExtreme,
    Sqrt "sqrt" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    Floor "floor" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    Ceil "ceil" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    /// is `llvm.trunc`.
    FTrunc "ftrunc" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    Round "round" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    RoundEven "roundeven" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    Rint "rint" 1 Uniform [FAST_MATH] Call FloatArithmetic,
    NearbyInt "nearbyint" 1 Uniform [FAST_MATH] Call FloatArithmetic,
}

impl Op {
    /// Whether it can work on integers lane by lane.
    pub(crate) fn is_on_integers(self) -> bool {
        use Class::*;
        matches!(self.class(), Cast | Arithmetic | Division | Shift | Comparison | Overflow | Choice)
    }

    pub(crate) fn crosses_lanes(self) -> bool {
        self.signature() == Signature::Lanes
    }

    /// The operator by which a reduction joins its lanes.
    pub(crate) fn reduces(self) -> Option<Op> {
        if let Class::Reduction(op) = self.class() { Some(op) } else { None }
    }

    /// Whether it always reads or gives a float.
    pub(crate) fn is_on_floats(self) -> bool {
        self.reads_float() || matches!(self.class(), Class::Reinterpretation | Class::ToFloat)
    }

    pub(crate) fn is_float_comparison(self) -> bool {
        self.class() == Class::FloatComparison
    }

    /// Whether its operands are always floats.
    pub(crate) fn reads_float(self) -> bool {
        use Class::*;
        self.computes_nan() || matches!(self.class(), FromFloat | FloatComparison | FloatTest | FloatSign)
    }

    /// Whether its result is always a float.
    pub(crate) fn gives_float(self) -> bool {
        self.computes_nan() || matches!(self.class(), Class::ToFloat | Class::FloatSign)
    }

    /// Whether its result can be a float, or an integer.
    pub(crate) fn can_give(self, float: bool) -> bool {
        matches!(self.class(), Class::Choice | Class::Reinterpretation) || self.gives_float() == float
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
        matches!(self.class(), Class::FloatCast | Class::FloatExtreme | Class::FloatArithmetic)
    }

    /// Whether LLVM leaves it a choice among NaNs, or with these flags of the sign of a zero.
    pub(crate) fn chooses(self, flags: Flags) -> bool {
        self.computes_nan() || (flags.contains(Flags::NSZ) && !self.is_float_comparison())
    }

    /// If it is a call in IR, the name of the intrinsic without `llvm.`.
    pub(crate) fn intrinsic_name(self) -> Option<String> {
        let name = if self == Op::FTrunc { "trunc" } else { self.name() };
        self.is_call().then(|| name.replace(".overflow", ".with.overflow"))
    }

    /// Whether it is `zext`, `sext` or `trunc`.
    pub fn is_cast(self) -> bool {
        self.class() == Class::Cast
    }

    /// Whether it divides, and so can have undefined behaviour.
    pub fn is_division(self) -> bool {
        self.class() == Class::Division
    }

    pub(crate) fn is_shift(self) -> bool {
        self.class() == Class::Shift
    }

    pub(crate) fn is_comparison(self) -> bool {
        self.class() == Class::Comparison
    }

    pub(crate) fn is_overflow(self) -> bool {
        self.class() == Class::Overflow
    }

    /// Whether its text form names the result width, as in `(zext 32 x)`.
    pub(crate) fn names_width(self) -> bool {
        matches!(self.signature(), Signature::Widen | Signature::Narrow | Signature::ThreeWay | Signature::Convert)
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

    /// The flags that LLVM allows on it. Those of a `select` depend on whether it gives a float.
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
