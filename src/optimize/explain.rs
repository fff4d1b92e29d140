//! Says which rules a rewrite needed, or what kept a fragment from folding.

use super::{Optimizer, Outcome};
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::sample::{Point, Sampler, evaluate};
use crate::saturate::{Stop, Trace};
use crate::smt::{Verdict, prove};

/// More conditions than this bury the one that matters.
const MAX_CONDITIONS_SHOWN: usize = 5;
/// Enough to find where a wrong rule fails, unless it fails so seldom that only the solver can.
const POINTS: usize = 200;

impl Optimizer {
    /// The cost of the best that the rules find, proved or not.
    fn reachable(&self, fragment: &Fragment, trace: &mut Trace) -> (Cost, Stop) {
        let (graph, stop) = self.saturated(fragment, Some(trace));
        let best = self.cheapest(&graph, &[]).map_or_else(|| Rewrite::identity(fragment), |(rewrite, _)| rewrite);
        (Cost::of(fragment, &best, self.model()), stop)
    }

    /// The names of some rules that together give the best result, and of which none can be spared.
    pub(crate) fn rules_used(&self, fragment: &Fragment) -> Vec<&str> {
        let (rules, mut trace) = (&self.rules().0, Trace::default());
        let (goal, _) = self.reachable(fragment, &mut trace);
        let mut alone = Trace { rules_alone: true, ..Trace::default() };
        let rules_alone = self.reachable(fragment, &mut alone).0 <= goal;
        let mut used = if rules_alone { alone.fired } else { trace.fired };
        for index in used.clone().into_iter().rev() {
            let mut trace = Trace {
                only: Some(used.iter().copied().filter(|&other| other != index).collect()),
                rules_alone,

                ..Trace::default()
            };
            if used.contains(&index) && self.reachable(fragment, &mut trace).0 <= goal {
                used = trace.fired;
            }
        }
        used.into_iter().map(|index| &*rules[index].name).collect()
    }

    /// Inputs on which the best that the rules find is another number than the original, in words.
    fn wrong_value(&self, fragment: &Fragment, name: impl Fn(ValueId) -> String) -> Option<String> {
        if fragment.crosses_lanes() {
            return None;
        }
        let (graph, _) = self.saturated(fragment, Some(&mut Trace::default()));
        let rewrite = self.cheapest(&graph, &[])?.0.without_flags(fragment);
        let describe = |point: Point| {
            let run = evaluate(fragment.values.iter().chain(&rewrite.values), &point);
            let (old, new) = (run.get(fragment.roots[0].value)?, run.get(rewrite.results[0])?);
            if old == new || !rewrite.fails_at(fragment, &point) {
                return None;
            }
            let inputs = fragment.cone(fragment.root_values()).iter().filter(|&id| fragment[id].is_input());
            let inputs = inputs.map(|id| Some(format!("{} = {}", name(id), run.get(id)?)));
            Some(format!("gives {new} instead of {old} for {}", inputs.collect::<Option<Vec<_>>>()?.join(", ")))
        };
        let mut sampler = Sampler::new(fragment);
        if let Some(text) = (0..POINTS).find_map(|_| describe(sampler.point())) {
            return Some(text);
        }
        let Verdict::Invalid(found) = prove(fragment, &rewrite, self.tuning.proof) else { return None };
        describe(found?.point()?)
    }

    /// Why `outcome` has no improvement, a sentence for each cause. `name` calls a value by its name.
    pub(crate) fn obstacles(
        &self,
        fragment: &Fragment,
        outcome: &Outcome,
        name: impl Fn(ValueId) -> String,
    ) -> Vec<String> {
        let (mut reasons, mut trace) = (Vec::new(), Trace::default());
        let cost = |fragment: &Fragment| Cost::of(fragment, &Rewrite::identity(fragment), self.model());
        let (best, stop) = self.reachable(fragment, &mut trace);
        if best < cost(fragment)
            && let Some(wrong) = self.wrong_value(fragment, &name)
        {
            let rules = self.rules_used(fragment).join("`, `");
            reasons.push(format!(
                "wrong value: the cheaper form from `{rules}` {wrong}; check the rules with `uncast prove`"
            ));
        } else if outcome.refuted > 0 {
            reasons.push(
                "proof: the cheaper form is poison or undefined where the original is not, or differs under undef"
                    .into(),
            );
        }
        if outcome.unknown > 0 {
            reasons.push("proof: the solver could not decide a cheaper form within its budget".into());
        }
        let mut alone = fragment.clone();
        alone.values.iter_mut().for_each(|value| value.hints.kept = false);
        if alone != *fragment && self.optimize(&alone).is_some() {
            let kept = fragment.cone(fragment.root_values()).iter().filter(|&id| fragment[id].hints.kept);
            let names: Vec<String> = kept.map(name).collect();
            reasons.push(format!("outside use: it would fold if nothing else used {}", names.join(" and ")));
        }
        let gains = |&&waived: &&(usize, usize)| {
            self.reachable(fragment, &mut Trace { waived: Some(waived), ..Trace::default() }).0 < best
        };
        for &(rule, condition) in trace.blocked.iter().filter(gains).take(MAX_CONDITIONS_SHOWN) {
            let rule = &self.rules().0[rule];
            reasons.push(format!(
                "condition: rule `{}` needs `{}`, which is not known to hold",
                rule.name, rule.condition_texts[condition]
            ));
        }
        match stop {
            Stop::Nodes => reasons.push("limit: the e-graph reached its limit of nodes".into()),
            Stop::Iterations => reasons.push("limit: the e-graph reached its limit of iterations".into()),
            Stop::Saturated | Stop::Contradiction => {}
        }
        if best >= cost(fragment) {
            reasons.push(format!(
                "cost: no form that was found costs less than the {} of the original",
                cost(fragment).price
            ));
        }
        reasons
    }
}
