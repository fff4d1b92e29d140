//! The tables of the shipped rules, which `build.rs` compiles. A build starts one process for each source file, and
//! reading the rules would take longer than optimizing most files does.

use std::borrow::Cow::Borrowed;

// The tables are written as `Debug` prints them, which is without the names of the enums.
use super::tables::{Action::*, Branch, CompiledRule, Computation, Matcher, Novelty::*, Span, Test::*, Width::*};
use crate::term::Op::*;

impl Matcher {
    /// The same as [`Matcher::new`] on [`Rules::shipped`](crate::Rules::shipped), at no cost.
    pub fn shipped() -> Matcher {
        include!(concat!(env!("OUT_DIR"), "/shipped_matcher.rs"))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Rules, saturate::Matcher};

    #[test]
    fn the_built_tables_are_those_of_the_shipped_rules() {
        assert!(format!("{:?}", Matcher::shipped()) == format!("{:?}", Matcher::new(&Rules::shipped().0)));
    }
}
