//! Flags that several commands share.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, value_parser};
use evia::config::{MethodName, Overrides};
use evia::data::{Data, Output};
use evia::run::Fitted;
use evia::task::{Watcher, read};
use evia::{Error, Result, device};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::console::Console;
use crate::reading::ReadingFlags;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
    /// All that a GPU would do, on Burn's own CPU back end. It is the reference in tests.
    #[value(hide = true)]
    Burn,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// The root of all randomness [default: 0]
    #[arg(long, global = true, value_parser = value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// Threads to use. Results do not depend on it [default: all cores]
    #[arg(long, global = true, value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where to compute
    #[arg(long, global = true, default_value = "cpu")]
    device: Device,
    /// Show no progress or notes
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

/// From the weakest to the strongest: the preset, the file, --set, then the other flags.
#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct Training {
    #[arg(long, help = method_help())]
    method: Option<String>,
    /// inpainter, or published settings: paper-mnist, paper-celeba, paper-cifar, paper-faces or paper-year
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Settings from a TOML file, such as another run's config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Change one setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The length of the whole schedule
    #[arg(long, value_name = "N", conflicts_with = "minutes")]
    steps: Option<u32>,
    /// The time for the whole command, turned once into a number of steps
    #[arg(long, value_name = "M", value_parser = minutes)]
    pub minutes: Option<f64>,
    /// The rows in each step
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
        let numbers = [
            ("steps", self.steps.map(i64::from)),
            ("batch_size", self.batch_size.map(i64::from)),
            ("seed", global.seed),
        ];
        for (key, number) in numbers {
            number.map_or(Ok(()), |number| overrides.insert(key, number))?;
        }
        Ok(overrides)
    }
}

#[derive(Args)]
pub struct Inference {
    /// A run folder, or its model.safetensors
    #[arg(long, value_name = "RUN")]
    pub model: PathBuf,
    /// Change a setting of the sampler or its target, such as burn_in=200; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Inference {
    /// The model, and the data as it reads it.
    pub fn load(&self, data: &Path, console: &mut Console) -> Result<(Fitted, Data)> {
        let fitted = load(&self.model, &self.set)?;
        let data = read(data, &self.reading.reading(), Some(&fitted))?;

        data.notes().iter().for_each(|note| console.caution(note));
        Ok((fitted, data))
    }
}

/// A model, with these `key=value` changes to its sampler.
pub fn load(run: &Path, changes: &[String]) -> Result<Fitted> {
    let mut overrides = Overrides::default();
    changes.iter().try_for_each(|assignment| overrides.assign(assignment))?;
    let mut fitted = Fitted::load(run)?;
    fitted.config = overrides.apply_at_inference(&fitted.config)?;
    Ok(fitted)
}

#[derive(Args)]
pub struct Destination {
    /// The file to write. Its extension chooses the format
    #[arg(long, short, value_name = "FILE")]
    pub out: PathBuf,
    /// Allow replacing an input
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Draws {
    /// Also draw this many completions from the posterior
    #[arg(long, value_name = "K", requires = "draws_out")]
    draws: Option<NonZeroU16>,
    /// Where to write them: tables stacked behind the columns .imp and .id, or images as [N, K, ...]
    #[arg(long, value_name = "FILE", requires = "draws")]
    draws_out: Option<PathBuf>,
}

impl Draws {
    pub fn count(&self) -> Option<usize> {
        self.draws.map(|draws| draws.get().into())
    }

    /// Their number and their place, if any are wanted.
    pub fn output(&self, formats: &[&str], inputs: &[&Path], main: &Destination) -> Result<Option<(usize, Output)>> {
        let Some((count, path)) = self.count().zip(self.draws_out.as_ref()) else { return Ok(None) };
        let output = Output::new(path, formats, inputs, main.force)?;
        output.require_apart(std::iter::once(&*main.out))?;
        Ok(Some((count, output)))
    }
}
