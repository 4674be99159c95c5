//! Which pixels a layer connects. A tap is one cell of the window. Taps on padding are left out, and cost nothing.

use crate::{Layer, Link};

/// Consecutive source pixels that reach one target pixel through consecutive taps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub source: usize,
    pub tap: usize,
    pub len: usize,
}

#[derive(Debug)]
pub(crate) struct Wiring {
    /// For each tap, the (input, output) pixels that it joins.
    pub by_tap: Vec<Vec<(usize, usize)>>,
    /// For each output pixel, the inputs that it sums.
    pub forward: Vec<Vec<Run>>,
    /// For each input pixel, the outputs whose gradients it sums.
    pub backward: Vec<Vec<Run>>,
}

impl Wiring {
    pub fn new(layer: &Layer) -> Self {
        let by_tap: Vec<_> = (0..layer.taps()).map(|tap| joined_by(layer, tap)).collect();
        let mut forward = vec![Vec::new(); layer.output_width() / layer.outputs];
        let mut backward = vec![Vec::new(); layer.input_width() / layer.inputs];
        for (tap, pairs) in by_tap.iter().enumerate() {
            for &(input, output) in pairs {
                extend(&mut forward[output], input, tap);
                extend(&mut backward[input], output, tap);
            }
        }
        Self { by_tap, forward, backward }
    }
}

fn joined_by(layer: &Layer, tap: usize) -> Vec<(usize, usize)> {
    let window = layer.window();
    let coarse = window.coarse();
    let offset = [tap / window.kernel[1], tap % window.kernel[1]];
    let along = |axis: usize| {
        (0..coarse[axis]).filter_map(move |position| {
            let fine = (position * window.stride[axis] + offset[axis]).checked_sub(window.padding[axis])?;
            (fine < window.fine[axis]).then_some((fine, position))
        })
    };
    along(0)
        .flat_map(|(fine_y, y)| along(1).map(move |(fine_x, x)| (fine_y * window.fine[1] + fine_x, y * coarse[1] + x)))
        .map(
            |(fine, coarse)| if matches!(layer.link, Link::ConvTranspose(_)) { (coarse, fine) } else { (fine, coarse) },
        )
        .collect()
}

fn extend(runs: &mut Vec<Run>, source: usize, tap: usize) {
    match runs.last_mut() {
        Some(run) if run.source + run.len == source && run.tap + run.len == tap => run.len += 1,
        _ => runs.push(Run { source, tap, len: 1 }),
    }
}
