//! What a term must come to, and the last step that takes it there.

use super::samples::SEARCHED;
use super::table::{Step, Table, constant, evaluate, index};
use super::{MAX_BITS, Packed, lane_of, pack};
use crate::fragment::{Def, Lane, Rewrite, Value, ValueId};
use crate::term::{Flags, Format, Op, Type, Word, mask};

/// So many casts may stand between a goal and the root.
const MAX_CASTS: usize = 2;

type Offer<'a> = &'a mut dyn FnMut(&Rewrite) -> bool;

#[derive(Clone)]
pub struct Goal {
    ty: Type,
    /// For each sample, the bits that are wanted and the mask of those that matter.
    wanted: Vec<(Packed, Packed)>,
    /// The casts from this goal to the root, the last one first.
    casts: Vec<(Op, Type)>,
}

/// The root comes first.
pub fn goals(table: &Table) -> Vec<Goal> {
    let (samples, root) = (table.samples, table.samples.fragment.roots[0].value);
    let ty = samples.fragment[root].ty;
    let wanted = samples.runs[..SEARCHED].iter().map(|run| {
        let lanes = &run[root.index()];
        let matters = |at: usize| match ty.is_float().then(|| Format::of(ty.width()).value(lanes[at].value.word.to())) {
            _ if lanes[at].poison.is_true() => Word::ZERO,
            Some(value) if value.is_nan() => Word::from(Format::of(ty.width()).infinity()),
            Some(0.0) if samples.ignores_sign_of_zero() => mask(ty.width() - 1),
            _ => mask(ty.width()),
        };
        (pack(ty, |at| lanes[at].value.word), pack(ty, matters))
    });
    let (mut goals, mut next) = (vec![Goal { ty, wanted: wanted.collect(), casts: Vec::new() }], 0);
    while let Some(goal) = goals.get(next).filter(|goal| goal.casts.len() < MAX_CASTS.min(table.most.get())).cloned() {
        for &ty in table.types.iter().filter(|&&ty| ty != goal.ty) {
            let ops = [if ty.lanes == goal.ty.lanes { Op::Bitcast } else { Op::Repack }, Op::ZExt, Op::SExt, Op::Trunc];
            for found in ops.into_iter().filter_map(|op| goal.before(op, ty)) {
                let is_new = goals.iter().all(|known| (known.ty, &known.wanted) != (found.ty, &found.wanted));
                if is_new {
                    goals.push(found);
                }
            }
        }
        next += 1;
    }
    goals
}

impl Goal {
    /// The goal that `op` turns into this one, if there is one with the elements of `ty`.
    fn before(&self, op: Op, mut ty: Type) -> Option<Goal> {
        let casts = [&self.casts[..], &[(op, self.ty)]].concat();
        if !op.is_cast() {
            return (ty.bits() == self.ty.bits()).then(|| Goal { ty, wanted: self.wanted.clone(), casts });
        }
        ty.lanes = self.ty.lanes;
        let (width, from) = (self.ty.width(), ty.width());
        if ty.is_float() || self.ty.is_float() || !op.accepts(width, &[from]) || ty.bits() > MAX_BITS {
            return None;
        }
        let resized = |bits: &Packed| pack(ty, |at| lane_of(bits, self.ty, at) & mask(from));
        let wanted: Vec<_> = self.wanted.iter().map(|(bits, matter)| (resized(bits), resized(matter))).collect();
        let cast =
            |sample: usize| pack(self.ty, |at| evaluate(op, width, [lane_of(&wanted[sample].0, ty, at); 3], from));
        self.is_met(cast).then_some(Goal { ty, wanted, casts })
    }

    fn is_met(&self, bits: impl Fn(usize) -> Packed) -> bool {
        self.wanted.iter().enumerate().all(|(sample, &(wanted, matter))| ((bits(sample) ^ wanted) & matter).is_zero())
    }

    /// The same for one lane.
    fn is_lane_met(&self, lane: usize, word: impl Fn(usize) -> Word) -> bool {
        self.wanted.iter().enumerate().all(|(sample, (wanted, matter))| {
            ((word(sample) ^ lane_of(wanted, self.ty, lane)) & lane_of(matter, self.ty, lane)).is_zero()
        })
    }

    fn can_afford(&self, table: &Table, operands: &[usize], steps: usize) -> bool {
        let (old, new) = table.needs_of(operands);
        old.len() + new + steps + self.casts.len() <= table.most.get()
    }

