//! Estimates the weight of each arc for the spanning tree, exactly as `CFGMST::buildEdges` in
//! LLVM's `CFGMST.h` does. The weights decide which arcs get counters and in what order, so every
//! rule here is part of the profile format.

use pgokit_cfg::{Arc, BlockId, Candidate, Cfg, CounterSite, EdgeId, PerBlock, Preference};
use pgokit_llvm::{Analyses, Block, Kind};
use pgokit_protocol::options::Placement;

/// A counter on a critical edge costs a new block, so such edges are kept in the tree.
const CRITICAL_EDGE_FACTOR: u64 = 1000;
const PROBABILITY_BITS: u32 = 31;
/// From this version of LLVM on, the suspend edge of a coroutine never gets a counter.
const SUSPENSIONS_UNCOUNTED_SINCE: u32 = 18;

struct Estimator<'a, 'ir> {
    cfg: &'a Cfg,
    blocks: &'a PerBlock<Block<'ir>>,
    analyses: &'a Analyses<'ir>,
    placement: Placement,
}

pub fn candidates<'ir>(
    cfg: &Cfg,
    blocks: &PerBlock<Block<'ir>>,
    analyses: &Analyses<'ir>,
    placement: Placement,
) -> Vec<Candidate> {
    if cfg.is_exit(BlockId::ENTRY) {
        let candidate = |arc| {
            let preference =
                if arc == Arc::Entry { Preference::Outside } else { Preference::ByWeight };
            Candidate { arc, weight: 0, preference, countable: true }
        };
        return [Arc::Entry, Arc::Exit(BlockId::ENTRY)].map(candidate).to_vec();
    }
    let estimator = Estimator { cfg, blocks, analyses, placement };
    let mut candidates: Vec<Candidate> = cfg.arcs().map(|arc| estimator.candidate(arc)).collect();
    let edge_where = |test: &dyn Fn(EdgeId) -> bool| {
        heaviest(&candidates, |arc| matches!(arc, Arc::Edge(edge) if test(edge)))
    };
    let first_step = edge_where(&|edge| cfg.source(edge) == BlockId::ENTRY);
    let last_step = edge_where(&|edge| cfg.is_exit(cfg.target(edge)));
    let exit = heaviest(&candidates, |arc| matches!(arc, Arc::Exit(_)));
    prefer_counting_early(&mut candidates, Some(0), exit);
    prefer_counting_early(&mut candidates, first_step, last_step);
    candidates
}

/// The index of the heaviest arc that passes `test`. The first one wins a tie.
fn heaviest(candidates: &[Candidate], test: impl Fn(Arc) -> bool) -> Option<usize> {
    let passing = (0..candidates.len()).filter(|&index| test(candidates[index].arc));
    passing.rev().max_by_key(|&index| candidates[index].weight)
}

/// A program may be killed, or write its profile, before it leaves a function. So if an arc near
/// the entry and one near an exit weigh about the same, the late one is made the heavier. It then
/// joins the tree, and the early one gets the counter.
fn prefer_counting_early(candidates: &mut [Candidate], early: Option<usize>, late: Option<usize>) {
    let (Some(early), Some(late)) = (early, late) else { return };
    let (early_weight, late_weight) = (candidates[early].weight, candidates[late].weight);
    // LLVM lets these products wrap, and large weights do.
    if early_weight >= late_weight && early_weight.wrapping_mul(2) < late_weight.wrapping_mul(3) {
        candidates[early].weight = late_weight;
        candidates[late].weight = early_weight.wrapping_add(1);
    }
}

impl Estimator<'_, '_> {
    fn candidate(&self, arc: Arc) -> Candidate {
        let frequency = |block| self.analyses.block_frequency(self.blocks[block]);
        let (weight, preference) = match arc {
            Arc::Entry => {
                let weight = if self.placement.count_entry { 0 } else { frequency(BlockId::ENTRY) };
                // Without an exit, nothing else tells how often the function was entered.
                let returns = self.cfg.blocks().any(|block| self.cfg.is_exit(block));
                (weight, if returns { Preference::ByWeight } else { Preference::Outside })
            }
            Arc::Exit(block) => (frequency(block), Preference::ByWeight),
            Arc::Edge(edge) if self.suspends_coroutine(edge) => {
                // A counter on this edge would break the tail call of symmetric transfer.
                let (weight, preference) = (self.edge_weight(edge), Preference::Outside);
                return Candidate { arc, weight, preference, countable: false };
            }
            Arc::Edge(edge) => {
                let unwinds =
                    self.cfg.is_critical(edge) && self.pad_of(edge) == Some(Kind::LandingPad);
                let preference = if unwinds { Preference::Tree } else { Preference::ByWeight };
                (self.edge_weight(edge), preference)
            }
        };
        Candidate { arc, weight, preference, countable: self.is_countable(arc) }
    }

    fn edge_weight(&self, edge: EdgeId) -> u64 {
        let (from, to) = (self.blocks[self.cfg.source(edge)], self.blocks[self.cfg.target(edge)]);
        if self.placement.count_loop_entries && self.analyses.enters_loop(from, to) {
            return 1;
        }
        let factor = if self.cfg.is_critical(edge) { CRITICAL_EDGE_FACTOR } else { 1 };
        let frequency = self.analyses.block_frequency(from).saturating_mul(factor);
        let share = u128::from(frequency) * u128::from(self.analyses.edge_probability(from, to));
        u64::try_from(share >> PROBABILITY_BITS).unwrap_or(u64::MAX).max(1)
    }

    fn is_countable(&self, arc: Arc) -> bool {
        match CounterSite::of(self.cfg, arc) {
            CounterSite::Block(block) => self.blocks[block].first_insertion_point().is_some(),
            CounterSite::SplitEdge(edge) => {
                let terminator = self.blocks[self.cfg.source(edge)].terminator();
                terminator.kind() != Kind::IndirectBranch && self.pad_of(edge).is_none()
            }
        }
    }

    /// The kind of exception pad that the edge leads to.
    fn pad_of(&self, edge: EdgeId) -> Option<Kind> {
        let kinds = self.blocks[self.cfg.target(edge)].instructions().map(|code| code.kind());
        let first = kinds.into_iter().find(|&kind| kind != Kind::Phi);
        first.filter(|kind| matches!(kind, Kind::LandingPad | Kind::FuncletPad))
    }

    /// Whether the edge leads to the default destination of a switch on `llvm.coro.suspend`.
    fn suspends_coroutine(&self, edge: EdgeId) -> bool {
        let source = self.cfg.source(edge);
        let terminator = self.blocks[source].terminator();
        let condition_callee = || terminator.operand(0)?.as_instruction()?.called_function();
        terminator.kind() == Kind::Switch
            && self.cfg.successors(source).next() == Some(self.cfg.target(edge))
            && condition_callee().is_some_and(|callee| callee.name() == b"llvm.coro.suspend")
            && pgokit_llvm::llvm_version() >= SUSPENSIONS_UNCOUNTED_SINCE
    }
}
