//! What is proposed for random vector code must be well-typed and right.

use fastrand::Rng;

use super::estimate::Code;
use super::layout::interleaving;
use super::*;
use crate::smt::Budget;
use crate::term::Op::{self, *};

const BINARY: [Op; 19] =
    [Add, Add, Add, Sub, Mul, Mul, And, Or, Xor, UMin, UMax, SMin, SMax, UAddSat, SAddSat, USubSat, SSubSat, Shl, LShr];

struct Generator<'a> {
    rng: Rng,
    code: Code<'a>,
    made: Vec<Id>,
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn constant(&mut self, shape: Shape) -> Id {
        let numbers = [0, 1, 2, 3, 127, 128, 255, 256, -1, -128, 32767, self.rng.i128(..99), self.rng.i128(..)];
        let numbers: Vec<i128> = (0..self.pick(&[1, 1, 1, 1, 2])).map(|_| self.pick(&numbers)).collect();
        self.code.constants(shape, &numbers)
    }

    /// Some lanes of an input, or a scalar input in every lane.
    fn leaf(&mut self, shape: Shape) -> Id {
        let index = self.rng.usize(..self.code.region.inputs.len());
        let (from, signed) = (self.code.region.inputs[index].shape, self.rng.u8(..4) == 0);
        let input = self.code.line(from, Def::Input(index), &[]);
        let lanes = if from.lanes == 0 {
            self.code.line(Shape { lanes: shape.lanes, ..from }, Def::Splat, &[input])
        } else {
            let stride = (from.lanes / shape.lanes).max(1);
            let first = self.rng.u32(..stride);
            self.code
                .shuffle(&[input], &(0..shape.lanes).map(|at| (first + at * stride) % from.lanes).collect::<Vec<_>>())
        };
        self.code.resize(lanes, shape.width, signed)
    }

    fn shuffled(&mut self, shape: Shape, depth: u32) -> Id {
        let lanes = shape.lanes;
        let (from, mask): (u32, Vec<u32>) = match self.rng.u8(..6) {
            0 | 1 if lanes.is_multiple_of(2) => (lanes / 2, interleaving(lanes / 2, 1)),
            2 if lanes.is_multiple_of(2) => (lanes / 2, (0..lanes).collect()),
            3 if lanes.is_multiple_of(3) => {
                (lanes / 3 * 2, (0..lanes).map(|at| at % 3 * (lanes / 3) + at / 3).collect())
            }
            4 => (lanes, (lanes - 1..2 * lanes - 1).collect()),
            _ => (lanes, (0..lanes).map(|_| self.rng.u32(..2 * lanes)).collect()),
        };
        let args = [(); 2].map(|()| self.value(Shape { lanes: from, ..shape }, depth));
        let mask = mask.into_iter().map(|lane| (self.rng.u8(..50) > 0).then_some(lane));
        self.code.line(shape, Def::Shuffle(mask.collect()), &args)
    }

    fn value(&mut self, shape: Shape, depth: u32) -> Id {
        let earlier = self.made.iter().copied().rfind(|&id| self.code.shape(id) == shape);
        let Some(depth) = depth.checked_sub(1) else {
            return match (self.rng.u8(..6), earlier) {
                (0, _) => self.constant(shape),
                (1, Some(earlier)) => earlier,
                _ => self.leaf(shape),
            };
        };
        let other_depth = self.rng.u32(..=depth);
        let value = match self.rng.u8(..12) {
            0 | 1 => self.shuffled(shape, depth),
            2..=4 => {
                let (width, signed) = (self.pick(&[8, 16, 32, 32, 32, 64]), self.rng.bool());
                let value = self.value(Shape { width, ..shape }, depth);
                self.code.resize(value, shape.width, signed)
            }
            5 => {
                let (value, op, by) =
                    (self.value(shape, depth), self.pick(&[Shl, LShr, AShr]), self.rng.u32(..shape.width));
                self.code.with_constant(op, value, by.into())
            }
            6 => {
                let [a, b, yes, no] = [depth, 0, other_depth, 0].map(|depth| self.value(shape, depth));
                let relation = self.pick(&[Eq, Ne, Ult, Ule, Slt, Sle]);
                let test = self.code.op(relation, &[a, b]);
                if self.rng.bool() {
                    self.code.op(Select, &[test, yes, no])
                } else {
                    self.code.resize(test, shape.width, true)
                }
            }
            7 => {
                let value = self.value(shape, depth);
                self.code.op(Abs, &[value])
            }
            _ => {
                let (args, op) = ([self.value(shape, depth), self.value(shape, other_depth)], self.pick(&BINARY));
                self.code.op(op, &args)
            }
        };
        self.made.push(value);
        value
    }
}

fn random_region(seed: u64) -> Region {
    let mut rng = Rng::with_seed(seed);
    let lanes = [1, 3, 4, 6, 8, 12, 16, 16][rng.usize(..8)];
    let input = |_| {
        let shape =
            Shape { lanes: lanes * [0, 1, 1, 2, 3, 4][rng.usize(..6)], width: [8, 8, 8, 16, 16, 32][rng.usize(..6)] };
        Input { shape, is_invariant: shape.lanes == 0, is_well_defined: rng.bool() }
    };
    let empty = Region {
        inputs: (0..3).map(input).collect(),
        program: Program::default(),
        is_big_endian: seed.is_multiple_of(5),
    };
    let mut generator = Generator { rng, code: Code::new(&empty, 128), made: Vec::new() };
    let shape = Shape { lanes, width: generator.pick(&[8, 8, 16, 32]) };
    let results: Vec<Id> = (0..generator.pick(&[1, 1, 2])).map(|_| generator.value(shape, 4)).collect();
    Region { program: generator.code.program.extract(&results), ..empty.clone() }
}

#[test]
fn proposals_for_random_code_are_not_refuted() {
    let cases = std::env::var("UNCAST_FUZZ_CASES").map_or(300, |cases| cases.parse::<u64>().unwrap() / 50);
    let mut proved = 0;
    for (seed, style) in (0..cases).flat_map(|seed| [(seed, Style::WideLanes), (seed, Style::Shuffles)]) {
        let region = random_region(seed);
        let Some(program) = propose(&region, 128, style, 0.0) else { continue };
        let both =
            || format!("seed {seed}, {style:?}:\n{}\n{}", region.as_loop(&region.program), region.as_loop(&program));
        assert!(region.admits(&program), "{}", both());
        let verdict = prove(&region, &program, Budget { gates: 100, ..Budget::units(20_000) }).map(drop);
        assert!(verdict != Err(Failure::Refuted), "{}", both());
        proved += u64::from(verdict.is_ok());
    }
    assert!(proved > cases, "only {proved} of {} were proved", 2 * cases);
}
