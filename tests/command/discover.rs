//! `uncast discover` and `uncast enumerate`

use serde_json::{Value, json};

use crate::support::Scratch;

const BOTH_EXTENSIONS: &str = "(or (zext ?w ?x) (sext ?w ?x)) => (sext ?w ?x)";

fn summary(findings: &Value) -> Vec<Value> {
    findings["findings"].as_array().unwrap().iter().map(|it| json!([it["rule"], it["status"], it["sites"]])).collect()
}

#[test]
fn a_corpus_gives_general_ranked_findings_whose_files_check_out() {
    let scratch = Scratch::new();
    scratch.ends("uncast discover tests/corpus -o out", 0, "skipped tests/corpus/broken.ll");
    let findings = scratch.json("out/findings.json");
    let (all, top) = (summary(&findings), &findings["findings"][0]);
    assert_eq!(all[0], json!([BOTH_EXTENSIONS, "missed", 2]));
    assert_eq!(
        all[2],
        json!([
            "(ult (zext ?w ?x) ?A) => (ult ?x (trunc (width ?x) ?A)) if (fits-unsigned ?A (width ?x))",
            "phase-order",
            1
        ])
    );
    assert!(all[1][0].as_str().unwrap().starts_with("(zext ?w (ne ?x ?A)) => (add ?x (neg ?A)) if"), "{all:?}");
    assert!(
        top["machine_instructions"].as_object().unwrap().values().filter(|change| change.as_i64() < Some(0)).count()
            == 3
    );
    scratch.ends("uncast prove out/discovered.rules", 0, "3 rules are proved for all widths");
    scratch.ok("for pair in out/findings/*/pair.ll; do uncast verify $pair; done");
    scratch.ends(
        "uncast opt tests/corpus/nested/second.ll --no-closer-look --rules out/discovered.rules",
        0,
        " 2 proved",
    );

    // Today's compiler passes the baseline, and fails the test that the patch is to pass.
    let folder = format!("out/findings/{}", top["id"].as_str().unwrap());
    let check = |file: &str| format!("opt-22 -S -passes=instcombine < {folder}/{file} | FileCheck-22 {folder}/{file}");
    scratch.ok(&check("baseline.ll"));
    scratch.ends(&check("test.ll"), 1, "CHECK-NEXT");
    for case in ["commuted_root", "multi_use_zext", "vec_splat", "different_x"] {
        assert!(scratch.read(&format!("{folder}/test.ll")).contains(&format!("@or_zext_sext_{case}(")), "{case}");
    }
}

/// The finding whose fold starts with `start`.
fn finding<'a>(findings: &'a Value, start: &str) -> &'a Value {
    let mut all = findings["findings"].as_array().unwrap().iter();
    all.find(|it| it["fold"].as_str().unwrap().starts_with(start)).unwrap_or_else(|| panic!("{start}: {findings:#}"))
}

/// Stands for a file of LLVM's tests. The mask of the last function is too small for the fold.
const ROTATE_TESTS: &str = "
define i8 @plain(i8 %x, i8 %n) {
  %low = and i8 %n, 3
  %none = icmp eq i8 %low, 0
  %by = shl i8 %n, 1
  %turned = call i8 @llvm.fshl.i8(i8 %x, i8 %x, i8 %by)
  %r = select i1 %none, i8 %x, i8 %turned
  ret i8 %r
}

; Negative test: the select should stay.
define i8 @kept(i8 %x, i8 %n) {
  %low = and i8 %n, 7
  %none = icmp eq i8 %low, 0
  %by = shl i8 %n, 1
  %turned = call i8 @llvm.fshl.i8(i8 %x, i8 %x, i8 %by)
  %r = select i1 %none, i8 %x, i8 %turned
  ret i8 %r
}

define i8 @wrong_mask(i8 %x, i8 %n) {
  %low = and i8 %n, 2
  %none = icmp eq i8 %low, 0
  %by = shl i8 %n, 1
  %turned = call i8 @llvm.fshl.i8(i8 %x, i8 %x, i8 %by)
  %r = select i1 %none, i8 %x, i8 %turned
  ret i8 %r
}
";

