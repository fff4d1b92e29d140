//! The declarations of `shim/`.

use std::ffi::c_char;

use llvm_sys::LLVMOpcode;

use super::{LoopCost, Measure, VectorUnit};
use crate::llvm::ffi::Opaque;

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

unsafe extern "C" {
    pub fn uncast_vector_unit(machine: Opaque, processor: Opaque) -> VectorUnit;
    pub fn uncast_backend(machine: Opaque) -> Opaque;
    pub fn uncast_dispose_backend(backend: Opaque);
    pub fn uncast_loop_cost(
        backend: Opaque,
        attributes: *const c_char,
        text: *const c_char,
        cost: &mut LoopCost,
    ) -> bool;
    pub fn uncast_machine(triple: *const c_char) -> Opaque;
    pub fn uncast_dispose_machine(machine: Opaque);
    pub fn uncast_same_architecture(a: *const c_char, b: *const c_char) -> bool;
    pub fn uncast_processor(machine: Opaque, attributes: *const c_char) -> Opaque;
    pub fn uncast_dispose_processor(processor: Opaque);
    pub fn uncast_price(processor: Opaque, question: &Question, measure: Measure) -> i64;
}
