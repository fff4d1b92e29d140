//! Which operator an instruction is. Trusted.

use std::sync::LazyLock;

use llvm_sys::core::*;
use llvm_sys::{
    LLVMFastMathFlags, LLVMIntPredicate as Predicate, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate,
};
use smallvec::SmallVec;

use super::ffi::{self, call};
use super::ir::{MAX_LANES, Val};
use crate::fragment::{Lane, Promise};
use crate::term::{Class, Flags, Op, Type, Word, lanes};

pub const CASTS: [(Opcode, Op); 11] = [
    (Opcode::LLVMZExt, Op::ZExt),
    (Opcode::LLVMSExt, Op::SExt),
    (Opcode::LLVMTrunc, Op::Trunc),
    (Opcode::LLVMSIToFP, Op::SIToFP),
    (Opcode::LLVMUIToFP, Op::UIToFP),
    (Opcode::LLVMFPToSI, Op::FPToSI),
    (Opcode::LLVMFPToUI, Op::FPToUI),
    (Opcode::LLVMFPExt, Op::FPExt),
    (Opcode::LLVMFPTrunc, Op::FPTrunc),
    (Opcode::LLVMBitCast, Op::Bitcast),
    (Opcode::LLVMBitCast, Op::Repack),
];
pub const OTHERS: [(Opcode, Op); 5] = [
    (Opcode::LLVMSelect, Op::Select),
    (Opcode::LLVMFNeg, Op::FNeg),
    (Opcode::LLVMExtractElement, Op::ExtractElement),
    (Opcode::LLVMInsertElement, Op::InsertElement),
    (Opcode::LLVMShuffleVector, Op::ShuffleVector),
];
pub const BINARY: [(Opcode, Op); 17] = [
    (Opcode::LLVMAdd, Op::Add),
    (Opcode::LLVMSub, Op::Sub),
    (Opcode::LLVMMul, Op::Mul),
    (Opcode::LLVMUDiv, Op::UDiv),
    (Opcode::LLVMSDiv, Op::SDiv),
    (Opcode::LLVMURem, Op::URem),
    (Opcode::LLVMSRem, Op::SRem),
    (Opcode::LLVMShl, Op::Shl),
    (Opcode::LLVMLShr, Op::LShr),
    (Opcode::LLVMAShr, Op::AShr),
    (Opcode::LLVMAnd, Op::And),
    (Opcode::LLVMOr, Op::Or),
    (Opcode::LLVMXor, Op::Xor),
    (Opcode::LLVMFAdd, Op::FAdd),
    (Opcode::LLVMFSub, Op::FSub),
    (Opcode::LLVMFMul, Op::FMul),
    (Opcode::LLVMFDiv, Op::FDiv),
];

/// With each, whether the operands are swapped.
pub(super) const PREDICATES: [(Predicate, Op, bool); 10] = [
    (Predicate::LLVMIntEQ, Op::Eq, false),
    (Predicate::LLVMIntNE, Op::Ne, false),
    (Predicate::LLVMIntULT, Op::Ult, false),
    (Predicate::LLVMIntULE, Op::Ule, false),
    (Predicate::LLVMIntSLT, Op::Slt, false),
    (Predicate::LLVMIntSLE, Op::Sle, false),
    (Predicate::LLVMIntUGT, Op::Ult, true),
    (Predicate::LLVMIntUGE, Op::Ule, true),
    (Predicate::LLVMIntSGT, Op::Slt, true),
    (Predicate::LLVMIntSGE, Op::Sle, true),
];

pub(super) const FLOAT_PREDICATES: [(RealPredicate, Op, bool); 14] = [
    (RealPredicate::LLVMRealOEQ, Op::FOeq, false),
    (RealPredicate::LLVMRealONE, Op::FOne, false),
    (RealPredicate::LLVMRealOLT, Op::FOlt, false),
    (RealPredicate::LLVMRealOLE, Op::FOle, false),
    (RealPredicate::LLVMRealORD, Op::FOrd, false),
    (RealPredicate::LLVMRealUEQ, Op::FUeq, false),
    (RealPredicate::LLVMRealUNE, Op::FUne, false),
    (RealPredicate::LLVMRealULT, Op::FUlt, false),
    (RealPredicate::LLVMRealULE, Op::FUle, false),
    (RealPredicate::LLVMRealUNO, Op::FUno, false),
    (RealPredicate::LLVMRealOGT, Op::FOlt, true),
    (RealPredicate::LLVMRealOGE, Op::FOle, true),
    (RealPredicate::LLVMRealUGT, Op::FUlt, true),
    (RealPredicate::LLVMRealUGE, Op::FUle, true),
];

