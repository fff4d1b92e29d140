//! Chooses the width and the instructions of every value, by dynamic programming over the graph.
//!
//! For a node, a width and the number of low bits that must be right, each way to compute it is built and the cheapest
//! is remembered. One way is to compute it at another width and cast it, so widths are chosen jointly: a value stays
//! wide where narrowing it would cost more than it saves.
//!
//! Take `(a * k + b) >> 8`, stored as bytes. The [`Want`] is 8 right bits in lanes of 8. [`Selector::select`] tries each
//! width, through `by_way_of`. At 16, `without_cast` compares the node's own instruction (`plainly`) with the ways of
//! `wide_lanes.rs` and `idioms.rs`. The shift then selects its operand with 16 right bits in lanes of 16, and so on down.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::estimate::{Code, UNIT};
use super::graph::{Graph, Kind, NodeId, Term};
use super::layout::interleaving;
use super::program::{Def, Id, Program, Region, Shape, WIDTHS};
use super::range::Range;
use super::read::read;
use super::wide_lanes::MAX_WIDE_LANE;
use crate::term::Op;

/// Bounds the work for one region. The loops of media libraries need a few thousand.
const MAX_WANTS: usize = 30_000;

/// How interleaved data is taken apart and put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Neighbouring lanes are fields of one wide lane, wherever that is cheaper than a shuffle.
    WideLanes,
    /// Always by shuffles, which some targets fold into loads and stores.
    Shuffles,
}

/// New code for the region, if it looks `min_gain` times as fast as the old.
pub fn propose(region: &Region, register_bits: u32, style: Style, min_gain: f64) -> Option<Program> {
    let mut graph = Graph::new(&region.inputs);
    let roots = read(&mut graph, &region.program, style == Style::WideLanes)?;
    graph.mark_shared(&roots);
    let widest = region.program.lines.iter().map(|line| line.shape.width).fold(MAX_WIDE_LANE, u32::max);
    let (code, (chosen, direct)) = (Code::new(region, register_bits), Default::default());
    let mut selector = Selector { graph, code, style, pairs_invariants: true, widest, chosen, direct };
    let shapes = region.program.results.iter().map(|&id| region.program[id].shape);
    let roots: Vec<_> = roots.into_iter().zip(shapes.map(|shape| Want::whole(shape.lanes, shape.width))).collect();
    let first = selector.select_all(&roots)?;
    let second = selector.select_again(&roots, &first);
    let with_estimate = |results: Vec<Id>| (selector.code.pay_only(&results), results);
    let (estimate, results) = [first].into_iter().chain(second).map(with_estimate).min()?;
    let before = Code::new(region, register_bits).estimate_of_region();
    (f64::from(estimate) * min_gain < f64::from(before)).then(|| selector.code.finish(&results))
}

/// A value of this shape whose low `bits` bits are those of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Want {
    pub shape: Shape,
    pub bits: u32,
}

impl Want {
    pub fn whole(lanes: u32, width: u32) -> Want {
        Want { shape: Shape { lanes, width }, bits: width }
    }

    pub fn with_bits(self, bits: u32) -> Want {
        Want { bits: bits.clamp(1, self.shape.width), ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Want {
        Want { shape: Shape { lanes, ..self.shape }, ..self }
    }
}

pub struct Selector<'a> {
    pub graph: Graph<'a>,
    pub code: Code<'a>,
    pub style: Style,
    /// Whether products with invariants other than constants may be added in pairs.
    pub pairs_invariants: bool,
    widest: u32,
    /// The best code, and the best that does not end in a cast. An entry is `None` while it is being worked out.
    chosen: FxHashMap<(NodeId, Want), Option<Id>>,
    direct: FxHashMap<(NodeId, Want), Option<Id>>,
}

impl Selector<'_> {
    /// What one root needs is free for the next.
    fn select_all(&mut self, roots: &[(NodeId, Want)]) -> Option<Vec<Id>> {
        self.chosen.clear();
        self.direct.clear();
        roots.iter().map(|&(root, want)| self.select(root, want).inspect(|&id| _ = self.code.pay(&[id]))).collect()
    }

    /// Choosing for one node at a time cannot see that a shared value is paid for by its other users. So this takes the
    /// shared values that `earlier` needs to be free. It also does without pairs of products that `earlier` may have
    /// chosen, whose interleaved factors are of no use to other products.
    fn select_again(&mut self, roots: &[(NodeId, Want)], earlier: &[Id]) -> Option<Vec<Id>> {
        self.code.pay_only(earlier);
        let shared = self.chosen.iter().filter(|((node, _), _)| self.graph[*node].is_shared);
        let free: Vec<Id> = shared.filter_map(|(_, &id)| id.filter(|&id| self.code.is_paid(id))).collect();
        self.code.pay_only(&free);
        self.pairs_invariants = false;
        (!free.is_empty()).then(|| self.select_all(roots))?
    }

