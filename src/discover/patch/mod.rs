//! Everything that a pull request for a fold needs: a proof for Alive2, lit tests, the C++, and evidence of its effect.

mod apint;
mod cases;
mod cpp;
mod effect;
mod filecheck;
mod float_cpp;
mod floats;
mod ir;
mod lit;
mod matcher;
mod neighbours;
mod placement;
mod plugin;
mod proof;
mod regressions;
mod survey;
mod values;

pub use effect::Effect;
pub use lit::{INSTCOMBINE, example_test};
pub use neighbours::Neighbours;
pub use plugin::{Outcome, Plugin};
pub use regressions::ChangedTest;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::ir::{Lanes, Program};
use self::lit::Tests;
use self::placement::Placement;
use super::Tools;
use super::fold::Fold;
use super::triage::{VECTOR_TARGETS, machine_change};
use crate::llvm::Module;
use crate::verify::Verdict;

#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    /// With its flags, and with what must not be poison or undef.
    pub fold: Fold,
    /// `None` if the general form could not be proved under LLVM's semantics.
    pub proof: Option<String>,
    pub code: Result<Code, NoCode>,
    pub neighbours: Neighbours,
    /// The change in machine instructions where the C++ matches vectors, by target.
    pub vector_instructions: BTreeMap<String, i64>,
}

/// Why a finding has no C++.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum NoCode {
    #[error("it is no peephole")]
    NoPeephole,
    #[error("its general form is not proved")]
    Unproved,
    #[error("its pattern or a precondition has no plain form in PatternMatch and ValueTracking")]
    NoMatcher,
    #[error("InstCombine already rewrites its left side")]
    AlreadyFolded,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Code {
    pub functions: Vec<Placement>,
    pub cpp: String,
    pub tests: Tests,
}

impl Patch {
    /// A fold that is no peephole gets only its proof.
    pub fn new(fold: &Fold, is_peephole: bool, tools: &Tools) -> Result<Patch> {
        let complete =
            |fold: Fold| proof::with_poison_requirements(if is_peephole { fold.with_new_flags() } else { fold });
        let (fold, mut proof) = complete(fold.clone());
        let mut conjugate = None;
        if is_peephole
            && let Some(proof) = &mut proof
            && let Some((other, Some(pairs))) = fold.conjugate().map(complete)
            && cpp::functions(&other, None).is_some()
            && lit::is_canonical(&other, tools)?
        {
            proof.extend(pairs.into_iter().map(proof::Pair::of_conjugate));
            conjugate = Some(other);
        }
        let code = match cpp::functions(&fold, conjugate.as_ref()) {
            _ if !is_peephole => Err(NoCode::NoPeephole),
            _ if proof.is_none() => Err(NoCode::Unproved),
            None => Err(NoCode::NoMatcher),
            Some((functions, cpp)) => {
                let (tests, cpp) = (Tests::new(&fold, conjugate.as_ref(), tools)?, tools.formatted(&cpp)?);
                tests.map(|tests| Code { functions, cpp, tests }).ok_or(NoCode::AlreadyFolded)
            }
        };
        let neighbours = if is_peephole { Neighbours::of(&fold, tools)? } else { Neighbours::default() };
        let vectors = vector_pair(&fold).filter(|_| code.is_ok());
        let vector_instructions =
            vectors.map_or_else(|| Ok(BTreeMap::new()), |pair| machine_change(tools, &pair, &VECTOR_TARGETS))?;
        Ok(Patch { proof: proof.map(|pairs| proof::module(&pairs)), fold, code, neighbours, vector_instructions })
    }
}

impl Code {
    /// Numbers each function whose name is among `taken`, so that all patches of a run fit into one LLVM.
    pub fn avoid_names(&mut self, taken: &mut BTreeSet<String>, tools: &Tools) -> Result<()> {
        for function in &mut self.functions {
            let (old, mut number) = (function.name.clone(), 1);
            while !taken.insert(function.name.clone()) {
                number += 1;
                function.name = format!("{old}{number}");
            }
            if number > 1 {
                self.cpp =
                    tools.formatted(&self.cpp.replace(&format!("::{old}("), &format!("::{}(", function.name)))?;
            }
        }
        Ok(())
    }
}

/// The fold on vectors whose narrowest elements fill a register. `None` if its facts need an assumption.
fn vector_pair(fold: &Fold) -> Option<String> {
    const REGISTER_BITS: u32 = 128;
    let narrowest = fold.witness.widths.iter().copied().filter(|&width| width > 1).min()?;
    let lanes = Lanes::Register((REGISTER_BITS / narrowest.next_power_of_two().max(8)).max(2));
    let program = Program { lanes, ..Program::new(fold, fold.witness.clone(), false) };
    Some(program.function("src", false)? + &program.function("tgt", true)?)
}

/// Whether `uncast verify` would accept each `@tgt…` of the module for its `@src…`. The error names the first that it
/// would not.
pub fn verify(text: &str) -> Result<(), String> {
    let module = Module::parse("the module", text.as_bytes())?;
    let functions = module.functions();
    for &source in &functions {
        let name = source.0.name();
        let Some(suffix) = name.strip_prefix("src") else { continue };
        let target = functions.iter().find(|target| target.0.name() == format!("tgt{suffix}"));
        match crate::verify::verify(source, *target.ok_or(format!("@{name} has no target"))?) {
            Verdict::Valid { is_vacuous: false } => {}
            Verdict::Valid { .. } => return Err(format!("the assumptions of @{name} cannot hold")),
            Verdict::Invalid(_) => return Err(format!("`verify` refutes the result for @{name}")),
            Verdict::Unknown(_) => return Err(format!("`verify` cannot decide the result for @{name}")),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::LLVM_VERSION;

    #[test]
    fn a_name_that_is_taken_gets_a_number() {
        let tools = Tools::new(format!("opt-{LLVM_VERSION}").as_ref()).unwrap();
        let code = serde_json::json!({
            "functions": [{ "name": "foldOr", "class": "", "file": "", "callers": [] }],
            "cpp": "int A::foldOr() { return 0; }\n",
            "tests": { "preamble": "", "cases": [], "passes": "", "baseline": "", "expected": "", "is_known_fold": false },
        });
        let mut taken = BTreeSet::new();
        for name in ["foldOr", "foldOr2", "foldOr3"] {
            let mut code: Code = serde_json::from_value(code.clone()).unwrap();
            code.avoid_names(&mut taken, &tools).unwrap();
            assert_eq!(code.functions[0].name, name);
            assert_eq!(code.cpp, format!("int A::{name}() {{ return 0; }}\n"));
        }
    }
}
