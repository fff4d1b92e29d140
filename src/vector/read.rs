//! Reads a vector program as a graph of unbounded integers, following lanes through its shuffles.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::graph::{Graph, Kind, NodeId, Term};
use super::layout::stride;
use super::program::{Def, Id, Program};
use super::range::Range;
use crate::term::Op;

/// The most channels that a shuffle is taken to interleave.
const MAX_CHANNELS: usize = 16;
/// A line is read once for each choice of its lanes, and a network of shuffles can make very many.
const MAX_READINGS: usize = 4000;

/// For each result of `program`, a node with the same bits, as far as the result's width goes. With `pads`, groups of three lanes are read and
/// written as groups of four.
pub fn read(graph: &mut Graph, program: &Program, pads: bool) -> Option<Vec<NodeId>> {
    let mut uses = vec![0; program.lines.len()];
    program.lines.iter().flat_map(|line| &line.args).chain(&program.results).for_each(|&id| uses[id] += 1);
    let mut reader = Reader { graph, program, pads, uses, known: FxHashMap::default() };
    let roots = program.results.iter().map(|&id| reader.whole(id)).collect();
    (reader.known.len() < MAX_READINGS).then_some(roots)
}

struct Reader<'a, 'g> {
    graph: &'a mut Graph<'g>,
    program: &'a Program,
    pads: bool,
    uses: Vec<usize>,
    known: FxHashMap<(Id, Vec<u32>), NodeId>,
}

impl Reader<'_, '_> {
    fn whole(&mut self, id: Id) -> NodeId {
        self.value(id, &(0..self.program[id].shape.lanes).collect::<Vec<_>>())
    }

    /// A node that has the bits of these lanes of a line, and any others above them. A scalar has none.
    fn value(&mut self, id: Id, lanes: &[u32]) -> NodeId {
        let (line, key) = (&self.program[id], (id, lanes.to_vec()));
        if let Some(&known) = self.known.get(&key) {
            return known;
        } else if self.known.len() >= MAX_READINGS {
            return self.graph.constant(0);
        }
        let node = match line.def {
            Def::Input(index) => self.input(index, lanes),
            Def::Constant(ref numbers) => self.constant(numbers, line.shape.width, lanes),
            Def::Splat => self.value(line.args[0], &[]),
            Def::Shuffle(ref mask) => self.shuffle(id, mask, lanes),
            Def::Gather(ref from) => {
                self.value(line.args[0], &lanes.iter().map(|&lane| from[lane as usize]).collect::<Vec<_>>())
            }
            Def::Op(op @ (Op::Select | Op::Trunc | Op::And | Op::Or), _) if line.shape.width > 1 => {
                let node = self.operation(id, op, lanes);
                self.graph.as_clamp(node, line.shape.width)
            }
            Def::Op(op, _) => self.operation(id, op, lanes),
            Def::Bitcast => unreachable!("a bitcast in the IR is an input"),
        };
        *self.known.entry(key).or_insert(node)
    }

    fn exact(&mut self, id: Id, lanes: &[u32], signed: bool) -> NodeId {
        let value = self.value(id, lanes);
        self.graph.wrap(value, self.program[id].shape.width, signed)
    }

    fn input(&mut self, index: usize, lanes: &[u32]) -> NodeId {
        let input = self.graph.node(Kind::Input(index), &[]);
        self.pick(input, lanes)
    }

    fn pick(&mut self, from: NodeId, lanes: &[u32]) -> NodeId {
        let count = self.graph[from].lanes;
        let whole = stride(lanes).map_or(0, |step| step * lanes.len() as u32);
        if self.pads && whole > count {
            // LLVM drops the lanes at the end of a load that nothing reads.
            let completed = self.graph.pick(from, &(0..whole).map(|lane| lane.min(count - 1)).collect::<Vec<_>>());
            return self.pick(completed, lanes);
        }
        if self.pads && whole == count && stride(lanes).is_some_and(|step| step % 3 == 0) {
            let padding: Vec<u32> = (0..count / 3 * 4).map(|lane| lane / 4 * 3 + (lane % 4).min(2)).collect();
            let padded = self.graph.pick(from, &padding);
            return self.graph.pick(padded, &lanes.iter().map(|lane| lane / 3 * 4 + lane % 3).collect::<Vec<_>>());
        }
        self.graph.pick(from, lanes)
    }

