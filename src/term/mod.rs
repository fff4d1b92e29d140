//! Operators, integers of any width, floats, and what each operator means.

mod algebra;
mod flags;
pub mod float_meaning;
mod ieee;
mod int;
pub mod lanes;
pub mod meaning;
mod op;
mod types;

pub use algebra::{Algebra, Basic, Relation, Unary};
pub use flags::Flags;
pub use ieee::{Format, Ieee, Rounding, integer_bounds};
pub use int::{Concrete, Int, MAX_WIDTH, Word, mask, sign_bit};
pub use op::{Class, MAX_CONVERTED_WIDTH, Op, Signature};
pub use types::{Element, LaneCount, Type};
