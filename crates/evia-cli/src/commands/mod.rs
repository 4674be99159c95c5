//! One file for each command.

mod bench;
mod compare;
mod completions;
mod encode;
mod impute;
mod info;
mod inpaint;
mod reconstruct;
mod regress;
mod report;
mod sample;
mod score;
mod solve;
mod train;

use clap::Subcommand;
use evia::data::{Array, Output};
use evia::run::Fitted;
use evia::{Error, Result, distributed};
use evia_papers::Reproduce;

use crate::console::Console;
use crate::options::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Train a model on a table or on images
    #[command(after_help = "Example: evia train images.npy --out run --minutes 3")]
    Train(train::Train),
    /// Impute the missing values in a table, once or many times
    #[command(after_help = "Example: evia impute survey.csv --out filled.csv --draws 20 --draws-out draws.csv")]
    Impute(impute::Impute),
    /// Inpaint the masked parts of images
    #[command(after_help = "Example: evia inpaint photos --model run --mask hole.png --out mended")]
    Inpaint(inpaint::Inpaint),
    /// Detect anomalies: give each row a log evidence (log marginal likelihood) and a p-value
    #[command(
        after_help = "Examples: evia score sales.csv --out scores.csv; evia score new.csv --model run --out scores.csv"
    )]
    Score(score::Score),
    /// Rank models by their log evidence on held-out rows
    #[command(after_help = "Example: evia compare small large --data test.csv")]
    Compare(compare::Compare),
    /// Predict one column of a table, with prediction intervals
    #[command(after_help = "Example: evia regress houses.csv --target price --predict new.csv --out prices.csv")]
    Regress(regress::Regress),
    /// Sample from the posterior of an inverse problem
    #[command(
        after_help = "Example: evia solve seen.npy --operator blur.npy --noise 0.1 --prior examples.npy --out z.npy"
    )]
    Solve(solve::Solve),
    /// Generate new data from a model
    #[command(after_help = "Example: evia sample --model run -n 64 --out samples.png")]
    Sample(sample::Sample),
    /// Write each row's posterior mean in the latent space, or samples from that posterior
    #[command(after_help = "Example: evia encode images.npy --model run --draws 10 --out latents.npy")]
    Encode(encode::Encode),
    /// Reconstruct data: write the posterior mean of the decoder's output
    #[command(after_help = "Example: evia reconstruct images.npy --model run --out rebuilt.npy")]
    Reconstruct(reconstruct::Reconstruct),
    /// Write an HTML report with a run's training curves, samples, latent space and sampler diagnostics
    #[command(after_help = "Examples: evia report --model run; evia report --model run --data new.csv --out new.html")]
    Report(report::Report),
    /// Show what a run holds, or how a file would be read
    #[command(after_help = "Examples: evia info --model run; evia info survey.csv")]
    Info(info::Info),
    /// Reproduce an experiment from the two papers that evia implements
    #[command(after_help = "Example: evia reproduce bounds-toy --out toy")]
    Reproduce(Reproduce),
    /// Time the Langevin gradient on this machine, or a training step on some data
    #[command(after_help = "Examples: evia bench --json; evia bench images.npy --method vae")]
    Bench(bench::Bench),
    /// Print a shell completion script
    #[command(after_help = "Example: evia completions bash > ~/.local/share/bash-completion/completions/evia")]
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let is_shared =
            matches!(self, Self::Train(_) | Self::Impute(_) | Self::Inpaint(_) | Self::Score(_) | Self::Encode(_));
        if distributed::size() > 1 && !is_shared {
            return Err(Error::Setting(
                "only train, impute, inpaint, score and encode share their work among ranks. Run this one alone".into(),
            ));
        }
        match self {
            Self::Train(command) => command.run(global, console),
            Self::Impute(command) => command.run(global, console),
            Self::Inpaint(command) => command.run(global, console),
            Self::Score(command) => command.run(global, console),
            Self::Compare(command) => command.run(global, console),
            Self::Regress(command) => command.run(global, console),
            Self::Solve(command) => command.run(global, console),
            Self::Reproduce(command) => {
                command.run(global.seed(), console).map(|(tables, page)| console.result(tables, &page))
            }
            Self::Sample(command) => command.run(global, console),
            Self::Encode(command) => command.run(global, console),
            Self::Reconstruct(command) => command.run(global, console),
            Self::Report(command) => command.run(global, console),
            Self::Completions(command) => command.run(console),
            Self::Info(command) => command.run(console),
            Self::Bench(command) => command.run(global, console),
        }
    }
}

const IMAGE_FORMATS: &[&str] = &["png", "npy", "npz"];

/// Writes images as an array, or as a PNG grid with this many `columns`.
fn write_images(output: &Output, array: &Array, fitted: &Fitted, columns: Option<usize>) -> Result<()> {
    match fitted.pixels().ok().filter(|_| output.format() == "png") {
        Some(pixels) => evia::report::write_grid(output.path(), array, &pixels.adapted_to(array)?, columns),
        None => output.write_array(array),
    }
}
