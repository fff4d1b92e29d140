//! Makes the nodes for arithmetic, in canonical forms that keep ranges tight.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::graph::Graph;
use super::language::{Field, Kind, Summand, Summands};
use super::ranges::{self, MASK};
use crate::facts::Interval;
use crate::rules::idioms::Head;

/// An exact shift goes into each term of a sum, and so takes time exponential in the sum's height.
const MAX_DIVIDED_HEIGHT: u32 = 10;

impl Graph<'_> {
    pub fn constant(&mut self, number: i128) -> Id {
        self.node(Kind::Constant(number), &[])
    }

    pub fn as_constant(&self, id: Id) -> Option<i128> {
        if let Kind::Constant(number) = self[id].node.kind { Some(number) } else { None }
    }

    pub fn as_field(&self, id: Id) -> Option<Field> {
        if let Kind::Field(field) = self[id].node.kind { Some(field) } else { None }
    }

    /// The class as a sum.
    pub fn summands(&self, id: Id) -> Summands {
        self[id].node.summands().unwrap_or_else(|| smallvec![(id, 1)])
    }

    pub fn range_of_sum(&self, terms: &[Summand]) -> Interval {
        terms.iter().map(|&(id, by)| ranges::times(self[id].range, by)).fold(Interval::exactly(0), ranges::plus)
    }

    /// The canonical node for any head.
    pub fn apply(&mut self, head: Head, args: &[Id]) -> Id {
        let numbers: Option<SmallVec<[i128; 3]>> = args.iter().map(|&arg| self.as_constant(arg)).collect();
        if let Some(numbers) = numbers {
            return self.constant(head.evaluate(&numbers, &self.idioms.definitions));
        }
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        match (head, self.as_constant(b)) {
            (Head::Add, _) => self.sum(&args.iter().map(|&arg| (arg, 1)).collect::<Summands>()),
            // A mask that is inverted twice.
            (Head::Sub, _) if self[b].range == MASK && self[b].node.head() == Some(Head::Add) => {
                let negated = self.summands(b).into_iter().map(|(id, by)| (id, by.wrapping_neg()));
                self.sum(&negated.chain([(a, 1)]).collect::<Summands>())
            }
            (Head::Sub, _) => self.sum(&[(a, 1), (b, -1)]),
            (Head::Mul, _) => self.product(a, b),
            (Head::Shl, Some(by @ 0..64)) => self.sum(&[(a, 1 << by)]),
            (Head::Shr, Some(by @ 0..64)) => self.floor(a, by as u32),
            (Head::Div, Some(by @ 1..)) if by.count_ones() == 1 && self[a].range.low >= 0 => self.floor(a, by.ilog2()),
            (Head::Wrap { bits, signed }, _) => self.wrap(a, bits, signed),
            (Head::Min | Head::Max, _) => self.extreme(head, a, b),
            (Head::And | Head::Or | Head::Xor, _) => self.bitwise(head, a, b),
            (Head::Less, _) if self[a].range.high < self[b].range.low => self.constant(-1),
            (Head::Less, _) if self[a].range.low >= self[b].range.high => self.constant(0),
            (Head::Equal, Some(0))
                if let Some(&[mask, value]) = self.operands(a, Head::And).as_deref()
                    && self[mask].range == MASK
                    && self.as_constant(value).is_some_and(|number| number != 0) =>
            {
                let ones = self.constant(-1);
                self.apply(Head::Sub, &[ones, mask])
            }
            (Head::Equal, _) => self.commutative(head, a, b),
            (Head::Select, _) => self.select(a, b, args[2]),
            _ => self.node(Kind::Apply(head), args),
        }
    }

    /// Adds up equal terms and constants, and sorts the rest by their shapes and by what they read. A term that is itself a sum of several
    /// stays one, since it may be shared.
    pub fn sum(&mut self, given: &[Summand]) -> Id {
        self.add_up(given, true)
    }

    /// The same without sorting.
    pub fn sum_in_order(&mut self, given: &[Summand]) -> Id {
        self.add_up(given, false)
    }

    fn add_up(&mut self, given: &[Summand], sorts: bool) -> Id {
        let (mut terms, mut constant) = (SmallVec::<[Summand; 8]>::new(), 0i128);
        for &(id, outer) in given {
            let node = &self[id].node;
            let (id, coefficient) = match (&node.kind, &node.args[..]) {
                (&Kind::Constant(number), _) => {
                    constant = constant.wrapping_add(number.wrapping_mul(outer.into()));
                    continue;
                }
                (Kind::Sum(inner), &[only]) => (self.find(only), inner[0].wrapping_mul(outer)),
                _ => (self.find(id), outer),
            };
            match terms.iter_mut().find(|term| term.0 == id) {
                Some(term) => term.1 = term.1.wrapping_add(coefficient),
                None => terms.push((id, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        if sorts && terms.len() > 1 {
            terms.sort_by_cached_key(|&(id, _)| (self[id].is_invariant, self[id].shape, self[id].reads, id));
        }
        if constant != 0 || terms.is_empty() {
            terms.push((self.constant(constant), 1));
        }
        if let [(only, 1)] = terms[..] {
            return only;
        }
        let args: SmallVec<[Id; 8]> = terms.iter().map(|term| term.0).collect();
        self.node(Kind::Sum(terms.iter().map(|term| term.1).collect()), &args)
    }

    pub fn scaled(&mut self, id: Id, by: i64) -> Id {
        if by == 1 { id } else { self.sum(&[(id, by)]) }
    }

    fn offset(&mut self, id: Id, by: i128) -> Id {
        let mut terms = self.summands(id);
        terms.push((self.constant(by), 1));
        self.sum(&terms)
    }

    fn product(&mut self, a: Id, b: Id) -> Id {
        let [a, b] = self.ordered(a, b);
        match self.as_constant(b) {
            Some(factor) => self.sum(&[(a, factor as i64)]),
            None => self.node(Kind::Apply(Head::Mul), &[a, b]),
        }
    }

    /// The operands of a commutative operator, with an invariant one last.
    fn ordered(&self, a: Id, b: Id) -> [Id; 2] {
        let key = |id: Id| (self[id].is_invariant, self[id].shape, self[id].reads, id);
        let is_swapped = match (self.as_constant(a), self.as_constant(b)) {
            (None, None) => key(b) < key(a),
            (first, _) => first.is_some(),
        };
        if is_swapped { [b, a] } else { [a, b] }
    }

    fn commutative(&mut self, head: Head, a: Id, b: Id) -> Id {
        let args = self.ordered(a, b);
        self.node(Kind::Apply(head), &args)
    }

    /// The operand and the amount, if the class is a right shift by a constant.
    pub fn as_floor(&self, id: Id) -> Option<(Id, u32)> {
        let args = self.operands(id, Head::Shr)?;
        Some((args[0], self.as_constant(args[1])?.try_into().ok()?))
    }

    /// Divides by two to the power of `shift`, and rounds down.
    pub fn floor(&mut self, id: Id, shift: u32) -> Id {
        let Interval { low, high } = self[id].range;
        let arg = self[id].node.args.first().copied().unwrap_or(id);
        match self[id].node.kind {
            _ if shift == 0 => id,
            _ if low >> shift == high >> shift => self.constant(low >> shift),
            Kind::Field(field) if shift.is_multiple_of(8) && shift / 8 < field.bytes && !self.is_bounded(id, field) => {
                let rest = Field { first: field.first + shift / 8, bytes: field.bytes - shift / 8, ..field };
                self.node(Kind::Field(rest), &[])
            }
            Kind::Sum(_) if self[id].trailing_zeros >= shift && self[id].height <= MAX_DIVIDED_HEIGHT => {
                let mut terms = self.summands(id);
                for (term, by) in &mut terms {
                    let own = by.trailing_zeros().min(shift);
                    (*term, *by) = (self.floor(*term, shift - own), *by >> own);
                }
                self.sum(&terms)
            }
            Kind::Sum(ref by) if by.len() == 1 && by[0].trailing_zeros() >= shift => self.scaled(arg, by[0] >> shift),
            // Wraps go outermost, where a user that needs few bits drops them.
            Kind::Apply(Head::Wrap { bits, signed }) if bits > shift => {
                let shifted = self.floor(arg, shift);
                self.wrap(shifted, bits - shift, signed)
            }
            _ => match self.as_floor(id) {
                Some((inner, earlier)) if earlier + shift < 64 => self.floor(inner, earlier + shift),
                _ => self.plain_floor(id, shift),
            },
        }
    }

    /// The same without simplifying.
    fn plain_floor(&mut self, id: Id, shift: u32) -> Id {
        let amount = self.constant(shift.into());
        self.node(Kind::Apply(Head::Shr), &[id, amount])
    }

    /// Whether more is known of the field than its type says. Its high bytes alone would lose that.
    fn is_bounded(&self, id: Id, field: Field) -> bool {
        self[id].range != Interval::of_type(8 * field.bytes, field.signed)
    }

    pub fn wrap(&mut self, id: Id, bits: u32, signed: bool) -> Id {
        let (range, of_type) = (self[id].range, Interval::of_type(bits, signed));
        if range.fits(bits, signed) {
            return id;
        }
        let turns = [range.low, range.high].map(|end| end.saturating_sub(of_type.low) >> bits);
        match self[id].node.kind {
            Kind::Constant(number) => self.constant(Head::Wrap { bits, signed }.evaluate(&[number], &[])),
            // A truth value is 1 or -1, as it is read.
            _ if bits == 1 && range.fits(1, !signed) => self.scaled(id, -1),
            Kind::Apply(Head::Wrap { bits: earlier, .. }) if earlier >= bits => {
                self.wrap(self[id].node.args[0], bits, signed)
            }
            Kind::Field(field) if bits.is_multiple_of(8) && bits / 8 <= field.bytes => {
                self.node(Kind::Field(Field { bytes: bits / 8, signed, ..field }), &[])
            }
            Kind::Field(field) if bits.div_ceil(8) < field.bytes => {
                let low = self.wrap(id, bits.next_multiple_of(8), false);
                self.wrap(low, bits, signed)
            }
            _ if turns[0] == turns[1] && turns[0].abs() < 1 << 32 => self.offset(id, -(turns[0] << bits)),
            _ => self.node(Kind::Apply(Head::Wrap { bits, signed }), &[id]),
        }
    }

    /// Looks through a wrap that does not touch the low `bits` bits.
    pub fn low_bits(&self, id: Id, bits: u32) -> Id {
        match self[id].node.kind {
            Kind::Apply(Head::Wrap { bits: kept, .. }) if kept >= bits => self.find(self[id].node.args[0]),
            _ => id,
        }
    }

    /// A clamp is the minimum of a maximum.
    fn extreme(&mut self, head: Head, a: Id, b: Id) -> Id {
        let [a, b] = self.ordered(a, b);
        for [lesser, greater] in [[a, b], [b, a]] {
            if lesser == greater || self[lesser].range.high <= self[greater].range.low {
                return if head == Head::Min { lesser } else { greater };
            }
        }
        match self.operands(a, Head::Min).as_deref() {
            Some(&[inner, top]) if head == Head::Max && self[b].range.high <= self[top].range.low => {
                let raised = self.extreme(Head::Max, inner, b);
                self.extreme(Head::Min, raised, top)
            }
            _ => self.node(Kind::Apply(head), &[a, b]),
        }
    }

    pub fn clamp(&mut self, id: Id, Interval { low, high }: Interval) -> Id {
        let (low, high) = (self.constant(low), self.constant(high));
        let raised = self.apply(Head::Max, &[id, low]);
        self.apply(Head::Min, &[raised, high])
    }

    fn bitwise(&mut self, head: Head, a: Id, b: Id) -> Id {
        let [a, b] = self.ordered(a, b);
        let is_below =
            |low: Id, high: Id| self[low].range.low >= 0 && self[low].range.high >> self[high].trailing_zeros == 0;
        let all = self[a].range.rounded();
        match (head, self.as_constant(b)) {
            (Head::And, Some(-1)) | (Head::Or | Head::Xor, Some(0)) => a,
            (Head::And, Some(0)) | (Head::Or, Some(-1)) => b,
            (Head::Or | Head::Xor, _) if is_below(a, b) || is_below(b, a) => self.sum(&[(a, 1), (b, 1)]),
            (Head::And, Some(mask)) if mask > 0 && mask & (mask + 1) == 0 && self[a].range != MASK => {
                self.wrap(a, mask.trailing_ones(), false)
            }
            // Flipping all bits of a value subtracts it.
            (Head::Xor, Some(mask)) if mask == -1 || (all.low == 0 && mask == all.high) => {
                let mut terms = if self[a].range == MASK { self.summands(a) } else { smallvec![(a, 1)] };
                terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_neg());
                terms.push((b, 1));
                self.sum(&terms)
            }
            // Flipping the sign bit adds half of the type's range.
            (Head::Xor, Some(mask)) if all.low < 0 && mask == all.low => {
                let moved = self.offset(a, -mask);
                self.wrap(moved, mask.trailing_zeros() + 1, true)
            }
            _ => self.node(Kind::Apply(head), &[a, b]),
        }
    }

    fn select(&mut self, mask: Id, yes: Id, no: Id) -> Id {
        match (self.as_constant(mask), &self.summands(mask)[..]) {
            (Some(number), _) => [no, yes][usize::from(number < 0)],
            _ if yes == no => yes,
            (_, &[(opposite, -1), (one, 1)]) if self.as_constant(one) == Some(-1) => self.select(opposite, no, yes),
            _ => self.node(Kind::Apply(Head::Select), &[mask, yes, no]),
        }
    }
}
