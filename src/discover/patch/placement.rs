//! Where in InstCombine's sources a fold belongs.

use serde::{Deserialize, Serialize};

use super::matcher::{instruction_name, logical_operator};
use crate::rules::Pattern;
use crate::term::Op;

/// A new member function of `InstCombinerImpl`, and its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub name: String,
    /// The class of its parameter.
    pub class: String,
    /// The file for its definition, in `llvm/lib/Transforms/InstCombine`.
    pub file: String,
    /// The visitors that must call it, each with its name for the instruction.
    pub callers: Vec<(String, String)>,
}

/// The class of the instruction, the topic of its file, its visitor, and the visitor's parameter.
fn visitor(op: Op) -> (&'static str, &'static str, String, &'static str) {
    let own = format!("visit{}", instruction_name(op).unwrap_or_default());
    match op {
        Op::ZExt => ("ZExtInst", "Casts", own, "Zext"),
        Op::SExt => ("SExtInst", "Casts", own, "Sext"),
        Op::Trunc => ("TruncInst", "Casts", own, "Trunc"),
        Op::Add | Op::Sub => ("BinaryOperator", "AddSub", own, "I"),
        Op::And | Op::Or | Op::Xor => ("BinaryOperator", "AndOrXor", own, "I"),
        Op::Select => ("SelectInst", "Select", own + "Inst", "SI"),
        Op::FPToSI | Op::FPToUI => ("CastInst", "Casts", own, "FI"),
        Op::SIToFP | Op::UIToFP | Op::Bitcast => ("CastInst", "Casts", own, "CI"),
        Op::FPExt => ("CastInst", "Casts", own, "FPExt"),
        Op::FPTrunc => ("FPTruncInst", "Casts", own, "FPT"),
        Op::FNeg => ("UnaryOperator", "AddSub", own, "I"),
        Op::FAdd | Op::FSub => ("BinaryOperator", "AddSub", own, "I"),
        Op::FMul | Op::FDiv => ("BinaryOperator", "MulDivRem", own, "I"),
        _ if op.is_float_comparison() => ("FCmpInst", "Compares", "visitFCmpInst".into(), "I"),
        _ if op.is_shift() => ("BinaryOperator", "Shifts", own, "I"),
        _ if op == Op::Mul || op.is_division() => ("BinaryOperator", "MulDivRem", own, "I"),
        _ if op.is_comparison() => ("ICmpInst", "Compares", "visitICmpInst".into(), "I"),
        _ => ("CallInst", "Calls", "visitCallInst".into(), "CI"),
    }
}

impl Placement {
    /// For a fold whose left side is `root`.
    pub fn new(name: String, root: &Pattern) -> Option<Placement> {
        // A `select` that stands for `and` or `or` is matched in both forms.
        let ops: Vec<Op> = logical_operator(root).into_iter().chain([root.op()?]).collect();
        let (class, topic, ..) = visitor(ops[0]);
        Some(Placement {
            name,
            class: if ops.len() == 1 { class } else { "Instruction" }.into(),
            file: format!("InstCombine{topic}.cpp"),
            callers: ops.into_iter().map(visitor).map(|(_, _, caller, parameter)| (caller, parameter.into())).collect(),
        })
    }
}
