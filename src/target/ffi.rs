//! The declarations of `shim/`.

use std::ffi::c_char;

use llvm_sys::LLVMOpcode;

use super::Measure;
use crate::llvm::ffi::{Append, Opaque};
use crate::llvm::{Block, Val};

#[repr(C)]
pub struct Question {
    pub opcode: LLVMOpcode,
    pub intrinsic: u32,
    pub arity: u32,
    pub width: u32,
    pub operand_width: u32,
    pub lanes: u32,
    pub has_constant: bool,
    pub reads_load: bool,
    pub gives_float: bool,
    pub reads_float: bool,
    pub gives_pair: bool,
}

#[repr(C)]
pub struct VectorUnit {
    pub register_bits: u32,
    pub is_aarch64: bool,
}

#[repr(C)]
pub struct List<T>(pub *const T, pub usize);

impl<T> List<T> {
    pub fn of(items: &[T]) -> List<T> {
        List(items.as_ptr(), items.len())
    }
}

/// `judge.h` describes this and the next three.
#[repr(C)]
pub struct Change {
    pub block: Block,
    pub added: List<Val>,
    pub dying: List<Val>,
    pub replaced: List<[Val; 2]>,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bounds {
    pub issue: f64,
    pub busiest: f64,
    pub path: f64,
    pub carried: f64,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reading {
    pub parts: [[Bounds; 4]; 2],
    pub models: u32,
    pub instructions: u32,
    pub body_instructions: u32,
    pub constant_bytes: u32,
    pub branches: u32,
    pub stalls: u32,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Trips {
    pub is_loop: bool,
    pub exact: u32,
    pub most: u32,
    pub vector_step: u32,
}

unsafe extern "C" {
    pub fn uncast_judge(machine: Opaque) -> Opaque;
    pub fn uncast_dispose_judge(judge: Opaque);
    pub fn uncast_read(
        judge: Opaque,
        attributes: *const c_char,
        analyses: Opaque,
        change: &Change,
        readings: &mut [Reading; 2],
    ) -> bool;
    pub fn uncast_trips(analyses: Opaque, block: Block, trips: &mut Trips);
    pub fn uncast_features(machine: Opaque, processor: Opaque, append: Append, text: Opaque);
    pub fn uncast_vector_unit(machine: Opaque, processor: Opaque) -> VectorUnit;
    pub fn uncast_machine(triple: *const c_char) -> Opaque;
    pub fn uncast_dispose_machine(machine: Opaque);
    pub fn uncast_same_architecture(a: *const c_char, b: *const c_char) -> bool;
    pub fn uncast_processor(machine: Opaque, attributes: *const c_char) -> Opaque;
    pub fn uncast_dispose_processor(processor: Opaque);
    pub fn uncast_price(processor: Opaque, question: &Question, measure: Measure) -> i64;
}
