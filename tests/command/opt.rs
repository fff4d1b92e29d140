//! The options of `uncast opt`.

use crate::support::{Scratch, saved_forms};

#[test]
fn text_bitcode_and_standard_input_give_one_result_with_a_summary() {
    let scratch = Scratch::new();
    let summary = "casts 3 -> 0, instructions 7 -> 2; rewrites: 1 proved, 0 refuted, 0 unknown";
    let direct = scratch.ends("uncast opt - < examples/brightness.ll", 0, summary).out;
    assert!(direct.contains("%result = call i8 @llvm.uadd.sat.i8(i8 %pixel, i8 %by)"));
    scratch.ok("llvm-as-22 < examples/brightness.ll > in.bc; uncast opt in.bc -o in.bc; head -c 2 in.bc | grep -q BC");
    assert_eq!(scratch.ok("uncast opt - < in.bc").out, direct);
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let scratch = Scratch::new();
    for (file, command) in [
        ("examples/brightness.ll", "uncast opt - <"),
        ("examples/my.rules", "uncast simplify '(or (and x:8 m) (and x (xor m:8 -1)))' --rules"),
        ("tests/snippets/listing.txt", "uncast simplify"),
    ] {
        let expected = scratch.ok(&format!("{command} {file}")).out;
        for text in saved_forms(&scratch.read(file)) {
            assert_eq!(scratch.write("größe 1", text).ok(&format!("{command} 'größe 1'")).out, expected);
        }
    }
}

#[test]
fn the_proof_stops_a_false_rule() {
    let scratch = Scratch::new();
    scratch.write("false.rules", "(wrong (zext ?w (sext ?v ?x)) => (sext ?w ?x))");
    let run = scratch.ends(
        "uncast opt tests/ir/casts.ll --only-function keep_zext_of_sext --rules false.rules",
        0,
        "0 proved, 1 refuted",
    );
    assert!(run.out.contains("%b = zext i32 %a to i64"));
}

#[test]
fn the_solver_stops_a_rule_that_is_false_for_one_input_in_billions() {
    let scratch = Scratch::new();
    scratch.write("rare.rules", "(rare (zext ?w (eq (xor (mul ?x 3) (lshr ?x 7)) ?C)) => 0)");
    let expression = "(zext 8 (eq (xor (mul x:32 3) (lshr x 7)) 933155301))";
    scratch.ends(&format!("uncast simplify '{expression}' --rules rare.rules --effort fast --why"), 0, "wrong value:");
}

#[test]
fn a_suspect_change_can_be_pinned_down() {
    let scratch = Scratch::new();
    scratch.ends("uncast opt tests/ir/casts.ll --max-rewrites 2", 0, " 2 proved");
    scratch.ends("uncast opt tests/ir/casts.ll --only-function mask", 0, " 1 proved");
    scratch.ends("uncast opt tests/ir/casts.ll --only-function mask --without-rule zext-trunc", 0, " 0 proved");
    scratch.ends("uncast opt tests/ir/casts.ll --only-function typo", 2, "no function called `typo`");
    scratch.ends("uncast opt tests/ir/casts.ll --without-rule typo", 2, "no rule called `typo`");
}

#[test]
fn casts_past_the_widest_integer_are_counted() {
    Scratch::new().ends("uncast opt tests/ir/casts.ll", 0, "2 casts too wide to touch");
}

#[test]
fn a_chain_longer_than_any_fragment_folds_whole() {
    let step = |at: usize| format!("%w{at} = zext i32 %v{at} to i64\n%v{} = trunc i64 %w{at} to i32\n", at + 1);
    let module = format!("define i32 @f(i32 %v0) {{\n{}ret i32 %v2000\n}}", (0..2000).map(step).collect::<String>());
    Scratch::new().write("chain.ll", module).ends("uncast opt chain.ll", 0, "casts 4000 -> 0");
}

