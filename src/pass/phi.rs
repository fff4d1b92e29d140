//! Moves casts through phis and out of switches. Each edge is proved apart. Trusted.

use std::borrow::Cow;

use super::editor::{Edit, Editor, Part};
use crate::bridge::splice::build;
use crate::extract::Cost;
use crate::fragment::{Def, Fragment, Lane, Rewrite, Root, Value, ValueId};
use crate::llvm::Draft;
use crate::llvm::{Block, Val};
use crate::smt::Proved;
use crate::term::{Algebra, Concrete, Flags, Int, LaneCount, Op, Type};

/// Proves a rewrite that needs no search.
pub type Prover<'a> = &'a mut dyn FnMut(Fragment, Rewrite) -> Option<Proved>;

fn unknown(width: u32, vector: LaneCount, may_be_undefined: bool) -> Value {
    Value::new(Type::int(width, vector), Def::Input { may_be_undef: may_be_undefined, may_be_poison: may_be_undefined })
}

/// The fragment whose last value is its root.
fn rooted(values: Vec<Value>) -> Fragment {
    Fragment { roots: vec![Root { value: ValueId::new(values.len() - 1), conditions: Vec::new() }], values }
}

impl Editor<'_> {
    /// The phi of `values`, or the one value that they all are.
    fn merge(&self, draft: &mut Draft, phi: Val, values: &[Val]) -> Val {
        let is_same = values.iter().all(|&value| value == values[0]) && !values[0].is_phi();
        let is_above = || !values[0].is_instruction() || self.analyses.dominates(values[0], phi);
        if is_same && is_above() { values[0] } else { draft.phi(phi, values) }
    }

    /// Replaces the end of `chain` by a phi of the results of `parts`, one for each edge.
    pub fn push_into_phi<'p>(&self, chain: &[Val], parts: Vec<Part<'p>>) -> Option<Edit<'p>> {
        let (phi, root) = (chain[0], chain[chain.len() - 1]);
        self.is_intact(parts.iter().flat_map(|part| part.values.iter().flatten()).chain(chain).copied())
            .then_some(())?;
        let (mut draft, mut results) = (Draft::default(), Vec::<(Block, Val)>::new());
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (part, (_, block)) in parts.iter().zip(phi.incoming()) {
            if let Some(&same) = results.iter().find(|(earlier, _)| *earlier == block) {
                results.push(same);
                continue;
            }
            let (fragment, rewrite, end) = (part.proved.fragment(), part.proved.rewrite(), block.terminator());
            let old = |is_copy: bool| {
                let ids = fragment.dying().iter().filter(move |id| part.values[id.index()].is_none() == is_copy);
                Cost::of_values(fragment, rewrite, ids, self.model)
            };
            let new = Cost::of(fragment, rewrite, self.model);
            // More work is only welcome on an edge that always leads to the old work.
            let leads_to_root =
                block.successors().len() == 1 && phi.block() == root.block() && !self.analyses.is_deeper(end, root);
            let divides = |&id: &ValueId| rewrite.get(fragment, id).op().is_some_and(Op::is_division);
            if (new > old(false) && !leads_to_root) || rewrite.needed(fragment).iter().any(divides) {
                return None;
            }
            before.extend(before.is_empty().then(|| old(true)));
            before.push(old(false));
            after.push(new);
            results.push((block, build(&mut draft, self.analyses, (&part.proved, &part.values), &[end], &[root])?[0]));
        }
        after.into_iter().sum::<Cost>().beats(before.into_iter().sum()).then_some(())?;
        let merged = self.merge(&mut draft, phi, &results.iter().map(|&(_, value)| value).collect::<Vec<_>>());
        (merged != root).then(|| Edit { parts, draft, replacements: vec![(root, merged)], gone: chain.to_vec() })
    }

    /// Replaces a phi by the one value that it can get from its edges.
    pub fn same_on_all_edges(&self, phi: Val, prove: Prover) -> Option<Edit<'static>> {
        let mut edges = phi.incoming().filter(|&(value, block)| value != phi && self.analyses.is_reachable(block));
        let (value, _) = edges.next()?;
        let is_same = edges.all(|(other, _)| other == value) && !value.is_phi();
        // A phi after a loop is how LLVM's loop passes find the uses outside it.
        let leaves_loop = self.analyses.is_deeper(value, phi) && !value.is_cast();
        (is_same && !leaves_loop && self.analyses.dominates(value, phi) && self.is_intact([phi, value]))
            .then_some(())?;
        let edge = rooted(vec![unknown(phi.ty().width()?, phi.ty().lane_count(), true)]);
        let part =
            Part { proved: prove(edge.clone(), Rewrite::identity(&edge))?, values: Cow::Owned(vec![Some(value)]) };
        Some(Edit { parts: vec![part], draft: Draft::default(), replacements: vec![(phi, value)], gone: vec![phi] })
    }

    /// Turns a phi of at least two like casts, and of constants that fit, into one cast of a phi.
    pub fn out_of_phi(&self, phi: Val, prove: Prover) -> Option<Edit<'static>> {
        let casts: Vec<(Val, _)> = phi
            .incoming()
            .filter(|(value, _)| !value.is_constant())
            .map(|(value, _)| Some((value, value.decode()?)))
            .collect::<Option<_>>()?;
        let (first, place) = (&casts.first()?.1, phi.block()?.first_place()?);
        let (op, narrow, vector) =
            (Some(first.op).filter(|op| op.is_cast())?, first.args[0].ty(), phi.ty().lane_count());
        let is_alike = |(cast, decoded): &(Val, crate::llvm::Decoded)| {
            decoded.op == op
                && decoded.args[0].ty() == narrow
                && cast.users().all(|user| user == phi)
                && !self.analyses.is_deeper(phi, *cast)
        };
        let is_several = casts.iter().any(|(cast, _)| *cast != casts[0].0);
        let gone: Vec<Val> = casts.iter().map(|(cast, _)| *cast).chain([phi]).collect();
        (is_several && casts.iter().all(is_alike) && self.is_intact(gone.iter().copied())).then_some(())?;
        // An exception pad stands before the first place for other code.
        phi.users().all(|user| user.is_phi() || user == place || self.analyses.dominates(place, user)).then_some(())?;
        let (from, to) = (narrow.width()?, first.width);
        let has_constants = casts.len() < phi.incoming().len();
        let shared = casts.iter().fold(op.allowed_flags(), |flags, (_, decoded)| flags & decoded.flags);
        let flags = if has_constants { Flags::NONE } else { shared };
        let cast = |flags, operand| Value::instruction(op, flags, Type::int(to, vector), &[ValueId::new(operand)]);
        let (mut parts, mut operands) = (Vec::new(), Vec::new());
        for (value, _) in phi.incoming() {
            let (old, new, values, operand) = if let Some(decoded) = value.decode() {
                let old = vec![unknown(from, vector, true), cast(decoded.flags, 0)];
                (old, vec![cast(flags, 0)], vec![Some(decoded.args[0]), Some(value)], decoded.args[0])
            } else {
                let constant = Value::constant(Type::int(to, vector), value.lanes()?);
                let resized = |lane| Lane::Int(Concrete.resize(constant.filled(lane), from, false).word);
                let lanes: Vec<Lane> = (0..value.lanes()?.len()).map(resized).collect();
                (
                    vec![constant],
                    vec![Value::constant(Type::int(from, vector), lanes.clone()), cast(flags, 1)],
                    vec![Some(value)],
                    narrow.constant(&lanes),
                )
            };
            let results = vec![ValueId::new(old.len() + new.len() - 1)];
            parts.push(Part {
                proved: prove(rooted(old), Rewrite { values: new, results })?,
                values: Cow::Owned(values),
            });
            operands.push(operand);
        }
        let mut draft = Draft::default();
        let merged = self.merge(&mut draft, phi, &operands);
        let result = draft.instruction((op, flags), phi.ty(), &[merged], place, phi);
        Some(Edit { parts, draft, replacements: vec![(phi, result)], gone })
    }

    /// The operand of the extension that a `switch` tests, and the cases at its width, if all of them fit.
    pub fn narrow_switch(&self, switch: Val, prove: Prover) -> Option<(Part<'static>, Val, Vec<Val>)> {
        let wide = switch.operands().next()?;
        let cast = wide.decode().filter(|cast| matches!(cast.op, Op::ZExt | Op::SExt))?;
        let (operand, signed) = (cast.args[0], cast.op == Op::SExt);
        let (from, to) = (operand.ty().width().filter(|&width| width > 1)?, cast.width);
        self.is_intact([wide, operand]).then_some(())?;
        let narrowed = |case: Val| {
            let number = Int::new(case.number()?, to);
            let low = Concrete.resize(number, from, false);
            (Concrete.resize(low, to, signed) == number).then(|| operand.ty().constant(&[Lane::Int(low.word)]))
        };
        let cases = switch.cases().map(narrowed).collect::<Option<_>>()?;
        // One proof for all cases: the second input is any of them, before its extension.
        let [x, case, wide_x, wide_case, _, new] = [0, 1, 2, 3, 4, 5].map(ValueId::new);
        let extended = |flags, value| Value::instruction(cast.op, flags, Type::scalar(to), &[value]);
        let equal = |a, b| Value::instruction(Op::Eq, Flags::NONE, Type::scalar(1), &[a, b]);
        let (inputs, extensions) = (
            [true, false].map(|any| unknown(from, LaneCount::Scalar, any)),
            [extended(cast.flags, x), extended(Flags::NONE, case)],
        );
        let fragment = rooted([&inputs[..], &extensions, &[equal(wide_x, wide_case)]].concat());
        let proved = prove(fragment, Rewrite { values: vec![equal(x, case)], results: vec![new] })?;
        Some((Part { proved, values: Cow::Owned(vec![Some(operand), None, Some(wide), None, None]) }, operand, cases))
    }
}
