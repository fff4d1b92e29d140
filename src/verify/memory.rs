//! Pointers, loads and stores.
//!
//! For a proof, a pointer is its address followed by some bits that stand for its provenance. Nothing is known of
//! the contents or the bounds of memory. What a load gives, and whether an `inbounds` holds, are unknowns that the
//! two sides share where their operands are equal.
//!
//! For a refutation, all pointers point well inside one huge object, and accesses that could affect each other
//! do not overlap. Any numbers that the solver then picks for the loads are the contents of a real memory.

use super::events::Signature;
use super::graph::MayBe;
use super::pair::Goal;
use super::walk::Walk;
use super::{Result, allowed, unmodelled};
use crate::fragment::{Lane, ValueId};
use crate::llvm::{Access, Function, Offset, Operation, Property, Val};
use crate::term::{Op, Type};

/// Enough to tell apart as many objects as a question has values.
const PROVENANCE_BITS: u32 = 16;

/// Which unknown function is meant.
#[derive(Clone, PartialEq, Eq)]
enum Query {
    /// What a load gives, by the index of its signature.
    Load(usize),
    /// Whether the flag of this index holds of a `getelementptr` whose indices have these sizes.
    Flag(usize, Vec<(bool, u64)>),
}

/// One application of an unknown function. It counts only where its guard holds.
#[derive(Clone)]
struct Answer {
    query: Query,
    guard: ValueId,
    arguments: Vec<ValueId>,
    value: ValueId,
}

/// The bytes that an access touches, for a refutation.
#[derive(Clone, Copy)]
struct Footprint {
    guard: ValueId,
    address: ValueId,
    bytes: u64,
    is_source: bool,
    /// The index of a load's signature. `None` for a store.
    load: Option<usize>,
}

pub struct Memory {
    address_width: Option<u32>,
    provenance_bits: u32,
    answers: Vec<Answer>,
    footprints: Vec<Footprint>,
    /// For each load of the target, the guard that it does not run or that the source makes it too.
    pub target_loads: Vec<(Val, ValueId)>,
    /// Whether `null` has been used so far, which does not point into the huge object.
    pub has_null: bool,
    pub has_loads: bool,
}

impl Memory {
    pub fn new(function: Function, goal: Goal) -> Memory {
        let address_width = function.pointer_width().filter(|width| (16..=64).contains(width));
        let provenance_bits = if goal == Goal::Prove { PROVENANCE_BITS } else { 0 };
        let (answers, footprints, target_loads, has_null) = Default::default();
        Memory { address_width, provenance_bits, answers, footprints, target_loads, has_null, has_loads: false }
    }

    pub fn pointer_type(&self) -> Option<Type> {
        self.address_width.map(|width| Type::scalar(width + self.provenance_bits))
    }

    fn address_width(&self) -> u32 {
        self.address_width.expect("a pointer has been given a type")
    }
}

/// Whether an access with these properties is neither volatile nor atomic.
pub fn is_plain(properties: &[Property]) -> bool {
    !properties.iter().any(|property| property.place == "the access")
}

/// The operands of a store's event are its value and its address.
pub fn is_address_of_store(it: Val, position: usize) -> bool {
    position == 1 && matches!(it.operation(), Some(Operation::Access(_)))
}

