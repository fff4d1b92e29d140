//! Which flags the new instructions of a fold can have.

use serde::{Deserialize, Serialize};

use super::{Draw, Fold, width_samples};
use crate::rules::{BIT, Expr, PROVED_WIDTH, Pattern, Rule, holds_up_to};
use crate::term::Flags;

/// Evaluation refutes nearly every wrong flag within so many instances, which spares the solver.
const SAMPLES: usize = 1500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewFlag {
    pub term: Pattern,
    pub flag: Flags,
    /// The flags that the left side must have for it, beyond those that the fold needs anyway.
    pub given: Vec<(Pattern, Flags)>,
}

impl Fold {
    /// Whether `promise` holds wherever the fold applies and the left side has the flags `given`.
    fn implies(&self, given: &[(Pattern, Flags)], promise: &Pattern) -> bool {
        let mut claim =
            Rule { left: promise.clone(), right: Pattern::leaf(Expr::Number(-1), BIT), ..self.rule.clone() };
        claim.conditions.extend(self.rule.implied_conditions());
        claim.conditions.extend(given.iter().filter_map(|(term, flag)| term.promise(*flag)));
        let (widths, mut draw) = (width_samples(&claim, &self.witness.widths), Draw::new(&claim, &self.witness));
        let samples = widths.iter().cycle().take(SAMPLES).map(|widths| draw.any(widths));
        let mut relevant = samples.filter(|instance| instance.satisfies(&claim)).peekable();
        relevant.peek().is_some()
            && relevant.all(|instance| instance.sides_agree(&claim))
            && holds_up_to(&claim, self.proved_up_to.unwrap_or(PROVED_WIDTH)) == Some(true)
    }

    /// Gives each new instruction the flags that it can always have, and those that it can take over: from one old
    /// instruction, or from all that have that flag.
    pub fn with_new_flags(mut self) -> Fold {
        let available: Vec<(Pattern, Flags)> =
            self.rule.available_flags().into_iter().map(|(term, flag)| (term.clone(), flag)).collect();
        // An `IRBuilder` has no parameter for the other flags.
        let is_settable = |flag: &Flags| *flag != Flags::SAMESIGN && *flag != Flags::EDGE_IS_POISON;
        let mut found = Vec::new();
        for term in self.rule.created() {
            for flag in term.op().into_iter().flat_map(|op| op.allowed_flags().each()).filter(is_settable) {
                let alike: Vec<_> = available.iter().filter(|source| source.1 == flag).cloned().collect();
                let singles = alike.iter().map(|source| vec![source.clone()]);
                let mut choices =
                    [Vec::new()].into_iter().chain(singles).chain((alike.len() > 1).then(|| alike.clone()));
                let given = term.promise(flag).and_then(|promise| choices.find(|given| self.implies(given, &promise)));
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
