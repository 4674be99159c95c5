//! One file for each command.

mod bench;
mod encode;
mod info;
mod reconstruct;
mod sample;
mod train;

use clap::Subcommand;
use evia::Result;
use evia::data::{Array, Output, Schema};

use crate::console::Console;
use crate::options::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model
    #[command(after_help = "Example: evia train images.npy --out run --minutes 3")]
    Train(train::Train),
    /// Draw new data from a model
    #[command(after_help = "Example: evia sample --model run -n 64 --out samples.png")]
    Sample(sample::Sample),
    /// Write each row's posterior mean in the latent space, or draws from it
    #[command(after_help = "Example: evia encode images.npy --model run --draws 10 --out latents.npy")]
    Encode(encode::Encode),
    /// Write the posterior mean of the decoded data
    #[command(after_help = "Example: evia reconstruct images.npy --model run --out rebuilt.npy")]
    Reconstruct(reconstruct::Reconstruct),
    /// Show what a run holds, or how a file would be read
    #[command(after_help = "Examples: evia info --model run; evia info images.npy")]
    Info(info::Info),
    /// Time the Langevin gradient on this machine
    #[command(after_help = "Example: evia bench --json")]
    Bench,
}

impl Command {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        match self {
            Self::Train(command) => command.run(global, console),
            Self::Sample(command) => command.run(global, console),
            Self::Encode(command) => command.run(global, console),
            Self::Reconstruct(command) => command.run(global, console),
            Self::Info(command) => command.run(console),
            Self::Bench => {
                bench::run(console);
                Ok(())
            }
        }
    }
}

/// The extensions under which data of a schema can be written.
fn formats(schema: &Schema) -> &'static [&'static str] {
    match schema {
        Schema::Images(_) => &["png", "npy", "npz"],
        Schema::Table(_) => &["csv", "npy", "npz"],
    }
}

fn write_data(output: &Output, array: &Array, schema: &Schema) -> Result<()> {
    match schema {
        Schema::Images(pixels) if output.format() == "png" => {
            evia::report::write_grid(output.path(), array, &pixels.for_array(array)?, None)
        }
        _ => output.write_array(array),
    }
}
