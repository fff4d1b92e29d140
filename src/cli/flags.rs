//! `uncast flags`

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use uncast_wrappers::{Installation, Options, compile_flags, link_flag, never_unused, option_flags};

use super::{Status, files};
use crate::llvm::LLVM_VERSION;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tool {
    /// For CFLAGS and CXXFLAGS
    Clang,
    /// For LDFLAGS, where the link does not get the flags for clang
    Lld,
    /// For RUSTFLAGS
    Cargo,
    /// For LLVM's `opt`, beside `-passes=uncast` or `-O2`
    Opt,
}

/// Print the flags that make a build use the plugin
///
/// Most builds need no flags: set CC=uncast-cc, CXX=uncast-c++ or RUSTC_WRAPPER=uncast-rustc.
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

impl Flags {
    fn plugin(&self, installation: &Installation) -> Result<String> {
        let Some(path) = &self.plugin else { return installation.plugin() };
        ensure!(path.is_file(), "cannot find {}", path.display());
        let path = std::path::absolute(path)?.into_os_string();
        path.into_string().map_err(|path| anyhow!("the plugin's path {} is not UTF-8", path.display()))
    }

    /// Checks the program that will load the plugin, or whose linker will. A plugin fits one major version of LLVM only.
    fn check_compiler(&self) -> Result<()> {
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
        Ok(())
    }

    /// rustc keeps the bitcode of its objects, and `uncast-ld-shim` makes those again that the pass changes.
    fn for_cargo(&self, plugin: &str, linker: &str) -> Result<Vec<String>> {
        let rustc = variable("RUSTC").unwrap_or_else(|| "rustc".into());
        let found = version(&shlex::try_quote(&rustc)?, "-vV", "LLVM version")?;
        ensure!(
            found <= LLVM_VERSION,
            "`{rustc}` has LLVM {found}, whose bitcode LLVM {LLVM_VERSION} cannot read; use an older Rust{}",
            or_rebuild(found)
        );
        let mut flags = vec!["-Csave-temps".into()];
        flags.extend(self.compiler.iter().map(|compiler| format!("-Clinker={compiler}")));
        flags.push(format!("-Clinker={linker}"));
        if self.plugin.is_some() {
            flags.push(format!("-Clink-arg=-Wl,--load-pass-plugin={plugin}"));
        }
        // Cargo builds everything again when its flags change.
        flags.push(format!("--cfg={}", Options::with([]).fingerprint(&[Path::new(plugin)])));
        Ok(flags)
    }

    fn for_clang(&self, plugin: &str, linker: &str) -> Vec<String> {
        let mut flags = [compile_flags(plugin).into(), option_flags(&self.options), vec![link_flag(linker)]].concat();
        // ccache sees neither the environment's options nor the contents of rule files.
        let options = Options::with(self.options.iter().map(String::as_str));
        if !options.is_empty() {
            flags.extend(["-Xclang=-mllvm".into(), format!("-Xclang={}", options.cache_key(plugin))]);
        }
        never_unused(flags)
    }

    pub fn run(self) -> Result<Status> {
        ensure!(
            self.options.is_empty() || matches!(self.tool, Tool::Clang | Tool::Opt),
            "the linker takes the options of the pass from the flags for clang, or from the variable UNCAST_OPTIONS"
        );
        crate::pass::host::Options::parse(&self.options.join(";")).map_err(|message| anyhow!(message))?;
        let installation = Installation::find(uncast_wrappers::llvm!())?;
        let plugin = self.plugin(&installation)?;
        if self.tool != Tool::Cargo {
            self.check_compiler()?;
        }
        let flags: Vec<String> = match self.tool {
            Tool::Clang => self.for_clang(&plugin, &installation.linker()?),
            Tool::Lld => {
                let load = format!("-Wl,--load-pass-plugin={plugin}");
                vec!["-fuse-ld=lld".into(), link_flag(&installation.linker()?), load]
            }
            Tool::Opt => {
                let options = self.options.iter().flat_map(|list| list.split(';'));
                let options = options.map(|option| format!("-uncast-option={option}"));
                [format!("-load-pass-plugin={plugin}")].into_iter().chain(options).collect()
            }
            Tool::Cargo => self.for_cargo(&plugin, &installation.linker()?)?,
        };
        // Shells, make, cargo and `-Wl,` each split and quote in their own way, so no spelling suits them all.
        let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+=@:".contains(letter);
        if let Some(flag) = flags.iter().find(|flag| !flag.replacen("-Wl,", "", 1).chars().all(is_plain)) {
            bail!("`{flag}` has a space or a sign that builds would misread in a list of flags");
        }
        files::print(flags.join(" ") + "\n").map(|()| Status::Done)
    }
}
