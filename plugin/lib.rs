//! `libuncast_plugin.so`

/// What `clang -fpass-plugin` and `opt -load-pass-plugin` call first.
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> uncast::plugin::Info {
    uncast::plugin::info()
}
