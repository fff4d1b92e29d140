//! Vector loops under the throughput cost.

use crate::support::{ROOT, Scratch};

const OPT: &str = "uncast opt --cost throughput loop.ll";

/// Writes `loop.ll` from C, and `driver.c`, which hashes what `f` returns and stores for many lengths and offsets.
fn compiled(body: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    let header = "typedef unsigned char u8; int f(const u8 *a, const u8 *b, u8 *out, long n)";
    let driver = "int printf(const char *, ...);
        int main(void) {
          static u8 bytes[2048]; unsigned state = 1, hash = 0;
          for (long n = 0; n < 300; n++) {
            for (int i = 0; i < 2048; i++) bytes[i] = (state = state * 1664525 + 1013904223) >> 24;
            hash = hash * 31 + f(bytes, bytes + 512, bytes + (n % 3 ? 1024 : n % 16), n);
            for (int i = 0; i < 2048; i++) hash = hash * 31 + bytes[i];
          }
          printf(\"%u\", hash);
        }";
    scratch.write("loop.c", format!("{header} {{ {body} }}")).write("driver.c", format!("{header}; {driver}"));
    scratch.ok(&format!("clang -O3 {flags} -S -emit-llvm loop.c -o loop.ll"));
    scratch
}

/// Returns the report of a run that must give new vector code, which computes what the old code did.
#[track_caller]
fn changed_and_checked(scratch: &Scratch) -> serde_json::Value {
    scratch.ok(&format!("{OPT} -o new.ll --report report"));
    let report = scratch.json("report");
    assert_eq!(report["changes"][0]["origin"], "vector-loop", "{:#}", report["remarks"]);
    let [old, new] = ["loop.ll", "new.ll"].map(|file| scratch.ok(&format!("clang -w driver.c {file}; ./a.out")).out);
    assert_eq!(old, new);
    report
}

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
fn no_load_is_merged_across_a_store_or_a_call() {
    for between in ["  store i8 0, ptr %out", "  call void @may_exit()"] {
        let out = Scratch::new().write("loop.ll", gathering_loop("load", &format!("{between}\n"), "")).ok(OPT).out;
        let (before, after) = out.split_once(between).unwrap();
        assert!(before.contains("%even.byte0 = load i8") && !before.contains("= load <"), "{out}");
        // The others begin at byte 1, which is 7 before the next even one.
        assert!(after.contains("= load <") && after.contains("%even.at1, i64 -7\n"), "{out}");
        assert!(after.contains("%even.byte0") && !after.contains("%even.at1, i64 -8\n"), "{out}");
    }
}

#[test]
fn nothing_is_prepared_in_the_loop_before() {
    let first = "first:\n  %again = load volatile i1, ptr %out, align 1\n  br i1 %again, label %first, label %loop";
    let text = gathering_loop("load", "", "")
        .replacen("  br label %loop", &format!("  %bias = load <8 x i8>, ptr %in\n  br label %first\n{first}"), 1)
        .replace("[0, %entry]", "[0, %first]")
        .replace("zext <8 x i8> %odd7", "zext <8 x i8> %bias");
    let out = Scratch::new().write("loop.ll", text).ok(OPT).out;
    let lines: Vec<&str> = out.split_once("\nfirst:").unwrap().1.lines().skip(1).take(2).collect();
    assert!(out.contains("= load <32 x i8>") && lines == first.lines().skip(1).collect::<Vec<_>>(), "{out}");
}

/// Rows are often short, so work for each row counts nearly as much as work for each round.
#[test]
fn what_is_the_same_for_all_rows_is_prepared_once() {
    // A row of a known width is unrolled, and then is a block that not every round of the loop reaches.
    for row in ["for (int x = 0; x < n % 41; x++)", "if (b[y] & 1) for (int x = 0; x < 32; x++)"] {
        let body = format!(
            "u8 copy[512] = {{0}}, weight = n;
             for (int y = 0; y < n % 12; y++) {row} copy[40 * y + x] = (a[40 * y + x] * weight + 128) >> 8;
             __builtin_memcpy(out, copy, 512); return 0;"
        );
        let scratch = compiled(&body, "-march=x86-64-v2");
        changed_and_checked(&scratch);
        // LICM moves whatever is left in a loop.
        let [kept, hoisted] = ["loop-simplify,lcssa", "loop-mssa(licm)"].map(|passes| {
            let text = scratch.ok(&format!("opt -S '-passes={passes}' new.ll")).out;
            let is_landmark = |line: &&str| line.contains("insertelement") || line.contains(" = phi i64");
            text.lines().filter(is_landmark).map(|line| line.contains("phi")).collect::<Vec<_>>()
        });
        assert!(kept.contains(&false) && kept == hoisted, "{}", scratch.read("new.ll"));
    }
}

#[test]
fn loads_stay_apart_if_something_could_tell() {
    for (load, attributes) in
        [("load volatile", ""), ("load", "sanitize_address"), ("load", "sanitize_thread"), ("load", "optsize")]
    {
        let out = Scratch::new().write("loop.ll", gathering_loop(load, "", attributes)).ok(OPT).out;
        assert_eq!(out.matches(&format!("= {load} i8")).count(), 16, "{load}, {attributes}");
    }
}

#[test]
fn a_loop_stays_as_it_is_where_a_change_would_be_unsafe_or_pointless() {
    let plain = gathering_loop("load", "", "");
    let lesser = "  %less = icmp ult ptr %in, %out\n  %base = select i1 %less, ptr %in, ptr %out\n  br label %loop";
    for text in [
        // To ScalarEvolution, two selects of the lesser pointer are one base, though they may differ in provenance.
        plain.replacen("  br label %loop", lesser, 1).replace("[64 x i8], ptr %in", "[64 x i8], ptr %base"),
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
        (&x86, "luma_of_rgba", "vpackuswb", "vpermd"),
        (&x86, "rgba_of_yuv", "vpsubusw", "vblendvps"),
        (&x86, "sum_of_differences", "vpsadbw", "vpmaxub"),
        (&arm, "brighten", "uqadd", "uaddl2"),
        (&arm, "premultiply", "ld4", "uzp1"),
    ] {
        let from_its_label = assembly.split(&format!("\n{kernel}:")).nth(1).unwrap();
        let code = from_its_label.split("%vector.body\n").nth(1).unwrap().split("%bb.").next().unwrap();
        assert!(code.contains(present) && !code.contains(absent), "{kernel}: {code}");
    }
}

#[test]
fn a_loop_gets_more_lanes_only_where_that_is_safe_and_wanted() {
    let scratch = Scratch::new();
    let widths = |pragma: &str, more: &str, options: &str| {
        let source = format!(
            "long f(const char *text, long n, float *last) {{ long lines = 0; float sum = 0;\n{pragma}
               for (long i = 0; i < n; i++) {{ lines += text[i] == 10; {more} }} *last = sum; return lines; }}"
        );
        let flags = "-O2 --target=x86_64 -march=x86-64-v3 -fpass-plugin=$PLUGIN -Rpass=loop-vectorize -S";
        let remarks = scratch.write("f.c", source).ok(&format!("UNCAST_OPTIONS={options} clang {flags} f.c")).err;
        remarks
            .split("vectorization width: ")
            .skip(1)
            .map(|it| it.split(',').next().unwrap().into())
            .collect::<Vec<String>>()
    };
    assert_eq!(widths("", "", ""), ["32"]);
    assert!(scratch.read("f.s").contains("vpsadbw") && !scratch.read("f.s").contains("trial"));
    assert_eq!(widths("#pragma clang loop vectorize_width(2)", "", ""), ["2"]);
    assert_eq!(widths("", "", "only-function=other"), ["4"]);
    assert_eq!(widths("", "sum += text[i] * 0.1f;", ""), [""; 0]);
}

