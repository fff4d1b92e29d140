//! Computes on extended values in no more bits than the exact result needs. Trusted.
//!
//! Z3 turns a 64-bit sum of two bytes into a 64-bit adder, and then takes milliseconds to learn that most
//! of it is idle. Each identity here holds for all operands, and looks only at their outermost operator.

use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Int, MAX_WIDTH, Relation};

/// In how many bits a term plainly fits, unsigned and signed.
fn bits(dag: &Dag, term: Term) -> [u32; 2] {
    match (dag.node(term), dag.constant(term)) {
        (_, Some(number)) if number.width <= MAX_WIDTH => {
            let magnitude = if number.is_negative() { !number.extended() } else { number.word };
            [number.word.bit_len() as u32, magnitude.bit_len() as u32 + 1]
        }
        (&Node::Extend(false, inner), _) => [dag.width(inner), dag.width(inner) + 1],
        (&Node::Extend(true, inner), _) => [dag.width(term), dag.width(inner)],
        _ => [dag.width(term); 2],
    }
}

/// The fewest of `needed` bits, and whether they are the signed ones, if that is fewer than `width`.
fn least(needed: [u32; 2], width: u32) -> Option<(u32, bool)> {
    let [unsigned, signed] = needed.map(|bits| bits.max(2));
    Some((unsigned.min(signed), signed < unsigned)).filter(|&(bits, _)| bits < width)
}

fn extend(dag: &mut Dag, term: Term, width: u32, signed: bool) -> Term {
    match *dag.node(term) {
        Node::Extend(inner_signed, inner) if signed || !inner_signed => dag.resize(inner, width, inner_signed),
        _ if dag.width(term) == 1 && width > 2 => {
            let pair = dag.resize(term, 2, signed);
            dag.resize(pair, width, signed)
        }
        _ => dag.resize(term, width, signed),
    }
}

fn extract(dag: &mut Dag, term: Term, low: u32, width: u32) -> Term {
    match *dag.node(term) {
        Node::Extend(signed, inner) if low >= dag.width(inner) => {
            let fill = if signed { extract(dag, inner, dag.width(inner) - 1, 1) } else { dag.truth(false) };
            extend(dag, fill, width, signed)
        }
        Node::Extend(signed, inner) => {
            let kept = extract(dag, inner, low, width.min(dag.width(inner) - low));
            extend(dag, kept, width, signed)
        }
        Node::Extract(below, inner) => dag.extract(inner, below + low, width),
        _ => dag.extract(term, low, width),
    }
}

fn is_negation(dag: &Dag, term: Term, of: Term) -> bool {
    matches!(*dag.node(term), Node::Basic(Basic::Xor, inner, flip) if inner == of && dag.constant(flip).is_some_and(Int::is_true))
}

fn basic(dag: &mut Dag, op: Basic, a: Term, b: Term) -> Term {
    let (width, [au, a_signed], [bu, b_signed]) = (dag.width(a), bits(dag, a), bits(dag, b));
    let number = dag.constant(b).filter(|number| number.width <= MAX_WIDTH);
    let by = number.map(|by| by.amount(width)).filter(|&by| by < width);
    let log = number.filter(|number| number.word.is_power_of_two()).map(|number| number.word.trailing_zeros() as u32);
    if matches!(op, Basic::And | Basic::Xor)
        && width == 1
        && [(a, b), (b, a)].iter().any(|&(x, y)| is_negation(dag, x, y))
    {
        return dag.truth(op == Basic::Xor);
    }
    let needed = match (op, by, log) {
        (Basic::Mul | Basic::UDiv, _, Some(log)) => {
            let by = dag.count(log, width);
            return basic(dag, if op == Basic::Mul { Basic::Shl } else { Basic::LShr }, a, by);
        }
        (Basic::LShr | Basic::AShr, Some(by), _) => {
            let kept = extract(dag, a, by, width - by);
            return extend(dag, kept, width, op == Basic::AShr);
        }
        (Basic::Shl, Some(by), _) => [au.max(1) + by, a_signed + by],
        (Basic::Add, ..) => [au.max(bu) + 1, a_signed.max(b_signed) + 1],
        (Basic::Sub, ..) => [width, a_signed.max(b_signed) + 1],
        (Basic::Mul, ..) => [au + bu, a_signed + b_signed],
        (Basic::And, ..) => [au.min(bu), a_signed.max(b_signed)],
        (Basic::Or | Basic::Xor, ..) => [au.max(bu), a_signed.max(b_signed)],
        (Basic::URem, ..) => [au.max(bu), width],
        (Basic::UDiv, ..) if number.is_some_and(|divisor| divisor.is_true()) => [au.max(bu), width],
        _ => [width; 2],
    };
    let Some((bits, signed)) = least(needed, width) else { return dag.basic(op, a, b) };
    let [a, b] = [a, b].map(|term| extract(dag, term, 0, bits));
    let narrow = dag.basic(op, a, b);
    extend(dag, narrow, width, signed)
}

/// What [`Dag::copy`] makes, or an equal term that is narrower inside.
pub(super) fn copy(dag: &mut Dag, node: &Node, width: u32, map: impl Fn(Term) -> Term) -> Term {
    let both = |dag: &Dag, a, b| [0, 1].map(|signed| bits(dag, map(a))[signed].max(bits(dag, map(b))[signed]));
    match *node {
        // Constants are folded up to the widest integer only.
        _ if width > MAX_WIDTH || node.operands().iter().any(|&operand| dag.width(map(operand)) > MAX_WIDTH) => {
            dag.copy(node, width, map)
        }
        Node::Float(op, a, b) if let Some(bits) = super::floats::in_bits(dag, op, map(a), map(b)) => bits,
        Node::Extend(signed, a) => extend(dag, map(a), width, signed),
        Node::Extract(low, a) => extract(dag, map(a), low, width),
        Node::Basic(op, a, b) => basic(dag, op, map(a), map(b)),
        Node::Relate(relation, a, b) if let Some((bits, signed)) = least(both(dag, a, b), dag.width(map(a))) => {
            let [a, b] = [a, b].map(|term| extract(dag, map(term), 0, bits));
            dag.relate(if relation == Relation::Slt && !signed { Relation::Ult } else { relation }, a, b)
        }
        Node::Choose(condition, a, b) if let Some((bits, signed)) = least(both(dag, a, b), width) => {
            let [a, b] = [a, b].map(|term| extract(dag, map(term), 0, bits));
            let narrow = dag.choose(map(condition), a, b);
            extend(dag, narrow, width, signed)
        }
        _ => dag.copy(node, width, map),
    }
}