pub(super) const FAST_MATH: [(LLVMFastMathFlags, Flags); 3] = [
    (llvm_sys::LLVMFastMathNoNaNs, Flags::NNAN),
    (llvm_sys::LLVMFastMathNoInfs, Flags::NINF),
    (llvm_sys::LLVMFastMathNoSignedZeros, Flags::NSZ),
];

pub(super) fn lookup(name: &str) -> u32 {
    call!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()))
}

/// The operators that are intrinsics, with LLVM's number for each.
pub static INTRINSICS: LazyLock<Vec<(u32, Op)>> = LazyLock::new(|| {
    Op::EVERY.iter().filter_map(|&op| Some((lookup(&format!("llvm.{}", op.intrinsic_name()?)), op))).collect()
});

/// A pure instruction.
pub struct Decoded {
    pub op: Op,
    pub flags: Flags,
    pub args: SmallVec<[Val; 3]>,
    /// A `range` attribute on a call's result.
    pub range: Option<Promise>,
}

impl Val {
    /// An instruction that works lane by lane. `None` for any other, and for what a fragment cannot hold.
    pub fn decode(self) -> Option<Decoded> {
        self.decode_any().filter(|decoded| !decoded.op.crosses_lanes())
    }

    /// `None` for what a fragment cannot hold.
    pub fn decode_any(self) -> Option<Decoded> {
        self.decode_for(false)
    }

    /// The same for a region, whose vectors may have any length, and which leaves out what only makes poison.
    pub fn decode_for_region(self) -> Option<Decoded> {
        self.decode_for(true)
    }

    fn decode_for(self, region: bool) -> Option<Decoded> {
        let (opcode, ty) = (self.opcode()?, self.ty().lifted()?);
        let width = ty.width();
        let plain = |op| Some(Decoded { op, flags: self.flags(op), args: self.operands().collect(), range: None });
        let compared = |op, swapped: bool| {
            let mut decoded = plain(op)?;
            decoded.args.rotate_left(swapped.into());
            Some(decoded)
        };
        let mut decoded = match opcode {
            Opcode::LLVMFreeze => plain(Op::Freeze)?,
            Opcode::LLVMICmp => {
                let predicate = call!(LLVMGetICmpPredicate(self.0));
                PREDICATES.iter().find(|known| known.0 == predicate).and_then(|known| compared(known.1, known.2))?
            }
            Opcode::LLVMFCmp => {
                let predicate = call!(LLVMGetFCmpPredicate(self.0));
                FLOAT_PREDICATES
                    .iter()
                    .find(|known| known.0 == predicate)
                    .and_then(|known| compared(known.1, known.2))?
            }
            Opcode::LLVMBitCast if self.operands().any(|from| from.ty().lane_count() != ty.lanes) => {
                // The order of the lanes within a wider one is that of the bytes in memory.
                if self.is_big_endian() {
                    return None;
                }
                plain(Op::Repack)?
            }
            Opcode::LLVMCall => self.decode_call(region).filter(|call| !call.op.is_overflow())?,
            Opcode::LLVMExtractValue => {
                let pair = self.operands().next()?;
                let op = pair.pair_operators()?[call!(*LLVMGetIndices(self.0)) as usize];
                Decoded { op, ..pair.decode_call(false)? }
            }
            _ => plain(BINARY.iter().chain(&CASTS).chain(&OTHERS).find(|known| known.0 == opcode)?.1)?,
        };
        if decoded.op.is_on_integers() && !ty.is_float() {
            return decoded.args.iter().all(|arg| arg.ty().width().is_some()).then_some(decoded);
        } else if decoded.op == Op::ShuffleVector {
            decoded.args.push(self.mask(ty));
        } else if decoded.op == Op::IsFpClass {
            let bits = self.ty().of(decoded.args[0].ty().lifted()?.reinterpreted(false));
            decoded.args[1] = bits.constant(&[Lane::Int(decoded.args[1].number()?)]);
        }
        let types = decoded.args.iter().map(|arg| arg.ty().lifted()).collect::<Option<SmallVec<[Type; 3]>>>()?;
        let has_floats = ty.is_float() || types.iter().any(|ty| ty.is_float());
        if has_floats && !self.has_plain_floats() {
            return None;
        }
        if decoded.op.crosses_lanes() {
            let has_place = !matches!(decoded.op, Op::ExtractElement | Op::InsertElement)
                || decoded.args[types.len() - 1].number().is_some();
            let is_short = types.iter().chain([&ty]).all(|ty| region || ty.lane_count() <= MAX_LANES as usize);
            return (has_place && is_short && lanes::accepts(decoded.op, ty, &types)).then_some(decoded);
        }
        decoded.flags = decoded.flags | self.fast_math(decoded.op, ty)?;
        let (widths, last) =
            (types.iter().map(|ty| ty.width()).collect::<SmallVec<[u32; 3]>>(), types[types.len() - 1]);
        let changes_kind = decoded.op != Op::Bitcast || last.is_float() != ty.is_float();
        (decoded.op.accepts(width, &widths) && changes_kind).then_some(decoded)
    }

