//! Fragments of IR, and the rewrites that replace their roots. Trusted.

mod region;
mod relation;
mod rewrite;
mod set;
#[cfg(test)]
mod tests;
mod value;

pub use region::{Access, Call, Lookup, NewRegion, Piece, Pieces, Region, Unit, follow, pieces};
pub use relation::{Phi, Relation};
pub use rewrite::Rewrite;
pub use set::ValueSet;
pub use value::{Def, Hints, Inst, Lane, Promise, Value, ValueId, distinct_lanes};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A fragment has at most this many values, constants included, and a rewrite adds at most as many. The sum of the
/// differences of two blocks of 16×16 bytes has about 2,000.
pub const MAX_VALUES: usize = 8192;
/// The search of one lane takes no larger fragment than this, so that a set of its values is one word.
pub const MAX_SEARCHED_VALUES: usize = 128;

/// A branch or an assumption that was passed on the way to a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Condition {
    pub value: ValueId,
    pub holds: bool,
}

/// A value to improve, with the conditions that hold where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Root {
    pub value: ValueId,
    pub conditions: Vec<Condition>,
}

/// A graph of pure instructions, with its inputs and the roots to improve.
///
/// Make one with a [`Builder`](crate::Builder), or parse an s-expression.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fragment {
    /// Operands come before their users.
    pub(crate) values: Vec<Value>,
    pub(crate) roots: Vec<Root>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) phis: Vec<Phi>,
    /// If the one root is what a `switch` or a `br` tests: the values that it is tested for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cases: Vec<crate::term::Word>,
    /// Names the processor whose prices apply, or is zero.
    #[serde(default)]
    pub(crate) processor: u64,
    /// Set if it stands for a stretch of a block, with its loads and stores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) region: Option<Box<Region>>,
}

impl Fragment {
    pub(crate) fn new(values: Vec<Value>, roots: Vec<Root>) -> Fragment {
        Fragment { values, roots, ..Fragment::default() }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.values.len()).map(ValueId::new)
    }

    pub(crate) fn root_values(&self) -> impl Iterator<Item = ValueId> {
        self.roots.iter().map(|root| root.value)
    }

    /// `from` and all that they are computed from.
    pub(crate) fn cone(&self, from: impl IntoIterator<Item = ValueId>) -> ValueSet {
        self.closure(from, &ValueSet::default())
    }

    /// The same without the values `outside` and what only those need.
    fn closure(&self, from: impl IntoIterator<Item = ValueId>, outside: &ValueSet) -> ValueSet {
        let (mut found, mut pending) = (ValueSet::default(), SmallVec::<[ValueId; 32]>::from_iter(from));
        while let Some(id) = pending.pop() {
            if !found.contains(id) && !outside.contains(id) {
                found.insert(id);
                pending.extend_from_slice(self[id].operands());
            }
        }
        found
    }

    /// The values that stay whatever becomes of the roots.
    pub(crate) fn alive(&self) -> ValueSet {
        let conditions = self.roots.iter().flat_map(|root| &root.conditions).map(|condition| condition.value);
        let mut alive: ValueSet = conditions.collect();
        for (index, value) in self.values.iter().enumerate().rev() {
            if value.hints.kept || value.inst().is_none() || alive.contains(ValueId::new(index)) {
                alive.insert(ValueId::new(index));
                alive.extend(value.operands().iter().copied());
            }
        }
        alive
    }

    /// The instructions that only the roots need.
    pub(crate) fn dying(&self) -> ValueSet {
        self.closure(self.root_values(), &self.alive())
    }

    /// How many lanes its constants spell out: 1 if all are scalars or splats.
    pub(crate) fn lanes(&self) -> usize {
        value::lanes(&self.values)
    }
}

impl std::ops::Index<ValueId> for Fragment {
    type Output = Value;
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}
