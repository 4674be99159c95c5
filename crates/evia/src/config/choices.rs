//! The settings that are a choice among names.

use serde::{Deserialize, Serialize};

/// An enumerated setting, spelled in kebab case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }
    };
}

choice! {
    /// A lower bound on the evidence.
    BoundName {
        /// The mean log weight.
        Elbo,
        /// The log of the mean weight.
        Iwae,
        /// The same for tempered weights.
        Renyi,
        /// A tempered expectation of phi of the mean weight.
        Glbo,
    }
}

choice! {
    /// What stands in for GLBO's expectation.
    EstimatorName {
        /// The mean over several groups of draws.
        Groups,
        /// A moving average for each row.
        Average,
        /// The same, taken of a moving average of the mean weight.
        DoubleAverage,
    }
}

choice! {
    /// GLBO's score of the evidence.
    PhiName {
        /// The logarithm.
        Log,
        /// A saturating score that follows the rows' evidence as it improves.
        Saturating,
        /// A saturating score from `lower`.
        Fixed,
    }
}

choice! {
    /// How the networks are laid out.
    NetworkName {
        /// The decoder is the encoder's mirror image.
        Mirror,
        /// As in Table SM 1 of the bounds paper.
        Strided,
        /// The conditional inpainter of section B.3.
        Unet,
    }
}

choice! {
    /// What the encoder gives.
    EncoderKind {
        /// A mean and a standard deviation for each latent.
        Gaussian,
        /// A single point, as published.
        Point,
        /// A point with noise of a learned size, which no bound holds up, as in section B.2.
        Noisy,
        /// A Gaussian through planar layers.
        Flow,
        /// A network of noise, for `avb`.
        Implicit,
    }
}

choice! {
    /// The hidden layers' activation.
    ActivationName {
        /// x sigmoid(x).
        Silu,
        /// The slope `leak` below zero.
        LeakyRelu,
    }
}

choice! {
    /// p(z).
    PriorName {
        /// The standard normal.
        Normal,
        /// Gaussians on a circle.
        Mixture,
        /// The standard normal in training. After it, the Gaussian of the data's latents if that is clearly better.
        Fitted,
    }
}

choice! {
    /// Where a row's chains start in training.
    Start {
        /// Where they stood at the row's last visit, as in Algorithm 2.
        Buffer,
        /// Around the encoder's answer, as in section B.1.
        Encoder,
    }
}

choice! {
    /// What the critic learns to score low.
    Negatives {
        /// The Gibbs samples, Eq. 16.
        Particles,
        /// The encoder's answers, Eq. 32.
        Encoder,
    }
}

choice! {
    /// The holes that an inpainter learns on.
    Masks {
        /// Up to three rectangles of any size, or scattered pixels at any rate.
        Varied,
        /// One of the next two, by the toss of a coin.
        Published,
        /// A block of half the height and half the width.
        Block,
        /// A quarter of the pixels.
        Pixels,
    }
}

choice! {
    /// How the learning rate changes.
    Schedule {
        /// A short ramp, then half a cosine.
        Cosine,
        /// It does not.
        Constant,
    }
}
