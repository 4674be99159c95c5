//! What the user changed, before the data supplies the rest.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Config, Profile};
use crate::{Error, Result};

/// The named presets, each the settings that it changes.
const PRESETS: &[(&str, &str)] = &[
    ("inpainter", include_str!("presets/inpainter.toml")),
    ("paper-mnist", include_str!("presets/paper-mnist.toml")),
    ("paper-celeba", include_str!("presets/paper-celeba.toml")),
    ("paper-cifar", include_str!("presets/paper-cifar.toml")),
    ("paper-faces", include_str!("presets/paper-faces.toml")),
    ("paper-year", include_str!("presets/paper-year.toml")),
];

/// Settings that replace the defaults. Each is checked as it is added, and a later one replaces an earlier.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Overrides(Table);

impl Overrides {
    /// Adds one setting.
    pub fn insert(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        let mut known = table(&Config::any());
        let Some(example) = known.get(key).cloned() else {
            let nearest = known.keys().min_by_key(|name| strsim::damerau_levenshtein(name, key));
            let nearest = nearest.map_or("", String::as_str);
            return Err(Error::Setting(format!(
                "there is no setting `{key}`. The nearest is `{nearest}`, and docs/settings.md lists them all"
            )));
        };
        let value = match value.into() {
            single if example.is_array() && !single.is_array() => Value::Array(vec![single]),
            value => value,
        };
        known.insert(key.to_owned(), value.clone());
        if let Err(error) = known.try_into::<Config>() {
            let reason = error.message().trim();
            return Err(Error::Setting(format!("`{key}` cannot be {value}: {reason}. A valid value is {example}")));
        }
        self.0.insert(key.to_owned(), value);
        Ok(())
    }

    /// Adds a setting written as `key=value`. Words need no quotes, and lists no brackets.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::Setting(format!("`{assignment}` has no value. Write it as key=value")));
        };
        let text = text.trim();
        let value = text.parse().or_else(|_| format!("[{text}]").parse()).unwrap_or_else(|_| Value::from(text));
        self.insert(key.trim(), value)
    }

    /// Adds every setting of a TOML document.
    pub fn add_toml(&mut self, text: &str) -> Result<()> {
        let settings: Table =
            text.parse().map_err(|error| Error::Setting(format!("{error}Write lines of key = value")))?;
        settings.into_iter().try_for_each(|(key, value)| self.insert(&key, value))
    }

    /// Adds the settings of a preset.
    pub fn add_preset(&mut self, name: &str) -> Result<()> {
        let Some((_, settings)) = PRESETS.iter().find(|(known, _)| *known == name) else {
            let names: Vec<_> = PRESETS.iter().map(|(name, _)| *name).collect();
            return Err(Error::Setting(format!("there is no preset `{name}`. Choose from: {}", names.join(", "))));
        };
        self.add_toml(settings)
    }

    /// Like [`Self::apply`] for a trained model, where only the sampler and its target can change.
    pub fn apply_at_inference(&self, trained: &Config) -> Result<Config> {
        const OPEN: [&str; 16] = [
            "chains",
            "candidates",
            "burn_in",
            "kept_steps",
            "generation_steps",
            "evidence_draws",
            "annealing_steps",
            "sampler",
            "leapfrog_steps",
            "step_size",
            "critic_weight",
            "prior_weight",
            "cost_weight",
            "tether",
            "hole_weight",
            "temperature",
        ];
        match self.first_outside(&OPEN) {
            Some(key) => {
                Err(Error::Setting(format!("`{key}` was fixed by training. These can change: {}", OPEN.join(", "))))
            }
            None => self.apply(trained).and_then(|config| config.check_sampler(false).map(|()| config)),
        }
    }

    /// Refuses a setting that is not among the `keys` of some `subject`.
    pub(crate) fn require_among(&self, keys: &[&str], subject: &str) -> Result<()> {
        let refuse = |key| Err(Error::Setting(format!("{subject} has no `{key}`. It has: {}", keys.join(", "))));
        self.first_outside(keys).map_or(Ok(()), refuse)
    }

    /// The first of these settings that is not among `keys`.
    pub fn first_outside(&self, keys: &[&str]) -> Option<&str> {
        self.0.keys().map(String::as_str).find(|key| !keys.contains(key))
    }

    /// The seed among them, or else the default.
    pub fn seed(&self) -> u64 {
        self.0.get("seed").and_then(Value::as_integer).unwrap_or(0) as u64
    }

    /// Whether `others` has every one of these settings, with the same value.
    pub(crate) fn are_among(&self, others: &Self) -> bool {
        self.0.iter().all(|(key, value)| others.0.get(key) == Some(value))
    }

    /// Adds a setting, unless it is there already.
    pub fn suggest(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        if self.0.contains_key(key) { Ok(()) } else { self.insert(key, value) }
    }

    /// Like [`Self::apply`] for a new run, where the method and the network bring defaults of their own.
    pub fn settle(&self, defaults: Config) -> Result<Config> {
        self.apply(&self.adapted(defaults))
    }

    /// The same from the defaults for some data, of which a few follow the other settings.
    pub(crate) fn settle_for(&self, profile: &Profile) -> Result<Config> {
        let defaults = self.adapted(Config::suited_to(profile));
        let chosen = self.apply(&defaults)?;
        let defaults = defaults.following(&chosen, &profile.layout);
        let has_patience = self.0.contains_key("patience");
        self.apply(&if has_patience { defaults } else { defaults.against_overfitting(&chosen, profile) })
    }

    fn adapted(&self, defaults: Config) -> Config {
        let method = self.0.get("method").and_then(|name| name.clone().try_into().ok()).unwrap_or(defaults.method);
        let is_unet = self.0.get("network").and_then(Value::as_str) == Some("unet");
        let defaults = defaults.for_method(method);
        if is_unet { defaults.for_inpainter() } else { defaults }
    }

    /// `base` with these settings in place of its own.
    pub fn apply(&self, base: &Config) -> Result<Config> {
        let mut settings = table(base);
        settings.extend(self.0.clone());
        let config: Config = settings.try_into().map_err(|error| Error::Setting(error.to_string()))?;
        config.check()?;
        Ok(config)
    }
}

fn table(config: &Config) -> Table {
    Table::try_from(config).expect("checked settings are valid TOML")
}
