//! The question that the two functions make, and what they share while it is built.

use rustc_hash::FxHashMap;

use super::bytes::Contents;
use super::events::Effects;
use super::flow::Flow;
use super::graph::{Graph, MayBe};
use super::objects::Objects;
use super::pointers::Pointers;
use super::unknowns::Answer;
use super::walk::{Run, Walk};
use super::{Result, allowed, fields, unmodelled};
use crate::fragment::{Condition, ValueId};
use crate::llvm::{Operation, Ty, Val};
use crate::smt::{Budget, Question, Refinement, Side, UndefModel, refines};
use crate::term::Type;

/// What the model is for, and so which way it errs where it is not exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// A proof in which the two sides make [the same accesses](super::matching).
    Match,
    /// A proof on [bytes](super::bytes). It allows every real run and perhaps more, so "valid" can be trusted.
    Prove,
    /// It allows only real runs, so a counterexample can be trusted.
    Refute,
}

impl Goal {
    /// What a byte may be that the function has not stored. Alive2 takes none to be undef, so no refutation rests on that.
    pub fn contents(self) -> MayBe {
        if self == Goal::Refute { MayBe::Poison } else { MayBe::PoisonOrUndef }
    }
}

/// Why a result of the two sides is compared.
#[derive(Clone, Copy)]
pub enum Claim {
    /// The operand at this position of a call, a store or a return.
    Operand(Val, usize),
    /// The other side does what this instruction does, at the same point.
    Matched(Val),
    /// What lies at this address when other code can next look at it.
    Byte(ValueId),
    /// The source accesses every byte that this instruction of the target does, and in the same way.
    Covered(Val),
    /// Both functions return within the unrolled rounds.
    Ends,
    /// The relation of this value of the target holds on entering the loop of this number.
    Related(usize, usize),
}

pub struct Pair {
    pub goal: Goal,
    pub graph: Graph,
    pub is_big_endian: bool,
    pub pointers: Pointers,
    pub objects: Objects,
    pub contents: Contents,
    pub effects: Effects,
    pub answers: Vec<Answer>,
    /// For each whole load of the target, the guard that it does not run or that the source makes it too.
    pub target_loads: Vec<(Val, ValueId)>,
    /// Whether an input that stands for memory may be undef in only some of its bits.
    pub may_load_partly_undef: bool,
    /// Whether an attribute of the target may forbid an access that the source does not make.
    pub is_restricted: bool,
    /// For a proof, the provenances of the source's `noalias` parameters.
    pub unaliased: Vec<ValueId>,
    /// Of the longest vector. `None` without any.
    lanes: Option<usize>,
    /// The fields of each parameter. One that is neither modelled nor needed has none.
    pub parameters: Vec<Vec<ValueId>>,
    /// The constants of which nothing is known.
    pub constants: FxHashMap<Val, ValueId>,
    /// The parameters, the globals and the results of calls, by the source's names.
    pub inputs: Vec<(Val, ValueId)>,
    /// Guards that hold in every real run, and those that a counterexample must meet to be real.
    pub premises: Vec<ValueId>,
    pub runs: Vec<Run>,
    /// One for each result of the runs.
    pub claims: Vec<Claim>,
}

impl Pair {
    /// Holds the parameters, and no code yet.
    pub fn new(flows: &[Flow; 2], goal: Goal) -> Result<Pair> {
        let source = flows[0].function;
        let mut pair = Pair {
            goal,
            graph: Graph::new(),
            is_big_endian: source.is_big_endian(),
            pointers: Pointers::new(source),
            objects: Objects::default(),
            contents: Contents::default(),
            effects: Effects::default(),
            answers: Vec::new(),
            target_loads: Vec::new(),
            may_load_partly_undef: false,
            is_restricted: allowed::check_functions(flows, goal)?,
            unaliased: Vec::new(),
            lanes: None,
            parameters: Vec::new(),
            constants: FxHashMap::default(),
            inputs: Vec::new(),
            premises: Vec::new(),
            runs: Vec::new(),
            claims: Vec::new(),
        };
        if goal != Goal::Match {
            flows.iter().flat_map(Flow::instructions).try_for_each(|it| pair.prepare_memory(it))?;
        }
        let properties = source.0.properties();
        for (index, (old, new)) in source.parameters().zip(flows[1].function.parameters()).enumerate() {
            let [is_defined, must_be] = [0, 1].map(|side| flows[side].function.0.attributes(index + 1).noundef);
            let matters = old.users().chain(new.users()).next().is_some()
                || (must_be && !is_defined)
                || (goal != Goal::Match && old.ty().is_plain_pointer());
            let is_unaliased = properties.iter().any(|it| it.name() == "noalias" && it.position() == Some(index + 1));
            let has_own = old.ty().is_plain_pointer() && (is_unaliased || goal != Goal::Refute);
            let provenance = if has_own { Some(pair.new_provenance(false)?) } else { None };
            pair.unaliased.extend(provenance.filter(|_| is_unaliased && goal == Goal::Prove));
            match pair.any_fields(old, if is_defined { MayBe::Nothing } else { MayBe::PoisonOrUndef }, provenance) {
                Err(reason) if matters => return Err(reason),
                fields => pair.parameters.push(fields.unwrap_or_default()),
            }
            if has_own && goal == Goal::Prove {
                let pointer = pair.parts(pair.parameters[index][0]);
                pair.add_parameter(pointer);
            }
        }
        Ok(pair)
    }

