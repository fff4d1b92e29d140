//! `uncast-plugin`: the plugin once more, because `cargo install` installs nothing but programs. To cargo this is one,
//! and `build.rs` has it linked as a shared library.
#![no_main]

#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> uncast::plugin::Info {
    uncast::plugin::info()
}

/// The file is on the path, so people will run it. With the name of its loader, a shared library can be run.
#[cfg(all(target_env = "gnu", target_arch = "x86_64"))]
#[unsafe(link_section = ".interp")]
#[used]
static LOADER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";
#[cfg(all(target_env = "gnu", target_arch = "aarch64"))]
#[unsafe(link_section = ".interp")]
#[used]
static LOADER: [u8; 27] = *b"/lib/ld-linux-aarch64.so.1\0";

/// Where it then starts. No runtime has been set up, so this only makes system calls.
#[unsafe(no_mangle)]
extern "C" fn uncast_plugin_start() -> ! {
    const MESSAGE: &str =
        "uncast-plugin is a library for LLVM to load. Build with CC=uncast-cc, or see `uncast flags --help`.\n";
    // SAFETY: the pointer and the length are those of `MESSAGE`.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(2)
    }
}
