//! Reduces the proof of a rewrite with phis or a branch to refinements between straight-line values. Trusted.
//!
//! The old and the new code run in lockstep, and the proof is an induction over the edges that they take. The
//! hypothesis is the rewrite's relation between each old phi and its new one. It is assumed by substitution: one of
//! the two is replaced by what the relation says it is. Each edge must then establish the relation again, and each
//! other root must be refined as usual. An entry edge reads no phi, so it is the base case.

use rustc_hash::FxHashMap;

use crate::fragment::{Condition, Def, Fragment, Lane, MAX_VALUES, Relation, Rewrite, Root, Value, ValueId};
use crate::term::{Flags, Op, Type, mask};

/// A fragment with one root and no phi, and a value of it that must refine the root.
pub struct Obligation {
    pub fragment: Fragment,
    pub rewrite: Rewrite,
    /// For each value, the one of the whole fragment or rewrite that it copies.
    pub origins: Vec<Option<ValueId>>,
}

/// One for each root. Each holds only what its root needs, so it rests on no other root's facts or conditions.
/// `None` if one is too large. The rewrite must fit the fragment.
pub fn obligations(fragment: &Fragment, rewrite: &Rewrite) -> Option<Vec<Obligation>> {
    let obligation = |index| {
        let (values, origins, copies) = Default::default();
        Copier { fragment, rewrite, values, origins, copies }.obligation(index)
    };
    (0..fragment.roots.len()).map(obligation).collect()
}

struct Copier<'a> {
    fragment: &'a Fragment,
    rewrite: &'a Rewrite,
    values: Vec<Value>,
    origins: Vec<Option<ValueId>>,
    copies: FxHashMap<ValueId, ValueId>,
}

impl Copier<'_> {
    fn obligation(mut self, index: usize) -> Option<Obligation> {
        let (fragment, rewrite) = (self.fragment, self.rewrite);
        let (root, phi) = (&fragment.roots[index], fragment.phi_of_edge(index));
        let conditions = root.conditions.iter().map(|c| Condition { value: self.copy(c.value), ..*c }).collect();
        let (mut source, mut target) = (self.copy(root.value), self.copy(rewrite.results[index]));
        match (&rewrite.relation, phi) {
            (Some(Relation::NewFromOld(images)), Some(phi)) => {
                source = self.image(images[phi], &mut [(fragment.phis[phi].value, source)].into_iter().collect());
            }
            (&Some(Relation::OldFromNew(op, flags)), _) if phi.is_some() || fragment.phis.is_empty() => {
                target = self.restore(op, flags, fragment[root.value].ty, target);
            }
            _ => {}
        }
        let roots = vec![Root { value: source, conditions }];
        (self.values.len() <= MAX_VALUES).then(|| Obligation {
            fragment: Fragment::new(self.values, roots),
            rewrite: Rewrite::new(Vec::new(), vec![target]),
            origins: self.origins,
        })
    }

    fn push(&mut self, value: Value, origin: Option<ValueId>) -> ValueId {
        self.values.push(Value { promises: value.promises, ..Value::new(value.ty, value.def) });
        self.origins.push(origin);
        ValueId::new(self.values.len() - 1)
    }

    /// Copies a value under the hypothesis.
    fn copy(&mut self, id: ValueId) -> ValueId {
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let (fragment, rewrite) = (self.fragment, self.rewrite);
        let (value, phis) = (rewrite.get(fragment, id), 0..fragment.phis.len());
        let old = phis.clone().find(|&index| fragment.phis[index].value == id);
        let new = phis.clone().find(|&index| fragment.new_phi(index) == id);
        let copy = match (&rewrite.relation, old, new) {
            (Some(Relation::NewFromOld(images)), _, Some(new)) => self.copy(images[new]),
            (&Some(Relation::OldFromNew(op, flags)), Some(old), _) => {
                let new = self.copy(fragment.new_phi(old));
                let restored = self.restore(op, flags, value.ty, new);
                // Where the restored value breaks a promise, the old phi that it refines was poison.
                self.values[restored.index()].promises = value.promises.clone();
                self.origins[restored.index()] = Some(id);
                restored
            }
            // A new phi that can be recovered from the old one is as well defined as that.
            (&Some(Relation::OldFromNew(op, _)), _, Some(new)) => {
                let anything = Def::Input { may_be_undef: true, may_be_poison: true };
                let def = if op == Op::Trunc { anything } else { fragment[fragment.phis[new].value].def.clone() };
                self.push(Value::new(value.ty, def), None)
            }
            _ => {
                let copy = value.with_operands(|operand| self.copy(operand));
                self.push(copy, Some(id))
            }
        };
        *self.copies.entry(id).or_insert(copy)
    }

    /// Copies a value that is computed from a phi and constants. `copies` has what stands for the phi.
    fn image(&mut self, id: ValueId, copies: &mut FxHashMap<ValueId, ValueId>) -> ValueId {
        if let Some(&copy) = copies.get(&id) {
            return copy;
        }
        let copy = self.rewrite.get(self.fragment, id).with_operands(|operand| self.image(operand, copies));
        *copies.entry(id).or_insert(self.push(copy, None))
    }

    /// The old value, from a new one that is already copied.
    fn restore(&mut self, op: Op, flags: Flags, ty: Type, new: ValueId) -> ValueId {
        let mut args = vec![new];
        if op == Op::Xor {
            args.push(self.push(Value::constant(ty, [Lane::Int(mask(ty.width()))]), None));
        }
        self.push(Value::instruction(op, flags, ty, &args), None)
    }
}
