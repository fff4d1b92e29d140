//! All the ways to make the new code that were found, and the choice among them.
//!
//! A *part* is a row of registers or a scalar, and has one or more *ways*: a step, and the parts that it reads. The
//! first choice is by a cost in which each user pays its share of an operand. Then each choice is made again by what it
//! really adds to the rest, as technology mappers recover area.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::language::Opaque;
use super::machine::HALF;
use crate::fragment::ValueId;
use crate::rules::idioms::{Head, Reading};

/// Of one part, the ways that are kept for the second choice.
const MAX_WAYS: usize = 4;
/// What code before a loop counts, beside the same code in it.
const WEIGHT_BEFORE_LOOP: f32 = 0.06;

/// The share of its cost that a way may waste and still be taken as the best.
const LEAST_WASTE: f32 = 0.08;

/// In the mask of a shuffle, the bytes of the second operand are numbered from this on.
pub const SECOND: usize = 2 * HALF;

pub type PartId = usize;
/// A window, an offset and a number of bytes.
pub type Span = (u32, u32, u32);

/// Unless it says otherwise, a step gives one register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// All registers of the first operand. Any others only count for the price.
    Same,
    /// One register from each operand in turn. Any further operands only count for the price.
    Row,
    Register(usize),
    /// The bytes of all registers, or of a scalar.
    Constant(Vec<u8>),
    /// A scalar if it has up to eight bytes.
    Load {
        window: u32,
        offset: u32,
        bytes: u32,
    },
    /// The bytes of an input from this one on. A lane of one bit is a byte of ones or zeros. A scalar part is the whole
    /// of a scalar input.
    Input(ValueId, u32),
    /// Each byte names one of the first operand, or from 32 on, one of the last.
    Shuffle(Vec<u8>),
    /// Extends the lanes at the start of a register.
    Extend {
        from: u32,
        to: u32,
        signed: bool,
    },
    /// The machine's instruction of this index, on each register. One that packs takes two operands for its one.
    Instruction(usize),
    /// On each register. A lookup has its table as its first operand.
    Opaque(Opaque),
    /// Puts the other operands, which are scalars, into these lanes of the first.
    Insert {
        width: u32,
        lanes: Vec<usize>,
    },
    /// Fills all registers with a scalar, in lanes of this width.
    Splat(u32),
    /// A scalar of 64 bits: so many bytes of a scalar or a register, from the first on.
    Field {
        first: u32,
        bytes: u32,
        signed: bool,
    },
    /// Arithmetic on scalars of 64 bits.
    Scalar(Head, Reading),
    /// Gives the root of this index its successor, from lanes of this width, which may have to be extended.
    Result {
        root: usize,
        width: u32,
        signed: bool,
    },
    /// The same for a root that is the sum of the operand's lanes.
    Total(usize),
    /// Stores so many bytes of a register, from the first on.
    Store {
        window: u32,
        offset: u32,
        first: u32,
        bytes: u32,
    },
    /// Stands for the results and stores that are its operands.
    All,
}

/// A part, and the share of its cost that the user is thought to bear.
pub type Operand = (PartId, f32);

#[derive(Clone, Debug)]
pub struct Way {
    pub step: Step,
    pub cost: f32,
    /// How much of the cost goes to moving lanes, to empty lanes, or to an instruction that is slow at this width.
    pub waste: f32,
    pub operands: SmallVec<[Operand; 3]>,
    /// The index of the idiom that it rests on.
    pub idiom: Option<usize>,
}

impl Way {
    pub fn new(step: Step, cost: f32, operands: impl IntoIterator<Item = Operand>) -> Way {
        let moves = matches!(step, Step::Shuffle(_) | Step::Extend { .. } | Step::Insert { .. } | Step::Scalar(..));
        Way { step, cost, waste: if moves { cost } else { 0.0 }, operands: operands.into_iter().collect(), idiom: None }
    }

    pub fn same(operand: Operand) -> Way {
        Way::new(Step::Same, 0.0, [operand])
    }
}

/// So many registers of so many bytes. A scalar has no bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub registers: usize,
    pub bytes: usize,
}

impl Size {
    pub const SCALAR: Size = Size::one(0);

    pub const fn one(bytes: usize) -> Size {
        Size { registers: 1, bytes }
    }
}

pub struct Part {
    pub size: Size,
    /// The first is the chosen one.
    pub ways: Vec<Way>,
    /// The cost and the waste of that way, with its shares of its operands.
    pub flow: f32,
    waste: f32,
    is_invariant: bool,
    users: u32,
}

pub struct Plan {
    pub parts: Vec<Part>,
    steps: FxHashMap<(Size, Step, SmallVec<[PartId; 3]>), PartId>,
    is_loop: bool,
    invariants: Vec<ValueId>,
}

impl Plan {
    pub fn new(is_loop: bool, invariants: &[ValueId]) -> Plan {
        Plan { parts: Vec::new(), steps: FxHashMap::default(), is_loop, invariants: invariants.into() }
    }

