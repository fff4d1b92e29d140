//! A change that stands in a function and is not yet in use, so that it can be priced as it will run. Trusted.

use rustc_hash::{FxHashMap, FxHashSet};

use super::separation::Separation;
use super::splice::editor;
use crate::llvm::Val;

/// Must end in [`Staged::commit`] or [`Staged::discard`].
#[derive(Debug, Default)]
#[must_use]
pub struct Staged {
    /// The new instructions, stores and phis included. Nothing old uses them.
    pub added: Vec<Val>,
    /// Old instructions, each with the value that takes over all of its uses.
    pub replaced: Vec<(Val, Val)>,
    /// Old stores.
    pub removed: Vec<Val>,
    /// The first instruction and the end of a stretch whose old code is kept for the case that its test fails.
    pub conditional: Option<([Val; 2], Separation)>,
}

impl Staged {
    /// The replacements, where a successor that is itself replaced has given way to its own.
    pub fn successors(&self) -> Vec<(Val, Val)> {
        let pairs = || self.replaced.iter().copied().filter(|(old, new)| old != new);
        let next: FxHashMap<Val, Val> = pairs().collect();
        let last = |mut value: Val| {
            for _ in 0..next.len() {
                let Some(&successor) = next.get(&value) else { return value };
                value = successor;
            }
            panic!("replacements form no cycle")
        };
        pairs().map(|(old, new)| (old, last(new))).collect()
    }

    /// What a commit erases: the removed stores, and the old and new code that nothing can observe then.
    pub fn dying(&self) -> Vec<Val> {
        let successors: FxHashMap<Val, Val> = self.successors().into_iter().collect();
        let operands = |value: Val| value.operands().map(|operand| *successors.get(&operand).unwrap_or(&operand));
        let (mut suspects, mut dead) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<Val> = self.added.iter().chain(&self.removed).copied().collect();
        pending.extend(self.replaced.iter().map(|&(old, _)| old));
        let removed: FxHashSet<Val> = self.removed.iter().copied().collect();
        let may_go = |value: Val| removed.contains(&value) || value.is_removable();
        while let Some(value) = pending.pop() {
            let is_suspect = || may_go(value) && (successors.contains_key(&value) || value.users().all(may_go));
            if !dead.contains(&value) && is_suspect() {
                dead.insert(value);
                suspects.push(value);
                pending.extend(value.operands());
            }
        }
        let is_used = |value: &Val| value.users().any(|user| !dead.contains(&user));
        let used = suspects.iter().chain(successors.keys()).copied().filter(is_used);
        let mut alive: Vec<Val> = used.map(|value| *successors.get(&value).unwrap_or(&value)).collect();
        while let Some(value) = alive.pop() {
            if dead.remove(&value) {
                alive.extend(operands(value));
            }
        }
        suspects.retain(|value| dead.contains(value));
        suspects
    }

    /// Puts the change to use. Returns the handles of what was erased, which may only be compared.
    pub fn commit(self) -> Vec<Val> {
        let editor = editor();
        if let Some((ends, separation)) = &self.conditional {
            editor.keep_copy(*ends, &separation.early, &self.added, &separation.distances());
        }
        let dying = self.dying();
        for (old, new) in self.successors() {
            if self.added.contains(&new) {
                editor.take_name(new, old);
            }
            editor.replace_uses(old, new);
        }
        editor.erase(&dying);
        dying
    }

    /// Leaves the function as it was before the change was staged.
    pub fn discard(self) {
        editor().take_back(&self.added);
    }
}
