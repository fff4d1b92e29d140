//! What the search and the readers of text ask of an operator. No proof depends on it.

use std::sync::LazyLock;

use crate::term::{Class, Op, Signature};

impl Op {
    /// The operators that work on integers, lane by lane.
    pub(crate) fn on_integers() -> &'static [Op] {
        static OPS: LazyLock<Vec<Op>> =
            LazyLock::new(|| Op::EVERY.iter().copied().filter(|op| op.is_on_integers()).collect());
        &OPS
    }

    #[cfg(test)]
    pub(crate) fn on_floats() -> &'static [Op] {
        static OPS: LazyLock<Vec<Op>> =
            LazyLock::new(|| Op::EVERY.iter().copied().filter(|op| op.is_on_floats()).collect());
        &OPS
    }

    pub(crate) fn named(name: &str) -> Option<Op> {
        Op::EVERY.iter().copied().find(|op| op.name() == name)
    }

    /// Whether it converts or reinterprets a float, or an integer as a float.
    pub(crate) fn is_conversion(self) -> bool {
        matches!(self.class(), Class::Reinterpretation | Class::ToFloat | Class::FromFloat | Class::FloatCast)
    }

    /// Whether it is a cast of integers, a conversion, or a `bitcast`.
    pub(crate) fn is_any_cast(self) -> bool {
        self.is_cast() || self.is_conversion() || self == Op::Repack
    }

    /// Whether it only widens or narrows, and so does nothing between equal widths.
    pub(crate) fn resizes(self) -> bool {
        matches!(self.signature(), Signature::Widen | Signature::Narrow)
    }

    /// The conversion that gives the nearest integer in range where this one gives poison.
    pub(crate) fn saturating(self) -> Option<Op> {
        match self {
            Op::FPToSI => Some(Op::FPToSISat),
            Op::FPToUI => Some(Op::FPToUISat),
            _ => None,
        }
    }

    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Eq | Ne | UMin | UMax | SMin | SMax | UAddSat | SAddSat)
            || matches!(self, UAddOverflow | SAddOverflow | UMulOverflow | SMulOverflow)
            || matches!(self, FAdd | FMul | Minimum | Maximum | MinNum | MaxNum)
            || matches!(self, FOeq | FOne | FOrd | FUeq | FUne | FUno)
    }

    /// The right operand that leaves the left one as it is.
    pub(crate) fn neutral(self) -> Option<i64> {
        match self {
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr => Some(0),
            Op::Mul | Op::UDiv => Some(1),
            Op::And => Some(-1),
            _ => None,
        }
    }

    /// The name of an ordering comparison when its operands are swapped.
    pub(crate) fn swapped_name(self) -> Option<&'static str> {
        match self {
            Op::Ult => Some("ugt"),
            Op::Ule => Some("uge"),
            Op::Slt => Some("sgt"),
            Op::Sle => Some("sge"),
            Op::FOlt => Some("fcmp.ogt"),
            Op::FOle => Some("fcmp.oge"),
            Op::FUlt => Some("fcmp.ugt"),
            Op::FUle => Some("fcmp.uge"),
            _ => None,
        }
    }

    /// The operator that `name` spells in a rule or an expression, and whether its operands are then swapped.
    pub(crate) fn spelled(name: &str) -> Option<(Op, bool)> {
        let swapped = || Op::EVERY.iter().copied().find(|op| op.swapped_name() == Some(name));
        Op::named(name)
            .filter(|op| !op.crosses_lanes())
            .map(|op| (op, false))
            .or_else(|| swapped().map(|op| (op, true)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_is_on_integers_on_floats_or_across_lanes() {
        for &op in Op::EVERY {
            let kinds = [op.is_on_integers(), op.is_on_floats(), op.crosses_lanes()];
            assert_eq!(kinds.iter().filter(|&&is| is).count(), 1, "{op:?}");
            assert_eq!(op.crosses_lanes(), matches!(op.class(), Class::Movement | Class::Reduction(_)), "{op:?}");
            assert_eq!(op.reduces().map(Op::name), op.name().strip_prefix("vector.reduce."));
            assert_eq!(Op::named(op.name()), Some(op));
        }
    }
}
