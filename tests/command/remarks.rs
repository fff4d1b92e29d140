//! Each loop of the source gets one remark: what changed, or why it stays.

use crate::support::Scratch;

const CLANG: &str = "clang --target=x86_64 -march=x86-64-v3 -O3 -c -fno-caret-diagnostics -fpass-plugin=$PLUGIN";
const BOTH: &str = "-Rpass=uncast -Rpass-missed=uncast";
const TYPES: &str = "typedef unsigned char u8; int other(int);";

const BLEND: &str = "out[i] = (a[i] * (256 - k) + b[i] * k + 128) >> 8;";
/// Too short to pay for a test of its pointers.
const MIX_BLOCK: &str = "for (int i = 0; i < 4; i++) out[i] = (a[i] * 77 + b[i] * 150 + a[i + 4] * 29 + 128) >> 8;";

/// A function `f` whose loop begins at line 3, column 1.
fn looping(body: &str) -> String {
    let parameters = "const u8 *a, const u8 *b, u8 *out, int k, long n, int *wide";
    format!("{TYPES}\nint f({parameters}) {{ int sum = 0;\nfor (long i = 0; i < n; i++)\n{{ {body} }}\nreturn sum; }}")
}

/// The remarks without their flags.
fn remarks(source: &str, flags: &str) -> Vec<String> {
    let err = Scratch::new().write("f.c", source).ok(&format!("{CLANG} {flags} f.c")).err;
    err.lines().map(|line| line.split(" [-Rpass").next().unwrap().into()).collect()
}

#[track_caller]
fn only_remark(source: &str, flags: &str) -> String {
    let all = remarks(source, &format!("{BOTH} {flags}"));
    assert_eq!(all.len(), 1, "{source}\n{all:#?}");
    all[0].clone()
}

/// The two numbers of "… 2.0 … instead of 4.1" after `words`.
fn prices(remark: &str, words: &str) -> [f64; 2] {
    let rest = remark.split_once(words).unwrap_or_else(|| panic!("{remark}")).1;
    let mut numbers = rest.split([' ', ')', ',', ';']).filter_map(|word| word.parse().ok());
    [(); 2].map(|()| numbers.next().unwrap())
}

#[test]
fn a_changed_loop_has_one_short_remark_at_its_own_line() {
    let remark = only_remark(&looping(BLEND), "");
    assert!(remark.starts_with("f.c:3:1: remark: in `f`: loop rewritten (32-bit lanes to 16"), "{remark}");
    assert!(remark.contains("proved equal") && remark.contains("runs from a trip count of") && remark.len() < 240);
    let [after, before] = prices(&remark, "estimated");
    assert!(after < before);
    assert_eq!(remarks(&looping(BLEND), "-Rpass-missed=uncast"), [""; 0]);
}

#[test]
fn a_loop_that_stays_has_one_remark_with_the_cause() {
    for (body, flags, cause) in [
        ("out[i] = other(a[i] * 3);", "", "LLVM left it scalar, and it has a call to `other`"),
        ("if (a[i] * 3 > k) out[sum++] = i;", "", "a branch in the loop"),
        ("out[i] = b[a[i]];", "", "a table lookup"),
        ("sum = sum * 33 + a[i];", "", "a value that passes between iterations"),
        ("wide[i] = ((volatile u8 *)a)[i] * 3;", "", "a volatile or atomic access"),
        ("wide[i] = a[i] / k;", "", "a division by a variable"),
        ("((float *)wide)[i] = a[i] * 0.3f;", "", "arithmetic on floats"),
        ("wide[i] = __builtin_popcount(a[i] * 77777);", "", "the operation `llvm.ctpop"),
        ("int m = a[i]; for (long x = 0; x < n; x++) wide[x] = wide[x] * m + k;", "", "an inner loop"),
        ("wide[i] = a[i];", "", "not clearly faster (estimated"),
        ("out[i] = a[i] * k >> 24;", "", "no clearly cheaper code was found (guessed cost"),
        (BLEND, "-fno-vectorize -fno-slp-vectorize", "LLVM left it scalar"),
        (BLEND, "-Os", "needs the throughput cost"),
        (BLEND, "-fsanitize=address --target=x86_64-linux-gnu", "a sanitizer"),
        (BLEND, "-mno-sse", "needs the vector registers"),
    ] {
        let remark = only_remark(&looping(body), flags);
        assert!(remark.starts_with("f.c:3:1: remark: in `f`: loop ") && remark.contains(cause), "{body}: {remark}");
    }
    assert_eq!(remarks(&looping("wide[i] *= k;"), BOTH), [""; 0]);
}

#[test]
fn a_limit_that_was_reached_is_named() {
    let scratch = Scratch::new();
    let compile = format!("UNCAST_OPTIONS=max-rewrites=0 {CLANG} {BOTH} f.c");
    scratch.write("f.c", looping(BLEND)).ends(&compile, 0, "loop unchanged: the limit of `max-rewrites`");
}

#[test]
fn a_proof_that_failed_is_named() {
    let scratch = Scratch::new();
    scratch.write("wrong.rules", "(idiom wrong (>> ?a 8) => 0)").write("f.c", looping(BLEND));
    scratch.ends(&format!("UNCAST_OPTIONS=rules=wrong.rules {CLANG} {BOTH} f.c"), 0, "its proof failed or ran out");
}

