//! A safe wrapper of LLVM, and the only unsafe code. Trusted.
#![allow(unsafe_code)]

mod analyses;
mod decode;
mod edit;
mod ffi;
#[cfg(test)]
mod folder_tests;
mod ir;
mod lanes;
mod module;
mod operation;
mod target;

pub use analyses::Analyses;
pub use decode::Decoded;
pub use edit::Editor;
pub use ir::{Attributes, Block, DebugLocation, Function, Val};
pub use module::{LLVM_VERSION, Module, exit_at_once};
pub use operation::{Access, Offset, Operation, Property};
pub use target::{LoopCost, Measure, Priced, Target};
