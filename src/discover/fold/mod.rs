//! A proved rule as LLVM would apply it.
//!
//! A rule equates total functions and knows neither flags nor poison. This module reads it as instructions: which of
//! its conditions are flags, which instructions its right side reuses, and which flags the new ones can have.

mod conjugate;
mod flags;
mod floats;
mod instances;
mod notation;
mod shape;

pub use flags::NewFlag;
pub use instances::{Draw, define_constants, width_samples};
pub use notation::Notation;

use serde::{Deserialize, Serialize};

use crate::rules::{Instance, Pattern, Rule, Shorthand};
use crate::term::{Flags, Op};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold {
    pub rule: Rule,
    /// The solver proved the rule for all widths up to this. `None` if the rule fixes its widths.
    pub proved_up_to: Option<u32>,
    /// The widths and values of the real code from which the rule came.
    pub witness: Instance,
    /// The instructions of the left side that had other uses there.
    pub used: Vec<Pattern>,
    /// The flags that the new instructions get.
    pub new_flags: Vec<NewFlag>,
    /// The variables that must not be poison, and those that must not be undef.
    pub not_poison: Vec<usize>,
    pub not_undef: Vec<usize>,
}

/// How a compiler learns that a condition of the rule holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check<'a> {
    /// This instruction of the left side has this flag.
    Flag(&'a Pattern, Flags),
    /// If it failed, the left side would be poison or undefined, as with a shift by too much.
    Implied,
    /// It can be computed from the constants and widths.
    Constant,
    /// An analysis must show it. That leaves open whether the value is poison.
    Known,
}

impl Fold {
    pub fn new(rule: Rule, proved_up_to: Option<u32>, witness: Instance, used: Vec<Pattern>) -> Fold {
        Fold { rule, proved_up_to, witness, used, new_flags: Vec::new(), not_poison: Vec::new(), not_undef: Vec::new() }
    }

    pub fn check(&self, condition: &Pattern) -> Check<'_> {
        let flag = self
            .rule
            .available_flags()
            .into_iter()
            .find(|(term, flag)| term.promise(*flag).as_ref() == Some(condition));
        match flag {
            _ if self.rule.implied_conditions().contains(condition) => Check::Implied,
            Some((term, flag)) => Check::Flag(term, flag),
            None if self.rule.is_constant(condition) => Check::Constant,
            None => Check::Known,
        }
    }

    /// The flags that the left side must have.
    pub fn required_flags(&self) -> Vec<(Pattern, Flags)> {
        let flag = |condition| {
            if let Check::Flag(term, flag) = self.check(condition) { Some((term.clone(), flag)) } else { None }
        };
        self.rule.conditions.iter().filter_map(flag).collect()
    }

    /// The conditions that neither are flags nor go without saying.
    pub fn stated_conditions(&self) -> impl Iterator<Item = &Pattern> {
        self.rule.conditions.iter().filter(|condition| matches!(self.check(condition), Check::Constant | Check::Known))
    }

    /// The conditions that an analysis must show.
    pub fn analyzed_conditions(&self) -> impl Iterator<Item = &Pattern> {
        self.rule.conditions.iter().filter(|condition| self.check(condition) == Check::Known)
    }

    /// Whether some condition is about the order of values, which known bits and sign bits do not tell.
    pub fn needs_ranges(&self) -> bool {
        self.analyzed_conditions().any(|condition| match condition.shorthand() {
            Some((shorthand, _)) => shorthand == Shorthand::Not,
            None => matches!(condition.op(), Some(Op::Ult | Op::Ule | Op::Slt | Op::Sle)),
        })
    }

    pub fn needs_noundef(&self, variable: usize) -> bool {
        self.not_poison.contains(&variable) || self.not_undef.contains(&variable)
    }

    /// The instructions that must have no other use, so that the fold never adds instructions. Where the real code
    /// allows it, they are enough for it to save one. `None` if no such set exists.
    pub fn single_use(&self) -> Option<Vec<&Pattern>> {
        let (rule, added) = (&self.rule, self.rule.created().len());
        let is_assumed = |term| self.analyzed_conditions().any(|it| it.count(term) > 0);
        // An instruction dies only if its one user does, so the set grows down from the root.
        let (mut dying, mut next) = (vec![&rule.left], 0);
        while let Some(&user) = dying.get(next) {
            let dies = |term: &&Pattern| {
                rule.is_instruction(term)
                    && !term.is_optional()
                    && rule.left.count(term) == 1
                    && rule.right.count(term) == 0
                    && !self.used.contains(term)
            };
            dying.extend(user.args.iter().filter(|term| dies(term) && !is_assumed(*term)));
            next += 1;
        }
        let wanted = if added > 1 { added } else { 0 };
        (dying.len() >= added).then(|| dying.into_iter().skip(1).take(wanted).collect())
    }
}

/// The flags that `list` gives to `term`.
pub fn flags_of(list: &[(Pattern, Flags)], term: &Pattern) -> Flags {
    list.iter().filter(|(owner, _)| owner == term).fold(Flags::NONE, |all, (_, flag)| all | *flag)
}
