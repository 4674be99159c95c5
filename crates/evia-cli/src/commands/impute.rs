use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use evia::data::Data;
use evia::data::images::Mask;
use evia::data::table::{Fills, Table};
use evia::task::{self, Purpose, Watcher, read};
use evia::{Error, Result};
use serde_json::{Value, json};

use super::inpaint::Inpainting;
use crate::console::Console;
use crate::fitting::Fitting;
use crate::options::{Destination, Draws, Global};
use crate::wording;

#[derive(Args)]
pub struct Impute {
    /// A table: CSV or other text, xlsx, Parquet, Arrow, Stata, SPSS or an array, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    draws: Draws,
    /// Start --draws-out with the unfilled table as .imp 0, as R's mice::as.mids wants
    #[arg(long, requires = "draws")]
    with_original: bool,
    #[command(flatten)]
    fitting: Fitting,
}

impl Impute {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let began = Instant::now();
        let purpose = Purpose::Fill(self.draws.count().unwrap_or(0));
        let (saved, request) = (self.fitting.saved(purpose, console)?, self.fitting.request(&self.data, global)?);
        let seed = request.overrides.seed();
        let (mut outputs, report) = self.fitting.outputs(&[&self.data], self.to.force, global)?;
        let data = read(&self.data, &request.reading, saved.as_ref().map(|run| &run.fitted))?;
        task::introduce(&data, console);
        let mut facts = json!({"rows": data.count(), "notes": wording::notes(&data)});
        let model = |console: &mut Console, facts: &mut Value| match saved {
            Some(run) => Ok(Some(run)),
            None => self.fitting.train((&request, purpose), (&data, began), self.to.force, console, facts),
        };

        let is_wanted = self.fitting.save.is_some() || self.fitting.model.is_some() || report.is_some();
        let needs_model = task::needs_model(&data, self.draws.count().is_some(), is_wanted, console)?;
        match &data {
            Data::Table(table) => {
                let output = outputs.claim(&self.to.out, &table.formats())?;
                let stack = self.draws.output(&table.formats(), &mut outputs)?;
                table.check_output(&output, None)?;
                stack.iter().try_for_each(|(count, stack)| {
                    table.check_output(stack, Some(count + usize::from(self.with_original)))
                })?;
                let mut filled = 0;
                if !needs_model {
                    table.write(&output, &Fills::default())?;
                    if let Some((count, stack)) = stack {
                        table.write_stacked(
                            &stack,
                            std::iter::repeat_n(Fills::default(), count),
                            self.with_original,
                        )?;
                    }
                } else {
                    let Some(run) = model(console, &mut facts)? else { return Ok(()) };
                    let (fills, health) = task::impute(&run.fitted, table, seed, console)?;
                    table.write(&output, &fills)?;
                    filled = fills.0.into_iter().flatten().filter(|value| !value.is_nan()).count();
                    if let Some((count, stack)) = stack {
                        let mut tables = task::imputations(&run.fitted, table, count, seed, console)?;
                        table.write_stacked(&stack, &mut tables, self.with_original)?;
                        // The ranks that write nothing still have their rows to draw.
                        tables.for_each(drop);
                    }
                    (facts["sampler"], facts["rules"]) = (json!(health), json!(run.fitted.fields()?.describe_rules()));
                    self.fitting.write_report(report, run, (&self.data, &data), console)?;
                }
                console.note(&format!("filled {filled} cells into {}", self.to.out.display()));
                (facts["filled"], facts["unfilled"]) = (filled.into(), report_unfilled(table, console));
            }
            Data::Images(images) => {
                if self.with_original {
                    return Err(Error::Setting("images have no unfilled table. Leave out --with-original".into()));
                }
                let inpainting =
                    Inpainting::new(images, Mask::none(), &self.data, outputs, &self.to.out, &self.draws, None)?;
                let Some(run) = model(console, &mut facts)? else { return Ok(()) };
                facts["sampler"] = json!(inpainting.run(&run.fitted, seed, console)?);
                self.fitting.write_report(report, run, (&self.data, &data), console)?;
            }
        }
        console.result(facts, "");
        Ok(())
    }
}

/// Warns of the cells that stay missing. Returns the number of missing values in each column that is not modelled.
fn report_unfilled(table: &Table, console: &mut Console) -> Value {
    table.describe_unfilled().iter().for_each(|cells| console.announce("not filled", cells));
    table.unfilled().map(|column| (column.name.clone(), Value::from(column.gap_count()))).collect()
}
