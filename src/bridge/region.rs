//! Lifts a stretch of a block as a region, with its loads, stores and sums. Trusted. Any choice of members and roots
//! gives a true fragment; the pass makes it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lift::{Site, Use};
use super::separation::Separation;
use super::sums::Sum;
use super::windows::{Plain, Stretch};
use crate::fragment::{Access, Def, Fragment, Lane, Lookup, MAX_VALUES, Region, Root, Unit, Value, ValueId};
use crate::llvm::{Analyses, Block, Decoded, Val};
use crate::term::{Flags, Op, Type, Word};

/// The instruction as a region can hold it.
pub fn region_member(value: Val) -> Option<Decoded> {
    let is_held = |value: Val| value.ty().lifted().is_some_and(|ty| ty.is_of_regions());
    if !is_held(value) {
        return None;
    }
    let decoded =
        value.decode_for_region().filter(|it| it.op.is_of_regions() && it.args.iter().all(|&arg| is_held(arg)))?;
    let is_safe = match decoded.op {
        Op::Repack => [value, decoded.args[0]].iter().all(|it| it.ty().width() != Some(1)),
        op if op.is_division() => constant(decoded.args[1]).is_some_and(|divisor| divisor.is_safe_divisor()),
        _ => true,
    };
    is_safe.then_some(decoded)
}

fn constant(value: Val) -> Option<Value> {
    Some(Value::constant(value.ty().lifted()?, value.long_lanes()?))
}

/// An instruction that a region looks into.
pub enum Member {
    /// One of the stretch's own.
    Load,
    /// A load from a constant table, with its index.
    Lookup(Val, Vec<u8>),
    /// A load that gets this value from a store of the stretch.
    Forwarded(Val),
    Pure(Decoded),
}

impl Member {
    pub fn operands(&self) -> &[Val] {
        match self {
            Member::Load => &[],
            Member::Lookup(operand, _) | Member::Forwarded(operand) => std::slice::from_ref(operand),
            Member::Pure(decoded) => &decoded.args,
        }
    }
}

/// What to lift beside the stores that the stretch moves.
pub struct RegionOutline {
    pub stretch: Stretch,
    /// The instructions to look into, in the stretch or before it.
    pub members: FxHashMap<Val, Member>,
    /// Members in the stretch whose uses a rewrite takes over.
    pub roots: Vec<Val>,
    pub sums: Vec<Sum>,
}

/// The access of a window that comes first, and its offset there.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub access: Val,
    pub offset: u32,
}

/// What the splicer needs of a region beside its values.
pub(super) struct Anchors {
    /// The instructions of the stretch, and then its end.
    pub order: Vec<Val>,
    pub loaded: Vec<Window>,
    pub stored: Vec<Window>,
    pub stores: Vec<Val>,
    pub separation: Option<Separation>,
    pub sums: Vec<Sum>,
    /// For each root, the position in `order` before which its successor is needed.
    pub needs: Vec<usize>,
    /// Where what is the same in every round can stand: a place before each loop around the block, from the outermost in.
    pub before_loops: Vec<Val>,
}

/// `None` if the fragment would be too large or has no results.
pub fn lift_region(analyses: &Analyses, outline: RegionOutline, unit: &Unit) -> Option<Site> {
    let RegionOutline { stretch, members, roots, sums } = &outline;
    let (block, inside): (_, FxHashSet<Val>) = (stretch.end.block()?, stretch.instructions.iter().copied().collect());
    let is_lifted = |value: &Val| inside.contains(value) && members.contains_key(value);
    let results = || sums.iter().flat_map(|sum| sum.steps().chain(sum.rounds())).chain(roots.iter().copied());
    // A loop that is split into blocks has no place for new phis.
    let has_phis = sums.iter().any(|sum| !sum.accumulators.is_empty());
    if stretch.end.is_big_endian() || !results().all(|it| is_lifted(&it)) || (has_phis && stretch.tests() > 0) {
        return None;
    }
    let before_loops = places_before_loops(analyses, block);
    let is_loop = block.is_loop() && !before_loops.is_empty();
    let ops = sums.iter().map(|sum| sum.op).collect();
    let region = Region { sums: ops, is_loop, unit: unit.clone(), ..Region::default() };
    let (fragment, values, ids) = Default::default();
    let mut lifter = Lifter { analyses, outline: &outline, region, fragment, values, ids };
    for (op, phi) in sums.iter().flat_map(|sum| sum.accumulators.iter().map(|it| (sum.op, it.phi))) {
        let ty = phi.ty().lifted()?;
        let id = lifter.push(Value::constant(ty, [Lane::Int(op.empty_sum(ty.width())?)]), phi);
        lifter.ids.insert(phi, id);
    }
    let mut loads = Vec::new();
    for &member in stretch.instructions.iter().filter(|it| members.contains_key(it)) {
        let id = lifter.number(member);
        loads.extend(stretch.loads.get(&member).map(|&load| (load, id)));
    }
    let (loaded, stored) = (lifter.loads(&loads), lifter.stores());
    let mut results: Vec<ValueId> = sums.iter().map(|sum| lifter.round_of(sum)).collect();
    results.extend(roots.iter().map(|&root| lifter.number(root)));
    let Lifter { mut fragment, values, region, .. } = lifter;
    if values.len() > MAX_VALUES || (results.is_empty() && stored.is_empty()) {
        return None;
    }
    fragment.roots = results.into_iter().map(|value| Root { value, conditions: Vec::new() }).collect();
    fragment.region = Some(Box::new(region));
    let dying = dying(&outline);
    // Such a load would miss the store, which moves past it.
    if !stretch.forwarded.iter().all(|pair| dying.contains(&pair.0)) {
        return None;
    }
    for (value, lifted) in values.iter().zip(&mut fragment.values) {
        lifted.hints.kept = !dying.contains(value);
    }
    let uses = sums.iter().map(|sum| sum.total).chain(roots.iter().copied()).map(Use::Replaces).collect();
    let order: Vec<Val> = stretch.instructions.iter().copied().chain([stretch.end]).collect();
    let first_user = |root: &Val| {
        let users: FxHashSet<Val> = root.users().filter(|user| !dying.contains(user)).collect();
        order.iter().position(|it| users.contains(it)).unwrap_or(order.len() - 1)
    };
    let total = |sum: &Sum| order.iter().position(|it| sum.tree.first() == Some(it)).unwrap_or(order.len() - 1);
    let needs = sums.iter().map(total).chain(roots.iter().map(first_user)).collect();
    let stores = stretch.removed().collect();
    let anchors = Anchors {
        order,
        loaded,
        stored,
        stores,
        separation: outline.stretch.separation,
        sums: outline.sums,
        needs,
        before_loops,
    };
    Some(Site { fragment: Arc::new(fragment), values, uses, anchors: Some(Box::new(anchors)) })
}

