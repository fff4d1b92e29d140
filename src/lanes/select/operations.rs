//! Meets a goal with one instruction of the machine's table.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::super::language::{Kind, Node, Opaque};
use super::super::plan::{Operand, PartId, Step, Way};
use super::{Lane, Selector};
use crate::rules::idioms::{Head, Instruction, Move, Reading};
use crate::term::Op;

impl Selector<'_, '_> {
    /// Tries each form of the lane that is furthest from the inputs. The other lanes must have that form too, or be
    /// left as they are by its operator.
    pub(super) fn operations(&mut self, lanes: &[Lane], width: u32) -> Vec<Way> {
        let lead = lanes.iter().flatten().rev().copied().max_by_key(|&id| self.graph[id].height).expect("a lane");
        let forms: Vec<(Option<usize>, Node)> =
            self.graph.forms(lead).into_iter().map(|it| (it.0, it.1.clone())).collect();
        let mut ways = Vec::new();
        for (at, (idiom, node)) in forms.iter().enumerate().rev() {
            let (turn, known) = (forms[..at].iter().filter(|other| other.0 == *idiom).count(), ways.len());
            let alike: Vec<Option<Node>> =
                lanes.iter().map(|lane| self.form_like((*lane)?, node, *idiom, turn)).collect();
            match node.kind {
                Kind::Sum(_) => self.sum_ways(lanes, &alike, width, &mut ways),
                Kind::Apply(Head::Wrap { .. }) => self.wrap_ways(lanes, &alike, width, &mut ways),
                Kind::Apply(head) => {
                    if let Some(operands) = self.operands_of(lanes, &alike, head) {
                        self.instruction_ways(head, &operands, width, &mut ways);
                    }
                    self.dot_ways(lanes, &alike, width, &mut ways);
                }
                Kind::Opaque(opaque) => ways.extend(self.opaque(lanes, opaque, width)),
                Kind::Constant(_) | Kind::Field(_) => {}
            }
            ways[known..].iter_mut().for_each(|way| way.idiom = way.idiom.or(*idiom));
        }
        let is_constant = |id: &Id| self.graph.as_constant(*id).is_some();
        if self.graph[lead].node.head() != Some(Head::Add)
            && lanes.iter().flatten().any(is_constant)
            && self.goes_on(&ways)
        {
            self.sum_ways(lanes, &vec![None; lanes.len()], width, &mut ways);
        }
        ways
    }

    fn opaque(&mut self, lanes: &[Lane], opaque: Opaque, width: u32) -> Option<Way> {
        let nodes = lanes.iter().map(|lane| lane.map(|id| &self.graph[id].node));
        if nodes.clone().flatten().any(|node| node.kind != Kind::Opaque(opaque)) {
            return None;
        }
        let tuple = |at: usize| nodes.clone().map(|node| Some(node?.args[at])).collect::<Vec<Lane>>();
        let tuples: Vec<_> = (0..nodes.clone().flatten().next()?.args.len()).map(tuple).collect();
        let (cost, mut operands) = match opaque {
            Opaque::Lookup(table) if width == 8 && !self.machine.lookup.is_empty() => {
                let table = self.constant(&table.map(i128::from), width, self.size(lanes.len(), width));
                (self.machine.cost(Move::Lookup), vec![(table, 1.0)])
            }
            Opaque::Float(op) if width == 32 && (op != Op::SIToFP || self.range(&tuples[0]).fits(32, true)) => {
                (1.0, Vec::new())
            }
            _ => return None,
        };
        for lanes in &tuples {
            operands.push(self.operand(lanes, width)?);
        }
        Some(Way::new(Step::Opaque(opaque), cost * self.live_registers(lanes, width), operands))
    }

    /// The form of the class that the same idiom gave at the same turn, or else any with that head.
    fn form_like(&self, id: Id, like: &Node, idiom: Option<usize>, turn: usize) -> Option<Node> {
        let is_wrap = |node: &Node| matches!(node.head(), Some(Head::Wrap { .. }));
        let forms = self.graph.forms(id);
        let mut alike = forms.iter().filter(|form| form.1.head() == like.head() || (is_wrap(form.1) && is_wrap(like)));
        let same = alike.clone().filter(|form| form.0 == idiom).nth(turn);
        same.or_else(|| alike.next()).map(|form| form.1.clone())
    }

