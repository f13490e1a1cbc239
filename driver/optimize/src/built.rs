//! What is known of a finished build.

use pgokit_system::files::{AnyPath, Stamp};
use pgokit_toolchain::summary::Summary;
use pgokit_toolchain::{Prospects, Stage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub name: String,
    pub stage: Stage,
    /// Programs, shared libraries and artifacts, where the build left them.
    pub products: Vec<(AnyPath, Stamp)>,
    /// The artifacts, or without any, each linked file once.
    pub main_products: Vec<AnyPath>,
    /// The linked files that have shapes for the profile.
    pub shaped: Vec<AnyPath>,
    /// When the build began, in the terms of [`Stamp::modified`].
    pub started: i64,
    pub ran_cargo: bool,
    #[serde(default)]
    pub lacks_lto: bool,
    pub prospects: Prospects,
    pub summary: Option<Summary>,
}
