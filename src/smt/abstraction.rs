//! Replaces multipliers and dividers by unknowns that obey a few laws of arithmetic. Trusted.
//!
//! Z3 cannot compare two wide circuits of these kinds in useful time, yet most folds only need to know
//! that equal operands give equal results. The true results satisfy every law stated here, so if the
//! weaker query is unsatisfiable, the exact one is too. Any other answer means nothing.

use rustc_hash::FxHashMap;

use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Relation};

/// The laws relate every pair of operations.
const MAX_OPERATIONS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub op: Basic,
    pub a: Term,
    pub b: Term,
    pub result: Term,
}

/// The weaker assertions, or `None` if there is nothing to replace. Each of `low_masks` must be a run of
/// ones from the lowest bit.
pub fn abstract_arithmetic(dag: &mut Dag, assertions: &[Term], low_masks: &[Term]) -> Option<Vec<Term>> {
    let (mut moved, mut operations) = (FxHashMap::default(), Vec::new());
    for term in dag.reachable(assertions) {
        let new = match *dag.node(term) {
            Node::Basic(op @ (Basic::Mul | Basic::UDiv | Basic::URem), a, b) => {
                let result = dag.fresh(&format!("{op:?}").to_lowercase(), dag.width(term));
                operations.push(Operation { op, a: moved[&a], b: moved[&b], result });
                result
            }
            _ => dag.rebuild(term, |operand| moved[&operand]),
        };
        moved.insert(term, new);
    }
    let weaker = assertions.iter().map(|term| moved[term]);
    (1..=MAX_OPERATIONS).contains(&operations.len()).then(|| weaker.chain(laws(dag, &operations, low_masks)).collect())
}

pub(super) fn laws(dag: &mut Dag, operations: &[Operation], low_masks: &[Term]) -> Vec<Term> {
    let mut laws = Vec::new();
    for (index, &x) in operations.iter().enumerate() {
        laws.extend(bounds(dag, x));
        for &y in operations[..index].iter().filter(|y| y.op == x.op) {
            laws.push(congruence(dag, x, y, None));
            if x.op == Basic::Mul {
                let swapped = Operation { a: y.b, b: y.a, ..y };
                laws.push(congruence(dag, x, swapped, None));
                for &mask in low_masks {
                    laws.extend([y, swapped].map(|y| congruence(dag, x, y, Some(mask))));
                }
            }
        }
    }
    laws
}

/// The low bits of a product depend only on the low bits of its factors. A quotient or a remainder by
/// a nonzero divisor depends only on the numbers, however many zeros stand before them.
fn congruence(dag: &mut Dag, x: Operation, y: Operation, low_mask: Option<Term>) -> Term {
    let widths = [x, y].map(|operation| dag.width(operation.result));
    let width = if x.op == Basic::Mul { widths[0].min(widths[1]) } else { widths[0].max(widths[1]) };
    let [a, b, result] = [(x.a, y.a), (x.b, y.b), (x.result, y.result)].map(|(left, right)| {
        let [left, right] = [left, right].map(|term| {
            let (term, mask) = (dag.resize(term, width, false), low_mask.map(|mask| dag.resize(mask, width, false)));
            mask.map_or(term, |mask| dag.and(term, mask))
        });
        dag.eq(left, right)
    });
    let excused = if x.op == Basic::UDiv && widths[0] != widths[1] { dag.is(x.b, 0) } else { dag.truth(false) };
    let (same_operands, same_result) = (dag.and(a, b), dag.or(result, excused));
    dag.implies(same_operands, same_result)
}

fn bounds(dag: &mut Dag, Operation { op, a, b, result }: Operation) -> Vec<Term> {
    let (zero, by_zero, by_one) = (dag.like(0, a), dag.is(b, 0), dag.is(b, 1));
    let (is_zero, is_a, is_b) = (dag.eq(result, zero), dag.eq(result, a), dag.eq(result, b));
    let (exceeds_a, a_is_less) = (dag.relate(Relation::Ult, a, result), dag.relate(Relation::Ult, a, b));
    let cases = match op {
        Basic::Mul => vec![(by_zero, is_zero), (dag.is(a, 0), is_zero), (by_one, is_a), (dag.is(a, 1), is_b)],
        Basic::UDiv => {
            vec![
                (by_zero, dag.is(result, -1)),
                (exceeds_a, by_zero),
                (by_one, is_a),
                (a_is_less, is_zero),
                (is_zero, a_is_less),
            ]
        }
        _ => {
            let (divides, below_b) = (dag.not(by_zero), dag.relate(Relation::Ult, result, b));
            vec![(by_zero, is_a), (exceeds_a, dag.truth(false)), (divides, below_b), (a_is_less, is_a)]
        }
    };
    cases.into_iter().map(|(premise, conclusion)| dag.implies(premise, conclusion)).collect()
}
