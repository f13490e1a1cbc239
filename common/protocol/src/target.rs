//! The targets that have our runtime.

/// With Linux, and with either glibc or musl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    Aarch64,
}

impl Processor {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// `None` for a triple whose code cannot hold our counters and runtime.
    pub fn of(triple: &str) -> Option<Self> {
        let (processor, system) = triple.split_once('-')?;
        let (_, library) = system.split_once("linux")?;
        // Zig and Rust's cross tools put glibc's version after its name.
        let library = library.split('.').next().unwrap_or(library);
        match (processor, ["", "-gnu", "-musl"].contains(&library)) {
            ("x86_64" | "amd64", true) => Some(Self::X86_64),
            ("aarch64" | "arm64", true) => Some(Self::Aarch64),
            _ => None,
        }
    }

    /// As Rust names its target with glibc.
    pub fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-unknown-linux-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Processor;

    #[test]
    fn only_64_bit_little_endian_linux_has_a_runtime() {
        for triple in [
            "aarch64-linux-gnu",
            "aarch64-alpine-linux-musl",
            "arm64-linux",
            "aarch64-linux-gnu.2.17",
        ] {
            assert_eq!(Processor::of(triple), Some(Processor::Aarch64), "{triple}");
        }
        assert_eq!(Processor::of("x86_64-redhat-linux"), Some(Processor::X86_64));
        for triple in [
            "x86_64-linux-gnux32",
            "aarch64_be-linux-gnu",
            "aarch64-linux-android",
            "aarch64-apple-darwin",
            "aarch64-none-elf",
            "i686-linux-gnu",
            "bpf",
        ] {
            assert_eq!(Processor::of(triple), None, "{triple}");
        }
    }
}
