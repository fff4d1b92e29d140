//! Provenance: which object a pointer may access, where that lies, and whether it still exists.
//!
//! A provenance is a small number, and zero is that of `null`. The bounds of its object are an unknown function of it.
//! For a proof each parameter has a number of its own, and nothing says how their objects lie, so they may be one. For
//! a refutation the numbers are unknowns, and objects of different numbers do not overlap.

use rustc_hash::FxHashMap;

use super::graph::MayBe;
use super::pair::{Goal, Pair};
use super::pointers::{PROVENANCE_BITS, Pointer};
use super::unknowns::Query;
use super::{Result, unmodelled};
use crate::fragment::ValueId;
use crate::llvm::Val;
use crate::term::{Op, Type};

/// An unknown provenance of a counterexample has so many bits. Objects that it must not point into have higher numbers.
const REACHABLE_BITS: u32 = 8;

/// Every address from `start` to `size` bytes after it, both included, is in bounds.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: ValueId,
    pub size: ValueId,
}

/// Where the bytes of an object are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// With all that the caller and the callees can see.
    Shared,
    /// An `alloca` whose address is only used to access it, by its provenance.
    Private(ValueId),
    Constant(Val),
}

struct Known {
    provenance: ValueId,
    bounds: Bounds,
    space: Space,
    /// Whether nothing can free it.
    stays: bool,
    /// The guard that it lies where an object can, if that is no premise.
    is_placed: Option<ValueId>,
}

#[derive(Default)]
pub struct Objects {
    known: Vec<Known>,
    /// Objects of which no two overlap.
    apart: Vec<Bounds>,
    globals: FxHashMap<Val, Pointer>,
    /// How many numbers have been given out: those that an unknown provenance can have, and the others.
    numbers: [u64; 2],
}

impl Objects {
    pub fn global(&self, global: Val) -> Option<Pointer> {
        self.globals.get(&global).copied()
    }

    /// If something has asked for them.
    pub fn bounds_of(&self, provenance: ValueId) -> Option<Bounds> {
        self.known.iter().find(|known| known.provenance == provenance).map(|known| known.bounds)
    }
}

impl Pair {
    pub fn no_provenance(&mut self) -> ValueId {
        self.graph.number(Type::scalar(PROVENANCE_BITS), 0)
    }

    /// That of a pointer which comes from memory or from a call.
    pub fn any_provenance(&mut self) -> ValueId {
        let bits = if self.goal == Goal::Refute { REACHABLE_BITS } else { PROVENANCE_BITS };
        let number = self.graph.input(Type::scalar(bits), MayBe::Nothing);
        self.graph.resize(number, PROVENANCE_BITS, false)
    }

    /// One that differs from all others that this has made.
    pub fn new_provenance(&mut self, is_reachable: bool) -> Result<ValueId> {
        let count = &mut self.objects.numbers[usize::from(is_reachable)];
        *count += 1;
        if *count >> REACHABLE_BITS != 0 {
            return unmodelled(format!("more than {} objects", *count - 1));
        }
        let number = if is_reachable { *count } else { *count << REACHABLE_BITS };
        Ok(self.graph.number(Type::scalar(PROVENANCE_BITS), number))
    }

    /// No object wraps around, starts at null, or fills half of the address space.
    fn is_placed(&mut self, Bounds { start, size }: Bounds) -> ValueId {
        let graph = &mut self.graph;
        let (end, zero) = (graph.plus(start, size), graph.number(graph[size].ty, 0));
        let is_empty = if self.goal == Goal::Refute { graph.never } else { graph.equal(size, zero) };
        let avoids_null = graph.binary(Op::Ne, start, zero);
        let all =
            [graph.binary(Op::Ule, start, end), graph.binary(Op::Sle, zero, size), graph.or(avoids_null, is_empty)];
        graph.all(all)
    }

    fn place(&mut self, bounds: Bounds, is_apart: bool) {
        let is_placed = self.is_placed(bounds);
        self.premises.push(is_placed);
        let (graph, Bounds { start, size }) = (&mut self.graph, bounds);
        let end = graph.plus(start, size);
        for other in self.objects.apart.iter().filter(|_| is_apart) {
            let other_end = graph.plus(other.start, other.size);
            let sides = [graph.binary(Op::Ule, end, other.start), graph.binary(Op::Ule, other_end, start)];
            self.premises.push(graph.any(sides));
        }
        self.objects.apart.extend(is_apart.then_some(bounds));
    }

