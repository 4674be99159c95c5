//! Gives a row's missing cells their best guesses or a joint draw, within the table's rules.

use evia_data::table::{Enforcer, Field, Fields, Kind};
use evia_latent::Generator;
use evia_stats::ascending;
use evia_stats::conditional::{CellDistribution, Members, Opinion, Query};
use rand::RngExt;

use super::Residual;
use super::predictive::CellPosterior;
use super::row::Row;
use super::variables::{self, Variables};

/// The sweeps over a row's censored cells, each given the others, if it has several.
const CENSORED_SWEEPS: usize = 4;

/// Is shown a cell with the distribution of each of its variables in turn, before its value is chosen.
pub type Inspector<'a> = dyn FnMut(usize, &CellDistribution) + 'a;

/// What one row is completed with.
#[derive(Default)]
pub struct Sources<'a> {
    /// The autoencoders' posterior for each wanted cell. It may be empty if the residual gives it no weight.
    pub posteriors: &'a [CellPosterior],
    /// The randomness of a draw. Without it each cell gets its best guess.
    pub generator: Option<Generator>,
    pub inspector: Option<&'a mut Inspector<'a>>,
}

pub struct Completer<'a> {
    pub rules: Enforcer<'a>,
    variables: Variables<'a>,
    /// Cells get their values in the order of these.
    ranks: Vec<f64>,
    /// Without one, each cell takes its value from the posterior alone.
    residual: Option<(&'a Residual, Query<'a>)>,
    /// Whether the present row lies beyond those of training.
    is_outside: bool,
}

impl<'a> Completer<'a> {
    pub fn new(fields: &'a Fields, residual: Option<&'a Residual>, members: Members) -> Self {
        let residual = residual.map(|residual| (residual, residual.conditionals.query(members)));
        let (rules, variables) = (Enforcer::new(fields), Variables::new(fields));
        // What decides other cells goes first, and among those a category, whose guess is sure to be one of its values.
        let rank =
            |(cell, leverage): (usize, f64)| match (rules.is_key(cell), variables.fields[cell].kind.is_quantity()) {
                (true, false) => -2.0,
                (true, true) => -1.0,
                (false, _) => leverage,
            };
        Self {
            ranks: rules.leverages().into_iter().enumerate().map(rank).collect(),
            rules,
            variables,
            residual,
            is_outside: false,
        }
    }

    /// Has other `members` answer from now on.
    pub fn ask(&mut self, members: Members) {
        self.residual.iter_mut().for_each(|(residual, query)| *query = residual.conditionals.query(members));
    }

    /// Gives every wanted cell a value, even one that does not apply. Other unknown cells may get one too.
    pub fn complete(&mut self, row: &mut Row, mut sources: Sources) {
        self.is_outside =
            self.variables.fields.iter().zip(&row.values).any(|(field, &it)| variables::is_outside(field, it));
        self.rules.derive(&mut row.values);
        self.settle_intervals(row, &mut sources);
        self.condition(row);

        let mut order = row.wanted.clone();
        order.sort_by(|&a, &b| self.ranks[a].total_cmp(&self.ranks[b]));
        let (is_draw, mut free) = (sources.generator.is_some(), Vec::new());
        for (turn, &cell) in order.iter().enumerate() {
            if !row.values[cell].is_nan() {
                continue;
            }
            let interval = self.rules.interval(&mut row.values, cell);
            let (value, sd) = self.choose(row, cell, interval, &mut sources);
            row.values[cell] = value;
            free.push((cell, sd));
            // Guesses wait for all the parts of a total, so that no part has to make up for the others.
            let is_last_part = order.get(turn + 1).is_some_and(|&next| self.ranks[next] == 1.0);
            let may_derive = is_last_part || self.rules.binds(cell) && (is_draw || self.rules.is_key(cell));
            let derived = if may_derive { self.rules.derive(&mut row.values) } else { Vec::new() };
            free.extend(derived.iter().map(|&other| (other, 0.1 * self.field(other).span())));
            if is_draw {
                std::iter::once(cell).chain(derived).for_each(|cell| self.observe(row, cell));
            }
        }
        self.rules.reconcile(&mut row.values, free);
    }

    /// Empties the wanted cells that do not apply to their row, unless they are `kept`.
    pub fn blank(&self, row: &mut Row, kept: impl Fn(usize) -> bool) {
        let blanks =
            Vec::from_iter(row.wanted.iter().filter(|&&cell| !self.rules.applies(&row.values, cell) && !kept(cell)));
        blanks.into_iter().for_each(|&cell| row.values[cell] = f64::NAN);
    }

