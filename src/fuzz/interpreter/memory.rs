//! Pointers and memory: two buffers that lie end to end, into which all pointer parameters point, and allocas.
//!
//! A pointer is one number: its address, and above that its provenance.

use smallvec::smallvec;

use super::program::{Access, Attributes, Lanes, Register, Step};
use super::{End, IrType, Lane, Machine, World};
use crate::term::Word;

pub const ADDRESS: IrType = IrType { width: 64, lanes: 0 };
pub const POINTER: IrType = IrType { width: 72, lanes: 0 };
/// The provenance that `inttoptr` gives. That of `null` is zero, and the objects count from one.
pub const EXPOSED: u8 = u8::MAX;

const BUFFERS: usize = 2;
/// Small enough for two pointers to overlap often.
const BUFFER_BYTES: u64 = 32;
const FIRST_ADDRESS: u64 = 0x1000;
const BYTE: IrType = IrType { width: 8, lanes: 0 };

#[derive(Clone)]
struct Byte {
    lane: Lane,
    provenance: u8,
    is_written: bool,
}

struct Object {
    start: u64,
    bytes: Vec<Byte>,
}

impl Object {
    fn has_in_bounds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) <= self.bytes.len() as u64
    }
}

#[derive(Default)]
pub struct Memory {
    objects: Vec<Object>,
}

pub fn pointer(address: u64, provenance: u8) -> Word {
    Word::from(provenance) << ADDRESS.width | Word::from(address)
}

fn parts(pointer: Word) -> (u64, u8) {
    (pointer.as_limbs()[0], pointer.as_limbs()[1] as u8)
}

impl World {
    /// Few are ill-defined, or no wide load would give a number.
    fn byte(&mut self) -> Byte {
        let attributes = Attributes { noundef: self.rng.u8(..6) != 0, ..Attributes::default() };
        Byte { lane: self.input(BYTE, attributes).remove(0), provenance: 0, is_written: false }
    }
}

impl Memory {
    pub(super) fn with_buffers(world: &mut World) -> Memory {
        let buffer = |at: usize| {
            let bytes = (0..BUFFER_BYTES).map(|_| world.byte()).collect();
            Object { start: FIRST_ADDRESS + at as u64 * BUFFER_BYTES, bytes }
        };
        Memory { objects: (0..BUFFERS).map(buffer).collect() }
    }

    /// Mostly an aligned pointer with room after it, and sometimes one near the end of its buffer or past it.
    pub(super) fn argument(&self, world: &mut World) -> Lanes {
        let buffer = usize::from(world.rng.u8(..4) == 0);
        let offset = match world.rng.u8(..8) {
            0 => world.rng.u64(..BUFFER_BYTES + 4),
            1..4 => world.rng.u64(..12),
            _ => 8 * world.rng.u64(..2),
        };
        smallvec![Lane::One(pointer(self.objects[buffer].start + offset, buffer as u8 + 1))]
    }

    /// What other code can see of each byte of the buffers: its value, its provenance, and whether it was written.
    pub fn shown(&self, is_original: bool) -> impl Iterator<Item = Lane> {
        self.objects.iter().take(BUFFERS).flat_map(|buffer| &buffer.bytes).flat_map(move |byte| {
            let provenance =
                if byte.lane == Lane::Poison { Lane::Poison } else { Lane::One(Word::from(byte.provenance)) };
            let is_written =
                if byte.is_written && is_original { Lane::Undef } else { Lane::One(Word::from(byte.is_written)) };
            [byte.lane.clone(), provenance, is_written]
        })
    }

    /// What a callee does.
    pub(super) fn disturb(&mut self, world: &mut World) {
        for buffer in self.objects.iter_mut().take(BUFFERS) {
            buffer.bytes.iter_mut().for_each(|byte| byte.is_written = false);
            let first = world.rng.usize(..buffer.bytes.len());
            buffer.bytes.iter_mut().skip(first).take(4).for_each(|byte| *byte = world.byte());
        }
    }

