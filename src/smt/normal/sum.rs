//! Linear combinations of atoms. An operation whose result would overflow gives `None`.

use std::borrow::Borrow;

use smallvec::{SmallVec, smallvec};

use super::interval::{Number, power_of_two, product};

/// Names an [`Atom`](super::integers::Atom). An atom is made of atoms with smaller numbers only.
pub type AtomId = usize;

pub type Summands = SmallVec<[(AtomId, Number); 2]>;

/// A constant plus multiples of atoms.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum {
    /// Each atom with its coefficient, in ascending order of atoms. No coefficient is zero.
    pub summands: Summands,
    pub constant: Number,
}

/// Copies the summands at once, which the derived method does not.
impl Clone for Sum {
    fn clone(&self) -> Sum {
        Sum { summands: SmallVec::from_slice(&self.summands), constant: self.constant }
    }
}

impl From<Number> for Sum {
    fn from(constant: Number) -> Sum {
        Sum { summands: SmallVec::new(), constant }
    }
}

impl Sum {
    pub fn small(constant: i128) -> Sum {
        Number::new(constant).into()
    }

    pub fn atom(atom: AtomId) -> Sum {
        Sum { summands: smallvec![(atom, Number::ONE)], constant: Number::ZERO }
    }

    pub fn as_constant(&self) -> Option<Number> {
        self.summands.is_empty().then_some(self.constant)
    }

    pub fn as_atom(&self) -> Option<AtomId> {
        if let (&[(atom, Number::ONE)], Number::ZERO) = (&self.summands[..], self.constant) { Some(atom) } else { None }
    }

    /// `self + factor * other`
    pub fn plus_multiple(&self, factor: Number, other: &Sum) -> Option<Sum> {
        self.clone().plus_multiples([(factor, other)])
    }

    /// The same for many other sums, each with its factor.
    pub fn plus_multiples<S: Borrow<Sum>>(mut self, parts: impl IntoIterator<Item = (Number, S)>) -> Option<Sum> {
        for (factor, other) in parts {
            let scaled = |number: Number| if factor == 1 { Some(number) } else { product(number, factor) };
            self.constant = self.constant.checked_add(scaled(other.borrow().constant)?)?;
            for &(atom, coefficient) in &other.borrow().summands {
                match self.summands.binary_search_by_key(&atom, |summand| summand.0) {
                    Ok(at) => self.summands[at].1 = self.summands[at].1.checked_add(scaled(coefficient)?)?,
                    Err(at) => self.summands.insert(at, (atom, scaled(coefficient)?)),
                }
            }
        }
        self.summands.retain(|summand| summand.1 != 0);
        Some(self)
    }

    pub fn plus(&self, other: &Sum) -> Option<Sum> {
        self.plus_multiple(Number::ONE, other)
    }

    pub fn minus(&self, other: &Sum) -> Option<Sum> {
        self.plus_multiple(Number::MINUS_ONE, other)
    }

    pub fn scaled(&self, factor: Number) -> Option<Sum> {
        Sum::default().plus_multiple(factor, self)
    }

    pub fn offset(&self, by: Number) -> Option<Sum> {
        Some(Sum { constant: self.constant.checked_add(by)?, ..self.clone() })
    }

    /// `-1 - self`, which has every bit flipped, and is nonnegative just where `self` is not.
    pub fn complement(&self) -> Option<Sum> {
        Sum::small(-1).minus(self)
    }

    /// Applies `change` to the constant and to each coefficient.
    pub fn map(&self, change: impl Fn(Number) -> Number) -> Sum {
        let mut sum = Sum { constant: change(self.constant), ..self.clone() };
        sum.summands.iter_mut().for_each(|summand| summand.1 = change(summand.1));
        sum.summands.retain(|summand| summand.1 != 0);
        sum
    }

    /// The sum that is congruent modulo `2^bits` and has the smallest coefficients. A tie goes to the positive one.
    pub fn centred(&self, bits: u32) -> Option<Sum> {
        let modulus = power_of_two(bits)?;
        Some(self.map(|number| {
            let rest = number & (modulus - 1);
            if rest > modulus >> 1u32 { rest - modulus } else { rest }
        }))
    }

    /// How often two divides every coefficient. The constant does not count.
    pub fn common_twos(&self) -> u32 {
        self.summands.iter().map(|summand| summand.1.trailing_zeros()).min().unwrap_or(0)
    }

    pub fn starts_negative(&self) -> bool {
        self.summands.first().is_some_and(|summand| summand.1 < 0)
    }

    /// A `factor` and a `base` such that `self = factor * base + self.constant`. The factor is a power of two or its
    /// negative. Sums that differ only in such a factor and their constant have the same base.
    pub fn factored(&self) -> Option<(Number, Sum)> {
        let twos = self.common_twos();
        let base = Sum { constant: Number::ZERO, ..self.map(|number| number >> twos) };
        let factor = power_of_two(twos)?;
        Some(if self.starts_negative() { (-factor, base.scaled(Number::MINUS_ONE)?) } else { (factor, base) })
    }
}
