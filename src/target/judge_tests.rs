//! The judge and [`Staged`] on small changes.
//!
//! In these functions a name that starts with `new` marks an added instruction, and `%new.x` replaces `%x`. A store
//! through `%new…` is added, and one through `%gone…` is removed.

use super::{Estimate, Measure, Target};
use crate::bridge::Staged;
use crate::llvm::{Analyses, Function, Module, Val};

const SSE2: [&str; 2] = ["x86_64-linux-gnu", r#""target-cpu"="x86-64""#];
const AVX2: [&str; 2] = ["x86_64-linux-gnu", r#""target-cpu"="x86-64-v3""#];
const NEON: [&str; 2] = ["aarch64-linux-gnu", r#""target-cpu"="generic" "target-features"="+neon""#];

fn parse([triple, attributes]: [&str; 2], text: &str) -> Module {
    let text = format!("target triple = \"{triple}\"\n{text}\nattributes #0 = {{ {attributes} }}");
    Module::parse("test", text.as_bytes()).unwrap()
}

fn staged(function: Function) -> Staged {
    let label = |it: Val| if it.has_effects() { it.operands().last().map(Val::name) } else { Some(it.name()) };
    let marked = |mark| function.instructions().filter(move |&it| label(it).is_some_and(|it| it.starts_with(mark)));
    let old = |new: Val| function.instructions().find(|old| format!("new.{}", old.name()) == new.name());
    Staged {
        added: marked("new").collect(),
        replaced: marked("new").filter_map(|new| Some((old(new)?, new))).collect(),
        removed: marked("gone").filter(|it| it.has_effects()).collect(),
        conditional: None,
    }
}

/// Judges the change to the block that holds `%x`.
fn try_judge(processor: [&str; 2], text: &str) -> Option<Estimate> {
    let module = parse(processor, text);
    let (function, target, before) =
        (module.functions()[0], Target::new(processor[0], Measure::Throughput), module.to_bytes(false));
    let block = function.instructions().find(|it| it.name() == "x").and_then(Val::block).unwrap();
    let ask = || target.judge(target.processor(function), &Analyses::new(function), block, &staged(function));
    let estimate = ask();
    assert_eq!(estimate, ask());
    assert_eq!(before, module.to_bytes(false));
    estimate
}

fn judge(processor: [&str; 2], text: &str) -> Estimate {
    try_judge(processor, text).unwrap()
}

/// A vector loop over 16 bytes `%x` and `%y` that stores `%r`, and runs until `%i` reaches `end`.
fn vector_loop(setup: &str, body: &str, end: &str) -> String {
    format!(
        "define void @f(ptr %out, ptr %a, ptr %b, i64 %n, <16 x i8> %k) #0 {{
        entry:
          {setup}
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %pa = getelementptr i8, ptr %a, i64 %i
          %pb = getelementptr i8, ptr %b, i64 %i
          %po = getelementptr i8, ptr %out, i64 %i
          %x = load <16 x i8>, ptr %pa
          %y = load <16 x i8>, ptr %pb
          {body}
          store <16 x i8> %r, ptr %po
          %next = add nuw i64 %i, 16
          %done = icmp eq i64 %next, {end}
          br i1 %done, label %exit, label %loop, !llvm.loop !0
        exit:
          ret void
        }}
        !0 = distinct !{{!0, !1}}
        !1 = !{{!\"llvm.loop.isvectorized\", i32 1}}"
    )
}

/// `%{name}` is a scaled product of `%x` and `%y`, computed in lanes of `bits` bits.
fn product(name: &str, bits: u32) -> String {
    format!(
        "%{name}.x0 = zext <16 x i8> %x to <16 x i{bits}>
        %{name}.y0 = sext <16 x i8> %y to <16 x i{bits}>
        %{name}.p = mul <16 x i{bits}> %{name}.x0, %{name}.y0
        %{name}.s = sdiv <16 x i{bits}> %{name}.p, splat (i{bits} 255)
        %{name} = trunc <16 x i{bits}> %{name}.s to <16 x i8>\n"
    )
}

#[test]
fn narrower_lanes_gain_and_wider_ones_lose() {
    for processor in [SSE2, AVX2, NEON] {
        let narrowed = judge(processor, &vector_loop("", &(product("r", 32) + &product("new.r", 16)), "%n"));
        let widened = judge(processor, &vector_loop("", &(product("r", 16) + &product("new.r", 32)), "%n"));
        assert!(narrowed.is_gain && narrowed.after < narrowed.before, "{narrowed:?}");
        assert!(!widened.is_gain && !widened.is_harmless, "{widened:?}");
        assert_eq!((narrowed.before, narrowed.least_trips), (widened.after, Some(16)));
    }
}

#[test]
fn the_same_code_is_harmless_and_no_gain() {
    let estimate = judge(AVX2, &vector_loop("", &(product("r", 16) + &product("new.r", 16)), "%n"));
    assert!(estimate.is_harmless && !estimate.is_gain && estimate.before == estimate.after, "{estimate:?}");
}

#[test]
fn a_costly_setup_pays_only_in_a_loop_that_is_known_to_be_long() {
    let setup = "%new.k0 = udiv <16 x i8> splat (i8 200), %k";
    let body = product("r", 16) + "%new.r = add <16 x i8> %x, %new.k0";
    let [unknown, short, long] = ["%n", "32", "65536"].map(|end| judge(AVX2, &vector_loop(setup, &body, end)));
    assert!(unknown.after < unknown.before && unknown.setup[1] > unknown.setup[0] + 16.0, "{unknown:?}");
    assert_eq!([unknown.is_gain, short.is_gain, long.is_gain], [false, false, true]);
}

#[test]
fn a_recurrence_is_not_moved_into_slow_vector_code() {
    let text = |rest_of_loop: &str, latch: &str| {
        format!(
            "define i32 @f(ptr %p, i32 %n) #0 {{
            entry:
              br label %loop
            loop:
              %i = phi i32 [0, %entry], [%next, %{latch}]
              %x = phi i32 [1, %entry], [%r, %{latch}]
              %a = xor i32 %x, %i
              %b = add i32 %a, %n
              %r = xor i32 %b, 77
              %new.v = insertelement <4 x i32> poison, i32 %x, i32 0
              %new.m = call <8 x i16> @llvm.x86.sse2.packssdw.128(<4 x i32> %new.v, <4 x i32> %new.v)
              %new.w = bitcast <8 x i16> %new.m to <4 x i32>
              %new.r = extractelement <4 x i32> %new.w, i32 0
              {rest_of_loop}
              %next = add i32 %i, 1
              %done = icmp eq i32 %next, %n
              br i1 %done, label %exit, label %loop
            exit:
              ret i32 %r
            }}"
        )
    };
    let branch = "%c = load volatile i1, ptr %p\n br i1 %c, label %exit, label %latch\n latch:";
    for text in [text("", "loop"), text(branch, "latch")] {
        let estimate = judge(AVX2, &text);
        assert!(estimate.after > estimate.before + 1.0 && !estimate.is_gain, "{estimate:?}");
    }
}

#[test]
fn only_short_rounds_overlap_enough_to_hide_their_chains() {
    // The same steps, in one chain or in two side by side.
    let cycles = |steps: usize, chains: usize| {
        let step = |at: usize| {
            let from = if at < chains { format!("%w{}", at % 2) } else { format!("%s{}", at - chains) };
            format!("%m{at} = mul <8 x i16> {from}, {from}\n %s{at} = add <8 x i16> %m{at}, splat (i16 {})\n", at + 1)
        };
        let keep = |at: usize| format!("store volatile <8 x i16> %s{at}, ptr %out\n");
        let body = "%w0 = bitcast <16 x i8> %x to <8 x i16>\n %w1 = bitcast <16 x i8> %y to <8 x i16>\n".to_string()
            + &(0..steps).map(step).chain((steps - 2..steps).map(keep)).collect::<String>()
            + "%r = add <16 x i8> %x, %y";
        judge(AVX2, &vector_loop("", &body, "%n")).before
    };
    assert!(cycles(3, 1) < cycles(3, 2) * 1.1);
    assert!(cycles(32, 1) > cycles(32, 2) * 1.5);
}

/// Adds one to `count` words, one by one and as a vector.
fn increments(count: usize, before: &str) -> String {
    let step = |at| {
        format!(
            "%gone{at} = getelementptr i32, ptr %p, i64 {at}\n %v{at} = load i32, ptr %gone{at}
            %s{at} = add i32 %v{at}, 1\n store i32 %s{at}, ptr %gone{at}\n"
        )
    };
    format!(
        "define void @f(ptr %p, i32 %n) #0 {{
          {before}
          {}
          %new.p0 = getelementptr i32, ptr %p, i64 0
          %new.l = load <{count} x i32>, ptr %new.p0, align 4
          %new.s = add <{count} x i32> %new.l, splat (i32 1)
          store <{count} x i32> %new.s, ptr %new.p0, align 4
          %x = add i32 %n, 1
          ret void
        }}",
        (0..count).map(step).collect::<String>()
    )
}

