//! Figure 1: descent on an energy landscape with one wide basin and some narrow pits, deeper but with less mass.

use evia::Result;
use evia::inverse::Mixture;
use evia::posterior::{Gibbs, GibbsWeights};
use evia::sampler::{Mala, Sampler};
use evia::stats::Gaussian;
use evia_latent::{Key, LogDensity, Matrix, Noise, Prior, matrix, mean, mean_copies, repeat_rows, values};

use super::context::{Context, table_row};
use super::grid::{Grid, scatter};
use super::subplots::{Marks, Subplot, Subplots};

const GRID: Grid = Grid { limits: [3.0; 2], side: 0.1 };
const BASIN: [f32; 2] = [1.0, 1.0];
const PITS: [[f32; 2]; 4] = [[-1.2, 0.6], [-0.7, -0.3], [0.0, -0.9], [0.9, -1.2]];
const STARTS: usize = 200;
const PARTICLES: usize = 16;
const EPOCHS: usize = 100;
const STEPS: usize = 20;

fn landscape() -> Prior {
    let around = |centre: [f32; 2], sd| Gaussian::isotropic(centre.map(f64::from).into(), sd);
    let pits = PITS.map(|centre| (0.05, around(centre, 0.13)));
    Prior::Mixture(Mixture::of([&[(0.8, around(BASIN, 0.8))], &pits[..]].concat()))
}

/// Gradient descent on a WAE's single code from each start. Returns the codes after each epoch.
fn descend(landscape: &Prior, start: Matrix) -> Vec<Matrix> {
    let epoch = |z: &Matrix| Some((0..STEPS).fold(z.clone(), |z, _| landscape.evaluate(z.clone()).1 * 0.005 + z));
    std::iter::successors(Some(start), epoch).take(EPOCHS + 1).collect()
}

/// Runs EVIA's Langevin chains. Returns the anchors after each epoch, and the last particles.
fn diffuse(landscape: &Prior, start: Matrix, tether: f32, key: Key) -> (Vec<Matrix>, Matrix) {
    let (noise, step_size) = (&mut Noise::new([key], STARTS * PARTICLES), matrix(vec![1.0 / (100.0 + tether)], 1));
    let weights = GibbsWeights { tether: tether.into(), ..Default::default() };
    let (mut particles, mut anchors) = (repeat_rows(start.clone(), PARTICLES), vec![start]);
    for epoch in 0..EPOCHS {
        let anchor = repeat_rows(anchors[epoch].clone(), PARTICLES);
        let target = &Gibbs { likelihood: Some(landscape), prior: None, critic: None, anchor, weights };
        particles =
            (0..STEPS).fold(target.at(particles), |it, _| Mala.step(it, target, step_size.clone(), noise).0).position;
        anchors.push(mean_copies(particles.clone(), PARTICLES));
    }
    (anchors, particles)
}

pub fn run(ctx: &mut Context) -> Result<()> {
    let (landscape, key) = (&landscape(), Key::new(ctx.seed));
    let start = Noise::new([key.with("starts")], STARTS).uniform(2) * 2.0 - 2.8;
    let mut runs = vec![("WAE".to_owned(), (descend(landscape, start.clone()), None))];
    for tether in [0.1, 1.0, 10.0, 100.0] {
        let (anchors, particles) = diffuse(landscape, start.clone(), tether, key);
        runs.push((format!("EVIA at rho = {tether}"), (anchors, Some(particles))));
    }
    let line = |(name, (path, _)): &(String, (Vec<Matrix>, _))| {
        let within = |centre: [f32; 2], radius: f32| {
            let squares = (path[EPOCHS].clone() - matrix(centre.to_vec(), 2)).square().sum_dim(1);
            100.0 * mean(squares.lower_scalar(radius * radius).float())
        };
        let percentages = [within(BASIN, 1.2), PITS.iter().map(|&pit| within(pit, 0.3)).sum()];
        table_row(&[name], percentages.map(f64::from), 0)
    };
    let caption = format!("Where {STARTS} codes or anchors end, after {} gradients each", EPOCHS * STEPS);
    ctx.table("ends", &caption, "method, % in the basin, % in a pit", runs.iter().map(line).collect())?;

    let plot = |at: usize| {
        let (title, (path, particles)) = runs[at].clone();
        let steps: Vec<Vec<f32>> = path.into_iter().map(values).collect();
        let points = |start: usize| steps.iter().flat_map(|step| &step[2 * start..][..2]).copied().collect();
        let paths = (0..8).map(|start| Marks { kind: 1, points: points(start), is_path: true });
        let marks = particles.map(|it| scatter(0, it)).into_iter().chain(paths).collect();
        Subplot { title, shade: GRID.shade(landscape), marks }
    };
    let legend = &["particles", "paths of the anchor or the code"];
    Subplots { plots: vec![plot(2), plot(0)], columns: 2, limits: GRID.limits, legend }
        .write(&ctx.figure("landscape.svg", "Figure 1"))
}
