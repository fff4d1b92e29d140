//! The steps from which the proof of a refinement is made. Trusted.
//!
//! A counterexample is a set of inputs and of the target's choices (reads of undef, frozen poison) that no choices of
//! the source can match. So it is a mismatch with every run of the source, and if a few runs leave no such mismatch,
//! there is none. Which runs and which steps to try is up to [`Tactics`], which can only fail to find a proof.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dag::{Dag, Term};
use super::encode::{Choice, Encoded, Question, Scope, UndefModel, input_terms};
use super::normal;
use super::query::Query;
use super::refine::Stop;
use super::script::script_of_small_trees;
use super::solver::Budget;
use crate::fragment::ValueId;
use crate::term::{Algebra, Int};

const TOO_MANY_READS: &str = "undef is read along too many paths";

/// The search for a proof. It is not trusted.
pub trait Tactics: Sync + std::fmt::Debug {
    /// Proves the claim, or says why not.
    fn settle(&self, claim: &mut Claim, budget: Budget) -> Result<Refuted, Stop>;
    /// The values of `wanted` in a solution of the assertions, if one is easy to find. That only ever ends an attempt.
    fn guess(&self, dag: &Dag, assertions: &[Term], wanted: &[Term]) -> Option<Vec<Int>>;
    /// Learns of each query that the normal forms refute, so that a solver can check them later.
    fn record(&self, dag: &Dag, assertions: &[Term]);
}

/// Shows that a claim has no counterexample. Only a step of [`Claim`] can make one.
pub struct Refuted(Option<String>);

impl Refuted {
    /// The unsatisfiable query, if it was to be kept.
    pub(super) fn into_script(self) -> Option<String> {
        self.0
    }
}

/// Why the solver did not refute a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unrefuted {
    Satisfiable,
    OutOfBudget,
}

/// The source with a term for each of its choices.
pub struct SourceRun {
    encoded: Encoded,
    /// The target does something that this run does not.
    difference: Term,
    /// The same, and the run is defined.
    mismatch: Term,
}

impl SourceRun {
    pub fn encoded(&self) -> &Encoded {
        &self.encoded
    }
}

/// That the target refines the source in some lanes.
pub struct Claim<'a> {
    question: &'a Question<'a>,
    scope: Scope<'a>,
    budget: Budget,
    keeps_query: bool,
    dag: Dag,
    /// Each with an unknown for each of its choices.
    source: Encoded,
    target: Encoded,
    premises: Vec<Term>,
    /// What the target reads of each lane of an undef value.
    reads: FxHashMap<(ValueId, usize), FxHashSet<Term>>,
}

impl<'a> Claim<'a> {
    pub(super) fn new(
        question: &'a Question,
        scope: Scope<'a>,
        budget: Budget,
        keeps_query: bool,
    ) -> Result<Claim<'a>, Stop> {
        let mut dag = Dag::default();
        let mut encode = |side| question.encode(&mut dag, side, scope, None).ok_or(Stop::Unknown(TOO_MANY_READS));
        let (target, source) = (encode(&question.target)?, encode(&question.source)?);
        let premises = question.premises(&mut dag, scope.lanes);
        let mut reads = FxHashMap::<_, FxHashSet<Term>>::default();
        for read in &target.choices {
            reads.entry((read.value, read.lane)).or_default().insert(read.term);
        }
        Ok(Claim { question, scope, budget, keeps_query, dag, source, target, premises, reads })
    }

    pub fn question(&self) -> (&'a Question<'a>, Scope<'a>) {
        (self.question, self.scope)
    }

    /// The terms, the source and the target.
    pub fn sides(&mut self) -> (&mut Dag, &Encoded, &Encoded) {
        (&mut self.dag, &self.source, &self.target)
    }

    /// The run of the source whose choices take these terms in turn.
    pub fn run(&mut self, chosen: &[Term]) -> Result<SourceRun, Stop> {
        // An input that is only partly undef is known to have no values but those that the target read, or one if it
        // read none. Every other choice is free.
        let is_allowed = |(choice, term): (&Choice, &Term)| {
            let value = &self.question.values[choice.value.index()];
            match self.reads.get(&(choice.value, choice.lane)) {
                _ if self.question.undef == UndefModel::Whole || !value.is_input() => true,
                Some(reads) => reads.contains(term),
                None => *term == input_terms(&mut self.dag, choice.value, value.width(), choice.lane)[0],
            }
        };
        if !self.source.choices.iter().zip(chosen).all(is_allowed) {
            return Err(Stop::Unknown("an undef input was given a value that it may not have"));
        }
        let (question, dag) = (self.question, &mut self.dag);
        let encoded =
            question.encode(dag, &question.source, self.scope, Some(chosen)).ok_or(Stop::Unknown(TOO_MANY_READS))?;
        let (difference, defined) = (encoded.difference(dag, &self.target), dag.not(encoded.undefined));
        Ok(SourceRun { mismatch: dag.and(defined, difference), difference, encoded })
    }

    /// What every counterexample satisfies.
    pub fn assertions(&self, runs: &[SourceRun]) -> Vec<Term> {
        self.premises.iter().copied().chain(runs.iter().map(|run| run.mismatch)).collect()
    }

    /// The same as a query for the solver.
    pub fn query(&self, runs: &[SourceRun]) -> Query {
        Query::new(&self.dag, &self.assertions(runs))
    }

    /// A weaker query that assumes as little as it can, and has an unknown for each term that `is_cut` picks.
    pub fn query_of_results(&self, runs: &[SourceRun], is_cut: impl Fn(&Dag, Term) -> bool) -> Query {
        let may_be_undefined = self.dag.constant(self.target.undefined).is_none();
        let assertion = |run: &SourceRun| if may_be_undefined { run.mismatch } else { run.difference };
        Query::cut(&self.dag, &runs.iter().map(assertion).collect::<Vec<_>>(), |term| is_cut(&self.dag, term)).0
    }

    pub fn by_normal_forms(&self, runs: &[SourceRun]) -> Option<Refuted> {
        let assertions = self.assertions(runs);
        normal::is_unsat(&self.dag, &assertions, self.budget).then(|| self.refuted(&self.dag, &assertions))
    }

    pub fn by_solver(&self, query: &Query) -> Result<Refuted, Unrefuted> {
        // A query that is kept must be the very one that Z3 refuted.
        let is_unsat = if self.keeps_query { query.is_unsat_alone(self.budget) } else { query.is_unsat(self.budget) };
        match is_unsat {
            Some(true) => Ok(self.refuted(query.dag(), query.assertions())),
            Some(false) => Err(Unrefuted::Satisfiable),
            None => Err(Unrefuted::OutOfBudget),
        }
    }

    fn refuted(&self, dag: &Dag, assertions: &[Term]) -> Refuted {
        Refuted(self.keeps_query.then(|| script_of_small_trees(dag, assertions)))
    }
}

impl Encoded {
    /// The target does something that this run of the source does not.
    pub fn difference(&self, dag: &mut Dag, target: &Encoded) -> Term {
        let mut wrong = target.undefined;
        for (expected, actual) in self.results.iter().zip(&target.results) {
            let (differs, defined) = (dag.ne(expected.value, actual.value), dag.not(expected.poison));
            let differs = dag.or(differs, actual.poison);
            let differs = dag.and(defined, differs);
            wrong = dag.or(wrong, differs);
        }
        wrong
    }
}
