//! Compiles an entry of a `compile_commands.json` to bitcode without touching the user's build.
//!
//! A compile command can name an output in endless ways: aliases, response files, configuration files, `-Wp,`.
//! So the command never runs. clang's driver resolves it (`-###`) to a job for the compiler proper, in which
//! every option has one spelling. Of that job we keep only the options that are known to read and not to
//! write, and run it in a scratch folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde::Deserialize;

use super::child;

/// Programs that a build puts in front of the compiler.
const LAUNCHERS: [&str; 6] = ["ccache", "sccache", "buildcache", "distcc", "icecc", "env"];

/// The options of `clang -cc1` that say where the source is, what it means and how to optimize it, each with
/// its values. Any other is left out. An option that is missing here can therefore make a compile fail, but
/// cannot make it write a file.
static KEPT_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xs)^-(
          # Switches, which name no file.
          [fm][\w+-]+ | O\w* | no[\w+-]+ | undef | pthread | vectorize-\w+ | relaxed-aliasing | \w+-tbaa
        | pic-is-pie | static-define
          # Settings whose value is a number or a version.
        | (f[\w+-]+=|pic-level\s|stack-protector\s)[\d.]+
          # The preprocessor and its search paths.
        | [DUIF].+ | i(nclude|nclude-pch|macros|system|quote|dirafter|sysroot|framework|prefix|withprefix\w*|vfsoverlay)\s.+
        | (internal-[\w-]+|\w+-isystem|resource-dir|x|main-file-name)\s.+
        | f(module-map-file|module-file|module-name|prebuilt-module-path|[\w-]+-prefix-map|debug-compilation-dir)=.+
          # The target and the dialect.
        | (triple|aux-triple|target-[\w-]+|tune-cpu|m(relocation-model|float-abi|fpmath|regparm|thread-model|eabi))\s.+
        | (std|m[\w-]+|exception-model|debug-info-kind|dwarf-version|target-sdk-version)=[\w+.:-]+
        | f(fp-[\w-]+|denormal-[\w-]+|visibility|sanitize|sanitize-(trap|recover)|wchar-type|objc-runtime|exec-charset
            |cf-protection|trivial-auto-var-init|complex-range|lax-vector-conversions|default-calling-conv|veclib)=[\w+.,-]+
          # LLVM's own switches and thresholds.
        | mllvm\s--?[\w-]+(=(\d+|true|false))?
        )$";
    Regex::new(pattern).expect("a valid pattern")
});

/// One entry of a `compile_commands.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Compilation {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// A call of `clang -cc1`.
struct Job {
    program: String,
    /// Each option with its values.
    options: Vec<Vec<String>>,
    input: String,
}

impl Job {
    /// Reads a line of the driver's `-###` output.
    fn parse(line: &str) -> Option<Job> {
        let words = shlex::split(line)?;
        let [program, mode, words @ .., input] = &words[..] else { return None };
        let mut options: Vec<Vec<String>> = Vec::new();
        for word in words {
            // Only these two options take a value that starts with a dash.
            let awaits_value =
                |last: &[String]| matches!(last, [name] if name == "-mllvm" || name == "-target-feature");
            match options.last_mut() {
                Some(last) if !word.starts_with('-') || awaits_value(last) => last.push(word.clone()),
                _ => options.push(vec![word.clone()]),
            }
        }
        (mode == "-cc1").then(|| Job { program: program.clone(), options, input: input.clone() })
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option[0] == name)
    }

    /// A precompiled header fits only the compiler and the flags that made it, so we include its source instead.
    fn include_headers_as_source(&mut self, directory: &Path) {
        let included = |header: &str| vec!["-include".to_string(), header.into()];
        while let Some(at) = self.options.iter().position(|option| option.len() == 2 && option[0] == "-include-pch") {
            let compiled = Path::new(&self.options[at][1]);
            // gcc also allows a folder of variants, `x.h.gch/…`.
            let is_compiled = |path: &&Path| path.extension().is_some_and(|end| end == "pch" || end == "gch");
            let header = compiled.ancestors().take(2).find(is_compiled).map(|path| path.with_extension(""));
            let Some(header) = header.filter(|header| directory.join(header).is_file()) else { return };
            let option = included(&header.to_string_lossy());
            self.options[at] = option.clone();
            let mut rest = self.options.split_off(at + 1);
            rest.retain(|later| *later != option);
            self.options.extend(rest);
        }
    }
}

/// What the compiler's errors quote, where they are about its command line and not about the source.
fn refused_words(output: &Output) -> Vec<String> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:[^\s:]+: )?error: (.*?)(?:; did you mean.*)?$|Unknown command line argument ('.*?')")
            .expect("a valid pattern")
    });
    let text = String::from_utf8_lossy(&output.stderr);
    let messages = ERROR.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)));
    messages.flat_map(|message| message.as_str().split('\'').skip(1).step_by(2).map(String::from)).collect()
}

fn first_error(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    text.lines().find(|line| line.contains("error")).unwrap_or("the compiler failed").into()
}

