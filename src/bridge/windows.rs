//! Cuts a block into *stretches*, within which loads and stores may be merged, split and reordered. Trusted.
//!
//! New code may load anywhere in a stretch, and stores at its end. That is the same as the old order, because
//!
//! - control cannot leave a stretch, and nothing in it is volatile or atomic;
//! - nothing in it reads what a moved store wrote before, except for a load that can take the stored value instead;
//! - no write that stays touches what is loaded or moved;
//! - moved stores that may overlap are in different windows, which are stored in their old order.
//!
//! The addresses of one window differ by constants from one pointer, so all bytes between them lie in one allocation. A
//! race on a byte that the old code did not load only makes that byte undef.

use rustc_hash::FxHashMap;

use super::separation::Separation;
use crate::llvm::{Address, Aliases, Analyses, Block, Val};
use crate::term::LaneCount;

/// Each access is compared with those before it. A block of 16×16 pixels has this many.
const MAX_ACCESSES: usize = 768;
/// Accesses that are further from their base than half of this many bytes get windows of their own.
const MAX_SPAN: i64 = 1 << 13;

/// A load or a store of whole bytes that is neither volatile nor atomic.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    pub instruction: Val,
    pub address: Address,
    pub bytes: i64,
}

impl Plain {
    /// One that a region can hold.
    pub fn new(analyses: &Analyses, instruction: Val) -> Option<Plain> {
        let is_held = instruction.accessed().ty().lifted()?.is_of_regions();
        if is_held && instruction.lookup().is_none() { Plain::any(analyses, instruction) } else { None }
    }

    pub fn any(analyses: &Analyses, instruction: Val) -> Option<Plain> {
        if !(instruction.is_load() || instruction.is_store()) || instruction.is_ordered() {
            return None;
        }
        let ty = instruction.accessed().ty().lifted()?;
        if ty.width() % 8 != 0 || matches!(ty.lanes, LaneCount::Scalable(_)) {
            return None;
        }
        Some(Plain { instruction, address: analyses.address(instruction)?, bytes: ty.bytes().into() })
    }

    /// Equal for accesses that can share a window.
    pub fn neighbourhood(self) -> (usize, i64) {
        (self.address.base, (self.address.offset + MAX_SPAN / 2).div_euclid(MAX_SPAN))
    }

    /// For two of one base.
    pub fn overlaps(self, other: Plain) -> bool {
        let [a, b] = [self, other].map(|it| it.address.offset);
        a < b + other.bytes && b < a + self.bytes
    }
}

pub struct Stretch {
    pub(super) instructions: Vec<Val>,
    /// The instruction after the last.
    pub(super) end: Val,
    pub(super) loads: FxHashMap<Val, Plain>,
    /// The stores that move, by window.
    pub(super) stores: Vec<Vec<Plain>>,
    /// Stores that a later one of the same window overwrites.
    overwritten: Vec<Val>,
    /// Loads of just what a moved store wrote, with that value.
    pub(super) forwarded: Vec<(Val, Val)>,
    /// What must be tested at run time, if anything may be.
    pub(super) separation: Option<Separation>,
}

impl Stretch {
    fn new(end: Val) -> Stretch {
        let (instructions, loads, stores, overwritten, forwarded) = Default::default();
        Stretch { instructions, end, loads, stores, overwritten, forwarded, separation: None }
    }

    /// Whether one stretch holds all of `accesses`, from the first of them to the last, and only their stores move.
    pub(super) fn spans(analyses: &Analyses, accesses: &[Plain]) -> bool {
        let [first, last] = [0, accesses.len() - 1].map(|at| accesses[at].instruction);
        let accesses = &accesses.iter().map(|&access| (access.instruction, access)).collect();
        let mut cutter = Cutter::new(analyses, accesses, last);
        for instruction in std::iter::successors(Some(first), |it| it.next()).take(MAX_ACCESSES) {
            if !instruction.returns() || instruction.is_ordered() || !cutter.take(instruction) {
                return false;
            } else if instruction == last {
                return cutter.open.loads.len() + cutter.open.stores().count() == accesses.len();
            }
        }
        false
    }

    pub fn instructions(&self) -> &[Val] {
        &self.instructions
    }

    pub fn has_load(&self, load: Val) -> bool {
        self.loads.contains_key(&load)
    }

    pub fn stores(&self) -> impl Iterator<Item = Val> {
        self.stores.iter().flatten().map(|store| store.instruction)
    }

    /// All stores that a rewrite removes.
    pub fn removed(&self) -> impl Iterator<Item = Val> {
        self.stores().chain(self.overwritten.iter().copied())
    }

    /// The value that a load gets from a store of the stretch.
    pub fn forwarded(&self, load: Val) -> Option<Val> {
        self.forwarded.iter().find(|pair| pair.0 == load).map(|pair| pair.1)
    }

    /// The stores that move, by window.
    pub fn windows(&self) -> &[Vec<Plain>] {
        &self.stores
    }

    /// How many distances are tested at run time.
    pub fn tests(&self) -> usize {
        self.separation.as_ref().map_or(0, Separation::tests)
    }
}