    pub fn allocate(&mut self, bytes: usize) -> Lanes {
        let start = FIRST_ADDRESS * (self.objects.len() as u64 + 2);
        self.objects
            .push(Object { start, bytes: vec![Byte { lane: Lane::Undef, provenance: 0, is_written: false }; bytes] });
        smallvec![Lane::One(pointer(start, self.objects.len() as u8))]
    }

    fn object(&mut self, (address, provenance): (u64, u8)) -> Option<&mut Object> {
        if provenance == EXPOSED {
            return self.objects.iter_mut().take(BUFFERS).rfind(|buffer| buffer.has_in_bounds(address));
        }
        self.objects.get_mut(usize::from(provenance).checked_sub(1)?)
    }

    fn bytes(&mut self, pointer: Word, ty: IrType, alignment: u64) -> Result<&mut [Byte], End> {
        let (address, count) = (parts(pointer).0, ty.lane_count() * ty.width as usize / 8);
        let object =
            self.object(parts(pointer)).filter(|object| address % alignment == 0 && object.has_in_bounds(address));
        let object = object.ok_or(End::Undefined)?;
        object.bytes[(address - object.start) as usize..].get_mut(..count).ok_or(End::Undefined)
    }
}

impl Machine<'_> {
    /// An integer that is loaded from a pointer's bytes is its address, and the reverse gives no provenance.
    pub(super) fn load(&mut self, from: Register, ty: IrType, access: Access) -> Result<Lanes, End> {
        let ty = if access.is_of_pointer { ADDRESS } else { ty };
        let bytes = self.memory.bytes(self.defined(from)?, ty, access.alignment)?.to_vec();
        let all = IrType { lanes: bytes.len() as u32, ..BYTE };
        let lanes = self.repack(bytes.iter().map(|byte| byte.lane.clone()).collect(), all, ty)?;
        let agree = bytes.iter().all(|byte| byte.provenance == bytes[0].provenance);
        Ok(match lanes[0] {
            Lane::One(address) if access.is_of_pointer && agree => {
                smallvec![Lane::One(pointer(address.to(), bytes[0].provenance))]
            }
            _ => lanes,
        })
    }

    pub(super) fn store(&mut self, value: Register, to: Register, access: Access) -> Result<(), End> {
        let (mut lanes, mut ty, mut provenance) = (self.values[value].clone(), self.ty(value), 0);
        if access.is_of_pointer {
            ty = ADDRESS;
            if let Lane::One(whole) = lanes[0] {
                (lanes[0], provenance) = (Lane::One(Word::from(parts(whole).0)), parts(whole).1);
            }
        }
        let lanes = self.repack(lanes, ty, IrType { lanes: ty.lane_count() as u32 * ty.width / 8, ..BYTE })?;
        let bytes = self.memory.bytes(self.defined(to)?, ty, access.alignment)?;
        bytes.iter_mut().zip(lanes).for_each(|(byte, lane)| *byte = Byte { lane, provenance, is_written: true });
        Ok(())
    }

    /// A `getelementptr` with one index. One of operands that vary is poison in the original.
    pub(super) fn offset(&mut self, base: Register, index: Register, step: Step) -> Lane {
        let width = self.ty(index).width;
        let operands =
            [(base, POINTER.width), (index, width)].map(|(it, width)| self.shared(&self.values[it][0].clone(), width));
        let [Lane::One(base), Lane::One(index)] = operands else { return Lane::Poison };
        let ((address, provenance), index) =
            (parts(base), index.to::<u64>().cast_signed() << (64 - width) >> (64 - width));
        let moved = address.wrapping_add(index.cast_unsigned().wrapping_mul(step.bytes));
        let signed = index.checked_mul(step.bytes.cast_signed()).and_then(|bytes| address.checked_add_signed(bytes));
        let unsigned = index.cast_unsigned().checked_mul(step.bytes).and_then(|bytes| address.checked_add(bytes));
        let stays =
            self.memory.object(parts(base)).is_some_and(|it| it.has_in_bounds(address) && it.has_in_bounds(moved));
        let is_broken = ((step.nusw || step.inbounds) && signed.is_none())
            || (step.nuw && unsigned.is_none())
            || (step.inbounds && index != 0 && !stays);
        if is_broken { Lane::Poison } else { Lane::One(pointer(moved, provenance)) }
    }
}