    /// A tuple for each operand.
    fn operands_of(&mut self, lanes: &[Lane], nodes: &[Option<Node>], head: Head) -> Option<Vec<Vec<Lane>>> {
        let arity = nodes.iter().flatten().next()?.args.len();
        let mut tuples = vec![vec![None; lanes.len()]; arity];
        for (at, (lane, node)) in lanes.iter().zip(nodes).enumerate() {
            let args = match (lane, node) {
                (None, _) => continue,
                (_, Some(node)) => node.args.clone(),
                (&Some(id), None) => self.leaving_alone(head, id)?,
            };
            tuples.iter_mut().zip(args).for_each(|(tuple, arg)| tuple[at] = Some(arg));
        }
        Some(tuples)
    }

    /// Operands with which the operator gives `id`.
    fn leaving_alone(&mut self, head: Head, id: Id) -> Option<SmallVec<[Id; 4]>> {
        let neutral = match head {
            Head::Shl | Head::Shr | Head::Or | Head::Xor => 0,
            Head::Mul => 1,
            Head::And => -1,
            Head::Min => self.graph[id].range.high,
            Head::Max => self.graph[id].range.low,
            Head::Named(_) if self.keeps(head, self.graph[id].range) => return Some(smallvec![id]),
            _ => return None,
        };
        Some(smallvec![id, self.graph.constant(neutral)])
    }

    /// Whether the operation has one operand, and seems to change no number of the range.
    pub(super) fn keeps(&self, head: Head, range: crate::facts::Interval) -> bool {
        let definitions = &self.graph.idioms.definitions;
        let samples = [range.low, range.low / 2 + range.high / 2, range.high];
        matches!(head, Head::Named(index) if definitions[index].arity == 1)
            && samples.into_iter().all(|number| head.evaluate(&[number], definitions) == number)
    }

    /// Whether the instruction can read these tuples.
    pub(super) fn accepts(&self, instruction: &Instruction, operands: &[Vec<Lane>]) -> bool {
        let divides_safely = |divisor: &[Lane]| self.as_constants(divisor).is_some() && self.range(divisor).low > 0;
        let takes = |(&(ty, is_uniform), lanes): (&(crate::rules::idioms::LaneType, bool), &Vec<Lane>)| {
            let mut classes = lanes.iter().flatten().map(|&id| self.graph.find(id));
            ty.holds(self.range(lanes))
                && (!is_uniform || classes.next().is_none_or(|first| classes.all(|id| id == first)))
        };
        instruction.operands.iter().zip(operands).all(takes)
            && (instruction.inner != Some(Head::Div) || divides_safely(&operands[1]))
    }

    /// The cheapest instruction for each width of the operands.
    pub(super) fn instruction_ways(&mut self, head: Head, operands: &[Vec<Lane>], width: u32, ways: &mut Vec<Way>) {
        let mut tried = SmallVec::<[u32; 3]>::new();
        for (index, &instruction) in self.machine.instructions.iter().enumerate() {
            let from = instruction.operands[0].0.width;
            let is_it = instruction.inner == Some(head) && instruction.group == 1 && instruction.result.width == width;
            if !is_it || tried.contains(&from) || !self.accepts(instruction, operands) {
                continue;
            }
            tried.push(from);
            ways.extend(match from.cmp(&width) {
                std::cmp::Ordering::Equal => self.lane_by_lane(index, operands),
                std::cmp::Ordering::Greater => self.packed(index, &operands[0], super::Stage::Widened(true)),
                std::cmp::Ordering::Less => self.long(index, operands),
            });
        }
    }

    /// For an instruction whose operands fill as many registers as its result.
    pub(super) fn lane_by_lane(&mut self, index: usize, operands: &[Vec<Lane>]) -> Option<Way> {
        let instruction = self.machine.instructions[index];
        let mut parts = SmallVec::<[Operand; 3]>::new();
        for (&(ty, _), lanes) in instruction.operands.iter().zip(operands) {
            let is_amount = ty.reading == Reading::Amount && self.as_constants(lanes).is_none();
            parts.push(if is_amount { self.amounts(lanes, ty.width)? } else { self.operand(lanes, ty.width)? });
        }
        let live = operands.iter().map(|lanes| self.live_registers(lanes, instruction.operands[0].0.width));
        let (cost, used) = (instruction.cost * live.fold(0.0, f32::max), operands[0].iter().flatten().count());
        let useful = (used * instruction.operands[0].0.width as usize / 8) as f32
            / self.plan.parts[parts[0].0].size.bytes as f32;
        Some(Way { waste: (cost - useful).max(0.0), ..Way::new(Step::Instruction(index), cost, parts) })
    }

