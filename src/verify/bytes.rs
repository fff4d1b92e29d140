//! What memory holds, byte by byte.
//!
//! A byte is a number, undef or poison, and has the provenance of the pointer that it is a part of. A load gives what
//! the last store to each of its addresses left, or else an unknown. Each event ends a *period*: the callee, or at
//! last the caller, may look at all shared memory, which must by then refine the source's, and may leave anything there.

use rustc_hash::FxHashMap;

use super::graph::MayBe;
use super::objects::Space;
use super::pair::{Claim, Goal, Pair};
use super::pointers::{PROVENANCE_BITS, Pointer};
use super::unknowns::Query;
use super::walk::Walk;
use super::{Result, allowed, unmodelled};
use crate::fragment::{Lane, Promise, Value, ValueId};
use crate::llvm::{Access, Property, Transfer, Val};
use crate::term::{Op, Type, Word, mask};

/// Of one access. Each of its bytes is compared with every byte that is accessed through another pointer.
pub const MAX_BYTES: u64 = 128;
/// A load from a constant at a variable offset chooses among all of its bytes.
const MAX_TABLE_BYTES: u64 = 2048;

#[derive(Clone, Copy)]
pub struct Byte {
    pub number: ValueId,
    /// Settled. Zero unless the byte is part of a pointer.
    pub provenance: ValueId,
}

/// The access of one byte.
#[derive(Clone)]
pub struct Touch {
    pub instruction: Val,
    pub guard: ValueId,
    /// How many events came before.
    pub period: usize,
    pub space: Space,
    pub pointer: Pointer,
    /// `None` for a load.
    pub stored: Option<Byte>,
    /// Metadata that promises more than is modelled, such as `!tbaa`.
    pub promises: Vec<Property>,
}

#[derive(Default)]
pub struct Contents {
    /// Whether a pointer is loaded or stored. If none is, bytes need no provenance.
    pub has_pointers: bool,
    /// The integer that a stored byte is a part of, and which part, from the lowest.
    slices: FxHashMap<ValueId, (ValueId, usize)>,
    /// Whether it gives poison to load a pointer as an integer or the reverse. LLVM has not settled that.
    mixing_is_poison: Option<ValueId>,
    has_stored_undef: bool,
}

impl Pair {
    /// The bytes of an integer, in the order of their addresses.
    fn split_bytes(&mut self, number: ValueId, provenance: ValueId) -> Vec<Byte> {
        let count = self.graph[number].width() as usize / 8;
        let byte = |at: usize| {
            let moved = self.graph.with_number(Op::LShr, number, 8 * at as u64);
            let byte = self.graph.resize(moved, 8, false);
            self.contents.slices.insert(byte, (number, at));
            Byte { number: byte, provenance }
        };
        let mut bytes: Vec<Byte> = (0..count).map(byte).collect();
        if self.is_big_endian {
            bytes.reverse();
        }
        bytes
    }

    fn join_bytes(&mut self, bytes: &[Byte]) -> ValueId {
        let mut numbers: Vec<ValueId> = bytes.iter().map(|byte| byte.number).collect();
        if self.is_big_endian {
            numbers.reverse();
        }
        let (graph, slices, width) = (&mut self.graph, &self.contents.slices, 8 * bytes.len() as u32);
        if let Some(&(whole, _)) = slices.get(&numbers[0]).filter(|(whole, _)| graph[*whole].width() == width)
            && numbers.iter().enumerate().all(|(at, number)| slices.get(number) == Some(&(whole, at)))
        {
            return whole;
        }
        let lowest = graph.resize(numbers[0], width, false);
        (1..numbers.len()).fold(lowest, |all, at| {
            let wide = graph.resize(numbers[at], width, false);
            let moved = graph.with_number(Op::Shl, wide, 8 * at as u64);
            graph.binary(Op::Or, all, moved)
        })
    }

    /// What lies at an address before the first store of a period. It counts only where `guard` holds.
    pub fn initial_byte(&mut self, space: Space, period: usize, guard: ValueId, address: ValueId) -> Result<Byte> {
        let mut provenance = self.no_provenance();
        let number = match space {
            Space::Private(_) => self.graph.constant(Type::scalar(8), Lane::Undef),
            Space::Constant(global) => self.constant_byte(global, guard, address)?,
            Space::Shared => {
                // A callee may leave what the function stored, which can be undef in only some of its bits.
                self.may_load_partly_undef |= period > 0 && self.contents.has_stored_undef;
                if self.contents.has_pointers {
                    provenance = self.apply_unknown(Query::Provenance(period), guard, address)?;
                }
                self.apply_unknown(Query::Byte(period), guard, address)?
            }
        };
        Ok(Byte { number, provenance })
    }

