//! Facts about floats, as facts about their bits.
//!
//! The bits of the positive floats are in the order of their values, and those of the negative ones in the order of
//! their magnitudes. So the two ranges of the bits hold an interval of values, and tell whether there can be a NaN.

use super::FactsIn;
use crate::machine::Bits;
use crate::term::{Format, Op, integer_bounds};

/// The values from `low` to `high`, and perhaps a NaN. Here -0 is less than +0.
#[derive(Clone, Copy)]
struct Floats {
    low: f64,
    high: f64,
    may_be_nan: bool,
}

impl Floats {
    const ALL: Floats = Floats { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true };

    fn of<W: Bits>(facts: &FactsIn<W>) -> Floats {
        let format = Format::of(facts.width);
        let (sign, infinity, (smin, smax)) = (format.sign(), format.infinity(), facts.signed_range());
        let (umin, umax, smin, smax) = (facts.umin.low_u64(), facts.umax.low_u64(), smin.low_u64(), smax.low_u64());
        let value = |bits: u64| format.value((bits & sign) | (bits & !sign).min(infinity));
        let (may_be_negative, may_be_positive) = (umax >= sign, smax < sign);
        Floats {
            low: value(if may_be_negative { umax } else { umin }),
            high: value(if may_be_positive { smax } else { smin }),
            may_be_nan: umax > (sign | infinity) || (may_be_positive && smax > infinity),
        }
    }

    fn facts<W: Bits>(self, width: u32) -> FactsIn<W> {
        let (format, any) = (Format::of(width), FactsIn::any(width));
        if self.may_be_nan || self.low.total_cmp(&self.high).is_gt() {
            return any;
        }
        let [low, high] = [self.low, self.high].map(|end| W::from_u64(format.bits(end)));
        match (self.low.is_sign_negative(), self.high.is_sign_negative()) {
            (false, _) => any.with_range(low, high),
            (true, true) => any.with_range(high, low),
            (true, false) => FactsIn { umax: low, biased_max: high ^ W::sign_bit(width), ..any },
        }
        .tightened()
    }

    fn holds_zero(self) -> bool {
        self.low <= 0.0 && self.high >= 0.0
    }

    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }
}

/// What [`transfer`](super::transfer) gives for an operator on floats.
#[inline(never)]
pub(super) fn transfer<W: Bits>(op: Op, width: u32, a: &FactsIn<W>, b: &FactsIn<W>) -> FactsIn<W> {
    let evaluate = |x: W, y: W| W::evaluate(op, width, [x, y, y], a.width);
    let (any, sign) = (FactsIn::any(width), W::sign_bit(width));
    match op {
        Op::Bitcast => return *a,
        Op::IsFpClass => return b.number().map_or(any, |mask| classify(a, mask.low_u64())),
        Op::SIToFP | Op::UIToFP => {
            let (low, high) = a.ranges()[usize::from(op == Op::SIToFP)];
            let [low, high] = [low, high].map(|end| Format::of(width).value(evaluate(end, end).low_u64()));
            return Floats { low, high, may_be_nan: false }.facts(width);
        }
        _ => {}
    }
    let (x, y, from) = (Floats::of(a), Floats::of(b), Format::of(a.width));
    let at = |x: f64, y: f64| evaluate(W::from_u64(from.bits(x)), W::from_u64(from.bits(y)));
    if op.is_float_comparison() {
        return compare(op, x, y);
    } else if !op.gives_float() {
        let (low, high) = if x.may_be_nan { (x.low.min(0.0), x.high.max(0.0)) } else { (x.low, x.high) };
        return FactsIn::range(width, at(low, low), at(high, high));
    }
    // Each of these operators is monotone in each operand between the corners, so it is extreme at one of them.
    let zero = if x.holds_zero() { 0.0 } else { x.low };
    let corners = match op {
        Op::FDiv if y.holds_zero() => return any,
        Op::FMul if (x.holds_zero() && !y.is_finite()) || (y.holds_zero() && !x.is_finite()) => return any,
        Op::FAbs | Op::CopySign => [x.low, x.high, zero].map(|x| [(x, y.low), (x, y.high)]).concat(),
        _ if op.arity() == 1 => vec![(x.low, x.low), (x.high, x.high)],
        _ => vec![(x.low, y.low), (x.low, y.high), (x.high, y.low), (x.high, y.high)],
    };
    let mut results: Vec<f64> = corners.into_iter().map(|(x, y)| Format::of(width).value(at(x, y).low_u64())).collect();
    let mut may_be_nan = x.may_be_nan || y.may_be_nan || results.iter().any(|result| result.is_nan());
    if matches!(op, Op::MinNum | Op::MaxNum) {
        // A NaN is passed over for the other operand.
        results.extend([(x, y), (y, x)].iter().filter(|pair| pair.0.may_be_nan).flat_map(|(_, it)| [it.low, it.high]));
        may_be_nan = x.may_be_nan && y.may_be_nan;
    }
    results.sort_by(f64::total_cmp);
    let facts = Floats { low: results[0], high: results[results.len() - 1], may_be_nan }.facts(width);
    if op == Op::FAbs { facts.with_bits(sign, W::ZERO).tightened() } else { facts }
}

