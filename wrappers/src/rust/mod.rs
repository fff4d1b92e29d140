//! Rust. rustc has an LLVM of its own, which cannot load the plugin.
//!
//! So rustc compiles a crate as it always does, and `-Csave-temps` keeps the optimized bitcode of each object. The pass
//! runs on that, and where it changes something, `llc` makes the object again. Every other object stays as rustc made it.

mod backend;
pub mod compiler;
pub mod linker;
mod unit;

/// In the name of each file that rustc makes on the way to its outputs.
const TEMPORARY: &str = ".rcgu.";
/// The end of the name of an object. Its optimized bitcode is beside it, with the extension `bc`.
const OBJECT: &str = ".rcgu.o";

/// Whatever goes wrong, the crate is still built as it would be without uncast.
fn warning(unit: &unit::Unit, cause: &anyhow::Error) -> String {
    format!("warning: uncast is off for `{}`: {cause:#}", unit.value("--crate-name").unwrap_or("this crate"))
}