    fn constant_byte(&mut self, global: Val, guard: ValueId, address: ValueId) -> Result<ValueId> {
        let (start, size) = self.objects.global(global).zip(global.object()).expect("the global has been added");
        let offset = self.offset_from(start.address, address);
        let (offsets, is_variable) = match self.graph.split(offset) {
            (None, offset) => (offset..offset.saturating_add(1), false),
            _ if size.bytes > MAX_TABLE_BYTES => (0..0, true),
            _ => (0..size.bytes, true),
        };
        let graph = &mut self.graph;
        let byte = |at| Some(graph.shared(Value::constant(Type::scalar(8), global.constant_byte(at)?.lanes()?), 0));
        let Some(mut level) = offsets.map(byte).collect::<Option<Vec<_>>>().filter(|bytes| !bytes.is_empty()) else {
            let name = || format!("the contents of `{}`", global.reference());
            if self.contents.has_pointers {
                return unmodelled(name());
            }
            self.only_in_proofs(name)?;
            return self.apply_unknown(Query::Constant(global), guard, address);
        };
        for bit in (0..).take(if is_variable { size.bytes.next_power_of_two().ilog2() as usize } else { 0 }) {
            let moved = graph.with_number(Op::LShr, offset, bit);
            let is_set = graph.resize(moved, 1, false);
            level = level.chunks(2).map(|pair| graph.choose(is_set, pair[pair.len() - 1], pair[0])).collect();
        }
        Ok(level[0])
    }

    /// `byte`, which lay at `address` at first, after those of `touches` that store there.
    pub fn after_stores<'a>(
        &mut self,
        mut byte: Byte,
        address: ValueId,
        reach: ValueId,
        touches: impl Iterator<Item = &'a Touch>,
    ) -> Byte {
        for (touch, stored) in touches.filter_map(|touch| Some((touch, touch.stored?))) {
            let is_there = self.graph.same_address(touch.pointer.address, address);
            let applies = if touch.guard == reach { is_there } else { self.graph.and(touch.guard, is_there) };
            byte = self.choose_byte(applies, stored, byte);
        }
        byte
    }

    fn choose_byte(&mut self, guard: ValueId, a: Byte, b: Byte) -> Byte {
        let number = self.graph.choose(guard, a.number, b.number);
        Byte { number, provenance: self.graph.choose(guard, a.provenance, b.provenance) }
    }

    /// Claims of any one address that it holds at the end of each period what the source may leave there, and that the
    /// target has touched it only in ways that others cannot tell from the source's.
    pub(super) fn compare_memory(&mut self) -> Result<()> {
        let touches = [0, 1].map(|side| {
            let shared = self.runs[side].touches.iter().filter(|touch| touch.space == Space::Shared);
            shared.cloned().collect::<Vec<Touch>>()
        });
        let mut periods: Vec<usize> =
            touches.iter().flatten().filter(|it| it.stored.is_some()).map(|it| it.period).collect();
        periods.sort_unstable();
        periods.dedup();
        // Another thread could see a new store. A promise about accesses holds only of those that the source makes.
        let needs_cover = |touch: &&Touch| touch.stored.is_some() || self.is_restricted || !touch.promises.is_empty();
        let mut uncovered: Vec<&Touch> = touches[1].iter().filter(needs_cover).collect();
        uncovered.retain(|_| self.goal == Goal::Prove);
        if periods.is_empty() && uncovered.is_empty() {
            return Ok(());
        }
        let (address, always) = (self.graph.input(self.address_type(), MayBe::Nothing), self.graph.always);
        for period in periods {
            let initial = self.initial_byte(Space::Shared, period, always, address)?;
            let bytes = touches.each_ref().map(|touches| {
                self.after_stores(initial, address, always, touches.iter().filter(|touch| touch.period == period))
            });
            if self.goal == Goal::Refute {
                // It is not settled whether a pointer may be stored for its address.
                let [was_number, is_number] = bytes.map(|byte| self.graph.with_number(Op::Eq, byte.provenance, 0));
                self.assume(was_number, is_number);
            }
            let values = bytes.map(|byte| self.with_provenance(byte));
            self.claim(Claim::Byte(address), values);
        }
        let provenance = self.is_restricted.then(|| self.any_provenance());
        while let Some(&first) = uncovered.first() {
            let is_alike =
                |touch: &Touch| touch.period == first.period && touch.stored.is_some() == first.stored.is_some();
            let old = touches[0]
                .iter()
                .filter(|it| is_alike(it) && first.promises.iter().all(|one| it.promises.contains(one)));
            let new = uncovered.extract_if(.., |touch| is_alike(touch) && touch.promises == first.promises);
            let [old, new] = [old.collect::<Vec<_>>(), new.collect()].map(|touches| {
                let graph = &mut self.graph;
                let is_there = |touch: &Touch| {
                    let is_through = provenance.map_or(always, |it| graph.equal(it, touch.pointer.provenance));
                    let is_at = graph.same_address(touch.pointer.address, address);
                    graph.all([touch.guard, is_at, is_through])
                };
                let guards: Vec<ValueId> = touches.into_iter().map(is_there).collect();
                graph.any(guards)
            });
            let (is_untouched, never) = (self.graph.not(old), self.graph.never);
            self.claim_if(is_untouched, Claim::Covered(first.instruction), [never, new]);
        }
        Ok(())
    }

    /// The byte as one value, with its number in the low bits.
    fn with_provenance(&mut self, byte: Byte) -> ValueId {
        if !self.contents.has_pointers {
            return byte.number;
        }
        let [low, high] =
            [byte.number, byte.provenance].map(|part| self.graph.resize(part, PROVENANCE_BITS + 8, false));
        let high = self.graph.with_number(Op::Shl, high, 8);
        self.graph.binary(Op::Or, high, low)
    }
}

