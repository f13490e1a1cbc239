//! Target triples, parsed once into what pgokit needs to know of them.

/// The architectures that pgokit has a runtime and transforms for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// Its triple for Linux with glibc, as rustc spells it.
    pub fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-unknown-linux-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Linux,
    Windows,
    Apple,
    /// The BSDs, Solaris and Fuchsia.
    OtherElf,
    /// Firmware, GPU kernels and WebAssembly, which have no place to write a profile to.
    None,
}

/// Substrings of a triple that identify its operating system.
const SYSTEMS: [(&str, Os); 8] = [
    ("linux", Os::Linux),
    ("windows", Os::Windows),
    ("mingw", Os::Windows),
    ("apple", Os::Apple),
    ("bsd", Os::OtherElf),
    ("solaris", Os::OtherElf),
    ("illumos", Os::OtherElf),
    ("fuchsia", Os::OtherElf),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub triple: String,
    /// `None` for any other architecture.
    pub arch: Option<Arch>,
    pub os: Os,
}

impl Target {
    pub fn parse(triple: &str) -> Self {
        let arch = match triple.split('-').next() {
            Some("x86_64" | "amd64") => Some(Arch::X86_64),
            Some("aarch64" | "arm64") => Some(Arch::Aarch64),
            _ => None,
        };
        let os = SYSTEMS.iter().find(|(part, _)| triple.contains(part));
        Self { triple: triple.to_owned(), arch, os: os.map_or(Os::None, |&(_, os)| os) }
    }

    pub fn host() -> Self {
        Self::parse(Arch::HOST.triple())
    }

    /// The architecture, if our runtime works on this target: 64-bit Linux with glibc or musl.
    pub fn runtime_arch(&self) -> Option<Arch> {
        matches!(self.linux_environment()?, "" | "gnu" | "musl").then_some(self.arch?)
    }

    pub fn is_musl(&self) -> bool {
        self.linux_environment() == Some("musl")
    }

    pub fn is_elf(&self) -> bool {
        !matches!(self.os, Os::Windows | Os::Apple)
    }

    pub fn is_amdgpu(&self) -> bool {
        self.triple.starts_with("amdgcn")
    }

    /// The part of the triple after `linux-`. Zig and Rust's cross tools append glibc's version, as
    /// in `linux-gnu.2.17`, and that is left out.
    fn linux_environment(&self) -> Option<&str> {
        self.triple.split_once("linux")?.1.trim_start_matches('-').split('.').next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_64_bit_little_endian_linux_has_a_runtime() {
        for (triple, os, runtime) in [
            ("aarch64-linux-gnu", Os::Linux, Some(Arch::Aarch64)),
            ("aarch64-alpine-linux-musl", Os::Linux, Some(Arch::Aarch64)),
            ("arm64-linux", Os::Linux, Some(Arch::Aarch64)),
            ("aarch64-linux-gnu.2.17", Os::Linux, Some(Arch::Aarch64)),
            ("x86_64-redhat-linux", Os::Linux, Some(Arch::X86_64)),
            ("x86_64-linux-gnux32", Os::Linux, None),
            ("aarch64_be-linux-gnu", Os::Linux, None),
            ("aarch64-linux-android", Os::Linux, None),
            ("i686-linux-gnu", Os::Linux, None),
            ("aarch64-apple-darwin", Os::Apple, None),
            ("x86_64-w64-mingw32", Os::Windows, None),
            ("aarch64-none-elf", Os::None, None),
            ("bpf", Os::None, None),
        ] {
            let target = Target::parse(triple);
            assert_eq!((target.os, target.runtime_arch()), (os, runtime), "{triple}");
        }
    }
}
