//! Searches each arm of a `select` in an e-graph of its own, with the condition as a fact.
//!
//! The condition cannot be a fact of the main e-graph, whose classes both arms share. The second operand
//! of a one-bit `and` or `or` is such an arm too.

use super::Optimizer;
use crate::extract::{Cost, Extractor};
use crate::fragment::{Condition, Fragment, Rewrite, Root, ValueId, ValueSet};
use crate::saturate::{Graph, Trace};
use crate::term::{Flags, Op};

struct Arm {
    user: ValueId,
    position: usize,
    condition: Condition,
    /// The position of the arm that is taken otherwise.
    other: Option<usize>,
}

fn arms(fragment: &Fragment) -> impl Iterator<Item = Arm> {
    let dying = fragment.dying();
    let users = fragment.ids().rev().filter(move |&id| dying.contains(id));
    users.flat_map(|user| {
        let (value, args) = (&fragment[user], fragment[user].operands());
        let arm = |position, on: usize, holds, other| Arm {
            user,
            position,
            condition: Condition { value: args[on], holds },
            other,
        };
        match value.op() {
            Some(Op::Select) => vec![arm(1, 0, true, Some(2)), arm(2, 0, false, Some(1))],
            Some(op @ (Op::And | Op::Or)) if value.width() == 1 => {
                vec![arm(1, 0, op == Op::And, None), arm(0, 1, op == Op::And, None)]
            }
            _ => Vec::new(),
        }
    })
}

impl Arm {
    fn values(&self, fragment: &Fragment) -> impl Iterator<Item = ValueId> + use<> {
        let args = fragment[self.user].operands();
        [Some(args[self.position]), self.other.map(|other| args[other])].into_iter().flatten()
    }

    /// Whether the condition, or a flag that only matters in this arm, can say anything about it.
    fn is_promising(&self, fragment: &Fragment) -> bool {
        let unknowns: ValueSet =
            fragment.cone([self.condition.value]).iter().filter(|&id| !fragment[id].is_constant()).collect();
        let own = fragment.cone(self.values(fragment).take(1)) & fragment.dying();
        let is_flagged = |id| fragment[id].inst().is_some_and(|inst| inst.flags != Flags::NONE);
        !(unknowns & fragment.cone(self.values(fragment))).is_empty()
            || (self.other.is_some() && own.len() > 1 && own.iter().any(is_flagged))
    }
}

impl Optimizer {
    /// Searches the arms nearest to the root first. Returns the work that it took.
    pub(super) fn search_arms(&self, graph: &mut Graph, mut trace: Option<&mut Trace>) -> u64 {
        let (fragment, mut work) = (graph.fragment, 0);
        for arm in arms(fragment).filter(|arm| arm.is_promising(fragment)).take(self.tuning.arms) {
            let (user, value) = (&fragment[arm.user], fragment[arm.user].operands()[arm.position]);
            let outer = if let [root] = &fragment.roots[..] { &root.conditions[..] } else { &[] };
            let conditions = [outer, &[arm.condition]].concat();
            let wanted = fragment.cone(arm.values(fragment).chain(conditions.iter().map(|condition| condition.value)));
            let inner = Fragment { roots: vec![Root { value, conditions }], ..fragment.clone() };
            let mut own = Graph::new(&inner, wanted);
            own.saturate(self.matcher(), self.tuning.egraph_of_arm, trace.as_deref_mut());
            work += own.work();
            let mut args: Vec<_> = user.operands().iter().map(|&arg| graph.class(arg)).collect();
            let stands_in =
                |other: &usize| own.is_contradictory() || own.class(user.operands()[*other]) == own.class(value);
            let simpler = if let Some(other) = arm.other.filter(stands_in) {
                args[other]
            } else {
                let best = Extractor::new(&own, self.model(), inner.alive(), ValueSet::default(), &[])
                    .rewrite(&[own.class(value)]);
                let cost = |rewrite: &Rewrite| Cost::of(&inner, rewrite, self.model());
                // A value that the condition needs looks free here, but may die with it.
                let gains = |best: &Rewrite| {
                    cost(best) < cost(&Rewrite::identity(&inner)) || best.get(&inner, best.results[0]).is_constant()
                };
                let Some((best, _)) = best.filter(|(best, _)| gains(best) && !own.is_contradictory()) else { continue };
                args[arm.position] = graph.insert(&best)[0];
                graph.operation(user.op().expect("an arm's user is an instruction"), user.width(), &args)
            };
            graph.equate(graph.class(arm.user), simpler);
        }
        work
    }
}
