//! Compiles a cargo project and its dependencies to bitcode without touching the user's build.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::child;

/// A wrapper leaves the project's own `rustflags` in force. Build scripts and macros have no `opt-level`.
const WRAPPER: &str = "#!/bin/sh\ncase \"$*\" in *opt-level=*) exec \"$@\" --emit=llvm-bc;; *) exec \"$@\";; esac\n";

/// One fully optimized module for each crate, with line numbers.
const PROFILE: [(&str, &str); 3] = [
    ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1"),
    ("CARGO_PROFILE_RELEASE_LTO", "off"),
    ("CARGO_PROFILE_RELEASE_DEBUG", "line-tables-only"),
];

/// The name and the bitcode of each crate of a release build. The build is made below `work`, and then deleted.
pub fn crates(manifest: &Path, work: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let (manifest, scratch) = (manifest.canonicalize()?, tempfile::tempdir_in(std::path::absolute(work)?)?);
    let (wrapper, target) = (scratch.path().join("rustc-with-bitcode"), scratch.path().join("target"));
    std::fs::write(&wrapper, WRAPPER)?;
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o700))?;
    let mut command = Command::new("cargo");
    // Without `--locked` cargo would write the project's Cargo.lock.
    command.args(["build", "--release", "--locked", "--quiet", "--color=never", "--manifest-path"]).arg(&manifest);
    command.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target).env("RUSTC_WRAPPER", &wrapper);
    // cargo finds its configuration and its toolchain from where it runs.
    let output = child::run(command.envs(PROFILE).current_dir(manifest.with_file_name("")), b"")?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        bail!("{}", log.lines().find(|line| line.starts_with("error")).unwrap_or("cargo failed"));
    }
    let mut all = Vec::new();
    for entry in walkdir::WalkDir::new(&target).sort_by_file_name() {
        let path = entry?.into_path();
        if let Some(stem) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".bc")) {
            all.push((stem.rsplit_once('-').map_or(stem, |(name, _hash)| name).into(), std::fs::read(&path)?));
        }
    }
    if all.is_empty() {
        bail!("its release build has no optimized crate");
    }
    Ok(all)
}
