//! The options of the pass, and what a cache must know of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// What the pass will read: the environment's options, and then those of the command line.
pub struct Options(Vec<String>);

impl Options {
    pub const VARIABLE: &str = "UNCAST_OPTIONS";

    /// Each of `own` is a list with `;` between its items.
    pub fn with<'a>(own: impl IntoIterator<Item = &'a str>) -> Options {
        let environment = std::env::var(Options::VARIABLE).unwrap_or_default();
        let lists = own.into_iter().fold(environment, |lists, list| lists + ";" + list);
        Options(lists.split(';').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As a value of the variable.
    pub(crate) fn joined(&self) -> String {
        self.0.join(";")
    }

    pub(crate) fn rule_files(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|item| item.strip_prefix("rules="))
    }

    /// A word that changes with the options, the contents of their rule files, and `programs`. As in ccache, a program
    /// is known by its size and time, because reading it would take longer than many compiles.
    pub fn fingerprint(&self, programs: &[&Path]) -> String {
        let mut hasher = DefaultHasher::new();
        self.0.hash(&mut hasher);
        self.rule_files().for_each(|file| std::fs::read(file).ok().hash(&mut hasher));
        for program in programs {
            program.metadata().ok().map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
        }
        format!("uncast_{:016x}", hasher.finish())
    }

    /// An option of LLVM that carries the fingerprint to a cache that hashes such options. It names a function whose
    /// graph to draw, which has no effect unless a drawing is asked for.
    pub fn cache_key(&self, plugin: &str) -> String {
        format!("-view-bfi-func-name={}", self.fingerprint(&[Path::new(plugin)]))
    }
}
