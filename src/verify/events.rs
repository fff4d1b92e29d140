//! Calls, returns and some accesses: what the world can see of a function.
//!
//! An event is known by its kind and by how many events came before it. So the two sides need the same sequence of
//! events on each input, but not the same blocks: one call behind a phi matches a call in each arm.

use rustc_hash::FxHashMap;

use super::graph::MayBe;
use super::pair::{Claim, Goal, Pair};
use super::uses::Uses;
use super::walk::Walk;
use super::{Result, allowed, fields, unmodelled};
use crate::fragment::ValueId;
use crate::llvm::{Function, Operation, Property, Val};
use crate::term::Type;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Return,
    /// Control enters the header of this number. Only induction cuts a function there.
    Loop(usize),
    /// A call or an access, by its index in [`Effects`].
    Effect(usize),
}

#[derive(Clone)]
pub struct Event {
    pub guard: ValueId,
    pub operands: Vec<ValueId>,
    /// One of the instructions that make it.
    pub instruction: Val,
}

/// All that two calls or two accesses must have in common to be of one kind.
#[derive(PartialEq, Eq)]
pub struct Signature {
    /// `None` for an access or an indirect call.
    pub callee: Option<Val>,
    /// The operands that are constants and not numbers, such as the address of a string.
    pub constants: Vec<Option<Val>>,
    /// Of the result and of each operand.
    pub types: Vec<String>,
    pub properties: Vec<Property>,
}

impl Signature {
    pub fn new(it: Val, callee: Option<Val>, properties: Vec<Property>) -> Signature {
        let types = [it].into_iter().chain(it.operands()).map(|value| value.ty().print()).collect();
        Signature { callee, constants: Vec::new(), types, properties }
    }
}

/// The kinds of calls and accesses that occur, and what the world answers to each event.
#[derive(Default)]
pub struct Effects {
    signatures: Vec<Signature>,
    results: FxHashMap<(usize, Kind), Vec<ValueId>>,
    returns: FxHashMap<(usize, Kind), ValueId>,
}

impl Effects {
    pub fn index(&mut self, signature: Signature) -> usize {
        self.signatures.iter().position(|known| *known == signature).unwrap_or_else(|| {
            self.signatures.push(signature);
            self.signatures.len() - 1
        })
    }
}

