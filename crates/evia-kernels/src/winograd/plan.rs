//! Which layers gain by Winograd's method, and how one direction of such a layer falls into patches.
//!
//! A 3x3 window of stride 1 is one correlation. A 4x4 window of stride 2 is four with 2x2 taps, one for each parity of
//! the fine grid: they are summed on the way to the coarse grid, and each has its own targets on the way from it.

use super::scheme::SIDE;
use crate::wiring::{Run, Wiring};
use crate::{Layer, Link};

/// With fewer channels on either side, the transforms cost what the products save.
const MIN_CHANNELS: usize = 32;
/// The transformed weights take up to 6.25 times the room, and must be made again at each update.
const MAX_WEIGHTS: usize = 1 << 20;

/// Four by four targets, with the sources that they depend on. A place beyond its grid has no pixel.
#[derive(Debug)]
pub struct Patch {
    /// Which of the plan's `kernels` its first correlation uses.
    pub kernel: usize,
    /// A square of points for each correlation that is summed.
    pub sources: Vec<Vec<Option<usize>>>,
    pub targets: Vec<Option<usize>>,
}

#[derive(Debug)]
pub struct Plan {
    /// The products along an axis of a patch.
    pub points: usize,
    /// For each correlation, the layer's taps along each axis.
    pub kernels: Vec<[Vec<usize>; 2]>,
    pub patches: Vec<Patch>,
    /// For a patch with each `kernel`, the products at each point.
    pub runs: Vec<Vec<Vec<Run>>>,
}

/// One correlation along one axis: target `t * target_step + first_target` sums tap `taps[i]` times source
/// `(t + i) * source_step + first_source`.
#[derive(Clone)]
struct Line {
    taps: Vec<usize>,
    first_source: isize,
    first_target: isize,
}

impl Plan {
    /// The plans for going forward and back, if they are faster than the plain product.
    pub fn both(layer: &Layer, wiring: &Wiring) -> Option<[Self; 2]> {
        let window = layer.window();
        let points = match (window.kernel, window.stride, window.padding) {
            ([3, 3], [1, 1], [1, 1]) => 6,
            ([4, 4], [2, 2], [1, 1]) => 5,
            _ => return None,
        };
        if layer.inputs.min(layer.outputs) < MIN_CHANNELS || layer.kernel_len() > MAX_WEIGHTS {
            return None;
        }
        let to_coarse = matches!(layer.link, Link::Conv(_));
        let plans = [to_coarse, !to_coarse].map(|to_coarse| Self::new(layer, points, to_coarse));
        let plain: usize = wiring.by_tap.iter().map(Vec::len).sum();
        let products = |plan: &Self| plan.patches.len() * plan.patches[0].sources.len() * points * points;
        plans.iter().all(|plan| 3 * products(plan) <= 2 * plain).then_some(plans)
    }

    /// The plan for one direction: from the fine grid to the coarse one if `to_coarse`, and otherwise back.
    fn new(layer: &Layer, points: usize, to_coarse: bool) -> Self {
        let (window, line) = (layer.window(), |taps: &[usize], first_source, first_target| Line {
            taps: taps.to_vec(),
            first_source,
            first_target,
        });
        let lines = match (window.stride[0], to_coarse) {
            (1, true) => vec![line(&[0, 1, 2], -1, 0)],
            (1, false) => vec![line(&[2, 1, 0], -1, 0)],
            (_, true) => vec![line(&[0, 2], -1, 0), line(&[1, 3], 0, 0)],
            (_, false) => vec![line(&[3, 1], -1, 0), line(&[2, 0], 0, 1)],
        };
        let pairs: Vec<[&Line; 2]> = lines.iter().flat_map(|y| lines.iter().map(move |x| [y, x])).collect();
        let (fine, coarse) = ((window.fine, window.stride[0]), (window.coarse(), 1));
        let (source, target, summed) = if to_coarse { (fine, coarse, pairs.len()) } else { (coarse, fine, 1) };

        let mut patches = Vec::new();
        let [rows, columns] = target.0.map(|len| len.div_ceil(target.1 * SIDE));
        // One kernel serves all its patches while it is in cache.
        for (group, pairs) in pairs.chunks(summed).enumerate() {
            for corner in (0..rows * columns).map(|at| [at / columns * SIDE, at % columns * SIDE]) {
                let sources = pairs.iter().map(|pair| square(source, pair.map(|it| it.first_source), corner, points));
                let targets = square(target, pairs[0].map(|it| it.first_target), corner, SIDE);
                patches.push(Patch { kernel: group * summed, sources: sources.collect(), targets });
            }
        }
        let run = |kernel, point| vec![Run { source: point * summed, tap: point * pairs.len() + kernel, len: summed }];
        let runs = (0..pairs.len()).map(|kernel| (0..points * points).map(|point| run(kernel, point)).collect());
        let kernels = pairs.iter().map(|pair| pair.map(|it| it.taps.clone())).collect();
        Self { points, kernels, patches, runs: runs.collect() }
    }
}

/// The pixels of a square of places, which lie a `step` apart in the `grid`.
fn square((grid, step): ([usize; 2], usize), first: [isize; 2], corner: [usize; 2], side: usize) -> Vec<Option<usize>> {
    let along = |axis: usize, at: usize| {
        ((corner[axis] + at) * step).checked_add_signed(first[axis]).filter(|&it| it < grid[axis])
    };
    (0..side * side).map(|at| Some(along(0, at / side)? * grid[1] + along(1, at % side)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Activation, Window};

    #[test]
    fn only_wide_layers_on_grids_that_fill_their_patches_are_planned() {
        let is_planned = |side, kernel, stride, channels| {
            let window = Window { fine: [side; 2], kernel: [kernel; 2], stride: [stride; 2], padding: [1; 2] };
            let layer = Layer { link: Link::Conv(window), inputs: channels, outputs: 64, activation: Activation::Silu };
            Plan::both(&layer, &Wiring::new(&layer)).is_some()
        };
        assert!(is_planned(14, 4, 2, 32) && is_planned(7, 3, 1, 32));
        assert!(!is_planned(14, 4, 2, 16) && !is_planned(10, 4, 2, 32) && !is_planned(14, 5, 2, 32));
    }
}
