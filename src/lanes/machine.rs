//! The instructions and moves that one processor has.

use crate::facts::Interval;
use crate::fragment::Unit;
use crate::rules::idioms::{Idioms, Instruction, LaneType, Move, Needs, Reading};

/// Most instructions work on each run of this many bytes by itself.
pub const HALF: usize = 16;

pub struct Machine<'a> {
    /// In bytes: one half or two.
    pub register: usize,
    /// The cheapest first.
    pub instructions: Vec<&'a Instruction>,
    /// The names of the intrinsic that looks up bytes.
    pub lookup: &'a [String],
    moves: [Option<f32>; Move::NAMES.len()],
}

impl<'a> Machine<'a> {
    pub fn new(unit: &Unit, idioms: &'a Idioms) -> Machine<'a> {
        let has =
            |needs: &Needs| needs.architecture == unit.architecture && needs.features.iter().all(|it| unit.has(it));
        let mut instructions: Vec<&Instruction> = idioms.instructions.iter().filter(|it| has(&it.needs)).collect();
        instructions.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let cost = |what: Move| {
            idioms.moves.iter().filter(|it| it.what == what && has(&it.needs)).map(|it| it.cost).reduce(f32::min)
        };
        let has_halves = unit.register_bits as usize > 8 * HALF && cost(Move::Halves).is_some();
        let register = if has_halves { 2 * HALF } else { HALF };
        let lookup = idioms
            .moves
            .iter()
            .find(|it| !it.intrinsic.is_empty() && has(&it.needs))
            .map_or(&[][..], |it| &it.intrinsic);
        Machine { register, instructions, lookup, moves: Move::NAMES.map(|(_, what)| cost(what)) }
    }

    pub fn can(&self, what: Move) -> Option<f32> {
        self.moves[what as usize]
    }

    /// The back end finds some way to make a move that the table lacks, and it is slow.
    pub fn cost(&self, what: Move) -> f32 {
        const IMPROVISED: f32 = 8.0;
        self.can(what).unwrap_or(IMPROVISED)
    }
}

impl LaneType {
    /// The numbers that an instruction can read from such a lane. `None` if only their low bits count.
    pub fn range(self) -> Option<Interval> {
        match self.reading {
            Reading::Bits => None,
            Reading::Unsigned | Reading::Signed => Some(Interval::of_type(self.width, self.reading == Reading::Signed)),
            Reading::Amount => Some(Interval { low: 0, high: i128::from(self.width) - 1 }),
        }
    }

    pub fn holds(self, range: Interval) -> bool {
        self.range().is_none_or(|own| own.hull(range) == own)
    }
}
