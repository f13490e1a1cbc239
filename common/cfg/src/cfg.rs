//! The control-flow graph, with typed indices and tables indexed by them.

use std::ops::{Deref, DerefMut, Index, IndexMut};

macro_rules! index_and_table {
    ($(#[$doc:meta])* $id:ident, $table:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        #[doc = concat!("One value for each [`", stringify!($id), "`].")]
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $table<T>(pub Vec<T>);

        impl<T> Index<$id> for $table<T> {
            type Output = T;
            fn index(&self, id: $id) -> &T {
                &self.0[id.index()]
            }
        }

        impl<T> IndexMut<$id> for $table<T> {
            fn index_mut(&mut self, id: $id) -> &mut T {
                &mut self.0[id.index()]
            }
        }

        impl<T> Deref for $table<T> {
            type Target = [T];
            fn deref(&self) -> &[T] {
                &self.0
            }
        }

        impl<T> DerefMut for $table<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                &mut self.0
            }
        }

        impl<T> FromIterator<T> for $table<T> {
            fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
                Self(values.into_iter().collect())
            }
        }
    };
}

index_and_table!(
    /// A block, numbered in the function's own order.
    BlockId,
    PerBlock
);
index_and_table!(
    /// One successor of one block. A switch with a repeated target has an edge for each case.
    EdgeId,
    PerEdge
);

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

/// An edge, the function's entry or one of its exits. Counting all three kinds, the flow into each
/// block equals the flow out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arc {
    /// From the caller into the entry block.
    Entry,
    Edge(EdgeId),
    /// Out of a block that has no successor.
    Exit(BlockId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cfg {
    /// The index of each block's first edge. One more element at the end holds the number of edges.
    first_edge: Vec<u32>,
    ends: PerEdge<(BlockId, BlockId)>,
    incoming: PerBlock<Vec<EdgeId>>,
}

impl Cfg {
    /// Builds a graph from each block's successors. Returns `None` if there are no blocks, or if a
    /// successor is out of range.
    pub fn new<S: IntoIterator<Item = BlockId>>(
        blocks: impl IntoIterator<Item = S>,
    ) -> Option<Self> {
        let mut first_edge = vec![0];
        let mut ends = Vec::new();
        for (source, successors) in (0..).map(BlockId).zip(blocks) {
            ends.extend(successors.into_iter().map(|target| (source, target)));
            first_edge.push(u32::try_from(ends.len()).ok()?);
        }
        let mut incoming = vec![Vec::new(); first_edge.len() - 1];
        for (edge, (_, target)) in (0..).map(EdgeId).zip(&ends) {
            incoming.get_mut(target.index())?.push(edge);
        }
        let graph = Self { first_edge, ends: PerEdge(ends), incoming: PerBlock(incoming) };
        (graph.block_count() > 0).then_some(graph)
    }

    pub fn block_count(&self) -> usize {
        self.incoming.len()
    }

    pub fn edge_count(&self) -> usize {
        self.ends.len()
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.block_count() as u32).map(BlockId)
    }

    pub fn edges(&self) -> impl ExactSizeIterator<Item = EdgeId> + use<> {
        (0..self.edge_count() as u32).map(EdgeId)
    }

    pub fn per_block<T: Clone>(&self, value: T) -> PerBlock<T> {
        PerBlock(vec![value; self.block_count()])
    }

    pub fn per_edge<T: Clone>(&self, value: T) -> PerEdge<T> {
        PerEdge(vec![value; self.edge_count()])
    }

    /// The block's edges, in the order of its successors.
    pub fn outgoing(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = EdgeId> + ExactSizeIterator + Clone + use<> {
        (self.first_edge[block.index()]..self.first_edge[block.index() + 1]).map(EdgeId)
    }

    pub fn incoming(&self, block: BlockId) -> &[EdgeId] {
        &self.incoming[block]
    }

    pub fn successors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.outgoing(block).map(|edge| self.target(edge))
    }

    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.incoming[block].iter().map(|&edge| self.source(edge))
    }

    pub fn source(&self, edge: EdgeId) -> BlockId {
        self.ends[edge].0
    }

    pub fn target(&self, edge: EdgeId) -> BlockId {
        self.ends[edge].1
    }

    /// The edge's position among its source's successors.
    pub fn slot(&self, edge: EdgeId) -> usize {
        (edge.0 - self.first_edge[self.source(edge).index()]) as usize
    }

    pub fn is_exit(&self, block: BlockId) -> bool {
        self.outgoing(block).len() == 0
    }

    /// Whether the source has several successors and the target has several predecessors.
    pub fn is_critical(&self, edge: EdgeId) -> bool {
        self.outgoing(self.source(edge)).len() > 1 && self.incoming(self.target(edge)).len() > 1
    }

    /// The arc's source and target. `None` stands for the function's callers.
    pub fn arc_ends(&self, arc: Arc) -> (Option<BlockId>, Option<BlockId>) {
        match arc {
            Arc::Entry => (None, Some(BlockId::ENTRY)),
            Arc::Edge(edge) => (Some(self.source(edge)), Some(self.target(edge))),
            Arc::Exit(block) => (Some(block), None),
        }
    }

    pub fn arcs_into(&self, block: BlockId) -> impl Iterator<Item = Arc> + Clone {
        let entry = (block == BlockId::ENTRY).then_some(Arc::Entry);
        entry.into_iter().chain(self.incoming(block).iter().copied().map(Arc::Edge))
    }

    pub fn arcs_out_of(&self, block: BlockId) -> impl Iterator<Item = Arc> + Clone + use<> {
        self.outgoing(block).map(Arc::Edge).chain(self.is_exit(block).then_some(Arc::Exit(block)))
    }

    /// The reachable blocks, in the post-order of a depth-first search from the entry.
    pub fn post_order(&self) -> Vec<BlockId> {
        let (mut is_seen, mut order) = (self.per_block(false), Vec::new());
        is_seen[BlockId::ENTRY] = true;
        let mut path = vec![(BlockId::ENTRY, self.outgoing(BlockId::ENTRY))];
        while let Some((block, edges)) = path.last_mut() {
            let mut targets = edges.map(|edge| self.target(edge));
            match targets.find(|&next| !std::mem::replace(&mut is_seen[next], true)) {
                Some(next) => path.push((next, self.outgoing(next))),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order
    }

    /// The position of each block in `order`, or `usize::MAX` for a block that is not in it.
    pub fn places(&self, order: &[BlockId]) -> PerBlock<usize> {
        let mut places = self.per_block(usize::MAX);
        order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        places
    }

    /// The entry arc, then the outgoing arcs of each block in turn.
    pub fn arcs(&self) -> impl Iterator<Item = Arc> {
        std::iter::once(Arc::Entry).chain(self.blocks().flat_map(|block| self.arcs_out_of(block)))
    }
}
