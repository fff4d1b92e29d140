//! Each operator's meaning against LLVM's constant folder, for all operands at small widths.

use std::collections::BTreeSet;
use std::process::Command;

use fastrand::Rng;

use super::Module;
use crate::fragment::{Fragment, Lane, Rewrite, Root, Value, ValueId};
use crate::sample::{Point, evaluate, random_float};
use crate::term::meaning::Outcome;
use crate::term::{Concrete, Flags, Format, Int, LaneCount, Op, Type, Word};
use crate::testing::{random_int, random_signature};
use crate::text::Printer;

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
    returned_lanes(functions).into_iter().map(|lanes| Some(lanes?[0])).collect()
}

fn all_lanes_folded(cases: &[Fragment]) -> Vec<Option<Vec<Lane>>> {
    let print = |(index, case): (usize, &Fragment)| {
        let (name, identity) = (format!("f{index}"), Rewrite::identity(case));
        Printer::new(case, &identity, &[]).function(&name, &identity.results, &mut BTreeSet::new())
    };
    let results = returned_lanes(&cases.iter().enumerate().map(print).collect::<String>());
    assert_eq!(results.len(), cases.len());
    results
}

fn returned_lanes(functions: &str) -> Vec<Option<Vec<Lane>>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, functions).unwrap();
    let output = Command::new("opt-22").args(["-S", "-passes=instsimplify"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let module = Module::parse("folded", &output.stdout).unwrap();
    module.functions().iter().map(|function| function.instructions().last()?.operands().next()?.lanes()).collect()
}

fn ours(case: &Fragment) -> Option<Word> {
    let run = evaluate(&case.values, &Point { lane: 0, inputs: Vec::new() });
    run.get(case.roots[0].value).filter(|_| run.reaches(case, &case.roots[0])).map(|number| number.word)
}

#[test]
fn values_and_poison_are_what_llvm_folds_to() {
    let plain = Op::on_integers().iter().filter(|&&op| op != Op::Freeze).map(|&op| (op, Flags::NONE));
    let edges = [Op::Abs, Op::Ctlz, Op::Cttz].map(|op| (op, Flags::EDGE_IS_POISON));
    let cases: Vec<Fragment> = plain.chain(edges).flat_map(|(op, flags)| cases(op, flags)).collect();
    let results = all_lanes_folded(&cases).into_iter().map(|lanes| Some(lanes?[0]));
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

/// An instruction on random constants of these types, as a fragment.
fn random_case(rng: &mut Rng, op: Op, ty: Type, operands: &[Type]) -> Fragment {
    let constant = |(at, &ty): (usize, &Type)| {
        let is_place = op.crosses_lanes() && at > 0 && at + 1 == operands.len();
        let lane = |_| match ty.is_float() {
            _ if op.crosses_lanes() && op != Op::Repack && rng.u8(..16) == 0 => Lane::Poison,
            _ if is_place => Lane::Int(Word::from(rng.usize(..2 * operands[0].lane_count()))),
            true => Lane::Int(Word::from(random_float(rng, Format::of(ty.width())))),
            false => Lane::Int(random_int(rng, ty.width()).word),
        };
        Value::constant(ty, (0..ty.lane_count()).map(lane))
    };
    let mut values: Vec<Value> = operands.iter().enumerate().map(constant).collect();
    let args: Vec<ValueId> = (0..values.len()).map(ValueId::new).collect();
    values.push(Value::instruction(op, Flags::NONE, ty, &args));
    assert!(values[args.len()].is_well_typed(&values), "{op:?}");
    Fragment::new(values, vec![Root { value: ValueId::new(args.len()), conditions: Vec::new() }])
}

#[test]
fn operators_on_floats_give_what_llvm_folds_to() {
    let mut rng = Rng::with_seed(1);
    let case = |&op: &Op| {
        let (width, widths) = random_signature(&mut rng, op, &[1, 8, 16, 25, 32, 64]);
        let gives_float = op.gives_float() || (op == Op::Bitcast && rng.bool());
        let typed = |(at, &width): (usize, &u32)| Type::scalar(width).reinterpreted(op.reads_float_at(at, gives_float));
        let operands: Vec<Type> = widths.iter().enumerate().map(typed).collect();
        random_case(&mut rng, op, Type::scalar(width).reinterpreted(gives_float), &operands)
    };
    let cases: Vec<Fragment> = Op::on_floats().iter().cycle().take(300 * Op::on_floats().len()).map(case).collect();
    let mut unfolded = 0;
    for (case, theirs) in cases.iter().zip(all_lanes_folded(&cases)) {
        let root = case.values.last().unwrap();
        let is_nan = |bits: Word| Format::of(root.width()).value(bits.to()).is_nan();
        let passes_over_nan = matches!(root.op(), Some(Op::MinNum | Op::MaxNum));
        let signals = |operand: &Value| {
            operand
                .splat()
                .is_some_and(|it| is_nan(it.word) && it.word.to::<u64>() & Format::of(it.width).quiet_bit() == 0)
        };
        match (ours(case), theirs.as_deref()) {
            // It leaves alone a root that would set `errno`, and the rounding of a NaN.
            (_, None) => unfolded += 1,
            (None, Some(theirs)) => assert_eq!(theirs, [Lane::Poison], "{case}"),
            (Some(ours), Some(&[Lane::Int(theirs)])) if root.chooses() && is_nan(theirs) => {
                assert!(is_nan(ours) || (passes_over_nan && case.values.iter().any(signals)), "{case}")
            }
            (Some(ours), Some(theirs)) => assert_eq!(theirs, [Lane::Int(ours)], "{case}"),
        }
    }
    assert!(20 * unfolded < cases.len(), "{unfolded} cases were not folded");
}

#[test]
fn operators_that_cross_lanes_give_what_llvm_folds_to() {
    let mut rng = Rng::with_seed(2);
    let vector = |width, count| Type::int(width, LaneCount::Fixed(count));
    let case = |&op: &Op| {
        let from = vector([1, 3, 8, 16][rng.usize(..4)], 1 << rng.u32(1..4));
        let (index, other_count) = (Type::scalar(32), 1 << rng.u32(..4));
        let (ty, operands) = match op {
            Op::Repack => {
                let other = match from.bits() as u32 {
                    bits if bits % other_count == 0 && LaneCount::Fixed(other_count) != from.lanes => {
                        vector(bits / other_count, other_count)
                    }
                    bits => Type::scalar(bits),
                };
                if rng.bool() { (other, vec![from]) } else { (from, vec![other]) }
            }
            Op::ExtractElement => (from.lane(), vec![from, index]),
            Op::InsertElement => (from, vec![from, from.lane(), index]),
            Op::ShuffleVector => (vector(from.width(), other_count), vec![from, from, vector(32, other_count)]),
            _ => (from.lane(), vec![from]),
        };
        random_case(&mut rng, op, ty, &operands)
    };
    let cases: Vec<Fragment> = Op::EVERY.iter().filter(|op| op.crosses_lanes()).cycle().take(1500).map(case).collect();
    let mut unfolded = 0;
    for (case, theirs) in cases.iter().zip(all_lanes_folded(&cases)) {
        let (root, Some(theirs)) = (case.values.last().unwrap(), theirs) else {
            unfolded += 1;
            continue;
        };
        for lane in 0..root.ty.lane_count() {
            let crossing = root.crossing(lane, |id| &case[id]).unwrap();
            let read = |(at, lane): (usize, usize)| Outcome {
                value: case.values[at].filled(lane),
                poison: Int::small((case.values[at].lane(lane) == Some(Lane::Poison)).into(), 1),
            };
            let ours = crossing.result(&mut Concrete, &crossing.sources().into_iter().map(read).collect::<Vec<_>>());
            let ours = if ours.poison.is_true() { Lane::Poison } else { Lane::Int(ours.value.word) };
            // For a poison lane of a mask the folder gives undef, which refines it.
            let theirs = Some(theirs[lane % theirs.len()]).filter(|&it| it != Lane::Undef).unwrap_or(Lane::Poison);
            // And it puts a zero among zeros without a look at the index.
            let is_refined =
                ours == Lane::Poison && root.op() == Some(Op::InsertElement) && theirs == Lane::Int(Word::ZERO);
            assert!(theirs == ours || is_refined, "lane {lane} of {case} is {ours:?}, and folds to {theirs:?}");
        }
    }
    assert!(5 * unfolded < cases.len(), "{unfolded} cases were not folded");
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
    promises.extend(
        Op::on_integers().iter().filter(|op| op.is_comparison()).map(|&op| (op, Flags::SAMESIGN, same_sign.into())),
    );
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
