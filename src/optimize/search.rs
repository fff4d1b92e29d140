//! Saturates a fragment, and offers what the e-graph holds to the judge, cheapest first.

use super::judge::Judge;
use super::{Effort, Optimizer, Origin, Outcome};
use crate::extract::{Cost, CostModel, Extractor};
use crate::fragment::{Fragment, Lane, Rewrite, Sampler, Value, ValueId, ValueSet};
use crate::saturate::{Graph, Id, Limits, Node, Stop, Trace};
use crate::term::Word;

/// How often a term that failed is set aside for the next best.
const MAX_BANS: usize = 3;
/// Twice as many find a hundredth more.
const NODES_PER_INSTRUCTION: usize = 10;
/// More find next to nothing.
const ITERATIONS_BESIDE_KEPT: u32 = 4;
/// Beside so many instructions that stay, further iterations would take an eighth of a run for one rewrite in thirty.
const CROWD: usize = 3;
const ITERATIONS_IN_CROWD: u32 = 2;

impl Optimizer {
    pub(crate) fn search(&self, fragment: &Fragment) -> Outcome {
        let mut judge = Judge::new(fragment, self);
        if !fragment.dying().is_empty() && !is_plainly_best(fragment, self.model(), self.breaks_ties) {
            let (mut graph, _) = self.saturated(fragment, None);
            self.offer(&graph, &mut judge, Origin::Rules);
            if self.effort == Effort::Full {
                self.synthesize(&mut graph, &mut judge);
            }
        }
        judge.outcome
    }

    pub(super) fn saturated<'f>(&self, fragment: &'f Fragment, mut trace: Option<&mut Trace>) -> (Graph<'f>, Stop) {
        let mut graph = Graph::new(fragment, fragment.ids().collect());
        if !trace.as_ref().is_some_and(|trace| trace.rules_alone) {
            graph.drop_unread_bits();
        }
        self.search_arms(&mut graph, trace.as_deref_mut());
        let stop = graph.saturate(self.matcher(), self.limits_for(fragment), trace);
        (graph, stop)
    }

    /// Code that stays anyway fills the e-graph without any gain, so at fast effort the room follows what can die.
    fn limits_for(&self, fragment: &Fragment) -> Limits {
        if self.effort != Effort::Fast {
            return self.limits;
        }
        let has_kept = fragment.values.iter().any(|value| value.kept);
        let is_crowded = fragment.alive().iter().filter(|&id| fragment[id].inst().is_some()).count() >= CROWD;
        if !(has_kept || is_crowded) {
            return self.limits;
        }
        let room = if has_kept { NODES_PER_INSTRUCTION * (2 + fragment.dying().len()) } else { usize::MAX };
        let iterations = if is_crowded { ITERATIONS_IN_CROWD } else { ITERATIONS_BESIDE_KEPT };
        Limits { nodes: self.limits.nodes.min(room), iterations: self.limits.iterations.min(iterations) }
    }

    pub(super) fn offer(&self, graph: &Graph, judge: &mut Judge, origin: Origin) {
        let mut banned = Vec::new();
        for _ in 0..=MAX_BANS {
            let Some((rewrite, nodes)) = self.cheapest(graph, &banned) else { return };
            let is_settled =
                !judge.is_cheaper(&rewrite) || (judge.would_gain(&rewrite) && judge.consider(rewrite, origin));
            if is_settled || judge.outcome.unknown > 0 {
                return;
            }
            let Some(&last) = nodes.last() else { return };
            banned.push(last);
        }
    }

    /// The best rewrite that uses no `banned` node, and its new nodes.
    pub(super) fn cheapest(&self, graph: &Graph, banned: &[Node]) -> Option<(Rewrite, Vec<Node>)> {
        let fragment = graph.fragment;
        if graph.is_contradictory() {
            return Some((zeros(fragment), Vec::new()));
        }
        let roots: Vec<Id> = fragment.root_values().map(|root| graph.class(root)).collect();
        let extract = |free| Extractor::new(graph, self.model(), free, banned).rewrite(&roots);
        // Choosing for one class at a time cannot see that a shared value is paid for by its other users.
        let second = Some(shared(fragment)).filter(|shared| !shared.is_empty());
        let candidates = [Some(fragment.alive()), second.map(|shared| shared | fragment.alive())];
        candidates
            .into_iter()
            .flatten()
            .filter_map(extract)
            .min_by_key(|(rewrite, _)| Cost::of(fragment, rewrite, self.model()))
    }
}

/// Unless it is a cast that another instruction may replace, a lone instruction can only give way to a constant
/// or to a value at hand, and a few runs usually show that it is neither.
fn is_plainly_best(fragment: &Fragment, model: &dyn CostModel, breaks_ties: bool) -> bool {
    const RUNS: usize = 12;
    let cost = Cost::of(fragment, &Rewrite::identity(fragment), model);
    let casts = if breaks_ties && !fragment.values.iter().any(|value| value.free) { cost.casts } else { 0 };
    let ([root], (1, 1, 0), 1) = (&fragment.roots[..], (cost.price, cost.instructions, casts), fragment.lanes()) else {
        return false;
    };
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
