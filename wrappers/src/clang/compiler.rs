//! `uncast-cc` and `uncast-c++`: the clang that fits the plugin, with what this very command needs.

use std::process::{Command, ExitCode};

use anyhow::Result;

use super::ccache;
use super::flags::{compile_flags, link_flag, never_unused};
use crate::installation::{Installation, is_uncast};
use crate::process::{self, values};

/// The word after each of these is not a flag of clang, even if it looks like one, as in `-Xlinker -E`.
const TAKE_A_WORD: [&str; 9] =
    ["-o", "-MF", "-MT", "-MQ", "-mllvm", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor"];

/// The words of a command that clang's driver reads as its own.
struct Request(Vec<String>);

impl Request {
    fn new(words: &[String]) -> Request {
        let (mut words, mut own) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            if TAKE_A_WORD.contains(&&**word) {
                words.next();
            } else {
                own.push(word.clone());
            }
        }
        Request(own)
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|word| flags.contains(&&**word))
    }

    /// Of flags that override each other, the one that counts.
    fn last(&self, prefixes: &[&str]) -> Option<&str> {
        self.0.iter().map(String::as_str).rfind(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)))
    }

    fn makes_code(&self) -> bool {
        !self.has(&["-E", "-M", "-MM", "-fsyntax-only", "--version", "-cc1", "-cc1as"])
    }

    /// A configuration file can hold any flag.
    fn is_configured(&self) -> bool {
        self.last(&["--config"]).is_some()
    }

    /// As in `-flto=thin`.
    fn lto(&self) -> Option<&str> {
        let is_choice = |word: &&str| matches!(*word, "-flto" | "-fno-lto") || word.starts_with("-flto=");
        self.0.iter().map(String::as_str).rfind(is_choice).filter(|&word| word != "-fno-lto")
    }

    /// With ThinLTO, the vectorizer and the back end run in the link, and the pass belongs between them.
    fn optimizes(&self) -> bool {
        let is_fat = self.last(&["-ffat-lto-objects", "-fno-fat-lto-objects"]) == Some("-ffat-lto-objects");
        let is_left_to_link = self.lto() == Some("-flto=thin") && !is_fat && self.last(&["-fthinlto-index"]).is_none();
        let has_level = self.last(&["-O", "--optimize"]).is_some_and(|level| level != "-O0");
        (has_level || self.is_configured()) && !is_left_to_link
    }

    /// lld optimizes the bitcode among its inputs even without `-flto`.
    fn may_link_bitcode(&self) -> bool {
        let chooses_linker = self.last(&["-fuse-ld=", "--ld-path="]).is_some();
        !self.has(&["-c", "-S"]) && (self.lto().is_some() || chooses_linker || self.is_configured())
    }

    fn flags(&self, installation: &Installation) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        if !self.makes_code() {
            return Ok(flags);
        }
        if self.optimizes() && !values(&self.0, "-fpass-plugin=").any(is_uncast) {
            flags.extend(compile_flags(&installation.plugin()?));
        }
        if self.may_link_bitcode() {
            flags.push(link_flag(&installation.linker()?));
        }
        if ccache::is_caller() {
            flags.push(ccache::dependency_flag()?);
        }
        Ok(never_unused(flags))
    }
}

pub fn run(installation: &Installation, driver: &str) -> Result<ExitCode> {
    let mut arguments = process::own_arguments();
    let words = process::expanded(&arguments);
    let request = Request::new(&words);
    // The flags go first, where no `--` or flag without its value can swallow them, but the last `--ld-path` counts.
    let names_linker = |word: &_| values(&process::expanded(&[word]), "--ld-path=").next().is_some();
    let place = arguments.iter().rposition(names_linker).map_or(0, |index| index + 1);
    arguments.splice(place..place, request.flags(installation)?.into_iter().map(Into::into));
    let mut clang = Command::new(installation.tool(driver)?);
    clang.args(arguments);
    if request.has(&["-E"]) && ccache::is_caller() {
        return ccache::preprocess(installation, clang, &words);
    }
    process::replace_with(&mut clang)
}