#[test]
fn the_level_chooses_the_cost_unless_an_option_does() {
    let scratch = Scratch::new();
    let loops = |options: &str, level: &str| {
        let flags = "--target=x86_64 -ffreestanding -c -fpass-plugin=$PLUGIN -Rpass=uncast";
        let script = format!(
            "UNCAST_OPTIONS='only-function=crossfade;{options}' clang {level} {flags} {ROOT}/benches/kernels.c"
        );
        scratch.ok(&script).err.matches("loop rewritten").count()
    };
    assert_eq!([loops("", "-O2"), loops("", "-Os"), loops("cost=size", "-O3")], [1, 0, 0]);
}

const SQUARES: &str = "int sum = 0; for (long i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]); return sum;";

#[test]
fn a_sum_keeps_its_total() {
    let report = changed_and_checked(&compiled(SQUARES, ""));
    assert!(report["changes"][0]["code"]["after"].to_string().contains("= phi <"), "{report:#}");
}

#[test]
fn extremes_and_bitwise_sums_stay_in_narrow_lanes() {
    for (start, step) in [
        ("0", "x = a[i] - b[i]; x = x < 0 ? -x : x; r = x > r ? x : r"),
        ("n % 200 - 150", "x = (signed char)a[i] >> n % 2; r = x > r ? x : r"),
        ("n", "x = a[i] | 64; r = x < r ? x : r"),
        ("n", "r ^= (signed char)a[i]"),
        ("-1", "r &= a[i] | b[i] | 0x55"),
        ("1", "r &= a[i] < 254"),
    ] {
        let body = format!("int x, r = {start}; for (long i = 0; i < n; i++) {{ {step}; }} return r;");
        let scratch = compiled(&body, "-msse4.2");
        changed_and_checked(&scratch);
        let new = scratch.read("new.ll");
        assert!(new.lines().any(|line| line.contains("= phi <") && !line.contains("x i32>")), "{step}: {new}");
    }
}