#[test]
fn restrict_is_advised_only_where_it_gets_new_code() {
    let block = |qualifier: &str, body: &str| {
        format!(
            "{TYPES} void f(const u8 *{qualifier} a, const u8 *{qualifier} b, u8 *{qualifier} out, long n) {{ {body} }}"
        )
    };
    let remark = only_remark(&block("", MIX_BLOCK), "-fno-vectorize -fno-slp-vectorize");
    assert!(remark.contains("stores that may overlap its loads; with `restrict` on the pointer"), "{remark}");
    let followed = only_remark(&block("restrict", MIX_BLOCK), "-fno-vectorize -fno-slp-vectorize");
    assert!(followed.contains("block rewritten (scalars to "), "{followed}");
    assert_eq!(prices(&remark, "estimated"), prices(&followed, "estimated"));
    let in_place = MIX_BLOCK.replace("a[i] * 77", "out[i + n] * 77");
    let remark = only_remark(&block("", &in_place), "-fno-vectorize -fno-slp-vectorize");
    assert!(remark.contains("may overlap") && !remark.contains("restrict"), "{remark}");
}

#[test]
fn a_bound_is_advised_only_where_it_gets_new_code() {
    let source = looping("out[i] = (a[i] * k + b[i]) / 256 > 200 ? a[i] : b[i];");
    let remark = only_remark(&source, "");
    assert!(remark.contains("with parameter 4 of `f` from "), "{remark}");
    let narrow = remark.split("as in `").nth(1).unwrap().split('`').next().unwrap();
    let source = format!(
        "typedef unsigned char uint8_t; typedef short int16_t; {}",
        source.replace("int k", &format!("{narrow} k"))
    );
    assert!(only_remark(&source, "").contains("loop rewritten"));
    assert!(!only_remark(&looping("wide[i] = a[i] + k * wide[i];"), "").contains("would change"));
}

#[test]
fn asking_for_causes_changes_neither_the_code_nor_the_counts() {
    let scratch = Scratch::new();
    let bounded = looping("out[i] = (a[i] * k + b[i]) / 256 > 200 ? a[i] : b[i];");
    scratch.write("f.c", format!("{bounded}\nvoid g(const u8 *a, const u8 *b, u8 *out) {{ {MIX_BLOCK} }}"));
    scratch.ok("clang --target=x86_64 -march=x86-64-v3 -O3 -S -emit-llvm f.c");
    let [plain, asked] =
        ["", "--report report"].map(|it| scratch.ok(&format!("uncast opt --cost throughput f.ll {it}")));
    assert_eq!((plain.out, plain.err), (asked.out, asked.err));
    // Without debug information too, a vector loop and its remainders are one.
    let remarks = scratch.json("report")["remarks"].as_array().unwrap().clone();
    let advice = |function: &str| {
        let own = remarks.iter().filter(|it| it["function"] == function && it["cause"].is_string());
        own.map(|it| it["text"].as_str().unwrap().contains("it would change")).collect::<Vec<_>>()
    };
    assert_eq!([advice("f"), advice("g")], [[true]; 2], "{remarks:#?}");
}

#[test]
fn an_inlined_loop_names_both_functions_and_is_told_once() {
    let source = "static int clip(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }
        using u8 = unsigned char; static void add(const short *a, u8 *out, long n) {
        for (long i = 0; i < n; i++) out[i] = clip(a[i] + out[i]); }
        namespace image { void one(const short *a, u8 *out, long n) { add(a, out, n); }
        void two(const short *a, u8 *out, long n) { add(a, out + 1, n); } }";
    let remark = only_remark(source, "-x c++");
    assert!(remark.starts_with("f.c:3:9: remark: in `add`, inlined into `image::one`: loop rewritten"), "{remark}");
}

#[test]
fn the_record_has_the_code_and_the_causes_as_named_arguments() {
    let scratch = Scratch::new();
    let record = |body: &str| {
        scratch.write("f.c", looping(body));
        scratch.ok(&format!("{CLANG} -foptimization-record-file=record -foptimization-record-passes=uncast f.c"));
        scratch.read("record")
    };
    let passed = record(BLEND);
    let (before, after) = passed.split_once("- Before:").unwrap().1.split_once("- After:").unwrap();
    assert!(passed.starts_with("--- !Passed") && passed.contains("- CyclesAfter:") && passed.contains("- TripCount:"));
    assert!(before.contains("x i32>") && after.contains("mul <16 x i16>") && after.contains("store <"), "{passed}");
    let missed = record("out[i] = b[a[i]];");
    let words: Vec<&str> = missed.split_whitespace().collect();
    assert!(
        missed.starts_with("--- !Missed") && words.join(" ").contains("- Cause: scalar - Shape: lookup"),
        "{missed}"
    );
}

#[test]
fn a_scalar_change_is_told_by_its_operators() {
    let run =
        "opt -load-pass-plugin=$PLUGIN -passes=uncast -pass-remarks=uncast -disable-output examples/brightness.ll";
    Scratch::new().ends(run, 0, "to `uadd.sat`, proved equal; estimated cost 1 instead of 6");
}
