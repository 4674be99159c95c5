//! Imputation of a table's missing values, with posterior means or with posterior draws.

use std::time::Instant;

use evia_data::table::{Enforcer, Fills, Table, list_first_few};
use evia_latent::Key;
use evia_latent::posterior::{Health, HealthSummary};
use evia_stats::conditional::Members;

use super::complete::{Completer, Sources};
use super::predictive::{Posteriors, chunk_size, one_draw};
use super::row::Row;
use super::{Residual, TableRows, variables};
use crate::chains::{Keyed, posterior_key, report_health};
use crate::report::warn_of_chains;
use crate::{Ensemble, Error, Fitted, Result, Watcher, in_shared_chunks};

/// The chains of fewer rows may look stuck by chance.
const MIN_ROWS_TO_JUDGE: usize = 5;

/// The rows of a table that are to be imputed or reconstructed.
pub(super) struct Job<'a> {
    ensemble: Ensemble<'a>,
    data: TableRows<'a>,
    rules: Enforcer<'a>,
    /// The rows that have a gap.
    pub rows: Vec<usize>,
    seed: u64,
}

impl<'a> Job<'a> {
    pub fn new(fitted: &'a Fitted, table: &'a Table, seed: u64) -> Result<Self> {
        let (data, ensemble) = (TableRows::new(fitted.fields()?, table)?, fitted.ensemble()?);
        let rows = (0..table.rows()).filter(|&row| data.has_gap(row)).collect();
        Ok(Self { ensemble, rules: Enforcer::new(data.fields), data, rows, seed })
    }

    /// Has `work` give values to the wanted cells of each chunk of rows.
    fn run(
        &self,
        watcher: &mut dyn Watcher,
        status: &str,
        work: impl Fn(&mut [Row]) -> Health + Sync,
    ) -> (Fills, HealthSummary) {
        let (table, mut health) = (self.data.table, Health::default());
        let mut fills = Fills(vec![Vec::new(); table.columns.len()]);
        let chunk = |numbers: &[usize]| {
            let mut rows = Vec::from_iter(numbers.iter().map(|&number| Row::of(&self.data, &self.rules, number)));
            let health = work(&mut rows);
            let located =
                rows.iter().flat_map(|row| row.wanted.iter().map(|&cell| (row.number, cell, row.values[cell])));
            (Vec::from_iter(located), health)
        };
        let size = chunk_size(self.ensemble, self.ensemble.config);
        in_shared_chunks(&self.rows, size, watcher, status, chunk, |(found, own)| {
            health.merge(own);
            for (row, cell, value) in found {
                let column = &mut fills.0[self.data.cells[cell].1.expect("a wanted cell has a column")];
                column.resize(table.rows(), f64::NAN);
                column[row] = value;
            }
        });
        (fills, health.summary())
    }

    /// Completes some rows with their best guesses, or with the multiple imputation that has this number.
    ///
    /// An imputation stands for one draw of the model's parameters, so that imputations differ by those too.
    pub fn complete(&self, rows: &mut [Row], draw: Option<usize>) -> Health {
        let (Self { ensemble, data, .. }, key) = (self, posterior_key(self.seed));
        let config = &draw.map_or_else(|| ensemble.config.clone(), |_| one_draw(ensemble.config));
        let draw_key = draw.map(|number| key.with("draw").at(number));
        let keyed = |member: usize| draw_key.map_or(Keyed::ByContent(key.at(member)), Keyed::ByNumber);
        draw.inspect(|number| rows.iter_mut().for_each(|row| row.members = 1 << (number % ensemble.members.len())));
        let job =
            Posteriors { ensemble: *ensemble, config, fields: data.fields, keyed: &keyed, draws: draw.iter().count() };
        let (posteriors, health) = if ensemble.needs_posterior() { job.run(rows) } else { Default::default() };

        let mut completer =
            Completer::new(data.fields, ensemble.residual, draw.map_or(Members::Among(0), Members::Draw));
        for (at, row) in rows.iter_mut().enumerate() {
            let generator = draw_key.map(|key: Key| key.with("cells").at(row.number).generator());
            let posteriors = posteriors.get(at).map_or(&[][..], Vec::as_slice);
            completer.complete(row, Sources { posteriors, generator, inspector: None });
            completer.blank(row, |cell| self.is_always_filled(cell));
        }
        health
    }

    pub fn row(&self, number: usize) -> Row {
        Row::of(&self.data, &self.rules, number)
    }

    fn is_always_filled(&self, cell: usize) -> bool {
        self.data.column(cell).is_some_and(|column| column.is_always_filled)
    }

    fn means(&self, watcher: &mut dyn Watcher) -> (Fills, HealthSummary) {
        self.run(watcher, "filling", |rows| self.complete(rows, None))
    }

    fn draw(&self, number: usize) -> Fills {
        self.run(&mut (), "", |rows| self.complete(rows, Some(number))).0
    }