    pub fn cheapest(&mut self, candidates: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
        let candidates: SmallVec<[Id; 4]> = candidates.into_iter().flatten().collect();
        if candidates.len() < 2 {
            return candidates.first().copied();
        }
        candidates.into_iter().min_by_key(|&id| self.code.estimate(&[id]))
    }

    /// The node itself in the type of `want`, if it fits there.
    pub fn exact(&mut self, node: NodeId, shape: Shape, signed: bool) -> Option<Id> {
        self.graph[node]
            .range
            .fits(shape.width, signed)
            .then(|| self.select(node, Want { shape, bits: shape.width }))?
    }

    pub fn select(&mut self, node: NodeId, want: Want) -> Option<Id> {
        let node = self.graph.low_bits(node, want.bits);
        if let Some(&known) = self.chosen.get(&(node, want)) {
            return known;
        } else if self.chosen.len() > MAX_WANTS {
            return None;
        }
        self.chosen.insert((node, want), None);
        let best = if let Some(number) = self.graph.as_constant(node) {
            Some(self.code.constants(want.shape, &[number]))
        } else if self.graph[node].is_scalar && want.shape.lanes > 0 {
            self.select(node, want.with_lanes(0)).map(|scalar| self.code.line(want.shape, Def::Splat, &[scalar]))
        } else {
            let widest = self.widest;
            let others = WIDTHS.into_iter().filter(|&width| width != want.shape.width && width <= widest);
            let mut candidates = [want.shape.width].into_iter().chain(others).map(|width| (width, node, want));
            if self.graph[node].is_invariant {
                candidates.find_map(|(width, node, want)| self.by_way_of(width, node, want))
            } else {
                let all: SmallVec<[_; 4]> =
                    candidates.map(|(width, node, want)| self.by_way_of(width, node, want)).collect();
                self.cheapest(all)
            }
        };
        self.chosen.insert((node, want), best);
        best
    }

    /// Computes the node at `width`, and casts it.
    fn by_way_of(&mut self, width: u32, node: NodeId, want: Want) -> Option<Id> {
        let range = self.graph[node].range;
        let signed = if want.bits <= width { false } else { range.signedness(width)? };
        let value =
            self.without_cast(node, Want { shape: Shape { width, ..want.shape }, bits: want.bits.min(width) })?;
        let cast = self.code.resize(value, want.shape.width, signed);
        if width > want.shape.width && range.signedness(want.shape.width).is_some() {
            // Nothing needs to be masked off before packing.
            self.code.fused(cast, self.code.registers(self.code.shape(value)) * UNIT * 5 / 4, &[value]);
        }
        Some(cast)
    }

    pub fn without_cast(&mut self, node: NodeId, want: Want) -> Option<Id> {
        if let Some(&known) = self.direct.get(&(node, want)) {
            return known;
        }
        self.direct.insert((node, want), None);
        let mut best = self.plainly(node, want);
        if !self.graph[node].is_invariant && want.shape.lanes > 0 {
            let others = [self.as_half(node, want), self.rearranged(node, want), self.idiom(node, want)];
            best = self.cheapest([best].into_iter().chain(others));
        }
        self.direct.insert((node, want), best);
        best
    }

