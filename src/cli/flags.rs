//! `uncast flags`

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;

use super::{Status, files};
use crate::host::Options;
use crate::llvm::LLVM_VERSION;

const PLUGIN: &str = "libuncast_plugin.so";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tool {
    /// For CFLAGS and CXXFLAGS
    Clang,
    /// For LDFLAGS, to run the pass in link-time optimization too
    Lld,
    /// For RUSTFLAGS
    Cargo,
    /// For LLVM's `opt`, beside `-passes=uncast` or `-O2`
    Opt,
}

/// Print the flags that make a build use the plugin
#[derive(clap::Args)]
pub struct Flags {
    /// What the flags are for
    #[arg(value_enum)]
    tool: Tool,
    /// Options of the pass, such as `full` or `max-rewrites=3`; for clang and opt
    options: Vec<String>,
    /// The clang or opt that the build runs [default: $CC for clang and lld, or else the one on PATH]
    #[arg(long, value_name = "COMMAND")]
    compiler: Option<String>,
    /// The plugin [default: the one that was installed or built with this command]
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
}

/// The major version that follows `label` in what `command` prints when it is given `flag`.
fn version(command: &str, flag: &str, label: &str) -> Result<u32> {
    // As in `CC="ccache clang"`, a command can have several words.
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) = words.split_first().with_context(|| format!("`{command}` is not a command"))?;
    let output = Command::new(program).args(arguments).arg(flag).output();
    let output = output.with_context(|| format!("cannot run `{command}`"))?.stdout;
    let (pattern, text) = (Regex::new(&format!(r"{label}:? (\d+)\."))?, String::from_utf8_lossy(&output));
    let major = pattern.captures(&text).and_then(|found| found[1].parse().ok());
    major.with_context(|| format!("`{command}` cannot load the plugin: `{command} {flag}` shows no {label}"))
}

/// The other way out of a mismatch, if uncast can be built for the LLVM that was found.
fn or_rebuild(found: u32) -> String {
    if (19..=22).contains(&found) { format!(", or `make install LLVM={found}`") } else { String::new() }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Builds also give these flags to the assembler and to links, which must not stumble over them under `-Werror`.
fn clang_flags(plugin: &str, options: Vec<String>) -> Vec<String> {
    // `-fplugin` loads the library before clang reads `-mllvm`, and makes ccache notice a new one.
    let mut flags = vec![format!("-fplugin={plugin}"), format!("-fpass-plugin={plugin}")];
    if !options.is_empty() {
        flags.push("--start-no-unused-arguments".into());
        flags.extend(options.iter().map(|option| format!("-Xclang=-mllvm -Xclang={option}")));
        flags.push("--end-no-unused-arguments".into());
    }
    flags
}

impl Flags {
    fn plugin(&self) -> Result<String> {
        let command = std::env::current_exe()?;
        let places = match &self.plugin {
            Some(path) => vec![path.clone()],
            None => vec![command.with_file_name(PLUGIN), command.with_file_name("../lib").join(PLUGIN)],
        };
        let Some(found) = places.iter().find(|path| path.is_file()) else {
            bail!("cannot find {}; `make install` installs it, and --plugin names it", places[0].display());
        };
        let path = found.canonicalize()?.into_os_string();
        path.into_string().map_err(|path| anyhow!("the plugin's path {} is not UTF-8", path.display()))
    }

    /// The program that will load the plugin, or whose linker will. A plugin fits one major version of LLVM only.
    fn compiler(&self) -> Result<String> {
        let (name, label) = if self.tool == Tool::Opt { ("opt", "LLVM version") } else { ("clang", "clang version") };
        let from_environment = || variable("CC").filter(|_| matches!(self.tool, Tool::Clang | Tool::Lld));
        let compiler = self.compiler.clone().or_else(from_environment).unwrap_or_else(|| {
            let numbered = format!("{name}-{LLVM_VERSION}");
            if version(&numbered, "--version", label).is_ok() { numbered } else { name.into() }
        });
        let found = version(&compiler, "--version", label)?;
        ensure!(
            found == LLVM_VERSION,
            "`{compiler}` has LLVM {found}, and the plugin was built for LLVM {LLVM_VERSION}; use {name}-{LLVM_VERSION}{}",
            or_rebuild(found)
        );
        Ok(compiler)
    }

    pub fn run(self) -> Result<Status> {
        ensure!(
            self.options.is_empty() || matches!(self.tool, Tool::Clang | Tool::Opt),
            "the linker takes the options of the pass only from the variable UNCAST_OPTIONS"
        );
        Options::parse(&self.options.join(";")).map_err(|message| anyhow!(message))?;
        let (plugin, compiler) = (self.plugin()?, self.compiler()?);
        let options = self.options.iter().flat_map(|list| list.split(';')).map(|it| format!("-uncast-option={it}"));
        let link = ["-fuse-ld=lld".into(), format!("-Wl,--load-pass-plugin={plugin}")];
        let flags: Vec<String> = match self.tool {
            Tool::Clang => clang_flags(&plugin, options.collect()),
            Tool::Lld => link.into(),
            Tool::Opt => [format!("-load-pass-plugin={plugin}")].into_iter().chain(options).collect(),
            Tool::Cargo => {
                let rustc = variable("RUSTC").unwrap_or_else(|| "rustc".into());
                let found = version(&shlex::try_quote(&rustc)?, "-vV", "LLVM version")?;
                ensure!(
                    found <= LLVM_VERSION,
                    "`{rustc}` has LLVM {found}, whose bitcode the linker of LLVM {LLVM_VERSION} cannot read; \
                     use an older Rust{}",
                    or_rebuild(found)
                );
                let own = ["-Clinker-plugin-lto".into(), format!("-Clinker={compiler}")];
                own.into_iter().chain(link.map(|flag| format!("-Clink-arg={flag}"))).collect()
            }
        };
        // Shells, make, cargo and `-Wl,` each split and quote in their own way, so no spelling suits them all.
        let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+=@:".contains(letter);
        let mut words = [&*plugin].into_iter().chain(self.options.iter().flat_map(|list| list.split(';')));
        if let Some(word) = words.find(|word| !word.chars().all(is_plain)) {
            bail!("`{word}` has a space or a sign that builds would misread in a list of flags");
        }
        files::print(flags.join(" ") + "\n").map(|()| Status::Done)
    }
}
