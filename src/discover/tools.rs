//! The user's own `opt`, and the `llc` beside it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::child;

pub struct Tools {
    opt: PathBuf,
    llc: PathBuf,
    /// Changes when `opt` does.
    pub identity: String,
}

fn run(program: &Path, flags: &[&str], input: &str) -> Result<String> {
    let output = child::run(Command::new(program).args(flags), input.as_bytes())?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

impl Tools {
    pub fn new(opt: &Path) -> Result<Tools> {
        let beside =
            opt.with_file_name(opt.file_name().unwrap_or_default().to_string_lossy().replacen("opt", "llc", 1));
        let llc =
            Some(beside).filter(|llc| llc != opt && run(llc, &["--version"], "").is_ok()).unwrap_or("llc-22".into());
        let changed = std::fs::metadata(opt).and_then(|file| file.modified()).ok();
        let version = run(opt, &["--version"], "").context("`opt` is needed; on Debian, the package llvm-22 has it")?;
        let identity = format!("{opt:?} {changed:?} {version}");
        Ok(Tools { opt: opt.into(), llc, identity })
    }

    pub(super) fn optimize(&self, passes: &str, module: &str) -> Result<String> {
        run(&self.opt, &["-S", &format!("-passes={passes}")], module)
    }

    /// Assembly.
    pub(super) fn compile(&self, flags: &[&str], module: &str) -> Result<String> {
        run(&self.llc, &[&["-O2"], flags].concat(), module)
    }
}

/// The lines of the function `name` in printed IR, without its first and last.
pub(super) fn body<'a>(module: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("@{name}(");
    let lines = module.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&start)));
    lines.skip(1).take_while(|line| *line != "}").map(str::trim).collect()
}