    /// Notes what must be known of an instruction before any access is modelled.
    fn prepare_memory(&mut self, it: Val) -> Result<()> {
        for value in it.operands().chain([it]).filter(|value| value.ty().is_plain_pointer()) {
            self.type_of(value)?;
            if let Some((global, _)) = value.place_in_global() {
                self.add_global(global)?;
            }
        }
        if let Some(Operation::Access(access)) = it.operation() {
            self.contents.has_pointers |= access.stored.unwrap_or(it).ty().is_plain_pointer();
        }
        Ok(())
    }

    /// New inputs for the fields of `value`. A pointer has `provenance`, or else any.
    pub fn any_fields(&mut self, value: Val, may_be: MayBe, provenance: Option<ValueId>) -> Result<Vec<ValueId>> {
        let mut fields = Vec::new();
        for (ty, field) in self.field_types(value)?.into_iter().zip(fields::types(value.ty())) {
            fields.push(if field.is_plain_pointer() {
                let provenance = provenance.unwrap_or_else(|| self.any_provenance());
                self.any_pointer(provenance, may_be)
            } else {
                self.graph.input(ty, may_be)
            });
        }
        self.inputs.extend(fields.iter().map(|&id| (value, id)));
        Ok(fields)
    }

    /// Considers only the runs in which `conclusion` holds if `guard` does.
    pub fn assume(&mut self, guard: ValueId, conclusion: ValueId) {
        let premise = self.graph.implies(guard, conclusion);
        self.premises.push(premise);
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
            pair.premises.extend(finished);
        } else {
            pair.claim(Claim::Ends, [unfinished[0], never]);
            pair.claim(Claim::Ends, [never, unfinished[1]]);
        }
        pair.finish()?;
        Ok(pair)
    }

    pub fn type_of(&mut self, value: Val) -> Result<Type> {
        self.lift(value.ty(), value)
    }

    pub fn field_types(&mut self, value: Val) -> Result<Vec<Type>> {
        fields::types(value.ty()).into_iter().map(|ty| self.lift(ty, value)).collect()
    }

    fn lift(&mut self, ty: Ty, owner: Val) -> Result<Type> {
        let pointer = || self.pointers.pointer_type().filter(|_| ty.is_plain_pointer());
        let Some(lifted) = ty.lifted().or_else(pointer) else {
            return unmodelled(format!("the type of `{}`", owner.print()));
        };
        if let Some((lanes, scales)) = ty.lanes() {
            let lanes = if scales { lanes.max(2) } else { lanes } as usize;
            self.lanes = self.lanes.max(Some(lanes));
        }
        Ok(lifted)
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
        let old = self.graph.only_if(guard, old);
        self.claim(claim, [old, new]);
    }

    /// Completes the question once both functions have run.
    pub fn finish(&mut self) -> Result<()> {
        let always = self.graph.always;
        for (load, is_matched) in std::mem::take(&mut self.target_loads) {
            self.claim(Claim::Matched(load), [always, is_matched]);
        }
        self.compare_events();
        self.compare_memory()?;
        let [Run { side: source, .. }, Run { side: target, .. }] = &mut self.runs[..] else { unreachable!() };
        // Wherever the target fails one of the source's own requirements, the source can fail it too.
        target.defined.retain(|id| !source.defined.contains(id));
        target.conditions.retain(|condition| !source.conditions.contains(condition));
        let premises = self.premises.iter().filter(|&&guard| guard != always);
        source.conditions.extend(premises.map(|&value| Condition { value, holds: true }));
        self.reveal_guards();
        Ok(())
    }

    /// Whether every loop plainly ends within the unrolled rounds.
    pub fn always_ends(&self) -> bool {
        self.runs.iter().all(|run| run.unfinished == self.graph.never)
    }

    pub fn asks_the_same(&self, other: &Pair) -> bool {
        self.graph.values == other.graph.values && self.runs.iter().zip(&other.runs).all(|(a, b)| a.side == b.side)
    }

    pub fn check(&self, undef: UndefModel) -> Refinement {
        self.check_within(undef, super::ALLOWANCE)
    }

    /// No query takes more than so many units of work.
    pub fn check_within(&self, undef: UndefModel, units: u32) -> Refinement {
        let [source, target] = [0, 1].map(|side| self.runs[side].side.clone());
        let undef = if self.may_load_partly_undef { UndefModel::Partial } else { undef };
        let question = Question { values: &self.graph.values, source, target, undef };
        refines(&question, self.lanes.unwrap_or(1), Budget::units(units), false)
    }

    pub fn source_is_always_undefined(mut self) -> bool {
        self.runs[0].side.results.clear();
        let conditions = vec![Condition { value: self.graph.never, holds: true }];
        self.runs[1].side = Side { conditions, ..Side::default() };
        self.runs[0].side != Side::default() && matches!(self.check(UndefModel::Whole), Refinement::Holds(_))
    }
}
