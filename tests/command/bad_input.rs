//! Bad input and a hostile machine end in a message and status 2, and lose nothing.

use crate::support::Scratch;

#[test]
fn a_bad_module_is_named_with_its_place_and_cause() {
    let scratch = Scratch::new();
    scratch.write("prose.ll", "\nDear reader").ends(
        "uncast opt prose.ll",
        2,
        "prose.ll:2:1: expected top-level entity",
    );
    scratch.write("old.ll", "define i8 @f(i8* %p) {\n  %x = load i8* %p\n  ret i8 %x\n}").ends(
        "uncast opt old.ll",
        2,
        "old.ll:2:",
    );
    let invalid = "define i8 @f() {\n  %a = add i8 %b, 1\n  %b = add i8 %a, 1\n  ret i8 %b\n}\n";
    let with_debug_info =
        format!("{invalid}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"Debug Info Version\", i32 3}}");
    for text in [invalid, &with_debug_info] {
        scratch.write("invalid.ll", text).ends(
            "uncast opt invalid.ll",
            2,
            "invalid IR in function @f: Instruction does not dominate",
        );
    }
    scratch.ends("uncast opt missing.ll", 2, "cannot read missing.ll");
    scratch.ends("uncast opt examples", 2, "cannot read examples");
}

#[test]
fn bitcode_that_is_cut_off_anywhere_is_refused() {
    let scratch = Scratch::new();
    scratch.ok("uncast opt examples/brightness.ll -o whole.bc");
    let bytes = std::fs::read(scratch.path("whole.bc")).unwrap();
    for length in (4..bytes.len() / 2).step_by(52) {
        scratch.write("cut.bc", &bytes[..length]).ends("uncast opt cut.bc", 2, "cut.bc");
    }
}

#[test]
fn newer_bitcode_is_refused_with_both_versions() {
    // The magic number, and an identification block whose one record spells the producer.
    let mut bits: Vec<bool> = Vec::new();
    let put = |bits: &mut Vec<bool>, value: usize, count: usize| bits.extend((0..count).map(|at| value >> at & 1 == 1));
    let mut body = Vec::new();
    let producer = "LLVM99.1.0";
    [(3, 5), (1, 6), (producer.len(), 6)].into_iter().for_each(|(value, count)| put(&mut body, value, count));
    producer.bytes().map(usize::from).for_each(|byte| put(&mut body, byte & 31 | 32 | byte >> 5 << 6, 12));
    body.resize((body.len() + 5).next_multiple_of(32), false);
    [(0xdec0_4342, 32), (1, 2), (13, 8), (5, 22), (body.len() / 32, 32)]
        .into_iter()
        .for_each(|(value, count)| put(&mut bits, value, count));
    let bytes: Vec<u8> =
        [bits, body].concat().chunks(8).map(|byte| (0..8).map(|at| u8::from(byte[at]) << at).sum()).collect();
    Scratch::new().write("new.bc", bytes).ends("uncast opt new.bc", 2, "from LLVM 99.1.0, and uncast reads LLVM 22");
}

#[test]
fn no_file_of_a_run_takes_the_place_of_another() {
    let scratch = Scratch::new();
    scratch.ok("cp examples/brightness.ll in.ll; cp examples/my.rules .; ln -s . here; uncast opt in.ll --cache cache");
    let sums = scratch.ok("cksum in.ll my.rules cache").out;
    for (options, roles) in [
        ("--report cache --cache here/cache", "the report and the cache"),
        ("--report new --cache here/new", "the report and the cache"),
        ("--report in.ll", "the report and the input"),
        ("--report -", "the output and the report"),
        ("-o cache --cache cache", "the output and the cache"),
        ("-o my.rules --rules my.rules", "the output and rules"),
    ] {
        scratch.ends(&format!("uncast opt in.ll {options}"), 2, &format!("cannot hold both {roles}"));
    }
    assert_eq!(scratch.ok("cksum in.ll my.rules cache").out, sums);
}

