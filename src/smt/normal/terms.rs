//! Describes each term of a query by an integer that is congruent to it.

use super::integers::{Atom, Integers};
use super::interval::{Interval, Number, power_of_two};
use super::sum::Sum;
use crate::smt::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Int, MAX_WIDTH, Relation, Word, mask};

/// Every operation is linear in the length of its operands. A longer sum is given a name instead.
const MAX_SUMMANDS: usize = 1024;

pub struct Descriptions<'a> {
    pub dag: &'a Dag,
    pub integers: Integers,
    /// By the index of a term of `w` bits: a sum that equals it modulo `2^w`.
    sums: Vec<Sum>,
    /// By the index of a term: the bits that may be set in it.
    possible_bits: Vec<Word>,
    /// By the index of a term: whether the query reads it as a signed number. Either reading is right, but the one
    /// that the query uses gives shorter sums.
    pub is_read_signed: Vec<bool>,
}

impl<'a> Descriptions<'a> {
    /// `terms` are all that will be described.
    pub fn new(dag: &'a Dag, terms: &[Term]) -> Descriptions<'a> {
        let mut is_read_signed = vec![false; dag.len()];
        for &term in terms {
            match *dag.node(term) {
                Node::Extend(true, a) | Node::Basic(Basic::AShr, a, _) => is_read_signed[a.index()] = true,
                Node::Relate(Relation::Slt, a, b) => [a, b].iter().for_each(|x| is_read_signed[x.index()] = true),
                // This is how a range that starts below zero is tested.
                Node::Basic(Basic::Sub, a, b)
                    if dag.constant(b).is_some_and(|n| n.width <= MAX_WIDTH && n.is_negative()) =>
                {
                    is_read_signed[a.index()] = true;
                }
                _ => {}
            }
        }
        let (sums, possible_bits) = (vec![Sum::default(); dag.len()], vec![Word::MAX; dag.len()]);
        Descriptions { dag, integers: Integers::default(), sums, possible_bits, is_read_signed }
    }

    /// Describes a term whose operands have been described under the same assumptions.
    pub fn describe(&mut self, term: Term) {
        let width = self.dag.width(term);
        let sum = self.sum_of(term).filter(|sum| sum.summands.len() <= MAX_SUMMANDS).unwrap_or_else(|| {
            let interval = Interval::of_type(width, self.is_read_signed[term.index()]).unwrap_or(Interval::ALL);
            self.integers.atom(Atom::Opaque(term), interval)
        });
        self.possible_bits[term.index()] = self.possible_bits_of(term, self.integers.interval(&sum));
        self.sums[term.index()] = sum;
    }

    /// Assumes the truth value of a described term of one bit. Returns its sum from before the assumption.
    pub fn assume(&mut self, term: Term, holds: bool) -> Option<Sum> {
        let (sum, value) = (self.exact(term, false)?, Number::from(holds));
        self.integers.assume(&sum, Interval::exactly(value));
        self.sums[term.index()] = value.into();
        Some(sum)
    }

    pub fn sum(&self, term: Term) -> Sum {
        self.sums[term.index()].clone()
    }

    /// The value of a term as a signed or an unsigned number.
    pub fn exact(&mut self, term: Term, signed: bool) -> Option<Sum> {
        self.integers.wrap(&self.sums[term.index()], self.dag.width(term), signed)
    }

    fn possible_bits_of(&self, term: Term, interval: Interval) -> Word {
        let (width, of) = (self.dag.width(term), |operand: Term| self.possible_bits[operand.index()]);
        if width > MAX_WIDTH || self.dag.node(term).operands().iter().any(|&a| self.dag.width(a) > MAX_WIDTH) {
            return Word::MAX;
        }
        let by_operands = match *self.dag.node(term) {
            Node::Constant(word) => word,
            Node::Basic(Basic::And, a, b) => of(a) & of(b),
            Node::Basic(Basic::Or | Basic::Xor, a, b) | Node::Choose(_, a, b) => of(a) | of(b),
            Node::Basic(Basic::Add, a, b) if (of(a) & of(b)).is_zero() => of(a) | of(b),
            Node::Basic(Basic::Add | Basic::Sub, a, b) => Word::MAX << (of(a) | of(b)).trailing_zeros(),
            Node::Extend(true, a) => Word::MAX << of(a).trailing_zeros(),
            Node::Basic(Basic::Mul, a, b) => Word::MAX << (of(a).trailing_zeros() + of(b).trailing_zeros()),
            Node::Basic(Basic::Shl, a, by) if let Some(by) = self.dag.constant(by) => of(a) << by.amount(width),
            Node::Basic(Basic::LShr, a, by) if let Some(by) = self.dag.constant(by) => of(a) >> by.amount(width),
            Node::Extend(false, a) => of(a),
            Node::Extract(low, a) => of(a) >> low,
            _ => Word::MAX,
        };
        let (bits, signed) = interval.narrowest_type();
        by_operands & mask(if signed || !interval.is_bounded() { width } else { bits.min(width) })
    }

    /// `None` if the term is a variable or its numbers are too large.
    fn sum_of(&mut self, term: Term) -> Option<Sum> {
        let width = self.dag.width(term);
        let modulus = power_of_two(width)?;
        let sum = match *self.dag.node(term) {
            Node::Variable(_) => return None,
            Node::Constant(word) => {
                let word = if width == 1 { word } else { Int::new(word, width).extended() };
                Number::from_le_bytes(word.to_le_bytes()).into()
            }
            Node::Basic(op, a, b) => self.basic(op, a, b)?,
            Node::Relate(Relation::Eq, a, b) => self.equal(a, b)?,
            Node::Choose(condition, a, b) => self.choose(condition, a, b)?,
            Node::Float(op, a, b) => self.float(op, width, a, b)?,
            Node::Extend(signed, a) => self.exact(a, signed)?,
            Node::Concat(high, low) => {
                let (shift, high, low) = (self.dag.width(low), self.sum(high), self.exact(low, false)?);
                self.integers.add(&low, power_of_two(shift)?, &high)?
            }
            Node::Extract(low, a) if width > 1 || low + 1 < self.dag.width(a) => {
                self.integers.floor(&self.sums[a.index()], low)?
            }
            Node::Relate(..) | Node::Extract(..) => {
                let (margin, _) = self.margin(term)?;
                self.integers.is_nonnegative(&margin)?
            }
        };
        // Coefficients would grow without end. An interval this large says nothing of the term anyway.
        let is_large = self.integers.interval(&sum).span().is_none_or(|span| span >= modulus);
        if is_large { sum.centred(width) } else { Some(sum) }
    }

    /// For a test of order or of sign: a sum that is nonnegative just where it holds, and whether it is signed.
    fn margin(&mut self, test: Term) -> Option<(Sum, bool)> {
        match *self.dag.node(test) {
            Node::Relate(order @ (Relation::Ult | Relation::Slt), a, b) => {
                let signed = order == Relation::Slt;
                let (a, b) = (self.exact(a, signed)?, self.exact(b, signed)?);
                Some((self.integers.add(&a, Number::MINUS_ONE, &b)?.complement()?, signed))
            }
            Node::Extract(low, a) if low + 1 == self.dag.width(a) => Some((self.exact(a, true)?.complement()?, true)),
            _ => None,
        }
    }

    fn equal(&mut self, a: Term, b: Term) -> Option<Sum> {
        let width = self.dag.width(a);
        let difference = self.integers.add(&self.sums[a.index()], Number::MINUS_ONE, &self.sums[b.index()])?;
        let (residue, modulus) = (self.integers.residue(&difference, width)?, power_of_two(width)?);
        // Within these bounds the only multiple of the modulus is zero.
        let is_small = |sum: &Sum| matches!(self.integers.interval(sum), Interval { low, high } if -modulus < low && high < modulus);
        let difference = if residue.as_constant().is_none() && is_small(&difference) {
            difference
        } else if is_small(&residue) {
            residue
        } else {
            self.integers.wrap(&residue, width, false)?
        };
        self.integers.is_zero(&difference)
    }

    fn basic(&mut self, op: Basic, a: Term, b: Term) -> Option<Sum> {
        let (width, x, y) = (self.dag.width(a), self.sum(a), self.sum(b));
        let is_disjoint = (self.possible_bits[a.index()] & self.possible_bits[b.index()]).is_zero();
        match op {
            Basic::And if is_disjoint => Some(Sum::default()),
            Basic::And | Basic::Or | Basic::Xor if width == 1 => {
                let (x, y) = (self.exact(a, false)?, self.exact(b, false)?);
                self.connective(op, &x, &y)
            }
            Basic::And | Basic::Or | Basic::Xor if !is_disjoint => {
                // The same bits may be computed in a narrower type elsewhere, so they are described in the narrowest.
                let result = self.integers.bitwise(op, &x, &y)?;
                let interval = self.integers.interval(&result);
                let (bits, signed) = interval.narrowest_type();
                if !(2..=width).contains(&bits) || x.summands.is_empty() || y.summands.is_empty() {
                    return Some(result);
                }
                let residue = self.integers.residue(&result, bits)?;
                let narrow = self.integers.wrap(&residue, bits, signed)?;
                Some(self.integers.bounded(narrow, interval))
            }
            Basic::Add | Basic::And | Basic::Or | Basic::Xor => self.integers.add(&x, Number::ONE, &y),
            Basic::Sub => self.integers.add(&x, Number::MINUS_ONE, &y),
            Basic::Mul => self.integers.multiply(&x, &y),
            Basic::Shl | Basic::LShr | Basic::AShr => {
                let amount = self.exact(b, false)?;
                // Every shift by the width or more gives the same result.
                let amount = if self.integers.interval(&amount).low >= Number::from(width) {
                    Sum::small(width.into())
                } else {
                    amount
                };
                let power = match amount.as_constant() {
                    Some(amount) => power_of_two(amount.try_into().ok()?)?.into(),
                    None => self.integers.power_of_two(&amount),
                };
                if op == Basic::Shl {
                    return self.integers.multiply(&x, &power);
                }
                let shifted = self.exact(a, op == Basic::AShr)?;
                self.integers.quotient(&shifted, &power)
            }
            Basic::UDiv | Basic::URem => {
                let (x, y) = (self.exact(a, false)?, self.exact(b, false)?);
                let quotient = self.integers.quotient(&x, &y)?;
                if op == Basic::UDiv {
                    return Some(quotient);
                }
                let (dividend, divisor) = (self.integers.interval(&x), self.integers.interval(&y));
                let high = if divisor.low > 0 { dividend.high.min(divisor.high - 1) } else { dividend.high };
                let rest = x.minus(&self.integers.multiply(&quotient, &y)?)?;
                Some(self.integers.bounded(rest, Interval { low: Number::ZERO, high }))
            }
        }
    }

    /// `And`, `Or` or `Xor` of two sums that are zero or one.
    fn connective(&mut self, op: Basic, x: &Sum, y: &Sum) -> Option<Sum> {
        let (x, y) = (x.min(y), x.max(y));
        match (op, x.as_constant()) {
            (Basic::And, Some(Number::ZERO)) | (Basic::Or, Some(Number::ONE)) => Some(x.clone()),
            (Basic::Xor, Some(Number::ONE)) => x.minus(y),
            (_, Some(Number::ZERO | Number::ONE)) => Some(y.clone()),
            _ if x.plus(y)? == Sum::small(1) => Some(Sum::small((op != Basic::And).into())),
            _ => self.integers.bitwise(op, x, y),
        }
    }

    fn choose(&mut self, condition: Term, a: Term, b: Term) -> Option<Sum> {
        let (width, holds) = (self.dag.width(a), self.exact(condition, false)?);
        if let Some(holds) = holds.as_constant() {
            return Some(self.sum(if holds == 0 { b } else { a }));
        }
        if let Node::Basic(Basic::Xor, test, flip) = *self.dag.node(condition)
            && self.dag.constant(flip).is_some_and(Int::is_true)
        {
            return self.choose(test, b, a);
        }
        let margin = if width > 1 { self.margin(condition) } else { None };
        // An arm that the condition compares is read as the condition reads it.
        let [x, y] = [a, b].map(|arm| match margin {
            Some((_, signed)) if self.dag.node(condition).operands().contains(&arm) => self.exact(arm, signed),
            _ if width == 1 => self.exact(arm, false),
            _ => Some(self.sum(arm)),
        });
        let x = self.near(x?, y.as_ref()?, width)?;
        let y = self.near(y?, &x, width)?;
        let step = x.minus(&y)?;
        if let Some(result) = margin.as_ref().and_then(|(margin, _)| self.ramp(margin, &y, &step, width)) {
            return Some(result);
        }
        let interval = self.integers.interval(&x).hull(self.integers.interval(&y));
        let result = if holds.starts_negative() {
            x.plus(&self.integers.multiply(&Sum::small(1).minus(&holds)?, &y.minus(&x)?)?)?
        } else {
            y.plus(&self.integers.multiply(&holds, &step)?)?
        };
        Some(self.integers.bounded(result, interval))
    }

    /// A constant is read as unsigned if that brings it nearer to `other`. Any other sum stays as it is.
    fn near(&self, sum: Sum, other: &Sum, width: u32) -> Option<Sum> {
        let (Some(signed), other) = (sum.as_constant(), self.integers.interval(other)) else { return Some(sum) };
        let spread = |number: Number| other.hull(Interval::exactly(number)).span();
        let unsigned = signed & (power_of_two(width)? - 1);
        Some(if spread(unsigned) < spread(signed) { unsigned.into() } else { sum })
    }

    /// `base`, plus `step` where `margin` is nonnegative, if the step is a multiple of the margin, so that the result
    /// has no jump. That is a minimum, a maximum or a magnitude.
    fn ramp(&mut self, margin: &Sum, base: &Sum, step: &Sum, width: u32) -> Option<Sum> {
        // At a margin of -1 either arm will do, so the ramp may start there too.
        for rise in [margin.offset(Number::ONE)?, margin.clone()] {
            for slope in [1, -1, 2, -2].map(Number::new) {
                if step.plus_multiple(-slope, &rise)?.centred(width)? == Sum::default() {
                    let (of_rise, raised) = (self.integers.interval(&rise), base.plus_multiple(slope, &rise)?);
                    let (of_base, of_raised) = (self.integers.interval(base), self.integers.interval(&raised));
                    let [up, down] = [Interval::NONNEGATIVE, Interval { high: Number::ZERO, ..Interval::ALL }]
                        .map(|side| of_rise.intersection(side).scaled(slope));
                    let interval =
                        of_raised.intersection(of_base.plus(up)).hull(of_base.intersection(of_raised.minus(down)));
                    let result = base.plus_multiple(slope, &self.integers.positive_part(&rise)?)?;
                    return Some(self.integers.bounded(result, interval));
                }
            }
        }
        None
    }
}
