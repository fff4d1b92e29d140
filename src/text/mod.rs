//! Fragments as text: s-expressions and LLVM IR.

mod expression;
mod print;
pub mod sexp;

pub use expression::{parse_expression, show_element, show_expression};
pub use print::{Printer, element_name};
