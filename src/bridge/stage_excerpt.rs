//! Builds the new code of an excerpt beside the old. Trusted.
//!
//! A slice of the window becomes a load, and a comparison of addresses one of pointers. A new pointer is only compared
//! or converted, or is made from the pointer that the old one was made from.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Staged;
use super::excerpt::{Counterpart, Excerpt, byte_order};
use super::splice::editor;
use super::windows::Plain;
use crate::fragment::{Def, Lane, Rewrite, Value, ValueId};
use crate::llvm::{Analyses, Editor, Offset, Operation, Val};
use crate::smt::Proved;
use crate::term::{Flags, Int, Op, Type, Word};

impl Staged {
    /// `store` is what [`Excerpt::left_by`] was given. `None` if some of the new code cannot be written as IR.
    pub fn of_excerpt(
        analyses: &Analyses,
        proved: &Proved,
        excerpt: &Excerpt,
        store: Option<(i64, ValueId)>,
    ) -> Option<Staged> {
        assert!(*proved.fragment() == excerpt.fragment, "a proof applies only to a site with an equal fragment");
        let rewrite = proved.rewrite();
        let is_proved = || excerpt.left_by(&mut rewrite.clone(), store).is_some_and(|left| left == rewrite.results);
        if !(excerpt.root.is_some() || is_proved()) || !excerpt.can_gather(analyses) {
            return None;
        }
        let (numbers, staged) = Default::default();
        let mut builder = Builder { excerpt, rewrite, editor: editor(), place: excerpt.anchor(), numbers, staged };
        match builder.build(store) {
            Some(()) => Some(builder.staged),
            None => {
                builder.staged.discard();
                None
            }
        }
    }
}

struct Builder<'a> {
    excerpt: &'a Excerpt,
    rewrite: &'a Rewrite,
    editor: Editor,
    place: Val,
    numbers: FxHashMap<ValueId, Val>,
    staged: Staged,
}

impl<'a> Builder<'a> {
    fn build(&mut self, store: Option<(i64, ValueId)>) -> Option<()> {
        if let Some(root) = self.excerpt.root {
            let successor = match self.excerpt.base {
                Some(base) => self.derived(self.rewrite.results[0], base)?,
                None => self.number(self.rewrite.results[0])?,
            };
            self.staged.replaced.push((root, successor));
        }
        let stores: Vec<Plain> = self.excerpt.accesses.iter().copied().filter(|it| it.instruction.is_store()).collect();
        if let Some((offset, id)) = store {
            let value = self.number(id)?;
            let (pointer, alignment) = self.pointer_at(&stores, offset, self.place)?;
            self.add(self.editor.store_to(value, pointer, alignment, self.place));
        }
        self.staged.removed = stores.iter().map(|store| store.instruction).collect();
        Some(())
    }

    fn add(&mut self, made: Val) -> Val {
        self.staged.added.push(made);
        made
    }

