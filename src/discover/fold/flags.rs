//! Which flags the new instructions of a fold can have.

use serde::{Deserialize, Serialize};

use super::{Draw, Fold, width_samples};
use crate::rules::{BIT, Expr, PROVED_WIDTH, Pattern, Rule, holds_up_to};
use crate::term::{Flags, Op};

/// Evaluation refutes nearly every wrong flag within so many instances, which spares the solver.
const SAMPLES: usize = 1500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewFlag {
    pub term: Pattern,
    pub flag: Flags,
    /// The flags that the left side must have for it, beyond those that the fold needs anyway.
    pub given: Vec<(Pattern, Flags)>,
}

/// The condition under which `flag` on `term` does not make `side` poison: it keeps its promise, or a `select` hides it.
fn is_harmless(side: &Pattern, term: &Pattern, flag: Flags) -> Option<Pattern> {
    fn within(side: &Pattern, term: &Pattern, promise: &Pattern) -> Pattern {
        let below = |arg: &Pattern| within(arg, term, promise);
        match &side.args[..] {
            [condition, yes, no] if side.op() == Some(Op::Select) && side != term && condition.count(term) == 0 => {
                Pattern::operation(Op::Select, BIT, vec![condition.clone(), below(yes), below(no)])
            }
            _ if side.count(term) == 0 => promise.like(-1),
            args => {
                let mut users = args.iter().filter(|arg| arg.count(term) > 0);
                match (users.next(), users.next()) {
                    (Some(only), None) if side.op() != Some(Op::Select) => below(only),
                    _ => promise.clone(),
                }
            }
        }
    }
    Some(within(side, term, &term.promise(flag)?))
}

impl Fold {
    /// Whether `promise` holds wherever the fold applies and the left side has the flags `given`.
    fn implies(&self, given: &[(Pattern, Flags)], promise: &Pattern) -> bool {
        let mut claim =
            Rule { left: promise.clone(), right: Pattern::leaf(Expr::Number(-1), BIT), ..self.rule.clone() };
        claim.conditions.extend(self.rule.implied_conditions());
        claim.conditions.extend(given.iter().filter_map(|(term, flag)| is_harmless(&self.rule.left, term, *flag)));
        let (widths, mut draw) = (width_samples(&claim, &self.witness.widths), Draw::new(&claim, &self.witness));
        let samples = widths.iter().cycle().take(SAMPLES).map(|widths| draw.any(widths));
        let mut relevant = samples.filter(|instance| instance.satisfies(&claim)).peekable();
        relevant.peek().is_some()
            && relevant.all(|instance| instance.sides_agree(&claim))
            && holds_up_to(&claim, self.proved_up_to.unwrap_or(PROVED_WIDTH)) == Some(true)
    }

    /// Gives each new instruction the flags that it can always have, and those that it can take over: from one old
    /// instruction, or from all that have that flag. A `nneg` can also follow from another flag, alone or with a `nneg`.
    pub fn with_new_flags(mut self) -> Fold {
        let rule = &self.rule;
        // An `IRBuilder` has no parameter for the other flags.
        let flags = |term: &Pattern| {
            let all = term.op().into_iter().flat_map(|op| op.allowed_flags().each());
            all.filter(|flag| *flag != Flags::SAMESIGN && *flag != Flags::EDGE_IS_POISON).collect::<Vec<_>>()
        };
        let keeps_flags = |term: &&Pattern| !term.is_optional() && !rule.exposed().contains(term);
        let sources = rule.instructions(&rule.left).into_iter().filter(keeps_flags);
        let available: Vec<(Pattern, Flags)> =
            sources.flat_map(|term| flags(term).into_iter().map(move |flag| (term.clone(), flag))).collect();
        let mut found = Vec::new();
        for term in rule.created() {
            for flag in flags(term) {
                let (alike, others): (Vec<_>, Vec<_>) = available.iter().cloned().partition(|source| source.1 == flag);
                let mut choices = vec![Vec::new()];
                choices.extend(alike.iter().map(|source| vec![source.clone()]));
                choices.extend((alike.len() > 1).then(|| alike.clone()));
                if flag == Flags::NNEG {
                    choices.extend(others.iter().map(|other| vec![other.clone()]));
                    choices.extend(alike.iter().flat_map(|a| others.iter().map(move |b| vec![a.clone(), b.clone()])));
                }
                let Some(promise) = is_harmless(&rule.right, term, flag) else { continue };
                let given = choices.into_iter().find(|given| self.implies(given, &promise));
                found.extend(given.map(|given| NewFlag { term: term.clone(), flag, given }));
            }
        }
        self.new_flags = found;
        self
    }

    /// The flags of the new instructions where the left side has the flags `old`.
    pub fn flags_after(&self, old: &[(Pattern, Flags)]) -> Vec<(Pattern, Flags)> {
        let earned = self.new_flags.iter().filter(|new| new.given.iter().all(|source| old.contains(source)));
        earned.map(|new| (new.term.clone(), new.flag)).collect()
    }
}
