//! Lifts an *excerpt*: one value or some neighbouring stores, with the loads and the pointers that they are computed
//! from. Trusted. Any choice gives a true fragment; the pass makes it.
//!
//! The loads lie in one [window](super::windows), whose bytes are one vector input, so each byte is poison or undef by
//! itself. Each stored byte is a root. A pointer stands for its address. A new one takes the place of an old
//! one only if both are made from the same pointer by offsets and masks, so no provenance changes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::windows::{Plain, Stretch};
use crate::fragment::{Def, Fragment, Lane, MAX_SEARCHED_VALUES, Promise, Rewrite, Root, Value, ValueId};
use crate::llvm::{Analyses, Function, Offset, Operation, Val};
use crate::term::{Flags, Int, LaneCount, Op, Type, Word, sign_bit};

/// Of a window. The proof looks at each byte.
pub const MAX_WINDOW_BYTES: i64 = 32;

const BYTE: u32 = 8;

/// What to lift.
pub struct ExcerptOutline<'a> {
    /// A number, or a pointer that members make from another. `None` if the roots are the stored bytes.
    pub root: Option<Val>,
    /// The instructions to look into. Each must be reachable.
    pub members: &'a [Val],
    /// Loads of one window and stores of one window, in their order in a block.
    pub accesses: &'a [Plain],
    /// Whether to say that a signed offset does not wrap an address, which hinders the search.
    pub shows_wrapping: bool,
}

/// The IR that new code may use for a value of the fragment.
#[derive(Clone, Copy, Default)]
pub(super) struct Counterpart {
    pub number: Option<Val>,
    /// One that has the value as its address.
    pub pointer: Option<Val>,
    /// Whether the old code took that address with `ptrtoint`, which lets other code guess the pointer.
    pub is_exposed: bool,
    /// Whether the IR may be poison where the value is not, so that new code must compute it anew.
    pub is_stricter: bool,
}

/// The bytes from the lowest that is loaded to the highest.
#[derive(Clone, Copy)]
pub struct Window {
    pub input: ValueId,
    pub offset: i64,
}

pub struct Excerpt {
    pub(super) fragment: Fragment,
    pub(super) counterparts: Vec<Counterpart>,
    pub(super) root: Option<Val>,
    /// The pointer whose provenance a root that is a pointer has, with its address.
    pub(super) base: Option<(ValueId, Val)>,
    pub(super) accesses: Vec<Plain>,
    pub(super) window: Option<Window>,
    /// For each root, the offset of its byte, if they are stored.
    pub(super) stored: Vec<i64>,
    /// The address of each step of a `getelementptr`, with the address before it and the offset.
    steps: FxHashMap<ValueId, [ValueId; 2]>,
    pub(super) address_type: Type,
    is_big_endian: bool,
}

/// Adds a value to those after `before`, unless an equal one is among them.
fn push(values: &mut Vec<Value>, before: usize, value: Value) -> ValueId {
    let at = values.iter().position(|other| *other == value).unwrap_or(values.len());
    values.extend((at == values.len()).then_some(value));
    ValueId::new(before + at)
}

fn constant(ty: Type, numbers: impl IntoIterator<Item = u64>) -> Value {
    Value::constant(ty, numbers.into_iter().map(|number| Lane::Int(Int::new(Word::from(number), ty.width()).word)))
}

fn bytes(count: usize) -> Type {
    Type::int(BYTE, LaneCount::Fixed(count as u32))
}

/// For each byte of a `ty`, from the lowest of its first lane, how far it lies in memory from the start.
pub fn byte_order(ty: Type, is_big_endian: bool) -> Vec<usize> {
    let lane = (ty.width() / BYTE) as usize;
    (0..ty.bits() / BYTE as usize).map(|at| if is_big_endian { at + lane - 1 - 2 * (at % lane) } else { at }).collect()
}

fn byte_of(add: &mut impl FnMut(Value) -> ValueId, vector: ValueId, at: usize) -> ValueId {
    let index = add(constant(Type::scalar(32), [at as u64]));
    add(Value::instruction(Op::ExtractElement, Flags::NONE, Type::scalar(BYTE), &[vector, index]))
}