fn classify<W: Bits>(float: &FactsIn<W>, mask: u64) -> FactsIn<W> {
    let meets = |&(first, last): &(u64, u64)| {
        !FactsIn::range(float.width, W::from_u64(first), W::from_u64(last)).meet(float).is_empty()
    };
    let classes = Format::of(float.width).classes().into_iter().enumerate();
    let possible: u64 = classes.filter(|(_, (_, runs))| runs.iter().any(meets)).map(|(bit, _)| 1 << bit).sum();
    if possible & mask == 0 || possible & !mask == 0 { FactsIn::truth(possible & mask != 0) } else { FactsIn::any(1) }
}

/// Which of less, equal, greater and unordered make a comparison true.
fn outcomes(op: Op) -> [bool; 4] {
    let [less, equal, greater] = match op {
        Op::FOeq | Op::FUeq => [false, true, false],
        Op::FOne | Op::FUne => [true, false, true],
        Op::FOlt | Op::FUlt => [true, false, false],
        Op::FOle | Op::FUle => [true, true, false],
        _ => [op == Op::FOrd; 3],
    };
    [less, equal, greater, matches!(op, Op::FUeq | Op::FUne | Op::FUlt | Op::FUle | Op::FUno)]
}

fn compare<W: Bits>(op: Op, x: Floats, y: Floats) -> FactsIn<W> {
    let possible = [x.low < y.high, x.low <= y.high && y.low <= x.high, x.high > y.low, x.may_be_nan || y.may_be_nan];
    let can_be = |holds: bool| possible.iter().zip(outcomes(op)).any(|(&possible, it)| possible && it == holds);
    if can_be(true) && can_be(false) { FactsIn::any(1) } else { FactsIn::truth(can_be(true)) }
}

/// What follows for each operand from what is known of the result.
pub(super) fn of_operands<W: Bits>(op: Op, result: &FactsIn<W>, a: &FactsIn<W>, b: &FactsIn<W>) -> [FactsIn<W>; 2] {
    let any = FactsIn::any(a.width);
    match op {
        Op::Bitcast => [*result; 2],
        Op::SIToFP | Op::UIToFP => {
            // Below this limit the conversion is exact.
            let (it, limit) = (Floats::of(result), 2f64.powi(Format::of(result.width).precision as i32));
            let (least, most) = integer_bounds(a.width, op == Op::SIToFP);
            let low = if it.low.abs() < limit { (it.low.ceil() as i128).clamp(least, most) } else { least };
            let high = if it.high.abs() < limit { (it.high.floor() as i128).clamp(low, most) } else { most };
            [FactsIn::range(a.width, W::small(low as i64, a.width), W::small(high as i64, a.width)); 2]
        }
        _ if let Some(holds) = result.number().filter(|_| op.is_float_comparison()) => {
            let [less, _, greater, false] = outcomes(op).map(|it| it == (holds == W::ONE)) else { return [any; 2] };
            // Either zero is equal to the other.
            let bounded = |other: Floats, may_be_less: bool, may_be_greater: bool| {
                let low = if may_be_less { f64::NEG_INFINITY } else { -(0.0 - other.low) };
                let high = if may_be_greater { f64::INFINITY } else { other.high + 0.0 };
                Floats { low, high, may_be_nan: false }.facts(a.width)
            };
            [bounded(Floats::of(b), less, greater), bounded(Floats::of(a), greater, less)]
        }
        _ => [any; 2],
    }
}

impl<W: Bits> FactsIn<W> {
    /// The floats that are not NaN.
    pub fn numbers(width: u32) -> Self {
        Floats { may_be_nan: false, ..Floats::ALL }.facts(width)
    }

    /// The floats that are neither infinite nor NaN.
    pub fn finite(width: u32) -> Self {
        let high = Format::of(width).value(Format::of(width).infinity() - 1);
        Floats { low: -high, high, may_be_nan: false }.facts(width)
    }

    /// Whether every such integer is a value of the float of `width` bits.
    pub fn converts_exactly(&self, signed: bool, width: u32) -> bool {
        let (format, (low, high)) = (Format::of(width), self.ranges()[usize::from(signed)]);
        let is_negative = |end: W| signed && end & W::sign_bit(self.width) != W::ZERO;
        let size = |end: W| if is_negative(end) { W::ZERO.minus(end) & W::mask(self.width) } else { end };
        let most = size(low).max(size(high));
        most.length() <= format.integer_bits()
            && most.max(W::ONE).minus(W::ONE).length() <= format.precision + self.trailing_zeros()
    }

    /// The floats that convert to an integer of `bits` bits without overflow.
    pub fn convertible(width: u32, bits: u32, signed: bool) -> Self {
        let format = Format::of(width);
        let [low, high] = format.convertible(bits, signed).map(|end| format.value(end - 1));
        Floats { low, high, may_be_nan: false }.facts(width)
    }
}
