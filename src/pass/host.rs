//! The pass as it runs inside a compiler, one function at a time. `crate::plugin` registers it.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use clap::ValueEnum;

pub use super::{Interest, Remark};
use super::{Objective, Pass, regions};
pub use crate::llvm::{Block, Function};
use crate::optimize::{Cache, Effort, Optimizer};
use crate::rules::Rules;
use crate::target::Target;

/// What `UNCAST_OPTIONS`, `-uncast-option` and `uncast<…>` say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    effort: Effort,
    /// What the user chose, and what follows from the compiler's level of optimization if the pass is part of its
    /// pipeline.
    objective: Option<Objective>,
    default_objective: Option<Objective>,
    leaves_ties: bool,
    only_functions: Vec<String>,
    max_rewrites: Option<usize>,
    jobs: Option<usize>,
    rules: Option<Rules>,
    has_own_rules: bool,
}

impl Options {
    /// Reads the environment's options and then `own`. Each is a list with `;` between its items.
    pub fn parse(own: &str) -> Result<Options, String> {
        let (mut options, environment) = (Options::default(), std::env::var("UNCAST_OPTIONS").unwrap_or_default());
        for item in environment.split(';').chain(own.split(';')).map(str::trim).filter(|item| !item.is_empty()) {
            let (key, value) = item.split_once('=').unwrap_or((item, ""));
            let number = || value.parse().map_err(|_| format!("`{key}` needs a number, not `{value}`"));
            let objective = || {
                let wrong = |_| format!("`{key}` is instructions, size, latency or throughput, not `{value}`");
                Objective::from_str(value, false).map_err(wrong)
            };
            match key {
                "cost" => options.objective = Some(objective()?),
                "default-cost" => options.default_objective = Some(objective()?),
                "fast" => options.effort = Effort::Fast,
                "full" => options.effort = Effort::Full,
                "leave-ties" => options.leaves_ties = true,
                "only-function" => options.only_functions.push(value.trim_start_matches('@').into()),
                "max-rewrites" => options.max_rewrites = Some(number()?),
                "jobs" => options.jobs = Some(number()?),
                "rules" => {
                    options.has_own_rules = true;
                    let text =
                        std::fs::read_to_string(value).map_err(|error| format!("cannot read {value}: {error}"))?;
                    options
                        .rules
                        .get_or_insert_with(Rules::shipped)
                        .add(value, &text)
                        .map_err(|error| error.to_string())?;
                }
                "without-rule" if options.rules.get_or_insert_with(Rules::shipped).remove(value) => {}
                "without-rule" => return Err(format!("there is no rule called `{value}`")),
                _ => {
                    return Err(format!(
                        "unknown option `{item}`; there are fast, full, cost, leave-ties, only-function, max-rewrites, jobs, rules and without-rule"
                    ));
                }
            }
        }
        Ok(options)
    }
}

/// What the compiler is told of one function.
pub trait Remarks {
    /// `None` if nobody reads remarks.
    fn interest(&self) -> Option<Interest>;
    fn remark(&mut self, remark: &Remark);
    /// Something went wrong, and the compile goes on.
    fn warn(&mut self, text: &str);
}

/// The state of one instance of the pass. It is made when the first function with a cast comes.
pub struct Host {
    options: Options,
    pass: Option<Pass>,
    /// After a panic nothing more is tried.
    has_failed: bool,
}

impl Host {
    /// Does no work yet.
    pub fn new(options: Options) -> Host {
        Host { options, pass: None, has_failed: false }
    }

