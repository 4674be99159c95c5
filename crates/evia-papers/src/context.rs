//! A running experiment's options and output folder: cached results, tables and figures.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use evia::config::Overrides;
use evia::data::{Entry, Output, write_file};
use evia::task::{self, TrainRequest, Trained, Watcher};
use evia::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Reproduce;
use super::chart::{Chart, Series};
use super::stopwatch::Stopwatch;

pub struct Context<'a> {
    pub watcher: &'a mut dyn Watcher,
    pub seed: u64,
    args: &'a Reproduce,
    /// The tables and figures so far, as Markdown.
    page: String,
    tables: Value,
}

impl<'a> Context<'a> {
    /// Refuses a folder that holds anything but parts of this same experiment.
    pub fn open(args: &'a Reproduce, seed: u64, watcher: &'a mut dyn Watcher) -> Result<Self> {
        let name = args.name.to_possible_value().expect("each has a name").get_name().to_owned();
        let ctx = Self { watcher, seed, args, page: format!("# {name}\n"), tables: json!({}) };
        if args.name.needs_data() {
            ctx.data()?;
        }
        let data = args.data.as_ref().and_then(|path| fs::canonicalize(path).ok());
        let plan =
            json!({"name": name, "data": data, "full": args.full, "steps": args.steps, "seed": seed}).to_string();
        let (parts, stamp) = (ctx.path("parts"), ctx.path("parts/experiment.json"));
        let is_empty =
            fs::read_dir(&args.out).map_or(true, |mut entries| entries.all(|it| it.is_ok_and(|it| it.path() == parts)));
        if fs::read_to_string(&stamp).map_or(!is_empty, |stored| stored != plan) {
            let problem = "it holds other files, or an experiment with other flags. Choose another folder".into();
            return Err(Error::File { path: args.out.clone(), problem });
        }
        fs::create_dir_all(&parts).map_err(Error::io("create the folder", &parts))?;
        write_file(&stamp, &plan)?;
        Ok(ctx)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.args.out.join(name)
    }

    pub fn data(&self) -> Result<&'a Path> {
        let problem = "this experiment needs --data, a folder that exists. `--help` says what goes in it";
        self.args.data.as_deref().filter(|path| path.exists()).ok_or_else(|| Error::Setting(problem.into()))
    }

    /// Picks `usual`, or with `--full` the value for the paper's scale.
    pub fn scale<T>(&self, usual: T, full: T) -> T {
        if self.args.full { full } else { usual }
    }

    /// Parses settings written as `key=value` or `preset:NAME`, with the experiment's seed and any `--steps`.
    pub fn overrides(&self, settings: &str) -> Result<Overrides> {
        let mut overrides = Overrides::default();
        for setting in settings.split_whitespace() {
            match setting.strip_prefix("preset:") {
                Some(name) => overrides.add_preset(name)?,
                None => overrides.assign(setting)?,
            }
        }
        overrides.insert("seed", self.seed as i64)?;
        self.args.steps.map_or(Ok(()), |steps| overrides.insert("steps", steps))?;
        Ok(overrides)
    }

    /// A part's result, from the cache or else from `work`. None if training diverges or `--only` excludes the part.
    pub fn part<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let (file, only) = (self.path(&format!("parts/{name}.json")), &self.args.only);
        let stored = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if stored.is_some() || !only.is_empty() && !only.iter().any(|start| name.starts_with(start)) {
            return Ok(stored);
        }
        self.watcher.note(&format!("part {name}"));
        let result = match work(self) {
            // Divergence is a finding too, and no reason to lose the other parts.
            Err(Error::Diverged { step, cause }) => {
                self.page += &format!("\n`{name}` diverged at step {step}: {cause}.\n");
                return Ok(None);
            }
            result => result?,
        };
        write_file(&file, json!(result).to_string())?;
        Ok(Some(result))
    }

    /// Trains a model in `runs/NAME`, or resumes it. Returns the model and the seconds that its steps took.
    pub fn train(&mut self, name: &str, data: &Path, mut overrides: Overrides) -> Result<(Trained, f64)> {
        // The papers evaluate a method as it was trained, and by how well it matches the prior that it was given.
        overrides.suggest("prior", "normal")?;
        overrides.suggest("widen_noise", false)?;
        overrides.suggest("patience", 0)?;
        let request = TrainRequest { data: data.to_owned(), overrides, ..TrainRequest::default() };
        let run = self.path(&format!("runs/{name}"));
        let mut stopwatch = Stopwatch::new(self.watcher, run.join("seconds.json"));
        Ok((task::resume(&request, &run, &mut stopwatch)?, stopwatch.stop()?))
    }

    /// Writes `NAME.csv`, and shows it on the page. `columns` are separated by commas.
    pub fn table(&mut self, name: &str, caption: &str, columns: &str, lines: Vec<Vec<String>>) -> Result<()> {
        let columns: Vec<String> = columns.split(", ").map(str::to_owned).collect();
        let entries = lines.iter().map(|line| line.iter().cloned().map(Entry::Text).collect());
        Output::new(&self.path(&format!("{name}.csv")), &["csv"])?.write_results(&columns, entries)?;
        self.page += &format!("\n{caption}\n\n| {} |\n{}|\n", columns.join(" | "), "|---".repeat(columns.len()));
        lines.iter().for_each(|line| self.page += &format!("| {} |\n", line.join(" | ")));
        let value = |cell: &String| cell.parse::<f64>().map_or(json!(cell), Value::from);
        let record = |line: &Vec<String>| Value::from_iter(columns.iter().cloned().zip(line.iter().map(value)));
        self.tables[name] = lines.iter().map(record).collect();
        Ok(())
    }

    /// Writes `NAME.svg`, unless there is nothing to draw.
    pub fn chart(&mut self, name: &str, title: &str, axes: [&str; 2], series: Vec<Series>) -> Result<()> {
        if series.iter().all(|(_, points)| points.is_empty()) {
            return Ok(());
        }
        Chart { title, axes, categories: &[], series }.write(&self.figure(&format!("{name}.svg"), title))
    }

    /// Adds a figure to the page, and returns the path to write it to.
    pub fn figure(&mut self, file: &str, caption: &str) -> PathBuf {
        self.page += &format!("\n![{caption}]({file})\n");
        self.path(file)
    }

    pub fn close(self) -> Result<(Value, String)> {
        write_file(&self.path("results.md"), &self.page)?;
        Ok((self.tables, self.page))
    }
}

/// A row for [`Context::table`]: some labels, then numbers with this many decimal places.
pub fn table_row(labels: &[&str], numbers: impl IntoIterator<Item = f64>, decimals: usize) -> Vec<String> {
    let numbers = numbers.into_iter().map(|it| format!("{it:.decimals$}"));
    labels.iter().map(|label| label.to_string()).chain(numbers).collect()
}