    fn constant(&mut self, numbers: &[Option<u64>], width: u32, lanes: &[u32]) -> NodeId {
        let picked =
            || lanes.iter().chain(lanes.is_empty().then_some(&0)).map(|&lane| numbers[lane as usize % numbers.len()]);
        let (filler, unused) = (picked().flatten().next().unwrap_or(0), 64 - width);
        let signed = |number: u64| i128::from((number << unused) as i64 >> unused);
        let numbers: Vec<i128> = picked().map(|number| signed(number.unwrap_or(filler))).collect();
        let is_splat = numbers.iter().all(|&number| number == numbers[0]);
        self.graph.node(if is_splat { Kind::Constant(numbers[0]) } else { Kind::Constants(numbers.into()) }, &[])
    }

    fn shuffle(&mut self, id: Id, mask: &[Option<u32>], lanes: &[u32]) -> NodeId {
        let (args, width) = (&self.program[id].args, self.program[id].shape.width);
        let Some(filler) = lanes.iter().find_map(|&lane| mask[lane as usize]) else { return self.graph.constant(0) };
        let from: Vec<u32> = lanes.iter().map(|&lane| mask[lane as usize].unwrap_or(filler)).collect();
        let count = self.program[args[0]].shape.lanes;
        let repeats = |&period: &usize| {
            from.len().is_multiple_of(period) && from.iter().zip(&from[period..]).all(|(a, b)| a / count == b / count)
        };
        let mut channel = |first: usize, of: usize| {
            let channel = self.value(id, &lanes.iter().copied().skip(first).step_by(of).collect::<Vec<_>>());
            // Channels that stand side by side should be read in the same way.
            if self.graph[channel].is_scalar { self.graph.wrap(channel, width, false) } else { channel }
        };
        match (1..=MAX_CHANNELS.min(from.len().div_ceil(2))).find(repeats) {
            Some(1) => {
                self.value(args[(filler / count) as usize], &from.iter().map(|lane| lane % count).collect::<Vec<_>>())
            }
            Some(period) if period.is_power_of_two() => {
                let (even, odd) = (channel(0, 2), channel(1, 2));
                self.graph.zip(even, odd)
            }
            Some(period) if period % 3 == 0 && (period / 3).is_power_of_two() => {
                let [first, second, third] = [0, 1, 2].map(|first| channel(first, 3));
                let thirds = lanes.len() as u32 / 3;
                if self.pads {
                    let zero = self.graph.constant(0);
                    let (even, odd) = (self.graph.zip(first, third), self.graph.zip(second, zero));
                    let padded = self.graph.zip(even, odd);
                    let padded = self.graph.sized(padded, 4 * thirds);
                    self.graph.pick(padded, &(0..3 * thirds).map(|lane| lane / 3 * 4 + lane % 3).collect::<Vec<_>>())
                } else {
                    self.kept(args, mask, lanes)
                }
            }
            _ => self.kept(args, mask, lanes),
        }
    }

    /// Lanes of a shuffle of two operands that stays as it is. A poison lane repeats the one before it.
    fn kept(&mut self, args: &[Id], mask: &[Option<u32>], lanes: &[u32]) -> NodeId {
        let from = mask.iter().scan(0, |last, lane| {
            *last = lane.unwrap_or(*last);
            Some(*last)
        });
        let count = self.program[args[0]].shape.lanes;
        let args = [args[0], args[1]].map(|arg| {
            let whole = self.whole(arg);
            self.graph.sized(whole, count)
        });
        let whole = self.graph.node(Kind::Pick(from.collect()), &args);
        self.pick(whole, lanes)
    }

    /// The terms of an operand. One that has other uses is computed once, so it stays a single term.
    fn terms(&mut self, id: Id, lanes: &[u32], sign: i128) -> SmallVec<[Term; 4]> {
        let value = self.value(id, lanes);
        let value = self.graph.low_bits(value, self.program[id].shape.width);
        let terms = if self.uses[id] == 1 { self.graph.terms(value) } else { [(value, 1)].into_iter().collect() };
        terms.into_iter().map(|(term, coefficient)| (term, sign.wrapping_mul(coefficient))).collect()
    }

    /// An operand in whichever reading needs no wrap, and otherwise as `signed` says.
    fn bounded(&mut self, id: Id, lanes: &[u32], signed: bool) -> NodeId {
        let value = self.value(id, lanes);
        let fits = self.graph[value].range.signedness(self.program[id].shape.width).is_some();
        if fits { value } else { self.exact(id, lanes, signed) }
    }

