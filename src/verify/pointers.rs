//! Pointers, and the instructions and attributes on them.
//!
//! In the graph a pointer is one value, its address followed by its [provenance](super::objects), so that it passes
//! through phis and calls like any other. Arithmetic and accesses use its two parts.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::graph::MayBe;
use super::pair::{Goal, Pair};
use super::unknowns::Query;
use super::walk::Walk;
use super::{Result, unmodelled};
use crate::fragment::{Condition, Lane, Promise, Value, ValueId};
use crate::llvm::{Function, Offset, Property, Val};
use crate::smt::{Counterexample, Refinement, UndefModel};
use crate::term::{Flags, Op, Type, Word, mask};

/// Enough to tell apart as many objects as a question has values.
pub const PROVENANCE_BITS: u32 = 16;

/// A few objects of the usual sizes fit below this address.
const NEARBY: u64 = 1 << 9;
/// The work on a counterexample below it, which is lost on every valid pair.
const UNITS_NEARBY: u32 = 2_000_000;

/// The address is poison or undef if the pointer is.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: ValueId,
    pub provenance: ValueId,
}

pub struct Pointers {
    /// `None` if the module's pointers are not modelled.
    address_width: Option<u32>,
    parts: FxHashMap<ValueId, Pointer>,
    /// The provenances that `inttoptr` gave.
    exposed: Vec<ValueId>,
    /// The inputs that are addresses or sizes.
    unknown: Vec<ValueId>,
}

impl Pointers {
    pub fn new(function: Function) -> Pointers {
        let address_width = function.pointer_width().filter(|width| (16..=64).contains(width));
        Pointers { address_width, parts: FxHashMap::default(), exposed: Vec::new(), unknown: Vec::new() }
    }

    pub fn pointer_type(&self) -> Option<Type> {
        self.address_width.map(|width| Type::scalar(width + PROVENANCE_BITS))
    }

    pub fn address_type(&self) -> Type {
        Type::scalar(self.address_width.expect("a pointer has been given a type"))
    }

    /// If the pointer has been taken apart.
    pub fn parts(&self, id: ValueId) -> Option<Pointer> {
        self.parts.get(&id).copied()
    }
}

impl Pair {
    pub fn address_type(&self) -> Type {
        self.pointers.address_type()
    }

    /// A number of the width of addresses, moved to where a pointer holds its address.
    fn placed(&mut self, number: ValueId) -> ValueId {
        let wide = self.graph.resize(number, self.address_type().width() + PROVENANCE_BITS, false);
        self.graph.with_number(Op::Shl, wide, PROVENANCE_BITS.into())
    }

    pub fn pointer(&mut self, parts: Pointer) -> ValueId {
        let high = self.placed(parts.address);
        let low = self.graph.resize(parts.provenance, self.graph[high].width(), false);
        let id = self.graph.binary(Op::Or, high, low);
        self.pointers.parts.insert(id, parts);
        id
    }

    pub fn parts(&mut self, id: ValueId) -> Pointer {
        if let Some(parts) = self.pointers.parts(id) {
            return parts;
        }
        let ty = self.address_type();
        let parts = if let &[condition, a, b] = self.graph.operands_of(Op::Select, id) {
            let (a, b) = (self.parts(a), self.parts(b));
            let address = self.graph.apply(Op::Select, ty, &[condition, a.address, b.address]);
            Pointer { address, provenance: self.graph.choose(condition, a.provenance, b.provenance) }
        } else if let Some(lane @ (Lane::Poison | Lane::Undef)) = self.graph[id].lane(0) {
            Pointer { address: self.graph.constant(ty, lane), provenance: self.no_provenance() }
        } else {
            let high = self.graph.with_number(Op::LShr, id, PROVENANCE_BITS.into());
            let address = self.graph.resize(high, ty.width(), false);
            Pointer { address, provenance: self.graph.resize(id, PROVENANCE_BITS, false) }
        };
        self.pointers.parts.insert(id, parts);
        parts
    }

    /// One read of each part.
    pub fn settled_parts(&mut self, id: ValueId) -> Pointer {
        let Pointer { address, provenance } = self.parts(id);
        Pointer { address: self.graph.plain(address), provenance: self.graph.plain(provenance) }
    }

    /// `id` with another address. `packed` makes the same change to the whole pointer, which is then read only once.
    fn moved(&mut self, id: ValueId, address: ValueId, packed: impl FnOnce(&mut Pair) -> ValueId) -> ValueId {
        let parts = Pointer { address, ..self.parts(id) };
        let id = if self.graph.varies(parts.provenance) { packed(self) } else { self.pointer(parts) };
        self.pointers.parts.insert(id, parts);
        id
    }

