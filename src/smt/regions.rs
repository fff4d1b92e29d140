//! Splits the claim that new code refines a region into one obligation for each distinct lane. Trusted.
//!
//! Each lane of a root or of a store is a scalar expression over the inputs: a shuffle only says which of their bits.
//! That gives a fragment and a rewrite for the usual prover. Lanes whose expressions are the same but for the names of
//! the inputs share one obligation.
//!
//! The new code freezes all that it reads, so both sides are taken on well-defined inputs. The old code has no undefined
//! behaviour, so on a frozen input it refines itself on the input as it is. For the same reason it is read without its
//! flags, and with zero for its poison and undef constants. Two loads of one byte are frozen apart and may differ, so a
//! lane may read each byte through one new load only. Each obligation may take any NaN for the result of an operation
//! on floats, so no other lane and no other code may see that result.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::fragment::{
    Access, Call, Def, Fragment, Lane, MAX_VALUES, NewRegion, Piece, Pieces, Region, Rewrite, Root, Value, ValueId,
    follow, pieces,
};
use crate::term::{Flags, Op, Type, Word};

/// The size of the halves within which an instruction packs, in bits.
const HALF: usize = 128;

/// What an instruction of a target computes in one lane.
#[derive(Clone, Debug)]
pub struct Meaning {
    /// Scalars, of which the last is the result. The inputs come first: a lane of each operand, `group` times over.
    /// There are none if it looks up a byte: each byte of its second operand that is below 16 gives that byte of the same
    /// half of the first.
    pub values: Vec<Value>,
    pub operands: usize,
    /// So many neighbouring lanes of the operands give one of the result.
    pub group: usize,
}

impl Meaning {
    /// Whether it takes two registers of its one operand, and fills each half of the result from their like halves.
    pub fn packs(&self) -> bool {
        self.values[0].width() > self.values[self.values.len() - 1].width()
    }
}

/// Gives the meaning of the intrinsic of this name on registers of so many bits. It is trusted.
pub type Intrinsics<'a> = &'a dyn Fn(&str, usize) -> Option<&'a Meaning>;

/// For a rewrite that [fits](Rewrite::fits). `None` if some lane cannot be stated.
pub fn lane_obligations(
    fragment: &Fragment,
    rewrite: &Rewrite,
    intrinsics: Intrinsics,
) -> Option<Vec<(Fragment, Rewrite)>> {
    let (old, new) = (fragment.region.as_deref()?, rewrite.region.as_deref()?);
    let mut meanings = FxHashMap::default();
    for call in &new.calls {
        meanings.insert(call.value, checked_meaning(fragment, rewrite, call, intrinsics)?);
    }
    let (cuts, lane) = (cuts(fragment, old), Lanes::default());
    let mut expansion = Expansion { fragment, rewrite, old, new, meanings, cuts, nans: FxHashSet::default(), lane };
    let (mut seen, mut obligations) = (FxHashSet::default(), Vec::new());
    let roots = fragment.root_values().zip(&rewrite.results).map(|(root, &result)| (root, Err(result)));
    for (value, successor) in roots.chain(old.memory.stores.iter().map(|store| (store.value, Ok(store)))) {
        for lane in 0..fragment[value].ty.lane_count() {
            let before = expansion.lane(value, lane);
            let old_steps = expansion.lane.steps.len();
            let after = match successor {
                Err(result) => expansion.lane(result, lane),
                Ok(store) => expansion.stored(store, lane),
            };
            let steps = std::mem::take(&mut expansion.lane).checked_steps()?;
            let key = (steps, old_steps, [before, after]);
            if !seen.contains(&key) {
                obligations.push(obligation(fragment, &key.0, old_steps, [before, after])?);
                seen.insert(key);
            }
        }
    }
    Some(obligations)
}

