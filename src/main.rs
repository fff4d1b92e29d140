//! The `uncast` command.

/// The search, LLVM and Z3 all make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    uncast::cli::main()
}