impl Walk<'_> {
    fn address_in(&mut self, pointer: ValueId) -> ValueId {
        let (graph, memory) = (&mut self.pair.graph, &self.pair.memory);
        let shifted = graph.with_number(Op::LShr, pointer, memory.provenance_bits.into());
        graph.resize(shifted, memory.address_width(), false)
    }

    /// A number of the width of addresses, moved to where a pointer holds its address.
    fn placed(&mut self, number: ValueId) -> ValueId {
        let (graph, memory) = (&mut self.pair.graph, &self.pair.memory);
        let wide = graph.resize(number, memory.address_width() + memory.provenance_bits, false);
        graph.with_number(Op::Shl, wide, memory.provenance_bits.into())
    }

    pub fn address_of(&mut self, pointer: Val) -> Result<ValueId> {
        // Only its address is read, so a `null` here cannot lead to an access.
        let had_null = self.pair.memory.has_null;
        let pointer = self.operand(pointer)?;
        self.pair.memory.has_null = had_null;
        Ok(self.address_in(pointer))
    }

    /// All pointers that are made from integers have one provenance, which is not that of `null`.
    pub fn pointer_from(&mut self, it: Val, number: Val) -> Result<ValueId> {
        self.pair.type_of(it)?;
        let number = self.operand(number)?;
        let address = self.pair.graph.resize(number, self.pair.memory.address_width(), false);
        let pointer = self.placed(address);
        Ok(self.pair.graph.with_number(Op::Or, pointer, self.pair.memory.provenance_bits.min(1).into()))
    }

    /// Each earlier answer to `query`, with the guard that it was for the same arguments.
    fn earlier(&mut self, query: &Query, guard: ValueId, arguments: &[ValueId]) -> Vec<(ValueId, ValueId)> {
        let graph = &mut self.pair.graph;
        let answers = || self.pair.memory.answers.iter().filter(|answer| answer.query == *query);
        let (always, never) = (graph.always, graph.never);
        if let Some(same) = answers().find(|it| it.arguments == arguments && [guard, always].contains(&it.guard)) {
            return vec![(always, same.value)];
        }
        let option = |answer: &Answer| {
            let both = answer.arguments.iter().zip(arguments);
            let applies = both.fold(answer.guard, |all, (&a, &b)| {
                let equal = graph.equal(a, b);
                graph.and(all, equal)
            });
            (applies, answer.value)
        };
        answers().map(option).filter(|&(applies, _)| applies != never).collect()
    }

    /// The other side reads the guard and the arguments too, and would make other choices for their `freeze`s.
    fn remember(&mut self, it: Val, answer: Answer) -> Result<()> {
        if self.is_source() && answer.arguments.iter().chain([&answer.guard]).any(|&id| self.pair.graph.is_chosen(id)) {
            return unmodelled(format!("`{}`, which depends on a `freeze`", it.print()));
        }
        self.pair.memory.answers.push(answer);
        Ok(())
    }

    /// The guard that `address` is far from both ends of the address space.
    fn is_inside(&mut self, address: ValueId) -> ValueId {
        let (graph, width) = (&mut self.pair.graph, self.pair.memory.address_width());
        let offset = graph.with_number(Op::Sub, address, 1 << (width / 4));
        graph.with_number(Op::Ult, offset, 1 << (width * 3 / 4 - 2))
    }

    /// A `getelementptr`.
    pub fn offset_pointer(&mut self, it: Val, base: Val, offsets: &[Offset]) -> Result<ValueId> {
        let (base, width) = (self.operand(base)?, self.pair.memory.address_width());
        let (mut pointer, mut indices, mut sizes) = (base, Vec::new(), Vec::new());
        for offset in offsets {
            let (index, bytes) = match *offset {
                Offset::Field(bytes) => (self.pair.graph.number(Type::scalar(width), 1), bytes),
                Offset::Scaled(index, bytes) => (self.operand(index)?, bytes),
            };
            if self.pair.graph[index].width() > width {
                return unmodelled(format!("the wide index of `{}`", it.print()));
            }
            let index = self.pair.graph.resize(index, width, true);
            let product = self.pair.graph.with_number(Op::Mul, index, bytes);
            let product = self.placed(product);
            pointer = self.pair.graph.binary(Op::Add, pointer, product);
            indices.push(self.pair.graph.settled(index));
            sizes.push((matches!(offset, Offset::Field(_)), bytes));
        }
        let (flags, base, always) = (it.address_flags(), self.pair.graph.settled(base), self.pair.graph.always);
        if !flags.contains(&true) {
            return Ok(pointer);
        } else if self.pair.goal == Goal::Refute {
            return self.keep_small(it, base, &indices, &sizes).map(|()| pointer);
        }
        let (arguments, mut all_hold) = ([&[base], &indices[..]].concat(), always);
        for query in (0..flags.len()).filter(|&flag| flags[flag]).map(|flag| Query::Flag(flag, sizes.clone())) {
            let earlier = self.earlier(&query, always, &arguments);
            let graph = &mut self.pair.graph;
            let holds = match earlier[..] {
                [(applies, value)] if applies == always => value,
                _ if !self.pair.runs.is_empty() => earlier.iter().fold(graph.never, |any, &(applies, value)| {
                    let holds = graph.and(applies, value);
                    graph.or(any, holds)
                }),
                _ => {
                    let value = graph.input(Type::scalar(1), MayBe::Nothing);
                    self.remember(it, Answer { query, guard: always, arguments: arguments.clone(), value })?;
                    value
                }
            };
            all_hold = self.pair.graph.and(all_hold, holds);
        }
        let poison = self.pair.graph.constant(self.pair.graph[pointer].ty, Lane::Poison);
        Ok(self.pair.graph.choose(all_hold, pointer, poison))
    }

    /// Keeps a counterexample to offsets so small that no flag of the `getelementptr` is broken.
    fn keep_small(&mut self, it: Val, base: ValueId, indices: &[ValueId], sizes: &[(bool, u64)]) -> Result<()> {
        let limit = 1u64 << (self.pair.memory.address_width() / 4);
        if self.pair.memory.has_null || sizes.iter().any(|&(_, bytes)| bytes >= limit) {
            return unmodelled(format!("the bounds of `{}`", it.print()));
        }
        let (mut address, lowest) = (base, if it.address_flags()[2] { 0 } else { limit });
        let mut guards = vec![self.is_inside(base)];
        for (&index, &(_, bytes)) in indices.iter().zip(sizes) {
            let graph = &mut self.pair.graph;
            let (shifted, product) =
                (graph.with_number(Op::Add, index, lowest), graph.with_number(Op::Mul, index, bytes));
            address = graph.binary(Op::Add, address, product);
            guards.push(graph.with_number(Op::Ult, shifted, lowest + limit));
            guards.push(self.is_inside(address));
        }
        guards.into_iter().for_each(|guard| self.assume_realistic(self.state.reach, guard));
        Ok(())
    }

    fn assume_realistic(&mut self, premise: ValueId, conclusion: ValueId) {
        let guard = self.pair.graph.implies(premise, conclusion);
        self.pair.realistic.push(guard);
    }

    /// Keeps a counterexample to accesses that cannot see each other, except for loads of just the same thing.
    fn keep_apart(&mut self, new: Footprint) {
        let is_inside = self.is_inside(new.address);
        self.assume_realistic(new.guard, is_inside);
        for old in self.pair.memory.footprints.clone() {
            let can_interfere = if old.load.is_some() { new.load.is_some() } else { old.is_source == new.is_source };
            let may_coincide = new.load.is_some() && old.load == new.load;
            if can_interfere && !(may_coincide && (old.address == new.address || new.bytes == 1)) {
                let graph = &mut self.pair.graph;
                let distance = graph.binary(Op::Sub, new.address, old.address);
                let shifted = graph.with_number(Op::Add, distance, new.bytes - 1);
                let overlap = graph.with_number(Op::Ult, shifted, new.bytes - 1 + old.bytes);
                let both = graph.and(old.guard, new.guard);
                let clash = graph.and(both, overlap);
                let excuse = if may_coincide { graph.equal(old.address, new.address) } else { graph.never };
                self.assume_realistic(clash, excuse);
            }
        }
        self.pair.memory.footprints.push(new);
    }

    pub fn access(&mut self, it: Val, access: Access) -> Result<Option<ValueId>> {
        let (properties, pointer) = (allowed::properties(it)?, self.well_defined(access.address)?);
        let address = self.address_in(pointer);
        self.pair.memory.has_loads |= access.stored.is_none();
        if access.alignment > 1 {
            let low_bits = self.pair.graph.with_number(Op::And, address, access.alignment - 1);
            let is_aligned = self.pair.graph.with_number(Op::Eq, low_bits, 0);
            self.require(is_aligned);
        }
        let (is_plain, signature) = (is_plain(&properties), || Signature::new(it, None, properties.clone()));
        let load = (is_plain && access.stored.is_none()).then(|| self.pair.effects.index(signature()));
        if self.pair.goal == Goal::Refute {
            allowed::check_refutable(&properties, it)?;
            let bytes = access.bytes.filter(|_| !self.pair.memory.has_null);
            let Some(bytes) = bytes else { return unmodelled(format!("the memory of `{}`", it.print())) };
            self.keep_apart(Footprint { guard: self.state.reach, address, bytes, is_source: self.is_source(), load });
        }
        if let Some(index) = load {
            return self.load(it, Query::Load(index), pointer).map(Some);
        }
        let stored = access.stored.map(|value| self.operand(value)).transpose()?;
        let operands = [stored.unwrap_or(self.pair.graph.never), pointer];
        self.effect(it, signature(), &operands, is_plain)
    }

    /// Two loads give the same if they are alike, have the same pointer, and follow the same events.
    fn load(&mut self, it: Val, query: Query, pointer: ValueId) -> Result<ValueId> {
        let (ty, guard, is_proof) = (self.pair.type_of(it)?, self.state.reach, self.pair.goal == Goal::Prove);
        let graph = &mut self.pair.graph;
        let mut count = |(&count, &guard): (&usize, &ValueId)| (guard, graph.number(Type::scalar(32), count as u64));
        let counts: Vec<_> = self.state.counts.iter().map(&mut count).collect();
        let arguments = if is_proof { vec![graph.first(&counts), pointer] } else { vec![pointer] };
        let mut options = self.earlier(&query, guard, &arguments);
        let must_match = is_proof && !self.is_source();
        let graph = &mut self.pair.graph;
        let is_matched = options.iter().fold(graph.never, |any, &(applies, _)| graph.or(any, applies));
        if is_matched == graph.always {
            return Ok(graph.first(&options));
        } else if must_match {
            // Only a load of the source shows that the memory may be read at all.
            self.pair.memory.target_loads.push((it, graph.implies(guard, is_matched)));
        }
        options.push((graph.always, graph.input(ty, if is_proof { MayBe::PoisonOrUndef } else { MayBe::Poison })));
        let value = graph.first(&options);
        if !must_match {
            self.remember(it, Answer { query, guard, arguments, value })?;
        }
        Ok(value)
    }
}
