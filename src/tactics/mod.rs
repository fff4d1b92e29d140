//! Finds proofs and counterexamples. Not trusted: it can prove a claim only by the steps that [`Claim`] offers.
//!
//! It looks for a mismatch with the runs of the source that were tried so far, then for choices of the source that
//! answer that mismatch, and repeats.

mod choices;
mod counterexample;
mod guess;
mod matching;
mod record;
mod tally;

pub use tally::tallied;

use crate::smt::{
    Answer, Budget, Choice, Claim, Counterexample, Dag, Node, OUT_OF_BUDGET, Query, Refuted, SourceRun, Stop, Tactics,
    Term, UNSETTLED, UndefModel, Unrefuted, solve, spend,
};
use crate::term::{Algebra, Ieee, Int};

/// Valid pairs settle within a few rounds; a module is not worth waiting longer for than a person is.
const MAX_ROUNDS_IN_MODULES: usize = 6;
const MAX_ROUNDS_IN_PAIRS: usize = 48;
/// Making a term, and copying it into a query, take about as long as this many of Z3's units of work.
const UNITS_PER_TERM: usize = 10;

impl Budget {
    pub const fn units(units: u32) -> Budget {
        Budget { units, gates: u64::MAX, is_repeat: false, tactics: &Usual }
    }
}

#[derive(Debug)]
struct Usual;

impl Tactics for Usual {
    fn settle(&self, claim: &mut Claim, budget: Budget) -> Result<Refuted, Stop> {
        let ((question, _), (dag, source, target)) = (claim.question(), claim.sides());
        let options: Vec<Vec<Term>> =
            source.choices.iter().map(|choice| choices::options(question, dag, choice, source, target)).collect();
        charge(source.choices.len() * (target.choices.len() + target.seen.len()) + dag.len() * UNITS_PER_TERM)?;
        for matched in matching::matching_reads(dag, source, target) {
            let likeliest: Vec<Term> =
                matched.iter().zip(&options).map(|(read, options)| read.unwrap_or(options[0])).collect();
            let run = claim.run(&likeliest)?;
            if let Some(refuted) = claim.by_normal_forms(&[run]) {
                return Ok(refuted);
            }
        }
        settle_in_rounds(claim, &options, budget)
    }

    fn guess(&self, dag: &Dag, assertions: &[Term], wanted: &[Term]) -> Option<Vec<Int>> {
        guess::guess(dag, assertions, wanted)
    }

    fn record(&self, dag: &Dag, assertions: &[Term]) {
        record::record(dag, assertions);
    }
}

fn charge(units: usize) -> Result<(), Stop> {
    if spend(units) { Ok(()) } else { Err(Stop::Unknown(OUT_OF_BUDGET)) }
}

/// `options` has the terms that each choice of the source may take, likeliest first.
fn settle_in_rounds(claim: &mut Claim, options: &[Vec<Term>], budget: Budget) -> Result<Refuted, Stop> {
    let ((question, _), (_, source, _)) = (claim.question(), claim.sides());
    // Each further try of a selector adds a circuit of floats, and the likeliest is nearly always right.
    let is_selector = |choice: &Choice| question.values[choice.value.index()].chooses();
    let firsts = source.choices.iter().zip(options).map(|(it, all)| if is_selector(it) { &all[..1] } else { &all[..] });
    let (mut tries, mut runs) = (choices::first_tries(&firsts.collect::<Vec<_>>()), Vec::new());
    let is_in_module = question.undef == UndefModel::Partial && budget.is_small();
    for _ in 0..if is_in_module { MAX_ROUNDS_IN_MODULES } else { MAX_ROUNDS_IN_PAIRS } {
        for chosen in &tries {
            runs.push(claim.run(chosen)?);
        }
        charge(claim.sides().0.len() * UNITS_PER_TERM)?;
        if runs.len() > 1
            && let Some(refuted) = claim.by_normal_forms(&runs)
        {
            return Ok(refuted);
        }
        let without_shared = without_shared_code(claim, &runs);
        let outcome = match weakest_first(claim, without_shared, budget) {
            Ok(refuted) => Ok(refuted),
            // The whole query is seldom the easier one.
            Err(Unrefuted::OutOfBudget) if budget.is_small() => Err(Unrefuted::OutOfBudget),
            Err(_) => weakest_first(claim, claim.query(&runs), budget),
        };
        match outcome {
            Ok(refuted) => return Ok(refuted),
            Err(Unrefuted::OutOfBudget) => return Err(Stop::Unknown(OUT_OF_BUDGET)),
            Err(Unrefuted::Satisfiable) => tries = vec![next_try(claim, &runs, options, budget)?],
        }
    }
    Err(Stop::Unknown(UNSETTLED))
}

