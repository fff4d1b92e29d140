//! Decides refinement. Trusted.
//!
//! A counterexample is a set of inputs and of the target's choices (reads of undef, frozen poison) that
//! no choices of the source can match. We look for one against the source's choices tried so far, then
//! look for source choices that answer it, and repeat.

use super::abstraction::abstract_arithmetic;
use super::counterexample::Counterexample;
use super::dag::{Dag, Term};
use super::encode::{Choice, Encoded, Question, SETTLED, Scope, UndefModel, input_terms};
use super::floats::without_arithmetic;
use super::matching::matching_reads;
use super::normal;
use super::script::script;
use super::shape::Shape;
use super::solver::{Answer, Budget, solve, spend};
use crate::fragment::{ValueId, distinct_lanes};
use crate::term::{Algebra, LaneCount, Op};

/// Valid pairs settle within a few rounds; a module is not worth waiting longer for than a person is.
const MAX_ROUNDS_IN_MODULES: usize = 6;
const MAX_ROUNDS_IN_PAIRS: usize = 48;
/// A choice of the source is offered no more terms, or memory would grow with the square of the choices.
const MAX_OPTIONS: usize = 64;
/// Making a term, and copying it into a query, take about as long as this many of Z3's units of work.
const UNITS_PER_TERM: usize = 10;
/// About so many terms say what one lane of a value is, and whether it is poison.
const TERMS_PER_VALUE: usize = 10;

#[derive(Debug)]
pub enum Refinement {
    /// With the SMT-LIB text of each query that was unsatisfiable, if that was asked for.
    Holds(Vec<String>),
    Fails(Counterexample),
    Unknown(&'static str),
}

const OUT_OF_BUDGET: &str = "the solver ran out of its budget of work or of memory";
const TOO_MANY_READS: &str = "undef is read along too many paths";
const UNSETTLED: &str = "the choices of undef and freeze could not be settled";

/// Vectors are checked lane by lane wherever the lanes do not depend on each other.
pub fn refines(question: &Question, vector_length: usize, budget: Budget, keep_queries: bool) -> Refinement {
    let mut checker = Checker { question, budget, queries: keep_queries.then(Vec::new) };
    let crosses = question.crosses_lanes();
    if crosses && question.values.iter().any(|value| matches!(value.ty.lanes, LaneCount::Scalable(_) | LaneCount::Any))
    {
        return Refinement::Unknown("a vector of unknown length stands beside an instruction that crosses lanes");
    }
    let vector_length = if crosses { question.observed_lanes() } else { vector_length };
    let all_lanes: Vec<usize> = (0..vector_length).collect();
    for undef_inputs in [false, true] {
        if undef_inputs && !question.needs_undef_query() {
            break;
        }
        let lane_by_lane = if crosses { all_lanes.clone() } else { distinct_lanes(question.values) }
            .into_iter()
            .try_for_each(|lane| checker.check(Scope { lanes: &[lane], undef_inputs }, vector_length > 1));
        let source = &question.source;
        let may_be_undefined = !(source.executed.is_empty() && source.defined.is_empty());
        let outcome = match lane_by_lane {
            Err(Stop::Coupled) if question.undef == UndefModel::Partial && !crosses => Err(Stop::Unknown(UNSETTLED)),
            // Undefined behaviour in another lane would excuse this one.
            Err(Stop::Fails(_)) if vector_length > 1 && may_be_undefined && question.undef == UndefModel::Whole => {
                checker.check(Scope { lanes: &all_lanes, undef_inputs }, false)
            }
            Err(Stop::Coupled) => checker.check(Scope { lanes: &all_lanes, undef_inputs }, false),
            other => other,
        };
        match outcome {
            Ok(()) => {}
            Err(Stop::Fails(counterexample)) => return Refinement::Fails(counterexample),
            Err(Stop::Unknown(reason)) => return Refinement::Unknown(reason),
            Err(Stop::Coupled) => return Refinement::Unknown(UNSETTLED),
        }
    }
    Refinement::Holds(checker.queries.unwrap_or_default())
}

impl Question<'_> {
    /// The length of the longest vector that either side shows.
    fn observed_lanes(&self) -> usize {
        let observed = [&self.source, &self.target].map(|side| [&side.results, &side.executed, &side.defined]);
        observed.into_iter().flatten().flatten().map(|id| self.values[id.index()].ty.lane_count()).max().unwrap_or(1)
    }

