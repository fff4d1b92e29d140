//! What the unit tests share.

use fastrand::Rng;

use crate::fragment::{Condition, Def, Fragment, Lane, Promise, Root, Value, ValueId};
pub use crate::sample::random_int;
use crate::term::{Flags, LaneCount, Op, Signature, Type};

/// A result width and operand widths from `widths` that suit `op`.
pub fn random_signature(rng: &mut Rng, op: Op, widths: &[u32]) -> (u32, Vec<u32>) {
    loop {
        let [a, b] = [(); 2].map(|()| widths[rng.usize(..widths.len())]);
        let (width, operands) = match op.signature() {
            Signature::Uniform => (a, vec![a; op.arity()]),
            Signature::Test => (1, vec![a; 2]),
            Signature::Select => (a, vec![1, a, a]),
            _ => (a, vec![b; op.arity()]),
        };
        if op.accepts(width, &operands) {
            return (width, operands);
        }
    }
}

/// How many cases a fuzzer tries: `make fuzz` raises it.
pub fn fuzz_cases() -> usize {
    std::env::var("UNCAST_FUZZ_CASES").map_or(3000, |count| count.parse().expect("a number"))
}

/// The seed of the first random module, so that a failure can be repeated and a long run can cover new ground.
pub fn first_fuzz_seed() -> u64 {
    std::env::var("UNCAST_FUZZ_SEED").map_or(0, |seed| seed.parse().expect("a number"))
}

/// `text` with a few words or characters removed, repeated, or replaced by others.
pub fn mutated(rng: &mut Rng, text: &str) -> String {
    const ODD: [&str; 14] =
        ["(", ")", "?", "$", "%", ";", "\n", "\"", "é", "0", "257", "-99999999999999999999", "i0", ":"];
    let all: Vec<&str> = text.split_inclusive([' ', '(', ')', '\n']).collect();
    let mut words = all.clone();
    for _ in 0..rng.usize(1..4).min(words.len() / 2) {
        let at = rng.usize(..words.len());
        match rng.u8(..6) {
            0 => _ = words.remove(at),
            1 => words.insert(at, ODD[rng.usize(..ODD.len())]),
            _ => {
                words[at] = rng
                    .choice(
                        all.iter().filter(|word| word.chars().last() == words[at].chars().last()).collect::<Vec<_>>(),
                    )
                    .map_or("", |word| word)
            }
        }
    }
    words.concat()
}

/// A well-typed fragment with few enough input bits to try them all: any operator and flag, odd widths,
/// vectors with poison lanes, other uses, ranges and conditions.
pub fn random_fragment(rng: &mut Rng) -> Fragment {
    const MAX_INPUT_BITS: u32 = 8;
    let widths = [1, rng.u32(2..=4), rng.u32(3..=7), *rng.choice(&[5, 8, 9, 16]).expect("not empty")];
    let (vector, mut values, mut bits) = (rng.u8(..6) == 0, Vec::<Value>::new(), 0);
    let count = if vector { LaneCount::Fixed(2) } else { LaneCount::Scalar };
    for _ in 0..rng.usize(2..=7) {
        let op = {
            // Casts and plain arithmetic come first among the operators, and most often here.
            let among = [3, 3, 16, 23, 23, Op::on_integers().len()][rng.usize(..6)];
            Op::on_integers()[rng.usize(..among)]
        };
        let (width, operands) = if op == Op::Bswap { (16, vec![16]) } else { random_signature(rng, op, &widths) };
        let mut args = Vec::new();
        for width in operands {
            let last = |wanted: &dyn Fn(&Value) -> bool, skipped| {
                (0..values.len()).rev().filter(|&at| wanted(&values[at]) && !values[at].is_constant()).nth(skipped)
            };
            let (same, any) = (
                last(&|value| value.width() == width, rng.usize(..3) / 2 + args.len()),
                last(&|_| true, rng.usize(..2)),
            );
            let value = match (rng.u8(..8), same, any) {
                (0..5, Some(at), _) => {
                    args.push(ValueId::new(at));
                    continue;
                }
                (0..2 | 5, ..) if bits + width <= MAX_INPUT_BITS => {
                    bits += width;
                    let (is_open, [low, high]) = (rng.u8(..4) > 0, [(); 2].map(|()| random_int(rng, width).word));
                    let promises = (rng.u8(..4) == 0).then_some(Promise::Range { low, high }).into_iter().collect();
                    Value {
                        promises,
                        ..Value::new(
                            Type::int(width, count),
                            Def::Input { may_be_undef: is_open, may_be_poison: is_open },
                        )
                    }
                }
                (0..5, _, Some(at)) if values[at].width() != width => {
                    let cast =
                        if values[at].width() > width { Op::Trunc } else { [Op::ZExt, Op::SExt][rng.usize(..2)] };
                    Value::instruction(cast, Flags::NONE, Type::int(width, count), &[ValueId::new(at)])
                }
                _ => {
                    let lanes = if vector && rng.bool() { 2 } else { 1 };
                    Value::constant(
                        Type::int(width, count),
                        (0..lanes).map(|_| {
                            if rng.u8(..24) == 0 { Lane::Poison } else { Lane::Int(random_int(rng, width).word) }
                        }),
                    )
                }
            };
            args.push(ValueId::new(values.len()));
            values.push(value);
        }
        let flags = op.allowed_flags() & Flags((rng.u8(..) & rng.u8(..)).into());
        let hints = crate::fragment::Hints { kept: rng.u8(..5) == 0, ..Default::default() };
        values.push(Value { hints, ..Value::instruction(op, flags, Type::int(width, count), &args) });
    }
    let root = ValueId::new(values.len() - 1);
    values[root.index()].hints.kept = false;
    let tests = (0..root.index()).filter(|&at| !vector && values[at].width() == 1 && values[at].inst().is_some());
    let mut conditions: Vec<_> = tests.map(|at| Condition { value: ValueId::new(at), holds: rng.bool() }).collect();
    conditions.retain(|_| rng.u8(..4) == 0);
    Fragment::new(values, vec![Root { value: root, conditions }])
}
