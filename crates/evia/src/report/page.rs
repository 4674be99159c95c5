//! The report: one HTML page with no script, which asks the network for nothing.

use evia_latent::Prior;
use evia_latent::train::History;
use minijinja::Value;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::describe_auc;
use super::figures::{curves, latent_space, marginal, percent};
use super::findings::{Finding, faults, sampler_findings};
use crate::run::Summary;
use crate::{Fitted, Watcher};

/// The report of a model. Users' text is escaped wherever it stands.
pub fn page(fitted: &Fitted, history: &History, summary: &Summary, watcher: &dyn Watcher) -> String {
    let config = &fitted.config;
    let columns = summary.table.iter().flat_map(|table| &table.columns);
    let gapped = columns.clone().filter(|column| !column.imputed.is_empty());
    let checks = summary.self_check.iter().map(|check| {
        let [error, baseline] = [check.error, check.baseline].map(|error| check.format_error(error));
        let interpolation = check.interpolation.map(|error| check.format_error(error)).unwrap_or_default();
        [check.column.clone(), error, baseline, percent(check.coverage), interpolation, check.hidden.to_string()]
    });
    let latents = summary.latents.iter().flat_map(|view| latent_space(view, config.model.network.latent));
    let reworded = |mut findings: Vec<Finding>| {
        findings.iter_mut().flat_map(|it| &mut it.remedy).for_each(|remedy| *remedy = watcher.reword(remedy));
        Serde(findings)
    };
    let context = context! {
        config => Serde(config),
        settings => config.to_toml(),
        weights => fitted.weight_count(),
        shape => Serde(fitted.pixels().ok().map(|pixels| pixels.shape())),
        is_inpainter => config.is_inpainter(),
        is_prior_fitted => fitted.ensemble().is_ok_and(|it| matches!(it.members[0].prior, Prior::Gaussian(_))),
        summary => Serde(summary),
        faults => reworded(faults(fitted, history, summary)),
        health => reworded(summary.health.iter().flat_map(|it| sampler_findings(config, it, summary.moves)).collect()),
        curves => Serde(curves(history)),
        latents => Serde(latents.collect::<Vec<_>>()),
        marginals => Serde(columns.clone().map(|it| marginal(it, &it.generated)).collect::<Vec<_>>()),
        imputed => Serde(gapped.map(|it| marginal(it, &it.imputed)).collect::<Vec<_>>()),
        rules => Serde(fitted.fields().map(|fields| fields.describe_rules()).unwrap_or_default()),
        auc => summary.sample_auc.map(describe_auc),
        imputes_by_chains => fitted.imputes_by_chains(),
        checks => Serde(checks.collect::<Vec<_>>()),
    };
    render(include_str!("page.html"), context)
}

/// Fills a `template`, which may use the shared macros.
pub(super) fn render(template: &str, context: Value) -> String {
    let context = context! { version => env!("CARGO_PKG_VERSION"), style => include_str!("page.css"), ..context };
    let source = [include_str!("macros.html"), template].concat();
    let mut templates = Environment::new();
    templates.add_filter("percent", percent);
    // The name's ending is what turns escaping on.
    templates.render_named_str("page.html", &source, context).expect("the template fits its context")
}
