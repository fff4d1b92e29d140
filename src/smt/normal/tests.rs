//! Sums agree with evaluation, nothing that has a solution is refuted, and narrowing is proved without Z3.

use fastrand::Rng;

use super::floats::{MAX_BITS, Ratio};
use super::integers::{Atom, Integers};
use super::interval::Number;
use super::is_unsat;
use super::sum::Sum;
use super::terms::Descriptions;
use crate::fragment::{Def, Promise, Rewrite, ValueId};
use crate::smt::tests::{has_solution, random_float_terms, random_query, random_terms};
use crate::smt::{Budget, Verdict, prove};
use crate::term::{Algebra, Basic, Format, Ieee, Int, Word};
use crate::testing::{fuzz_cases, random_int};
use crate::text::parse_expression;

/// That of the fast effort, except that Z3 is given no arithmetic.
const BUDGET: Budget = Budget { gates: 0, ..Budget::units(300_000) };

fn unsigned(number: Int) -> Number {
    Number::from_le_bytes(number.word.to_le_bytes())
}

fn value_of(sum: &Sum, atoms: &[Option<Number>]) -> Option<Number> {
    sum.summands
        .iter()
        .try_fold(sum.constant, |total, &(atom, factor)| total.checked_add(atoms[atom]?.checked_mul(factor)?))
}

/// Each atom by its definition, or `None` where the numbers outgrow this test.
fn values_of_atoms(descriptions: &Descriptions, numbers: &[Int]) -> Vec<Option<Number>> {
    let mut values = Vec::new();
    for (atom, _) in &descriptions.integers.atoms {
        let of = |sum: &Sum| value_of(sum, &values);
        let float = |atom: &Atom| {
            let Atom::Float(op, [from, width], a, b) = atom else { unreachable!() };
            let bits = Int::small(op.evaluate(*width, [of(a)?.as_u64(), of(b)?.as_u64()], *from) as i64, *width);
            Some(Number::from_le_bytes(
                if *op == (Ieee::ToInt { signed: true }) { bits.extended() } else { bits.word }.to_le_bytes(),
            ))
        };
        let value = || match atom {
            Atom::Opaque(term) if numbers[term.index()].width > 254 => None,
            Atom::Opaque(term) if descriptions.is_read_signed[term.index()] => {
                Some(Number::from_le_bytes(numbers[term.index()].extended().to_le_bytes()))
            }
            Atom::Opaque(term) => Some(unsigned(numbers[term.index()])),
            Atom::Floor(sum, shift) => Some(of(sum)?.div_euclid(Number::new(2).pow(*shift))),
            Atom::IsNonnegative(sum) => Some((of(sum)? >= 0).into()),
            Atom::PositivePart(sum) => Some(of(sum)?.max(Number::ZERO)),
            Atom::Product(a, b) => of(a)?.checked_mul(of(b)?),
            Atom::Bitwise(Basic::And, a, b) => Some(of(a)? & of(b)?),
            Atom::Bitwise(Basic::Or, a, b) => Some(of(a)? | of(b)?),
            Atom::Bitwise(_, a, b) => Some(of(a)? ^ of(b)?),
            Atom::PowerOfTwo(sum) => Number::new(2).checked_pow(of(sum)?.try_into().ok()?),
            Atom::Float(..) => float(atom),
            Atom::WholePart(bits, width) => {
                let limit = 2f64.powi(MAX_BITS as i32);
                Some((Format::of(*width).value(of(bits)?.as_u64()).clamp(-limit, limit) as i128).into())
            }
            Atom::SignedZeroOr(operation, _) => float(operation),
            Atom::Nearest(Ratio(above, below), width) => {
                let (format, above, below) = (Format::of(*width), of(above)?.try_into().ok()?, of(below)?);
                let is_exact = above as f64 as i128 == above && below < 1 << 53;
                let quotient = is_exact.then(|| format.bits(above as f64 / below.as_f64()));
                Some(if below == 1 { format.of_integer(above) } else { quotient? }.into())
            }
            Atom::Quotient(a, b) => Some(of(a)?.checked_div_euclid(of(b)?).unwrap_or(Number::MINUS_ONE)),
        };
        values.push(value());
    }
    values
}

