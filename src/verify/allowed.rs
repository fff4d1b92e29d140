//! The attributes and metadata that may differ between the two functions.
//!
//! These are allow-lists. Any other property must be the same on both sides for a proof, since it then constrains
//! both alike. It must be absent for a refutation, since it might make the source undefined.

use super::flow::Flow;
use super::pair::Goal;
use super::{Result, unmodelled};
use crate::llvm::{Operation, Property, Val};

/// These guide optimization or code generation, and have no effect on what the code means.
const HINTS: &[&str] = &[
    "!DIAssignID",
    "!annotation",
    "!dbg",
    "!nosanitize",
    "!prof",
    "!srcloc",
    "!unpredictable",
    "\"frame-pointer\"",
    "\"min-legal-vector-width\"",
    "\"no-trapping-math\"",
    "\"stack-protector-buffer-size\"",
    "\"target-cpu\"",
    "\"target-features\"",
    "\"tune-cpu\"",
    "alwaysinline",
    "cold",
    "hot",
    "inlinehint",
    "minsize",
    "noinline",
    "nonlazybind",
    "optnone",
    "optsize",
    "ssp",
    "sspreq",
    "sspstrong",
    "uwtable",
];

/// Promises that only a call or a special access can break.
const ABOUT_CALLS: &[&str] = &["nocallback", "nofree", "norecurse", "nosync", "nounwind"];

/// Beside [`ABOUT_CALLS`], no counterexample breaks these, as its callees do nothing but return or exit, its runs
/// are finite, and it reads each place in memory as one type.
const KEPT_BY_COUNTEREXAMPLES: &[&str] = &["!tbaa", "inreg", "mustprogress", "noext", "signext", "zeroext"];

/// With these, even equal code does not mean what uncast takes it to mean.
const NEVER_MODELLED: &[&str] =
    &["\"denormal-fp-math\"", "\"denormal-fp-math-f32\"", "bundles", "naked", "prologue", "returns_twice", "strictfp"];

/// A value that breaks one of these is poison, which a `noundef` beside it turns into undefined behaviour.
const MAKE_POISON: &[&str] = &["align", "nofpclass", "nonnull", "range"];

pub const LOOP_MUST_PROGRESS: &str = "!llvm.loop.mustprogress";

/// The properties of a function or an instruction that have a meaning.
pub fn properties(owner: Val) -> Result<Vec<Property>> {
    let mut properties = owner.properties();
    properties.retain(|property| !HINTS.contains(&property.name()));
    let beside_noundef = |property: &&Property| {
        MAKE_POISON.contains(&property.name()) && property.position().is_some_and(|at| owner.attributes(at).noundef)
    };
    let noundef = |property: &Property| Property { place: property.place.clone(), text: "noundef".into() };
    properties.extend(properties.iter().filter(beside_noundef).map(noundef).collect::<Vec<_>>());
    match properties.iter().find(|property| NEVER_MODELLED.contains(&property.name())) {
        Some(property) => unmodelled(describe(property, owner)),
        None => Ok(properties),
    }
}

pub fn describe(property: &Property, owner: Val) -> String {
    let owner = if owner.is_instruction() { format!("`{}`", owner.print()) } else { owner.reference() };
    format!("`{}` on {}, in {owner}", property.name(), property.place)
}

/// Fails if one of the properties might rule a counterexample out.
pub fn check_refutable(properties: &[Property], owner: Val) -> Result<()> {
    let is_kept = |it: &&Property| [ABOUT_CALLS, KEPT_BY_COUNTEREXAMPLES].iter().any(|list| list.contains(&it.name()));
    properties.iter().find(|it| !is_kept(it)).map_or(Ok(()), |property| unmodelled(describe(property, owner)))
}

/// The function's properties, without the promises that its body plainly keeps.
fn of_function(flow: &Flow) -> Result<Vec<Property>> {
    let (mut calls, mut accesses) = (false, false);
    for it in flow.instructions().filter(|it| it.decode_any().is_none() && !it.is_pair() && it.assumed().is_none()) {
        match it.operation() {
            Some(Operation::Access(_)) if super::memory::is_plain(&it.properties()) => accesses = true,
            Some(Operation::Access(_) | Operation::Call(_)) => calls = true,
            _ => {}
        }
    }
    let is_kept = |name: &str| match name {
        "memory" => !calls && !accesses,
        "mustprogress" | "willreturn" => !calls && flow.headers.is_empty(),
        _ => !calls && ABOUT_CALLS.contains(&name),
    };
    let mut properties = properties(flow.function.0)?;
    properties.retain(|property| property.place != "the function" || !is_kept(property.name()));
    Ok(properties)
}

/// Fails unless the properties of the two functions themselves allow the goal.
pub fn check_functions(flows: &[Flow; 2], goal: Goal) -> Result<()> {
    let kept = [of_function(&flows[0])?, of_function(&flows[1])?];
    for (side, flow) in flows.iter().enumerate() {
        let of_other = properties(flows[1 - side].function.0)?;
        if let Some(property) = kept[side].iter().find(|property| !of_other.contains(property)) {
            return unmodelled(format!("{}, which the other side lacks", describe(property, flow.function.0)));
        } else if goal == Goal::Refute {
            check_refutable(&kept[side], flow.function.0)?;
        }
    }
    Ok(())
}
