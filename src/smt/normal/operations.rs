//! Exact operations on integers. Each gives its result in one form, however the operands were written.

use super::integers::{Atom, Integers};
use super::interval::{Interval, Number, power_of_two, product};
use super::sum::{AtomId, Sum};
use crate::term::Basic;

/// Multiplying out is quadratic, and a chain of products would make it exponential.
const MAX_DISTRIBUTED_PRODUCTS: usize = 36;
/// A scaled dot product has three factors in each term. Repeated squaring would double their number each time.
const MAX_FACTORS: usize = 4;
/// Each run of ones in a mask costs two atoms. A mask with more runs is a pattern, not a set of fields.
const MAX_FIELDS: u32 = 4;
/// Each floor is related to so many others of the same sum with another constant, or the work would be quadratic.
const MAX_SIBLINGS: usize = 3;
/// They are looked for among so many of the latest atoms.
const MAX_ATOMS_SEEN: usize = 256;

impl Integers {
    /// `a + factor * b`
    pub fn add(&mut self, a: &Sum, factor: Number, b: &Sum) -> Option<Sum> {
        let interval = self.interval(a).plus(self.interval(b).scaled(factor));
        Some(self.bounded(a.plus_multiple(factor, b)?, interval))
    }

    pub fn multiply(&mut self, a: &Sum, b: &Sum) -> Option<Sum> {
        if let Some((factor, other)) = a.as_constant().zip(Some(b)).or(b.as_constant().zip(Some(a))) {
            return self.add(&Sum::default(), factor, other);
        }
        if let Some(inner) = (a == b).then(|| self.as_magnitude(a)).flatten() {
            return self.multiply(&inner, &inner);
        }
        let interval = self.interval(a).times(self.interval(b));
        let result = if self.distributes && a.summands.len() * b.summands.len() <= MAX_DISTRIBUTED_PRODUCTS {
            let rest_of_a = Sum { constant: Number::ZERO, ..a.clone() };
            let mut sum = b.scaled(a.constant)?.plus_multiple(b.constant, &rest_of_a)?;
            for (&(x, of_x), &(y, of_y)) in a.summands.iter().flat_map(|x| b.summands.iter().map(move |y| (x, y))) {
                let part = self.monomial(x, y);
                sum = sum.plus_multiple(product(of_x, of_y)?, &part)?;
            }
            sum
        } else {
            let [(of_a, a), (of_b, b)] = [a, b].map(|sum| match sum.summands[..] {
                [(atom, coefficient)] if sum.constant == 0 => (coefficient, Sum::atom(atom)),
                _ => (Number::ONE, sum.clone()),
            });
            self.product_atom(a, b).scaled(product(of_a, of_b)?)?
        };
        Some(self.bounded(result, interval))
    }

    /// A sum whose absolute value this one is.
    fn as_magnitude(&self, sum: &Sum) -> Option<Sum> {
        let &(last, _) = sum.summands.last()?;
        let Atom::PositivePart(inner) = &self.atoms[last].0 else { return None };
        (sum.plus(inner)? == Sum::atom(last).scaled(Number::new(2))?).then(|| inner.clone())
    }

    /// The product of two atoms, with the factors of both in ascending order.
    fn monomial(&mut self, a: AtomId, b: AtomId) -> Sum {
        let (mut factors, mut pending) = (Vec::new(), vec![a, b]);
        while let Some(atom) = pending.pop() {
            match &self.atoms[atom].0 {
                Atom::Product(a, b)
                    if factors.len() + pending.len() + 2 <= MAX_FACTORS
                        && let Some(both) = a.as_atom().zip(b.as_atom()) =>
                {
                    pending.extend(<[AtomId; 2]>::from(both));
                }
                _ => factors.push(atom),
            }
        }
        factors.sort_unstable();
        factors[1..].iter().fold(Sum::atom(factors[0]), |all, &next| self.product_atom(all, Sum::atom(next)))
    }

