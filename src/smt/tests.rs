//! The solver's terms agree with evaluation, and the laws of the abstraction are true.

use fastrand::Rng;

use super::abstraction::{Operation, laws};
use super::dag::Dag;
use super::solver::solve;
use super::{Answer, Budget, Symbolic};
use crate::term::{Algebra, Basic, Concrete, Int, Op, mask, meaning};
use crate::testing::{random_int, random_signature};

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
        let (mut dag, widths) = (Dag::default(), [1, 2, 3, 4, 5, 8, 16, 64]);
        let mut terms: Vec<_> = widths.iter().map(|&width| dag.fresh("x", width)).collect();
        for _ in 0..24 {
            let op = Op::ALL[if rng.bool() { rng.usize(..16) } else { rng.usize(..Op::ALL.len()) }];
            let (width, operands) = random_signature(&mut rng, op, &widths);
            let mut operand = |&width: &u32| match (rng.u8(..4), terms[rng.usize(..terms.len())]) {
                (0, _) => dag.int(random_int(&mut rng, width)),
                (kind, term) => dag.resize(term, width, kind == 1),
            };
            let args: Vec<_> = operands.iter().map(&mut operand).collect();
            terms.push(meaning::value(&mut dag, op, width, &args));
        }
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