#[test]
fn sums_and_intervals_agree_with_evaluation_under_true_assumptions() {
    let (mut rng, mut checked) = (Rng::with_seed(7), 0);
    for case in 0..fuzz_cases() {
        let widths: &[u32] = [&[1, 2, 3, 4][..], &[1, 3, 5, 8], &[1, 8, 16, 32], &[1, 16, 64, 128]][case % 4];
        let (dag, roots) =
            if case % 5 == 4 { random_float_terms(&mut rng) } else { random_terms(&mut rng, widths, 14) };
        let terms = dag.reachable(&roots);
        let numbers = dag.evaluate(&terms, |term| random_int(&mut rng, dag.width(term)));
        let mut descriptions = Descriptions::new(&dag, &terms);
        descriptions.integers.distributes = rng.bool();
        for reading in 0..3 {
            descriptions.integers.residues.clear();
            for &term in &terms {
                descriptions.describe(term);
                if reading > 0 && dag.width(term) == 1 && rng.bool() {
                    descriptions.assume(term, numbers[term.index()].is_true());
                }
            }
            let atoms = values_of_atoms(&descriptions, &numbers);
            let integers: &Integers = &descriptions.integers;
            assert!(!integers.is_contradictory, "case {case}");
            let is_within =
                |sum: &Sum, value| (integers.interval(sum).low..=integers.interval(sum).high).contains(&value);
            for (atom, value) in atoms.iter().enumerate() {
                assert!(
                    value.is_none_or(|value| is_within(&Sum::atom(atom), value)),
                    "case {case}: {:?}",
                    integers.atoms[atom]
                );
            }
            for &term in &terms {
                let (sum, expected) = (descriptions.sum(term), numbers[term.index()]);
                let Some(value) = value_of(&sum, &atoms) else { continue };
                let actual = Int::new(Word::from_le_bytes(value.to_le_bytes()), expected.width);
                assert!(actual == expected && is_within(&sum, value), "case {case}: {:?} as {sum:?}", dag.node(term));
                checked += 1;
            }
        }
    }
    assert!(checked > 50 * fuzz_cases());
}

#[test]
fn only_queries_without_a_solution_are_refuted() {
    let (mut rng, mut refuted) = (Rng::with_seed(8), 0);
    for case in 0..fuzz_cases() {
        let (dag, assertions) = random_query(&mut rng);
        if assertions.iter().all(|&term| dag.constant(term).is_none()) && is_unsat(&dag, &assertions, BUDGET) {
            assert!(!has_solution(&dag, &assertions), "case {case}");
            refuted += 1;
        }
    }
    assert!(refuted > fuzz_cases() / 20, "{refuted}");
}

fn is_proved(source: &str, target: &str) -> bool {
    is_proved_if(true, source, target)
}

/// Whether `target` is shown to refine `source` with no help from Z3. Inputs may be poison, and one that is called `f`
/// is promised to be at most 256.
fn is_proved_if(may_be_undef: bool, source: &str, target: &str) -> bool {
    let ((mut fragment, names), (other, other_names)) =
        (parse_expression(source).unwrap(), parse_expression(target).unwrap());
    for input in fragment.values.iter_mut().filter(|value| value.is_input()) {
        input.def = Def::Input { may_be_undef, may_be_poison: true };
    }
    if let Some(at) = names.iter().position(|name| name == "f") {
        fragment.values[at].promises.push(Promise::Range { low: Word::ZERO, high: Word::from(256) });
    }
    let (mut rewrite, mut moved) = (Rewrite::default(), Vec::<ValueId>::new());
    for (value, name) in other.values.iter().zip(&other_names) {
        moved.push(match value.is_input() {
            true => ValueId::new(names.iter().position(|known| known == name).unwrap()),
            false => rewrite.push(&fragment, value.with_operands(|operand| moved[operand.index()])),
        });
    }
    rewrite.results = other.root_values().map(|root| moved[root.index()]).collect();
    assert!(rewrite.fits(&fragment), "{target}");
    matches!(prove(&fragment, &rewrite, BUDGET), Verdict::Valid(_))
}

/// `kernel` with `W` as its width, and `A`, `B` and `C` as bytes extended to it.
fn at_width(kernel: &str, width: u32) -> String {
    let extended = |text: String, name: char| text.replace(name, &format!("(zext W {}:8)", name.to_ascii_lowercase()));
    "ABC".chars().fold(kernel.into(), extended).replace('W', &width.to_string())
}

