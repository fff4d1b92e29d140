//! The freedom that LLVM leaves to an operator on floats: which NaN it gives, and under `nsz` which zero. Trusted.
//!
//! A NaN that is computed has any sign, and either no payload or that of an operand that is a NaN, quieted or not. One
//! small number, the *selector*, chooses among these. It means the same for every operator, format and order of the
//! operands, so an instruction of the source can follow its counterpart in the target by taking the same selector.

use super::dag::{Dag, Node, Term};
use crate::fragment::Inst;
use crate::term::float_meaning::{is_nan, magnitude};
use crate::term::{Algebra, Basic, Flags, Format, Ieee, Op, Relation, meaning};

pub const SELECTOR_WIDTH: u32 = 7;

/// The bits of a selector. With none set, a NaN and a zero stay as they are.
pub const SETS_SIGN: u32 = 0;
pub const NEGATIVE: u32 = 1;
const DROPS_PAYLOAD: u32 = 2;
const QUIETS: u32 = 3;
/// Of two NaNs, the one with the greater bits is passed on.
const PREFERS_GREATER: u32 = 4;
/// `minnum` and `maxnum` may give a NaN for a signaling operand, or take it for a quiet one.
const SIGNALS: u32 = 5;
/// Between -0 and +0 those two may give either, and so may `minimum` and `maximum` under `nsz`.
const PICKS_ZERO: u32 = 6;

/// `result`, the value of the instruction as a function of `args`, with the choice that `selector` makes.
pub(super) fn chosen(dag: &mut Dag, inst: &Inst, args: &[Term], mut result: Term, selector: Term) -> Term {
    let (width, format) = (dag.width(result), Format::of(dag.width(result)));
    let [sets_sign, negative, drops_payload, quiets, prefers_greater, signals, picks_zero] =
        [SETS_SIGN, NEGATIVE, DROPS_PAYLOAD, QUIETS, PREFERS_GREATER, SIGNALS, PICKS_ZERO]
            .map(|bit| dag.extract(selector, bit, 1));
    let [zero, sign, quiet_bit, plain_nan] =
        [0, format.sign(), format.quiet_bit(), format.nan()].map(|bits| dag.small(bits as i64, width));
    let (chosen_sign, ignores_sign) = (dag.choose(negative, sign, zero), inst.flags.contains(Flags::NSZ));
    let (first, last, passes_over_nan) = (args[0], args[args.len() - 1], matches!(inst.op, Op::MinNum | Op::MaxNum));
    if passes_over_nan || (ignores_sign && matches!(inst.op, Op::Minimum | Op::Maximum)) {
        let (first_is_zero, last_is_zero, is_negative) =
            (is_zero(dag, first), is_zero(dag, last), dag.is_negative(first));
        let (are_zeros, has_sign) = (dag.and(first_is_zero, last_is_zero), dag.eq(is_negative, negative));
        let (picks, picked) = (dag.and(are_zeros, picks_zero), dag.choose(has_sign, first, last));
        result = dag.choose(picks, picked, result);
    } else if ignores_sign {
        let is_zero = is_zero(dag, result);
        let is_replaced = dag.and(is_zero, sets_sign);
        result = dag.choose(is_replaced, chosen_sign, result);
    }
    for &arg in args.iter().filter(|_| passes_over_nan) {
        let (is_nan, is_quiet) = (is_nan(dag, arg), dag.extract(arg, format.precision - 2, 1));
        let (is_signaling, matters) = (dag.not(is_quiet), dag.and(is_nan, signals));
        let gives_nan = dag.and(is_signaling, matters);
        result = dag.choose(gives_nan, plain_nan, result);
    }
    if !inst.op.computes_nan() {
        return result;
    }
    // The order of the operands makes no difference, and a fixed one lets commuted code share its terms.
    let [(first_is_nan, a), (last_is_nan, b)] =
        [first.min(last), first.max(last)].map(|arg| (is_nan(dag, arg), nan_in_format(dag, arg, format)));
    let is_less = dag.relate(Relation::Ult, a, b);
    let takes_first = dag.xor(is_less, prefers_greater);
    let (of_both, of_last) = (dag.choose(takes_first, a, b), dag.choose(last_is_nan, b, plain_nan));
    let of_first = dag.choose(last_is_nan, of_both, a);
    let passed = dag.choose(first_is_nan, of_first, of_last);
    let (size, own_sign) = (magnitude(dag, passed), dag.and(passed, sign));
    let quieted = dag.or(size, quiet_bit);
    let size = dag.choose(quiets, quieted, size);
    let (size, sign) = (dag.choose(drops_payload, plain_nan, size), dag.choose(sets_sign, chosen_sign, own_sign));
    let nan = dag.or(size, sign);
    dag.ieee(Ieee::WithNan, width, result, nan)
}

fn is_zero(dag: &mut Dag, float: Term) -> Term {
    let zero = dag.like(0, float);
    meaning::value(dag, Op::FOeq, 1, &[float, zero])
}

/// If `float` is a NaN, the NaN of another format with its sign and the high bits of its payload.
fn nan_in_format(dag: &mut Dag, float: Term, to: Format) -> Term {
    // Leaving the arithmetic out of the payload spares the solver a circuit.
    let nan = if let Node::Float(Ieee::WithNan, _, nan) = *dag.node(float) { nan } else { float };
    let from = Format::of(dag.width(nan));
    if from == to {
        return nan;
    }
    let kept = from.precision.min(to.precision) - 1;
    let payload = dag.extract(nan, from.precision - 1 - kept, kept);
    let (payload, by) = (dag.resize(payload, to.width, false), dag.count(to.precision - 1 - kept, to.width));
    let payload = dag.basic(Basic::Shl, payload, by);
    let [quiet_bit, positive, negative] =
        [to.quiet_bit(), to.infinity(), to.infinity() | to.sign()].map(|bits| dag.small(bits as i64, to.width));
    // With no bit of the payload left, the result would be an infinity.
    let (is_lost, is_negative) = (dag.is(payload, 0), dag.is_negative(nan));
    let (payload, top) = (dag.choose(is_lost, quiet_bit, payload), dag.choose(is_negative, negative, positive));
    dag.or(top, payload)
}