    /// If each thing that the target does reads each undef input once, the source can read that same
    /// value everywhere, and the query without undef is enough.
    fn needs_undef_query(&self) -> bool {
        let varies = self.varying(true);
        let is_undef_input = |index: usize| varies[index] && self.values[index].is_input();
        if !(0..varies.len()).any(is_undef_input) {
            return false;
        }
        let has_freeze = self
            .values
            .iter()
            .any(|value| value.inst().is_some_and(|inst| inst.op == Op::Freeze && inst.flags != SETTLED));
        let target = &self.target;
        let reads_twice = |from: ValueId| {
            let mut paths = vec![0u32; self.values.len()];
            paths[from.index()] = 1;
            for index in (0..=from.index()).rev() {
                // Each lane of a shuffle is a read of its own.
                let reads =
                    paths[index].saturating_mul(if self.values[index].op() == Some(Op::ShuffleVector) { 2 } else { 1 });
                for operand in self.values[index].operands() {
                    paths[operand.index()] = paths[operand.index()].saturating_add(reads);
                }
            }
            (0..paths.len()).any(|index| paths[index] > 1 && is_undef_input(index))
        };
        let conditions = target.conditions.iter().map(|condition| &condition.value);
        (has_freeze && self.undef == UndefModel::Whole)
            || target.defined.iter().any(|&id| varies[id.index()] || reads_twice(id))
            || target.results.iter().chain(&target.executed).chain(conditions).any(|&id| reads_twice(id))
    }
}

enum Stop {
    Fails(Counterexample),
    Unknown(&'static str),
    /// A choice of the source is shared by several lanes, so one lane cannot be checked alone.
    Coupled,
}

struct Checker<'a> {
    question: &'a Question<'a>,
    budget: Budget,
    queries: Option<Vec<String>>,
}

/// The target does something that this run of the source does not.
fn difference(dag: &mut Dag, source: &Encoded, target: &Encoded) -> Term {
    let mut wrong = target.undefined;
    for (expected, actual) in source.results.iter().zip(&target.results) {
        let (differs, defined) = (dag.ne(expected.value, actual.value), dag.not(expected.poison));
        let differs = dag.or(differs, actual.poison);
        let differs = dag.and(defined, differs);
        wrong = dag.or(wrong, differs);
    }
    wrong
}

/// The target fails to refine this run of the source.
fn mismatch(dag: &mut Dag, source: &Encoded, target: &Encoded) -> Term {
    let (wrong, defined) = (difference(dag, source, target), dag.not(source.undefined));
    dag.and(defined, wrong)
}

