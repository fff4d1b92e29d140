//! The question that the two functions make, and what they share while it is built.

use rustc_hash::FxHashMap;

use super::events::Effects;
use super::flow::Flow;
use super::graph::{Graph, MayBe};
use super::memory::Memory;
use super::walk::{Run, Walk};
use super::{Result, allowed, unmodelled};
use crate::fragment::{Condition, Lane, ValueId};
use crate::llvm::Val;
use crate::smt::{Budget, Question, Refinement, Side, UndefModel, refines};
use crate::term::Type;

/// Which way the model errs where it is not exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// It allows every real run and perhaps more, so "valid" can be trusted.
    Prove,
    /// It allows only real runs, so a counterexample can be trusted.
    Refute,
}

/// Why a result of the two sides is compared.
#[derive(Clone, Copy)]
pub enum Claim {
    /// The operand at this position of a call, a store or a return.
    Operand(Val, usize),
    /// The other side does what this instruction does, at the same point.
    Matched(Val),
    /// Both functions return within the unrolled rounds.
    Ends,
    /// The relation of this value of the target holds on entering the loop of this number.
    Related(usize, usize),
}

pub struct Pair {
    pub goal: Goal,
    pub graph: Graph,
    pub memory: Memory,
    pub effects: Effects,
    /// Of the longest vector. `None` without any.
    lanes: Option<usize>,
    /// The parameters, by position.
    pub parameters: Vec<Option<ValueId>>,
    pub globals: FxHashMap<Val, ValueId>,
    /// The parameters and the results of calls, by the source's names.
    pub inputs: Vec<(Val, ValueId)>,
    /// Guards that a counterexample must meet to be real.
    pub realistic: Vec<ValueId>,
    pub runs: Vec<Run>,
    /// One for each result of the runs.
    pub claims: Vec<Claim>,
}

impl Pair {
    /// Holds the parameters, and no code yet.
    pub fn new(flows: &[Flow; 2], goal: Goal) -> Result<Pair> {
        allowed::check_functions(flows, goal)?;
        let source = flows[0].function;
        let (graph, memory) = (Graph::new(), Memory::new(source, goal));
        let (effects, lanes, parameters, globals, inputs, realistic, runs, claims) = Default::default();
        let mut pair =
            Pair { goal, graph, memory, effects, lanes, parameters, globals, inputs, realistic, runs, claims };
        for (index, (old, new)) in source.parameters().zip(flows[1].function.parameters()).enumerate() {
            let [is_defined, must_be] = [0, 1].map(|side| flows[side].function.0.attributes(index + 1).noundef);
            let matters = old.users().chain(new.users()).next().is_some() || (must_be && !is_defined);
            let input = match pair.type_of(old) {
                Ok(ty) => Some(pair.graph.input(ty, if is_defined { MayBe::Nothing } else { MayBe::PoisonOrUndef })),
                Err(reason) if matters => return Err(reason),
                Err(_) => None,
            };
            pair.parameters.push(input);
            pair.inputs.extend(input.map(|input| (old, input)));
        }
        Ok(pair)
    }

    /// The whole of both functions, in which control goes backwards at most `rounds` times.
    pub fn unrolled(flows: &[Flow; 2], goal: Goal, rounds: usize) -> Result<Pair> {
        let mut pair = Pair::new(flows, goal)?;
        for flow in flows {
            Walk::new(&mut pair, flow).unroll(rounds)?;
        }
        let (unfinished, never) = ([0, 1].map(|side| pair.runs[side].unfinished), pair.graph.never);
        if goal == Goal::Refute {
            let finished = unfinished.map(|guard| pair.graph.not(guard));
            pair.realistic.extend(finished);
        } else {
            pair.claim(Claim::Ends, [unfinished[0], never]);
            pair.claim(Claim::Ends, [never, unfinished[1]]);
        }
        pair.finish();
        Ok(pair)
    }

