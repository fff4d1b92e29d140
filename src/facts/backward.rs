//! Facts about operands from facts about their result.

use smallvec::SmallVec;

use super::{FactsIn, transfer};
use crate::machine::Bits;
use crate::term::Op;

/// What is known of each operand, given that the result of `op` is within `result`.
pub fn narrow_operands<W: Bits>(op: Op, result: &FactsIn<W>, args: &[&FactsIn<W>]) -> SmallVec<[FactsIn<W>; 3]> {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let (width, any) = (a.width, FactsIn::any(a.width));
    let holds = result.number().map(|number| number != W::ZERO);
    let learned = match (op, holds) {
        (Op::Eq, Some(true)) | (Op::Ne, Some(false)) => [*b, *a],
        (Op::Eq | Op::Ne, Some(_)) => [without(a, b), without(b, a)],
        (Op::Ult | Op::Ule | Op::Slt | Op::Sle | Op::USubOverflow, Some(holds)) => {
            let (signed, strict) = (matches!(op, Op::Slt | Op::Sle), !matches!(op, Op::Ule | Op::Sle));
            if holds {
                ordered(a, b, signed, strict)
            } else {
                let [b, a] = ordered(b, a, signed, !strict);
                [a, b]
            }
        }
        (Op::UAddOverflow, Some(false)) => [b, a].map(|other| FactsIn::range(width, W::ZERO, !other.umin)),
        (Op::SAddOverflow, Some(false)) => [b, a].map(addable_to),
        (Op::UMulOverflow, Some(false)) => {
            [b, a].map(|other| FactsIn::range(width, W::ZERO, W::mask(width).quotient(other.umin.max(W::ONE))))
        }
        (Op::ZExt | Op::SExt, _) => [transfer(Op::Trunc, width, &[result]); 2],
        (Op::Trunc, _) if a.unsigned_bits() <= result.width => [transfer(Op::ZExt, width, &[result]); 2],
        (Op::Trunc, _) if a.signed_bits() <= result.width => [transfer(Op::SExt, width, &[result]); 2],
        (Op::Trunc, _) => [FactsIn::bits(width, result.zeros, result.ones); 2],
        (Op::And, _) => [b, a].map(|other| {
            any.with_bits(result.zeros & other.ones, result.ones).with_range(result.umin, W::MAX).tightened()
        }),
        (Op::Or, _) => [b, a].map(|other| {
            any.with_bits(result.zeros, result.ones & other.zeros).with_range(W::ZERO, result.umax).tightened()
        }),
        (Op::Xor, _) => [b, a].map(|other| transfer(Op::Xor, width, &[result, other])),
        (Op::Add, _) => [b, a].map(|other| transfer(Op::Sub, width, &[result, other])),
        (Op::Sub, _) => [transfer(Op::Add, width, &[result, b]), transfer(Op::Sub, width, &[a, result])],
        (Op::Shl | Op::LShr | Op::AShr, _) => match b.number().map(|by| by.amount(width)) {
            Some(by) if by < width => [unshifted(op, result, by), any],
            _ => [any; 2],
        },
        (Op::Select, _) => {
            let [first, second] = [args[1], args[2]].map(|arm| !arm.meet(result).is_empty());
            return match (first, second) {
                (true, false) => [FactsIn::truth(true), args[1].meet(result), *args[2]].into(),
                (false, true) => [FactsIn::truth(false), *args[1], args[2].meet(result)].into(),
                _ => args.iter().map(|&&arg| arg).collect(),
            };
        }
        _ if op.is_on_floats() => super::floats::of_operands(op, result, a, b),
        _ => return args.iter().map(|&&arg| arg).collect(),
    };
    args.iter().zip(learned).map(|(arg, learned)| arg.meet(&learned)).collect()
}

/// `a`, given that it differs from `b`.
fn without<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> FactsIn<W> {
    let Some(word) = b.number() else { return *a };
    let unknown = (a.zeros | a.ones) ^ W::mask(a.width);
    let mut facts = *a;
    if unknown.population() == 1 && word & !unknown == a.ones {
        facts = facts.with_bits(word & unknown, !word & unknown);
    }
    for (low, high) in a.ranges() {
        if low != high && word == low {
            facts = facts.with_range(low.plus(W::ONE), high);
        } else if low != high && word == high {
            facts = facts.with_range(low, high.minus(W::ONE));
        }
    }
    facts
}

/// `a` and `b`, given that `a` is the smaller.
fn ordered<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>, signed: bool, strict: bool) -> [FactsIn<W>; 2] {
    let (width, gap) = (a.width, W::from_u64(strict.into()));
    let first = if signed { W::sign_bit(width) } else { W::ZERO };
    let ((least, _), (_, most)) = (a.ranges()[usize::from(signed)], b.ranges()[usize::from(signed)]);
    [FactsIn::range(width, first, most.minus(gap)), FactsIn::range(width, least.plus(gap), !first)]
}

/// The values that some value of `other` can be added to without signed overflow.
fn addable_to<W: Bits>(other: &FactsIn<W>) -> FactsIn<W> {
    let (width, minimum) = (other.width, W::sign_bit(other.width));
    match (other.is_nonnegative(), other.is_negative()) {
        (true, _) => FactsIn::range(width, minimum, (!minimum).minus(other.signed_range().0)),
        (_, true) => FactsIn::range(width, minimum.minus(other.signed_range().1), !minimum),
        _ => FactsIn::any(width),
    }
}

/// The operand of a shift by the constant `by`.
fn unshifted<W: Bits>(op: Op, result: &FactsIn<W>, by: u32) -> FactsIn<W> {
    let width = result.width;
    if op == Op::Shl {
        return FactsIn::bits(width, result.zeros.shifted_right(by), result.ones.shifted_right(by));
    }
    let facts = FactsIn::any(width).with_bits(result.zeros.shifted_left(by), result.ones.shifted_left(by));
    let (low, high) = result.ranges()[usize::from(op == Op::AShr)];
    let needed = if op == Op::AShr { result.signed_bits() } else { result.unsigned_bits() };
    if needed + by <= width {
        facts.with_range(low.shifted_left(by), high.shifted_left(by) | W::mask(by))
    } else {
        facts
    }
    .tightened()
}
