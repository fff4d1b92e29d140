//! Writes the chosen ways of a plan as a rewrite.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::language::Opaque;
use super::machine::{HALF, Machine};
use super::plan::{PartId, Plan, SECOND, Size, Span, Step, Way};
use crate::fragment::{Access, Call, Def, Fragment, Lane, NewRegion, Rewrite, Value, ValueId};
use crate::rules::idioms::{Head, Idioms, Instruction, LaneType, Needs, Reading};
use crate::smt::Meaning;
use crate::term::{Flags, LaneCount, Op, Type, Word};

/// `None` if some instruction needs more than 64 bits on the way.
///
/// The proof lets a lane read each byte through one load only. With `merges_loads`, no two loads overlap, and a
/// register that was to be loaded is put together from others, which is slower.
pub fn emit(
    fragment: &Fragment,
    (plan, root): (&Plan, PartId),
    machine: &Machine,
    idioms: &Idioms,
    merges_loads: bool,
) -> Option<Rewrite> {
    let tiles = if merges_loads { tiles(plan) } else { Vec::new() };
    let results = fragment.root_values().collect();
    let (rewrite, (region, shared, made)) = (Rewrite::new(Vec::new(), results), Default::default());
    let mut emitter = Emitter { fragment, plan, machine, idioms, tiles, rewrite, region, shared, made };
    emitter.effects(root)?;
    Some(Rewrite { region: Some(Box::new(emitter.region)), ..emitter.rewrite })
}

struct Emitter<'a> {
    fragment: &'a Fragment,
    plan: &'a Plan,
    machine: &'a Machine<'a>,
    idioms: &'a Idioms,
    /// The only loads to make, if any.
    tiles: Vec<Span>,
    rewrite: Rewrite,
    region: NewRegion,
    shared: FxHashMap<Value, ValueId>,
    made: FxHashMap<(PartId, usize), ValueId>,
}

/// Loads that do not overlap and have all bytes that the plan loads. The largest of its own are among them.
fn tiles(plan: &Plan) -> Vec<Span> {
    let span = |part: PartId| match plan.parts[part].ways[0].step {
        Step::Load { window, offset, bytes } if plan.is_used(part) => Some((window, offset, bytes)),
        _ => None,
    };
    let (mut pending, mut tiles): (Vec<Span>, Vec<Span>) =
        ((0..plan.parts.len()).filter_map(span).collect(), Vec::new());
    pending.sort_by_key(|span| span.2);
    while let Some(span @ (window, offset, bytes)) = pending.pop() {
        let shared: u32 = tiles.iter().map(|&tile| shared_bytes(tile, span).len() as u32).sum();
        if shared == 0 {
            tiles.push(span);
        } else if shared < bytes {
            pending.splice(..0, [offset, offset + bytes / 2].map(|first| (window, first, bytes / 2)));
        }
    }
    tiles
}

fn shared_bytes(a: Span, b: Span) -> std::ops::Range<u32> {
    if a.0 == b.0 { a.1.max(b.1)..(a.1 + a.2).min(b.1 + b.2) } else { 0..0 }
}

fn vector(width: u32, lanes: usize) -> Type {
    Type::int(width, LaneCount::Fixed(lanes as u32))
}

fn note(names: &mut Vec<String>, name: &str) {
    if !names.iter().any(|known| known == name) {
        names.push(name.into());
    }
}

