//! A function's block order, and which of its edges fall through or are taken in that order.

use crate::block_map::{MachineBlock, MachineFunction};
use crate::debug_info::{DebugInfo, SourceRange};
use crate::function_report::{Block, Jump, Order, OrderedBlock};
use crate::ir::Ir;
use crate::line_match::{LineMatch, LineTotals};
use crate::machine_counts::{Count, Machine};
use pgokit_cfg::{BlockId, Cfg, PerBlock, PerEdge, Probability, place, taken_flow};
use std::collections::HashMap;

/// The maximum alignment padding between two adjacent blocks.
const MAX_PADDING: u64 = 64;

/// The order of the machine blocks in the executable.
pub fn from_machine_code(
    code: &MachineFunction,
    debug_info: Option<&DebugInfo>,
    ir: Option<(&Ir, &[Block])>,
    line_totals: &LineTotals,
) -> Option<Order> {
    let indices: HashMap<u64, BlockId> =
        code.blocks.iter().map(|block| block.id).zip((0..).map(BlockId)).collect();
    let successors = |block: &MachineBlock| {
        let known = |&(id, raw): &(u64, u32)| Some((*indices.get(&id)?, Probability(raw)));
        Vec::from_iter(block.successors.iter().filter_map(known))
    };
    let cfg = Cfg::new(
        code.blocks.iter().map(|block| successors(block).into_iter().map(|(next, _)| next)),
    )?;
    let probabilities = code.blocks.iter().flat_map(successors).map(|(_, raw)| raw).collect();
    let source = |block: &MachineBlock| {
        let range = block.address..block.address + block.size;
        debug_info.map_or_else(SourceRange::default, |debug_info| debug_info.source_range(range))
    };
    let source: PerBlock<SourceRange> = code.blocks.iter().map(source).collect();
    let machine = Machine {
        cfg: &cfg,
        probabilities: &probabilities,
        line_match: LineMatch::of_all(&source, ir.map_or(&[], |(_, blocks)| blocks), line_totals),
        ir: ir.map(|(ir, _)| ir),
        entry_count: code.entry_count,
    };
    let counts = machine.counts();
    let placed = |((block, source), id): ((&MachineBlock, SourceRange), BlockId)| OrderedBlock {
        id: block.id,
        address: Some(block.address),
        bytes: block.size,
        count: counts.blocks[id].times,
        is_estimate: counts.blocks[id].is_estimate,
        place: source.first,
        jumps: Vec::new(),
        end_place: source.last,
        origins: source.origins,
    };
    let blocks = code.blocks.iter().zip(source.0).zip(cfg.blocks()).map(placed).collect();
    let order =
        with_jumps(&cfg, &Vec::from_iter(cfg.blocks()), blocks, &probabilities, &counts.edges);
    Some(Order { is_real: true, ..order })
}

/// The fallback without machine code: the IR blocks, each followed by its likeliest successor.
pub fn from_ir(ir: &Ir, blocks: &[Block]) -> Order {
    let (cfg, is_estimate) = (&ir.cfg, ir.is_estimate());
    let flow = |edge| blocks[cfg.source(edge).index()].frequency * ir.probabilities[edge].as_f64();
    let order = place(cfg, &cfg.edges().map(flow).collect());
    let placed = |&id: &BlockId| {
        let place = ir.description.place(ir.description.function.blocks[id.index()].location);
        OrderedBlock {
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

/// Fills in the jumps of `blocks`, which has one element for each element of `order`.
fn with_jumps(
    cfg: &Cfg,
    order: &[BlockId],
    mut blocks: Vec<OrderedBlock>,
    probabilities: &PerEdge<Probability>,
    edges: &PerEdge<Count>,
) -> Order {
    let positions = cfg.places(order);
    for (index, &block) in order.iter().enumerate() {
        let end = blocks[index].address.map(|address| address + blocks[index].bytes);
        let jump = |edge| {
            let next = &blocks[positions[cfg.target(edge)]];
            // In a split function, the next block in the order may be far away.
            let gap = end.zip(next.address).map(|(end, start)| start.wrapping_sub(end));
            let is_adjacent = gap.is_none_or(|gap| gap < MAX_PADDING);
            Jump {
                to: next.id,
                count: edges[edge].times,
                is_estimate: edges[edge].is_estimate,
                probability: probabilities[edge].0,
                falls_through: positions[cfg.target(edge)] == index + 1 && is_adjacent,
            }
        };
        blocks[index].jumps = cfg.outgoing(block).map(jump).collect();
    }
    let flows = edges.iter().map(|edge| edge.times as f64).collect();
    let [taken, taken_in_our_placement] =
        [order, &place(cfg, &flows)].map(|order| taken_flow(cfg, &flows, order).round() as u64);
    Order { is_real: false, blocks, taken, taken_in_our_placement }
}
