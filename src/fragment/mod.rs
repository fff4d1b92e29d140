//! Fragments of IR, and the rewrites that replace their roots.

mod builder;
mod evaluate;
mod expression;
mod print;
mod relation;
mod rewrite;
mod sample;
mod steer;
mod value;

pub use builder::{Builder, FragmentError};
pub use evaluate::{Point, Run, evaluate};
pub use expression::{parse_expression, show_element, show_expression};
pub use print::{Printer, element_name};
pub use relation::{Phi, Relation};
pub use rewrite::Rewrite;
pub use sample::{Sampler, random_float, random_int, within};
pub use value::{Def, Hints, Inst, Lane, Promise, Value, ValueId, ValueSet, distinct_lanes};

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

/// A graph of pure instructions, with its inputs and the roots to improve.
///
/// Make one with a [`Builder`], or parse an s-expression.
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
}

impl Fragment {
    pub(crate) fn new(values: Vec<Value>, roots: Vec<Root>) -> Fragment {
        Fragment { values, roots, ..Fragment::default() }
    }

    /// Whether it is straight-line code with one root.
    pub(crate) fn is_plain(&self) -> bool {
        self.roots.len() == 1 && self.phis.is_empty() && self.cases.is_empty()
    }

    pub(crate) fn has_floats(&self) -> bool {
        self.values.iter().any(|value| value.ty.is_float())
    }

    /// Such a fragment has vectors of several lengths, and cannot be searched or evaluated one lane for all.
    pub(crate) fn crosses_lanes(&self) -> bool {
        self.values.iter().any(Value::crosses_lanes)
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        (0..self.values.len()).map(ValueId::new)
    }

    pub(crate) fn root_values(&self) -> impl Iterator<Item = ValueId> {
        self.roots.iter().map(|root| root.value)
    }

    /// `from` and all that they are computed from.
    pub(crate) fn cone(&self, from: impl IntoIterator<Item = ValueId>) -> ValueSet {
        self.closure(from.into_iter().collect(), ValueSet::default())
    }

    /// `pending` and all that they are computed from, leaving out the values `outside` and what only those need.
    fn closure(&self, mut pending: ValueSet, outside: ValueSet) -> ValueSet {
        let mut found = ValueSet::default();
        while let Some(id) = (pending - outside).iter().next() {
            found.insert(id);
            pending.extend(self[id].operands().iter().copied());
            pending = pending - found;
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
        self.closure(self.root_values().collect(), self.alive())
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
                    && !matches!(inst.op, crate::term::Op::FPToSI | crate::term::Op::FPToUI)
                    && (!inst.op.is_shift() || self[inst.args[1]].splat().is_some_and(is_in_range))
            }
        })
    }

    /// How many lanes its constants spell out: 1 if all are scalars or splats.
    pub(crate) fn lanes(&self) -> usize {
        value::lanes(&self.values)
    }

    /// Whether it is well-typed and plain. A fragment from a file may be anything.
    pub(crate) fn is_sound(&self) -> bool {
        let is_sound = |(at, value): (usize, &Value)| {
            let has_lanes = !matches!(&value.def, Def::Constant(lanes) if lanes.is_empty());
            builder::is_valid(value.ty) && has_lanes && value.is_well_typed(&self.values[..at])
        };
        let width = |id: ValueId| self.values.get(id.index()).map(|value| value.width());
        let is_rooted = |root: &Root| {
            width(root.value).is_some() && root.conditions.iter().all(|condition| width(condition.value) == Some(1))
        };
        self.values.len() <= MAX_VALUES
            && self.values.iter().enumerate().all(is_sound)
            && self.is_plain()
            && is_rooted(&self.roots[0])
    }

    /// The fragment of an inner value of the one root. What the rest still needs of it stays alive.
    pub(crate) fn cut(&self, id: ValueId) -> Fragment {
        let mut inner = Fragment { roots: vec![Root { value: id, ..self.roots[0].clone() }], ..self.clone() };
        let below = self.cone([id]);
        for &operand in (self.dying() - below).iter().flat_map(|user| self[user].operands()) {
            inner.values[operand.index()].hints.kept |= operand != id && below.contains(operand);
        }
        inner
    }
}

impl std::ops::Index<ValueId> for Fragment {
    type Output = Value;
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}