    /// Warns of the gaps that stay empty, and of the rows that the model has to extrapolate to.
    fn warn(&self, watcher: &mut dyn Watcher) {
        let Self { data, rules, .. } = self;
        let (mut blanks, mut outside) = (vec![0; data.cells.len()], vec![0; data.cells.len()]);
        for row in self.rows.iter().map(|&number| self.row(number)) {
            let is_blank = |cell: &&usize| !rules.applies(&row.values, **cell) && !self.is_always_filled(**cell);
            row.wanted.iter().filter(is_blank).for_each(|&cell| blanks[cell] += 1);
            for (cell, &value) in row.values.iter().enumerate() {
                outside[cell] += usize::from(variables::is_outside(data.field(cell), value));
            }
        }
        let named = |counts: Vec<usize>| {
            Vec::from_iter(
                data.cells
                    .iter()
                    .zip(counts)
                    .filter(|(_, count)| *count > 0)
                    .map(|((field, _), count)| (&field.name, count)),
            )
        };
        let [blanks, outside] = [blanks, outside].map(named);
        if let Some((first, _)) = blanks.first() {
            watcher.warn(&format!(
                "{} cells of {} stay empty, since those columns do not apply to their rows. If the values exist and \
                 were never recorded, name each column as in ⟨fill {first}⟩",
                blanks.iter().map(|(_, count)| count).sum::<usize>(),
                list_first_few(blanks.iter().map(|(name, _)| name)),
            ));
        }
        if !outside.is_empty() && self.ensemble.residual.is_some() {
            watcher.warn(&format!(
                "some values of {} lie beyond those that the model learned from, so the gaps in their rows are \
                 extrapolated along straight lines. Check those rows",
                list_first_few(outside.iter().map(|(name, _)| name)),
            ));
        }
    }
}

impl Ensemble<'_> {
    /// Whether a table's imputations draw on the autoencoders' posterior at all.
    pub(crate) fn needs_posterior(&self) -> bool {
        self.residual.is_none_or(Residual::uses_posterior)
    }
}

/// Each missing value's posterior mean, or the mode for a category, over the whole ensemble.
///
/// Also returns the diagnostics of the chains, if any were run.
pub fn impute(
    fitted: &Fitted,
    table: &Table,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Fills, Option<HealthSummary>)> {
    let job = Job::new(fitted, table, seed)?;
    job.warn(watcher);
    let (fills, health) = job.means(watcher);
    let health = job.ensemble.needs_posterior().then_some(health);
    if let Some(health) = health.filter(|_| job.rows.len() >= MIN_ROWS_TO_JUDGE) {
        warn_of_chains(&fitted.config, health, watcher);
    }
    Ok((fills, health))
}

/// The posterior mean or mode of what the autoencoders decode each known cell to, with the gaps imputed.
pub fn reconstruct_table(
    fitted: &Fitted,
    table: &Table,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Fills, HealthSummary)> {
    let job = Job { rows: (0..table.rows()).collect(), ..Job::new(fitted, table, seed)? };
    let (data, keyed) = (&job.data, &|member: usize| Keyed::ByContent(posterior_key(seed).at(member)));
    let posteriors =
        Posteriors { ensemble: job.ensemble, config: &fitted.config, fields: data.fields, keyed, draws: 0 };
    let (fills, health) = job.run(watcher, "reconstructing", |rows| {
        let mut gapped = Vec::from_iter(rows.iter().filter(|row| !row.wanted.is_empty()).cloned());
        job.complete(&mut gapped, None);
        rows.iter_mut()
            .for_each(|row| row.wanted = (0..data.cells.len()).filter(|&cell| data.has_column(cell)).collect());
        let (found, health) = posteriors.run(rows);
        for (row, found) in rows.iter_mut().zip(found) {
            row.wanted.iter().zip(found).for_each(|(&cell, it)| row.values[cell] = it.fill(data.field(cell)));
        }
        // Every row is wanted, so a chunk's numbers run on.
        for Row { number, values, wanted, .. } in gapped {
            let at = number - rows[0].number;
            wanted.into_iter().for_each(|cell| rows[at].values[cell] = values[cell]);
        }
        health
    });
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
    let job = Job::new(fitted, table, seed)?;
    job.warn(watcher);
    Ok((0..count).map(move |number| {
        watcher.progress(number as f64 / count as f64, "drawing completed tables");
        job.draw(number)
    }))
}

/// The seconds for the means and this many draws, from timing a few rows.
pub fn seconds(fitted: &Fitted, table: &Table, draws: usize) -> Result<f64> {
    let mut job = Job::new(fitted, table, 0)?;
    let all = job.rows.len();
    job.rows.truncate(512);
    let start = Instant::now();
    job.means(&mut ());
    let means = start.elapsed().as_secs_f64();
    job.draw(0);
    let draw = start.elapsed().as_secs_f64() - means;
    Ok((means + draws as f64 * draw) * all as f64 / job.rows.len().max(1) as f64)
}
