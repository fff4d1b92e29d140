//! For CMake, like `uncast-llvm-ar`.

fn main() -> std::process::ExitCode {
    uncast_wrappers::tool(uncast_wrappers::llvm!(), "llvm-ranlib")
}
