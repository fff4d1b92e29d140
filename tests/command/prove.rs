//! `uncast prove`

use crate::support::Scratch;

#[test]
fn a_certificate_replays_with_both_solvers_and_without_uncast() {
    let scratch = Scratch::new();
    let done = "1 rules are proved for all widths up to 128, and 0 are not";
    scratch.ends("uncast prove examples/my.rules --check", 3, "no current certificate");
    for flags in ["", "--check", "--solver cvc5", "--emit-smt scripts"] {
        scratch.ends(&format!("uncast prove examples/my.rules {flags}"), 0, done);
    }
    assert_eq!(scratch.ok("z3 scripts/rejoin.smt2").out, "unsat\n");
}

#[test]
fn only_a_changed_rule_is_proved_again() {
    let scratch = Scratch::new();
    scratch
        .write("my.rules", "(a (and ?x ?x) => ?x) (b (or ?x ?x) => ?x)")
        .ok("uncast prove my.rules; touch -d 2001-01-01 proofs/*");
    scratch.write("my.rules", "(a (and ?x ?x) => ?x) (b (or ?x 0) => ?x)").ok("uncast prove my.rules");
    assert_eq!(scratch.ok("find proofs -type f -newermt 2002-01-01").out, "proofs/b.cert\n");
}

#[test]
fn a_false_rule_gets_a_counterexample_at_its_line() {
    let scratch = Scratch::new();
    scratch.write("my.rules", "; Not so.\n\n(sum (sext ?w (add ?x ?y)) => (add (sext ?w ?x) (sext ?w ?y)))");
    let run = scratch.ends("uncast prove my.rules", 1, "rule `sum` does not hold");
    assert!(run.err.contains("my.rules:3:2") && run.err.contains("the left side is"));
    assert!(!scratch.path("proofs/sum.cert").exists());
}

#[test]
fn a_rule_that_shows_hidden_poison_is_named() {
    let scratch = Scratch::new();
    let rules = "(eager (select ?c ?d false) => (and ?c ?d))
                 (lazy (and ?c ?d) => (select ?c ?d false) if (= (width ?c) 1))
                 (same (select ?c ?x ?x) => ?x)";
    let run = scratch.write("my.rules", rules).ends("uncast prove my.rules", 0, "3 rules are proved");
    let notes: Vec<&str> = run.out.lines().filter(|line| line.contains("poison")).collect();
    let instance = "with ?c = i1 false, ?d = i1 poison only the right side is poison";
    assert_eq!(notes, [format!("eager: holds for values, but not under poison: {instance}")]);
}

#[test]
fn an_idiom_has_a_certificate_of_its_own_that_replays_with_both_solvers() {
    let scratch = Scratch::new();
    let idiom = "(idiom same (>> (<< ?a ?N) ?N) => (or ?a (and ?a (less 0 0))))";
    scratch.write("rule.rules", "(same (and ?x ?x) => ?x)").write("idiom.rules", idiom);
    scratch.ends("uncast prove idiom.rules --check", 3, "idiom `same` has no current certificate");
    let done = "1 idioms are proved for all integers, and 0 are not\n1 rules are proved for all widths";
    for flags in ["", "--check", "--solver cvc5", "--emit-smt scripts"] {
        scratch.ends(&format!("uncast prove rule.rules idiom.rules {flags}"), 0, done);
    }
    assert_eq!(scratch.ok("z3 scripts/idioms/same.smt2").out, "unsat\n".repeat(67));
    scratch.ends("uncast prove idiom.rules --solver cvc5", 0, "cvc5 ran out of time on 0 rules");
    scratch.ends("uncast prove idiom.rules idiom.rules", 2, "they would share a certificate");
}

#[test]
fn a_false_idiom_gets_a_counterexample_at_its_line() {
    let scratch = Scratch::new();
    scratch.write("my.rules", "; Not so.\n(idiom half (/ ?a 2) => (>> ?a 1) if (<= -1 ?a))");
    let run = scratch.ends("uncast prove my.rules", 1, "a = -1: the left side is 0, the right side is -1");
    assert!(run.err.contains("idiom `half` does not hold") && run.err.contains("my.rules:2:8"), "{}", run.err);
    assert!(!scratch.path("proofs").exists());
}

/// `tests/formats` holds a file of each kind that users keep, as its format version wrote it.
#[test]
fn stored_files_still_open() {
    let scratch = Scratch::new();
    scratch.ends(
        "uncast prove tests/formats/rules-1.rules --proofs tests/formats/proofs-1 --check",
        0,
        "and 0 are not",
    );
    scratch.ends(
        "uncast discover tests/corpus/first.ll -o new --baseline tests/formats/findings-1",
        0,
        "0 new findings",
    );
}

#[test]
fn a_flag_or_an_early_width_gets_advice_that_works() {
    let scratch = Scratch::new();
    let prove = |rule: &str, status, text| scratch.write("my.rules", rule).ends("uncast prove my.rules", status, text);
    prove("(r (ult (add nuw ?x ?y) ?x) => false)", 2, "such as `if (not (uadd.overflow ?x ?y))`");
    prove("(r (ult (add ?x ?y) ?x) => false if (not (uadd.overflow ?x ?y)))", 0, "1 rules are proved");
    prove("(r (trunc (width ?x) (zext ?v ?x)) => ?x)", 2, "stands before the first `?x`");
    prove("(r (trunc ?w (zext ?v ?x)) => ?x if (= ?w (width ?x)))", 0, "1 rules are proved");
}
