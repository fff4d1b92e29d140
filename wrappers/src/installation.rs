//! Where the parts of uncast and the tools of its LLVM are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

/// The LLVM that uncast was built against. A plugin fits no other major version.
#[derive(Clone, Copy)]
pub struct Llvm {
    pub version: &'static str,
    /// The folder of its programs.
    pub tools: &'static str,
}

/// The [`Llvm`] that the build script of the `uncast` package found.
#[macro_export]
macro_rules! llvm {
    () => {
        $crate::Llvm { version: env!("UNCAST_LLVM_VERSION"), tools: env!("UNCAST_LLVM_TOOLS") }
    };
}

pub struct Installation {
    pub llvm: Llvm,
    /// Holds the running program and all other parts, since `cargo install` writes to one folder only.
    folder: PathBuf,
}

impl Installation {
    pub fn find(llvm: Llvm) -> Result<Installation> {
        let mut folder = std::env::current_exe().context("cannot find the running program")?;
        folder.pop();
        Ok(Installation { llvm, folder })
    }

    pub fn plugin(&self) -> Result<String> {
        self.part("uncast-plugin")
    }

    pub fn linker(&self) -> Result<String> {
        self.part("uncast-ld-shim")
    }

    fn part(&self, name: &str) -> Result<String> {
        let path = self.folder.join(name);
        ensure!(path.is_file(), "cannot find {}; install uncast again", path.display());
        path.into_os_string().into_string().map_err(|path| anyhow!("the path {} is not UTF-8", path.display()))
    }

    /// A program of LLVM.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let path = Path::new(self.llvm.tools).join(name);
        let package = match name {
            "clang" | "clang++" => "clang",
            "ld.lld" => "lld",
            _ => "llvm",
        };
        let version = self.llvm.version;
        ensure!(path.is_file(), "cannot find {}; on Debian or Ubuntu, install {package}-{version}", path.display());
        Ok(path)
    }
}

/// Whether a pass plugin that the user names is a copy of uncast's. LLVM aborts if it loads two.
pub fn is_uncast(plugin: &str) -> bool {
    const OWN_OPTION: &[u8] = b"uncast-option";
    let has_name = Path::new(plugin).file_name().is_some_and(|name| name.to_string_lossy().contains("uncast"));
    has_name || std::fs::read(plugin).is_ok_and(|bytes| bytes.windows(OWN_OPTION.len()).any(|part| part == OWN_OPTION))
}