    /// Globals come before all other objects, whose unknown provenances may be theirs.
    pub fn add_global(&mut self, global: Val) -> Result<()> {
        let Some(object) = global.object().filter(|_| self.objects.global(global).is_none()) else { return Ok(()) };
        let (ty, is_refutation) = (self.address_type(), self.goal == Goal::Refute);
        if object.bytes >> (ty.width() - 2) != 0 {
            return unmodelled(format!("the size of `{}`", global.reference()));
        }
        let (start, mut size) = (self.any_address(MayBe::Nothing), self.graph.number(ty, object.bytes));
        // A counterexample takes the declared size of a global that may be larger.
        if !object.is_exact && (object.bytes == 0 || !is_refutation) {
            let least = std::mem::replace(&mut size, self.any_address(MayBe::Nothing));
            self.premises.push(self.graph.binary(Op::Ule, least, size));
        }
        let is_aligned = self.is_aligned(start, object.alignment);
        self.premises.extend([is_aligned, self.graph.with_number(Op::Ne, start, 0)]);
        let (provenance, bounds) = (self.new_provenance(!object.is_constant)?, Bounds { start, size });
        self.place(bounds, object.is_distinct || is_refutation);
        let space = if object.is_constant { Space::Constant(global) } else { Space::Shared };
        self.objects.known.push(Known { provenance, bounds, space, stays: true, is_placed: None });
        self.objects.globals.insert(global, Pointer { address: start, provenance });
        self.inputs.push((global, start));
        Ok(())
    }

    /// For a proof, the object of a parameter. It starts an unknown distance before the parameter, so that the address
    /// drops out of each test of bounds. An undef pointer has no object, so any read of it will do.
    pub fn add_parameter(&mut self, pointer: Pointer) {
        let [distance, size] = [(); 2].map(|()| self.any_address(MayBe::Nothing));
        let address = self.graph.plain(pointer.address);
        let bounds = Bounds { start: self.graph.binary(Op::Sub, address, distance), size };
        let (provenance, is_placed) = (pointer.provenance, Some(self.is_placed(bounds)));
        self.objects.known.push(Known { provenance, bounds, space: Space::Shared, stays: false, is_placed });
    }

    /// Nothing can see its address, so the lowest that is aligned will do.
    pub fn add_private(&mut self, bytes: u64, alignment: u64) -> Result<Pointer> {
        let ty = self.address_type();
        if (bytes | alignment) >> (ty.width() - 2) != 0 {
            return unmodelled(format!("an `alloca` of {bytes} bytes"));
        }
        let bounds = Bounds { start: self.graph.number(ty, alignment), size: self.graph.number(ty, bytes) };
        let provenance = self.new_provenance(false)?;
        self.objects.known.push(Known {
            provenance,
            bounds,
            space: Space::Private(provenance),
            stays: true,
            is_placed: None,
        });
        Ok(Pointer { address: bounds.start, provenance })
    }

    /// The object of a provenance that is not a select.
    fn object(&mut self, provenance: ValueId) -> Result<&Known> {
        let at = self.objects.known.iter().position(|known| known.provenance == provenance);
        if at.is_none() {
            if self.graph.is_chosen(provenance) {
                return unmodelled("the object of a pointer that a `freeze` chooses");
            }
            let (ty, none) = (self.address_type(), self.no_provenance());
            let zero = self.graph.number(ty, 0);
            let mut bounds = Bounds { start: zero, size: zero };
            if provenance != none {
                let [start, size] = [(); 2].map(|()| self.any_address(MayBe::Nothing));
                // A parameter's object is left out of this in a proof, which only allows more runs.
                let earlier =
                    self.objects.known.iter().filter(|known| known.space == Space::Shared && known.is_placed.is_none());
                let earlier: Vec<_> =
                    earlier.map(|known| (known.provenance, known.bounds)).chain([(none, bounds)]).collect();
                bounds = Bounds { start, size };
                self.place(bounds, self.goal == Goal::Refute);
                for (other, Bounds { start, size }) in earlier {
                    let is_same = self.graph.equal(other, provenance);
                    bounds.start = self.graph.choose(is_same, start, bounds.start);
                    bounds.size = self.graph.choose(is_same, size, bounds.size);
                }
            }
            self.objects.known.push(Known { provenance, bounds, space: Space::Shared, stays: false, is_placed: None });
        }
        Ok(&self.objects.known[at.unwrap_or(self.objects.known.len() - 1)])
    }

