//! Finds the differences, comparisons and masks of addresses that need no `ptrtoint` or `inttoptr`.

use rustc_hash::FxHashSet;

use super::excerpts::{Folder, below};
use crate::bridge::{Excerpt, ExcerptOutline, member};
use crate::fragment::{Fragment, Lane, Rewrite, Root, Value, ValueId};
use crate::llvm::{Operation, Val};
use crate::term::{Flags, Op, Word};

/// Arithmetic on addresses is short, and the search takes each `getelementptr` for several instructions.
const MAX_MEMBERS: usize = 16;
/// How far above a cast a root may be.
const MAX_ROOT_DISTANCE: usize = 8;

pub fn is_pointer_cast(value: Val) -> bool {
    value.converts_pointer()
        && matches!(value.operation(), Some(Operation::PointerToInteger(_) | Operation::IntegerToPointer(_)))
}

/// Whether it makes a pointer from another.
fn is_step(value: Val) -> bool {
    value.ty().is_plain_pointer()
        && matches!(
            value.operation(),
            Some(Operation::Address { .. } | Operation::MaskPointer(..) | Operation::OnFields(Op::Select))
        )
}

fn is_member(value: Val) -> bool {
    let is_scalar = |it: Val| it.ty().lanes().is_none() && it.ty().width().is_some();
    let is_arithmetic = member(value)
        .is_some_and(|it| it.op != Op::Freeze && is_scalar(value) && it.args.iter().all(|&arg| is_scalar(arg)));
    is_arithmetic
        || is_pointer_cast(value)
        || is_step(value)
        || matches!(value.operation(), Some(Operation::ComparePointers(..)))
}

