//! Decides whether one function refines another. Trusted.
//!
//! Both functions are executed symbolically into one graph of values, in which a phi is a chain of selects on the
//! conditions of its edges. Calls and returns are events, and the two sides must have the same ones in the
//! same order. [`crate::smt`] then decides the question, as it does for a fragment.
//!
//! Memory and callees are known only in part, so a proof and a refutation need different models; see [`Goal`].

mod allowed;
mod bytes;
mod events;
mod fields;
mod flow;
mod graph;
mod induction;
mod instruction;
mod matching;
mod objects;
mod pair;
mod pointers;
mod unknowns;
mod uses;
mod walk;
mod witness;

use flow::Flow;
use pair::{Goal, Pair};

use crate::llvm::Function;
use crate::smt::{Refinement, UndefModel, with_allowance};

/// The solver's work on one pair, over all of its queries. It takes about ten seconds.
const ALLOWANCE: u32 = 30_000_000;
/// How often loops may go round in each attempt to unroll them. Most faults show at once, and a byte wraps
/// within the last.
const UNROLLINGS: [usize; 5] = [1, 4, 16, 64, 300];
/// Up to so many rounds, the solver is asked whether a loop with a variable trip count always ends within them.
const MAX_BOUNDED_ROUNDS: usize = 16;
/// The encoder follows operands by recursion. The system provides only the pages that are used.
pub const STACK_BYTES: usize = 256 << 20;

pub enum Verdict {
    /// `is_vacuous` says that the source has undefined behaviour on every input.
    Valid {
        is_vacuous: bool,
    },
    /// With the cause, and on further lines the counterexample.
    Invalid(String),
    Unknown(String),
}

/// What could not be decided or is not modelled, in words.
type Result<T> = std::result::Result<T, String>;

fn unmodelled<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(format!("uncast does not model {what}"))
}

/// The functions must have one signature, and the thread a stack of [`STACK_BYTES`].
pub fn verify(source: Function, target: Function) -> Verdict {
    verify_within(source, target, ALLOWANCE)
}

/// The same with another allowance, in Z3's units of work.
pub fn verify_within(source: Function, target: Function, allowance: u32) -> Verdict {
    let attempt = || {
        let flows = [Flow::new(source)?, Flow::new(target)?];
        Ok(match decide(&flows)? {
            Some(counterexample) => Verdict::Invalid(counterexample),
            None => Verdict::Valid { is_vacuous: is_vacuous(&flows) },
        })
    };
    with_allowance(allowance, attempt).unwrap_or_else(Verdict::Unknown)
}

/// A counterexample in words, or `None` if the target refines the source.
fn decide(flows: &[Flow; 2]) -> Result<Option<String>> {
    if flows.iter().all(|flow| flow.headers.is_empty()) {
        return decide_unrolled(flows, 0);
    }
    let Err(reason) = induction::prove(flows, Goal::Match) else { return Ok(None) };
    for rounds in UNROLLINGS {
        let Ok(pair) = Pair::unrolled(flows, Goal::Match, rounds) else { break };
        if pair.always_ends() {
            return decide_unrolled(flows, rounds);
        } else if rounds <= MAX_BOUNDED_ROUNDS && matches!(pair.check(UndefModel::Whole), Refinement::Holds(_)) {
            return Ok(None);
        } else if let Ok(mut concrete) = Pair::unrolled(flows, Goal::Refute, rounds) {
            match concrete.refute_nearby().map_or_else(|| concrete.check(UndefModel::Whole), Refinement::Fails) {
                Refinement::Holds(_) => {}
                Refinement::Fails(found) => return Ok(Some(concrete.describe(&found))),
                Refinement::Unknown(_) => break,
            }
        }
        // This is slower than the first attempt to refute, and quicker than the later ones.
        if rounds == UNROLLINGS[0] && !flows[0].uses.is_empty() && induction::prove(flows, Goal::Prove).is_ok() {
            return Ok(None);
        }
    }
    Err(reason)
}

/// Tries to prove the pair, and then to refute it in a model whose counterexamples are real.
fn decide_unrolled(flows: &[Flow; 2], rounds: usize) -> Result<Option<String>> {
    let (mut last, mut obstacle): (Option<(Pair, Refinement)>, _) = (None, None);
    for goal in [Goal::Match, Goal::Prove, Goal::Refute] {
        let mut note = |reason: Option<String>| obstacle = obstacle.take().or(reason.filter(|_| goal != Goal::Match));
        let pair = match Pair::unrolled(flows, goal, rounds) {
            Ok(pair) => pair,
            Err(reason) => {
                note(Some(reason));
                continue;
            }
        };
        if goal == Goal::Prove
            && let Ok(mut concrete) = Pair::unrolled(flows, Goal::Refute, rounds)
            && let Some(found) = concrete.refute_nearby()
        {
            return Ok(Some(concrete.describe(&found)));
        }
        let outcome = match last.take() {
            Some((earlier, outcome)) if pair.asks_the_same(&earlier) => outcome,
            _ => pair.check(UndefModel::Whole),
        };
        match &outcome {
            Refinement::Holds(_) if goal != Goal::Refute => return Ok(None),
            Refinement::Fails(found) if goal == Goal::Refute => return Ok(Some(pair.describe(found))),
            Refinement::Holds(_) => note(Some(pair.open_question().into())),
            Refinement::Fails(found) => note(pair.doubt(found)),
            Refinement::Unknown(reason) => note(Some(reason.to_string())),
        }
        last = Some((pair, outcome));
    }
    Err(obstacle.expect("a refutation that fails says why"))
}

/// Only a function that never has defined behaviour is refined by one that is undefined at once.
fn is_vacuous(flows: &[Flow; 2]) -> bool {
    Pair::unrolled(flows, Goal::Match, UNROLLINGS[0]).is_ok_and(Pair::source_is_always_undefined)
}