#[test]
fn kernels_on_bytes_narrow_to_sixteen_bits() {
    for kernel in [
        "(trunc 8 (lshr (add nuw (add nuw (add nuw (mul nuw A 66) (mul nuw B 129)) (mul nuw C 25)) 0x1080) 8))",
        "(trunc nuw 8 (lshr (add nuw nsw (add nuw nsw A B) 1) 1))",
        "(trunc 8 (lshr (add (sub (sub (mul A 112) (mul B 74)) (mul C 38)) 0x7f80) 8))",
        "(trunc nuw 8 (smin (smax (ashr (sub nsw (add (mul nsw A 75) (mul B 13)) (mul C 52)) 6) 0) 255))",
        "(trunc 8 (umin (abs (add nsw (sub nsw A B) (shl nsw (sub B C) 1))) 255))",
        "(trunc 8 (lshr (mul nuw A B) 8))",
        "(trunc 8 (udiv (add (mul A B) 127) 255))",
        "(select (ugt (add A B) 255) (trunc 8 (xor A C)) (trunc 8 (lshr (or A B) 3)))",
        "(trunc 8 (lshr (or disjoint (or disjoint (lshr A 3) (shl (lshr C 3) 11)) (shl (lshr B 2) 5)) 4))",
        "(trunc 8 (lshr (shl A (and B 7)) (and C 7)))",
    ] {
        assert!(is_proved(&at_width(kernel, 32), &at_width(kernel, 16)), "{kernel}");
    }
}

#[test]
fn a_kernel_that_needs_more_than_sixteen_bits_is_not_narrowed() {
    for kernel in [
        "(trunc 8 (lshr (add (mul A 129) (mul B 129)) 9))",
        "(trunc 8 (smax (ashr (mul A 129) 8) 0))",
        "(trunc 8 (lshr (mul nsw A B) 8))",
    ] {
        assert!(!is_proved(&at_width(kernel, 32), &at_width(kernel, 16)), "{kernel}");
    }
}

#[test]
fn conversions_of_one_float_to_two_widths_are_related() {
    for (source, target, holds) in [
        ("(sext 64 (fptosi 32 x:f32))", "(fptosi 64 x:f32)", true),
        ("(sext 64 (shl nsw (fptosi 32 x:f64) 2))", "(shl (fptosi 64 x:f64) 2)", true),
        ("(zext 64 (fptoui 16 x:f64))", "(fptoui 64 x:f64)", true),
        ("(zext 32 (fptoui 8 x:f32))", "(fptosi 32 x:f32)", true),
        ("(sext 64 (fptosi 32 x:f16))", "(fptosi 64 x:f16)", true),
        ("(zext 64 (fptosi 32 x:f32))", "(fptosi 64 x:f32)", false),
        ("(trunc 32 (fptosi 64 x:f64))", "(fptosi 32 x:f64)", false),
        ("(sext 64 (fptosi.sat 32 x:f32))", "(fptosi.sat 64 x:f32)", false),
    ] {
        assert_eq!(is_proved(source, target), holds, "{source}");
    }
    for (test, holds) in [("x:f32 128.0", true), ("x:f32 129.0", false)] {
        let [source, target] = ["fptoui", "fptosi"].map(|cast| format!("(select (fcmp.olt {test}) ({cast} 8 x) 0)"));
        assert_eq!(is_proved_if(false, &source, &target), holds, "{source}");
    }
    for (test, holds) in [("-1.0 x:f32", true), ("-2.0 x:f32", false)] {
        let [source, target] = ["fptosi", "fptoui"].map(|cast| format!("(select (fcmp.olt {test}) ({cast} 8 x) 0)"));
        assert_eq!(is_proved_if(false, &source, &target), holds, "{source}");
    }
}