/// What both sides are computed from becomes unknown: a fold seldom depends on code that it keeps.
fn without_shared_code(claim: &mut Claim, runs: &[SourceRun]) -> Query {
    let (dag, _, target) = claim.sides();
    let sides = [runs[runs.len() - 1].encoded(), target]
        .map(|side| dag.reachable(&side.results.iter().flat_map(|read| [read.value, read.poison]).collect::<Vec<_>>()));
    claim.query_of_results(runs, |dag, term| {
        // A test of floats is cheap, and means nothing apart from their bits.
        let is_test = matches!(dag.node(term), Node::Float(..)) && dag.width(term) == 1;
        !is_test && dag.constant(term).is_none() && sides.iter().all(|side| side.binary_search(&term).is_ok())
    })
}

/// The arithmetic on floats becomes unknown. That suffices where both sides do the same arithmetic, and differ only in
/// how they pass NaNs and zeros on. `None` if there is none.
fn without_float_arithmetic(query: &Query) -> Option<Query> {
    let is_arithmetic = |term: Term| {
        matches!(
            query.dag().node(term),
            Node::Float(Ieee::Add | Ieee::Sub | Ieee::Mul | Ieee::Div | Ieee::Sqrt | Ieee::Round(_), ..)
        )
    };
    query.dag().reachable(query.assertions()).into_iter().any(is_arithmetic).then(|| query.without(is_arithmetic))
}

/// Asks the solver about `query`, after the weaker queries that leave out its largest circuits.
fn weakest_first(claim: &Claim, mut query: Query, budget: Budget) -> Result<Refuted, Unrefuted> {
    let ask = |query: &Query| {
        tally::count(query, budget);
        claim.by_solver(query)
    };
    for weaker in [without_float_arithmetic(&query), query.with_abstract_arithmetic()].into_iter().flatten() {
        match ask(&weaker) {
            Ok(refuted) => return Ok(refuted),
            Err(Unrefuted::OutOfBudget) if budget.is_small() => return Err(Unrefuted::OutOfBudget),
            Err(_) => {}
        }
    }
    ask(&query)
}

/// Finds a mismatch with all of `runs`, and then choices of the source that match there. If there are none, the
/// mismatch is a counterexample.
fn next_try(claim: &mut Claim, runs: &[SourceRun], options: &[Vec<Term>], budget: Budget) -> Result<Vec<Term>, Stop> {
    let (assertions, last) = (claim.assertions(runs), runs[runs.len() - 1].encoded());
    let ((question, scope), (dag, source, target)) = (claim.question(), claim.sides());
    let mut wanted = Counterexample::terms(dag, question, scope, last, target);
    let shown = wanted.len();
    wanted.extend(target.choices.iter().map(|choice| choice.term));
    wanted.extend(options.iter().flatten());
    let Answer::Sat(numbers) = solve(dag, &assertions, &wanted, Budget::units(budget.units)) else {
        return Err(Stop::Unknown(OUT_OF_BUDGET));
    };
    if !source.choices.is_empty() {
        let inputs = 3 * question.input_lanes(scope.lanes).len();
        let mut pinned: Vec<Term> = Vec::new();
        for index in (0..inputs).chain(shown..shown + target.choices.len()) {
            let number = dag.int(numbers[index]);
            pinned.push(dag.eq(wanted[index], number));
        }
        let (difference, defined) = (source.difference(dag, target), dag.not(source.undefined));
        let mismatch = dag.and(defined, difference);
        pinned.push(dag.not(mismatch));
        if let Some(chosen) = choices::answer(question, budget, dag, &pinned, source, options)? {
            return Ok(chosen);
        }
    }
    Err(Stop::Fails(Counterexample::new(question, scope, last, target, &numbers)))
}
