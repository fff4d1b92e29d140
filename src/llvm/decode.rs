//! Which operator an instruction is. Trusted.

use std::sync::LazyLock;

use llvm_sys::core::*;
use llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
use smallvec::SmallVec;

use super::ffi::call;
use super::ir::Val;
use crate::fragment::Promise;
use crate::term::{Flags, Op, Word};

pub(super) const CASTS: [(Opcode, Op); 3] =
    [(Opcode::LLVMZExt, Op::ZExt), (Opcode::LLVMSExt, Op::SExt), (Opcode::LLVMTrunc, Op::Trunc)];
pub(super) const BINARY: [(Opcode, Op); 13] = [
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

fn lookup(name: &str) -> u32 {
    call!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()))
}

/// The operators that are intrinsics, with LLVM's number for each.
pub(super) static INTRINSICS: LazyLock<Vec<(u32, Op)>> = LazyLock::new(|| {
    let id = |op: Op| lookup(&format!("llvm.{}", op.name().replace(".overflow", ".with.overflow")));
    Op::ALL.iter().filter(|&&op| op >= Op::UMin).map(|&op| (id(op), op)).collect()
});

/// A pure integer instruction.
pub struct Decoded {
    pub op: Op,
    pub flags: Flags,
    pub width: u32,
    pub args: SmallVec<[Val; 3]>,
    /// A `range` attribute on a call's result.
    pub range: Option<Promise>,
}

impl Val {
    /// `None` for what a fragment cannot hold.
    pub fn decode(self) -> Option<Decoded> {
        let (opcode, width) = (self.opcode()?, self.ty().width()?);
        let plain =
            |op| Some(Decoded { op, flags: self.flags(op), width, args: self.operands().collect(), range: None });
        let decoded = match opcode {
            Opcode::LLVMSelect => plain(Op::Select)?,
            Opcode::LLVMFreeze => plain(Op::Freeze)?,
            Opcode::LLVMICmp => {
                let predicate = call!(LLVMGetICmpPredicate(self.0));
                let &(_, op, swapped) = PREDICATES.iter().find(|known| known.0 == predicate)?;
                let mut decoded = plain(op)?;
                decoded.args.rotate_left(swapped.into());
                decoded
            }
            Opcode::LLVMCall => self.decode_call(width).filter(|call| !call.op.is_overflow())?,
            Opcode::LLVMExtractValue => {
                let pair = self.operands().next()?;
                let test = pair.decode_call(width).filter(|call| call.op.is_overflow())?;
                let wraps = |op: &Op| [false, true].iter().any(|&signed| op.overflow(signed) == Some(test.op));
                let is_bit = call!(*LLVMGetIndices(self.0)) == 1;
                let op = if is_bit { test.op } else { [Op::Add, Op::Sub, Op::Mul].into_iter().find(wraps)? };
                Decoded { op, ..test }
            }
            _ => plain(CASTS.iter().chain(&BINARY).find(|known| known.0 == opcode)?.1)?,
        };
        decoded.args.iter().all(|arg| arg.ty().width().is_some()).then_some(decoded)
    }

    /// A call whose attributes could make it poison in other ways is not modelled.
    fn decode_call(self, width: u32) -> Option<Decoded> {
        let id = Some(self.intrinsic()).filter(|&id| id != 0)?;
        let op = INTRINSICS.iter().find(|known| known.0 == id)?.1;
        let (mut args, result): (SmallVec<[Val; 3]>, _) = (self.operands().collect(), self.attributes(0));
        let is_plain =
            |index| matches!(self.attributes(index + 1), found if !found.has_others && found.range.is_none());
        if result.has_others || !(0..args.len()).all(is_plain) {
            return None;
        }
        let edge_is_poison = args.get(op.arity()).is_some_and(|flag| flag.number() != Some(Word::ZERO));
        args.truncate(op.arity());
        let flags = if edge_is_poison { Flags::EDGE_IS_POISON } else { Flags::NONE };
        Some(Decoded { op, flags, width, args, range: result.range })
    }

    fn flags(self, op: Op) -> Flags {
        let is_set = |flag: &Flags| {
            0 != call!(match *flag {
                Flags::NUW => LLVMGetNUW(self.0),
                Flags::NSW => LLVMGetNSW(self.0),
                Flags::EXACT => LLVMGetExact(self.0),
                Flags::DISJOINT => LLVMGetIsDisjoint(self.0),
                Flags::NNEG => LLVMGetNNeg(self.0),
                _ => LLVMGetICmpSameSign(self.0),
            })
        };
        op.allowed_flags().each().filter(is_set).fold(Flags::NONE, |all, flag| all | flag)
    }

    /// The condition, if this is a call of `llvm.assume`.
    pub fn assumed(self) -> Option<Val> {
        static ASSUME: LazyLock<u32> = LazyLock::new(|| lookup("llvm.assume"));
        (self.intrinsic() == *ASSUME).then(|| self.operands().next())?
    }

    /// Whether it is a `with.overflow` call.
    pub fn is_pair(self) -> bool {
        self.decode_call(1).is_some_and(|call| call.op.is_overflow())
    }
}
