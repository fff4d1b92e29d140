//! Builds of Rust, with `uncast-rustc` and with the flags that `uncast flags cargo` prints.

use crate::builds::{improves, is_narrow, project};
use crate::support::{LLVM, Scratch};

const WRAPPER: &str = "RUSTC_WRAPPER=uncast-rustc";
const FLAGS: &str = "RUSTFLAGS=$(uncast flags cargo)";
const BUILD: &str = "cargo build --offline --target-dir target";

/// `demo.cpp` in Rust.
const MAIN: &str = r#"
fn main() {
    let count = std::env::args().count();
    let [a, b] = [1, 7].map(|step| (0..1000 * count).map(|i| (step * i) as u8).collect::<Vec<u8>>());
    let mut out = a.clone();
    unsafe { fade(a.as_ptr(), b.as_ptr(), out.as_mut_ptr(), 76 + count as i32, a.len() as isize) };
    println!("{}", out.iter().map(|&byte| u64::from(byte)).sum::<u64>());
}
"#;

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n{rest}\n")
}

/// A program that has `fade` from a dependency of these `types`. `None` if uncast's LLVM is older than this Rust's.
fn workspace(types: &str, profiles: &str) -> Option<Scratch> {
    let scratch = project();
    scratch.ok("mkdir -p src fade/src; cp fade.rs fade/src/lib.rs");
    scratch
        .write("Cargo.toml", manifest("demo", &format!("[dependencies]\nfade.path = 'fade'\n[workspace]\n{profiles}")))
        .write("fade/Cargo.toml", manifest("fade", &format!("[lib]\ncrate-type = {types}")))
        .write("src/main.rs", format!("use fade::fade;{MAIN}"));
    if LLVM != "22" {
        scratch.ends("uncast flags cargo", 2, "use an older Rust");
        scratch.ends(&format!("{WRAPPER} {BUILD} --release"), 0, "use an older Rust");
        return None;
    }
    Some(scratch)
}

fn release(setup: &str) -> String {
    format!("{setup} {BUILD} --release; cp target/release/demo .")
}

#[test]
fn a_dependency_is_improved_and_no_build_is_stale() {
    let Some(scratch) = workspace("['lib']", "") else { return };
    let without = format!("UNCAST_OPTIONS=max-rewrites=0 {WRAPPER}");
    let setups = ["", WRAPPER, &without, WRAPPER, "", FLAGS];
    assert_eq!(setups.map(|setup| improves(&scratch, &release(setup))), [false, true, false, true, false, true]);
    assert!(!scratch.ok(&release(WRAPPER)).err.contains("Compiling"));
}

#[test]
fn a_program_is_improved_under_each_profile() {
    for profile in ["lto = true", "lto = 'thin'\npanic = 'abort'", "incremental = true\ndebug = true"] {
        let Some(scratch) = workspace("['lib']", &format!("[profile.release]\n{profile}")) else { return };
        scratch.write("src/main.rs", format!("mod own {{ include!(\"../fade.rs\"); }}\nuse own::fade;{MAIN}"));
        // With LTO, the pass would spend its time on the standard library.
        let build = release(&format!("UNCAST_OPTIONS=only-function=fade {WRAPPER}"));
        assert!(improves(&scratch, &build), "{profile}");
        if profile.starts_with("incremental") {
            assert!(improves(&scratch, &format!("touch src/main.rs; {build}")));
        }
        assert_eq!(scratch.ok("find target/release/deps -name '*.bc' -o -name '*.uncast'").out, "");
    }
}

#[test]
fn any_c_compiler_links_a_static_or_shared_library() {
    let Some(scratch) = workspace("['staticlib', 'cdylib', 'lib']", "") else { return };
    for (setup, is_archive_improved) in [(WRAPPER, true), (FLAGS, false)] {
        let script = format!("{setup} {BUILD} --release -p fade; g++ demo.cpp target/release/libfade.a -o demo");
        assert_eq!(improves(&scratch, &script), is_archive_improved);
        assert!(is_narrow(&scratch, "target/release/libfade.so"));
    }
}

#[test]
fn each_crate_keeps_its_own_level() {
    let Some(scratch) = workspace(
        "['lib']",
        "[profile.dev.package.fade]\nopt-level = 3\noverflow-checks = false\ndebug-assertions = false",
    ) else {
        return;
    };
    let debug = |setup| improves(&scratch, &format!("{setup} {BUILD}; cp target/debug/demo ."));
    assert_eq!([WRAPPER, FLAGS].map(debug), [true, false]);
}

#[test]
fn remarks_and_warnings_reach_the_user() {
    let Some(scratch) = workspace("['lib']", "") else { return };
    scratch.write("src/main.rs", format!("include!(\"../fade.rs\");{MAIN}"));
    let remarks = scratch.ok(&format!("{WRAPPER} cargo rustc --release --target-dir target -- -Cremark=uncast")).err;
    assert!(remarks.contains("remark: "), "{remarks}");
    for (setup, cause) in [
        ("UNCAST_OPTIONS=typo", "unknown option `typo`"),
        ("RUSTFLAGS=-Ccode-model=large", "it does not support `-Ccode-model`"),
    ] {
        let said = scratch.ends(&release(&format!("{setup} {WRAPPER}")), 0, cause).err;
        assert!(said.contains("uncast is off for `demo`") && scratch.ok("./demo").out == "125261\n", "{said}");
    }
}

#[test]
fn the_cc_crate() {
    let scratch = project();
    let declaration =
        "unsafe extern \"C\" { fn fade(a: *const u8, b: *const u8, out: *mut u8, weight: i32, n: isize); }";
    scratch.ok("mkdir src");
    scratch
        .write("Cargo.toml", manifest("demo", "[build-dependencies]\ncc = '1'\n[workspace]"))
        .write("build.rs", "fn main() { cc::Build::new().file(\"fade.c\").compile(\"fade\") }")
        .write("src/main.rs", format!("{declaration}{MAIN}"));
    assert!(improves(&scratch, &release("CC=uncast-cc")));
}