#[test]
fn straight_code_gains_unless_its_load_must_wait_for_a_store() {
    for processor in [AVX2, NEON] {
        let estimate = judge(processor, &increments(8, ""));
        assert!(estimate.is_gain && estimate.setup == [0.0; 2] && estimate.least_trips.is_none(), "{estimate:?}");
        assert!(!judge(processor, &increments(8, "store i32 %n, ptr %p")).is_gain);
    }
}

#[test]
fn many_more_instructions_are_no_gain_even_where_the_models_say_so() {
    let step = |at: usize| {
        format!(
            "%new.t{} = xor <16 x i8> %new.s{at}, %y\n %new.s{} = add <16 x i8> %new.t{}, %x\n",
            at + 1,
            at + 1,
            at + 1
        )
    };
    let divide = "%f = bitcast <16 x i8> %x to <2 x double>\n %g = bitcast <16 x i8> %y to <2 x double>
        %q = fdiv <2 x double> %f, %g\n %r = bitcast <2 x double> %q to <16 x i8>\n %new.s0 = sub <16 x i8> %x, %y\n";
    let body = divide.to_string() + &(0..2).map(step).collect::<String>() + "%new.r = sub <16 x i8> %new.s2, %k";
    let estimate = judge(AVX2, &vector_loop("", &body, "%n"));
    assert!(estimate.after * 1.1 < estimate.before && !estimate.is_gain && !estimate.is_harmless, "{estimate:?}");
}