/// `accesses` are the loads that may be lifted, and the stores that are to move.
pub fn stretches(analyses: &Analyses, block: Block, accesses: &FxHashMap<Val, Plain>) -> Vec<Stretch> {
    let end = block.terminator();
    let (mut cutter, mut found) = (Cutter::new(analyses, accesses, end), Vec::new());
    let after_phis = block.instructions().skip_while(|&it| Some(it) != block.first_place());
    for instruction in after_phis.take_while(|&it| it != end) {
        let is_barrier = !instruction.returns() || instruction.is_ordered();
        if is_barrier || !cutter.take(instruction) {
            found.push(cutter.close(instruction));
            assert!(is_barrier || cutter.take(instruction), "an empty stretch has no conflict");
        }
    }
    found.push(cutter.open);
    found
}

pub(super) struct Cutter<'a> {
    aliases: Aliases,
    accesses: &'a FxHashMap<Val, Plain>,
    pub open: Stretch,
    staying_writes: Vec<Val>,
}

impl<'a> Cutter<'a> {
    pub fn new(analyses: &Analyses, accesses: &'a FxHashMap<Val, Plain>, end: Val) -> Cutter<'a> {
        Cutter { aliases: Aliases::new(analyses), accesses, open: Stretch::new(end), staying_writes: Vec::new() }
    }

    /// Ends the open stretch before `end`.
    pub fn close(&mut self, end: Val) -> Stretch {
        let next = Stretch::new(self.open.end);
        self.staying_writes.clear();
        Stretch { end, ..std::mem::replace(&mut self.open, next) }
    }

    /// The window and the place of the last moved store that has the address and the type of `access`. Without tests at run
    /// time, LLVM has dealt with those.
    fn twin(&self, access: Plain) -> Option<(usize, usize)> {
        self.open.separation.as_ref()?;
        let ty = access.instruction.accessed().ty();
        let is_twin = |store: &Plain| store.address == access.address && store.instruction.accessed().ty() == ty;
        let mut windows = self.open.stores.iter().enumerate().rev();
        windows.find_map(|(window, stores)| Some((window, stores.iter().position(is_twin)?)))
    }

    /// Whether `access` overlaps no moved store from the window `first` on but for `twin`, if need be by a test at run time.
    fn is_apart(&mut self, access: Plain, first: usize, twin: Option<Val>) -> bool {
        let stores = self.open.stores[first..].iter().flatten().copied().filter(|it| Some(it.instruction) != twin);
        let touched: Vec<Plain> = stores.filter(|&store| self.may_touch(access.instruction, store)).collect();
        touched.is_empty() || self.open.separation.as_mut().is_some_and(|it| it.assume_apart(access, &touched))
    }

    fn may_touch(&self, other: Val, access: Plain) -> bool {
        match self.accesses.get(&other) {
            Some(&plain) if plain.address.base == access.address.base => plain.overlaps(access),
            _ => self.aliases.may_touch(other, access.instruction),
        }
    }

    /// Adds the instruction to the open stretch, unless it conflicts with that.
    pub fn take(&mut self, instruction: Val) -> bool {
        let (loads, stores) = (&self.open.loads, &self.open.stores);
        let touches = |&access: &Plain| self.may_touch(instruction, access);
        let count = || {
            loads.len()
                + self.open.forwarded.len()
                + self.staying_writes.len()
                + stores.iter().map(Vec::len).sum::<usize>()
        };
        if (instruction.may_read() || instruction.has_effects()) && count() >= MAX_ACCESSES {
            return false;
        }
        match self.accesses.get(&instruction) {
            Some(&store) if instruction.is_store() => {
                let own = stores.iter().rposition(|window| window[0].neighbourhood() == store.neighbourhood());
                let twin = self.twin(store).filter(|twin| Some(twin.0) == own);
                let twin = twin.map(|(window, at)| stores[window][at].instruction);
                match own.filter(|&own| self.is_apart(store, own, twin)) {
                    Some(own) => {
                        self.open.stores[own].retain(|it| Some(it.instruction) != twin);
                        self.open.stores[own].push(store);
                        self.open.overwritten.extend(twin);
                    }
                    None => self.open.stores.push(vec![store]),
                }
            }
            Some(&load) if let Some((window, at)) = self.twin(load) => {
                let twin = stores[window][at].instruction;
                if !self.is_apart(load, window, Some(twin)) {
                    return false;
                }
                self.open.forwarded.push((instruction, twin.accessed()));
            }
            Some(&load) => {
                if self.staying_writes.iter().any(|&write| self.may_touch(write, load)) || !self.is_apart(load, 0, None)
                {
                    return false;
                }
                self.open.loads.insert(instruction, load);
            }
            None if (!instruction.may_read() && !instruction.has_effects()) || instruction.lookup().is_some() => {}
            None if stores.iter().flatten().any(touches) => return false,
            None if !instruction.has_effects() => {}
            None if loads.values().any(touches) => return false,
            None => self.staying_writes.push(instruction),
        }
        self.open.instructions.push(instruction);
        true
    }
}
