//! Reads inputs and writes outputs. `-` is the standard stream.

use std::fmt::Display;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use anyhow::{Context, Result, anyhow};

use crate::llvm::Module;

/// Held while a temporary file exists.
static WRITING: RwLock<()> = RwLock::new(());

/// Lets Ctrl-C end the process only between writes.
pub fn finish_writes_on_interrupt() {
    const INTERRUPTED: i32 = 130;
    let _ = ctrlc::set_handler(|| {
        let _no_writes = WRITING.write();
        crate::llvm::exit_at_once(INTERRUPTED);
    });
}

/// Writes a line to standard error, which may be closed.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let result = if path == "-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) };
    result.with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).with_context(|| format!("{} is not UTF-8 text", path.display()))
}

pub fn read_module(path: &Path) -> Result<Module> {
    let name = if path == "-" { "<stdin>".into() } else { path.to_string_lossy() };
    let module = Module::parse(&name, &read(path)?).map_err(|message| anyhow!(message))?;
    module.warning.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(module)
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    write(Path::new("-"), text.as_ref())
}

/// The number of the open stream that `path` leads to, as `/dev/stdout` and `/dev/fd/3` do.
fn descriptor(path: &Path) -> Option<u32> {
    /// Linux follows no more links than this.
    const MAX_LINKS: usize = 40;
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let mut links = std::iter::successors(std::path::absolute(path).ok(), follow).take(MAX_LINKS);
    let found =
        links.find(|link| link.parent().and_then(|up| fs::canonicalize(up).ok()).as_ref() == Some(&descriptors));
    found?.file_name()?.to_str()?.parse().ok()
}

/// A regular file is replaced whole or not at all. A stream is continued, even if it is redirected to a file.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let (old, stream) = (fs::metadata(path).ok(), if path == "-" { Some(1) } else { descriptor(path) });
        if stream == Some(1) {
            return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        } else if stream == Some(2) {
            return io::stderr().write_all(bytes);
        } else if stream.is_some() {
            return fs::OpenOptions::new().append(true).open(path)?.write_all(bytes);
        } else if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(path, bytes);
        } else if old.is_some() {
            // Renaming over a file would ignore that it is read-only.
            fs::OpenOptions::new().append(true).open(path)?;
        }
        let (path, _writing) = (resolved(path)?, WRITING.read());
        // What replaces a file is private until it is complete, and has that file's group and permissions.
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 }))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(bytes)?;
        if let Some(old) = old {
            // Another group must not get the rights of the old one.
            let lost = if fchown(&file, None, Some(old.gid())).is_ok() { 0 } else { 0o070 };
            file.as_file().set_permissions(fs::Permissions::from_mode(old.mode() & !lost))?;
        }
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    attempt().with_context(|| {
        format!("cannot write {}", if path == "-" { "to standard output".into() } else { path.to_string_lossy() })
    })
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Whether two paths name one file, which need not exist yet.
pub fn is_same(a: &Path, b: &Path) -> bool {
    resolved(a).is_ok_and(|a| resolved(b).is_ok_and(|b| a == b))
}

/// The path without links and `..`, if at least its folder exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let in_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    Ok(fs::canonicalize(&path).ok().or_else(in_folder).unwrap_or(path))
}
