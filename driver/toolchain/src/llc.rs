//! Generates code from an IR file, through `llc`.

use crate::llvm;
use anyhow::{Context, Result, bail};
use pgokit_objfile::{Arch, Target};
use pgokit_system::{files, process};
use std::path::Path;
use std::process::Command;

pub enum Code {
    Elf(Vec<u8>),
    AmdgpuAssembly(String),
}

/// The processor of AMDGPU code that names none.
const DEFAULT_GPU: &str = "gfx90a";

/// `target` and `cpu` override those that the file names.
pub fn generate(input: &Path, target: Option<&str>, cpu: Option<&str>) -> Result<Code> {
    let (llc, _) = llvm::newest_tool("llc")?;
    let output = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    let run = |arguments: &[String]| -> Result<Vec<u8>> {
        let mut command = Command::new(&llc);
        command.args(arguments).arg("-o").arg(output.path()).arg("--").arg(input);
        let path = input.display();
        process::run(&mut command).with_context(|| {
            format!("cannot generate code for {path}; check the file, --target and --cpu")
        })?;
        files::read(output.path())
    };
    let (own_target, own_cpu) = named_target(input)?;
    let triple = match target.or(own_target.as_deref()) {
        None if cpu.is_some_and(|cpu| cpu.starts_with("gfx")) => "amdgcn-amd-amdhsa",
        Some("amdgcn" | "amdgpu") => "amdgcn-amd-amdhsa",
        None => Arch::HOST.triple(),
        Some("x86_64" | "x86-64") => Arch::X86_64.triple(),
        Some("aarch64" | "arm64") => Arch::Aarch64.triple(),
        Some(triple) => triple,
    };
    let mut arguments = vec![format!("-mtriple={triple}")];
    let target = Target::parse(triple);
    if target.is_amdgpu() {
        let gpu = cpu.or(own_cpu.as_deref().filter(|cpu| cpu.starts_with("gfx")));
        arguments.push(format!("-mcpu={}", gpu.unwrap_or(DEFAULT_GPU)));
        return Ok(Code::AmdgpuAssembly(String::from_utf8_lossy(&run(&arguments)?).into_owned()));
    }
    if target.arch.is_none() || !target.is_elf() {
        bail!(
            "{}: the target {triple} is not supported; pass --target x86_64, aarch64 or amdgcn",
            input.display()
        );
    }
    arguments.extend(["-filetype=obj", "-relocation-model=pic"].map(String::from));
    arguments.extend(cpu.map(|cpu| format!("-mcpu={cpu}")));
    run(&arguments).map(Code::Elf)
}

/// The triple of a module, and the processor of its first function that names one.
fn named_target(input: &Path) -> Result<(Option<String>, Option<String>)> {
    let text = crate::opt::as_text(input, files::read(input)?);
    let quoted_after = |label: &str| {
        let rest = &text[memchr::memmem::find(&text, label.as_bytes())? + label.len()..];
        Some(String::from_utf8_lossy(rest.split(|&byte| byte == b'"').next()?).into_owned())
            .filter(|value| !value.is_empty())
    };
    Ok((quoted_after("target triple = \""), quoted_after("\"target-cpu\"=\"")))
}