    /// An unknown address or size.
    pub fn any_address(&mut self, may_be: MayBe) -> ValueId {
        let address = self.graph.input(self.address_type(), may_be);
        self.pointers.unknown.push(address);
        address
    }

    /// A counterexample with small addresses and objects, if there is one. It is quicker to find and to read.
    pub fn refute_nearby(&mut self) -> Option<Counterexample> {
        let conditions = self.runs[0].side.conditions.len();
        for unknown in self.pointers.unknown.clone() {
            let settled = self.graph.settled(unknown);
            let value = self.graph.with_number(Op::Ult, settled, NEARBY);
            self.runs[0].side.conditions.push(Condition { value, holds: true });
        }
        let outcome = (!self.pointers.unknown.is_empty()).then(|| self.check_within(UndefModel::Whole, UNITS_NEARBY));
        self.runs[0].side.conditions.truncate(conditions);
        if let Refinement::Fails(found) = outcome? { Some(found) } else { None }
    }

    /// A parameter, or what a call gives.
    pub fn any_pointer(&mut self, provenance: ValueId, may_be: MayBe) -> ValueId {
        let address = self.any_address(may_be);
        let id = self.pointer(Pointer { address, provenance });
        self.keep_ordinary(self.graph.always, id);
        id
    }

    /// Keeps a counterexample to pointers that have no provenance just if their address is null. It is not settled
    /// whether the others may stand for such pointers.
    pub fn keep_ordinary(&mut self, guard: ValueId, id: ValueId) {
        if self.goal == Goal::Refute {
            let Pointer { address, provenance } = self.settled_parts(id);
            let [is_null, has_none] = [address, provenance].map(|part| self.graph.with_number(Op::Eq, part, 0));
            let agree = self.graph.equal(is_null, has_none);
            self.assume(guard, agree);
        }
    }

    pub fn is_aligned(&mut self, address: ValueId, alignment: u64) -> ValueId {
        if alignment == 1 {
            return self.graph.always;
        }
        let (base, offset) = self.graph.split(address);
        let address = base.map_or(address, |base| self.graph.offset(base, offset % alignment));
        let low_bits = self.graph.with_number(Op::And, address, alignment - 1);
        self.graph.with_number(Op::Eq, low_bits, 0)
    }

    /// `id` where its address is not null or is aligned, as asked, and poison elsewhere.
    pub fn promised(&mut self, mut id: ValueId, is_nonnull: bool, alignment: u64) -> ValueId {
        let width = self.address_type().width();
        let nonnull = |low: u32| Promise::Range { low: Word::ONE << low, high: mask(width + low) };
        let aligned =
            |low: u32| Promise::Bits { zeros: (Word::from(alignment - 1) & mask(width)) << low, ones: Word::ZERO };
        let promises =
            [(is_nonnull, [0, PROVENANCE_BITS].map(nonnull)), (alignment > 1, [0, PROVENANCE_BITS].map(aligned))];
        for (_, [of_address, of_pointer]) in promises.into_iter().filter(|&(is_asked, _)| is_asked) {
            let address = self.parts(id).address;
            let address = self.graph.restricted(address, of_address);
            id = self.moved(id, address, |pair| pair.graph.restricted(id, of_pointer));
        }
        id
    }
}