/// The flags that a compiler's name implies: `aarch64-linux-gnu-g++-12` compiles C++ for AArch64.
fn implied_flags(compiler: &str, clang: &Path) -> Result<Vec<String>> {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.+?)-(gcc|g\+\+|cc|c\+\+|clang)").expect("a valid pattern"));
    let name = compiler.rsplit('/').next().unwrap_or(compiler);
    let mut flags = Vec::from_iter(name.contains("++").then(|| "--driver-mode=g++".to_string()));
    if let Some(found) = TARGET.captures(name) {
        // The first part of `musl-gcc` is no target, and only clang knows which are.
        let target = format!("--target={}", &found[1]);
        let trial = child::run(Command::new(clang).args([&target, "-fsyntax-only", "-xc", "-"]), b"")?;
        if trial.status.success() {
            flags.push(target);
        }
    }
    Ok(flags)
}

impl Compilation {
    pub fn source(&self) -> PathBuf {
        self.directory.join(&self.file)
    }

    /// The entry's command as arguments for clang.
    fn clang_arguments(&self, clang: &Path) -> Result<Vec<String>> {
        let words = self.arguments.clone().or_else(|| shlex::split(self.command.as_deref()?));
        let is_launcher = |word: &String| {
            let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
            is_assignment || LAUNCHERS.contains(&word.rsplit('/').next().unwrap_or(word))
        };
        let mut words = words.unwrap_or_default().into_iter().skip_while(is_launcher);
        let compiler = words.next().context("the entry has no command")?;
        Ok(implied_flags(&compiler, clang)?.into_iter().chain(words).collect())
    }

    /// Asks the driver for the job that compiles the entry's file. Flags that it refuses are left out.
    fn resolve(&self, clang: &Path, arguments: &[String], level: Option<&str>, scratch: &Path) -> Result<Job> {
        let (flags, inputs) =
            arguments.split_at(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
        // The driver applies these edits after it has expanded the response files.
        let mut edits = vec!["#".to_string()];
        loop {
            let mut command = Command::new(clang);
            command.args(["-###", "-O2"]).args(flags).args(level);
            command.args([
                "-c",
                "-w",
                "-fno-lto",
                "-gline-tables-only",
                "-fno-color-diagnostics",
                "-canonical-prefixes",
            ]);
            // Even under `-###` the driver acts on these three options, each time on the last of its kind.
            command.arg("-MJ").arg(scratch.join("entry.json")).arg("-gen-reproducer=off");
            command.arg("--serialize-diagnostics").arg(scratch.join("diagnostics")).args(inputs);
            command.env("CCC_OVERRIDE_OPTIONS", edits.join(" ")).env("TMPDIR", scratch).current_dir(&self.directory);
            let output = child::run(&mut command, b"").with_context(|| format!("in {}", self.directory.display()))?;
            if output.status.success() {
                let text = String::from_utf8_lossy(&output.stderr);
                let source = self.source().canonicalize().ok();
                let is_for_source = |job: &Job| self.directory.join(&job.input).canonicalize().ok() == source;
                let jobs = text.lines().filter_map(Job::parse).filter(|job| !job.has("-fcuda-is-device"));
                return jobs.min_by_key(|job| !is_for_source(job)).context("the command compiles no C or C++");
            }
            let removal = |word: String| match word.ends_with('=') {
                true => format!("s/^{}.*/-w/", regex::escape(&word)),
                false => format!("x{word}"),
            };
            let is_flag =
                |word: &String| word.starts_with('-') && !word.contains(' ') && !["-MJ", "-###"].contains(&&**word);
            let removals = refused_words(&output).into_iter().filter(is_flag).map(removal);
            let new: Vec<String> = removals.filter(|edit| !edits.contains(edit)).collect();
            if new.is_empty() {
                bail!("{}", first_error(&output));
            }
            edits.extend(new);
        }
    }

    /// Compiles to optimized bitcode with line numbers. Temporary files go below `work`.
    pub fn run(&self, clang: &Path, work: &Path) -> Result<Vec<u8>> {
        let clang = if clang.components().count() > 1 { std::path::absolute(clang)? } else { clang.into() };
        let scratch = tempfile::tempdir_in(std::path::absolute(work)?)?;
        let arguments = self.clang_arguments(&clang)?;
        let mut job = self.resolve(&clang, &arguments, None, scratch.path())?;
        if job.has("-O0") {
            job = self.resolve(&clang, &arguments, Some("-O2"), scratch.path())?;
        }
        job.include_headers_as_source(&self.directory);
        // The kept switches hold two actions, which would take the place of ours.
        let is_action = |name: &str| name.starts_with("-fixit") || name == "-fsyntax-only";
        job.options
            .retain(|option| option.len() <= 2 && KEPT_OPTION.is_match(&option.join(" ")) && !is_action(&option[0]));
        loop {
            let mut command = Command::new(&job.program);
            command.arg("-cc1").args(job.options.iter().flatten());
            command.args(["-w", "-fno-validate-pch", "-discard-value-names", "-emit-llvm-bc", "-o", "-"]);
            command.arg(format!("-fmodules-cache-path={}", scratch.path().display()));
            command.arg("-working-directory").arg(std::path::absolute(&self.directory)?).arg(&job.input);
            let output = child::run(command.env("TMPDIR", scratch.path()).current_dir(&scratch), b"")?;
            if output.status.success() {
                return Ok(output.stdout);
            }
            // Some values that only gcc knows, such as that of `-mtune=intel`, get past the driver.
            let (refused, count) = (refused_words(&output), job.options.len());
            let is_essential = |option: &[String]| ["-triple", "-x", "-main-file-name"].contains(&&*option[0]);
            job.options.retain(|option| is_essential(option) || !option.iter().any(|word| refused.contains(word)));
            if job.options.len() == count {
                bail!("{}", first_error(&output));
            }
        }
    }
}
