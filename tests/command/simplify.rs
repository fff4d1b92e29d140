//! `uncast simplify`

use crate::support::Scratch;

#[test]
fn an_expression_is_simplified_with_the_rules_that_it_needs() {
    let shown = Scratch::new().ok("uncast simplify '(sext 64 (sext 32 byte:8))'").out;
    assert_eq!(shown, "(sext 64 byte:8)\n  from: (sext 64 (sext 32 byte:8))\n  rules: sext-sext\n");
}

#[test]
fn a_listing_is_read_without_joining_different_functions() {
    let shown = Scratch::new().ok("uncast simplify tests/snippets/listing.txt").out;
    let headings: Vec<&str> = shown.lines().filter(|line| line.starts_with("line")).collect();
    assert_eq!(headings, ["lines 40-42", "lines 51-58"]);
    assert!(shown.contains("%wider = sext i8 %byte to i64") && shown.contains("; %9 is i1 true"));
    assert!(
        shown.ends_with("unused lines: 1, 43, 50, 59, 301\n2 fragments improve. 5 lines could not be used.\n"),
        "{shown}"
    );
}

#[test]
fn ir_may_be_an_argument_or_a_whole_module() {
    let scratch = Scratch::new();
    scratch.ends("uncast simplify '%y = zext i8 %x to i32'", 0, "Nothing to fold. 0 lines could not be used.");
    scratch.ends("uncast simplify examples/brightness.ll", 0, "in @brighten\n");
    scratch.write("prose", "Dear reader").ends("uncast simplify prose", 2, "no line is an integer instruction");
    scratch.ends("uncast simplify missing.ll", 2, "cannot read missing.ll");
}

#[test]
fn why_names_the_obstacle() {
    let scratch = Scratch::new();
    scratch.ends(
        "uncast simplify --why '(sext 32 (trunc 8 x:32))'",
        0,
        "rule `sext-lossless-trunc` needs `(fits-signed ?x ?v)`",
    );
    scratch.ends("uncast simplify --why '(zext 32 x:8)'", 0, "cost:");
    scratch.write("used", "%a = sext i8 %x to i16\nstore i16 %a, ptr %p\n%b = sext i16 %a to i64");
    scratch.ends("uncast simplify --why used", 0, "outside use: it would fold if nothing else used %a");
}

#[test]
fn the_full_effort_takes_over_unless_the_fast_one_was_asked_for() {
    let scratch = Scratch::new();
    scratch.write("deep", "%w = zext i8 %x to i32\n%s = add i32 %w, %y\nstore i32 %s, ptr %p\n%r = sub i32 %s, %y");
    scratch.ends("uncast simplify --effort fast --why deep", 0, "needs --effort full");
    scratch.ends("uncast simplify deep", 0, "1 fragment improves");
}

#[test]
fn the_drawing_marks_the_chosen_term() {
    let scratch = Scratch::new();
    scratch.ok("for kind in dot svg; do uncast simplify '(zext 64 (zext 32 a\\<b:8))' --egraph graph.$kind; done");
    let drawing = scratch.read("graph.dot");
    let labels =
        |marked| drawing.lines().filter(|line| line.contains("[label=") && line.contains("gold") == marked).count();
    assert_eq!((labels(true), labels(false) >= 2), (2, true));
    assert!(scratch.read("graph.svg").contains("a\\&lt;b:8"));
}

#[test]
fn the_sides_of_a_diff_and_its_check_lines_are_separate_programs() {
    let diff = "--- a/t.ll\n+++ b/t.ll\n@@ -1,4 +1,4 @@\n\
        \x20; CHECK-LABEL: @f(\n\
        \x20; CHECK-NEXT:    [[A:%.*]] = sext i8 [[X:%.*]] to i16\n\
        +; CHECK-NEXT:    [[B:%.*]] = sext i16 [[A]] to i32\n\
        \x20  %a = zext i8 %x to i16\n\
        -  %b = zext i16 %a to i32\n\
        +  %b = zext i16 %a to i64\n";
    let scratch = Scratch::new();
    let shown = scratch.write("diff", diff).ok("uncast simplify diff").out;
    for after in ["%b = zext i8 %x to i32", "%b = zext i8 %x to i64", "%B = sext i8 %X to i32", "unused lines: 1-4"] {
        assert!(shown.contains(after), "{shown}");
    }
    assert_eq!(scratch.write("diff", diff.replace('\n', "\r")).ok("uncast simplify diff").out, shown);
}

#[test]
fn an_assumption_holds_in_its_own_block() {
    let casts = "%t = trunc i32 %x to i8\n%z = zext i8 %t to i32\n";
    let assumption = "%c = icmp ult i32 %x, 200\ntail call void @llvm.assume(i1 %c)\n";
    for (text, holds) in [
        (format!("{assumption}{casts}"), true),
        (format!("{casts}{assumption}"), true),
        (format!("{casts}call void @may_exit()\n{assumption}"), false),
        (format!("{assumption}br label %end\nelse:\n{casts}"), false),
    ] {
        let shown = Scratch::new().write("text", &text).ok("uncast simplify text").out;
        assert_eq!(shown.contains("; %z is i32 %x"), holds, "{text}{shown}");
    }
}
