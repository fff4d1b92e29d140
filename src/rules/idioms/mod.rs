//! The rules of [code across lanes](crate::lanes): fixed-point operations, the idioms that find them, and the
//! instructions that compute them. All three speak of unbounded integers.

mod instruction;
mod read;
mod term;

use std::ops::Range;
use std::sync::LazyLock;

pub use instruction::{Instruction, LaneType, Move, MoveCost, Needs, Reading};
pub use term::{Head, MAX_SHIFT, Term};

use super::expand::family;
use super::{RuleError, Source};
use crate::text::sexp;

/// The operations and the instructions, which every set of idioms builds on.
pub(super) const BASE: [(&str, &str); 3] = [
    ("rules/operations.rules", include_str!("../../../rules/operations.rules")),
    ("rules/instructions/x86-64.rules", include_str!("../../../rules/instructions/x86-64.rules")),
    ("rules/instructions/aarch64.rules", include_str!("../../../rules/instructions/aarch64.rules")),
];
const SHIPPED: (&str, &str) = ("rules/idioms.rules", include_str!("../../../rules/idioms.rules"));

/// A fixed-point operation: a name for a term.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub arity: usize,
    pub body: Term,
}

#[derive(Clone, Debug)]
pub enum Condition {
    /// The term is a value of this many bits, signed or not.
    Fits(Term, u32, bool),
    /// The first term is at most the second.
    AtMost(Term, Term),
    /// The range of the term does not show that it fits. This and the next only steer the search, and prove nothing.
    Exceeds(Term, u32, bool),
    /// The term is the same in every round of the loop.
    Invariant(Term),
}

/// An equality of two terms, for all integers that meet its conditions.
#[derive(Clone, Debug)]
pub struct Idiom {
    pub name: String,
    /// The idiom on one line, without its name.
    pub text: String,
    pub left: Term,
    pub right: Term,
    pub conditions: Vec<Condition>,
    /// With their `?`. One that starts with a capital matches only constants.
    pub variables: Vec<String>,
    source: Source,
    span: Range<usize>,
}

impl Idiom {
    /// An error that points at the idiom.
    pub fn error(&self, message: String, note: Option<String>) -> RuleError {
        self.source.error(self.span.clone(), message, note)
    }
}

pub fn is_capital(variable: &str) -> bool {
    variable[1..].starts_with(char::is_uppercase)
}

#[derive(Clone, Debug, Default)]
pub struct Idioms {
    /// [`Head::Named`] indexes these.
    pub definitions: Vec<Definition>,
    pub idioms: Vec<Idiom>,
    pub instructions: Vec<Instruction>,
    pub moves: Vec<MoveCost>,
    /// All that users' files added, as text.
    pub added: String,
}

impl Idioms {
    /// The shipped operations and instructions, without any idiom.
    pub fn base() -> &'static Idioms {
        static ALL: LazyLock<Idioms> = LazyLock::new(|| BASE.iter().fold(Idioms::default(), Idioms::with_shipped));
        &ALL
    }

    pub fn shipped() -> &'static Idioms {
        static ALL: LazyLock<Idioms> = LazyLock::new(|| Idioms::base().clone().with_shipped(&SHIPPED));
        &ALL
    }

    fn with_shipped(mut self, &(file, text): &(&str, &str)) -> Idioms {
        let source = Source::new(file, text);
        for form in sexp::read(text).unwrap_or_else(|fault| panic!("{file}: {}", fault.message)) {
            let mut members = Vec::new();
            let read = family(&form.sexp, &form.sexp, &mut members).and_then(|()| {
                members.iter().try_for_each(|(member, _)| self.read(member, &source, form.span.clone(), true))
            });
            if let Err(mistake) = read {
                panic!("{}", source.error(source.find(&form.span, &mistake.word), mistake.message, None));
            }
        }
        self
    }
}
