//! `uncast verify`

use crate::support::Scratch;

const DECLARATIONS: &str =
    "declare void @use(i8)\ndeclare void @use32(i32)\ndeclare void @other(i8)\ndeclare i8 @get()\n@text = global i8 0
                            !0 = !{}\n!1 = distinct !{!1, !2}\n!2 = !{!\"llvm.loop.mustprogress\"}\n";

/// Each side is a signature and a body with `; ` between its instructions. Returns what went to standard error.
#[track_caller]
fn verdict_of(source: [&str; 2], target: [&str; 2], status: i32, text: &str) -> String {
    let function = |name: &str, [signature, body]: [&str; 2]| {
        format!("define {} {{\n{}\n}}\n", signature.replace("@f", name), body.replace("; ", "\n"))
    };
    let module = function("@src", source) + &function("@tgt", target) + DECLARATIONS;
    Scratch::new().write("pair.ll", module).ends("uncast verify pair.ll", status, text).err
}

#[track_caller]
fn verdict(signature: &str, source: &str, target: &str, status: i32, text: &str) -> String {
    verdict_of([signature, source], [signature, target], status, text)
}

#[test]
fn a_counterexample_shows_the_inputs_and_both_sides() {
    let (source, target) = ("%c = icmp eq i8 %x, 77; %r = zext i1 %c to i8; ret i8 %r", "%z = and i8 %x, 0; ret i8 %z");
    let shown = "inputs:\n  %x = i8 77\n@src:\n  %c = i1 true\n  %r = i8 1\n@tgt:\n  %z = i8 0\n";
    verdict("i8 @f(i8 %x)", source, target, 1, shown);
}

#[test]
fn a_flag_may_be_dropped_but_not_added() {
    let (plain, flagged) = ("%r = add i8 %x, 1; ret i8 %r", "%r = add nsw i8 %x, 1; ret i8 %r");
    verdict("i8 @f(i8 %x)", flagged, plain, 0, "valid");
    verdict("i8 @f(i8 %x)", plain, flagged, 1, "%r = i8 poison");
    verdict("i8 @f(i8 range(i8 0, 100) %x)", plain, flagged, 0, "valid");
    verdict(
        "i8 @f(i8 %x)",
        &format!("%c = icmp slt i8 %x, 9; call void @llvm.assume(i1 %c); {plain}"),
        flagged,
        0,
        "valid",
    );
}

#[test]
fn reading_undef_twice_needs_noundef_or_a_freeze() {
    let (once, twice) = ("%r = shl i8 %x, 1; ret i8 %r", "%r = add i8 %x, %x; ret i8 %r");
    verdict("i8 @f(i8 %x)", once, twice, 1, "%x = i8 undef");
    verdict("i8 @f(i8 %x)", twice, once, 0, "valid");
    verdict("i8 @f(i8 noundef %x)", once, twice, 0, "valid");
    verdict("i8 @f(i8 %x)", once, "%y = freeze i8 %x; %r = add i8 %y, %y; ret i8 %r", 0, "valid");
    verdict("i8 @f(i8 %x)", "%y = freeze i8 %x; ret i8 %y", "ret i8 %x", 1, "invalid");
}

#[test]
fn an_unused_division_is_still_undefined() {
    verdict("i8 @f(i8 %x)", "ret i8 0", "%q = udiv i8 1, %x; ret i8 0", 1, "undefined behaviour");
}

#[test]
fn arguments_of_calls_must_be_refined_too() {
    let call = |operator: &str| format!("%y = {operator} i8 %x, 1; call void @use(i8 %y); ret void");
    verdict("void @f(i8 %x)", &call("add nuw"), &call("add"), 0, "valid");
    verdict("void @f(i8 %x)", &call("add"), &call("sub"), 1, "argument 1 of the call of @use differs");
}

#[test]
fn a_poison_lane_may_become_anything_but_not_the_reverse() {
    let and = |lane: &str| format!("%r = and <2 x i8> %x, <i8 3, i8 {lane}>; ret <2 x i8> %r");
    verdict("<2 x i8> @f(<2 x i8> %x)", &and("poison"), &and("3"), 0, "valid");
    verdict("<2 x i8> @f(<2 x i8> %x)", &and("3"), &and("poison"), 1, "poison in lane 1");
}

#[test]
fn a_counterexample_shows_both_returned_values() {
    let source = "%c = icmp eq i8 %x, 77; %r = select i1 %c, i8 5, i8 %x; ret i8 %r";
    verdict("i8 @f(i8 noundef %x)", source, "ret i8 %x", 1, "%r = i8 5\n@src returns i8 5\n@tgt returns i8 77\n");
}

#[test]
fn assumptions_that_cannot_hold_get_a_warning() {
    let source = |limit: u8| {
        format!(
            "%a = icmp ugt i8 %x, 8; %b = icmp ult i8 %x, {limit}; call void @llvm.assume(i1 %a); call void @llvm.assume(i1 %b); ret i8 %x"
        )
    };
    assert!(verdict("i8 @f(i8 %x)", &source(9), "ret i8 9", 0, "valid").starts_with("warning: @src has undefined"));
    assert_eq!(verdict("i8 @f(i8 %x)", &source(10), "ret i8 9", 0, "valid"), "");
}

#[test]
fn a_frozen_undef_is_one_value() {
    verdict("i8 @f()", "%y = freeze i8 undef; ret i8 %y", "ret i8 undef", 1, "@tgt returns i8 undef");
    verdict("i8 @f()", "%y = freeze i8 undef; ret i8 %y", "ret i8 3", 0, "valid");
    verdict("i8 @f()", "ret i8 undef", "%y = freeze i8 undef; ret i8 %y", 0, "valid");
    verdict(
        "i8 @f()",
        "%y = freeze i8 poison; %r = and i8 %y, 1; ret i8 %r",
        "%r = and i8 undef, 1; ret i8 %r",
        1,
        "invalid",
    );
    let pass = |value: &str| format!("%y = freeze i8 undef; call void @use(i8 {value}); ret void");
    verdict("void @f()", &pass("%y"), &pass("undef"), 1, "argument 1");
    let difference = |other: &str| format!("%a = freeze i8 %x; %b = freeze i8 %x; %r = sub i8 %a, {other}; ret i8 %r");
    verdict("i8 @f(i8 %x)", &difference("%a"), &difference("%b"), 1, "invalid");
}

#[test]
fn what_is_not_modelled_is_unknown_and_named() {
    verdict("i8 @f()", "fence seq_cst; ret i8 0", "ret i8 0", 3, "does not model `fence");
    let calling = |call: &str| format!("{call}; ret i8 %x");
    for call in [
        "call void @use(i8 %x) noreturn",
        "call void @use(i8 %x) memory(none)",
        "call void @use(i8 %x) willreturn",
        "call void @use(i8 zeroext %x)",
        "call fastcc void @use(i8 %x)",
        "call i8 @use(i8 %x)",
        "call void (...) @use(i8 %x)",
        "call void @use(i8 %x), !unheard.of !0",
        "call void @use(i8 %x) [ \"deopt\"() ]",
        "call void @other(i8 %x)",
    ] {
        verdict("i8 @f(i8 %x)", &calling("call void @use(i8 %x)"), &calling(call), 3, "does not model");
    }
    let least = |extra: &str| format!("%r = call i8 @llvm.umin.i8(i8 %x, i8 1){extra}; ret i8 %r");
    verdict("i8 @f(i8 %x)", &least(""), &least(" noreturn"), 3, "`noreturn` on the call");
    let (plain, body) = ("ptr @f(ptr %p)", "call void @use(i8 0); ret ptr %p");
    for (signature, name) in [
        ("ptr @f(ptr noalias %p)", "`noalias` on the function's parameter 1"),
        ("ptr @f(ptr %p) memory(none)", "`memory`"),
        ("ptr @f(ptr %p) nounwind", "`nounwind`"),
        ("fastcc ptr @f(ptr %p)", "`cc8`"),
    ] {
        verdict_of([plain, body], [signature, body], 3, name);
        verdict(signature, body, body, 0, "valid");
    }
}

#[test]
fn noundef_may_not_be_added_beside_an_attribute_that_makes_poison() {
    let is_valid = |[source, target]: [String; 2]| {
        let module =
            format!("{}\n{}\ndeclare void @take(...)", source.replace("@f", "@src"), target.replace("@f", "@tgt"));
        Scratch::new().write("pair.ll", module).run("uncast verify pair.ll").status == Some(0)
    };
    for function in [
        "define ? nonnull ptr @f(ptr noundef %p) { ret ptr %p }",
        "define ? align 8 ptr @f(ptr noundef %p) { ret ptr %p }",
        "define void @f(ptr noundef %p) { call void (...) @take(ptr ? nonnull %p) ret void }",
        "define void @f() { call void (...) @take(x86_fp80 ? nofpclass(zero) 0xK00000000000000000000) ret void }",
        "define void @f(i300 noundef ! %x) { ret void }",
    ] {
        let spelled = |noundef, range| function.replace('?', noundef).replace('!', range);
        let (weak, strong) = (spelled("", ""), spelled("noundef", "range(i300 0, 7)"));
        assert!(is_valid([strong.clone(), strong.clone()]) && !is_valid([weak, strong]), "{function}");
    }
}

#[test]
fn a_call_may_return_only_for_the_choice_that_the_target_shows_it() {
    let target = "call void @use(i8 0); ret i8 42";
    for trap in ["%q = udiv i8 1, %f", "%c = icmp ne i8 %f, 0; call void @llvm.assume(i1 %c)"] {
        let source = format!("%g = freeze i8 poison; call void @use(i8 %g); %f = xor i8 %g, 1; {trap}; ret i8 0");
        verdict("i8 @f()", &source, target, 3, "unknown");
    }
}

#[test]
fn a_load_may_be_undef_in_one_byte_only() {
    let branching = |test: &str| {
        format!(
            "store i8 undef, ptr %p; %v = load i16, ptr %p; %c = {test}; br i1 %c, label %a, label %a; a:; ret void"
        )
    };
    verdict(
        "void @f(ptr noundef %p)",
        &branching("icmp ugt i16 %v, 255"),
        &branching("trunc i16 %v to i1"),
        1,
        "undefined behaviour",
    );
}

#[test]
fn a_function_of_the_library_is_not_taken_to_do_anything() {
    let pair = |callee: &str| {
        let function = |name: &str, result: &str| {
            format!("define i32 @{name}() {{\n%r = call i32 @{callee}(i32 7)\nret i32 {result}\n}}\n")
        };
        format!("{}{}declare i32 @{callee}(i32)", function("src", "%r"), function("tgt", "7"))
    };
    Scratch::new().write("pair.ll", pair("abs")).ends("uncast verify pair.ll", 3, "@abs");
    Scratch::new().write("pair.ll", pair("own")).ends("uncast verify pair.ll", 1, "invalid");
}

#[test]
fn tail_is_a_promise_in_a_variadic_function() {
    verdict("void @f(...)", "call void @use(i8 0); ret void", "tail call void @use(i8 0); ret void", 3, "unknown");
}

#[test]
fn hints_and_promises_that_plainly_hold_may_differ() {
    let inferred = "i8 @f(i8 %x) local_unnamed_addr mustprogress nofree nounwind willreturn memory(none) noinline";
    verdict_of(["i8 @f(i8 %x)", "ret i8 %x"], [inferred, "ret i8 %x"], 0, "valid");
    verdict_of(["i8 @f(i8 %x)", "ret i8 %x"], [inferred, "ret i8 1"], 1, "invalid");
    verdict("void @f()", "call void @use(i8 0); ret void", "tail call void @use(i8 0) cold; ret void", 0, "valid");
}

#[test]
fn undefined_behaviour_after_a_call_excuses_nothing_before_it() {
    let ending = |value: u8| format!("call void @use(i8 {value}); unreachable");
    verdict("void @f()", &ending(1), &ending(2), 1, "argument 1");
    verdict("void @f()", &ending(1), "call void @use(i8 1); ret void", 0, "valid");
    let (divide, call) = ("%q = udiv i8 1, %x", "call void @use(i8 0)");
    let (early, late) = (format!("{divide}; {call}; ret i8 %q"), format!("{call}; {divide}; ret i8 %q"));
    verdict("i8 @f(i8 %x)", &early, &late, 0, "valid");
    verdict("i8 @f(i8 %x)", &late, &early, 1, "undefined behaviour");
}

fn diamond(then: &str, otherwise: &str, join: &str) -> String {
    format!("br i1 %c, label %a, label %b; a:; {then}; br label %j; b:; {otherwise}; br label %j; j:; {join}")
}

#[test]
fn a_branch_may_become_a_select_but_is_undefined_on_poison() {
    let branch = diamond("%p = add i8 %x, 1", "%q = sub i8 %x, 1", "%r = phi i8 [ %p, %a ], [ %q, %b ]; ret i8 %r");
    let select = |step: i8| format!("%d = select i1 %c, i8 1, i8 {step}; %r = add i8 %x, %d; ret i8 %r");
    verdict("i8 @f(i1 %c, i8 %x)", &branch, &select(-1), 0, "valid");
    verdict("i8 @f(i1 %c, i8 %x)", &select(-1), &branch, 1, "undefined behaviour");
    verdict("i8 @f(i1 noundef %c, i8 %x)", &select(-1), &branch, 0, "valid");
    // Only the arm that ran is shown.
    verdict("i8 @f(i1 %c, i8 range(i8 9, 10) %x)", &branch, &select(0), 1, "@src:\n  %q = i8 8\n  %r = i8 8\n@tgt:");
}

#[test]
fn a_division_is_undefined_only_where_it_runs() {
    let guarded = "%c = icmp ne i8 %x, 0; ".to_string()
        + &diamond("%q = udiv i8 9, %x", "", "%r = phi i8 [ %q, %a ], [ 0, %b ]; ret i8 %r");
    let hoisted = "%q = udiv i8 9, %x; ret i8 %q";
    verdict("i8 @f(i8 %x)", &guarded, hoisted, 1, "undefined behaviour");
    verdict("i8 @f(i8 %x)", hoisted, &guarded, 0, "valid");
}

#[test]
fn a_switch_and_unreachable_are_modelled() {
    let switch = |default: &str| {
        format!(
            "switch i8 %x, label %d [ i8 1, label %a  i8 2, label %b  i8 3, label %b ]; a:; ret i8 0; b:; ret i8 1; d:; {default}"
        )
    };
    let shift = "%r = lshr i8 %x, 1; ret i8 %r";
    verdict("i8 @f(i8 %x)", &switch("unreachable"), shift, 0, "valid");
    verdict("i8 @f(i8 %x)", &switch("ret i8 0"), shift, 1, "the returned value differs");
    verdict("i8 @f(i8 noundef %x)", &switch("ret i8 0"), &switch("unreachable"), 1, "undefined behaviour");
}

#[test]
fn calls_match_across_different_blocks() {
    let arms = diamond("call void @use(i8 1)", "call void @use(i8 0)", "ret void");
    let merged = |cast: &str| format!("%v = {cast} i1 %c to i8; call void @use(i8 %v); ret void");
    verdict("void @f(i1 %c)", &arms, &merged("zext"), 0, "valid");
    verdict("void @f(i1 %c)", &arms, &merged("sext"), 1, "argument 1");
    let one_arm = diamond("call void @use(i8 1)", "", "ret void");
    verdict("void @f(i1 %c)", &one_arm, &merged("zext"), 1, "they make different calls");
    // The source may freeze the condition as it likes, but must then make the call that follows from it.
    let frozen = |value: u8| {
        format!("%c = freeze i1 poison; {}", diamond(&format!("call void @use(i8 {value})"), "", "ret void"))
    };
    verdict("void @f()", &frozen(1), &frozen(2), 1, "invalid");
}

/// Sums the bytes at `%p`, in a phi of type `ty`.
fn sum(ty: &str, add: &str, count: &str, result: &str) -> String {
    format!(
        "entry:; br label %loop; loop:; %i = phi i64 [ 0, %entry ], [ %j, %loop ]; %sum = phi {ty} [ 0, %entry ], [ %more, %loop ]
         %at = getelementptr inbounds i8, ptr %p, i64 %i; %byte = load i8, ptr %at; %wide = zext i8 %byte to {ty}
         %more = {add} {ty} %sum, %wide; %j = add nuw i64 %i, 1; %again = icmp ult i64 %j, {count}
         br i1 %again, label %loop, label %end; end:; {result}"
    )
}

#[test]
fn a_narrowed_accumulator_is_proved_by_induction_or_refuted_by_unrolling() {
    let (signature, low, all) = ("i9 @f(ptr %p, i64 %n)", "%r = trunc i32 %more to i9; ret i9 %r", "ret i9 %more");
    verdict(signature, &sum("i32", "add", "%n", low), &sum("i9", "add", "%n", all), 0, "valid");
    verdict(signature, &sum("i32", "or", "%n", low), &sum("i9", "or", "%n", all), 0, "valid");
    verdict(signature, &sum("i32", "add", "%n", low), &sum("i9", "add nuw", "%n", all), 1, "@tgt returns i9 poison");
    verdict(signature, &sum("i32", "add", "2", low), &sum("i9", "add nuw", "2", all), 0, "valid");
}

/// Counts up to `%n` in a phi of type `ty`. `rest` defines `%w`, the count in 64 bits, and `%r`.
fn count(ty: &str, flags: &str, rest: &str, latch: &str) -> String {
    format!(
        "entry:; br label %loop; loop:; %i = phi {ty} [ 0, %entry ], [ %j, %loop ]; %j = add {flags} {ty} %i, 1; {rest}
         %again = icmp slt i64 %w, %n; br i1 %again, label %loop, label %end{latch}; end:; ret i64 %w"
    )
}

#[test]
fn a_fault_that_needs_many_rounds_is_never_valid() {
    let (signature, extend) = ("i64 @f(i64 %n)", "%w = sext i32 %j to i64");
    let wide = |flags, latch| count("i64", flags, "%w = or i64 %j, 0", latch);
    verdict(signature, &count("i32", "nsw", extend, ""), &wide("nuw nsw", ""), 0, "valid");
    verdict(signature, &count("i32", "", extend, ""), &wide("", ""), 3, "no relation");
    verdict(signature, &wide("", ""), &wide("", ", !llvm.loop !1"), 3, "mustprogress");
    verdict(signature, &wide("", ", !llvm.loop !1"), &wide("", ", !llvm.loop !1"), 0, "valid");
    verdict("i8 @f()", "ret i8 0", "br label %l; l:; br label %l", 3, "different numbers of loops");
}

#[test]
fn undef_that_a_loop_carries_is_read_anew_each_time() {
    let doubling = |double: &str| {
        format!(
            "entry:; br label %loop; loop:; %i = phi i32 [ 0, %entry ], [ %j, %loop ]; %v = phi i8 [ 0, %entry ], [ %next, %loop ]
             %late = icmp eq i32 %i, 5000; %low = and i8 %x, 1; %next = select i1 %late, i8 %low, i8 0
             %j = add i32 %i, 1; %again = icmp ult i32 %j, %n; br i1 %again, label %loop, label %end; end:; %r = {double}; ret i8 %r"
        )
    };
    let (once, twice) = (doubling("shl i8 %v, 1"), doubling("add i8 %v, %v"));
    verdict("i8 @f(i8 noundef %x, i32 noundef %n)", &once, &twice, 0, "valid");
    verdict("i8 @f(i8 %x, i32 noundef %n)", &once, &twice, 3, "unknown");
    verdict("i8 @f(i8 %x, i32 noundef %n)", &twice, &once, 0, "valid");
}

#[test]
fn nested_loops_keep_their_relations() {
    let nest = |ty: &str, result: &str| {
        format!(
            "entry:; br label %outer; outer:; %a = phi {ty} [ 1, %entry ], [ %c, %latch ]; %stop = call i8 @get(); br label %inner
             inner:; %b = phi {ty} [ %a, %outer ], [ %c, %inner ]; %c = mul {ty} %b, 3; %low = trunc {ty} %c to i8
             %hit = icmp eq i8 %low, %stop; br i1 %hit, label %latch, label %inner
             latch:; %done = icmp eq i8 %stop, 9; br i1 %done, label %end, label %outer; end:; {result}"
        )
    };
    verdict("i16 @f()", &nest("i32", "%r = trunc i32 %a to i16; ret i16 %r"), &nest("i16", "ret i16 %a"), 0, "valid");
}

#[test]
fn a_load_is_shared_only_at_the_same_address_after_the_same_events() {
    let signature = "i8 @f(ptr %p, ptr %q, i8 noundef %i)";
    let indexed = |index: &str| {
        format!(
            "%w = {index} to i64; %at = getelementptr inbounds i16, ptr %p, i64 %w; %x = load i8, ptr %at; ret i8 %x"
        )
    };
    verdict(
        signature,
        &indexed("sext i8 %i"),
        &format!("%h = sext i8 %i to i16; {}", indexed("sext i16 %h")),
        0,
        "valid",
    );
    verdict(signature, &indexed("sext i8 %i"), &indexed("zext i8 %i"), 1, "invalid");
    let (load, end) = ("%x = load i8, ptr %p", "ret i8 %x");
    for event in ["store i8 1, ptr %q", "call void @use(i8 0)"] {
        let (before, after) = (format!("{load}; {event}; {end}"), format!("{event}; {load}; {end}"));
        verdict(signature, &before, &before, 0, "valid");
        verdict(signature, &before, &after, 1, "the returned value differs");
    }
    verdict("i8 @f(ptr noundef %p)", "ret i8 0", &format!("{load}; ret i8 0"), 1, "into an object of");
    verdict(signature, &format!("{load}; {end}"), &format!("{load}, !noundef !0; {end}"), 1, "undefined behaviour");
    verdict(
        signature,
        "store i8 1, ptr %p; ret i8 0",
        "store i8 2, ptr %p; ret i8 0",
        1,
        "left as 0x02 and not as 0x01",
    );
    let of_bit = |test: &str| format!("%x = load i1, ptr %p; %r = {test}; ret i8 %r");
    verdict(signature, &of_bit("select i1 %x, i8 1, i8 0"), &of_bit("zext i1 %x to i8"), 0, "valid");
    verdict(signature, &of_bit("sext i1 %x to i8"), &of_bit("zext i1 %x to i8"), 3, "bits to spare");
}

#[test]
fn a_circuit_too_large_for_memory_is_unknown() {
    let function =
        |name: &str, body: &str| format!("define i256 @{name}(i256 %x, i256 %y) {{\n{body}\nret i256 %r\n}}\n");
    let halved = "%a = udiv i256 %x, %y\n%r = udiv i256 %a, 3";
    let scratch = Scratch::new();
    scratch.write("wide.ll", function("src", halved) + &function("tgt", "%a = udiv i256 %x, 3\n%r = udiv i256 %a, %y"));
    scratch.ends("ulimit -v 3000000; uncast verify wide.ll", 3, "budget of work or of memory");
}

#[test]
fn many_divisions_of_doubles_are_too_large_for_memory() {
    let chain = |first: &str| {
        let steps = (0..12).map(|at| format!("%v{} = fdiv double %v{at}, %y; ", at + 1));
        format!("%v0 = {first}; {}ret double %v12", steps.collect::<String>())
    };
    let (source, target) = (chain("fadd double %x, %x"), chain("fmul double %x, 2.0"));
    let module = [("src", source), ("tgt", target)].map(|(name, body)| {
        format!("define double @{name}(double noundef %x, double noundef %y) {{\n{}\n}}\n", body.replace("; ", "\n"))
    });
    Scratch::new().write("pair.ll", module.concat()).ends("ulimit -v 3000000; uncast verify pair.ll", 3, "budget");
}

#[test]
fn floats_are_loaded_stored_and_carried_round_loops() {
    let signature = "void @f(ptr %p, ptr %q, i64 %n)";
    let converting = |convert: &str| {
        format!(
            "entry:; br label %loop; loop:; %i = phi i64 [ 0, %entry ], [ %j, %loop ]; %last = phi half [ 0.0, %entry ], [ %x, %loop ]
             %at = getelementptr half, ptr %p, i64 %i; %x = load half, ptr %at; {convert}
             %byte = zext i1 %less to i8; store i8 %byte, ptr %q
             %j = add i64 %i, 1; %again = icmp ult i64 %j, %n; br i1 %again, label %loop, label %end; end:; ret void"
        )
    };
    let wide = converting("%a = fpext half %x to float; %b = fpext half %last to float; %less = fcmp olt float %a, %b");
    verdict(signature, &wide, &converting("%less = fcmp olt half %x, %last"), 0, "valid");
    verdict(signature, &wide, &converting("%less = fcmp ult half %x, %last"), 1, "invalid");
}

#[test]
fn a_million_lanes_that_must_be_checked_together_are_unknown() {
    let ty = "<1000000 x i32>";
    let [source, target] = ["udiv", "sdiv"].map(|op| format!("%r = {op} {ty} %x, %y; ret {ty} %r"));
    verdict(&format!("{ty} @f({ty} %x, {ty} %y)"), &source, &target, 3, "budget");
}

#[test]
fn many_reads_of_undef_are_matched_in_their_order() {
    let clamp = |last: &str| {
        format!(
            "%a = icmp sgt i32 %x, -9; %b = select i1 %a, i32 %x, i32 -9; %c = icmp slt i32 %b, 9; %d = select i1 %c, i32 %b, i32 9
             %e = {last} i32 %d, %d; call void @use32(i32 %e); %f = mul i32 %e, %d; ret i32 %f"
        )
    };
    verdict("i32 @f(i32 %x)", &clamp("sub nsw"), &clamp("sub"), 0, "valid");
}

#[test]
fn several_pairs_give_the_worst_status() {
    let scratch = Scratch::new();
    let function = |(name, number): (&str, u8)| format!("define i8 @{name}() {{\nret i8 {number}\n}}\n");
    let module = [("src_a", 1), ("tgt_a", 2), ("src_b", 3), ("tgt_b", 3)].map(function).concat();
    scratch.write("pairs.ll", module).ends("uncast verify pairs.ll", 1, "valid: @tgt_b refines @src_b");
    scratch.write("half.ll", function(("src", 0))).ends("uncast verify half.ll", 2, "no @tgt");
}

#[test]
fn a_computed_nan_is_a_choice_and_its_bits_can_be_seen() {
    let (computed, same) = ("%r = fmul half %x, 1.0; ret half %r", "ret half %x");
    verdict("half @f(half %x)", computed, same, 0, "valid");
    verdict("half @f(half %x)", same, computed, 1, "%x = half 0x");
    verdict("half @f(half nofpclass(nan) %x)", same, computed, 0, "valid");
    let (negated, subtracted) = ("%r = fneg half %x; ret half %r", "%r = fsub half -0.0, %x; ret half %r");
    verdict("half @f(half %x)", subtracted, negated, 0, "valid");
    verdict("half @f(half %x)", negated, subtracted, 1, "differs");
}

#[test]
fn the_sign_of_zero_counts_unless_the_source_has_nsz() {
    verdict("half @f(half %x)", "%r = fadd half %x, 0.0; ret half %r", "ret half %x", 1, "%x = half -0.0");
    verdict("half @f(half %x)", "%r = fadd nsz half %x, 0.0; ret half %r", "ret half %x", 0, "valid");
    let sum = |flags: &str| format!("%r = fadd {flags} half %x, 1.0; ret half %r");
    for flag in ["nsz", "nnan", "ninf"] {
        verdict("half @f(half %x)", &sum(flag), &sum(""), 0, "valid");
        verdict("half @f(half %x)", &sum(""), &sum(flag), 1, "differs");
    }
    verdict("half @f(half %x)", &sum(""), &sum("reassoc"), 3, "does not model");
}

#[test]
fn a_conversion_out_of_range_is_poison() {
    let plain = "%r = fptosi float %x to i8; ret i8 %r";
    let saturating = "%r = call i8 @llvm.fptosi.sat.i8.f32(float %x); ret i8 %r";
    verdict("i8 @f(float %x)", plain, saturating, 0, "valid");
    verdict("i8 @f(float %x)", saturating, plain, 1, "%r = i8 poison");
}

#[test]
fn a_poison_lane_spreads_through_a_bitcast() {
    let (whole, lane) = (
        "%w = bitcast <2 x i8> %v to i16; %r = trunc i16 %w to i8; ret i8 %r",
        "%r = extractelement <2 x i8> %v, i64 0; ret i8 %r",
    );
    verdict("i8 @f(<2 x i8> %v)", whole, lane, 0, "valid");
    verdict("i8 @f(<2 x i8> %v)", lane, whole, 1, "poison in lane 1");
    verdict("i8 @f(<2 x i8> noundef %v)", lane, whole, 0, "valid");
}

#[test]
fn the_lanes_of_one_read_of_undef_agree() {
    let spread = "%w = sext i1 %c to i16; %v = bitcast i16 %w to <2 x i8>; ret <2 x i8> %v";
    let apart = "%a = sext i1 %c to i8; %b = sext i1 %c to i8; %u = insertelement <2 x i8> poison, i8 %a, i64 0; \
                 %v = insertelement <2 x i8> %u, i8 %b, i64 1; ret <2 x i8> %v";
    verdict("<2 x i8> @f(i1 %c)", apart, spread, 0, "valid");
    verdict("<2 x i8> @f(i1 %c)", spread, apart, 1, "%c = i1 undef");
}

#[test]
fn each_lane_of_a_shuffle_reads_an_undef_anew() {
    let product = "%w = zext i8 %x to i16; %m = mul i16 %w, 257; %r = bitcast i16 %m to <2 x i8>; ret <2 x i8> %r";
    let splat = "%i = insertelement <2 x i8> poison, i8 %x, i32 0; \
                 %r = shufflevector <2 x i8> %i, <2 x i8> poison, <2 x i32> zeroinitializer; ret <2 x i8> %r";
    verdict("<2 x i8> @f(i8 %x)", product, splat, 1, "differs");
    verdict("<2 x i8> @f(i8 noundef %x)", product, splat, 0, "valid");
}

#[test]
fn a_nan_that_depends_on_an_undef_may_differ_between_reads() {
    let cancelling = |condition: &str| {
        format!(
            "%u = select i1 {condition}, half 0xH7E00, half 0xH7C00; %n = fadd half %u, 0xHFC00; \
             %b = bitcast half %n to i16; %r = xor i16 %b, %b; ret i16 %r"
        )
    };
    verdict("i16 @f()", "ret i16 0", &cancelling("undef"), 1, "differs");
    verdict("i16 @f()", "ret i16 0", &cancelling("true"), 0, "valid");
}

#[test]
fn a_scalable_vector_is_not_taken_for_one_lane() {
    let all_alike = "%d = extractelement <2 x i8> %v, i32 0; %c = freeze i1 poison; \
                     %r = select i1 %c, <vscale x 2 x i1> splat (i1 1), <vscale x 2 x i1> zeroinitializer; \
                     ret <vscale x 2 x i1> %r";
    let each_its_own = "%r = freeze <vscale x 2 x i1> poison; ret <vscale x 2 x i1> %r";
    verdict("<vscale x 2 x i1> @f(<2 x i8> noundef %v)", all_alike, each_its_own, 3, "unknown length");
}

#[test]
fn a_class_may_be_excluded_from_an_argument_that_is_not_modelled() {
    let call = "call void %callee(x86_fp80 noundef nofpclass(nan) 0xK3FFF8000000000000000); ret void";
    verdict("void @f(ptr %callee)", call, call, 0, "valid");
}