/// Nothing can stand before a `catchswitch`, and nothing should stand in another loop.
fn places_before_loops(analyses: &Analyses, block: Block) -> Vec<Val> {
    let (mut places, mut inner) = (Vec::new(), block.terminator());
    for dominator in std::iter::successors(Some(block), |&it| analyses.immediate_dominator(it)) {
        if !analyses.is_in_loop(inner) {
            break;
        }
        let place = dominator.terminator();
        if analyses.is_deeper(inner, place) && !analyses.is_deeper(place, inner) && dominator.first_place().is_some() {
            places.insert(0, place);
            inner = place;
        }
    }
    places
}

/// The instructions of the stretch that nothing needs after a rewrite.
fn dying(RegionOutline { stretch, members, roots, sums }: &RegionOutline) -> FxHashSet<Val> {
    let steps = sums.iter().flat_map(Sum::steps);
    let mut dying: FxHashSet<Val> = stretch.removed().chain(steps).chain(roots.iter().copied()).collect();
    for &value in stretch.instructions.iter().rev() {
        // Any other address serves the new loads and stores.
        let is_in_table =
            || value.only_user().is_some_and(|user| matches!(members.get(&user), Some(Member::Lookup(..))));
        if (members.contains_key(&value) || is_in_table())
            && value.is_removable()
            && value.users().all(|user| dying.contains(&user))
        {
            dying.insert(value);
        }
    }
    dying
}

struct Lifter<'a> {
    analyses: &'a Analyses,
    outline: &'a RegionOutline,
    region: Region,
    fragment: Fragment,
    values: Vec<Val>,
    ids: FxHashMap<Val, ValueId>,
}

