//! Stands in for the linker of clang or rustc.
//!
//! CMake learns the system's library folders from a command with `-ld` in its name, and would take a plain
//! `uncast-ld` for the linker of a cross compiler.

fn main() -> std::process::ExitCode {
    uncast_wrappers::linker(uncast_wrappers::llvm!())
}
