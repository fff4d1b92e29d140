//! C and C++: clang and lld load the plugin themselves.

mod ccache;
pub mod compiler;
pub mod flags;
pub mod linker;
