//! Whether a rule that is known already says what a win says.

use super::sketch::Sketch;
use crate::fragment::{Run, ValueId};
use crate::rules::{Expr, Instance, Pattern, Rule};
use crate::term::{Int, Op};

/// The value that each variable stands for, and each width.
#[derive(Clone)]
struct Binding {
    variables: Vec<Option<ValueId>>,
    widths: Vec<Option<u32>>,
}

/// The operators that `pattern` applies to values, not to constants alone.
fn operators(rule: &Rule, pattern: &Pattern, found: &mut Vec<Op>) -> bool {
    let varies = pattern.args.iter().fold(false, |varies, arg| operators(rule, arg, found) | varies);
    if let (Expr::Op { op, .. }, true) = (&pattern.expr, varies) {
        found.push(*op);
    }
    varies || matches!(pattern.expr, Expr::Variable(index) if !rule.variables[index].constant)
}

impl Sketch<'_> {
    /// Each way in which `pattern` matches the value `id`.
    fn bind(&self, rule: &Rule, pattern: &Pattern, id: ValueId, mut binding: Binding) -> Vec<Binding> {
        let value = &self.values[id.index()];
        let is_match = *binding.widths[pattern.width].get_or_insert(value.width()) == value.width()
            && match pattern.expr {
                Expr::Variable(index) => {
                    *binding.variables[index].get_or_insert(id) == id
                        && (value.is_constant() || !rule.variables[index].constant)
                }
                Expr::Number(number) => value.splat() == Some(Int::small(number, value.width())),
                Expr::Op { op, .. } => value.op() == Some(op),
                _ => false,
            };
        if !is_match || pattern.args.is_empty() {
            return is_match.then_some(binding).into_iter().collect();
        }
        let mut orders = vec![value.operands().to_vec()];
        orders.extend(
            value.op().is_some_and(Op::is_commutative).then(|| value.operands().iter().rev().copied().collect()),
        );
        let step = |bindings: Vec<Binding>, (arg, id): (&Pattern, ValueId)| {
            bindings.into_iter().flat_map(|binding| self.bind(rule, arg, id, binding)).collect()
        };
        orders.into_iter().flat_map(|order| pattern.args.iter().zip(order).fold(vec![binding.clone()], step)).collect()
    }

    /// The rule must match, its conditions must hold in the win's runs, and it must make the same operators.
    pub fn is_covered_by(&self, rule: &Rule) -> bool {
        let (fragment, rewrite) = (&self.win.fragment, &self.win.rewrite);
        let unbound = Binding { variables: vec![None; rule.variables.len()], widths: rule.widths.clone() };
        self.bind(rule, &rule.left, self.win.root(), unbound).into_iter().any(|binding| {
            let (widths, variables): (Vec<u32>, Vec<ValueId>) =
                (binding.widths.into_iter().flatten().collect(), binding.variables.into_iter().flatten().collect());
            let (mut theirs, mut own, mut pending) = (Vec::new(), Vec::new(), rewrite.results.clone());
            operators(rule, &rule.right, &mut theirs);
            while let Some(id) = pending.pop() {
                let inst = rewrite.get(fragment, id).inst().filter(|_| !variables.contains(&id));
                own.extend(inst.map(|inst| inst.op));
                pending.extend(inst.into_iter().flat_map(|inst| &inst.args));
            }
            theirs.sort();
            own.sort();
            let holds = |run: &Run| {
                Instance { widths: widths.clone(), values: variables.iter().map(|&id| run.total(id)).collect() }
                    .satisfies(rule)
            };
            theirs == own && !self.runs.is_empty() && self.runs.iter().all(holds)
        })
    }
}
