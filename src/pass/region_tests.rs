//! The proof of a region, held against an evaluator of its own: rewrites are damaged at random, and whatever is still
//! proved must compute what the region does.

use std::fmt::Write;

use fastrand::Rng;

use super::outline::{cut, outline};
use crate::bridge::lift_region;
use crate::fragment::{Access, Def, Fragment, Lane, Rewrite, Value, ValueId};
use crate::lanes;
use crate::llvm::{Analyses, Module};
use crate::optimize::{Effort, Optimizer};
use crate::sample::{Point, evaluate};
use crate::smt::{Verdict, prove_region};
use crate::target::{Measure, Target};
use crate::term::{Flags, Op, Type, Word};

/// Each computes `%r#` from the bytes `%a#` and `%b#`, where `#` is the lane and `@` the one before. It is stored if it
/// is a byte, and otherwise the last is returned.
const KERNELS: [&str; 4] = [
    "%p# = mul i32 %ua#, 3\n%d# = sub i32 %p#, %ub#\n%h# = ashr i32 %d#, 1
     %l# = call i32 @llvm.smax.i32(i32 %h#, i32 0)\n%c# = call i32 @llvm.smin.i32(i32 %l#, i32 255)
     %r# = trunc i32 %c# to i8",
    "%s# = add i32 %ua#, %ub#\n%t# = add i32 %s#, 1\n%h# = lshr i32 %t#, 1\n%r# = trunc i32 %h# to i8",
    "%sb# = sext i8 %b# to i32\n%n# = and i32 %ua#, 15\n%p# = mul i32 %n#, %sb#\n%r# = add i32 %r@, %p#",
    "%d# = sub i32 %ua#, %ub#\n%p# = call i32 @llvm.abs.i32(i32 %d#, i1 0)\n%r# = add i32 %r@, %p#",
];
const LANES: usize = 16;
const MUTATIONS: usize = 40;
const RUNS: usize = 30;

fn region(kernel: &str, triple: &str, attributes: &str) -> Fragment {
    let mut text = format!("target triple = \"{triple}\"\ndefine i32 @f(ptr %a, ptr %b, ptr noalias %out) #0 {{\n");
    let is_stored = kernel.ends_with("i8");
    for lane in 0..LANES {
        for name in ["a", "b"] {
            writeln!(text, "%{name}.{lane} = getelementptr i8, ptr %{name}, i64 {lane}").unwrap();
            writeln!(text, "%{name}{lane} = load i8, ptr %{name}.{lane}").unwrap();
            writeln!(text, "%u{name}{lane} = zext i8 %{name}{lane} to i32").unwrap();
        }
        let before = lane.checked_sub(1).map_or("0".into(), |before| format!("%r{before}"));
        writeln!(text, "{}", kernel.replace("%r@", &before).replace('#', &lane.to_string())).unwrap();
        if is_stored {
            writeln!(text, "%out{lane} = getelementptr i8, ptr %out, i64 {lane}").unwrap();
            writeln!(text, "store i8 %r{lane}, ptr %out{lane}").unwrap();
        }
    }
    let result = if is_stored { "0".into() } else { format!("%r{}", LANES - 1) };
    write!(text, "ret i32 {result}\n}}\nattributes #0 = {{ {attributes} }}").unwrap();
    let module = Module::parse("test", text.as_bytes()).unwrap();
    let (function, target) = (module.functions()[0], Target::new(triple, Measure::Throughput));
    let (analyses, unit) = (Analyses::new(function), target.vector_unit(target.processor(function)).unwrap());
    let (mut stretches, mut sums) = cut(&analyses, function.blocks().next().unwrap());
    let site = lift_region(&analyses, outline(stretches.remove(0), &mut sums).unwrap(), &unit).unwrap();
    Fragment::clone(site.fragment())
}

/// Each kernel for each architecture, with the code that is proposed for it.
fn pairs() -> impl Iterator<Item = (Fragment, Rewrite)> {
    let targets = [("x86_64", r#""target-cpu"="x86-64-v2""#), ("aarch64", r#""target-features"="+neon""#)];
    targets.into_iter().flat_map(|(triple, attributes)| {
        KERNELS.into_iter().map(move |kernel| {
            let fragment = region(kernel, triple, attributes);
            let rewrite = Optimizer::new(Effort::Fast).propose(&fragment).rewrites.remove(0);
            (fragment, rewrite)
        })
    })
}

fn verdict(fragment: &Fragment, rewrite: &Rewrite) -> Verdict {
    prove_region(fragment, rewrite, &lanes::intrinsic, Optimizer::new(Effort::Fast).tuning.regions.proof)
}

fn to_bytes(lanes: &[u64], width: u32) -> Vec<u8> {
    lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(width as usize / 8)).collect()
}

fn from_bytes(bytes: &[u8], width: u32) -> Vec<u64> {
    bytes.chunks(width as usize / 8).map(|lane| lane.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte))).collect()
}

