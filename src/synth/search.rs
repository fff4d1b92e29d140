//! The search for a goal. It tries all candidates of no new instruction, then those of one, and so on.
//!
//! A candidate is built from the root down: it is a chain of instructions that ends in a *hole*, and the goal says what
//! the hole must give.

use std::ops::ControlFlow::{self, Break, Continue};

use smallvec::SmallVec;

use super::Vectors;
use super::goal::Goal;
use super::table::{Needs, Operand, Operation, Source, Table, count};
use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId};
use crate::synth::set::SmallSet;
use crate::term::{Flags, Op, Word};

/// Nearly all folds that people report missing need no more new instructions.
pub const MAX_NEW: usize = 3;
/// The search counts its work in ticks of about 10 ns, the time to compare a few entries with a goal.
const TICKS_PER_UNIT: usize = 10;
/// The search at one number of new instructions ends after this many ticks. Few goals come near it.
const MAX_TICKS: usize = 400_000;
/// What it costs to evaluate and store one term of the table, and to build and judge one candidate.
const TICKS_PER_EVALUATION: usize = 12;
const TICKS_PER_CANDIDATE: usize = 2000;

/// What the caller makes of a candidate.
pub enum Reply {
    /// It is taken. Go on, for candidates of at most this many instructions.
    Within(usize),
    /// It is refused. Go on as before.
    Next,
    Stop,
}

pub(super) type Flow = ControlFlow<()>;

/// Offers rewrites of the one root that agree with it on the batch of `vectors`, have at most `bound`
/// instructions, and use the values of the fragment and of `library`.
///
/// Returns the work done, in the units of [`Graph::work`](crate::saturate::Graph::work).
pub fn synthesize(
    fragment: &Fragment,
    library: &Rewrite,
    vectors: &Vectors,
    bound: usize,
    offer: &mut dyn FnMut(Rewrite) -> Reply,
) -> u64 {
    let batches = vectors.batches(library);
    let Some(root) = batches[fragment.roots[0].value.index()] else { return 0 };
    let goal = Goal::new(root.width, |at| (root.lanes[at], u64::MAX));
    let mut table = Table::new(fragment, library, &batches, bound);
    let (mut bound, mut essential, mut ticks) = (bound, SmallSet::default(), 0);
    let mut is_grown = false;
    for new in 0..=MAX_NEW {
        let Some(max_paid) = bound.checked_sub(new) else { break };
        table.restrict(max_paid);
        if new == 2 {
            essential = vectors.essential();
        }
        let input_bound = InputBound::of(&table);
        if count(essential) > input_bound.inputs(new) {
            continue;
        }
        if new >= 2 && !std::mem::replace(&mut is_grown, true) {
            table.grow();
        }
        let above = Vec::new();
        let mut search = Synthesizer {
            fragment,
            library,
            table: &table,
            essential,
            input_bound,
            new,
            bound,
            above,
            ticks: 0,
            offer,
        };
        let flow = search.solve(&goal, Needs::default());
        (bound, ticks) = (search.bound, ticks + search.ticks);
        if flow.is_break() {
            break;
        }
    }
    ((ticks + TICKS_PER_EVALUATION * (batches.len() + table.evaluations)) / TICKS_PER_UNIT) as u64
}

/// Bounds how many inputs a term can read. A candidate must read all that the root depends on, so this rules out most
/// of the search in a fragment with many inputs.
#[derive(Clone, Copy)]
struct InputBound {
    /// The most that one value at hand reads.
    per_value: usize,
    /// Whether a `select` can have a condition that takes no new instruction.
    has_condition: bool,
}

impl InputBound {
    fn of(table: &Table) -> InputBound {
        let per_value = table.at_hand().map(|entry| count(entry.needs.inputs)).max().unwrap_or(0);
        InputBound { per_value, has_condition: !table.of_width(1, 0).is_empty() }
    }

    /// For a term of `new` instructions. Each has two operands, except that a `select` has three.
    #[inline]
    fn inputs(self, new: usize) -> usize {
        self.per_value * (1 + new + if self.has_condition { new } else { new / 2 })
    }
}

pub(super) struct Synthesizer<'a> {
    fragment: &'a Fragment,
    library: &'a Rewrite,
    pub table: &'a Table,
    /// The inputs that every candidate must read.
    essential: SmallSet,
    input_bound: InputBound,
    /// Candidates have exactly this many new instructions, and at most `bound` in all.
    new: usize,
    bound: usize,
    /// The instructions above the hole, outermost first.
    above: Vec<Operation>,
    ticks: usize,
    offer: &'a mut dyn FnMut(Rewrite) -> Reply,
}

