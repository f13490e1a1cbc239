//! How to get a tool that is missing.

pub(crate) fn how_to_install(program: &str) -> String {
    let versioned = program.rsplit_once('-').filter(|(_, end)| end.parse::<u32>().is_ok());
    let package = match (program, versioned) {
        ("cargo" | "rustc", _) => return "install Rust with rustup".to_owned(),
        _ if program.contains('/') => return "it has not been built".to_owned(),
        (_, Some(("clang" | "clang++", version @ ("17" | "18" | "20" | "21" | "23")))) => {
            return format!(
                "run `scripts/install-clang {version}`, and add the folder that it prints to PATH"
            );
        }
        (_, Some(("clang" | "clang++", version))) => format!("clang-{version}"),
        (_, Some(("lld" | "ld.lld", version))) => format!("lld-{version}"),
        (_, Some((_, version))) => format!("llvm-{version}"),
        ("ar" | "nm" | "objcopy" | "objdump" | "readelf" | "strip", _) => "binutils".to_owned(),
        _ => program.to_owned(),
    };
    format!("run `apt-get install {package}`, or scripts/test, which installs all that tests need")
}
