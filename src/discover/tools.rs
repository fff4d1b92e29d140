//! The user's own `opt`, and the other tools of its LLVM.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::child;
use crate::llvm::LLVM_VERSION;

pub struct Tools {
    opt: PathBuf,
    llc: PathBuf,
    clang_format: PathBuf,
    /// Changes when `opt` does.
    pub identity: String,
}

/// The standard output and the standard error of a command that succeeds.
fn run(command: &mut Command, input: &str) -> Result<(String, String)> {
    let output = child::run(command, input.as_bytes())?;
    let [out, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    ensure!(output.status.success(), "{} failed: {}", command.get_program().display(), log.trim());
    Ok((out, log))
}

fn version(program: &Path) -> Result<String> {
    Ok(run(Command::new(program).arg("--version"), "")?.0)
}

/// The tool `name` of the same LLVM as `opt`, or else LLVM 22's.
fn beside(opt: &Path, name: &str) -> PathBuf {
    let path = opt.with_file_name(opt.file_name().unwrap_or_default().to_string_lossy().replacen("opt", name, 1));
    if path != opt && version(&path).is_ok() { path } else { format!("{name}-{LLVM_VERSION}").into() }
}

impl Tools {
    pub fn new(opt: &Path) -> Result<Tools> {
        let changed = std::fs::metadata(opt).and_then(|file| file.modified()).ok();
        let version =
            version(opt).context(format!("`opt` is needed; on Debian, the package llvm-{LLVM_VERSION} has it"))?;
        let [llc, clang_format] = ["llc", "clang-format"].map(|name| beside(opt, name));
        Ok(Tools { opt: opt.into(), llc, clang_format, identity: format!("{opt:?} {changed:?} {version}") })
    }

    pub fn optimize(&self, passes: &str, module: &str) -> Result<String> {
        Ok(run(Command::new(&self.opt).args(["-S", &format!("-passes={passes}")]), module)?.0)
    }

    /// The module, and what the passes wrote to standard error.
    pub(super) fn optimize_with(&self, plugin: &Path, passes: &str, module: &str) -> Result<(String, String)> {
        run(
            Command::new(&self.opt).arg("-load-pass-plugin").arg(plugin).args(["-S", &format!("-passes={passes}")]),
            module,
        )
    }

    /// The module as assembly.
    pub(super) fn compile(&self, flags: &[&str], module: &str) -> Result<String> {
        Ok(run(Command::new(&self.llc).arg("-O2").args(flags), module)?.0)
    }

    /// The C++ as `clang-format` lays it out in LLVM's style, or as it is where that tool is missing.
    pub(super) fn formatted(&self, cpp: &str) -> Result<String> {
        match run(Command::new(&self.clang_format).arg("--style=LLVM"), cpp) {
            Err(cause) if !cause.is::<child::Interrupted>() => Ok(cpp.into()),
            result => Ok(result?.0),
        }
    }

    /// The same as [`Tools::optimize_with`] for the module in a file.
    pub(super) fn optimize_file(&self, plugin: &Path, passes: &str, module: &Path) -> Result<(String, String)> {
        let mut command = Command::new(&self.opt);
        command.arg("-load-pass-plugin").arg(plugin).args(["-S", &format!("-passes={passes}"), "--"]);
        run(command.arg(module), "")
    }

    /// The flags that compile a plugin for `opt`.
    pub fn compiler_flags(&self) -> Result<Vec<String>> {
        let flags = run(Command::new(beside(&self.opt, "llvm-config")).arg("--cxxflags"), "");
        let flags =
            flags.context(format!("`llvm-config` is needed; on Debian, the package llvm-{LLVM_VERSION}-dev has it"))?.0;
        Ok(flags.split_whitespace().map(String::from).collect())
    }
}
