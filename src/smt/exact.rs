//! Takes widening out of operations on floats, so that the solver need not compare two formats. Trusted.
//!
//! A wider format holds every value of a narrower one. It also has more than twice its precision, so a sum, product,
//! quotient or root that is rounded to the wider format first and to the narrower one then is rounded correctly.

use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Format, Ieee};

/// An equal term that is simpler than the operation as it stands, if there is one.
pub(super) fn simplified(dag: &mut Dag, op: Ieee, width: u32, a: Term, b: Term) -> Option<Term> {
    match (op, dag.node(a)) {
        (Ieee::FromInt { signed }, &Node::Extend(extends_sign, inner)) if signed || !extends_sign => {
            return Some(dag.ieee(Ieee::FromInt { signed: extends_sign }, width, inner, inner));
        }
        (Ieee::IsNan, Node::Float(Ieee::FromInt { .. }, ..)) => return Some(dag.truth(false)),
        (Ieee::FromInt { .. } | Ieee::WithNan, _) => return None,
        _ => {}
    }
    let [x, y] = [a, b].map(|float| any_nan(dag, float));
    if [x, y] != [a, b] {
        return Some(dag.ieee(op, width, x, y));
    }
    match (op, dag.node(a).clone()) {
        (Ieee::IsNan | Ieee::Convert, Node::Choose(condition, x, y))
            if is_widened(dag, x, 2) || is_widened(dag, y, 2) =>
        {
            let [x, y] = [x, y].map(|arm| dag.ieee(op, width, arm, arm));
            Some(dag.choose(condition, x, y))
        }
        // A sum of narrow values is zero or at least the least of them, so it has the same sign in either format.
        (Ieee::LessOrEqual, _) if let Some([x, y]) = narrowed_sum(dag, a, b) => Some(dag.ieee(op, 1, x, y)),
        (Ieee::LessOrEqual, _) if let Some([y, x]) = narrowed_sum(dag, b, a) => Some(dag.ieee(op, 1, x, y)),
        (Ieee::IsNan, Node::Float(Ieee::Convert | Ieee::Round(_), inner, _)) => Some(dag.ieee(op, 1, inner, inner)),
        (Ieee::IsNan | Ieee::Convert, Node::Float(inner, x, y)) if rounds_once(inner) => {
            let least = narrowest(dag, x, y)?;
            let narrow = if op == Ieee::IsNan { least } else { width };
            if !(least..dag.width(a)).contains(&narrow) {
                return None;
            }
            let (x, y) = (narrowed(dag, x, narrow)?, narrowed(dag, y, narrow)?);
            let result = dag.ieee(inner, narrow, x, y);
            Some(if op == Ieee::IsNan { dag.ieee(op, 1, result, result) } else { result })
        }
        // The NaN that comes back is the plain one.
        (Ieee::Convert, _) if let Some(narrow) = unwidened(dag, a).filter(|&narrow| dag.width(narrow) == width) => {
            let nan = dag.small(Format::of(width).nan() as i64, width);
            Some(dag.ieee(Ieee::WithNan, width, narrow, nan))
        }
        (Ieee::Convert | Ieee::ToInt { .. } | Ieee::Less | Ieee::LessOrEqual, _) => {
            let narrow = narrowest(dag, a, b)?;
            let (x, y) = (narrowed(dag, a, narrow)?, narrowed(dag, b, narrow)?);
            Some(dag.ieee(op, width, x, y))
        }
        _ => None,
    }
}

/// Whether `float` is a constant or a widened value, or up to `depth` choices among such.
fn is_widened(dag: &Dag, float: Term, depth: u32) -> bool {
    match *dag.node(any_nan(dag, float)) {
        Node::Choose(_, x, y) => depth > 0 && [x, y].iter().all(|&arm| is_widened(dag, arm, depth - 1)),
        _ => dag.constant(float).is_some() || unwidened(dag, any_nan(dag, float)).is_some(),
    }
}

/// If `sum` adds or subtracts widened values and `zero` is +0, both in the narrow format.
fn narrowed_sum(dag: &mut Dag, sum: Term, zero: Term) -> Option<[Term; 2]> {
    let Node::Float(op @ (Ieee::Add | Ieee::Sub), x, y) = *dag.node(sum) else { return None };
    let narrow = narrowest(dag, x, y).filter(|_| dag.constant(zero).is_some_and(|it| !it.is_true()))?;
    let (x, y) = (narrowed(dag, x, narrow)?, narrowed(dag, y, narrow)?);
    Some([dag.ieee(op, narrow, x, y), dag.small(0, narrow)])
}

fn rounds_once(op: Ieee) -> bool {
    matches!(op, Ieee::Add | Ieee::Sub | Ieee::Mul | Ieee::Div | Ieee::Sqrt | Ieee::Round(_))
}

/// The same number, or a NaN for a NaN.
fn any_nan(dag: &Dag, float: Term) -> Term {
    if let Node::Float(Ieee::WithNan, number, _) = *dag.node(float) { any_nan(dag, number) } else { float }
}

/// What `float` is widened from.
fn unwidened(dag: &Dag, float: Term) -> Option<Term> {
    match *dag.node(float) {
        Node::Float(Ieee::Convert, narrow, _) if dag.width(narrow) < dag.width(float) => Some(narrow),
        _ => None,
    }
}

/// The wider of the formats that `a` and `b` are widened from.
fn narrowest(dag: &Dag, a: Term, b: Term) -> Option<u32> {
    [a, b].into_iter().filter_map(|float| Some(dag.width(unwidened(dag, float)?))).max()
}

/// The same number in the format of `width` bits, if it plainly has one there.
fn narrowed(dag: &mut Dag, float: Term, width: u32) -> Option<Term> {
    if let Some(constant) = dag.constant(float) {
        let (value, format) = (Format::of(constant.width).value(constant.word.to()), Format::of(width));
        return (format.value(format.bits(value)) == value).then(|| dag.small(format.bits(value) as i64, width));
    }
    if let Node::Float(op @ Ieee::FromInt { .. }, number, _) = *dag.node(float) {
        return (dag.width(number) <= Format::of(width).precision).then(|| dag.ieee(op, width, number, number));
    }
    let narrow = unwidened(dag, float)?;
    Some(if dag.width(narrow) == width { narrow } else { dag.ieee(Ieee::Convert, width, narrow, narrow) })
}
