//! `uncast-rustc`, for cargo's `RUSTC_WRAPPER`.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

use super::backend::Backend;
use super::unit::Unit;
use super::{OBJECT, TEMPORARY, warning};
use crate::installation::Installation;
use crate::options::Options;
use crate::process::{self, file_name};

pub fn run(installation: &Installation) -> Result<ExitCode> {
    let arguments = process::own_arguments();
    let rustc = arguments.split_first().filter(|(program, _)| !program.to_string_lossy().starts_with('-'));
    let (rustc, arguments) =
        rustc.context("this program is for cargo, as in `RUSTC_WRAPPER=uncast-rustc cargo build`")?;
    let mut plain = Command::new(rustc);
    plain.args(arguments);
    if arguments.last().is_some_and(|word| word == "-vV") {
        // Cargo ignores a change of wrapper, but it keeps apart what compilers with different versions built.
        let [version, _] = process::output(&mut plain)?;
        println!("{version}uncast: {} for LLVM {}", env!("CARGO_PKG_VERSION"), installation.llvm.version);
        return Ok(ExitCode::SUCCESS);
    }
    let unit = Unit::read(arguments);
    let place = arguments.iter().position(|word| word == "--out-dir").filter(|place| place + 1 < arguments.len());
    let is_build = unit.items("--emit").any(|kind| kind == "link")
        && unit.items("--emit").all(|kind| matches!(kind, "link" | "metadata" | "dep-info"));
    // With `-Csave-temps`, the user wants rustc's own files, or has the flags of `uncast flags cargo` as well.
    let (Some(level), Some(place), true) = (unit.level(), place, is_build && !unit.is_on("-Csave-temps")) else {
        return process::replace_with(&mut plain);
    };
    if let Err(cause) = unit.check_backend().and_then(|()| check_version(installation, rustc)) {
        eprintln!("{}", warning(&unit, &cause));
        return process::replace_with(&mut plain);
    }

    let folder = Folder::new(Path::new(&arguments[place + 1]), &unit)?;
    let mut command = Command::new(rustc);
    command.args(&arguments[..=place]).arg(&folder.own).args(&arguments[place + 2..]);
    command.arg("-Csave-temps").arg(folder.linker_flag(installation, &unit)?);
    let (status, plugin) = (folder.compile(command)?, installation.plugin()?);
    if status.success() {
        let backend = Backend { installation, plugin: &plugin, level, unit: &unit, say: &|line| eprintln!("{line}") };
        folder.improve_archives(&backend).unwrap_or_else(|cause| eprintln!("{}", warning(&unit, &cause)));
    }
    folder.deliver(&plugin)?;
    Ok(process::exit_code(status))
}

/// LLVM reads the bitcode of its own version and of older ones.
fn check_version(installation: &Installation, rustc: &OsString) -> Result<()> {
    let [text, _] = process::output(Command::new(rustc).arg("-vV"))?;
    let found = text.lines().find_map(|line| line.strip_prefix("LLVM version: ")?.split('.').next()?.parse().ok());
    let (found, own): (u32, u32) = (found.context("`rustc -vV` shows no LLVM")?, installation.llvm.version.parse()?);
    ensure!(found <= own, "rustc has LLVM {found}, whose bitcode LLVM {own} cannot read; use an older Rust");
    Ok(())
}

/// Where rustc writes, so that the files of `-Csave-temps` can go and nobody reads an output before it is final.
struct Folder {
    own: PathBuf,
    /// Where cargo wants the outputs.
    outer: PathBuf,
}

impl Folder {
    fn new(outer: &Path, unit: &Unit) -> Result<Folder> {
        let [name, extra] = ["--crate-name", "-Cextra-filename"].map(|flag| unit.value(flag).unwrap_or_default());
        let own = outer.join(format!("{name}{extra}.uncast"));
        // A build that was killed leaves one behind.
        _ = fs::remove_dir_all(&own);
        fs::create_dir_all(own.join("linker")).with_context(|| format!("cannot create {}", own.display()))?;
        Ok(Folder { own, outer: outer.into() })
    }

    /// rustc guesses from a linker's name which flags it takes, so `uncast-ld-shim` gets the name of the user's linker.
    fn linker_flag(&self, installation: &Installation, unit: &Unit) -> Result<String> {
        let name = file_name(Path::new(unit.value("-Clinker").unwrap_or("uncast-ld-shim")));
        let link = self.own.join("linker").join(name);
        std::os::unix::fs::symlink(installation.linker()?, &link)?;
        Ok(format!("-Clinker={}", link.display()))
    }

    /// `text` with each path in this folder as it will be in the outer one.
    fn moved(&self, text: &str) -> String {
        text.replace(&format!("{}/", file_name(&self.own)), "")
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.own)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        Ok(paths.into_iter().filter(|path| path.is_file()).collect())
    }

    /// Cargo starts on a crate's dependents as soon as rustc announces its metadata, which therefore cannot wait.
    fn compile(&self, mut rustc: Command) -> Result<ExitStatus> {
        let mut child = rustc.stderr(Stdio::piped()).spawn().with_context(|| process::cannot_run(&rustc))?;
        for line in BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            if line.contains("\"artifact\"") && line.contains(".rmeta\"") {
                let metadata = self.files()?.into_iter().filter(|path| is_output(path) && has_extension(path, "rmeta"));
                for path in metadata {
                    // rustc is still going to read it.
                    let link = self.own.join(format!("metadata{TEMPORARY}link"));
                    fs::hard_link(&path, &link)?;
                    fs::rename(link, self.outer.join(file_name(&path)))?;
                }
            }
            eprintln!("{}", self.moved(&line));
        }
        Ok(child.wait()?)
    }

    /// Programs and shared libraries have been through `uncast-ld-shim`.
    fn improve_archives(&self, backend: &Backend) -> Result<()> {
        let files = self.files()?;
        let mut archives =
            files.iter().filter(|path| has_extension(path, "rlib") || has_extension(path, "a")).peekable();
        if archives.peek().is_none() {
            return Ok(());
        }
        let mut improved = Vec::new();
        for object in files.iter().filter(|path| file_name(path).ends_with(OBJECT)) {
            if backend.improve(object, object)? {
                improved.push(object.clone());
            }
        }
        archives.try_for_each(|archive| backend.replace_members(archive, &improved))
    }

    fn deliver(&self, plugin: &str) -> Result<()> {
        for path in self.files()?.into_iter().filter(|path| is_output(path)) {
            if has_extension(&path, "d") {
                fs::write(&path, with_own_inputs(&self.moved(&fs::read_to_string(&path)?), plugin))?;
            }
            fs::rename(&path, self.outer.join(file_name(&path)))?;
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.own);
    }
}

fn is_output(path: &Path) -> bool {
    !file_name(path).contains(TEMPORARY)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

/// Adds to rustc's list of dependencies, so that cargo builds the crate again for other options, rules or a new plugin.
fn with_own_inputs(dependencies: &str, plugin: &str) -> String {
    let options = Options::with([]);
    let rules = options.rule_files().filter(|path| Path::new(path).is_file());
    let files: String = rules.chain([plugin]).map(|path| format!(" {}", path.replace(' ', "\\ "))).collect();
    let escaped = |value: String| format!("={}", value.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r"));
    let value = std::env::var(Options::VARIABLE).map(escaped).unwrap_or_default();
    format!("{}\n# env-dep:{}{value}\n", dependencies.replacen('\n', &format!("{files}\n"), 1), Options::VARIABLE)
}
