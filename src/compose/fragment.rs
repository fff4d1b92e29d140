//! What the search asks of a fragment, and the fragments that it makes from one.

use crate::fragment::{Def, Fragment, Lane, MAX_SEARCHED_VALUES, Root, Value, ValueId, ValueSet};
use crate::term::{Flags, Int, Op};

impl Fragment {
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
                let is_in_range = |by: Int| by.amount(by.width) < by.width;
                inst.flags == Flags::NONE
                    && !matches!(inst.op, Op::FPToSI | Op::FPToUI)
                    && (!inst.op.is_shift() || self[inst.args[1]].splat().is_some_and(is_in_range))
            }
        })
    }

    /// Whether it is well-typed and plain. A fragment from a file may be anything.
    pub(crate) fn is_sound(&self) -> bool {
        let is_sound = |(at, value): (usize, &Value)| {
            let has_lanes = !matches!(&value.def, Def::Constant(lanes) if lanes.is_empty());
            value.ty.is_valid() && has_lanes && value.is_well_typed(&self.values[..at])
        };
        let width = |id: ValueId| self.values.get(id.index()).map(|value| value.width());
        let is_rooted = |root: &Root| {
            width(root.value).is_some() && root.conditions.iter().all(|condition| width(condition.value) == Some(1))
        };
        self.values.len() <= MAX_SEARCHED_VALUES
            && self.values.iter().enumerate().all(is_sound)
            && self.is_plain()
            && is_rooted(&self.roots[0])
    }

    /// The fragment of an inner value of the one root. What the rest still needs of it stays alive.
    pub(crate) fn cut(&self, id: ValueId) -> Fragment {
        let mut inner = Fragment { roots: vec![Root { value: id, ..self.roots[0].clone() }], ..self.clone() };
        let below = self.cone([id]);
        for &operand in (self.dying() - &below).iter().flat_map(|user| self[user].operands()) {
            inner.values[operand.index()].hints.kept |= operand != id && below.contains(operand);
        }
        inner
    }

    /// Whether some edge brings a value that is computed from one of the phis.
    pub(crate) fn has_cycle(&self) -> bool {
        let edges = self.phis.iter().flat_map(|phi| &self.roots[phi.edges.clone()]);
        self.cone(edges.map(|edge| edge.value)).iter().any(|id| self.is_phi(id))
    }
}
