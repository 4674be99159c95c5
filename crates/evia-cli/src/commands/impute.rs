use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use evia::data::images::Mask;
use evia::data::table::{Fills, Table};
use evia::data::{self, Data, Output};
use evia::run::{Fitted, RunFolder};
use evia::task::{self, TrainRequest, Watcher};
use evia::{Error, Result, report};
use serde_json::{Value, json};

use super::inpaint::Painter;
use super::train::report_training;
use crate::console::Console;
use crate::options::{Destination, Draws, Global, Training, load};
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Impute {
    /// A table: CSV, TSV, text separated by blanks, xlsx, or an array in which NaN marks a gap
    data: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    draws: Draws,
    /// Fill with this run's model, and do not train. --set then changes its sampler
    #[arg(long, value_name = "RUN")]
    #[arg(conflicts_with_all = ["save", "method", "preset", "config", "steps", "minutes", "batch_size"])]
    model: Option<PathBuf>,
    /// Keep the model that is trained, as a run folder
    #[arg(long, value_name = "RUN")]
    save: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Impute {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let began = Instant::now();
        let saved = self.model.as_ref().map(|run| load(run, &self.training.set)).transpose()?;
        let (overrides, minutes) = (self.training.overrides(global)?, self.training.minutes);
        let request = TrainRequest { data: self.data.clone(), minutes, reading: self.reading.reading(), overrides };
        let data = data::read(&self.data, &request.reading, saved.as_ref().map(|fitted| &fitted.schema))?;
        console.note(&report::describe(&data));
        let mut facts = json!({"rows": data.count(), "notes": data.notes()});
        let model = |console: &mut Console, facts: &mut Value| match saved {
            Some(fitted) => fitted.schema.dataset(&data).map(drop).map(|()| Some(fitted)),
            None => self.train(&request, (&data, began), console, facts),
        };

        let inputs: Vec<&Path> =
            [Some(&self.data), self.model.as_ref()].into_iter().flatten().map(|it| &**it).collect();
        match &data {
            Data::Table(table) => {
                let output = Output::new(&self.to.out, &table.formats(), &inputs, self.to.force)?;
                let stack = self.draws.output(&table.formats(), &inputs, &self.to)?;
                table.check_output(&output, None)?;
                stack.iter().try_for_each(|(count, stack)| table.check_output(stack, Some(*count)))?;
                let gaps: usize =
                    table.columns.iter().filter(|it| it.kind.is_modelled()).map(|it| it.gap_count()).sum();
                if gaps == 0 && self.save.is_none() && self.model.is_none() {
                    console
                        .warn("warning", "no gaps were found to fill. If something else marks them, name it with --na");
                    table.write(&output, &Fills::default())?;
                    if let Some((count, stack)) = stack {
                        table.write_stacked(&stack, std::iter::repeat_n(Fills::default(), count))?;
                    }
                } else {
                    let Some(fitted) = model(console, &mut facts)? else { return Ok(()) };
                    let (fills, health) = task::impute(&fitted, table, global.seed(), console)?;
                    table.write(&output, &fills)?;
                    drop(fills);
                    if let Some((count, stack)) = stack {
                        table
                            .write_stacked(&stack, task::imputations(&fitted, table, count, global.seed(), console)?)?;
                    }
                    facts["sampler"] = json!(health);
                }
                console.note(&format!("filled {gaps} cells into {}", self.to.out.display()));
                (facts["filled"], facts["unfilled"]) = (gaps.into(), name_unfilled(table, console));
            }
            Data::Images(images) => {
                if images.array.find(f64::is_nan).is_none() {
                    return Err(Error::Data("no pixel is NaN. To fill the holes of a mask, use `evia inpaint`".into()));
                }
                let painter = Painter::new(images, Mask::none(), &inputs, &self.to, &self.draws, None)?;
                let Some(fitted) = model(console, &mut facts)? else { return Ok(()) };
                facts["sampler"] = json!(painter.run(&fitted, global.seed(), console)?);
            }
        }
        console.result(facts, "");
        Ok(())
    }

    /// There is no model if the user stopped it.
    fn train(
        &self,
        request: &TrainRequest,
        data: (&Data, Instant),
        console: &mut Console,
        facts: &mut Value,
    ) -> Result<Option<Fitted>> {
        let folder = self.save.as_ref().map(|run| RunFolder::for_new_run(run, self.to.force)).transpose()?;
        console.catch_interrupts(folder.is_some());
        let trained = task::train_to_fill(request, data, self.draws.count().unwrap_or(0), folder.as_ref(), console)?;
        console.catch_interrupts(false);
        facts
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.extend(report_training(&trained, self.save.as_deref(), console)));
        Ok((!console.was_stopped()).then_some(trained.fitted))
    }
}

/// Warns of the gaps in columns that are carried through, and returns their number by column.
fn name_unfilled(table: &Table, console: &mut Console) -> Value {
    let left: Vec<_> = table.columns.iter().filter(|it| !it.kind.is_modelled() && it.gap_count() > 0).collect();
    if !left.is_empty() {
        let each: Vec<_> = left.iter().map(|it| format!("{} in {:?} ({})", it.gap_count(), it.name, it.kind)).collect();
        console.warn("not filled", &each.join(", "));
    }
    left.iter().map(|column| (column.name.clone(), Value::from(column.gap_count()))).collect()
}
