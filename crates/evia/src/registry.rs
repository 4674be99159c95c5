//! A setting that names one of several parts, each of which describes itself in its own file.

/// Declares the names, spelled in kebab case, and the way from each to its part's recipe.
macro_rules! registry {
    ($(#[$doc:meta])* $name:ident: $recipe:ty { $($(#[$row_doc:meta])* $variant:ident => $row:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, serde::Deserialize, PartialEq, serde::Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$row_doc])* $variant,)* }

        impl $name {
            /// Every name, as the settings spell it.
            pub fn names() -> Vec<String> {
                serde_json::from_value(serde_json::json!([$(Self::$variant),*])).expect("each is stored as its name")
            }

            pub(crate) fn recipe(self) -> $recipe {
                match self { $(Self::$variant => $row,)* }
            }
        }
    };
}

pub(crate) use registry;