    /// What `of` says of the object that a settled provenance stands for.
    fn by_object(
        &mut self,
        provenance: ValueId,
        of: impl Fn(&mut Pair, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let leaves = self.graph.leaves(provenance).into_iter().map(|leaf| Ok((leaf, of(self, leaf)?)));
        let leaves = leaves.collect::<Result<_>>()?;
        Ok(self.graph.map_leaves(provenance, &leaves))
    }

    /// The guard that a settled pointer's address is in bounds. Unless `may_be_end`, a byte of the object lies there.
    pub fn is_inside(&mut self, pointer: Pointer, may_be_end: bool) -> Result<ValueId> {
        let start = self.by_object(pointer.provenance, |pair, leaf| Ok(pair.object(leaf)?.bounds.start))?;
        let size = self.by_object(pointer.provenance, |pair, leaf| Ok(pair.object(leaf)?.bounds.size))?;
        let offset = self.offset_from(start, pointer.address);
        let is_inside = self.graph.binary(if may_be_end { Op::Ule } else { Op::Ult }, offset, size);
        let always = self.graph.always;
        let is_placed =
            self.by_object(pointer.provenance, |pair, leaf| Ok(pair.object(leaf)?.is_placed.unwrap_or(always)))?;
        Ok(self.graph.and(is_inside, is_placed))
    }

    /// How far `address` lies past `start`.
    pub fn offset_from(&mut self, start: ValueId, address: ValueId) -> ValueId {
        let (graph, ty) = (&mut self.graph, self.pointers.address_type());
        let (base, bytes) = graph.split(address);
        let base = base.unwrap_or_else(|| graph.number(ty, 0));
        let distance = if base == start { graph.number(ty, 0) } else { graph.binary(Op::Sub, base, start) };
        graph.offset(distance, bytes)
    }

    /// The guard that the object exists after `count` events. No callee of a counterexample frees one.
    pub fn is_alive(&mut self, provenance: ValueId, count: usize) -> Result<ValueId> {
        self.by_object(provenance, |pair, leaf| {
            let always = pair.graph.always;
            if pair.goal == Goal::Refute || pair.object(leaf)?.stays {
                return Ok(always);
            }
            pair.apply_unknown(Query::Alive(count), always, leaf)
        })
    }

    /// The guard that the object is not read-only. A proof needs none, as its target stores only where its source does.
    pub fn is_writable(&mut self, provenance: ValueId) -> Result<ValueId> {
        self.by_object(provenance, |pair, leaf| {
            let (always, never, is_proof) = (pair.graph.always, pair.graph.never, pair.goal != Goal::Refute);
            let object = pair.object(leaf)?;
            if matches!(object.space, Space::Constant(_)) {
                return Ok(never);
            } else if is_proof || matches!(object.space, Space::Private(_)) {
                return Ok(always);
            }
            // An unknown provenance may be that of a global, which is declared to be writable.
            let globals = pair.objects.known.iter().filter(|known| known.stays && known.space == Space::Shared);
            let mut reasons: Vec<ValueId> = globals.map(|global| pair.graph.equal(global.provenance, leaf)).collect();
            reasons.push(pair.apply_unknown(Query::Writable, always, leaf)?);
            Ok(pair.graph.any(reasons))
        })
    }

    /// Each space that the object may be in, with the guard that it is.
    pub fn spaces(&mut self, provenance: ValueId) -> Result<Vec<(ValueId, Space)>> {
        let mut spaces: Vec<(ValueId, Space)> = Vec::new();
        for leaf in self.graph.leaves(provenance) {
            let space = self.object(leaf)?.space;
            if spaces.iter().all(|&(_, other)| other != space) {
                let is_there = |pair: &mut Pair, leaf| {
                    Ok(if pair.object(leaf)?.space == space { pair.graph.always } else { pair.graph.never })
                };
                spaces.push((self.by_object(provenance, is_there)?, space));
            }
        }
        Ok(spaces)
    }
}