/// What a load of a `ty` gives, from byte `first` of the window on.
fn loaded(
    add: &mut impl FnMut(Value) -> ValueId,
    window: ValueId,
    first: usize,
    ty: Type,
    is_big_endian: bool,
) -> ValueId {
    let order = byte_order(ty, is_big_endian);
    if order.len() == 1 {
        return byte_of(add, window, first);
    }
    let all = bytes(order.len());
    let mask = add(constant(all.with_width(32), order.iter().map(|at| (first + at) as u64)));
    let slice = add(Value::instruction(Op::ShuffleVector, Flags::NONE, all, &[window, window, mask]));
    if ty == all { slice } else { add(Value::instruction(Op::Repack, Flags::NONE, ty, &[slice])) }
}

/// The bytes that a store of `id` writes, each with its distance from the address.
fn written(add: &mut impl FnMut(Value) -> ValueId, id: ValueId, ty: Type, is_big_endian: bool) -> Vec<(i64, ValueId)> {
    let order = byte_order(ty, is_big_endian);
    if order.len() == 1 {
        return vec![(0, id)];
    }
    let all = bytes(order.len());
    let split = if ty == all { id } else { add(Value::instruction(Op::Repack, Flags::NONE, all, &[id])) };
    order.into_iter().enumerate().map(|(at, distance)| (distance as i64, byte_of(add, split, at))).collect()
}

impl Excerpt {
    /// `None` if the accesses cannot be brought together, or the fragment would be too large.
    pub fn lift(analyses: &Analyses, outline: &ExcerptOutline) -> Option<Excerpt> {
        let (accesses, function) = (outline.accesses, analyses.function);
        let (loads, stores): (Vec<Plain>, Vec<Plain>) = accesses.iter().partition(|it| it.instruction.is_load());
        let is_window = |all: &[Plain]| all.iter().all(|it| it.address.base == all[0].address.base);
        let are_apart = (0..stores.len()).all(|at| stores[..at].iter().all(|other| !other.overlaps(stores[at])));
        if !is_window(&loads) || !is_window(&stores) || !are_apart || outline.root.is_some() != stores.is_empty() {
            return None;
        }
        let (fragment, counterparts, stored, steps) = Default::default();
        let address_type = Type::scalar(function.pointer_width().filter(|width| (16..=64).contains(width))?);
        let excerpt = Excerpt {
            fragment,
            counterparts,
            root: outline.root,
            base: None,
            accesses: accesses.into(),
            window: None,
            stored,
            steps,
            address_type,
            is_big_endian: function.is_big_endian(),
        };
        let mut lifter = Lifter { function, outline, excerpt, ids: FxHashMap::default() };
        if let Some(offset) = loads.iter().map(|load| load.address.offset).min() {
            let span = loads.iter().map(|load| load.address.offset + load.bytes - offset).max();
            let ty = bytes(span.filter(|&span| span <= MAX_WINDOW_BYTES)? as usize);
            let is_defined = |at: i64| {
                loads.iter().any(|it| {
                    (0..it.bytes).contains(&(offset + at - it.address.offset)) && it.instruction.is_well_defined()
                })
            };
            let may_be = !(0..ty.lane_count() as i64).all(is_defined);
            let input = lifter.push(Value::new(ty, Def::Input { may_be_undef: may_be, may_be_poison: may_be }));
            lifter.excerpt.window = Some(Window { input, offset });
        }
        lifter.roots(&stores)?;
        let Lifter { excerpt, ids, .. } = lifter;
        // That makes each load come before the roots.
        let are_read = loads.iter().all(|load| ids.contains_key(&load.instruction));
        (are_read && excerpt.fragment.values.len() <= MAX_SEARCHED_VALUES).then_some(excerpt)
    }

    /// Whether its loads and stores can all happen where the last of them does.
    pub fn can_gather(&self, analyses: &Analyses) -> bool {
        self.accesses.len() < 2 || Stretch::spans(analyses, &self.accesses)
    }

    pub fn fragment(&self) -> &Fragment {
        &self.fragment
    }

    /// Sets what only prices depend on.
    pub fn set_processor(&mut self, processor: u64) {
        self.fragment.processor = processor;
    }

    pub fn window(&self) -> Option<Window> {
        self.window
    }

    /// For each root, the offset of its byte, if they are stored.
    pub fn stored(&self) -> &[i64] {
        &self.stored
    }

    /// Whether the offsets of the stored bytes and of the window count from one base.
    pub fn stores_where_it_loads(&self) -> bool {
        self.accesses.iter().all(|access| access.address.base == self.accesses[0].address.base)
    }