    /// By the instruction that the node's kind names.
    fn plainly(&mut self, node: NodeId, want: Want) -> Option<Id> {
        let (kind, args) = (self.graph[node].kind.clone(), self.graph[node].args.clone());
        let Want { shape, bits } = want;
        Some(match kind {
            Kind::Constant(number) => self.code.constants(shape, &[number]),
            Kind::Constants(numbers) => self.code.constants(shape, &numbers),
            Kind::Input(index) if self.code.region.inputs[index].shape == shape => {
                self.code.line(shape, Def::Input(index), &[])
            }
            Kind::Input(_) => return None,
            Kind::Sized(_) => self.select(args[0], want)?,
            Kind::Pick(lanes) => {
                let from = want.with_lanes(self.graph[args[0]].lanes);
                let args: SmallVec<[Id; 2]> = args.iter().map(|&arg| self.select(arg, from)).collect::<Option<_>>()?;
                self.code.shuffle(&args, &lanes)
            }
            // The back ends know this form of an interleaved store, which is the vectorizer's.
            Kind::Zip if let Some(channels) = self.graph.channels(node) => {
                let lanes = shape.lanes / 4;
                let parts = channels.map(|channel| self.select(channel, want.with_lanes(lanes)));
                let parts: SmallVec<[Id; 4]> = parts.into_iter().collect::<Option<_>>()?;
                let halves = [self.code.concatenate(&parts[..2]), self.code.concatenate(&parts[2..])];
                let all =
                    self.code.shuffle(&halves, &(0..4 * lanes).map(|at| at % 4 * lanes + at / 4).collect::<Vec<_>>());
                // Two rounds of unpacking, and one of permuting.
                self.code.fused(all, self.code.registers(shape) * UNIT * 7 / 2, &parts)
            }
            Kind::Zip => {
                let half = want.with_lanes(shape.lanes / 2);
                let args = [self.select(args[0], half)?, self.select(args[1], half)?];
                self.code.shuffle(&args, &interleaving(shape.lanes / 2, 1))
            }
            Kind::Sum(_) => self.sum(&self.graph.terms(node), &[], want)?,
            Kind::Product => {
                let product = self.binary(Op::Mul, args[0], args[1], want)?;
                self.product_of(product, self.graph[args[0]].range.hull(self.graph[args[1]].range))
            }
            Kind::Bitwise(op) => {
                let mask = self.graph.as_constant(args[1]).filter(|&mask| op == Op::And && mask > 0);
                let value =
                    self.select(args[0], want.with_bits(mask.map_or(bits, |mask| bits.min(mask.ilog2() + 1))))?;
                let other = self.select(args[1], want)?;
                self.code.op(op, &[value, other])
            }
            Kind::Floor(by) => self.floor(args[0], by, want)?,
            Kind::Wrap { bits: kept, .. } if bits <= kept => self.select(args[0], want)?,
            Kind::Wrap { bits: kept, signed } => {
                let value = self.select(args[0], want.with_bits(kept))?;
                self.extend_in_place(value, kept, signed)
            }
            Kind::Min | Kind::Max => {
                let (signed, [a, b]) = self.comparable(args[0], args[1], shape)?;
                let ops = if kind == Kind::Min { [Op::UMin, Op::SMin] } else { [Op::UMax, Op::SMax] };
                self.code.op(ops[usize::from(signed)], &[a, b])
            }
            Kind::Abs => {
                let value = self.exact(args[0], shape, true)?;
                self.code.op(Op::Abs, &[value])
            }
            Kind::ShiftLeft | Kind::ShiftRight => self.shift(kind, args[0], args[1], want)?,
            Kind::Select(relation) => {
                let (signed, compared) = self.comparable(args[0], args[1], shape)?;
                let relation = match relation {
                    Op::Slt if !signed => Op::Ult,
                    Op::Sle if !signed => Op::Ule,
                    _ => relation,
                };
                let args =
                    [self.code.op(relation, &compared), self.select(args[2], want)?, self.select(args[3], want)?];
                self.code.op(Op::Select, &args)
            }
        })
    }

    fn binary(&mut self, op: Op, a: NodeId, b: NodeId, want: Want) -> Option<Id> {
        let args = [self.select(a, want)?, self.select(b, want)?];
        Some(self.code.op(op, &args))
    }

    /// Both nodes in one type, and whether that is signed.
    pub fn comparable(&mut self, a: NodeId, b: NodeId, shape: Shape) -> Option<(bool, [Id; 2])> {
        let range = self.graph[a].range.hull(self.graph[b].range);
        let signed = [true, false].into_iter().find(|&signed| range.fits(shape.width, signed))?;
        Some((signed, [self.exact(a, shape, signed)?, self.exact(b, shape, signed)?]))
    }

    /// Extends the low `bits` bits of each lane to all of it.
    pub fn extend_in_place(&mut self, value: Id, bits: u32, signed: bool) -> Id {
        if !signed {
            return self.code.with_constant(Op::And, value, (1 << bits) - 1);
        }
        let unused = i128::from(self.code.shape(value).width - bits);
        let raised = self.code.with_constant(Op::Shl, value, unused);
        self.code.with_constant(Op::AShr, raised, unused)
    }

    /// A product in 32 bits is cheaper if its factors, which lie in `range`, have only 16.
    fn product_of(&mut self, product: Id, range: Range) -> Id {
        if self.code.shape(product).width != 32 || !range.fits(16, true) {
            return product;
        }
        let factors = self.code.program[product].args.clone();
        self.one_instruction(product, &factors)
    }

