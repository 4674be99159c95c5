//! Imputation of a table's missing values, with posterior means or with posterior draws.

use crate::report::warn_of_chains;
use std::time::Instant;

use evia_data::table::{Fills, Table};
use evia_latent::config::SamplerName;
use evia_latent::posterior::{Health, HealthSummary};
use evia_latent::sampler::SamplerKind;
use evia_latent::{Config, Rows};

use super::TableRows;
use super::predictive::{CellPosterior, CellPredictive, chunk_size};
use crate::chains::{Keyed, posterior_key, report_health};
use crate::{Ensemble, Error, Fitted, Result, Watcher, in_shared_chunks};

/// The chains of fewer rows may look stuck by chance.
const MIN_ROWS_TO_JUDGE: usize = 5;

/// The cells of a table that are to be imputed or reconstructed.
struct Job<'a> {
    ensemble: Ensemble<'a>,
    data: TableRows<'a>,
    /// Whether every cell is wanted, and not only the gaps.
    whole: bool,
    /// The rows that have a wanted cell.
    rows: Vec<usize>,
    seed: u64,
}

impl<'a> Job<'a> {
    fn new(fitted: &'a Fitted, table: &'a Table, whole: bool, seed: u64) -> Result<Self> {
        let (data, ensemble) = (TableRows::new(fitted.fields()?, table)?, fitted.ensemble()?);
        let mut job = Self { ensemble, data, whole, rows: Vec::new(), seed };
        job.rows = (0..table.rows()).filter(|&row| job.wanted(row).next().is_some()).collect();
        Ok(job)
    }

    fn wanted(&self, row: usize) -> impl Iterator<Item = usize> {
        let is_wanted = move |&cell: &usize| self.data.is_gap(row, cell) || self.whole && self.data.has_column(cell);
        (0..self.data.cells.len()).filter(is_wanted)
    }

    /// Runs `work` on chunks of rows. It gives a value for each wanted pair of a row's index in the chunk and a cell.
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
            let wanted = |(index, &row)| self.wanted(row).map(move |cell| (index, cell));
            let cells: Vec<_> = rows.iter().enumerate().flat_map(wanted).collect();
            let (values, health) = work(rows, &cells);
            let located = cells.into_iter().zip(values).map(|((index, cell), value)| (rows[index], cell, value));
            (Vec::from_iter(located), health)
        };
        in_shared_chunks(&self.rows, chunk_size(self.ensemble, config), watcher, status, chunk, |(found, own)| {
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
        let config = self.ensemble.config;
        self.run(config, watcher, "filling", |rows, cells| {
            let empty = |&(index, cell): &(usize, usize)| CellPosterior::new(!self.data.is_gap(rows[index], cell));
            let (mut posteriors, mut health) = (Vec::from_iter(cells.iter().map(empty)), Health::default());
            for member in 0..self.ensemble.members.len() {
                let observed = self.data.batch(member, rows);
                let keys = Keyed::ByContent(posterior_key(self.seed).at(member)).keys(rows, &observed);
                let predictive = CellPredictive::new(self.ensemble, member, config, &observed, &keys);
                for (posterior, &(index, cell)) in posteriors.iter_mut().zip(cells) {
                    predictive.add_to(posterior, index, cell, self.data.field(cell));
                }
                health.merge(predictive.health);
            }
            (posteriors.iter().zip(cells).map(|(it, &(_, cell))| it.fill(self.data.field(cell))).collect(), health)
        })
    }

    /// One multiple imputation. It all comes from one member, so that imputations differ by parameter uncertainty too.
    fn draw(&self, number: usize) -> Fills {
        let (usual, member) = (self.ensemble.config, number % self.ensemble.members.len());
        let config = &usual.with(|config| {
            let own = &mut config.posterior;
            (own.chains, own.candidates, own.kept_steps) = (1, own.chains * own.candidates, 1);
            // A lone particle of such a sampler would only climb to the mode.
            if own.sampler.name.recipe().kind == SamplerKind::Coupled {
                own.sampler.name = SamplerName::Mala;
            }
        });
        let keyed = Keyed::ByNumber(posterior_key(self.seed).with("draw").at(number));
        let work = |rows: &[usize], cells: &[(usize, usize)]| {
            let observed = self.data.batch(member, rows);
            let keys = keyed.keys(rows, &observed);
            let predictive = CellPredictive::new(self.ensemble, member, config, &observed, &keys);
            let draw = |&(index, cell): &(usize, usize)| {
                let generator = &mut keys[index].with("noise").at(cell).generator();
                predictive.draws(index, cell, self.data.field(cell), generator)[0]
            };
            (cells.iter().map(draw).collect(), Health::default())
        };
        self.run(config, &mut (), "", work).0
    }
}

/// Each missing value's posterior mean, or the mode for a category, over the whole ensemble.
pub fn impute(fitted: &Fitted, table: &Table, seed: u64, watcher: &mut dyn Watcher) -> Result<(Fills, HealthSummary)> {
    let job = Job::new(fitted, table, false, seed)?;
    let (fills, health) = job.means(watcher);
    if job.rows.len() >= MIN_ROWS_TO_JUDGE {
        warn_of_chains(&fitted.config, health, watcher);
    }
    Ok((fills, health))
}

/// The posterior mean or mode of every cell of the modelled columns, known or not.
pub fn reconstruct_table(
    fitted: &Fitted,
    table: &Table,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Fills, HealthSummary)> {
    let (fills, health) = Job::new(fitted, table, true, seed)?.means(watcher);
    Ok((fills, report_health(health, &fitted.config, watcher)))
}

/// Refuses multiple imputation of a table whose only gaps are marked by a code that the user has not confirmed.
pub fn require_gaps_to_draw(table: &Table) -> Result<()> {
    let code = table.columns.iter().find_map(|column| column.codes.first()).filter(|_| table.gap_count() == 0);
    let problem =
        |code| format!("no gaps were found, so every draw would be a copy. If {code} marks them, add ⟨na {code}⟩");
    code.map_or(Ok(()), |code| Err(Error::Data(problem(code))))
}

/// `count` draws of all the missing values, for multiple imputation. Each is made when it is asked for.
pub fn imputations<'a>(
    fitted: &'a Fitted,
    table: &'a Table,
    count: usize,
    seed: u64,
    watcher: &'a mut dyn Watcher,
) -> Result<impl ExactSizeIterator<Item = Fills> + 'a> {
    require_gaps_to_draw(table)?;
    let job = Job::new(fitted, table, false, seed)?;
    Ok((0..count).map(move |number| {
        watcher.progress(number as f64 / count as f64, "drawing completed tables");
        job.draw(number)
    }))
}

/// The seconds for the means and this many draws, from timing a few rows.
pub fn seconds(fitted: &Fitted, table: &Table, draws: usize) -> Result<f64> {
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