impl Synthesizer<'_> {
    /// How many new instructions are left for the hole of a candidate that needs `so_far`. `None` if no term in the
    /// hole can make it whole.
    #[inline]
    pub fn room(&self, so_far: Needs) -> Option<usize> {
        let room = self.new.checked_sub(so_far.new)?;
        let can_read_all = count(self.essential - so_far.inputs) <= self.input_bound.inputs(room);
        (can_read_all && count(so_far.paid) + self.new <= self.bound).then_some(room)
    }

    /// Whether a candidate that needs just this can be the answer.
    #[inline]
    pub fn is_whole(&self, needs: Needs) -> bool {
        needs.new == self.new && (self.essential - needs.inputs).is_empty() && needs.instructions() <= self.bound
    }

    /// The operator just above the hole.
    pub fn last_op(&self) -> Option<Op> {
        self.above.last().map(|operation| operation.op)
    }

    /// Counts work, and breaks once there has been too much.
    #[inline]
    pub fn charge(&mut self, ticks: usize) -> Flow {
        self.ticks += ticks;
        if self.ticks > MAX_TICKS { Break(()) } else { Continue(()) }
    }

    /// Looks for a term for the hole, given what the instructions above it need.
    pub fn solve(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let Some(room) = self.room(so_far) else { return Continue(()) };
        if let Some(number) = goal.constant_in(u32::MAX) {
            return if so_far.new == 0 && self.new == 0 {
                self.found(Operand::Number(number, goal.width))
            } else {
                Continue(())
            };
        }
        self.look_up(goal, so_far)?;
        if room > 0 {
            self.finish(goal, so_far)?;
            self.peel(goal, so_far)?;
        }
        Continue(())
    }

    /// Fills the hole with each entry of the table that meets the goal.
    pub fn look_up(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (table, Some(room @ 0..=1)) = (self.table, self.room(so_far)) else { return Continue(()) };
        let candidates = table.of_width(goal.width, room);
        for &index in candidates {
            if goal.is_met_by(&table.entries[index].batch) && self.is_whole(so_far.and(table.entries[index].needs)) {
                self.found(Operand::Entry(index))?;
            }
        }
        self.charge(16 + candidates.len() / 4)
    }

    /// Runs `inner` with `operation` around the hole.
    pub fn under(&mut self, operation: Operation, inner: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.above.push(operation);
        let flow = inner(self);
        self.above.pop();
        flow
    }

    /// Offers the candidate that ends in `operation`, which has no hole.
    pub fn found_operation(&mut self, operation: Operation) -> Flow {
        self.under(operation, |search| search.found(Operand::Hole))
    }

    /// Offers the candidate that has `innermost` in its hole.
    pub fn found(&mut self, innermost: Operand) -> Flow {
        let mut rewrite = self.library.clone();
        let mut hole = self.build(&mut rewrite, innermost, None);
        for operation in self.above.iter().rev() {
            hole = Some(self.build_operation(&mut rewrite, operation, hole));
        }
        rewrite.results = hole.into_iter().collect();
        match (self.offer)(rewrite.pruned(self.fragment)) {
            Reply::Within(bound) => self.bound = bound,
            Reply::Next => {}
            Reply::Stop => return Break(()),
        }
        self.charge(TICKS_PER_CANDIDATE)
    }

    fn ty(&self, width: u32) -> crate::term::Type {
        self.fragment[self.fragment.roots[0].value].ty.with_width(width)
    }

    fn build(&self, rewrite: &mut Rewrite, operand: Operand, hole: Option<ValueId>) -> Option<ValueId> {
        Some(match operand {
            Operand::Hole => return hole,
            Operand::Number(number, width) => {
                rewrite.push(self.fragment, Value::constant(self.ty(width), [Lane::Int(Word::from(number))]))
            }
            Operand::Entry(index) => match &self.table.entries[index].source {
                Source::AtHand(id) => *id,
                Source::New(operation) => self.build_operation(rewrite, operation, None),
            },
        })
    }

    fn build_operation(&self, rewrite: &mut Rewrite, operation: &Operation, hole: Option<ValueId>) -> ValueId {
        if let (Op::Mul, &[x, Operand::Number(factor, width)]) = (operation.op, &operation.args[..])
            && factor.is_power_of_two()
        {
            return self.build_operation(
                rewrite,
                &Operation::new(Op::Shl, width, &[x, Operand::Number(factor.ilog2().into(), width)]),
                hole,
            );
        }
        let args: SmallVec<[ValueId; 3]> =
            operation.args.iter().filter_map(|&arg| self.build(rewrite, arg, hole)).collect();
        rewrite.push(self.fragment, Value::instruction(operation.op, Flags::NONE, self.ty(operation.width), &args))
    }
}
