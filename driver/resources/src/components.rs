//! The strongly connected components of a call graph.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

/// Returns the components in reverse topological order, so callees come before their callers. The
/// members of each component are in DFS post-order.
pub fn components(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes = Vec::from_iter(successors.iter().map(|_| graph.add_node(())));
    for (caller, callees) in nodes.iter().zip(successors) {
        graph.extend_with_edges(callees.iter().map(|&callee| (*caller, nodes[callee])));
    }
    let (mut search, mut post_order, mut next) =
        (DfsPostOrder::empty(&graph), vec![0; nodes.len()], 0..);
    for &root in &nodes {
        search.move_to(root);
        while let Some(node) = search.next(&graph) {
            post_order[node.index()] = next.next().unwrap_or_default();
        }
    }
    // Unlike petgraph's `tarjan_scc`, this does not recurse, so deep call chains are safe.
    let components = petgraph::algo::kosaraju_scc(&graph).into_iter().map(|mut members| {
        members.sort_by_key(|member| post_order[member.index()]);
        members.into_iter().map(NodeIndex::index).collect()
    });
    components.collect()
}
