//! Planar flows (section K.4 of the bounds paper).

use burn::tensor::Tensor;
use burn::tensor::activation::softplus;

use crate::{Matrix, matrix};

/// Layers z + u tanh(w.z + b), with parameters for each row of data.
#[derive(Debug)]
pub struct Planar {
    /// `[rows, layers, latents]`, after the constraint.
    u: Tensor<3>,
    w: Tensor<3>,
    /// `[rows, layers, 1]`.
    b: Tensor<3>,
}

impl Planar {
    /// Layers from `u` and `w` as `[rows, layers, latents]` and `b` as `[rows, layers, 1]`.
    ///
    /// `u` is moved along `w` until w.u is above -1, which makes each layer invertible. The paper leaves that out.
    pub fn new(u: Tensor<3>, w: Tensor<3>, b: Tensor<3>) -> Self {
        let w_dot_u = (u.clone() * w.clone()).sum_dim(2);
        let shortfall = softplus(w_dot_u.clone(), 1.0) - 1.0 - w_dot_u;
        Self { u: u + w.clone() * (shortfall / (w.clone().square().sum_dim(2) + 1e-9)), w, b }
    }

    /// Layers from a network's outputs. Zeros give the identity, with each layer's `w` along the next axis.
    pub(super) fn amortised(outputs: Matrix, layers: usize) -> Self {
        let [rows, width] = outputs.dims();
        let latent = width / layers / 2;
        let outputs = outputs.reshape([rows, layers, 2 * latent + 1]) * (0.5 / (latent as f32).sqrt());
        let axes = (0..layers * latent).map(|at| f32::from(at / latent % latent == at % latent));
        let axes = matrix(axes.collect(), latent).unsqueeze::<3>();
        let u = outputs.clone().narrow(2, 0, latent) + axes.clone() * 1f32.exp_m1().ln();
        Self::new(u, outputs.clone().narrow(2, latent, latent) + axes, outputs.narrow(2, 2 * latent, 1))
    }

    /// Transforms equally many successive points for each row. Returns them, and the log Jacobian determinants.
    pub fn apply(&self, points: Matrix) -> (Matrix, Matrix) {
        let ([rows, layers, latent], count) = (self.w.dims(), points.dims()[0]);
        let (mut z, mut hiddens) = (points.reshape([rows, count / rows, latent]), Vec::new());
        for layer in 0..layers {
            let [u, w, b] = [&self.u, &self.w, &self.b].map(|all| all.clone().narrow(1, layer, 1));
            let hidden = ((z.clone() * w).sum_dim(2) + b).tanh();
            z = z + hidden.clone() * u;
            hiddens.push(hidden);
        }
        let w_dot_u = (self.u.clone() * self.w.clone()).sum_dim(2).reshape([rows, 1, layers]);
        let determinants = (-Tensor::cat(hiddens, 2).square() + 1.0) * w_dot_u + 1.0;
        (z.reshape([count, latent]), determinants.clamp_min(1e-7).log().sum_dim(2).reshape([count, 1]))
    }
}
