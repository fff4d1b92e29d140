//! The forms that LLVM prefers.

use super::Instruction;
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::term::{Int, Op};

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

/// Whether `id` chooses between a widened boolean and a constant in such a way that InstCombine, which makes the
/// choice on one bit, has to negate the condition: `select c, 0, (zext b)` becomes `zext (!c && b)`.
pub fn needs_negation(fragment: &Fragment, rewrite: &Rewrite, id: ValueId) -> bool {
    let get = |id: ValueId| rewrite.get(fragment, id);
    let (Some(Op::Select), &[_, yes, no]) = (get(id).op(), get(id).operands()) else { return false };
    let is = |id: ValueId, number: i64| get(id).splat().is_some_and(|it| it == Int::small(number, it.width));
    let widens = |id: ValueId, op: Op| get(id).op() == Some(op) && get(get(id).operands()[0]).width() == 1;
    [(Op::ZExt, 1), (Op::SExt, -1)]
        .into_iter()
        .any(|(op, one)| (is(yes, 0) && widens(no, op)) || (widens(yes, op) && is(no, one)))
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
