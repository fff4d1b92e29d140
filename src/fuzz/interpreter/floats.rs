//! The results that an operator on floats may give, as the LangRef lists them.

use super::Lane;
use crate::term::{Flags, Format, Op, Word};

/// `plain` is the result without a choice. `None` unless it and the operands are single numbers.
pub fn results(op: Op, flags: Flags, (plain, width): (&Lane, u32), operands: &[(&Lane, u32)]) -> Option<Lane> {
    let bits = |lane: &Lane| if let Lane::One(bits) = *lane { Some(bits.to::<u64>()) } else { None };
    let (format, mut all) = (Format::of(width), vec![bits(plain)?]);
    let operands =
        operands.iter().filter(|_| op != Op::Select).map(|&(lane, width)| Some((bits(lane)?, Format::of(width))));
    let operands: Vec<(u64, Format)> = operands.collect::<Option<_>>()?;
    let nans = || operands.iter().filter(|(bits, from)| from.value(*bits).is_nan());
    let (passes_over_nan, ignores_sign) = (matches!(op, Op::MinNum | Op::MaxNum), flags.contains(Flags::NSZ));
    if passes_over_nan || matches!(op, Op::Minimum | Op::Maximum) {
        let is_tie = operands.iter().all(|&(bits, _)| format.value(bits) == 0.0);
        all.extend(operands.iter().map(|operand| operand.0).filter(|_| is_tie && (passes_over_nan || ignores_sign)));
    } else if ignores_sign && format.value(all[0]) == 0.0 {
        all.push(all[0] ^ format.sign());
    }
    let signals = passes_over_nan && nans().any(|(bits, _)| bits & format.quiet_bit() == 0);
    if signals || (op.computes_nan() && format.value(all[0]).is_nan()) {
        // The high bits of a payload are those that another format keeps.
        let payload = |&(bits, from): &(u64, Format)| bits << (65 - from.precision) >> (65 - format.precision);
        let payloads = nans().map(payload).flat_map(|payload| [payload, payload | format.quiet_bit()]);
        for payload in payloads.chain([format.quiet_bit()]).filter(|&payload| payload != 0) {
            all.extend([0, format.sign()].map(|sign| sign | format.infinity() | payload));
        }
    }
    Some(Lane::of(all.into_iter().map(Word::from).collect(), width))
}

/// Whether the lane can be a float that `nnan` or `ninf` rules out.
pub fn may_break_flags(lane: &Lane, flags: Flags, width: u32) -> bool {
    let (no_nan, no_infinity) = (flags.contains(Flags::NNAN), flags.contains(Flags::NINF));
    let breaks = |bits: &Word| {
        let value = Format::of(width).value(bits.to());
        (no_nan && value.is_nan()) || (no_infinity && value.is_infinite())
    };
    (no_nan || no_infinity)
        && match lane {
            Lane::One(bits) => breaks(bits),
            Lane::Several(all) => all.iter().any(breaks),
            Lane::Undef | Lane::Poison => true,
        }
}
