//! Keeps ccache from serving objects that were made with other options, rules or programs.
//!
//! ccache sees neither the environment's options nor what is behind `uncast-cc`, but it hashes the preprocessed text. So
//! that text gets a fingerprint of them. In its direct and depend modes ccache would skip the preprocessor, but it uses
//! neither for code that depends on a file with the word `__TIME__`. This program is such a file.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::flags::OPTION;
use crate::installation::Installation;
use crate::options::Options;
use crate::process::{self, Parent, file_name, values};

pub fn is_caller() -> bool {
    Parent::read().is_ok_and(|parent| file_name(&parent.program) == "ccache")
}

/// For the depend mode, which reads the output of `-MD`.
pub fn dependency_flag() -> Result<String> {
    Ok(format!("-Xclang=-fdepfile-entry={}", std::env::current_exe()?.display()))
}

/// Runs `clang`, whose arguments are `words` and include `-E`, and adds to its output.
pub fn preprocess(installation: &Installation, mut clang: Command, words: &[String]) -> Result<ExitCode> {
    let status = clang.status().with_context(|| process::cannot_run(&clang))?;
    if status.success() {
        let options = Options::with(values(words, OPTION));
        let fingerprint = options.fingerprint(&[Path::new(clang.get_program()), Path::new(&installation.plugin()?)]);
        let end = format!("\n# 1 \"{}\"\n/* __TIME__ {fingerprint} */\n", std::env::current_exe()?.display());
        match words.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| &pair[1]).filter(|&path| path != "-") {
            Some(path) => std::fs::File::options().append(true).open(path)?.write_all(end.as_bytes())?,
            None => std::io::stdout().write_all(end.as_bytes())?,
        }
    }
    Ok(process::exit_code(status))
}
