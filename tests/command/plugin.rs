//! The plugin in `opt` and `clang`, and the flags that load it.

use crate::support::Scratch;

const OPT: &str = "opt -load-pass-plugin=$PLUGIN -S";
const CLANG: &str = "clang -O2 -fpass-plugin=$PLUGIN";
const PRINTED: &str = "5 5 4294967241\n";

#[test]
fn opt_gives_what_the_command_gives_without_a_closer_look() {
    let scratch = Scratch::new();
    for (pass, effort, file) in [("uncast", "fast", "control_flow"), ("uncast<full>", "full", "synthesis")] {
        let command =
            scratch.ok(&format!("uncast opt - --no-closer-look --effort {effort} < tests/ir/{file}.ll | opt -S")).out;
        let plugin = scratch.ok(&format!("{OPT} -verify-analysis-invalidation -passes='require<domtree>,{pass},verify<domtree>' < tests/ir/{file}.ll")).out;
        assert_eq!(plugin, command);
    }
}

#[test]
fn an_unchanged_function_keeps_all_analyses() {
    let scratch = Scratch::new();
    let log = |only: &str| {
        scratch
            .ok(&format!(
                "{OPT} -debug-pass-manager -passes='require<memoryssa>,uncast<only-function={only}>' tests/ir/casts.ll"
            ))
            .err
    };
    assert!(!log("keep_zext_of_sext").contains("Invalidating analysis"));
    assert!(
        log("mask").contains("Invalidating analysis: MemorySSA")
            && !log("mask").contains("Invalidating analysis: DominatorTree")
    );
}

#[test]
fn options_pin_down_a_change() {
    let scratch = Scratch::new();
    let remarks = |options: &str| {
        let script = format!("UNCAST_OPTIONS='{options}' {OPT} -passes=uncast -pass-remarks=uncast tests/ir/casts.ll");
        scratch.ok(&script).err.matches("proved equal").count()
    };
    assert_eq!(
        ["max-rewrites=2; jobs=2", "only-function=mask", "only-function=mask;without-rule=zext-trunc"].map(remarks),
        [2, 1, 0]
    );
    scratch.ends(&format!("{OPT} -passes='uncast<typo>' examples/pair.ll"), 1, "unknown option `typo`");
}

#[test]
fn clang_reports_changes_at_their_lines_and_survives_a_bad_cache() {
    let scratch = Scratch::new();
    let compile = format!("UNCAST_CACHE=cache {CLANG} -Werror -Rpass=uncast examples/build/main.c; ./a.out");
    let first = scratch.ends(&compile, 0, "main.c:11:");
    assert!(first.out == PRINTED && scratch.path("cache").exists());
    assert_eq!(scratch.ok(&compile).err, first.err);
    assert_eq!(
        scratch.write("cache", "damaged ".repeat(99)).ends(&compile, 0, "warning: uncast: cannot use the cache").out,
        PRINTED
    );
}

#[test]
fn it_runs_at_link_time_too() {
    let scratch = Scratch::new();
    for kind in ["full", "thin"] {
        let link = "-fuse-ld=lld -Wl,--load-pass-plugin=$PLUGIN -Wl,--opt-remarks-filename,remarks";
        scratch.ok(&format!("clang -O2 -flto={kind} -c examples/build/main.c; clang -O2 -flto={kind} {link} main.o"));
        assert_eq!(scratch.ok("grep -q 'Pass: *uncast' remarks*; rm remarks*; ./a.out").out, PRINTED);
        assert_eq!(
            scratch
                .ends(
                    &format!("{CLANG} -flto={kind} -fuse-ld=lld -Rpass=uncast examples/build/main.c; ./a.out"),
                    0,
                    "proved equal"
                )
                .out,
            PRINTED
        );
    }
}

#[test]
fn a_change_that_saves_only_a_cast_can_be_left() {
    let scratch = Scratch::new();
    scratch.write("tie.ll", "define i16 @f(i64 %x) {\n%a = trunc i64 %x to i8\n%b = zext i8 %a to i16\nret i16 %b\n}");
    let has_zext = |pass| scratch.ok(&format!("{OPT} -passes='{pass}' tie.ll")).out.contains("zext");
    assert_eq!(["uncast", "uncast<leave-ties>"].map(has_zext), [false, true]);
}

#[test]
fn a_mistyped_option_is_a_warning_that_werror_promotes() {
    let (scratch, text) = (Scratch::new(), "uncast is off: unknown option `typo`");
    for compile in
        [format!("UNCAST_OPTIONS=typo {CLANG}"), format!("{CLANG} -fplugin=$PLUGIN -mllvm=-uncast-option=typo")]
    {
        scratch.ends(&format!("{compile} -c examples/build/main.c"), 0, &format!("warning: {text}"));
        scratch.ends(&format!("{compile} -c examples/build/main.c -Werror"), 1, &format!("error: {text}"));
    }
}

