//! Runs a function of LLVM IR, with poison, undef and undefined behaviour.
//!
//! It shares only the meaning of single operators with the pass. That meaning is tested against LLVM's constant
//! folder.

mod floats;
mod lane;
mod memory;
mod program;
mod read;

use fastrand::Rng;
use smallvec::{SmallVec, smallvec};

use super::IrType;
use crate::sample::{random_float, random_int};
use crate::smt::UndefModel;
use crate::term::{Flags, Format, Op, Word, mask, sign_bit};
use lane::Calculator;
pub use lane::Lane;
use memory::Memory;
use program::{Action, Attributes, Instruction, Label, Register};
pub use program::{Lanes, Program};

/// Enough for a loop to pass the end of a byte's range.
const MAX_WORK: usize = 3000;
/// The judge runs the original once for each choice of a `freeze`. One with more choices stays undecided.
const MAX_CHOICES: u128 = 16;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Returned,
    Undefined,
    OutOfWork,
}

/// What the outside saw of a run.
#[derive(Debug)]
pub struct Behaviour {
    pub arguments: Vec<Lanes>,
    /// The operands of each call and exception pad, and at last the returned value. Each is followed by the memory
    /// that can be seen then.
    pub events: Vec<Lanes>,
    pub end: End,
    pub work: usize,
}

/// The decision of one `freeze`, or of one operator on floats, in the original function.
pub struct Choice {
    pub taken: u128,
    pub among: u128,
}

/// Which side of a refinement a function is on.
pub enum Role<'a> {
    /// The run shows at least all that the function can do under these choices. It adds those that are missing.
    Original(&'a mut Vec<Choice>),
    /// The run shows only what the function can really do, and makes its choices at random.
    Optimized,
}

/// The source of arguments, of what calls and loads return, and of exceptions. Equal seeds give equal inputs.
struct World {
    rng: Rng,
    /// In how many of eight cases an input is undef, partly undef or poison.
    ill_defined: u8,
    /// Whether all inputs are like the first, which drives a sum to its extreme.
    is_steady: bool,
    undef: UndefModel,
}

impl World {
    fn new(seed: u64, undef: UndefModel) -> World {
        let mut rng = Rng::with_seed(seed);
        World { ill_defined: [0, 0, 1, 3][rng.usize(..4)], is_steady: rng.u8(..8) == 0, undef, rng }
    }

    /// Most inputs respect their attributes, since the others tell little.
    fn input(&mut self, ty: IrType, attributes: Attributes) -> Lanes {
        let mut steady = self.rng.clone();
        let (rng, width) = (if self.is_steady { &mut steady } else { &mut self.rng }, ty.width);
        let lane = |_| {
            let any = random_int(rng, width).word;
            let number = match (rng.u8(..8), attributes.range) {
                (0..7, Some((low, high))) => {
                    low.wrapping_add(any % (high.wrapping_sub(low) & mask(width))) & mask(width)
                }
                (0 | 1, _) if Format::WIDTHS.contains(&width) => Word::from(random_float(rng, Format::of(width))),
                _ => any,
            };
            match rng.u8(..4) {
                _ if attributes.noundef || rng.u8(..8) >= self.ill_defined => Lane::One(number),
                0 => Lane::Poison,
                1 if self.undef == UndefModel::Partial => {
                    Lane::of(vec![number, number ^ sign_bit(rng.u32(1..=width))], width)
                }
                _ => Lane::Undef,
            }
        };
        (0..ty.lane_count()).map(lane).collect()
    }
}

impl Program {
    /// Runs the function on the inputs that `seed` stands for.
    pub fn run(&self, seed: u64, is_big_endian: bool, undef: UndefModel, role: Role) -> Behaviour {
        let overestimates = matches!(role, Role::Original(_));
        let mut machine = Machine {
            program: self,
            is_big_endian,
            role,
            choices_made: 0,
            world: World::new(seed, undef),
            calculator: Calculator { overestimates, rng: Rng::with_seed(!seed), work: 0 },
            values: self.registers.iter().map(|(_, constant)| constant.clone()).collect(),
            memory: Memory::default(),
            events: Vec::new(),
        };
        if !self.pointers.is_empty() {
            machine.memory = Memory::with_buffers(&mut machine.world);
        }
        let argument = |&(parameter, attributes): &(Register, _)| {
            if self.pointers.contains(&parameter) {
                return machine.memory.argument(&mut machine.world);
            }
            machine.world.input(self.registers[parameter].0, attributes)
        };
        let arguments: Vec<Lanes> = self.parameters.iter().map(argument).collect();
        let Err(end) = machine.run(&arguments);
        Behaviour { arguments, events: machine.events, end, work: machine.calculator.work }
    }
}

