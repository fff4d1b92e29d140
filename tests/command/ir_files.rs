//! Each `tests/ir/NAME.ll` must become `NAME.expected`. `UPDATE=1 cargo test ir_files` writes those anew.
//!
//! A first line `; flags: …` gives options. A function whose name starts with `keep_` must not change, and
//! every other one must.

use std::path::Path;

use crate::support::{LLVM, ROOT, Scratch};

fn functions(module: &str) -> Vec<&str> {
    module.split("\ndefine ").skip(1).map(|rest| rest.split("\n}").next().unwrap()).collect()
}

#[test]
fn ir_files_give_their_expected_output_and_a_second_run_changes_nothing() {
    let files = std::fs::read_dir(Path::new(ROOT).join("tests/ir")).unwrap().map(|entry| entry.unwrap().path());
    let mut faults = Vec::new();
    for path in files.filter(|path| path.extension().unwrap() == "ll") {
        let (scratch, text) = (Scratch::new(), std::fs::read_to_string(&path).unwrap());
        let flags = text.lines().next().unwrap().strip_prefix("; flags: ").unwrap_or("");
        let optimize = |file: &str, more: &str| scratch.ok(&format!("uncast opt - {flags} {more} < {file}")).out;
        scratch.write("in.ll", &text);
        let (before, after) = (optimize("in.ll", "--max-rewrites 0"), optimize("in.ll", ""));
        for (old, new) in functions(&before).into_iter().zip(functions(&after)) {
            faults
                .extend(((old == new) != old.lines().next().unwrap().contains("@keep_")).then(|| format!("{new}\n}}")));
        }
        scratch.write("out.ll", &after);
        assert_eq!(functions(&optimize("out.ll", "")), functions(&optimize("out.ll", "--max-rewrites 0")));
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(path.with_extension("expected"), &after).unwrap();
        }
        // An older LLVM has other prices, facts and spellings, so there the names alone say what is expected.
        if LLVM == "22" {
            scratch.ok(&format!("diff -u '{}' out.ll", path.with_extension("expected").display()));
        }
    }
    assert!(faults.is_empty(), "these changed, or stayed, against their names:\n{}", faults.join("\n"));
}
