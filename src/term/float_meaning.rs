//! What the operators on floats mean. A float is carried as its bits. Trusted.
//!
//! An operator that computes a NaN gives [`Format::nan`] here. Which other NaNs it may give, and the sign of a zero
//! under `nsz`, are choices that `smt::choices` adds.

use super::{Algebra, Basic, Flags, Format, Ieee, Op, Relation, Rounding};

/// The operator as a total function. A conversion to an integer saturates where LLVM's is poison.
#[inline(never)]
pub(super) fn value<A: Algebra>(m: &mut A, op: Op, width: A::Width, a: A::Value, b: A::Value) -> A::Value {
    let operation = match op {
        Op::FAdd => Ieee::Add,
        Op::FSub => Ieee::Sub,
        Op::FMul => Ieee::Mul,
        Op::FDiv => Ieee::Div,
        Op::Sqrt => Ieee::Sqrt,
        Op::Floor => Ieee::Round(Rounding::Down),
        Op::Ceil => Ieee::Round(Rounding::Up),
        Op::FTrunc => Ieee::Round(Rounding::TowardZero),
        Op::Round => Ieee::Round(Rounding::HalfAway),
        Op::RoundEven | Op::Rint | Op::NearbyInt => Ieee::Round(Rounding::HalfEven),
        // On the right side of a rule these may change nothing.
        Op::FPExt | Op::FPTrunc if m.bits(width) == m.bits(m.width(a)) => return a,
        Op::FPExt | Op::FPTrunc => Ieee::Convert,
        Op::SIToFP | Op::UIToFP => Ieee::FromInt { signed: op == Op::SIToFP },
        Op::FPToSI | Op::FPToSISat => Ieee::ToInt { signed: true },
        Op::FPToUI | Op::FPToUISat => Ieee::ToInt { signed: false },
        Op::Bitcast => return a,
        Op::FNeg => {
            let sign = m.signed_min(width);
            return m.xor(a, sign);
        }
        Op::FAbs => return magnitude(m, a),
        Op::CopySign => {
            let (size, sign) = (magnitude(m, a), m.signed_min(width));
            let sign = m.and(b, sign);
            return m.or(size, sign);
        }
        Op::Minimum | Op::Maximum | Op::MinNum | Op::MaxNum => return extreme(m, op, a, b),
        Op::IsFpClass => return is_in_classes(m, a, b),
        _ => return compare(m, op, a, b),
    };
    m.ieee(operation, width, a, b)
}

pub fn is_nan<A: Algebra>(m: &mut A, a: A::Value) -> A::Value {
    test(m, Ieee::IsNan, a, a)
}

pub fn magnitude<A: Algebra>(m: &mut A, a: A::Value) -> A::Value {
    let sign = m.signed_min(m.width(a));
    let rest = m.not(sign);
    m.and(a, rest)
}

fn test<A: Algebra>(m: &mut A, test: Ieee, a: A::Value, b: A::Value) -> A::Value {
    m.ieee(test, m.bit_width(), a, b)
}

fn format<A: Algebra>(m: &A, a: A::Value) -> Format {
    Format::of(m.bits(m.width(a)))
}

fn compare<A: Algebra>(m: &mut A, op: Op, a: A::Value, b: A::Value) -> A::Value {
    match op {
        Op::FOlt => test(m, Ieee::Less, a, b),
        Op::FOle => test(m, Ieee::LessOrEqual, a, b),
        Op::FOeq => {
            let (at_most, at_least) = (test(m, Ieee::LessOrEqual, a, b), test(m, Ieee::LessOrEqual, b, a));
            m.and(at_most, at_least)
        }
        Op::FOne => {
            let (less, greater) = (test(m, Ieee::Less, a, b), test(m, Ieee::Less, b, a));
            m.or(less, greater)
        }
        Op::FUno => {
            let (first, second) = (is_nan(m, a), is_nan(m, b));
            m.or(first, second)
        }
        _ => {
            let opposite = match op {
                Op::FUlt => Op::FOle,
                Op::FUle => Op::FOlt,
                Op::FUeq => Op::FOne,
                Op::FUne => Op::FOeq,
                Op::FOrd => Op::FUno,
                _ => unreachable!("`{}` is no operator on floats", op.name()),
            };
            let fails = compare(m, opposite, b, a);
            m.not(fails)
        }
    }
}

fn is_in_classes<A: Algebra>(m: &mut A, a: A::Value, mask: A::Value) -> A::Value {
    let mut any = m.truth(false);
    for (bit, (_, runs)) in format(m, a).classes().into_iter().enumerate() {
        let bit = m.like(1 << bit, mask);
        let asked = m.and(mask, bit);
        let is_asked = m.eq(asked, bit);
        for (first, last) in runs {
            let (first, count) = (m.like(first as i64, a), m.like((last - first + 1) as i64, a));
            let offset = m.basic(Basic::Sub, a, first);
            let is_inside = m.relate(Relation::Ult, offset, count);
            let holds = m.and(is_asked, is_inside);
            any = m.or(any, holds);
        }
    }
    any
}

/// All four take -0 to be less than +0. `minimum` and `maximum` pass a NaN on, and the other two pass it over.
fn extreme<A: Algebra>(m: &mut A, op: Op, a: A::Value, b: A::Value) -> A::Value {
    let (low, high) = if matches!(op, Op::Minimum | Op::MinNum) { (a, b) } else { (b, a) };
    // Between equal floats, the order of their bits as signed integers puts -0 first.
    let (less, at_most) = (test(m, Ieee::Less, low, high), test(m, Ieee::LessOrEqual, low, high));
    let bits_are_less = m.relate(Relation::Slt, low, high);
    let wins_tie = m.and(at_most, bits_are_less);
    let (wins, a_is_nan, b_is_nan) = (m.or(less, wins_tie), is_nan(m, a), is_nan(m, b));
    let wins = m.or(wins, b_is_nan);
    let gives_nan =
        if matches!(op, Op::Minimum | Op::Maximum) { m.or(a_is_nan, b_is_nan) } else { m.and(a_is_nan, b_is_nan) };
    let (nan, number) = (m.like(format(m, a).nan() as i64, a), m.choose(wins, a, b));
    m.choose(gives_nan, nan, number)
}

/// Whether `fptosi` or `fptoui` to `width` bits is poison because its result would not fit.
pub(super) fn is_out_of_range<A: Algebra>(m: &mut A, signed: bool, width: A::Width, a: A::Value) -> A::Value {
    let [low, high] = format(m, a).convertible(m.bits(width), signed).map(|bound| m.like(bound as i64, a));
    let (above, below) = (test(m, Ieee::Less, low, a), test(m, Ieee::Less, a, high));
    let fits = m.and(above, below);
    m.not(fits)
}

/// Whether a fast-math flag makes the result poison. On a `select` it speaks of the result alone.
pub(super) fn breaks<A: Algebra>(m: &mut A, op: Op, flag: Flags, args: &[A::Value], result: A::Value) -> A::Value {
    let args = if op == Op::Select { &[] } else { args };
    let floats = args.iter().copied().chain((op == Op::Select || op.gives_float()).then_some(result));
    floats.fold(m.truth(false), |any, float| {
        let broken = match flag {
            Flags::NNAN => is_nan(m, float),
            Flags::NINF => {
                let size = magnitude(m, float);
                m.is(size, format(m, float).infinity() as i64)
            }
            _ => m.truth(false),
        };
        m.or(any, broken)
    })
}
