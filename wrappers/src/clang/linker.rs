//! `uncast-ld-shim` under clang: runs the linker that clang would have run, and has lld load the plugin.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::flags::OPTION;
use crate::installation::{Installation, is_uncast};
use crate::options::Options;
use crate::process::{self, Parent, file_name, values};

pub const LOAD_PLUGIN: &str = "--load-pass-plugin=";

pub fn run(installation: &Installation, clang: &Parent) -> Result<ExitCode> {
    let arguments = process::own_arguments();
    let (words, mut clang_words) = (process::expanded(&arguments), process::expanded(&clang.arguments));
    let own_name = file_name(&process::own_name());
    let count = clang_words.len();
    clang_words
        .retain(|word| word.strip_prefix("--ld-path=").is_none_or(|path| file_name(Path::new(path)) != own_name));
    ensure!(
        clang_words.len() < count,
        "{own_name} is for clang's `--ld-path` and rustc's `-Clinker`; see `uncast flags`"
    );

    let (usual, lld) = (usual_linker(clang, &clang_words)?, installation.tool("ld.lld"));
    let is_thin = words.iter().any(|word| word == "-plugin-opt=thinlto");
    let is_chosen = values(&clang_words, "-fuse-ld=").chain(values(&clang_words, "--ld-path=")).next().is_some();
    // Only lld loads pass plugins. With ThinLTO no loop is vectorized before the link, so there it replaces GNU ld,
    // unless the user asked for that.
    let can_replace = is_thin && !is_chosen && file_name(&usual).rsplit('-').next() == Some("ld");
    let is_usual =
        |lld: &Path| file_name(&usual).starts_with("ld.lld") && usual.canonicalize().ok() == lld.canonicalize().ok();
    match lld {
        Ok(lld) if can_replace || is_usual(&lld) => {
            let mut command = Command::new(lld);
            load_plugin(command.args(arguments), installation, &words, &clang_words)?;
            process::replace_with(&mut command)
        }
        _ => {
            if is_thin {
                let way_out = lld.err().map_or("use -fuse-ld=lld".into(), |missing| missing.to_string());
                eprintln!("warning: uncast is off: {} cannot load it for ThinLTO; {way_out}", usual.display());
            }
            process::replace_with(Command::new(usual).args(arguments))
        }
    }
}

/// The last program that `clang` runs for these words. That depends on its flags, its target and the name it was called by.
fn usual_linker(clang: &Parent, words: &[String]) -> Result<PathBuf> {
    // The words may be too many for a command line.
    let response = tempfile::NamedTempFile::new()?;
    let quoted = words.iter().map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")));
    std::fs::write(&response, quoted.collect::<String>())?;
    let mut command = Command::new(&clang.program);
    command.arg0(&clang.name).arg("-###").arg(format!("@{}", response.path().display()));
    let output = command.output().with_context(|| process::cannot_run(&command))?;
    let jobs = String::from_utf8_lossy(&output.stderr);
    let last = jobs.lines().rfind(|line| line.starts_with(" \"")).and_then(|line| shlex::Shlex::new(line).next());
    last.map(PathBuf::from).with_context(|| format!("clang names no linker: {}", jobs.trim()))
}

/// Gives `lld`, whose own arguments are `words`, the plugin and the options that clang has.
fn load_plugin(lld: &mut Command, installation: &Installation, words: &[String], clang_words: &[String]) -> Result<()> {
    let loaded = values(words, LOAD_PLUGIN).find(|plugin| is_uncast(plugin));
    let plugin = match loaded.or_else(|| values(clang_words, "-fpass-plugin=").find(|plugin| is_uncast(plugin))) {
        Some(plugin) => plugin.into(),
        None => installation.plugin()?,
    };
    if loaded.is_none() {
        lld.arg(format!("{LOAD_PLUGIN}{plugin}"));
    }
    // lld reads `-mllvm` before it loads plugins, so the options travel in the environment. ThinLTO's cache knows
    // neither that nor the plugin.
    let options = Options::with(values(clang_words, OPTION));
    lld.env(Options::VARIABLE, options.joined()).args(["-mllvm", &options.cache_key(&plugin)]);
    Ok(())
}
