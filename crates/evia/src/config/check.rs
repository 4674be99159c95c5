//! Ranges, and the combinations that make no sense.

use std::fmt::Display;

use super::{BoundName, Config, MethodName, NetworkName, PhiName, PriorName, SamplerName};
use crate::sampler::Nature;
use crate::{Error, Result};

/// Refuses the settings with this message, unless they hold to a rule.
pub(crate) fn require(holds: bool, message: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(message.to_string())) }
}

impl Config {
    /// Refuses a sampler that does not suit the latents.
    pub(crate) fn check_sampler(&self, are_binary: bool) -> Result<()> {
        let problem = match are_binary {
            true => "the latents are binary. Set `sampler` to gibbs or concrete",
            false => "that `sampler` is for `evia solve --prior binary`. Set it to mala or hmc",
        };
        require((self.sampler.recipe().nature == Nature::Binary) == are_binary, problem)
    }

    fn check_inpainter(&self) -> Result<()> {
        if self.network != NetworkName::Unet {
            return require(self.sampler_steps > 0, "`sampler_steps` is 0, but must be at least 1");
        }
        require(
            matches!(self.method, MethodName::Evia | MethodName::Aae | MethodName::WaeGan),
            "the inpainter's methods are evia, aae and wae-gan. Choose one with --method",
        )?;
        let fixed = [
            ("sampler", self.sampler == SamplerName::Langevin),
            ("spectral_norm", self.spectral_norm),
            ("channels", !self.channels.is_empty()),
            ("batch_norm", !self.batch_norm),
            ("critic_steps", self.critic_steps <= 1),
            ("refits", self.refits == 1),
        ];
        fixed.into_iter().try_for_each(|(key, holds)| {
            require(
                holds,
                format_args!("the inpainter cannot work with this `{key}`. Leave it out. It only fills holes"),
            )
        })
    }

    /// Refuses settings that cannot work, before any work is done.
    pub fn check(&self) -> Result<()> {
        macro_rules! within {
            ($range:expr, $words:literal: $($key:ident),+) => {$(
                let (key, value) = (stringify!($key), self.$key);
                require($range.contains(&value), format_args!("`{key}` is {value}, but must be {}", $words))?;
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
            require(
                widths.len() <= 32 && widths.iter().all(|width| (1..=16_384).contains(width)),
                format_args!("`{key}` must list at most 32 widths, each from 1 to 16,384"),
            )?;
        }
        require(
            self.betas.iter().all(|beta| (0.0..=0.999_999).contains(beta)),
            "both `betas` must be at least 0 and below 1",
        )?;
        self.check_inpainter()?;
        let recipe = self.method.recipe();
        let encoders = Vec::from_iter(recipe.encoders.iter().map(|it| format!("{it:?}").to_lowercase())).join(" or ");
        require(
            recipe.encoders.contains(&self.encoder),
            format_args!("this method cannot train that encoder. Set `encoder` to {encoders}"),
        )?;
        require(
            recipe.bound.is_none_or(|own| own == self.bound),
            "this method follows its own `bound`. Leave that out, or set it to the method's name (`elbo` for `vae`)",
        )?;
        require(
            self.phi == PhiName::Log || self.bound == BoundName::Glbo,
            "only the bound `glbo` has a `phi`. Add --method glbo, or --set bound=glbo for `avb` or `evia`",
        )?;
        require(
            self.network != NetworkName::Strided || !self.channels.is_empty(),
            "the network `strided` is for images, and needs `channels`. Leave `network` out",
        )?;
        require(
            self.prior != PriorName::Mixture || self.latent >= 2,
            "the prior `mixture` lies on a circle, so `latent` must be at least 2",
        )?;
        (recipe.check)(self)
    }
}
