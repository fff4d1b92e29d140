//! A module that the command owns, with its context.

use std::ffi::{CStr, CString};
use std::iter::successors;
use std::sync::Once;

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};

use super::ffi::{self, call};
use super::ir::{Function, Val};

/// The major version of the LLVM that uncast was built against.
pub const LLVM_VERSION: u32 = match u32::from_str_radix(env!("UNCAST_LLVM_VERSION"), 10) {
    Ok(major) => major,
    Err(_) => panic!("build.rs gives a number"),
};

pub struct Module {
    context: LLVMContextRef,
    raw: LLVMModuleRef,
    link: ffi::LinkData,
    /// What the reader had to say of a module that it accepted.
    pub warning: Option<String>,
}

/// Switches off the check of debug information inside the reader, which aborts on invalid IR, and makes
/// LLVM's other fatal errors end the process as bad input.
fn configure() {
    extern "C" fn fatal(reason: *const std::ffi::c_char) {
        eprintln!("error: LLVM cannot go on with this input: {}", call!(CStr::from_ptr(reason)).to_string_lossy());
        exit_at_once(2);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let options = [c"uncast", c"-disable-auto-upgrade-debug-info"].map(CStr::as_ptr);
        call!(llvm_sys::support::LLVMParseCommandLineOptions(2, options.as_ptr(), c"".as_ptr()));
        call!(llvm_sys::error_handling::LLVMInstallFatalErrorHandler(Some(fatal)));
    });
}

fn triple(module: LLVMModuleRef) -> String {
    call!(CStr::from_ptr(LLVMGetTarget(module))).to_string_lossy().into()
}

impl Function {
    /// Of the module that holds it.
    pub fn triple(self) -> String {
        triple(call!(LLVMGetGlobalParent(self.0.0)))
    }
}

impl Module {
    /// Reads text or bitcode, and verifies it. Errors call it `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Module, String> {
        configure();
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let (_, producer) =
            ffi::collect(|append, name| call!(ffi::uncast_producer(bytes.as_ptr(), bytes.len(), append, name)));
        let producer = String::from_utf8_lossy(&producer);
        let major = producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        if major.is_some_and(|major| major > LLVM_VERSION) {
            let version = &producer["LLVM".len()..];
            return Err(format!(
                "{name}: this bitcode is from LLVM {version}, and uncast reads LLVM {LLVM_VERSION} and older"
            ));
        }
        let (context, label) = (call!(LLVMContextCreate()), CString::new(name).unwrap_or_default());
        let parse = |append, message| {
            call!(ffi::uncast_parse(context, bytes.as_ptr(), bytes.len(), label.as_ptr(), append, message))
        };
        let (raw, message) = ffi::collect(parse);
        let message = (!message.is_empty()).then(|| String::from_utf8_lossy(&message).trim_end().to_string());
        let mut module = Module { context, raw, link: ffi::LinkData::default(), warning: message.clone() };
        if raw.is_null() {
            return Err(message.unwrap_or_default());
        }
        call!(ffi::uncast_link_data(bytes.as_ptr(), bytes.len(), &mut module.link));
        Ok(module)
    }

    /// The functions that have a body. They must not outlive the module.
    pub fn functions(&self) -> Vec<Function> {
        let all = successors(Val::new(call!(LLVMGetFirstFunction(self.raw))), |last| {
            Val::new(call!(LLVMGetNextFunction(last.0)))
        });
        all.filter(|function| call!(LLVMIsDeclaration(function.0)) == 0).map(Function).collect()
    }

    /// Empty if the module names no target.
    pub fn triple(&self) -> String {
        triple(self.raw)
    }

    pub fn layout(&self) -> String {
        call!(CStr::from_ptr(LLVMGetDataLayoutStr(self.raw))).to_string_lossy().into()
    }

    /// Bitcode has a summary and a hash for link-time optimization if the input had them.
    pub fn to_bytes(&self, bitcode: bool) -> Vec<u8> {
        ffi::collect(|append, bytes| call!(ffi::uncast_write(self.raw, bitcode, &self.link, append, bytes))).1
    }
}

/// The context owns its modules.
impl Drop for Module {
    fn drop(&mut self) {
        call!(LLVMContextDispose(self.context));
    }
}

/// Ends the process without the destructors of LLVM and Z3, which other threads may be using.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
