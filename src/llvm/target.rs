//! What the module's target charges for code.

use std::cell::OnceCell;
use std::ffi::{CString, c_void};

use super::ffi::{self, call};
use super::ir::{Function, Val};
use crate::bridge::lift::Lifted;

/// Which of LLVM's cost models to ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Size,
    Latency,
}

/// LLVM's description of a target. It is made on first use.
pub struct Target {
    triple: CString,
    pub measure: Measure,
    machine: OnceCell<*mut c_void>,
}

impl Target {
    /// `triple` may also be the usual name of an architecture.
    pub fn new(triple: &str, measure: Measure) -> Target {
        let triple = match &*triple.to_lowercase() {
            "x86-64" | "x64" => "x86_64",
            "riscv" | "risc-v" => "riscv64",
            "amdgpu" | "amdgcn" => "amdgcn-amd-amdhsa",
            _ => triple,
        };
        Target { triple: CString::new(triple).unwrap_or_default(), measure, machine: OnceCell::new() }
    }

    fn machine(&self) -> Option<*mut c_void> {
        let make = || {
            if self.triple.is_empty() { std::ptr::null_mut() } else { call!(ffi::uncast_machine(self.triple.as_ptr())) }
        };
        Some(*self.machine.get_or_init(make)).filter(|machine| !machine.is_null())
    }

    /// Names the prices, for a cache.
    pub fn describe(&self) -> String {
        format!("{:?} on {:?}", self.measure, self.triple)
    }

    /// Whether LLVM has a back end for it.
    pub fn is_known(&self) -> bool {
        self.machine().is_some()
    }

    /// A function's attributes choose the processor.
    pub fn prices(&self, function: Function) -> Prices<'_> {
        Prices { target: self, function, raw: OnceCell::new() }
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Some(&machine) = self.machine.get() {
            call!(ffi::uncast_dispose_machine(machine));
        }
    }
}

pub struct Prices<'a> {
    target: &'a Target,
    function: Function,
    raw: OnceCell<*mut c_void>,
}

impl Prices<'_> {
    fn raw(&self) -> Option<*mut c_void> {
        let machine = self.target.machine()?;
        Some(*self.raw.get_or_init(|| call!(ffi::uncast_prices(machine, self.function.0.0))))
    }

    /// `None` without a target, or if it cannot price the instruction.
    pub fn price(&self, instruction: Val) -> Option<u32> {
        let raw = self.raw().filter(|_| instruction.is_instruction())?;
        call!(ffi::uncast_price(raw, instruction.0, self.target.measure == Measure::Latency)).try_into().ok()
    }

    /// Tells the search which casts cost nothing, so that it proves less that [`Prices::is_dearer`] would refuse.
    pub fn mark_free(&self, Lifted { fragment, values }: &mut Lifted) {
        for id in fragment.dying().iter().filter(|_| self.target.measure == Measure::Size) {
            let cast = values[id.index()].filter(|_| fragment[id].is_cast() && !fragment[id].is_vector());
            fragment.values[id.index()].free = cast.and_then(|cast| self.price(cast)) == Some(0);
        }
    }

    /// Whether the target would rather have the instructions `old` than `new`.
    pub fn is_dearer(&self, new: &[Val], old: &[Val]) -> bool {
        let total = |instructions: &[Val]| instructions.iter().map(|&each| self.price(each)).sum::<Option<u32>>();
        // LLVM prices all divisions alike, but a wider one needs a longer constant or many more cycles.
        let widest = |instructions: &[Val]| {
            instructions
                .iter()
                .filter_map(|each| each.decode())
                .filter(|it| it.op.is_division())
                .map(|it| it.width)
                .max()
        };
        let costs_more = || total(new).is_none_or(|new| total(old).is_some_and(|old| new > old));
        !new.is_empty() && self.raw().is_some() && (widest(new) > widest(old) || costs_more())
    }
}

impl Drop for Prices<'_> {
    fn drop(&mut self) {
        if let Some(&raw) = self.raw.get() {
            call!(ffi::uncast_dispose_prices(raw));
        }
    }
}
