//! Sealed stages: folders that hold all that a stage needs, for builds that give a compiler no
//! environment and nowhere to write.
//!
//! A sealed stage has a copy of pgokit. Each call of it makes a cache and a build log in a temporary
//! folder, and is then planned like any other call.

mod open;
mod write;

pub use open::open;
pub use write::{SealedStage, seal};

use pgokit_plan::Stage;
use serde::{Deserialize, Serialize};

/// It is written last, so its presence shows that the folder is complete.
const DESCRIPTION_FILE: &str = "sealed.json";

/// Its paths are relative to the sealed folder.
#[derive(Serialize, Deserialize)]
struct Description {
    stage: Stage,
    prepared: crate::config::Prepared,
    /// What belongs in the stage's own folder.
    stage_files: Vec<pgokit_system::files::AnyPath>,
}
