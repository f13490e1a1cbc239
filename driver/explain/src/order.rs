//! The order of a function's blocks, and the jumps that it leads to.

use crate::block_map::{MachineBlock, MachineFunction};
use crate::debug_info::{DebugInfo, Written};
use crate::evidence::{Ceilings, Evidence};
use crate::explained::{Block, Jump, Order, Placed};
use crate::ir::Ir;
use crate::machine_counts::{Count, Machine};
use pgokit_cfg::{BlockId, Cfg, PerBlock, PerEdge, Probability, place, taken_flow};
use std::collections::HashMap;

/// The most padding that alignment puts between two blocks.
const MAX_PADDING: u64 = 64;

/// The order in the program.
pub fn real(
    code: &MachineFunction,
    debug_info: Option<&DebugInfo>,
    ir: Option<(&Ir, &[Block])>,
    ceilings: &Ceilings,
) -> Option<Order> {
    let indices: HashMap<u64, BlockId> =
        code.blocks.iter().map(|block| block.id).zip((0..).map(BlockId)).collect();
    let successors = |block: &MachineBlock| {
        let known = |&(id, chance): &(u64, u32)| Some((*indices.get(&id)?, Probability(chance)));
        Vec::from_iter(block.successors.iter().filter_map(known))
    };
    let cfg = Cfg::new(
        code.blocks.iter().map(|block| successors(block).into_iter().map(|(next, _)| next)),
    )?;
    let probabilities = code.blocks.iter().flat_map(successors).map(|(_, chance)| chance).collect();
    let written = |block: &MachineBlock| {
        let range = block.address..block.address + block.size;
        debug_info.map_or_else(Written::default, |debug_info| debug_info.written(range))
    };
    let written: PerBlock<Written> = code.blocks.iter().map(written).collect();
    let machine = Machine {
        cfg: &cfg,
        probabilities: &probabilities,
        evidence: Evidence::of_all(&written, ir.map_or(&[], |(_, blocks)| blocks), ceilings),
        ir: ir.map(|(ir, _)| ir),
        entry_count: code.entry_count,
    };
    let counts = machine.counts();
    let placed = |((block, written), id): ((&MachineBlock, Written), BlockId)| Placed {
        id: block.id,
        address: Some(block.address),
        bytes: block.size,
        count: counts.blocks[id].times,
        is_estimate: counts.blocks[id].is_estimate,
        place: written.first,
        jumps: Vec::new(),
        end_place: written.last,
        origins: written.origins,
    };
    let blocks = code.blocks.iter().zip(written.0).zip(cfg.blocks()).map(placed).collect();
    let order =
        with_jumps(&cfg, &Vec::from_iter(cfg.blocks()), blocks, &probabilities, &counts.edges);
    Some(Order { is_real: true, ..order })
}

/// For want of machine code: the IR's blocks, each followed by its likeliest successor.
pub fn simple(ir: &Ir, blocks: &[Block]) -> Order {
    let (cfg, is_estimate) = (&ir.cfg, ir.is_estimate());
    let flow = |edge| blocks[cfg.source(edge).index()].frequency * ir.probabilities[edge].as_f64();
    let order = place(cfg, &cfg.edges().map(flow).collect());
    let placed = |&id: &BlockId| {
        let place = ir.description.place(ir.description.function.blocks[id.index()].location);
        Placed {
            id: id.0.into(),
            address: None,
            bytes: 0,
            count: ir.counts.blocks[id],
            is_estimate,
            end_place: place.clone(),
            place,
            jumps: Vec::new(),
            origins: blocks[id.index()].origins.clone(),
        }
    };
    let edges = ir.counts.edges.iter().map(|&times| Count { times, is_estimate }).collect();
    with_jumps(cfg, &order, order.iter().map(placed).collect(), &ir.probabilities, &edges)
}

/// `blocks` goes with `order`.
fn with_jumps(
    cfg: &Cfg,
    order: &[BlockId],
    mut blocks: Vec<Placed>,
    probabilities: &PerEdge<Probability>,
    edges: &PerEdge<Count>,
) -> Order {
    let places = cfg.places(order);
    for (index, &block) in order.iter().enumerate() {
        let end = blocks[index].address.map(|address| address + blocks[index].bytes);
        let jump = |edge| {
            let next = &blocks[places[cfg.target(edge)]];
            // A function that was split goes on far away.
            let is_adjacent = end
                .zip(next.address)
                .is_none_or(|(end, start)| start.wrapping_sub(end) < MAX_PADDING);
            Jump {
                to: next.id,
                count: edges[edge].times,
                is_estimate: edges[edge].is_estimate,
                probability: probabilities[edge].0,
                falls_through: places[cfg.target(edge)] == index + 1 && is_adjacent,
            }
        };
        blocks[index].jumps = cfg.outgoing(block).map(jump).collect();
    }
    let flows = edges.iter().map(|edge| edge.times as f64).collect();
    let [taken, taken_in_our_placement] =
        [order, &place(cfg, &flows)].map(|order| taken_flow(cfg, &flows, order).round() as u64);
    Order { is_real: false, blocks, taken, taken_in_our_placement }
}
