//! Reads each lane of a block as arithmetic on unbounded integers.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::bits::spreads_bits;
use super::clamps::Clamps;
use super::graph::Graph;
use super::language::{Field, Kind, Opaque, Source, Summands};
use crate::facts::Interval;
use crate::fragment::{Def, Fragment, Inst, Lane, Lookup, Piece, ValueId, pieces};
use crate::rules::idioms::Head;
use crate::term::Op;

pub struct Reader<'a, 'g> {
    graph: &'a mut Graph<'g>,
    fragment: &'a Fragment,
    known: Vec<Vec<Option<Id>>>,
    clamps: Clamps,
    spreads_bits: bool,
}

impl<'a, 'g> Reader<'a, 'g> {
    pub fn new(graph: &'a mut Graph<'g>, fragment: &'a Fragment) -> Reader<'a, 'g> {
        Reader {
            graph,
            fragment,
            known: vec![Vec::new(); fragment.values.len()],
            clamps: Clamps::default(),
            spreads_bits: spreads_bits(fragment),
        }
    }

    /// The classes of all lanes. One of a single bit is a mask.
    pub fn lanes(&mut self, id: ValueId) -> Vec<Id> {
        let ty = self.fragment[id].ty;
        let class = |lane| match ty.width() {
            1 => self.exact(id, lane, true),
            _ => self.lane(id, lane),
        };
        (0..ty.lane_count()).map(class).collect()
    }

    /// A class that has the bits of this lane, and any others above them. A scalar stands for each lane of a vector.
    fn lane(&mut self, id: ValueId, lane: usize) -> Id {
        let value = &self.fragment[id];
        let lane = lane % value.ty.lane_count();
        if let Some(&Some(known)) = self.known[id.index()].get(lane) {
            return known;
        }
        let class = match &value.def {
            Def::Constant(lanes) => {
                let Lane::Int(word) = lanes[lane % lanes.len()] else { return self.graph.constant(0) };
                let signed = Head::Wrap { bits: value.width(), signed: true };
                return self.graph.constant(signed.evaluate(&[word.as_limbs()[0].into()], &[]));
            }
            Def::Inst(inst) if let Some(op) = inst.op.reduces() => self.reduction(op, inst.args[0]),
            Def::Inst(inst) if !inst.op.crosses_lanes() && inst.op != Op::Bitcast => {
                let class = self.operation(inst, value.width(), lane);
                let class = if self.spreads_bits { self.graph.as_test_of_bit(class) } else { class };
                match inst.op {
                    Op::Select | Op::Trunc | Op::And | Op::Or if value.width() > 1 => {
                        self.clamps.recognize(self.graph, class, value.width())
                    }
                    _ => class,
                }
            }
            _ => self.joined(id, lane),
        };
        self.known[id.index()].resize(value.ty.lane_count(), None);
        self.known[id.index()][lane] = Some(class);
        class
    }

    /// A lane of an input, or of an instruction that only moves bits.
    fn joined(&mut self, id: ValueId, lane: usize) -> Id {
        let pieces = pieces(&|id| &self.fragment[id], id, lane);
        if let [only] = pieces[..] {
            return self.piece(only);
        }
        let (mut terms, mut place) = (Summands::new(), 0);
        for piece in pieces {
            let bits = self.piece(piece);
            terms.push((self.graph.wrap(bits, piece.width, false), 1 << place));
            place += piece.width;
        }
        self.graph.sum(&terms)
    }

    fn piece(&mut self, Piece { lane, low, width }: Piece) -> Id {
        let Some((id, lane)) = lane else { return self.graph.constant(0) };
        let value = &self.fragment[id];
        if let Some(lookup) = self.fragment.region.as_ref().and_then(|region| region.lookup(id)) {
            return self.looked_up(lookup);
        } else if value.is_input() {
            let (source, first) = match self.fragment.region.as_ref().and_then(|region| region.memory.load(id)) {
                Some(load) => (Source::Window(load.window), load.offset + low / 8),
                None => (Source::Input(id), if width == 1 { low } else { low / 8 }),
            };
            return self
                .graph
                .node(Kind::Field(Field { source, first, bytes: width.div_ceil(8), signed: width == 1 }), &[]);
        }
        let whole = self.lane(id, lane);
        self.graph.floor(whole, low)
    }

    fn looked_up(&mut self, Lookup { index, table, .. }: &Lookup) -> Id {
        let index = self.lane(*index, 0);
        let low = self.graph.wrap(index, 4, false);
        let [first, second] = [0, 16].map(|start| {
            let bytes = std::array::from_fn(|at| table.get(start + at).copied().unwrap_or(0));
            self.graph.node(Kind::Opaque(Opaque::Lookup(bytes)), &[low])
        });
        let (index, half) = (self.graph.wrap(index, 5, false), self.graph.constant(16));
        let is_first = self.graph.apply(Head::Less, &[index, half]);
        if table.len() <= 16 { first } else { self.graph.apply(Head::Select, &[is_first, first, second]) }
    }

    fn exact(&mut self, id: ValueId, lane: usize, signed: bool) -> Id {
        let class = self.lane(id, lane);
        let class = self.graph.wrap(class, self.fragment[id].width(), signed);
        if self.spreads_bits { self.graph.as_test_of_bit(class) } else { class }
    }

    /// An operand in whichever reading needs no wrap, and otherwise as `signed` says.
    fn bounded(&mut self, id: ValueId, lane: usize, signed: bool) -> Id {
        let class = self.lane(id, lane);
        if self.graph[class].range.signedness(self.fragment[id].width()).is_some() {
            return class;
        }
        self.exact(id, lane, signed)
    }

