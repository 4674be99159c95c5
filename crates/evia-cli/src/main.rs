//! The `evia` program.

fn main() -> std::process::ExitCode {
    evia_cli::run(std::env::args_os()).into()
}