    fn field(&self, cell: usize) -> &'a Field {
        self.variables.fields[cell]
    }

    /// Gives values to the cells that are known to lie in an interval, by Gibbs sampling or by its mean-field form.
    fn settle_intervals(&mut self, row: &mut Row, sources: &mut Sources) {
        let can_choose = |cell: usize| self.residual.is_some() || row.place(cell).is_some();
        let open = Vec::from_iter(
            row.intervals.iter().copied().filter(|&(cell, _)| row.values[cell].is_nan() && can_choose(cell)),
        );
        let sweeps = if open.len() > 1 { CENSORED_SWEEPS } else { 1 };
        let sources = &mut Sources {
            posteriors: sources.posteriors,
            generator: sources.generator.as_mut().map(rand::SeedableRng::from_rng),
            inspector: None,
        };
        for &(cell, interval) in open.iter().cycle().take(sweeps * open.len()) {
            row.values[cell] = f64::NAN;
            self.condition(row);
            row.values[cell] = self.choose(row, cell, Some(interval), sources).0;
        }
        if !open.is_empty() {
            self.rules.derive(&mut row.values);
        }
    }

    fn condition(&mut self, row: &Row) {
        if let Some((_, query)) = &mut self.residual {
            query.condition(self.variables.encode(&row.values), self.is_outside);
        }
    }

    fn observe(&mut self, row: &Row, cell: usize) {
        let values = self.variables.of(cell).zip(variables::encode(self.field(cell), row.values[cell]));
        if let Some((_, query)) = self.residual.as_mut().filter(|_| self.rules.applies(&row.values, cell)) {
            values.for_each(|(variable, value)| query.observe(variable, value));
        }
    }

    /// A valid value for a missing cell, in any `interval`, and its standard deviation if arithmetic may move it.
    fn choose(&mut self, row: &mut Row, cell: usize, interval: Option<[f64; 2]>, sources: &mut Sources) -> (f64, f64) {
        let (field, own, rules) = (self.field(cell), self.variables.of(cell), &self.rules);
        let posterior = row.place(cell).and_then(|place| sources.posteriors.get(place));
        let Row { values, wanted, is_generated, .. } = row;
        let is_gap = |other: usize| !*is_generated && wanted.binary_search(&other).is_ok();
        let mut likelihood = |value: f64| rules.likelihood(values, cell, value, &is_gap);
        let [low, high] = if self.is_outside { field.range() } else { field.bounds };
        let ends = interval.map_or([low, high], |[least, most]| [low, high].map(|end| end.max(least).min(most)));
        let Some((residual, query)) = &mut self.residual else {
            let value = from_posterior(field, posterior.expect("nothing else can answer"), likelihood);
            return (
                if interval.is_some() && field.kind.is_quantity() { field.round_within(value, ends) } else { value },
                0.1 * field.span(),
            );
        };
        let mut level = || sources.generator.as_mut().map(|generator| generator.random::<f64>());

        if own.len() == 2 {
            let [cosine, sine] = [own.start, own.start + 1].map(|variable| {
                let distribution = query.predict(variable, None);
                sources.inspector.iter_mut().for_each(|see| see(cell, &distribution));
                let drawn = level().map(|level| distribution.quantile(level));
                drawn.inspect(|&value| query.observe(variable, value)).unwrap_or_else(|| distribution.estimate())
            });
            return (variables::angle(field, cosine, sine), 0.0);
        }

        let weight = residual.posterior_weights[cell];
        let expected = posterior.filter(|_| weight > 0.0).map(|posterior| posterior.means(field));
        let mut distribution = query.predict(own.start, expected.as_ref().map(|means| Opinion { weight, means }));
        if rules.binds(cell) {
            distribution.reweigh(|variable| likelihood(variables::decode(field, variable)));
        }
        interval.filter(|_| field.kind.is_quantity()).into_iter().for_each(|interval| distribution.truncate(interval));
        sources.inspector.iter_mut().for_each(|see| see(cell, &distribution));
        let valid = |variable: f64, is_mean: bool| match variables::decode(field, variable) {
            value
                if field.levels().is_some() && !(is_mean && field.kind.is_quantity())
                    || field.shared_codes.contains(&value) =>
            {
                value
            }
            value => field.round_within(value, ends),
        };
        let mut value = match level() {
            Some(level) => valid(distribution.quantile(level), false),
            None if field.kind == Kind::Ordinal => valid(distribution.quantile(0.5), false),
            None => valid(distribution.estimate(), true),
        };
        // A mean, or its rounding, can land on a value that a rule forbids.
        if field.kind.is_quantity() && rules.binds(cell) && likelihood(value) == 0.0 {
            let others = [0.5, 0.75, 0.25].map(|level| valid(distribution.quantile(level), false));
            value = others.into_iter().find(|&other| likelihood(other) > 0.0).unwrap_or(value);
        }
        (value, if rules.is_in_arithmetic(cell) { distribution.spread() } else { 0.0 })
    }
}

/// A posterior's own draw or best guess, or else the likeliest level that has any `likelihood`.
fn from_posterior(field: &Field, posterior: &CellPosterior, mut likelihood: impl FnMut(f64) -> f64) -> f64 {
    let own = posterior.draws.first().copied().unwrap_or_else(|| posterior.fill(field));
    if likelihood(own) > 0.0 {
        return own;
    }
    let mut levels = ascending(&posterior.levels).into_iter().rev().map(|level| field.decode(0, level as f32));
    levels.find(|&value| likelihood(value) > 0.0).unwrap_or(own)
}
