//! Finds where each byte of an excerpt comes from, and writes the same bytes with fewer and narrower accesses.

use crate::bridge::{Excerpt, MAX_WINDOW_BYTES, byte_order};
use crate::fragment::{Def, Fragment, Lane, Rewrite, Value, ValueId, ValueSet};
use crate::term::{Flags, Int, MAX_WIDTH, Op, Type, Word};

/// No target has a wider one.
const MAX_INTEGER_BYTES: usize = 16;

/// Of a sum. Shared operands could make their number grow exponentially.
const MAX_TERMS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Number(u8),
    /// A byte of a value, counted from the lowest of its first lane.
    Of(ValueId, usize),
    /// The top bit of such a byte, eight times.
    Sign(ValueId, usize),
    /// A poison lane, in whose place anything may stand.
    Any,
}

const ZERO: Source = Source::Number(0);

impl Source {
    fn sign(self) -> Source {
        match self {
            Source::Number(byte) => Source::Number((byte.cast_signed() >> 7).cast_unsigned()),
            Source::Of(id, at) | Source::Sign(id, at) => Source::Sign(id, at),
            Source::Any => Source::Any,
        }
    }
}

/// Whether an operator can move whole bytes.
pub fn moves_bytes(op: Op) -> bool {
    use Op::*;
    matches!(op, ZExt | SExt | Trunc | Shl | LShr | AShr | And | Or | Xor | Add | Bswap | Fshl | Fshr | Bitcast)
        || matches!(op, Mul | Repack | ExtractElement | InsertElement | ShuffleVector)
}

/// One byte of a bitwise operator, or of a sum without carries, if it is that of an operand.
fn combined(op: Op, a: Source, b: Source) -> Option<Source> {
    let (neutral, absorbing) = if op == Op::And { (Source::Number(255), ZERO) } else { (ZERO, Source::Number(255)) };
    if matches!(op, Op::And | Op::Or) && [a, b].contains(&absorbing) {
        return Some(absorbing);
    }
    [(a, b), (b, a)].into_iter().find(|&(_, other)| other == neutral).map(|(own, _)| own)
}

/// `None` if the value does more than move the bytes of its operands, whose sources are `known`.
fn moved(fragment: &Fragment, id: ValueId, known: &[Vec<Source>]) -> Option<Vec<Source>> {
    let (value, args) = (&fragment[id], fragment[id].operands());
    let (count, lane) = (value.ty.bits() / 8, value.width() as usize / 8);
    if let Def::Constant(_) = value.def {
        let byte = |at: usize| match value.lane(at / lane) {
            Some(Lane::Int(word)) => Source::Number(word.byte(at % lane)),
            _ => Source::Any,
        };
        return Some((0..count).map(byte).collect());
    }
    let (op, of) = (value.op()?, |at: usize| &known[args[at].index()][..]);
    let (first, top) = (of(0), of(0).last()?.sign());
    let amount = fragment[*args.last()?].splat().map(|by| by.amount(value.width()) as usize).filter(|by| by % 8 == 0);
    let bytes = |byte: &dyn Fn(usize) -> Option<Source>| (0..count).map(byte).collect::<Option<Vec<Source>>>();
    match op {
        Op::Bitcast | Op::Repack => Some(first.into()),
        Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => {
            bytes(&|at| match value.crossing(at / lane, |operand| &fragment[operand])?.sources()[..] {
                [(position, from)] => Some(of(position)[from * lane + at % lane]),
                _ => Some(Source::Any),
            })
        }
        Op::And | Op::Or | Op::Xor => bytes(&|at| combined(op, first[at], of(1)[at]).or(Some(Source::Of(id, at)))),
        Op::Add => bytes(&|at| combined(op, first[at], of(1)[at])),
        _ if value.is_vector() => None,
        Op::Trunc | Op::ZExt => bytes(&|at| Some(*first.get(at).unwrap_or(&ZERO))),
        Op::SExt => bytes(&|at| Some(*first.get(at).unwrap_or(&top))),
        Op::Bswap => bytes(&|at| Some(first[count - 1 - at])),
        Op::Shl => bytes(&|at| Some(at.checked_sub(amount? / 8).map_or(ZERO, |from| first[from]))),
        Op::Mul => {
            let by = fragment[args[1]].splat().filter(|by| by.word.is_power_of_two())?.word.trailing_zeros();
            if by % 8 == 0 { Some([&vec![ZERO; by / 8], first].concat()[..count].into()) } else { None }
        }
        Op::LShr => bytes(&|at| Some(*first.get(at + amount? / 8).unwrap_or(&ZERO))),
        Op::AShr => bytes(&|at| Some(*first.get(at + amount? / 8).unwrap_or(&top))),
        Op::Fshl | Op::Fshr => {
            let by = amount.filter(|&by| by < 8 * count)? / 8;
            Some([of(1), first].concat()[if op == Op::Fshl { count - by } else { by }..][..count].into())
        }
        _ => None,
    }
}

