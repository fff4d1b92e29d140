//! The `uncast` command and the plugin, as users run them.

mod bad_input;
mod builds;
mod cache;
mod cargo;
mod discover;
mod docs;
mod harm;
mod ir_files;
mod opt;
mod plugin;
mod prove;
mod real_ir;
mod release;
mod remarks;
mod simplify;
mod support;
mod vector_changes;
mod vector_loops;
mod verify;
mod verify_memory;
