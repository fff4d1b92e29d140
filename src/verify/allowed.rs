//! The attributes and metadata that may differ between the two functions.
//!
//! These are allow-lists. Any other property must be the same on both sides for a proof, since it then constrains
//! both alike. It must be absent for a refutation, since it might make the source undefined.

use super::flow::Flow;
use super::pair::Goal;
use super::uses::{self, Uses};
use super::{Result, unmodelled};
use crate::llvm::{Function, Operation, Property, Val};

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

/// Beside [`ABOUT_CALLS`], no counterexample breaks these, as its callees only use memory and then return or exit,
/// its runs are finite, and it accesses each byte as one type.
const KEPT_BY_COUNTEREXAMPLES: &[&str] = &["!tbaa", "inreg", "mustprogress", "noext", "signext", "zeroext"];

/// With these, even equal code does not mean what uncast takes it to mean.
const NEVER_MODELLED: &[&str] =
    &["\"denormal-fp-math\"", "\"denormal-fp-math-f32\"", "bundles", "naked", "prologue", "returns_twice", "strictfp"];

/// A value that breaks one of these is poison, which a `noundef` beside it turns into undefined behaviour.
const MAKE_POISON: &[&str] = &["align", "nofpclass", "nonnull", "range"];

/// Attributes of pointers and metadata of loads that have their exact meaning wherever memory is bytes.
const ABOUT_POINTERS: &[&str] = &["align", "dereferenceable", "dereferenceable_or_null", "nonnull"];
const ABOUT_LOADS: &[&str] = &["!align", "!nonnull", "!noundef", "!range"];

/// Promises about a function's accesses, which the target need not keep up.
const ABOUT_ACCESSES: &[&str] =
    &["captures", "initializes", "memory", "noalias", "nocapture", "readnone", "readonly", "writeonly"];

pub const LOOP_MUST_PROGRESS: &str = "!llvm.loop.mustprogress";

/// Whether an access with these properties is neither volatile nor atomic.
pub fn is_plain(properties: &[Property]) -> bool {
    !properties.iter().any(|property| property.place == "the access")
}

/// A value that an attribute of a function or a call is about.
fn subject(owner: Val, position: usize) -> Option<Val> {
    let returned = |it: Val| if let Some(Operation::Return(value)) = it.operation() { value } else { None };
    match (owner.is_instruction(), position) {
        (true, 0) => Some(owner),
        (true, _) => owner.operands().nth(position - 1),
        (false, 0) => Function(owner).instructions().find_map(returned),
        (false, _) => Function(owner).parameters().nth(position - 1),
    }
}

fn is_modelled(property: &Property, owner: Val, goal: Goal) -> bool {
    let ty = || Some(subject(owner, property.position()?)?.ty());
    match property.name() {
        "nofpclass" => ty().is_some_and(|ty| ty.lifted().is_some()),
        _ if goal == Goal::Match => false,
        name if ABOUT_POINTERS.contains(&name) => ty().is_some_and(|ty| ty.is_plain_pointer()),
        name => ABOUT_LOADS.contains(&name) && owner.is_load(),
    }
}

