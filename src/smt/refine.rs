//! Splits a question of refinement into claims: lane by lane, and without undef inputs before with them. Trusted.

use std::collections::BTreeMap;

use super::claim::Claim;
use super::encode::{Choice, Question, SETTLED, Scope, UndefModel};
use super::solver::{Budget, spend};
use crate::fragment::{Lane, ValueId, distinct_lanes};
use crate::term::{LaneCount, Op};

/// Saying what one lane of a value is, and whether it is poison, takes about as long as this many of Z3's units of work.
const UNITS_PER_VALUE: usize = 100;

/// Each value's number in each lane that was looked at.
pub type Trace = BTreeMap<ValueId, BTreeMap<usize, Lane>>;

/// The inputs on which a target fails to refine its source, and what each side computes from them.
#[derive(Clone, Debug, Default)]
pub struct Counterexample {
    pub inputs: Trace,
    /// Where reads of a value differ, its first read.
    pub source: Trace,
    pub target: Trace,
    pub target_is_undefined: bool,
    /// The index of a result that is not refined.
    pub wrong_result: Option<usize>,
    /// Whether it rests on undef inputs.
    pub needs_undef: bool,
}

#[derive(Debug)]
pub enum Refinement {
    /// With the SMT-LIB text of each query that was unsatisfiable, if that was asked for.
    Holds(Vec<String>),
    Fails(Counterexample),
    Unknown(&'static str),
}

pub const OUT_OF_BUDGET: &str = "the solver ran out of its budget of work or of memory";
pub const UNSETTLED: &str = "the choices of undef and freeze could not be settled";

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
            // A settled read stands for no read of the code, or for one that is required to be well defined.
            let is_read =
                |&index: &usize| self.values[index].inst().is_none_or(|it| (it.op, it.flags) != (Op::Freeze, SETTLED));
            for index in (0..=from.index()).rev().filter(is_read) {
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

/// Why a claim was not proved.
pub enum Stop {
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

impl Checker<'_> {
    fn check(&mut self, scope: Scope, is_one_of_several_lanes: bool) -> Result<(), Stop> {
        let question = self.question;
        if !spend(scope.lanes.len() * question.values.len() * UNITS_PER_VALUE) {
            return Err(Stop::Unknown(OUT_OF_BUDGET));
        }
        let mut claim = Claim::new(question, scope, self.budget, self.queries.is_some())?;
        let choices = &claim.sides().1.choices;
        let is_shared = |choice: &Choice| !question.values[choice.value.index()].is_vector();
        let may_share = || choices.iter().any(is_shared) || (!choices.is_empty() && question.crosses_lanes());
        if is_one_of_several_lanes && may_share() {
            return Err(Stop::Coupled);
        }
        let refuted = self.budget.tactics.settle(&mut claim, self.budget)?;
        if let Some(queries) = &mut self.queries {
            queries.extend(refuted.into_script());
        }
        Ok(())
    }
}