    fn product_atom(&mut self, a: Sum, b: Sum) -> Sum {
        let interval = self.interval(&a).times(self.interval(&b));
        let interval = if a == b { interval.intersection(Interval::NONNEGATIVE) } else { interval };
        self.atom(if a < b { Atom::Product(a, b) } else { Atom::Product(b, a) }, interval)
    }

    /// The sum divided by `2^shift` and rounded down.
    pub fn floor(&mut self, sum: &Sum, shift: u32) -> Option<Sum> {
        power_of_two(shift)?;
        let interval = self.interval(sum).shifted_right(shift);
        if let Some(value) = interval.single() {
            return Some(value.into());
        }
        // Multiples of the divisor pass through the division.
        let rest = sum.centred(shift)?;
        let whole = sum.minus(&rest)?.map(|number| number >> shift);
        let (of_rest, twos) = (self.interval(&rest).shifted_right(shift), rest.common_twos());
        let fraction = if let Some(value) = of_rest.single() {
            value.into()
        } else if twos > 0 {
            self.floor(&rest.map(|number| number >> twos), shift - twos)?
        } else if let Some((inner, earlier)) = self.as_floor(&rest) {
            self.floor(&inner, shift + earlier)?
        } else if of_rest.span() == Some(Number::ONE) {
            // A quotient with two values only tells whether the sum has reached a threshold.
            let excess = rest.minus(&(of_rest.high << shift).into())?;
            self.is_nonnegative(&excess)?.offset(of_rest.low)?
        } else {
            self.floor_atom(rest, shift, of_rest)?
        };
        Some(self.bounded(whole.plus(&fraction)?, interval))
    }

    /// The floors of two sums that differ by a constant differ by a constant too, if the remainder of either is known
    /// well enough. That is how a test of alignment bears on rounding.
    fn floor_atom(&mut self, sum: Sum, shift: u32, interval: Interval) -> Option<Sum> {
        let own = self.atom(Atom::Floor(sum.clone(), shift), interval);
        let siblings = self.atoms.iter().enumerate().skip(self.atoms.len().saturating_sub(MAX_ATOMS_SEEN)).filter_map(
            |(id, (atom, _))| match atom {
                Atom::Floor(other, by) if *by == shift && other.summands == sum.summands && *other != sum => {
                    Some((Sum::atom(id), other.clone()))
                }
                _ => None,
            },
        );
        let siblings: Vec<_> = siblings.take(MAX_SIBLINGS).collect();
        if siblings.is_empty() {
            return Some(own);
        }
        for (floor, other) in siblings {
            for (from, to, dividend) in [(&floor, &own, &sum), (&own, &floor, &other)] {
                let excess = self.interval(&dividend.plus_multiple(-power_of_two(shift)?, from)?);
                self.assume(&to.minus(from)?, excess.shifted_right(shift));
            }
        }
        Some(self.atom(Atom::Floor(sum, shift), interval))
    }

    /// If just one summand is a plain [`Atom::Floor`], a sum and a shift whose floor is the whole of `sum`.
    fn as_floor(&self, sum: &Sum) -> Option<(Sum, u32)> {
        let mut floors = sum.summands.iter().filter_map(|&(atom, coefficient)| match &self.atoms[atom].0 {
            Atom::Floor(inner, shift) if coefficient == 1 => Some((atom, inner, *shift)),
            _ => None,
        });
        let (atom, inner, shift) = floors.next().filter(|_| floors.next().is_none())?;
        Some((inner.plus_multiple(power_of_two(shift)?, &sum.minus(&Sum::atom(atom))?)?, shift))
    }