    fn start(options: &Options, function: Function) -> Pass {
        let optimizer = options.rules.clone().into_iter().fold(Optimizer::new(options.effort), Optimizer::with_rules);
        let optimizer = if options.leaves_ties { optimizer.leaving_ties() } else { optimizer };
        let objective = options.objective.or(options.default_objective).unwrap_or_default();
        let target = Target::new(&function.triple(), objective.measure());
        // The user's own rules may need all of the solver.
        let is_lean = options.default_objective.is_some() && target.is_named() && !options.has_own_rules;
        let mut pass =
            Pass::lowering(objective, if is_lean { optimizer.within_a_compile() } else { optimizer }, target);
        let path = std::env::var_os("UNCAST_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        pass.searches.cache = path.map(|path| Cache::open(&path, &pass.searches.optimizer));
        pass.searches.pool = options.jobs.and_then(|jobs| crate::optimize::thread_pool(jobs).build().ok());
        pass.max_changes = options.max_rewrites.unwrap_or(usize::MAX);
        pass
    }

    fn is_chosen(&self, function: Function) -> bool {
        let only = &self.options.only_functions;
        !self.has_failed && (only.is_empty() || only.contains(&function.0.name()))
    }

    /// Asks the pass something that changes nothing. A panic is not told here, since the run itself meets it again.
    fn ask<T>(&mut self, function: Function, question: impl FnOnce(&mut Pass) -> Option<T>) -> Option<T> {
        let answer = || question(self.pass.get_or_insert_with(|| Host::start(&self.options, function)));
        catch_unwind(AssertUnwindSafe(answer)).ok().flatten()
    }

    /// Of the vector registers that the function's loops may get new code for. Under a limit on rewrites none is sure to.
    pub fn register_bytes(&mut self, function: Function) -> Option<u32> {
        /// New code is written for no more.
        const MAX_BYTES: u32 = 32;
        if !self.is_chosen(function) || self.options.max_rewrites.is_some() {
            return None;
        }
        self.ask(function, |pass| Some((pass.vector_unit(function)?.register_bits / 8).min(MAX_BYTES)))
    }

    /// For one round of a loop of one block, if its regions were rewritten.
    pub fn cycles(&mut self, function: Function, block: Block) -> Option<f64> {
        self.ask(function, |pass| pass.cycles_after_rewrite(function, block))
    }

    /// Returns whether the function may have changed.
    pub fn run(&mut self, function: Function, remarks: &mut dyn Remarks) -> bool {
        if !self.is_chosen(function) || !(Pass::is_for(function) || regions::is_for(function)) {
            return false;
        }
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let pass = self.pass.get_or_insert_with(|| Host::start(&self.options, function));
            let interest = remarks.interest();
            pass.changes = interest.map(|_| Vec::new());
            if let Some(interest) = interest {
                pass.survey.get_or_insert_default().interest = interest;
            }
            let changed = !pass.run(&[function]).is_empty();
            if let (Some(survey), Some(changes)) = (&mut pass.survey, pass.changes.take()) {
                survey.take_remarks(&changes).iter().for_each(|remark| remarks.remark(remark));
            }
            // This bypasses the compiler's diagnostics, or `-Werror` would let a busy cache fail a build.
            for warning in pass.searches.cache.iter_mut().filter_map(Cache::take_warning) {
                let _ = std::io::stderr().write_all(format!("warning: uncast: {warning}\n").as_bytes());
            }
            changed
        }));
        // Each change is built aside and put to use in one step, so the function is valid whatever happened.
        attempt.unwrap_or_else(|_| {
            self.has_failed = true;
            remarks.warn(&format!(
                "an internal error in @{}; the remaining functions stay as they are",
                function.0.name()
            ));
            true
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Module;

    /// Panics at the first remark.
    struct Faulty(Vec<String>);

    impl Remarks for Faulty {
        fn interest(&self) -> Option<Interest> {
            Some(Interest::default())
        }

        fn remark(&mut self, _: &Remark) {
            panic!("a fault");
        }

        fn warn(&mut self, text: &str) {
            self.0.push(text.into());
        }
    }

    #[test]
    fn a_panic_is_a_warning_and_leaves_the_function_valid() {
        let module = Module::parse("example", include_bytes!("../../examples/brightness.ll")).unwrap();
        let (function, mut remarks) = (module.functions()[0], Faulty(Vec::new()));
        assert!(Host::new(Options::default()).run(function, &mut remarks));
        assert!(remarks.0[0].starts_with("an internal error in @brighten"));
        assert_eq!(function.verify(), Ok(()));
    }
}