/// The meaning of a call whose types are those of that meaning.
fn checked_meaning<'a>(
    fragment: &Fragment,
    rewrite: &Rewrite,
    call: &Call,
    all: Intrinsics<'a>,
) -> Option<&'a Meaning> {
    let result = rewrite.get(fragment, call.value).ty;
    let meaning = all(&call.name, result.bits())?;
    if meaning.values.is_empty() {
        let is_typed = result.width() == 8 && call.args.iter().all(|&arg| rewrite.get(fragment, arg).ty == result);
        return (is_typed && call.args.len() == 2).then_some(meaning);
    }
    let has_its_type = |(at, &arg): (usize, &ValueId)| {
        let ty = rewrite.get(fragment, arg).ty;
        ty.bits() == result.bits() && ty.width() == meaning.values[at % meaning.operands].width()
    };
    let is_typed = call.args.len() == meaning.operands + usize::from(meaning.packs())
        && call.args.iter().enumerate().all(has_its_type)
        && result.width() == meaning.values.last()?.width();
    is_typed.then_some(meaning)
}

/// For each window, whether an unknown begins at each byte. A lane that is always loaded whole is one unknown.
fn cuts(fragment: &Fragment, region: &Region) -> FxHashMap<u32, Vec<bool>> {
    let mut cuts = FxHashMap::<u32, Vec<bool>>::default();
    for is_boundary in [false, true] {
        for &Access { value, window, offset } in &region.memory.loads {
            let (ty, own) = (fragment[value].ty, cuts.entry(window).or_default());
            own.resize(own.len().max((offset + ty.bytes() + 1) as usize), true);
            for byte in (0..=ty.bytes()).filter(|byte| (8 * byte).is_multiple_of(ty.width()) == is_boundary) {
                own[(offset + byte) as usize] = is_boundary;
            }
        }
    }
    cuts
}

/// A scalar value, with its width.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    /// With the input whose promises hold of it.
    Unknown(u32, Option<ValueId>),
    Constant(u32, u64),
    Poison(u32),
    /// A float is its bits.
    Op(u32, Op, SmallVec<[u32; 3]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Window(u32),
    Input(ValueId),
}

/// The steps of one lane of both sides.
#[derive(Default)]
struct Lanes {
    steps: Vec<Step>,
    shared: FxHashMap<Step, u32>,
    of_lanes: FxHashMap<(ValueId, usize), u32>,
    /// By the first bit of each.
    unknowns: FxHashMap<(Source, u32), u32>,
    /// The new load through which each byte of a window was read.
    readers: FxHashMap<(u32, u32), ValueId>,
    /// Whether a proof of these steps would not show that the lane is refined.
    is_unsound: bool,
}

impl Lanes {
    fn checked_steps(self) -> Option<Vec<Step>> {
        (!self.is_unsound).then_some(self.steps)
    }

    fn push(&mut self, step: Step) -> u32 {
        *self.shared.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() as u32 - 1
        })
    }

    fn width(&self, step: u32) -> u32 {
        let (Step::Unknown(width, _) | Step::Constant(width, _) | Step::Poison(width) | Step::Op(width, ..)) =
            self.steps[step as usize];
        width
    }

    fn constant(&mut self, width: u32, number: u64) -> u32 {
        self.push(Step::Constant(width, number & u64::MAX >> (64 - width)))
    }

    fn op(&mut self, op: Op, width: u32, args: &[u32]) -> u32 {
        self.push(Step::Op(width, op, args.into()))
    }

    /// The byte at `index`, or poison past the end.
    fn looked_up(&mut self, table: &[u32], index: u32) -> u32 {
        let (width, zero) = (self.width(index), self.constant(8, 0));
        let mut sum = zero;
        for (place, &byte) in (0..).zip(table) {
            let place = self.constant(width, place);
            let is_it = self.op(Op::Eq, 1, &[index, place]);
            let part = self.op(Op::Select, 8, &[is_it, byte, zero]);
            sum = self.op(Op::Add, 8, &[sum, part]);
        }
        let (size, poison) = (self.constant(width, table.len() as u64), self.push(Step::Poison(8)));
        let is_within = self.op(Op::Ult, 1, &[index, size]);
        self.op(Op::Select, 8, &[is_within, sum, poison])
    }

    fn resized(&mut self, step: u32, width: u32, extension: Op) -> u32 {
        match self.width(step).cmp(&width) {
            std::cmp::Ordering::Less => self.op(extension, width, &[step]),
            std::cmp::Ordering::Equal => step,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, width, &[step]),
        }
    }

    fn shifted(&mut self, op: Op, step: u32, by: u32) -> u32 {
        if by == 0 {
            return step;
        }
        let amount = self.constant(self.width(step), by.into());
        self.op(op, self.width(step), &[step, amount])
    }

    fn bits(&mut self, step: u32, low: u32, width: u32) -> u32 {
        if let Step::Constant(_, number) = self.steps[step as usize] {
            return self.constant(width, number >> low);
        }
        let lowered = self.shifted(Op::LShr, step, low);
        self.resized(lowered, width, Op::ZExt)
    }

    /// The lowest part comes first.
    fn joined(&mut self, parts: &[u32]) -> u32 {
        let (width, mut place, mut whole) = (parts.iter().map(|&part| self.width(part)).sum(), 0, None);
        for &part in parts {
            if !matches!(self.steps[part as usize], Step::Constant(_, 0)) {
                let wide = self.resized(part, width, Op::ZExt);
                let moved = self.shifted(Op::Shl, wide, place);
                whole = Some(whole.map_or(moved, |lower| self.op(Op::Add, width, &[lower, moved])));
            }
            place += self.width(part);
        }
        whole.unwrap_or_else(|| self.constant(width, 0))
    }
}

