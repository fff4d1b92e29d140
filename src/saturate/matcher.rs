//! Walks the decision trees of the rules over a snapshot of the e-graph, and reports the matches that are new.

use std::ops::ControlFlow::{self, Continue};

use egg::Id;

use super::Node;
use super::constants::as_small;
use super::snapshot::{Class, Snapshot};
use super::tables::{Branch, CompiledRule, Matcher, Novelty, Test};
use crate::term::{Format, Op};

/// What one term of a left side matched.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    pub class: Id,
    /// If the term is the second operand of an optional operator that was absent, the neutral number that it stands
    /// for. The class then only gives its width.
    pub neutral: Option<i8>,
}

/// A `u8` indexes the slots without a check, and a node in the last one still has room for its operands.
const SLOTS: usize = u8::MAX as usize + 3;

impl Matcher {
    /// Calls `found` with the slots of each match that has changed in a way that matters to its rule, until it breaks.
    pub(super) fn search<'m>(
        &'m self,
        snapshot: &Snapshot,
        found: impl FnMut(&'m CompiledRule, &[Slot]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut search = Matching { matcher: self, snapshot, slots: [Slot::default(); SLOTS], found };
        for (id, class) in snapshot.classes() {
            search.slots[0].class = id;
            for (node, novelty) in snapshot.nodes(class) {
                let Some(op) = node.op() else { continue };
                search.try_node(node, 1, &self.trees[op as usize], Path { novelty: *novelty, commuted: 0 })?;
            }
        }
        Continue(())
    }
}

/// What is known of the nodes that have been matched so far.
#[derive(Clone, Copy)]
struct Path {
    novelty: Novelty,
    /// Those whose operands were exchanged, as in [`CompiledRule::symmetric`].
    commuted: u32,
}

struct Matching<'m, 's, F> {
    matcher: &'m Matcher,
    snapshot: &'s Snapshot,
    slots: [Slot; SLOTS],
    found: F,
}

impl<'m, 's, F: FnMut(&'m CompiledRule, &[Slot]) -> ControlFlow<()>> Matching<'m, 's, F> {
    #[inline]
    fn slot(&self, slot: u8) -> Slot {
        self.slots[usize::from(slot)]
    }

    #[inline]
    fn class(&self, slot: u8) -> &'s Class {
        self.snapshot.class(self.slot(slot).class)
    }

    /// Walks `branches` with the operands of `node` in the slots from `to` on, in each order that it allows.
    #[inline]
    fn try_node(&mut self, node: &Node, to: u8, branches: &[Branch], path: Path) -> ControlFlow<()> {
        let ([a, b, c], at) = (node.padded_args().map(|class| Slot { class, neutral: None }), usize::from(to));
        self.slots[at..at + 3].copy_from_slice(&[a, b, c]);
        self.walk(branches, path)?;
        if node.commuted().is_some() {
            self.slots[at..at + 2].copy_from_slice(&[b, a]);
            self.walk(branches, Path { commuted: path.commuted | 1u32.unbounded_shl(to.into()), ..path })?;
        }
        Continue(())
    }

    fn walk(&mut self, branches: &[Branch], path: Path) -> ControlFlow<()> {
        let mut at = 0;
        while let Some(branch) = branches.get(at) {
            at += 1;
            let goes_on_below = match branch.test {
                Test::Descend { from, to, op, optional } => {
                    if optional || self.class(from).ops.may_hold(op) {
                        let below = &branches[at..at + branch.size as usize];
                        self.descend(branch, (from, to, op, optional), below, path)?;
                    }
                    false
                }
                Test::Same(a, b) => match (self.slot(a).neutral, self.slot(b).neutral) {
                    (None, None) => self.slot(a).class == self.slot(b).class,
                    (a, b) => a == b,
                },
                Test::Constant(slot) => self.class(slot).is_constant || self.slot(slot).neutral.is_some(),
                Test::Number(slot, number) => match self.slot(slot).neutral {
                    Some(neutral) => i64::from(neutral) == number,
                    None => self.class(slot).small == as_small(number, self.class(slot).width),
                },
                Test::HasWidth(slot, width) => self.class(slot).width == width,
                Test::SameWidth(a, b) => self.class(a).width == self.class(b).width,
                Test::WidthsAtMost(summands, limit) => {
                    let scaled = |&(slot, factor): &(u8, i8)| i32::from(factor) * self.class(slot).width as i32;
                    summands.iter().map(scaled).sum::<i32>() <= limit.into()
                }
                Test::EvenBytes(slot) => self.class(slot).width.is_multiple_of(16),
                Test::HasFormat(slot) => Format::WIDTHS.contains(&self.class(slot).width),
                Test::Accept(index) => {
                    let rule = &self.matcher.rules[index as usize];
                    if path.novelty >= branch.needs && path.commuted & rule.symmetric == 0 {
                        (self.found)(rule, &self.slots[..rule.slots])?;
                    }
                    false
                }
            };
            if !goes_on_below {
                at += branch.size as usize;
            }
        }
        Continue(())
    }

    #[inline]
    fn descend(
        &mut self,
        branch: &Branch,
        (from, to, op, optional): (u8, u8, Op, bool),
        below: &[Branch],
        path: Path,
    ) -> ControlFlow<()> {
        let (slot, class) = (self.slot(from), self.class(from));
        let may_be_new = |novelty: Novelty| branch.descends || novelty >= branch.needs;
        if slot.neutral.is_some() {
            return Continue(());
        }
        if optional && may_be_new(path.novelty) {
            self.slots[usize::from(to)] = slot;
            self.slots[usize::from(to) + 1] = Slot { neutral: op.neutral().map(|neutral| neutral as i8), ..slot };
            self.walk(below, path)?;
        }
        for (node, novelty) in self.snapshot.nodes(class) {
            let novelty = path.novelty.max(*novelty);
            if node.op() == Some(op) && may_be_new(novelty) {
                self.try_node(node, to, below, Path { novelty, ..path })?;
            }
        }
        Continue(())
    }
}
