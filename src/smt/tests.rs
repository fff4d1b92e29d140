//! The solver's terms agree with evaluation, and the laws of the abstraction are true.

use fastrand::Rng;

use super::abstraction::{Operation, laws};
use super::dag::{Dag, Node, Term};
use super::solver::solve;
use super::{Answer, Budget};
use crate::sample::random_float;
use crate::term::{Algebra, Basic, Concrete, Format, Int, Op, mask, meaning};
use crate::testing::{fuzz_cases, random_int, random_signature};

/// A variable of each width, and `count` operations on them, on constants and on each other.
pub(super) fn random_terms(rng: &mut Rng, widths: &[u32], count: usize) -> (Dag, Vec<Term>) {
    let mut dag = Dag::default();
    let mut terms: Vec<_> = widths.iter().map(|&width| dag.fresh("x", width)).collect();
    for _ in 0..count {
        // Casts and plain arithmetic come first among the operators, and most often here.
        let among = [16, 29, Op::on_integers().len()][rng.usize(..3)];
        let op = Op::on_integers()[rng.usize(..among)];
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

/// Operations on converted integers, on constants that are mostly short, and on each other.
pub(super) fn random_float_terms(rng: &mut Rng) -> (Dag, Vec<Term>) {
    let mut dag = Dag::literal();
    let mut terms: Vec<_> = [3, 8, 12, 25].iter().map(|&width| dag.fresh("x", width)).collect();
    let mut floats = vec![dag.fresh("x", 16)];
    let usual = Format::WIDTHS[rng.usize(..3)];
    for _ in 0..10 {
        use Op::*;
        let often = [FAdd, FSub, FMul, FDiv, FDiv, Floor, FPToSI, FPToUI, FOlt, FOle, FPExt, FPTrunc];
        let any: Vec<Op> = Op::on_floats().iter().copied().filter(|op| op.reads_float()).collect();
        let among = if rng.u8(..4) == 0 { &any[..] } else { &often };
        let op = among[rng.usize(..among.len())];
        let widths = if op.resizes() { &Format::WIDTHS[..] } else { &[usual, 8] };
        let (width, operands) = random_signature(rng, op, widths);
        let mut operand = |&width: &u32| match (rng.u8(..8), floats[rng.usize(..floats.len())]) {
            (0, _) => dag.small(random_float(rng, Format::of(width)) as i64, width),
            (1, _) => dag.small(Format::of(width).bits(f64::from(rng.i8(..)) / 4.0) as i64, width),
            (2..5, float) => meaning::value(&mut dag, FPExt, width, &[float]),
            (kind, _) => {
                meaning::value(&mut dag, if kind == 5 { UIToFP } else { SIToFP }, width, &[terms[rng.usize(..4)]])
            }
        };
        let args: Vec<_> = operands.iter().map(&mut operand).collect();
        terms.push(meaning::value(&mut dag, op, width, &args));
        floats.extend(terms.last().filter(|_| op.gives_float()));
    }
    (dag, terms)
}

#[test]
fn simplifying_operations_on_floats_keeps_every_value() {
    let mut rng = Rng::with_seed(12);
    for case in 0..fuzz_cases() {
        let (dag, terms) = random_float_terms(&mut rng);
        let (mut simpler, mut moved, old) = (Dag::default(), std::collections::HashMap::new(), dag.reachable(&terms));
        for &term in &old {
            let new = super::narrow::copy(&mut simpler, dag.node(term), dag.width(term), |operand| moved[&operand]);
            moved.insert(term, new);
        }
        let inputs: Vec<Int> = [3, 8, 12, 16, 25].iter().map(|&width| random_int(&mut rng, width)).collect();
        let input = |width| *inputs.iter().find(|input| input.width == width).unwrap();
        let expected = dag.evaluate(&old, |term| input(dag.width(term)));
        let new = simpler.reachable(&moved.values().copied().collect::<Vec<_>>());
        let actual = simpler.evaluate(&new, |term| input(simpler.width(term)));
        for term in old {
            assert_eq!(actual[moved[&term].index()], expected[term.index()], "case {case}: {:?}", dag.node(term));
        }
    }
}

/// Z3 finds no other result than evaluation does, also where it has to build the circuit.
#[test]
fn z3_computes_floats_as_evaluation_does() {
    let mut rng = Rng::with_seed(13);
    for &op in Op::on_floats().iter().cycle().take(fuzz_cases() / 20) {
        let widths: &[u32] = if op.is_conversion() {
            &[1, 2, 8, 16, 17, 32, 64]
        } else if matches!(op, Op::FDiv | Op::Sqrt) {
            &[16]
        } else {
            &[16, 32]
        };
        let (width, widths) = random_signature(&mut rng, op, widths);
        let (mut dag, mut assertions, mut args, mut numbers) = (Dag::literal(), Vec::new(), Vec::new(), Vec::new());
        for width in widths {
            let number = match op.reads_float() {
                true => Int::small(random_float(&mut rng, Format::of(width)) as i64, width),
                false => random_int(&mut rng, width),
            };
            let (variable, constant) = (dag.fresh("x", width), dag.int(number));
            assertions.push(dag.eq(variable, constant));
            args.push(variable);
            numbers.push(number);
        }
        let term = meaning::value(&mut dag, op, width, &args);
        let expected = dag.int(meaning::value(&mut Concrete, op, width, &numbers));
        assertions.push(dag.ne(term, expected));
        assert_eq!(
            solve(&dag, &assertions, &[], Budget::units(50_000_000)),
            Answer::Unsat,
            "{op:?} to {width}: {numbers:?}"
        );
    }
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
    for &op in Op::on_integers().iter().cycle().take(12 * Op::on_integers().len()) {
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

#[test]
fn a_product_overflows_alike_at_every_width() {
    let mut rng = Rng::with_seed(13);
    for _ in 0..fuzz_cases() {
        let (width, signed, mut dag) = (rng.u32(100..=crate::MAX_WIDTH), rng.bool(), Dag::default());
        // Factors whose lengths add up to about the width are at the edge of an overflow.
        let short = rng.u32(1..width);
        let numbers = [short, width - short + rng.u32(..2)]
            .map(|bits| Concrete.resize(random_int(&mut rng, bits), width, signed));
        let a = dag.fresh("a", width);
        let b = if rng.bool() { dag.fresh("b", width) } else { dag.int(numbers[1]) };
        let overflows = dag.product_overflows(a, b, signed);
        let values = dag.evaluate(&dag.reachable(&[overflows]), |term| numbers[usize::from(term != a)]);
        assert_eq!(
            values[overflows.index()],
            Concrete.product_overflows(numbers[0], numbers[1], signed),
            "{numbers:?}"
        );
    }
}
