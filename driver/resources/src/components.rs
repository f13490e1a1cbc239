//! Strongly connected components, by Tarjan's algorithm without recursion.

/// Callees' components come before their callers'. Within one, each member comes after those that
/// the search reached from it.
pub fn components(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    let mut low = vec![UNSEEN; successors.len()];
    let (mut finished, mut components, mut clock) = (Vec::new(), Vec::new(), 0);
    for root in 0..successors.len() {
        // Each node with its number, its next successor, and how many had finished when it was found.
        let mut path = Vec::new();
        let mut found = Some(root).filter(|&root| low[root] == UNSEEN);
        while found.is_some() || !path.is_empty() {
            if let Some(node) = found.take() {
                clock += 1;
                low[node] = clock;
                path.push((node, clock, 0, finished.len()));
            }
            let Some((node, number, next, earlier)) = path.last_mut() else { break };
            match successors[*node].get(*next) {
                Some(&callee) if low[callee] == UNSEEN => found = Some(callee),
                Some(&callee) => (low[*node], *next) = (low[*node].min(low[callee]), *next + 1),
                None => {
                    finished.push(*node);
                    if low[*node] == *number {
                        let members = finished.split_off(*earlier);
                        members.iter().for_each(|&member| low[member] = DONE);
                        components.push(members);
                    }
                    path.pop();
                }
            }
        }
    }
    components
}
