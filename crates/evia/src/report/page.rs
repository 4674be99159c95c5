//! The report: one HTML page with no script, which asks the network for nothing.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::figures::{curves, latent_space, marginal, percent};
use super::findings::{faults, sampler_findings};
use crate::density::Prior;
use crate::run::{Fitted, Summary};
use crate::train::History;

/// The report of a model. Users' text is escaped wherever it stands.
pub fn page(fitted: &Fitted, history: &History, summary: &Summary) -> String {
    let config = &fitted.config;
    let columns = summary.table.iter().flat_map(|table| &table.columns);
    let checks = summary.self_check.iter().map(|check| {
        let [error, baseline] = [check.error, check.baseline].map(|error| check.spell(error));
        let interpolation = check.interpolation.map(|error| check.spell(error)).unwrap_or_default();
        [check.column.clone(), error, baseline, percent(check.coverage), interpolation, check.hidden.to_string()]
    });
    let context = context! {
        version => env!("CARGO_PKG_VERSION"),
        config => Serde(config),
        settings => config.to_toml(),
        weights => fitted.weight_count(),
        shape => Serde(fitted.schema.pixels().map(|pixels| pixels.shape())),
        is_inpainter => fitted.painter.is_some(),
        is_prior_fitted => fitted.models.first().is_some_and(|model| matches!(model.prior, Prior::Gaussian(_))),
        summary => Serde(summary),
        faults => Serde(faults(fitted, history, summary)),
        health => Serde(summary.health.iter().flat_map(|it| sampler_findings(config, it, summary.moves)).collect::<Vec<_>>()),
        curves => Serde(curves(history)),
        latents => Serde(summary.latents.iter().flat_map(|it| latent_space(it, config.latent)).collect::<Vec<_>>()),
        marginals => Serde(columns.map(marginal).collect::<Vec<_>>()),
        checks => Serde(checks.collect::<Vec<_>>()),
        style => include_str!("page.css"),
    };
    let mut templates = Environment::new();
    templates.add_filter("percent", percent);
    // The name's ending is what turns escaping on.
    templates.render_named_str("page.html", include_str!("page.html"), context).expect("the template fits its context")
}