#[test]
fn a_partial_reduction_is_priced_as_the_dot_product_that_it_becomes() {
    let body = "%wide = zext <16 x i8> %x to <16 x i32>
        %squares = mul <16 x i32> %wide, %wide
        %sums = call <4 x i32> @llvm.vector.partial.reduce.add(<4 x i32> zeroinitializer, <16 x i32> %squares)
        %r = bitcast <4 x i32> %sums to <16 x i8>";
    let estimate = judge([NEON[0], r#""target-cpu"="neoverse-v2""#], &vector_loop("", body, "%n"));
    assert!(estimate.before < 2.0, "{estimate:?}");
}

#[test]
fn spills_count() {
    let cycles = |count: usize| {
        let lines = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let phis = lines(&|at| format!("%s{at} = phi <16 x i8> [%k, %entry], [%t{at}, %loop]\n"));
        let sums = lines(&|at| format!("%t{at} = add <16 x i8> %s{at}, %x\n"));
        let uses = lines(&|at| format!("store volatile <16 x i8> %t{at}, ptr %out\n"));
        let text = vector_loop("", &(sums + "%r = add <16 x i8> %x, %y"), "%n");
        let text = text.replace("%pa =", &(phis + "%pa =")).replace("ret void", &(uses + "ret void"));
        judge(AVX2, &text).before / count as f64
    };
    assert!(cycles(28) > cycles(12) * 1.3);
}

#[test]
fn what_the_back_end_may_not_take_is_not_compiled() {
    let odd = r#"%w = bitcast <16 x i8> %x to <2 x i64>
        %e = call <2 x i64> @llvm.x86.aesni.aesimc(<2 x i64> %w)
        store <2 x i64> %e, ptr %a
        call void asm sideeffect "nonsense $0", "q"(<16 x i8> %x)
        %long = load volatile x86_fp80, ptr %a
        %huge = load volatile <131072 x i8>, ptr %a
        %broad = load volatile i1048576, ptr %a
        call void @f(ptr %a, ptr %a, ptr %a, i64 0, <16 x i8> %y)
        "#;
    let body = odd.to_string() + &product("r", 32) + &product("new.r", 16);
    assert!(judge(SSE2, &vector_loop("", &body, "%n")).is_gain);
    assert_eq!(try_judge(["riscv64", r#""target-cpu"="generic""#], &increments(4, "")), None);
}

const SUM: &str = "define i32 @f(ptr %p, i32 %n) #0 {
entry:
  br label %loop
loop:
  %sum = phi i32 [0, %entry], [%total, %loop]
  %new.sum0 = phi i32 [0, %entry], [%new.total0, %loop]
  %x = load volatile i32, ptr %p
  %total = add i32 %sum, %x
  %new.total0 = call i32 @llvm.umax.i32(i32 %new.sum0, i32 %x)
  %new.unused = add i32 %x, 1
  %done = icmp eq i32 %x, %n
  br i1 %done, label %exit, label %loop
exit:
  %r = add i32 %total, 1
  %new.r = add i32 %new.total0, 1
  ret i32 %r
}";

#[test]
fn a_commit_erases_dead_cycles() {
    let module = parse(AVX2, SUM);
    let function = module.functions()[0];
    staged(function).commit();
    let names: Vec<String> = function.instructions().map(Val::name).filter(|name| !name.is_empty()).collect();
    assert_eq!(names, ["new.sum0", "x", "new.total0", "done", "new.r"]);
    assert_eq!(function.verify(), Ok(()));
}

#[test]
fn a_discarded_change_leaves_no_trace() {
    let module = parse(AVX2, SUM);
    staged(module.functions()[0]).discard();
    let original: Vec<&str> = SUM.lines().filter(|line| !line.contains("%new")).collect();
    assert_eq!(module.to_bytes(false), parse(AVX2, &original.join("\n")).to_bytes(false));
}

#[test]
fn a_vector_unit_knows_its_features() {
    let unit = |processor: [&str; 2]| {
        let (module, target) = (parse(processor, SUM), Target::new(processor[0], Measure::Throughput));
        target.vector_unit(target.processor(module.functions()[0])).unwrap()
    };
    let (plain, wide, arm) = (unit(SSE2), unit(AVX2), unit([NEON[0], r#""target-cpu"="neoverse-n1""#]));
    assert_eq!([&plain.architecture, &arm.architecture], ["x86-64", "aarch64"]);
    assert!(plain.has("sse2") && !plain.has("ssse3") && wide.has("ssse3") && !wide.has("avxvnni"));
    assert!(arm.has("dotprod") && !arm.has("i8mm") && !arm.has("avx2"));
}