/// A rewrite, and the offset and the value of its store.
pub type Proposal = (Rewrite, Option<(i64, ValueId)>);

struct Speller<'a> {
    excerpt: &'a Excerpt,
    fragment: &'a Fragment,
    /// For each value. None if its lanes are not whole bytes.
    sources: Vec<Vec<Source>>,
    /// The instructions that are computed from the loads, and may die.
    replaceable: ValueSet,
    rewrite: Rewrite,
}

/// New code for the excerpt. It may be longer than the old, or more poisonous.
pub fn propose(excerpt: &Excerpt) -> Option<Proposal> {
    let (fragment, mut sources, mut loaded) = (excerpt.fragment(), Vec::new(), ValueSet::default());
    loaded.extend(excerpt.window().map(|window| window.input));
    for id in fragment.ids() {
        let own = || (0..fragment[id].ty.bits() / 8).map(|at| Source::Of(id, at)).collect();
        sources.push(if fragment[id].width() % 8 == 0 {
            moved(fragment, id, &sources).unwrap_or_else(own)
        } else {
            Vec::new()
        });
        loaded.extend(fragment[id].operands().iter().any(|&operand| loaded.contains(operand)).then_some(id));
    }
    let mut speller =
        Speller { excerpt, fragment, sources, replaceable: loaded & fragment.dying(), rewrite: Rewrite::default() };
    if excerpt.stored().is_empty() {
        let result = speller.root(fragment.roots[0].value)?;
        return Some((Rewrite { results: vec![result], ..speller.rewrite }, None));
    }
    let store = speller.store()?;
    let results = excerpt.left_by(&mut speller.rewrite, store)?;
    Some((Rewrite { results, ..speller.rewrite }, store))
}

