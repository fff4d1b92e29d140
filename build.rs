//! Finds Z3 and LLVM, names the package if one is missing, and builds the C++ side of the LLVM boundary.
//! Also reads and checks the shipped rules, and compiles them into the matcher's tables.

#[macro_use]
extern crate serde_derive;

use std::path::{Path, PathBuf};

// The library's own reader and compiler of rules. Cargo runs this script again when they or the rule files change.
#[allow(dead_code, unused_imports, reason = "only reading is needed")]
#[path = "src/rules"]
mod rules {
    mod check;
    mod expand;
    pub mod idioms;
    mod library;
    mod pattern;
    mod rule;
    mod source;
    mod widths;
    pub use {library::*, pattern::*, rule::*, source::*, widths::*};
}
#[allow(dead_code, reason = "the tables are only printed")]
#[path = "src/saturate"]
mod saturate {
    mod compile;
    pub mod tables;
}
#[allow(dead_code, reason = "only what rules ask is needed")]
#[path = "src/compose/op.rs"]
mod op;
#[allow(dead_code, unused_imports, reason = "only the operators are needed")]
#[path = "src/term/mod.rs"]
mod term;
#[path = "src/text"]
mod text {
    pub mod sexp;
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-check-cfg=cfg(no_samesign, first_interface)");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("set by Cargo"));
    compile_rules(&out.join("shipped_matcher.rs"));
    if let Err(error) = pkg_config::Config::new().cargo_metadata(false).probe("z3") {
        missing("Z3", "libz3-dev and pkg-config", &error.to_string());
    }
    #[cfg(feature = "llvm")]
    llvm::build(&out);
}

/// Writes the shipped rules as a Rust expression of type `Matcher`. A faulty rule fails the build with its error.
fn compile_rules(path: &Path) {
    let source = saturate::tables::Matcher::new(&rules::Rules::shipped().0).to_source();
    std::fs::write(path, source).expect("OUT_DIR can be written");
}

fn missing(what: &str, packages: &str, cause: &str) -> ! {
    println!("cargo::error=uncast needs {what}. On Debian or Ubuntu, install {packages}.");
    eprintln!("{cause}");
    std::process::exit(1)
}

#[cfg(feature = "llvm")]
mod llvm {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::path::Path;
    use std::process::Command;

    /// The major versions that `src/llvm/shim/versions.cpp` covers.
    const VERSIONS: std::ops::RangeInclusive<u32> = 19..=22;

    /// The folders of C++, which make one library.
    const SHIMS: [&str; 4] = ["src/llvm/shim", "src/source/shim", "src/target/shim", "src/plugin/shim"];

    struct Llvm {
        version: String,
        major: u32,
        headers: String,
        libraries: String,
        tools: String,
        rtti: &'static str,
        /// As in `-lLLVM-22`.
        link_flags: String,
    }

    /// An error says why the LLVM of this `llvm-config` will not do.
    fn inspect(program: &str) -> Result<Llvm, String> {
        let ask = |flags: &str| match Command::new(program).args(flags.split(' ')).output() {
            Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().to_string()),
            Ok(output) => Err(format!("{program} {flags}: {}", String::from_utf8_lossy(&output.stderr).trim())),
            Err(error) => Err(format!("{program}: {error}")),
        };
        let (version, headers) = (ask("--version")?, ask("--includedir")?);
        let major = version.split('.').next().and_then(|major| major.parse().ok());
        let major = major.filter(|major| VERSIONS.contains(major)).ok_or(format!("{program} is of LLVM {version}"))?;
        if !Path::new(&headers).join("llvm/IR/Module.h").exists() {
            return Err(format!("{program}: the headers of LLVM {version} are not in {headers}"));
        }
        let rtti = if ask("--has-rtti")? == "YES" { "-frtti" } else { "-fno-rtti" };
        let (libraries, tools, link_flags) = (ask("--libdir")?, ask("--bindir")?, ask("--link-shared --libs")?);
        Ok(Llvm { version, major, headers, libraries, tools, rtti, link_flags })
    }

    /// The LLVM that `LLVM_CONFIG` names, or else the newest on PATH that will do.
    fn find() -> Llvm {
        println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
        let programs: Vec<String> = match std::env::var("LLVM_CONFIG") {
            Ok(program) => vec![program],
            Err(_) => {
                VERSIONS.rev().map(|major| format!("llvm-config-{major}")).chain(["llvm-config".into()]).collect()
            }
        };
        let mut causes = Vec::new();
        let found = programs.iter().find_map(|program| inspect(program).map_err(|cause| causes.push(cause)).ok());
        found.unwrap_or_else(|| {
            let (oldest, newest) = VERSIONS.into_inner();
            let what = format!("LLVM {oldest} to {newest} (its `llvm-config` on PATH, or in LLVM_CONFIG)");
            super::missing(&what, &format!("llvm-{newest}-dev"), &causes.join("\n"))
        })
    }

    pub fn build(out: &Path) {
        SHIMS.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
        let Llvm { version, major, headers, libraries, tools, rtti, link_flags } = find();
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").debug(false).define("NDEBUG", None);
        build.flags(["-isystem", &headers, rtti, "-fno-exceptions", "-fvisibility=hidden"]);
        compile_shim(build, &version, out);
        link_program_as_plugin();
        println!("cargo::rustc-env=UNCAST_LLVM_VERSION={major}\ncargo::rustc-env=UNCAST_LLVM_TOOLS={tools}");
        if major < 20 {
            println!("cargo::rustc-cfg=no_samesign");
        }
        if major < 22 {
            println!("cargo::rustc-cfg=first_interface");
        }
        println!("cargo::rustc-link-search=native={libraries}");
        for library in link_flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
            println!("cargo::rustc-link-lib=dylib={library}");
        }
    }

    /// `uncast-plugin` is a program to cargo, and a shared library to the linker.
    fn link_program_as_plugin() {
        let exports = std::path::absolute("src/bin/uncast-plugin.map").expect("the package's folder exists");
        let exports = format!("--version-script={}", exports.display());
        for flag in ["-shared", "-Wl,--entry=uncast_plugin_start", "-Xlinker", &exports] {
            println!("cargo::rustc-link-arg-bin=uncast-plugin={flag}");
        }
    }

    /// This script also runs whenever a rule changes. The C++ takes most of a minute, so it is compiled only if
    /// something that it depends on differs from the last time.
    fn compile_shim(mut build: cc::Build, llvm_version: &str, out: &Path) {
        let entries = SHIMS.iter().flat_map(|folder| std::fs::read_dir(folder).expect("the sources can be read"));
        let mut sources: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        sources.sort();
        let mut inputs = DefaultHasher::new();
        (llvm_version, format!("{:?}", build.get_compiler().to_command())).hash(&mut inputs);
        sources.iter().for_each(|path| (path, std::fs::read(path).ok()).hash(&mut inputs));
        let (stamp, inputs) = (out.join("uncast_shim.inputs"), inputs.finish().to_string());
        if std::fs::read_to_string(&stamp).is_ok_and(|last| last == inputs) {
            // What `compile` would print.
            let runtime = std::env::var("CXXSTDLIB").unwrap_or_else(|_| "stdc++".into());
            println!("cargo::rustc-link-search=native={}", out.display());
            println!("cargo::rustc-link-lib=static=uncast_shim\ncargo::rustc-link-lib={runtime}");
        } else {
            _ = std::fs::remove_file(&stamp);
            build.files(sources.iter().filter(|path| path.extension().is_some_and(|end| end == "cpp")));
            build.compile("uncast_shim");
            std::fs::write(stamp, inputs).expect("OUT_DIR can be written");
        }
    }
}