/// The intrinsics that the kernels get, on 128 bits, as the processors' manuals describe them.
fn call(name: &str, a: &[u64], b: &[u64]) -> Vec<u64> {
    let ([byte, short], pairs) = ([|it| it as i8 as i64, |it| it as i16 as i64], a.iter().zip(b));
    let sums = |terms: Vec<i64>, group| terms.chunks(group).map(|it| it.iter().sum()).collect::<Vec<i64>>();
    let numbers: Vec<i64> = match name.split_once("llvm.x86.").map_or(name, |it| it.1) {
        "sse2.pavg.b" | "sse2.pavg.w" => pairs.map(|(a, b)| (a + b).div_ceil(2) as i64).collect(),
        "sse2.packuswb.128" => a.iter().chain(b).map(|&it| short(it).clamp(0, 255)).collect(),
        "sse2.psad.bw" => sums(pairs.map(|(a, &b)| a.abs_diff(b) as i64).collect(), 8),
        "sse2.pmadd.wd" => sums(pairs.map(|(&a, &b)| short(a) * short(b)).collect(), 2),
        "ssse3.pmadd.ub.sw.128" => {
            let exact = sums(pairs.map(|(&a, &b)| a as i64 * byte(b)).collect(), 2);
            exact.into_iter().map(|sum| sum.clamp(-32768, 32767)).collect()
        }
        _ if name.contains("uaddlp") => sums(a.iter().map(|&it| it as i64).collect(), 2),
        _ if name.contains("saddlp.v4i32") => sums(a.iter().map(|&it| short(it)).collect(), 2),
        _ => panic!("{name} needs a description here"),
    };
    numbers.into_iter().map(|number| number as u64).collect()
}

fn lane_of(value: &Value, operands: &[(Type, u64)]) -> u64 {
    let constant = |&(ty, number): &(Type, u64)| Value::constant(ty.lane(), [Lane::Int(Word::from(number))]);
    let (mut values, last): (Vec<Value>, _) = (operands.iter().map(constant).collect(), ValueId::new(operands.len()));
    let args: Vec<ValueId> = (0..operands.len()).map(ValueId::new).collect();
    values.push(Value::instruction(value.op().unwrap(), Flags::NONE, value.ty.lane(), &args));
    evaluate(&values, &Point { lane: 0, inputs: Vec::new() }).total(last).word.as_limbs()[0]
}

/// The lanes of all values, old and new, if the windows hold these bytes.
fn run(fragment: &Fragment, rewrite: &Rewrite, windows: &[Vec<u8>]) -> Vec<Vec<u64>> {
    let (old, new) = (fragment.region.as_ref().unwrap(), rewrite.region.as_ref().unwrap());
    let mut all: Vec<Vec<u64>> = Vec::new();
    for (index, value) in fragment.values.iter().chain(&rewrite.values).enumerate() {
        let (id, width, each) = (ValueId::new(index), value.width(), 0..value.ty.lane_count());
        let ids = rewrite.reads(fragment, id);
        let (args, ty): (Vec<&Vec<u64>>, _) =
            (ids.iter().map(|id| &all[id.index()]).collect(), |at: usize| rewrite.get(fragment, ids[at]).ty);
        let lanes: Vec<u64> = match value.op() {
            None if let Some(load) = old.memory.load(id).or(new.memory.load(id)) => {
                from_bytes(&windows[load.window as usize][load.offset as usize..][..value.ty.bytes() as usize], width)
            }
            None if let Some(own) = new.call(id) => call(&own.name, args[0], args[args.len() - 1]),
            None => each.map(|lane| value.filled(lane).word.as_limbs()[0]).collect(),
            Some(Op::Repack) => from_bytes(&to_bytes(args[0], ty(0).width()), width),
            Some(Op::ShuffleVector) => {
                args[2].iter().map(|&at| *args[0].iter().chain(args[1]).nth(at as usize).unwrap()).collect()
            }
            Some(Op::ExtractElement) => vec![args[0][args[1][0] as usize]],
            Some(Op::InsertElement) => {
                each.map(|lane| if lane == args[2][0] as usize { args[1][0] } else { args[0][lane] }).collect()
            }
            Some(Op::ReduceAdd) => vec![args[0].iter().fold(0, |sum, &it| it.wrapping_add(sum))],
            Some(_) => {
                let operands = |lane: usize| (0..ids.len()).map(|at| (ty(at), args[at][lane])).collect::<Vec<_>>();
                each.map(|lane| lane_of(value, &operands(lane))).collect()
            }
        };
        all.push(lanes.into_iter().map(|lane| lane << (64 - width) >> (64 - width)).collect());
    }
    all
}

