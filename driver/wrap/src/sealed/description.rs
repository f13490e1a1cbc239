//! The file that describes a sealed stage.

use crate::config::Prepared;
use pgokit_plan::Stage;
use pgokit_system::files::AnyPath;
use serde::{Deserialize, Serialize};

/// It is written last, so its presence shows that the folder is complete.
pub const DESCRIPTION_FILE: &str = "sealed.json";

/// Its paths are relative to the sealed folder.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub stage: Stage,
    pub prepared: Prepared,
    /// What belongs in the stage's own folder.
    pub stage_files: Vec<AnyPath>,
}
