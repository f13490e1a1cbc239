//! The tuning `order-functions`, which has the linker place the hottest functions first.

use super::optional::Optional;
use crate::recipe::Tuning;
use crate::stage::Stage;
use pgokit_system::process::joined;
use std::ffi::OsString;

/// Only lld has the option. The project keeps its linker, so any other goes without.
/// `for_driver` turns an argument of the linker's driver into one of this call.
pub fn arguments(stage: &Stage, for_driver: fn(OsString) -> OsString) -> Option<Optional> {
    let file = joined("--symbol-ordering-file=", stage.order_file());
    let arguments = ["-Wl,--no-warn-symbol-ordering".into(), "-Xlinker".into(), file];
    stage.recipe.has(Tuning::OrderFunctions).then(|| Optional {
        arguments: arguments.map(for_driver).into(),
        named_in_errors: Some("symbol-ordering"),
        without: "a link keeps the order of its functions, since order-functions needs -fuse-ld=lld",
    })
}
