//! Stands in for clang++. Cargo cannot name a program `uncast-c++`, so the Makefile adds that name as a link.

fn main() -> std::process::ExitCode {
    uncast_wrappers::compiler(uncast_wrappers::llvm!(), "clang++")
}
