//! Guesses which relations are worth trying for a fragment's phis or its branch.

use crate::fragment::{Fragment, Lane, Relation, Rewrite, ValueId, ValueSet};
use crate::term::{Flags, Op, mask};

/// What the new phis could hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Candidate {
    /// This value, which is computed from the only phi and from constants.
    Holds(ValueId),
    /// This cast of each old phi, to this width.
    Cast(Op, u32),
    /// The value of this width from which this cast gives each old phi.
    Undoes(Op, u32),
}

/// The likeliest first.
pub(super) fn candidates(fragment: &Fragment) -> Vec<Candidate> {
    let edges: Vec<_> = fragment.phis.iter().flat_map(|phi| &fragment.roots[phi.edges.clone()]).collect();
    let (width, is_cyclic) = (fragment[fragment.phis[0].value].width(), fragment.has_cycle());
    let mut found = Vec::new();
    // An edge of which nothing is known needs its own copy of whatever moves into the phi.
    let is_opaque = |value: ValueId| fragment[value].is_input() && !fragment.is_phi(value);
    let opaque = edges.iter().filter(|edge| is_opaque(edge.value) && edge.conditions.is_empty());
    let opaque = opaque.filter(|edge| fragment[edge.value].promises.is_empty()).count();
    if opaque <= 1 || is_one_value(fragment) {
        found.extend(images(fragment).into_iter().map(Candidate::Holds));
    }
    let is_plain_cut = |&candidate: &Candidate| matches!(candidate, Candidate::Holds(id) if fragment[id].is_cast());
    if opaque <= 1 && !found.iter().any(is_plain_cut) {
        let read = read_bits(fragment);
        let widths = fragment.values.iter().map(|value| value.width()).chain([8, 16, 32, 64]);
        let narrowest = widths.filter(|&narrow| read <= narrow && narrow < width).min();
        found.extend(narrowest.map(|narrow| Candidate::Cast(Op::Trunc, narrow)));
    }
    let feeding = fragment.cone(edges.iter().map(|edge| edge.value));
    let has_users = fragment.values.iter().flat_map(|value| value.operands()).any(|&operand| fragment.is_phi(operand));
    for id in fragment.ids() {
        let Some(inst) = fragment[id].inst().filter(|inst| inst.op.is_cast()) else { continue };
        let (op, operand, from) = (inst.op, inst.args[0], fragment[inst.args[0]].width());
        let is_alike =
            |id: ValueId| fragment[id].op() == Some(op) && fragment[fragment[id].operands()[0]].width() == from;
        let may_gain = has_users || (fragment.dying() & &feeding).iter().filter(|&id| is_alike(id)).count() > 1;
        let is_on_every_edge = || edges.iter().all(|edge| is_alike(edge.value) || fragment[edge.value].is_constant());
        let candidate = if fragment[id].width() == width && feeding.contains(id) && may_gain && opaque == 0 {
            Some(Candidate::Undoes(op, from)).filter(|_| op != Op::Trunc || is_on_every_edge())
        } else {
            let is_widened = op != Op::Trunc && is_cyclic && fragment.is_phi(operand);
            is_widened.then(|| Candidate::Cast(op, fragment[id].width()))
        };
        found.extend(candidate.filter(|candidate| !found.contains(candidate)));
    }
    found
}

/// Whether the only phi gets one and the same value on every edge, apart from poison and itself.
fn is_one_value(fragment: &Fragment) -> bool {
    let [phi] = &fragment.phis[..] else { return false };
    let edges = fragment.roots[phi.edges.clone()].iter().map(|edge| edge.value);
    let is_poison = |id: ValueId| fragment[id].lane(0) == Some(Lane::Poison);
    edges.filter(|&id| id != phi.value && !is_poison(id)).collect::<ValueSet>().len() <= 1
}

/// The values that are computed from the only phi and from constants, and through which every use of the phi goes.
/// The last comes first.
fn images(fragment: &Fragment) -> Vec<ValueId> {
    let [phi] = &fragment.phis[..] else { return Vec::new() };
    let is_image = |&image: &ValueId| {
        let is_allowed = |id: ValueId| match fragment[id].op() {
            Some(op) => !op.is_division() && op != Op::Freeze && fragment[id].promises.is_empty(),
            None => fragment[id].is_constant() || id == phi.value,
        };
        let (cone, mut bypassing) = (fragment.cone([image]), ValueSet::default());
        for id in fragment.ids().filter(|&id| id != image) {
            if id == phi.value || fragment[id].operands().iter().any(|&operand| bypassing.contains(operand)) {
                bypassing.insert(id);
            }
        }
        cone.contains(phi.value)
            && cone.iter().all(is_allowed)
            && !fragment.root_values().any(|id| bypassing.contains(id))
    };
    let is_useful = |&image: &ValueId| image != phi.value || is_one_value(fragment);
    fragment.ids().rev().filter(is_image).filter(is_useful).collect()
}

/// How many low bits of the phis the code outside can depend on.
fn read_bits(fragment: &Fragment) -> u32 {
    let (mut read, mut of_phis) = (vec![0; fragment.values.len()], 0);
    loop {
        for (index, root) in fragment.roots.iter().enumerate() {
            let bits = if fragment.phi_of_edge(index).is_some() { of_phis } else { fragment[root.value].width() };
            read[root.value.index()] = read[root.value.index()].max(bits);
        }
        for id in fragment.ids().rev() {
            let (Some(inst), bits @ 1..) = (fragment[id].inst(), read[id.index()]) else { continue };
            let constant = inst.args.iter().find_map(|&arg| fragment[arg].splat());
            let by = inst.args.get(1).and_then(|&by| fragment[by].splat()).map(|by| by.amount(by.width));
            for &arg in &inst.args {
                let needed = match (inst.op, constant, by) {
                    (Op::And, Some(kept), _) => bits.min(kept.word.bit_len() as u32),
                    (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select, ..) => bits,
                    (Op::Trunc | Op::ZExt | Op::SExt, ..) | (Op::Shl, _, Some(_)) => bits,
                    (Op::LShr | Op::AShr, _, Some(by)) => bits + by,
                    _ => u32::MAX,
                };
                read[arg.index()] = read[arg.index()].max(needed.min(fragment[arg].width()));
            }
        }
        let most = fragment.phis.iter().map(|phi| read[phi.value.index()]).max().unwrap_or(0);
        if most == of_phis {
            return most;
        }
        of_phis = most;
    }
}

/// The rewrite that lets a branch test the operand of its extension or of its complement.
pub(super) fn peeled_branch(fragment: &Fragment) -> Option<Rewrite> {
    let tested = &fragment[fragment.roots[0].value];
    let inst = tested.inst()?;
    let is_complement =
        || inst.args.get(1).and_then(|&id| fragment[id].splat()).is_some_and(|n| n.word == mask(n.width));
    let can_peel = match inst.op {
        Op::ZExt | Op::SExt => fragment[inst.args[0]].width() > 1,
        op => op == Op::Xor && is_complement(),
    };
    let relation = Some(Relation::OldFromNew(inst.op, Flags::NONE));
    can_peel.then(|| Rewrite { relation, ..Rewrite::new(Vec::new(), vec![inst.args[0]]) })
}
