//! The rule language: its terms, its reader, and the proofs of its rules.
//!
//! `build.rs` compiles the reader too, so the modules that it names there may use nothing of this crate but `term`.

mod bit_index;
mod build;
mod certificate;
mod check;
mod expand;
#[cfg(test)]
mod firing_tests;
mod formats;
mod idiom_proof;
mod idiom_query;
#[cfg(test)]
mod idiom_tests;
pub mod idioms;
mod instance;
mod library;
mod pattern;
mod poison;
mod print;
mod provable;
mod prove;
mod query;
mod rule;
mod source;
mod symbolic;
#[cfg(test)]
mod tests;
mod widths;

pub use build::{BIT, Shorthand};
pub use certificate::{Certificate, Method};
pub use check::condition_for;
pub use instance::Instance;
pub use library::Rules;
pub use pattern::{Expr, Pattern};
pub use provable::Provable;
pub use prove::{Failure, PROVED_WIDTH, holds_up_to, prove_rule, refute, replay};
pub use rule::{MAX_TERMS, Rule, Variable};
pub use source::{RuleError, Source};
pub use widths::Bound;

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
}
