//! A proved result, as a user of the library reads it.

use std::fmt;

use super::Origin;
use crate::extract::Cost;
use crate::fragment::ValueId;
use crate::smt::Proved;
use crate::term::{Flags, Op};
use crate::text::show_expression;

/// Cheaper code for a fragment, which Z3 has proved to refine it. It displays as an s-expression.
#[derive(Clone, Debug)]
pub struct Improvement {
    pub(crate) proved: Proved,
    pub(crate) origin: Origin,
    pub(crate) before: Cost,
    pub(crate) after: Cost,
}

/// A value that an [`Improvement`] adds to its fragment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// A constant.
    Constant {
        /// Its width.
        width: u32,
        /// Its bits, least significant word first. Those above the width are zero.
        words: [u64; 4],
    },
    /// An instruction.
    Instruction {
        /// Its operator.
        op: Op,
        /// Flags that hold. Dropping them is always right.
        flags: Flags,
        /// The width of its result.
        width: u32,
        /// Values of the fragment, or of earlier steps.
        operands: Vec<ValueId>,
    },
}

impl Improvement {
    /// The new values, operands first.
    pub fn steps(&self) -> impl Iterator<Item = (ValueId, Step)> {
        let ids = (self.proved.fragment().values.len()..).map(ValueId::new);
        ids.zip(self.proved.rewrite().values.iter().map(|value| match value.inst() {
            Some(inst) => {
                Step::Instruction { op: inst.op, flags: inst.flags, width: value.width(), operands: inst.args.to_vec() }
            }
            None => Step::Constant { width: value.width(), words: value.filled(0).word.into_limbs() },
        }))
    }

    /// The value that takes the root's place: one of the fragment, or of a step.
    pub fn result(&self) -> ValueId {
        self.proved.rewrite().results[0]
    }

    /// The price of the instructions that only the root needed.
    pub fn cost_before(&self) -> u32 {
        self.before.price
    }

    /// The price of the instructions that only the result needs.
    pub fn cost_after(&self) -> u32 {
        self.after.price
    }
}

impl fmt::Display for Improvement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&show_expression(&self.proved.rewrite().joined(self.proved.fragment()), &[], self.result()))
    }
}
