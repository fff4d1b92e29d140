//! Makes a query more general, so that one answer serves many. Trusted.
//!
//! Putting unknowns in the place of terms, under premises that those terms satisfy, can only add
//! solutions. If the general query has none, neither has the original.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::abstraction::abstract_arithmetic;
use super::dag::{Dag, Node, Structure, Term};
use super::narrow;
use super::solver::{Answer, Budget, is_quickly_unsat, solve};
use crate::term::{Algebra, Basic, Concrete, Int, MAX_WIDTH, Word};

/// A large program has a few thousand distinct queries. Past this all are forgotten.
const MAX_REMEMBERED: usize = 50_000;
/// Each pair of constants gets premises.
const MAX_CONSTANTS: usize = 8;
/// A query is tried for all constants once it has come with so many.
const PATIENCE: u32 = 2;

/// A query with its terms numbered by their structure alone.
#[derive(Clone)]
pub struct Query {
    dag: Dag,
    assertions: Vec<Term>,
}

/// Whether a query is unsatisfiable, if the budget was enough to tell. `Err` counts the times it was not tried.
type Memory = FxHashMap<(Structure, (u32, u64, bool), u32), Result<Option<bool>, u32>>;

fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);
    let mut memory = MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    if memory.len() > MAX_REMEMBERED {
        memory.clear();
    }
    memory
}

impl Query {
    /// Each term for which `is_cut` holds becomes an unknown. With each, the term that it stands for.
    pub(super) fn cut(from: &Dag, assertions: &[Term], is_cut: impl Fn(Term) -> bool) -> (Query, Vec<(Term, Term)>) {
        let (mut dag, mut moved, mut unknowns) = (Dag::default(), vec![None; from.len()], Vec::new());
        let mut pending: Vec<Term> = assertions.iter().rev().copied().collect();
        while let Some(&term) = pending.last() {
            let is_unknown = is_cut(term) || matches!(from.node(term), Node::Variable(_));
            let missing = from.node(term).operands().into_iter().find(|operand| moved[operand.index()].is_none());
            if let Some(operand) = missing.filter(|_| !is_unknown) {
                pending.push(operand);
                continue;
            } else if moved[term.index()].is_none() {
                let new = match is_unknown {
                    true => dag.fresh("v", from.width(term)),
                    false => narrow::copy(&mut dag, from.node(term), from.width(term), |operand| {
                        moved[operand.index()].expect("operands come first")
                    }),
                };
                if is_unknown {
                    unknowns.push((new, term));
                }
                moved[term.index()] = Some(new);
            }
            pending.pop();
        }
        (Query { dag, assertions: assertions.iter().filter_map(|term| moved[term.index()]).collect() }, unknowns)
    }

    pub(super) fn new(dag: &Dag, assertions: &[Term]) -> Query {
        Query::cut(dag, assertions, |_| false).0
    }

    pub fn dag(&self) -> &Dag {
        &self.dag
    }

    pub fn assertions(&self) -> &[Term] {
        &self.assertions
    }

    /// Each term that `is_cut` picks becomes an unknown.
    pub fn without(&self, is_cut: impl Fn(Term) -> bool) -> Query {
        Query::cut(&self.dag, &self.assertions, is_cut).0
    }

    /// Products and quotients become unknowns that obey a few laws. `None` if there are none, or too many.
    pub fn with_abstract_arithmetic(&mut self) -> Option<Query> {
        abstract_arithmetic(&mut self.dag, &self.assertions, &[]).map(|weaker| Query::new(&self.dag, &weaker))
    }

    /// Constants become unknowns that are extensions or truncations of each other just as they were.
    fn with_any_constants(&self) -> Option<Query> {
        let terms = self.dag.reachable(&self.assertions);
        let mut is_open: Vec<bool> = vec![false; self.dag.len()];
        for &term in &terms {
            is_open[term.index()] = self
                .dag
                .constant(term)
                .is_some_and(|n| n.width <= MAX_WIDTH && n.word > Word::ONE && n.extended() != Word::MAX);
            if let Node::Basic(Basic::Mul | Basic::UDiv | Basic::URem | Basic::Shl | Basic::LShr | Basic::AShr, _, by) =
                self.dag.node(term)
            {
                is_open[by.index()] = false;
            }
        }
        let (Query { mut dag, mut assertions }, unknowns) =
            Query::cut(&self.dag, &self.assertions, |term| is_open[term.index()]);
        let constants: Vec<(Term, Int)> =
            unknowns.into_iter().filter_map(|(new, old)| Some((new, self.dag.constant(old)?))).collect();
        if !(1..=MAX_CONSTANTS).contains(&constants.len()) || dag.has_floats(&assertions) {
            return None;
        }
        for (&(a, from), &(b, to)) in constants.iter().flat_map(|a| constants.iter().map(move |b| (a, b))) {
            for signed in
                [false, true].into_iter().filter(|&signed| a != b && Concrete.resize(from, to.width, signed) == to)
            {
                let resized = dag.resize(a, to.width, signed);
                assertions.push(dag.eq(resized, b));
            }
        }
        Some(Query { dag, assertions })
    }

    fn has_random_solution(&self, budget: Budget) -> bool {
        budget.tactics.guess(&self.dag, &self.assertions, &[]).is_some()
    }

    /// Calls `decide` at most once, and only once the question has come `patience` times before.
    fn remembered(&self, budget: Budget, patience: u32, decide: impl FnOnce() -> Option<bool>) -> Option<bool> {
        let key = (self.dag.structure(&self.assertions), (budget.units, budget.gates, budget.is_repeat), patience);
        match memory().entry(key.clone()).or_insert(Err(0)) {
            Ok(answer) => return *answer,
            Err(times) if *times < patience => {
                *times += 1;
                return None;
            }
            Err(_) => {}
        }
        let answer = decide();
        memory().insert(key, Ok(answer));
        answer
    }

    /// Whether the query is unsatisfiable, if a context of its own can tell within the budget.
    pub(super) fn is_unsat_alone(&self, budget: Budget) -> Option<bool> {
        match solve(&self.dag, &self.assertions, &[], budget) {
            Answer::Unknown => None,
            answer => Some(answer == Answer::Unsat),
        }
    }

    /// The same answer, by cheaper means where they give one.
    pub(super) fn is_unsat(&self, budget: Budget) -> Option<bool> {
        let quickly = |query: &Query, budget| is_quickly_unsat(&query.dag, &query.assertions, budget);
        let first = Budget { is_repeat: false, ..budget };
        let holds = |general: Query| general.remembered(first, PATIENCE, || quickly(&general, first)) == Some(true);
        self.remembered(budget, 0, || {
            if self.has_random_solution(budget) {
                Some(false)
            } else if self.with_any_constants().is_some_and(holds) {
                Some(true)
            } else {
                quickly(self, budget).or_else(|| self.is_unsat_alone(budget))
            }
        })
    }
}

#[cfg(test)]
mod tests;
