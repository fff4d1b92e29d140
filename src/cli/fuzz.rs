//! Damaged text never makes a reader panic, and what a reader accepts is sound.

use fastrand::Rng;

use super::snippet::Snippet;
use crate::llvm::Module;
use crate::rules::Rule;
use crate::testing::{fuzz_cases, mutated, random_fragment};
use crate::{Fragment, Rules};

#[test]
fn a_damaged_rule_is_refused_or_reads_back_the_same() {
    let (mut rng, rules) = (Rng::with_seed(1), Rules::shipped().0);
    let family =
        "(for (($a $b) (zext ult) (sext slt)) (for ($c 8 16) (r-$a-$c ($b ($a $c ?x) ?C) => ($b ($a $c ?x) ?C))))";
    for rule in rules.iter().cycle().take(fuzz_cases()) {
        let text = if rng.u8(..8) == 0 { family.into() } else { format!("({} {})", rule.name, rule.text) };
        if let Some(read) = Rule::parse(&mutated(&mut rng, &text)) {
            let again = Rule::parse(&format!("(r {})", read.text)).expect("its own text");
            assert_eq!((again.left, again.right), (read.left, read.right));
        }
    }
}

#[test]
fn a_damaged_expression_is_refused_or_well_typed() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..fuzz_cases() {
        let text = random_fragment(&mut rng).to_string();
        assert!(mutated(&mut rng, &text).parse::<Fragment>().ok().is_none_or(|fragment| fragment.is_sound()));
    }
}

#[test]
fn a_damaged_snippet_gives_a_valid_module() {
    let mut rng = Rng::with_seed(3);
    // Each line goes through LLVM's parser, so a case takes as long as many others.
    for _ in 0..fuzz_cases() / 50 {
        let text = mutated(&mut rng, include_str!("../../tests/snippets/listing.txt"));
        Module::parse("snippet", Snippet::read(&text).module.as_bytes())
            .map(drop)
            .unwrap_or_else(|error| panic!("{error}\n{text}"));
    }
}
