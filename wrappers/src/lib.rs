//! The programs that stand in for compilers and linkers, so that a build uses the plugin.
//!
//! They run for every file and every probe of a build. So they are a crate of their own, which loads neither LLVM nor Z3.

mod clang;
mod installation;
mod options;
mod process;
mod rust;

use std::process::{Command, ExitCode};

use anyhow::Result;

pub use crate::clang::flags::{compile_flags, link_flag, never_unused, option_flags};
pub use crate::installation::{Installation, Llvm};
pub use crate::options::Options;
use crate::process::Parent;

/// `uncast-cc` and `uncast-c++`, which run the `driver` `clang` or `clang++`.
pub fn compiler(llvm: Llvm, driver: &str) -> ExitCode {
    run(llvm, |installation| clang::compiler::run(installation, driver))
}

/// `uncast-rustc`
pub fn rustc(llvm: Llvm) -> ExitCode {
    run(llvm, rust::compiler::run)
}

/// `uncast-ld-shim`, which clang or rustc runs in place of a linker. It reads the command line of that compiler, to learn
/// which linker the user chose and how the code is optimized.
pub fn linker(llvm: Llvm) -> ExitCode {
    run(llvm, |installation| {
        let parent = Parent::read()?;
        match rust::linker::calling_crate(&parent) {
            Some(unit) => rust::linker::run(installation, &unit),
            None => clang::linker::run(installation, &parent),
        }
    })
}

/// Runs the program of LLVM that has this `name`.
pub fn tool(llvm: Llvm, name: &str) -> ExitCode {
    run(llvm, |installation| {
        process::replace_with(Command::new(installation.tool(name)?).args(process::own_arguments()))
    })
}

fn run(llvm: Llvm, program: impl FnOnce(&Installation) -> Result<ExitCode>) -> ExitCode {
    Installation::find(llvm).and_then(|installation| program(&installation)).unwrap_or_else(|error| {
        eprintln!("error: uncast: {error:#}");
        ExitCode::FAILURE
    })
}
