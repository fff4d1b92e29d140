//! Makes the nodes for arithmetic, in forms that keep ranges tight and let idioms be recognized.

use smallvec::{SmallVec, smallvec};

use super::graph::{Graph, Kind, NodeId, Term};
use super::range::Range;
use crate::term::Op;

impl Graph<'_> {
    pub fn constant(&mut self, number: i128) -> NodeId {
        self.node(Kind::Constant(number), &[])
    }

    pub fn as_constant(&self, id: NodeId) -> Option<i128> {
        if let Kind::Constant(number) = self[id].kind { Some(number) } else { None }
    }

    /// The node as a sum.
    pub fn terms(&self, id: NodeId) -> SmallVec<[Term; 4]> {
        match &self[id].kind {
            Kind::Sum(coefficients) => self[id].args.iter().copied().zip(coefficients.iter().copied()).collect(),
            _ => smallvec![(id, 1)],
        }
    }

    /// Adds up equal terms and constants. A term that is itself a sum of several stays one, since it may be shared.
    pub fn sum(&mut self, given: &[Term]) -> NodeId {
        let (mut terms, mut constant) = (SmallVec::<[Term; 8]>::new(), 0i128);
        for &(id, outer) in given {
            let (id, inner) = if let [only] = self.terms(id)[..] { only } else { (id, 1) };
            let coefficient = inner.wrapping_mul(outer);
            match (self.as_constant(id), terms.iter_mut().find(|term| term.0 == id)) {
                (Some(number), _) => constant = constant.wrapping_add(number.wrapping_mul(coefficient)),
                (None, Some(term)) => term.1 = term.1.wrapping_add(coefficient),
                (None, None) => terms.push((id, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        terms.sort_by_key(|&(id, coefficient)| (self[id].structure, coefficient, self[id].first_read, id));
        if constant != 0 || terms.is_empty() {
            terms.push((self.constant(constant), 1));
        }
        if let [(only, 1)] = terms[..] {
            return only;
        }
        let args: SmallVec<[NodeId; 8]> = terms.iter().map(|term| term.0).collect();
        self.node(Kind::Sum(terms.iter().map(|term| term.1).collect()), &args)
    }

    pub fn offset(&mut self, id: NodeId, by: i128) -> NodeId {
        let mut terms = self.terms(id);
        terms.push((self.constant(by), 1));
        self.sum(&terms)
    }

    /// An invariant factor comes second, and takes over the coefficient of the other one.
    pub fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        match (self.as_constant(b), &self.terms(a)[..]) {
            (Some(factor), _) => self.sum(&[(a, factor)]),
            (None, &[(inner, coefficient)]) if self[b].is_invariant && coefficient != 1 => {
                let factor = self.sum(&[(b, coefficient)]);
                self.node(Kind::Product, &[inner, factor])
            }
            _ => self.node(Kind::Product, &[a, b]),
        }
    }

    /// The operands of a commutative operator, with an invariant one last.
    fn ordered(&self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        let mut args = [a, b];
        args.sort_by_key(|&id| {
            (self[id].is_invariant, self.as_constant(id).is_some(), self[id].structure, self[id].first_read)
        });
        args
    }

    pub fn floor(&mut self, id: NodeId, shift: u32) -> NodeId {
        let (Range { low, high }, arg) = (self[id].range, self[id].args.first().copied());
        match (self[id].kind.clone(), arg) {
            _ if shift == 0 => id,
            _ if low >> shift == high >> shift => self.constant(low >> shift),
            (Kind::Floor(earlier), Some(inner)) if earlier + shift < 64 => self.floor(inner, earlier + shift),
            (Kind::Sum(coefficients), _) if coefficients.len() == 1 && coefficients[0].trailing_zeros() >= shift => {
                self.sum(&[(self[id].args[0], coefficients[0] >> shift)])
            }
            // A shift up and down again extends the low bits.
            (Kind::Wrap { bits, signed }, Some(inner))
                if let [(term, coefficient)] = self.terms(inner)[..]
                    && coefficient.trailing_zeros() >= shift
                    && bits > shift =>
            {
                let low_bits = self.sum(&[(term, coefficient >> shift)]);
                self.wrap(low_bits, bits - shift, signed)
            }
            _ => self.node(Kind::Floor(shift), &[id]),
        }
    }

    pub fn wrap(&mut self, id: NodeId, bits: u32, signed: bool) -> NodeId {
        let (range, of_type) = (self[id].range, Range::of_type(bits, signed));
        let turns = [range.low, range.high].map(|end| end.saturating_sub(of_type.low) >> bits);
        match self[id].kind {
            _ if range.fits(bits, signed) => id,
            Kind::Wrap { bits: earlier, .. } if earlier >= bits => self.wrap(self[id].args[0], bits, signed),
            _ if turns[0] == turns[1] && turns[0].abs() < 1 << 32 => self.offset(id, -(turns[0] << bits)),
            _ => self.node(Kind::Wrap { bits, signed }, &[id]),
        }
    }

    /// `kind` is `Min` or `Max`. A clamp is the minimum of a maximum.
    pub fn extreme(&mut self, kind: Kind, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        for [lesser, greater] in [[a, b], [b, a]] {
            if self[lesser].range.high <= self[greater].range.low {
                return if kind == Kind::Min { lesser } else { greater };
            }
        }
        match (&kind, &self[a].kind, &self[a].args[..]) {
            (Kind::Max, Kind::Min, &[inner, top]) if self[b].range.high <= self[top].range.low => {
                let raised = self.extreme(Kind::Max, inner, b);
                self.extreme(Kind::Min, raised, top)
            }
            _ => self.node(kind, &[a, b]),
        }
    }

    pub fn clamp(&mut self, id: NodeId, Range { low, high }: Range) -> NodeId {
        let (low, high) = (self.constant(low), self.constant(high));
        let raised = self.extreme(Kind::Max, id, low);
        self.extreme(Kind::Min, raised, high)
    }

    /// `max(x >> n, 0)` as `max(x, 0) >> n`, where the maximum may be part of a saturating subtraction.
    pub fn with_maximum_first(&mut self, id: NodeId) -> Option<NodeId> {
        let [floor, zero] = self[id].args[..].try_into().ok()?;
        let (Kind::Floor(by), Some(0)) = (self[floor].kind.clone(), self.as_constant(zero)) else { return None };
        let raised = self.extreme(Kind::Max, self[floor].args[0], zero);
        Some(self.floor(raised, by))
    }

    /// A node that gives this one when it is clamped to `bounds`.
    pub fn unclamped(&mut self, id: NodeId, bounds: Range) -> Option<NodeId> {
        if let (Kind::Zip, &[a, b]) = (&self[id].kind, &self[id].args[..]) {
            let (a, b) = (self.unclamped(a, bounds)?, self.unclamped(b, bounds)?);
            return Some(self.zip(a, b));
        }
        let peel = |id: NodeId, kind: Kind, bound: i128| match self[id].args[..] {
            [inner, limit] if self[id].kind == kind && self.as_constant(limit) == Some(bound) => inner,
            _ => id,
        };
        let is_within = self[id].range.hull(bounds) == bounds;
        is_within.then(|| peel(peel(id, Kind::Min, bounds.high), Kind::Max, bounds.low))
    }

    pub fn bitwise(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        let is_below = |low: NodeId, high: NodeId| {
            self[low].range.low >= 0 && self[low].range.high >> self[high].trailing_zeros == 0
        };
        let all = self[a].range.rounded();
        match (op, self.as_constant(b)) {
            (Op::And, Some(-1)) | (Op::Or | Op::Xor, Some(0)) => a,
            (Op::Or | Op::Xor, _) if is_below(a, b) || is_below(b, a) => self.sum(&[(a, 1), (b, 1)]),
            (Op::And, Some(mask)) if mask > 0 && mask & (mask + 1) == 0 => self.wrap(a, mask.trailing_ones(), false),
            (Op::Xor, Some(mask)) if mask == -1 || (all.low == 0 && mask == all.high) => self.sum(&[(b, 1), (a, -1)]),
            // Flipping the sign bit adds half of the type's range.
            (Op::Xor, Some(mask)) if all.low < 0 && mask == all.low => {
                let moved = self.offset(a, -mask);
                self.wrap(moved, mask.trailing_zeros() + 1, true)
            }
            _ => self.node(Kind::Bitwise(op), &[a, b]),
        }
    }

    /// Looks through a wrap that does not touch the low `bits` bits.
    pub fn low_bits(&self, id: NodeId, bits: u32) -> NodeId {
        match self[id].kind {
            Kind::Wrap { bits: kept, .. } if kept >= bits => self[id].args[0],
            _ => id,
        }
    }
}
