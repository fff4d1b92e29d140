//! The pass plugin: what LLVM asks of it, and what `shim/pass.cpp` calls.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use crate::pass::host::{DebugLocation, Function, Host, Options, Remarks};

unsafe extern "C" {
    fn uncast_register(builder: *mut c_void);
    fn uncast_wants_remarks(function: *mut c_void) -> bool;
    fn uncast_remark(function: *mut c_void, location: *mut c_void, text: *const u8, size: usize);
    fn uncast_warn(function: *mut c_void, text: *const u8, size: usize);
    fn uncast_assign(string: *mut c_void, text: *const u8, size: usize);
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
    fn are_wanted(&self) -> bool {
        // SAFETY: the function lives as long as the pass runs on it.
        unsafe { uncast_wants_remarks(self.0) }
    }

    fn changed(&mut self, location: DebugLocation, text: &str) {
        // SAFETY: as above, and the location is null or of the function's context.
        unsafe { uncast_remark(self.0, location.as_ptr(), text.as_ptr(), text.len()) }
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
extern "C" fn uncast_host_dispose(_: Box<Host>) {}