    /// The sum of `terms` and of the values in `ready`. Invariant terms are added up before the loop, and terms with
    /// the same factor before they are multiplied.
    pub fn sum(&mut self, terms: &[Term], ready: &[Id], want: Want) -> Option<Id> {
        let (mut invariant, mut terms): (Vec<Term>, Vec<Term>) =
            terms.iter().partition(|term| self.graph[term.0].is_invariant);
        if invariant.len() > 1 && !(terms.is_empty() && ready.is_empty()) {
            invariant = vec![(self.graph.sum(&invariant), 1)];
        }
        terms.sort_by_key(|term| (term.1.unsigned_abs(), term.1 < 0));
        let mut grouped = Vec::new();
        for group in terms.chunk_by(|a, b| a.1.unsigned_abs() == b.1.unsigned_abs()) {
            match group[0].1 {
                1 | -1 => grouped.extend(group),
                factor => {
                    let units: Vec<Term> =
                        group.iter().map(|&(term, coefficient)| (term, coefficient / factor)).collect();
                    grouped.push((self.graph.sum(&units), factor));
                }
            }
        }
        let mut parts: SmallVec<[(Id, bool); 8]> = ready.iter().map(|&id| (id, false)).collect();
        for (term, coefficient) in grouped.into_iter().chain(invariant) {
            let zeros = coefficient.trailing_zeros();
            if zeros < want.bits {
                let value = self.select(term, want.with_bits(want.bits - zeros))?;
                parts.push(if coefficient.unsigned_abs().is_power_of_two() {
                    (self.code.with_constant(Op::Shl, value, zeros.into()), coefficient < 0)
                } else {
                    let product = self.code.with_constant(Op::Mul, value, coefficient);
                    (self.product_of(product, self.graph[term].range.hull(Range::exactly(coefficient))), false)
                });
            }
        }
        let first = parts.iter().position(|&(_, is_negated)| !is_negated);
        let first = first.map(|at| parts.remove(at).0).unwrap_or_else(|| self.code.constants(want.shape, &[0]));
        Some(parts.into_iter().fold(first, |sum, (part, is_negated)| {
            self.code.op(if is_negated { Op::Sub } else { Op::Add }, &[sum, part])
        }))
    }

    fn floor(&mut self, value: NodeId, by: u32, want: Want) -> Option<Id> {
        let whole =
            self.graph[value].range.signedness(want.shape.width).filter(|_| by < want.shape.width).and_then(|signed| {
                let value = self.exact(value, want.shape, signed)?;
                Some(self.code.with_constant(if signed { Op::AShr } else { Op::LShr }, value, by.into()))
            });
        let low_bits = (by + want.bits <= want.shape.width).then(|| self.select(value, want.with_bits(by + want.bits)));
        let low_bits = low_bits.flatten().map(|value| self.code.with_constant(Op::LShr, value, by.into()));
        self.cheapest([whole, low_bits])
    }

    /// An invariant amount may be too large for a narrow lane, so what it does there is worked out before the loop.
    fn shift(&mut self, kind: Kind, value: NodeId, amount: NodeId, want: Want) -> Option<Id> {
        let last = i128::from(want.shape.width - 1);
        let is_small = self.graph[amount].range.high <= last;
        (is_small || (self.graph[amount].is_invariant && !self.graph[value].is_invariant)).then_some(())?;
        let [zero, one, all, last] = [0, 1, -1, last].map(|number| self.graph.constant(number));
        if kind == Kind::ShiftLeft && !is_small {
            let factor = self.graph.node(Kind::ShiftLeft, &[one, amount]);
            return self.binary(Op::Mul, value, factor, want);
        }
        let limited = self.graph.extreme(Kind::Min, amount, last);
        let by = self.exact(limited, want.shape, false)?;
        if kind == Kind::ShiftLeft {
            let value = self.select(value, want)?;
            return Some(self.code.op(Op::Shl, &[value, by]));
        }
        let range = self.graph[value].range;
        let signed = if is_small { range.signedness(want.shape.width)? } else { range.fits(want.shape.width, true) };
        let value = self.exact(value, want.shape, signed)?;
        let shifted = self.code.op(if signed { Op::AShr } else { Op::LShr }, &[value, by]);
        if signed || is_small {
            return Some(shifted);
        }
        let kept = self.graph.node(Kind::Select(Op::Sle), &[amount, last, all, zero]);
        let kept = self.select(kept, want)?;
        Some(self.code.op(Op::And, &[shifted, kept]))
    }
}
