//! The forms that LLVM prefers.

use super::Instruction;
use crate::term::Op;

/// Whether InstCombine would expand the instruction into several, or it takes several to spell.
pub fn turned_back(it: &Instruction) -> bool {
    match it.op {
        Op::UMin => it.is(0, 1) || it.is(1, 1),
        // Needs an `extractvalue` too.
        op if op.is_overflow() => true,
        // A comparison and an extension.
        Op::UDiv => it.constants[1].is_some_and(|divisor| divisor.is_negative()),
        Op::Eq | Op::Ule | Op::Sle | Op::Ult | Op::Slt => it.operand_width == 1,
        Op::Select if it.width == 1 => it.is(1, 0) || it.is(2, 1),
        Op::Select => it.is(1, 0) && (it.is(2, 1) || it.is(2, -1)),
        _ => false,
    }
}

/// How far it is from the spelling that LLVM prefers, from 0 to 3. It only breaks ties.
pub fn uncanonical(it: &Instruction) -> u32 {
    let has_constant = it.is_constant(0) || it.is_constant(1);
    match it.op {
        Op::Ule | Op::Sle if has_constant => 3,
        Op::Ult if it.is(0, 0) || it.is(1, 1) => 2,
        Op::Eq | Op::Ne if has_constant && it.operand_width > 1 && !it.is(0, 0) && !it.is(1, 0) => 1,
        Op::Sub if it.is_constant(1) => 3,
        Op::Select if it.width == 1 || (it.is(2, 0) && (it.is(1, 1) || it.is(1, -1))) => 3,
        Op::Ne if it.operand_width == 1 => 3,
        Op::Add | Op::Sub | Op::Mul | Op::UMin | Op::UMax | Op::SMin | Op::SMax if it.width == 1 => 3,
        op if op.is_division() => 2 + u32::from(matches!(op, Op::SDiv | Op::SRem)),
        Op::Mul | Op::Fshr => 2,
        Op::SExt | Op::AShr | Op::Slt | Op::Sle | Op::SMin | Op::SMax | Op::Add | Op::Xor | Op::Select => 1,
        _ => 0,
    }
}
