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
#[allow(dead_code, unused_imports, reason = "only the operators and the reader of s-expressions are needed")]
#[path = "src/term/mod.rs"]
mod term;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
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

    fn config(flag: &str) -> String {
        let program = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
        match Command::new(&program).arg(flag).output() {
            Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).trim().into(),
            failure => missing(&format!("{program} {flag}: {failure:?}")),
        }
    }

    fn missing(cause: &str) -> ! {
        super::missing("LLVM 22 (`llvm-config-22` on PATH, or LLVM_CONFIG)", "llvm-22-dev", cause)
    }

    pub fn build(out: &Path) {
        println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
        println!("cargo::rerun-if-changed=src/llvm/shim");
        let (version, headers, libraries) = (config("--version"), config("--includedir"), config("--libdir"));
        if !version.starts_with("22.") || !Path::new(&headers).join("llvm/IR/Module.h").exists() {
            missing(&format!("found LLVM {version}, with its headers expected in {headers}"));
        }
        let rtti = if config("--has-rtti") == "YES" { "-frtti" } else { "-fno-rtti" };
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").debug(false).define("NDEBUG", None);
        build.flags(["-isystem", &headers, rtti, "-fno-exceptions", "-fvisibility=hidden"]);
        compile_shim(build, &version, out);
        println!("cargo::metadata=headers={headers}\ncargo::metadata=rtti={rtti}");
        println!("cargo::rustc-link-search=native={libraries}");
        println!("cargo::rustc-link-lib=dylib=LLVM-22");
    }

    /// This script also runs whenever a rule changes. The C++ takes most of a minute, so it is compiled only if
    /// something that it depends on differs from the last time.
    fn compile_shim(mut build: cc::Build, llvm_version: &str, out: &Path) {
        let entries = std::fs::read_dir("src/llvm/shim").expect("the sources can be read");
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
