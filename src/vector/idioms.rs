//! Fixed-point operations that vector units have as one instruction.
//!
//! Most have no instruction in LLVM IR. They are written in the target-independent shape that the back ends match.

use smallvec::SmallVec;

use super::estimate::UNIT;
use super::graph::{Kind, NodeId, Term};
use super::layout::{every_other, interleaving};
use super::program::{Id, Shape};
use super::range::Range;
use super::select::{Selector, Style, Want};
use crate::term::Op;

/// Packing instructions work within groups of this many bits.
const PACKED_BITS: u32 = 128;
/// The partners of a product are looked for among so many of the terms that follow it.
const MAX_PARTNERS: usize = 3;

impl Selector<'_> {
    pub fn idiom(&mut self, node: NodeId, want: Want) -> Option<Id> {
        let (args, shape) = (self.graph[node].args.clone(), want.shape);
        let candidates = match self.graph[node].kind.clone() {
            Kind::Floor(by) => [self.average(args[0], by, shape), self.multiply_high(args[0], by, shape)],
            Kind::Max if let Some(floor) = self.graph.with_maximum_first(node) => {
                [self.saturating_narrow(node, shape), self.select(floor, want)]
            }
            Kind::Min | Kind::Max => [self.saturating(node, shape), self.saturating_narrow(node, shape)],
            Kind::Abs => [self.absolute_difference(args[0], shape), None],
            Kind::Sum(_) => [self.multiply_add(node, want), None],
            Kind::Zip => [self.packed_channels(node, shape), None],
            _ => return None,
        };
        self.cheapest(candidates)
    }

    pub fn one_instruction(&mut self, result: Id, reads: &[Id]) -> Id {
        self.code.fused(result, self.code.registers(self.code.shape(result)) * UNIT, reads)
    }

    /// `(a + b + 1) >> 1` or `(a + b) >> 1` without overflow. A longer shift follows it.
    fn average(&mut self, sum: NodeId, by: u32, shape: Shape) -> Option<Id> {
        (shape.width <= 16 && by <= shape.width).then_some(())?;
        let ([a, b], rounds, after) = match self.graph.terms(sum)[..] {
            [(a, 1), (half, 1)] if self.graph.as_constant(half) == Some(1 << (by - 1)) => {
                ([self.graph.floor(a, by - 1), self.graph.constant(0)], true, 0)
            }
            [(a, 1), (b, 1)] => ([a, b], false, by - 1),
            [(a, 1), (b, 1), (one, 1)] if self.graph.as_constant(one) == Some(1) => ([a, b], true, by - 1),
            _ => return None,
        };
        let signed = self.graph[a].range.hull(self.graph[b].range).signedness(shape.width)?;
        let narrow = [self.exact(a, shape, signed)?, self.exact(b, shape, signed)?];
        let wide = narrow.map(|value| self.code.resize(value, 2 * shape.width, signed));
        let shift = if signed { Op::AShr } else { Op::LShr };
        let sum = self.code.op(Op::Add, &wide);
        let sum = self.code.with_constant(Op::Add, sum, rounds.into());
        let halved = self.code.with_constant(shift, sum, 1);
        let average = self.code.resize(halved, shape.width, false);
        let instructions = if rounds && !signed { 1 } else { 4 };
        self.code.fused(average, instructions * self.code.registers(shape) * UNIT, &narrow);
        Some(self.code.with_constant(shift, average, after.into()))
    }

    /// The high half of a product of 16-bit lanes. A factor is scaled up if the shift is shorter than that.
    fn multiply_high(&mut self, product: NodeId, by: u32, shape: Shape) -> Option<Id> {
        (shape.width == 16 && by < 32).then_some(())?;
        let [a, b] = match (&self.graph[product].kind, &self.graph.terms(product)[..]) {
            (Kind::Product, _) => [self.graph[product].args[0], self.graph[product].args[1]],
            (Kind::Sum(_), &[(a, factor)]) => [a, self.graph.constant(factor)],
            _ => return None,
        };
        let candidates = [[a, b], [b, a]].map(|[a, b]| {
            let b = self.graph.sum(&[(b, 1 << 16u32.saturating_sub(by))]);
            let signed = self.graph[a].range.hull(self.graph[b].range).signedness(16)?;
            let narrow = [self.exact(a, shape, signed)?, self.exact(b, shape, signed)?];
            let wide = narrow.map(|value| self.code.resize(value, 32, signed));
            let product = self.code.op(Op::Mul, &wide);
            let high = self.code.with_constant(Op::LShr, product, 16);
            let high = self.code.resize(high, 16, false);
            self.one_instruction(high, &narrow);
            Some(self.code.with_constant(if signed { Op::AShr } else { Op::LShr }, high, by.saturating_sub(16).into()))
        });
        self.cheapest(candidates)
    }

    /// A sum as `a - b`, or else as `a + b`.
    fn two_parts(&mut self, sum: NodeId) -> Option<(Op, [NodeId; 2])> {
        let terms = Some(self.graph.terms(sum)).filter(|terms| terms.len() > 1)?;
        let is_added =
            |&(id, coefficient): &Term| coefficient > 0 && self.graph.as_constant(id).is_none_or(|number| number > 0);
        let (added, mut subtracted): (Vec<Term>, Vec<Term>) = terms.iter().copied().partition(is_added);
        subtracted.iter_mut().for_each(|term| term.1 = term.1.wrapping_neg());
        let (op, (a, b)) = if subtracted.is_empty() {
            (Op::Add, added.split_at(added.len() - 1))
        } else {
            (Op::Sub, (&added[..], &subtracted[..]))
        };
        Some((op, [self.graph.sum(a), self.graph.sum(b)]))
    }

    fn saturating(&mut self, clamped: NodeId, shape: Shape) -> Option<Id> {
        let candidates = [false, true].map(|signed| {
            let sum = self.graph.unclamped(clamped, Range::of_type(shape.width, signed))?;
            let (op, [a, b]) = self.two_parts(sum)?;
            let args = [self.exact(a, shape, signed)?, self.exact(b, shape, signed)?];
            let ops = if op == Op::Add { [Op::UAddSat, Op::SAddSat] } else { [Op::USubSat, Op::SSubSat] };
            Some(self.code.op(ops[usize::from(signed)], &args))
        });
        self.cheapest(candidates)
    }

    fn clamped(&mut self, value: Id, width: u32, signed: bool) -> Id {
        let Range { low, high } = Range::of_type(width, signed);
        let raised = self.code.with_constant(Op::SMax, value, low);
        let clamped = self.code.with_constant(Op::SMin, raised, high);
        self.code.resize(clamped, width, false)
    }

    /// Clamps to the range of a narrower type while truncating to it.
    fn saturating_narrow(&mut self, clamped: NodeId, shape: Shape) -> Option<Id> {
        let candidates = [(16, false), (16, true), (32, false), (32, true)].map(|(from, signed)| {
            let value =
                self.graph.unclamped(clamped, Range::of_type(shape.width, signed)).filter(|&value| value != clamped)?;
            let wide = (from > shape.width).then(|| self.exact(value, Shape { width: from, ..shape }, true))??;
            let narrow = self.clamped(wide, shape.width, signed);
            Some(self.code.fused(narrow, self.code.registers(self.code.shape(wide)) * UNIT * 5 / 4, &[wide]))
        });
        self.cheapest(candidates)
    }

    fn absolute_difference(&mut self, difference: NodeId, shape: Shape) -> Option<Id> {
        let (Op::Sub, [a, b]) = self.two_parts(difference)? else { return None };
        let (signed, args) = self.comparable(a, b, shape)?;
        let ends = if signed { [Op::SMax, Op::SMin] } else { [Op::UMax, Op::UMin] }.map(|op| self.code.op(op, &args));
        let difference = self.code.op(Op::Sub, &ends);
        Some(self.code.mark_reading_twice(difference))
    }

    /// Multiplies neighbouring 16-bit lanes by invariants and adds each pair in 32 bits.
    fn multiply_add(&mut self, sum: NodeId, want: Want) -> Option<Id> {
        (want.shape.width == 32 && self.style == Style::WideLanes).then_some(())?;
        let (mut short, mut rest) = (Vec::new(), Vec::new());
        for term in self.graph.terms(sum) {
            match self.short_factors(term) {
                Some(factors) => short.push((term, factors)),
                None => rest.push(term),
            }
        }
        short.sort_by_key(|(term, _)| self.graph[term.0].first_read);
        let mut pairs = SmallVec::<[Id; 4]>::new();
        while !short.is_empty() {
            let (first, mut best) = (short.remove(0), None);
            for (at, &second) in short.iter().enumerate().take(MAX_PARTNERS) {
                let apart = self.sum(&[first.0, second.0], &[], want);
                let (Some(pair), Some(apart)) = (self.pair(first.1, second.1, want.shape.lanes), apart) else {
                    continue;
                };
                let gain = self.code.estimate(&[apart]).saturating_sub(self.code.estimate(&[pair]));
                best = best.max((gain > 0).then_some((gain, pair, at)));
            }
            match best {
                Some((_, pair, at)) => {
                    short.remove(at);
                    pairs.push(pair);
                }
                None => rest.push(first.0),
            }
        }
        (!pairs.is_empty()).then(|| self.sum(&rest, &pairs, want))?
    }

    /// The term as a product of a varying and an invariant factor, if both fit in 16 bits.
    fn short_factors(&mut self, (id, coefficient): Term) -> Option<[NodeId; 2]> {
        let id = if self.graph[id].kind == Kind::Zip { self.graph.merged(id).unwrap_or(id) } else { id };
        let factors = match (&self.graph[id].kind, &self.graph[id].args[..]) {
            (Kind::Product, _) if !self.pairs_invariants => return None,
            (Kind::Product, &[value, factor]) => [value, self.graph.sum(&[(factor, coefficient)])],
            _ => [id, self.graph.constant(coefficient)],
        };
        let [value, factor] = factors.map(|id| &self.graph[id]);
        (!value.is_invariant && factor.is_invariant && value.range.hull(factor.range).fits(16, true)).then_some(factors)
    }

    fn pair(&mut self, even: [NodeId; 2], odd: [NodeId; 2], lanes: u32) -> Option<Id> {
        let [values, factors] = [0, 1].map(|at| self.graph.zip(even[at], odd[at]));
        let [narrow, factors] = [values, factors].map(|node| self.select(node, Want::whole(2 * lanes, 16)));
        let narrow = narrow?;
        let factors = [narrow, factors?].map(|value| self.code.resize(value, 32, true));
        let products = self.code.op(Op::Mul, &factors);
        let halves = [0, 1].map(|parity| self.code.shuffle(&[products], &every_other(lanes, parity, 1)));
        let sum = self.code.op(Op::Add, &halves);
        Some(self.one_instruction(sum, &[narrow]))
    }

    /// Clamps four channels of 32 bits to bytes and interleaves them, with three packs and a shuffle for each register.
    /// Within 128 bits the packs leave `bbbb gggg rrrr aaaa`, and the shuffle makes that `bgra bgra bgra bgra`.
    fn packed_channels(&mut self, zip: NodeId, shape: Shape) -> Option<Id> {
        let (lanes, per_register, group) = (shape.lanes / 4, self.code.register_bits / 32, PACKED_BITS / 32);
        (shape.width == 8 && self.style == Style::WideLanes && lanes >= per_register && lanes.is_power_of_two())
            .then_some(())?;
        let mut channels = SmallVec::<[Id; 4]>::new();
        for channel in self.graph.channels(zip)? {
            let channel = self.graph.unclamped(channel, Range::of_type(8, false))?;
            channels.push(self.exact(channel, Shape { lanes, width: 32 }, true)?);
        }
        let order: Vec<u32> = (0..4 * per_register)
            .map(|lane| lane / (4 * group) * 4 * group + lane % 4 * group + lane / 4 % group)
            .collect();
        let mut registers = Vec::new();
        for first in (0..lanes).step_by(per_register as usize) {
            let own: Vec<u32> = (first..first + per_register).collect();
            let words = [0, 2].map(|at| {
                let pair = [at, at + 1].map(|at| self.code.shuffle(&[channels[at]], &own));
                let pair = self.code.shuffle(&pair, &interleaving(per_register, group));
                self.clamped(pair, 16, true)
            });
            let all = self.code.shuffle(&words, &interleaving(2 * per_register, 2 * group));
            let bytes = self.clamped(all, 8, false);
            registers.push(self.code.shuffle(&[bytes], &order));
        }
        let all = self.code.concatenate(&registers);
        Some(self.code.fused(all, 5 * registers.len() as u32 * UNIT, &channels))
    }
}
