//! Keeps constant-time code so: a rewrite may not add an instruction whose time can depend on its operands.
//!
//! IR does not mark secrets, so every value counts as one. Which instructions a back end branches on depends on the
//! target, the width and even the surrounding loop. So each new one that it might branch on, a *hazard*, must take the
//! place of an old one that is at least as likely to become a branch, and may read no input that the old ones did not.

use std::sync::Arc;

use crate::bridge::{Site, member};
use crate::fragment::{Fragment, Rewrite, Value, ValueId, ValueSet};
use crate::llvm::Val;
use crate::optimize::Limit;
use crate::target::Target;
use crate::term::{Int, Op};

/// How many instructions a back end looks back from a choice, to see whether its condition is a bit that can be spread
/// into a mask: the comparison, an `and`, a shift and a cast.
const DEPTH_OF_CONDITIONS: u32 = 4;
/// A value with more users is taken to have a choice among them.
const MAX_USERS: usize = 16;

/// What a back end looks at when it chooses between a conditional move, a mask and a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    /// Zero or all ones. A choice of it is made by a mask.
    Mask,
    Constant,
    /// x86 turns a conditional move from memory into a branch.
    Load,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// One bit as a boolean. A target without conditional moves still has it without a branch.
    BitTest,
    Equality,
    /// Any other comparison of integers. Thumb-1 branches on it.
    Order,
    /// A boolean as 0 or 1.
    Number,
    /// A boolean as 0 or -1. LLVM makes a `select` of an `and` with it.
    Mask,
    /// An `and` or `or` of booleans. A branch on it is split into a branch on each.
    Logic,
    /// A `select`, or an intrinsic that is lowered to one, with its last two operands in order.
    Choice(Op, [Operand; 2]),
    /// An operation that is a loop, a call or several instructions with a branch on some target.
    Operation(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Hazard {
    kind: Kind,
    /// Widths that fit a register are alike, except in a division.
    width: u32,
}

impl Hazard {
    /// Whether this new hazard may take the place of `old`.
    fn is_within(self, old: Hazard) -> bool {
        let is_milder = match (self.kind, old.kind) {
            (Kind::BitTest | Kind::Equality, Kind::Equality | Kind::Order) => true,
            (Kind::BitTest | Kind::Equality | Kind::Order, Kind::Operation(op)) => op.is_float_comparison(),
            (Kind::Number, Kind::Mask | Kind::Choice(Op::Select, _)) => true,
            (Kind::Operation(new), Kind::Operation(old)) => {
                matches!(
                    (new, old),
                    (Op::UDiv | Op::URem, Op::SDiv | Op::SRem | Op::UDiv | Op::URem)
                        | (Op::SIToFP, Op::UIToFP)
                        | (Op::FPToSI, Op::FPToUI)
                ) || (new.is_float_comparison() && old.is_float_comparison())
            }
            _ => false,
        };
        (self.kind == old.kind || is_milder) && self.width <= old.width
    }
}

/// Refuses the rewrites that could make a target branch on data, or divide, where it did not.
#[derive(Clone)]
pub struct ConstantTime {
    target: Arc<Target>,
    register_bits: u32,
    /// Whether a `select` of two registers is a conditional move, whatever its condition.
    has_moves: bool,
}

impl ConstantTime {
    pub fn new(target: Arc<Target>) -> ConstantTime {
        let architecture = target.triple().split('-').next().unwrap_or_default();
        let has_moves = ["x86_64", "aarch64", "arm64"].iter().any(|name| architecture.starts_with(name));
        let register_bits = match architecture {
            "avr" => 8,
            "msp430" => 16,
            name if name.contains("64") => 64,
            _ => 32,
        };
        ConstantTime { target, register_bits, has_moves }
    }

    /// Whether the site computes the condition of a choice outside it. LLVM makes a `select` of many a mask, and a back
    /// end makes a mask of it again only if the condition still has the shape that it knows.
    pub fn is_condition(&self, site: &Site) -> bool {
        let (fragment, values) = (site.fragment(), site.values());
        fragment.root_values().any(|root| !fragment[root].is_vector() && self.decides(values[root.index()], 0))
    }

    fn decides(&self, value: Val, depth: u32) -> bool {
        let is_boolean = value.ty().width() == Some(1);
        value.users().enumerate().any(|(count, user)| {
            let Some(decoded) = member(user) else { return count == MAX_USERS };
            let is_choice = match decoded.op {
                Op::SExt => is_boolean,
                Op::Select if decoded.args[0] == value && user.ty().width() != Some(1) => {
                    !self.has_moves || decoded.args.iter().any(|arg| arg.is_constant())
                }
                _ => false,
            };
            is_choice || count == MAX_USERS || (depth < DEPTH_OF_CONDITIONS && self.decides(user, depth + 1))
        })
    }

    fn hazard(&self, fragment: &Fragment, rewrite: &Rewrite, id: ValueId) -> Option<Hazard> {
        let value = rewrite.get(fragment, id);
        let op = value.op()?;
        let args: Vec<&Value> = value.operands().iter().map(|&arg| rewrite.get(fragment, arg)).collect();
        let is_in_vector_unit =
            args[0].is_vector() && !is_split_into_lanes(op) && self.target.vector_unit(fragment.processor).is_some();
        if is_in_vector_unit {
            return None;
        }
        let width = args.iter().map(|arg| arg.width()).fold(value.width(), u32::max);
        let is_one_bit = |it: &Value| it.splat().is_some_and(|number| number.word.is_power_of_two());
        let is_masked_to_a_bit = |it: &&Value| {
            it.op() == Some(Op::And) && it.operands().iter().any(|&arg| is_one_bit(rewrite.get(fragment, arg)))
        };
        let kind = match self.kind(op, value.width(), width, &args)? {
            Kind::Equality if args.iter().any(is_masked_to_a_bit) && args.iter().any(|arg| is(arg, 0)) => Kind::BitTest,
            // The sign of several registers is found by comparing them.
            Kind::BitTest if op == Op::Slt && width > self.register_bits => Kind::Order,
            kind => kind,
        };
        Some(Hazard { kind, width: if op.is_division() { width } else { width.max(self.register_bits) } })
    }

    /// `widest` is the width of the result or of the widest operand. `None` for plain arithmetic.
    fn kind(&self, op: Op, width: u32, widest: u32, args: &[&Value]) -> Option<Kind> {
        use Op::*;
        let (fits_register, last) = (widest <= self.register_bits, args[args.len() - 1]);
        match op {
            Trunc if width == 1 => Some(Kind::BitTest),
            ZExt if last.width() == 1 => Some(Kind::Number),
            SExt if last.width() == 1 => Some(Kind::Mask),
            And | Or | Select if width == 1 => Some(Kind::Logic),
            Slt if is(last, 0) || is(args[0], -1) => Some(Kind::BitTest),
            Eq | Ne => Some(Kind::Equality),
            Ult | Ule | Slt | Sle => Some(Kind::Order),
            Select | UMin | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat => {
                let mut operands = [args[args.len() - 2], last].map(operand);
                operands.sort();
                Some(Kind::Choice(op, operands))
            }
            Trunc | ZExt | SExt | And | Or | Xor | Freeze | Ctpop | Bswap | BitReverse => None,
            Bitcast | FNeg | FAbs | CopySign => None,
            Repack | ExtractElement | InsertElement | ShuffleVector | ReduceAnd | ReduceOr | ReduceXor => None,
            // The carry of a longer sum is found by comparing pairs of registers.
            Add | Sub | ReduceAdd if widest <= 2 * self.register_bits => None,
            Shl | LShr | AShr | Fshl | Fshr if fits_register || last.is_constant() => None,
            Mul if fits_register && last.is_constant() => None,
            _ => Some(Kind::Operation(op)),
        }
    }
}

/// Whether even SSE2 or NEON may do it one lane at a time.
fn is_split_into_lanes(op: Op) -> bool {
    use Op::*;
    op.is_division()
        || matches!(op, Ctlz | Cttz | UIToFP | FPToUI | FPToSISat | FPToUISat | UMulOverflow | SMulOverflow)
}

fn is(value: &Value, number: i64) -> bool {
    value.splat().is_some_and(|it| it == Int::small(number, it.width))
}

fn operand(value: &Value) -> Operand {
    if is(value, 0) || is(value, -1) {
        Operand::Mask
    } else if value.is_constant() {
        Operand::Constant
    } else if value.hints.loaded {
        Operand::Load
    } else {
        Operand::Other
    }
}

/// The inputs of the fragment on which the time of these instructions can depend. That of a `select` depends only on
/// its condition.
fn inputs(fragment: &Fragment, rewrite: &Rewrite, hazards: &[(Hazard, ValueId)]) -> ValueSet {
    let decider = |&(hazard, id): &(Hazard, ValueId)| match hazard.kind {
        Kind::Choice(Op::Select, _) => rewrite.get(fragment, id).operands()[0],
        _ => id,
    };
    let cone = rewrite.cone(fragment, &hazards.iter().map(decider).collect::<Vec<_>>());
    cone.into_iter().filter(|id| fragment.values.get(id.index()).is_some_and(Value::is_input)).collect()
}

impl Limit for ConstantTime {
    fn admits(&self, fragment: &Fragment, rewrite: &Rewrite) -> bool {
        let (needed, dying) = (rewrite.needed(fragment), fragment.dying());
        let hazard = |id: ValueId| Some((self.hazard(fragment, rewrite, id)?, id));
        let mut new: Vec<_> = needed.iter().copied().filter(|&id| !dying.contains(id)).filter_map(hazard).collect();
        let mut old: Vec<_> = dying.iter().filter(|id| !needed.contains(id)).filter_map(hazard).collect();
        if !(inputs(fragment, rewrite, &new) - inputs(fragment, rewrite, &old)).is_empty() {
            return false;
        }
        // The worst of the new ones choose first, and each takes the mildest old one that will do.
        new.sort();
        old.sort();
        for (hazard, _) in new.into_iter().rev() {
            let Some(at) = old.iter().position(|&(other, _)| hazard.is_within(other)) else { return false };
            old.remove(at);
        }
        true
    }

    fn name_in_cache(&self) -> String {
        "constant time".into()
    }
}
