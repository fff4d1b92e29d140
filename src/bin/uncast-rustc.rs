//! Stands in for rustc, as the `RUSTC_WRAPPER` of cargo.

fn main() -> std::process::ExitCode {
    uncast_wrappers::rustc(uncast_wrappers::llvm!())
}