impl Folder<'_> {
    /// `instructions` are in the order of the function.
    pub(super) fn addresses(&mut self, instructions: &[Val]) {
        let (mut reached, mut level): (FxHashSet<Val>, Vec<Val>) = Default::default();
        level.extend(instructions.iter().copied().filter(|&it| is_pointer_cast(it)));
        for _ in 0..MAX_ROOT_DISTANCE {
            level.retain(|&it| reached.insert(it));
            level = level.iter().flat_map(|it| it.users().take(MAX_MEMBERS)).filter(|&user| is_member(user)).collect();
        }
        // A pointer is a root only for the sake of its own offset or mask.
        let is_root = |it: Val| match it
            .only_user()
            .filter(|user| reached.contains(user) && !self.analyses.is_deeper(*user, it))
        {
            _ if it.ty().is_plain_pointer() => is_step(it) && it.operands().skip(1).any(|step| reached.contains(&step)),
            user => user.is_none_or(|user| user.ty().is_plain_pointer()),
        };
        let roots: Vec<Val> = instructions.iter().copied().filter(|&it| reached.contains(&it) && is_root(it)).collect();
        for root in roots.into_iter().rev() {
            if !self.is_erased(root) {
                self.fold_address(root);
            }
        }
    }

    fn lift_address(&self, root: Val, takes_steps: bool, shows_wrapping: bool) -> Option<Excerpt> {
        let admits = |it: Val| is_member(it) && (takes_steps || !is_step(it)) && !self.analyses.is_deeper(root, it);
        let (members, _) = below(&[root], MAX_MEMBERS, admits);
        let is_about_casts = members.len() > 1 && members.iter().any(|&it| is_pointer_cast(it));
        if !is_about_casts || (takes_steps && !members.iter().any(|&it| is_step(it))) {
            return None;
        }
        let outline = ExcerptOutline { root: Some(root), members: &members, accesses: &[], shows_wrapping };
        let mut excerpt = Excerpt::lift(self.analyses, &outline)?;
        excerpt.set_processor(self.processor);
        Some(excerpt)
    }

    fn fold_address(&mut self, root: Val) {
        // For a named target the casts are free, so only arithmetic that cancels gains.
        if self.is_for_a_target() {
            if !root.ty().is_plain_pointer()
                && let Some(excerpt) = self.lift_address(root, true, false).filter(reads_a_base_twice)
                && let Some(rewrite) = self.improved(excerpt.fragment())
            {
                self.attempt(&excerpt, &rewrite, None);
            }
            return;
        }
        if let Some(excerpt) = self.lift_address(root, true, true)
            && [true, false].into_iter().any(|is_signed| self.order_offsets(&excerpt, is_signed))
        {
            return;
        }
        for takes_steps in [true, false] {
            let Some(excerpt) = self.lift_address(root, takes_steps, false) else { continue };
            // Even the same arithmetic may do without its casts.
            let rewrites = self.improved(excerpt.fragment()).into_iter().chain([Rewrite::identity(excerpt.fragment())]);
            if rewrites.into_iter().any(|rewrite| self.attempt(&excerpt, &rewrite, None))
                || self.shorten_offset(&excerpt)
            {
                return;
            }
        }
    }

    /// The cheapest address of a pointer may be that of another, which cannot stand for it. This keeps its base.
    fn shorten_offset(&mut self, excerpt: &Excerpt) -> bool {
        let fragment = excerpt.fragment();
        let Some([base, offset]) =
            excerpt.step(fragment.roots[0].value).filter(|_| excerpt.anchor().ty().is_plain_pointer())
        else {
            return false;
        };
        let draft = Fragment::new(fragment.values.clone(), vec![Root { value: offset, conditions: Vec::new() }]);
        let Some(mut rewrite) = self.improved(&draft) else { return false };
        let sum = Value::instruction(Op::Add, Flags::NONE, fragment[base].ty, &[base, rewrite.results[0]]);
        rewrite.results = vec![rewrite.push(fragment, sum)];
        self.attempt(excerpt, &rewrite, None)
    }

    /// Two addresses from one base that do not wrap are ordered like their offsets. Returns whether that was folded.
    fn order_offsets(&mut self, excerpt: &Excerpt, is_signed: bool) -> bool {
        let (fragment, mut rewrite) = (excerpt.fragment(), Rewrite::default());
        let root = &fragment[fragment.roots[0].value];
        let (Some(op @ (Op::Ult | Op::Ule)), &[a, b]) = (root.op(), root.operands()) else { return false };
        let bases = |id: ValueId| std::iter::successors(Some(id), |&id| Some(excerpt.step(id)?[0]));
        let Some(base) = bases(a).find(|&base| bases(b).any(|other| other == base)) else { return false };
        let offsets = [a, b].map(|id| {
            let steps = bases(id).take_while(|&id| id != base).filter_map(|id| Some(excerpt.step(id)?[1]));
            let sum = steps.reduce(|sum, step| {
                rewrite.push(fragment, Value::instruction(Op::Add, Flags::NONE, fragment[a].ty, &[sum, step]))
            });
            sum.unwrap_or_else(|| rewrite.push(fragment, Value::constant(fragment[a].ty, [Lane::Int(Word::ZERO)])))
        });
        let op = match op {
            Op::Ult if is_signed => Op::Slt,
            Op::Ule if is_signed => Op::Sle,
            unsigned => unsigned,
        };
        let compared = rewrite.push(fragment, Value::instruction(op, Flags::NONE, root.ty, &offsets));
        let draft = Fragment::new(rewrite.joined(fragment), vec![Root { value: compared, conditions: Vec::new() }]);
        let better = self.improved(&draft).unwrap_or_else(|| Rewrite::identity(&draft));
        self.attempt(excerpt, &Rewrite::new([rewrite.values, better.values].concat(), better.results), None)
    }
}

fn reads_a_base_twice(excerpt: &Excerpt) -> bool {
    let fragment = excerpt.fragment();
    let reads =
        |base: ValueId| fragment.values.iter().flat_map(Value::operands).filter(|&&operand| operand == base).count();
    fragment.ids().filter_map(|id| excerpt.step(id)).any(|[base, _]| reads(base) > 1)
}
