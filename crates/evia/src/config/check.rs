//! Ranges, and the combinations that make no sense.

use super::{BoundName, Config, EncoderKind, MethodName, NetworkName, PhiName, PriorName, SamplerName};
use crate::{Error, Result};

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(message())) }
}

impl Config {
    /// Refuses a sampler that does not suit the latents.
    pub fn check_sampler(&self, are_binary: bool) -> Result<()> {
        require(self.sampler.is_binary() == are_binary, || match are_binary {
            true => "the latents are binary. Set `sampler` to gibbs or concrete".into(),
            false => "that `sampler` is for `evia solve --prior binary`. Set it to mala or hmc".into(),
        })
    }

    fn check_inpainter(&self) -> Result<()> {
        if self.network != NetworkName::Unet {
            return require(self.sampler_steps > 0, || "`sampler_steps` is 0, but must be at least 1".into());
        }
        require(matches!(self.method, MethodName::Evia | MethodName::Aae | MethodName::WaeGan), || {
            "the inpainter's methods are evia, aae and wae-gan. Choose one with --method".into()
        })?;
        let fixed = [
            ("sampler", self.sampler == SamplerName::Langevin),
            ("spectral_norm", self.spectral_norm),
            ("channels", !self.channels.is_empty()),
            ("batch_norm", !self.batch_norm),
            ("critic_steps", self.critic_steps <= 1),
            ("refits", self.refits == 1),
        ];
        fixed.into_iter().try_for_each(|(key, holds)| {
            require(holds, || format!("the inpainter cannot work with this `{key}`. Leave it out. It only fills holes"))
        })
    }

    /// Refuses settings that cannot work, before any work is done.
    pub fn check(&self) -> Result<()> {
        macro_rules! within {
            ($range:expr, $words:literal: $($key:ident),+) => {$(
                require($range.contains(&self.$key), || {
                    format!("`{}` is {}, but must be {}", stringify!($key), self.$key, $words)
                })?;
            )+};
        }
        within!((0..=i64::MAX as u64), "below 2^63": seed);
        within!((1..=1_000_000_000), "from 1 to a billion": steps, checkpoint_every);
        within!((1..=65_536), "from 1 to 65,536": batch_size);
        within!((1..=1024), "from 1 to 1,024": latent, particles, chains, bound_draws, prior_components, candidates, leapfrog_steps);
        within!((1..=64), "from 1 to 64": refits, components, flow_layers, residual_blocks, noise_channels, latent_channels);
        within!((1..=100_000), "from 1 to 100,000": kept_steps, sinkhorn_steps);
        within!((0..=100_000), "at most 100,000": sampler_steps, burn_in, critic_steps, patience, annealing_steps, generation_steps);
        within!((2..=64), "from 2 to 64, since one group is IWAE": groups);
        within!((16..=65_536), "from 16 to 65,536": evidence_draws);
        within!((1.0..=1e12), "from 1 to 1e12": bound_temperature);
        within!((1e-6..=1.0), "above 0 and at most 1": smoothing);
        within!((-1e12..=1e12), "from -1e12 to 1e12": lower);
        within!((0.0..=0.999_999), "at least 0 and below 1": average_decay);
        within!((0.0..=0.5), "from 0 to 0.5": validation);
        within!((0.0..=1.0), "from 0 to 1": warmup, averaging, thinning, leak);
        within!((1e-12..=1e12), "positive, from 1e-12 to 1e12":
            learning_rate, temperature, step_size, start_noise, prior_sd, lipschitz, least_noise, warp_pace, widening,
            hole_weight, relaxation, sinkhorn_blur);
        within!((0.0..=1e12), "from 0 to 1e12":
            hybrid_weight, prior_radius, weight_decay, gradient_clip, autoencoder_weight, adversarial_pace,
            critic_weight, prior_weight, cost_weight, tether, penalty_weight, divergence_weight);
        for (key, widths) in
            [("channels", &self.channels), ("hidden", &self.hidden), ("critic_hidden", &self.critic_hidden)]
        {
            require(widths.len() <= 32 && widths.iter().all(|width| (1..=16_384).contains(width)), || {
                format!("`{key}` must list at most 32 widths, each from 1 to 16,384")
            })?;
        }
        require(self.betas.iter().all(|beta| (0.0..=0.999_999).contains(beta)), || {
            "both `betas` must be at least 0 and below 1".into()
        })?;
        self.check_inpainter()?;
        let (encoders, names): (&[_], _) = match self.method {
            MethodName::Evia => {
                (&[EncoderKind::Gaussian, EncoderKind::Point, EncoderKind::Noisy], "gaussian, point or noisy")
            }
            MethodName::Avb => (&[EncoderKind::Implicit], "implicit"),
            method if method.is_matching() => (&[EncoderKind::Point, EncoderKind::Noisy], "point or noisy"),
            _ => (&[EncoderKind::Gaussian, EncoderKind::Flow], "gaussian or flow"),
        };
        require(encoders.contains(&self.encoder), || {
            format!("this method cannot train that encoder. Set `encoder` to {names}")
        })?;
        require(self.method.own_bound().is_none_or(|own| own == self.bound), || {
            "this method follows its own `bound`. Leave that out, or set it to the method's name (`elbo` for `vae`)"
                .into()
        })?;
        require(self.phi == PhiName::Log || self.bound == BoundName::Glbo, || {
            "only the bound `glbo` has a `phi`. Add --method glbo, or --set bound=glbo for `avb` or `evia`".into()
        })?;
        require(self.method != MethodName::Avb || self.doubly_reparameterised && self.critic_steps > 0, || {
            "`avb` has only a learned density, so it needs `doubly_reparameterised` and `critic_steps`. Leave them out"
                .into()
        })?;
        require(self.method != MethodName::Avb || !self.batch_norm || self.bound == BoundName::Elbo, || {
            "with `batch_norm`, `avb` can follow only the ELBO. Leave out `bound` or `batch_norm`".into()
        })?;
        require(self.network != NetworkName::Strided || !self.channels.is_empty(), || {
            "the network `strided` is for images, and needs `channels`. Leave `network` out".into()
        })?;
        require(self.prior != PriorName::Mixture || self.latent >= 2, || {
            "the prior `mixture` lies on a circle, so `latent` must be at least 2".into()
        })?;
        require(!matches!(self.method, MethodName::WaeMmd | MethodName::Sinkhorn) || self.batch_size <= 4096, || {
            "this method compares all pairs in a batch. Give it a `batch_size` of at most 4,096".into()
        })?;
        require(!matches!(self.method, MethodName::Aae | MethodName::WaeGan) || self.has_critic(), || {
            "this method needs its critic. Set `critic_steps` to 1 or more".into()
        })?;
        require(!self.spectral_norm || self.method != MethodName::Avb, || {
            "`avb` has no critic to normalise. Leave out `spectral_norm`".into()
        })?;
        require(
            self.method != MethodName::Evia || self.divergence_weight == 0.0 || self.encoder != EncoderKind::Gaussian,
            || {
                "`divergence_weight` is for an encoder that follows no bound. Leave it out, or set `encoder` to point"
                    .into()
            },
        )?;
        require(self.method != MethodName::Evia || self.adversarial_pace == 0.0 || self.has_critic(), || {
            "the adversarial step needs a critic. Set `adversarial_pace` to 0, or `critic_steps` to 1 or more".into()
        })
    }
}
