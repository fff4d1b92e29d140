//! A set of values that is one word, for the inner loops of the search.

use crate::fragment::ValueId;

/// Holds only the first [`MAX_SEARCHED_VALUES`](crate::fragment::MAX_SEARCHED_VALUES).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SmallSet(u128);

impl SmallSet {
    pub fn contains(self, id: ValueId) -> bool {
        self.0.checked_shr(id.index() as u32).is_some_and(|bits| bits & 1 == 1)
    }

    pub fn insert(&mut self, id: ValueId) {
        self.0 |= 1 << id.index();
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Extend<ValueId> for SmallSet {
    fn extend<I: IntoIterator<Item = ValueId>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

impl FromIterator<ValueId> for SmallSet {
    fn from_iter<I: IntoIterator<Item = ValueId>>(ids: I) -> SmallSet {
        let mut set = SmallSet::default();
        set.extend(ids);
        set
    }
}

impl std::ops::Sub for SmallSet {
    type Output = SmallSet;
    fn sub(self, other: SmallSet) -> SmallSet {
        SmallSet(self.0 & !other.0)
    }
}

impl std::ops::BitOr for SmallSet {
    type Output = SmallSet;
    fn bitor(self, other: SmallSet) -> SmallSet {
        SmallSet(self.0 | other.0)
    }
}
