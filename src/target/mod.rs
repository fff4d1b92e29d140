//! What a target charges for instructions. Not trusted.
#![allow(unsafe_code)]

mod ffi;
mod judge;
#[cfg(test)]
mod judge_tests;

use std::ffi::{CString, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use llvm_sys::LLVMOpcode;
use rustc_hash::FxHashMap;

pub use self::judge::Estimate;
use crate::fragment::Unit;
use crate::llvm::ffi::{call, collect};
use crate::llvm::{BINARY, CASTS, Function, INTRINSICS, OTHERS};
use crate::term::{LaneCount, Op};

/// The attributes by which a function chooses its processor.
const PROCESSOR_ATTRIBUTES: [&str; 9] = [
    "target-cpu",
    "tune-cpu",
    "target-features",
    "prefer-vector-width",
    "min-legal-vector-width",
    "use-soft-float",
    "aarch64_pstate_sm_enabled",
    "aarch64_pstate_sm_compatible",
    "aarch64_pstate_sm_body",
];

/// Which of LLVM's cost models to ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub enum Measure {
    Size,
    Latency,
    Throughput,
}

/// An instruction, as far as its price depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Priced {
    pub op: Op,
    pub width: u32,
    pub operand_width: u32,
    pub lanes: LaneCount,
    /// Whether the last operand is a constant.
    pub has_constant: bool,
    /// Whether it is a cast of a load.
    pub reads_load: bool,
}

/// LLVM's description of a target, which any thread may ask. Its parts are made on first use.
pub struct Target {
    triple: CString,
    pub measure: Measure,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Null if LLVM has no such target.
    machine: Option<*mut c_void>,
    /// Null if the compiler's options leave no back end to ask.
    judge: Option<*mut c_void>,
    vector_units: FxHashMap<u64, Option<Unit>>,
    /// The attributes of each processor, and LLVM's description of it.
    processors: FxHashMap<u64, (CString, Option<*mut c_void>)>,
}

// SAFETY: the objects belong to no module or thread, and the mutex lets one thread at a time use them.
unsafe impl Send for State {}

impl Target {
    /// `triple` may also be the usual name of an architecture, or empty.
    pub fn new(triple: &str, measure: Measure) -> Target {
        let triple = match &*triple.to_lowercase() {
            "x86-64" | "x64" => "x86_64",
            "riscv" | "risc-v" => "riscv64",
            "amdgpu" | "amdgcn" => "amdgcn-amd-amdhsa",
            _ => triple,
        };
        Target { triple: CString::new(triple).unwrap_or_default(), measure, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn machine(&self, state: &mut State) -> Option<*mut c_void> {
        let make = || call!(ffi::uncast_machine(self.triple.as_ptr()));
        self.is_named().then(|| *state.machine.get_or_insert_with(make)).filter(|machine| !machine.is_null())
    }

    pub fn triple(&self) -> &str {
        self.triple.to_str().expect("made from a string")
    }

    pub fn is_named(&self) -> bool {
        !self.triple.is_empty()
    }

    /// Whether LLVM has a back end for it.
    pub fn is_known(&self) -> bool {
        self.machine(&mut self.state()).is_some()
    }

    /// Names the processor that `function` is compiled for, by a number that is the same in every run. It is zero
    /// without a target. A function of another architecture gets the target's plainest processor.
    pub fn processor(&self, function: Function) -> u64 {
        let own = CString::new(function.triple()).unwrap_or_default();
        let is_own = own == self.triple || call!(ffi::uncast_same_architecture(own.as_ptr(), self.triple.as_ptr()));
        let line = |&name: &&str| Some(format!("{name}={}\n", function.string_attribute(name)?));
        let attributes: String = PROCESSOR_ATTRIBUTES.iter().filter(|_| is_own).filter_map(line).collect();
        let hash =
            blake3::Hasher::new().update(self.triple.as_bytes_with_nul()).update(attributes.as_bytes()).finalize();
        let number = u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]));
        self.state().processors.entry(number).or_insert_with(|| (CString::new(attributes).unwrap_or_default(), None));
        if self.is_named() { number } else { 0 }
    }

    fn ask<T>(&self, processor: u64, question: impl FnOnce(*mut c_void) -> T) -> Option<T> {
        let mut state = self.state();
        let machine = self.machine(&mut state)?;
        let (attributes, made) = state.processors.entry(processor).or_default();
        Some(question(*made.get_or_insert_with(|| call!(ffi::uncast_processor(machine, attributes.as_ptr())))))
    }

    /// `None` if the processor has none, or if its code cannot be judged.
    pub fn vector_unit(&self, processor: u64) -> Option<Unit> {
        if let Some(known) = self.state().vector_units.get(&processor) {
            return known.clone();
        }
        let machine = self.machine(&mut self.state())?;
        let unit = self.ask(processor, |raw| {
            let ffi::VectorUnit { register_bits, is_aarch64 } = call!(ffi::uncast_vector_unit(machine, raw));
            (register_bits >= 128).then(|| {
                let (_, features) = collect(|append, text| call!(ffi::uncast_features(machine, raw, append, text)));
                Unit {
                    architecture: if is_aarch64 { "aarch64" } else { "x86-64" }.into(),
                    register_bits,
                    features: String::from_utf8_lossy(&features).into(),
                }
            })
        })?;
        self.state().vector_units.insert(processor, unit.clone());
        unit
    }

    /// `None` if LLVM does not know the target, or cannot price the instruction.
    pub fn price(&self, processor: u64, it: Priced, measure: Measure) -> Option<u32> {
        let intrinsic = INTRINSICS.iter().find(|known| known.1 == it.op).map_or(0, |known| known.0);
        let opcode = match CASTS.iter().chain(&BINARY).chain(&OTHERS).find(|known| known.1 == it.op) {
            _ if it.op.crosses_lanes() || matches!(it.op, Op::Bitcast | Op::IsFpClass) => {
                return Some(moving_price(it));
            }
            Some(&(opcode, _)) => opcode,
            None if intrinsic != 0 => LLVMOpcode::LLVMCall,
            None if it.op.is_comparison() => LLVMOpcode::LLVMICmp,
            None if it.op.is_float_comparison() => LLVMOpcode::LLVMFCmp,
            None => return Some(0),
        };
        // LLVM aborts on scalable vectors that the processor lacks, so one is priced at its least length.
        let lanes = match it.lanes {
            LaneCount::Scalar | LaneCount::Any => 0,
            LaneCount::Fixed(count) | LaneCount::Scalable(count) => count,
        };
        let (Priced { width, operand_width, has_constant, reads_load, .. }, arity) = (it, it.op.arity() as u32);
        let question = ffi::Question {
            opcode,
            intrinsic,
            arity,
            width,
            operand_width,
            lanes,
            has_constant,
            reads_load,
            gives_float: it.op.gives_float(),
            reads_float: it.op.reads_float(),
            gives_pair: it.op.is_overflow(),
        };
        self.ask(processor, |raw| call!(ffi::uncast_price(raw, &question, measure)))?.try_into().ok()
    }
}

