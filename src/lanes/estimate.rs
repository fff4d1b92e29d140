//! Guesses what the old code of a region costs, in the units of the tables of instructions. It only spares the proof and
//! the back end a plan that is plainly no better.

use crate::fragment::{Fragment, Lane, Region, Value};
use crate::term::{Class, Op};

pub fn old_cost(fragment: &Fragment, region: &Region, register_bytes: usize) -> f32 {
    let registers = |value: &Value| value.ty.bits().div_ceil(8 * register_bytes) as f32;
    let loads = region.memory.loads.iter().map(|load| &fragment[load.value]).filter(|value| !value.hints.kept);
    let lookups = region.lookups.len() as f32;
    let stores = region.memory.stores.iter().map(|store| registers(&fragment[store.value]));
    let instruction = |value: &Value| {
        let (op, args) = (value.op()?, value.operands());
        let (own, operand) = (registers(value), &fragment[args[0]]);
        let most = own.max(registers(operand));
        Some(match op.class() {
            Class::Cast if !value.is_vector() => {
                if operand.is_input() || op == Op::Trunc {
                    0.0
                } else {
                    0.5
                }
            }
            Class::Cast if op == Op::Trunc => 2.0 * most,
            Class::Cast => 1.6 * most,
            Class::Division => 7.0 * most,
            Class::Reduction(_) => most + 6.0,
            Class::Movement if op == Op::Repack => 0.0,
            Class::Movement if op == Op::ShuffleVector && is_run(&fragment[args[2]]) => 0.5,
            Class::Movement if op == Op::ShuffleVector => 3.5 * most,
            Class::Movement => 1.5,
            _ if op == Op::Select || (op == Op::Mul && value.width() != 16) => 2.0 * registers(&fragment[args[1]]),
            _ => most,
        })
    };
    let instructions = fragment.values.iter().filter(|value| !value.hints.kept).filter_map(instruction);
    loads.map(|value| 0.5 * registers(value)).chain(stores).chain(instructions).sum::<f32>() + lookups
}

/// Whether a mask takes lanes that follow each other.
fn is_run(mask: &Value) -> bool {
    let place = |lane| if let Some(Lane::Int(word)) = mask.lane(lane) { Some(word.as_limbs()[0]) } else { None };
    (1..mask.ty.lane_count()).all(|lane| place(lane).zip(place(lane - 1)).is_none_or(|(own, before)| own == before + 1))
}
