//! Chooses the regions of a block: which stores, sums and values get new vector code.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bridge::{Member, Plain, RegionOutline, Stretch, Sum, region_member, separated_stretches, stretches, sums};
use crate::llvm::{Analyses, Block, Decoded, Val};
use crate::term::{Class, Flags, Op};

/// Fewer scalar stores in a row are no faster as a vector.
const MIN_STORED_LANES: usize = 4;
/// The same for the terms of a sum.
const MIN_TERMS: usize = 8;
/// Code with more sums of many terms than this is a transform, whose sums share their terms.
const MAX_TOTALS: usize = 4;
/// Fewer stores do not pay for a test of their pointers and for a second copy of the code.
const MIN_TESTED_STORES: usize = 8;
/// A test takes three instructions. So many cover four rows of two inputs.
const MAX_TESTS: usize = 8;
/// How many instructions before a loop are looked through, for the ranges of its invariants.
const MAX_DEPTH_BEFORE_LOOP: u32 = 8;
/// The same for the casts and shuffles before any other stretch.
const MAX_DEPTH_BEFORE_STRETCH: u32 = 4;

/// Whether the block casts or moves the lanes of vectors. A phi of truth values is a cast that the back end adds.
pub fn has_vector_casts(block: Block) -> bool {
    let casts = |it: Val| it.is_cast() || it.moves_lanes() || (it.is_phi() && is_vector_of_bits(it));
    block.instructions().any(|it| it.ty().lanes().is_some() && casts(it))
}

fn is_vector_of_bits(value: Val) -> bool {
    value.ty().lanes().is_some() && value.ty().width() == Some(1)
}

/// A quick test that passes every block that has a region.
pub fn may_have_regions(block: Block) -> bool {
    let is_narrow_access =
        |it: &Val| (it.is_load() || it.is_store()) && it.accessed().ty().width().is_some_and(|width| width < 32);
    has_vector_casts(block) || block.instructions().filter(is_narrow_access).count() >= MIN_TERMS
}

fn is_integer(value: Val) -> bool {
    value.ty().width().is_some()
}

/// Whether floats that come from integers may change lanes. Other code on floats gains nothing from being in a region.
fn moves_floats(block: Block) -> bool {
    let is_converted =
        |it: Val| it.ty().lanes().is_some() && it.is_any_cast() && !is_integer(it) && it.operands().all(is_integer);
    let is_shuffled = |it: Val| !is_integer(it) && it.moves_lanes() && it.users().all(Val::is_store);
    block.instructions().any(is_converted) && block.instructions().any(is_shuffled)
}

/// The stretches of the block in their order, and its sums.
pub fn cut(analyses: &Analyses, block: Block) -> (Vec<Stretch>, Vec<Sum>) {
    (stretches(analyses, block, &accesses(analyses, block)), sums(block))
}

/// The stretches that are worth a test of their pointers at run time: those that turn many narrow loads into as many
/// stores, by way of wider values.
pub fn cut_on_condition(analyses: &Analyses, block: Block) -> Vec<Stretch> {
    let is_scalar_store = |it: &Val| it.is_store() && it.accessed().ty().width().is_some();
    if block.instructions().filter(is_scalar_store).count() < MIN_TESTED_STORES {
        return Vec::new();
    }
    let (accesses, mut lengths) = (accesses(analyses, block), FxHashMap::<_, usize>::default());
    for store in accesses.values().filter(|access| access.instruction.is_store()) {
        *lengths.entry(store.neighbourhood()).or_default() += 1;
    }
    // Each row of a block would have to be tested against all others, so a long row is taken by itself.
    let is_whole = |window: &Vec<Plain>| window.len() == lengths[&window[0].neighbourhood()];
    let may_grow = |stretch: &Stretch| {
        stretch.tests() < MAX_TESTS
            && (stretch.stores().count() < MIN_TESTED_STORES || !stretch.windows().iter().all(is_whole))
    };
    let is_worthwhile = |stretch: &Stretch| {
        let loads = stretch.instructions().iter().filter(|&&it| stretch.has_load(it));
        let widened = loads.filter(|load| load.users().any(|user| user.is_cast())).map(|load| accesses[load].address);
        let distinct: FxHashSet<_> = widened.map(|address| (address.base, address.offset)).collect();
        stretch.stores().count().min(distinct.len()) >= MIN_TESTED_STORES
    };
    separated_stretches(analyses, block, &accesses, may_grow).into_iter().filter(is_worthwhile).collect()
}

