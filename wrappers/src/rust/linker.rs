//! `uncast-ld-shim` under rustc: improves the objects of a program or a shared library, and runs the user's linker.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::backend::Backend;
use super::unit::Unit;
use super::{OBJECT, TEMPORARY, warning};
use crate::clang::linker::LOAD_PLUGIN;
use crate::installation::{Installation, is_uncast};
use crate::process::{self, Parent, file_name};

/// The crate that is being linked, if `parent` is rustc.
pub fn calling_crate(parent: &Parent) -> Option<Unit> {
    Some(Unit::read(&parent.arguments)).filter(|unit| unit.value("-Clinker").is_some())
}

pub fn run(installation: &Installation, unit: &Unit) -> Result<ExitCode> {
    let mut arguments = process::own_arguments();
    // `uncast flags cargo --plugin` names the plugin in this way.
    let plugin_in = |word: &OsString| {
        let plugin = word.to_str()?.strip_prefix("-Wl,")?.strip_prefix(LOAD_PLUGIN)?;
        is_uncast(plugin).then(|| plugin.to_string())
    };
    let plugin = arguments.iter().find_map(plugin_in).map_or_else(|| installation.plugin(), Ok)?;
    arguments.retain(|word| plugin_in(word).is_none());

    let words = process::expanded(&arguments);
    let objects: Vec<PathBuf> = words.iter().filter(|word| word.ends_with(OBJECT)).map(PathBuf::from).collect();
    // rustc hides what a linker prints if it succeeds.
    let say = &Parent::say;
    // The level of a dependency is not known here. Only a wish for small code must not be overlooked.
    let level = unit.level().filter(|level| matches!(*level, "s" | "z")).unwrap_or("3");
    let (backend, copies) = (Backend { installation, plugin: &plugin, level, unit, say }, tempfile::tempdir()?);
    let mut improve = || {
        let libraries = Library::among(&arguments, &backend)?;
        prune(&objects);
        let Some(level) = unit.level() else { return Ok(()) };
        unit.check_backend()?;
        objects.iter().try_for_each(|object| Backend { level, ..backend }.improve(object, object).map(drop))?;
        libraries.iter().try_for_each(|library| library.improve(&backend, copies.path(), &mut arguments))
    };
    improve().unwrap_or_else(|cause| say(&warning(unit, &cause)));

    // The last `-Clinker` is this program, and one before it is the user's.
    let is_own = |linker: &&str| file_name(Path::new(linker)) == "uncast-ld-shim";
    let chosen = unit.values("-Clinker").rev().skip(1).find(|it| !is_own(it));
    let target = unit.value("--target").filter(|target| !target.contains("-linux-"));
    ensure!(
        chosen.is_some() || target.is_none(),
        "the flags of `uncast flags cargo` are for Linux targets; use RUSTC_WRAPPER=uncast-rustc instead"
    );
    let mut linker = Command::new(chosen.unwrap_or("cc"));
    let status = linker.args(arguments).status().with_context(|| process::cannot_run(&linker))?;
    Ok(process::exit_code(status))
}

/// A dependency with its bitcode beside it. The flags of `uncast flags cargo` leave that; `uncast-rustc` does not, since it
/// improves each library when it is built.
struct Library {
    /// Its place among the linker's arguments.
    place: usize,
    objects: Vec<PathBuf>,
}

impl Library {
    fn among(arguments: &[OsString], backend: &Backend) -> Result<Vec<Library>> {
        let archives = || arguments.iter().map(Path::new).enumerate().filter(|(_, path)| library_name(path).is_some());
        let folders: BTreeSet<&Path> = archives().filter_map(|(_, path)| path.parent()).collect();
        let files: Vec<PathBuf> = folders.into_iter().flat_map(temporary_files).collect();
        let mut libraries = Vec::new();
        for (place, archive) in archives() {
            let name = library_name(archive);
            let own: Vec<&PathBuf> = files.iter().filter(|file| Some(crate_of(file)) == name).collect();
            // Until its first link, the files of earlier builds of the library may lie among those of its members.
            let objects: Vec<PathBuf> = if own.iter().any(|file| file_name(file).ends_with(".no-opt.bc")) {
                backend.members(archive)?.iter().map(|member| archive.with_file_name(member)).collect()
            } else {
                own.into_iter().filter(|file| file_name(file).ends_with(OBJECT)).cloned().collect()
            };
            libraries.push(Library { place, objects });
        }
        prune(&libraries.iter().flat_map(|library| library.objects.clone()).collect::<Vec<_>>());
        Ok(libraries)
    }

    /// If the pass changes the library, the linker gets a copy in `folder`. Cargo would notice a change to the original.
    fn improve(&self, backend: &Backend, folder: &Path, arguments: &mut [OsString]) -> Result<()> {
        let mut improved = Vec::new();
        for object in &self.objects {
            let new = folder.join(file_name(object));
            if backend.improve(object, &new)? {
                improved.push(new);
            }
        }
        if !improved.is_empty() {
            let original = Path::new(&arguments[self.place]);
            let copy = folder.join(file_name(original));
            fs::copy(original, &copy)?;
            backend.replace_members(&copy, &improved)?;
            arguments[self.place] = copy.into();
        }
        Ok(())
    }
}

/// `name-0123` for `libname-0123.rlib`.
fn library_name(path: &Path) -> Option<String> {
    Some(file_name(path).strip_prefix("lib")?.strip_suffix(".rlib")?.into())
}

/// `name-0123` for a file that rustc made on the way to that crate.
fn crate_of(file: &Path) -> String {
    file_name(file).split('.').next().unwrap_or_default().into()
}

fn temporary_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_code = |path: &Path| path.extension().is_some_and(|extension| extension == "o" || extension == "bc");
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| file_name(path).contains(TEMPORARY) && is_code(path))
}

/// `-Csave-temps` keeps the bitcode of every stage, and that of every incremental build. Of the crates that `objects`
/// belong to, this deletes all but these objects and their final bitcode.
fn prune(objects: &[PathBuf]) {
    let crates: HashSet<String> = objects.iter().map(|object| crate_of(object)).collect();
    let needed: HashSet<PathBuf> = objects.iter().flat_map(|it| [it.clone(), it.with_extension("bc")]).collect();
    let folders: BTreeSet<&Path> = objects.iter().filter_map(|object| object.parent()).collect();
    for file in folders.into_iter().flat_map(temporary_files) {
        if crates.contains(&crate_of(&file)) && !needed.contains(&file) {
            // Another link may have been faster.
            _ = fs::remove_file(file);
        }
    }
}
