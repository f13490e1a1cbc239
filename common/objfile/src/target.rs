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
        !matches!(self.os, Os::Windows | Os::Apple) && !self.is_wasm()
    }

    pub fn is_wasm(&self) -> bool {
        self.triple.starts_with("wasm")
    }

    /// Whether it has Microsoft's ABI and linker. That is the default on Windows.
    pub fn is_msvc(&self) -> bool {
        self.os == Os::Windows
            && !["gnu", "mingw", "cygnus"].iter().any(|part| self.triple.contains(part))
    }

    /// Whether its code is a kernel that another program loads, into a GPU or into Linux. Such code
    /// does other work than that program, even where the two share functions.
    pub fn runs_kernels(&self) -> bool {
        const PROCESSORS: [&str; 6] = ["amdgcn", "r600", "nvptx", "spir", "dxil", "bpf"];
        PROCESSORS.iter().any(|name| self.triple.starts_with(name))
    }

    /// A name for a target that our runtime does not support, on which clang's and rustc's spellings
    /// of its triple agree.
    pub fn other_name(&self) -> Option<String> {
        const FAMILIES: [(&[&str], &str); 6] = [
            (&["amd64"], "x86_64"),
            (&["arm64"], "aarch64"),
            (&["arm", "thumb"], "arm"),
            (&["i386", "i486", "i586", "i686"], "i686"),
            (&["riscv32"], "riscv32"),
            (&["riscv64"], "riscv64"),
        ];
        if self.runtime_arch().is_some() {
            return None;
        }
        let spelled = self.triple.split('-').next().unwrap_or_default();
        let family =
            FAMILIES.iter().find(|(starts, _)| starts.iter().any(|it| spelled.starts_with(it)));
        let system = match self.os {
            Os::Linux => "-linux",
            Os::Windows if self.is_msvc() => "-windows-msvc",
            Os::Windows => "-windows-gnu",
            Os::Apple => "-apple",
            Os::OtherElf | Os::None => "",
        };
        Some(format!("{}{system}", family.map_or(spelled, |(_, name)| name)))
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

    #[test]
    fn both_compilers_triples_have_one_name() {
        for (triples, name) in [
            (["arm64-apple-macosx11", "aarch64-apple-darwin"], Some("aarch64-apple")),
            (["x86_64-w64-mingw32", "x86_64-pc-windows-gnu"], Some("x86_64-windows-gnu")),
            (["x86_64-windows", "x86_64-pc-windows-msvc"], Some("x86_64-windows-msvc")),
            (["arm-linux-gnueabihf", "armv7-unknown-linux-gnueabihf"], Some("arm-linux")),
            (["wasm32-wasi", "wasm32-unknown-unknown"], Some("wasm32")),
            (["aarch64-linux-gnu", "x86_64-unknown-linux-musl"], None),
        ] {
            let names = triples.map(|triple| Target::parse(triple).other_name());
            assert_eq!(names.each_ref().map(Option::as_deref), [name; 2]);
        }
    }
}
