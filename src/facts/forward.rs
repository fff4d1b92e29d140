//! Facts about a result from facts about its operands.

use super::FactsIn;
use crate::machine::Bits;
use crate::term::Op;

/// Facts about `op` as a total function, whatever its flags.
pub fn transfer<W: Bits>(op: Op, width: u32, args: &[&FactsIn<W>]) -> FactsIn<W> {
    let (a, b, last) = (args[0], args[args.len().min(2) - 1], args[args.len() - 1]);
    if let (Some(x), Some(y), Some(z)) = (a.number(), b.number(), last.number()) {
        return FactsIn::of_number(W::evaluate(op, width, [x, y, z], last.width), width);
    }
    let (any, all) = (FactsIn::any(width), W::mask(width));
    let result_of = |x: W, y: W| W::evaluate(op, width, [x, y, last.ones], last.width);
    let loose = match op {
        Op::ZExt => any.with_bits(a.zeros | !W::mask(a.width), a.ones).with_range(a.umin, a.umax),
        Op::SExt => {
            let (extend, (smin, smax)) = (|word: W| word.sign_extended(a.width), a.signed_range());
            let signed = any.with_range(extend(smin), extend(smax));
            signed.with_bits(extend(a.zeros), extend(a.ones)).with_range(extend(a.umin), extend(a.umax))
        }
        Op::Trunc => a.ranges().into_iter().fold(any.with_bits(a.zeros, a.ones), |facts, (low, high)| {
            let is_short = high.minus(low) & W::mask(a.width) <= all;
            if is_short { facts.with_range(low, high) } else { facts }
        }),
        Op::Add => sum(a, b, false),
        Op::Sub => sum(a, &complement(b), true),
        Op::Mul => product(a, b),
        Op::UDiv if b.umin != W::ZERO => any.with_range(a.umin.quotient(b.umax.max(b.umin)), a.umax.quotient(b.umin)),
        Op::URem => remainder(a, b),
        Op::SDiv | Op::SRem if a.is_nonnegative() && b.is_nonnegative() => {
            return transfer(if op == Op::SDiv { Op::UDiv } else { Op::URem }, width, args);
        }
        // Only a division by -1 can need one more bit.
        Op::SDiv if !b.contains(W::ZERO) => any.with_signed_bits(a.signed_bits() + u32::from(b.contains(all))),
        Op::SRem if a.is_nonnegative() => any.with_range(W::ZERO, a.umax),
        Op::SRem if b.contains(W::ZERO) => any.with_signed_bits(a.signed_bits()),
        Op::SRem => any.with_signed_bits(a.signed_bits().min(b.signed_bits())),
        Op::UDiv | Op::SDiv => any,
        Op::Shl | Op::LShr | Op::AShr => shift(op, a, b),
        Op::And => logic(a, b).with_bits(a.zeros | b.zeros, a.ones & b.ones).with_range(W::ZERO, a.umax.min(b.umax)),
        Op::Or => logic(a, b).with_bits(a.zeros & b.zeros, a.ones | b.ones).with_range(a.umin.max(b.umin), W::MAX),
        Op::Xor if b.ones == all => complement(a),
        Op::Xor if a.ones == all => complement(b),
        Op::Xor => {
            logic(a, b).with_bits((a.zeros & b.zeros) | (a.ones & b.ones), (a.zeros & b.ones) | (a.ones & b.zeros))
        }
        Op::Eq => return decided(false, disjoint(a, b)),
        Op::Ne => return decided(disjoint(a, b), false),
        Op::Ult | Op::USubOverflow => return decided(a.umax < b.umin, a.umin >= b.umax),
        Op::Ule => return decided(a.umax <= b.umin, a.umin > b.umax),
        Op::Slt => return decided(a.biased_max < b.biased_min, a.biased_min >= b.biased_max),
        Op::Sle => return decided(a.biased_max <= b.biased_min, a.biased_min > b.biased_max),
        Op::Select => match a.number() {
            Some(condition) => *if condition == W::ZERO { last } else { b },
            None => b.join(last),
        },
        Op::Freeze => *a,
        Op::UMin => FactsIn { umax: a.umax.min(b.umax), ..a.join(b) },
        Op::UMax => FactsIn { umin: a.umin.max(b.umin), ..a.join(b) },
        Op::SMin => FactsIn { biased_max: a.biased_max.min(b.biased_max), ..a.join(b) },
        Op::SMax => FactsIn { biased_min: a.biased_min.max(b.biased_min), ..a.join(b) },
        Op::Abs => {
            let (least, (smin, smax)) = (W::from_u64((a.umin != W::ZERO).into()), a.signed_range());
            let most = result_of(smin, smin).max(result_of(smax, smax));
            any.with_bits(W::mask(a.trailing_zeros()), W::ZERO).with_range(least, most)
        }
        Op::Ctpop => counts(width, a.ones.population().max((a.umin != W::ZERO).into()), a.possible().population()),
        Op::Ctlz => counts(width, width - a.umax.length(), width - a.umin.length()),
        Op::Cttz => {
            let top = if a.umin == W::ZERO { width } else { a.umax.length().max(1) - 1 };
            counts(width, a.trailing_zeros(), a.ones.low_zeros().min(top))
        }
        Op::Fshl | Op::Fshr if last.number().is_none() => any,
        // These only move bits, so they move what is known of them in the same way.
        Op::Bswap | Op::BitReverse | Op::Fshl | Op::Fshr => {
            any.with_bits(result_of(a.zeros, b.zeros), result_of(a.ones, b.ones))
        }
        Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat | Op::UCmp | Op::SCmp => {
            let [low, high] = extremes(op, a, b).map(|(x, y)| result_of(x, y));
            any.with_range(low, high)
        }
        Op::UAddOverflow | Op::UMulOverflow => {
            let [least, most] = extremes(op, a, b).map(|(x, y)| result_of(x, y));
            return decided(least == W::ONE, most == W::ZERO);
        }
        Op::SAddOverflow | Op::SSubOverflow | Op::SMulOverflow => {
            return decided(false, corners(a, b).into_iter().all(|(x, y)| result_of(x, y) == W::ZERO));
        }
        _ => return super::floats::transfer(op, width, a, b),
    };
    loose.tightened()
}

