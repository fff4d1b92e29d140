//! The plugin in `opt` and `clang`, and the recipes for builds.

use crate::support::Scratch;

const OPT: &str = "opt-22 -load-pass-plugin=$PLUGIN -S";
const CLANG: &str = "clang-22 -O2 -fpass-plugin=$PLUGIN";
const PRINTED: &str = "5 5 4294967241\n";

#[test]
fn opt_gives_what_the_command_gives() {
    let scratch = Scratch::new();
    for (pass, effort, file) in [("uncast", "fast", "control_flow"), ("uncast<full>", "full", "synthesis")] {
        let command = scratch.ok(&format!("uncast opt - --effort {effort} < tests/ir/{file}.ll | opt-22 -S")).out;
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
        scratch.ok(&script).err.matches("proved that").count()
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
    let compile = format!("UNCAST_CACHE=cache {CLANG} -Rpass=uncast examples/build/main.c; ./a.out");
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
        scratch.ok(&format!(
            "clang-22 -O2 -flto={kind} -c examples/build/main.c; clang-22 -O2 -flto={kind} {link} main.o"
        ));
        assert_eq!(scratch.ok("grep -q 'Pass: *uncast' remarks*; rm remarks*; ./a.out").out, PRINTED);
        assert_eq!(
            scratch
                .ends(
                    &format!("{CLANG} -flto={kind} -fuse-ld=lld -Rpass=uncast examples/build/main.c; ./a.out"),
                    0,
                    "proved that"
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
