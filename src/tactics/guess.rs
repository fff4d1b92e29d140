//! Looks for a solution of a query among random numbers, which is much quicker than asking Z3.

use fastrand::Rng;

use crate::sample::random_int;
use crate::smt::{Dag, Term};
use crate::term::{Algebra, Concrete, Int, MAX_WIDTH};

/// Most queries that have a solution have one among so many.
const TRIALS: usize = 64;

/// The values of `wanted` in a solution, if one was found.
pub(super) fn guess(dag: &Dag, assertions: &[Term], wanted: &[Term]) -> Option<Vec<Int>> {
    let (mut rng, terms) = (Rng::with_seed(0), dag.reachable(&[assertions, wanted].concat()));
    if terms.iter().any(|&term| dag.width(term) > MAX_WIDTH) {
        return None;
    }
    let landmarks: Vec<Int> = terms.iter().filter_map(|&term| dag.constant(term)).collect();
    let mut random = |width| match rng.choice(&landmarks).filter(|_| rng.u8(..4) == 0) {
        _ if width == 1 => Concrete.truth(rng.u8(..6) == 0),
        Some(near) => {
            let word = if rng.bool() { near.extended() } else { !near.extended() };
            Int::new(word.wrapping_add(Int::small(rng.i64(-1..=1), width).word), width)
        }
        None => random_int(&mut rng, width),
    };
    let mut trials = (0..TRIALS).map(|_| dag.evaluate(&terms, |term| random(dag.width(term))));
    let numbers = trials.find(|numbers| assertions.iter().all(|term| numbers[term.index()].is_true()))?;
    Some(wanted.iter().map(|term| numbers[term.index()]).collect())
}