#[test]
fn no_load_passes_a_store_of_another_type_to_the_same_bytes() {
    let source = "void f(unsigned char *restrict out, short *restrict wide, int k) {
          unsigned char x[32];
          for (int i = 0; i < 32; i++) x[i] = wide[i];
          *(long *)wide = 0;
          for (int i = 0; i < 32; i++) out[i] = (out[i] * (256 - k) + x[i] * k + 128) >> 8;
        }";
    let flags =
        "-O3 --target=x86_64 -march=x86-64-v3 -fpass-plugin=$PLUGIN -fno-discard-value-names -S -emit-llvm -o -";
    let new = Scratch::new().write("f.c", source).ok(&format!("clang {flags} f.c")).out;
    let (_, after) = new.split_once("store i64 0, ptr %wide").unwrap();
    assert!(after.contains("packuswb") && !after.contains("ptr %wide"), "{new}");
}

#[test]
fn a_load_is_frozen_byte_by_byte() {
    let body = "int x[4]; for (int i = 0; i < 4; i++) x[i] = 300 - a[2 * i] * 3;
        for (int i = 0; i < 4; i++) out[i] = x[i] < 0 ? 0 : x[i] > 255 ? 255 : x[i];
        return 0;";
    let scratch = compiled(body, "-msse4.2 -fno-vectorize -fno-slp-vectorize");
    changed_and_checked(&scratch);
    let new = scratch.read("new.ll");
    assert!(new.contains("freeze <4 x i8>") && !new.contains("freeze i32"), "{new}");
}

/// Each has a stretch whose change bears on code after it.
#[test]
fn a_change_leaves_the_rest_of_its_block_sound() {
    let mix = "u8 x[32]; for (int i = 0; i < 32; i++) x[i] = (a[i] * (256 - k) + b[i] * k + 128) >> 8;
        __builtin_memcpy(out, x, 32);";
    for body in [
        format!("b = a + 32; for (; n > 0; n--) {{ {mix} other(); a += step; b += step; out += step; }} return 0;"),
        format!("{mix} __attribute__((musttail)) return pure(a, b, out, k, n, step);"),
        "words sum = {0}, most = {0};
        do {
          sum += __builtin_convertvector(((bytes *)a)[n], words);
          other();
          most = __builtin_elementwise_max(most, __builtin_convertvector(((bytes *)b)[n], words));
        } while (--n);
        unsigned total = __builtin_reduce_add(sum); *(unsigned *)out = __builtin_reduce_max(most); return total;"
            .into(),
    ] {
        let parameters = "u8 *a, u8 *b, u8 *out, int k, long n, long step";
        let source = format!(
            "typedef unsigned char u8, bytes __attribute__((vector_size(32)));
            typedef unsigned words __attribute__((vector_size(128)));
            void other(void); __attribute__((const)) int pure({parameters}); int f({parameters}) {{ {body} }}"
        );
        let flags =
            "-O3 --target=x86_64 -march=x86-64-v3 -fpass-plugin=$PLUGIN -Rpass=uncast -fverify-intermediate-code";
        Scratch::new().write("f.c", source).ends(&format!("MALLOC_PERTURB_=165 clang {flags} -c f.c"), 0, "rewritten");
    }
}

#[test]
fn the_bits_of_a_byte_are_spread_by_tests() {
    let body = "for (long i = 0; i < n / 8; i++) { u8 x = a[i]; for (int j = 0; j < 8; j++) out[8 * i + j] = (x >> j & 1) * 5; }
        return 0;";
    let report = changed_and_checked(&compiled(body, "-msse4.2"));
    let new = report["changes"][0]["code"]["after"].to_string();
    assert!(new.contains("icmp eq <16 x i8>") && !new.contains("shr <"), "{new}");
}