/// The loads of the block, and the stores that lie side by side.
fn accesses(analyses: &Analyses, block: Block) -> FxHashMap<Val, Plain> {
    let plain = block.instructions().filter_map(|it| Plain::new(analyses, it));
    let (mut stores, loads): (Vec<Plain>, Vec<Plain>) = plain.partition(|it| it.instruction.is_store());
    let moves_floats = moves_floats(block);
    stores.retain(|store| moves_floats || is_integer(store.instruction.accessed()));
    stores.sort_by_key(|store| (store.neighbourhood(), store.address.offset));
    let ty = |store: &Plain| store.instruction.accessed().ty();
    let follows = |a: &Plain, b: &Plain| {
        a.neighbourhood() == b.neighbourhood()
            && a.address.offset + a.bytes >= b.address.offset
            && ty(a).width() == ty(b).width()
    };
    let is_worthwhile = |run: &&[Plain]| {
        let values = || run.iter().map(|store| store.instruction.accessed());
        let is_computed =
            |value: Val| value.block() == Some(block) && (region_member(value).is_some() || value.lookup().is_some());
        let is_known =
            |value: Val| value.ty().lanes().is_some() || value.is_constant() || value.is_load() || is_computed(value);
        let lanes: usize = run.iter().map(|store| lanes_stored(store.instruction)).sum();
        lanes >= MIN_STORED_LANES && values().any(is_computed) && values().all(is_known)
    };
    let moved = stores.chunk_by(follows).filter(is_worthwhile).flatten();
    loads.iter().chain(moved).map(|&access| (access.instruction, access)).collect()
}

/// `None` if nothing in the stretch is worth a search. Takes from `sums` those that lie in it.
pub fn outline(stretch: Stretch, sums: &mut Vec<Sum>) -> Option<RegionOutline> {
    let (order, block) = (stretch.instructions(), stretch.instructions().first()?.block()?);
    let (mut known, moves_floats) = (FxHashMap::<Val, Traits>::default(), moves_floats(block));
    for &value in order {
        let member = match value.lookup() {
            _ if stretch.has_load(value) => Some(Member::Load),
            _ if let Some(stored) = stretch.forwarded(value) => Some(Member::Forwarded(stored)),
            Some((index, table)) => Some(Member::Lookup(index, table)),
            None => region_member(value).filter(|_| moves_floats || is_integer(value)).map(Member::Pure),
        };
        known.extend(member.map(|member| (value, Traits::new(value, member, &known))));
    }
    let is_own = |sum: &mut Sum| {
        let nexts = || sum.accumulators.iter().map(|it| known.get(&it.next()));
        let casts = nexts().flatten().all(|traits| traits.casts);
        let may_gain = match sum.op {
            Op::Add => casts && nexts().flatten().map(|traits| traits.terms).sum::<usize>() >= MIN_TERMS,
            _ if is_vector_of_bits(sum.accumulators[0].phi) => true,
            _ => casts,
        };
        may_gain && sum.steps().all(|step| known.contains_key(&step))
    };
    let mut sums: Vec<Sum> = sums.extract_if(.., is_own).collect();
    sums.extend(trees(&stretch, &known));
    let steps = sums.iter().flat_map(Sum::steps);
    let (mut inside, mut roots): (FxHashSet<Val>, _) = (stretch.removed().chain(steps).collect(), Vec::new());
    let is_scalar = |value: &Val| value.ty().lanes().is_none();
    for (value, traits) in order.iter().rev().filter_map(|value| Some((*value, known.get(value)?))) {
        let is_seen_outside = !inside.contains(&value) && value.users().any(|user| !inside.contains(&user));
        inside
            .extend(matches!(traits.member, Member::Lookup(..)).then(|| value.pointer()).filter(|_| !is_seen_outside));
        let is_root = match is_scalar(&value) {
            true => traits.casts && traits.terms >= MIN_TERMS,
            false => traits.casts && value.ty().lanes().is_some_and(|lanes| lanes.0 as usize >= MIN_STORED_LANES),
        };
        if is_seen_outside && is_root {
            roots.push(value);
        }
        if is_root || !is_seen_outside {
            inside.insert(value);
        }
    }
    if roots.iter().filter(|root| is_scalar(root)).count() > MAX_TOTALS {
        roots.retain(|root| !is_scalar(root));
    }
    roots.reverse();
    if roots.is_empty() && sums.is_empty() && stretch.stores().map(lanes_stored).sum::<usize>() < MIN_STORED_LANES {
        return None;
    }
    let summed = sums.iter().flat_map(|sum| sum.rounds().chain(sum.steps()));
    let outputs = stretch.stores().map(Val::accessed).chain(summed).chain(roots.iter().copied());
    let (mut members, mut pending) = (FxHashMap::default(), outputs.map(|value| (value, 0)).collect::<Vec<_>>());
    while let Some((value, depth)) = pending.pop() {
        let member = match known.remove(&value) {
            Some(traits) => traits.member,
            None if members.contains_key(&value) => continue,
            None if let Some(decoded) = before_stretch(value, block, depth) => {
                pending.extend(decoded.args.iter().map(|&arg| (arg, depth + 1)));
                members.insert(value, Member::Pure(decoded));
                continue;
            }
            None => continue,
        };
        pending.extend(member.operands().iter().map(|&arg| (arg, 0)));
        members.insert(value, member);
    }
    members.values().any(|member| !matches!(member, Member::Load)).then_some(RegionOutline {
        stretch,
        members,
        roots,
        sums,
    })
}

