//! Loops whose counters and accumulators are carried in the wide type.

use super::control::{Phi, Theme};
use super::{IrType, Operand, Writer};
use crate::term::Op;

impl Writer {
    /// A loop with a counter and up to two other phis, which may feed each other. Returns values that leave it.
    pub(super) fn counted_loop(&mut self, may_nest: bool) -> Vec<Operand> {
        let [header, exit] = ["loop", "exit"].map(|label| self.name(label));
        let mut counter = self.phi_of(IrType { lanes: 0, ..self.wide() }, Theme::Anything);
        let (start, step, predicate, bound) = self.iteration_space(counter.result.ty);
        counter.add_edge(&start, &self.block);
        let mut carried: Vec<Phi> = (0..self.pick(&[0, 1, 1, 1, 2])).map(|_| self.new_phi()).collect();
        for phi in &mut carried {
            let first = if self.one_in(3) { self.splat(phi.result.ty, 0) } else { self.edge_value(phi) };
            phi.add_edge(&first, &self.block);
        }
        self.line(&format!("br label %{header}"));

        // The phis are inserted here once the values of their back edges have names.
        self.start_block(&header);
        let place = self.body.len();
        let current: Vec<Operand> = carried.iter().map(|phi| phi.result.clone()).collect();
        current.iter().chain([&counter.result]).for_each(|value| self.introduce(value));
        if carried.is_empty() || self.one_in(5) {
            let value = self.pick(&[&current[..], &[counter.result.clone()]].concat());
            let result = self.consume(value);
            self.observe(&result);
        }
        if may_nest && self.one_in(12) {
            self.statement(false).into_iter().for_each(|value| self.observe(&value));
        }
        let next: Vec<Operand> = current.iter().map(|value| self.next_value(value, &current)).collect();
        let stepped = self.binary(Op::Add, &counter.result, &step);
        let stepped = if self.one_in(8) { self.round_trip(stepped) } else { stepped };
        let tested = self.pick(&[&stepped, &stepped, &counter.result]);
        let again = self.compare_by(predicate, tested, &bound);
        self.line(&format!("br {again}, label %{header}, label %{exit}"));
        counter.add_edge(&stepped, &self.block);
        carried.iter_mut().zip(&next).for_each(|(phi, value)| phi.add_edge(value, &self.block));
        self.body.insert_str(place, &carried.iter().chain([&counter]).map(Phi::line).collect::<String>());

        let latch = self.block.clone();
        self.start_block(&exit);
        let mut leaving = if self.one_in(4) { current } else { next };
        leaving.extend((leaving.is_empty() || self.one_in(6)).then_some(stepped));
        if self.one_in(3) {
            // LLVM's loop passes lead a value out of its loop through a phi with one edge.
            leaving[0] = self.emit(leaving[0].ty, &format!("phi {} [ {}, %{latch} ]", leaving[0].ty, leaving[0].text));
        }
        leaving
    }

    /// The counter's first value and step, and the predicate and the bound under which the loop goes on.
    ///
    /// Most loops run about as often as the narrow type has values, so that a counter or a sum just fits that type
    /// in some and wraps it in others.
    fn iteration_space(&mut self, ty: IrType) -> (Operand, Operand, &'static str, Operand) {
        let values: i128 = 1 << self.setting.narrow;
        let far = match self.rng.u8(..4) {
            0 => {
                let unknown = self.parameter(IrType { lanes: 0, ..self.narrow() });
                self.cast(unknown, ty)
            }
            1 => {
                let few = self.rng.i128(1..=5);
                self.splat(ty, few)
            }
            _ => {
                let many = self.pick(&[values / 2, values, values]) + self.rng.i128(-1..=2);
                self.splat(ty, many)
            }
        };
        let (near, stride) = (self.pick(&[0, 0, 0, 0, 1, -1]), self.pick(&[1, 1, 1, 1, 2, 3]));
        if self.one_in(4) {
            (far, self.splat(ty, -stride), self.pick(&["sgt", "sge", "ugt", "ne"]), self.splat(ty, near))
        } else {
            (self.splat(ty, near), self.splat(ty, stride), self.pick(&["ult", "slt", "sle", "ne"]), far)
        }
    }

    /// The value of the phi `current` in the next iteration. `all` are the loop's phis.
    fn next_value(&mut self, current: &Operand, all: &[Operand]) -> Operand {
        let ty = current.ty;
        let base = if self.one_in(4) { self.pick(all) } else { current.clone() };
        let base = self.cast(base, ty);
        let next = match self.rng.u8(..8) {
            0 => base,
            1 | 2 => self.operate(base, 1),
            _ => {
                let narrow = self.narrow();
                let term = match self.rng.u8(..4) {
                    0 => self.constant(ty),
                    1 => self.leaf(narrow),
                    _ => self.input(narrow),
                };
                let (term, op) =
                    (self.cast(term, ty), self.pick(&[Op::Add, Op::Add, Op::Add, Op::Sub, Op::Xor, Op::Mul]));
                self.binary(op, &base, &term)
            }
        };
        match self.rng.u8(..10) {
            0 | 1 => self.round_trip(next),
            2 => self.operate(next, 0),
            3 | 4 => self.on_some_iterations(current, &next),
            _ => next,
        }
    }

    /// A phi of `old` and `new`, which joins the cycle of the loop's phi.
    fn on_some_iterations(&mut self, old: &Operand, new: &Operand) -> Operand {
        let condition = if self.rng.bool() { self.input(IrType { width: 1, lanes: 0 }) } else { self.condition() };
        let (from, [taken, join]) = (self.block.clone(), ["then", "join"].map(|label| self.name(label)));
        self.line(&format!("br {condition}, label %{taken}, label %{join}"));
        self.start_block(&taken);
        self.line(&format!("br label %{join}"));
        self.start_block(&join);
        self.emit(old.ty, &format!("phi {} [ {}, %{from} ], [ {}, %{taken} ]", old.ty, old.text, new.text))
    }
}
