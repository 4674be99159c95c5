//! Flags that several commands share.

use evia::task::{Outputs, Run};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, value_parser};
use evia::config::{MethodName, Overrides};
use evia::data::{Data, Output};
use evia::run::Fitted;
use evia::task::{TrainRequest, Watcher, read};
use evia::{Error, Result, device};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::console::Console;
use crate::reading::ReadingFlags;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
    /// The GPU code path, run on Burn's own CPU back end. It is the reference in tests.
    #[value(hide = true)]
    Burn,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// The random seed [default: 0]
    #[arg(long, global = true, value_parser = value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// The number of threads. Results do not depend on it [default: all cores]
    #[arg(long, global = true, value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where to compute
    #[arg(long, global = true, default_value = "cpu")]
    device: Device,
    /// Hide progress and notes, but not warnings or errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0) as u64
    }

    /// The outputs of a job, which may replace anything if it has `force`.
    pub fn outputs(&self, force: bool) -> Outputs {
        if self.json { Outputs::new(force).without_stdout() } else { Outputs::new(force) }
    }

    pub fn choose_device(&self) -> Result<()> {
        match self.device {
            Device::Cpu => Ok(()),
            Device::Gpu => device::choose(device::gpu()?),
            Device::Burn => device::choose(device::Device::flex()),
        }
    }

    pub fn thread_pool(&self) -> Result<ThreadPool> {
        let builder = ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).stack_size(8 << 20);
        builder.build().map_err(|error| Error::Setting(format!("cannot start the threads: {error}. Lower --threads")))
    }
}

/// Each overrides those before it: --preset, --config, --set, then the other flags.
#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct Training {
    #[arg(long, help = method_help())]
    method: Option<String>,
    /// A named group of settings: inpainter, paper-mnist, paper-celeba, paper-cifar, paper-faces or paper-year
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Settings from a TOML file, such as another run's config.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Change one setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The number of training steps. Training may stop early
    #[arg(long, value_name = "N", conflicts_with = "minutes")]
    steps: Option<u32>,
    /// A time budget for the whole command, converted once into a number of steps
    #[arg(long, value_name = "M", value_parser = minutes)]
    pub minutes: Option<f64>,
    /// The number of rows in each training step
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
}

fn method_help() -> String {
    format!("How to train: {} [default: evia, or iwae for a regression]", MethodName::names().join(", "))
}

fn minutes(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|&minutes| minutes > 0.0 && minutes <= 1e6).ok_or("give a number above 0, up to a million")
}

impl Training {
    pub fn request(&self, data: PathBuf, reading: &ReadingFlags, global: &Global) -> Result<TrainRequest> {
        Ok(TrainRequest { data, minutes: self.minutes, reading: reading.reading(), overrides: self.overrides(global)? })
    }

    pub fn overrides(&self, global: &Global) -> Result<Overrides> {
        let mut overrides = Overrides::default();
        if let Some(name) = &self.preset {
            overrides.add_preset(name)?;
        }
        if let Some(path) = &self.config {
            let text = std::fs::read_to_string(path).map_err(Error::io("read", path))?;
            overrides.add_toml(&text).map_err(|error| Error::Setting(format!("{}: {error}", path.display())))?;
        }
        self.set.iter().try_for_each(|assignment| overrides.assign(assignment))?;
        if let Some(method) = &self.method {
            overrides.insert("method", method.to_lowercase())?;
        }
        for (key, number) in [("steps", self.steps), ("batch_size", self.batch_size)] {
            number.map_or(Ok(()), |number| overrides.insert(key, i64::from(number)))?;
        }
        global.seed.map_or(Ok(()), |seed| overrides.insert("seed", seed))?;
        Ok(overrides)
    }
}

#[derive(Args)]
pub struct Inference {
    /// The trained model: a run folder, or its model.safetensors
    #[arg(long, value_name = "RUN")]
    pub model: PathBuf,
    /// Change a setting of the sampler or its target, such as burn_in=200; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Inference {
    /// The outputs of a job that uses the model on this `data`.
    pub fn outputs(&self, data: &Path, force: bool, global: &Global) -> Outputs {
        global.outputs(force).reading([data]).using(Some(&self.model))
    }

    /// Loads the model, and reads the data as that model expects it.
    pub fn load(&self, data: &Path, console: &mut Console) -> Result<(Fitted, Data)> {
        let fitted = load(&self.model, &self.set)?.fitted;
        let data = read(data, &self.reading.reading(), Some(&fitted))?;
        data.notes().iter().for_each(|note| console.warn(note));
        Ok((fitted, data))
    }
}

/// Loads a model, with these `key=value` changes to its sampler.
pub fn load(run: &Path, changes: &[String]) -> Result<Run> {
    let mut overrides = Overrides::default();
    changes.iter().try_for_each(|assignment| overrides.assign(assignment))?;
    let mut run = Run::load(run)?;
    run.override_sampler(&overrides).map(|()| run)
}

#[derive(Args)]
pub struct Destination {
    /// The file to write. Its extension chooses the format, and - is standard output
    #[arg(long, short, value_name = "FILE")]
    pub out: PathBuf,
    /// Allow overwriting an input, training data, a run, a read-only file or a picture of your own
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Draws {
    /// Also sample this many imputations from the posterior (multiple imputation)
    #[arg(long, value_name = "K", requires = "draws_out")]
    draws: Option<NonZeroU16>,
    /// The file for --draws: tables in long format with .imp and .id columns, as in mice, or images as [N, K, ...]
    #[arg(long, value_name = "FILE", requires = "draws")]
    draws_out: Option<PathBuf>,
}

impl Draws {
    pub fn count(&self) -> Option<usize> {
        self.draws.map(|draws| draws.get().into())
    }

    /// The number of draws and their output file, if any are wanted.
    pub fn output(&self, formats: &[&str], outputs: &mut Outputs) -> Result<Option<(usize, Output)>> {
        let wanted = self.count().zip(self.draws_out.as_ref());
        wanted.map(|(count, path)| Ok((count, outputs.claim(path, formats)?))).transpose()
    }
}