    /// Offers the rewrite that `emit` begins. If that fails, its conversions may have to saturate.
    fn offer(&self, table: &Table, offer: Offer, emit: impl FnOnce(&mut Rewrite) -> ValueId) {
        let (fragment, mut rewrite) = (table.samples.fragment, Rewrite::default());
        let cast = |rewrite: &mut Rewrite, id, &(op, ty)| {
            rewrite.push(fragment, Value::instruction(op, Flags::NONE, ty, &[id]))
        };
        let start = emit(&mut rewrite);
        let result = self.casts.iter().rev().fold(start, |id, step| cast(&mut rewrite, id, step));
        rewrite.results.push(result);
        let mut saturating = rewrite.clone();
        for value in &mut saturating.values {
            if let Def::Inst(inst) = &mut value.def {
                inst.op = inst.op.saturating().unwrap_or(inst.op);
            }
        }
        table.work.set(table.work.get() + 10 * rewrite.values.len() as u64);
        if offer(&rewrite) || (saturating != rewrite && offer(&saturating)) {
            table.most.set(rewrite.needed(fragment).len());
        }
    }

    pub fn finish_with_constant(&self, table: &Table, offer: Offer) {
        let bits = self.wanted.iter().fold(Packed::ZERO, |all, &(wanted, matter)| all | (wanted & matter));
        if self.is_met(|_| bits) {
            self.offer(table, offer, |rewrite| rewrite.push(table.samples.fragment, constant(self.ty, &bits)));
        }
    }

    /// Offers a chain of `insertelement`, if each lane of the goal is a scalar at hand.
    pub fn finish_lane_by_lane(&self, table: &Table, offer: Offer) {
        let (ty, fragment) = (self.ty, table.samples.fragment);
        let Some(scalars) = table.partners.get(&ty.lane()).filter(|_| ty.lanes.is_vector() && fragment.crosses_lanes())
        else {
            return;
        };
        let holds =
            |lane: usize, term: usize| self.is_lane_met(lane, |sample| table.terms[term].bits[sample].wrapping_to());
        let cheapest = |lane: usize| {
            scalars.iter().copied().filter(|&term| holds(lane, term)).min_by_key(|&term| table.terms[term].cost())
        };
        let lanes = (0..ty.lane_count()).map(cheapest).collect::<Option<Vec<usize>>>();
        let Some(lanes) = lanes.filter(|lanes| self.can_afford(table, lanes, lanes.len())) else { return };
        self.offer(table, offer, |rewrite| {
            let empty = rewrite.push(fragment, Value::constant(ty, [Lane::Poison]));
            lanes.iter().enumerate().fold(empty, |vector, (place, &term)| {
                let args = [vector, table.emit(term, rewrite), rewrite.push(fragment, index(place))];
                rewrite.push(fragment, Value::instruction(Op::InsertElement, Flags::NONE, ty, &args))
            })
        });
    }

    /// Offers `term`, and each step from it, that meets the goal.
    pub fn finish(&self, table: &Table, term: usize, offer: Offer) {
        let from = &table.terms[term];
        if from.ty == self.ty && self.can_afford(table, &[term], 0) && self.is_met(|sample| from.bits[sample]) {
            self.offer(table, offer, |rewrite| table.emit(term, rewrite));
        }
        if table.is_spent() || !self.can_afford(table, &[term], 1) {
            return;
        }
        let mut found = |step: Step, last: Option<Value>| {
            if self.can_afford(table, &step.args, 1) {
                self.offer(table, offer, |rewrite| table.emit_step(&step, last, rewrite));
            }
        };
        table.steps(term, Some(self.ty), true, &mut |step| {
            if self.can_afford(table, &step.args, 1) && self.is_met(|sample| table.result(&step, sample)) {
                found(step, None);
            }
        });
        if from.ty.is_float() && from.ty.with_width(1) == self.ty {
            self.solve_for_classes(table, term, &mut found);
        } else if from.ty == self.ty && !self.ty.is_float() {
            self.solve_for_constant(table, term, &mut found);
        }
        if self.ty.lanes.is_vector() && from.ty.element == self.ty.element && table.samples.fragment.crosses_lanes() {
            self.solve_for_places(table, term, &mut found);
        }
    }