struct Machine<'a> {
    program: &'a Program,
    is_big_endian: bool,
    role: Role<'a>,
    choices_made: usize,
    world: World,
    calculator: Calculator,
    /// By register.
    values: Vec<Lanes>,
    memory: Memory,
    events: Vec<Lanes>,
}

impl Machine<'_> {
    fn run(&mut self, arguments: &[Lanes]) -> Result<std::convert::Infallible, End> {
        let (program, mut label) = (self.program, 0);
        for (&(parameter, attributes), argument) in program.parameters.iter().zip(arguments) {
            self.values[parameter] = self.constrain(argument.clone(), parameter, attributes)?;
        }
        while self.calculator.work < MAX_WORK {
            let block = &program.blocks[label];
            let (terminator, body) = block.instructions.split_last().expect("a block has a terminator");
            for instruction in body {
                let lanes = self.execute(instruction)?;
                if let Some(result) = instruction.result {
                    self.values[result] = self.constrain(lanes, result, instruction.attributes)?;
                }
            }
            let next = *block.successors.get(self.successor(terminator)?).ok_or(End::Returned)?;
            self.enter(label, next);
            label = next;
        }
        Err(End::OutOfWork)
    }

    /// All phis of a block read their operands before any of them changes.
    fn enter(&mut self, from: Label, to: Label) {
        let phis = &self.program.blocks[to].phis;
        let incoming = |edges: &[(Label, Register)]| edges.iter().find(|edge| edge.0 == from).expect("an edge").1;
        let values: SmallVec<[Lanes; 3]> = phis.iter().map(|(_, edges)| self.values[incoming(edges)].clone()).collect();
        phis.iter().zip(values).for_each(|(&(phi, _), value)| self.values[phi] = value);
        self.calculator.work += 1;
    }

    fn ty(&self, register: Register) -> IrType {
        self.program.registers[register].0
    }

    /// The number in a scalar whose being undef or poison is undefined behaviour.
    fn defined(&self, register: Register) -> Result<Word, End> {
        if let Lane::One(number) = self.values[register][0] { Ok(number) } else { Err(End::Undefined) }
    }

    /// Applies attributes to `lanes`, which have the type of `register`.
    fn constrain(&self, mut lanes: Lanes, register: Register, attributes: Attributes) -> Result<Lanes, End> {
        if let Some((low, high)) = attributes.range {
            let width = self.ty(register).width;
            let is_inside =
                |number: Word| number.wrapping_sub(low) & mask(width) < high.wrapping_sub(low) & mask(width);
            for lane in &mut lanes {
                if *lane == Lane::Undef || !(0..lane.count(width)).all(|index| is_inside(lane.nth(index))) {
                    *lane = Lane::Poison;
                }
            }
        }
        let is_refused = attributes.noundef && !lanes.iter().all(|lane| matches!(lane, Lane::One(_)));
        if is_refused { Err(End::Undefined) } else { Ok(lanes) }
    }

    /// Hands control to other code for a while.
    fn show(&mut self, mut lanes: Lanes) {
        if !self.program.pointers.is_empty() {
            lanes.extend(self.memory.shown(self.calculator.overestimates));
            self.memory.disturb(&mut self.world);
        }
        self.events.push(lanes);
    }

    /// The index of the successor that a terminator goes to.
    fn successor(&mut self, terminator: &Instruction) -> Result<usize, End> {
        match &terminator.action {
            Action::Return => {
                let returned = terminator.operands[0];
                self.show(self.constrain(self.values[returned].clone(), returned, self.program.attributes)?);
                Err(End::Returned)
            }
            Action::Switch(cases) => {
                let condition = self.defined(terminator.operands[0])?;
                Ok(cases.iter().position(|&case| case == condition).map_or(0, |index| index + 1))
            }
            Action::MayUnwind => Ok(self.world.rng.usize(..2)),
            _ => Ok(0),
        }
    }

    fn execute(&mut self, instruction: &Instruction) -> Result<Lanes, End> {
        let (operands, ty) = (&instruction.operands[..], instruction.result.map(|result| self.ty(result)));
        let all_lanes =
            |machine: &Self| -> Lanes { operands.iter().flat_map(|&it| machine.values[it].clone()).collect() };
        if let Action::Call = instruction.action {
            self.show(all_lanes(self));
        }
        Ok(match (&instruction.action, ty) {
            (Action::Assume, _) if self.defined(operands[0])?.is_zero() => return Err(End::Undefined),
            (&Action::Store(access), _) => self.store(operands[0], operands[1], access).map(|()| Lanes::new())?,
            (_, None) => Lanes::new(),
            (&Action::Load(access), Some(ty)) => self.load(operands[0], ty, access)?,
            (&Action::Offset(step), _) => smallvec![self.offset(operands[0], operands[1], step)],
            (&Action::Allocate(bytes), _) => self.memory.allocate(bytes),
            (Action::Compute(Op::Freeze, _), Some(ty)) => {
                all_lanes(self).into_iter().map(|lane| self.freeze(lane, ty.width)).collect()
            }
            (&Action::Compute(op, flags), Some(ty)) => self.compute(op, flags, ty, operands)?,
            (&Action::WithOverflow(op, test), Some(ty)) => {
                let value = self.compute(op, Flags::NONE, ty, operands)?;
                value.into_iter().chain(self.compute(test, Flags::NONE, IrType { width: 1, ..ty }, operands)?).collect()
            }
            (Action::Shuffle(mask), Some(ty)) => {
                let mut lanes = all_lanes(self);
                for (at, index) in mask.iter().enumerate() {
                    if let Some(index) = index.filter(|_| mask[..at].contains(index)) {
                        lanes[index] = self.shared(&lanes[index], ty.width);
                    }
                }
                mask.iter().map(|index| index.map_or(Lane::Poison, |index| lanes[index].clone())).collect()
            }
            (&Action::Reduce(op), Some(IrType { width, .. })) => {
                let lanes = all_lanes(self);
                let mut join =
                    |all: Lane, next| self.calculator.apply(op, Flags::NONE, width, &[(&all, width), (next, width)]);
                smallvec![lanes[1..].iter().try_fold(lanes[0].clone(), &mut join)?]
            }
            (Action::Bitcast, Some(ty)) => self.repack(all_lanes(self), self.ty(operands[0]), ty)?,
            (_, Some(ty)) => self.world.input(ty, instruction.attributes),
        })
    }

    fn compute(&mut self, op: Op, flags: Flags, ty: IrType, operands: &[Register]) -> Result<Lanes, End> {
        let is_scalar_condition = ty.lanes > 0 && self.ty(operands[0]).lanes == 0;
        let condition = is_scalar_condition.then(|| self.shared(&self.values[operands[0]][0].clone(), 1));
        let mut result = Lanes::new();
        for lane in 0..ty.lane_count() {
            let mut args = [(&Lane::Poison, 0); 3];
            for (at, &operand) in operands.iter().enumerate() {
                let value = condition.as_ref().filter(|_| at == 0).unwrap_or_else(|| &self.values[operand][lane]);
                args[at] = (value, self.program.registers[operand].0.width);
            }
            let plain = self.calculator.apply(op, flags, ty.width, &args[..operands.len()])?;
            result.push(
                match op.chooses(flags).then(|| floats::results(op, flags, (&plain, ty.width), &args[..operands.len()]))
                {
                    Some(Some(all)) => self.freeze(all, ty.width),
                    Some(None) if self.calculator.overestimates && plain != Lane::Poison => Lane::Undef,
                    _ => plain,
                },
            );
        }
        Ok(result)
    }

    /// A lane of which one read goes into several lanes of a result. Separate sets would forget that those agree,
    /// and so hold too much. In the optimized function the read is therefore made here.
    fn shared(&mut self, lane: &Lane, width: u32) -> Lane {
        if self.calculator.overestimates { lane.clone() } else { lane.sample(width, &mut self.calculator.rng) }
    }

    fn freeze(&mut self, lane: Lane, width: u32) -> Lane {
        let lane = if lane == Lane::Poison { Lane::Undef } else { lane };
        match (&mut self.role, lane.count(width)) {
            (Role::Optimized, _) => lane.sample(width, &mut self.calculator.rng),
            (Role::Original(choices), among @ 2..=MAX_CHOICES) => {
                choices.extend((choices.len() == self.choices_made).then_some(Choice { taken: 0, among }));
                self.choices_made += 1;
                Lane::One(lane.nth(choices[self.choices_made - 1].taken))
            }
            _ => lane,
        }
    }

    /// Both types are views of one long integer, whose highest bits are the first lane on a big-endian target.
    fn repack(&mut self, mut lanes: Lanes, from: IrType, to: IrType) -> Result<Lanes, End> {
        if !to.width.is_multiple_of(from.width) {
            lanes = lanes.iter().map(|lane| self.shared(lane, from.width)).collect();
        }
        if self.is_big_endian {
            lanes.reverse();
        }
        let mut result: Lanes = smallvec![Lane::One(Word::ZERO); to.lane_count()];
        let mut bit = 0;
        while let Some(lane) = lanes.get((bit / from.width) as usize) {
            let (offset, place) = (bit % from.width, bit % to.width);
            let count = (from.width - offset).min(to.width - place);
            let field = self.calculator.move_bits((lane, from.width), [offset, count, place], to.width);
            let filled = &mut result[(bit / to.width) as usize];
            *filled =
                self.calculator.apply(Op::Or, Flags::NONE, to.width, &[(filled, to.width), (&field, to.width)])?;
            bit += count;
        }
        if self.is_big_endian {
            result.reverse();
        }
        Ok(result)
    }
}
