//! The prover: terms, and refinement of IR. Trusted.
//!
//! It checks a proof, and leaves finding one to [`Tactics`].

mod abstraction;
mod choices;
mod circuit;
mod claim;
mod dag;
mod encode;
mod exact;
mod floats;
mod induction;
mod narrow;
mod normal;
mod proved;
mod query;
mod refine;
mod regions;
mod script;
mod solver;
#[cfg(test)]
mod tests;

pub use abstraction::abstract_arithmetic;
pub use choices::{NEGATIVE, SELECTOR_WIDTH, SETS_SIGN};
pub use claim::{Claim, Refuted, SourceRun, Tactics, Unrefuted};
pub use dag::{Dag, Node, Term};
pub use encode::{Choice, Encoded, Question, SETTLED, Scope, Side, UndefModel, input_terms};
pub use induction::{Obligation, obligations};
pub use proved::{Proved, Verdict, prove, prove_region, queries};
pub use query::Query;
pub use refine::{Counterexample, OUT_OF_BUDGET, Refinement, Stop, Trace, UNSETTLED, refines};
pub use regions::{Meaning, lane_obligations};
pub use script::{logic, script};
pub use solver::{Answer, Budget, allowance_left, solve, solve_script, spend, with_allowance};
