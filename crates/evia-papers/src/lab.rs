//! An experiment's folder: its finished parts, its tables and its figures.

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

pub struct Lab<'a> {
    pub watcher: &'a mut dyn Watcher,
    pub seed: u64,
    asked: &'a Reproduce,
    /// The tables and figures so far, as Markdown.
    page: String,
    tables: Value,
}

impl<'a> Lab<'a> {
    /// Refuses a folder that holds anything but parts of this same experiment.
    pub fn open(asked: &'a Reproduce, seed: u64, watcher: &'a mut dyn Watcher) -> Result<Self> {
        let name = asked.name.to_possible_value().expect("each has a name").get_name().to_owned();
        let lab = Self { watcher, seed, asked, page: format!("# {name}\n"), tables: json!({}) };
        if asked.name.needs_data() {
            lab.data()?;
        }
        let data = asked.data.as_ref().and_then(|path| fs::canonicalize(path).ok());
        let plan =
            json!({"name": name, "data": data, "full": asked.full, "steps": asked.steps, "seed": seed}).to_string();
        let (parts, stamp) = (lab.path("parts"), lab.path("parts/experiment.json"));
        let is_empty = fs::read_dir(&asked.out)
            .map_or(true, |mut entries| entries.all(|it| it.is_ok_and(|it| it.path() == parts)));
        if fs::read_to_string(&stamp).map_or(!is_empty, |stored| stored != plan) {
            let problem = "it holds other files, or an experiment with other flags. Choose another folder".into();
            return Err(Error::File { path: asked.out.clone(), problem });
        }
        fs::create_dir_all(&parts).map_err(Error::io("create the folder", &parts))?;
        write_file(&stamp, &plan)?;
        Ok(lab)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.asked.out.join(name)
    }

    pub fn data(&self) -> Result<&'a Path> {
        let missing = || {
            Error::Setting("this experiment needs --data, a folder that exists. `--help` says what goes in it".into())
        };
        self.asked.data.as_deref().filter(|path| path.exists()).ok_or_else(missing)
    }

    /// The choice for the usual budget, or that for the paper's scale.
    pub fn scale<T>(&self, usual: T, full: T) -> T {
        if self.asked.full { full } else { usual }
    }

    /// Settings written as `key=value` or `preset:NAME`, with the experiment's seed and any `--steps`.
    pub fn overrides(&self, settings: &str) -> Result<Overrides> {
        let mut overrides = Overrides::default();
        for setting in settings.split_whitespace() {
            match setting.strip_prefix("preset:") {
                Some(name) => overrides.add_preset(name)?,
                None => overrides.assign(setting)?,
            }
        }
        overrides.insert("seed", self.seed as i64)?;
        self.asked.steps.map_or(Ok(()), |steps| overrides.insert("steps", steps))?;
        Ok(overrides)
    }

    /// A part's result, as stored or else as `work` gives it. There is none if the part diverges, or is not wanted.
    pub fn part<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let (file, only) = (self.path(&format!("parts/{name}.json")), &self.asked.only);
        let stored = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if stored.is_some() || !only.is_empty() && !only.iter().any(|start| name.starts_with(start)) {
            return Ok(stored);
        }
        self.watcher.note(&format!("part {name}"));
        let result = match work(self) {
            // That is a finding too, and no reason to lose the other parts.
            Err(Error::Diverged { step, cause }) => {
                self.page += &format!("\n`{name}` diverged at step {step}: {cause}.\n");
                return Ok(None);
            }
            result => result?,
        };
        write_file(&file, json!(result).to_string())?;
        Ok(Some(result))
    }

    /// Trains a model in `runs/NAME`, or carries on with it. Returns it with the seconds that its steps took.
    pub fn train(&mut self, name: &str, data: &Path, mut overrides: Overrides) -> Result<(Trained, f64)> {
        // The papers judge a method as it was trained, and by how well it meets the prior that it was given.
        overrides.suggest("prior", "normal")?;
        overrides.suggest("widen_noise", false)?;
        overrides.suggest("patience", 0)?;
        let (request, run) = (
            TrainRequest { data: data.to_owned(), overrides, ..TrainRequest::default() },
            self.path(&format!("runs/{name}")),
        );
        let mut stopwatch = Stopwatch::new(self.watcher, run.join("seconds.json"));
        Ok((task::resume(&request, &run, &mut stopwatch)?, stopwatch.stop()?))
    }

    /// Writes `NAME.csv`, and shows it on the page. `columns` are separated by commas.
    pub fn table(&mut self, name: &str, caption: &str, columns: &str, lines: Vec<Vec<String>>) -> Result<()> {
        let columns: Vec<String> = columns.split(", ").map(str::to_owned).collect();
        let entries = lines.iter().map(|line| line.iter().cloned().map(Entry::Text).collect());
        Output::new(&self.path(&format!("{name}.csv")), &["csv"], &[], false)?.write_results(&columns, entries)?;
        self.page += &format!("\n{caption}\n\n| {} |\n{}|\n", columns.join(" | "), "|---".repeat(columns.len()));
        lines.iter().for_each(|line| self.page += &format!("| {} |\n", line.join(" | ")));
        let record = |line: &Vec<String>| {
            columns
                .iter()
                .zip(line)
                .map(|(key, it)| (key.clone(), it.parse::<f64>().map_or(json!(it), Value::from)))
                .collect::<Value>()
        };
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

    /// The path of a figure, which the page shows.
    pub fn figure(&mut self, file: &str, caption: &str) -> PathBuf {
        self.page += &format!("\n![{caption}]({file})\n");
        self.path(file)
    }

    pub fn close(self) -> Result<(Value, String)> {
        write_file(&self.path("results.md"), &self.page)?;
        Ok((self.tables, self.page))
    }
}
