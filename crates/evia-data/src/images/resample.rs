//! Separable resampling, a row at a time. The `image` crate's has the same weights, but clips floats to 0 to 1.

#[derive(Clone, Copy)]
pub(super) enum Filter {
    /// No weight is negative, so a resized mask shows every pixel that a hole touches.
    Triangle,
    CatmullRom,
}

impl Filter {
    fn weight(self, distance: f32) -> f32 {
        match (self, distance.abs()) {
            (Self::Triangle, x @ ..1.0) => 1.0 - x,
            (Self::CatmullRom, x @ ..1.0) => (1.5 * x - 2.5) * x * x + 1.0,
            (Self::CatmullRom, x @ ..2.0) => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            _ => 0.0,
        }
    }

    /// For each place along an axis of the result, the places that it is made from, with their weights.
    fn taps(self, from: usize, to: usize) -> Vec<Vec<(usize, f32)>> {
        let ratio = from as f32 / to as f32;
        let stretch = ratio.max(1.0);
        let taps = |place: usize| {
            let centre = (place as f32 + 0.5) * ratio - 0.5;
            let first = ((centre - 2.0 * stretch) as usize).min(from - 1);
            let near = first..((centre + 2.0 * stretch) as usize + 2).min(from);
            // A weight of zero would still spread a NaN.
            let weights = near.map(|at| (at, self.weight((at as f32 - centre) / stretch))).filter(|it| it.1 != 0.0);
            let sum: f32 = weights.clone().map(|(_, weight)| weight).sum();
            weights.map(|(at, weight)| (at, weight / sum)).collect()
        };
        (0..to).map(taps).collect()
    }
}

/// The weights that take images of one size to another.
pub(super) struct Resampler {
    down: Vec<Vec<(usize, f32)>>,
    across: Vec<Vec<(usize, f32)>>,
    width: usize,
    channels: usize,
}

impl Resampler {
    /// Both sizes are a height and a width.
    pub fn new(from: [usize; 2], to: [usize; 2], channels: usize, filter: Filter) -> Self {
        Self { down: filter.taps(from[0], to[0]), across: filter.taps(from[1], to[1]), width: from[1], channels }
    }

    /// One row of the result. `source` gives a value of the original, by its row and its place in that row.
    pub fn row(&self, y: usize, source: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        let mut line = vec![0.0; self.width * self.channels];
        for &(row, weight) in &self.down[y] {
            line.iter_mut().enumerate().for_each(|(place, sum)| *sum += source(row, place) * weight);
        }
        let value = |taps: &[(usize, f32)], channel: usize| {
            let sum: f32 = taps.iter().map(|&(x, weight)| line[x * self.channels + channel] * weight).sum();
            // Rounded weights must not take white past 1.
            if (1.0..1.00001).contains(&sum) { 1.0 } else { sum }
        };
        self.across.iter().flat_map(|taps| (0..self.channels).map(move |channel| value(taps, channel))).collect()
    }
}