impl Checker<'_> {
    fn check(&mut self, scope: Scope, is_one_of_several_lanes: bool) -> Result<(), Stop> {
        if !spend(scope.lanes.len() * self.question.values.len() * TERMS_PER_VALUE * UNITS_PER_TERM) {
            return Err(Stop::Unknown(OUT_OF_BUDGET));
        }
        let (question, dag) = (self.question, &mut Dag::default());
        let encode = |dag: &mut Dag, side, chosen: Option<&[Term]>| {
            question.encode(dag, side, scope, chosen).ok_or(Stop::Unknown(TOO_MANY_READS))
        };
        let (target, open) = (encode(dag, &question.target, None)?, encode(dag, &question.source, None)?);
        let is_shared = |choice: &Choice| !question.values[choice.value.index()].is_vector();
        let may_share = || open.choices.iter().any(is_shared) || (!open.choices.is_empty() && question.crosses_lanes());
        if is_one_of_several_lanes && may_share() {
            return Err(Stop::Coupled);
        }
        let options: Vec<Vec<Term>> =
            open.choices.iter().map(|choice| self.options(dag, choice, &open, &target)).collect();
        let mut assertions = question.premises(dag, scope.lanes);
        if !spend(open.choices.len() * (target.choices.len() + target.seen.len()) + dag.len() * UNITS_PER_TERM) {
            return Err(Stop::Unknown(OUT_OF_BUDGET));
        }
        for matched in matching_reads(dag, &open, &target) {
            let likeliest: Vec<Term> =
                matched.iter().zip(&options).map(|(read, options)| read.unwrap_or(options[0])).collect();
            let run = encode(dag, &question.source, Some(&likeliest))?;
            let query = [&assertions[..], &[mismatch(dag, &run, &target)]].concat();
            if self.is_unsat_without_solver(dag, &query) {
                return Ok(());
            }
        }
        // Each further try of a selector adds a circuit of floats, and the likeliest is nearly always right.
        let is_selector = |choice: &Choice| question.values[choice.value.index()].chooses();
        let firsts =
            open.choices.iter().zip(&options).map(|(it, all)| if is_selector(it) { &all[..1] } else { &all[..] });
        let (mut tries, mut differences) = (first_tries(&firsts.collect::<Vec<_>>()), Vec::new());
        let is_in_module = question.undef == UndefModel::Partial && self.budget.is_small();
        for _ in 0..if is_in_module { MAX_ROUNDS_IN_MODULES } else { MAX_ROUNDS_IN_PAIRS } {
            let mut source = None;
            for chosen in tries.drain(..) {
                let run = source.insert(encode(dag, &question.source, Some(&chosen))?);
                assertions.push(mismatch(dag, run, &target));
                let may_be_undefined = dag.constant(target.undefined).is_none();
                differences.push(if may_be_undefined {
                    mismatch(dag, run, &target)
                } else {
                    difference(dag, run, &target)
                });
            }
            if !spend(dag.len() * UNITS_PER_TERM) {
                return Err(Stop::Unknown(OUT_OF_BUDGET));
            } else if differences.len() > 1 && self.is_unsat_without_solver(dag, &assertions) {
                return Ok(());
            }
            let source = source.expect("every round has a try");
            let [old, new] = [&source, &target]
                .map(|side| side.results.iter().flat_map(|read| [read.value, read.poison]).collect::<Vec<_>>());
            let is_unsat = match self.try_to_prove(Shape::without_shared(dag, &differences, &old, &new)) {
                Some(true) => Some(true),
                // The whole query is seldom the easier one.
                None if self.budget.is_small() => None,
                _ => self.try_to_prove(Shape::new(dag, &assertions)),
            };
            if is_unsat == Some(true) {
                return Ok(());
            } else if is_unsat.is_none() {
                return Err(Stop::Unknown(OUT_OF_BUDGET));
            }
            let mut wanted = Counterexample::terms(dag, question, scope, &source, &target);
            let shown = wanted.len();
            wanted.extend(target.choices.iter().map(|choice| choice.term));
            wanted.extend(options.iter().flatten());
            let numbers = match solve(dag, &assertions, &wanted, Budget::units(self.budget.units)) {
                Answer::Unsat | Answer::Unknown => return Err(Stop::Unknown(OUT_OF_BUDGET)),
                Answer::Sat(numbers) => numbers,
            };
            if !open.choices.is_empty() {
                let inputs = 3 * question.input_lanes(scope.lanes).len();
                let fixed = (0..inputs).chain(shown..shown + target.choices.len());
                let mut pinned: Vec<Term> = Vec::new();
                for index in fixed {
                    let number = dag.int(numbers[index]);
                    pinned.push(dag.eq(wanted[index], number));
                }
                let wrong = mismatch(dag, &open, &target);
                pinned.push(dag.not(wrong));
                tries.extend(self.answer(dag, &pinned, &open, &options)?);
            }
            if tries.is_empty() {
                return Err(Stop::Fails(Counterexample::new(question, scope, &source, &target, &numbers)));
            }
        }
        Err(Stop::Unknown(UNSETTLED))
    }

    /// The terms that a choice of the source may take, likeliest first. An input that is only partly
    /// undef is known to have no values but those that the target read, or one if it read none.
    fn options(&self, dag: &mut Dag, choice: &Choice, source: &Encoded, target: &Encoded) -> Vec<Term> {
        let value = &self.question.values[choice.value.index()];
        if value.chooses() {
            return self.question.likely_selectors(dag, choice, [source, target]);
        }
        let same_place = |other: &&Choice| (other.value, other.lane) == (choice.value, choice.lane);
        let mut reads: Vec<&Choice> = target.choices.iter().filter(same_place).collect();
        let shared_steps =
            |read: &Choice| read.path.iter().rev().zip(choice.path.iter().rev()).take_while(|(a, b)| a == b).count();
        reads.sort_by_cached_key(|read| {
            (read.purpose != choice.purpose, std::cmp::Reverse(shared_steps(read)), read.turn.abs_diff(choice.turn))
        });
        let mut options: Vec<Term> = reads.iter().map(|read| read.term).collect();
        if value.is_constant() {
            options.push(dag.int(value.filled(choice.lane)));
        }
        if !value.is_input() {
            let computed =
                target.seen.iter().rev().filter(|&&(_, lane, _)| lane == choice.lane).map(|(.., read)| read.value);
            let chosen = target.choices.iter().map(|other| other.term);
            options.extend(computed.chain(chosen).filter(|&term| dag.width(term) == value.width()));
            options.push(dag.small(0, value.width()));
        } else if options.is_empty() {
            options.push(input_terms(dag, choice.value, value.width(), choice.lane)[0]);
        }
        options.truncate(MAX_OPTIONS);
        options.shrink_to_fit();
        options
    }

    /// Choices of the source that satisfy `pinned`: from their options if possible, for those carry over
    /// to other inputs, and otherwise as plain numbers.
    fn answer(
        &self,
        dag: &mut Dag,
        pinned: &[Term],
        open: &Encoded,
        options: &[Vec<Term>],
    ) -> Result<Option<Vec<Term>>, Stop> {
        let mut restricted = pinned.to_vec();
        let mut matches = Vec::new();
        for (choice, options) in open.choices.iter().zip(options) {
            let each: Vec<Term> = options.iter().map(|&option| dag.eq(choice.term, option)).collect();
            restricted.push(dag.any(each.iter().copied()));
            matches.extend(each);
        }
        match solve(dag, &restricted, &matches, self.budget) {
            Answer::Sat(matched) => {
                let mut matched = matched.into_iter();
                let first_match = |options: &Vec<Term>| {
                    let hits: Vec<bool> = matched.by_ref().take(options.len()).map(|hit| hit.is_true()).collect();
                    options[hits.iter().position(|&hit| hit).unwrap_or(0)]
                };
                return Ok(Some(options.iter().map(first_match).collect()));
            }
            Answer::Unsat if self.question.undef == UndefModel::Whole => {}
            Answer::Unsat => return Ok(None),
            Answer::Unknown => return Err(Stop::Unknown(OUT_OF_BUDGET)),
        }
        let choices: Vec<Term> = open.choices.iter().map(|choice| choice.term).collect();
        match solve(dag, pinned, &choices, self.budget) {
            Answer::Sat(numbers) => Ok(Some(numbers.into_iter().map(|number| dag.int(number)).collect())),
            Answer::Unsat => Ok(None),
            Answer::Unknown => Err(Stop::Unknown(OUT_OF_BUDGET)),
        }
    }

    fn is_unsat_without_solver(&mut self, dag: &Dag, query: &[Term]) -> bool {
        let is_unsat = normal::is_unsat(dag, query, self.budget);
        self.queries.iter_mut().filter(|_| is_unsat).for_each(|queries| queries.push(script(dag, query)));
        is_unsat
    }

    /// Whether `query` is unsatisfiable, if the budget is enough to tell.
    fn try_to_prove(&mut self, mut query: Shape) -> Option<bool> {
        let weaker =
            abstract_arithmetic(&mut query.dag, &query.assertions, &[]).map(|weaker| Shape::new(&query.dag, &weaker));
        let opaque =
            without_arithmetic(&mut query.dag, &query.assertions).map(|weaker| Shape::new(&query.dag, &weaker));
        let mut is_unsat = None;
        for attempt in opaque.into_iter().chain(weaker).chain([query]) {
            is_unsat = match self.queries {
                Some(_) if attempt.has_random_solution() => Some(false),
                Some(_) => attempt.is_unsat_alone(self.budget),
                None => attempt.is_unsat(self.budget),
            };
            if is_unsat == Some(true) {
                self.queries.iter_mut().for_each(|queries| queries.push(script(&attempt.dag, &attempt.assertions)));
            }
            if is_unsat == Some(true) || (is_unsat.is_none() && self.budget.is_small()) {
                break;
            }
        }
        is_unsat
    }
}

/// Every choice takes its first option, then every choice its second, and so on.
fn first_tries(options: &[&[Term]]) -> Vec<Vec<Term>> {
    /// More would make the first query slow for the many pairs that need just one.
    const MAX_FIRST_TRIES: usize = 4;
    let count = options.iter().map(|options| options.len()).max().unwrap_or(1).min(MAX_FIRST_TRIES);
    (0..count).rev().map(|turn| options.iter().map(|options| options[turn % options.len()]).collect()).collect()
}
