//! Finds the loads and stores that spell a cast: bytes that are joined or split, and fields of a wider access.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bytes::{moves_bytes, propose};
use super::excerpts::{Folder, below};
use crate::bridge::{Excerpt, ExcerptOutline, MAX_WINDOW_BYTES, Plain};
use crate::fragment::{Rewrite, ValueId};
use crate::llvm::{Block, Operation, Val};
use crate::term::{Op, Type};

/// Joining eight bytes takes 21 instructions.
const MAX_MEMBERS: usize = 40;
/// One value is seldom put together from more buffers.
const MAX_WINDOWS: usize = 3;
/// The sizes of a merged store, in the order in which to try them.
const STORE_BYTES: [i64; 4] = [16, 8, 4, 2];
/// Stores with more others between them are not brought together.
const MAX_STORES_BETWEEN: usize = 32;

fn is_member(value: Val) -> bool {
    value.decode_any().is_some_and(|decoded| moves_bytes(decoded.op) || matches!(decoded.op, Op::Eq | Op::Ne))
}

/// Whether a fold of the loads below it may end there.
fn can_be_root(value: Val) -> bool {
    match value.operation() {
        Some(Operation::Address { base, .. }) => is_inner_offset(base),
        _ => is_member(value),
    }
}

fn is_inner_offset(pointer: Val) -> bool {
    pointer.only_user().is_some() && matches!(pointer.operation(), Some(Operation::Address { .. }))
}

impl Folder<'_> {
    /// Folds what is computed from the block's loads, and then its stores.
    pub(super) fn accesses(&mut self, block: Block) {
        let mut positions = FxHashMap::default();
        let (mut roots, mut is_loaded) = (Vec::new(), FxHashSet::default());
        for (position, it) in block.instructions().enumerate() {
            positions.extend((it.is_load() || it.is_store()).then_some((it, position)));
            if it.is_load() {
                is_loaded.insert(it);
            } else if it.operands().any(|operand| is_loaded.contains(&operand)) && can_be_root(it) {
                is_loaded.insert(it);
                roots.push(it);
            }
        }
        let is_piece =
            |value: Val| value.is_constant() || is_member(value) || (value.is_load() && value.is_well_defined());
        let stores: Vec<Val> = block.instructions().filter(|it| it.is_store() && is_piece(it.accessed())).collect();
        self.stores(&stores, &positions);
        for root in roots.into_iter().rev() {
            // An extension of a load is as narrow as it gets.
            let is_lone =
                || root.decode().is_some_and(|it| matches!(it.op, Op::ZExt | Op::SExt) && it.args[0].is_load());
            if !self.is_erased(root) && !is_lone() {
                self.fold_accesses(Some(root), &[], &positions);
            }
        }
    }

    /// Tries each run of neighbouring stores that begins with the first that is left, and then that store alone.
    fn stores(&mut self, stores: &[Val], positions: &FxHashMap<Val, usize>) {
        for (at, &store) in stores.iter().enumerate() {
            let plain = |&it: &Val| if self.is_erased(it) { None } else { Plain::any(self.analyses, it) };
            let Some(first) = plain(&store) else { continue };
            let mut near = vec![first];
            for next in stores[at + 1..].iter().take(MAX_STORES_BETWEEN).filter_map(plain) {
                if next.address.base == first.address.base {
                    if near.iter().any(|&other| other.overlaps(next)) {
                        break;
                    }
                    near.push(next);
                }
            }
            near.sort_by_key(|it| it.address.offset);
            let runs = STORE_BYTES
                .iter()
                .flat_map(|&bytes| (0..near.len()).filter_map(|start| run(&near[start..], bytes)).collect::<Vec<_>>());
            let runs: Vec<&[Plain]> =
                runs.filter(|run| run.len() > 1 && run.iter().any(|it| it.instruction == store)).collect();
            if !runs.into_iter().any(|run| self.fold_accesses(None, run, positions)) && is_member(store.accessed()) {
                self.fold_accesses(None, &[first], positions);
            }
        }
    }

    /// Folds a root or some stores, with the loads of one window below them or with none. Returns whether it did.
    fn fold_accesses(&mut self, root: Option<Val>, stores: &[Plain], positions: &FxHashMap<Val, usize>) -> bool {
        let tops: Vec<Val> = root.into_iter().chain(stores.iter().map(|store| store.instruction.accessed())).collect();
        let block = root.or(stores.first().map(|store| store.instruction)).and_then(Val::block);
        let is_offset = root.is_some_and(|root| root.ty().is_plain_pointer());
        let admits =
            |it: Val| it.block() == block && (Some(it) == root || is_member(it) || (is_offset && is_inner_offset(it)));
        let (members, leaves) = below(&tops, MAX_MEMBERS, admits);
        let loads = leaves.iter().filter(|it| it.is_load() && positions.contains_key(it) && !self.is_erased(**it));
        let mut loads: Vec<Plain> = loads.filter_map(|&load| Plain::any(self.analyses, load)).collect();
        let mut windows: Vec<Vec<Plain>> = Vec::new();
        while let Some(&first) = loads.first().filter(|_| windows.len() < MAX_WINDOWS) {
            let is_near = |it: &mut Plain| {
                it.address.base == first.address.base
                    && it.address.offset.abs_diff(first.address.offset) < MAX_WINDOW_BYTES as u64 / 2
            };
            windows.push(loads.extract_if(.., is_near).collect());
        }
        windows.extend(root.is_none().then(Vec::new));
        windows.into_iter().any(|loads| {
            let mut accesses = [&loads[..], stores].concat();
            accesses.sort_by_key(|access| positions[&access.instruction]);
            let outline = ExcerptOutline { root, members: &members, accesses: &accesses, shows_wrapping: false };
            let Some(excerpt) = Excerpt::lift(self.analyses, &outline) else { return false };
            propose(&excerpt).is_some_and(|(rewrite, store)| {
                may_gain(&excerpt, &rewrite, store, &accesses)
                    && excerpt.can_gather(self.analyses)
                    && self.attempt(&excerpt, &rewrite, store)
            })
        })
    }
}

