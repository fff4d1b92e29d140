//! What each operator means: its value, its poison and its undefined behaviour. Trusted.

use super::{Algebra, Basic, Flags, Op, Relation, Unary, float_meaning};

/// A value, and one bit that says whether it is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome<V> {
    pub value: V,
    pub poison: V,
}

/// The operator as a total function: what it gives where LLVM's result is not poison.
pub fn value<A: Algebra>(m: &mut A, op: Op, width: A::Width, args: &[A::Value]) -> A::Value {
    inlined_value(m, op, width, args)
}

/// The same, for hot loops in which the operator is a constant.
#[inline(always)]
pub fn inlined_value<A: Algebra>(m: &mut A, op: Op, width: A::Width, args: &[A::Value]) -> A::Value {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    match op {
        Op::ZExt | Op::Trunc => m.resize(a, width, false),
        Op::SExt => m.resize(a, width, true),
        Op::Add => m.basic(Basic::Add, a, b),
        Op::Sub => m.basic(Basic::Sub, a, b),
        Op::Mul => m.basic(Basic::Mul, a, b),
        Op::UDiv => m.basic(Basic::UDiv, a, b),
        Op::URem => m.basic(Basic::URem, a, b),
        Op::SDiv | Op::SRem => signed_division(m, op, a, b),
        Op::Shl => m.basic(Basic::Shl, a, b),
        Op::LShr => m.basic(Basic::LShr, a, b),
        Op::AShr => m.basic(Basic::AShr, a, b),
        Op::And => m.and(a, b),
        Op::Or => m.or(a, b),
        Op::Xor => m.xor(a, b),
        Op::Eq => m.eq(a, b),
        Op::Ne => m.ne(a, b),
        Op::Ult | Op::USubOverflow => m.relate(Relation::Ult, a, b),
        Op::Slt => m.relate(Relation::Slt, a, b),
        Op::Ule | Op::Sle => {
            let greater = m.relate(order(op == Op::Sle), b, a);
            m.not(greater)
        }
        Op::Select => m.choose(a, b, args[2]),
        Op::Freeze => a,
        Op::UMin | Op::SMin => {
            let less = m.relate(order(op == Op::SMin), a, b);
            m.choose(less, a, b)
        }
        Op::UMax | Op::SMax => {
            let less = m.relate(order(op == Op::SMax), a, b);
            m.choose(less, b, a)
        }
        Op::Abs => magnitude(m, a),
        Op::Ctpop => m.unary(Unary::Ctpop, a),
        Op::Ctlz => m.unary(Unary::Ctlz, a),
        Op::Cttz => m.unary(Unary::Cttz, a),
        Op::Bswap => m.unary(Unary::Bswap, a),
        Op::BitReverse => m.unary(Unary::BitReverse, a),
        Op::Fshl | Op::Fshr => funnel_shift(m, op, a, b, args[2]),
        Op::UAddSat => saturate(m, Basic::Add, false, a, b),
        Op::SAddSat => saturate(m, Basic::Add, true, a, b),
        Op::USubSat => saturate(m, Basic::Sub, false, a, b),
        Op::SSubSat => saturate(m, Basic::Sub, true, a, b),
        Op::UCmp | Op::SCmp => {
            let relation = order(op == Op::SCmp);
            let (less, greater) = (m.relate(relation, a, b), m.relate(relation, b, a));
            let (minus_one, otherwise) = (m.small(-1, width), m.resize(greater, width, false));
            m.choose(less, minus_one, otherwise)
        }
        Op::UAddOverflow => wraps(m, Basic::Add, false, a, b),
        Op::SAddOverflow => wraps(m, Basic::Add, true, a, b),
        Op::SSubOverflow => wraps(m, Basic::Sub, true, a, b),
        Op::UMulOverflow => m.product_overflows(a, b, false),
        Op::SMulOverflow => m.product_overflows(a, b, true),
        _ => float_meaning::value(m, op, width, a, b),
    }
}

/// The instruction's result. `freeze` is not a function, and is left to the caller.
pub fn apply<A: Algebra>(
    m: &mut A,
    op: Op,
    flags: Flags,
    width: A::Width,
    args: &[Outcome<A::Value>],
) -> Outcome<A::Value> {
    let values = &[0, 1, 2].map(|at| args[at.min(args.len() - 1)].value)[..args.len()];
    let result = value(m, op, width, values);
    let mut poison = match op {
        Op::Select => m.choose(values[0], args[1].poison, args[2].poison),
        _ => args[1..].iter().fold(m.truth(false), |any, arg| m.or(any, arg.poison)),
    };
    poison = m.or(poison, args[0].poison);
    if op.is_shift() {
        let bits = m.count(width, width);
        let too_far = value(m, Op::Ule, m.bit_width(), &[bits, values[1]]);
        poison = m.or(poison, too_far);
    } else if matches!(op, Op::FPToSI | Op::FPToUI) {
        let overflows = float_meaning::is_out_of_range(m, op == Op::FPToSI, width, values[0]);
        poison = m.or(poison, overflows);
    }
    for flag in flags.each() {
        let broken = breaks(m, op, flag, values, result);
        poison = m.or(poison, broken);
    }
    Outcome { value: result, poison }
}

/// Whether executing the instruction is undefined behaviour.
pub fn is_undefined<A: Algebra>(m: &mut A, op: Op, args: &[Outcome<A::Value>]) -> A::Value {
    if !op.is_division() {
        return m.truth(false);
    }
    let (dividend, divisor) = (args[0], args[1]);
    let by_zero = m.is(divisor.value, 0);
    let undefined = m.or(by_zero, divisor.poison);
    if matches!(op, Op::UDiv | Op::URem) {
        return undefined;
    }
    let minimum = is_signed_min(m, dividend.value);
    let (may_be_minimum, by_minus_one) = (m.or(minimum, dividend.poison), m.is(divisor.value, -1));
    let overflows = m.and(may_be_minimum, by_minus_one);
    m.or(undefined, overflows)
}

