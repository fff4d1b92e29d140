//! Estimates the circuit that Z3 will build for a query, on which its memory depends.
//!
//! Z3's own limit on memory counts all threads together, so it would make an answer depend on what else is
//! running. The estimate reads Z3's terms, and so covers the queries that are given as text too.

use rustc_hash::FxHashSet;
use z3::DeclKind;
use z3::ast::{Ast, Bool, Dynamic};

/// In gates, each of which takes Z3 about 5 KB. A full adder counts as two.
pub(super) fn size(assertions: &[Bool]) -> u64 {
    let mut pending: Vec<Dynamic> = assertions.iter().map(|assertion| Dynamic::from_ast(assertion)).collect();
    let (mut seen, mut quarters) = (FxHashSet::default(), 0);
    while let Some(term) = pending.pop() {
        if term.num_children() > 0 && seen.insert(term.get_z3_ast()) {
            let operands = term.children();
            quarters += match term.get_sort().float_significand_size() {
                Some(precision) => 4 * float_gates(term.decl().kind(), precision.into()),
                None => quarter_gates(term.decl().kind(), &operands),
            };
            pending.extend(operands);
        }
    }
    quarters / 4
}

/// Of an operator that gives a float with so many bits of precision. The factors fit the memory that Z3 takes.
fn float_gates(operator: DeclKind, precision: u64) -> u64 {
    let each = match operator {
        DeclKind::FPA_DIV => 16 * precision,
        DeclKind::FPA_SQRT => 4 * precision,
        DeclKind::FPA_MUL => 2 * precision,
        DeclKind::FPA_ADD | DeclKind::FPA_SUB => 16,
        _ => 4,
    };
    precision * each
}

fn quarter_gates(operator: DeclKind, operands: &[Dynamic]) -> u64 {
    let last = operands.last().and_then(Dynamic::as_bv);
    let width = last.as_ref().map_or(1, |last| u64::from(last.get_size()));
    // How many rows of a multiplier an operand selects. Z3 makes shifts of the powers of two.
    let constant = || last.as_ref()?.as_u64();
    let rows = || constant().map_or(width, |number| number.count_ones().into());
    let each = match operator {
        DeclKind::BMUL => 8 * rows(),
        DeclKind::BUDIV | DeclKind::BUREM if rows() > 1 => 16 * width,
        DeclKind::BSHL | DeclKind::BLSHR | DeclKind::BASHR if constant().is_none() => 2 * u64::from(width.ilog2() + 1),
        DeclKind::BADD | DeclKind::BSUB => 8,
        DeclKind::ULT | DeclKind::SLT => 4,
        DeclKind::BAND | DeclKind::BOR | DeclKind::BXOR | DeclKind::ITE | DeclKind::EQ => 2,
        _ => 0,
    };
    width * each
}
