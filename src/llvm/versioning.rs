//! Keeps a copy of a stretch of a block, for the case that its pointers turn out to overlap.

use super::edit::Editor;
use super::ffi::call;
use super::ir::{Block, Val};

unsafe extern "C" {
    fn uncast_can_be_copied(instruction: Val) -> bool;
    fn uncast_is_cold(block: Block) -> bool;
    fn uncast_keep_copy(
        first: Val,
        end: Val,
        early: *const Val,
        early_count: usize,
        added: *const Val,
        added_count: usize,
        distances: *const Distance,
        distance_count: usize,
    );
}

/// The address of the access `to` lies `least` bytes past that of `from`, or up to `count - 1` bytes further.
#[repr(C)]
pub struct Distance {
    pub from: Val,
    pub to: Val,
    pub least: i64,
    pub count: i64,
}

impl Val {
    /// Whether the instruction always returns, and may stand in two blocks of which one runs.
    pub fn can_be_copied(self) -> bool {
        self.is_instruction() && call!(uncast_can_be_copied(self))
    }
}

impl Block {
    /// Whether the weights of the one branch to it say that it hardly ever runs.
    pub fn is_cold(self) -> bool {
        call!(uncast_is_cold(self))
    }
}

impl Editor {
    /// Moves `early` before `first`, and makes a block of what then lies from `first` up to `end`. If any of `distances`
    /// holds, a cold copy of that block runs instead, which lacks `added`.
    pub fn keep_copy(&self, [first, end]: [Val; 2], early: &[Val], added: &[Val], distances: &[Distance]) {
        assert!(first.block().is_some() && first.block() == end.block() && !distances.is_empty());
        let (distances, count) = (distances.as_ptr(), distances.len());
        call!(uncast_keep_copy(first, end, early.as_ptr(), early.len(), added.as_ptr(), added.len(), distances, count));
    }
}
