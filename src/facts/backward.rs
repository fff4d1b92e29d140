//! Facts about operands from facts about their result.

use smallvec::SmallVec;

use super::{Facts, transfer};
use crate::term::{Int, Op, Word, mask, sign_bit};

/// What is known of each operand, given that the result of `op` is within `result`.
pub fn narrow_operands(op: Op, result: &Facts, args: &[&Facts]) -> SmallVec<[Facts; 3]> {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let (width, any) = (a.width, Facts::any(a.width));
    let holds = result.constant().map(Int::is_true);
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
        (Op::UAddOverflow, Some(false)) => [b, a].map(|other| Facts::range(width, Word::ZERO, !other.umin)),
        (Op::SAddOverflow, Some(false)) => [b, a].map(addable_to),
        (Op::UMulOverflow, Some(false)) => {
            [b, a].map(|other| Facts::range(width, Word::ZERO, mask(width) / other.umin.max(Word::ONE)))
        }
        (Op::ZExt | Op::SExt, _) => [transfer(Op::Trunc, width, &[result]); 2],
        (Op::Trunc, _) if a.unsigned_bits() <= result.width => [transfer(Op::ZExt, width, &[result]); 2],
        (Op::Trunc, _) if a.signed_bits() <= result.width => [transfer(Op::SExt, width, &[result]); 2],
        (Op::Trunc, _) => [Facts::bits(width, result.zeros, result.ones); 2],
        (Op::And, _) => [b, a].map(|other| {
            any.with_bits(result.zeros & other.ones, result.ones).with_range(result.umin, Word::MAX).tightened()
        }),
        (Op::Or, _) => [b, a].map(|other| {
            any.with_bits(result.zeros, result.ones & other.zeros).with_range(Word::ZERO, result.umax).tightened()
        }),
        (Op::Xor, _) => [b, a].map(|other| transfer(Op::Xor, width, &[result, other])),
        (Op::Add, _) => [b, a].map(|other| transfer(Op::Sub, width, &[result, other])),
        (Op::Sub, _) => [transfer(Op::Add, width, &[result, b]), transfer(Op::Sub, width, &[a, result])],
        (Op::Shl | Op::LShr | Op::AShr, _) => match b.constant().map(|by| by.amount(width)) {
            Some(by) if by < width => [unshifted(op, result, by), any],
            _ => [any; 2],
        },
        (Op::Select, _) => {
            let [first, second] = [args[1], args[2]].map(|arm| !arm.meet(result).is_empty());
            return match (first, second) {
                (true, false) => [Facts::truth(true), args[1].meet(result), *args[2]].into(),
                (false, true) => [Facts::truth(false), *args[1], args[2].meet(result)].into(),
                _ => args.iter().map(|&&arg| arg).collect(),
            };
        }
        _ => return args.iter().map(|&&arg| arg).collect(),
    };
    args.iter().zip(learned).map(|(arg, learned)| arg.meet(&learned)).collect()
}

/// `a`, given that it differs from `b`.
fn without(a: &Facts, b: &Facts) -> Facts {
    let Some(Int { word, width }) = b.constant() else { return *a };
    let differing = (a.zeros | a.ones) ^ mask(width);
    let mut facts = *a;
    if differing.is_power_of_two() && word & !differing == a.ones {
        facts = facts.with_bits(word & differing, !word & differing);
    }
    for (low, high) in a.ranges() {
        if low != high && word == low {
            facts = facts.with_range(low.wrapping_add(Word::ONE), high);
        } else if low != high && word == high {
            facts = facts.with_range(low, high.wrapping_sub(Word::ONE));
        }
    }
    facts
}

/// `a` and `b`, given that `a` is the smaller.
fn ordered(a: &Facts, b: &Facts, signed: bool, strict: bool) -> [Facts; 2] {
    let (width, gap) = (a.width, Word::from(strict));
    let first = if signed { sign_bit(width) } else { Word::ZERO };
    let ((least, _), (_, most)) = (a.ranges()[usize::from(signed)], b.ranges()[usize::from(signed)]);
    [Facts::range(width, first, most.wrapping_sub(gap)), Facts::range(width, least.wrapping_add(gap), !first)]
}

/// The values that some value of `other` can be added to without signed overflow.
fn addable_to(other: &Facts) -> Facts {
    let (width, minimum) = (other.width, sign_bit(other.width));
    match (other.is_nonnegative(), other.is_negative()) {
        (true, _) => Facts::range(width, minimum, (!minimum).wrapping_sub(other.smin().word)),
        (_, true) => Facts::range(width, minimum.wrapping_sub(other.smax().word), !minimum),
        _ => Facts::any(width),
    }
}

fn unshifted(op: Op, result: &Facts, by: u32) -> Facts {
    let width = result.width;
    if op == Op::Shl {
        return Facts::bits(width, result.zeros >> by, result.ones >> by);
    }
    let facts = Facts::any(width).with_bits(result.zeros << by, result.ones << by);
    let (low, high) = result.ranges()[usize::from(op == Op::AShr)];
    let needed = if op == Op::AShr { result.signed_bits() } else { result.unsigned_bits() };
    if needed + by <= width { facts.with_range(low << by, (high << by) | mask(by)) } else { facts }.tightened()
}
