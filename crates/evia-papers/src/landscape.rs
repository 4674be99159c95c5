//! Figure 1: descent on a fixed landscape of one wide basin and some sharp pits, which are deeper but hold less mass.

use evia::Result;
use evia::inverse::Mixture;
use evia::posterior::{Gibbs, GibbsWeights};
use evia::sampler::{Mala, Sampler};
use evia::stats::Gaussian;
use evia_latent::{Key, LogDensity, Matrix, Noise, Prior, matrix, mean, mean_copies, repeat_rows, values};

use super::Lab;
use super::panels::{Marks, Panel, Panels};
use super::plane::{Plane, cloud};

const PLANE: Plane = Plane { reach: [3.0; 2], side: 0.1 };
const BASIN: [f32; 2] = [1.0, 1.0];
const PITS: [[f32; 2]; 4] = [[-1.2, 0.6], [-0.7, -0.3], [0.0, -0.9], [0.9, -1.2]];
const STARTS: usize = 200;
const PARTICLES: usize = 16;
const VISITS: usize = 100;
const STEPS: usize = 20;

fn landscape() -> Prior {
    let around = |centre: [f32; 2], sd| Gaussian::isotropic(centre.map(f64::from).into(), sd);
    let pits = PITS.map(|centre| (0.05, around(centre, 0.13)));
    Prior::Mixture(Mixture::of([&[(0.8, around(BASIN, 0.8))], &pits[..]].concat()))
}

/// A WAE's one code for each start, after each visit.
fn descend(landscape: &Prior, start: Matrix) -> Vec<Matrix> {
    let visit = |z: &Matrix| Some((0..STEPS).fold(z.clone(), |z, _| landscape.evaluate(z.clone()).1 * 0.005 + z));
    std::iter::successors(Some(start), visit).take(VISITS + 1).collect()
}

/// EVIA's anchors after each visit, and its last particles.
fn diffuse(landscape: &Prior, start: Matrix, tether: f32, key: Key) -> (Vec<Matrix>, Matrix) {
    let (noise, step_size) = (&mut Noise::new([key], STARTS * PARTICLES), matrix(vec![1.0 / (100.0 + tether)], 1));
    let weights = GibbsWeights { tether: tether.into(), ..Default::default() };
    let (mut particles, mut anchors) = (repeat_rows(start.clone(), PARTICLES), vec![start]);
    for visit in 0..VISITS {
        let anchor = repeat_rows(anchors[visit].clone(), PARTICLES);
        let target = &Gibbs { likelihood: Some(landscape), prior: None, critic: None, anchor, weights };
        particles =
            (0..STEPS).fold(target.at(particles), |it, _| Mala.step(it, target, step_size.clone(), noise).0).position;
        anchors.push(mean_copies(particles.clone(), PARTICLES));
    }
    (anchors, particles)
}

pub fn run(lab: &mut Lab) -> Result<()> {
    let (landscape, key) = (&landscape(), Key::new(lab.seed));
    let start = Noise::new([key.with("starts")], STARTS).uniform(2) * 2.0 - 2.8;
    let mut runs = vec![("WAE".to_owned(), (descend(landscape, start.clone()), None))];
    for tether in [0.1, 1.0, 10.0, 100.0] {
        let (anchors, particles) = diffuse(landscape, start.clone(), tether, key);
        runs.push((format!("EVIA at rho = {tether}"), (anchors, Some(particles))));
    }
    let line = |(name, (path, _)): &(String, (Vec<Matrix>, _))| {
        let within = |centre: [f32; 2], radius: f32| {
            let squares = (path[VISITS].clone() - matrix(centre.to_vec(), 2)).square().sum_dim(1);
            100.0 * mean(squares.lower_scalar(radius * radius).float())
        };
        let shares = [within(BASIN, 1.2), PITS.iter().map(|&pit| within(pit, 0.3)).sum()].map(|it| format!("{it:.0}"));
        [name.clone()].into_iter().chain(shares).collect()
    };
    let caption = format!("Where {STARTS} codes or anchors end, after {} gradients each", VISITS * STEPS);
    lab.table("ends", &caption, "method, % in the basin, % in a pit", runs.iter().map(line).collect())?;

    let panel = |at: usize| {
        let (title, (path, particles)) = runs[at].clone();
        let steps: Vec<Vec<f32>> = path.into_iter().map(values).collect();
        let points = |start: usize| steps.iter().flat_map(|step| &step[2 * start..][..2]).copied().collect();
        let paths = (0..8).map(|start| Marks { kind: 1, points: points(start), is_path: true });
        Panel {
            title,
            shade: PLANE.shade(landscape),
            marks: particles.map(|it| cloud(0, it)).into_iter().chain(paths).collect(),
        }
    };
    let legend = &["particles", "paths of the anchor or the code"];
    Panels { panels: vec![panel(2), panel(0)], columns: 2, reach: PLANE.reach, legend }
        .write(&lab.figure("landscape.svg", "Figure 1"))
}
