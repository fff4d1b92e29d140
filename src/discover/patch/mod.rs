//! Everything that a pull request for a fold needs: a proof for Alive2, lit tests, and the C++.

mod apint;
mod cases;
mod cpp;
mod filecheck;
mod ir;
mod lit;
mod matcher;
mod placement;
mod plugin;
mod proof;
mod values;

pub use lit::{INSTCOMBINE, example_test};
pub use plugin::{Outcome, check_patches};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::lit::Tests;
use self::placement::Placement;
use super::Tools;
use super::fold::Fold;
use crate::llvm::Module;
use crate::verify::Verdict;

#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    /// With its flags, and with what must not be poison or undef.
    pub fold: Fold,
    /// `None` if the general form could not be proved under LLVM's semantics.
    pub proof: Option<String>,
    pub code: Result<Code, NoCode>,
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
        Ok(Patch { proof: proof.map(|pairs| proof::module(&pairs)), fold, code })
    }
}

/// Whether `uncast verify` would accept each `@tgt…` of the module for its `@src…`. The error names the first that it
/// would not.
fn verify(text: &str) -> Result<(), String> {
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
