//! Command lines, and running other programs.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};

/// Response files can name others. Real ones are a level or two deep, and clang reports one that names itself.
const MAX_RESPONSE_DEPTH: usize = 8;

/// The name that this program was called by.
pub fn own_name() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

pub fn own_arguments() -> Vec<OsString> {
    std::env::args_os().skip(1).collect()
}

/// `arguments` as text, with the words of each response file in place of its `@FILE`.
pub fn expanded(arguments: &[impl AsRef<OsStr>]) -> Vec<String> {
    let expand = |word: String| {
        let text = word.strip_prefix('@').and_then(|path| std::fs::read(path).ok());
        let text = text.map(|bytes| String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
        text.and_then(|text| shlex::split(text.trim_start_matches('\u{feff}'))).unwrap_or_else(|| vec![word])
    };
    let words = arguments.iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    (0..MAX_RESPONSE_DEPTH).fold(words, |words: Vec<String>, _| words.into_iter().flat_map(expand).collect())
}

/// What follows `prefix` in each word that starts with it.
pub fn values<'a>(words: &'a [String], prefix: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    words.iter().filter_map(move |word| word.strip_prefix(prefix))
}

/// The process that started this one.
pub struct Parent {
    pub program: PathBuf,
    /// The name that it was called by.
    pub name: OsString,
    pub arguments: Vec<OsString>,
}

impl Parent {
    pub fn read() -> Result<Parent> {
        let folder = PathBuf::from(format!("/proc/{}", parent_id()));
        let context = || format!("cannot read the command of the calling program in {}", folder.display());
        let line = std::fs::read(folder.join("cmdline")).with_context(context)?;
        let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
        let mut words = words.map(|word| OsStr::from_bytes(word).to_owned());
        let program = folder.join("exe").read_link().with_context(context)?;
        Ok(Parent { program, name: words.next().unwrap_or_default(), arguments: words.collect() })
    }

    /// Writes a line to its standard error. A build does not fail for a message that cannot be shown.
    pub fn say(line: &str) {
        let stream = std::fs::File::options().append(true).open(format!("/proc/{}/fd/2", parent_id()));
        _ = stream.and_then(|mut stream| stream.write_all(format!("{line}\n").as_bytes()));
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

/// Puts `command` in the place of this process, and so returns only an error.
pub fn replace_with(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| cannot_run(command))
}

/// What a command that must succeed prints, on standard output and on standard error.
pub fn output(command: &mut Command) -> Result<[String; 2]> {
    let output = command.output().with_context(|| cannot_run(command))?;
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{} failed: {}", command.get_program().display(), err.trim());
    Ok([out, err])
}

pub fn exit_code(status: ExitStatus) -> ExitCode {
    status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