    /// One if the sum is at least zero, and zero otherwise.
    pub fn is_nonnegative(&mut self, sum: &Sum) -> Option<Sum> {
        let (interval, twos) = (self.interval(sum), sum.common_twos());
        if interval.low >= 0 || interval.high < 0 {
            Some(Sum::small((interval.low >= 0).into()))
        } else if sum.starts_negative() {
            Sum::small(1).minus(&self.is_nonnegative(&sum.complement()?)?)
        } else if twos > 0 {
            self.is_nonnegative(&sum.map(|number| number >> twos))
        } else if let Some((inner, _)) = self.as_floor(sum).filter(|_| sum.summands.len() == 1) {
            self.is_nonnegative(&inner)
        } else if interval.span() == Some(Number::ONE) {
            sum.offset(Number::ONE)
        } else {
            Some(self.atom(Atom::IsNonnegative(sum.clone()), Interval::BIT))
        }
    }

    /// One if the sum is zero, and zero otherwise.
    pub fn is_zero(&mut self, sum: &Sum) -> Option<Sum> {
        let (nonnegative, positive) =
            (self.is_nonnegative(sum)?, self.is_nonnegative(&sum.offset(Number::MINUS_ONE)?)?);
        Some(self.bounded(nonnegative.minus(&positive)?, Interval::BIT))
    }

    /// The greater of the sum and zero.
    pub fn positive_part(&mut self, sum: &Sum) -> Option<Sum> {
        let Interval { low, high } = self.interval(sum);
        if low >= 0 || high <= 0 {
            Some(if low >= 0 { sum.clone() } else { Sum::default() })
        } else if sum.starts_negative() {
            self.positive_part(&sum.scaled(Number::MINUS_ONE)?)?.plus(sum)
        } else {
            let part = self.atom(Atom::PositivePart(sum.clone()), Interval { low: Number::ZERO, high });
            // The negative part and the magnitude are nonnegative too, which the intervals of their atoms do not show.
            let negative_part = part.minus(sum)?;
            let largest = Interval { low, high }.scaled(Number::MINUS_ONE).high;
            self.bounded(negative_part.plus(&part)?, Interval { low: Number::ZERO, high: largest.max(high) });
            self.bounded(negative_part, Interval { low: Number::ZERO, high: largest });
            Some(part)
        }
    }

    /// Two to the power of a nonnegative sum.
    pub fn power_of_two(&mut self, exponent: &Sum) -> Sum {
        let Interval { low, high } = self.interval(exponent);
        let [low, high] = [low, high].map(|end| power_of_two(u32::try_from(end).ok()?));
        let interval = Interval { low: low.unwrap_or(Number::ONE), high: high.unwrap_or(Number::MAX) };
        self.atom(Atom::PowerOfTwo(exponent.clone()), interval)
    }

    /// Rounded down, for a divisor that is not negative. A division by zero gives -1.
    pub fn quotient(&mut self, dividend: &Sum, divisor: &Sum) -> Option<Sum> {
        if let Some(number) = divisor.as_constant().filter(|number| number.unsigned_abs().is_power_of_two()) {
            return self.floor(dividend, number.trailing_zeros());
        }
        let (above, below) = (self.interval(dividend), self.interval(divisor));
        let mut interval = above.hull(Interval::exactly(Number::ZERO));
        if above.low >= 0 && above.is_bounded() {
            let low = if below.is_bounded() { above.low / below.high.max(Number::ONE) } else { Number::ZERO };
            interval = Interval { low, high: above.high / below.low.max(Number::ONE) };
        }
        let interval = if below.low > 0 { interval } else { interval.hull(Interval::exactly(Number::MINUS_ONE)) };
        Some(self.atom(Atom::Quotient(dividend.clone(), divisor.clone()), interval))
    }

