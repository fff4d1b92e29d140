//! Tells the scalar rewrites that shorten the machine code from those that only shorten the IR.
//!
//! Most casts of scalars cost nothing, and any change disturbs the back end's choice of addresses and registers. Where
//! the aim is fast or small code, a rewrite is worth that only if an instruction that costs something goes.

use std::sync::Arc;

use super::prices::TargetPrices;
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite, Value, ValueId};
use crate::optimize::Limit;
use crate::target::{Measure, Target};
use crate::term::Op;

/// Arithmetic in fewer bits is no cheaper, and LLVM's prices leave out what it adds: x86 merges its result into the old
/// content of the register, and other targets extend its operands again.
const LEAST_WHOLE_REGISTER: u32 = 32;

pub struct MachineGain {
    prices: TargetPrices,
    is_for_speed: bool,
}

impl MachineGain {
    pub fn new(target: Arc<Target>) -> MachineGain {
        MachineGain { is_for_speed: target.measure == Measure::Throughput, prices: TargetPrices::as_limit(target) }
    }
}

fn is_narrow(value: &Value) -> bool {
    !value.ty.is_float() && (2..LEAST_WHOLE_REGISTER).contains(&value.width())
}

/// How many instructions, phis and `switch`es work on a part of a register for the sake of the results.
fn narrow_work(fragment: &Fragment, rewrite: &Rewrite) -> usize {
    let get = |id: ValueId| rewrite.get(fragment, id);
    let computes = |value: &&Value| !value.is_cast() && value.operands().iter().any(|&id| is_narrow(get(id)));
    let phi = |at: usize| if rewrite.relation.is_some() { fragment.new_phi(at) } else { fragment.phis[at].value };
    let tested = rewrite.results.iter().copied().filter(|_| !fragment.cases.is_empty());
    let held = (0..fragment.phis.len()).map(phi).chain(tested).filter(|&id| is_narrow(get(id)));
    rewrite.needed(fragment).into_iter().map(get).filter(computes).count() + held.count()
}

/// Whether a narrow load that was extended is now read only as it is. On x86 it then waits for the last value in its
/// register, which chains each round of a loop to the one before.
fn bares_a_load(fragment: &Fragment, rewrite: &Rewrite) -> bool {
    let after = rewrite.cone(fragment, &rewrite.results);
    let extends = |id: ValueId, load: ValueId| {
        let value = rewrite.get(fragment, id);
        matches!(value.op(), Some(Op::ZExt | Op::SExt)) && value.operands() == [load]
    };
    let is_narrow_load = |&id: &ValueId| rewrite.get(fragment, id).hints.loaded && is_narrow(&fragment[id]);
    let (dying, alive) = (fragment.dying(), fragment.alive());
    after.iter().copied().filter(is_narrow_load).any(|load| {
        dying.iter().any(|id| extends(id, load))
            && !after.iter().copied().chain(alive.iter()).any(|id| extends(id, load))
    })
}

/// Whether the rewrite does as much arithmetic as before, but in new instructions. To save one extension in that way is
/// as likely to cost a register, and in a crowded loop a spill.
fn only_moves_casts(fragment: &Fragment, rewrite: &Rewrite) -> bool {
    let arithmetic =
        |it: &Rewrite| it.needed(fragment).into_iter().filter(|&id| !it.get(fragment, id).is_cast()).count();
    rewrite.values.iter().any(|value| value.inst().is_some())
        && arithmetic(rewrite) >= arithmetic(&Rewrite::identity(fragment))
}

impl Limit for MachineGain {
    fn admits(&self, fragment: &Fragment, rewrite: &Rewrite) -> bool {
        if fragment.values.iter().any(Value::is_vector) {
            return true;
        }
        let identity = Rewrite::identity(fragment);
        let margin = u32::from(self.is_for_speed && only_moves_casts(fragment, rewrite));
        Cost::of(fragment, rewrite, &self.prices).price + margin < Cost::of(fragment, &identity, &self.prices).price
            && narrow_work(fragment, rewrite) <= narrow_work(fragment, &identity)
            && !bares_a_load(fragment, rewrite)
    }

    fn rules_out(&self, fragment: &Fragment) -> bool {
        !fragment.values.iter().any(Value::is_vector)
            && Cost::of(fragment, &Rewrite::identity(fragment), &self.prices).price == 0
    }

    fn name_in_cache(&self) -> String {
        "machine gain".into()
    }
}
