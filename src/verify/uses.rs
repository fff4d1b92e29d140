//! What a function plainly does with its parameters and its allocas.

use rustc_hash::{FxHashMap, FxHashSet};

use super::allowed;
use super::bytes::MAX_BYTES;
use crate::llvm::{Function, Operation, Property, Transfer, Val};
use crate::term::Op;

/// What is done with the pointers that are computed from one value.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub loads: bool,
    pub stores: bool,
    /// Whether `llvm.lifetime.start` or `llvm.lifetime.end` names one.
    pub is_marked: bool,
    /// Whether one is compared or returned.
    pub is_shown: bool,
    /// Whether anything else is, which may let other code access them.
    pub escapes: bool,
    /// The greatest that an access asks for.
    pub alignment: u64,
}

/// The kind and the length of a transfer that is modelled byte by byte.
pub fn short_transfer(it: Val) -> Option<(Transfer, u64)> {
    it.transfer().filter(|&(_, bytes)| (1..=MAX_BYTES).contains(&bytes))
}

/// Whether each pointer that `it` gives is an offset from one of its operands.
fn derives(it: Val) -> bool {
    it.ty().is_plain_pointer()
        && matches!(it.operation(), Some(Operation::Address { .. } | Operation::Phi | Operation::OnFields(Op::Select)))
}

/// The parameters, allocas, constants and other pointers that `pointer` may be an offset from.
fn origins(pointer: Val) -> Vec<Val> {
    let (mut seen, mut pending, mut origins) = (FxHashSet::default(), vec![pointer], Vec::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        } else if derives(value) {
            pending.extend(value.operands().filter(|operand| operand.ty().is_plain_pointer()));
        } else {
            origins.push(value);
        }
    }
    origins
}

fn use_by(it: Val, position: usize) -> Uses {
    let access = |stores: bool, alignment| Uses { loads: !stores, stores, alignment, ..Uses::default() };
    match it.operation() {
        Some(Operation::Access(found))
            if position == usize::from(found.stored.is_some()) && allowed::is_plain(&it.properties()) =>
        {
            access(found.stored.is_some(), found.alignment)
        }
        Some(Operation::ComparePointers(..) | Operation::Return(_)) => Uses { is_shown: true, ..Uses::default() },
        _ if short_transfer(it).is_some() => {
            let properties = it.properties();
            let alignments = properties.iter().filter(|it| it.name() == "align" && it.position() == Some(position + 1));
            access(position == 0, alignments.filter_map(Property::number).max().unwrap_or(1))
        }
        _ => Uses { is_marked: it.is_lifetime_marker(), escapes: !it.is_lifetime_marker(), ..Uses::default() },
    }
}

/// For each origin of a pointer that is used.
pub fn of(function: Function) -> FxHashMap<Val, Uses> {
    let mut all = FxHashMap::<Val, Uses>::default();
    for it in function.instructions().filter(|&it| !derives(it)) {
        let callee = if let Some(Operation::Call(callee)) = it.operation() { Some(callee) } else { None };
        let operands = it.operands().chain(callee.filter(|callee| !callee.is_constant()));
        for (position, operand) in operands.enumerate().filter(|(_, operand)| operand.ty().is_plain_pointer()) {
            let new = use_by(it, position);
            for origin in origins(operand) {
                let uses = all.entry(origin).or_default();
                uses.loads |= new.loads;
                uses.stores |= new.stores;
                uses.is_marked |= new.is_marked;
                uses.is_shown |= new.is_shown;
                uses.escapes |= new.escapes;
                uses.alignment = uses.alignment.max(new.alignment);
            }
        }
    }
    all
}
