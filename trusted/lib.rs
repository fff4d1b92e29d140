//! The trusted core of uncast, compiled alone. Nothing links this crate: it exists so that the build fails if one of
//! these modules names anything of the search, the sampler, the printer or the prices.
// The core's tests use the rest, and run as those of `uncast`.
#![cfg(not(test))]
#![allow(dead_code, unused_imports, reason = "the callers are not here")]

#[path = "../src/bridge/mod.rs"]
mod bridge;
#[path = "../src/fragment/mod.rs"]
mod fragment;
#[path = "../src/llvm/mod.rs"]
mod llvm;
#[path = "../src/smt/mod.rs"]
mod smt;
#[path = "../src/term/mod.rs"]
mod term;
