//! Soundness: whatever values the operands take within their facts, the result is within its own.

use fastrand::Rng;

use super::{Facts, FactsIn, narrow_operands, transfer};
use crate::sample::random_float;
use crate::term::{Concrete, Format, Int, Op, Word, meaning};
use crate::testing::{random_int, random_signature};

/// Random facts that `value` satisfies.
fn around(rng: &mut Rng, value: Int) -> Facts {
    let Int { word, width } = value;
    let mut facts = Facts::any(width);
    for _ in 0..rng.usize(..4) {
        let [x, y] = [(); 2].map(|()| random_int(rng, width).word);
        facts = facts.meet(&match rng.u8(..4) {
            0 => Facts::bits(width, !word & x, word & x),
            1 => Facts::range(width, word.wrapping_sub(x >> 1), word.wrapping_add(y >> 1)),
            2 => Facts::exactly(value).join(&Facts::exactly(Int::new(x, width))),
            _ => Facts::exactly(value),
        });
    }
    assert!(facts.contains(word), "{value} is outside {facts:?}");
    facts
}

fn for_random_instructions(check: impl Fn(&mut Rng, Op, Int, &[Int], &[&Facts])) {
    let mut rng = Rng::with_seed(1);
    for _ in 0..4000 {
        for &op in Op::on_integers().iter().chain(Op::on_floats()) {
            let (width, widths) = random_signature(&mut rng, op, &[1, 2, 3, 4, 5, 8, 16, 33, 64, 128, 256]);
            let value = |&width: &u32| match op.reads_float() {
                true => Int::small(random_float(&mut rng, Format::of(width)) as i64, width),
                false => random_int(&mut rng, width),
            };
            let values: Vec<Int> = widths.iter().map(value).collect();
            let facts: Vec<Facts> = values.iter().map(|&value| around(&mut rng, value)).collect();
            let result = meaning::value(&mut Concrete, op, width, &values);
            check(&mut rng, op, result, &values, &facts.iter().collect::<Vec<_>>());
        }
    }
}

fn for_random_results(holds: impl Fn(&Facts, Int) -> bool) {
    for_random_instructions(|_, op, result, values, args| {
        let facts = transfer(op, result.width, args);
        assert!(holds(&facts, result), "{op:?} {values:?} is {result}, outside {facts:?} from {args:?}");
    });
}

#[test]
fn known_bits_hold() {
    for_random_results(|facts, n| n.word & facts.zeros == Word::ZERO && n.word & facts.ones == facts.ones);
}

#[test]
fn unsigned_ranges_hold() {
    for_random_results(|facts, n| facts.umin <= n.word && n.word <= facts.umax);
}

#[test]
fn signed_ranges_hold() {
    let ordered = |a, b| meaning::value(&mut Concrete, Op::Sle, 1, &[a, b]).is_true();
    for_random_results(|facts, n| ordered(facts.smin(), n) && ordered(n, facts.smax()));
}

#[test]
fn sign_bits_hold() {
    for_random_results(|facts, n| Int::new(n.word, facts.signed_bits()).extended() == n.extended());
}

#[test]
fn narrowed_operands_keep_their_values() {
    for_random_instructions(|rng, op, result, values, args| {
        let known = around(rng, result).meet(&transfer(op, result.width, args));
        for (facts, value) in narrow_operands(op, &known, args).iter().zip(values) {
            assert!(facts.contains(value.word), "{op:?} {values:?} within {known:?}: {value} is outside {facts:?}");
        }
    });
}

#[test]
fn machine_words_give_the_same_facts_as_wide_ones() {
    for_random_instructions(|rng, op, result, values, args| {
        if values.iter().chain([&result]).any(|value| value.width > u64::BITS) {
            return;
        }
        let narrow: Vec<FactsIn<u64>> = args.iter().map(|facts| facts.convert()).collect();
        let (narrow, known): (Vec<_>, _) = (narrow.iter().collect(), around(rng, result));
        assert_eq!(transfer(op, result.width, &narrow).convert(), transfer(op, result.width, args), "{op:?} {args:?}");
        let operands: Vec<Facts> =
            narrow_operands(op, &known.convert(), &narrow).iter().map(FactsIn::convert).collect();
        assert_eq!(operands, narrow_operands(op, &known, args).to_vec(), "{op:?} {args:?} within {known:?}");
    });
}

#[test]
fn sum_of_two_bytes_needs_nine_bits() {
    let byte = transfer(Op::ZExt, 32, &[&Facts::any(8)]);
    let (sum, difference) = (transfer(Op::Add, 32, &[&byte, &byte]), transfer(Op::Sub, 32, &[&byte, &byte]));
    assert_eq!((sum.umax, sum.unsigned_bits()), (Word::from(510), 9));
    assert_eq!((difference.smin(), difference.signed_bits()), (Int::small(-255, 32), 9));
}