#[test]
fn findings_hold_under_poison_and_come_with_patches_that_pass_their_tests() {
    let scratch = Scratch::new();
    scratch.ok("clang-22 -O2 -gline-tables-only -c -emit-llvm tests/findings/rotate.c");
    scratch.ok("mkdir -p llvm/test/Transforms/InstCombine; echo 'no IR' > llvm/test/Transforms/InstCombine/bad.ll");
    scratch.write("llvm/test/Transforms/InstCombine/rotate.ll", ROTATE_TESTS.replace('\n', "\r\n"));
    let run = scratch.ends("uncast discover rotate.bc tests/findings -o out --llvm-tests .", 0, "patches pass their");
    assert!(run.err.contains("warning: the folds could not run on bad.ll"), "{}", run.err);
    scratch.ok("for proof in out/findings/*/proof.ll; do uncast verify $proof; done");
    let findings = scratch.json("out/findings.json");
    let file = |finding: &Value, name: &str| format!("out/findings/{}/{name}", finding["id"].as_str().unwrap());

    // One line of source, inlined with and without a `trunc`, is one finding with its constants as symbols.
    let rotate = finding(&findings, "select (icmp eq (and X, C1), 0), Y, (fshl Y, Y, (shl (trunc? X), C2))");
    assert_eq!(json!([rotate["sites"], rotate["source_lines"], rotate["missing"]]), json!([2, 1, "fold"]));
    assert!(scratch.read(&file(rotate, "fold.cpp")).contains("dropPoisonGeneratingAnnotations"));

    assert_eq!(json!([rotate["patch_check"]["passed"], rotate["patch_check"]["fires"]]), json!([true, 2]));

    // Each of the two functions loses an `and`, an `icmp` and the `select`: on x86-64 a test, a move and a `cmov`.
    let effect = &rotate["effect"];
    assert_eq!(json!([findings["modules_measured"], findings["test_files_run"]]), json!([2, 1]));
    assert_eq!(json!([effect["functions"], effect["ir_instructions"]]), json!([2, -6]));
    assert!(effect["machine_instructions"].as_i64() <= Some(-4), "{effect:#}");
    assert_eq!(rotate["score"], 6 - effect["machine_instructions"].as_i64().unwrap());
    assert_eq!(scratch.read(&file(rotate, "corpus.diff")).matches(" = select i1").count(), 2);
    assert!(rotate["vector_instructions"]["aarch64"].as_i64().unwrap() < 0);

    let changed = rotate["llvm_tests"].as_array().unwrap().iter();
    let changed: Vec<Value> = changed.map(|it| json!([it["function"], it["instructions"], it["negative"]])).collect();
    assert_eq!(changed, [json!(["plain", -3, false]), json!(["kept", -3, true])]);
    let special = "It matches a large pattern that only one line of source has.";
    assert_eq!(rotate["drawbacks"], json!([special, "It changes one of LLVM's tests that is marked as negative."]));
    let report = scratch.read(&file(rotate, "report.md"));
    assert!(report.contains("- `kept` in `rotate.ll`: -3 instruction(s), **marked as negative**"), "{report}");

    let masked = finding(&findings, "icmp eq (and (add (sext X)");
    assert_eq!(masked["known_when"], json!(["its instructions have no other use"]));

    let range = finding(&findings, "select (icmp slt X, 0), true");
    assert_eq!(range["preconditions"], json!(["Y is non-negative", "Y is not poison"]));
    assert_eq!(range["missing"], "analysis");
    assert!(scratch.read(&file(range, "proof.ll")).contains("i8 noundef %y"));

    let example = &findings["examples"][0];
    assert_eq!(json!([findings["sites_without_rule"], example["places"][0]["function"]]), json!([1, "lanes"]));
    scratch.ok(&format!("uncast verify {}", file(example, "pair.ll")));

    let last = findings["findings"].as_array().unwrap().last().unwrap();
    assert_eq!(json!([last["pass"], last["siblings"].as_array().unwrap().len()]), json!(["GVN", 1]));
    assert!(
        last["title"].as_str().unwrap().contains("zext i32 %x0 to i64")
            && !scratch.path(&file(last, "fold.cpp")).exists()
    );
}