impl Lifter<'_> {
    fn push(&mut self, lifted: Value, origin: Val) -> ValueId {
        self.fragment.values.push(lifted);
        self.values.push(origin);
        ValueId::new(self.values.len() - 1)
    }

    fn number(&mut self, value: Val) -> ValueId {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        if let Some(stored) = self.outline.stretch.forwarded(value) {
            return self.number(stored);
        } else if let Some(id) = self.equal_load(value) {
            return id;
        }
        let (ty, outline) = (value.ty().lifted().expect("a type that regions hold"), self.outline);
        let lifted = if let Some(Member::Lookup(index, table)) = outline.members.get(&value) {
            let (index, value) = (self.number(*index), ValueId::new(self.values.len()));
            self.region.lookups.push(Lookup { value, index, table: table.clone() });
            Value::new(ty, Def::Input { may_be_undef: true, may_be_poison: true })
        } else if let Some(Member::Pure(Decoded { op, args, .. })) = outline.members.get(&value) {
            let args: SmallVec<[ValueId; 3]> = args.iter().map(|&arg| self.number(arg)).collect();
            Value::instruction(*op, Flags::NONE, ty, &args)
        } else if let Some(constant) = constant(value) {
            constant
        } else if !outline.stretch.has_load(value) && value.is_well_defined() {
            self.analyses.input(value, Some(outline.stretch.end))
        } else {
            Value::new(ty, Def::Input { may_be_undef: true, may_be_poison: true })
        };
        let is_invariant = lifted.is_input() && self.region.is_loop && value.block() != outline.stretch.end.block();
        let id = self.push(lifted, value);
        self.region.invariants.extend(is_invariant.then_some(id));
        self.ids.insert(value, id);
        id
    }

    /// An invariant that loads what this one does. The vectorizer leaves such twins where it found that no store of the
    /// loop is in their way.
    fn equal_load(&self, load: Val) -> Option<ValueId> {
        let own = Plain::new(self.analyses, load)
            .filter(|_| load.is_load() && load.block() != self.outline.stretch.end.block())?;
        let is_twin = |&other: &Val| {
            let is_alike =
                other.ty() == load.ty() && other.block() == load.block() && other.is_load() && !other.may_claim();
            let is_either = |it: &Val| [load, other].contains(it);
            let between =
                || load.block().into_iter().flat_map(Block::instructions).skip_while(|it| !is_either(it)).skip(1);
            is_alike
                && Plain::new(self.analyses, other).is_some_and(|other| other.address == own.address)
                && between().take_while(|it| !is_either(it)).all(|it| !it.has_effects())
        };
        self.region.invariants.iter().copied().find(|id| is_twin(&self.values[id.index()]))
    }

    fn loads(&mut self, loads: &[(Plain, ValueId)]) -> Vec<Window> {
        let (mut numbers, mut windows) = (FxHashMap::default(), Vec::<Vec<(Plain, ValueId)>>::new());
        for &load in loads {
            let number = *numbers.entry(load.0.neighbourhood()).or_insert(windows.len());
            windows.resize_with(windows.len().max(number + 1), Vec::new);
            windows[number].push(load);
        }
        let anchors = place(&windows, &mut self.region.memory.loads);
        self.region.memory.loads.sort_by_key(|load| load.value);
        anchors
    }

    fn stores(&mut self) -> Vec<Window> {
        let mut windows = Vec::new();
        for window in &self.outline.stretch.stores {
            windows.push(window.iter().map(|&store| (store, self.number(store.instruction.accessed()))).collect());
        }
        place(&windows, &mut self.region.memory.stores)
    }

    fn as_lanes(&mut self, scalars: &[Val], origin: Val) -> ValueId {
        let ty = origin.ty().lifted().expect("a type that regions hold").with_lanes(scalars.len());
        let mut all = self.push(Value::constant(ty, [Lane::Int(Word::ZERO)]), origin);
        for (lane, &scalar) in scalars.iter().enumerate() {
            let place = self.push(Value::constant(Type::scalar(32), [Lane::Int(Word::from(lane))]), origin);
            let args = [all, self.number(scalar), place];
            all = self.push(Value::instruction(Op::InsertElement, Flags::NONE, ty, &args), origin);
        }
        all
    }

    /// The vectors one after the other. Their number is a power of two.
    fn in_a_row(&mut self, vectors: &[ValueId], origin: Val) -> ValueId {
        let (low, high) = vectors.split_at(vectors.len() / 2);
        if low.is_empty() {
            return high[0];
        }
        let [low, high] = [low, high].map(|half| self.in_a_row(half, origin));
        let count = 2 * self.fragment[low].ty.lane_count();
        let ty = self.fragment[low].ty.with_lanes(count);
        let mask = Value::constant(ty.with_width(32), (0..count).map(|lane| Lane::Int(Word::from(lane))));
        let mask = self.push(mask, origin);
        self.push(Value::instruction(Op::ShuffleVector, Flags::NONE, ty, &[low, high, mask]), origin)
    }

    /// What one round joins to the sum, given that its phis stand for an empty one: a scalar if it adds, and otherwise the
    /// lanes of all accumulators, or the terms of the tree.
    fn round_of(&mut self, sum: &Sum) -> ValueId {
        if sum.accumulators.is_empty() {
            return self.as_lanes(&sum.terms, sum.total);
        } else if sum.op != Op::Add {
            let nexts: Vec<ValueId> = sum.accumulators.iter().map(|it| self.number(it.next())).collect();
            return self.in_a_row(&nexts, sum.total);
        }
        let mut whole = None;
        for next in sum.accumulators.iter().map(|accumulator| accumulator.next()) {
            let mut part = self.number(next);
            let ty = self.fragment[part].ty;
            if ty.lanes.is_vector() {
                part = self.push(Value::instruction(Op::ReduceAdd, Flags::NONE, ty.lane(), &[part]), sum.total);
            }
            let added = |before| Value::instruction(Op::Add, Flags::NONE, ty.lane(), &[before, part]);
            whole = Some(whole.map_or(part, |before| self.push(added(before), sum.total)));
        }
        whole.expect("a sum has an accumulator")
    }
}

/// Gives each access its offset in its window.
fn place(windows: &[Vec<(Plain, ValueId)>], placed: &mut Vec<Access>) -> Vec<Window> {
    let mut anchors = Vec::new();
    for (window, accesses) in (0..).zip(windows) {
        let lowest = accesses.iter().map(|access| access.0.address.offset).min().unwrap_or(0);
        let offset = |access: Plain| (access.address.offset - lowest) as u32;
        placed.extend(accesses.iter().map(|&(access, value)| Access { value, window, offset: offset(access) }));
        anchors.push(Window { access: accesses[0].0.instruction, offset: offset(accesses[0].0) });
    }
    anchors
}
