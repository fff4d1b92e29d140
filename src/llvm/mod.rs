//! A safe wrapper of LLVM. Trusted.
#![allow(unsafe_code)]

mod analyses;
mod decode;
mod edit;
pub mod ffi;
#[cfg(test)]
mod folder_tests;
mod ir;
mod memory;
mod module;
mod objects;
mod operation;
mod versioning;

pub use analyses::Analyses;
pub use decode::{BINARY, CASTS, Decoded, INTRINSICS, OTHERS};
pub use edit::Editor;
pub use ir::{Block, Function, Ty, Val};
pub use memory::{Address, Aliases};
pub use module::{LLVM_VERSION, Module, exit_at_once};
pub use objects::Transfer;
pub use operation::{Access, Offset, Operation, Property};
pub use versioning::Distance;