/// An estimate for an instruction that moves bits between lanes or kinds of registers, on any target.
fn moving_price(it: Priced) -> u32 {
    match it.op {
        Op::Bitcast | Op::Repack => (!it.lanes.is_vector() || it.width.min(it.operand_width) == 1).into(),
        Op::ShuffleVector if it.width < 32 => 3,
        Op::IsFpClass => 4,
        op if op.reduces().is_some() => 5,
        _ => 1,
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.processors.values().filter_map(|(_, raw)| *raw).for_each(|raw| call!(ffi::uncast_dispose_processor(raw)));
        self.judge.into_iter().for_each(|judge| call!(ffi::uncast_dispose_judge(judge)));
        self.machine.into_iter().for_each(|machine| call!(ffi::uncast_dispose_machine(machine)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every operator that works lane by lane, at ordinary and odd types.
    fn instructions() -> Vec<Priced> {
        const WIDTHS: [u32; 9] = [1, 2, 8, 16, 24, 32, 64, 128, 256];
        let mut all = Vec::new();
        for &op in Op::EVERY {
            for (width, operand_width) in WIDTHS.into_iter().flat_map(|a| WIDTHS.map(|b| (a, b))) {
                let mut operands = vec![operand_width; op.arity()];
                if op == Op::Select {
                    operands[0] = 1;
                }
                let counts = [1, 2, 3, 4, 16, 64].map(LaneCount::Fixed).into_iter();
                for lanes in counts.chain([LaneCount::Scalar, LaneCount::Scalable(4)]) {
                    let priced =
                        |flag| Priced { op, width, operand_width, lanes, has_constant: flag, reads_load: flag };
                    all.extend([false, true].map(priced).into_iter().filter(|_| op.accepts(width, &operands)));
                }
            }
        }
        all
    }

    /// LLVM does not check a question, and crashes on one whose types do not fit its operator.
    #[test]
    fn every_scalar_has_a_price_and_no_question_crashes() {
        let instructions = instructions();
        let plain = ["x86-64", "aarch64", "riscv64", "amdgpu"].map(|name| (name, c""));
        let rich = [
            ("x86-64", c"target-cpu=sapphirerapids"),
            ("aarch64", c"target-features=+sve2,+fullfp16"),
            ("riscv64", c"target-features=+m,+d,+v,+zbb"),
        ];
        for (name, attributes) in plain.into_iter().chain(rich) {
            let target = Target::new(name, Measure::Size);
            target.state().processors.insert(0, (attributes.into(), None));
            for measure in [Measure::Size, Measure::Latency, Measure::Throughput] {
                for &it in &instructions {
                    assert!(target.price(0, it, measure).is_some() || it.lanes.is_vector(), "{name}: {it:?}");
                }
            }
        }
    }
}