#[test]
fn a_missed_fold_of_floats_gets_a_rule_and_a_patch_that_fires() {
    let scratch = Scratch::new();
    let half = "%x = sitofp i32 %a to double\n%half = fmul double %x, 0.5\n%r = fptosi double %half to i32";
    let mut module = format!("define i32 @half(i32 %a) {{\n{half}\nret i32 %r\n}}\n");
    for ty in ["float", "double"] {
        let body = format!("%x = call {ty} @llvm.floor({ty} %a)\n%r = fptoui {ty} %x to i32");
        module += &format!("define i32 @floor_{ty}({ty} %a) {{\n{body}\nret i32 %r\n}}\n");
    }
    scratch.write("floats.ll", module);
    scratch.ends("uncast discover floats.ll -o out --check-patches", 0, "2 of 2 patches pass");
    scratch.ok("uncast prove out/discovered.rules");
    scratch.ok("for proof in out/findings/*/proof.ll; do uncast verify $proof || exit 1; done");
    let findings = scratch.json("out/findings.json");

    // A `float` would round the integer, so this one keeps its format.
    let half = finding(&findings, "fptosi (fmul (sitofp X), 0.5) --> sdiv X, 2");
    assert_eq!(json!([half["preconditions"][1], half["patch_check"]["fires"]]), json!(["(sitofp X) is double", 1]));

    let floor = finding(&findings, "fptoui (floor X) --> fptoui X");
    assert_eq!(
        json!([floor["rule"], floor["sites"], floor["patch_check"]["fires"]]),
        json!(["(fptoui 32 (floor ?x)) => (fptoui 32 ?x)", 2, 2])
    );
    let tests = scratch.read(&format!("out/findings/{}/test.ll", floor["id"].as_str().unwrap()));
    for case in ["half", "vec_splat", "multi_use_floor"] {
        assert!(tests.contains(&format!("@fptoui_floor_{case}(")), "{case}: {tests}");
    }
}

#[test]
fn a_missed_fold_through_memory_is_a_proved_example_also_by_way_of_shards() {
    let scratch = Scratch::new();
    let function = |name: &str, between: &str| {
        let loads =
            format!("%a = load i8, ptr %p\n{between}\n%q = getelementptr i8, ptr %p, i64 1\n%b = load i8, ptr %q");
        let join = "%x = zext i8 %a to i16\n%y = zext i8 %b to i16\n%high = shl i16 %x, 8\n%r = or i16 %high, %y";
        format!("define i16 @{name}(ptr %p, ptr %other) {{\n{loads}\n{join}\nret i16 %r\n}}\n")
    };
    scratch
        .write("bytes.ll", function("f", "") + &function("g", "") + &function("clobbered", "store i8 0, ptr %other"));
    scratch.ends("uncast discover bytes.ll -o out", 0, "1 missed folds have no rule");
    let example = &scratch.json("out/findings.json")["examples"][0];
    assert_eq!(example["sites"], 2);
    assert!(example["after"][1].as_str().unwrap().contains("@llvm.bswap.i16"), "{example:#}");
    scratch.ok("uncast verify out/findings/*/pair.ll");
    scratch.ends("opt-22 -S -O2 out/findings/*/test.ll | FileCheck-22 out/findings/*/test.ll", 1, "CHECK-NEXT");

    scratch.ok("uncast discover bytes.ll -o split --harvest-shard 1/1");
    scratch.ok("for i in 1 2; do uncast discover split/shards/*.harvest -o split --search-shard $i/2; done");
    scratch.ok("uncast discover split/shards/*.wins -o split && cmp split/findings.json out/findings.json");
}