/// The first of `stores`, which are sorted, if they fill just so many bytes without a gap.
fn run(stores: &[Plain], bytes: i64) -> Option<&[Plain]> {
    let end = |store: &Plain| store.address.offset + store.bytes;
    let run = &stores[..=stores.iter().position(|store| end(store) == stores[0].address.offset + bytes)?];
    run.windows(2).all(|pair| end(&pair[0]) == pair[1].address.offset).then_some(run)
}

/// Spares the proof unless an access goes, or changes its size or its type.
fn may_gain(excerpt: &Excerpt, rewrite: &Rewrite, store: Option<(i64, ValueId)>, old: &[Plain]) -> bool {
    let (fragment, stored) = (excerpt.fragment(), Vec::from_iter(store.map(|(_, id)| id)));
    let needed = rewrite.cone(fragment, if excerpt.stored().is_empty() { &rewrite.results } else { &stored });
    let get = |id: ValueId| rewrite.get(fragment, id);
    let is_slice = |&&id: &&ValueId| excerpt.window().is_some_and(|it| get(id).operands().first() == Some(&it.input));
    let loaded = |&slice: &ValueId| {
        let repacks = |&id: &ValueId| get(id).op() == Some(Op::Repack) && get(id).operands() == [slice];
        needed.iter().copied().find(repacks).unwrap_or(slice)
    };
    let mut new: Vec<Type> = needed.iter().filter(is_slice).map(loaded).chain(stored).map(|id| get(id).ty).collect();
    let mut old: Vec<Type> = old.iter().filter_map(|access| access.instruction.accessed().ty().lifted()).collect();
    new.sort();
    old.sort();
    new.len() <= old.len() && new != old
}