/// The driver puts `out` from 0 to 15 bytes after `a`, and also far away.
#[test]
fn a_block_whose_pointers_may_overlap_gets_a_test_and_keeps_its_old_code() {
    let mix = "(a[i] * 3 + b[i] + 2) >> 2";
    for body in [
        format!("for (int i = 0; i < 16; i++) out[i] = {mix}; return 0;"),
        format!("for (int i = 0; i < 16; i++) out[15 - i] = {mix}; return 0;"),
        format!("int r = 7; for (int i = 0; i < 16; i++) {{ u8 x = {mix}; out[i] = x; r = x > r ? x : r; }} return r;"),
        format!("for (int i = 0; i < 16; i++) out[i] = {mix}; for (int i = 0; i < 16; i++) out[i] /= 3; return 0;"),
    ] {
        let scratch = compiled(&body, "-msse4.2 -fno-vectorize -fno-slp-vectorize -mllvm -unroll-threshold=1000");
        changed_and_checked(&scratch);
        let new = scratch.read("new.ll");
        let (fast, slow) = new.split_once("\noverlap:").unwrap();
        assert!(fast.contains("store <") && !fast.contains("store i8") && slow.contains("store i8"), "{new}");
        assert_eq!(scratch.ok("uncast opt --cost throughput new.ll").out.matches("br i1").count(), 1);
    }
}

#[test]
fn scalar_code_of_a_block_becomes_vector_code() {
    let body = "int sum = 0; for (int i = 0; i < 16; i++) sum += (a[i] - b[i]) * (a[i] - b[i]); return sum;";
    let scratch = compiled(body, "-fno-vectorize -fno-slp-vectorize");
    let report = changed_and_checked(&scratch);
    assert!(report["remarks"][0]["text"].as_str().unwrap().contains("block rewritten (scalars to"), "{report:#}");
    assert!(!scratch.read("new.ll").contains("load i8"));
}

/// The two rows overlap if `n` is below 8, and each may overlap what was loaded.
#[test]
fn stores_that_may_overlap_keep_their_order() {
    let body = "u8 x[16]; for (int i = 0; i < 16; i++) x[i] = (a[i] * 3 + b[i] + 2) >> 2;
        for (int i = 0; i < 8; i++) out[i] = x[i];
        for (int i = 0; i < 8; i++) out[n % 11 + i] = x[8 + i];
        return 0;";
    let scratch = compiled(body, "-fno-vectorize -fno-slp-vectorize");
    changed_and_checked(&scratch);
    assert!(!scratch.read("new.ll").contains("store i8"));
}

#[test]
fn the_report_names_idioms_and_each_can_be_left_out() {
    let body =
        "for (long i = 0; i < n; i++) { int x = a[i] * 2 - b[i]; out[i] = x < 0 ? 0 : x > 255 ? 255 : x; } return 0;";
    let scratch = compiled(body, "");
    let report = changed_and_checked(&scratch);
    let idiom = report["changes"][0]["rules"][0].as_str().unwrap_or_else(|| panic!("{report:#}"));
    scratch.ok(&format!("{OPT} -o other.ll --report report --without-rule {idiom}"));
    assert!(!scratch.read("report").contains(&format!("\"{idiom}\"")));
    assert_ne!(scratch.read("other.ll"), scratch.read("new.ll"));
}

#[test]
fn a_region_from_the_cache_is_proved_again_and_told_alike() {
    let scratch = compiled(SQUARES, "");
    let run = || (scratch.ok(&format!("{OPT} --cache cache --report report")).out, scratch.json("report"));
    let update = |sql: &str| rusqlite::Connection::open(scratch.path("cache")).unwrap().execute(sql, []).unwrap();
    let first = run();
    assert_eq!(run(), first);
    // A mark that no proof reads shows that the entry is used.
    assert!(update(r#"UPDATE outcomes SET entry = replace(entry, '"idioms":[', '"idioms":["mark"],"":[')"#) > 0);
    let marked = run();
    assert!(marked.0 == first.0 && marked.1["changes"][0]["rules"][0] == "mark");
    assert!(update(r#"UPDATE outcomes SET entry = replace(entry, '"sub"', '"add"') WHERE entry LIKE '%"sub"%'"#) > 0);
    assert_eq!(run().0, first.0);
}
