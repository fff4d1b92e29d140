//! Straight-line vector code, with shuffles and bitcasts. Trusted.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::term::{Flags, Op};

/// The widths of lanes that vector units have. Comparisons give one bit.
pub const WIDTHS: [u32; 4] = [8, 16, 32, 64];

/// The type of a value. A scalar has zero lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub lanes: u32,
    pub width: u32,
}

impl Shape {
    pub fn bits(self) -> u32 {
        self.lanes.max(1) * self.width
    }
}

/// The index of a line in its program.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// The region's input of this index.
    Input(usize),
    /// One number for a scalar or a splat, otherwise one for each lane. `None` is poison.
    Constant(Rc<[Option<u64>]>),
    /// Works on each lane by itself. It is neither a division nor a `freeze`.
    Op(Op, Flags),
    /// A scalar in every lane.
    Splat,
    /// Lanes of two operands of one shape, numbered through. `None` is poison.
    Shuffle(Rc<[Option<u32>]>),
    /// These lanes of one operand, which the IR loads from memory one by one.
    Gather(Rc<[u32]>),
    Bitcast,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub shape: Shape,
    pub def: Def,
    pub args: SmallVec<[Id; 3]>,
}

/// Operands come before their users.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub lines: Vec<Line>,
    pub results: Vec<Id>,
    /// The inputs that it reads through a `freeze`.
    pub frozen: Vec<usize>,
    /// Invariant lines that stand in the loop all the same, because they are part of a machine instruction there.
    pub in_loop: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub shape: Shape,
    /// Whether it is computed before the loop.
    pub is_invariant: bool,
    /// Whether it is known to be neither undef nor poison.
    pub is_well_defined: bool,
}

/// The vector code of one loop. Its results are the values that something else uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub inputs: Vec<Input>,
    pub program: Program,
    pub is_big_endian: bool,
}

impl Region {
    /// For each line of `program`, whether it stands before the loop.
    pub fn hoisted_in(&self, program: &Program) -> Vec<bool> {
        let mut hoisted = Vec::new();
        for (id, line) in program.lines.iter().enumerate() {
            hoisted.push(match line.def {
                Def::Input(index) => self.inputs[index].is_invariant,
                _ => line.args.iter().all(|&arg| hoisted[arg]) && !program.in_loop.contains(&id),
            });
        }
        hoisted
    }

    /// The inputs that may be undef, and of which one instruction may copy a lane into several. The copies must agree,
    /// which a proof of each lane alone does not show. So a new program must freeze these.
    pub fn copied_inputs(&self) -> impl Iterator<Item = usize> {
        let has_repeats = |lanes: Vec<u32>| lanes.iter().collect::<FxHashSet<_>>().len() < lanes.len();
        let copies = |&id: &Id| match &self.program[id].def {
            Def::Shuffle(mask) => has_repeats(mask.iter().flatten().copied().collect()),
            Def::Gather(lanes) => has_repeats(lanes.to_vec()),
            def => *def == Def::Splat,
        };
        let is_copied = self.program.cone(self.program.ids().filter(copies));
        self.program.lines.iter().zip(is_copied).filter_map(|(line, is_copied)| match line.def {
            Def::Input(index) if is_copied && !self.inputs[index].is_well_defined => Some(index),
            _ => None,
        })
    }

    /// Whether `program` is well-typed, reads each input in one place, and can stand in for the region's own.
    pub fn admits(&self, program: &Program) -> bool {
        let mut is_read = vec![false; self.inputs.len()];
        let is_sound = |(id, line): (Id, &Line)| {
            let Line { shape, def, args } = line;
            if args.iter().any(|&arg| arg >= id) || !(shape.width == 1 || WIDTHS.contains(&shape.width)) {
                return false;
            }
            let args: SmallVec<[Shape; 3]> = args.iter().map(|&arg| program[arg].shape).collect();
            match (def, &args[..]) {
                (&Def::Input(index), []) => {
                    self.inputs.get(index).is_some_and(|input| input.shape == *shape)
                        && !std::mem::replace(&mut is_read[index], true)
                }
                (Def::Constant(lanes), []) => {
                    (lanes.len() == 1 || lanes.len() == shape.lanes.max(1) as usize)
                        && lanes.iter().flatten().all(|number| number.leading_zeros() >= 64 - shape.width)
                }
                (&Def::Op(op, flags), _) => {
                    let widths: SmallVec<[u32; 3]> = args.iter().map(|arg| arg.width).collect();
                    Def::holds(op)
                        && op.accepts(shape.width, &widths)
                        && op.allowed_flags().contains(flags)
                        && args.iter().all(|arg| arg.lanes == shape.lanes)
                }
                (Def::Splat, &[scalar]) => shape.lanes > 0 && scalar == Shape { lanes: 0, ..*shape },
                (Def::Shuffle(mask), &[a, b]) => {
                    (a, a.width, mask.len()) == (b, shape.width, shape.lanes as usize)
                        && a.lanes.min(shape.lanes) > 0
                        && mask.iter().flatten().all(|&lane| lane < 2 * a.lanes)
                }
                (Def::Gather(lanes), &[from]) => {
                    (from.width, lanes.len()) == (shape.width, shape.lanes as usize)
                        && shape.lanes > 0
                        && lanes.iter().all(|&lane| lane < from.lanes)
                }
                (Def::Bitcast, &[from]) => {
                    from.bits() == shape.bits() && from.width != shape.width && from.width.min(shape.width) >= 8
                }
                _ => false,
            }
        };
        let shapes = |of: &Program| of.results.iter().map(|&id| Some(of.lines.get(id)?.shape)).collect::<Vec<_>>();
        program.lines.iter().enumerate().all(is_sound) && shapes(program) == shapes(&self.program)
    }
}

impl Def {
    /// Whether a program can hold the operator.
    pub fn holds(op: Op) -> bool {
        use Op::*;
        op.is_comparison()
            || op.is_shift()
            || matches!(op, ZExt | SExt | Trunc | Add | Sub | Mul | And | Or | Xor | Select | Abs)
            || matches!(op, UMin | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat)
    }
}

impl Program {
    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.lines.len()
    }

    /// For each line, whether it is one of `from` or something that they are computed from.
    pub fn cone(&self, from: impl IntoIterator<Item = Id>) -> Vec<bool> {
        let mut cone = vec![false; self.lines.len()];
        from.into_iter().for_each(|id| cone[id] = true);
        for id in self.ids().rev() {
            if cone[id] {
                self[id].args.iter().for_each(|&arg| cone[arg] = true);
            }
        }
        cone
    }

    /// The lines that `results` need, in the order in which they need them.
    pub fn extract(&self, results: &[Id]) -> Program {
        fn copy(from: &Program, id: Id, to: &mut Program, moved: &mut FxHashMap<Id, Id>) -> Id {
            if !moved.contains_key(&id) {
                let args = from[id].args.iter().map(|&arg| copy(from, arg, to, moved)).collect();
                to.lines.push(Line { args, ..from[id].clone() });
                moved.insert(id, to.lines.len() - 1);
            }
            moved[&id]
        }
        let (mut program, mut moved) = Default::default();
        let results = results.iter().map(|&id| copy(self, id, &mut program, &mut moved)).collect();
        Program { results, ..program }
    }
}

impl std::ops::Index<Id> for Program {
    type Output = Line;
    fn index(&self, id: Id) -> &Line {
        &self.lines[id]
    }
}