/// The facts of a test that is known to hold `always`, or `never`, or neither.
#[inline]
fn decided<W: Bits>(always: bool, never: bool) -> FactsIn<W> {
    if always || never { FactsIn::truth(always) } else { FactsIn::any(1) }
}

/// Whether no number has both sets of facts.
fn disjoint<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> bool {
    (a.zeros & b.ones) | (a.ones & b.zeros) != W::ZERO
        || a.umax.min(b.umax) < a.umin.max(b.umin)
        || a.biased_max.min(b.biased_max) < a.biased_min.max(b.biased_min)
}

fn counts<W: Bits>(width: u32, least: u32, most: u32) -> FactsIn<W> {
    FactsIn::any(width).with_range(W::from_u64(least.into()), W::from_u64(most.max(least).into()))
}

/// Bitwise operators keep the copies of the sign that both operands have.
#[inline]
fn logic<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> FactsIn<W> {
    FactsIn::any(a.width).with_signed_bits(a.signed_bits().max(b.signed_bits()))
}

fn complement<W: Bits>(a: &FactsIn<W>) -> FactsIn<W> {
    let all = W::mask(a.width);
    FactsIn {
        width: a.width,
        zeros: a.ones,
        ones: a.zeros,
        umin: a.umax ^ all,
        umax: a.umin ^ all,
        biased_min: a.biased_max ^ all,
        biased_max: a.biased_min ^ all,
    }
}

/// The operands at which a monotone operator is least and greatest.
fn extremes<W: Bits>(op: Op, a: &FactsIn<W>, b: &FactsIn<W>) -> [(W, W); 2] {
    let order = usize::from(matches!(op, Op::SAddSat | Op::SSubSat | Op::SCmp));
    let ((a_low, a_high), (b_low, b_high)) = (a.ranges()[order], b.ranges()[order]);
    match op {
        Op::USubSat | Op::SSubSat | Op::UCmp | Op::SCmp => [(a_low, b_high), (a_high, b_low)],
        _ => [(a_low, b_low), (a_high, b_high)],
    }
}

/// Each end of one signed range with each end of the other.
fn corners<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> [(W, W); 4] {
    let ((a_low, a_high), (b_low, b_high)) = (a.signed_range(), b.signed_range());
    [(a_low, b_low), (a_low, b_high), (a_high, b_low), (a_high, b_high)]
}

/// `a + b + carry`. A carry into a bit is known where the least and the greatest sum agree on it.
fn sum<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>, carry: bool) -> FactsIn<W> {
    let (all, carry) = (W::mask(a.width), W::from_u64(carry.into()));
    let add = |x: W, y: W| x.plus(y).plus(carry);
    let (least, most) = (add(a.ones, b.ones), add(a.possible(), b.possible()));
    let carries_known = (least ^ a.ones ^ b.ones) | !(most ^ a.possible() ^ b.possible());
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & carries_known;
    let mut facts = FactsIn::any(a.width).with_bits(!least & known, least & known);
    for ((a_low, a_high), (b_low, b_high)) in a.ranges().into_iter().zip(b.ranges()) {
        let (a_span, b_span) = (a_high.minus(a_low) & all, b_high.minus(b_low) & all);
        if a_span <= all ^ b_span {
            facts = facts.with_range(add(a_low, b_low), add(a_high, b_high));
        }
    }
    facts
}

