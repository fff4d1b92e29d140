//! Describes operations on floats. Where their operands are converted integers, they are integer arithmetic.
//!
//! A float is known as the one nearest to a [`Ratio`] of two sums. It *is* that ratio if the denominator is a power of
//! two and the numerator fits the precision, and then its sums, products and quotients are known in the same way.

use super::integers::Atom;
use super::interval::{Interval, Number};
use super::sum::Sum;
use super::terms::Descriptions;
use crate::smt::dag::Term;
use crate::term::{Algebra, Basic, Format, Ieee, Rounding};

/// Numerators and denominators stay below two to this power. A constant beyond it is beyond every ratio.
pub(super) const MAX_BITS: u32 = 96;

/// A numerator, and a denominator that is positive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ratio(pub Sum, pub Sum);

/// How often two plainly divides the sum.
fn twos(sum: &Sum) -> u32 {
    sum.summands
        .iter()
        .map(|summand| summand.1)
        .chain([sum.constant])
        .fold(Number::ZERO, |all, it| all | it)
        .trailing_zeros()
}

impl Ratio {
    fn whole(number: Sum) -> Ratio {
        Ratio(number, Sum::small(1))
    }

    fn reduced(self) -> Ratio {
        let twos = twos(&self.0).min(twos(&self.1));
        Ratio(self.0.map(|number| number >> twos), self.1.map(|number| number >> twos))
    }

    fn of_constant(value: f64) -> Option<Ratio> {
        let scale = (0..MAX_BITS as i32).find(|&scale| (value * 2f64.powi(scale)).fract() == 0.0)?;
        let numerator = value * 2f64.powi(scale);
        (numerator.abs() < 2f64.powi(MAX_BITS as i32))
            .then(|| Ratio(Sum::small(numerator as i128), Sum::small(1 << scale)))
    }
}

