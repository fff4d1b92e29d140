//! The solver's terms agree with evaluation, and the laws of the abstraction are true.

use fastrand::Rng;

use super::abstraction::{Operation, laws};
use super::dag::{Dag, Node, Term};
use super::solver::solve;
use super::{Answer, Budget, Symbolic};
use crate::term::{Algebra, Basic, Concrete, Int, Op, mask, meaning};
use crate::testing::{random_int, random_signature};

/// A variable of each width, and `count` operations on them, on constants and on each other.
pub(super) fn random_terms(rng: &mut Rng, widths: &[u32], count: usize) -> (Dag, Vec<Term>) {
    let mut dag = Dag::default();
    let mut terms: Vec<_> = widths.iter().map(|&width| dag.fresh("x", width)).collect();
    for _ in 0..count {
        // Casts and plain arithmetic come first among the operators, and most often here.
        let among = [16, 29, Op::ALL.len()][rng.usize(..3)];
        let op = Op::ALL[rng.usize(..among)];
        let (width, operands) = if op == Op::Bswap { (16, vec![16]) } else { random_signature(rng, op, widths) };
        let mut operand = |&width: &u32| match (rng.u8(..5), terms[rng.usize(..terms.len())]) {
            (0, _) => dag.int(random_int(rng, width)),
            (1, _) => dag.count(rng.u32(..width), width),
            (kind, term) => dag.resize(term, width, kind == 2),
        };
        let args: Vec<_> = operands.iter().map(&mut operand).collect();
        terms.push(meaning::value(&mut dag, op, width, &args));
    }
    (dag, terms)
}

/// Three equations or inequations of random terms, with few enough input bits to try them all.
pub(super) fn random_query(rng: &mut Rng) -> (Dag, Vec<Term>) {
    let widths = if rng.bool() { &[1, 2, 3][..] } else { &[1, 4] };
    let (mut dag, terms) = random_terms(rng, widths, 8);
    let assertion = |_| {
        let [a, b] = [(); 2].map(|()| terms[rng.usize(..terms.len())]);
        let b = dag.resize(b, dag.width(a), rng.bool());
        if rng.bool() { dag.eq(a, b) } else { dag.ne(a, b) }
    };
    let assertions = (0..3).map(assertion).collect();
    (dag, assertions)
}

/// Tries every input.
pub(super) fn has_solution(dag: &Dag, assertions: &[Term]) -> bool {
    let terms = dag.reachable(assertions);
    let variables = terms.iter().filter(|&&term| matches!(dag.node(term), Node::Variable(_)));
    (0..1i64 << variables.map(|&term| dag.width(term)).sum::<u32>()).any(|mut bits| {
        let numbers = dag.evaluate(&terms, |term| {
            let number = Int::small(bits, dag.width(term));
            bits >>= number.width;
            number
        });
        assertions.iter().all(|term| numbers[term.index()].is_true())
    })
}

#[test]
fn z3_gives_what_evaluation_gives() {
    let mut rng = Rng::with_seed(2);
    for &op in Op::ALL.iter().cycle().take(12 * Op::ALL.len()) {
        let (width, widths) = random_signature(&mut rng, op, &[1, 2, 5, 16, 33, 128]);
        let (mut dag, mut pinned, mut args, mut numbers) = (Dag::default(), Vec::new(), Vec::new(), Vec::new());
        for width in widths {
            let (variable, number) = (dag.fresh("x", width), random_int(&mut rng, width));
            let constant = dag.int(number);
            pinned.push(dag.eq(variable, constant));
            args.push(variable);
            numbers.push(number);
        }
        let (term, expected) =
            (meaning::value(&mut dag, op, width, &args), meaning::value(&mut Concrete, op, width, &numbers));
        assert_eq!(
            solve(&dag, &pinned, &[term], Budget::units(50_000_000)),
            Answer::Sat(vec![expected]),
            "{op:?} {numbers:?}"
        );
    }
}

#[test]
fn masked_words_give_what_evaluation_gives() {
    let mut rng = Rng::with_seed(3);
    for &op in Op::ALL.iter().cycle().take(300 * Op::ALL.len()) {
        let (width, widths) = random_signature(&mut rng, op, &[1, 2, 3, 7, 8, 16, 33, 63, 64]);
        let numbers: Vec<Int> = widths.iter().map(|&width| random_int(&mut rng, width)).collect();
        let mut m = Symbolic::new(64);
        let mut masked = |number: &Int| {
            let (term, width) = (m.dag.int(*number), m.fixed(number.width));
            m.cut(term, width)
        };
        let (args, result): (Vec<_>, _) = (numbers.iter().map(&mut masked).collect(), m.fixed(width));
        let term = meaning::value(&mut m, op, result, &args).term;
        let expected = meaning::value(&mut Concrete, op, width, &numbers);
        assert_eq!(m.dag.constant(term).map(|number| number.word), Some(expected.word), "{op:?} {numbers:?}");
    }
}

#[test]
fn true_products_and_quotients_obey_the_laws() {
    let mut rng = Rng::with_seed(4);
    for op in [Basic::Mul, Basic::UDiv, Basic::URem].into_iter().cycle().take(60_000) {
        let mut dag = Dag::default();
        let mut operation = || {
            let width = rng.u32(2..=4);
            let [a, b] = [(); 2].map(|()| dag.int(random_int(&mut rng, width)));
            Operation { op, a, b, result: dag.basic(op, a, b) }
        };
        let operations = [operation(), operation()];
        let low_mask = dag.int(Int::new(mask(rng.u32(1..=4)), 4));
        for law in laws(&mut dag, &operations, &[low_mask]) {
            assert_eq!(dag.constant(law), Some(Int::small(1, 1)));
        }
    }
}

#[test]
fn narrowing_keeps_every_value() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..4000 {
        let widths = [1, 2, 3, 4, 5, 8, 16, 64];
        let (dag, terms) = random_terms(&mut rng, &widths, 24);
        let (mut narrowed, mut moved, old) = (Dag::default(), std::collections::HashMap::new(), dag.reachable(&terms));
        for &term in &old {
            let new = super::narrow::copy(&mut narrowed, dag.node(term), dag.width(term), |operand| moved[&operand]);
            moved.insert(term, new);
        }
        let new = narrowed.reachable(&moved.values().copied().collect::<Vec<_>>());
        for _ in 0..8 {
            let inputs = widths.map(|width| random_int(&mut rng, width));
            let input = |width| *inputs.iter().find(|input| input.width == width).unwrap();
            let expected = dag.evaluate(&old, |term| input(dag.width(term)));
            let actual = narrowed.evaluate(&new, |term| input(narrowed.width(term)));
            old.iter().for_each(|term| {
                assert_eq!(actual[moved[term].index()], expected[term.index()], "{:?}", dag.node(*term))
            });
        }
    }
}