    /// Finds an operator whose constant, lane by lane, turns `term` into the goal.
    fn solve_for_constant(&self, table: &Table, term: usize, found: &mut dyn FnMut(Step, Option<Value>)) {
        let (ty, width) = (self.ty, self.ty.width());
        for op in [Op::And, Op::Or, Op::Xor, Op::Add, Op::Mul, Op::Shl, Op::LShr, Op::AShr, Op::Fshl] {
            let solve = |lane: usize| {
                let own = |sample: usize| lane_of(&table.terms[term].bits[sample], ty, lane);
                let pairs = || {
                    self.wanted
                        .iter()
                        .map(|(wanted, matter)| [wanted, matter].map(|bits| lane_of(bits, ty, lane)))
                        .enumerate()
                };
                let set_in = |bits: &dyn Fn(Word, Word) -> Word| {
                    pairs().fold(Word::ZERO, |all, (at, [wanted, matter])| all | (bits(wanted, own(at)) & matter))
                };
                let fits = |&by: &Word| {
                    table.work.set(table.work.get() + 1);
                    self.is_lane_met(lane, |at| {
                        evaluate(op, width, [own(at), if op == Op::Fshl { own(at) } else { by }, by], width)
                    })
                };
                match op {
                    Op::And => Some(!set_in(&|wanted, own| own & !wanted) & mask(width)).filter(fits),
                    Op::Or | Op::Xor => Some(set_in(&|wanted, own| wanted ^ own)).filter(fits),
                    Op::Add => Some(set_in(&|wanted, own| wanted.wrapping_sub(own))).filter(fits),
                    Op::Mul => {
                        let (at, [wanted, _]) =
                            pairs().filter(|&(at, _)| !own(at).is_zero()).min_by_key(|&(at, _)| own(at))?;
                        Some(wanted / own(at)).filter(fits)
                    }
                    // Lanes move by whole bytes. Small amounts and that of the sign are common too.
                    _ => (0..width).filter(|by| *by <= 8 || by % 8 == 0 || by + 1 == width).map(Word::from).find(fits),
                }
            };
            if let Some(lanes) = (0..ty.lane_count()).map(|lane| solve(lane).map(Lane::Int)).collect::<Option<Vec<_>>>()
            {
                let args = [term; 2][..op.arity() - 1].into();
                found(Step { op, ty, args, place: 0 }, Some(Value::constant(ty, lanes)));
            }
        }
    }

    /// Finds the classes of floats that `term` is in just where the goal holds.
    fn solve_for_classes(&self, table: &Table, term: usize, found: &mut dyn FnMut(Step, Option<Value>)) {
        let (from, mut classes) = (&table.terms[term], [0; 2]);
        for (bits, (wanted, matter)) in from.bits.iter().zip(&self.wanted) {
            for lane in (0..self.ty.lane_count()).filter(|&lane| matter.bit(lane)) {
                table.work.set(table.work.get() + 2);
                classes[usize::from(wanted.bit(lane))] |=
                    Format::of(from.ty.width()).class(lane_of(bits, from.ty, lane).to());
            }
            if classes[0] & classes[1] != 0 {
                return;
            }
        }
        let mask = Value::constant(from.ty.reinterpreted(false), [Lane::Int(Word::from(classes[1]))]);
        found(Step { op: Op::IsFpClass, ty: self.ty, args: [term][..].into(), place: 0 }, Some(mask));
    }

    /// Finds a `shufflevector` or an `insertelement` that gathers the goal's lanes from `term` and a partner.
    fn solve_for_places(&self, table: &Table, term: usize, found: &mut dyn FnMut(Step, Option<Value>)) {
        let (ty, from) = (self.ty, table.terms[term].ty);
        let holds = |lane: usize, source: usize, place: usize| {
            table.work.set(table.work.get() + 1);
            let source = &table.terms[source];
            self.is_lane_met(lane, |sample| lane_of(&source.bits[sample], source.ty, place))
        };
        let partners = |ty: Type| table.partners.get(&ty).into_iter().flatten().copied();
        let insertion = |vector: usize, scalar: usize| {
            let mut differing = (0..ty.lane_count()).filter(|&lane| !holds(lane, vector, lane));
            let place = differing.next().filter(|&lane| differing.next().is_none() && holds(lane, scalar, 0))?;
            Some(Step { op: Op::InsertElement, ty, args: [vector, scalar][..].into(), place })
        };
        let (vectors, scalars) =
            (partners(ty).filter(|_| from == ty.lane()), partners(ty.lane()).filter(|_| from == ty));
        let pairs = vectors.map(|vector| (vector, term)).chain(scalars.map(|scalar| (term, scalar)));
        pairs.filter_map(|(vector, scalar)| insertion(vector, scalar)).for_each(|step| found(step, None));
        let place = |lane: usize, source: usize| (0..from.lane_count()).find(|&place| holds(lane, source, place));
        // The first operand is the one that has the first lane.
        if !from.lanes.is_vector() || place(0, term).is_none() {
            return;
        }
        let own: Vec<Option<usize>> = (0..ty.lane_count()).map(|lane| place(lane, term)).collect();
        for other in [term].into_iter().chain(partners(from).filter(|_| own.contains(&None))) {
            let lane = |lane: usize| own[lane].or_else(|| Some(from.lane_count() + place(lane, other)?));
            if let Some(lanes) =
                (0..ty.lane_count()).map(|at| Some(Lane::Int(Word::from(lane(at)?)))).collect::<Option<Vec<_>>>()
            {
                let step = Step { op: Op::ShuffleVector, ty, args: [term, other][..].into(), place: 0 };
                found(step, Some(Value::constant(ty.with_width(32), lanes)));
            }
        }
    }
}
