//! Each operator's meaning against LLVM's constant folder, for all operands at small widths.

use std::collections::BTreeSet;
use std::process::Command;

use super::Module;
use crate::fragment::{Fragment, Lane, Point, Printer, Rewrite, Root, Value, ValueId, evaluate};
use crate::term::{Flags, Op, Word};

/// An instruction on constants, as a fragment.
fn cases(op: Op, flags: Flags) -> Vec<Fragment> {
    let mut all = Vec::new();
    for (width, from) in [1, 2, 3, 16].into_iter().flat_map(|width| [1, 2, 3, 16].map(|from| (width, from))) {
        let widths: Vec<u32> = (0..op.arity()).map(|at| if op == Op::Select && at == 0 { 1 } else { from }).collect();
        if !op.accepts(width, &widths) || (from == 16 && op.arity() > 1) {
            continue;
        }
        let mut operands = vec![Vec::new()];
        for width in widths {
            let lanes = (0..1u32 << width)
                .step_by(1 + (1 << width) / 61)
                .map(|number| Lane::Int(Word::from(number)))
                .chain([Lane::Poison]);
            let longer = |lane| {
                operands.iter().map(move |earlier: &Vec<Value>| {
                    [&earlier[..], &[Value::constant(crate::term::Type::scalar(width), [lane])]].concat()
                })
            };
            operands = lanes.flat_map(longer).collect();
        }
        for mut values in operands {
            let args: Vec<ValueId> = (0..values.len()).map(ValueId::new).collect();
            values.push(Value::instruction(op, flags, crate::term::Type::scalar(width), &args));
            all.push(Fragment::new(values, vec![Root { value: ValueId::new(args.len()), conditions: Vec::new() }]));
        }
    }
    all
}

/// What each function returns once LLVM has folded it. `None` if that is no constant.
fn folded(functions: &str) -> Vec<Option<Lane>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, functions).unwrap();
    let output = Command::new("opt-22").args(["-S", "-passes=instsimplify"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let module = Module::parse("folded", &output.stdout).unwrap();
    module
        .functions()
        .iter()
        .map(|function| Some(function.instructions().last()?.operands().next()?.lanes()?[0]))
        .collect()
}

fn ours(case: &Fragment) -> Option<Word> {
    let run = evaluate(&case.values, &Point { lane: 0, inputs: Vec::new() });
    run.get(case.roots[0].value).filter(|_| run.reaches(case, &case.roots[0])).map(|number| number.word)
}

#[test]
fn values_and_poison_are_what_llvm_folds_to() {
    let plain = Op::ALL.iter().filter(|&&op| op != Op::Freeze).map(|&op| (op, Flags::NONE));
    let edges = [Op::Abs, Op::Ctlz, Op::Cttz].map(|op| (op, Flags::EDGE_IS_POISON));
    let cases: Vec<Fragment> = plain.chain(edges).flat_map(|(op, flags)| cases(op, flags)).collect();
    let print = |(index, case): (usize, &Fragment)| {
        Printer::new(case, &Rewrite::identity(case), &[]).function(
            &format!("f{index}"),
            &[case.roots[0].value],
            &mut BTreeSet::new(),
        )
    };
    let results = folded(&cases.iter().enumerate().map(print).collect::<String>());
    assert_eq!(results.len(), cases.len());
    for (case, theirs) in cases.iter().zip(results) {
        let has_poison_operand = case.values.iter().any(|value| value.lane(0) == Some(Lane::Poison));
        match ours(case) {
            Some(word) => assert_eq!(theirs, Some(Lane::Int(word)), "{case}"),
            // The folder may refine poison to anything, and does so for some intrinsics.
            None if has_poison_operand && case.values.last().unwrap().op() >= Some(Op::Select) => {}
            // It also takes a one-bit divisor to be 1, since anything else is undefined.
            None if case.values[0].width() == 1 && case.values.last().unwrap().op().is_some_and(Op::is_division) => {}
            None => assert!(matches!(theirs, Some(Lane::Poison | Lane::Undef)), "{case} is {theirs:?}"),
        }
    }
}

/// The folder ignores flags, so each one's promise is spelled out in IR, in `%kept`, and folded.
#[test]
fn flags_make_poison_exactly_where_their_promise_is_broken() {
    let wide = |op: &str, ext: &str| {
        format!(
            "%x = {ext} T A to i64\n%y = {ext} T B to i64\n%exact = {op} i64 %x, %y\n%low = {op} T A, B\n%back = {ext} T %low to i64\n%kept = icmp eq i64 %exact, %back"
        )
    };
    let undone = |op: &str, inverse: &str| {
        format!("%there = {op} T A, B\n%back = {inverse} T %there, B\n%kept = icmp eq T %back, A")
    };
    let cut = |ext: &str| format!("%low = trunc T A to R\n%back = {ext} R %low to T\n%kept = icmp eq T %back, A");
    let mut promises = vec![
        (Op::Shl, Flags::NUW, undone("shl", "lshr")),
        (Op::Shl, Flags::NSW, undone("shl", "ashr")),
        (Op::LShr, Flags::EXACT, undone("lshr", "shl")),
        (Op::AShr, Flags::EXACT, undone("ashr", "shl")),
        (Op::UDiv, Flags::EXACT, undone("udiv", "mul")),
        (Op::SDiv, Flags::EXACT, undone("sdiv", "mul")),
        (Op::Trunc, Flags::NUW, cut("zext")),
        (Op::Trunc, Flags::NSW, cut("sext")),
        (Op::ZExt, Flags::NNEG, "%kept = icmp sge T A, 0".into()),
        (Op::Or, Flags::DISJOINT, "%both = and T A, B\n%kept = icmp eq T %both, 0".into()),
    ];
    for (flag, ext) in [(Flags::NUW, "zext"), (Flags::NSW, "sext")] {
        promises.extend([Op::Add, Op::Sub, Op::Mul].map(|op| (op, flag, wide(op.name(), ext))));
    }
    let same_sign = "%x = icmp slt T A, 0\n%y = icmp slt T B, 0\n%kept = icmp eq i1 %x, %y";
    promises.extend(Op::ALL.iter().filter(|op| op.is_comparison()).map(|&op| (op, Flags::SAMESIGN, same_sign.into())));
    for (op, flag, promise) in promises {
        let flagged = cases(op, flag).into_iter().zip(cases(op, Flags::NONE));
        let cases: Vec<Fragment> = flagged.filter(|(_, plain)| ours(plain).is_some()).map(|(case, _)| case).collect();
        let print = |(index, case): (usize, &Fragment)| {
            let [a, b] = [0, op.arity() - 1].map(|at| case.values[at].filled(0));
            let body = promise
                .replace('T', &format!("i{}", a.width))
                .replace('R', &format!("i{}", case.values[op.arity()].width()));
            format!(
                "define i1 @f{index}() {{\n{}\nret i1 %kept\n}}\n",
                body.replace('A', &a.to_string()).replace('B', &b.to_string())
            )
        };
        for (case, kept) in cases.iter().zip(folded(&cases.iter().enumerate().map(print).collect::<String>())) {
            assert_eq!(kept, Some(Lane::Int(Word::from(ours(case).is_some()))), "{case}");
        }
    }
}
