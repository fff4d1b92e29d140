//! CMake takes `uncast-` for the prefix of a toolchain, and with LTO it accepts no archiver without that prefix.

fn main() -> std::process::ExitCode {
    uncast_wrappers::tool(uncast_wrappers::llvm!(), "llvm-ar")
}