impl Emitter<'_> {
    fn get(&self, id: ValueId) -> &Value {
        self.rewrite.get(self.fragment, id)
    }

    fn push(&mut self, value: Value) -> ValueId {
        let fresh = ValueId::new(self.fragment.values.len() + self.rewrite.values.len());
        let id = if value.is_input() { fresh } else { *self.shared.entry(value.clone()).or_insert(fresh) };
        self.rewrite.values.extend((id == fresh).then_some(value));
        id
    }

    fn input(&mut self, ty: Type) -> ValueId {
        self.push(Value::new(ty, Def::Input { may_be_undef: false, may_be_poison: false }))
    }

    fn op(&mut self, op: Op, ty: Type, args: &[ValueId]) -> ValueId {
        self.push(Value::instruction(op, Flags::NONE, ty, args))
    }

    fn constant(&mut self, ty: Type, numbers: impl IntoIterator<Item = u64>) -> ValueId {
        self.push(Value::constant(ty, numbers.into_iter().map(|number| Lane::Int(Word::from(number)))))
    }

    fn of_bytes(&mut self, ty: Type, bytes: &[u8]) -> ValueId {
        let number = |lane: &[u8]| lane.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        self.constant(ty, bytes.chunks(ty.width() as usize / 8).map(number))
    }

    /// The same bits as a vector with lanes of this width.
    fn in_lanes(&mut self, id: ValueId, width: u32) -> ValueId {
        let value = self.get(id);
        let ty = vector(width, value.ty.bits() / width as usize);
        match &value.def {
            _ if value.ty == ty => id,
            Def::Inst(inst) if inst.op == Op::Repack => self.in_lanes(inst.args[0], width),
            Def::Constant(_) => {
                let lane = |lane| {
                    value.filled(lane).word.as_limbs()[0].to_le_bytes().into_iter().take(value.width() as usize / 8)
                };
                let bytes: Vec<u8> = (0..value.ty.lane_count()).flat_map(lane).collect();
                self.of_bytes(ty, &bytes)
            }
            _ => self.op(Op::Repack, ty, &[id]),
        }
    }

    fn shuffle(&mut self, [a, b]: [ValueId; 2], mask: impl IntoIterator<Item = usize>) -> ValueId {
        let (ty, mask): (_, Vec<usize>) = (self.get(a).ty, mask.into_iter().collect());
        if mask.iter().copied().eq(0..ty.lane_count()) {
            return a;
        }
        let places = self.constant(vector(32, mask.len()), mask.iter().map(|&place| place as u64));
        self.op(Op::ShuffleVector, vector(ty.width(), mask.len()), &[a, b, places])
    }

    /// So many lanes from the first on. Past its end, the vector repeats.
    fn slice(&mut self, id: ValueId, first: usize, count: usize) -> ValueId {
        let lanes = self.get(id).ty.lane_count();
        self.shuffle([id; 2], (first..first + count).map(|lane| lane % lanes))
    }

    fn resized(&mut self, id: ValueId, width: u32, signed: bool) -> ValueId {
        let ty = self.get(id).ty;
        match ty.width().cmp(&width) {
            std::cmp::Ordering::Less => self.op(if signed { Op::SExt } else { Op::ZExt }, ty.with_width(width), &[id]),
            std::cmp::Ordering::Equal => id,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, ty.with_width(width), &[id]),
        }
    }

    fn reinterpreted(&mut self, id: ValueId, as_float: bool) -> ValueId {
        let value = self.get(id);
        match value.op() {
            _ if value.ty.is_float() == as_float => id,
            Some(Op::Bitcast) => value.operands()[0],
            _ => self.op(Op::Bitcast, value.ty.reinterpreted(as_float), &[id]),
        }
    }

    fn inserted(&mut self, into: ValueId, scalar: ValueId, lane: usize) -> ValueId {
        let (ty, place) = (self.get(into).ty, self.constant(Type::scalar(32), [lane as u64]));
        let scalar = self.resized(scalar, ty.width(), false);
        self.op(Op::InsertElement, ty, &[into, scalar, place])
    }

    /// So many bytes of a register from the first on, as a scalar if they are few.
    fn extracted(&mut self, register: ValueId, first: u32, bytes: u32) -> ValueId {
        if bytes as usize >= HALF {
            let lanes = self.in_lanes(register, 64);
            return self.slice(lanes, first as usize / 8, bytes as usize / 8);
        }
        let (lanes, place) =
            (self.in_lanes(register, 8 * bytes), self.constant(Type::scalar(32), [(first / bytes).into()]));
        self.op(Op::ExtractElement, Type::scalar(8 * bytes), &[lanes, place])
    }

    fn chosen(&mut self, part: PartId) -> &'_ Way {
        let way = &self.plan.parts[part].ways[0];
        way.idiom.iter().for_each(|&idiom| note(&mut self.region.idioms, &self.idioms.idioms[idiom].name));
        way
    }

    /// Makes the results and the stores that the part stands for.
    fn effects(&mut self, part: PartId) -> Option<()> {
        let Way { step, operands, .. } = self.chosen(part).clone();
        match step {
            Step::All | Step::Same if self.plan.parts[part].size == Size::SCALAR => {
                operands.iter().try_for_each(|operand| self.effects(operand.0))?;
            }
            Step::Store { window, offset, first, bytes } => {
                let register = self.register(operands[0].0, 0)?;
                let is_whole = self.get(register).ty.bytes() == bytes;
                let value = if is_whole { register } else { self.extracted(register, first, bytes) };
                self.region.memory.stores.push(Access { value, window, offset });
            }
            Step::Total(root) => {
                let (ty, register) =
                    (self.fragment[self.fragment.roots[root].value].ty, self.register(operands[0].0, 0)?);
                let lanes = self.in_lanes(register, ty.width());
                self.rewrite.results[root] = self.op(Op::ReduceAdd, ty, &[lanes]);
            }
            Step::Result { root, width, signed } => {
                self.rewrite.results[root] = self.result(root, operands[0].0, width, signed)?;
            }
            _ => {}
        }
        Some(())
    }

    fn result(&mut self, root: usize, part: PartId, width: u32, signed: bool) -> Option<ValueId> {
        let (ty, mut row) = (self.fragment[self.fragment.roots[root].value].ty, Vec::new());
        for index in 0..self.plan.parts[part].size.registers {
            let register = self.register(part, index)?;
            row.push(self.in_lanes(register, width));
        }
        while row.len() > 1 {
            let lanes = 2 * self.get(row[0]).ty.lane_count();
            row = row.chunks(2).map(|pair| self.shuffle([pair[0], pair[pair.len() - 1]], 0..lanes)).collect();
        }
        let whole = self.slice(row[0], 0, ty.lane_count());
        let is_sum = self.fragment.region.as_ref().is_some_and(|region| root < region.sums.len());
        if is_sum && width == ty.width() {
            // The last instruction is left until the loop ends, so there has to be one.
            let zero = self.constant(ty, [0]);
            return Some(self.op(Op::Or, ty, &[whole, zero]));
        } else if ty.width() > 1 {
            let whole = self.resized(whole, ty.width(), signed);
            return Some(self.reinterpreted(whole, ty.is_float()));
        }
        let zero = self.constant(ty.with_width(width), [0]);
        Some(self.op(Op::Slt, ty, &[whole, zero]))
    }

    fn register(&mut self, part: PartId, index: usize) -> Option<ValueId> {
        if let Some(&known) = self.made.get(&(part, index)) {
            return Some(known);
        }
        let (Way { step, operands, .. }, bytes) = (self.chosen(part).clone(), self.plan.parts[part].size.bytes);
        let own = match step {
            Step::Same => self.register(operands[0].0, index)?,
            Step::Row => self.register(operands[index].0, 0)?,
            Step::Register(index) => self.register(operands[0].0, index)?,
            Step::Splat(_) if index > 0 => self.register(part, 0)?,
            Step::Constant(all) if bytes == 0 => self.of_bytes(Type::scalar(64), &all),
            Step::Constant(all) => self.of_bytes(vector(8, bytes), &all[index * bytes..][..bytes]),
            _ => {
                let args = operands.iter().map(|operand| self.register(operand.0, index));
                let args: SmallVec<[ValueId; 3]> = args.collect::<Option<_>>()?;
                self.step(&step, &args, bytes)?
            }
        };
        self.made.insert((part, index), own);
        Some(own)
    }

    fn step(&mut self, step: &Step, args: &[ValueId], bytes: usize) -> Option<ValueId> {
        Some(match *step {
            Step::Load { window, offset, bytes } if self.tiles.is_empty() => self.load((window, offset, bytes)),
            Step::Load { window, offset, bytes } => self.load_from_tiles((window, offset, bytes)),
            Step::Input(input, first) => {
                let bits = self.reinterpreted(input, false);
                let whole = self.resized(bits, self.get(input).width().max(8), true);
                let ty = self.get(whole).ty;
                let (width, lanes) = (ty.width(), 8 * bytes / ty.width() as usize);
                if ty.lanes.is_vector() {
                    self.slice(whole, (8 * first / width) as usize, lanes)
                } else if bytes > 0 {
                    let zeros = self.constant(vector(width, lanes), [0]);
                    self.inserted(zeros, whole, 0)
                } else {
                    whole
                }
            }
            Step::Shuffle(ref mask) => self.moved([args[0], args[args.len() - 1]], mask),
            Step::Extend { from, to, signed } => {
                let narrow = self.in_lanes(args[0], from);
                let low = self.slice(narrow, 0, 8 * bytes / to as usize);
                self.resized(low, to, signed)
            }
            Step::Insert { width, ref lanes } => {
                let base = self.in_lanes(args[0], width);
                lanes.iter().zip(&args[1..]).fold(base, |all, (&lane, &scalar)| self.inserted(all, scalar, lane))
            }
            Step::Splat(width) => {
                let lanes = 8 * bytes / width as usize;
                let zeros = self.constant(vector(width, lanes), [0]);
                let first = self.inserted(zeros, args[0], 0);
                self.shuffle([first; 2], vec![0; lanes])
            }
            Step::Field { first, bytes, signed } => {
                let is_vector = self.get(args[0]).is_vector();
                let narrow = if is_vector {
                    self.extracted(args[0], first, bytes)
                } else {
                    self.scalar_field(args[0], first, bytes)
                };
                self.resized(narrow, 64, signed)
            }
            Step::Scalar(head, reading) => {
                let meaning = on_scalars(head, reading, args.len()).meaning(&self.idioms.definitions)?;
                self.instantiate(&meaning, args, LaneCount::Scalar)
            }
            Step::Opaque(Opaque::Lookup(_)) => {
                let (args, name) = (
                    args.iter().map(|&arg| self.in_lanes(arg, 8)).collect(),
                    self.machine.lookup.get(bytes / HALF - 1)?,
                );
                let value = self.input(vector(8, bytes));
                self.region.calls.push(Call { value, name: name.clone(), args });
                value
            }
            Step::Opaque(Opaque::Float(op)) => {
                let mut operands = SmallVec::<[ValueId; 2]>::new();
                for &arg in args {
                    let bits = self.in_lanes(arg, 32);
                    operands.push(self.reinterpreted(bits, op.reads_float()));
                }
                let result = self.op(op, vector(32, bytes / 4).reinterpreted(true), &operands);
                self.reinterpreted(result, false)
            }
            Step::Instruction(index) => self.instruction(self.machine.instructions[index], args, bytes)?,
            _ => unreachable!("{step:?} gives no register"),
        })
    }

    fn scalar_field(&mut self, mut whole: ValueId, first: u32, bytes: u32) -> ValueId {
        let ty = self.get(whole).ty;
        if first > 0 {
            let amount = self.constant(ty, [8 * u64::from(first)]);
            whole = self.op(Op::LShr, ty, &[whole, amount]);
        }
        self.resized(whole, 8 * bytes, false)
    }

    /// A scalar if it has few bytes.
    fn load(&mut self, (window, offset, bytes): Span) -> ValueId {
        let ty = if (bytes as usize) < HALF { Type::scalar(8 * bytes) } else { vector(8, bytes as usize) };
        let is_same = |it: &&Access| (it.window, it.offset, self.get(it.value).ty) == (window, offset, ty);
        if let Some(known) = self.region.memory.loads.iter().find(is_same) {
            return known.value;
        }
        let value = self.input(ty);
        self.region.memory.loads.push(Access { value, window, offset });
        value
    }

    fn load_from_tiles(&mut self, span @ (_, offset, bytes): Span) -> ValueId {
        let (tiles, mut whole) = (self.tiles.clone(), None);
        for tile in tiles.into_iter().filter(|&tile| !shared_bytes(tile, span).is_empty()) {
            let (mut own, shared) = (self.load(tile), shared_bytes(tile, span));
            if tile == span {
                return own;
            } else if !self.get(own).is_vector() {
                if shared.len() == bytes as usize {
                    return self.scalar_field(own, offset - tile.1, bytes);
                }
                let zeros = self.constant(vector(8 * tile.2, HALF / tile.2 as usize), [0]);
                own = self.inserted(zeros, own, 0);
            }
            let place =
                |at: u32| if shared.contains(&(offset + at)) { SECOND as u32 + offset + at - tile.1 } else { at };
            let mask: Vec<u8> = (0..bytes.max(HALF as u32)).map(|at| place(at) as u8).collect();
            let before = whole.unwrap_or_else(|| self.constant(vector(8, mask.len()), [0]));
            whole = Some(self.moved([before, own], &mask));
        }
        self.extracted(whole.expect("the tiles have each byte"), 0, bytes)
    }

    /// A shuffle of bytes, in the widest lanes that it keeps whole.
    fn moved(&mut self, operands: [ValueId; 2], mask: &[u8]) -> ValueId {
        let is_whole = |lane: &[u8]| {
            usize::from(lane[0]).is_multiple_of(lane.len()) && (lane[0]..).zip(lane).all(|(a, &b)| a == b)
        };
        let grain = [8, 4, 2, 1].into_iter().find(|&grain| mask.chunks(grain).all(is_whole)).expect("bytes are whole");
        let lanes = operands.map(|id| self.get(id).ty.bytes() as usize / grain).into_iter().max().unwrap_or(0);
        let operands = operands.map(|id| {
            let whole = self.in_lanes(id, 8 * grain as u32);
            self.slice(whole, 0, lanes)
        });
        let place = |byte: usize| byte / SECOND * lanes + byte % SECOND / grain;
        self.shuffle(operands, mask.iter().step_by(grain).map(|&byte| place(byte.into())))
    }

    fn instruction(&mut self, instruction: &Instruction, args: &[ValueId], bytes: usize) -> Option<ValueId> {
        let (width, arity) = (instruction.result.width, instruction.operands.len());
        let (lanes, group) = (8 * bytes / width as usize, instruction.group as usize);
        let typed =
            args.iter().enumerate().map(|(at, &arg)| self.in_lanes(arg, instruction.operands[at % arity].0.width));
        let args: SmallVec<[ValueId; 2]> = typed.collect();
        if matches!(instruction.inner, Some(Head::Named(_))) || group > 1 {
            note(&mut self.region.instructions, &instruction.mnemonic);
        }
        self.region.widths.push(instruction.operands[0].0.width);
        if let Some(intrinsic) = &instruction.intrinsic {
            let (value, name) = (self.input(vector(width, lanes)), intrinsic.get(bytes / HALF - 1)?.clone());
            self.region.calls.push(Call { value, name, args });
            return Some(value);
        }
        let mut inputs = Vec::new();
        if args.len() > arity {
            let each = HALF * 4 / width as usize;
            let place = |lane: usize| lane / each % 2 * lanes / 2 + lane / (2 * each) * each + lane % each;
            inputs.push(self.shuffle([args[0], args[1]], (0..lanes).map(place)));
        } else {
            for (turn, &arg) in (0..group).flat_map(|turn| args.iter().map(move |arg| (turn, arg))) {
                inputs.push(self.shuffle([arg; 2], (0..lanes).map(|lane| lane * group + turn)));
            }
        }
        let meaning = instruction.meaning(&self.idioms.definitions)?;
        Some(self.instantiate(&meaning, &inputs, LaneCount::Fixed(lanes as u32)))
    }

    fn instantiate(&mut self, meaning: &Meaning, inputs: &[ValueId], lanes: LaneCount) -> ValueId {
        let mut ids = inputs.to_vec();
        for value in &meaning.values[inputs.len()..] {
            let own = Value { ty: Type { lanes, ..value.ty }, ..value.with_operands(|operand| ids[operand.index()]) };
            ids.push(self.push(own));
        }
        ids[ids.len() - 1]
    }
}

/// An operator on scalars of 64 bits, as an instruction.
fn on_scalars(head: Head, reading: Reading, arity: usize) -> Instruction {
    let ty = |reading| LaneType { reading, width: 64 };
    let operand =
        |at| (ty(if at == 1 && matches!(head, Head::Shl | Head::Shr) { Reading::Amount } else { reading }), false);
    Instruction {
        mnemonic: String::new(),
        needs: Needs { architecture: String::new(), features: Vec::new() },
        cost: 1.0,
        operands: (0..arity).map(operand).collect(),
        result: ty(reading),
        inner: Some(head),
        group: 1,
        outer: None,
        op: None,
        intrinsic: None,
    }
}
