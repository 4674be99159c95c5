//! Grids of 2-D scatter plots and densities, as SVG.

use std::path::Path;

use evia::Result;
use plotters::prelude::*;

use super::chart::{COLOURS, DrawResult, Page, write_svg};

const PLOT_WIDTH: u32 = 270;
const LEGEND_HEIGHT: u32 = 28;

/// Points in one colour.
pub struct Marks {
    /// The index of the colour, and of the legend's entry.
    pub kind: usize,
    /// The x and y of each point in turn.
    pub points: Vec<f32>,
    /// Whether to join the points into a path, with a dot at its end.
    pub is_path: bool,
}

pub struct Subplot {
    pub title: String,
    /// A density on a grid, from the bottom row up, to shade behind the marks. It may be empty.
    pub shade: Vec<Vec<f64>>,
    pub marks: Vec<Marks>,
}

/// Plots on the same axes, with one legend.
pub struct Subplots<'a> {
    /// The plots, row by row.
    pub plots: Vec<Subplot>,
    pub columns: usize,
    /// How far each axis goes either side of zero. Points beyond are left out.
    pub limits: [f32; 2],
    /// The name of each kind of mark.
    pub legend: &'a [&'a str],
}

impl Subplots<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        let rows = self.plots.len().div_ceil(self.columns);
        let height = ((PLOT_WIDTH - 40) as f32 * self.limits[1] / self.limits[0]) as u32 + 62;
        let size = (PLOT_WIDTH * self.columns as u32, height * rows as u32 + LEGEND_HEIGHT);
        write_svg(path, size, |page| self.draw(page, rows))
    }

    fn draw(&self, page: &Page, rows: usize) -> DrawResult {
        let [x_limit, y_limit] = self.limits;
        let (legend, body) = page.split_vertically(LEGEND_HEIGHT);
        let mut left = 20;
        for (name, colour) in self.legend.iter().zip(COLOURS) {
            legend.draw(&Circle::new((left, 15), 5, colour.filled()))?;
            legend.draw(&Text::new(*name, (left + 10, 9), ("sans-serif", 15)))?;
            left += 40 + 7 * name.chars().count() as i32;
        }
        for (plot, area) in self.plots.iter().zip(body.split_evenly((rows, self.columns))) {
            let mut chart = ChartBuilder::on(&area)
                .caption(&plot.title, ("sans-serif", 15))
                .margin(6)
                .x_label_area_size(22)
                .y_label_area_size(28)
                .build_cartesian_2d(-x_limit..x_limit, -y_limit..y_limit)?;
            let peak = plot.shade.iter().flatten().copied().fold(0.0, f64::max);
            for (row, cells) in plot.shade.iter().enumerate() {
                let corner = |column: usize, row: usize| {
                    let fractions = [column as f32 / cells.len() as f32, row as f32 / plot.shade.len() as f32];
                    (x_limit * (2.0 * fractions[0] - 1.0), y_limit * (2.0 * fractions[1] - 1.0))
                };
                // The square root lets the tails show.
                let opacities = cells.iter().map(|it| (0.7 * (it / peak).sqrt() * 100.0).round() / 100.0).enumerate();
                chart.draw_series(opacities.filter(|(_, opacity)| *opacity > 0.02).map(|(column, opacity)| {
                    Rectangle::new([corner(column, row), corner(column + 1, row + 1)], BLACK.mix(opacity).filled())
                }))?;
            }
            let label = |it: &f32| it.to_string();
            let mut mesh = chart.configure_mesh();
            mesh.disable_mesh().x_labels(5).y_labels(5).x_label_formatter(&label).y_label_formatter(&label).draw()?;
            for Marks { kind, points, is_path } in &plot.marks {
                let points =
                    points.chunks(2).map(|it| (it[0], it[1])).filter(|(x, y)| x.abs() < x_limit && y.abs() < y_limit);
                let colour = COLOURS[kind % COLOURS.len()];
                if *is_path {
                    chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(1)))?;
                    chart.draw_series(points.clone().next_back().map(|it| Circle::new(it, 3, colour.filled())))?;
                } else {
                    chart.draw_series(points.map(|it| Circle::new(it, 1, colour.mix(0.7).filled())))?;
                }
            }
        }
        Ok(())
    }
}