impl Walk<'_> {
    pub fn address_of(&mut self, pointer: Val) -> Result<ValueId> {
        let pointer = self.operand(pointer)?;
        Ok(self.pair.parts(pointer).address)
    }

    /// The behaviour is undefined unless the pointer is well defined and aligned. Returns its parts, settled.
    pub fn require_pointer(&mut self, id: ValueId, alignment: u64) -> Pointer {
        let parts = self.pair.parts(id);
        // Step by step, the two sides mostly come to require just the same.
        let mut pending = BTreeSet::from([parts.provenance, parts.address]);
        while let Some(id) = pending.pop_last() {
            if let Some([guard, value]) = self.pair.graph.as_guarded(id) {
                self.require(guard);
                pending.insert(value);
            } else if let summands @ [_, _] = self.pair.graph.operands_of(Op::Add, id) {
                pending.extend(summands);
            } else {
                self.require_defined(id);
            }
        }
        let pointer = self.pair.settled_parts(id);
        let is_aligned = self.pair.is_aligned(pointer.address, alignment);
        self.require(is_aligned);
        pointer
    }

    /// The guard that so many bytes at a settled pointer can be accessed here.
    pub fn is_accessible(&mut self, pointer: Pointer, bytes: u64) -> Result<ValueId> {
        let pair = &mut *self.pair;
        if bytes >> (pair.address_type().width() - 1) != 0 {
            return Ok(pair.graph.never);
        }
        let last = Pointer { address: pair.graph.offset(pointer.address, bytes - 1), ..pointer };
        let counts =
            self.state.counts.iter().map(|(&count, &guard)| Ok((guard, pair.is_alive(pointer.provenance, count)?)));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let all = [pair.is_inside(pointer, false)?, pair.is_inside(last, false)?, pair.graph.first(&counts)];
        Ok(pair.graph.all(all))
    }

    /// `id` as it is once it has passed a parameter or a result with these attributes.
    pub fn attributed_pointer(&mut self, id: ValueId, attributes: &[Property]) -> Result<ValueId> {
        let most = |name: &str| attributes.iter().filter(|it| it.name() == name).filter_map(Property::number).max();
        let is_nonnull = attributes.iter().any(|it| it.name() == "nonnull");
        let id = self.pair.promised(id, is_nonnull, most("align").unwrap_or(1));
        for (name, may_be_null) in [("dereferenceable", false), ("dereferenceable_or_null", true)] {
            let Some(bytes) = most(name) else { continue };
            let pointer = self.require_pointer(id, 1);
            let (is_accessible, graph) = (self.is_accessible(pointer, bytes)?, &mut self.pair.graph);
            let is_excused = if may_be_null { graph.with_number(Op::Eq, pointer.address, 0) } else { graph.never };
            let holds = graph.or(is_accessible, is_excused);
            self.require(holds);
        }
        Ok(id)
    }

    /// An `inttoptr`. In a counterexample it points into the object that lies at its address.
    pub fn pointer_from(&mut self, it: Val, number: Val) -> Result<ValueId> {
        self.pair.type_of(it)?;
        let (number, pair) = (self.operand(number)?, &mut *self.pair);
        let address = pair.graph.resize(number, pair.address_type().width(), false);
        if pair.goal == Goal::Match {
            let provenance = pair.graph.number(Type::scalar(PROVENANCE_BITS), u64::MAX);
            return Ok(pair.pointer(Pointer { address, provenance }));
        }
        let settled = pair.graph.plain(address);
        let provenance = pair.apply_unknown(Query::Exposed, pair.graph.always, settled)?;
        let id = pair.pointer(Pointer { address, provenance });
        pair.pointers.exposed.push(provenance);
        self.keep_exposed_inside(id)?;
        Ok(id)
    }

    /// It is not settled whether a pointer from an integer may go on to another object, so none in a counterexample does.
    fn keep_exposed_inside(&mut self, id: ValueId) -> Result<()> {
        let (pointer, pair) = (self.pair.parts(id), &mut *self.pair);
        if pair.goal == Goal::Refute && pair.pointers.exposed.contains(&pointer.provenance) {
            let pointer = pair.settled_parts(id);
            let places = [pair.is_inside(pointer, false)?, pair.graph.with_number(Op::Eq, pointer.address, 0)];
            let is_placed = pair.graph.any(places);
            pair.assume(self.state.reach, is_placed);
            pair.keep_ordinary(self.state.reach, id);
        }
        Ok(())
    }

    /// A call of `llvm.ptrmask`.
    pub fn masked_pointer(&mut self, id: ValueId, mask: ValueId) -> Result<ValueId> {
        let address = self.pair.parts(id).address;
        let address = self.pair.graph.binary(Op::And, address, mask);
        let masked = self.pair.moved(id, address, |pair| {
            let high = pair.placed(mask);
            let whole = pair.graph.with_number(Op::Or, high, (1 << PROVENANCE_BITS) - 1);
            pair.graph.binary(Op::And, id, whole)
        });
        self.keep_exposed_inside(masked).map(|()| masked)
    }

    /// A `getelementptr`. Its flags are judged on one read of its operands: a result that is poison on some read is as
    /// good as poison.
    pub fn offset_pointer(&mut self, it: Val, base: Val, offsets: &[Offset]) -> Result<ValueId> {
        let (base, ty) = (self.operand(base)?, self.pair.address_type());
        let (mut total, mut indices, mut sizes) = (self.pair.graph.number(ty, 0), Vec::new(), Vec::new());
        let [_, nusw, nuw] = it.address_flags();
        let flags = if nusw { Flags::NSW } else { Flags::NONE } | if nuw { Flags::NUW } else { Flags::NONE };
        for offset in offsets {
            let (index, bytes) = match *offset {
                Offset::Field(bytes) => (self.pair.graph.number(ty, (bytes != 0).into()), bytes),
                Offset::Scaled(index, bytes) => (self.operand(index)?, bytes),
            };
            let graph = &mut self.pair.graph;
            if graph[index].width() > ty.width() || bytes >> (ty.width() - 1) != 0 {
                return unmodelled(format!("the wide offset of `{}`", it.print()));
            }
            let index = graph.resize(index, ty.width(), true);
            let product = match graph.number(ty, bytes) {
                size if bytes > 1 => graph.shared(Value::instruction(Op::Mul, flags, ty, &[index, size]), 0),
                _ => graph.with_number(Op::Mul, index, bytes),
            };
            total = graph.plus(total, product);
            indices.push(graph.plain(index));
            sizes.push((matches!(offset, Offset::Field(_)), bytes));
        }
        let settled = self.pair.settled_parts(base);
        let holds = if !it.address_flags().contains(&true) {
            self.pair.graph.always
        } else if self.pair.goal == Goal::Match {
            let arguments = [&[self.pair.pointer(settled)], &indices[..]].concat();
            self.matched_flags(it, &arguments, &sizes)?
        } else {
            self.flags_hold(it.address_flags(), settled, indices.into_iter().zip(sizes.iter().map(|size| size.1)))?
        };
        let (address, graph) = (self.pair.parts(base).address, &mut self.pair.graph);
        let address = graph.plus(address, total);
        let address = graph.only_if(holds, address);
        let moved = self.pair.moved(base, address, |pair| {
            let high = pair.placed(total);
            let sum = pair.graph.binary(Op::Add, base, high);
            pair.graph.only_if(holds, sum)
        });
        self.keep_exposed_inside(moved).map(|()| moved)
    }

    /// The guard that the flags hold of a settled pointer and its steps, each an index and the bytes that it counts.
    /// Their products carry flags of their own.
    fn flags_hold(
        &mut self,
        [inbounds, nusw, nuw]: [bool; 3],
        mut pointer: Pointer,
        steps: impl Iterator<Item = (ValueId, u64)>,
    ) -> Result<ValueId> {
        // An address that stays in bounds cannot wrap. The source says so all the same, as a hint to the solver.
        let checks_wrapping = nusw && (!inbounds || self.is_source());
        let (ty, pair) = (self.pair.address_type(), &mut *self.pair);
        let (zero, base) = (pair.graph.number(ty, 0), pointer.address);
        let (mut total, mut guards, mut visited, mut moves) = (zero, Vec::new(), vec![pointer], Vec::new());
        for (index, bytes) in steps.filter(|&(index, _)| index != zero) {
            let graph = &mut pair.graph;
            let step = graph.with_number(Op::Mul, index, bytes);
            let (address, sum) = (graph.plus(pointer.address, step), graph.plus(total, step));
            let goes_back = graph.with_number(Op::Slt, step, 0);
            if checks_wrapping {
                let falls = [graph.binary(Op::Ult, address, pointer.address), graph.binary(Op::Slt, sum, total)];
                guards.extend(falls.map(|falls| graph.equal(falls, goes_back)));
            }
            if nuw {
                guards.push(graph.binary(Op::Ule, pointer.address, address));
            }
            (pointer.address, total) = (address, sum);
            visited.push(pointer);
            moves.push(graph.with_number(Op::Ne, index, 0));
        }
        if inbounds && !moves.is_empty() {
            let inside = visited.into_iter().map(|it| pair.is_inside(it, true)).collect::<Result<Vec<_>>>()?;
            let (moves, mut inside) = (pair.graph.any(moves), pair.graph.all(inside));
            if checks_wrapping && pair.goal == Goal::Prove {
                // So is this: only an offset of zero leads from null or to it.
                let ends = [base, pointer.address].map(|address| pair.graph.with_number(Op::Ne, address, 0));
                let (stays, avoids_null) = (pair.graph.equal(base, pointer.address), pair.graph.all(ends));
                let hint = pair.graph.or(stays, avoids_null);
                inside = pair.graph.and(inside, hint);
            }
            guards.push(pair.graph.implies(moves, inside));
        }
        Ok(pair.graph.all(guards))
    }
}