/// The properties of a function or an instruction that have a meaning, and that the model for `goal` does not give.
pub fn properties(owner: Val, goal: Goal) -> Result<Vec<Property>> {
    let mut properties = owner.properties();
    properties.retain(|property| !HINTS.contains(&property.name()) && !is_modelled(property, owner, goal));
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

/// What a plain access or a transfer promises beyond its model.
pub fn promises_of_access(it: Val, goal: Goal) -> Result<Vec<Property>> {
    let mut properties = properties(it, goal)?;
    properties.retain(|property| !property.place.starts_with("the callee") && !ABOUT_CALLS.contains(&property.name()));
    if goal == Goal::Refute {
        check_refutable(&properties, it)?;
    }
    Ok(properties)
}

fn makes_calls(flow: &Flow) -> bool {
    let is_modelled = |it: Val| {
        it.decode_any().is_some() || it.is_pair() || it.assumed().is_some() || uses::short_transfer(it).is_some()
    };
    flow.instructions().filter(|&it| !is_modelled(it)).any(|it| match it.operation() {
        Some(Operation::Access(_)) => !is_plain(&it.properties()),
        Some(Operation::Call(_)) => !it.is_lifetime_marker(),
        _ => false,
    })
}

/// Whether an attribute such as `memory(read, argmem: readwrite)` allows these uses of a pointer.
fn allows(memory: &Property, origin: Val, uses: Uses) -> bool {
    let entries = || memory.text["memory".len()..].trim_matches(['(', ')']).split(", ");
    let elsewhere = entries().find(|entry| !entry.contains(':')).unwrap_or("none");
    let of_arguments = entries().find_map(|entry| entry.strip_prefix("argmem: ")).unwrap_or(elsewhere);
    let permits =
        |effects: &str| (!uses.loads || effects.contains("read")) && (!uses.stores || effects.contains("write"));
    match origin.object() {
        Some(_) if origin.is_instruction() => true,
        Some(object) => permits(elsewhere) || (object.is_constant && !uses.stores),
        None if origin.is_instruction() || origin.is_constant() => permits(elsewhere) && permits(of_arguments),
        None => permits(of_arguments),
    }
}

/// The function's properties, without the promises that its body plainly keeps.
fn of_function(flow: &Flow, goal: Goal) -> Result<Vec<Property>> {
    let calls = makes_calls(flow);
    let is_kept = |property: &Property| match (property.position(), property.name()) {
        (None, "memory") => !calls && flow.uses.iter().all(|(&origin, &uses)| allows(property, origin, uses)),
        (None, "mustprogress" | "willreturn") => !calls && flow.headers.is_empty(),
        (None, name) => !calls && ABOUT_CALLS.contains(&name),
        (Some(0), _) => false,
        (Some(position), name) => {
            let Some(pointer) = subject(flow.function.0, position).filter(|it| it.ty().is_plain_pointer()) else {
                return false;
            };
            let uses = flow.uses.get(&pointer).copied().unwrap_or_default();
            !uses.escapes
                && match name {
                    "captures" | "nocapture" => !uses.is_shown,
                    "readnone" => !uses.loads && !uses.stores,
                    "readonly" => !uses.stores,
                    "writeonly" => !uses.loads,
                    _ => false,
                }
        }
    };
    let mut properties = properties(flow.function.0, goal)?;
    properties.retain(|property| !is_kept(property));
    Ok(properties)
}

/// Fails unless the properties of the two functions themselves allow the goal. Returns whether the target has one that
/// may restrict its accesses.
pub fn check_functions(flows: &[Flow; 2], goal: Goal) -> Result<bool> {
    let mut kept = [of_function(&flows[0], goal)?, of_function(&flows[1], goal)?];
    let is_restricted = check_refutable(&kept[1], flows[1].function.0).is_err();
    for (side, flow) in flows.iter().enumerate() {
        let of_other = properties(flows[1 - side].function.0, goal)?;
        let may_go = |property: &Property| side == 0 && ABOUT_ACCESSES.contains(&property.name());
        if let Some(property) = kept[side].iter().find(|property| !of_other.contains(property) && !may_go(property)) {
            return unmodelled(format!("{}, which the other side lacks", describe(property, flow.function.0)));
        } else if let Some(property) =
            kept[side].iter().find(|it| it.name() == "null_pointer_is_valid" && goal != Goal::Match)
        {
            return unmodelled(describe(property, flow.function.0));
        } else if goal == Goal::Refute {
            // In a counterexample such a parameter has an object of its own, which only a callee could reach otherwise.
            kept[side].retain(|it| it.name() != "noalias" || it.position() == Some(0) || makes_calls(flow));
            check_refutable(&kept[side], flow.function.0)?;
        }
    }
    Ok(is_restricted)
}