impl Walk<'_> {
    /// Adds an event at this point of the run.
    pub fn record(&mut self, kind: Kind, instruction: Val, operands: &[ValueId]) {
        let graph = &mut self.pair.graph;
        for (&count, &guard) in &self.state.counts {
            let guard = graph.and(self.state.reach, guard);
            let new = || Event { guard: graph.never, operands: operands.into(), instruction };
            let event = self.run.events.entry((count, kind)).or_insert_with(new);
            event.guard = graph.or(event.guard, guard);
            event.operands.iter_mut().zip(operands).for_each(|(old, &new)| *old = graph.choose(guard, new, *old));
        }
    }

    /// Adds the event of a call or an access. Returns the fields of its result: unknowns that both sides share.
    /// Unless it `surely_returns`, it may end the program, so undefined behaviour after it excuses nothing before it.
    pub fn effect(
        &mut self,
        it: Val,
        signature: Signature,
        operands: &[ValueId],
        surely_returns: bool,
    ) -> Result<Vec<ValueId>> {
        let kind = Kind::Effect(self.pair.effects.index(signature));
        self.record(kind, it, operands);
        self.has_shown_a_choice |= operands.iter().chain(&[self.state.reach]).any(|&id| self.pair.graph.is_chosen(id));
        let is_call = matches!(it.operation(), Some(Operation::Call(_)));
        let is_needed = it.users().next().is_some() || (is_call && it.attributes(0).noundef);
        let (pair, mut results, mut returns) = (&mut *self.pair, Vec::new(), Vec::new());
        for (&count, &guard) in &self.state.counts {
            let fields = match pair.effects.results.get(&(count, kind)).cloned() {
                Some(fields) if !fields.is_empty() => fields,
                _ => pair
                    .any_fields(it, MayBe::PoisonOrUndef, None)
                    .or_else(|why| if is_needed { Err(why) } else { Ok(Vec::new()) })?,
            };
            pair.effects.results.insert((count, kind), fields.clone());
            results.push((guard, fields));
            if !surely_returns {
                let bit = || pair.graph.input(Type::scalar(1), MayBe::Nothing);
                returns.push((guard, *pair.effects.returns.entry((count, kind)).or_insert_with(bit)));
            }
        }
        if !surely_returns {
            let returns = pair.graph.first(&returns);
            self.state.reach = pair.graph.and(self.state.reach, returns);
        }
        self.state.counts = self.state.counts.iter().map(|(count, &guard)| (count + 1, guard)).collect();
        let field =
            |at: usize| pair.graph.first(&results.iter().map(|(guard, all)| (*guard, all[at])).collect::<Vec<_>>());
        Ok((0..results[0].1.len()).map(field).collect())
    }

    pub fn call(&mut self, it: Val, callee: Val) -> Result<Vec<ValueId>> {
        let mut properties = allowed::properties(it, self.pair.goal)?;
        let has = |name: &str| properties.iter().any(|property| property.name() == name);
        let never_returns = has("noreturn");
        if has("convergent") {
            return unmodelled(format!("the convergent `{}`", it.print()));
        }
        // `tail` promises that the callee stays out of the allocas.
        let is_lent =
            |(origin, uses): (&Val, &Uses)| uses.escapes && origin.is_instruction() && origin.object().is_some();
        if it.is_tail_call() && self.flow.uses.iter().any(is_lent) {
            properties.push(Property { place: "the call".into(), text: "tail".into() });
        }
        let known = Some(callee).filter(|callee| callee.is_constant() || callee.is_inline_assembly());
        let (mut signature, mut operands) = (Signature::new(it, known, properties.clone()), Vec::new());
        for (index, operand) in it.operands().enumerate() {
            let attributes = it.attributes(index + 1);
            let is_named = (operand.is_global() && self.pair.goal == Goal::Match)
                || (operand.is_constant() && self.pair.field_types(operand).is_err());
            let is_named = is_named && (operand.is_well_defined() || !attributes.noundef) && attributes.range.is_none();
            signature.constants.push(is_named.then_some(operand));
            // A named operand is part of the kind. Placeholders keep the positions of the others.
            let placeholders = vec![self.pair.graph.never; fields::types(operand.ty()).len()];
            operands.extend(if is_named { placeholders } else { self.argument(it, index)? });
        }
        if known.is_none() {
            operands.push(self.well_defined(callee)?);
        }
        if self.pair.goal == Goal::Refute {
            properties.retain(|property| property.name() != "noreturn");
            let is_known = |callee: Function| callee.blocks().next().is_some() || callee.is_of_library();
            if it.callee().map(Function).is_none_or(is_known) || it.intrinsic() != 0 {
                return unmodelled(format!("what `{}` does", it.print()));
            }
            allowed::check_refutable(&properties, it)?;
        }
        let result = self.effect(it, signature, &operands, false)?;
        if never_returns && self.pair.goal == Goal::Refute {
            self.state.reach = self.pair.graph.never;
        }
        self.attributed(result, it.ty(), it, 0)
    }
}

impl Pair {
    /// Whether two different sequences of events surely differ to the world. That is so if each callee is called in
    /// one way only, and both sides call it: it may be one that allocates, whose calls can be dropped.
    fn order_is_visible(&self) -> bool {
        let kinds = |side: usize| self.runs[side].events.keys().map(|&(_, kind)| kind);
        let signatures = &self.effects.signatures;
        kinds(0).chain(kinds(1)).all(|kind| {
            let Kind::Effect(index) = kind else { return true };
            let callee = signatures[index].callee;
            callee.is_some()
                && signatures.iter().filter(|other| other.callee == callee).count() == 1
                && [0, 1].iter().all(|&side| kinds(side).any(|other| other == kind))
        })
    }

    /// Claims that the two runs have the same events, with operands that refine the source's.
    pub(super) fn compare_events(&mut self) {
        let order_must_agree = self.goal == Goal::Refute && !self.order_is_visible();
        let [old, new] = [0, 1].map(|side| self.runs[side].events.clone());
        let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let mut operands = Vec::new();
        for key in keys {
            let events = [old.get(key), new.get(key)];
            let guards = events.map(|event| event.map_or(self.graph.never, |event| event.guard));
            let it = events[1].or(events[0]).expect("one side has the key").instruction;
            if order_must_agree {
                let agree = self.graph.equal(guards[0], guards[1]);
                self.premises.push(self.graph.or(agree, self.runs[1].is_trapped));
            } else {
                self.claim(Claim::Matched(it), guards);
            }
            if let [Some(old), Some(new)] = events {
                let values = old.operands.iter().zip(&new.operands).enumerate();
                operands.extend(values.map(|(at, (&old, &new))| (guards[0], it, at, [old, new])));
            }
        }
        // These come last, so that a difference in order is reported in preference to what follows from it.
        for (guard, it, position, values) in operands {
            self.claim_if(guard, Claim::Operand(it, position), values);
        }
    }
}
