//! Vector loops under the throughput cost.

use crate::support::{ROOT, Scratch};

const OPT: &str = "uncast opt --cost throughput loop.ll";

/// A loop that puts eight bytes, eight apart, together with their right neighbours, adds them and stores the sums.
/// `between` stands after the first load.
fn gathering_loop(load: &str, between: &str, attributes: &str) -> String {
    let mut body = String::new();
    for (name, first) in [("even", 0), ("odd", 1)] {
        for lane in 0..8 {
            let earlier = if lane == 0 { "poison".into() } else { format!("%{name}{}", lane - 1) };
            body += &format!(
                "  %{name}.at{lane} = getelementptr i8, ptr %row, i64 {}\n  \
                 %{name}.byte{lane} = {load} i8, ptr %{name}.at{lane}\n  \
                 %{name}{lane} = insertelement <8 x i8> {earlier}, i8 %{name}.byte{lane}, i64 {lane}\n",
                8 * lane + first
            );
            body += if (first, lane) == (0, 0) { between } else { "" };
        }
    }
    format!(
        r#"target triple = "x86_64-unknown-linux-gnu"
declare void @may_exit() memory(none)
define void @sums(ptr %in, ptr %out, i64 %n) {attributes} "target-cpu"="x86-64-v3" {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %row = getelementptr [64 x i8], ptr %in, i64 %i
{body}  %a = zext <8 x i8> %even7 to <8 x i32>
  %b = zext <8 x i8> %odd7 to <8 x i32>
  %sum = add <8 x i32> %a, %b
  %to = getelementptr <8 x i32>, ptr %out, i64 %i
  store <8 x i32> %sum, ptr %to
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}}
"#
    )
}

#[test]
fn scattered_loads_become_two_that_stay_between_the_first_and_the_last() {
    let out = Scratch::new().write("loop.ll", gathering_loop("load", "", "")).ok(OPT).out;
    // Bytes 0 to 57 are read: 32 from byte 0, and 32 from byte 26.
    assert_eq!((out.matches("= load").count(), out.matches("= load <32 x i8>").count()), (2, 2), "{out}");
    assert!(out.contains("at0, i64 0\n") && out.contains("at0, i64 26\n"), "{out}");
}

#[test]
fn loads_stay_apart_if_something_could_tell() {
    for (load, between, attributes) in [
        ("load volatile", "", ""),
        ("load", "  store i8 0, ptr %out\n", ""),
        ("load", "  call void @may_exit()\n", ""),
        ("load", "", "sanitize_address"),
        ("load", "", "sanitize_thread"),
        ("load", "", "optsize"),
    ] {
        let out = Scratch::new().write("loop.ll", gathering_loop(load, between, attributes)).ok(OPT).out;
        assert_eq!(out.matches(&format!("= {load} i8")).count(), 16, "{load}, {between}, {attributes}");
    }
}

#[test]
fn a_loop_stays_as_it_is_where_a_change_would_be_unsafe_or_pointless() {
    let plain = gathering_loop("load", "", "");
    let lesser = "  %less = icmp ult ptr %in, %out\n  %base = select i1 %less, ptr %in, ptr %out\n  br label %loop";
    let after_a_loop =
        "  br label %first\nfirst:\n  %again = load volatile i1, ptr %out\n  br i1 %again, label %first, label %loop";
    for text in [
        // To ScalarEvolution, two selects of the lesser pointer are one base, though they may differ in provenance.
        plain.replacen("  br label %loop", lesser, 1).replace("[64 x i8], ptr %in", "[64 x i8], ptr %base"),
        plain.replacen("  br label %loop", after_a_loop, 1).replace("[0, %entry]", "[0, %first]"),
        gathering_loop("load", "", r#""use-soft-float"="true""#),
    ] {
        assert!(!Scratch::new().write("loop.ll", &text).ok(OPT).out.contains("= load <"), "{text}");
    }
    let unused = plain.replace("  store <8 x i32> %sum, ptr %to\n", "").replace("load i8", "load volatile i8");
    Scratch::new().write("loop.ll", unused).ok(OPT);
}

#[test]
fn a_change_is_reported_with_its_cycles_and_a_proof_of_each_distinct_lane() {
    let scratch = Scratch::new();
    scratch.write("loop.ll", gathering_loop("load", "", "")).ok(&format!("{OPT} --report report --proofs proofs"));
    let change = &scratch.json("report")["changes"][0];
    assert!(change["origin"] == "vector-loop" && change["cost"]["after"].as_u64() < change["cost"]["before"].as_u64());
    scratch.ok("for proof in proofs/*.smt2; do z3 $proof; done | sort -u | diff - <(echo unsat)");
    scratch.ends(&format!("{OPT} --max-rewrites 0"), 0, "rewrites: 0 proved");
}

#[test]
fn kernels_get_the_instructions_that_assembly_would_use() {
    let scratch = Scratch::new();
    let compile = format!("clang -O2 -S -fno-discard-value-names -fpass-plugin=$PLUGIN -o - {ROOT}/benches/kernels.c");
    let x86 = scratch.ok(&format!("{compile} --target=x86_64 -march=x86-64-v3 -ffreestanding")).out;
    let arm = scratch.ok(&format!("{compile} --target=aarch64 -ffreestanding")).out;
    for (assembly, kernel, present, absent) in [
        (&x86, "crossfade", "vpmullw", "vpmulld"),
        (&x86, "brighten", "vpaddusb", "vpminud"),
        (&x86, "difference", "vpminub", "vpabsd"),
        (&x86, "luma_of_rgba", "vpmaddwd", "vpermd"),
        (&x86, "rgba_of_yuv", "vpsubusw", "vblendvps"),
        (&x86, "sum_of_differences", "vpsadbw", "vpmaxub"),
        (&arm, "brighten", "uqadd", "uaddl2"),
        (&arm, "premultiply", "ld4", "uzp1"),
    ] {
        let from_its_label = assembly.split(&format!("\n{kernel}:")).nth(1).unwrap();
        let code = from_its_label.split("%vector.body\n").nth(1).unwrap().split("%middle.block").next().unwrap();
        assert!(code.contains(present) && !code.contains(absent), "{kernel}: {code}");
    }
}

#[test]
fn the_level_chooses_the_cost_unless_an_option_does() {
    let scratch = Scratch::new();
    let loops = |options: &str, level: &str| {
        let flags = "--target=x86_64 -ffreestanding -c -fpass-plugin=$PLUGIN -Rpass=uncast";
        let script = format!(
            "UNCAST_OPTIONS='only-function=crossfade;{options}' clang {level} {flags} {ROOT}/benches/kernels.c"
        );
        scratch.ok(&script).err.matches("proved a faster body for this vector loop").count()
    };
    assert_eq!([loops("", "-O2"), loops("", "-Os"), loops("cost=size", "-O3")], [1, 0, 0]);
}
