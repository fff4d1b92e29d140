//! Why a loop or a block stays as it is.

use std::fmt;

use super::shapes::Shape;
use super::subjects::{Subject, has_vectors};
use super::unlocks::Unlock;
use crate::llvm::{Analyses, Block};
use crate::pass::Pass;
use crate::pass::leeway::may_get_vector_code;
use crate::pass::regions::Fate;
use crate::target::{Estimate, Measure};

/// Code that gains more than this on average was refused for one processor model, for short loops, or for a new branch.
const CLEAR_GAIN: f64 = 1.1;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// The function is compiled under another cost than throughput.
    NotForSpeed,
    /// See [`may_get_vector_code`].
    Forbidden,
    NoVectorUnit,
    MaxRewrites,
    /// No region was found in it.
    NoRegion,
    /// LLVM's vector loop widens nothing; only its remainder does.
    AlreadyNarrow,
    TooLarge,
    /// The guessed costs of the old code and of the best new code.
    NoCheaper(f32, Option<f32>),
    NoFaster(Estimate),
    Unproved,
    Unplaced,
    OverBudget,
}

pub struct Miss {
    pub cause: Cause,
    pub shape: Option<Shape>,
    pub is_scalar_loop: bool,
    pub unlock: Option<Unlock>,
}

impl Miss {
    /// The chief cause, for programs.
    pub fn name(&self) -> &'static str {
        match self.cause {
            Cause::NotForSpeed => "cost",
            Cause::Forbidden => "forbidden",
            Cause::NoVectorUnit => "target",
            Cause::MaxRewrites => "max-rewrites",
            Cause::NoRegion if self.is_scalar_loop => "scalar",
            Cause::NoRegion | Cause::TooLarge | Cause::Unplaced => "shape",
            Cause::AlreadyNarrow => "already-narrow",
            Cause::NoCheaper(..) => "no-cheaper",
            Cause::NoFaster(_) => "no-faster",
            Cause::Unproved => "proof",
            Cause::OverBudget => "budget",
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.cause, &self.shape) {
            (Cause::NoRegion, Some(shape)) if self.is_scalar_loop => {
                write!(f, "LLVM left it scalar, and it has {shape}")
            }
            (Cause::NoRegion, None) if self.is_scalar_loop => {
                f.write_str("LLVM left it scalar; the remarks of loop-vectorize say why")
            }
            (Cause::NoRegion, Some(shape)) => write!(f, "its shape is not handled: it has {shape}"),
            (cause, shape) => {
                write!(f, "{}{cause}", if self.is_scalar_loop { "LLVM left it scalar, and " } else { "" })?;
                shape.iter().try_for_each(|shape| write!(f, "; it has {shape}"))
            }
        }?;
        self.unlock.iter().try_for_each(|unlock| write!(f, "; {unlock}"))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = match *self {
            Cause::NotForSpeed => "new vector code needs the throughput cost, as at -O2 and -O3",
            Cause::Forbidden => "a sanitizer, `noimplicitfloat` or big-endian ARM rules out new vector code",
            Cause::NoVectorUnit => "new vector code needs the vector registers of x86-64 or AArch64",
            Cause::MaxRewrites => "the limit of `max-rewrites` was reached",
            Cause::NoRegion => "too few of its results are stored side by side or added up",
            Cause::AlreadyNarrow => "LLVM's vector code widens nothing already",
            Cause::TooLarge => "it is too long for one search, or the target is big-endian",
            Cause::NoCheaper(old, None) => return write!(f, "no other code was found (guessed cost {old:.0})"),
            Cause::NoCheaper(old, Some(new)) => {
                return write!(f, "no clearly cheaper code was found (guessed cost {new:.0}, now {old:.0})");
            }
            Cause::NoFaster(Estimate { before, after, setup: [old, new], .. }) => {
                let verdict = if after * CLEAR_GAIN < before { "not always" } else { "not clearly" };
                write!(f, "the new code is {verdict} faster (estimated {after:.1} cycles, now {before:.1}")?;
                if new > old {
                    write!(f, "; around the loop {new:.1}, now {old:.1}")?;
                }
                ")"
            }
            Cause::Unproved => "cheaper code was found, but its proof failed or ran out",
            Cause::Unplaced => "cheaper code was proved, but it could not be placed or priced here",
            Cause::OverBudget => "the budget ran out before its search; the effort `full` has a larger one",
        };
        f.write_str(text)
    }
}

