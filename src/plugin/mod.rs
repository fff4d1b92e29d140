//! The pass plugin: what LLVM asks of it, and what `shim` calls.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use crate::pass::host::{Block, Function, Host, Interest, Options, Remark, Remarks};
use crate::source::Place;

unsafe extern "C" {
    fn uncast_register(builder: *mut c_void);
    fn uncast_readers(function: *mut c_void, readers: &mut Readers);
    fn uncast_remark(function: *mut c_void, place: Option<Place>, is_passed: bool, texts: *const Text, count: usize);
    fn uncast_warn(function: *mut c_void, text: *const u8, size: usize);
    fn uncast_assign(string: *mut c_void, text: *const u8, size: usize);
}

/// Who reads the pass's remarks: the user, of either kind, or an optimization record.
#[derive(Default)]
#[repr(C)]
struct Readers {
    passed: bool,
    missed: bool,
    record: bool,
}

/// Bytes that the shim borrows.
#[repr(C)]
struct Text(*const u8, usize);

/// The named arguments that an optimization record holds beside the text.
fn arguments(remark: &Remark) -> Vec<(&'static str, String)> {
    let mut arguments = Vec::new();
    arguments.extend(remark.cause.map(|cause| ("Cause", cause.into())));
    arguments.extend(remark.shape.map(|shape| ("Shape", shape.into())));
    if let Some(estimate) = remark.estimate {
        arguments.push(("CyclesBefore", format!("{:.2}", estimate.before)));
        arguments.push(("CyclesAfter", format!("{:.2}", estimate.after)));
        arguments.extend(estimate.least_trips.map(|count| ("TripCount", count.to_string())));
    }
    let listings = ["Before", "After"].into_iter().zip(&remark.code).filter(|(_, lines)| !lines.is_empty());
    arguments.extend(listings.map(|(name, lines)| (name, lines.join("\n"))));
    arguments
}

/// `llvm::PassPluginLibraryInfo`. LLVM 22 added the last field, and calls that version 2 of the interface.
#[repr(C)]
pub struct Info {
    interface_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    #[cfg(not(first_interface))]
    before_code_generation: Option<unsafe extern "C" fn()>,
}

/// What a shared library returns from `llvmGetPassPluginInfo` to be the plugin.
pub fn info() -> Info {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    Info {
        interface_version: if cfg!(first_interface) { 1 } else { 2 },
        name: c"uncast".as_ptr(),
        version,
        register: uncast_register,
        #[cfg(not(first_interface))]
        before_code_generation: None,
    }
}

/// The function that the pass is running on.
struct Current(*mut c_void);

impl Remarks for Current {
    fn interest(&self) -> Option<Interest> {
        let mut readers = Readers::default();
        // SAFETY: the function lives as long as the pass runs on it.
        unsafe { uncast_readers(self.0, &mut readers) };
        let Readers { passed, missed, record } = readers;
        (passed || missed || record).then_some(Interest { misses: missed || record, code: record })
    }

    fn remark(&mut self, remark: &Remark) {
        let arguments = arguments(remark);
        let texts = [&*remark.text].into_iter().chain(arguments.iter().flat_map(|(name, value)| [*name, value]));
        let texts: Vec<Text> = texts.map(|text| Text(text.as_ptr(), text.len())).collect();
        // SAFETY: as above, and the place is of the function's context.
        unsafe { uncast_remark(self.0, remark.place, remark.is_passed, texts.as_ptr(), texts.len()) }
    }

    fn warn(&mut self, text: &str) {
        // SAFETY: as above.
        unsafe { uncast_warn(self.0, text.as_ptr(), text.len()) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn uncast_host(options: *const u8, size: usize, error: *mut c_void) -> Option<Box<Host>> {
    // SAFETY: `pass.cpp` passes a `StringRef` into text that is not null.
    let options = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(options, size) });
    // SAFETY: `error` is a `std::string` of the caller.
    let complain = |message: &String| unsafe { uncast_assign(error, message.as_ptr(), message.len()) };
    Options::parse(&options).inspect_err(complain).ok().map(|options| Box::new(Host::new(options)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn uncast_host_run(host: &mut Host, function: *mut c_void) -> bool {
    // SAFETY: the pass manager hands the pass a function with a body, for itself.
    host.run(unsafe { Function::from_raw(function) }, &mut Current(function))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn uncast_host_register_bytes(host: &mut Host, function: *mut c_void) -> u32 {
    // SAFETY: as above.
    host.register_bytes(unsafe { Function::from_raw(function) }).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn uncast_host_cycles(host: &mut Host, function: *mut c_void, block: Block) -> f64 {
    // SAFETY: as above, and the block is one of the function's.
    host.cycles(unsafe { Function::from_raw(function) }, block).unwrap_or(0.0)
}

#[unsafe(no_mangle)]
extern "C" fn uncast_host_dispose(_: Box<Host>) {}
