//! What a refinement proof does not see: branches on secrets, sanitizers, and back ends that are not faithful.

use crate::support::Scratch;

const CLANG: &str = "clang -fpass-plugin=$PLUGIN";

/// How many rewrites `uncast opt` makes in a module of one function for `triple`.
fn rewrites(triple: &str, function: &str, flags: &str) -> usize {
    let module = format!("target triple = \"{triple}\"\n{}", function.replace('|', "\n"));
    let summary = Scratch::new().write("in.ll", module).ok(&format!("uncast opt in.ll {flags}")).err;
    summary.split("rewrites: ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn arithmetic_becomes_a_choice_or_a_division_only_without_a_target() {
    for function in [
        // A borrow that is spread into a mask.
        "define i32 @f(i32 %a, i32 %b, i32 %m) {|%x = zext i32 %a to i64|%y = zext i32 %b to i64|%d = sub i64 %x, %y|\
         %s = ashr i64 %d, 63|%t = trunc i64 %s to i32|%r = and i32 %t, %m|ret i32 %r|}",
        "define i32 @f(i1 %c, i32 %x) {|%m = sext i1 %c to i32|%r = and i32 %m, %x|ret i32 %r|}",
        "define i16 @f(i16 %x) {|%a = sitofp i16 %x to double|%q = fdiv double %a, 7.0|\
         %r = fptosi double %q to i16|ret i16 %r|}",
    ] {
        assert!(rewrites("", function, "--effort full") > 0, "{function}");
        for triple in ["x86_64-linux-gnu", "thumbv6m-none-eabi", "riscv64-linux-gnu"] {
            let module = format!("target triple = \"{triple}\"\n{}", function.replace('|', "\n"));
            let out = Scratch::new().write("in.ll", module).ok("uncast opt in.ll --effort full").out;
            assert!(!["select", "icmp", "sdiv", "call"].iter().any(|it| out.contains(it)), "{out}");
        }
    }
}

#[test]
fn a_comparison_may_still_take_the_place_of_another() {
    let function = "define i1 @f(i8 %a, i8 %b) {|%x = zext i8 %a to i32|%y = zext i8 %b to i32|\
                    %r = icmp slt i32 %x, %y|ret i1 %r|}";
    assert_eq!(rewrites("x86_64-linux-gnu", function, ""), 1);
}

#[test]
fn the_condition_of_a_mask_keeps_its_shape() {
    let borrow = |user: &str| {
        format!(
            "declare void @use(i32)|define i32 @f(i16 %a, i16 %b, i32 %v) {{|%x = zext i16 %a to i32|\
             %y = zext i16 %b to i32|%d = sub nsw i32 %x, %y|%s = lshr i32 %d, 16|%bit = and i32 %s, 1|\
             call void @use(i32 %bit)|%c = icmp eq i32 %bit, 0|{user}|ret i32 %v|}}"
        )
    };
    let select = |other: &str| format!("%r = select i1 %c, i32 {other}, i32 %v|call void @use(i32 %r)");
    for (triple, user, expected) in [
        ("thumbv6m-none-eabi", "br i1 %c, label %yes, label %no|yes:|ret i32 0|no:".into(), 1),
        ("thumbv6m-none-eabi", select("0"), 0),
        ("thumbv6m-none-eabi", select("%x"), 0),
        ("x86_64", select("0"), 0),
        ("x86_64", select("%x"), 1),
    ] {
        assert_eq!(rewrites(triple, &borrow(&user), "--effort full"), expected, "{triple} {user}");
    }
}

#[test]
fn constant_time_code_gets_no_branch_on_any_target() {
    let scratch = Scratch::new();
    let is_branch = |line: &&str| {
        let name = line.split_whitespace().next().unwrap_or_default();
        let conditions = ["beq", "bne", "blo", "bhs", "bhi", "bls", "blt", "ble", "bgt", "bge", "bmi", "bpl"];
        (name.starts_with('j') && !["jmp", "j", "jal", "jr"].contains(&name))
            || conditions.iter().any(|it| name.starts_with(it))
    };
    for flags in ["-O1 --target=x86_64", "-O2 --target=x86_64", "-Os --target=i686", "-O2 --target=thumbv6m-none-eabi"]
        .into_iter()
        .chain(["-O2 --target=riscv32", "-O3 --target=riscv64"])
    {
        let [before, after] =
            ["clang", "UNCAST_OPTIONS='full;cost=instructions' clang -fpass-plugin=$PLUGIN"].map(|clang| {
                let code = scratch.ok(&format!("{clang} {flags} -ffreestanding -S -o - tests/programs/masks.c")).out;
                code.lines().filter(is_branch).count()
            });
        assert!(after <= before, "{flags}: {after} branches instead of {before}");
    }
}

#[test]
fn floats_stay_where_a_target_keeps_them_in_wider_registers() {
    let sum = |narrow: &str, features: &str| {
        format!(
            "define {narrow} @f({narrow} %a, {narrow} %b) \"target-features\"=\"{features}\" {{|\
             %x = fpext {narrow} %a to double|%y = fpext {narrow} %b to double|%s = fadd double %x, %y|\
             %r = fptrunc double %s to {narrow}|ret {narrow} %r|}}"
        )
    };
    for (triple, narrow, features, expected) in [
        ("x86_64-linux-gnu", "float", "", 1),
        ("x86_64-linux-gnu", "float", "-sse,-sse2", 0),
        ("i686-linux-gnu", "float", "+x87", 0),
        ("i686-linux-gnu", "float", "+sse", 0),
        ("i686-linux-gnu", "float", "+sse,+sse2", 1),
        ("aarch64-linux-gnu", "half", "", 1),
        ("sparc-linux-gnu", "half", "", 0),
    ] {
        assert_eq!(rewrites(triple, &sum(narrow, features), ""), expected, "{triple} {narrow} {features}");
    }
}

#[test]
fn vectors_stay_on_big_endian_arm_and_under_sanitizers() {
    let casts = |[narrow, middle, wide]: [&str; 3], attribute: &str| {
        format!(
            "define {wide} @f({narrow} %x) {attribute} {{|%a = sext {narrow} %x to {middle}|\
             %b = sext {middle} %a to {wide}|ret {wide} %b|}}"
        )
    };
    for (triple, attribute, expected) in [
        ("aarch64", "", [1, 1]),
        ("aarch64_be", "", [1, 0]),
        ("aarch64", "sanitize_address", [1, 0]),
        ("aarch64", "noimplicitfloat", [1, 0]),
        ("aarch64", "sanitize_memory", [0, 0]),
        ("", "sanitize_numerical_stability", [0, 0]),
    ] {
        let types = [["i8", "i16", "i32"], ["<4 x i8>", "<4 x i16>", "<4 x i32>"]];
        assert_eq!(types.map(|types| rewrites(triple, &casts(types, attribute), "")), expected, "{triple} {attribute}");
    }
}

#[test]
fn the_plugin_runs_after_the_sanitizers() {
    let scratch = Scratch::new();
    for (sanitizer, pass) in [("dataflow", "DataFlowSanitizerPass"), ("fuzzer-no-link", "SanitizerCoveragePass")] {
        for link in ["", "-flto=thin"] {
            let flags =
                format!("-O2 {link} -fsanitize={sanitizer} -fno-sanitize-ignorelist -Xclang -fdebug-pass-manager");
            let log = scratch.ok(&format!("{CLANG} {flags} -c examples/crossfade.c")).err;
            let [theirs, ours] = [pass, "uncast"].map(|name| log.find(&format!("Running pass: {name} on")).unwrap());
            assert!(theirs < ours, "{flags}");
        }
    }
}

#[test]
fn a_symbol_that_is_local_to_assembly_stays_in_its_lto_object() {
    let scratch = Scratch::new();
    // Were `own` imported into the other file, it would call the `helper` there.
    scratch.write(
        "own.c",
        r#"__asm__(".text\nhelper: mov $42, %eax\nret");
           int helper(void) __attribute__((visibility("hidden")));
           int own(unsigned char byte) { return helper() + (byte | (signed char)byte); }"#,
    );
    scratch.write(
        "main.c",
        "int own(unsigned char); int helper(void) { return 7; } int main(int n, char **_) { return own(n - 1); }",
    );
    for kind in ["thin", "full"] {
        scratch.ok(&format!(
            "clang --target=x86_64-linux-gnu -O2 -flto={kind} -c own.c main.c; uncast opt own.o -o own.o"
        ));
        scratch.ends("llvm-dis own.o -o - | grep 'name: .own'", 0, "notEligibleToImport: 1");
    }
    scratch.ok("clang -O2 -flto=thin --target=x86_64-linux-gnu -c own.c; llvm-dis own.o -o - | sed s/x86_64/unknown/ | llvm-as -o odd.o");
    scratch.ends("uncast opt odd.o -o odd.o", 2, "needs an assembler for `unknown-");
}

#[test]
fn a_flagged_product_may_have_any_width() {
    let scratch = Scratch::new();
    for width in [128, 129, 200, 256] {
        let product = |name: &str, flag: &str| {
            format!("define i{width} @{name}(i{width} %x) {{\n%m = mul {flag} i{width} %x, 3\nret i{width} %m\n}}\n")
        };
        for flag in ["nsw", "nuw"] {
            scratch.write("pair.ll", product("src", flag) + &product("tgt", "")).ok("uncast verify pair.ll");
            scratch.write("pair.ll", product("src", "") + &product("tgt", flag));
            scratch.ends("uncast verify pair.ll", 1, "poison");
        }
    }
    let by_a_bit = "define i200 @f(i200 %x, i1 %c) {|%a = zext i1 %c to i200|%m = mul nsw i200 %x, %a|ret i200 %m|}";
    assert_eq!(rewrites("", by_a_bit, ""), 1);
}

#[test]
fn a_byte_is_still_loaded_into_a_whole_register() {
    let scratch = Scratch::new();
    scratch.write(
        "pick.c",
        "void pick(unsigned char *restrict out, const unsigned char *a, const unsigned char *b, int bias, long n) {
           for (long i = 0; i < n; i++) {
             int first = a[2 * i], second = b[2 * i];
             out[i] = (first > 90 ? (bias & 3) * 8 + 4 * second : first) * 2;
           }
         }",
    );
    for level in ["-O1", "-Os", "-Oz"] {
        let [before, after] = ["clang", CLANG].map(|clang| {
            let code = scratch.ok(&format!("{clang} {level} --target=x86_64 -S -o - pick.c")).out;
            code.lines().filter(|line| line.starts_with("\tmovb\t(")).count()
        });
        assert!(after <= before, "{level}: {after} loads merge into their register instead of {before}");
    }
}

