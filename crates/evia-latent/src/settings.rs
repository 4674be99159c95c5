//! How a component declares its settings. A field's name is also its key in `config.toml`, where all keys lie flat.

use std::fmt::{Debug, Display};

use evia_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The settings of one component, or of several together.
pub trait Settings: Default + DeserializeOwned + Serialize {
    /// Refuses values that are out of range or that contradict each other.
    fn check(&self) -> Result<()>;

    /// Every setting by its key.
    fn to_table(&self) -> toml::Table {
        toml::Table::try_from(self).expect("checked settings are valid TOML")
    }
}

/// Refuses the settings with this message, unless a condition `holds`.
pub fn require(holds: bool, message: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(message.to_string())) }
}

/// The values that a setting may take, as a predicate and a description.
pub(crate) struct Allowed<T>(pub fn(&T) -> bool, pub &'static str);

impl<T: Debug> Allowed<T> {
    pub fn check(&self, key: &str, value: &T) -> Result<()> {
        require(self.0(value), format_args!("`{key}` is {value:?}, but must be {}", self.1))
    }
}

pub(crate) const SEED: Allowed<u64> = Allowed(|&it| it <= i64::MAX as u64, "below 2^63");
pub(crate) const UP_TO_64: Allowed<usize> = Allowed(|it| (1..=64).contains(it), "from 1 to 64");
pub(crate) const UP_TO_1024: Allowed<usize> = Allowed(|it| (1..=1024).contains(it), "from 1 to 1,024");
pub(crate) const STEPS: Allowed<usize> = Allowed(|it| (1..=1_000_000_000).contains(it), "from 1 to a billion");
pub(crate) const ITERATIONS: Allowed<usize> = Allowed(|&it| it <= 100_000, "at most 100,000");
pub(crate) const SOME_ITERATIONS: Allowed<usize> = Allowed(|it| (1..=100_000).contains(it), "from 1 to 100,000");
pub(crate) const FRACTION: Allowed<f64> = Allowed(|it| (0.0..=1.0).contains(it), "from 0 to 1");
pub(crate) const POSITIVE: Allowed<f64> = Allowed(|it| (1e-12..=1e12).contains(it), "positive, from 1e-12 to 1e12");
pub(crate) const WEIGHT: Allowed<f64> = Allowed(|it| (0.0..=1e12).contains(it), "from 0 to 1e12");
pub(crate) const WIDTHS: Allowed<Vec<usize>> = Allowed(
    |all| all.len() <= 32 && all.iter().all(|width| (1..=16_384).contains(width)),
    "a list of at most 32 widths, each from 1 to 16,384",
);

/// Declares a struct of [`Settings`]: each field as `name: type = default => allowed values`, then after `with` the
/// settings of other components that it holds, then after `where` a function that checks them together.
macro_rules! settings {
    (
        $(#[$doc:meta])* $name:ident
        { $($(#[$about:meta])* $key:ident: $type:ty = $default:expr $(=> $allowed:expr)?,)* }
        $(with { $($(#[$part_doc:meta])* $part:ident: $part_type:ty $(= $part_default:expr)?,)* })?
        $(where $check:expr)?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Deserialize, PartialEq, serde::Serialize)]
        pub struct $name {
            $($(#[$about])* pub $key: $type,)*
            $($($(#[$part_doc])* #[serde(flatten)] pub $part: $part_type,)*)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* $($($part: None$(.or(Some($part_default)))?.unwrap_or_default(),)*)? }
            }
        }

        impl $name {
            /// A copy of these settings with a `change`.
            pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
                let mut copy = self.clone();
                change(&mut copy);
                copy
            }
        }

        impl $crate::settings::Settings for $name {
            fn check(&self) -> evia_core::Result<()> {
                #[allow(unused_imports)]
                use $crate::settings::*;
                $($($allowed.check(stringify!($key), &self.$key)?;)?)*
                $($(self.$part.check()?;)*)?
                $($check(self)?;)?
                Ok(())
            }
        }
    };
}

/// Declares an enumerated setting, spelled in kebab case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, serde::Deserialize, PartialEq, serde::Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }
    };
}

/// Declares a `choice!` of interchangeable components, and maps each name to its component's recipe.
macro_rules! registry {
    ($(#[$doc:meta])* $name:ident: $recipe:ty { $($(#[$row_doc:meta])* $variant:ident => $row:expr,)* }) => {
        $crate::choice! { $(#[$doc])* $name { $($(#[$row_doc])* $variant,)* } }

        impl $name {
            /// Every name, as the settings spell it.
            pub fn names() -> Vec<String> {
                serde_json::from_value(serde_json::json!([$(Self::$variant),*])).expect("each is stored as its name")
            }

            /// What the rest of the library needs to know about the component with this name.
            pub fn recipe(self) -> $recipe {
                match self { $(Self::$variant => $row,)* }
            }
        }
    };
}
pub(crate) use {choice, registry, settings};