impl Pass {
    /// `fates` are those of the function's regions. `None` if the subject's chief blocks changed.
    pub(super) fn explain(&self, analyses: &Analyses, subject: &Subject, fates: &[(Block, Fate)]) -> Option<Miss> {
        let (main, function) = (&subject.members[0], analyses.function);
        let blocks: Vec<Block> = subject.members.iter().filter(|it| it.runs_with(main)).map(|it| it.block).collect();
        // The region that came nearest to a change, and of those the largest.
        let nearness = |&&(_, fate): &&(Block, Fate)| match fate {
            Fate::NotFound(index) => (0, self.searches.fragment(index).values.len()),
            Fate::TooLarge => (1, 0),
            Fate::Unplaced => (2, 0),
            Fate::NoFaster(_) => (3, 0),
            Fate::Unproved => (4, 0),
            Fate::OverBudget => (5, 0),
            Fate::Changed => (6, 0),
        };
        let nearest = fates.iter().filter(|(block, _)| blocks.contains(block)).max_by_key(nearness);
        let cause = match nearest.map(|&(_, fate)| fate) {
            Some(Fate::Changed) => return None,
            Some(Fate::NotFound(index)) => {
                let proposal = self.searches.optimizer.propose(self.searches.fragment(index));
                Cause::NoCheaper(proposal.old_cost, proposal.new_cost)
            }
            Some(Fate::TooLarge) => Cause::TooLarge,
            Some(Fate::Unplaced) => Cause::Unplaced,
            Some(Fate::NoFaster(estimate)) => Cause::NoFaster(estimate),
            Some(Fate::Unproved) => Cause::Unproved,
            Some(Fate::OverBudget) => Cause::OverBudget,
            None if self.target.measure != Measure::Throughput || function.is_for_size() => Cause::NotForSpeed,
            None if !may_get_vector_code(function, &self.target) => Cause::Forbidden,
            None if self.target.vector_unit(self.target.processor(function)).is_none() => Cause::NoVectorUnit,
            None if self.proved >= self.max_changes => Cause::MaxRewrites,
            None if main.widened == 0 && has_vectors(main.block) => Cause::AlreadyNarrow,
            None => Cause::NoRegion,
        };
        if !matches!(cause, Cause::NoRegion | Cause::NoCheaper(..) | Cause::NoFaster(_)) {
            return Some(Miss { cause, shape: None, is_scalar_loop: false, unlock: None });
        }
        let unlock = self.unlock(function, nearest.map_or(main.block, |&(block, _)| block));
        let is_about_aliases = unlock.as_ref().is_some_and(Unlock::is_about_aliases);
        let shape = if is_about_aliases { Some(Shape::Overlap) } else { Shape::find(analyses, main, &blocks) };
        let is_scalar_loop = subject.depth.is_some() && !blocks.iter().any(|&block| has_vectors(block));
        Some(Miss { cause, shape, is_scalar_loop, unlock })
    }
}

#[cfg(test)]
mod tests {
    use crate::llvm::Module;
    use crate::optimize::{Effort, Optimizer};
    use crate::pass::{Interest, Objective, Pass, Survey};
    use crate::target::Target;

    const SCALE: &str = r#"target triple = "x86_64-unknown-linux-gnu"
        define <16 x i8> @scale(<16 x i8> %a, <16 x i8> %b) {
          %x = zext <16 x i8> %a to <16 x i32>
          %y = zext <16 x i8> %b to <16 x i32>
          %product = mul <16 x i32> %x, %y
          %scaled = udiv <16 x i32> %product, splat (i32 255)
          %bytes = trunc <16 x i32> %scaled to <16 x i8>
          ret <16 x i8> %bytes
        }"#;

    #[test]
    fn a_spent_budget_is_named() {
        let causes = |base: i64| {
            let (module, mut optimizer) =
                (Module::parse("scale", SCALE.as_bytes()).unwrap(), Optimizer::new(Effort::Fast));
            optimizer.tuning.regions.allowance.base = base;
            let target = Target::new(&module.triple(), Objective::Throughput.measure());
            let mut pass = Pass::lowering(Objective::Throughput, optimizer, target);
            (pass.changes, pass.survey) = (Some(Vec::new()), Some(Survey::new(Interest { misses: true, code: false })));
            pass.run(&module.functions());
            let remarks = pass.survey.unwrap().take_remarks(&pass.changes.unwrap());
            remarks.iter().map(|remark| remark.cause).collect::<Vec<_>>()
        };
        assert_eq!([causes(-1_000_000), causes(1_000_000)], [[Some("budget")], [None]]);
    }
}
