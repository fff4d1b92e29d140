use super::estimate::Code;
use super::layout::{every_other, interleaving};
use super::*;
use crate::smt::Budget;
use crate::term::Op;

const BYTES: Shape = Shape { lanes: 32, width: 8 };

/// Builds code on two vectors of 32 bytes.
fn program(region: &Region, build: impl FnOnce(&mut Code, [Id; 2]) -> Id) -> Program {
    let mut code = Code::new(region, 128);
    let inputs = [0, 1].map(|index| code.line(BYTES, Def::Input(index), &[]));
    let result = build(&mut code, inputs);
    code.finish(&[result])
}

fn region(is_big_endian: bool, build: impl FnOnce(&mut Code, [Id; 2]) -> Id) -> Region {
    let inputs = vec![Input { shape: BYTES, is_invariant: false, is_well_defined: false }; 2];
    let empty = Region { inputs, program: Program::default(), is_big_endian };
    Region { program: program(&empty, build), ..empty }
}

fn verdict(region: &Region, program: &Program) -> &'static str {
    match prove(region, program, Budget::units(1_000_000)) {
        Ok(_) => "valid",
        Err(Failure::Refuted) => "invalid",
        Err(Failure::Unknown) => "unknown",
    }
}

fn extended_bytes(code: &mut Code, bytes: Id, parity: u32) -> Id {
    let half = code.shuffle(&[bytes], &every_other(16, parity, 1));
    code.resize(half, 16, false)
}

fn high_bytes(code: &mut Code, [bytes, _]: [Id; 2]) -> Id {
    let wide = code.bitcast(bytes, 16);
    code.with_constant(Op::LShr, wide, 8)
}

#[test]
fn the_byte_order_says_which_lane_is_the_high_one() {
    let verdicts = [(false, 0), (false, 1), (true, 0), (true, 1)].map(|(is_big_endian, parity)| {
        let region = region(is_big_endian, |code, [bytes, _]| extended_bytes(code, bytes, parity));
        verdict(&region, &program(&region, high_bytes))
    });
    assert_eq!(verdicts, ["invalid", "valid", "valid", "invalid"]);
}

#[test]
fn a_bitcast_without_a_freeze_spreads_poison() {
    let region = region(false, |code, [bytes, _]| extended_bytes(code, bytes, 1));
    assert_eq!(verdict(&region, &Program { frozen: Vec::new(), ..program(&region, high_bytes) }), "invalid");
}

#[test]
fn copies_of_a_lane_that_may_be_undef_need_a_freeze() {
    let region = region(false, |code, [bytes, _]| code.shuffle(&[bytes], &[3, 3]));
    assert_eq!(verdict(&region, &Program { frozen: vec![0], ..region.program.clone() }), "valid");
    assert_eq!(verdict(&region, &Program { frozen: Vec::new(), ..region.program.clone() }), "unknown");
}

#[test]
fn one_wrong_lane_is_refuted() {
    let region = region(false, |code, inputs| code.shuffle(&inputs, &interleaving(32, 1)));
    let mut mask = interleaving(32, 1);
    mask[61] -= 1;
    assert_eq!(verdict(&region, &region.program), "valid");
    assert_eq!(verdict(&region, &program(&region, |code, inputs| code.shuffle(&inputs, &mask))), "invalid");
}

#[test]
fn an_ill_typed_program_is_not_proved() {
    let region = region(false, |code, [bytes, _]| extended_bytes(code, bytes, 1));
    let past_the_end = |code: &mut Code, [bytes, _]: [Id; 2]| {
        let half = code.line(Shape { lanes: 16, width: 8 }, Def::Gather((17..33).collect()), &[bytes]);
        code.resize(half, 16, false)
    };
    assert_eq!(verdict(&region, &program(&region, past_the_end)), "unknown");
    assert_eq!(verdict(&region, &program(&region, |_, [bytes, _]| bytes)), "unknown");
}

#[test]
fn neighbours_are_added_in_wide_lanes_in_either_byte_order() {
    for is_big_endian in [false, true] {
        let region = region(is_big_endian, |code, [bytes, _]| {
            let [even, odd] = [0, 1].map(|parity| extended_bytes(code, bytes, parity));
            let tripled = code.with_constant(Op::Mul, odd, 3);
            code.op(Op::Add, &[even, tripled])
        });
        let proposed = propose(&region, 128, Style::WideLanes, 1.0).unwrap();
        assert!(proposed.lines.iter().all(|line| !matches!(line.def, Def::Shuffle(_) | Def::Op(Op::ZExt, _))));
        assert_eq!(verdict(&region, &proposed), "valid");
    }
}

/// `(a + b + 1) >> shift`, clamped to `limit`, in 32 bits.
fn clamped_sum(shift: i128, limit: i128) -> Program {
    let region = region(false, |code, inputs| {
        let wide = inputs.map(|bytes| code.resize(bytes, 32, false));
        let sum = code.op(Op::Add, &wide);
        let sum = code.with_constant(Op::Add, sum, shift.min(1));
        let shifted = code.with_constant(Op::LShr, sum, shift);
        let clamped = code.with_constant(Op::UMin, shifted, limit);
        code.resize(clamped, 8, false)
    });
    let proposed = propose(&region, 128, Style::Shuffles, 1.0).unwrap();
    assert_eq!(verdict(&region, &proposed), "valid");
    proposed
}

#[test]
fn a_sum_is_no_wider_than_its_range_needs() {
    let widest = |program: Program| program.lines.iter().map(|line| line.shape.width).max();
    assert_eq!([clamped_sum(0, 255), clamped_sum(0, 300), clamped_sum(2, 100)].map(widest), [8, 16, 16].map(Some));
}
