//! The fold of the opposite test: `ne` for `eq`, `and` for `or`. A reviewer expects both in one patch.

use super::Fold;
use crate::rules::{BIT, Expr, PROVED_WIDTH, Pattern, Rule, holds_up_to};
use crate::term::Op;

/// The opposite of a term of one bit, with the negation pushed into its comparisons.
fn negated(term: &Pattern) -> Option<Pattern> {
    let (args, ones) = (&term.args, term.like(-1));
    let select = |args: Vec<Pattern>| Some(Pattern::operation(Op::Select, BIT, args));
    match term.op() {
        _ if term.width != BIT => None,
        None => Some(term.like(!term.number()?)),
        Some(Op::Eq) => Some(args[0].with(Op::Ne, &args[1])),
        Some(Op::Ne) => Some(args[0].with(Op::Eq, &args[1])),
        Some(Op::Ult) => Some(args[1].with(Op::Ule, &args[0])),
        Some(Op::Ule) => Some(args[1].with(Op::Ult, &args[0])),
        Some(Op::Slt) => Some(args[1].with(Op::Sle, &args[0])),
        Some(Op::Sle) => Some(args[1].with(Op::Slt, &args[0])),
        Some(Op::And) => Some(negated(&args[0])?.with(Op::Or, &negated(&args[1])?)),
        Some(Op::Or) => Some(negated(&args[0])?.with(Op::And, &negated(&args[1])?)),
        Some(Op::Select) if args[1] == ones => select(vec![negated(&args[0])?, negated(&args[2])?, term.like(0)]),
        Some(Op::Select) if args[2] == term.like(0) => select(vec![negated(&args[0])?, ones, negated(&args[1])?]),
        Some(_) => None,
    }
}

/// `term + step`, without undoing and redoing the same step.
fn shifted(term: &Pattern, step: i64) -> Pattern {
    match term.number() {
        Some(number) => term.like(number.wrapping_add(step)),
        None => term.with(if step > 0 { Op::Add } else { Op::Sub }, &term.like(1)),
    }
}

/// Cancels the steps that [`shifted`] put on both sides of an equation.
fn tidied(condition: Pattern) -> Pattern {
    let step =
        |term: &Pattern| term.op().filter(|op| matches!(op, Op::Add | Op::Sub) && term.args[1].number() == Some(1));
    match &condition.args[..] {
        [a, b] if condition.op() == Some(Op::Eq) && step(a).is_some() && step(a) == step(b) => {
            a.args[0].with(Op::Eq, &b.args[0])
        }
        [a, b] if condition.op() == Some(Op::Eq) && step(a).is_some() => {
            a.args[0].with(Op::Eq, &shifted(b, if step(a) == Some(Op::Add) { -1 } else { 1 }))
        }
        _ => condition,
    }
}

impl Fold {
    /// `None` if the fold is no test, or if its opposite cannot be written or proved.
    pub fn conjugate(&self) -> Option<Fold> {
        let mut rule = Rule { left: negated(&self.rule.left)?, right: negated(&self.rule.right)?, ..self.rule.clone() };
        let mut witness = self.witness.clone();
        // InstCombine makes comparisons with a constant strict, so `C <= x` arrives as `C - 1 < x`.
        let left = rule.left.clone();
        for loose in left.subterms().into_iter().filter(|term| matches!(term.op(), Some(Op::Ule | Op::Sle))) {
            let Some(at) = loose.args.iter().position(|arg| rule.is_constant(arg)) else { continue };
            let (constant, step, signed) = (&loose.args[at], if at == 0 { -1 } else { 1 }, loose.op() == Some(Op::Sle));
            let mut strict = loose.args[0].with(if signed { Op::Slt } else { Op::Ult }, &loose.args[1]);
            if let Expr::Variable(index) = constant.expr {
                // The variable now stands for the constant of the strict comparison.
                witness.values[index] = witness.value(&rule, &shifted(constant, step));
                let old = shifted(constant, -step);
                rule.right = rule.right.replaced(constant, &old);
                rule.conditions = rule.conditions.iter().map(|it| tidied(it.replaced(constant, &old))).collect();
                let least = if signed { Pattern::leaf(Expr::SignedMin, constant.width) } else { constant.like(0) };
                let most = if signed { least.inverted() } else { constant.like(-1) };
                rule.conditions.push(constant.with(Op::Ne, if at == 0 { &most } else { &least }));
            } else {
                strict.args[at] = shifted(constant, step);
            }
            rule.left = rule.left.replaced(loose, &strict);
        }
        let rule = rule.spelled().filter(|rule| witness.satisfies(rule))?;
        let holds = holds_up_to(&rule, self.proved_up_to.unwrap_or(PROVED_WIDTH)) == Some(true);
        holds.then(|| Fold::new(rule, self.proved_up_to, witness, self.used.clone()))
    }

    /// Whether both sides are tests of equality, so that one piece of code can serve `eq` and `ne`.
    pub fn is_equality(&self) -> bool {
        [&self.rule.left, &self.rule.right].iter().all(|side| matches!(side.op(), Some(Op::Eq | Op::Ne)))
    }
}