    pub fn type_of(&mut self, value: Val) -> Result<Type> {
        let pointer = || self.memory.pointer_type().filter(|_| value.ty().is_plain_pointer());
        let Some(ty) = value.ty().lifted().or_else(pointer) else {
            return unmodelled(format!("the type of `{}`", value.print()));
        };
        if let Some((lanes, scales)) = value.ty().lanes() {
            let lanes = if scales { lanes.max(2) } else { lanes } as usize;
            self.lanes = self.lanes.max(Some(lanes));
        }
        Ok(ty)
    }

    /// Fails for a refutation, which must not rest on `what`.
    pub fn only_in_proofs(&self, what: impl FnOnce() -> String) -> Result<()> {
        if self.goal == Goal::Refute { unmodelled(what()) } else { Ok(()) }
    }

    /// Claims that the second value refines the first.
    pub fn claim(&mut self, claim: Claim, values: [ValueId; 2]) {
        // A frozen undef has all the values of undef, and differs from it only in that two reads agree.
        let reads = if self.graph.has_freeze() && self.graph.varies(values[1]) { 2 } else { 1 };
        // An operand is always read, so that a counterexample can show it.
        if values[0] != values[1] || self.graph.is_chosen(values[0]) || matches!(claim, Claim::Operand(..)) {
            for _ in 0..reads {
                self.claims.push(claim);
                self.runs.iter_mut().zip(values).for_each(|(run, value)| run.side.results.push(value));
            }
        }
    }

    /// The same, where `guard` holds in the source. Elsewhere the source gives poison, which anything refines.
    pub fn claim_if(&mut self, guard: ValueId, claim: Claim, [old, new]: [ValueId; 2]) {
        let poison = self.graph.constant(self.graph[old].ty, Lane::Poison);
        let old = self.graph.choose(guard, old, poison);
        self.claim(claim, [old, new]);
    }

    /// Completes the question once both functions have run.
    pub fn finish(&mut self) {
        let always = self.graph.always;
        for (load, is_matched) in std::mem::take(&mut self.memory.target_loads) {
            self.claim(Claim::Matched(load), [always, is_matched]);
        }
        self.compare_events();
        let [Run { side: source, .. }, Run { side: target, .. }] = &mut self.runs[..] else { unreachable!() };
        // Wherever the target fails one of the source's own requirements, the source can fail it too.
        target.defined.retain(|id| !source.defined.contains(id));
        target.conditions.retain(|condition| !source.conditions.contains(condition));
        let realistic = self.realistic.iter().filter(|&&guard| guard != always);
        source.conditions.extend(realistic.map(|&value| Condition { value, holds: true }));
        self.reveal_guards();
    }

    /// Whether every loop plainly ends within the unrolled rounds.
    pub fn always_ends(&self) -> bool {
        self.runs.iter().all(|run| run.unfinished == self.graph.never)
    }

    pub fn asks_the_same(&self, other: &Pair) -> bool {
        self.graph.values == other.graph.values && self.runs.iter().zip(&other.runs).all(|(a, b)| a.side == b.side)
    }

    pub fn check(&self, undef: UndefModel) -> Refinement {
        let [source, target] = [0, 1].map(|side| self.runs[side].side.clone());
        // Each byte of memory can be undef by itself.
        let undef = if self.memory.has_loads && self.goal == Goal::Prove { UndefModel::Partial } else { undef };
        let question = Question { values: &self.graph.values, source, target, undef };
        refines(&question, self.lanes.unwrap_or(1), Budget::units(super::ALLOWANCE), false)
    }

    pub fn source_is_always_undefined(mut self) -> bool {
        self.runs[0].side.results.clear();
        let conditions = vec![Condition { value: self.graph.never, holds: true }];
        self.runs[1].side = Side { conditions, ..Side::default() };
        self.runs[0].side != Side::default() && matches!(self.check(UndefModel::Whole), Refinement::Holds(_))
    }
}
