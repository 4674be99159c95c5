//! Table SM 2 of the bounds paper: Bayesian neural network regression on the standard splits.

use std::path::Path;

use evia::config::Overrides;
use evia::data::table::{Kind, Table};
use evia::data::{self, Array, Data, Reading};
use evia::stats::mean_and_error;
use evia::task::{self, NewRows, RegressionPlan};
use evia::{Error, Result};
use rayon::prelude::*;

use super::Context;
use super::chart::Chart;

/// Each set's published RMSE and log likelihood.
const PUBLISHED: [(&str, [f64; 2]); 10] = [
    ("boston", [2.85, -2.46]),
    ("concrete", [5.17, -3.05]),
    ("energy", [0.95, -1.66]),
    ("kin8nm", [0.08, 1.14]),
    ("naval", [0.00, 4.11]),
    ("power", [4.03, -2.82]),
    ("protein", [4.50, -2.90]),
    ("wine", [0.62, -0.94]),
    ("yacht", [0.95, -2.69]),
    ("year", [8.81, -3.62]),
];

pub fn run(ctx: &mut Context) -> Result<()> {
    let folder = ctx.data()?;
    let sets: Vec<_> = PUBLISHED.into_iter().filter(|(name, _)| folder.join(name).is_dir()).collect();
    if sets.is_empty() {
        return Err(Error::File { path: folder.into(), problem: "it has no set, such as boston/data.csv".into() });
    }
    let (mut lines, mut series) = (Vec::new(), Vec::new());
    for (method, label) in [("iwae", "IWVI"), ("glbo", "GLBO")] {
        let mut gains = Vec::new();
        for (place, &(name, [paper_rmse, paper_density])) in sets.iter().enumerate() {
            let size =
                if ["protein", "year"].contains(&name) { "preset:paper-year" } else { "hidden=50 batch_size=100" };
            let overrides = ctx.overrides(&format!("{size} method={method} {}", ctx.scale("", "steps=200000")))?;
            let splits = ctx.part(&format!("{name}-{method}"), |_| measure(&folder.join(name), &overrides))?;
            let Some(splits) = splits else { continue };
            let summary = |metric: usize| mean_and_error(&Vec::from_iter(splits.iter().map(|split| split[metric])));
            let [[rmse, rmse_se], [density, density_se], [coverage, _]] = [0, 1, 2].map(summary);
            let rounded = |value: f64| (100.0 * value).round() / 100.0;
            let holds =
                rounded(rmse - 2.0 * rmse_se) <= paper_rmse && rounded(density + 2.0 * density_se) >= paper_density;
            let numbers = [rmse, rmse_se, paper_rmse, density, density_se, paper_density, coverage];
            let cells = numbers.iter().zip([3, 3, 2, 3, 3, 2, 3]).map(|(it, decimals)| format!("{it:.decimals$}"));
            let verdict = if holds { "yes" } else { "no" };
            lines.push(Vec::from_iter([name.into(), label.into()].into_iter().chain(cells).chain([verdict.into()])));
            gains.push((place as f64, density - paper_density));
        }
        series.push((label.to_owned(), gains));
    }
    lines.sort_by(|a, b| a[0].cmp(&b[0]));
    let caption = "Means over the splits. \
                   A set matches if both figures reach the paper's within two standard errors, at two decimals.";
    let columns =
        "set, bound, rmse, rmse stderr, paper rmse, log likelihood, stderr, paper log likelihood, 90% held, matches";
    ctx.table("table-sm2", caption, columns, lines)?;
    let title = "Test log likelihood less the paper's";
    let categories = &Vec::from_iter(sets.iter().map(|(name, _)| *name));
    Chart { title, axes: ["set", "nats"], categories, series }.write(&ctx.figure("gain.svg", title))
}

/// The RMSE, log likelihood and interval coverage on each split. The last column is the target.
fn measure(folder: &Path, overrides: &Overrides) -> Result<Vec<[f64; 3]>> {
    let (file, list) = (folder.join("data.csv"), folder.join("test_rows.txt"));
    let text = std::fs::read_to_string(&list).map_err(Error::io("read", &list))?;
    let table_of = |data: Data| match data {
        Data::Table(table) => Ok(table),
        Data::Images(_) => Err(Error::File { path: file.clone(), problem: "it is not a table".into() }),
    };
    // As in the paper, every column is a plain number.
    let width = table_of(data::read(&file, &Reading::default(), None)?)?.columns.len();
    let reading =
        &Reading { kinds: (1..=width).map(|it| (it.to_string(), Kind::Real)).collect(), ..Reading::default() };
    let whole = table_of(data::read(&file, reading, None)?)?;
    let some = |rows: Vec<usize>| -> Result<Table> {
        let values: Vec<f64> =
            rows.iter().flat_map(|&row| whole.columns.iter().map(move |it| it.values[row])).collect();
        table_of(Data::from_array(Array { shape: vec![rows.len(), width], values: values.into() }, reading, None)?)
    };
    let split = |line: &str| {
        let mut is_test = vec![false; whole.rows()];
        for word in line.split_whitespace() {
            let problem =
                || Error::File { path: list.clone(), problem: format!("`{word}` is not a row's number from 0") };
            *word.parse().ok().and_then(|row: usize| is_test.get_mut(row)).ok_or_else(problem)? = true;
        }
        let (test, training) = (0..whole.rows()).partition(|&row| is_test[row]);
        let regressor =
            RegressionPlan::new(&some(training)?, reading, &width.to_string())?.fit(overrides, None, &mut ())?;
        let predictions = task::predict(&regressor, &NewRows { table: some(test)?, has_target: true }, 0, &mut ())?;
        Ok(task::accuracy(&predictions).map_or([f64::NAN; 3], |it| [it.rmse, it.log_density, it.coverage]))
    };
    text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().into_par_iter().map(split).collect()
}