fn lanes_stored(store: Val) -> usize {
    store.accessed().ty().lanes().map_or(1, |lanes| lanes.0 as usize)
}

/// The minima, maxima and unions of many scalars that come from casts. Other bitwise trees pack fields or hash.
fn trees(stretch: &Stretch, known: &FxHashMap<Val, Traits>) -> Vec<Sum> {
    // What is computed for a store, or for another tree, is no total.
    let (mut found, mut taken) = (Vec::new(), stretch.removed().map(Val::accessed).collect::<FxHashSet<_>>());
    for &value in stretch.instructions().iter().rev() {
        let Some(Traits { member: Member::Pure(decoded), casts: true, .. }) = known.get(&value) else { continue };
        if taken.contains(&value) {
            taken.extend(decoded.args.iter().copied());
            continue;
        } else if decoded.op == Op::Xor || decoded.flags.contains(Flags::DISJOINT) {
            continue;
        }
        if let Some(sum) = Sum::of_tree(value, |it| known.contains_key(&it)) {
            taken.extend(sum.steps().skip(1).chain(sum.rounds().filter(|_| sum.terms.len() >= MIN_TERMS)));
            if sum.terms.len() >= MIN_TERMS && found.len() < MAX_TOTALS {
                found.push(sum);
            }
        }
    }
    found
}

/// The instruction, if it is worth looking into. LLVM knows the range of a scalar that is never poison.
fn before_stretch(value: Val, block: Block, depth: u32) -> Option<Decoded> {
    let decoded = region_member(value).filter(|_| value.ty().lanes().is_some() || !value.is_well_defined())?;
    let limit = match decoded.op.class() {
        Class::Movement if !is_integer(value) => MAX_DEPTH_BEFORE_STRETCH,
        // These say little of a range, and would be hard to prove again.
        _ if !is_integer(value) || matches!(decoded.op, Op::Select | Op::Bitcast) => 0,
        Class::Shift | Class::Division if !decoded.args[1].is_constant() => 0,
        _ if block.is_loop() && value.block() != Some(block) => MAX_DEPTH_BEFORE_LOOP,
        Class::Cast | Class::Movement => MAX_DEPTH_BEFORE_STRETCH,
        _ => 0,
    };
    (depth < limit).then_some(decoded)
}

/// Of a load or an instruction that a region can hold.
struct Traits {
    member: Member,
    /// Whether it is computed from a cast in the stretch, other than by repeating one lane.
    casts: bool,
    /// How many lanes of other values it adds up.
    terms: usize,
}

impl Traits {
    fn new(value: Val, member: Member, known: &FxHashMap<Val, Traits>) -> Traits {
        let Member::Pure(decoded) = &member else {
            return Traits { casts: !matches!(member, Member::Load), member, terms: 0 };
        };
        let terms_of = |&arg: &Val| {
            let own = known.get(&arg).filter(|_| arg.only_user().is_some()).map_or(0, |traits| traits.terms);
            own.max(arg.ty().lanes().map_or(1, |lanes| lanes.0 as usize))
        };
        let adds = matches!(decoded.op, Op::Add | Op::Sub | Op::ReduceAdd) && value.ty().width() != Some(1);
        let terms = if adds { decoded.args.iter().map(terms_of).sum() } else { 0 };
        let casts = decoded.op.is_cast() || decoded.args.iter().any(|arg| known.get(arg).is_some_and(|it| it.casts));
        let is_splat = decoded.op == Op::ShuffleVector && decoded.args[2].number().is_some();
        Traits { member, casts: casts && !is_splat, terms }
    }
}
