//! Cuts a block into *stretches*, within which loads and stores may be merged, split and reordered. Trusted.
//!
//! New code may load anywhere in a stretch, and stores at its end. That is the same as the old order, because
//!
//! - control cannot leave a stretch, and nothing in it is volatile or atomic;
//! - nothing in it reads what a moved store wrote before, and no write that stays touches what is loaded or moved;
//! - moved stores that may overlap are in different windows, which are stored in their old order.
//!
//! The addresses of one window differ by constants from one pointer, so all bytes between them lie in one allocation. A
//! race on a byte that the old code did not load only makes that byte undef.

use rustc_hash::FxHashMap;

use crate::llvm::{Address, Aliases, Analyses, Block, Val};
use crate::term::LaneCount;

/// Each access is compared with those before it. A block of 16×16 pixels has this many.
const MAX_ACCESSES: usize = 768;
/// Accesses that are further from their base than half of this many bytes get windows of their own.
const MAX_SPAN: i64 = 1 << 13;

/// A load or a store of whole bytes that is neither volatile nor atomic.
#[derive(Clone, Copy)]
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
}

impl Stretch {
    fn new(end: Val) -> Stretch {
        Stretch { instructions: Vec::new(), end, loads: FxHashMap::default(), stores: Vec::new() }
    }

    /// Whether one stretch holds all of `accesses`, from the first of them to the last, and only their stores move.
    pub(super) fn spans(analyses: &Analyses, accesses: &[Plain]) -> bool {
        let [first, last] = [0, accesses.len() - 1].map(|at| accesses[at].instruction);
        let accesses = &accesses.iter().map(|&access| (access.instruction, access)).collect();
        let mut cutter =
            Cutter { aliases: Aliases::new(analyses), accesses, open: Stretch::new(last), staying_writes: Vec::new() };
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
}

/// `accesses` are the loads that may be lifted, and the stores that are to move.
pub fn stretches(analyses: &Analyses, block: Block, accesses: &FxHashMap<Val, Plain>) -> Vec<Stretch> {
    let (aliases, end) = (Aliases::new(analyses), block.terminator());
    let mut cutter = Cutter { aliases, accesses, open: Stretch::new(end), staying_writes: Vec::new() };
    let mut found = Vec::new();
    let after_phis = block.instructions().skip_while(|&it| Some(it) != block.first_place());
    for instruction in after_phis.take_while(|&it| it != end) {
        let is_barrier = !instruction.returns() || instruction.is_ordered();
        if is_barrier || !cutter.take(instruction) {
            found.push(Stretch { end: instruction, ..std::mem::replace(&mut cutter.open, Stretch::new(end)) });
            cutter.staying_writes.clear();
            assert!(is_barrier || cutter.take(instruction), "an empty stretch has no conflict");
        }
    }
    found.push(cutter.open);
    found
}

struct Cutter<'a> {
    aliases: Aliases,
    accesses: &'a FxHashMap<Val, Plain>,
    open: Stretch,
    staying_writes: Vec<Val>,
}

impl Cutter<'_> {
    fn may_touch(&self, other: Val, access: Plain) -> bool {
        match self.accesses.get(&other) {
            Some(&plain) if plain.address.base == access.address.base => plain.overlaps(access),
            _ => self.aliases.may_touch(other, access.instruction),
        }
    }

    /// Adds the instruction to the open stretch, unless it conflicts with that.
    fn take(&mut self, instruction: Val) -> bool {
        let (loads, stores) = (&self.open.loads, &self.open.stores);
        let touches = |&access: &Plain| self.may_touch(instruction, access);
        let count = || loads.len() + self.staying_writes.len() + stores.iter().map(Vec::len).sum::<usize>();
        if (instruction.may_read() || instruction.has_effects()) && count() >= MAX_ACCESSES {
            return false;
        }
        match self.accesses.get(&instruction) {
            Some(&store) if instruction.is_store() => {
                let first_free =
                    stores.iter().rposition(|window| window.iter().any(touches)).map_or(0, |last| last + 1);
                let is_own = |window: &&mut Vec<Plain>| window[0].neighbourhood() == store.neighbourhood();
                match self.open.stores[first_free..].iter_mut().find(is_own) {
                    Some(window) => window.push(store),
                    None => self.open.stores.push(vec![store]),
                }
            }
            _ if (!instruction.may_read() && !instruction.has_effects()) || instruction.lookup().is_some() => {}
            _ if stores.iter().flatten().any(touches) => return false,
            Some(&load) if self.staying_writes.iter().any(|&write| self.may_touch(write, load)) => return false,
            Some(&load) => _ = self.open.loads.insert(instruction, load),
            None if !instruction.has_effects() => {}
            None if loads.values().any(touches) => return false,
            None => self.staying_writes.push(instruction),
        }
        self.open.instructions.push(instruction);
        true
    }
}
