//! Runs the whole pass on random functions, and checks its results by interpreting them.
//!
//! Each seed stands for one module. `UNCAST_FUZZ_SEED` sets the first seed, and `UNCAST_FUZZ_CASES` the number of
//! functions.

mod generator;
mod interpreter;
mod judge;
mod verifier;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;

use crate::llvm::Module;
use crate::pass::{Objective, Pass};
use crate::smt::UndefModel;
use crate::target::{Measure, Target};
use crate::testing::{first_fuzz_seed, fuzz_cases};
use crate::{Effort, Optimizer};
use generator::{Definition, Setting};

/// A module is large enough for its functions to share many searches, and small enough for a short run to see most
/// settings.
const FUNCTIONS_PER_MODULE: usize = 200;
/// The full effort takes many times as long, so it gets only the first few functions of each module.
const FUNCTIONS_AT_FULL_EFFORT: usize = 2;

/// An integer, or a vector of integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct IrType {
    width: u32,
    /// Zero for a scalar.
    lanes: u32,
}

impl IrType {
    /// One for a scalar.
    fn lane_count(self) -> usize {
        self.lanes.max(1) as usize
    }

    /// As it appears in the name of an intrinsic.
    fn mangled(self) -> String {
        if self.lanes == 0 { self.to_string() } else { format!("v{}i{}", self.lanes, self.width) }
    }
}

impl std::fmt::Display for IrType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.lanes == 0 { write!(f, "i{}", self.width) } else { write!(f, "<{} x i{}>", self.lanes, self.width) }
    }
}

/// The text of each function that has a body.
fn printed_functions(module: &Module) -> Vec<String> {
    let text = String::from_utf8(module.to_bytes(false)).expect("LLVM prints ASCII");
    let function = |(start, _)| text[start..].split_inclusive("\n}").next().expect("some text").trim().to_string();
    text.match_indices("\ndefine ").map(function).collect()
}

/// What went wrong with one of a module's functions.
struct Fault {
    index: usize,
    message: String,
}

/// Optimizes a module of `definitions`, and returns how many of them changed.
fn check(setting: Setting, definitions: &[Definition], optimizer: &Arc<Optimizer>, seed: u64) -> Result<usize, Fault> {
    let text = setting.module(definitions);
    let module = Module::parse("random", text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(module.warning, None);
    let (functions, before) = (module.functions(), printed_functions(&module));
    let mut pass =
        Pass::lowering(Objective::Instructions, (**optimizer).clone(), Target::new(setting.triple, Measure::Size));
    let changed = pass.run(&functions);
    let after = printed_functions(&module);
    let fault =
        |index: usize, cause: &str| Fault { index, message: format!("it becomes\n\n{}\n\n{cause}", after[index]) };
    for (index, function) in functions.iter().enumerate().filter(|&(index, _)| before[index] != after[index]) {
        function.verify().map_err(|message| fault(index, &message))?;
        let seed = seed.wrapping_mul(FUNCTIONS_PER_MODULE as u64).wrapping_add(index as u64);
        if let Some(cause) =
            judge::fault(&before[index], &after[index], setting.is_big_endian, UndefModel::Partial, seed)
        {
            return Err(fault(index, &cause));
        }
    }
    if let Some(again) = pass.run(&changed).first() {
        let index = functions.iter().position(|function| function == again).expect("one of the module's functions");
        return Err(fault(index, &format!("and a second run makes it\n\n{}", printed_functions(&module)[index])));
    }
    Ok(changed.len())
}

/// Like [`check`], but a panic is blamed on the first function that also causes one by itself.
fn check_catching(setting: Setting, all: &[Definition], optimizer: &Arc<Optimizer>, seed: u64) -> Result<usize, Fault> {
    let attempt = |definitions| catch_unwind(AssertUnwindSafe(|| check(setting, definitions, optimizer, seed)));
    attempt(all).unwrap_or_else(|_| {
        let index = all.chunks(1).position(|alone| attempt(alone).is_err());
        let index = index.unwrap_or_else(|| panic!("the module of seed {seed} causes a panic only as a whole"));
        Err(Fault { index, message: "it causes the panic above".into() })
    })
}

/// Returns how many functions changed, or a report that shows the first faulty one as a module of its own.
fn check_seed(seed: u64, [full, fast]: &[Arc<Optimizer>; 2]) -> Result<usize, String> {
    let mut rng = Rng::with_seed(seed);
    let setting = Setting::random(&mut rng);
    let all: Vec<Definition> = (0..FUNCTIONS_PER_MODULE).map(|at| generator::function(&mut rng, setting, at)).collect();
    let (few, rest) = all.split_at(FUNCTIONS_AT_FULL_EFFORT);
    let check_part = |(definitions, optimizer, effort): (&[Definition], _, _)| {
        check_catching(setting, definitions, optimizer, seed).map_err(|Fault { index, message }| {
            let module = setting.module(&definitions[index..=index]);
            format!("UNCAST_FUZZ_SEED={seed} fails at the {effort} effort on\n\n{module}\n{message}")
        })
    };
    [(few, full, "full"), (rest, fast, "fast")].into_iter().map(check_part).sum()
}

#[test]
fn optimized_functions_refine_their_originals_and_are_final() {
    let optimizers = [Effort::Full, Effort::Fast].map(|effort| {
        // What a first run leaves for lack of budget, a second one would find.
        let mut optimizer = Optimizer::new(effort);
        optimizer.tuning.allowance.base *= 100;
        Arc::new(optimizer)
    });
    let (first, modules) = (first_fuzz_seed(), fuzz_cases().div_ceil(FUNCTIONS_PER_MODULE));
    let results = (0..modules as u64).into_par_iter().map(|offset| check_seed(first.wrapping_add(offset), &optimizers));
    let changed = results.sum::<Result<usize, String>>().unwrap_or_else(|report| panic!("{report}"));
    println!("{changed} of {} functions changed", modules * FUNCTIONS_PER_MODULE);
    assert!(4 * changed > fuzz_cases(), "the generator gives the pass too little to do");
}
