//! The recipe and settings that `pgokit optimize` built with. They are appended to the profile, so
//! that later builds can repeat them.
//!
//! `docs/releasing.md` describes the format. Users keep these files, so a new field needs a
//! default, and existing ones must not change.

use anyhow::{Context, Result};
use pgokit_bolt::Layout;
use pgokit_plan::Passes;
use pgokit_protocol::section::{self, Payload};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct StoredRecipe {
    /// The recipe that the user asked for, or that `--tune` chose.
    pub recipe: Recipe,
    /// The transforms with which the program failed its checks.
    pub left_out: Vec<Transform>,
    pub passes: Option<Passes>,
    pub exact: Option<bool>,
    pub partial: Option<bool>,
    pub explain: Option<bool>,
    pub layouts: Vec<Layout>,
}

#[derive(Serialize, Deserialize)]
struct Json(String);

impl Payload for Json {
    const SECTION: &'static str = "recipe";
    const VERSION: u32 = 1;
}

impl StoredRecipe {
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        Ok(section::encode(&Json(serde_json::to_string(self)?)))
    }

    /// `bytes` is the part of the profile's trailer that follows the shapes.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Option<Self>> {
        let parse = |Json(text)| {
            serde_json::from_str(&text).context("its recipe was written by a later pgokit")
        };
        section::decode(bytes)?.pop().map(parse).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Transform::*;

    #[test]
    fn version_1_keeps_its_names() {
        let json = r#"{"recipe":{"tuning":["lto","bolt"],"extras":{"allocator":"mimalloc","cpu_clones":true}},"left-out":["lto","cpu-clones"],"passes":"own","exact":null,"partial":true,"explain":false,"layouts":[{"program":"app","code":"0a","counts":"1 f 5 1 f 9 0 7\n"}]}"#;
        let stored =
            StoredRecipe::decode(&section::encode(&Json(json.to_owned()))).unwrap().unwrap();
        assert_eq!(stored.recipe, Recipe::of([Lto, Bolt, Mimalloc, Multiversioning]));
        assert_eq!(stored.left_out, [Lto, Multiversioning]);
        assert_eq!(serde_json::to_string(&stored).unwrap(), json);
    }
}