#[test]
fn the_printed_flags_suit_every_step_of_a_build() {
    let scratch = Scratch::new();
    let steps = "cc='clang -Werror '$(uncast flags clang full jobs=2)
                 $cc -O2 -Rpass=uncast -S examples/build/main.c; cp main.s with-macros.S
                 $cc -c with-macros.S; $cc -c main.s; $cc main.o; ./a.out";
    assert_eq!(scratch.ends(steps, 0, "proved equal").out, PRINTED);
}

#[test]
fn ccache_sees_the_options_and_a_new_plugin() {
    let scratch = Scratch::new();
    // Returns whether the pass made a change, and how many compiles ccache has not had in store.
    let compile = |options: &str| {
        let flags = format!("$(uncast flags clang --plugin plugin.so {options})");
        let finished = scratch.ok(&format!(
            "export CCACHE_DIR=$PWD/store; ccache clang -O2 -Werror -Rpass=uncast {flags} -c examples/build/main.c
             ccache --print-stats | grep ^cache_miss | cut -f2"
        ));
        (finished.err.contains("proved equal"), finished.out.trim().parse::<u32>().unwrap())
    };
    scratch.ok("cp $PLUGIN plugin.so");
    assert_eq!(["", "", "max-rewrites=0"].map(compile), [(true, 1), (true, 1), (false, 2)]);
    scratch.ok("echo >> plugin.so");
    assert_eq!(compile(""), (true, 3));
    // With `-fpass-plugin` alone, it takes the documented setting.
    let misses = |change: &str| {
        let compile = "ccache clang -O2 -fpass-plugin=$PWD/plugin.so -c examples/build/main.c";
        let settings = "export CCACHE_DIR=$PWD/other CCACHE_EXTRAFILES=$PWD/plugin.so";
        scratch.ok(&format!("{settings}; {change}; {compile}; ccache --print-stats | grep ^cache_miss | cut -f2")).out
    };
    assert_eq!(["true", "touch plugin.so", "echo >> plugin.so"].map(misses), ["1\n", "1\n", "2\n"]);
}

#[test]
fn flags_are_refused_for_a_compiler_that_does_not_fit() {
    let scratch = Scratch::new();
    scratch
        .write("clang", "#!/bin/sh\necho clang version 14.0.6")
        .write("rustc", "#!/bin/sh\necho LLVM version: 99.1.0");
    scratch.ok("chmod +x clang rustc; mkdir 'a b'; cp $PLUGIN 'a b/plugin.so'");
    for (command, cause) in [
        ("CC=./clang uncast flags clang", "`./clang` has LLVM 14, and the plugin was built for"),
        ("uncast flags lld --compiler g++", "shows no clang version"),
        ("RUSTC=./rustc uncast flags cargo", "`./rustc` has LLVM 99"),
        ("uncast flags clang typo", "unknown option `typo`"),
        ("uncast flags clang --plugin absent.so", "cannot find absent.so"),
        ("uncast flags clang --plugin 'a b/plugin.so'", "has a space"),
    ] {
        assert_eq!(scratch.ends(command, 2, cause).out, "");
    }
}

#[test]
fn an_lto_object_stays_bitcode_with_its_summary_and_hash() {
    let scratch = Scratch::new();
    let link_data = || {
        let dump = scratch.ok("llvm-bcanalyzer -dump main.o").out;
        ["<GLOBALVAL_SUMMARY_BLOCK", "<FULL_LTO_GLOBALVAL_SUMMARY_BLOCK", "<HASH"].map(|part| dump.contains(part))
    };
    for (flags, expected) in
        [("-flto=thin", [true, false, true]), ("-flto", [false, true, false]), ("-emit-llvm", [false; 3])]
    {
        scratch.ok(&format!("clang -O2 {flags} -c examples/build/main.c -o main.o"));
        assert_eq!(link_data(), expected);
        scratch.ends("uncast opt main.o -o main.o", 0, " 1 proved");
        assert_eq!(link_data(), expected);
        assert_eq!(scratch.ok("clang -flto -fuse-ld=lld main.o; ./a.out").out, PRINTED);
    }
    assert!(scratch.ok("uncast opt main.o --emit text -o text.o; cat text.o").out.starts_with("; ModuleID"));
    assert!(scratch.ok("uncast opt main.o --emit bitcode").out.starts_with("BC"));
}

#[test]
fn a_module_without_a_layout_gets_that_of_its_target() {
    let scratch = Scratch::new();
    for triple in ["x86_64-linux-gnu", "powerpc-linux-gnu", "amdgcn-amd-amdhsa", "unknown", ""] {
        let module =
            format!("target triple = \"{triple}\"\ndefine i64 @f(ptr %p) {{\n%x = load i64, ptr %p\nret i64 %x\n}}");
        assert_eq!(scratch.write("in.ll", module).ok("uncast opt in.ll").out, scratch.ok("opt -S in.ll").out);
    }
}
