//! One rule, as it is after reading and checking.

use serde::{Deserialize, Serialize};
use std::ops::Range;

use super::{Bound, Pattern, RuleError, Source};

/// Shorthands can double a rule's size at each level; no shipped rule has a quarter as many terms.
pub const MAX_TERMS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub width: usize,
    /// Whether it matches only constants.
    pub constant: bool,
}

/// An equality of two total functions, wherever its bounds and conditions hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    #[serde(skip)]
    pub source: Source,
    /// Of its name.
    pub span: Range<usize>,
}

impl Rule {
    pub fn has_floats(&self) -> bool {
        self.bounds.iter().any(|bound| matches!(bound, Bound::Float(_)))
    }

    /// An error that points at the rule.
    pub fn error(&self, message: String, note: Option<String>) -> RuleError {
        self.source.error(self.span.clone(), message, note)
    }
}