    /// Whether new code can use the value as it stands.
    pub fn has_counterpart(&self, id: ValueId) -> bool {
        self.counterparts[id.index()].number.is_some()
    }

    pub fn is_big_endian(&self) -> bool {
        self.is_big_endian
    }

    /// The address that `id` is one step of a `getelementptr` from, and the offset.
    pub fn step(&self, id: ValueId) -> Option<[ValueId; 2]> {
        self.steps.get(&id).copied()
    }

    /// The IR that each value stands for, if there is any.
    pub fn values(&self) -> impl Iterator<Item = Option<Val>> {
        self.counterparts.iter().map(|it| it.number.or(it.pointer))
    }

    /// The instruction that a change is reported at. New code stands before it.
    pub fn anchor(&self) -> Val {
        self.root.unwrap_or_else(|| self.accesses[self.accesses.len() - 1].instruction)
    }

    /// Adds to `rewrite` a load of a `ty` from byte `first` of the window on.
    pub fn load(&self, rewrite: &mut Rewrite, first: usize, ty: Type) -> Option<ValueId> {
        let window = self.window?.input;
        let mut add = |value| push(&mut rewrite.values, self.fragment.values.len(), value);
        (first + ty.bits() / BYTE as usize <= self.fragment[window].ty.lane_count())
            .then(|| loaded(&mut add, window, first, ty, self.is_big_endian))
    }

    /// Adds to `rewrite` what lies in each stored byte after the one new `store`, an offset and a value, or after none.
    /// `None` if that writes a byte that the old stores did not, or leaves one whose contents are not known.
    pub fn left_by(&self, rewrite: &mut Rewrite, store: Option<(i64, ValueId)>) -> Option<Vec<ValueId>> {
        let store = store.map(|(offset, id)| (offset, id, rewrite.get(&self.fragment, id).ty));
        let mut add = |value| push(&mut rewrite.values, self.fragment.values.len(), value);
        let mut new = FxHashMap::default();
        if let Some((offset, id, ty)) = store {
            if ty.width() % BYTE != 0 {
                return None;
            }
            new.extend(written(&mut add, id, ty, self.is_big_endian).into_iter().map(|(at, byte)| (offset + at, byte)));
        }
        let mut left = |&offset: &i64| {
            new.remove(&offset).or_else(|| {
                let covers =
                    |it: &Plain| it.instruction.is_load() && (0..it.bytes).contains(&(offset - it.address.offset));
                let window =
                    self.window.filter(|_| self.stores_where_it_loads() && self.accesses.iter().any(covers))?;
                Some(byte_of(&mut add, window.input, (offset - window.offset) as usize))
            })
        };
        let results = self.stored.iter().map(&mut left).collect::<Option<_>>()?;
        new.is_empty().then_some(results)
    }
}

struct Lifter<'a> {
    function: Function,
    outline: &'a ExcerptOutline<'a>,
    excerpt: Excerpt,
    ids: FxHashMap<Val, ValueId>,
}

