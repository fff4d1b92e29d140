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
fn a_vector_loop_names_its_idioms_and_gets_faster_with_a_new_one() {
    let scratch = Scratch::new();
    scratch.ok("clang -O2 --target=x86_64 -march=x86-64-v3 -S -emit-llvm examples/fade.c");
    let first_loop = |flags: &str| {
        let shown = scratch.ok(&format!("uncast simplify --effort fast fade.ll {flags}")).out;
        let (_, rest) = shown.split_once("vector code in @fade\n").expect(&shown);
        let cycles: f64 = rest.split_whitespace().nth(3).unwrap().parse().unwrap();
        (cycles, rest.lines().nth(1).unwrap().contains("times-257"))
    };
    let (plain, taught) = (first_loop(""), first_loop("--rules examples/my-idiom.rules"));
    assert!(!plain.1 && taught.1 && taught.0 < plain.0, "{plain:?}, {taught:?}");
    assert_eq!(first_loop("--rules examples/my-idiom.rules --without-rule times-257"), plain);
    assert!(
        !scratch.ok("grep -v '^target triple' fade.ll | uncast simplify --effort fast -").out.contains("vector code")
    );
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

#[test]
fn code_that_is_not_searched_has_a_reason() {
    let scratch = Scratch::new();
    let halves = "%n = xor i8 %m, -1\n%a = and i8 %x, %m\n%b = and i8 %x, %n\n%r = or i8 %a, %b\n";
    let casts = "%w = zext i8 %y to i16\n%v = zext i16 %w to i32\n";
    for (text, reason) in [
        (halves.into(), "no cast: "),
        (format!("{halves}%w = zext i8 %y to i16"), "no cast: "),
        (format!("define i32 @f(i8 %y) noinline optnone {{\n{casts}ret i32 %v\n}}"), "is `optnone`"),
        ("define i512 @f(i8 %y) {\n%w = zext i8 %y to i512\nret i512 %w\n}".into(), "does not handle this type"),
    ] {
        for flags in ["", "--why --rules examples/my.rules"] {
            scratch.write("text", &text).ends(&format!("uncast simplify text {flags}"), 0, reason);
        }
    }
    let shown = scratch.write("text", format!("{casts}%r = mul i32 %v, %z")).ok("uncast simplify --why text").out;
    assert!(!shown.contains("not searched"), "{shown}");
}

#[test]
fn pasted_lines_with_overflow_fold() {
    for text in [
        "%a = zext i8 %x to i32\n%p = tail call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %a, i32 7) #2\n\
         %o = extractvalue {i32,i1} %p, 1",
        "%a = zext <2 x i8> %x to <2 x i32>\n\
         %p = call { <2 x i32>, <2 x i1> } @llvm.umul.with.overflow.v2i32(<2 x i32> %a, <2 x i32> %a)\n\
         %o = extractvalue { <2 x i32>, <2 x i1> } %p, 1",
    ] {
        Scratch::new().write("text", text).ends("uncast simplify text", 0, "1 fragment improves. 0 lines");
    }
}

#[test]
fn text_from_a_web_page_reads_as_it_looks_or_names_the_character() {
    let (scratch, text) = (Scratch::new(), "  %a = zext i8 %x to i16\n  %b = zext i16 %a to i32\n");
    let clean = scratch.write("text", text).ends("uncast simplify text", 0, "1 fragment improves").out;
    for space in ["\u{a0}", "\u{202f}", "\u{3000}", "\u{200b} "] {
        assert_eq!(scratch.write("text", text.replace(' ', space)).ok("uncast simplify text").out, clean);
    }
    let minus = "%c = add i32 %b, \u{2212}1";
    scratch.write("text", format!("{text}{minus}")).ends("uncast simplify text", 0, "line 3 has `\u{2212}` (U+2212)");
    scratch.write("text", minus).ends("uncast simplify text", 2, "line 1 has `\u{2212}`");
}

#[test]
fn why_tells_a_wrong_value_from_poison() {
    let scratch = Scratch::new();
    let why = |rule: &str, expression: &str| {
        scratch.write("own.rules", rule).ok(&format!("uncast simplify --why --rules own.rules '{expression}'")).out
    };
    let often = why("(bad (sub (zext ?w ?x) ?y) => ?y)", "(sub (zext 32 x:8) y:32)");
    assert!(often.contains("wrong value: the cheaper form from `bad` gives") && !often.contains("poison"), "{often}");
    let once = why("(bad (eq (mul ?x ?c) ?d) => (ne ?x ?x))", "(zext 32 (eq (mul x:32 x:32) 1522756))");
    assert!(once.contains("gives 0 instead of 1 for x:32 = "), "{once}");
    let poison = why("(own (select (eq ?x 0) 0 (mul ?x ?y)) => (mul ?x ?y))", "(select (eq x:8 0) 0 (mul x:8 y:8))");
    assert!(poison.contains("is poison") && !poison.contains("wrong value"), "{poison}");
}

#[test]
fn pasted_lines_may_load_store_and_convert_pointers() {
    let simplified = |lines: &str, shown: &str| {
        Scratch::new().write("lines.txt", lines.replace("; ", "\n")).ends("uncast simplify lines.txt", 0, shown);
    };
    let split = |between: &str| {
        format!(
            "%a = trunc i16 %v to i8; store i8 %a, ptr %p; {between}%s = lshr i16 %v, 8; %b = trunc i16 %s to i8; \
             %q = getelementptr i8, ptr %p, i64 1; store i8 %b, ptr %q"
        )
    };
    simplified(&split(""), "after:\n    store i16 %v, ptr %p, align 1\n");
    simplified(&split("call void @unknown(); "), "Nothing to fold");
    let distance = "%q = getelementptr i8, ptr %p, i64 %i; %a = ptrtoint ptr %q to i64; %b = ptrtoint ptr %p to i64";
    simplified(&format!("{distance}; %d = sub i64 %a, %b"), "%d is %i");
}
