//! The `uncast` command.

fn main() -> std::process::ExitCode {
    uncast::cli::main()
}
