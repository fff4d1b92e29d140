//! Checks `verify` against the interpreter, on random functions and copies of them with one small change.

use fastrand::Rng;
use rayon::prelude::*;

use super::generator::{self, Setting};
use super::{judge, printed_functions};
use crate::llvm::Module;
use crate::smt::UndefModel;
use crate::testing::{first_fuzz_seed, fuzz_cases};
use crate::verify::{STACK_BYTES, Verdict, verify_within};

/// A pair takes about as long as the pass takes for this many functions.
const FUNCTIONS_PER_PAIR: usize = 50;
/// Enough for nearly every pair that can be decided at all, and little to lose on the others.
const ALLOWANCE: u32 = 1_000_000;

/// Many of these leave a function as it was for all but a few inputs.
const EDITS: &[[&str; 2]] = &[
    ["= zext ", "= sext "],
    ["= sext ", "= zext nneg "],
    ["= trunc ", "= trunc nuw "],
    ["= add ", "= add nsw "],
    ["= sub ", "= xor "],
    ["= or ", "= add "],
    ["= lshr ", "= ashr "],
    ["= urem ", "= and "],
    ["icmp ult ", "icmp slt "],
    ["icmp slt ", "icmp sle "],
    ["icmp eq ", "icmp ule "],
    [" undef", " poison"],
    [" undef", " zeroinitializer"],
    ["[ 0,", "[ 1,"],
    ["= sitofp ", "= uitofp "],
    ["= fptosi ", "= fptoui "],
    ["= fadd ", "= fadd nnan "],
    ["fcmp olt ", "fcmp ult "],
    [", align 1", ", align 2"],
    ["getelementptr i8", "getelementptr inbounds i8"],
    ["getelementptr nusw", "getelementptr nuw"],
    ["ptr %m1,", "ptr %m0,"],
    [", i64 1\n", ", i64 2\n"],
    ["  store ", "  ; store "],
];

/// The function with one of its accesses a few lines further up.
fn reordered(function: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<&str> = function.split('\n').collect();
    let accesses = (0..lines.len()).filter(|&at| lines[at].contains(", align "));
    let at = rng.choice(accesses.collect::<Vec<_>>())?;
    lines[at.saturating_sub(rng.usize(1..6))..=at].rotate_right(1);
    Some(lines.join("\n"))
}

fn edited(function: &str, rng: &mut Rng) -> Option<String> {
    if rng.u8(..3) == 0
        && let Some(reordered) = reordered(function, rng)
    {
        return Some(reordered);
    }
    let places = EDITS.iter().flat_map(|&[old, new]| function.match_indices(old).map(move |(at, _)| (at, old, new)));
    let (at, old, new) = rng.choice(places.collect::<Vec<_>>())?;
    Some([&function[..at], new, &function[at + old.len()..]].concat())
}

/// Whether the pair of this seed is valid, if `verify` decides that.
fn check_seed(seed: u64) -> Option<bool> {
    let mut rng = Rng::with_seed(seed);
    let setting = Setting::random(&mut rng);
    let text = setting.module(&[generator::function(&mut rng, setting, 0)]);
    let function = text[text.find("\ndefine ")?..].split_inclusive("\n}").next()?;
    let (names, source, target) = if rng.bool() { (["@src(", "@tgt("], 0, 1) } else { (["@tgt(", "@src("], 1, 0) };
    let text = text.replace("@f0(", names[0]) + &edited(function, &mut rng)?.replace("@f0(", names[1]);
    // An edit can make a text that is no IR, such as `sext nneg`.
    let module = Module::parse("random", text.as_bytes()).ok()?;
    let (functions, printed) = (module.functions(), printed_functions(&module));
    let (old, new) = (&printed[source], &printed[target]);
    match verify_within(functions[source], functions[target], ALLOWANCE) {
        Verdict::Valid { .. } => match judge::fault(old, new, setting.is_big_endian, UndefModel::Whole, seed) {
            Some(cause) => panic!("with seed {seed}, this pair is called valid:\n{text}\nbut {cause}"),
            None => Some(true),
        },
        Verdict::Invalid(_) => Some(false),
        Verdict::Unknown(_) => None,
    }
}

#[test]
fn no_run_contradicts_a_pair_that_is_called_valid() {
    let (first, pairs) = (first_fuzz_seed(), fuzz_cases().div_ceil(FUNCTIONS_PER_PAIR));
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().expect("threads can be started");
    let seeds = (0..pairs as u64).into_par_iter().map(|offset| first.wrapping_add(offset));
    let verdicts: Vec<bool> = pool.install(|| seeds.filter_map(check_seed).collect());
    let valid = verdicts.iter().filter(|&&is_valid| is_valid).count();
    let invalid = verdicts.len() - valid;
    println!("of {pairs} pairs, {valid} are valid and {invalid} invalid");
    assert!(10 * valid.min(invalid) >= pairs, "too few pairs are decided");
}