    /// The mask of a `shufflevector` that gives a `ty`, as a constant.
    fn mask(self, ty: Type) -> Val {
        let place = |lane: u32| u32::try_from(call!(LLVMGetMaskValue(self.0, lane)));
        let lane = |lane: u32| place(lane).map_or(Lane::Poison, |place| Lane::Int(Word::from(place)));
        let lanes: Vec<Lane> = (0..call!(LLVMGetNumMaskElements(self.0))).map(lane).collect();
        self.ty().of(ty.with_width(32)).constant(&lanes)
    }

    /// `None` if the flags leave more open than the meaning of the operator does.
    fn fast_math(self, op: Op, ty: Type) -> Option<Flags> {
        if call!(LLVMCanValueUseFastMathFlags(self.0)) == 0 {
            return Some(Flags::NONE);
        }
        let set = call!(LLVMGetFastMathFlags(self.0));
        let flags = FAST_MATH.iter().filter(|known| set & known.0 != 0).fold(Flags::NONE, |all, known| all | known.1);
        let rounds = op == Op::FPTrunc || op.class() == Class::FloatArithmetic;
        let is_exact = !rounds || !call!(ffi::uncast_is_approximate(self.0));
        (is_exact && op.flags_for(ty.is_float()).contains(flags)).then_some(flags)
    }

    pub(super) fn is_saturating_conversion(self) -> bool {
        static IDS: LazyLock<[u32; 2]> = LazyLock::new(|| ["llvm.fptosi.sat", "llvm.fptoui.sat"].map(lookup));
        IDS.contains(&self.intrinsic())
    }

    /// A call whose attributes could make it poison in other ways is not modelled.
    fn decode_call(self, ignores_ranges: bool) -> Option<Decoded> {
        let id = Some(self.intrinsic()).filter(|&id| id != 0)?;
        let op = INTRINSICS.iter().find(|known| known.0 == id)?.1;
        let (mut args, result): (SmallVec<[Val; 3]>, _) = (self.operands().collect(), self.attributes(0));
        let is_plain = |index| matches!(self.attributes(index + 1), found if !found.has_others && (ignores_ranges || found.range.is_none()));
        if result.has_others || !(0..args.len()).all(is_plain) {
            return None;
        }
        let edge_is_poison = args.get(op.arity()).is_some_and(|flag| flag.number() != Some(Word::ZERO));
        args.truncate(op.arity());
        let flags = if edge_is_poison { Flags::EDGE_IS_POISON } else { Flags::NONE };
        Some(Decoded { op, flags, args, range: result.range })
    }

    pub(super) fn flags(self, op: Op) -> Flags {
        let is_set = |flag: &Flags| {
            0 != call!(match *flag {
                Flags::NUW => LLVMGetNUW(self.0),
                Flags::NSW => LLVMGetNSW(self.0),
                Flags::EXACT => LLVMGetExact(self.0),
                Flags::DISJOINT => LLVMGetIsDisjoint(self.0),
                Flags::NNEG => LLVMGetNNeg(self.0),
                Flags::SAMESIGN => LLVMGetICmpSameSign(self.0),
                _ => 0,
            })
        };
        op.allowed_flags().each().filter(is_set).fold(Flags::NONE, |all, flag| all | flag)
    }

    /// Whether floats are those of IEEE 754 in the function of this instruction.
    pub fn has_plain_floats(self) -> bool {
        self.is_instruction() && call!(ffi::uncast_has_plain_floats(self.0))
    }

    /// The condition, if this is a call of `llvm.assume`.
    pub fn assumed(self) -> Option<Val> {
        static ASSUME: LazyLock<u32> = LazyLock::new(|| lookup("llvm.assume"));
        if self.intrinsic() == *ASSUME { self.operands().next() } else { None }
    }

    /// Whether it is a `with.overflow` call.
    pub fn is_pair(self) -> bool {
        self.pair_operators().is_some()
    }

    /// The operators that give the two fields of a `with.overflow` call.
    pub fn pair_operators(self) -> Option<[Op; 2]> {
        let test = self.decode_call(false).filter(|call| call.op.is_overflow())?.op;
        let wraps = |op: &Op| [false, true].iter().any(|&signed| op.overflow(signed) == Some(test));
        Some([[Op::Add, Op::Sub, Op::Mul].into_iter().find(wraps)?, test])
    }
}
