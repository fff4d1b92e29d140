//! The range of an operator's result, from those of its operands.

use crate::facts::Interval;
use crate::rules::idioms::{Definition, Head, Term};

pub const MASK: Interval = Interval { low: -1, high: 0 };

pub fn of_term(term: &Term, variables: &[Interval], definitions: &[Definition]) -> Interval {
    term.fold(&mut (), variables, &|(), number| Interval::exactly(number), &|(), head, args| {
        of_head(head, args, definitions)
    })
}

pub fn of_head(head: Head, args: &[Interval], definitions: &[Definition]) -> Interval {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    match head {
        Head::Add => args[1..].iter().fold(a, |sum, &next| plus(sum, next)),
        Head::Sub => plus(a, times(b, -1)),
        Head::Mul => a.combine(b, i128::saturating_mul),
        Head::Div if b.low > 0 => a.combine(b, |a, b| a / b),
        Head::Div => a.hull(times(a, -1)),
        Head::Shl => a.combine(b, |value, by| value.saturating_mul(1 << by.clamp(0, 64))),
        Head::Shr => a.combine(b, |value, by| value >> by.clamp(0, 64)),
        Head::Wrap { bits, signed } if a.fits(bits, signed) => a,
        Head::Wrap { bits, signed } => Interval::of_type(bits, signed),
        Head::Min => a.combine(b, i128::min),
        Head::Max => a.combine(b, i128::max),
        Head::Abs => Interval { low: 0, high: a.high.max(a.low.saturating_neg()) },
        Head::And if a == MASK || b == MASK => if a == MASK { b } else { a }.hull(Interval::exactly(0)),
        Head::And if a.low >= 0 || b.low >= 0 => {
            let [a, b] = [a, b].map(|range| if range.low >= 0 { range.high } else { i128::MAX });
            Interval { low: 0, high: a.min(b) }
        }
        Head::And | Head::Or | Head::Xor => a.hull(b).rounded(),
        Head::Less | Head::Equal => MASK,
        Head::Select => b.hull(args[2]),
        Head::Named(index) => of_term(&definitions[index].body, args, definitions),
    }
}

pub fn plus(a: Interval, b: Interval) -> Interval {
    Interval { low: a.low.saturating_add(b.low), high: a.high.saturating_add(b.high) }
}

pub fn times(range: Interval, factor: i64) -> Interval {
    let [a, b] = [range.low, range.high].map(|end| end.saturating_mul(factor.into()));
    Interval { low: a.min(b), high: a.max(b) }
}
