//! Runs synthesis on a fragment and on its cuts, and feeds each proved find back into the e-graph.

use super::effort::Synthesis;
use super::judge::Judge;
use super::{Optimizer, Origin};
use crate::extract::Extractor;
use crate::fragment::{Fragment, Rewrite, ValueSet};
use crate::sample::Sampler;
use crate::saturate::{Graph, Id};
use crate::synth::{MAX_BATCH_WIDTH, MAX_NEW, Reply, Vectors, synthesize};

impl Optimizer {
    pub(super) fn synthesize(&self, graph: &mut Graph, judge: &mut Judge, limits: Synthesis) {
        let fragment = graph.fragment;
        let ([root], false) = (&fragment.roots[..], graph.is_contradictory()) else { return };
        let mut is_fed = self.synthesize_root(graph, fragment, judge, limits);
        if judge.best().instructions as usize > MAX_NEW && judge.outcome.unknown == 0 {
            let cuts = fragment
                .ids()
                .rev()
                .filter(|&id| id != root.value && fragment.dying().contains(id))
                .map(|id| fragment.cut(id));
            let has_cast = |inner: &Fragment| inner.cone(inner.root_values()).iter().any(|id| inner[id].is_cast());
            for inner in cuts.filter(|inner| inner.dying().len() > 1 && has_cast(inner)).take(limits.inner_values) {
                let mut own = Judge::new(&inner, self);
                is_fed |= self.synthesize_root(graph, &inner, &mut own, limits);
                judge.outcome.work += own.outcome.work;
            }
        }
        if is_fed {
            graph.saturate(self.matcher(), self.tuning.egraph.with_room(graph.size()), None);
            self.offer(graph, judge, Origin::Synthesis);
        }
    }

    /// The cheapest terms of the e-graph's small classes, as values beside the fragment's.
    fn library(&self, graph: &Graph, limits: Synthesis) -> Rewrite {
        let extractor = Extractor::new(graph, self.model(), graph.fragment.alive(), ValueSet::default(), &[]);
        let old: Vec<Id> = graph.values().map(|(_, class)| class).collect();
        let is_small = |class: &Id| {
            extractor.instructions(*class).is_some_and(|count| (1..=limits.class_instructions).contains(&count))
        };
        let classes: Vec<Id> =
            graph.classes().filter(|class| !old.contains(class) && is_small(class)).take(limits.classes).collect();
        let library = extractor.rewrite(&classes).map(|(rewrite, _)| rewrite).unwrap_or_default();
        library.without_flags(graph.fragment)
    }

    /// `fragment` is that of the graph, or a cut of it. Returns whether something was found.
    fn synthesize_root(&self, graph: &mut Graph, fragment: &Fragment, judge: &mut Judge, limits: Synthesis) -> bool {
        let (root, before) = (fragment.roots[0].value, judge.best());
        // Where some instruction costs more than one, as many instructions can be cheaper.
        let bound = |judge: &Judge| {
            (judge.best().instructions + u32::from(judge.best().price > judge.best().instructions)).checked_sub(1)
        };
        let has_floats = fragment.cone([root]).iter().any(|id| fragment[id].ty.is_float());
        if bound(judge).is_none() || has_floats || fragment[root].width() > MAX_BATCH_WIDTH {
            return false;
        }
        let library = if bound(judge) > Some(1) { self.library(graph, limits) } else { Rewrite::default() };
        let mut vectors = Vectors::new(fragment, Sampler::new(fragment).within(|id| graph.facts(graph.class(id))));
        let (mut guesses, mut rejected) = (0, Vec::new());
        for _ in 0..limits.restarts {
            let (Some(most), mut wrong) = (bound(judge), None) else { break };
            let mut offer = |rewrite: Rewrite| {
                if !judge.is_gain(&rewrite) || rejected.contains(&rewrite) {
                    return Reply::Next;
                } else if let Some(point) = vectors.refuting(&rewrite) {
                    wrong = Some(point);
                    return Reply::Stop;
                }
                guesses += 1;
                if judge.consider(rewrite.clone(), Origin::Synthesis) {
                    return bound(judge).map_or(Reply::Stop, |most| Reply::Within(most as usize));
                } else if guesses >= limits.guesses || judge.outcome.unknown > 0 {
                    return Reply::Stop;
                }
                wrong = vectors.refuting_among(&rewrite, &judge.points);
                rejected.push(rewrite);
                if wrong.is_some() { Reply::Stop } else { Reply::Next }
            };
            let work = synthesize(fragment, &library, &vectors, most as usize, &mut offer);
            judge.outcome.work += work;
            let Some(point) = wrong else { break };
            vectors.learn(point);
        }
        judge.outcome.work += vectors.work();
        let Some(found) = judge.outcome.improvement.as_ref().filter(|found| found.after < before) else { return false };
        let class = graph.insert(found.proved.rewrite())[0];
        graph.equate(graph.class(root), class);
        true
    }
}
