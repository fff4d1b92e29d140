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
    scratch.ends("uncast opt tests/corpus/nested/second.ll --rules out/discovered.rules", 0, " 2 proved");

    // The test for a patch fails with today's compiler, and passes with one that has the fold.
    let test = format!("out/findings/{}/test.ll", top["id"].as_str().unwrap());
    let check = format!("opt-22 -S -passes='instcombine<no-verify-fixpoint>' | FileCheck-22 {test}");
    scratch.ends(&format!("cat {test} | {check}"), 1, "CHECK-NEXT");
    // Like a patch, this stand-in pays no heed to the old flags.
    let only = ["fold", "flags", "other_uses", "vector"].map(|name| format!("--only-function {name}")).join(" ");
    scratch.ok(&format!("sed -E 's/ (nneg|disjoint)//' {test} | uncast opt - {only} | {check}"));
    assert!(["@flags", "@other_uses", "@vector", "@negative"].iter().all(|case| scratch.read(&test).contains(case)));
}

#[test]
fn a_baseline_hides_what_is_known_and_a_second_run_resumes() {
    let scratch = Scratch::new();
    scratch.ok("uncast discover tests/corpus/first.ll -o old; uncast discover tests/corpus -o new --baseline old");
    let new = summary(&scratch.json("new/findings.json"));
    assert!(new.len() == 2 && new.iter().all(|finding| finding[0] != BOTH_EXTENSIONS));
    scratch
        .ok("mv new/findings.json first.json; touch -d 2001-01-01 new/work/*.json; rm $(ls new/work/rule-* | head -1)");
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
