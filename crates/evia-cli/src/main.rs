//! The `evia` program.

/// The system allocator frees a step's buffers between steps, and page-faulting them in again can halve the speed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    evia_cli::run(std::env::args_os()).into()
}
