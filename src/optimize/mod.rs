//! One fragment, from the search to the proof.

mod arms;
#[cfg(feature = "llvm")]
mod cache;
mod draw;
mod explain;
mod improvement;
mod judge;
mod repair;
mod search;
#[cfg(feature = "llvm")]
mod searches;
mod synthesis;

#[cfg(feature = "llvm")]
pub use cache::Cache;
pub use improvement::{Improvement, Step};
#[cfg(feature = "llvm")]
pub use searches::{Searches, thread_pool};

use std::sync::{Arc, OnceLock};

use crate::extract::{CostModel, InstructionCount};
use crate::fragment::{Fragment, Rewrite};
use crate::rules::Rules;
use crate::saturate::{Limits, Matcher};
use crate::smt::{self, Budget, Proved, Verdict};

/// How hard to look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Rules only, within limits that suit every build.
    #[default]
    Fast,
    /// Larger e-graphs, and then synthesis of what no rule says.
    Full,
}

impl Effort {
    fn limits(self) -> Limits {
        match self {
            Effort::Fast => Limits { iterations: 10, nodes: 100 },
            Effort::Full => Limits { iterations: 14, nodes: 600 },
        }
    }

    /// Nearly all proofs take a hundredth of the units. The few with more gates would take most of the time.
    pub(crate) fn budget(self) -> Budget {
        match self {
            Effort::Fast => Budget { gates: 384, ..Budget::units(300_000) },
            Effort::Full => Budget { gates: 12_000, ..Budget::units(500_000) },
        }
    }
}

/// What proposed a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A cast moved out of a phi or a `switch`.
    ControlFlow,
    Rules,
    Synthesis,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub improvement: Option<Improvement>,
    /// Proposals that a counterexample stopped, and that the solver could not decide.
    pub refuted: usize,
    pub unknown: usize,
}

impl Outcome {
    pub fn is_undecided(&self) -> bool {
        self.improvement.is_none() && self.unknown > 0
    }
}

/// Finds cheaper code for fragments, and proves it. The result depends on nothing but the fragment and
/// the optimizer's settings.
pub struct Optimizer {
    effort: Effort,
    limits: Limits,
    /// Whether fewer casts are a gain where the price and the number of instructions stay the same.
    breaks_ties: bool,
    model: Arc<dyn CostModel>,
    /// The shipped rules are read on first use.
    rules: OnceLock<Rules>,
    matcher: OnceLock<Matcher>,
}

impl Optimizer {
    /// With the shipped rules, counting instructions.
    pub fn new(effort: Effort) -> Optimizer {
        Optimizer {
            effort,
            limits: effort.limits(),
            breaks_ties: true,
            model: Arc::new(InstructionCount),
            rules: OnceLock::new(),
            matcher: OnceLock::new(),
        }
    }

    /// Uses `rules` in place of the shipped ones.
    pub fn with_rules(self, rules: Rules) -> Optimizer {
        Optimizer { rules: rules.into(), matcher: OnceLock::new(), ..self }
    }

    /// Prices instructions by `model`.
    pub fn with_cost_model(self, model: impl CostModel + 'static) -> Optimizer {
        Optimizer { model: Arc::new(model), ..self }
    }

    /// `None` if nothing cheaper was found and proved.
    pub fn optimize(&self, fragment: &Fragment) -> Option<Improvement> {
        self.search(fragment).improvement
    }

    /// Takes one step of the rules at a time, and only if it gains. It shows what the e-graph is worth.
    pub(crate) fn greedy(self) -> Optimizer {
        Optimizer { limits: Limits { iterations: 1, ..self.limits }, ..self }
    }

    /// For code that InstCombine has been over, which has its own choice among equally long forms.
    pub(crate) fn leaving_ties(self) -> Optimizer {
        Optimizer { breaks_ties: false, ..self }
    }

    pub(crate) fn effort(&self) -> Effort {
        self.effort
    }

    pub(crate) fn model(&self) -> &dyn CostModel {
        &*self.model
    }

    pub(crate) fn rules(&self) -> &Rules {
        self.rules.get_or_init(Rules::shipped)
    }

    fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| self.rules.get().map_or_else(Matcher::shipped, |rules| Matcher::new(&rules.0)))
    }

    /// The proof of a rewrite as an SMT-LIB script.
    pub(crate) fn queries(&self, fragment: &Fragment, rewrite: &Rewrite) -> Option<String> {
        smt::queries(fragment, rewrite, self.effort.budget())
            .or_else(|| smt::queries(fragment, rewrite, Budget::units(u32::MAX)))
    }

    pub(crate) fn prove(&self, fragment: &Fragment, rewrite: &Rewrite) -> Option<Proved> {
        if let Verdict::Valid(proved) = smt::prove(fragment, rewrite, self.effort.budget()) {
            Some(proved)
        } else {
            None
        }
    }
}
