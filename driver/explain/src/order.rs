//! A function's block order, and which of its edges fall through or are taken in that order.

use crate::block_map::{MachineBlock, MachineFunction};
use crate::debug_info::{DebugInfo, SourceRange};
use crate::function_report::{Block, Jump, Order, OrderedBlock, TailCall};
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
    let own = Vec::from_iter(code.blocks.iter().map(successors));
    let (cfg, probabilities) = graph_of(&own)?;
    // A conditional tail call has no edge. For counting, it gets one to a block of its own.
    let mut with_exits = own.clone();
    let add_exit = |(index, block): (usize, &MachineBlock)| {
        let exit = (BlockId(with_exits.len() as u32), block.conditional_tail_call()?);
        with_exits[index].push(exit);
        with_exits.push(Vec::new());
        Some(exit.0)
    };
    let exits: PerBlock<Option<BlockId>> = code.blocks.iter().enumerate().map(add_exit).collect();
    let (counted_cfg, counted_probabilities) = graph_of(&with_exits)?;
    let source = |id: BlockId| match (code.blocks.get(id.index()), debug_info) {
        (Some(block), Some(it)) => it.source_range(block.address..block.address + block.size),
        _ => SourceRange::default(),
    };
    let source: PerBlock<SourceRange> = counted_cfg.blocks().map(source).collect();
    let machine = Machine {
        cfg: &counted_cfg,
        probabilities: &counted_probabilities,
        line_match: LineMatch::of_all(&source, ir.map_or(&[], |(_, blocks)| blocks), line_totals),
        ir: ir.map(|(ir, _)| ir),
        entry_count: code.entry_count,
    };
    let (counts, shared) = (machine.counts(), shared_dispatch(&cfg, &source));
    let own_edges = |block| counted_cfg.outgoing(block).take(cfg.outgoing(block).len());
    let edges = cfg.blocks().flat_map(own_edges).map(|edge| counts.edges[edge]).collect();
    let placed = |((block, source), id): ((&MachineBlock, SourceRange), BlockId)| OrderedBlock {
        id: block.id,
        address: Some(block.address),
        bytes: block.size,
        count: counts.blocks[id].times,
        is_estimate: counts.blocks[id].is_estimate,
        place: source.first,
        jumps: Vec::new(),
        is_shared_dispatch: shared[id],
        tail_call: exits[id]
            .map(|exit| counts.edges[counted_cfg.incoming(exit)[0]])
            .map(|it| TailCall { count: it.times, is_estimate: it.is_estimate }),
        end_place: source.last,
        origins: source.origins,
    };
    let blocks = code.blocks.iter().zip(source.0).zip(cfg.blocks()).map(placed).collect();
    let order = with_jumps(&cfg, &Vec::from_iter(cfg.blocks()), blocks, &probabilities, &edges);
    Some(Order { is_real: true, ..order })
}

/// Finds the blocks that lead to an indirect jump without passing a line. LLVM leaves code with no
/// line when it merges that of several.
fn shared_dispatch(cfg: &Cfg, source: &PerBlock<SourceRange>) -> PerBlock<bool> {
    let (mut is_shared, has_no_line) =
        (cfg.per_block(false), |&id: &BlockId| source[id].origins.is_empty());
    if cfg.blocks().all(|id| has_no_line(&id)) {
        return is_shared;
    }
    let mut pending =
        Vec::from_iter(cfg.blocks().filter(has_no_line).filter(|&id| cfg.outgoing(id).len() > 2));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_shared[id], true) {
            pending.extend(cfg.predecessors(id).filter(has_no_line));
        }
    }
    is_shared
}

fn graph_of(successors: &[Vec<(BlockId, Probability)>]) -> Option<(Cfg, PerEdge<Probability>)> {
    let cfg = Cfg::new(successors.iter().map(|all| all.iter().map(|&(next, _)| next)))?;
    Some((cfg, successors.iter().flatten().map(|&(_, probability)| probability).collect()))
}

/// The fallback without machine code: the IR blocks, each followed by its likeliest successor.
pub fn from_ir(ir: &Ir, blocks: &[Block]) -> Order {
    let (cfg, is_estimate) = (&ir.cfg, ir.is_estimate());
    let flow = |edge| blocks[cfg.source(edge).index()].frequency * ir.probabilities[edge].as_f64();
    let order = place(cfg, &cfg.edges().map(flow).collect());
    let placed = |&id: &BlockId| {
        let place = ir.description.place(ir.description.function.body.blocks[id.index()].site);
        OrderedBlock {
            id: id.0.into(),
            address: None,
            bytes: 0,
            count: ir.counts.blocks[id],
            is_estimate,
            end_place: place.clone(),
            place,
            jumps: Vec::new(),
            tail_call: None,
            is_shared_dispatch: false,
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
    let tail_calls: u64 =
        blocks.iter().filter_map(|block| block.tail_call).map(|call| call.count).sum();
    let [taken, taken_in_our_placement] = [order, &place(cfg, &flows)]
        .map(|order| taken_flow(cfg, &flows, order).round() as u64 + tail_calls);
    Order { is_real: false, blocks, taken, taken_in_our_placement }
}
