//! New values, and which value takes the place of each root.

use serde::{Deserialize, Serialize};

use super::{Def, Fragment, MAX_VALUES, Relation, Value, ValueId};
use crate::term::{Flags, LaneCount, Op};

/// A proposal. Nothing is known of it until it is proved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rewrite {
    /// Constants and instructions, numbered on from the fragment's values.
    pub values: Vec<Value>,
    /// One for each root.
    pub results: Vec<ValueId>,
    /// Set if it replaces the fragment's phis, or changes what its branch tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relation: Option<Relation>,
}

impl Rewrite {
    pub fn new(values: Vec<Value>, results: Vec<ValueId>) -> Rewrite {
        Rewrite { values, results, relation: None }
    }

    /// The rewrite that changes nothing.
    pub fn identity(fragment: &Fragment) -> Rewrite {
        Rewrite::new(Vec::new(), fragment.root_values().collect())
    }

    pub fn get<'a>(&'a self, fragment: &'a Fragment, id: ValueId) -> &'a Value {
        fragment.values.get(id.index()).unwrap_or_else(|| &self.values[id.index() - fragment.values.len()])
    }

    /// Adds a value, unless an equal one is there.
    pub fn push(&mut self, fragment: &Fragment, value: Value) -> ValueId {
        let index = self.values.iter().position(|other| *other == value).unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        });
        ValueId::new(fragment.values.len() + index)
    }

    /// Adds the values of another rewrite of the same fragment, and returns what its results are here.
    pub fn append(&mut self, fragment: &Fragment, other: &Rewrite) -> Vec<ValueId> {
        let mut moved: Vec<ValueId> = fragment.ids().collect();
        for value in &other.values {
            moved.push(self.push(fragment, value.with_operands(|operand| moved[operand.index()])));
        }
        other.results.iter().map(|result| moved[result.index()]).collect()
    }

    /// The same rewrite without the new values that no result needs.
    pub fn pruned(&self, fragment: &Fragment) -> Rewrite {
        self.copied(fragment, None)
    }

    /// The same rewrite without flags on its new instructions.
    pub fn without_flags(&self, fragment: &Fragment) -> Rewrite {
        let mut plain = self.clone();
        for value in &mut plain.values {
            if let Def::Inst(inst) = &mut value.def {
                inst.flags = Flags::NONE;
            }
        }
        if plain == *self { plain } else { plain.pruned(fragment) }
    }

    /// The same rewrite with `value` in the place of `id`, old or new. Old users of it are copied.
    pub fn replaced(&self, fragment: &Fragment, id: ValueId, value: Value) -> Rewrite {
        self.copied(fragment, Some((id, value)))
    }

    fn copied(&self, fragment: &Fragment, change: Option<(ValueId, Value)>) -> Rewrite {
        struct Copier<'a> {
            from: &'a Rewrite,
            fragment: &'a Fragment,
            change: Option<(ValueId, Value)>,
            to: Rewrite,
            moved: rustc_hash::FxHashMap<ValueId, ValueId>,
        }
        impl Copier<'_> {
            fn copy(&mut self, id: ValueId) -> ValueId {
                if let Some(&moved) = self.moved.get(&id) {
                    return moved;
                }
                let old = self.from.get(self.fragment, id);
                let changed = self.change.take_if(|change| change.0 == id).map(|change| change.1);
                let value = changed.as_ref().unwrap_or(old).with_operands(|operand| self.copy(operand));
                let stays = id.index() < self.fragment.values.len() && value == *old;
                let moved = if stays { id } else { self.to.push(self.fragment, Value::new(value.ty, value.def)) };
                *self.moved.entry(id).or_insert(moved)
            }
        }
        let mut copier = Copier { from: self, fragment, change, to: Rewrite::default(), moved: Default::default() };
        copier.to.results = self.results.iter().map(|&result| copier.copy(result)).collect();
        copier.to
    }

    /// The fragment's values and then the new ones, so that any id is an index.
    pub fn joined(&self, fragment: &Fragment) -> Vec<Value> {
        [&fragment.values[..], &self.values].concat()
    }

    /// `from` and all that they are computed from, operands first.
    pub fn cone(&self, fragment: &Fragment, from: &[ValueId]) -> Vec<ValueId> {
        let mut needed = vec![false; fragment.values.len() + self.values.len()];
        from.iter().for_each(|id| needed[id.index()] = true);
        for index in (0..needed.len()).rev() {
            if needed[index] {
                self.get(fragment, ValueId::new(index)).operands().iter().for_each(|id| needed[id.index()] = true);
            }
        }
        (0..needed.len()).filter(|&index| needed[index]).map(ValueId::new).collect()
    }

    /// The instructions, old and new, that stand only for the sake of the results.
    pub fn needed(&self, fragment: &Fragment) -> Vec<ValueId> {
        let alive = fragment.alive();
        let mut cone = self.cone(fragment, &self.results);
        cone.retain(|&id| !alive.contains(id) && self.get(fragment, id).inst().is_some());
        cone
    }

    /// Whether it is well-typed and fits the fragment. A rewrite from a cache may be anything.
    pub fn fits(&self, fragment: &Fragment) -> bool {
        let all = self.joined(fragment);
        let new_phis = if self.relation.is_some() { fragment.phis.len() } else { 0 };
        let is_sound = |at: usize| {
            let (value, is_new_phi) = (&all[at], at < fragment.values.len() + new_phis);
            super::builder::is_valid(value.ty)
                && value.promises.is_empty()
                && (value.is_input() || !is_new_phi)
                && match &value.def {
                    Def::Input { .. } => is_new_phi,
                    Def::Constant(lanes) => match value.ty.lanes {
                        LaneCount::Any => [1, fragment.lanes()].contains(&lanes.len()),
                        _ => [1, value.ty.lane_count()].contains(&lanes.len()),
                    },
                    Def::Inst(inst) => inst.op != Op::Freeze && value.is_well_typed(&all[..at]),
                }
        };
        let has_its_type = |(index, result): (usize, &ValueId)| {
            let wanted = match (&self.relation, fragment.phi_of_edge(index)) {
                (Some(_), Some(phi)) => fragment.new_phi(phi),
                (Some(_), None) if fragment.phis.is_empty() => *result,
                _ => fragment.roots[index].value,
            };
            all.get(result.index()).is_some_and(|value| value.ty == all[wanted.index()].ty)
        };
        (new_phis..=2 * MAX_VALUES).contains(&self.values.len())
            && (fragment.values.len()..all.len()).all(is_sound)
            && self.results.len() == fragment.roots.len()
            && self.results.iter().enumerate().all(has_its_type)
            && match &self.relation {
                Some(relation) => self.relation_fits(fragment, relation, &all),
                None => fragment.phis.is_empty() && fragment.cases.is_empty(),
            }
    }
}
