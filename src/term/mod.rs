//! Operators, integers of any width, and what each operator means.

mod algebra;
mod flags;
mod int;
pub mod meaning;
mod op;
pub mod sexp;
mod types;

pub use algebra::{Algebra, Basic, Relation, Unary};
pub use flags::Flags;
pub use int::{Concrete, Int, MAX_WIDTH, Word, mask, sign_bit};
pub use op::{Op, Signature};
pub use types::{Element, LaneCount, Type};
