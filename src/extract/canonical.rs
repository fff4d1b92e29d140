//! The forms that LLVM prefers.

use super::Instruction;
use crate::fragment::{Fragment, Rewrite, Value, ValueId};
use crate::machine::Bits;
use crate::term::{Int, Op, Word};

/// Whether InstCombine would expand the instruction into several, or it takes several to spell.
pub fn turned_back(it: &Instruction) -> bool {
    match it.op {
        Op::UMin => it.is(0, 1) || it.is(1, 1),
        // Needs an `extractvalue` too.
        op if op.is_overflow() => true,
        // A comparison and an extension.
        Op::UDiv | Op::URem | Op::SDiv if it.is(0, 1) => true,
        Op::UDiv | Op::URem => it.constants[1].is_some_and(|divisor| divisor.is_negative()),
        Op::Eq | Op::Ule | Op::Sle | Op::Ult | Op::Slt => it.operand_width == 1,
        Op::Select if it.width == 1 => it.is(1, 0) || it.is(2, 1),
        Op::Select => it.is(1, 0) && (it.is(2, 1) || it.is(2, -1)),
        _ => false,
    }
}

/// Whether InstCombine would expand the instruction `id` because of what its operands are.
pub fn turned_back_in_context(fragment: &Fragment, rewrite: &Rewrite, id: ValueId) -> bool {
    let code = Code { fragment, rewrite };
    code.negated_condition(id).is_some_and(|condition| !code.is_free_to_negate(condition))
        || code.widens_clear_bit_to_mask(id)
}

/// The values of a fragment and of its rewrite.
struct Code<'a> {
    fragment: &'a Fragment,
    rewrite: &'a Rewrite,
}

impl Code<'_> {
    fn get(&self, id: ValueId) -> &Value {
        self.rewrite.get(self.fragment, id)
    }

    fn is(&self, id: ValueId, number: i64) -> bool {
        self.get(id).splat().is_some_and(|it| it == Int::small(number, it.width))
    }

    /// The operands of `id`, if it is `op` and nothing outside the fragment uses it.
    fn operands(&self, id: ValueId, op: Op) -> &[ValueId] {
        let value = self.get(id);
        if value.op() == Some(op) && !value.hints.kept { value.operands() } else { &[] }
    }

    fn is_free_to_negate(&self, condition: ValueId) -> bool {
        let value = self.get(condition);
        !value.hints.kept && value.op().is_some_and(Op::is_comparison)
    }

    /// InstCombine turns some choices into logic on their condition. This is that condition, if it then stands negated.
    fn negated_condition(&self, id: ValueId) -> Option<ValueId> {
        let value = self.get(id);
        match (value.op()?, value.operands()) {
            (Op::Select, &[condition, yes, no]) => {
                (self.is_widened_gate(yes, no) || self.is_unit_step(yes, no)).then_some(condition)
            }
            // `(select c, 0, x) == 7` becomes `!c && x == 7`.
            (op @ (Op::Eq | Op::Ne | Op::Ult | Op::Ule | Op::Slt | Op::Sle), &[left, right]) => {
                let test = |a: ValueId, b: ValueId| {
                    let [a, b] = [self.get(a).splat()?, self.get(b).splat()?];
                    Some(Word::evaluate(op, 1, [a.word, b.word, b.word], a.width) != Word::ZERO)
                };
                let (condition, results) = match (self.operands(left, Op::Select), self.operands(right, Op::Select)) {
                    (&[condition, yes, no], _) => (condition, [test(yes, right), test(no, right)]),
                    (_, &[condition, yes, no]) => (condition, [test(left, yes), test(left, no)]),
                    _ => return None,
                };
                matches!(results, [Some(false), None] | [None, Some(true)]).then_some(condition)
            }
            _ => None,
        }
    }

    /// `select c, 0, (zext b)` becomes `zext (!c && b)`.
    fn is_widened_gate(&self, yes: ValueId, no: ValueId) -> bool {
        let widens = |id: ValueId, op: Op| matches!(self.operands(id, op), &[bit] if self.get(bit).width() == 1);
        [(Op::ZExt, 1), (Op::SExt, -1)]
            .into_iter()
            .any(|(op, one)| (self.is(yes, 0) && widens(no, op)) || (widens(yes, op) && self.is(no, one)))
    }

    /// `select c, x, x + 1` becomes `x + zext !c`.
    fn is_unit_step(&self, yes: ValueId, no: ValueId) -> bool {
        let steps = |op| matches!(self.operands(no, op), &[x, by] if x == yes && (self.is(by, 1) || self.is(by, -1)));
        [Op::Add, Op::Sub, Op::Or, Op::Xor, Op::Shl, Op::LShr, Op::AShr].into_iter().any(steps)
    }

    /// `sext ((x & 4) == 0)` becomes `((x >> 2) & 1) - 1`, and then needs a cast if `x` has another width.
    fn widens_clear_bit_to_mask(&self, id: ValueId) -> bool {
        let &[test] = self.operands(id, Op::SExt) else { return false };
        let &[masked, zero] = self.operands(test, Op::Eq) else { return false };
        let &[_, mask] = self.operands(masked, Op::And) else { return false };
        self.is(zero, 0)
            && self.get(mask).splat().is_some_and(|mask| mask.word.is_power_of_two() && mask.word != Word::ONE)
            && self.get(masked).width() != self.get(id).width()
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
