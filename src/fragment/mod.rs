//! Fragments of IR, and the rewrites that replace their roots.

mod builder;
mod evaluate;
mod expression;
mod print;
mod rewrite;
mod sample;
mod steer;
mod value;

pub use builder::{Builder, FragmentError};
pub use evaluate::{Point, Run, evaluate};
pub use expression::{parse_expression, show_expression, show_lane};
pub use print::Printer;
pub use rewrite::Rewrite;
pub use sample::{Sampler, random_int};
pub use value::{Def, Inst, Lane, Promise, Value, ValueId, ValueSet, distinct_lanes};

use serde::{Deserialize, Serialize};

/// A fragment has at most this many values, constants included, so that a set of them is one word.
pub const MAX_VALUES: usize = 128;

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

/// A graph of pure integer instructions, with its inputs and the roots to improve.
///
/// Make one with a [`Builder`], or parse an s-expression.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fragment {
    /// Operands come before their users.
    pub(crate) values: Vec<Value>,
    pub(crate) roots: Vec<Root>,
}

impl Fragment {
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.values.len()).map(ValueId::new)
    }

    pub(crate) fn root_values(&self) -> impl Iterator<Item = ValueId> {
        self.roots.iter().map(|root| root.value)
    }

    /// `from` and all that they are computed from.
    pub(crate) fn cone(&self, from: impl IntoIterator<Item = ValueId>) -> ValueSet {
        let mut cone: ValueSet = from.into_iter().collect();
        for id in self.ids().rev() {
            if cone.contains(id) {
                cone.extend(self[id].operands().iter().copied());
            }
        }
        cone
    }

    /// The values that stay whatever becomes of the roots.
    pub(crate) fn alive(&self) -> ValueSet {
        let conditions = self.roots.iter().flat_map(|root| &root.conditions).map(|condition| condition.value);
        self.cone(self.ids().filter(|&id| self[id].kept || self[id].inst().is_none()).chain(conditions))
    }

    /// The instructions that only the roots need.
    pub(crate) fn dying(&self) -> ValueSet {
        self.cone(self.root_values()) - self.alive()
    }

    /// The values whose poison always reaches `root`, or is undefined behaviour before it.
    pub(crate) fn poison_reaches(&self, root: &Root) -> ValueSet {
        let executed = self.cone([root.value]);
        let mut reaches: ValueSet = root.conditions.iter().map(|c| c.value).chain([root.value]).collect();
        for id in self.ids().rev() {
            match self[id].inst() {
                Some(inst) if reaches.contains(id) => reaches.extend(inst.poison_operands().iter().copied()),
                Some(inst) if inst.op.is_division() && executed.contains(id) => reaches.insert(inst.args[1]),
                _ => {}
            }
        }
        reaches
    }

    /// Whether the value is plainly neither undef nor poison.
    pub(crate) fn is_well_defined(&self, id: ValueId) -> bool {
        self.cone([id]).iter().all(|id| match &self[id].def {
            Def::Input { may_be_undef, may_be_poison } => !may_be_undef && !may_be_poison,
            Def::Constant(lanes) => lanes.iter().all(|lane| matches!(lane, Lane::Int(_))),
            Def::Inst(inst) => {
                let is_in_range = |by: crate::term::Int| by.amount(by.width) < by.width;
                inst.flags == crate::term::Flags::NONE
                    && (!inst.op.is_shift() || self[inst.args[1]].splat().is_some_and(is_in_range))
            }
        })
    }

    /// How many lanes its constants spell out: 1 if all are scalars or splats.
    pub(crate) fn lanes(&self) -> usize {
        value::lanes(&self.values)
    }

    /// The same fragment without the values that no root or condition needs, and each value's new id.
    pub(crate) fn pruned(&self) -> (Fragment, Vec<Option<ValueId>>) {
        let conditions = self.roots.iter().flat_map(|root| &root.conditions).map(|condition| condition.value);
        let needed = self.cone(self.root_values().chain(conditions));
        let (mut values, mut moved) = (Vec::new(), vec![None; self.values.len()]);
        let renumber = |moved: &[Option<ValueId>], id: ValueId| moved[id.index()].expect("operands come first");
        for id in needed.iter() {
            values.push(self[id].with_operands(|operand| renumber(&moved, operand)));
            moved[id.index()] = Some(ValueId::new(values.len() - 1));
        }
        let mut roots = self.roots.clone();
        for root in &mut roots {
            root.value = renumber(&moved, root.value);
            root.conditions.iter_mut().for_each(|condition| condition.value = renumber(&moved, condition.value));
        }
        (Fragment { values, roots }, moved)
    }
}

impl std::ops::Index<ValueId> for Fragment {
    type Output = Value;
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}
