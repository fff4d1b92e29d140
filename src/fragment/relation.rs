//! Phis and branches in a fragment, and how a rewrite relates new ones to them.

use serde::{Deserialize, Serialize};

use super::{Fragment, Lane, Rewrite, Value, ValueId};
use crate::term::{Algebra, Concrete, Flags, Int, Op, Word, mask};

/// A phi that a rewrite may replace. Its value is an input of the fragment, and each of its edges is a root, so the
/// phis can form cycles while the values stay in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Phi {
    pub value: ValueId,
    /// The indices of its edges among the roots, one for each predecessor.
    pub edges: std::ops::Range<usize>,
}

/// How the new phis of a rewrite, or the new operand of a branch, stand for the old ones.
///
/// The new phis are the rewrite's first values, as inputs, and the result of an edge is what the new phi gets there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    /// Each new phi holds the value listed for it, which is computed from the old phi and from constants. With
    /// `trunc old` an accumulator keeps only the bits that are read.
    NewFromOld(Vec<ValueId>),
    /// Each old value is this cast of the new one, or with `xor` its complement. With `zext` an accumulator drops
    /// high bits that are always zero.
    OldFromNew(Op, Flags),
}

impl Fragment {
    /// The index of the phi of which the root at `index` is an edge.
    pub(crate) fn phi_of_edge(&self, index: usize) -> Option<usize> {
        self.phis.iter().position(|phi| phi.edges.contains(&index))
    }

    pub(crate) fn is_phi(&self, id: ValueId) -> bool {
        self.phis.iter().any(|phi| phi.value == id)
    }

    /// The value that stands for the new phi at `index` in a rewrite with a relation.
    pub(crate) fn new_phi(&self, index: usize) -> ValueId {
        ValueId::new(self.values.len() + index)
    }
}

impl Rewrite {
    /// The one value that every edge of the new phi at `index` brings, so that no phi is needed. An edge that
    /// brings poison or the phi itself may as well bring that value.
    pub fn merged(&self, fragment: &Fragment, index: usize) -> Option<ValueId> {
        let edges = &self.results[fragment.phis[index].edges.clone()];
        let is_poison =
            |id: ValueId| (0..fragment.lanes()).all(|lane| self.get(fragment, id).lane(lane) == Some(Lane::Poison));
        let mut others = edges.iter().copied().filter(|&id| id != fragment.new_phi(index) && !is_poison(id));
        let only = others.next().or_else(|| edges.iter().copied().find(|&id| is_poison(id)))?;
        let is_new_phi = |id: &ValueId| id.index() >= fragment.values.len() && self.get(fragment, *id).is_input();
        (others.all(|id| id == only) && !self.cone(fragment, &[only]).iter().any(is_new_phi)).then_some(only)
    }

    /// What a branch on the new operand tests for, in the order of the old cases. `None` if a case has no match.
    pub fn cases(&self, fragment: &Fragment) -> Option<Vec<Word>> {
        let Some(Relation::OldFromNew(op, _)) = self.relation else { return None };
        let (old, new) = (fragment[fragment.roots[0].value].width(), self.get(fragment, self.results[0]).width());
        let case = |&word: &Word| match op {
            Op::Xor => Some(word ^ mask(old)),
            Op::ZExt | Op::SExt => {
                let low = Int::new(word, new);
                (Concrete.resize(low, old, op == Op::SExt).word == word).then_some(low.word)
            }
            _ => None,
        };
        fragment.cases.iter().map(case).collect()
    }

    /// Whether the relation is well formed. `all` holds the fragment's values and then the new ones.
    pub(super) fn relation_fits(&self, fragment: &Fragment, relation: &Relation, all: &[Value]) -> bool {
        let (value, new_phi) = (|id: ValueId| &all[id.index()], |index| &all[fragment.new_phi(index).index()]);
        let can_restore = |op: Op, flags: Flags, old: &Value, new: &Value| {
            let is_complement = op == Op::Xor && old.ty == new.ty;
            (is_complement || (op.is_cast() && op.accepts(old.width(), &[new.width()])))
                && op.allowed_flags().contains(flags)
                && old.ty.lanes == new.ty.lanes
        };
        let is_image = |index: usize, image: ValueId| {
            let is_allowed = |&id: &ValueId| match value(id).op() {
                // An image is computed on every edge, where the original may not have been.
                Some(op) => !op.is_division() && op != Op::Freeze,
                None => value(id).is_constant() || id == fragment.phis[index].value,
            };
            image.index() < all.len()
                && value(image).ty == new_phi(index).ty
                && self.cone(fragment, &[image]).iter().all(is_allowed)
        };
        let is_stated = match relation {
            &Relation::OldFromNew(op, flags) if fragment.phis.is_empty() => {
                !fragment.cases.is_empty()
                    && can_restore(op, flags, value(fragment.roots[0].value), value(self.results[0]))
                    && self.cases(fragment).is_some()
            }
            &Relation::OldFromNew(op, flags) => (fragment.phis.iter().enumerate())
                .all(|(at, phi)| can_restore(op, flags, value(phi.value), new_phi(at))),
            Relation::NewFromOld(images) => {
                !images.is_empty()
                    && images.len() == fragment.phis.len()
                    && images.iter().enumerate().all(|(index, &image)| is_image(index, image))
            }
        };
        is_stated && !self.cone(fragment, &self.results).iter().any(|&id| fragment.is_phi(id))
    }
}
