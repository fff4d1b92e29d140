//! Stands in for clang.

fn main() -> std::process::ExitCode {
    uncast_wrappers::compiler(uncast_wrappers::llvm!(), "clang")
}