impl Descriptions<'_> {
    pub(super) fn float(&mut self, op: Ieee, width: u32, a: Term, b: Term) -> Option<Sum> {
        if let Ieee::FromInt { signed } = op {
            let number = self.exact(a, signed)?;
            return Some(self.nearest(Ratio::whole(number), width));
        }
        let (from, x, y) = (self.dag.width(a), self.exact(a, false)?, self.exact(b, false)?);
        if let Some((x, y)) = x.as_constant().zip(y.as_constant()) {
            return Some(Number::from(op.evaluate(width, [x.as_u64(), y.as_u64()], from)).into());
        }
        let (format, opaque) = (Format::of(from), Atom::Float(op, [from, width], x.clone(), y.clone()));
        let known = match op {
            Ieee::IsNan => self.ratio(&x, format).map(|_| Sum::default()),
            Ieee::WithNan => self.ratio(&x, format).map(|_| x),
            Ieee::Less => self.compared(true, &x, &y, format).or_else(|| self.less_by_whole_part(&x, &y, format)),
            Ieee::LessOrEqual => self.compared(false, &x, &y, format),
            Ieee::ToInt { signed } => self.saturated(&x, format, Interval::of_type(width, signed)?),
            Ieee::Round(_) if self.exact_ratio(&x, format).is_some_and(|it| it.1 == Sum::small(1)) => Some(x),
            _ => self.arithmetic(op, &x, &y, format).and_then(|(ratio, may_flip_zero)| {
                let has_no_negative_zero = [&x, &y].iter().all(|bits| self.is_no_negative_zero(bits, format));
                Some(if has_no_negative_zero && !may_flip_zero && self.is_moderate(&ratio, Format::of(width)) {
                    self.nearest(ratio, width)
                } else {
                    self.integers
                        .atom(Atom::SignedZeroOr(Box::new(opaque.clone()), ratio), Interval::of_type(width, false)?)
                })
            }),
        };
        let signed = op == Ieee::ToInt { signed: true };
        known.or_else(|| Some(self.integers.atom(opaque, Interval::of_type(width, signed)?)))
    }

    /// The ratio that the operation rounds, and whether a zero result may be -0 though no operand is.
    fn arithmetic(&mut self, op: Ieee, x: &Sum, y: &Sum, format: Format) -> Option<(Ratio, bool)> {
        if let Ieee::Round(rounding) = op {
            let Ratio(numerator, _) = self.ratio(x, format)?;
            let may_flip = rounding != Rounding::Down && self.integers.interval(&numerator).low < 0;
            return Some((Ratio::whole(self.rounded(x, format, rounding)?), may_flip));
        }
        let (Ratio(a, b), Ratio(c, d)) = (self.exact_ratio(x, format)?, self.exact_ratio(y, format)?);
        let (first, second, integers) = (self.integers.interval(&a), self.integers.interval(&c), &mut self.integers);
        let flips = |zero: Interval, other: Interval| zero.low <= 0 && zero.high >= 0 && other.low < 0;
        let (ratio, may_flip) = match op {
            Ieee::Convert => (Ratio(a, b), false),
            Ieee::Add | Ieee::Sub => {
                let (left, right) = (integers.multiply(&a, &d)?, integers.multiply(&c, &b)?);
                let sign = if op == Ieee::Add { Number::ONE } else { Number::MINUS_ONE };
                (Ratio(integers.add(&left, sign, &right)?, integers.multiply(&b, &d)?), false)
            }
            Ieee::Mul => {
                let may_flip = flips(first, second) || flips(second, first);
                (Ratio(integers.multiply(&a, &c)?, integers.multiply(&b, &d)?), may_flip)
            }
            Ieee::Div if second.low > 0 || second.high < 0 => {
                let sign = if second.low > 0 { Number::ONE } else { Number::MINUS_ONE };
                let ratio = Ratio(integers.multiply(&a, &d.scaled(sign)?)?, integers.multiply(&c, &b.scaled(sign)?)?);
                (ratio, flips(first, second))
            }
            _ => return None,
        };
        Some((ratio.reduced(), may_flip))
    }

    fn compared(&mut self, is_strict: bool, x: &Sum, y: &Sum, format: Format) -> Option<Sum> {
        let is_whole = |bits: &Sum| self.exact_ratio(bits, format).is_some_and(|it| it.1 == Sum::small(1));
        let (less, more) = if is_whole(x) || is_whole(y) {
            // Against a whole number, the other may be rounded without changing the answer.
            let [first, second] =
                if is_strict { [Rounding::Down, Rounding::Up] } else { [Rounding::Up, Rounding::Down] };
            (self.rounded(x, format, first)?, self.rounded(y, format, second)?)
        } else {
            let (Ratio(a, b), Ratio(c, d)) = (self.exact_ratio(x, format)?, self.exact_ratio(y, format)?);
            (self.integers.multiply(&a, &d)?, self.integers.multiply(&c, &b)?)
        };
        let gap = self.integers.add(&more, Number::MINUS_ONE, &less)?;
        self.integers.is_nonnegative(&gap.offset(-Number::from(is_strict))?)
    }

    /// The tests of whether a conversion is in range. A number is below a positive whole constant just if its whole part
    /// is at most that of the last float before the constant, and likewise above a negative one.
    fn less_by_whole_part(&mut self, x: &Sum, y: &Sum, format: Format) -> Option<Sum> {
        let (float, bound, sign) = if y.as_constant().is_some() { (x, y, 1) } else { (y, x, -1) };
        let magnitude = |bits: u64| format.value(bits) * f64::from(sign);
        let is_positive_and_whole = |&bits: &u64| magnitude(bits) > 0.0 && magnitude(bits) == magnitude(bits).trunc();
        let bound = Some(bound.as_constant()?.as_u64()).filter(is_positive_and_whole)?;
        let most = Some(magnitude(bound - 1)).filter(|&most| most < 2f64.powi(MAX_BITS as i32))? as i128;
        let whole = self.whole_part(float, format);
        let is_within = self.integers.is_nonnegative(&whole.scaled(Number::from(-sign))?.offset(most.into())?)?;
        let is_nan = Atom::Float(Ieee::IsNan, [format.width, 1], float.clone(), float.clone());
        let is_number = Sum::small(1).minus(&self.integers.atom(is_nan, Interval::BIT))?;
        self.integers.bitwise(Basic::And, &is_within, &is_number)
    }

    /// One unknown serves the conversions of a float to all widths, which relates them to each other.
    fn whole_part(&mut self, bits: &Sum, format: Format) -> Sum {
        let limit = Number::ONE << MAX_BITS;
        self.integers.atom(Atom::WholePart(bits.clone(), format.width), Interval { low: -limit, high: limit })
    }

    fn saturated(&mut self, bits: &Sum, format: Format, limits: Interval) -> Option<Sum> {
        let number = self
            .rounded(bits, format, Rounding::TowardZero)
            .or_else(|| (limits.high < Number::ONE << MAX_BITS).then(|| self.whole_part(bits, format)))?;
        let excess = self.integers.positive_part(&number.offset(-limits.high)?)?;
        let lack = self.integers.positive_part(&Sum::from(limits.low).minus(&number)?)?;
        Some(self.integers.bounded(number.minus(&excess)?.plus(&lack)?, limits))
    }

    /// The whole number that a float rounds to. For a huge constant it is some number beyond every ratio.
    ///
    /// A quotient `q` that is not whole lies at least `q / numerator` from the next whole number. If the numerator fits
    /// the precision, that is more than the error of the division, so the float rounds as the ratio does.
    fn rounded(&mut self, bits: &Sum, format: Format, rounding: Rounding) -> Option<Sum> {
        if let Some(bits) = bits.as_constant() {
            let value = format.value(Ieee::Round(rounding).evaluate(format.width, [bits.as_u64(); 2], format.width));
            let limit = 2f64.powi(MAX_BITS as i32);
            return (!value.is_nan()).then(|| Sum::small(value.clamp(-limit, limit) as i128));
        }
        let is_close = |it: &Ratio| self.is_moderate(it, format) && self.is_below(&it.0, format.precision);
        let Ratio(above, below) =
            self.exact_ratio(bits, format).or_else(|| self.ratio(bits, format).filter(is_close))?;
        let (negated, integers) = (above.scaled(Number::MINUS_ONE)?, &mut self.integers);
        match rounding {
            _ if below == Sum::small(1) => Some(above),
            Rounding::Down => integers.quotient(&above, &below),
            Rounding::Up => integers.quotient(&negated, &below)?.scaled(Number::MINUS_ONE),
            Rounding::TowardZero => {
                let (positive, negative) = (integers.positive_part(&above)?, integers.positive_part(&negated)?);
                integers.quotient(&positive, &below)?.minus(&integers.quotient(&negative, &below)?)
            }
            Rounding::HalfAway | Rounding::HalfEven => None,
        }
    }

    /// The bits of the float that is nearest to the ratio, which must not be so small that it rounds to zero.
    fn nearest(&mut self, ratio: Ratio, width: u32) -> Sum {
        let (format, number) = (Format::of(width), ratio.0.as_constant().filter(|_| ratio.1 == Sum::small(1)));
        if let Some(small) = number.and_then(|number| number.try_into().ok()) {
            return Number::from(format.of_integer(small)).into();
        }
        let high = format.infinity() | if self.integers.interval(&ratio.0).low >= 0 { 0 } else { format.sign() };
        self.integers.atom(Atom::Nearest(ratio, width), Interval { low: Number::ZERO, high: high.into() })
    }

    fn atom_of(&self, bits: &Sum) -> Option<&Atom> {
        match bits.summands[..] {
            [(atom, Number::ONE)] if bits.constant == 0 => Some(&self.integers.atoms[atom].0),
            _ => None,
        }
    }

    fn is_no_negative_zero(&self, bits: &Sum, format: Format) -> bool {
        let is_nearest = matches!(self.atom_of(bits), Some(Atom::Nearest(..)));
        bits.as_constant().map_or(is_nearest, |bits| bits != Number::from(format.sign()))
    }

    /// Whether the magnitude of a sum is less than two to the power of `bits`.
    fn is_below(&self, sum: &Sum, bits: u32) -> bool {
        let Interval { low, high } = self.integers.interval(sum);
        -(Number::ONE << bits) < low && high < Number::ONE << bits
    }

    /// Whether the ratio neither overflows in the format nor comes near to zero. The least `half` is 2^-24.
    fn is_moderate(&self, Ratio(above, below): &Ratio, format: Format) -> bool {
        let [most, least] = if format.width == 16 { [15, 24] } else { [MAX_BITS; 2] };
        self.is_below(above, most) && self.is_below(below, least)
    }

    /// A ratio to which these bits are the nearest float, apart from the sign of a zero.
    fn ratio(&self, bits: &Sum, format: Format) -> Option<Ratio> {
        if let Some(bits) = bits.as_constant() {
            return Ratio::of_constant(format.value(bits.as_u64()));
        }
        let (ratio, width) = match self.atom_of(bits)? {
            Atom::Nearest(ratio, width) => (ratio, *width),
            Atom::SignedZeroOr(operation, ratio) if let Atom::Float(_, [_, width], ..) = **operation => (ratio, width),
            _ => return None,
        };
        (width == format.width).then(|| ratio.clone())
    }

    /// The ratio that these bits stand for exactly. Its denominator is a constant.
    fn exact_ratio(&self, bits: &Sum, format: Format) -> Option<Ratio> {
        let ratio = self.ratio(bits, format)?;
        let Interval { low, high } = self.integers.interval(&ratio.0);
        let limit = Number::ONE << (format.precision + twos(&ratio.0).min(MAX_BITS));
        let is_dyadic = ratio.1.as_constant().is_some_and(|below| below.unsigned_abs().is_power_of_two());
        let fits = is_dyadic && -limit <= low && high <= limit && self.is_moderate(&ratio, format);
        (fits || bits.as_constant().is_some()).then_some(ratio)
    }
}
