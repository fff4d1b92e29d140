//! Guesses which read of an undef value in the target corresponds to each read in the source. Not trusted: the source
//! may take any value that the target read, so a wrong guess only makes a proof fail.
//!
//! A read is known by the instructions through which it reaches the result. Narrowing replaces those instructions, and
//! may swap their operands, but it keeps their low bits. So two reads correspond if, on random inputs, the same low
//! bytes appear along their paths.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fragment::ValueId;
use crate::smt::{Choice, Dag, Encoded, Term};
use crate::term::{Algebra, Int, MAX_WIDTH, Word};

/// A chain of products loses its low bits unless the factors are odd, so a few samples are not enough.
const SAMPLES: u64 = 8;

/// The fingerprints of the values on a path, each with how often it came before.
type Path = BTreeSet<(u64, u32)>;

/// The values through which a choice reaches the result, outermost first, each with its fingerprint.
type Steps = Vec<(ValueId, u64)>;

/// Ways to match the reads, likeliest first. Each has, for each choice of the source, the target's corresponding
/// choice, if it makes one of the same value and lane.
pub(super) fn matching_reads(dag: &Dag, source: &Encoded, target: &Encoded) -> Vec<Vec<Option<Term>>> {
    let place = |choice: &Choice| (choice.value, choice.lane);
    let rivals =
        |of: &Choice| (0..target.choices.len()).filter(|&at| place(&target.choices[at]) == place(of)).collect();
    let rivals: Vec<Vec<usize>> = source.choices.iter().map(rivals).collect();
    if rivals.iter().all(|rivals| rivals.len() < 2) {
        return vec![rivals.iter().map(|rivals| Some(target.choices[*rivals.first()?].term)).collect()];
    }
    let [mut sources, targets] = steps(dag, [source, target]);
    let targets: Vec<Path> = targets.iter().map(path).collect();
    let matched = |sources: &[Steps], cancelled: &[bool]| {
        let mut uses = vec![0; targets.len()];
        let best = |(index, rivals): (usize, &Vec<usize>)| {
            let own = path(&sources[index]);
            let nearest =
                || rivals.iter().min_by_key(|&&at| (own.symmetric_difference(&targets[at]).count(), uses[at]));
            let &at = if cancelled[index] { rivals.first() } else { nearest() }?;
            uses[at] += usize::from(!cancelled[index]);
            Some(target.choices[at].term)
        };
        rivals.iter().enumerate().map(best).collect()
    };
    let mut ways = vec![matched(&sources, &vec![false; sources.len()])];
    let cancelled = erase_detours(&mut sources);
    if cancelled.contains(&true) && source.choices.len() > target.choices.len() {
        ways.insert(0, matched(&sources, &cancelled));
    }
    ways
}

/// A path that comes back to an earlier value, as in `(x ^ y) ^ y`, has made a detour which the target may lack.
/// Takes those out of the paths, and returns which choices enter in a detour. They cancel only if they are equal.
fn erase_detours(paths: &mut [Steps]) -> Vec<bool> {
    let mut detours = BTreeSet::new();
    let whole = paths.to_vec();
    for steps in paths {
        let mut at = 0;
        while let Some(&(outer, fingerprint)) = steps.get(at) {
            let last = steps.iter().rposition(|step| step.1 == fingerprint).unwrap_or(at);
            detours.insert((outer, steps[last].0));
            steps.drain(at..last);
            at += 1;
        }
    }
    let is_cancelled = |steps: &Steps| {
        let passes = |id: ValueId| steps.iter().any(|step| step.0 == id);
        detours.iter().any(|&(outer, inner)| passes(outer) && !passes(inner))
    };
    whole.iter().map(is_cancelled).collect()
}

fn path(steps: &Steps) -> Path {
    let mut fingerprints: Vec<u64> = steps.iter().map(|step| step.1).collect();
    // A cast repeats the low byte of its operand, and the other side may not have the cast.
    fingerprints.dedup();
    let mut counts = FxHashMap::default();
    let numbered = |print| (print, *counts.entry(print).and_modify(|count| *count += 1).or_insert(0));
    fingerprints.into_iter().map(numbered).collect()
}

/// The steps of each choice of each side, its own value included.
fn steps(dag: &Dag, sides: [&Encoded; 2]) -> [Vec<Steps>; 2] {
    let values: Vec<Term> = sides.iter().flat_map(|side| &side.seen).map(|(.., read)| read.value).collect();
    let terms = dag.reachable(&values);
    let places: FxHashMap<Term, _> =
        sides.iter().flat_map(|side| &side.choices).map(|choice| (choice.term, (choice.value, choice.lane))).collect();
    let mut fingerprints = vec![0u64; dag.len()];
    for sample in (0..SAMPLES).filter(|_| terms.iter().all(|&term| dag.width(term) <= MAX_WIDTH)) {
        // All reads of one value get the same number.
        let numbers = dag.evaluate(&terms, |variable| {
            let mut rng = Rng::with_seed(FxBuildHasher.hash_one((sample, places.get(&variable).ok_or(variable))));
            Int::new(Word::from_limbs([(); 4].map(|()| rng.u64(..))), dag.width(variable))
        });
        for &term in &terms {
            let low_byte = numbers[term.index()].word.byte(0);
            fingerprints[term.index()] = fingerprints[term.index()] << 8 | u64::from(low_byte);
        }
    }
    sides.map(|side| {
        let of_value: FxHashMap<_, u64> =
            side.seen.iter().map(|&(id, _, read)| (id, fingerprints[read.value.index()])).collect();
        let steps = |choice: &Choice| {
            let users = choice.path.iter().map(|step| step.0);
            users.chain([choice.value]).filter_map(|id| Some((id, *of_value.get(&id)?))).collect()
        };
        side.choices.iter().map(steps).collect()
    })
}