fn product<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> FactsIn<W> {
    let (width, all) = (a.width, W::mask(a.width));
    // The low bits of a product depend only on the low bits of its factors.
    let known = |facts: &FactsIn<W>| (!(facts.zeros | facts.ones)).low_zeros();
    let exact = W::mask((known(a) + b.trailing_zeros()).min(known(b) + a.trailing_zeros()).min(width));
    let low = a.ones.times(b.ones);
    let mut facts = FactsIn::any(width).with_bits(!low & exact, low & exact);
    if let Some(most) = a.umax.checked_times(b.umax).filter(|&most| most <= all) {
        facts = facts.with_range(a.umin.times(b.umin), most);
    }
    let overflows = |(x, y)| W::evaluate(Op::SMulOverflow, 1, [x, y, y], width) != W::ZERO;
    if a.signed_bits() + b.signed_bits() <= width + 1 && !corners(a, b).into_iter().any(overflows) {
        let biased = corners(a, b).map(|(x, y)| (x.times(y) & all) ^ W::sign_bit(width));
        facts.biased_min = biased.into_iter().fold(facts.biased_max, W::min).max(facts.biased_min);
        facts.biased_max = biased.into_iter().fold(W::ZERO, W::max).min(facts.biased_max);
    }
    facts
}

fn remainder<W: Bits>(a: &FactsIn<W>, b: &FactsIn<W>) -> FactsIn<W> {
    let most = if b.umin == W::ZERO { a.umax } else { a.umax.min(b.umax.minus(W::ONE)) };
    let kept = W::mask(b.trailing_zeros());
    FactsIn::any(a.width).with_bits(a.zeros & kept, a.ones & kept).with_range(W::ZERO, most)
}

/// Up to this many amounts, a shift is the union of the shifts by each. That covers any shift of a byte.
const MAX_AMOUNTS_TRIED: u32 = 8;

fn shift<W: Bits>(op: Op, a: &FactsIn<W>, by: &FactsIn<W>) -> FactsIn<W> {
    let (width, any) = (a.width, FactsIn::any(a.width));
    let (least, most) = (by.umin.amount(width), by.umax.amount(width));
    if least <= most && most - least < MAX_AMOUNTS_TRIED {
        let possible = (least..most + 1).filter(|&n| n == width || by.contains(W::from_u64(n.into())));
        return possible.map(|n| shift_by(op, a, n).tightened()).reduce(|x, y| x.join(&y)).unwrap_or(any);
    }
    match op {
        Op::Shl => {
            let low = W::mask((a.trailing_zeros() + least).min(width));
            let facts = any.with_bits(low, W::ZERO).with_signed_bits(a.signed_bits() + most);
            let loses_no_bit = a.unsigned_bits() + most <= width;
            if loses_no_bit { facts.with_range(a.umin.shifted_left(least), a.umax.shifted_left(most)) } else { facts }
        }
        Op::LShr => any.with_range(a.umin.shifted_right(most), a.umax.shifted_right(least)),
        _ => {
            let [near, far] = [least, most].map(|n| shift_by(op, a, n).tightened());
            FactsIn {
                biased_min: near.biased_min.min(far.biased_min),
                biased_max: near.biased_max.max(far.biased_max),
                ..any
            }
        }
    }
}

fn shift_by<W: Bits>(op: Op, a: &FactsIn<W>, n: u32) -> FactsIn<W> {
    let (width, any, (smin, smax)) = (a.width, FactsIn::any(a.width), a.signed_range());
    match op {
        Op::Shl => {
            let moved = |word: W| word.shifted_left(n);
            let mut facts = any.with_bits(moved(a.zeros) | W::mask(n), moved(a.ones));
            if a.unsigned_bits() + n <= width {
                facts = facts.with_range(moved(a.umin), moved(a.umax));
            }
            if a.signed_bits() + n <= width {
                facts = facts.with_range(moved(smin), moved(smax));
            }
            facts
        }
        Op::LShr => {
            let moved = |word: W| word.shifted_right(n);
            any.with_bits(moved(a.zeros) | !W::mask(width - n), moved(a.ones)).with_range(moved(a.umin), moved(a.umax))
        }
        _ => {
            let n = n.min(width - 1);
            let moved = |word: W| word.shifted_right(n).sign_extended(width - n);
            any.with_bits(moved(a.zeros), moved(a.ones)).with_range(moved(smin), moved(smax))
        }
    }
}
