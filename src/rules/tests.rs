//! The shipped rules hold, the prover can fail, and mistakes are reported where they stand.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::library::SHIPPED;
use super::prove::{LEAST_WIDTH, LONG, attempt};
use super::{Certificate, Failure, Instance, Method, PROVED_WIDTH, Provable, Rule, Rules, prove_rule};
use crate::term::{Concrete, Int, Word};

fn read(text: &str) -> Result<Rule, String> {
    let mut rules = Rules::default();
    rules.add("my.rules", text).map_err(|error| error.to_string())?;
    Ok(rules.0.remove(0))
}

fn proofs() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/proofs"))
}

/// The files right in these folders.
fn count_files(folders: &[PathBuf]) -> usize {
    let entries = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    entries.filter(|entry| entry.as_ref().unwrap().path().is_file()).count()
}

fn on_integers() -> Vec<Rule> {
    Rules::shipped().0.into_iter().filter(|rule| !rule.has_floats()).collect()
}

/// Their certificates cover only the usual widths, and not always every format.
#[test]
fn rules_about_floats_hold_on_samples_at_any_widths() {
    let failure = |rule: &Rule| {
        let (mut rng, tuples) =
            (fastrand::Rng::with_seed(0), rule.tuples_among(&[1, 2, 7, 11, 12, 13, 16, 24, 25, 32, 54, 64]));
        let mut instances = (0..1500).map(|_| Instance::random(rule, &tuples[rng.usize(..tuples.len())], &mut rng));
        let wrong = instances.find(|it| it.satisfies(rule) && !it.sides_agree(rule))?;
        Some(format!("{}: {}", rule.name, wrong.describe(rule)))
    };
    let failures: Vec<String> =
        Rules::shipped().0.par_iter().filter(|rule| rule.has_floats()).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_certificate_names_the_formats_that_it_covers() {
    let rule = read("(r (fpext ?g (fneg ?x)) => (fneg (fpext ?g ?x)))").unwrap();
    let text = prove_rule(&rule, false).unwrap().to_string();
    assert!(text.contains("; widths: f32 f16, f64 f16, f64 f32\n"), "{text}");
    assert!(Certificate::parse(&text).unwrap().is_current(&rule));
    assert!(!Certificate::parse(&text.replace("f64 f32", "f32 f64")).unwrap().is_current(&rule));
}

#[test]
fn rounding_twice_and_a_lost_sign_of_zero_are_refuted() {
    for text in ["(r (fptrunc ?g (fptrunc ?f ?x)) => (fptrunc ?g ?x))", "(r (fadd ?x 0.0) => ?x)"] {
        assert!(matches!(prove_rule(&read(text).unwrap(), false), Err(Failure::Refuted(_))), "{text}");
    }
}

#[test]
fn a_certificate_says_that_it_rests_on_a_lemma_which_serves_no_other_rule() {
    let narrowing =
        |right: &str| read(&format!("(r (fptrunc ?g (fdiv (fpext ?f ?x) (fpext ?f ?y))) => {right})")).unwrap();
    let rule = narrowing("(fdiv (fpext ?g ?x) (fpext ?g ?y))");
    let text = prove_rule(&rule, false).unwrap().to_string();
    assert!(text.contains("; method: formats-with-lemmas\n") && Certificate::parse(&text).unwrap().is_current(&rule));
    assert!(!Certificate::parse(&text.replace("-with-lemmas", "")).unwrap().is_current(&rule));
    assert!(matches!(prove_rule(&narrowing("(fpext ?g ?x)"), false), Err(Failure::Refuted(_))));
}

#[test]
fn every_rule_file_is_embedded() {
    let rules = proofs().with_file_name("rules");
    let on_unbounded_integers = super::idioms::BASE.len() + 1;
    assert_eq!(count_files(&[rules.join("instructions"), rules]), SHIPPED.len() + on_unbounded_integers);
}

#[test]
fn every_rule_and_idiom_has_a_current_certificate_and_no_other_is_kept() {
    let shipped = Rules::shipped();
    let all = shipped.provables();
    let stale: Vec<String> = all.iter().filter(|it| it.stored(proofs()).is_none()).map(|it| it.title()).collect();
    assert!(stale.is_empty(), "run `uncast prove` for {stale:?}");
    assert_eq!(count_files(&[proofs().into(), proofs().join("idioms")]), all.len(), "delete those of what is gone");
    let rules = on_integers();
    let whole = rules.iter().filter_map(|rule| rule.stored(proofs())).filter(|it| it.cap == PROVED_WIDTH).count();
    assert!(10 * whole >= 9 * rules.len(), "only {whole} of {} rules are proved for all widths", rules.len());
}

#[test]
fn every_rule_holds_at_small_widths() {
    let failure = |rule: &Rule| match attempt(rule, Method::Symbolic, LEAST_WIDTH - 2, LONG) {
        Ok(Some(_)) => None,
        other => Some(other.err().unwrap_or(Failure::Unknown).error(rule).to_string()),
    };
    let failures: Vec<String> = on_integers().par_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Whether some values at widths up to `cap` tell the sides apart. `None` if there are too many to try.
fn is_refuted_exhaustively(rule: &Rule, cap: u32) -> Option<bool> {
    let mut refuted = false;
    for widths in rule.width_tuples(cap) {
        let bits: u32 = rule.variables.iter().map(|variable| widths[variable.width]).sum();
        for mut number in 0..Some(1u64 << bits.min(20)).filter(|_| bits <= 15)? {
            let mut next = |width| {
                let value = Int::new(Word::from(number), width);
                number >>= width;
                value
            };
            let values: Vec<Int> = rule.variables.iter().map(|variable| next(widths[variable.width])).collect();
            let value = |pattern: &super::Pattern| pattern.value(&mut Concrete, &widths, &values);
            refuted |= rule.conditions.iter().all(|condition| value(condition).is_true())
                && value(&rule.left) != value(&rule.right);
        }
    }
    Some(refuted)
}

fn mutants(rule: &Rule) -> Vec<Rule> {
    let swaps = [("(zext ", "(sext "), ("(sext ", "(zext "), ("(ult ", "(ule "), ("(slt ", "(ult "), ("(eq ", "(ne ")];
    let swapped = swaps.iter().map(|(old, new)| rule.text.replacen(old, new, 1));
    let dropped = rule.condition_texts.iter().filter_map(|condition| {
        let (before, after) = rule.text.rsplit_once(condition)?;
        Some(format!("{before}true{after}"))
    });
    swapped
        .chain(dropped)
        .filter(|text| *text != rule.text)
        .filter_map(|text| read(&format!("(mutant {text})")).ok())
        .collect()
}

#[test]
fn mutants_are_refuted_exactly_when_evaluation_refutes_them() {
    const CAP: u32 = 3;
    let mutants: Vec<Rule> = on_integers().iter().flat_map(mutants).collect();
    let verdict = |mutant: &Rule| {
        let expected = is_refuted_exhaustively(mutant, CAP)?;
        for method in [Method::Symbolic, Method::BitIndex, Method::Abstracted] {
            let found = attempt(mutant, method, CAP, LONG);
            let agrees = if expected { !matches!(found, Ok(Some(_))) } else { found.is_ok() };
            assert!(agrees && (method != Method::Symbolic || found != Ok(None)), "{method:?}: {}", mutant.text);
        }
        Some(expected)
    };
    let verdicts: Vec<bool> = mutants.par_iter().filter_map(verdict).collect();
    let refuted = verdicts.iter().filter(|&&refuted| refuted).count();
    assert!(refuted > 300 && verdicts.len() > refuted, "{refuted} of {} mutants are false", verdicts.len());
}

#[test]
fn enumeration_refutes_what_fails_at_one_width() {
    let rule = read("(r (add ?x ?x) => ?x if (= 11 (+ (width ?x) 1)))").unwrap();
    assert!(matches!(attempt(&rule, Method::Enumerated, 9, LONG), Ok(Some(_))));
    assert!(matches!(attempt(&rule, Method::Enumerated, 10, LONG), Err(Failure::Refuted(_))));
}

#[test]
fn a_rule_that_fails_only_when_wide_is_refuted() {
    let rule = read("(r (lshr ?x 100) => 0 if (< 8 (width ?x)))").unwrap();
    assert!(matches!(prove_rule(&rule, false), Err(Failure::Refuted(_))));
}

#[test]
fn contradictory_conditions_are_an_error() {
    let rule = read("(r (add ?x ?y) => ?x if (ult ?x ?y) (ult ?y ?x))").unwrap();
    assert_eq!(prove_rule(&rule, false), Err(Failure::NeverApplies));
}

#[test]
fn a_certificate_is_stale_once_its_rule_or_its_query_changes() {
    let (rule, other) =
        (read("(r (and ?x ?y) => (and ?y ?x))").unwrap(), read("(r (or ?x ?y) => (or ?y ?x))").unwrap());
    let text = prove_rule(&rule, false).unwrap().to_string();
    assert!(Certificate::parse(&text).unwrap().is_current(&rule));
    assert!(!Certificate::parse(&text).unwrap().is_current(&other));
    assert!(!Certificate::parse(&format!("{text}(assert false)\n")).unwrap().is_current(&rule));
}

#[test]
fn mistakes_are_reported_at_their_line() {
    for (text, cause) in [
        ("(r (add ?x 0)\n=> ?y)", "`?y` is not a variable of the left side"),
        ("(r (add ?x 0)\n=> (frob ?x))", "unknown operator `frob`"),
        ("\n(r (zext 8 (zext 16 ?x)) => (zext 8 ?x))", "a width cannot fit"),
        ("(r (add ?x 0) => ?x)\n)", "this `)` closes nothing"),
        ("; (\n(r (add ?x 0) => ?x", "this `(` is never closed"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause) && error.contains("my.rules:2:"), "{error}");
    }
}