    fn get(&self, id: ValueId) -> &'a Value {
        self.rewrite.get(&self.excerpt.fragment, id)
    }

    fn counterpart(&self, id: ValueId) -> Counterpart {
        self.excerpt.counterparts.get(id.index()).copied().unwrap_or_default()
    }

    fn constant(&self, ty: Type, number: i64) -> Val {
        self.place.ty().of(ty).constant(&[Lane::Int(Int::small(number, ty.width()).word)])
    }

    /// A pointer to a byte within the span of `accesses`, which have all happened by `before`, and its alignment.
    fn pointer_at(&mut self, accesses: &[Plain], offset: i64, before: Val) -> Option<(Val, u32)> {
        let alignment = |access: &Plain| {
            let Some(Operation::Access(found)) = access.instruction.operation() else { return 1 };
            1 << ((found.alignment | offset.abs_diff(access.address.offset)) as u32 | 1 << 31).trailing_zeros()
        };
        let nearest = accesses.iter().min_by_key(|access| offset.abs_diff(access.address.offset))?;
        let (mut pointer, mut distance) = (nearest.instruction.pointer(), offset - nearest.address.offset);
        // All of the span lies in one object, and so does the base of an `inbounds` offset into it.
        let mut is_in_bounds = true;
        if let Some(Operation::Address { base, offsets }) = pointer.operation()
            && let [Offset::Scaled(index, size)] = offsets[..]
            && let Some(index) = index.number().zip(index.ty().width()).map(|(word, width)| Int::new(word, width))
            && let Some(whole) = index.extended().as_limbs()[0].cast_signed().checked_mul(size.try_into().ok()?)
            && let Some(whole) = whole.checked_add(distance).filter(|&whole| i16::try_from(whole).is_ok())
            && (distance != 0 || whole == 0)
        {
            (is_in_bounds, pointer, distance) = (pointer.address_flags()[0], base, whole);
        }
        if distance != 0 {
            let bytes = self.constant(self.excerpt.address_type, distance);
            pointer = self.add(self.editor.offset(pointer, bytes, is_in_bounds, before));
        }
        Some((pointer, accesses.iter().map(alignment).max()?))
    }

    /// The first byte of the window that `id` has, if a load of its type from there gives it.
    fn as_load(&self, id: ValueId) -> Option<usize> {
        let (value, window) = (self.get(id), self.excerpt.window?.input);
        let slice = if value.op() == Some(Op::Repack) { self.get(value.operands()[0]) } else { value };
        let (Some(Op::ShuffleVector | Op::ExtractElement), &[source, .., places]) = (slice.op(), slice.operands())
        else {
            return None;
        };
        if source != window || value.width() % 8 != 0 {
            return None;
        }
        let place =
            |lane| if let Lane::Int(word) = self.get(places).lane(lane)? { Some(word.saturating_to()) } else { None };
        let order = byte_order(value.ty, self.excerpt.is_big_endian());
        let first = (0..order.len()).map(place).collect::<Option<Vec<usize>>>()?.into_iter().min()?;
        let is_inside = first.saturating_add(order.len()) <= self.get(window).ty.lane_count();
        (is_inside && order.iter().enumerate().all(|(lane, at)| place(lane) == Some(first + at))).then_some(first)
    }

    /// Whether offsets and masks lead to it from a value that `is_start` picks.
    fn leads_from(&self, id: ValueId, is_start: &impl Fn(ValueId) -> bool) -> bool {
        let value = self.get(id);
        is_start(id)
            || (matches!(value.op(), Some(Op::Add | Op::And))
                && value.operands().iter().any(|&it| self.leads_from(it, is_start)))
    }

    /// The last offset or mask that leads to `id`, on a pointer that `pointer` makes for the operand that `is_address` picks.
    fn step(
        &mut self,
        id: ValueId,
        is_address: impl Fn(&Self, ValueId) -> bool,
        pointer: impl FnOnce(&mut Self, ValueId) -> Option<Val>,
    ) -> Option<Val> {
        let (Some(op @ (Op::Add | Op::And)), &[a, b]) = (self.get(id).op(), self.get(id).operands()) else {
            return None;
        };
        let (base, number) = if is_address(self, a) { (a, b) } else { (b, a) };
        let (base, number) = (pointer(self, base)?, self.number(number)?);
        let (editor, place) = (&self.editor, self.place);
        Some(self.add(if op == Op::Add {
            editor.offset(base, number, false, place)
        } else {
            editor.mask(base, number, place)
        }))
    }

    /// The pointer with the address `id` and the provenance of `base`.
    fn derived(&mut self, id: ValueId, base: (ValueId, Val)) -> Option<Val> {
        if id == base.0 {
            return Some(base.1);
        }
        self.step(
            id,
            |builder, it| builder.leads_from(it, &|start| start == base.0),
            |builder, it| builder.derived(it, base),
        )
    }

    /// Whether it is made from the addresses of pointers that are not themselves made from integers.
    fn is_address(&self, id: ValueId) -> bool {
        self.leads_from(id, &|start| match (self.get(start).op(), self.get(start).operands()) {
            (Some(Op::Select), &[_, a, b]) => self.is_address(a) && self.is_address(b),
            _ => self.get(start).is_input() && self.old_pointer(start).is_some(),
        })
    }

    fn old_pointer(&self, id: ValueId) -> Option<Val> {
        let Counterpart { pointer, number, .. } = self.counterpart(id);
        pointer.filter(|pointer| number.is_none() || !pointer.converts_pointer())
    }

    /// Any pointer with the address `id`.
    fn pointer(&mut self, id: ValueId) -> Option<Val> {
        if let Some(pointer) = self.old_pointer(id) {
            return Some(pointer);
        }
        let (Some(Op::Select), &[condition, a, b]) = (self.get(id).op(), self.get(id).operands()) else {
            return self.step(id, Self::is_address, Self::pointer);
        };
        let args = [self.number(condition)?, self.pointer(a)?, self.pointer(b)?];
        Some(self.add(self.editor.instruction(Op::Select, Flags::NONE, args[1].ty(), &args, self.place, self.place)))
    }

    /// Whether a `ptrtoint` gives it, and exposes no pointer that the old code did not.
    fn is_exposed(&self, id: ValueId) -> bool {
        match (self.get(id).op(), self.get(id).operands()) {
            _ if self.old_pointer(id).is_some() => self.counterpart(id).is_exposed && self.is_address(id),
            (Some(Op::Select), &[_, a, b]) => self.is_exposed(a) && self.is_exposed(b),
            _ => false,
        }
    }

    /// Whether an old instruction may be cheaper if it is built anew.
    fn reads_addresses(&self, id: ValueId) -> bool {
        let cone = self.rewrite.cone(&self.excerpt.fragment, &[id]);
        cone.into_iter().any(|below| below != id && self.counterpart(below).pointer.is_some())
    }

    fn number(&mut self, id: ValueId) -> Option<Val> {
        if let Some(&known) = self.numbers.get(&id) {
            return Some(known);
        }
        let value = self.get(id);
        let is_reused = |old: &Val| value.hints.kept || !(self.reads_addresses(id) || Some(*old) == self.excerpt.root);
        let built = match &value.def {
            Def::Constant(lanes) => self.place.ty().of(value.ty).constant(lanes),
            _ if let Some(old) = self.counterpart(id).number.filter(is_reused) => old,
            _ => self.instruction(id).map(|made| self.add(made))?,
        };
        self.numbers.insert(id, built);
        Some(built)
    }

    fn instruction(&mut self, id: ValueId) -> Option<Val> {
        let (value, place) = (self.get(id), self.place);
        let ty = place.ty().of(value.ty);
        if let Some(first) = self.as_load(id) {
            let accesses = &self.excerpt.accesses;
            let loads: Vec<Plain> = accesses.iter().copied().filter(|it| it.instruction.is_load()).collect();
            let (offset, before) = (self.excerpt.window?.offset + first as i64, accesses.last()?.instruction);
            let (pointer, alignment) = self.pointer_at(&loads, offset, before)?;
            return Some(self.editor.load_from(ty, pointer, alignment, before));
        }
        // A `ptrtoint` truncates and extends by itself.
        let address = if matches!(value.op(), Some(Op::Trunc | Op::ZExt)) { value.operands()[0] } else { id };
        if self.is_exposed(address) {
            let pointer = self.pointer(address)?;
            return Some(self.editor.address_of(pointer, ty, place));
        }
        let inst = value.inst()?;
        let is_null = |id: ValueId| self.get(id).splat().is_some_and(|number| number.word == Word::ZERO);
        // A test of some bits of an address is no comparison of pointers.
        let is_tested = |id: ValueId| self.get(id).op() == Some(Op::And) && self.old_pointer(id).is_none();
        let has_floats = value.ty.is_float() || inst.args.iter().any(|&arg| self.get(arg).ty.is_float());
        let args: SmallVec<[Val; 3]> = match inst.args[..] {
            [a, b]
                if inst.op.is_comparison()
                    && [a, b].iter().any(|&it| self.is_address(it))
                    && [(a, b), (b, a)]
                        .iter()
                        .all(|&(it, other)| self.is_address(it) || (is_null(it) && !is_tested(other))) =>
            {
                let nulls = [a, b].map(is_null);
                let pointer = |(id, is_null)| if is_null { Some(place.ty().null_pointer()) } else { self.pointer(id) };
                [a, b].into_iter().zip(nulls).map(pointer).collect::<Option<_>>()?
            }
            // The proof knows only little-endian bitcasts and IEEE floats.
            _ if (inst.op == Op::Repack && self.excerpt.is_big_endian())
                || (has_floats && !place.has_plain_floats()) =>
            {
                return None;
            }
            _ => inst.args.iter().map(|&arg| self.number(arg)).collect::<Option<_>>()?,
        };
        Some(self.editor.instruction(inst.op, inst.flags, ty, &args, place, place))
    }
}