struct Expansion<'a> {
    fragment: &'a Fragment,
    rewrite: &'a Rewrite,
    old: &'a Region,
    new: &'a NewRegion,
    meanings: FxHashMap<ValueId, &'a Meaning>,
    cuts: FxHashMap<u32, Vec<bool>>,
    /// The lanes that may choose a NaN, and that some obligation has read.
    nans: FxHashSet<(ValueId, usize)>,
    lane: Lanes,
}

impl<'a> Expansion<'a> {
    fn get(&self) -> impl Fn(ValueId) -> &'a Value + use<'a> {
        let (fragment, rewrite) = (self.fragment, self.rewrite);
        move |id| rewrite.get(fragment, id)
    }

    /// What the new stores put where this lane of an old one went.
    fn stored(&mut self, old: &Access, lane: usize) -> u32 {
        let (get, mut found) = (self.get(), Pieces::new());
        let bytes = get(old.value).width() / 8;
        let mut byte = old.offset + lane as u32 * bytes;
        let end = byte + bytes;
        while byte < end {
            let end_of = |store: &Access| store.offset + get(store.value).ty.bytes();
            let covers = |store: &&Access| store.window == old.window && (store.offset..end_of(store)).contains(&byte);
            let store = self.new.memory.stores.iter().find(covers).expect("the same bytes are stored");
            let count = end.min(end_of(store)) - byte;
            follow(&get, store.value, 8 * (byte - store.offset), 8 * count, &mut found);
            byte += count;
        }
        self.assembled(&found)
    }

    fn lane(&mut self, id: ValueId, lane: usize) -> u32 {
        let get = self.get();
        self.assembled(&pieces(&get, id, lane % get(id).ty.lane_count()))
    }

    fn assembled(&mut self, pieces: &[Piece]) -> u32 {
        let mut parts = SmallVec::<[u32; 4]>::new();
        for &Piece { lane, low, width } in pieces {
            match lane {
                None => parts.push(self.lane.constant(width, 0)),
                Some((id, lane)) if !self.get()(id).is_input() => {
                    let whole = self.computed(id, lane);
                    parts.push(self.lane.bits(whole, low, width));
                }
                Some((id, _)) => self.read_input(id, low, low + width, &mut parts),
            }
        }
        if let [only] = parts[..] { only } else { self.lane.joined(&parts) }
    }

