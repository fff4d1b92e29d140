//! Hands queries with floats to Z3. Trusted.

use super::dag::{Dag, Node, Term};
use super::script::script_of_small_trees;
use super::solver::{Answer, Budget, solve_script};
use crate::term::float_meaning::magnitude;
use crate::term::{Algebra, Basic, Format, Ieee, Int, MAX_WIDTH, Op, Relation, meaning};

/// Z3 counts a few times as many units a second for floats as for plain bits, and their circuits are larger.
const UNITS_FACTOR: u32 = 16;

/// An operation that needs no arithmetic, as a term of plain bits. A query with no others needs no theory of floats.
pub(super) fn in_bits(dag: &mut Dag, op: Ieee, a: Term, b: Term) -> Option<Term> {
    if !matches!(op, Ieee::IsNan | Ieee::WithNan | Ieee::Less | Ieee::LessOrEqual) {
        return None;
    }
    let infinity = dag.like(Format::of(dag.width(a)).infinity() as i64, a);
    let sizes = [a, b].map(|float| magnitude(dag, float));
    let [a_is_nan, b_is_nan] = sizes.map(|size| dag.relate(Relation::Ult, infinity, size));
    if op == Ieee::IsNan {
        return Some(a_is_nan);
    } else if op == Ieee::WithNan {
        let both = dag.and(a_is_nan, b_is_nan);
        return Some(dag.choose(both, b, a));
    }
    // Floats are in the order of their magnitudes with their signs, in which the two zeros are equal.
    let [x, y] = [(a, sizes[0]), (b, sizes[1])].map(|(float, size)| {
        let (is_negative, zero) = (dag.is_negative(float), dag.like(0, size));
        let negated = dag.basic(Basic::Sub, zero, size);
        dag.choose(is_negative, negated, size)
    });
    let fails = match op {
        Ieee::Less => meaning::value(dag, Op::Sle, 1, &[y, x]),
        _ => dag.relate(Relation::Slt, y, x),
    };
    let fails = dag.any([fails, a_is_nan, b_is_nan]);
    Some(dag.not(fails))
}

/// Z3 gives only the variables of a solution. The other terms are evaluated, which also checks the solution.
pub(super) fn solve(dag: &Dag, assertions: &[Term], wanted: &[Term], budget: Budget) -> Answer {
    let terms = dag.reachable(&[assertions, wanted].concat());
    let named = |&term: &Term| match dag.node(term) {
        Node::Variable(name) => Some((term, (name.clone(), dag.width(term)))),
        _ => None,
    };
    let (variables, names): (Vec<Term>, Vec<_>) = terms.iter().filter_map(named).unzip();
    let units = if budget.is_small() { budget.units * UNITS_FACTOR } else { budget.units };
    match solve_script(&script_of_small_trees(dag, assertions), &names, Budget { units, ..budget }) {
        Answer::Sat(numbers) if terms.iter().all(|&term| dag.width(term) <= MAX_WIDTH) => {
            let number = |term| -> Int { numbers[variables.partition_point(|&other| other < term)] };
            let values = dag.evaluate(&terms, number);
            if assertions.iter().all(|term| values[term.index()].is_true()) {
                Answer::Sat(wanted.iter().map(|term| values[term.index()]).collect())
            } else {
                Answer::Unknown
            }
        }
        Answer::Sat(_) => Answer::Unknown,
        other => other,
    }
}
