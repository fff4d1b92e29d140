//! Questions for the solver: terms, refinement of IR, and terms of unknown width.

mod abstraction;
mod bit_index;
mod choices;
mod circuit;
mod counterexample;
mod dag;
mod encode;
mod exact;
mod floats;
mod guess;
mod induction;
mod matching;
mod narrow;
mod normal;
mod proved;
mod refine;
mod script;
mod shape;
mod solver;
mod symbolic;
#[cfg(test)]
mod tests;

pub use abstraction::abstract_arithmetic;
pub use bit_index::differ_in_some_bit;
pub use counterexample::{Counterexample, Trace};
pub use dag::{Dag, Term};
pub use encode::{Question, SETTLED, Side, UndefModel};
pub use induction::obligations;
pub use proved::{Proved, Verdict, prove, queries};
pub use refine::{Refinement, refines};
pub use script::{logic, script};
pub use solver::{Answer, Budget, solve_script, with_allowance};
pub use symbolic::{Masked, Symbolic, Width};