#[test]
fn prices_come_from_the_chosen_target() {
    let scratch = Scratch::new();
    for (target, cost) in ["x86-64", "aarch64", "riscv64", "amdgpu"]
        .into_iter()
        .flat_map(|target| [(target, "size"), (target, "latency")])
    {
        scratch.ends(
            &format!("uncast opt tests/ir/target.ll --only-function cheaper --target {target} --cost {cost}"),
            0,
            " 1 proved",
        );
    }
    // RISC-V needs instructions to clear the high half, and x86-64 does not.
    scratch.ends("uncast opt tests/ir/target.ll --only-function keep_free_casts", 0, " 0 proved");
    scratch.ends("uncast opt tests/ir/target.ll --only-function keep_free_casts --target riscv64", 0, " 1 proved");
    scratch.ends("uncast opt tests/ir/target.ll --only-function keep_narrow_division", 0, "1 dearer on the target");
    scratch.ends("uncast opt examples/brightness.ll --cost size", 2, "names no target");
    scratch.ends("uncast opt examples/brightness.ll --target abacus", 2, "no target `abacus`");
}

#[test]
fn the_report_describes_each_change() {
    let scratch = Scratch::new();
    scratch.ok("uncast opt tests/ir/facts.ll --only-function range_attribute --report report.json");
    let expected = serde_json::json!([{
        "function": "range_attribute",
        "location": null,
        "before": ["%a = trunc i32 %x to i8", "%b = zext i8 %a to i32"],
        "after": ["; %b is i32 %x"],
        "origin": "rules",
        "rules": ["zext-lossless-trunc"],
        "facts": ["%x is from 0 to 255"],
        "cost": { "before": 2, "after": 0 },
        "summary": "`trunc zext` removed",
        "code": null,
        "trip_count": null,
    }]);
    assert_eq!(scratch.json("report.json")["changes"], expected);
}

#[test]
fn a_written_pair_keeps_both_the_range_and_the_bits_of_an_input() {
    // %i is even and at least 5. Only both facts together make it at least 6.
    for attribute in ["noundef", ""] {
        let module = format!(
            "define i1 @f(i32 {attribute} %a) {{
             entry:
               %double = shl i32 %a, 1
               %large = icmp ugt i32 %double, 4
               br i1 %large, label %join, label %other
             other:
               br label %join
             join:
               %i = phi i32 [ %double, %entry ], [ 10, %other ]
               call void @use(i32 %i)
               %wide = zext i32 %i to i64
               %small = icmp ult i64 %wide, 6
               ret i1 %small
             }}
             declare void @use(i32)"
        );
        let scratch = Scratch::new();
        scratch.write("both.ll", module).ends("uncast opt both.ll --proofs proofs", 0, "ret i1 false");
        scratch.ok("for pair in proofs/*.ll; do uncast verify $pair; done");
    }
}

#[test]
fn a_pair_keeps_what_was_known_of_a_replaced_phi() {
    let module = "define void @f(i16 noundef %n) {
        entry:
          %go = icmp sgt i16 %n, 1
          br i1 %go, label %start, label %exit
        start:
          %wide = zext nneg i16 %n to i32
          br label %loop
        loop:
          %left = phi i32 [ %wide, %start ], [ %next, %loop ]
          %next = add nsw i32 %left, -1
          %more = icmp samesign ugt i32 %left, 2
          call void @use(i1 %more)
          br i1 %more, label %loop, label %exit
        exit:
          ret void
        }
        declare void @use(i1)";
    let scratch = Scratch::new();
    scratch.write("count.ll", module).ends("uncast opt count.ll --effort full --proofs proofs", 0, "phi i16");
    scratch.ok("for pair in proofs/*.ll; do uncast verify $pair; done");
}

#[test]
fn written_proofs_replay_without_the_optimizer() {
    for file in ["casts", "facts", "vectors", "control_flow"] {
        let scratch = Scratch::new();
        scratch.ok(&format!(
            "uncast opt tests/ir/{file}.ll --proofs proofs; for pair in proofs/*.ll; do uncast verify $pair; done"
        ));
        assert_eq!(scratch.ok("for query in proofs/*.smt2; do z3 $query; done | sort -u").out, "unsat\n");
    }
}
