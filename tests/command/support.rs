//! Runs shell commands in a scratch folder, with `uncast` and the tools of its LLVM on the path.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The major version of the LLVM that uncast was built against, and the folder of its `clang` and `opt`.
pub const LLVM: &str = env!("UNCAST_LLVM_VERSION");
const LLVM_TOOLS: &str = env!("UNCAST_LLVM_TOOLS");

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Scratch {
    /// `examples` and `tests` are links to the project's folders, and `$PLUGIN` is the plugin.
    pub fn new() -> Scratch {
        let scratch = Scratch(tempfile::tempdir().unwrap());
        for folder in ["examples", "tests"] {
            std::os::unix::fs::symlink(Path::new(ROOT).join(folder), scratch.path(folder)).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Scratch {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn run(&self, script: &str) -> Finished {
        let build = Path::new(env!("CARGO_BIN_EXE_uncast")).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", script]).current_dir(&self.0).stdin(Stdio::null());
        command.env("PATH", format!("{}:{LLVM_TOOLS}:{}", build.display(), std::env::var("PATH").unwrap()));
        let output = command.env("PLUGIN", build.join("libuncast_plugin.so")).env_remove("MAKEFLAGS").output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Finished { status: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Finished {
        self.ends(script, 0, "")
    }

    /// The script must end with `status`, and say `text` on either stream.
    #[track_caller]
    pub fn ends(&self, script: &str, status: i32, text: &str) -> Finished {
        let finished = self.run(script);
        let says = finished.out.contains(text) || finished.err.contains(text);
        assert!(
            finished.status == Some(status) && says,
            "{script}\nstatus {:?}\n{}\n{}",
            finished.status,
            finished.out,
            finished.err
        );
        finished
    }
}

/// The same text as editors and Windows save it.
pub fn saved_forms(text: &str) -> [String; 4] {
    [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.replace("  ", "\t"), text.trim_end().into()]
}
