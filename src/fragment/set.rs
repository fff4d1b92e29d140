//! Sets of the values of one fragment.

use std::borrow::Borrow;
use std::ops::{BitAnd, BitOr, Sub};

use super::ValueId;

const WORD_BITS: usize = u128::BITS as usize;

/// A set of values. It allocates only for those past the first word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ValueSet {
    first: u128,
    /// Never ends in zero, so that equal sets are stored alike.
    rest: Vec<u128>,
}

impl ValueSet {
    #[inline]
    fn word(&self, at: usize) -> u128 {
        if at == 0 { self.first } else { self.rest.get(at - 1).copied().unwrap_or(0) }
    }

    #[inline]
    pub fn contains(&self, id: ValueId) -> bool {
        self.word(id.index() / WORD_BITS) >> (id.index() % WORD_BITS) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, id: ValueId) {
        let (at, bit) = (id.index() / WORD_BITS, 1 << (id.index() % WORD_BITS));
        if at == 0 {
            self.first |= bit;
        } else {
            self.rest.resize(self.rest.len().max(at), 0);
            self.rest[at - 1] |= bit;
        }
    }

    pub fn len(&self) -> usize {
        (0..=self.rest.len()).map(|at| self.word(at).count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.first == 0 && self.rest.is_empty()
    }

    /// In ascending order, so operands come first.
    pub fn iter(&self) -> impl Iterator<Item = ValueId> + use<> {
        let (mut word, mut rest, mut start) = (self.first, self.rest.clone().into_iter(), 0);
        std::iter::from_fn(move || {
            while word == 0 {
                (word, start) = (rest.next()?, start + WORD_BITS);
            }
            let lowest = start + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(ValueId::new(lowest))
        })
    }

    #[inline]
    fn combined(&self, other: &ValueSet, combine: fn(u128, u128) -> u128) -> ValueSet {
        let word = |at| combine(self.word(at), other.word(at));
        let last = (1..=self.rest.len().max(other.rest.len())).rfind(|&at| word(at) != 0);
        ValueSet { first: word(0), rest: last.map_or(Vec::new(), |last| (1..=last).map(word).collect()) }
    }
}

impl Extend<ValueId> for ValueSet {
    fn extend<I: IntoIterator<Item = ValueId>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

impl FromIterator<ValueId> for ValueSet {
    fn from_iter<I: IntoIterator<Item = ValueId>>(ids: I) -> ValueSet {
        let mut set = ValueSet::default();
        set.extend(ids);
        set
    }
}

impl<S: Borrow<ValueSet>> Sub<S> for ValueSet {
    type Output = ValueSet;
    fn sub(self, other: S) -> ValueSet {
        self.combined(other.borrow(), |a, b| a & !b)
    }
}

impl<S: Borrow<ValueSet>> BitAnd<S> for ValueSet {
    type Output = ValueSet;
    fn bitand(self, other: S) -> ValueSet {
        self.combined(other.borrow(), |a, b| a & b)
    }
}

impl<S: Borrow<ValueSet>> BitOr<S> for ValueSet {
    type Output = ValueSet;
    fn bitor(self, other: S) -> ValueSet {
        self.combined(other.borrow(), |a, b| a | b)
    }
}