    /// Appends the bits from `first` up to `end` of an input, a load or a call.
    fn read_input(&mut self, id: ValueId, mut first: u32, end: u32, parts: &mut SmallVec<[u32; 4]>) {
        let (input, load) = (self.get()(id), self.old.memory.load(id).or(self.new.memory.load(id)));
        while first < end {
            let (whole, low) = match load {
                Some(Access { window, offset, .. }) => {
                    let (cuts, byte) = (&self.cuts[&window], (offset + first / 8) as usize);
                    let start = cuts[..=byte].iter().rposition(|&is_cut| is_cut).unwrap_or(0) as u32;
                    let bytes = 1 + cuts[start as usize + 1..].iter().take_while(|&&is_cut| !is_cut).count() as u32;
                    (self.unknown(Source::Window(window), 8 * start, 8 * bytes, None), first + 8 * offset - 8 * start)
                }
                None if self.meanings.contains_key(&id) || self.old.lookup(id).is_some() => {
                    (self.computed(id, (first / input.width()) as usize), first % input.width())
                }
                None => {
                    let is_defined = input.def == Def::Input { may_be_undef: false, may_be_poison: false };
                    let (promiser, low) =
                        ((is_defined && !input.promises.is_empty()).then_some(id), first % input.width());
                    (self.unknown(Source::Input(id), first - low, input.width(), promiser), low)
                }
            };
            let width = (self.lane.width(whole) - low).min(end - first);
            if let Some(Access { window, offset, .. }) = self.new.memory.load(id) {
                for byte in offset + first / 8..offset + (first + width).div_ceil(8) {
                    self.lane.is_unsound |= *self.lane.readers.entry((window, byte)).or_insert(id) != id;
                }
            }
            parts.push(self.lane.bits(whole, low, width));
            first += width;
        }
    }

    fn unknown(&mut self, source: Source, first: u32, width: u32, promiser: Option<ValueId>) -> u32 {
        *self.lane.unknowns.entry((source, first)).or_insert_with(|| {
            self.lane.steps.push(Step::Unknown(width, promiser));
            self.lane.steps.len() as u32 - 1
        })
    }

    /// A lane of a constant, a call, or an instruction that does more than move bits.
    fn computed(&mut self, id: ValueId, lane: usize) -> u32 {
        if let Some(&known) = self.lane.of_lanes.get(&(id, lane)) {
            return known;
        }
        let (get, value) = (self.get(), self.get()(id));
        let (width, args) = (value.width(), value.operands());
        let step = match value.op() {
            None if let Some(lookup) = self.old.lookup(id) => {
                let table: Vec<u32> = lookup.table.iter().map(|&byte| self.lane.constant(8, byte.into())).collect();
                let index = self.lane(lookup.index, 0);
                self.lane.looked_up(&table, index)
            }
            None if let Some(call) = self.new.call(id).filter(|_| self.meanings[&id].values.is_empty()) => {
                let half = lane - lane % (HALF / 8);
                let table: Vec<u32> = (half..half + HALF / 8).map(|byte| self.lane(call.args[0], byte)).collect();
                let index = self.lane(call.args[1], lane);
                self.lane.looked_up(&table, index)
            }
            None if let Some(call) = self.new.call(id) => self.called(call, lane, self.meanings[&id].values.len() - 1),
            None => self.lane.constant(width, number(value, lane)),
            Some(op) if let Some(join) = op.reduces() => {
                let lanes: Vec<u32> = (0..get(args[0]).ty.lane_count()).map(|lane| self.lane(args[0], lane)).collect();
                lanes[1..].iter().fold(lanes[0], |all, &next| self.lane.op(join, width, &[all, next]))
            }
            // The bytes that are shifted out are often left over from other lanes, and would only hide the rest.
            Some(op @ (Op::LShr | Op::AShr))
                if let by @ 1.. = number(get(args[1]), lane)
                    && by % 8 == 0
                    && by < u64::from(width) =>
            {
                let mut kept = Pieces::new();
                follow(&get, args[0], lane as u32 * width + by as u32, width - by as u32, &mut kept);
                let high = self.assembled(&kept);
                self.lane.resized(high, width, if op == Op::AShr { Op::SExt } else { Op::ZExt })
            }
            Some(op) if op.computes_nan() => {
                let args = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                self.lane.is_unsound |= value.hints.kept || !self.nans.insert((id, lane));
                self.lane.steps.push(Step::Op(width, op, args));
                self.lane.steps.len() as u32 - 1
            }
            Some(Op::Mul | Op::And) if args.iter().any(|&arg| self.is_zero(arg, lane)) => self.lane.constant(width, 0),
            Some(op) => {
                let args: SmallVec<[u32; 3]> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                self.lane.op(op, width, &args)
            }
        };
        self.lane.of_lanes.insert((id, lane), step);
        step
    }