    fn reduction(&mut self, op: Op, vector: ValueId) -> Id {
        let (lanes, width) = (0..self.fragment[vector].ty.lane_count(), self.fragment[vector].width());
        let classes: Vec<Id> = match op {
            Op::SMin | Op::SMax => lanes.map(|lane| self.exact(vector, lane, true)).collect(),
            Op::UMin | Op::UMax => lanes.map(|lane| self.exact(vector, lane, false)).collect(),
            _ => lanes.map(|lane| self.lane(vector, lane)).collect(),
        };
        if op == Op::Add {
            let terms: Summands = classes.into_iter().map(|class| (self.graph.low_bits(class, width), 1)).collect();
            return self.graph.sum(&terms);
        }
        classes[1..].iter().fold(classes[0], |all, &next| self.graph.apply(head_of(op), &[all, next]))
    }

    fn operation(&mut self, Inst { op, args, .. }: &Inst, width: u32, lane: usize) -> Id {
        use Op::*;
        let signed = matches!(op, SExt | AShr | SMin | SMax | Slt | Sle | Abs | SAddSat | SSubSat | SDiv | SRem);
        let exact = |reader: &mut Self| -> SmallVec<[Id; 2]> {
            args.iter().map(|&arg| reader.exact(arg, lane, signed)).collect()
        };
        let operands: SmallVec<[Id; 2]> = match op {
            SIToFP | UIToFP => {
                let integer = self.exact(args[0], lane, *op == SIToFP);
                return self.graph.node(Kind::Opaque(Opaque::Float(SIToFP)), &[integer]);
            }
            FAdd | FSub | FMul => {
                let mut floats = [0, 1].map(|at| self.exact(args[at], lane, false));
                floats.sort_by_key(|&id| *op != FSub && self.graph[id].is_invariant);
                return self.graph.node(Kind::Opaque(Opaque::Float(*op)), &floats);
            }
            Trunc => return self.lane(args[0], lane),
            ZExt | SExt => return self.exact(args[0], lane, signed),
            Add | Sub => {
                let [a, b] = [0, 1].map(|at| self.lane(args[at], lane));
                smallvec![self.graph.low_bits(a, width), self.graph.low_bits(b, width)]
            }
            Mul => args.iter().map(|&arg| self.bounded(arg, lane, true)).collect(),
            And | Or | Xor => {
                let [a, b] = [0, 1].map(|at| self.lane(args[at], lane));
                if *op == Xor && width > 1 && self.graph.as_constant(b) == Some(-1 << (width - 1)) {
                    // Only the low bits count, and there flipping the top bit is an addition.
                    return self.graph.apply(Head::Add, &[a, b]);
                }
                self.alike([a, b], width)[..].into()
            }
            Shl | LShr | AShr => {
                let value =
                    if *op == Shl { self.bounded(args[0], lane, true) } else { self.exact(args[0], lane, signed) };
                // A larger amount gives poison, so any result will do.
                let amount = self.lane(args[1], lane);
                smallvec![value, self.graph.wrap(amount, width.ilog2().max(1), false)]
            }
            URem | SRem => {
                let operands = exact(self);
                let quotient = self.graph.apply(Head::Div, &operands);
                smallvec![operands[0], self.graph.apply(Head::Mul, &[quotient, operands[1]])]
            }
            UAddSat | SAddSat | USubSat | SSubSat => {
                let operands = exact(self);
                let sum = self.graph.apply(head_of(*op), &operands);
                return self.graph.clamp(sum, Interval::of_type(width, signed));
            }
            Select => {
                let mask = self.exact(args[0], lane, true);
                let arms = [1, 2].map(|at| self.bounded(args[at], lane, width == 1));
                let [yes, no] = self.alike(arms, width);
                return self.graph.apply(Head::Select, &[mask, yes, no]);
            }
            Eq | Ne => {
                let [a, b] = [0, 1].map(|at| self.lane(args[at], lane));
                let signed = self.graph[a].range.hull(self.graph[b].range).fits(self.fragment[args[0]].width(), true);
                args.iter().map(|&arg| self.exact(arg, lane, signed)).collect()
            }
            Ule | Sle => exact(self).into_iter().rev().collect(),
            _ => exact(self),
        };
        let result = self.graph.apply(head_of(*op), &operands);
        if matches!(op, Ne | Ule | Sle) {
            let ones = self.graph.constant(-1);
            return self.graph.apply(Head::Sub, &[ones, result]);
        }
        result
    }

    /// Reads a constant as unsigned if the other operand is.
    fn alike(&mut self, operands: [Id; 2], width: u32) -> [Id; 2] {
        let is_unsigned = |id: Id| self.graph.as_constant(id).is_none() && self.graph[id].range.low >= 0;
        if !operands.into_iter().any(is_unsigned) {
            return operands;
        }
        operands.map(|id| if self.graph.as_constant(id).is_some() { self.graph.wrap(id, width, false) } else { id })
    }
}

/// The last step of an operator, or of its opposite.
fn head_of(op: Op) -> Head {
    match op {
        Op::Add | Op::UAddSat | Op::SAddSat => Head::Add,
        Op::Sub | Op::USubSat | Op::SSubSat | Op::URem | Op::SRem => Head::Sub,
        Op::Mul => Head::Mul,
        Op::UDiv | Op::SDiv => Head::Div,
        Op::Shl => Head::Shl,
        Op::LShr | Op::AShr => Head::Shr,
        Op::And => Head::And,
        Op::Or => Head::Or,
        Op::Xor => Head::Xor,
        Op::UMin | Op::SMin => Head::Min,
        Op::UMax | Op::SMax => Head::Max,
        Op::Abs => Head::Abs,
        Op::Eq | Op::Ne => Head::Equal,
        Op::Ult | Op::Slt | Op::Ule | Op::Sle => Head::Less,
        _ => unreachable!("a block holds no `{}`", op.name()),
    }
}