#[test]
fn idioms_are_proved() {
    let byte = |word: &str, at: u32| format!("(zext 32 (trunc 8 (lshr {word}:32 {at})))");
    let repacked = format!("(or (or (shl {} 16) {}) (shl {} 8))", byte("x", 16), byte("x", 0), byte("x", 8));
    for (source, target) in [
        ("(trunc 8 (mul (zext 32 (trunc 8 (add (zext 32 x:8) (zext 32 y:8)))) (zext 32 y)))", "(mul y:8 (add y x:8))"),
        (
            "(trunc 8 (lshr (add (add (mul A f:32) (mul B (sub 256 f))) 128) 8))",
            "(trunc 8 (lshr (add (add (mul (zext 16 a:8) (trunc nuw 16 f:32)) (mul (zext 16 b:8) (sub nuw 256 (trunc 16 f)))) 128) 8))",
        ),
        ("(trunc 8 (smin (add A B) 255))", "(uadd.sat a:8 b:8)"),
        ("(trunc 8 (smax (sub A B) 0))", "(usub.sat a:8 b:8)"),
        ("(trunc 16 (smax (smin (add (sext 32 x:16) (sext 32 y:16)) 32767) -32768))", "(sadd.sat x:16 y:16)"),
        ("(smin (smax (ashr x:32 6) 0) 255)", "(smax (smin (ashr x:32 6) 255) 0)"),
        (
            "(trunc 16 (lshr (mul (zext 64 x:16) (zext 64 y:16)) 16))",
            "(trunc nuw 16 (lshr (mul nuw (zext 32 x:16) (zext 32 y:16)) 16))",
        ),
        ("(sub x:32 (select (eq (and x 7) 0) 8 (and x 7)))", "(and (add x:32 -1) -8)"),
        ("(shl (zext 64 (shl nuw 1 x:32)) 3)", "(shl nuw 8 (zext 64 x:32))"),
        (&repacked, "(and x:32 0xffffff)"),
        ("(trunc 8 (lshr (or (or (shl A 16) C) (shl B 8)) 8))", "(add b:8 (and a:8 (and c:8 0)))"),
        ("(xor (zext 32 (trunc 8 x:32)) (zext 32 (trunc 8 y:32)))", "(and (xor x:32 y:32) 255)"),
        ("(sext 64 (add nsw (add nsw x:32 y:32) 5))", "(add nsw (add nsw (sext 64 x:32) (sext 64 y:32)) 5)"),
        ("(zext 64 (mul nuw x:32 y:32))", "(mul nuw (zext 64 x:32) (zext 64 y:32))"),
    ] {
        assert!(is_proved(&at_width(source, 32), &at_width(target, 32)), "{source}");
    }
}

#[test]
fn folds_that_read_an_input_more_often_are_proved_only_without_undef() {
    let sum_of = |term: &str| {
        let terms = (0..12).map(|at| term.replace('#', &at.to_string()));
        terms.reduce(|sum, term| format!("(add {sum} {term})")).unwrap()
    };
    let repacked = [16, 0, 8].map(|at| format!("(shl (zext 32 (trunc 8 (lshr x:32 {at}))) {at})"));
    for (source, target) in [
        (sum_of("(abs (sub (zext 32 a#:8) (zext 32 b#:8)))"), sum_of("(zext 32 (sub (umax a#:8 b#:8) (umin a# b#)))")),
        (
            at_width("(trunc 8 (lshr (add (mul A f:32) (mul B (sub 256 f))) 8))", 32),
            at_width("(trunc 8 (lshr (add (mul (sub A B) f:32) (shl B 8)) 8))", 32),
        ),
        ("(and x:32 0xffffff)".into(), format!("(or (or {} {}) {})", repacked[0], repacked[1], repacked[2])),
    ] {
        assert!(is_proved_if(false, &source, &target), "{source}");
        assert!(!is_proved_if(true, &source, &target), "{source}");
    }
}

#[test]
fn long_chains_that_read_one_input_often_are_narrowed() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..20 {
        let (mut source, mut target) = ("t:8".to_string(), "t:8".to_string());
        for _ in 0..24 {
            let op = ["add", "xor", "mul", "sub"][rng.usize(..4)];
            source = format!("(trunc 8 ({op} (zext 32 {source}) (zext 32 y:8)))");
            target =
                if op != "sub" && rng.bool() { format!("({op} y:8 {target})") } else { format!("({op} {target} y:8)") };
        }
        assert!(is_proved(&source, &target), "{target}");
    }
}

#[test]
fn steps_of_a_chain_that_cancel_can_be_left_out() {
    let wide = |ops: &[&str]| {
        ops.iter().fold("t:8".to_string(), |inner, op| format!("(trunc 8 ({op} (zext 32 {inner}) (zext 32 y:8)))"))
    };
    let narrow = "(sub (mul (add t:8 y:8) y) y)";
    assert!(is_proved(&wide(&["add", "xor", "xor", "mul", "sub"]), narrow));
    assert!(is_proved(&wide(&["add", "mul", "xor", "sub", "add", "xor", "sub"]), narrow));
    assert!(!is_proved(&wide(&["add", "xor", "mul", "xor", "sub"]), narrow));
}

#[test]
fn a_fixed_point_filter_is_narrowed() {
    let filter = |width: u32| {
        (0..8).fold("t:16".to_string(), |state, tap| {
            let mixed = format!("({} {state} p{tap}:16)", ["xor", "add", "sub"][tap % 3]);
            let product = format!("(mul nsw (sext {width} {mixed}) (sext {width} p{tap}))");
            format!("(trunc 16 (lshr (add nsw {product} {}) 15))", 1000 * tap + 77)
        })
    };
    assert!(is_proved(&filter(64), &filter(32)));
}
