//! Facts about a result from facts about its operands.

use super::Facts;
use crate::term::{Algebra, Concrete, Int, Op, Unary, Word, mask, meaning, sign_bit};

/// Facts about `op` as a total function, whatever its flags.
pub fn transfer(op: Op, width: u32, args: &[&Facts]) -> Facts {
    if args.iter().all(|arg| arg.constant().is_some()) {
        let values: smallvec::SmallVec<[Int; 3]> = args.iter().filter_map(|arg| arg.constant()).collect();
        return Facts::exactly(meaning::value(&mut Concrete, op, width, &values));
    }
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let any = Facts::any(width);
    let loose = match op {
        Op::ZExt => any.with_bits(a.zeros | !mask(a.width), a.ones).with_range(a.umin, a.umax),
        Op::SExt => {
            let extend = |word| Int::new(word, a.width).extended();
            let signed = any.with_range(a.smin().extended(), a.smax().extended());
            signed.with_bits(extend(a.zeros), extend(a.ones)).with_range(extend(a.umin), extend(a.umax))
        }
        Op::Trunc => a.ranges().into_iter().fold(any.with_bits(a.zeros, a.ones), |facts, (low, high)| {
            let short = high.wrapping_sub(low) & mask(a.width) <= mask(width);
            if short { facts.with_range(low, high) } else { facts }
        }),
        Op::Add => sum(a, b, false),
        Op::Sub => sum(a, &complement(b), true),
        Op::Mul => product(a, b),
        Op::UDiv if b.umin != Word::ZERO => any.with_range(a.umin / b.umax.max(b.umin), a.umax / b.umin),
        Op::URem => remainder(a, b),
        Op::SDiv | Op::SRem if a.is_nonnegative() && b.is_nonnegative() => {
            return transfer(if op == Op::SDiv { Op::UDiv } else { Op::URem }, width, args);
        }
        Op::SDiv if !b.contains(Word::ZERO) => {
            let grows = b.contains(mask(width));
            any.with_signed_bits(a.signed_bits() + u32::from(grows))
        }
        Op::SRem if a.is_nonnegative() => any.with_range(Word::ZERO, a.umax),
        Op::SRem if b.contains(Word::ZERO) => any.with_signed_bits(a.signed_bits()),
        Op::SRem => any.with_signed_bits(a.signed_bits().min(b.signed_bits())),
        Op::UDiv | Op::SDiv => any,
        Op::Shl | Op::LShr | Op::AShr => shift(op, a, b),
        Op::And => logic(a, b).with_bits(a.zeros | b.zeros, a.ones & b.ones).with_range(Word::ZERO, a.umax.min(b.umax)),
        Op::Or => logic(a, b).with_bits(a.zeros & b.zeros, a.ones | b.ones).with_range(a.umin.max(b.umin), Word::MAX),
        Op::Xor if b.ones == mask(width) => complement(a),
        Op::Xor if a.ones == mask(width) => complement(b),
        Op::Xor => {
            logic(a, b).with_bits((a.zeros & b.zeros) | (a.ones & b.ones), (a.zeros & b.ones) | (a.ones & b.zeros))
        }
        Op::Eq => return decided(false, disjoint(a, b)),
        Op::Ne => return decided(disjoint(a, b), false),
        Op::Ult | Op::USubOverflow => return decided(a.umax < b.umin, a.umin >= b.umax),
        Op::Ule => return decided(a.umax <= b.umin, a.umin > b.umax),
        Op::Slt => return decided(a.biased_max < b.biased_min, a.biased_min >= b.biased_max),
        Op::Sle => return decided(a.biased_max <= b.biased_min, a.biased_min > b.biased_max),
        Op::Select => match a.constant() {
            Some(condition) => *args[if condition.is_true() { 1 } else { 2 }],
            None => b.join(args[2]),
        },
        Op::Freeze => *a,
        Op::UMin => Facts { umax: a.umax.min(b.umax), ..a.join(b) },
        Op::UMax => Facts { umin: a.umin.max(b.umin), ..a.join(b) },
        Op::SMin => Facts { biased_max: a.biased_max.min(b.biased_max), ..a.join(b) },
        Op::SMax => Facts { biased_min: a.biased_min.max(b.biased_min), ..a.join(b) },
        Op::Abs => {
            let size = |n: Int| eval(Op::Abs, width, &[n]).word;
            let least = Word::from(a.umin != Word::ZERO);
            any.with_bits(mask(a.trailing_zeros()), Word::ZERO).with_range(least, size(a.smin()).max(size(a.smax())))
        }
        Op::Ctpop => counts(width, a.ones.count_ones().max((a.umin != Word::ZERO).into()), a.possible().count_ones()),
        Op::Ctlz => counts(width, width as usize - a.umax.bit_len(), width as usize - a.umin.bit_len()),
        Op::Cttz => {
            let top = if a.umin == Word::ZERO { width as usize } else { a.umax.bit_len().max(1) - 1 };
            counts(width, a.trailing_zeros() as usize, a.ones.trailing_zeros().min(top))
        }
        Op::Bswap | Op::BitReverse => {
            let unary = if op == Op::Bswap { Unary::Bswap } else { Unary::BitReverse };
            let moved = |word| Concrete.unary(unary, Int::new(word, width)).word;
            any.with_bits(moved(a.zeros), moved(a.ones))
        }
        Op::Fshl | Op::Fshr => args[2].constant().map_or(any, |by| {
            let moved = |high, low| eval(op, width, &[Int::new(high, width), Int::new(low, width), by]).word;
            any.with_bits(moved(a.zeros, b.zeros), moved(a.ones, b.ones))
        }),
        Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat | Op::UCmp | Op::SCmp => {
            let [low, high] = extremes(op, a, b).map(|pair| eval(op, width, &pair).word);
            any.with_range(low, high)
        }
        Op::UAddOverflow | Op::UMulOverflow => {
            let [least, most] = extremes(op, a, b).map(|pair| eval(op, 1, &pair).is_true());
            return decided(least, !most);
        }
        Op::SAddOverflow | Op::SSubOverflow | Op::SMulOverflow => {
            return decided(false, !corners(a, b).iter().any(|pair| eval(op, 1, pair).is_true()));
        }
    };
    loose.tightened()
}

