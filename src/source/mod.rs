//! Which function and loop of the source a piece of IR came from. Only remarks and reports depend on it.
#![allow(unsafe_code)]

mod supposition;

use std::ffi::c_void;
use std::iter::successors;
use std::ptr::NonNull;

pub use supposition::Supposition;

use crate::llvm::ffi::{Append, Opaque, call, collect};
use crate::llvm::{Analyses, Block, Val};

unsafe extern "C" {
    fn uncast_loop_of_block(analyses: Opaque, block: Block, found: &mut Loop) -> bool;
    fn uncast_place(instruction: Val) -> Option<Place>;
    fn uncast_place_of_call(place: Place) -> Option<Place>;
    fn uncast_position(place: Place, line: &mut u32, column: &mut u32, append: Append, file: Opaque);
    fn uncast_function_of_place(place: Place, append: Append, text: Opaque);
    fn uncast_demangle(name: *const u8, size: usize, append: Append, text: Opaque);
    fn uncast_label(block: Block, append: Append, text: Opaque);
    fn uncast_listing(instructions: *const Val, count: usize, append: Append, text: Opaque);
}

/// Parts of the paths of the standard libraries of Rust and C++.
const LIBRARIES: [&str; 2] = ["/rustc/", "/include/c++/"];

/// The file, line and column.
pub type Location = (String, u32, u32);

fn text(write: impl FnOnce(Append, Opaque)) -> String {
    String::from_utf8_lossy(&collect(write).1).into()
}

/// A position in the source, with the calls through which it was inlined. It is an `llvm::DILocation`, and lives as
/// long as its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Place(NonNull<c_void>);

impl Place {
    pub fn of(instruction: Val) -> Option<Place> {
        assert!(instruction.is_instruction());
        call!(uncast_place(instruction))
    }

    /// The call that was inlined to bring this place into its function.
    pub fn call(self) -> Option<Place> {
        call!(uncast_place_of_call(self))
    }

    /// Itself, and then the calls that it is inlined at, from the inside out.
    fn outwards(self) -> impl Iterator<Item = Place> {
        successors(Some(self), |place| place.call())
    }

    /// The same place as seen from the innermost function that also holds `others`, and is the user's own.
    pub fn beside(self, others: &[Place]) -> Place {
        let holds_all = |call: Place| others.iter().all(|other| other.outwards().any(|it| it == call));
        let is_own = |place: Place| !LIBRARIES.iter().any(|part| place.location().0.contains(part));
        self.outwards().find(|&place| place.call().is_none_or(holds_all) && is_own(place)).unwrap_or(self)
    }

    pub fn location(self) -> Location {
        let (mut line, mut column) = (0, 0);
        let file = text(|append, file| call!(uncast_position(self, &mut line, &mut column, append, file)));
        (file, line, column)
    }

    /// The function that it is written in.
    pub fn function(self) -> String {
        demangle(&text(|append, name| call!(uncast_function_of_place(self, append, name))))
    }
}

/// The name as the source has it, without parameters.
pub fn demangle(name: &str) -> String {
    match rustc_demangle::try_demangle(name) {
        Ok(path) => format!("{path:#}"),
        Err(_) => text(|append, plain| call!(uncast_demangle(name.as_ptr(), name.len(), append, plain))),
    }
}

/// As in `%for.body` or `%12`.
pub fn label(block: Block) -> String {
    text(|append, label| call!(uncast_label(block, append, label)))
}

/// A line of IR for each of these instructions of one function.
pub fn listing(instructions: &[Val]) -> Vec<String> {
    assert!(instructions.iter().all(|it| it.is_instruction()));
    if instructions.is_empty() {
        return Vec::new();
    }
    let all = text(|append, all| call!(uncast_listing(instructions.as_ptr(), instructions.len(), append, all)));
    all.lines().map(|line| line.split(", !").next().unwrap_or(line).trim().into()).collect()
}

/// A loop of the IR. LLVM makes several of them from one loop of the source.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Loop {
    pub header: Block,
    /// The block that leads back to the header, or the header if there are several.
    pub latch: Block,
    /// The header of the vector loop whose last iterations this one does, or else its own.
    pub main: Block,
    /// Where the front end says that it begins. rustc does not say, and the vectorizer keeps it only on the remainder.
    pub start: Option<Place>,
    pub depth: u32,
    pub has_branches: bool,
    pub has_inner_loops: bool,
    /// Whether it only does the iterations that a vectorized or unrolled loop leaves over.
    pub is_leftover: bool,
}

impl Loop {
    /// The innermost one around the block.
    pub fn of(analyses: &Analyses, block: Block) -> Option<Loop> {
        let [header, latch, main] = [block; 3];
        let (start, depth, has_branches, has_inner_loops, is_leftover) = Default::default();
        let mut found = Loop { header, latch, main, start, depth, has_branches, has_inner_loops, is_leftover };
        call!(uncast_loop_of_block(analyses.raw, block, &mut found)).then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_lose_their_mangling_parameters_and_hashes() {
        let names = ["blend", "_ZN5image5blendIhEEvPT_l", "_ZN4fade5blend17h0123456789abcdefE", "_ZN1a4halfEv"];
        assert_eq!(names.map(demangle), ["blend", "image::blend<unsigned char>", "fade::blend", "a::half"]);
        assert_eq!(demangle("_ZN4fade13Mix$LT$u8$GT$3run17h0123456789abcdefE"), "fade::Mix<u8>::run");
    }
}
