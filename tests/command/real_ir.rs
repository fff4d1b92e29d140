//! What compilers really emit passes through valid, and behaves as before.

use crate::support::Scratch;

#[test]
fn programs_of_every_kind_print_the_same() {
    let scratch = Scratch::new();
    let expected = scratch.ok("clang++ -w tests/programs/mixed.cpp; ./a.out").out;
    let front_end = "-O2 -Xclang -disable-llvm-passes";
    for flags in [
        front_end,
        &format!("{front_end} -g"),
        "-O3 -g",
        "-O2 -fsanitize=undefined,integer -fsanitize-trap=all -fno-sanitize=implicit-conversion,unsigned-integer-overflow,unsigned-shift-base,vptr",
    ] {
        scratch
            .ok(&format!("clang++ -w {flags} -emit-llvm -c tests/programs/mixed.cpp -o - | opt -passes=sroa -o in.bc"));
        let run = scratch.ok("uncast opt in.bc -o out.bc; clang++ out.bc; ./a.out");
        assert!(run.out == expected && !run.err.contains(" 0 proved"), "{flags}: {}", run.err);
    }
}

#[test]
fn instrumented_code_stays_valid() {
    let scratch = Scratch::new();
    for sanitizer in ["address", "memory", "thread"] {
        scratch.ok(&format!("clang++ -w -O1 -fsanitize={sanitizer} -fno-sanitize-ignorelist -emit-llvm -c tests/programs/mixed.cpp -o in.bc"));
        scratch.ok("uncast opt in.bc | opt -passes=verify -disable-output");
    }
}

#[test]
fn debug_information_never_changes_the_code_and_is_kept() {
    let scratch = Scratch::new();
    let source = "clang++ -w -O2 -Xclang -disable-llvm-passes -g -emit-llvm -c tests/programs/mixed.cpp -o - | opt -passes=sroa -o in.bc";
    scratch.ok(&format!("{source}; uncast opt in.bc -o out.bc --report report.json"));
    let code = "opt -strip-debug -passes=strip -S | grep '^  '";
    scratch.ok(&format!("diff <(< out.bc {code}) <(opt -strip-debug in.bc | uncast opt - | {code})"));
    let count = |file: &str, pattern: &str| {
        scratch.ok(&format!("opt -S {file}")).out.lines().filter(|line| line.contains(pattern)).count()
    };
    assert_eq!(count("out.bc", "#dbg_value"), count("in.bc", "#dbg_value"));
    assert!(scratch.read("report.json").contains("mixed.cpp"));

    scratch.write("small.c", "long f(unsigned char x) {\n  unsigned y = x;\n  return y;\n}");
    let module = scratch
        .ok("clang -O2 -Xclang -disable-llvm-passes -g -emit-llvm -c small.c -o - | opt -passes=sroa | uncast opt -")
        .out;
    assert!(
        module.contains("zext i8 %0 to i64, !dbg")
            && module.contains("DW_OP_LLVM_convert, 8")
            && !module.contains("poison"),
        "{module}"
    );
}
