//! Gaps in tables, filled with the posterior's means or with draws from it.

use std::time::Instant;

use super::forecast::{Belief, Forecast, forecast_rows};
use super::infer::{Keyed, posterior_key};
use super::{Watcher, in_shared_chunks, needs};
use crate::Result;
use crate::config::{Config, SamplerName};
use crate::data::table::{Fills, Table, TableRows};
use crate::posterior::{Health, HealthSummary};
use crate::run::Fitted;
use crate::sampler::Nature;
use crate::train::Rows;

/// Some cells of a table, to be given values.
struct Job<'a> {
    fitted: &'a Fitted,
    data: TableRows<'a>,
    /// Whether every cell is wanted, and not only the gaps.
    whole: bool,
    /// Those with a cell that is wanted.
    rows: Vec<usize>,
    seed: u64,
}

impl<'a> Job<'a> {
    fn new(fitted: &'a Fitted, table: &'a Table, whole: bool, seed: u64) -> Result<Self> {
        let data = fitted.schema.fields().ok_or_else(|| needs("a table"))?.rows(table)?;
        let mut job = Self { fitted, data, whole, rows: Vec::new(), seed };
        job.rows = (0..table.rows()).filter(|&row| job.wanted(row).next().is_some()).collect();
        Ok(job)
    }

    fn wanted(&self, row: usize) -> impl Iterator<Item = usize> {
        let is_wanted =
            move |&cell: &usize| self.data.is_gap(row, cell) || self.whole && self.data.cells[cell].1.is_some();
        (0..self.data.cells.len()).filter(is_wanted)
    }

    /// The wanted cells of a chunk, each as its row's place in the chunk and its own in the row.
    fn cells(&self, rows: &[usize]) -> Vec<(usize, usize)> {
        rows.iter().enumerate().flat_map(|(place, &row)| self.wanted(row).map(move |cell| (place, cell))).collect()
    }

    /// `work` gives the values of a chunk's wanted cells.
    fn run(
        &self,
        config: &Config,
        watcher: &mut dyn Watcher,
        status: &str,
        work: impl Fn(&[usize], &[(usize, usize)]) -> (Vec<f64>, Health) + Sync,
    ) -> (Fills, HealthSummary) {
        let (table, mut health) = (self.data.table, Health::default());
        let mut fills = Fills(vec![Vec::new(); table.columns.len()]);
        let chunk = |rows: &[usize]| {
            let cells = self.cells(rows);
            let (values, health) = work(rows, &cells);
            (
                cells.into_iter().zip(values).map(|((place, cell), it)| (rows[place], cell, it)).collect::<Vec<_>>(),
                health,
            )
        };
        in_shared_chunks(&self.rows, forecast_rows(self.fitted, config), watcher, status, chunk, |(found, own)| {
            health.merge(own);
            for (row, cell, value) in found {
                let column = &mut fills.0[self.data.cells[cell].1.expect("a wanted cell has a column")];
                column.resize(table.rows(), f64::NAN);
                column[row] = value;
            }
        });
        (fills, health.summary())
    }

    fn means(&self, watcher: &mut dyn Watcher) -> (Fills, HealthSummary) {
        let config = &self.fitted.config;
        self.run(config, watcher, "filling", |rows, cells| {
            let belief = |&(place, cell): &(usize, usize)| Belief::new(!self.data.is_gap(rows[place], cell));
            let (mut beliefs, mut health) = (Vec::from_iter(cells.iter().map(belief)), Health::default());
            for refit in 0..self.fitted.models.len() {
                let observed = self.data.batch(refit, rows);
                let keys = Keyed::ByContent(posterior_key(self.seed).at(refit)).keys(rows, &observed);
                let forecast = Forecast::new(self.fitted, refit, config, &observed, &keys);
                for (belief, &(place, cell)) in beliefs.iter_mut().zip(cells) {
                    forecast.add_to(belief, place, cell, self.data.cells[cell].0);
                }
                health.merge(forecast.health);
            }
            (beliefs.iter().zip(cells).map(|(it, &(_, cell))| it.fill(self.data.cells[cell].0)).collect(), health)
        })
    }

    /// All of one completed table comes from one refit, so that tables differ by the uncertainty of the fit too.
    fn draw(&self, number: usize) -> Fills {
        let (usual, refit) = (&self.fitted.config, number % self.fitted.models.len());
        // A lone particle of such a sampler would only climb to the mode.
        let sampler = if usual.sampler.recipe().nature == Nature::Coupled { SamplerName::Mala } else { usual.sampler };
        let config =
            &Config { sampler, chains: 1, candidates: usual.chains * usual.candidates, kept_steps: 1, ..usual.clone() };
        let keyed = Keyed::ByNumber(posterior_key(self.seed).with("draw").at(number));
        let work = |rows: &[usize], cells: &[(usize, usize)]| {
            let observed = self.data.batch(refit, rows);
            let keys = keyed.keys(rows, &observed);
            let forecast = Forecast::new(self.fitted, refit, config, &observed, &keys);
            let draw = |&(place, cell): &(usize, usize)| {
                let generator = &mut keys[place].with("noise").at(cell).generator();
                forecast.draws(place, cell, self.data.cells[cell].0, generator)[0]
            };
            (cells.iter().map(draw).collect(), Health::default())
        };
        self.run(config, &mut (), "", work).0
    }
}

/// Each gap's posterior mean, or the mode for a category, over all refits.
pub fn impute(fitted: &Fitted, table: &Table, seed: u64, watcher: &mut dyn Watcher) -> Result<(Fills, HealthSummary)> {
    Ok(Job::new(fitted, table, false, seed)?.means(watcher))
}

/// The same for every cell of the modelled columns, known or not.
pub fn reconstruct_table(
    fitted: &Fitted,
    table: &Table,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Fills, HealthSummary)> {
    Ok(Job::new(fitted, table, true, seed)?.means(watcher))
}

/// `count` draws of all the gaps, for multiple imputation. Each is made when it is asked for.
pub fn imputations<'a>(
    fitted: &'a Fitted,
    table: &'a Table,
    count: usize,
    seed: u64,
    watcher: &'a mut dyn Watcher,
) -> Result<impl ExactSizeIterator<Item = Fills> + 'a> {
    let job = Job::new(fitted, table, false, seed)?;
    Ok((0..count).map(move |number| {
        watcher.progress(number as f64 / count as f64, "drawing completed tables");
        job.draw(number)
    }))
}

/// The seconds for the means and this many draws, from timing a few rows.
pub(super) fn seconds(fitted: &Fitted, table: &Table, draws: usize) -> Result<f64> {
    let mut job = Job::new(fitted, table, false, 0)?;
    let all = job.rows.len();
    job.rows.truncate(512);
    let start = Instant::now();
    job.means(&mut ());
    let means = start.elapsed().as_secs_f64();
    job.draw(0);
    let draw = start.elapsed().as_secs_f64() - means;
    Ok((means + draws as f64 * draw) * all as f64 / job.rows.len().max(1) as f64)
}