fn agree(fragment: &Fragment, rewrite: &Rewrite, rng: &mut Rng) -> bool {
    let mut byte = || if rng.bool() { rng.u8(..) } else { rng.choice([0, 1, 127, 128, 255]).unwrap() };
    let all = run(fragment, rewrite, &[0, 1].map(|_| (0..LANES).map(|_| byte()).collect()));
    let stored = |stores: &[Access]| {
        let mut bytes = [0; LANES];
        for store in stores {
            let own = to_bytes(&all[store.value.index()], rewrite.get(fragment, store.value).width());
            bytes[store.offset as usize..][..own.len()].copy_from_slice(&own);
        }
        bytes
    };
    fragment.root_values().zip(&rewrite.results).all(|(old, new)| all[old.index()] == all[new.index()])
        && stored(&fragment.region.as_ref().unwrap().memory.stores)
            == stored(&rewrite.region.as_ref().unwrap().memory.stores)
}

fn damage(rewrite: &mut Rewrite, first: usize, rng: &mut Rng) {
    let at = rng.usize(..rewrite.values.len());
    let (value, region) = (&mut rewrite.values[at], rewrite.region.as_mut().unwrap());
    match &mut value.def {
        Def::Constant(_) => {
            let mut lanes: Vec<Word> = (0..value.ty.lane_count()).map(|lane| value.filled(lane).word).collect();
            lanes[rng.usize(..value.ty.lane_count())] ^= Word::from(1u64 << rng.u32(..value.width().min(5)));
            *value = Value::constant(value.ty, lanes.into_iter().map(Lane::Int));
        }
        Def::Inst(inst) if rng.bool() => inst.args[0] = ValueId::new(first + rng.usize(..at.max(1))),
        Def::Inst(inst) if inst.op.is_cast() => inst.op = if inst.op == Op::ZExt { Op::SExt } else { Op::ZExt },
        Def::Inst(inst) => inst.op = rng.choice([Op::Add, Op::Sub, Op::Or, Op::LShr, Op::UMax]).unwrap(),
        Def::Input { .. } => {
            let id = ValueId::new(first + at);
            region.calls.iter_mut().filter(|call| call.value == id).for_each(|call| call.args.reverse());
            region.memory.loads.iter_mut().filter(|load| load.value == id).for_each(|load| load.window ^= 1);
        }
    }
}

#[test]
fn a_damaged_rewrite_is_proved_only_if_it_still_computes_the_same() {
    let (mut rng, mut proved, mut refused) = (Rng::with_seed(1), 0, 0);
    for (fragment, rewrite) in pairs() {
        assert!(matches!(verdict(&fragment, &rewrite), Verdict::Valid(_)) && agree(&fragment, &rewrite, &mut rng));
        for _ in 0..MUTATIONS {
            let mut damaged = rewrite.clone();
            damage(&mut damaged, fragment.values.len(), &mut rng);
            if let Verdict::Valid(_) = verdict(&fragment, &damaged) {
                assert!((0..RUNS).all(|_| agree(&fragment, &damaged, &mut rng)), "{damaged:#?}");
                proved += 1;
            } else {
                refused += 1;
            }
        }
    }
    assert!(proved > 0 && refused > proved, "{proved} proved, {refused} refused");
}

#[test]
fn new_code_keeps_to_the_old_bytes_and_makes_no_poison() {
    let (fragment, rewrite) = pairs().next().unwrap();
    let faults: [fn(&mut Rewrite); 6] = [
        |it| it.region.as_mut().unwrap().memory.loads[0].offset += 1,
        |it| it.region.as_mut().unwrap().memory.loads[0].window = 2,
        |it| it.region.as_mut().unwrap().memory.stores[0].offset += 1,
        |it| it.region.as_mut().unwrap().memory.stores.clear(),
        |it| it.region.as_mut().unwrap().calls[0].name = "llvm.x86.sse2.unheard.of".into(),
        |it| {
            let arithmetic = it.values.iter_mut().find(|value| matches!(value.op(), Some(Op::Sub | Op::AShr)));
            let Def::Inst(inst) = &mut arithmetic.unwrap().def else { unreachable!() };
            inst.flags = if inst.op == Op::Sub { Flags::NSW } else { Flags::EXACT };
        },
    ];
    assert!(rewrite.fits(&fragment));
    for (index, fault) in faults.into_iter().enumerate() {
        let mut faulty = rewrite.clone();
        fault(&mut faulty);
        assert!(matches!(verdict(&fragment, &faulty), Verdict::Unknown), "fault {index}");
    }
}