    pub fn flow(&self, way: &Way) -> f32 {
        way.cost + way.operands.iter().map(|&(operand, share)| share * self.parts[operand].flow).sum::<f32>()
    }

    /// Whether another way could be much better.
    pub fn is_wasteful(&self, way: &Way) -> bool {
        self.waste(way) > 0.5 + LEAST_WASTE * self.flow(way)
    }

    /// Once the plan is settled.
    pub fn is_used(&self, part: PartId) -> bool {
        self.parts[part].users > 0
    }

    fn waste(&self, way: &Way) -> f32 {
        way.waste + way.operands.iter().map(|&(operand, share)| share * self.parts[operand].waste).sum::<f32>()
    }

    fn is_invariant(&self, way: &Way) -> bool {
        match way.step {
            Step::Load { .. } | Step::Result { .. } | Step::Total(_) | Step::Store { .. } => false,
            Step::Input(input, _) => self.invariants.contains(&input),
            _ => self.is_loop && way.operands.iter().all(|operand| self.parts[operand.0].is_invariant),
        }
    }

    /// A part that can be made in any of these ways.
    pub fn choice(&mut self, size: Size, mut ways: Vec<Way>) -> Option<PartId> {
        if let [Way { step: Step::Same, operands, idiom: None, .. }] = &ways[..]
            && let [(only, 1.0)] = operands[..]
        {
            return Some(only);
        }
        for way in &mut ways {
            let weight = if self.is_invariant(way) { WEIGHT_BEFORE_LOOP } else { 1.0 };
            (way.cost, way.waste) = (way.cost * weight, way.waste * weight);
        }
        ways.sort_by(|a, b| self.flow(a).total_cmp(&self.flow(b)));
        ways.truncate(MAX_WAYS);
        let (flow, is_invariant) = (self.flow(ways.first()?), self.is_invariant(&ways[0]));
        self.parts.push(Part { size, waste: self.waste(&ways[0]), ways, flow, is_invariant, users: 0 });
        Some(self.parts.len() - 1)
    }

    /// Any one of these parts, which hold the same.
    pub fn any_of(&mut self, parts: impl IntoIterator<Item = PartId>) -> Option<PartId> {
        let mut parts: SmallVec<[PartId; 4]> = parts.into_iter().collect();
        parts.dedup();
        self.choice(self.parts[*parts.first()?].size, parts.into_iter().map(|part| Way::same((part, 1.0))).collect())
    }

    /// The part that this one way makes. Equal ones are shared.
    pub fn part(&mut self, size: Size, way: Way) -> PartId {
        let key = (size, way.step.clone(), way.operands.iter().map(|operand| operand.0).collect());
        if let Some(&known) = self.steps.get(&key) {
            return known;
        }
        let part = self.choice(size, vec![way]).expect("there is a way");
        self.steps.insert(key, part);
        part
    }

    /// Makes `other` the first way of a part that is not used, unless `other` might need that part.
    pub fn make_same(&mut self, part: PartId, other: PartId) {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![other]);
        while let Some(next) = pending.pop() {
            let operands = self.parts[next].ways.iter().flat_map(|way| &way.operands);
            pending.extend(operands.map(|operand| operand.0).filter(|&operand| seen.insert(operand)));
        }
        if !seen.contains(&part) {
            self.parts[part].ways.insert(0, Way::same((other, 1.0)));
        }
    }

    /// Counts the users of the parts that `root` depends on, and improves their choices.
    pub fn settle(&mut self, root: PartId) {
        self.count(root, 1);
        self.improve(root);
    }

    /// Makes each choice again, and returns the cost of the plan. Doing so more than twice hardly changes anything.
    pub fn improve(&mut self, root: PartId) -> f32 {
        for part in (0..=root).rev() {
            if self.parts[part].users > 0 && self.parts[part].ways.len() > 1 {
                self.choose_again(part);
            }
        }
        self.parts.iter().filter(|part| part.users > 0).map(|part| part.ways[0].cost).sum()
    }

    fn choose_again(&mut self, part: PartId) {
        self.count_operands(part, 0, -1);
        let mut best = (0, f32::MAX);
        for way in 0..self.parts[part].ways.len() {
            let cost = self.count_operands(part, way, 1);
            self.count_operands(part, way, -1);
            if cost < best.1 {
                best = (way, cost);
            }
        }
        self.parts[part].ways.swap(0, best.0);
        self.count_operands(part, 0, 1);
    }

    /// Gives a part one user more or less, and returns the cost of all that is then first or no longer needed.
    fn count(&mut self, part: PartId, change: i32) -> f32 {
        let before = self.parts[part].users;
        self.parts[part].users = before.wrapping_add_signed(change);
        if before.min(self.parts[part].users) == 0 { self.count_operands(part, 0, change) } else { 0.0 }
    }

    fn count_operands(&mut self, part: PartId, way: usize, change: i32) -> f32 {
        let Way { mut cost, ref operands, .. } = self.parts[part].ways[way];
        for at in 0..operands.len() {
            cost += self.count(self.parts[part].ways[way].operands[at].0, change);
        }
        cost
    }
}
