//! Computes classes as scalars, and puts those into lanes.

use egg::Id;
use smallvec::SmallVec;

use super::super::language::{Field, Kind, Source};
use super::super::plan::{PartId, Size, Step, Way};
use super::{Lane, MAX_DEPTH, Selector};
use crate::facts::Interval;
use crate::rules::idioms::{Head, Move, Reading};

/// Scalar instructions have units of their own.
const SCALAR_COST: f32 = 0.6;
/// To put more scalars than this into lanes is never worth it, unless that is done before a loop.
const MAX_INSERTED: usize = 4;

impl Selector<'_, '_> {
    pub(super) fn splat(&mut self, id: Id, width: u32, size: Size) -> Option<PartId> {
        let (scalar, mut cost) = (self.scalar(id)?, self.machine.cost(Move::Bytes).min(2.0));
        if self.graph.as_field(id).is_none_or(|field| 8 * field.bytes < width) {
            cost += 1.0;
        }
        Some(self.plan.part(size, Way::new(Step::Splat(width), cost, [(scalar, 1.0)])))
    }

    pub(super) fn assembled(&mut self, lanes: &[Lane], width: u32) -> Option<Way> {
        let varying = lanes.iter().flatten().filter(|&&id| self.graph.as_constant(id).is_none());
        if varying.clone().count() > MAX_INSERTED && !varying.clone().all(|&id| self.graph[id].is_invariant) {
            return None;
        }
        let (size, mut registers) = (Size::one(self.size(lanes.len(), width).bytes), Vec::new());
        for own in lanes.chunks(size.bytes * 8 / width as usize) {
            let numbers: Vec<i128> =
                own.iter().map(|lane| lane.and_then(|id| self.graph.as_constant(id)).unwrap_or(0)).collect();
            let (mut operands, mut places) = (vec![(self.constant(&numbers, width, size), 1.0)], Vec::new());
            for (at, id) in own.iter().enumerate().filter_map(|(at, lane)| Some((at, (*lane)?))) {
                if self.graph.as_constant(id).is_none() {
                    operands.push((self.scalar(id)?, 1.0));
                    places.push(at);
                }
            }
            let cost = self.machine.cost(Move::Insert) * places.len() as f32;
            registers.push(self.plan.part(size, Way::new(Step::Insert { width, lanes: places }, cost, operands)));
        }
        Some(Self::row(registers, []))
    }

    /// The low 64 bits of the class.
    fn scalar(&mut self, id: Id) -> Option<PartId> {
        let id = self.graph.find(id);
        if let Some(&known) = self.scalars.get(&id) {
            return known;
        } else if self.depth == MAX_DEPTH {
            return None;
        }
        (self.depth, self.work) = (self.depth + 1, self.work + 1);
        let part = self.compute(id);
        self.depth -= 1;
        self.scalars.insert(id, part);
        part
    }

    fn number(&mut self, number: i128) -> PartId {
        self.constant(&[number], 64, Size::SCALAR)
    }

    fn on_scalars(&mut self, head: Head, reading: Reading, operands: &[PartId]) -> PartId {
        let way = Way::new(Step::Scalar(head, reading), SCALAR_COST, operands.iter().map(|&part| (part, 1.0)));
        self.plan.part(Size::SCALAR, way)
    }

    fn compute(&mut self, id: Id) -> Option<PartId> {
        let node = self.graph[id].node.clone();
        let mut args = node.args.iter().map(|&arg| self.scalar(arg)).collect::<Option<SmallVec<[PartId; 4]>>>()?;
        match node.kind {
            Kind::Constant(number) => Some(self.number(number)),
            Kind::Field(field) => self.scalar_field(field),
            Kind::Sum(coefficients) => {
                let mut sum = None;
                for (mut term, by) in args.into_iter().zip(coefficients) {
                    if by != 1 {
                        let by = self.number(by.into());
                        term = self.on_scalars(Head::Mul, Reading::Bits, &[term, by]);
                    }
                    sum = Some(sum.map_or(term, |before| self.on_scalars(Head::Add, Reading::Bits, &[before, term])));
                }
                sum
            }
            Kind::Apply(Head::Wrap { bits, signed: false }) => {
                args.push(self.number((1 << bits) - 1));
                Some(self.on_scalars(Head::And, Reading::Bits, &args))
            }
            Kind::Apply(head @ (Head::Wrap { .. } | Head::Mul | Head::And | Head::Or | Head::Xor)) => {
                Some(self.on_scalars(head, Reading::Bits, &args))
            }
            Kind::Apply(Head::Named(_)) | Kind::Opaque(_) => None,
            Kind::Apply(head) => {
                let exact =
                    if matches!(head, Head::Shl | Head::Shr | Head::Select) { &node.args[..1] } else { &node.args };
                let range = exact.iter().map(|&arg| self.graph[arg].range).reduce(Interval::hull)?;
                let signed = [true, false].into_iter().find(|&signed| head == Head::Shl || range.fits(64, signed))?;
                if matches!(head, Head::Shl | Head::Shr) && self.graph.as_constant(node.args[1]).is_none() {
                    let mask = self.number(63);
                    args[1] = self.on_scalars(Head::And, Reading::Bits, &[args[1], mask]);
                }
                Some(self.on_scalars(head, if signed { Reading::Signed } else { Reading::Unsigned }, &args))
            }
        }
    }

    fn scalar_field(&mut self, Field { source, first, bytes, signed }: Field) -> Option<PartId> {
        let (whole, first, cost) = match source {
            _ if !bytes.is_power_of_two() => return None,
            Source::Window(window) => (self.load((window, first, bytes)), 0, 0.0),
            Source::Input(input) if !self.fragment[input].is_vector() => {
                (self.plan.part(Size::SCALAR, Way::new(Step::Input(input, 0), 0.0, [])), first, 0.0)
            }
            Source::Input(_) if !first.is_multiple_of(bytes) => return None,
            Source::Input(input) => {
                let (register, first) = self.input_register(input, first);
                (register, first, self.machine.cost(Move::Insert))
            }
        };
        Some(self.plan.part(Size::SCALAR, Way::new(Step::Field { first, bytes, signed }, cost, [(whole, 1.0)])))
    }
}
