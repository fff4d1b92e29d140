//! Applies the rules until nothing is new or a limit is reached. No limit is a time.

use egg::Id;
use rustc_hash::FxHashSet;

use super::instantiate::Match;
use super::matcher::{CONSTANT, Class, bit};
use super::{Graph, Matcher, Node};
use crate::fragment::{ValueId, ValueSet};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub iterations: u32,
    /// Past this only rules that shrink a term are applied, and past twice this none.
    pub nodes: usize,
}

impl Limits {
    /// The same room again for a graph that already has `nodes`.
    pub fn with_room(self, nodes: usize) -> Limits {
        Limits { nodes: nodes + self.nodes / 2, ..self }
    }
}

/// A class that contains its own user matches in very many ways.
const MATCHES_PER_NODE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Saturated,
    Contradiction,
    Iterations,
    Nodes,
}

/// What the rules did, by their indices.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// If set, no others are applied.
    pub only: Option<Vec<usize>>,
    /// Leaves unread bits to the rules, which have names.
    pub rules_alone: bool,
    /// A rule and the index of a condition that is taken to hold, to see what would come of it.
    pub waived: Option<(usize, usize)>,
    /// In the order of their first effect.
    pub fired: Vec<usize>,
    /// A rule that matched, and the index of a condition that was not known to hold.
    pub blocked: Vec<(usize, usize)>,
}

fn note<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Graph<'_> {
    /// Stops early once the roots cost next to nothing.
    pub fn saturate(&mut self, matcher: &Matcher, limits: Limits, trace: Option<&mut Trace>) -> Stop {
        let (fragment, alive, mut is_nearly_settled) = (self.fragment, self.fragment.alive(), false);
        self.saturate_until(matcher, limits, trace, &mut |graph| match fragment
            .root_values()
            .map(|root| graph.steps_from_free(root, alive))
            .max()
        {
            Some(0) => true,
            Some(1) if fragment.dying().len() > 1 => std::mem::replace(&mut is_nearly_settled, true),
            _ => false,
        })
    }

    pub fn saturate_until(
        &mut self,
        matcher: &Matcher,
        limits: Limits,
        mut trace: Option<&mut Trace>,
        is_settled: &mut dyn FnMut(&Graph) -> bool,
    ) -> Stop {
        let mut seen = FxHashSet::default();
        self.rebuild();
        for _ in 0..limits.iterations {
            if self.is_contradictory() {
                return Stop::Contradiction;
            }
            let is_full = self.size() > limits.nodes;
            let mut matches = self.matches(matcher, limits, &mut seen, trace.as_deref_mut());
            matches.sort_by_key(|found| !found.compiled.shrinks);
            self.egraph.analysis.iteration += 1;
            let mut changed = false;
            for found in matches {
                if self.size() <= limits.nodes << u8::from(found.compiled.shrinks) && found.apply(self) {
                    changed = true;
                    trace.iter_mut().for_each(|trace| note(&mut trace.fired, found.compiled.index));
                }
            }
            self.rebuild();
            if !changed || is_settled(self) || self.size() > 2 * limits.nodes {
                return if is_full { Stop::Nodes } else { Stop::Saturated };
            }
        }
        Stop::Iterations
    }

    /// 0 if the value costs nothing, 1 if one instruction gives it, and otherwise 2. One more iteration
    /// after that finds nearly all that more would.
    fn steps_from_free(&self, id: ValueId, alive: ValueSet) -> u32 {
        let is_free = |class: Id| {
            self.lanes(class).is_some() || self.values().any(|(id, other)| other == class && alive.contains(id))
        };
        let is_one_step = |node: &Node| node.args().iter().all(|&arg| is_free(arg));
        if is_free(self.class(id)) { 0 } else { 2 - u32::from(self.nodes(self.class(id)).iter().any(is_one_step)) }
    }

    fn matches<'m>(
        &self,
        matcher: &'m Matcher,
        limits: Limits,
        seen: &mut FxHashSet<(Id, Node)>,
        mut trace: Option<&mut Trace>,
    ) -> Vec<Match<'m>> {
        let (mut nodes, mut spans) = (Vec::with_capacity(self.size()), Vec::new());
        for id in self.classes() {
            let (class, start) = (&self.egraph[id], nodes.len());
            if class.data.constant.is_none() {
                // A node that uses its own class, such as `x & x` in `x`, leads nowhere new.
                let useful = class.nodes.iter().filter(|node| !node.args().contains(&id));
                nodes.extend(useful.map(|&node| (node, seen.insert((id, node)))));
            }
            spans.push((id, &class.data, start..nodes.len()));
        }
        let (mut classes, knowledge) = (vec![Class::default(); self.size()], &self.egraph.analysis);
        for (id, data, span) in spans {
            let (nodes, lanes) = (&nodes[span], data.constant.map(|index| &knowledge.constants[index as usize]));
            let ops = nodes.iter().filter_map(|(node, _)| node.op()).fold(0, |holds, op| holds | bit(op));
            classes[usize::from(id)] = Class {
                nodes,
                holds: if lanes.is_some() { CONSTANT } else { ops },
                width: data.facts.width,
                splat: lanes.filter(|lanes| lanes.len() == 1).map(|lanes| &lanes[0]),
                has_new_facts: data.changed == knowledge.iteration,
            };
        }
        let (mut matches, mut tried, is_full) = (Vec::new(), 0, self.size() > limits.nodes);
        matcher.search(&classes, |compiled, slots, widths| {
            let found = Match { compiled, slots: slots.into(), widths: widths.into() };
            let is_disabled = trace
                .as_ref()
                .and_then(|trace| trace.only.as_ref())
                .is_some_and(|only| !only.contains(&compiled.index));
            let waived = trace.as_ref().and_then(|trace| trace.waived).filter(|waived| waived.0 == compiled.index);
            if (compiled.shrinks || !is_full) && !is_disabled && found.fits(self) {
                match found.unmet(self, waived.map(|waived| waived.1)) {
                    None => matches.push(found),
                    Some(condition) => {
                        trace.iter_mut().for_each(|trace| note(&mut trace.blocked, (compiled.index, condition)))
                    }
                }
            }
            tried += 1;
            tried < MATCHES_PER_NODE * limits.nodes
        });
        matches
    }
}