    /// `And`, `Or` or `Xor` in two's complement.
    pub fn bitwise(&mut self, op: Basic, a: &Sum, b: &Sum) -> Option<Sum> {
        // A constant sorts first.
        let (a, b) = (a.min(b), a.max(b));
        if op == Basic::Xor
            && let Some(rest) = self.without_xor(a, b).or_else(|| self.without_xor(b, a))
        {
            return Some(rest);
        }
        let interval = bitwise_interval(op, self.interval(a), self.interval(b));
        let shared = match a.as_constant() {
            _ if a == b => Some(a.clone()),
            _ if a.complement()? == *b => Some(Sum::default()),
            Some(mask) if b.summands.is_empty() => Some((mask & b.constant).into()),
            None if self.distributes
                && let Some([of_a, of_b]) = self.truth_values(a, b) =>
            {
                Some(self.multiply(a, b)?.scaled(of_a.min(of_b))?)
            }
            // A mask of all ones or none keeps the other operand or clears it.
            None if op == Basic::And
                && let Some((mask, other)) = [(a, b), (b, a)].into_iter().find(|it| self.is_mask(it.0)) =>
            {
                Some(self.multiply(&mask.scaled(Number::MINUS_ONE)?, other)?)
            }
            Some(number) if self.is_mask(b) => Some(self.add(&Sum::default(), -number, b)?),
            Some(mask) if (mask & !(mask << 1u32)).count_ones() <= MAX_FIELDS => Some(self.masked(b, mask)?),
            _ => None,
        };
        let result = match (op, shared) {
            (_, None) => self.atom(Atom::Bitwise(op, a.clone(), b.clone()), interval),
            (Basic::And, Some(shared)) => shared,
            (Basic::Or, Some(shared)) => a.plus(b)?.minus(&shared)?,
            (_, Some(shared)) => a.plus(b)?.plus_multiple(Number::new(-2), &shared)?,
        };
        Some(self.bounded(result, interval))
    }

    /// If each is either zero or one other number, which is 1 or -1, then those numbers.
    pub fn truth_values(&self, a: &Sum, b: &Sum) -> Option<[Number; 2]> {
        let of = |sum: &Sum| match self.interval(sum) {
            Interval::BIT => Some(Number::ONE),
            _ => self.is_mask(sum).then_some(Number::MINUS_ONE),
        };
        Some([of(a)?, of(b)?])
    }

    fn is_mask(&self, sum: &Sum) -> bool {
        self.interval(sum) == Interval { low: Number::MINUS_ONE, high: Number::ZERO }
    }

    /// The other operand, if `sum` is an exclusive or with `operand`.
    fn without_xor(&self, sum: &Sum, operand: &Sum) -> Option<Sum> {
        let (&[(atom, Number::ONE)], Number::ZERO) = (&sum.summands[..], sum.constant) else { return None };
        let Atom::Bitwise(Basic::Xor, a, b) = &self.atoms[atom].0 else { return None };
        [(a, b), (b, a)].into_iter().find(|pair| pair.0 == operand).map(|pair| pair.1.clone())
    }

    /// `sum & mask`, as the sum of the fields that the mask keeps.
    fn masked(&mut self, sum: &Sum, mut mask: Number) -> Option<Sum> {
        let mut fields = Sum::default();
        while mask != 0 {
            let start = mask.trailing_zeros();
            let (length, above) = ((mask >> start).trailing_ones(), self.floor(sum, start)?);
            // The last run of a negative mask never ends.
            if length == Number::BITS {
                return self.add(&fields, power_of_two(start)?, &above);
            }
            let field = self.wrap(&above, length, false)?;
            fields = self.add(&fields, power_of_two(start)?, &field)?;
            mask &= -power_of_two(start + length)?;
        }
        Some(fields)
    }
}

fn bitwise_interval(op: Basic, a: Interval, b: Interval) -> Interval {
    let (bits, signed) = a.hull(b).narrowest_type();
    let of_type = Interval::of_type(bits, signed).unwrap_or(Interval::ALL);
    let at_most = |operand: Interval| Interval { low: Number::ZERO, high: operand.high };
    match op {
        Basic::And => {
            [a, b].into_iter().filter(|operand| operand.low >= 0).map(at_most).fold(of_type, Interval::intersection)
        }
        Basic::Or if !signed => Interval { low: a.low.max(b.low), ..of_type },
        _ => of_type,
    }
}
