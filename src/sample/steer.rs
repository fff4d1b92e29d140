//! Changes one input so that a value comes out as wanted, which random inputs would seldom achieve.

use fastrand::Rng;

use super::{Point, Run};
use crate::fragment::{Fragment, ValueId};
use crate::term::{Algebra, Basic, Concrete, Int, Op, Unary, Word, mask};

/// Follows one chain of operands down from `id`, undoing each operator. It may well miss.
pub(super) fn steer(
    fragment: &Fragment,
    run: &Run,
    rng: &mut Rng,
    (mut id, mut wanted): (ValueId, Word),
    point: &mut Point,
) {
    while let Some(inst) = fragment[id].inst() {
        let is_open = |at: &usize| !fragment[inst.args[*at]].is_constant();
        let taken = (inst.op == Op::Select).then(|| 2 - usize::from(run.total(inst.args[0]).is_true()));
        let first_only = inst.op.is_shift() || inst.op.is_division();
        let start = taken.unwrap_or(if first_only { 0 } else { rng.usize(..inst.args.len()) });
        let Some(at) = (start..inst.args.len()).chain(0..start).find(is_open) else { return };
        let own = run.total(inst.args[at]);
        let other = run.total(inst.args[(at + 1) % inst.args.len()]);
        let (width, by) = (fragment[id].width(), other.amount(other.width - 1));
        wanted &= mask(width);
        wanted = match inst.op {
            Op::Select if at == 0 => Word::from(run.total(inst.args[1]).word == wanted),
            Op::Eq | Op::Ne if wanted.bit(0) == (inst.op == Op::Eq) => other.word,
            Op::Eq | Op::Ne if rng.bool() => other.word ^ (Word::ONE << rng.u32(..other.width)),
            Op::Eq | Op::Ne => other.word.wrapping_add(Int::small(if rng.bool() { 1 } else { -1 }, other.width).word),
            op if op.is_comparison() => {
                // The nearest number on the wanted side of the bound, or now and then one further in.
                let (holds, is_strict) = (wanted.bit(0), matches!(op, Op::Ult | Op::Slt));
                let further = if rng.u8(..3) == 0 { own.word >> rng.u32(1..=own.width) } else { Word::ZERO };
                let distance = Word::from(holds == is_strict).wrapping_add(further);
                if holds == (at == 0) { other.word.wrapping_sub(distance) } else { other.word.wrapping_add(distance) }
            }
            Op::Trunc => (own.word & !mask(width)) | wanted,
            Op::Add => wanted.wrapping_sub(other.word),
            Op::Sub if at == 0 => wanted.wrapping_add(other.word),
            Op::Sub => other.word.wrapping_sub(wanted),
            Op::Xor => wanted ^ other.word,
            Op::And => (own.word & !other.word) | (wanted & other.word) | wanted,
            Op::Or => ((own.word & other.word) | !other.word) & wanted,
            Op::Shl | Op::LShr | Op::AShr if at == 1 => Word::from(rng.u32(..width)),
            Op::Shl => (own.word & !mask(width - by)) | (wanted >> by),
            Op::LShr | Op::AShr => (own.word & mask(by)) | (wanted << by),
            Op::Mul => Concrete.basic(Basic::UDiv, Int::new(wanted, width), other).word,
            Op::UDiv | Op::SDiv => wanted.wrapping_mul(other.word),
            Op::Bswap => Concrete.unary(Unary::Bswap, Int::new(wanted, width)).word,
            _ => wanted,
        };
        id = inst.args[at];
    }
    if fragment[id].is_input() {
        let index = fragment.values[..id.index()].iter().filter(|value| value.is_input()).count();
        point.inputs[index] = Some(wanted & mask(fragment[id].width()));
    }
}
