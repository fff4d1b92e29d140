//! The back end judges the rewrites of vectors outside loops.

use crate::support::Scratch;

const TRIPLE: &str = "target triple = \"x86_64-unknown-linux-gnu\"";

/// Narrowing the `select` saves no instruction here, and makes the back end pack three vectors for one.
const CLAMP: &str = r#"
define void @clamp(<32 x i32> %x, <32 x i32> %y, ptr %out) "target-cpu"="x86-64-v3" {
  %outside = icmp ugt <32 x i32> %x, splat (i32 255)
  %above = icmp sgt <32 x i32> %y, zeroinitializer
  %limit = sext <32 x i1> %above to <32 x i32>
  %wide = select <32 x i1> %outside, <32 x i32> %limit, <32 x i32> %x
  %bytes = trunc <32 x i32> %wide to <32 x i8>
  store <32 x i8> %bytes, ptr %out
  ret void
}"#;

const SUM: &str = r#"
define <16 x i8> @sum(<16 x i8> %a, <16 x i8> %b) "target-cpu"="x86-64-v3" {
  %x = zext <16 x i8> %a to <16 x i32>
  %y = zext <16 x i8> %b to <16 x i32>
  %wide = add <16 x i32> %x, %y
  %bytes = trunc <16 x i32> %wide to <16 x i8>
  ret <16 x i8> %bytes
}"#;

#[test]
fn only_a_rewrite_that_compiles_to_slower_code_is_refused() {
    let scratch = Scratch::new();
    let report = scratch.write("in.ll", [TRIPLE, CLAMP, SUM].concat()).ok("uncast opt --cost throughput in.ll");
    assert!(report.out.contains("%wide = select <32 x i1> %outside, <32 x i32>"), "{}", report.out);
    assert!(report.out.contains("%bytes = add <16 x i8> %a, %b"), "{}", report.out);
}

#[test]
fn the_compiler_hears_nothing_of_the_code_that_is_judged() {
    let scratch = Scratch::new();
    let run = "opt -load-pass-plugin=$PLUGIN -passes='uncast<cost=throughput>' -disable-output in.ll";
    scratch.write("in.ll", [TRIPLE, CLAMP, SUM].concat());
    assert_eq!(scratch.ok(&format!("{run} -pass-remarks-analysis=. -pass-remarks-missed=.")).err, "");
    let dumps = scratch.ok(&format!("{run} -print-after-all")).err;
    assert!(dumps.contains("IR Dump After uncast") && !dumps.contains("Machine code"), "{dumps}");
}

#[test]
fn a_long_block_is_compiled_for_one_rewrite_only_at_the_full_effort() {
    let stores = "store volatile i8 0, ptr null\n".repeat(40);
    let scratch = Scratch::new();
    scratch.write("in.ll", [TRIPLE, &SUM.replace("  ret", &format!("{stores}  ret"))].concat());
    let is_narrowed = |effort| scratch.ok(&format!("uncast opt --effort {effort} in.ll")).out.contains("add <16 x i8>");
    assert_eq!([is_narrowed("fast"), is_narrowed("full")], [false, true]);
}
