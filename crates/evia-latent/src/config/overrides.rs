//! The settings that the user gave, which replace the defaults for the data.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Config, MethodName, Profile};
use crate::regression::RegressionSettings;
use crate::settings::Settings;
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
        let mut known = RegressionSettings::default().to_table();
        known.extend(Config::default().to_table());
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
        if let Err(error) = known.clone().try_into::<Config>().and(known.try_into::<RegressionSettings>()) {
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
        let keys = "chains candidates burn_in kept_steps generation_steps evidence_draws annealing_steps sampler \
            leapfrog_steps step_size critic_weight prior_weight cost_weight tether hole_weight temperature";
        self.require_among(keys, |key| format!("`{key}` was fixed by training. These can change"))?;
        self.apply(trained)
    }

    /// Refuses a setting that is not among some `keys`, separated by spaces. `problem` says why, ahead of their list.
    pub fn require_among(&self, keys: &str, problem: impl Fn(&str) -> String) -> Result<()> {
        let other = self.0.keys().find(|&key| !keys.split(' ').any(|known| known == key));
        other.map_or(Ok(()), |key| Err(Error::Setting(format!("{}: {}", problem(key), keys.replace(' ', ", ")))))
    }

    /// The seed among these settings, or else the default.
    pub fn seed(&self) -> u64 {
        self.0.get("seed").and_then(Value::as_integer).unwrap_or(0) as u64
    }

    /// Whether `others` has every one of these settings, with the same value.
    pub fn is_subset_of(&self, others: &Self) -> bool {
        self.0.iter().all(|(key, value)| others.0.get(key) == Some(value))
    }

    /// Whether the user gave this setting.
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Adds a setting, unless it is there already.
    pub fn suggest(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        if self.has(key) { Ok(()) } else { self.insert(key, value) }
    }

    /// Like [`Self::apply`] for a new run, where the method and the network bring defaults of their own.
    pub fn resolve(&self, defaults: Config) -> Result<Config> {
        self.apply(&self.adapted(defaults))
    }

    /// The settings of a new run on some data. A few defaults depend on the settings that were given.
    pub fn resolve_for(&self, profile: &Profile) -> Result<Config> {
        let mut defaults = self.adapted(Config::suited_to(profile));
        defaults.adapt_to_choices(&self.apply(&defaults)?, profile, !self.has("patience"));
        self.apply(&defaults)
    }

    /// The settings of a new regression on this many rows.
    pub fn for_regression(&self, rows: usize) -> Result<RegressionSettings> {
        self.require_among(RegressionSettings::KEYS, |key| format!("a regression has no `{key}`. It has"))?;
        self.apply(&RegressionSettings::suited_to(rows, self.method().unwrap_or(MethodName::Iwae)))
    }

    fn method(&self) -> Option<MethodName> {
        self.0.get("method")?.clone().try_into().ok()
    }

    fn adapted(&self, mut defaults: Config) -> Config {
        defaults.adapt_to_method(self.method().unwrap_or(defaults.method.name));
        if self.0.get("network").and_then(Value::as_str) == Some("unet") {
            defaults.adapt_to_inpainter();
        }
        defaults
    }

    /// `base`, with those of these settings that it has in place of its own.
    pub fn apply<S: Settings>(&self, base: &S) -> Result<S> {
        let mut table = base.to_table();
        table.extend(self.0.clone());
        let settings: S = table.try_into().map_err(|error| Error::Setting(error.to_string()))?;
        settings.check().map(|()| settings)
    }
}
