//! The `uncast` command.

mod discover;
mod enumerate;
mod files;
mod flags;
#[cfg(test)]
mod fuzz;
mod manual;
mod opt;
mod progress;
mod prove;
mod report;
mod settings;
mod simplify;
mod snippet;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Simplifies the integer casts in LLVM IR, and proves every change.
///
/// Exit status: 0 done or valid, 1 refuted, 2 bad input or usage, 3 unknown.
#[derive(Parser)]
#[command(name = "uncast", version)]
enum Command {
    Opt(opt::Opt),
    Verify(verify::Verify),
    Simplify(simplify::Simplify),
    Prove(prove::Prove),
    Discover(discover::Discover),
    Enumerate(enumerate::Enumerate),
    Flags(flags::Flags),
    Manual(manual::Manual),
}

/// From best to worst. An error is bad input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    Unknown,
    Refuted,
}

/// Runs the command with the arguments of the process.
pub fn main() -> ExitCode {
    files::finish_writes_on_interrupt();
    let result = match Command::parse() {
        Command::Opt(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Simplify(command) => command.run(),
        Command::Prove(command) => command.run(),
        Command::Discover(command) => command.run(),
        Command::Enumerate(command) => command.run(),
        Command::Flags(command) => command.run(),
        Command::Manual(command) => command.run(),
    };
    ExitCode::from(match result {
        Ok(Status::Done) => 0,
        Ok(Status::Refuted) => 1,
        Ok(Status::Unknown) => 3,
        Err(error) => {
            let is_closed_pipe = error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
            if !is_closed_pipe {
                files::say(format_args!("error: {error:#}"));
            }
            2
        }
    })
}
