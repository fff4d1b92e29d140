//! The prover of idioms agrees with evaluation, and mistakes in the forms on unbounded integers are reported.

use super::idioms::Head;
use super::{Failure, Rules};

fn read(text: &str) -> Result<Rules, String> {
    let mut rules = Rules::default();
    rules.add("my.rules", text).map_err(|error| error.to_string())?;
    Ok(rules)
}

fn prove(idiom: &str) -> Result<(), Failure> {
    read(&format!("(idiom mine {idiom})")).unwrap().provables()[0].prove(false).map(|_| ())
}

#[test]
fn every_shipped_idiom_holds() {
    let rules = Rules::shipped();
    for idiom in rules.provables().iter().filter(|it| it.as_rule().is_none()) {
        idiom.prove(false).unwrap_or_else(|failure| panic!("{}", failure.error(&**idiom)));
    }
}

/// The operands are fixed by conditions, so that the solver works out the result and not the writer of the query.
#[test]
fn each_operator_means_the_same_to_the_solver_as_to_evaluation() {
    let wraps =
        [("signed 3", true), ("unsigned 3", false)].map(|(name, signed)| (name, Head::Wrap { bits: 3, signed }, 1));
    for (name, head, arity) in Head::SPELLINGS.into_iter().chain(wraps) {
        let is_bitwise = matches!(head, Head::And | Head::Or | Head::Xor);
        for [a, b] in [[-13, 2], [13, -6], [-4, -4], [5, 0], [-7, 70], [44, 27]] {
            let result = head.evaluate(&[a, b, 9][..arity], &[]);
            // No literal has more than 64 bits.
            let result = format!("(+ (* {} 4294967296) {})", result >> 32, result & 0xffff_ffff);
            let second = if is_bitwise { &b.to_string() } else { "?b" };
            let term = format!("({name} {})", ["?a", second, "9"][..arity].join(" "));
            let idiom = format!("(+ {term} ?b) => (+ {result} ?b) if (= ?a {a}) (= ?b {b})");
            assert_eq!(prove(&idiom), Ok(()), "{idiom}");
        }
    }
}

/// Whatever laws of `and` the solver is given must leave it the true value.
#[test]
fn no_true_value_of_and_is_ruled_out() {
    for (a, b) in (-4..4).flat_map(|a| (-4..4).map(move |b| (a, b))) {
        let verdict = prove(&format!("(and ?a ?b) => 99 if (= ?a {a}) (= ?b {b})"));
        let example = format!("a = {a}, b = {b}: the left side is {}, the right side is 99", a & b);
        assert_eq!(verdict, Err(Failure::Refuted(example)));
    }
}

#[test]
fn an_idiom_that_fails_in_one_corner_is_refuted_there() {
    for (idiom, example) in [
        ("(abs ?a) => (signed 8 (abs ?a)) if (fits ?a s8)", "a = -128: the left side is 128, the right side is -128"),
        ("(>> ?a ?n) => (>> ?a (min ?n 63))", "n = 64: "),
        ("(>> (>> ?a ?n) 1) => (>> ?a (+ ?n 1)) if (<= ?n 63)", "n = -"),
        ("(+ (>> ?a ?n) ?n) => (+ (>> ?a ?n) (min ?n 64))", ": the left side is "),
        ("(/ ?a 2) => (>> ?a 1)", "a = -"),
        ("(or ?a ?b) => (+ ?a ?b) if (<= 2 ?a) (<= 9 ?b)", ": the left side is "),
        ("(max ?a 0) => ?a if (exceeds ?a s8) (invariant ?a)", "a = -"),
    ] {
        let verdict = prove(idiom);
        assert!(matches!(&verdict, Err(Failure::Refuted(found)) if found.contains(example)), "{idiom}: {verdict:?}");
    }
}

#[test]
fn a_true_idiom_is_never_refuted_for_want_of_a_law() {
    assert_eq!(prove("(+ (and ?a ?b) (>> (xor ?a ?b) 1)) => (average ?a ?b)"), Ok(()));
    assert_eq!(prove("(and ?a (and ?b ?c)) => (and (and ?a ?b) ?c)"), Err(Failure::Unknown));
}