impl Walk<'_> {
    /// Loads `count` bytes, or stores `stored`. Returns what is loaded.
    fn touch(
        &mut self,
        it: Val,
        id: ValueId,
        alignment: u64,
        count: u64,
        stored: Option<&[Byte]>,
    ) -> Result<Vec<Byte>> {
        let (promises, reach) = (allowed::promises_of_access(it, self.pair.goal)?, self.state.reach);
        let pointer = self.require_pointer(id, alignment);
        let is_accessible = self.is_accessible(pointer, count)?;
        self.require(is_accessible);
        if stored.is_some() {
            let is_writable = self.pair.is_writable(pointer.provenance)?;
            self.require(is_writable);
        }
        // One read of an undef address stands for all only where the access would be undefined otherwise.
        let address = self.pair.parts(id).address;
        let known_where = if self.pair.graph.varies(address) { reach } else { self.pair.graph.always };
        let mut loaded: Vec<Byte> = Vec::new();
        for (is_there, space) in self.pair.spaces(pointer.provenance)? {
            let all_time = [(0, self.pair.graph.always)].into();
            for (period, is_then) in if space == Space::Shared { self.state.counts.clone() } else { all_time } {
                let applies = self.pair.graph.and(is_there, is_then);
                let guard = self.pair.graph.and(reach, applies);
                for at in 0..count as usize {
                    let pointer = Pointer { address: self.pair.graph.offset(pointer.address, at as u64), ..pointer };
                    if stored.is_none() {
                        let initial = self.pair.initial_byte(space, period, known_where, pointer.address)?;
                        let earlier = self.run.touches.iter().filter(|it| it.space == space && it.period == period);
                        let byte = self.pair.after_stores(initial, pointer.address, reach, earlier);
                        match loaded.get(at) {
                            Some(&other) => loaded[at] = self.pair.choose_byte(applies, byte, other),
                            None => loaded.push(byte),
                        }
                    }
                    let (stored, promises) = (stored.map(|bytes| bytes[at]), promises.clone());
                    self.add_touch(Touch { instruction: it, guard, period, space, pointer, stored, promises });
                }
            }
        }
        Ok(loaded)
    }

    /// In the source, a store and another access to its byte must keep the promises of `noalias` and of `!tbaa`.
    fn add_touch(&mut self, new: Touch) {
        if let Some(byte) = new.stored.filter(|_| new.space == Space::Shared) {
            let graph = &self.pair.graph;
            self.has_shown_a_choice |=
                [byte.number, new.guard, new.pointer.address].iter().any(|&id| graph.is_chosen(id));
            self.pair.contents.has_stored_undef |= graph.varies(byte.number);
        }
        let is_typed = self.pair.goal == Goal::Refute && !new.promises.is_empty();
        let checked =
            if self.is_source() && (is_typed || !self.pair.unaliased.is_empty()) { &self.run.touches[..] } else { &[] };
        let mut clashes = Vec::new();
        for old in checked.iter().filter(|old| old.space == new.space && (old.stored.or(new.stored)).is_some()) {
            let graph = &mut self.pair.graph;
            let mut reasons = Vec::from_iter(
                (is_typed && !old.promises.is_empty() && old.promises != new.promises).then_some(graph.always),
            );
            for &own in &self.pair.unaliased {
                let [first, second] = [old, &new].map(|touch| graph.equal(touch.pointer.provenance, own));
                reasons.push(if first == second { graph.never } else { graph.binary(Op::Xor, first, second) });
            }
            let must_differ = graph.any(reasons);
            if must_differ != graph.never {
                let is_same = graph.same_address(old.pointer.address, new.pointer.address);
                clashes.push(graph.all([old.guard, new.guard, is_same, must_differ]));
            }
        }
        let clash = self.pair.graph.any(clashes);
        let is_kept = self.pair.graph.not(clash);
        self.require(is_kept);
        self.run.touches.push(new);
    }

    /// A load or a store that is neither volatile nor atomic.
    pub fn access(&mut self, it: Val, access: Access) -> Result<Option<ValueId>> {
        let (value, pointer) = (access.stored.unwrap_or(it), self.operand(access.address)?);
        let (ty, is_pointer) = (self.pair.type_of(value)?, value.ty().is_plain_pointer());
        let Some(count) = access.bytes.filter(|&bytes| bytes <= MAX_BYTES) else {
            return unmodelled(format!("the bytes of `{}`, whose type is too large or has bits to spare", it.print()));
        };
        if access.stored.is_some() {
            let id = self.shown(value)?[0];
            let bytes = self.bytes_of(id, is_pointer);
            return self.touch(it, pointer, access.alignment, count, Some(&bytes)).map(|_| None);
        }
        let bytes = self.touch(it, pointer, access.alignment, count, None)?;
        let id = if is_pointer { self.pointer_of(&bytes) } else { self.number_of(ty, &bytes) };
        Ok(Some(self.with_metadata(it, id)))
    }

    fn bytes_of(&mut self, id: ValueId, is_pointer: bool) -> Vec<Byte> {
        let pair = &mut *self.pair;
        if is_pointer {
            let (address, provenance) = (pair.parts(id).address, pair.settled_parts(id).provenance);
            return pair.split_bytes(address, provenance);
        }
        let (ty, none) = (pair.graph[id].ty, pair.no_provenance());
        let bits = if ty.is_float() { pair.graph.apply(Op::Bitcast, ty.reinterpreted(false), &[id]) } else { id };
        let lane = |at: usize| {
            let index = pair.graph.number(Type::scalar(32), at as u64);
            let is_vector = ty.lanes.is_vector();
            let lane = if is_vector {
                pair.graph.apply(Op::ExtractElement, Type::scalar(ty.width()), &[bits, index])
            } else {
                bits
            };
            pair.split_bytes(lane, none)
        };
        (0..ty.lane_count()).flat_map(lane).collect()
    }

    fn number_of(&mut self, ty: Type, bytes: &[Byte]) -> ValueId {
        let mut all = self.pair.graph.constant(ty.reinterpreted(false), Lane::Poison);
        for (at, bytes) in bytes.chunks(ty.width() as usize / 8).enumerate() {
            let graph = &mut self.pair.graph;
            let plain: Vec<ValueId> = bytes.iter().map(|byte| graph.with_number(Op::Eq, byte.provenance, 0)).collect();
            let (is_number, lane) = (graph.all(plain), self.pair.join_bytes(bytes));
            let (lane, graph) = (self.unless_mixed(is_number, lane), &mut self.pair.graph);
            let index = graph.number(Type::scalar(32), at as u64);
            all = if ty.lanes.is_vector() {
                graph.apply(Op::InsertElement, graph[all].ty, &[all, lane, index])
            } else {
                lane
            };
        }
        if ty.is_float() { self.pair.graph.apply(Op::Bitcast, ty, &[all]) } else { all }
    }

    /// It has a provenance only if all of its bytes have the same.
    fn pointer_of(&mut self, bytes: &[Byte]) -> ValueId {
        let (address, none, graph) = (self.pair.join_bytes(bytes), self.pair.no_provenance(), &mut self.pair.graph);
        let agree: Vec<ValueId> = bytes.iter().map(|byte| graph.equal(byte.provenance, bytes[0].provenance)).collect();
        let (agree, settled) = (graph.all(agree), graph.plain(address));
        let provenance = graph.choose(agree, bytes[0].provenance, none);
        let kinds = [graph.binary(Op::Ne, provenance, none), graph.with_number(Op::Eq, settled, 0)];
        let is_pointer = graph.any(kinds);
        let address = self.unless_mixed(is_pointer, address);
        let id = self.pair.pointer(Pointer { address, provenance });
        if self.is_source() {
            self.pair.keep_ordinary(self.state.reach, id);
        }
        id
    }

    /// `id`, which was loaded from bytes of its own kind if `is_pure` holds. A proof must hold whether the others give
    /// poison or not, and the source of a counterexample loads none.
    fn unless_mixed(&mut self, is_pure: ValueId, id: ValueId) -> ValueId {
        let (is_source, pair) = (self.is_source(), &mut *self.pair);
        if pair.goal == Goal::Refute && is_source {
            pair.assume(self.state.reach, is_pure);
        } else if pair.goal == Goal::Prove && is_pure != pair.graph.always {
            let graph = &mut pair.graph;
            let is_strict =
                *pair.contents.mixing_is_poison.get_or_insert_with(|| graph.input(Type::scalar(1), MayBe::Nothing));
            let is_defined = graph.implies(is_strict, is_pure);
            return graph.only_if(is_defined, id);
        }
        id
    }

    /// Applies the `!range`, `!nonnull`, `!align` and `!noundef` of a load.
    fn with_metadata(&mut self, load: Val, mut id: ValueId) -> ValueId {
        let (ends, width) = (load.metadata_numbers("range").unwrap_or_default(), self.pair.graph[id].width());
        // The value is in none of the gaps between the ranges.
        for at in (1..ends.len()).step_by(2) {
            let (low, high) = (ends[(at + 1) % ends.len()], ends[at].wrapping_sub(Word::ONE) & mask(width));
            id = self.pair.graph.restricted(id, Promise::Range { low, high });
        }
        let is_pointer = load.ty().is_plain_pointer();
        if is_pointer {
            let alignment = load.metadata_numbers("align").and_then(|numbers| Some(numbers.first()?.saturating_to()));
            id = self.pair.promised(id, load.metadata_numbers("nonnull").is_some(), alignment.unwrap_or(1));
        }
        if load.properties().iter().any(|property| property.name() == "!noundef") {
            self.require_noundef(id, is_pointer);
        }
        id
    }

    /// A `memcpy`, a `memmove` or a `memset` of `count` bytes.
    pub fn transfer(&mut self, it: Val, kind: Transfer, count: u64) -> Result<()> {
        let (to, from) = (self.argument(it, 0)?[0], self.argument(it, 1)?[0]);
        let bytes = match kind {
            Transfer::Fill => vec![Byte { number: from, provenance: self.pair.no_provenance() }; count as usize],
            Transfer::Copy | Transfer::Move => self.touch(it, from, 1, count, None)?,
        };
        if kind == Transfer::Copy {
            let [to, from] = [to, from].map(|id| self.pair.settled_parts(id));
            let (spaces, others) = (self.pair.spaces(to.provenance)?, self.pair.spaces(from.provenance)?);
            for (is_there, space) in spaces {
                let Some(&(is_too, _)) = others.iter().find(|other| other.1 == space) else { continue };
                let (distance, graph) = (self.pair.offset_from(from.address, to.address), &mut self.pair.graph);
                let shifted = graph.offset(distance, count - 1);
                let tests =
                    [graph.with_number(Op::Ult, shifted, 2 * count - 1), graph.with_number(Op::Ne, distance, 0)];
                let overlap = graph.all([is_there, is_too, tests[0], tests[1]]);
                let is_apart = graph.not(overlap);
                self.require(is_apart);
            }
        }
        self.touch(it, to, 1, count, Some(&bytes)).map(drop)
    }
}