    /// Amounts of shifts, masked so that no lane is poison. A back end sees that all are equal only if the mask is
    /// applied to the scalar.
    fn amounts(&mut self, lanes: &[Lane], width: u32) -> Option<Operand> {
        let (first, mask) = (*lanes.iter().flatten().next()?, i128::from(width - 1));
        if lanes.iter().flatten().all(|&id| id == first) {
            let mask = self.graph.constant(mask);
            let masked = self.graph.node(Kind::Apply(Head::And), &[first, mask]);
            return self.operand(&vec![Some(masked); lanes.len()], width);
        }
        let amounts = self.operand(lanes, width)?;
        Some((self.with_constant(Head::And, Reading::Bits, width, amounts, mask)?, 1.0))
    }

    /// Applies an operator to parts, of which the first has lanes that are read like this.
    pub(super) fn on_parts(
        &mut self,
        head: Head,
        reading: Reading,
        width: u32,
        operands: &[Operand],
    ) -> Option<PartId> {
        let is_it = |it: &&Instruction| {
            it.inner == Some(head)
                && it.group == 1
                && it.result.width == width
                && (it.operands[0].0.reading, it.operands[0].0.width) == (reading, width)
        };
        let (index, size) = (self.machine.instructions.iter().position(is_it)?, self.plan.parts[operands[0].0].size);
        let cost = self.machine.instructions[index].cost * size.registers as f32;
        Some(self.plan.part(size, Way::new(Step::Instruction(index), cost, operands.iter().copied())))
    }

    pub(super) fn with_constant(
        &mut self,
        head: Head,
        reading: Reading,
        width: u32,
        a: Operand,
        b: i128,
    ) -> Option<PartId> {
        let constant = self.constant(&[b], width, self.plan.parts[a.0].size);
        self.on_parts(head, reading, width, &[a, (constant, 1.0)])
    }

    /// A wrap is nothing in lanes that are no wider, and otherwise a mask or two shifts. A wrap of a right shift needs
    /// only the bits of the shifted value that it keeps.
    fn wrap_ways(&mut self, lanes: &[Lane], nodes: &[Option<Node>], width: u32, ways: &mut Vec<Way>) {
        let (mut inner, mut types) = (lanes.to_vec(), Vec::new());
        for (lane, node) in inner.iter_mut().zip(nodes).filter(|pair| pair.0.is_some()) {
            match node.as_ref().map(|node| (node.head(), node.args[0])) {
                Some((Some(Head::Wrap { bits, signed }), arg)) => {
                    *lane = Some(arg);
                    types.push((bits.min(width), signed && bits < width));
                }
                _ => types.push((width, false)),
            }
        }
        let ((bits, signed), is_uniform) = (types[0], types.iter().all(|&ty| ty == types[0]));
        if is_uniform && bits == width {
            return ways.extend(self.operand(&inner, width).map(Way::same));
        }
        if types.iter().all(|ty| !ty.1) {
            let mut masks = types.iter().map(|ty| (1 << ty.0) - 1);
            let masks = inner.iter().map(|lane| lane.and_then(|_| masks.next()).map(|mask| self.graph.constant(mask)));
            let masks = masks.collect();
            self.instruction_ways(Head::And, &[inner.clone(), masks], width, ways);
        }
        if is_uniform {
            ways.extend(self.field_by_shifts(&inner, bits, signed, width).map(|part| Way::same((part, 1.0))));
        }
    }

    fn field_by_shifts(&mut self, lanes: &[Lane], bits: u32, signed: bool, width: u32) -> Option<PartId> {
        let floors: Option<Vec<(Id, u32)>> = lanes.iter().flatten().map(|&id| self.graph.as_floor(id)).collect();
        let is_within = |floors: &Vec<(Id, u32)>| floors.iter().all(|it| it.1 == floors[0].1 && it.1 + bits <= width);
        let (whole, low) = match floors.filter(is_within) {
            Some(floors) => {
                let mut shifted = floors.iter().map(|floor| floor.0);
                (lanes.iter().map(|lane| lane.and_then(|_| shifted.next())).collect(), floors[0].1)
            }
            None if signed => (lanes.to_vec(), 0),
            None => return None,
        };
        let (mut high, above) = (self.operand(&whole, width)?, width - bits - low);
        if above > 0 && !signed {
            let shifted = self.with_constant(Head::Shr, Reading::Unsigned, width, high, low.into())?;
            return self.with_constant(Head::And, Reading::Bits, width, (shifted, 1.0), (1 << bits) - 1);
        } else if above > 0 {
            high = (self.with_constant(Head::Shl, Reading::Bits, width, high, above.into())?, 1.0);
        }
        let reading = if signed { Reading::Signed } else { Reading::Unsigned };
        self.with_constant(Head::Shr, reading, width, high, (width - bits).into())
    }
}
