//! The two sides of a rule as instructions: where their poison goes, and what the right side reuses.

use crate::rules::{BIT, Bound, Expr, Pattern, Rule};
use crate::term::{Flags, Op, Signature};

/// Bounds that agree up to this width are taken to say the same; it leaves room for every order of five widths.
const COMPARED_WIDTH: u32 = 6;

/// What keeps an operation without flags from being poison or undefined.
fn definedness(term: &Pattern) -> Vec<Pattern> {
    let (Some(op), Some(last)) = (term.op(), term.args.last()) else { return Vec::new() };
    match op {
        _ if op.is_shift() => vec![last.with(Op::Ult, &Pattern::leaf(Expr::Count(term.width), term.width))],
        Op::UDiv | Op::URem => vec![last.with(Op::Ne, &last.like(0))],
        Op::SDiv | Op::SRem => vec![last.with(Op::Ne, &last.like(0)), last.with(Op::Ne, &last.like(-1))],
        _ => Vec::new(),
    }
}

impl Rule {
    pub(in crate::discover) fn is_instruction(&self, term: &Pattern) -> bool {
        term.op().is_some() && !self.is_constant(term)
    }

    /// The instructions of one side, operands first.
    pub(in crate::discover) fn instructions<'a>(&self, side: &'a Pattern) -> Vec<&'a Pattern> {
        side.subterms().into_iter().filter(|term| self.is_instruction(term)).collect()
    }

    /// The variables that are no constants.
    pub(in crate::discover) fn inputs(&self) -> impl Iterator<Item = usize> {
        (0..self.variables.len()).filter(|&index| !self.variables[index].constant)
    }

    /// The instructions of the right side that the left side lacks.
    pub(in crate::discover) fn created(&self) -> Vec<&Pattern> {
        self.instructions(&self.right).into_iter().filter(|term| self.left.count(term) == 0).collect()
    }

    /// Whether the left side is poison whenever `part` is. The arms of a `select` hide their poison.
    pub(in crate::discover) fn spreads_poison(&self, part: &Pattern) -> bool {
        fn spreads(term: &Pattern, part: &Pattern) -> bool {
            let strict = if term.op() == Some(Op::Select) { &term.args[..1] } else { &term.args[..] };
            term == part || strict.iter().any(|arg| spreads(arg, part))
        }
        spreads(&self.left, part)
    }

    /// The reused instructions whose poison the left side hides. They must lose their flags, which would show now.
    pub(in crate::discover) fn exposed(&self) -> Vec<&Pattern> {
        let is_exposed = |term: &&Pattern| self.left.count(term) > 0 && !self.spreads_poison(term);
        self.instructions(&self.right).into_iter().filter(is_exposed).collect()
    }

    /// The flags from which a fold can learn something: those whose poison reaches the root.
    pub(in crate::discover) fn available_flags(&self) -> Vec<(&Pattern, Flags)> {
        let terms = self.instructions(&self.left).into_iter().filter(|it| !it.is_optional() && self.spreads_poison(it));
        terms
            .flat_map(|term| {
                term.op().into_iter().flat_map(|op| op.allowed_flags().each()).map(move |flag| (term, flag))
            })
            .collect()
    }

    /// What holds wherever the left side is neither poison nor undefined.
    pub(in crate::discover) fn implied_conditions(&self) -> Vec<Pattern> {
        let conditions = |term: &Pattern| match term.op() {
            // Dividing by -1 is undefined for only one dividend.
            Some(op) if op.is_division() => definedness(term)[..1].to_vec(),
            _ if self.spreads_poison(term) => definedness(term),
            _ => Vec::new(),
        };
        self.instructions(&self.left).into_iter().flat_map(conditions).collect()
    }

    /// What must hold for the right side to be neither poison nor undefined where the left side is not.
    pub(in crate::discover) fn right_side_definedness(&self) -> Vec<Pattern> {
        let is_new = |term: &&Pattern| self.left.count(term) == 0 || !self.spreads_poison(term);
        self.right.subterms().into_iter().filter(is_new).flat_map(definedness).collect()
    }

    /// The widths from which and to which the rule moves arithmetic, if the left side has none at the second.
    /// InstCombine does that only where the target has the new type.
    pub(in crate::discover) fn change_of_type(&self) -> Option<(usize, usize)> {
        let width = |term: &&Pattern| {
            let is_arithmetic = term.op().is_some_and(|op| op.signature() == Signature::Uniform) && term.width != BIT;
            is_arithmetic.then_some(term.width)
        };
        let old: Vec<usize> = self.instructions(&self.left).iter().filter_map(width).collect();
        Some((*old.last()?, self.created().iter().filter_map(width).find(|new| !old.contains(new))?))
    }

    /// The bounds on the widths that do not follow from a match of the left side.
    pub(in crate::discover) fn extra_bounds(&self) -> Vec<&Bound> {
        let given = self.left.bounds(true);
        let orders = given.iter().filter(|bound| matches!(bound, Bound::AtMost { .. })).cloned().collect();
        let tuples = Rule { bounds: orders, ..self.clone() }.width_tuples(COMPARED_WIDTH);
        let mut extra: Vec<&Bound> = Vec::new();
        let is_weaker = |bound: &Bound| {
            let Bound::AtMost { less, gap, more } = bound.clone() else { return false };
            self.bounds.contains(&Bound::AtMost { less, gap: gap + 1, more })
        };
        for bound in self.bounds.iter().filter(|bound| !given.contains(bound) && !is_weaker(bound)) {
            extra
                .extend((!extra.contains(&bound) && !tuples.iter().all(|widths| bound.holds(widths))).then_some(bound));
        }
        extra
    }

    /// The inputs and instructions of the left side, grouped where LLVM's typing rules give them one type.
    /// The root's group comes first.
    pub(in crate::discover) fn type_groups(&self) -> Vec<Vec<&Pattern>> {
        let mut groups: Vec<Vec<&Pattern>> = Vec::new();
        for term in self.left.subterms().into_iter().filter(|term| !self.is_constant(term)) {
            let (own, operands) = (vec![term], term.args.iter());
            let alike: Vec<Vec<&Pattern>> = match term.op().map(Op::signature) {
                Some(Signature::Uniform) => vec![operands.chain([term]).collect()],
                Some(Signature::Select) => vec![operands.skip(1).chain([term]).collect()],
                _ => vec![operands.collect(), own],
            };
            for mut group in alike {
                group.retain(|member| !self.is_constant(member));
                for known in
                    groups.extract_if(.., |known| known.iter().any(|it| group.contains(it))).collect::<Vec<_>>()
                {
                    group.retain(|member| !known.contains(member));
                    group.splice(..0, known);
                }
                if !group.is_empty() {
                    groups.push(group);
                }
            }
        }
        groups.rotate_right(1);
        groups
    }
}
