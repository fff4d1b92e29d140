//! Puts rewrites together, and changes them.

use crate::fragment::{Def, Fragment, Rewrite, Value, ValueId};
use crate::term::Flags;

impl Rewrite {
    /// The rewrite that changes nothing.
    pub fn identity(fragment: &Fragment) -> Rewrite {
        Rewrite::new(Vec::new(), fragment.root_values().collect())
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

    /// The instructions, old and new, that stand only for the sake of the results.
    pub fn needed(&self, fragment: &Fragment) -> Vec<ValueId> {
        let alive = fragment.alive();
        let mut cone = self.cone(fragment, &self.results);
        cone.retain(|&id| !alive.contains(id) && self.get(fragment, id).inst().is_some());
        cone
    }
}