    fn operation(&mut self, id: Id, op: Op, lanes: &[u32]) -> NodeId {
        use Op::*;
        let (args, width) = (&self.program[id].args, self.program[id].shape.width);
        let signed = matches!(op, SExt | AShr | SMin | SMax | Slt | Sle | Abs | SAddSat | SSubSat);
        let exact = |reader: &mut Self, at: usize| reader.exact(args[at], lanes, signed);
        match op {
            Trunc => self.value(args[0], lanes),
            ZExt | SExt => exact(self, 0),
            Add | Sub => {
                let terms = [self.terms(args[0], lanes, 1), self.terms(args[1], lanes, if op == Add { 1 } else { -1 })];
                self.graph.sum(&terms.concat())
            }
            Mul => {
                let [a, b] = [0, 1].map(|at| self.bounded(args[at], lanes, true));
                self.graph.product(a, b)
            }
            And | Or | Xor => self.bitwise(op, args, lanes, width),
            Shl | LShr | AShr => {
                let value = if op == Shl { self.bounded(args[0], lanes, true) } else { exact(self, 0) };
                // A larger amount gives poison, so any result will do.
                let amount = self.value(args[1], lanes);
                let amount = self.graph.wrap(amount, width.ilog2().max(1), false);
                self.shift(op, value, amount)
            }
            UMin | UMax | SMin | SMax => {
                let (a, b) = (exact(self, 0), exact(self, 1));
                self.graph.extreme(if matches!(op, UMin | SMin) { Kind::Min } else { Kind::Max }, a, b)
            }
            Abs => {
                let value = exact(self, 0);
                self.graph.node(Kind::Abs, &[value])
            }
            UAddSat | SAddSat | USubSat | SSubSat => {
                let terms =
                    [(exact(self, 0), 1), (exact(self, 1), if matches!(op, UAddSat | SAddSat) { 1 } else { -1 })];
                let sum = self.graph.sum(&terms);
                self.graph.clamp(sum, Range::of_type(width, signed))
            }
            Select => {
                let condition = self.exact(args[0], lanes, false);
                let [yes, no] = [1, 2].map(|at| self.bounded(args[at], lanes, false));
                let [yes, no] = self.alike([yes, no], width);
                let (zero, one) = (self.graph.constant(0), self.graph.constant(1));
                match (self.graph[condition].kind.clone(), &self.graph[condition].args[..]) {
                    (kind @ Kind::Select(_), &[a, b, x, y]) if (x, y) == (one, zero) => {
                        self.graph.node(kind, &[a, b, yes, no])
                    }
                    (kind @ Kind::Select(_), &[a, b, x, y]) if (x, y) == (zero, one) => {
                        self.graph.node(kind, &[a, b, no, yes])
                    }
                    _ => self.graph.node(Kind::Select(Eq), &[condition, zero, no, yes]),
                }
            }
            _ => {
                let (a, b) = (exact(self, 0), exact(self, 1));
                let [yes, no] = [op != Ne, op == Ne].map(|holds| self.graph.constant(holds.into()));
                let relation = match op {
                    Eq | Ne => Eq,
                    Ult | Slt => Slt,
                    _ => Sle,
                };
                self.graph.node(Kind::Select(relation), &[a, b, yes, no])
            }
        }
    }

    /// Reads a constant as unsigned if the other operand is.
    fn alike(&mut self, operands: [NodeId; 2], width: u32) -> [NodeId; 2] {
        let is_unsigned = |id: NodeId| self.graph.as_constant(id).is_none() && self.graph[id].range.low >= 0;
        if !operands.into_iter().any(is_unsigned) {
            return operands;
        }
        operands.map(|id| if self.graph.as_constant(id).is_some() { self.graph.wrap(id, width, false) } else { id })
    }

    fn bitwise(&mut self, op: Op, args: &[Id], lanes: &[u32], width: u32) -> NodeId {
        let [a, b] = [0, 1].map(|at| self.value(args[at], lanes));
        if op == Op::Xor && self.graph.as_constant(b) == Some(-1 << (width - 1)) {
            // Only the low bits count, and there flipping the top bit is a subtraction.
            return self.graph.offset(a, -1 << (width - 1));
        }
        let [a, b] = self.alike([a, b], width);
        self.graph.bitwise(op, a, b)
    }

    fn shift(&mut self, op: Op, value: NodeId, amount: NodeId) -> NodeId {
        match (op, self.graph.as_constant(amount)) {
            (Op::Shl, Some(by)) => self.graph.sum(&[(value, 1 << by)]),
            (_, Some(by)) => self.graph.floor(value, by as u32),
            _ => self.graph.node(if op == Op::Shl { Kind::ShiftLeft } else { Kind::ShiftRight }, &[value, amount]),
        }
    }
}
