//! The linker flags of `order-functions` and `bolt`. The project keeps its linker, which may refuse
//! them, so they are optional.

use crate::plan::{Argument, Optional};
use crate::stage::Stage;
use pgokit_objfile::names::program_name;
use pgokit_system::process::joined;
use pgokit_transforms::Transform;
use std::path::Path;

/// Only lld has `--symbol-ordering-file`. `prefix` is put before each argument, as rustc's
/// `-Clink-arg=` must be.
pub fn function_order(stage: &Stage, prefix: &str) -> Option<Optional> {
    let file = joined("--symbol-ordering-file=", stage.order_file());
    let arguments = ["-Wl,--no-warn-symbol-ordering".into(), "-Xlinker".into(), file];
    stage.recipe.has(Transform::OrderFunctions).then(|| Optional {
        arguments: arguments.map(|it| Argument::Text(joined(prefix, it))).into(),
        named_in_errors: Some("symbol-ordering"),
        loss: "a link keeps the order of its functions, since order-functions needs -fuse-ld=lld"
            .into(),
    })
}

/// Keeps the relocations that BOLT needs, if it is to process `output`. `for_driver` wraps a linker
/// flag in the syntax of the compiler that drives the link.
pub fn for_bolt(
    stage: &Stage,
    output: &Path,
    uses_gold: bool,
    for_driver: impl Fn(&str) -> String,
) -> Option<Optional> {
    // gold crashes if it is to keep relocations while it drops or folds sections.
    let for_gold = uses_gold.then_some(["--no-gc-sections", "--icf=none"]).into_iter().flatten();
    let flags = for_gold.chain(["--emit-relocs"]);
    stage.bolt.as_ref()?.programs.contains(&program_name(output)).then(|| Optional {
        arguments: flags.map(|flag| Argument::Text(for_driver(flag).into())).collect(),
        named_in_errors: None,
        loss: "a link cannot keep its relocations for BOLT".into(),
    })
}