impl Lifter<'_> {
    fn push(&mut self, value: Value) -> ValueId {
        let Excerpt { fragment, counterparts, .. } = &mut self.excerpt;
        let is_stricter = value.operands().iter().any(|operand| counterparts[operand.index()].is_stricter);
        if let Some(known) = fragment.values.iter().position(|other| value.is_constant() && *other == value) {
            return ValueId::new(known);
        }
        fragment.values.push(value);
        counterparts.push(Counterpart { is_stricter, ..Counterpart::default() });
        ValueId::new(counterparts.len() - 1)
    }

    fn apply(&mut self, op: Op, flags: Flags, args: &[ValueId]) -> ValueId {
        self.push(Value::instruction(op, flags, self.excerpt.fragment[args[args.len() - 1]].ty, args))
    }

    fn resized(&mut self, id: ValueId, width: u32, extension: Op) -> ValueId {
        let op = match self.excerpt.fragment[id].width().cmp(&width) {
            std::cmp::Ordering::Equal => return id,
            std::cmp::Ordering::Less => extension,
            std::cmp::Ordering::Greater => Op::Trunc,
        };
        self.push(Value::instruction(op, Flags::NONE, Type::scalar(width), &[id]))
    }

    fn roots(&mut self, stores: &[Plain]) -> Option<()> {
        let mut roots = Vec::new();
        if let Some(root) = self.outline.root {
            roots.push(self.value(root, false)?);
        }
        if let Some(root) = self.outline.root.filter(|root| root.ty().is_plain_pointer()) {
            let before = |it: &Val| match it.operation().filter(|_| self.is_member(*it))? {
                Operation::Address { base, .. } | Operation::MaskPointer(base, _) => Some(base),
                _ => None,
            };
            let base = std::iter::successors(Some(root), before).last().filter(|&base| base != root)?;
            self.excerpt.base = Some((self.ids[&base], base));
        }
        for store in stores {
            let (id, is_big_endian) = (self.value(store.instruction.accessed(), false)?, self.excerpt.is_big_endian);
            let ty = self.excerpt.fragment[id].ty;
            for (distance, byte) in written(&mut |value| self.push(value), id, ty, is_big_endian) {
                self.excerpt.stored.push(store.address.offset + distance);
                roots.push(byte);
            }
        }
        self.excerpt.fragment.roots = roots.into_iter().map(|value| Root { value, conditions: Vec::new() }).collect();
        Some(())
    }

    fn is_member(&self, value: Val) -> bool {
        self.outline.members.contains(&value)
    }

    /// A number, or the address of a pointer.
    fn value(&mut self, value: Val, is_exposed: bool) -> Option<ValueId> {
        if let Some(&id) = self.ids.get(&value) {
            return Some(id);
        }
        let is_pointer = value.ty().is_plain_pointer();
        let id = if is_pointer { self.address(value, is_exposed)? } else { self.number(value)? };
        let is_inside = |user: Val| {
            self.is_member(user)
                || self.outline.accesses.iter().any(|it| it.instruction == user && user.accessed() == value)
        };
        let is_kept = Some(value) != self.outline.root && !value.users().all(is_inside);
        let (counterpart, lifted) =
            (&mut self.excerpt.counterparts[id.index()], &mut self.excerpt.fragment.values[id.index()]);
        if !counterpart.is_stricter {
            if is_pointer { &mut counterpart.pointer } else { &mut counterpart.number }.get_or_insert(value);
            counterpart.is_exposed |= is_pointer && is_exposed;
            lifted.hints.kept |= is_kept && lifted.inst().is_some();
        }
        self.ids.insert(value, id);
        Some(id)
    }

    fn input(&mut self, value: Val, ty: Type, promises: Vec<Promise>) -> ValueId {
        let may_be = !value.is_well_defined();
        self.push(Value { promises, ..Value::new(ty, Def::Input { may_be_undef: may_be, may_be_poison: may_be }) })
    }

    fn number(&mut self, value: Val) -> Option<ValueId> {
        let ty = value.ty().lifted().filter(|ty| matches!(ty.lanes, LaneCount::Scalar | LaneCount::Fixed(2..)))?;
        if let Some(lanes) = value.lanes() {
            return Some(self.push(Value::constant(ty, lanes)));
        } else if let Some(load) = self.outline.accesses.iter().find(|access| access.instruction == value) {
            let (window, is_big_endian) = (self.excerpt.window?, self.excerpt.is_big_endian);
            let first = (load.address.offset - window.offset) as usize;
            let id = loaded(&mut |value| self.push(value), window.input, first, ty, is_big_endian);
            let may_poison = ["range", "nofpclass"].iter().any(|kind| value.metadata_numbers(kind).is_some());
            self.excerpt.counterparts[id.index()].is_stricter = may_poison;
            return Some(id);
        } else if !self.is_member(value) {
            return Some(self.input(value, ty, Vec::new()));
        } else if let Some(decoded) = value.decode_any().filter(|it| it.op != Op::Freeze && !it.op.chooses(it.flags)) {
            let args = decoded.args.iter().map(|&arg| self.value(arg, false)).collect::<Option<SmallVec<[_; 3]>>>()?;
            let promises = decoded.range.into_iter().collect();
            return Some(self.push(Value { promises, ..Value::instruction(decoded.op, decoded.flags, ty, &args) }));
        }
        Some(match value.operation()? {
            Operation::PointerToInteger(pointer) => {
                let address = self.value(pointer, value.exposes())?;
                self.resized(address, ty.width(), Op::ZExt)
            }
            Operation::ComparePointers(op, flags, [a, b]) => {
                let args = [self.value(a, false)?, self.value(b, false)?];
                self.push(Value::instruction(op, flags, ty, &args))
            }
            _ => return None,
        })
    }

    fn address(&mut self, pointer: Val, is_exposed: bool) -> Option<ValueId> {
        let ty = self.excerpt.address_type;
        if let Some(lane) = pointer.pointer_constant() {
            return Some(self.push(Value::constant(ty, [lane])));
        } else if !self.is_member(pointer) {
            let zeros = Int::new(Word::from(pointer.known_alignment(self.function) - 1), ty.width()).word;
            let aligned = (zeros != Word::ZERO).then_some(Promise::Bits { zeros, ones: Word::ZERO });
            return Some(self.input(pointer, ty, aligned.into_iter().collect()));
        }
        let (id, is_stricter) = match pointer.operation()? {
            Operation::IntegerToPointer(number) => {
                let number = self.value(number, false)?;
                (self.resized(number, ty.width(), Op::ZExt), false)
            }
            Operation::MaskPointer(base, mask) => {
                let args = [self.value(base, is_exposed)?, self.value(mask, false)?];
                (
                    self.apply(Op::And, Flags::NONE, &args),
                    (0..3).any(|at| pointer.attributes(at).has_others || pointer.attributes(at).range.is_some()),
                )
            }
            Operation::OnFields(Op::Select) => {
                let args = pointer.operands().map(|arg| self.value(arg, false)).collect::<Option<Vec<_>>>()?;
                (self.apply(Op::Select, Flags::NONE, &args), false)
            }
            Operation::Address { base, offsets } => {
                let (flags, mut address) = (pointer.address_flags(), self.value(base, is_exposed)?);
                for offset in &offsets {
                    address = self.step(address, offset, flags)?;
                }
                (address, flags.contains(&true) && !offsets.is_empty())
            }
            _ => return None,
        };
        self.excerpt.counterparts[id.index()].is_stricter |= is_stricter;
        Some(id)
    }

    /// What one index of a `getelementptr` adds. `flags` are those of the product.
    fn offset(&mut self, offset: &Offset, flags: Flags) -> Option<ValueId> {
        let ty = self.excerpt.address_type;
        let (index, size) = match *offset {
            Offset::Field(bytes) => return Some(self.push(constant(ty, [bytes]))),
            Offset::Scaled(index, size) if size >> (ty.width() - 1) == 0 => (self.value(index, false)?, size),
            Offset::Scaled(..) => return None,
        };
        if let Some(index) = self.excerpt.fragment[index].splat() {
            return Some(self.push(constant(ty, [index.extended().as_limbs()[0].wrapping_mul(size)])));
        }
        let index = self.resized(index, ty.width(), Op::SExt);
        if size == 1 {
            return Some(index);
        }
        let (op, by) = if size.is_power_of_two() { (Op::Shl, size.ilog2().into()) } else { (Op::Mul, size) };
        let by = self.push(constant(ty, [by]));
        Some(self.apply(op, flags, &[index, by]))
    }

    /// The address after one index. The result is a new value, and is poison only where the `getelementptr` is.
    fn step(&mut self, address: ValueId, offset: &Offset, [_, nusw, nuw]: [bool; 3]) -> Option<ValueId> {
        let [signed, unsigned] =
            [(nusw, Flags::NSW), (nuw, Flags::NUW)].map(|(is_set, flag)| if is_set { flag } else { Flags::NONE });
        let offset = self.offset(offset, signed | unsigned)?;
        let goes_forward = self.excerpt.fragment[offset].splat().is_some_and(|number| !number.is_negative());
        let moved = if nusw && !nuw && self.outline.shows_wrapping {
            // With its top bit flipped, an address is ordered as a signed number.
            let top = self.push(Value::constant(
                self.excerpt.address_type,
                [Lane::Int(sign_bit(self.excerpt.address_type.width()))],
            ));
            let flipped = self.apply(Op::Xor, Flags::NONE, &[address, top]);
            let sum = self.apply(Op::Add, Flags::NSW, &[flipped, offset]);
            self.apply(Op::Xor, Flags::NONE, &[sum, top])
        } else {
            self.apply(Op::Add, if nusw && goes_forward { Flags::NUW } else { unsigned }, &[address, offset])
        };
        self.excerpt.steps.insert(moved, [address, offset]);
        Some(moved)
    }
}