fn eval(op: Op, width: u32, args: &[Int]) -> Int {
    meaning::value(&mut Concrete, op, width, args)
}

fn decided(always: bool, never: bool) -> Facts {
    if always || never { Facts::truth(always) } else { Facts::any(1) }
}

fn disjoint(a: &Facts, b: &Facts) -> bool {
    (a.zeros & b.ones) | (a.ones & b.zeros) != Word::ZERO
        || a.umax.min(b.umax) < a.umin.max(b.umin)
        || a.biased_max.min(b.biased_max) < a.biased_min.max(b.biased_min)
}

fn counts(width: u32, least: usize, most: usize) -> Facts {
    Facts::any(width).with_range(Word::from(least), Word::from(most.max(least)))
}

/// Bitwise operators keep the sign bits that both operands have.
fn logic(a: &Facts, b: &Facts) -> Facts {
    Facts::any(a.width).with_signed_bits(a.signed_bits().max(b.signed_bits()))
}

fn complement(a: &Facts) -> Facts {
    let all = mask(a.width);
    Facts {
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
fn extremes(op: Op, a: &Facts, b: &Facts) -> [[Int; 2]; 2] {
    let signed = matches!(op, Op::SAddSat | Op::SSubSat | Op::SCmp);
    let ends = |f: &Facts| if signed { [f.smin(), f.smax()] } else { [f.umin, f.umax].map(|w| Int::new(w, f.width)) };
    let ([a_low, a_high], [b_low, b_high]) = (ends(a), ends(b));
    match op {
        Op::USubSat | Op::SSubSat | Op::UCmp | Op::SCmp => [[a_low, b_high], [a_high, b_low]],
        _ => [[a_low, b_low], [a_high, b_high]],
    }
}

fn corners(a: &Facts, b: &Facts) -> [[Int; 2]; 4] {
    [[a.smin(), b.smin()], [a.smin(), b.smax()], [a.smax(), b.smin()], [a.smax(), b.smax()]]
}

/// `a + b + carry`. A carry into a bit is known where the least and the greatest sum agree on it.
fn sum(a: &Facts, b: &Facts, carry: bool) -> Facts {
    let (all, carry) = (mask(a.width), Word::from(carry));
    let add = |x: Word, y: Word| x.wrapping_add(y).wrapping_add(carry);
    let (least, most) = (add(a.ones, b.ones), add(a.possible(), b.possible()));
    let carries_known = (least ^ a.ones ^ b.ones) | !(most ^ a.possible() ^ b.possible());
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & carries_known;
    let mut facts = Facts::any(a.width).with_bits(!least & known, least & known);
    for ((a_low, a_high), (b_low, b_high)) in a.ranges().into_iter().zip(b.ranges()) {
        let (a_span, b_span) = (a_high.wrapping_sub(a_low) & all, b_high.wrapping_sub(b_low) & all);
        if a_span <= all ^ b_span {
            facts = facts.with_range(add(a_low, b_low), add(a_high, b_high));
        }
    }
    facts
}

fn product(a: &Facts, b: &Facts) -> Facts {
    let width = a.width;
    let known = |f: &Facts| (f.zeros | f.ones).trailing_ones() as u32;
    let exact = mask((known(a) + b.trailing_zeros()).min(known(b) + a.trailing_zeros()).min(width));
    let low = a.ones.wrapping_mul(b.ones);
    let mut facts = Facts::any(width).with_bits(!low & exact, low & exact);
    if let Some(most) = a.umax.checked_mul(b.umax).filter(|&most| most <= mask(width)) {
        facts = facts.with_range(a.umin.wrapping_mul(b.umin), most);
    }
    if a.signed_bits() + b.signed_bits() <= width + 1 && !corners(a, b).iter().any(overflows_signed) {
        let biased = corners(a, b).map(|pair| eval(Op::Mul, width, &pair).word ^ sign_bit(width));
        facts.biased_min = biased.into_iter().fold(facts.biased_max, Word::min).max(facts.biased_min);
        facts.biased_max = biased.into_iter().fold(Word::ZERO, Word::max).min(facts.biased_max);
    }
    facts
}

fn overflows_signed(pair: &[Int; 2]) -> bool {
    Concrete.product_overflows(pair[0], pair[1], true).is_true()
}

fn remainder(a: &Facts, b: &Facts) -> Facts {
    let most = if b.umin == Word::ZERO { a.umax } else { a.umax.min(b.umax.saturating_sub(Word::ONE)) };
    let kept = mask(b.trailing_zeros());
    Facts::any(a.width).with_bits(a.zeros & kept, a.ones & kept).with_range(Word::ZERO, most)
}

/// Up to this many amounts, a shift is the union of the shifts by each.
const MAX_AMOUNTS_TRIED: u32 = 8;

fn shift(op: Op, a: &Facts, by: &Facts) -> Facts {
    let (width, any) = (a.width, Facts::any(a.width));
    let [least, most] = [by.umin, by.umax].map(|word| Int::new(word, width).amount(width));
    if least <= most && most - least < MAX_AMOUNTS_TRIED {
        let possible = (least..=most).filter(|&n| n == width || by.contains(Word::from(n)));
        return possible.map(|n| shift_by(op, a, n).tightened()).reduce(|x, y| x.join(&y)).unwrap_or(any);
    }
    match op {
        Op::Shl => {
            let low = mask((a.trailing_zeros() + least).min(width));
            let facts = any.with_bits(low, Word::ZERO).with_signed_bits(a.signed_bits() + most);
            if a.unsigned_bits() + most <= width { facts.with_range(a.umin << least, a.umax << most) } else { facts }
        }
        Op::LShr => any.with_range(a.umin >> most, a.umax >> least),
        _ => {
            let [near, far] = [least, most].map(|n| shift_by(op, a, n).tightened());
            Facts {
                biased_min: near.biased_min.min(far.biased_min),
                biased_max: near.biased_max.max(far.biased_max),
                ..any
            }
        }
    }
}

fn shift_by(op: Op, a: &Facts, n: u32) -> Facts {
    let (width, any) = (a.width, Facts::any(a.width));
    match op {
        Op::Shl => {
            let mut facts = any.with_bits((a.zeros << n) | mask(n), a.ones << n);
            if a.unsigned_bits() + n <= width {
                facts = facts.with_range(a.umin << n, a.umax << n);
            }
            if a.signed_bits() + n <= width {
                facts = facts.with_range(a.smin().word << n, a.smax().word << n);
            }
            facts
        }
        Op::LShr => any.with_bits((a.zeros >> n) | !mask(width - n), a.ones >> n).with_range(a.umin >> n, a.umax >> n),
        _ => {
            let moved = |word| Int::new(word, width).extended().arithmetic_shr(n.min(width - 1) as usize);
            any.with_bits(moved(a.zeros), moved(a.ones)).with_range(moved(a.smin().word), moved(a.smax().word))
        }
    }
}
