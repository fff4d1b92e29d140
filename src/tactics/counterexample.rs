//! Reads a counterexample from a solution of a query.

use std::collections::BTreeMap;

use crate::fragment::{Def, Lane};
use crate::sample::Point;
use crate::smt::{Counterexample, Dag, Encoded, Question, Scope, Term, UndefModel, input_terms};
use crate::term::{Algebra, Int};

impl Counterexample {
    /// The terms whose values [`Counterexample::new`] needs. The three unknowns of each input come first.
    pub(super) fn terms(
        dag: &mut Dag,
        question: &Question,
        scope: Scope,
        source: &Encoded,
        target: &Encoded,
    ) -> Vec<Term> {
        let mut terms = Vec::new();
        for (id, lane) in question.input_lanes(scope.lanes) {
            terms.extend(input_terms(dag, id, question.values[id.index()].width(), lane));
        }
        terms.extend(source.seen.iter().chain(&target.seen).flat_map(|(.., read)| [read.value, read.poison]));
        terms.push(target.undefined);
        for (expected, actual) in source.results.iter().zip(&target.results) {
            let differs = dag.ne(expected.value, actual.value);
            terms.extend([expected.poison, dag.or(differs, actual.poison)]);
        }
        terms
    }

    pub(super) fn new(
        question: &Question,
        scope: Scope,
        source: &Encoded,
        target: &Encoded,
        numbers: &[Int],
    ) -> Counterexample {
        let mut numbers = numbers.iter();
        let mut next = || *numbers.next().expect("a number for each term");
        let mut found = Counterexample { needs_undef: scope.undef_inputs, ..Counterexample::default() };
        let varies = question.varying(scope.undef_inputs);
        for (id, lane) in question.input_lanes(scope.lanes) {
            let (number, poison, undef) = (next(), next().is_true(), next().is_true());
            let may_be_poison = matches!(question.values[id.index()].def, Def::Input { may_be_poison: true, .. });
            let shown = if poison && may_be_poison {
                Lane::Poison
            } else if varies[id.index()] && (undef || question.undef == UndefModel::Partial) {
                Lane::Undef
            } else {
                Lane::Int(number.word)
            };
            found.inputs.entry(id).or_default().insert(lane, shown);
        }
        for (side, trace) in [(source, &mut found.source), (target, &mut found.target)] {
            for &(id, lane, _) in &side.seen {
                let (number, poison) = (next(), next().is_true());
                trace.entry(id).or_default().insert(lane, if poison { Lane::Poison } else { Lane::Int(number.word) });
            }
        }
        found.target_is_undefined = next().is_true();
        let wrong = (0..source.results.len()).find(|_| {
            let (was_poison, differs) = (next().is_true(), next().is_true());
            differs && !was_poison
        });
        found.wrong_result = wrong.map(|index| index % question.source.results.len());
        found
    }

    /// The same inputs for the evaluator, which knows no undef.
    pub fn point(&self) -> Option<Point> {
        let number = |lanes: &BTreeMap<usize, Lane>| match lanes.values().next() {
            Some(&Lane::Int(word)) => Some(word),
            _ => None,
        };
        let lane = self.source.values().chain(self.target.values()).flat_map(|lanes| lanes.keys()).max();
        (!self.needs_undef)
            .then(|| Point { lane: lane.map_or(0, |&lane| lane), inputs: self.inputs.values().map(number).collect() })
    }
}