#[test]
fn a_compile_asks_the_solver_about_vectors_only_at_the_full_effort() {
    let scratch = Scratch::new();
    let changes = |[narrow, wide]: [&str; 2], options: &str| {
        let body = format!("%z = zext {narrow} %x to {wide}\n%s = sext {narrow} %x to {wide}\n%r = or {wide} %z, %s");
        let function = format!("define {wide} @f({narrow} %x) {{\n{body}\nret {wide} %r\n}}");
        scratch.write("in.ll", format!("target triple = \"x86_64\"\n{function}"));
        let pipeline = "opt -load-pass-plugin=$PLUGIN -pass-remarks=uncast -disable-output in.ll -passes";
        scratch.ok(&format!("{pipeline}='uncast<{options}>'")).err.matches("proved equal").count()
    };
    let all = ["cost=size", "default-cost=size", "default-cost=size;full"];
    assert_eq!(all.map(|options| changes(["i8", "i32"], options)), [1, 1, 1]);
    assert_eq!(all.map(|options| changes(["<8 x i8>", "<8 x i16>"], options)), [1, 0, 1]);
}

#[test]
fn a_long_chain_of_floats_is_answered_within_the_limits() {
    let chain = |name: &str, steps: usize, attribute: &str, step: &dyn Fn(usize) -> String| {
        let body: String = (0..steps).map(|at| format!("%v{} = {}\n", at + 1, step(at))).collect();
        format!(
            "define double @{name}(double {attribute} %v0, double {attribute} %y) {{\n{body}ret double %v{steps}\n}}\n"
        )
    };
    let plain = |at: usize| format!("fadd double %v{at}, %y");
    let commuted = |at: usize| format!("fadd double %y, %v{at}");
    let changed = |at: usize| if at == 9 { format!("fsub double %v{at}, %y") } else { plain(at) };
    let scratch = Scratch::new();
    scratch.write("same.ll", chain("src", 200, "noundef", &plain) + &chain("tgt", 200, "noundef", &commuted));
    scratch.ends("uncast verify same.ll", 0, "valid");
    scratch.write("other.ll", chain("src", 200, "noundef", &plain) + &chain("tgt", 200, "noundef", &changed));
    scratch.ends("ulimit -v 3000000; uncast verify other.ll", 3, "budget");
}

#[test]
fn one_extension_is_worth_new_arithmetic_only_for_size() {
    let function = "define i64 @f(ptr %p, ptr %q) {|%a = load i8, ptr %p|%b = load i8, ptr %q|%x = sext i8 %a to i32|\
                    %y = zext i8 %b to i32|%s = add nsw i32 %x, %y|%r = sext i32 %s to i64|ret i64 %r|}";
    assert_eq!(["--cost size", "--cost throughput"].map(|cost| rewrites("x86_64", function, cost)), [1, 0]);
}
