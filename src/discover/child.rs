//! Runs other programs: the user's compiler tools, and uncast itself where LLVM might crash.

use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use anyhow::{Context, Result};

/// The status with which uncast ends on Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Somebody stopped the program. That says nothing about its input, so the run must not go on without it.
#[derive(Debug, thiserror::Error)]
#[error("{0} was interrupted")]
pub struct Interrupted(String);

/// Runs `command` to its end, with `input` as its standard input.
pub fn run(command: &mut Command, input: &[u8]) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let output = command.stdin(file).output().with_context(|| format!("cannot run {program}"))?;
    let is_stopped = matches!(output.status.signal(), Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP));
    if is_stopped || output.status.code() == Some(INTERRUPTED) { Err(Interrupted(program).into()) } else { Ok(output) }
}
