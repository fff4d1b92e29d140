//! What a corpus is made of: modules, and commands that compile to modules.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

/// One entry of a `compile_commands.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Compilation {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Module(PathBuf),
    /// With the file that lists it.
    Compilation(PathBuf, Compilation),
    /// What a shard of an earlier step wrote.
    Harvest(PathBuf),
    Wins(PathBuf),
    /// With the cause.
    Unreadable(PathBuf, String),
}

fn compilations(path: &Path) -> Result<Vec<Input>> {
    let entries: Vec<Compilation> =
        serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    Ok(entries.into_iter().map(|entry| Input::Compilation(path.into(), entry)).collect())
}

/// Each input once, in one order however they were named. Folders give their modules, but none from `output`.
pub fn list_inputs(paths: &[PathBuf], output: &Path) -> Vec<Input> {
    let (mut inputs, output) = (Vec::new(), output.canonicalize().ok());
    let walk = |path| walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let is_output = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_type().is_dir() && entry.path().canonicalize().ok() == output
    };
    let mut seen = std::collections::HashSet::new();
    for (root, entry) in
        paths.iter().flat_map(|root| walk(root).filter_entry(|entry| !is_output(entry)).map(move |entry| (root, entry)))
    {
        let (path, is_named) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => (entry.path().to_path_buf(), entry.depth() == 0),
            Err(error) => {
                let cause = error.io_error().map_or("a loop of links".into(), ToString::to_string);
                inputs.push(Input::Unreadable(error.path().unwrap_or(root).into(), cause));
                continue;
            }
        };
        match path.extension().and_then(OsStr::to_str) {
            _ if !seen.insert(path.canonicalize().unwrap_or(path.clone())) => {}
            Some("ll" | "bc") => inputs.push(Input::Module(path)),
            _ if !is_named => {}
            Some("harvest") => inputs.push(Input::Harvest(path)),
            Some("wins") => inputs.push(Input::Wins(path)),
            Some("json") => inputs
                .extend(compilations(&path).unwrap_or_else(|error| vec![Input::Unreadable(path, error.to_string())])),
            _ => inputs.push(Input::Module(path)),
        }
    }
    inputs.sort();
    inputs.dedup();
    inputs
}

impl Compilation {
    pub fn source(&self) -> PathBuf {
        self.directory.join(&self.file)
    }

    /// The flags without the compiler, its outputs, and what would keep it from optimizing.
    fn flags(&self) -> Result<Vec<String>> {
        let words = self
            .arguments
            .clone()
            .or_else(|| shlex::split(self.command.as_deref()?))
            .context("the entry has no command")?;
        let mut words = words
            .into_iter()
            .skip_while(|word| !word.starts_with(['-', '@']) && self.directory.join(word) != self.source());
        let mut flags = vec!["-O2".to_string()];
        while let Some(word) = words.next() {
            match &*word {
                "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" | "--serialize-diagnostics" => _ = words.next(),
                "-O0" | "-S" | "-E" => {}
                _ if ["-o", "-M", "-Wp,-M", "-flto", "-save-temps", "--coverage", "-ftest-coverage"]
                    .iter()
                    .any(|start| word.starts_with(start)) => {}
                _ => flags.push(word),
            }
        }
        Ok(flags)
    }

    /// Compiles to optimized bitcode with line numbers, and writes no file.
    pub fn run(&self, clang: &Path) -> Result<Vec<u8>> {
        let mut command = Command::new(if clang.exists() { std::path::absolute(clang)? } else { clang.into() });
        command.args(["-w", "-gline-tables-only", "-c", "-emit-llvm", "-o", "-"]).args(self.flags()?);
        let output = command.current_dir(&self.directory).stdin(Stdio::null()).output();
        let output =
            output.with_context(|| format!("cannot run {} in {}", clang.display(), self.directory.display()))?;
        if !output.status.success() {
            bail!(
                "{}",
                String::from_utf8_lossy(&output.stderr)
                    .lines()
                    .find(|line| line.contains("error"))
                    .unwrap_or("the compiler failed")
            );
        }
        Ok(output.stdout)
    }
}
