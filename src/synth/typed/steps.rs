//! The instructions that can be applied to a term.

use super::table::{Step, Table};
use crate::term::Op::{self, *};
use crate::term::{Signature, Type};

const CASTS: [Op; 9] = [ZExt, SExt, Trunc, SIToFP, UIToFP, FPToSI, FPToUI, FPExt, FPTrunc];
const REDUCTIONS: [Op; 9] =
    [ReduceOr, ReduceAnd, ReduceAdd, ReduceXor, ReduceUMax, ReduceUMin, ReduceSMax, ReduceSMin, ReduceMul];
const ON_INTEGERS: &[Op] =
    &[Bswap, BitReverse, Ctpop, Ctlz, Cttz, Abs, Eq, Ne, Ult, Slt, And, Or, Xor, Add, Sub, Mul, UMin, UMax, SMin, SMax];
const ON_BITS: &[Op] = &[And, Or, Xor];
const ON_FLOATS: &[Op] = &[
    FNeg, FAbs, Sqrt, Floor, Ceil, FTrunc, Round, RoundEven, FUno, FOrd, FOeq, FUne, FOlt, FOle, FUlt, FUle, FOne,
    FUeq, CopySign, FAdd, FSub, FMul, FDiv,
];

impl Table<'_> {
    /// Calls `found` with each step from `term`, or only with those that give the type `wanted`.
    pub fn steps(&self, term: usize, wanted: Option<Type>, with_partners: bool, found: &mut dyn FnMut(Step)) {
        let from = self.terms[term].ty;
        let is_wanted = |ty: Type| wanted.is_none_or(|wanted| wanted == ty);
        let mut step = |op, ty, args: &[usize], place| found(Step { op, ty, args: args.into(), place });
        let results = wanted.as_ref().map_or(&self.types[..], std::slice::from_ref);
        for &ty in results.iter().filter(|&&ty| ty != from && ty.bits() == from.bits()) {
            step(if ty.lanes == from.lanes { Bitcast } else { Repack }, ty, &[term], 0);
        }
        for (index, element) in results.iter().map(|ty| ty.element).enumerate() {
            let ty = Type { element, ..from };
            let is_first = results[..index].iter().all(|earlier| earlier.element != element);
            let suits = |op: &Op| {
                (op.reads_float(), op.gives_float()) == (from.is_float(), ty.is_float())
                    && op.accepts(ty.width(), &[from.width()])
            };
            CASTS
                .into_iter()
                .filter(|op| is_first && is_wanted(ty) && suits(op))
                .for_each(|op| step(op, ty, &[term], 0));
        }
        if from.lanes.is_vector() && self.samples.fragment.crosses_lanes() && is_wanted(from.lane()) {
            (0..from.lane_count()).for_each(|place| step(ExtractElement, from.lane(), &[term], place));
            REDUCTIONS.into_iter().filter(|_| !from.is_float()).for_each(|op| step(op, from.lane(), &[term], 0));
        }
        let partners = |ty: Type| self.partners.get(&ty).filter(|_| with_partners).map_or(&[][..], |all| all);
        for &op in if from.is_float() {
            ON_FLOATS
        } else if from.width() == 1 {
            ON_BITS
        } else {
            ON_INTEGERS
        } {
            let ty = if op.signature() == Signature::Test { from.with_width(1) } else { from };
            if is_wanted(ty) && op.arity() == 1 && op.accepts(ty.width(), &[from.width()]) {
                step(op, ty, &[term], 0);
            }
            for &other in partners(from).iter().filter(|_| is_wanted(ty) && op.arity() == 2) {
                step(op, ty, &[term, other], 0);
                if !op.is_commutative() {
                    step(op, ty, &[other, term], 0);
                }
            }
        }
        // A `select` has too many forms to be tabled.
        let Some(ty) = wanted else { return };
        if from.width() == 1 && (from.lanes == ty.lanes || !from.lanes.is_vector()) {
            for (&a, &b) in partners(ty).iter().flat_map(|a| partners(ty).iter().map(move |b| (a, b))) {
                if a != b {
                    step(Select, ty, &[term, a, b], 0);
                }
            }
        }
        let conditions = partners(ty.with_width(1)).iter().filter(|&&it| from == ty && !self.terms[it].is_constant());
        for (&condition, &other) in conditions.flat_map(|it| partners(ty).iter().map(move |other| (it, other))) {
            step(Select, ty, &[condition, term, other], 0);
            step(Select, ty, &[condition, other, term], 0);
        }
    }
}