#[test]
fn a_private_output_is_private_while_it_is_written() {
    let scratch = Scratch::new();
    // The signal for too large a file ends the process in the middle of its write.
    scratch.ok("umask 022; touch out.ll; chmod 640 out.ll; (ulimit -c 0 -f 0; uncast opt examples/brightness.ll -o out.ll) || true");
    assert_eq!(scratch.ok("stat -c %a .tmp*").out, "600\n");
    assert_eq!(scratch.ok("uncast opt examples/brightness.ll -o out.ll; stat -c %a out.ll").out, "640\n");
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let scratch = Scratch::new();
    scratch.write("bad.ll", "not IR").write("out.ll", "precious").ends("uncast opt bad.ll -o out.ll", 2, "bad.ll");
    scratch.ends("uncast opt bad.ll -o bad.ll", 2, "bad.ll");
    scratch.ends("uncast opt examples/brightness.ll -o out.ll --report out.ll", 2, "cannot hold both");
    // A limit on the size of files stands in for a full disk.
    scratch.ends("trap '' XFSZ; ulimit -f 0; uncast opt examples/brightness.ll -o out.ll", 2, "cannot write out.ll");
    assert_eq!([scratch.read("bad.ll"), scratch.read("out.ll")], ["not IR", "precious"]);
    assert_eq!(scratch.ok("ls -A").out, "bad.ll\nexamples\nout.ll\ntests\n");
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    let scratch = Scratch::new();
    scratch.ends("uncast opt examples/brightness.ll -o /dev/full", 2, "No space left");
    scratch.ends("uncast opt examples/brightness.ll -o nowhere/out.ll", 2, "cannot write nowhere/out.ll");
}

#[test]
fn a_stream_that_is_redirected_to_a_log_is_continued() {
    let scratch = Scratch::new();
    scratch.ok("ln -s /dev/stdout link");
    for (name, stream) in
        [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/5", 5), ("/proc/self/fd/1", 1), ("link", 1)]
    {
        for (outputs, text) in [("-o", "uadd.sat"), ("-o out.ll --report", "format_version")] {
            let run = format!("uncast opt -q examples/brightness.ll {outputs} {name}");
            scratch.ok(&format!("echo first > log; {{ {run}; echo last >&{stream}; }} {stream}>> log"));
            let log = scratch.read("log");
            assert!(log.starts_with("first\n") && log.contains(text) && log.ends_with("last\n"), "{run}\n{log}");
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    scratch.write("large.ll", (0..9000).map(|index| format!("declare void @function{index}()\n")).collect::<String>());
    assert_eq!(scratch.ends("uncast opt large.ll | head -c 1", 2, "").err, "");
}

#[test]
fn ctrl_c_leaves_the_output_as_it_was() {
    let scratch = Scratch::new();
    // Opening the pipe returns once uncast is reading it.
    let script = "mkfifo in; set -m; uncast opt in -o out.ll & exec 3>in; kill -INT $!; wait $!";
    scratch.write("out.ll", "precious").ends(script, 130, "");
    assert_eq!(scratch.read("out.ll"), "precious");
}

#[test]
fn text_past_the_limits_is_refused_within_bounded_memory() {
    let scratch = Scratch::new();
    let doubling = (0..40).fold("?x".to_string(), |term, _| format!("(low-mask {term})"));
    let families = format!(
        "{}(r (add ?x 0) => ?x){}",
        (0..30).map(|level| format!("(for ($p{level} 1 2 3)")).collect::<String>(),
        ")".repeat(30)
    );
    for (text, cause) in [
        ("(abs ".repeat(1 << 20), "nested more than 100 deep"),
        (format!("(r {})", "?x ".repeat(1 << 20)), "longer than 65536 bytes"),
        (format!("(r (add ?x 0) => ?x if {doubling})"), "at most 256 terms"),
        (families, "at most 1000 rules"),
        ("(r (zext 257 ?x) => 0)".into(), "a width from 1 to 256"),
    ] {
        scratch.write("big.rules", text).ends("ulimit -v 4000000 -t 20; uncast prove big.rules", 2, cause);
    }
    let sums = (0..7)
        .fold("x:8".to_string(), |term, level| format!("(add {term} {})", term.replace('x', &format!("x{level}"))));
    scratch.write("wide", sums).ends("ulimit -v 4000000 -t 20; uncast simplify wide", 2, "at most 128");
}
