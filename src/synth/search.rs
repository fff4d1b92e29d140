//! The search for a goal, with fewer new instructions first.

use std::ops::ControlFlow::{self, Break, Continue};

use smallvec::SmallVec;

use super::Vectors;
use super::goal::Goal;
use super::table::{Needs, Operand, Origin, Step, Table};
use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId, ValueSet};
use crate::term::{Flags, Op, Word};

/// Nearly all folds that people report missing need no more new instructions.
pub const MAX_NEW: usize = 3;
/// In terms looked at: some milliseconds, which few goals come near.
const MAX_WORK: usize = 400_000;

/// What the caller makes of a candidate.
pub enum Reply {
    /// Go on, for candidates of at most this many instructions.
    Within(usize),
    Next,
    Stop,
}

pub(super) type Flow = ControlFlow<()>;

/// Offers rewrites of the one root that agree with it on the batch of `vectors`, have at most `bound`
/// instructions, and use the values of the fragment and of `library`.
pub fn synthesize(
    fragment: &Fragment,
    library: &Rewrite,
    vectors: &Vectors,
    bound: usize,
    offer: &mut dyn FnMut(Rewrite) -> Reply,
) {
    let batches = vectors.batches(library);
    let Some(root) = batches[fragment.roots[0].value.index()] else { return };
    let goal = Goal::new(root.width, |at| (root.lanes[at], u64::MAX));
    let mut table = Table::new(fragment, library, &batches, bound);
    let (mut bound, mut essential) = (bound, ValueSet::default());
    for new in 0..=MAX_NEW {
        if new > bound {
            return;
        } else if new == 2 {
            table.grow();
            essential = vectors.essential();
        }
        let mut search =
            Search { fragment, library, table: &table, essential, new, bound, steps: Vec::new(), work: 0, offer };
        if search.solve(&goal, Needs::default()).is_break() {
            return;
        }
        bound = search.bound;
    }
}

pub(super) struct Search<'a> {
    fragment: &'a Fragment,
    library: &'a Rewrite,
    pub table: &'a Table,
    pub essential: ValueSet,
    /// Candidates have exactly this many new instructions, and at most `bound` in all.
    new: usize,
    bound: usize,
    /// The instructions above the hole, outermost first.
    steps: Vec<Step>,
    work: usize,
    offer: &'a mut dyn FnMut(Rewrite) -> Reply,
}

impl Search<'_> {
    /// How many more new instructions a candidate that needs `so_far` may have.
    #[inline]
    pub fn room(&self, so_far: Needs) -> Option<usize> {
        Some(self.new.checked_sub(so_far.new)?.min(self.bound.checked_sub(so_far.instructions())?))
    }

    /// Whether a candidate that needs just this can be the answer.
    #[inline]
    pub fn is_whole(&self, needs: Needs) -> bool {
        needs.new == self.new && (self.essential - needs.inputs).is_empty() && needs.instructions() <= self.bound
    }

    /// The operator just above the hole.
    pub fn last_op(&self) -> Option<Op> {
        self.steps.last().map(|step| step.op)
    }

    #[inline]
    pub fn charge(&mut self, work: usize) -> Flow {
        self.work += work;
        if self.work > MAX_WORK { Break(()) } else { Continue(()) }
    }

    /// Looks for a term for the hole, given what the steps above it need.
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

    pub fn look_up(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (table, Some(room @ 0..=1)) = (self.table, self.room(so_far)) else { return Continue(()) };
        let candidates = table.of_width(goal.width, room);
        for &index in candidates {
            if goal.is_met_by(&table.terms[index].batch) && self.is_whole(so_far.and(table.terms[index].needs)) {
                self.found(Operand::Term(index))?;
            }
        }
        self.charge(16 + candidates.len() / 4)
    }

    /// Runs `inner` with `step` around the hole.
    pub fn under(&mut self, step: Step, inner: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.steps.push(step);
        let flow = inner(self);
        self.steps.pop();
        flow
    }

    /// Offers the candidate that ends in `step`, which has no hole.
    pub fn found_step(&mut self, step: Step) -> Flow {
        self.under(step, |search| search.found(Operand::Hole))
    }

    pub fn found(&mut self, innermost: Operand) -> Flow {
        let mut rewrite = self.library.clone();
        let mut hole = self.build(&mut rewrite, innermost, None);
        for step in self.steps.iter().rev() {
            hole = Some(self.build_step(&mut rewrite, step, hole));
        }
        rewrite.results = hole.into_iter().collect();
        match (self.offer)(rewrite.pruned(self.fragment)) {
            Reply::Within(bound) => self.bound = bound,
            Reply::Next => {}
            Reply::Stop => return Break(()),
        }
        self.charge(MAX_WORK / 200)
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
            Operand::Term(index) => match &self.table.terms[index].origin {
                Origin::AtHand(id) => *id,
                Origin::New(step) => self.build_step(rewrite, step, None),
            },
        })
    }

    fn build_step(&self, rewrite: &mut Rewrite, step: &Step, hole: Option<ValueId>) -> ValueId {
        if let (Op::Mul, &[x, Operand::Number(factor, width)]) = (step.op, &step.args[..])
            && factor.is_power_of_two()
        {
            return self.build_step(
                rewrite,
                &Step::new(Op::Shl, width, &[x, Operand::Number(factor.ilog2().into(), width)]),
                hole,
            );
        }
        let args: SmallVec<[ValueId; 3]> = step.args.iter().filter_map(|&arg| self.build(rewrite, arg, hole)).collect();
        rewrite.push(self.fragment, Value::instruction(step.op, Flags::NONE, self.ty(step.width), &args))
    }
}
