//! The rule language: its terms, its reader, and the proofs of its rules.

mod certificate;
mod check;
mod expand;
mod instance;
mod library;
mod pattern;
mod prove;
mod query;
mod source;
#[cfg(test)]
mod tests;
mod widths;

pub use certificate::{Certificate, Method};
pub use instance::Instance;
pub use library::Rules;
pub use pattern::{Expr, Pattern};
pub use prove::{Failure, PROVED_WIDTH, holds_up_to, prove_rule, refute, replay};
pub use source::{RuleError, Source};
pub use widths::Bound;

use std::ops::Range;

/// Shorthands can double a rule's size at each level; no shipped rule has a quarter as many terms.
pub const MAX_TERMS: usize = 256;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub width: usize,
    /// Whether it matches only constants.
    pub constant: bool,
}

/// An equality of two total functions, wherever its bounds and conditions hold.
#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    /// The rule on one line, without its name.
    pub text: String,
    pub left: Pattern,
    pub right: Pattern,
    /// Terms of one bit.
    pub conditions: Vec<Pattern>,
    /// Each condition as the rule spells it.
    pub condition_texts: Vec<String>,
    pub variables: Vec<Variable>,
    /// The value of each width that is fixed. Patterns and bounds index this.
    pub widths: Vec<Option<u32>>,
    pub bounds: Vec<Bound>,
    pub source: Source,
    /// Of its name.
    pub span: Range<usize>,
}

impl Rule {
    /// The one rule in `text`, if it is well formed.
    pub fn parse(text: &str) -> Option<Rule> {
        let mut rules = Rules::default();
        rules.add("", text).ok().and_then(|()| rules.0.pop())
    }

    /// A name that follows from what it says.
    pub fn id(&self) -> String {
        blake3::hash(self.text.as_bytes()).to_hex()[..12].into()
    }

    /// Whether these numbers may stand for its widths.
    pub fn admits(&self, widths: &[u32]) -> bool {
        self.widths.iter().zip(widths).all(|(fixed, &width)| fixed.is_none_or(|fixed| fixed == width))
            && self.bounds.iter().all(|bound| bound.holds(widths))
    }

    /// Every admitted combination of widths in which the free ones are at most `cap`.
    pub fn width_tuples(&self, cap: u32) -> Vec<Vec<u32>> {
        let mut tuples = vec![Vec::new()];
        for fixed in &self.widths {
            let choices = fixed.map_or(1..=cap, |width| width..=width);
            let longer =
                |tuple: &Vec<u32>| choices.clone().map(|width| [&tuple[..], &[width]].concat()).collect::<Vec<_>>();
            tuples = tuples.iter().flat_map(longer).collect();
        }
        tuples.retain(|tuple| self.admits(tuple));
        tuples
    }

    /// An error that points at the rule.
    pub fn error(&self, message: String, note: Option<String>) -> RuleError {
        self.source.error(self.span.clone(), message, note)
    }
}