#[test]
fn contradictory_conditions_are_an_error() {
    assert_eq!(prove("(>> ?a ?n) => 0 if (fits ?n u4) (<= 16 ?n)"), Err(Failure::NeverApplies));
}

#[test]
fn a_certificate_is_stale_once_an_operation_that_its_idiom_names_changes() {
    let [sum, product] = ["(+ ?a ?a)", "(* ?a 3)"]
        .map(|body| read(&format!("(define (twice ?a) {body}) (idiom mine (<< ?a 1) => (twice ?a))")).unwrap());
    let certificate = super::Certificate::parse(&sum.provables()[0].prove(false).unwrap().to_string()).unwrap();
    assert!(sum.provables()[0].is_certified_by(&certificate));
    assert!(!product.provables()[0].is_certified_by(&certificate));
    assert!(!read("(mine (shl ?a 1) => (add ?a ?a))").unwrap().provables()[0].is_certified_by(&certificate));
}

#[test]
fn mistakes_are_reported_at_their_line() {
    let nested = "(define (a ?x) (+ ?x ?x ?x ?x ?x ?x ?x ?x ?x))\n(define (b ?x) (a (a (a (a ?x)))))";
    for (text, cause) in [
        ("(idiom i (abs ?a)\n=> ?b)", "`?b` is not on the left side"),
        ("(idiom i (abs ?a)\n=> (lshr ?a 1))", "there is no operator `lshr` on unbounded integers"),
        ("(idiom i (abs ?a)\n=> (min ?a))", "`min` takes 2 operands, not 1"),
        ("(idiom i (abs ?a)\n=> 0xff)", "`0xff` is neither a variable nor a decimal number"),
        ("(idiom i (abs ?a)\n=> (signed 65 ?a))", "`signed` needs a width from 1 to 64"),
        ("(idiom i (abs ?a) => ?a if\n(fits ?a i8))", "expected a type such as `u8`"),
        ("(idiom i (abs ?a) => ?a if\n(< 0 ?a))", "a condition is"),
        ("(idiom i\n?a => (abs ?a))", "the left side must start with an operator"),
        ("\n(idiom i (abs ?a) ?a)", "expected `(idiom NAME LEFT => RIGHT)`"),
        ("\n(idiom ../i (abs ?a) => ?a)", "a name has only letters"),
        ("(idiom i (abs ?a) => ?a)\n(idiom i (abs ?a) => 0)", "another rule of this file is called `i`"),
        ("(idiom i (+ ?a ?b ?c ?d ?e ?f ?g ?h\n?i) => 0)", "at most 8 variables"),
        ("(define\n(min ?a) ?a)", "`min` is built in"),
        ("(define\n(f 1) 1)", "each a variable"),
        ("(define\n(f ?a ?a) ?a)", "each operand needs a name of its own"),
        ("(define (f ?a)\n(g ?a))", "there is no operator `g`"),
        (nested, "spelled out, this has more than"),
        ("(instruction m\n(mips) 1 (i8 -> i8) (abs ?a))", "expected `(x86-64 FEATURE…)`"),
        ("(instruction m (x86-64)\n-1 (i8 -> i8) (abs ?a))", "a cost is a number"),
        ("(instruction m (x86-64) 1\n(i7 -> i8) (abs ?a))", "a width of 8, 16, 32 or 64"),
        ("(instruction m (x86-64) 1\n(s8 -> i32) (abs ?a))", "as many registers as the result"),
        ("(instruction m (x86-64) 1 (s8 -> i8)\n(min ?a 0))", "expected one operator on variables"),
        ("(instruction m (x86-64) 1 (u8 -> u16) (sum\n3 ?a))", "2, 4 or 8 neighbouring lanes"),
        ("(instruction m (x86-64) 1 (s8 -> u8) (abs ?a)\n(intrinsic llvm.trap))", "only the shipped tables"),
        ("(instruction m (x86-64) 1 (s8 -> u8) (abs ?a)\n(ir add))", "`ir` names an operator that takes"),
        ("(move\nfly (x86-64) 1)", "there is no such kind of move"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.contains(cause) && error.contains("my.rules:2:"), "{error}");
    }
}