/// Whether the promise of one flag is broken.
fn breaks<A: Algebra>(m: &mut A, op: Op, flag: Flags, args: &[A::Value], result: A::Value) -> A::Value {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let signed = flag == Flags::NSW;
    let kept = match op {
        _ if Flags::FAST_MATH.contains(flag) => return float_meaning::breaks(m, op, flag, args, result),
        Op::Add => return wraps(m, Basic::Add, signed, a, b),
        Op::Sub => return wraps(m, Basic::Sub, signed, a, b),
        Op::Mul => return m.product_overflows(a, b, signed),
        Op::ZExt | Op::UIToFP => return m.is_negative(a),
        Op::Abs => return is_signed_min(m, a),
        Op::Ctlz | Op::Cttz => return m.is(a, 0),
        Op::Trunc => {
            let back = m.resize(result, m.width(a), signed);
            m.eq(back, a)
        }
        Op::Shl => {
            let back = m.basic(if signed { Basic::AShr } else { Basic::LShr }, result, b);
            m.eq(back, a)
        }
        Op::LShr | Op::AShr => {
            let back = m.basic(Basic::Shl, result, b);
            m.eq(back, a)
        }
        Op::UDiv | Op::SDiv => {
            let rest = value(m, if op == Op::UDiv { Op::URem } else { Op::SRem }, m.width(a), args);
            m.is(rest, 0)
        }
        Op::Or => {
            let shared = m.and(a, b);
            m.is(shared, 0)
        }
        _ => {
            debug_assert!(op.is_comparison() && flag == Flags::SAMESIGN);
            let (left, right) = (m.is_negative(a), m.is_negative(b));
            m.eq(left, right)
        }
    };
    m.not(kept)
}

fn order(signed: bool) -> Relation {
    if signed { Relation::Slt } else { Relation::Ult }
}

fn is_signed_min<A: Algebra>(m: &mut A, a: A::Value) -> A::Value {
    let minimum = m.signed_min(m.width(a));
    m.eq(a, minimum)
}

fn negate_if<A: Algebra>(m: &mut A, condition: A::Value, a: A::Value) -> A::Value {
    let zero = m.like(0, a);
    let negated = m.basic(Basic::Sub, zero, a);
    m.choose(condition, negated, a)
}

fn magnitude<A: Algebra>(m: &mut A, a: A::Value) -> A::Value {
    let negative = m.is_negative(a);
    negate_if(m, negative, a)
}

fn signed_division<A: Algebra>(m: &mut A, op: Op, a: A::Value, b: A::Value) -> A::Value {
    let (x, y) = (magnitude(m, a), magnitude(m, b));
    let (a_negative, b_negative) = (m.is_negative(a), m.is_negative(b));
    let (size, negative) = match op {
        Op::SDiv => (m.basic(Basic::UDiv, x, y), m.xor(a_negative, b_negative)),
        _ => (m.basic(Basic::URem, x, y), a_negative),
    };
    negate_if(m, negative, size)
}

/// Whether a sum or a difference leaves the signed or the unsigned range.
#[inline(always)]
fn wraps<A: Algebra>(m: &mut A, op: Basic, signed: bool, a: A::Value, b: A::Value) -> A::Value {
    let result = m.basic(op, a, b);
    match (signed, op) {
        (false, Basic::Add) => m.relate(Relation::Ult, result, a),
        (false, _) => m.relate(Relation::Ult, a, b),
        (true, _) => {
            let [a, b, result] = [a, b, result].map(|value| m.is_negative(value));
            let same_direction = if op == Basic::Add { m.eq(a, b) } else { m.xor(a, b) };
            let sign_changed = m.xor(a, result);
            m.and(same_direction, sign_changed)
        }
    }
}

#[inline(always)]
fn saturate<A: Algebra>(m: &mut A, op: Basic, signed: bool, a: A::Value, b: A::Value) -> A::Value {
    let limit = if signed {
        let (negative, minimum) = (m.is_negative(a), m.signed_min(m.width(a)));
        let maximum = m.not(minimum);
        m.choose(negative, minimum, maximum)
    } else {
        m.like(if op == Basic::Add { -1 } else { 0 }, a)
    };
    let (wrapped, result) = (wraps(m, op, signed, a, b), m.basic(op, a, b));
    m.choose(wrapped, limit, result)
}

fn funnel_shift<A: Algebra>(m: &mut A, op: Op, high: A::Value, low: A::Value, by: A::Value) -> A::Value {
    let width = m.width(high);
    let bits = m.count(width, width);
    let by = modulo(m, by, bits);
    let rest = m.basic(Basic::Sub, bits, by);
    let (up, down) = if op == Op::Fshl { (by, rest) } else { (rest, by) };
    let (high, low) = (m.basic(Basic::Shl, high, up), m.basic(Basic::LShr, low, down));
    m.or(high, low)
}

/// `a % b` for a nonzero `b`. The two usual cases need no divider, which spares the solver.
fn modulo<A: Algebra>(m: &mut A, a: A::Value, b: A::Value) -> A::Value {
    let one = m.like(1, b);
    let below = m.basic(Basic::Sub, b, one);
    let (shared, masked) = (m.and(b, below), m.and(a, below));
    let (power_of_two, small) = (m.is(shared, 0), m.relate(Relation::Ult, a, b));
    let rest = m.basic(Basic::URem, a, b);
    let general = m.choose(small, a, rest);
    m.choose(power_of_two, masked, general)
}
