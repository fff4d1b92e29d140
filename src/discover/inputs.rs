//! What a corpus is made of: modules, and commands that compile to modules.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::compilation::Compilation;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Module(PathBuf),
    /// With the file that lists it.
    Compilation(PathBuf, Compilation),
    /// The manifest of a cargo project.
    Cargo(PathBuf),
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
        match path.extension().map(OsStr::to_ascii_lowercase).as_deref().and_then(OsStr::to_str) {
            _ if !seen.insert(path.canonicalize().unwrap_or(path.clone())) => {}
            Some("ll" | "bc") => inputs.push(Input::Module(path)),
            _ if !is_named => {}
            Some("toml") => inputs.push(Input::Cargo(path)),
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

/// The `.ll` files below a folder of LLVM's tests, each with its name there. Of a whole checkout only InstCombine's count.
pub fn list_tests(folder: &Path) -> Result<BTreeMap<PathBuf, String>> {
    let within = ["llvm/test/Transforms/InstCombine", "test/Transforms/InstCombine"].map(|path| folder.join(path));
    let (root, mut all) = (within.into_iter().find(|path| path.is_dir()).unwrap_or(folder.into()), BTreeMap::new());
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.with_context(|| format!("cannot read LLVM's tests in {}", root.display()))?.into_path();
        if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ll")) {
            let name = path.strip_prefix(&root).ok().filter(|_| path != root).unwrap_or(&path);
            all.insert(path.clone(), name.to_string_lossy().into());
        }
    }
    ensure!(!all.is_empty(), "{} holds no .ll file; name a checkout of LLVM, or a folder of its tests", root.display());
    Ok(all)
}
