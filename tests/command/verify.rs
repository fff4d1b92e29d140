//! `uncast verify`

use crate::support::Scratch;

/// Each body has `; ` between its instructions. `tgt` has the signature of `src` unless it gives its own.
#[track_caller]
fn verdict(signature: &str, source: &str, target: &str, status: i32, text: &str) {
    let function = |name: &str, body: &str| {
        format!("define {} {{\n{}\n}}\n", signature.replace("@f", name), body.replace("; ", "\n"))
    };
    let module = function("@src", source) + &function("@tgt", target) + "declare void @use(i8)\n";
    Scratch::new().write("pair.ll", module).ends("uncast verify pair.ll", status, text);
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
fn what_is_not_modelled_is_unknown_and_named() {
    verdict("i8 @f(ptr %p)", "%x = load i8, ptr %p; ret i8 %x", "ret i8 0", 3, "does not model `%x = load i8");
    verdict("i8 @f()", "br label %next; next:; ret i8 0", "ret i8 0", 3, "branches");
}

#[test]
fn several_pairs_give_the_worst_status() {
    let scratch = Scratch::new();
    let function = |(name, number): (&str, u8)| format!("define i8 @{name}() {{\nret i8 {number}\n}}\n");
    let module = [("src_a", 1), ("tgt_a", 2), ("src_b", 3), ("tgt_b", 3)].map(function).concat();
    scratch.write("pairs.ll", module).ends("uncast verify pairs.ll", 1, "valid: @tgt_b refines @src_b");
    scratch.write("half.ll", function(("src", 0))).ends("uncast verify half.ll", 2, "no @tgt");
}