/// The C++ reaches the compiler through a script that damages one fold in some way.
#[test]
fn the_check_fails_a_fold_that_is_wrong_or_does_not_compile() {
    let scratch = Scratch::new();
    let damage = "s/replaceInstUsesWith(I, SExt)/replaceInstUsesWith(I, Builder.CreateZExt(X, I.getType()))/";
    scratch
        .write("clang", format!("#!/bin/sh\nsed -e '{damage}' -e 's/CreateAdd/CreateOdd/' | exec clang-22 \"$@\"\n"));
    scratch.ends(
        "chmod +x clang; uncast discover tests/corpus -o out --check-patches --clang ./clang",
        0,
        "0 of 2 patches",
    );
    let page = scratch.read("out/index.html");
    assert!(page.contains("`verify` refutes the result") && page.contains("it does not compile"), "{page}");
}

#[test]
fn a_baseline_hides_what_is_known_and_a_second_run_resumes() {
    let scratch = Scratch::new();
    // Under another id, the old rule still covers its example.
    scratch.ok(r#"uncast discover tests/corpus/first.ll -o old; sed -i 's/"id": "/&0/' old/findings.json"#);
    scratch.ok("uncast discover tests/corpus -o new --baseline old");
    let new = summary(&scratch.json("new/findings.json"));
    assert!(new.len() == 2 && new.iter().all(|finding| finding[0] != BOTH_EXTENSIONS));
    scratch.ok(
        "mv new/findings.json first.json; touch -d 2001-01-01 new/work/*.json; rm $(ls new/work/status-* | head -1)",
    );
    scratch.ok("uncast discover tests/corpus -o new --baseline old; cmp first.json new/findings.json");
    assert_eq!(scratch.ok("find new/work -name '*.json' -newermt 2002-01-01 | wc -l").out.trim(), "1");
}

#[test]
fn shards_merge_in_any_order() {
    let scratch = Scratch::new();
    scratch.ok("uncast discover tests/corpus -o out; mv out/findings.json plain.json
                for part in 2 1; do uncast discover tests/corpus -o out --harvest-shard $part/2; done
                for part in 3 1 2; do uncast discover out/shards/{2,1}-of-2.harvest -o out --search-shard $part/3; done
                uncast discover out/shards/{2,3,1}-of-3.wins -o out; cmp plain.json out/findings.json");
    scratch.ends(
        "head -n -1 out/shards/1-of-2.harvest > cut.harvest; uncast discover cut.harvest -o out",
        2,
        "cut.harvest",
    );
}

#[test]
fn compile_commands_are_compiled_without_touching_the_build() {
    let scratch = Scratch::new();
    let entry = |file: &str| json!({ "directory": scratch.path(""), "file": file, "command": format!("ccache gcc -O0 -MD -o main.o -c '{file}'") });
    scratch.write("compile_commands.json", json!([entry("examples/build/main.c"), entry("gone.c")]).to_string());
    scratch.ends("uncast discover compile_commands.json -o out", 0, "1 inputs skipped");
    assert!(scratch.read("out/findings.json").contains("main.c:11:"));
    assert_eq!(scratch.ok("ls").out, "compile_commands.json\nexamples\nout\ntests\n");
}

#[test]
fn a_cargo_project_is_built_elsewhere_and_its_names_are_demangled() {
    let scratch = Scratch::new();
    scratch.ok("mkdir -p mix/src mix/.cargo");
    scratch.write("mix/Cargo.toml", "[package]\nname = 'mix'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n");
    scratch.write("mix/.cargo/config.toml", "build.rustflags = ['--cfg', 'mine']\n");
    let function = "#[cfg(mine)]\n#[inline(never)]\npub fn both(x: u8) -> i32 { x as i32 | x as i8 as i32 }\n";
    scratch.write("mix/src/lib.rs", function).write("mix/build.rs", "fn main() {}\n");
    scratch.ends("uncast discover mix/Cargo.toml -o out", 2, "--locked");
    let listing = "find mix -type f | sort | xargs cksum";
    let before = scratch.ok(&format!("(cd mix; cargo generate-lockfile --offline); {listing}")).out;
    scratch.ends("uncast discover mix/Cargo.toml -o out", 0, "1 findings from 1 sites");
    assert_eq!(scratch.ok(listing).out, before);
    assert_eq!(scratch.json("out/findings.json")["findings"][0]["programs"], json!(["mix/Cargo.toml#mix"]));
    scratch.ends("cat out/findings/*/report.md", 0, "- `mix::both` in `src/lib.rs:3:");
    assert!(scratch.read("out/index.html").contains("mix::both"));
}

/// Harvests one entry of a build in `build/`, checks that no file there changed, and returns the shard.
fn harvest_entry(scratch: &Scratch, file: &str, command: &str) -> String {
    let entry = json!([{ "directory": scratch.path("build"), "file": scratch.path(file), "command": command }]);
    scratch.write("commands.json", entry.to_string());
    let listing = "find build src -type f | sort | xargs cksum";
    let before = scratch.ok(listing).out;
    scratch.ok("rm -rf out; uncast discover commands.json -o out --harvest-shard 1/1");
    assert_eq!(scratch.ok(listing).out, before, "{command}");
    let shard = scratch.read("out/shards/1-of-1.harvest");
    assert!(shard.lines().count() > 1, "{command}: {shard}");
    shard
}

fn small_build() -> Scratch {
    let scratch = Scratch::new();
    scratch.ok("mkdir build src; echo mine | tee build/a.o build/a.d build/entry.json");
    scratch.write("src/a.c", "#include \"a.h\"\nint f(byte x, byte y) { return x + y; }\n");
    scratch.write("src/a.h", "typedef unsigned char byte;\n");
    scratch
}

#[test]
fn no_spelling_of_an_output_writes_into_the_build() {
    let scratch = small_build();
    scratch.write("build/flags.rsp", "-o a.o -MJ entry.json -MD -O0 -fconserve-stack");
    let absolute = scratch.path("build/a.d").display().to_string();
    for flags in [
        "@flags.rsp",
        "--output=a.o -ftime-trace -fsave-optimization-record --write-dependencies",
        "-o a.o --coverage -gsplit-dwarf -fstack-usage -save-stats --serialize-diagnostics a.d -fmodules",
        "-save-temps -flto=thin -fthin-link-bitcode=a.o -Wp,-MMD,a.d -Xclang -fixit",
        &format!("-Xclang -dependency-dot -Xclang {absolute} -ftime-report -mllvm -info-output-file={absolute}"),
    ] {
        assert!(harvest_entry(&scratch, "src/a.c", &format!("cc {flags} -c ../src/a.c")).contains("a.c:2:"));
    }
}

#[test]
fn commands_for_other_compilers_keep_their_meaning() {
    let scratch = small_build();
    let harvest = |command: &str| harvest_entry(&scratch, "src/a.c", command);
    assert!(harvest("gcc ../src/a.c -c -mllvm -openmp-opt-disable").contains(r#""function":"f""#));
    assert!(harvest("ccache /usr/bin/g++ -c ../src/a.c").contains(r#""function":"_Z1fhh""#));
    assert!(harvest("powerpc64-linux-gnu-gcc-12 -c ../src/a.c").contains(r#""layout":"E-"#));
    harvest(
        "musl-gcc -Werror -fno-tree-loop-im -mrecord-mcount -mtune=intel -fsanitize=bounds-strict -c -- ../src/a.c",
    );
}

#[test]
fn a_debug_build_with_a_precompiled_header_is_read() {
    let scratch = small_build();
    scratch.write("src/b.c", "int f(byte x, byte y) { return x + y; }\n");
    scratch.ok("cp src/a.h build; clang-22 -x c-header build/a.h -o build/a.h.pch");
    for flags in ["-include a.h", "-Xclang -include-pch -Xclang a.h.pch -Xclang -include -Xclang a.h"] {
        harvest_entry(&scratch, "src/b.c", &format!("clang -g -Winvalid-pch {flags} -c ../src/b.c"));
    }
}

#[test]
fn damaged_bitcode_is_listed_and_skipped() {
    let scratch = Scratch::new();
    // One flipped bit in this file's metadata gives LLVM 22's reader a segmentation fault.
    scratch.ok("mkdir in; cp tests/corpus/first.ll in; cp tests/corpus/crashes-the-reader.damaged in/bad.bc");
    scratch.ends("uncast discover in -o out --harvest-shard 1/1; head -1 out/shards/*", 0, r#"{"in/bad.bc":"#);
    assert!(scratch.read("out/shards/1-of-1.harvest").contains(r#""function":"wider""#));
}

#[test]
fn bad_arguments_are_refused_before_any_search() {
    let scratch = Scratch::new();
    scratch.ends("uncast discover tests/corpus -o out --opt ./nowhere", 2, "cannot run ./nowhere");
    scratch.ends("uncast discover tests/corpus -o out --baseline nowhere", 2, "cannot read the baseline");
    scratch.ends("uncast discover tests/corpus -o out --llvm-tests nowhere", 2, "cannot read LLVM's tests in nowhere");
    scratch.ends("mkdir empty; uncast discover tests/corpus -o out --llvm-tests empty", 2, "empty holds no .ll file");
    scratch.ends("uncast discover tests/corpus/broken.ll -o out", 2, "none of the inputs could be read");
}

#[test]
fn the_page_sorts_and_filters_and_shows_names_as_text() {
    let scratch = Scratch::new();
    scratch.ok("uncast discover tests/corpus -o out");
    let user = r#"<script>
        const ranks = () => [...document.querySelectorAll("tbody")].filter((row) => row.offsetHeight).map((row) => row.rows[0].cells[0].textContent).join("");
        const enter = (id, value) => { document.getElementById(id).value = value; document.getElementById(id).dispatchEvent(new Event("input")); return ranks(); };
        const click = (column) => { document.querySelectorAll("th button")[column].click(); return ranks(); };
        const seen = [ranks(), click(0), click(3), enter("status", "phase-order"), enter("status", ""), enter("text", "<IMG src")];
        document.title = ["seen", ...seen, document.images.length, document.querySelectorAll('#chart .bar').length].join(" ");
    </script>"#;
    scratch.write("page.html", scratch.read("out/index.html") + user);
    let offline = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let browser = format!(
        "chromium --headless {offline} --host-resolver-rules='MAP * ~NOTFOUND' $([ $UID != 0 ] || echo --no-sandbox)"
    );
    scratch.ends(
        &format!("{browser} --user-data-dir=profile --dump-dom page.html"),
        0,
        "<title>seen 123 321 132 3 132 1 0 3</title>",
    );
}

#[test]
fn enumerated_rules_mix_widths_and_are_proved() {
    let scratch = Scratch::new();
    scratch.ok("uncast enumerate --ops zext,trunc --size 2 --from-scratch -o all.rules; uncast enumerate --ops zext,trunc --size 2 -o new.rules");
    assert!(scratch.read("all.rules").contains("(zext ?w (zext ?v ?x)) => (zext ?w ?x)"));
    assert!(!scratch.read("new.rules").contains("(zext ?w (zext ?v ?x))"));
    scratch.ends("uncast prove all.rules", 0, "and 0 are not");
}

#[test]
fn enumerated_rules_that_llvm_lacks_are_marked() {
    let scratch = Scratch::new();
    let command = "uncast enumerate --ops zext,sext,or --from-scratch";
    scratch.ends(&format!("{command} -o all.rules"), 0, "of which LLVM lacks 1");
    assert!(scratch.read("all.rules").contains("(or (sext ?w ?x) (zext ?w ?x)) => (sext ?w ?x)) ; LLVM lacks this\n"));
    scratch.ok("uncast opt tests/corpus/first.ll --rules all.rules");
    let unmarked = scratch.ends(&format!("{command} --size 2 --opt ./nowhere"), 0, "warning: no rule is marked");
    assert!(unmarked.out.contains("=>"));
}
