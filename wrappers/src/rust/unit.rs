//! What a command line of rustc says about its crate.

use std::ffi::OsString;

use anyhow::{Result, bail};

/// The options of `-C` that the back end never sees, or that rustc writes into the bitcode. With any other, `llc` might
/// make code that does not fit the rest.
const HARMLESS: [&str; 29] = [
    "codegen-units",
    "debug-assertions",
    "debuginfo",
    "default-linker-libraries",
    "dwarf-version",
    "embed-bitcode",
    "extra-filename",
    "force-frame-pointers",
    "force-unwind-tables",
    "incremental",
    "link-arg",
    "link-args",
    "link-self-contained",
    "linker",
    "linker-features",
    "lto",
    "metadata",
    "opt-level",
    "overflow-checks",
    "panic",
    "prefer-dynamic",
    "profile-use",
    "relro-level",
    "remark",
    "save-temps",
    "strip",
    "symbol-mangling-version",
    "target-cpu",
    "target-feature",
];

/// Flags with their values, in order. An option of `-C` counts as a flag, such as `-Copt-level`.
pub struct Unit(Vec<(String, String)>);

impl Unit {
    pub fn read(arguments: &[OsString]) -> Unit {
        let expand = |word: &OsString| {
            let word = word.to_string_lossy();
            match word.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
                Some(text) => text.lines().map(String::from).collect(),
                None => vec![word.into_owned()],
            }
        };
        let (mut words, mut flags) = (arguments.iter().flat_map(expand).peekable(), Vec::new());
        while let Some(mut word) = words.next() {
            match &*word {
                "-O" => word = "-Copt-level=3".into(),
                "-C" | "--codegen" => word = format!("-C{}", words.next().unwrap_or_default()),
                "-Z" => word += &words.next().unwrap_or_default(),
                _ => word = word.strip_prefix("--codegen=").map_or(word.clone(), |option| format!("-C{option}")),
            }
            let (flag, value) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value.into())),
                None if word.starts_with("--") => (&*word, words.next_if(|next| !next.starts_with('-'))),
                None => (&*word, None),
            };
            flags.push((flag.replace('_', "-"), value.unwrap_or_default()));
        }
        Unit(flags)
    }

    pub fn values(&self, flag: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == flag).map(|(_, value)| &**value)
    }

    /// The value that counts.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).next_back()
    }

    /// The items of a flag that takes a list with commas.
    pub fn items(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.values(flag).flat_map(|list| list.split(','))
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.value(flag).is_some_and(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    /// The level of optimization, if the crate becomes optimized machine code of the user's program. In a build with LTO,
    /// dependencies stay bitcode until the last crate.
    pub fn level(&self) -> Option<&str> {
        let is_macro = self.items("--crate-type").any(|kind| kind == "proc-macro");
        self.value("-Copt-level").filter(|&level| level != "0" && !is_macro && !self.is_on("-Clinker-plugin-lto"))
    }

    /// An error names what `llc` cannot be trusted to do as rustc does.
    pub fn check_backend(&self) -> Result<()> {
        let is_known = |target: &str| {
            (target.starts_with("x86_64-") || target.starts_with("aarch64-")) && target.contains("-unknown-linux-")
        };
        if let Some(target) = self.value("--target").filter(|target| !is_known(target)) {
            bail!("it does not support the target {target}");
        }
        for (flag, value) in &self.0 {
            let is_harmless = match flag.strip_prefix("-C") {
                Some("relocation-model") => value == "pic",
                Some("split-debuginfo") => value == "off",
                Some(option) => HARMLESS.contains(&option),
                None => !flag.starts_with("-Z"),
            };
            if !is_harmless {
                bail!("it does not support `{flag}`");
            }
        }
        Ok(())
    }
}