    /// What is multiplied by zero is not read, since it is often left over from another load.
    fn is_zero(&self, id: ValueId, lane: usize) -> bool {
        let get = self.get();
        let is_zero = |piece: &Piece| {
            let constant = piece.lane.filter(|(id, _)| get(*id).is_constant());
            constant.is_some_and(|(id, lane)| number(get(id), lane) >> piece.low << (64 - piece.width) == 0)
        };
        pieces(&get, id, lane % get(id).ty.lane_count()).iter().all(is_zero)
    }

    /// The value at `at` in the meaning of a call.
    fn called(&mut self, call: &Call, lane: usize, at: usize) -> u32 {
        let meaning = self.meanings[&call.value];
        let (value, count) = (&meaning.values[at], HALF / meaning.values[0].width() as usize);
        let source = |input: usize| match meaning.packs() {
            true => (call.args[lane / count % 2], lane / (2 * count) * count + lane % count),
            false => (call.args[input % meaning.operands], lane * meaning.group + input / meaning.operands),
        };
        let is_zero = |factor: &ValueId| {
            let value = &meaning.values[factor.index()];
            let input = if value.is_cast() { value.operands()[0].index() } else { factor.index() };
            meaning.values[input].is_input() && self.is_zero(source(input).0, source(input).1)
        };
        match value.op() {
            None if value.is_constant() => self.lane.constant(value.width(), number(value, 0)),
            None => self.lane(source(at).0, source(at).1),
            Some(Op::Mul) if value.operands().iter().any(is_zero) => self.lane.constant(value.width(), 0),
            Some(op) => {
                let args: SmallVec<[u32; 3]> =
                    value.operands().iter().map(|arg| self.called(call, lane, arg.index())).collect();
                self.lane.op(op, value.width(), &args)
            }
        }
    }
}

/// Zero unless the value is a constant with a number in that lane.
fn number(value: &Value, lane: usize) -> u64 {
    if let Some(Lane::Int(word)) = value.lane(lane) { word.as_limbs()[0] } else { 0 }
}

/// The first `old_steps` steps and all unknowns make the fragment, and the other steps the rewrite.
fn obligation(region: &Fragment, steps: &[Step], old_steps: usize, results: [u32; 2]) -> Option<(Fragment, Rewrite)> {
    let is_old = |&at: &usize| at < old_steps || matches!(steps[at], Step::Unknown(..));
    let (old, new): (Vec<usize>, Vec<usize>) = (0..steps.len()).partition(is_old);
    let (mut ids, mut values, mut count) = (vec![ValueId::new(0); steps.len()], Vec::new(), 0);
    for &at in old.iter().chain(&new) {
        let mut push = |value: Value| {
            values.push(value);
            ValueId::new(values.len() - 1)
        };
        let instruction = |op: Op, ty: Type, args: &[ValueId]| Value::instruction(op, Flags::NONE, ty, args);
        ids[at] = match steps[at] {
            Step::Unknown(width, promiser) => push(Value {
                promises: promiser.map_or(Vec::new(), |input| region[input].promises.clone()),
                ..Value::new(Type::scalar(width), Def::Input { may_be_undef: false, may_be_poison: false })
            }),
            Step::Constant(width, number) => {
                push(Value::constant(Type::scalar(width), [Lane::Int(Word::from(number))]))
            }
            Step::Poison(width) => push(Value::constant(Type::scalar(width), [Lane::Poison])),
            Step::Op(width, op, ref args) => {
                let (bits, mut args): (_, SmallVec<[ValueId; 3]>) =
                    (Type::scalar(width), args.iter().map(|&arg| ids[arg as usize]).collect());
                for arg in args.iter_mut().filter(|_| op.reads_float()) {
                    *arg = push(instruction(Op::Bitcast, bits.reinterpreted(true), &[*arg]));
                }
                let result = push(instruction(op, bits.reinterpreted(op.gives_float()), &args));
                if op.gives_float() { push(instruction(Op::Bitcast, bits, &[result])) } else { result }
            }
        };
        count = if is_old(&at) { values.len() } else { count };
    }
    let ([root, result], new) = (results.map(|at| ids[at as usize]), values.split_off(count));
    let fragment = Fragment::new(values, vec![Root { value: root, conditions: Vec::new() }]);
    (count <= MAX_VALUES).then(|| (fragment, Rewrite::new(new, vec![result])))
}
