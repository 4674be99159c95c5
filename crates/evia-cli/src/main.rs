//! The `evia` program.

/// The system's allocator hands a step's buffers back between steps, and faulting them in again can halve the speed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    evia_cli::run(std::env::args_os()).into()
}