impl Speller<'_> {
    fn apply(&mut self, op: Op, ty: Type, args: &[ValueId]) -> ValueId {
        self.rewrite.push(self.fragment, Value::instruction(op, Flags::NONE, ty, args))
    }

    fn constant(&mut self, ty: Type, number: Word) -> ValueId {
        self.rewrite.push(self.fragment, Value::constant(ty, [Lane::Int(Int::new(number, ty.width()).word)]))
    }

    fn ty(&self, id: ValueId) -> Type {
        self.rewrite.get(self.fragment, id).ty
    }

    fn shifted(&mut self, op: Op, id: ValueId, bytes: usize) -> ValueId {
        if bytes == 0 {
            return id;
        }
        let by = self.constant(self.ty(id), Word::from(8 * bytes));
        self.apply(op, self.ty(id), &[id, by])
    }

    fn resized(&mut self, op: Op, id: ValueId, bytes: usize) -> ValueId {
        if self.ty(id).bits() == 8 * bytes { id } else { self.apply(op, Type::scalar(8 * bytes as u32), &[id]) }
    }

    fn root(&mut self, root: ValueId) -> Option<ValueId> {
        let (value, bytes) = (&self.fragment[root], self.sources[root.index()].clone());
        match (value.op()?, value.operands()) {
            _ if value.is_vector() || value.ty.is_float() => self.load(&bytes, value.ty),
            (Op::Trunc, &[wide]) if bytes.is_empty() => {
                let count = value.width().div_ceil(8).next_power_of_two() as usize;
                let low = self.sources[wide.index()].get(..count)?.to_vec();
                let narrow = self.integer(&low)?;
                Some(self.apply(Op::Trunc, value.ty, &[narrow]))
            }
            (Op::Eq | Op::And, _) if value.width() == 1 => self.compared(Op::Eq, Op::And, root),
            (Op::Ne | Op::Or, _) if value.width() == 1 => self.compared(Op::Ne, Op::Or, root),
            (op @ (Op::Or | Op::Xor | Op::Add), _) => self.regrouped(op, root),
            _ => self.integer(&bytes),
        }
    }

    /// Tests of bytes, each a `test` and joined by `join`, as one test.
    fn compared(&mut self, test: Op, join: Op, root: ValueId) -> Option<ValueId> {
        let (fragment, mut pending, mut pairs) = (self.fragment, vec![root], Vec::new());
        while let Some(id) = pending.pop().filter(|_| pairs.len() <= MAX_WINDOW_BYTES as usize) {
            match (fragment[id].op()?, fragment[id].operands()) {
                (op, tests) if op == join => pending.extend(tests),
                (op, &[a, b]) if op == test && !self.sources[a.index()].is_empty() => {
                    pairs.extend(self.sources[a.index()].iter().copied().zip(self.sources[b.index()].iter().copied()));
                }
                _ => return None,
            }
        }
        // An `or` is zero if both of its operands are.
        while let Some(at) = pairs
            .iter()
            .position(|pair| matches!(*pair, (Source::Of(id, _), ZERO) if fragment[id].op() == Some(Op::Or)))
            && let (Source::Of(id, byte), true) = (pairs[at].0, pairs.len() <= MAX_WINDOW_BYTES as usize)
        {
            pairs.splice(
                at..=at,
                fragment[id].operands().iter().map(|operand| (self.sources[operand.index()][byte], ZERO)),
            );
        }
        pairs.retain(|(a, b)| a != b);
        let window = self.excerpt.window()?.input;
        let place = |byte: Source| {
            if let Source::Of(id, at) = byte
                && id == window
            {
                Some(at as isize)
            } else {
                None
            }
        };
        if pairs.iter().all(|&(a, _)| place(a).is_some()) {
            pairs.sort_by_key(|&(a, _)| place(a).map(|at| if self.excerpt.is_big_endian() { -at } else { at }));
        }
        let (a, b): (Vec<Source>, Vec<Source>) = pairs.into_iter().unzip();
        let args = [self.integer(&a)?, self.integer(&b)?];
        Some(self.apply(test, fragment[root].ty, &args))
    }

    /// A chain of one operator, in which the terms that only place loaded bytes come together.
    fn regrouped(&mut self, op: Op, root: ValueId) -> Option<ValueId> {
        let window = self.excerpt.window()?.input;
        let (mut pending, mut others, mut bytes) =
            (vec![root], Vec::new(), vec![ZERO; self.sources[root.index()].len()]);
        while let Some(id) = pending.pop() {
            let is_placed = |byte: &Source| {
                matches!(*byte, Source::Of(from, _) | Source::Sign(from, _) if from == window) || *byte == ZERO
            };
            let own = &self.sources[id.index()];
            if own.iter().all(is_placed)
                && let Some(both) = own.iter().zip(&bytes).map(|(&a, &b)| combined(Op::Add, a, b)).collect()
            {
                bytes = both;
            } else if self.fragment[id].op() == Some(op)
                && self.replaceable.contains(id)
                && others.len() + pending.len() < MAX_TERMS
            {
                pending.extend(self.fragment[id].operands());
            } else {
                others.push(id);
            }
        }
        let placed = self.integer(&bytes)?;
        Some(others.into_iter().rfold(placed, |all, other| self.apply(op, self.ty(all), &[all, other])))
    }

    /// One store of the bytes that change, or none if none does.
    fn store(&mut self) -> Option<Option<(i64, ValueId)>> {
        let roots = self.fragment.root_values().map(|root| self.sources[root.index()][0]);
        let mut stored: Vec<(i64, Source)> = self.excerpt.stored().iter().copied().zip(roots).collect();
        stored.sort_by_key(|&(offset, _)| offset);
        let window = self.excerpt.window().filter(|_| self.excerpt.stores_where_it_loads());
        let changes = |&(offset, byte): &(i64, Source)| {
            window.is_none_or(|it| byte != Source::Of(it.input, (offset - it.offset) as usize))
        };
        let Some((first, last)) = stored.iter().position(changes).zip(stored.iter().rposition(changes)) else {
            return Some(None);
        };
        let count = (last + 1 - first).next_power_of_two();
        let stored = &stored[first.min(stored.len().checked_sub(count)?)..][..count];
        let in_order = |ty: Type| {
            byte_order(ty, self.excerpt.is_big_endian()).into_iter().map(|at| stored[at].1).collect::<Vec<_>>()
        };
        let is_whole = |&id: &ValueId| {
            let ty = self.fragment[id].ty;
            self.is_reusable(id) && self.sources[id.index()].len() == count && self.sources[id.index()] == in_order(ty)
        };
        let id = match self.fragment.ids().find(is_whole) {
            Some(whole) => whole,
            None if count > MAX_INTEGER_BYTES => return None,
            None => self.integer(&in_order(Type::scalar(8 * count as u32)))?,
        };
        Some(Some((stored[0].0, id)))
    }

    fn is_reusable(&self, id: ValueId) -> bool {
        !self.replaceable.contains(id) && self.excerpt.has_counterpart(id)
    }

    fn load(&mut self, bytes: &[Source], ty: Type) -> Option<ValueId> {
        let (window, order) = (self.excerpt.window()?.input, byte_order(ty, self.excerpt.is_big_endian()));
        let Source::Of(_, place) = *bytes.first()? else { return None };
        let first = place.checked_sub(order[0])?;
        if !bytes.len().is_power_of_two()
            || !bytes.iter().zip(order).all(|(&byte, at)| byte == Source::Of(window, first + at))
        {
            return None;
        }
        self.excerpt.load(&mut self.rewrite, first, ty)
    }

    /// The integer that has these bytes, from the lowest.
    fn integer(&mut self, bytes: &[Source]) -> Option<ValueId> {
        let count = bytes.len();
        if let Some(found) = self.at_hand(bytes) {
            return Some(found);
        } else if count > MAX_WIDTH as usize / 8 {
            return None;
        }
        let (low, high) = (bytes.iter().position(|&byte| byte != ZERO)?, bytes.iter().rposition(|&byte| byte != ZERO)?);
        let unsigned =
            bytes.iter().rposition(|&byte| byte != bytes[count - 1]).filter(|&at| bytes[at].sign() == bytes[count - 1]);
        let (extension, high) = unsigned.filter(|_| high == count - 1).map_or((Op::ZExt, high), |at| (Op::SExt, at));
        if high + 1 - low < count {
            let core = self.integer(bytes.get(low..=high)?)?;
            let wide = self.resized(extension, core, count);
            return Some(self.shifted(Op::Shl, wide, low));
        } else if let Some(permuted) = self.permuted(bytes) {
            return Some(permuted);
        }
        let split = (1..count)
            .rev()
            .filter(|size| size.is_power_of_two())
            .find(|&size| size == 1 || self.permuted(&bytes[..size]).is_some())?;
        let mut parts = [bytes.to_vec(), bytes.to_vec()];
        parts[0][split..].fill(ZERO);
        parts[1][..split].fill(ZERO);
        let args = [self.integer(&parts[0])?, self.integer(&parts[1])?];
        Some(self.apply(Op::Or, self.ty(args[0]), &args))
    }

    /// A constant, or an old value that stays.
    fn at_hand(&mut self, bytes: &[Source]) -> Option<ValueId> {
        let ty = Some(Type::scalar(8 * bytes.len() as u32)).filter(|ty| ty.is_valid())?;
        let number = |byte: &Source| if let Source::Number(number) = *byte { Some(number) } else { None };
        if let Some(numbers) = bytes.iter().map(number).collect::<Option<Vec<u8>>>() {
            return Some(self.constant(ty, Word::from_le_slice(&numbers)));
        }
        self.fragment
            .ids()
            .find(|&id| self.fragment[id].ty == ty && self.sources[id.index()] == bytes && self.is_reusable(id))
    }

    /// A run of the window or of a value, perhaps swapped or rotated.
    fn permuted(&mut self, bytes: &[Source]) -> Option<ValueId> {
        let (count, ty) = (bytes.len(), Type::scalar(8 * bytes.len() as u32));
        if let Some(run) = self.run(bytes) {
            return Some(run);
        } else if count % 2 == 0
            && let Some(run) = self.run(&bytes.iter().rev().copied().collect::<Vec<_>>())
        {
            return Some(self.apply(Op::Bswap, ty, &[run]));
        }
        let (by, run) = (1..count).find_map(|by| Some((by, self.run(&[&bytes[by..], &bytes[..by]].concat())?)))?;
        let by = self.constant(ty, Word::from(8 * by));
        Some(self.apply(Op::Fshl, ty, &[run, run, by]))
    }

    /// Neighbouring bytes of the window or of one value, in their order.
    fn run(&mut self, bytes: &[Source]) -> Option<ValueId> {
        let (count, ty) = (bytes.len(), Type::scalar(8 * bytes.len() as u32));
        let Source::Of(from, first) = bytes[0] else { return self.at_hand(bytes) };
        if let Some(found) = self.at_hand(bytes) {
            return Some(found);
        } else if self.excerpt.window().is_some_and(|window| window.input == from) {
            return if count <= MAX_INTEGER_BYTES { self.load(bytes, ty) } else { None };
        } else if !(0..count).all(|at| bytes[at] == Source::Of(from, first + at)) {
            return None;
        }
        let value = &self.fragment[from];
        if let (Some(op @ (Op::And | Op::Or | Op::Xor)), &[a, b]) = (value.op(), value.operands())
            && self.replaceable.contains(from)
        {
            let [a, b] = [a, b].map(|id| self.sources[id.index()][first..][..count].to_vec());
            let args = [self.integer(&a)?, self.integer(&b)?];
            return Some(self.apply(op, ty, &args));
        }
        let whole = Some(Type::scalar(value.ty.bits() as u32)).filter(|ty| ty.is_valid())?;
        let bits = match value.ty {
            same if same == whole => from,
            other => self.apply(if other.lanes.is_vector() { Op::Repack } else { Op::Bitcast }, whole, &[from]),
        };
        let lowered = self.shifted(Op::LShr, bits, first);
        Some(self.resized(Op::Trunc, lowered, count))
    }
}
