//! Estimates how often the blocks of a machine function ran, from the time that was spent in them.

use crate::program::{Flow, MachineFunction};
use pgokit_cfg::{BlockId, EdgeId, Flows, Observation, Prior, fit};

/// Only the ratios of counts matter to a compiler. This gives them about their true size.
const INSTRUCTIONS_PER_NANOSECOND: f64 = 8.0;

fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// `samples` has a figure for each instruction, and one sample stands for `period` nanoseconds.
pub(super) fn estimate(function: &MachineFunction, samples: &[f64], period: f64) -> Option<Flows> {
    let cfg = &function.cfg;
    let (first, trust, trust0, weight, fall, cap, cfirst, ccall) = (knob("FIRST", 1.0), knob("TRUST", 1.0), knob("TRUST0", 0.0), knob("ALPHA", 0.3), knob("FALL", 0.65), knob("CAP", 1e9), knob("CFIRST", 1.0), knob("CCALL", 0.0));
    let observe = |block: BlockId| {
        let own = function.blocks[block].clone();
        let (mut seen, mut exposure) = (0.0, 0.0);
        let mut sorted = samples[own.clone()].to_vec();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let limit = if sorted.len() > 1 { cap * (sorted[1] + 1.0) } else { 1e18 };
        for index in own.clone() {
            let is_first = index == own.start;
            seen += samples[index].min(limit) * if is_first { first } else { 1.0 };
            exposure += if is_first { cfirst } else { 1.0 };
            if matches!(function.instructions[index].flow, Flow::Call(_)) { exposure += ccall; }
        }
        if exposure == 0.0 { return Observation::default(); }
        Observation { samples: seen, exposure, trust: trust0 + trust * exposure }
    };
    let probability = |edge: EdgeId| {
        let (source, ways) = (cfg.source(edge), cfg.outgoing(cfg.source(edge)).len());
        let closes_loop = cfg.successors(source).any(|target| target <= source);
        match (ways, (cfg.slot(edge) == 0) != closes_loop) {
            (2, true) => fall,
            (2, false) => 1.0 - fall,
            _ => 1.0 / ways as f64,
        }
    };
    let prior = Prior { probabilities: &cfg.edges().map(probability).collect(), weight };
    let mut flows = fit(cfg, &cfg.blocks().map(observe).collect(), &prior)?;
    let all = flows.blocks.iter_mut().chain(flows.edges.iter_mut()).chain([&mut flows.entry]);
    all.for_each(|flow| *flow *= period * INSTRUCTIONS_PER_NANOSECOND);
    if let Ok(path) = std::env::var("DUMP") {
        use std::io::Write;
        let mut out = std::io::BufWriter::new(std::fs::OpenOptions::new().append(true).create(true).open(path).unwrap());
        for block in cfg.blocks().filter(|&it| !function.blocks[it].is_empty()) {
            let own = function.blocks[block].clone();
            let p = if cfg.outgoing(block).len() == 2 && own.end < samples.len() { flows.edges[cfg.outgoing(block).next().unwrap()] / flows.blocks[block] } else { -1.0 };
            writeln!(out, "{} {} {} {}", function.instructions[own.end - 1].address, own.len(), flows.blocks[block], p).unwrap();
        }
    }
    Some(flows)
}
