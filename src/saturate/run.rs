//! Applies the rules until nothing is new or a limit is reached. No limit is a time.

use std::ops::ControlFlow::{Break, Continue};

use egg::Id;
use smallvec::SmallVec;

use super::instantiate::{Interpreter, Rejection};
use super::matcher::Slot;
use super::snapshot::Snapshot;
use super::tables::CompiledRule;
use super::{Graph, Matcher, Node};
use crate::fragment::ValueSet;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub iterations: u32,
    /// Past this many nodes only rules that shrink a term are applied, and past twice as many none.
    pub nodes: usize,
}

impl Limits {
    /// The limits for another run on a graph that already has `nodes`: it may add half as many as the first.
    pub fn with_room(self, nodes: usize) -> Limits {
        Limits { nodes: nodes + self.nodes / 2, ..self }
    }
}

/// One iteration checks at most this many matches for each node of the limit. A class that contains one of its own
/// users matches in very many ways.
const MATCHES_PER_NODE: usize = 16;

/// Why the rules were applied no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Saturated,
    Contradiction,
    Iterations,
    Nodes,
}

/// Restricts the rules and records what they did, so that a result can be explained. Rules are named by their indices.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// If set, no other rules are applied.
    pub only: Option<Vec<usize>>,
    /// Whether to do without [`Graph::drop_unread_bits`], whose steps have no names to show.
    pub rules_alone: bool,
    /// A rule and the index of a condition that is taken to hold, to see what would come of it.
    pub waived: Option<(usize, usize)>,
    /// The rules that merged classes, in the order of their first effect.
    pub fired: Vec<usize>,
    /// A rule that matched, and the index of a condition that was not known to hold.
    pub blocked: Vec<(usize, usize)>,
}

fn note<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// The matches of one iteration whose conditions hold.
struct Matches<'m> {
    /// Each rule, and where its slots start.
    rules: Vec<(&'m CompiledRule, usize)>,
    slots: Vec<Slot>,
}

impl Matches<'_> {
    /// The rules that shrink a term come first, in case the graph fills up.
    fn in_order(&self) -> impl Iterator<Item = (&CompiledRule, &[Slot])> {
        let with = |shrinks: bool| self.rules.iter().filter(move |(rule, _)| rule.shrinks == shrinks);
        with(true).chain(with(false)).map(|&(rule, start)| (rule, &self.slots[start..start + rule.slots]))
    }
}

impl Graph<'_> {
    /// Applies the rules within `limits`. It stops early once every root is free, or one iteration after every root
    /// takes at most one instruction: further iterations then very seldom find anything cheaper.
    pub fn saturate(&mut self, matcher: &Matcher, limits: Limits, trace: Option<&mut Trace>) -> Stop {
        let (alive, has_several_dying) = (self.fragment.alive(), self.fragment.dying().len() > 1);
        let mut was_one_instruction = false;
        self.saturate_until(matcher, limits, trace, &mut |graph| match graph.instructions_for_roots(&alive) {
            Some(0) => true,
            Some(_) if has_several_dying => std::mem::replace(&mut was_one_instruction, true),
            _ => false,
        })
    }

    /// Applies the rules within `limits`, until `is_settled` after some iteration.
    pub fn saturate_until(
        &mut self,
        matcher: &Matcher,
        limits: Limits,
        mut trace: Option<&mut Trace>,
        is_settled: &mut dyn FnMut(&Graph) -> bool,
    ) -> Stop {
        let (mut snapshot, mut previous) = (Snapshot::default(), Snapshot::default());
        let mut matches = Matches { rules: Vec::with_capacity(32), slots: Vec::with_capacity(128) };
        let mut interpreter = Interpreter::new(matcher);
        self.rebuild();
        for _ in 0..limits.iterations {
            if self.is_contradictory() {
                return Stop::Contradiction;
            }
            std::mem::swap(&mut snapshot, &mut previous);
            snapshot.take(&mut self.egraph, &previous);
            matches.rules.clear();
            matches.slots.clear();
            let (is_full, last_match) =
                (self.size() > limits.nodes, self.matches + (MATCHES_PER_NODE * limits.nodes) as u64);
            _ = matcher.search(&snapshot, |rule, slots| {
                let (only, waived) = trace.as_ref().map_or((None, None), |trace| (trace.only.as_ref(), trace.waived));
                if (rule.shrinks || !is_full) && only.is_none_or(|only| only.contains(&rule.index)) {
                    let waived = waived.filter(|waived| waived.0 == rule.index).map(|waived| waived.1);
                    match (interpreter.check(self, &snapshot, (rule, slots), waived), &mut trace) {
                        (Ok(()), _) => {
                            matches.rules.push((rule, matches.slots.len()));
                            matches.slots.extend_from_slice(slots);
                        }
                        (Err(Rejection::Condition(index)), Some(trace)) => {
                            note(&mut trace.blocked, (rule.index, index))
                        }
                        (Err(_), _) => {}
                    }
                }
                self.matches += 1;
                if self.matches < last_match { Continue(()) } else { Break(()) }
            });
            let mut changed = false;
            for (rule, slots) in matches.in_order() {
                let room = if rule.shrinks { 2 * limits.nodes } else { limits.nodes };
                if self.size() <= room && interpreter.apply(self, &snapshot, (rule, slots)) {
                    changed = true;
                    if let Some(trace) = &mut trace {
                        note(&mut trace.fired, rule.index);
                    }
                }
            }
            self.rebuild();
            if !changed || is_settled(self) || self.size() > 2 * limits.nodes {
                return if is_full { Stop::Nodes } else { Stop::Saturated };
            }
        }
        Stop::Iterations
    }

    /// `Some(0)` if every root is a constant or a value that stays `alive`, and `Some(1)` if none needs more than one
    /// instruction on top of those.
    fn instructions_for_roots(&self, alive: &ValueSet) -> Option<u32> {
        let free: SmallVec<[Id; 16]> =
            self.values().filter(|&(id, _)| alive.contains(id)).map(|(_, class)| class).collect();
        let is_free = |class: &Id| self.info(*class).constant.is_some() || free.contains(class);
        let has_free_operands = |node: &Node| node.args().iter().all(is_free);
        let mut others = self.fragment.root_values().map(|root| self.class(root)).filter(|class| !is_free(class));
        others.try_fold(0, |_, class| self.nodes(class).iter().any(has_free_operands).then_some(1))
    }
}
