//! Totals beside those that LLVM's assembler resolves from `llc`'s expressions.

use crate::usage;
use pgokit_testkit::Scratch;
use std::fmt::Write;

/// Each of our fields with LLVM's expression for it.
const FIELDS: [(&str, &str); 9] = [
    ("total_stack", "F.private_seg_size"),
    ("vgprs", "F.num_vgpr"),
    ("agprs", "F.num_agpr"),
    ("sgprs", "F.numbered_sgpr+extrasgprs(F.uses_vcc, F.uses_flat_scratch, XNACK)"),
    ("uses_vcc", "F.uses_vcc"),
    ("uses_flat_scratch", "F.uses_flat_scratch"),
    ("has_dynamic_stack", "F.has_dyn_sized_stack"),
    ("has_recursion", "F.has_recursion"),
    ("has_indirect_call", "F.has_indirect_call"),
];

fn check(ir: &str, cpu: &str, compares: impl Fn(&str) -> bool) {
    let dir = Scratch::new();
    dir.write("a.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{ir}"));
    let ours = usage(&dir, &format!("a.ll --cpu {cpu}"));
    let assembly = dir.llvm("llc", 22).words(&format!("-mcpu={cpu} a.ll -o -")).run().stdout;
    let mut probe: String = assembly
        .lines()
        .filter(|line| line.trim_start().starts_with(".set"))
        .flat_map(|line| [line, "\n"])
        .collect();
    let xnack = if cpu.starts_with("gfx9") { "1" } else { "0" };
    let asked: Vec<_> = ours
        .keys()
        .flat_map(|name| {
            FIELDS.map(|(field, expression)| {
                (name, field, expression.replace('F', name).replace("XNACK", xnack))
            })
        })
        .collect();
    asked.iter().for_each(|(.., expression)| writeln!(probe, ".data\n.long {expression}").unwrap());
    dir.write("probe.s", probe);
    dir.sh(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj probe.s -o probe.o && llvm-objcopy-22 -Obinary -j.data probe.o values")).run();
    let values = dir.bytes("values");
    assert_eq!((values.len(), ours.len()), (4 * asked.len(), ir.matches("define ").count()));
    for ((name, field, _), &value) in
        asked.iter().zip(values.as_chunks().0).filter(|((_, field, _), _)| compares(field))
    {
        let found = &ours[*name][field];
        assert_eq!(
            found.as_u64().or(found.as_bool().map(u64::from)),
            Some(u32::from_le_bytes(value).into()),
            "{name} {field} on {cpu}"
        );
    }
}

fn random_module(mut seed: u64, has_cycles: bool) -> String {
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % limit
    };
    let mut ir = String::from("declare void @outside()\n");
    for index in 0..24 {
        let (kind, attribute) = (
            if index >= 20 { "amdgpu_kernel" } else { "" },
            if has_cycles || below(8) == 0 { "" } else { "norecurse" },
        );
        writeln!(ir, "define {kind} void @f{index}(ptr %p, i32 %n) noinline {attribute} {{")
            .unwrap();
        writeln!(
            ir,
            "%a = alloca i32, i32 {}, addrspace(5)\nstore volatile i32 1, ptr addrspace(5) %a",
            if below(12) == 0 { "%n".to_owned() } else { (1 + below(99)).to_string() }
        )
        .unwrap();
        writeln!(
            ir,
            "call void asm sideeffect \"\", \"~{{v{}}},~{{s{}}}{}\"()",
            below(120),
            40 + below(50),
            ["", "", ",~{vcc}"][below(3) as usize]
        )
        .unwrap();
        for _ in 0..below(3).min(index) {
            let callee = match below(16) {
                0 => "%p".to_owned(),
                1 => "@outside".to_owned(),
                _ => format!("@f{}", below(if has_cycles { 20 } else { index.min(20) })),
            };
            writeln!(
                ir,
                "call void {callee}({})",
                if callee.starts_with("@f") { "ptr %p, i32 %n" } else { "" }
            )
            .unwrap();
        }
        ir.push_str("ret void\n}\n");
    }
    ir
}

#[test]
fn written_cases() {
    let ir = r#"
        define void @leaf() noinline norecurse {
          %a = alloca [10 x i32], addrspace(5)
          store volatile i32 1, ptr addrspace(5) %a
          call void asm sideeffect "", "~{v50},~{a7},~{s40},~{vcc}"()
          ret void
        }
        define void @ping() noinline { call void @pong()
          call void @leaf()
          ret void }
        define void @pong() noinline { call void @ping()
          call void asm sideeffect "", "~{v70}"()
          ret void }
        define void @itself() noinline { call void @itself()
          ret void }
        define amdgpu_kernel void @plain() { call void @leaf()
          ret void }
        define amdgpu_kernel void @unknown(ptr %p) { call void %p()
          ret void }"#;
    check(ir, "gfx90a", |_| true);
    check(ir, "gfx942", |_| true);
}

#[test]
fn random_call_graphs() {
    for seed in 0..24 {
        check(
            &random_module(seed, false),
            ["gfx90a", "gfx90a", "gfx803", "gfx1100"][seed as usize % 4],
            |_| true,
        );
    }
}

/// On a cycle LLVM leaves out whichever call it meets last, so its other totals go by the order of the functions.
#[test]
fn random_call_graphs_with_cycles() {
    (0..8).for_each(|seed| {
        check(&random_module(seed, true), "gfx90a", |field| {
            field == "has_recursion" || field == "vgprs"
        })
    });
}
