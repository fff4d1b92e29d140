//! Saturates a fragment, and offers what the e-graph holds to the judge, cheapest first.

use super::judge::Judge;
use super::relations::peeled_branch;
use super::retype::retyped;
use super::{Optimizer, Origin, Outcome};
use crate::extract::{Cost, Extractor, turned_back_in_context};
use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId, ValueSet};
use crate::sample::Sampler;
use crate::saturate::{Graph, Id, Limits, Node, Stop, Trace};
use crate::term::Word;

impl Optimizer {
    pub(crate) fn search(&self, fragment: &Fragment) -> Outcome {
        if fragment.region.is_some() {
            return self.search_region(fragment);
        } else if self.limits.iter().any(|limit| limit.rules_out(fragment)) {
            return Outcome::default();
        }
        let mut judge = Judge::new(fragment, self);
        if !fragment.cases.is_empty() {
            peeled_branch(fragment).map(|rewrite| judge.consider(rewrite, Origin::ControlFlow));
        } else if !fragment.phis.is_empty() {
            self.search_phis(fragment, &mut judge);
        } else if fragment.crosses_lanes() {
            self.synthesize_typed(fragment, &mut judge);
        } else if !fragment.dying().is_empty() && !self.is_plainly_best(fragment) {
            let mut graph = Graph::new(fragment, fragment.ids().collect());
            judge.outcome.work += self.saturate(&mut graph, None).1;
            self.offer(&graph, &mut judge, Origin::Rules);
            if let Some(limits) = self.tuning.synthesis {
                for rewrite in crate::lanes::narrowest(fragment, self.idioms()) {
                    judge.consider(rewrite, Origin::Synthesis);
                }
                self.synthesize(&mut graph, &mut judge, limits);
                if fragment.has_floats() {
                    self.synthesize_typed(fragment, &mut judge);
                }
            }
            judge.outcome.work += graph.work();
        }
        judge.outcome
    }

    pub(super) fn saturated<'f>(&self, fragment: &'f Fragment, trace: Option<&mut Trace>) -> (Graph<'f>, Stop) {
        let mut graph = Graph::new(fragment, fragment.ids().collect());
        let (stop, _) = self.saturate(&mut graph, trace);
        (graph, stop)
    }

    /// Returns why it stopped, and the work done in other e-graphs than this one.
    pub(super) fn saturate(&self, graph: &mut Graph, mut trace: Option<&mut Trace>) -> (Stop, u64) {
        let (fragment, mut limits) = (graph.fragment, self.tuning.egraph);
        if !trace.as_ref().is_some_and(|trace| trace.rules_alone) {
            graph.drop_unread_bits();
        }
        let work = self.search_arms(graph, trace.as_deref_mut());
        if fragment.alive().iter().any(|id| fragment[id].inst().is_some()) {
            let Limits { iterations, nodes } = self.tuning.egraph_beside_kept;
            limits = Limits { iterations, nodes: limits.nodes.min(nodes * (2 + fragment.dying().len())) };
        }
        (graph.saturate(self.matcher(), limits, trace), work)
    }

    /// Offers the cheapest term of the e-graph to the judge. If that is refuted or refused, its outermost new node is
    /// banned and the next cheapest is offered. So is a node that InstCombine would expand where it stands.
    pub(super) fn offer(&self, graph: &Graph, judge: &mut Judge, origin: Origin) {
        let mut banned = Vec::new();
        for _ in 0..self.tuning.attempts {
            let Some((rewrite, nodes)) = self.cheapest(graph, &banned) else { return };
            let new = (graph.fragment.values.len()..).map(ValueId::new).zip(&rewrite.values);
            let mut instructions = new.filter(|(_, value)| value.inst().is_some());
            let expanded = instructions.position(|(id, _)| turned_back_in_context(graph.fragment, &rewrite, id));
            let rewrite = retyped(graph.fragment, rewrite);
            let is_cheaper = Cost::of(graph.fragment, &rewrite, self.model()) < judge.best();
            let is_settled = !is_cheaper || judge.consider(rewrite, origin) || judge.outcome.unknown > 0;
            let culprit = expanded.map(|at| &nodes[at]).or(nodes.last().filter(|_| !is_settled));
            let Some(&culprit) = culprit else { return };
            banned.push(culprit);
        }
    }

    /// The best rewrite that uses no `banned` node, and its new nodes.
    pub(super) fn cheapest(&self, graph: &Graph, banned: &[Node]) -> Option<(Rewrite, Vec<Node>)> {
        let fragment = graph.fragment;
        if graph.is_contradictory() {
            return Some((zeros(fragment), Vec::new()));
        }
        let roots: Vec<Id> = fragment.root_values().map(|root| graph.class(root)).collect();
        let extract = |free| Extractor::new(graph, self.model(), free, ValueSet::default(), banned).rewrite(&roots);
        // Choosing for one class at a time cannot see that a shared value is paid for by its other users.
        let second = Some(shared(fragment)).filter(|shared| !shared.is_empty());
        let candidates = [Some(fragment.alive()), second.map(|shared| shared | fragment.alive())];
        candidates
            .into_iter()
            .flatten()
            .filter_map(extract)
            .min_by_key(|(rewrite, _)| Cost::of(fragment, rewrite, self.model()))
    }

    /// Whether the search can be skipped. If only one instruction can die, and no other instruction would win a tie
    /// with it, then only a constant or another value of the fragment is cheaper. A few runs usually rule those out.
    fn is_plainly_best(&self, fragment: &Fragment) -> bool {
        let cost = Cost::of(fragment, &Rewrite::identity(fragment), self.model());
        let has_tie = self.breaks_ties && (cost.casts, cost.bits) != (0, 0);
        fragment.is_plain()
            && fragment.lanes() == 1
            && (cost.price, cost.instructions) == (1, 1)
            && !has_tie
            && is_needed(fragment)
    }
}

/// Whether a few runs show that the root is no constant, and no other value of the fragment.
fn is_needed(fragment: &Fragment) -> bool {
    const RUNS: usize = 12;
    let root = &fragment.roots[0];
    let is_rival = |&id: &ValueId| id != root.value && fragment[id].width() == fragment[root.value].width();
    let (mut rivals, mut sampler): (Vec<ValueId>, _) =
        (fragment.ids().filter(is_rival).collect(), Sampler::new(fragment));
    let (mut first, mut varies) = (None, false);
    (0..RUNS).any(|_| {
        let (_, run) = sampler.steered();
        if let Some(result) = run.get(root.value).filter(|_| run.reaches(fragment, root)) {
            rivals.retain(|&rival| run.total(rival) == result);
            varies |= *first.get_or_insert(result) != result;
        }
        varies && rivals.is_empty()
    })
}

/// The dying values with several uses.
fn shared(fragment: &Fragment) -> ValueSet {
    let (dying, mut once, mut twice) = (fragment.dying(), ValueSet::default(), ValueSet::default());
    for &operand in dying.iter().flat_map(|id| fragment[id].operands()) {
        if once.contains(operand) { &mut twice } else { &mut once }.insert(operand);
    }
    twice & dying
}

/// Any value will do for a root that is always poison or never reached.
fn zeros(fragment: &Fragment) -> Rewrite {
    let mut rewrite = Rewrite::default();
    for root in fragment.root_values() {
        let zero = rewrite.push(fragment, Value::constant(fragment[root].ty, [Lane::Int(Word::ZERO)]));
        rewrite.results.push(zero);
    }
    rewrite
}
