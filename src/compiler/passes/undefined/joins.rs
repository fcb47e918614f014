//! Finds what each branch of a tick decides: all that it may write before its ways join again.
//!
//! That place is the branch's immediate post-dominator, by Cooper, Harvey and Kennedy's algorithm.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::walk::components;
use crate::ir::{Graph, Slot, Statement, Term};

/// The place where the ways from some branches meet.
pub struct Join {
    /// The position of its label, or the length of the procedure.
    pub at: usize,
    pub branches: Vec<usize>,
    /// Each slot that may be written on the way, with the `or` of the marks of the branches before that.
    pub decided: IndexMap<Slot, Term>,
}

/// The ways between a procedure's statements. Its end is one more node.
struct FlowGraph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl FlowGraph {
    fn new(statements: &[Statement]) -> Self {
        let mut labels = FxHashMap::default();
        for (at, statement) in statements.iter().enumerate() {
            if let Statement::Label(label) = statement {
                labels.insert(*label, at);
            }
        }
        let mut successors = vec![Vec::new(); statements.len() + 1];
        let mut predecessors = successors.clone();
        for (at, statement) in statements.iter().enumerate() {
            successors[at] = statement.targets().iter().map(|label| labels[label]).collect();
            if !statement.is_jump() {
                successors[at].push(at + 1);
            }
            for &next in successors[at].iter() {
                predecessors[next].push(at);
            }
        }
        Self { successors, predecessors }
    }

    /// The nodes that lead to the end, in the postorder of a search backward from there.
    fn postorder(&self) -> Vec<usize> {
        let mut order = Vec::new();
        let mut is_seen = vec![false; self.successors.len()];
        let mut stack = vec![(self.successors.len() - 1, false)];
        while let Some((node, is_expanded)) = stack.pop() {
            if is_expanded {
                order.push(node);
            } else if !std::mem::replace(&mut is_seen[node], true) {
                stack.push((node, true));
                stack.extend(self.predecessors[node].iter().map(|&before| (before, false)));
            }
        }
        order
    }

    fn post_dominators(&self) -> Vec<Option<usize>> {
        let order = self.postorder();
        let end = self.successors.len() - 1;
        let mut rank = vec![0; end + 1];
        for (at, &node) in order.iter().enumerate() {
            rank[node] = at;
        }
        let mut dominators = vec![None; end + 1];
        dominators[end] = Some(end);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &node in order.iter().rev().skip(1) {
                let common = |mut a: usize, mut b: usize| {
                    while a != b {
                        let earlier = if rank[a] < rank[b] { &mut a } else { &mut b };
                        *earlier = dominators[*earlier].unwrap_or(end);
                    }
                    a
                };
                let ahead = self.successors[node].iter().copied();
                let found = ahead.filter(|&next| dominators[next].is_some()).reduce(common);
                has_changed |= std::mem::replace(&mut dominators[node], found) != found;
            }
        }
        dominators
    }

    /// The nodes on the ways from these branches to their join, after the branches themselves.
    fn region(&self, branches: &[usize], join: usize) -> IndexSet<usize> {
        let mut region: IndexSet<_> = branches.iter().copied().collect();
        for at in 0.. {
            let Some(&node) = region.get_index(at) else { break };
            region.extend(self.successors[node].iter().filter(|&&next| next != join));
        }
        region
    }
}

/// The joins of the branches that have a mark, by their position. `written` gives a statement's slots.
pub fn joins(
    g: &Graph,
    statements: &[Statement],
    marks: &IndexMap<usize, Term>,
    written: impl Fn(&Statement) -> Vec<Slot>,
) -> Vec<Join> {
    let flow = FlowGraph::new(statements);
    let dominators = flow.post_dominators();
    let mut by_join = IndexMap::<usize, Vec<usize>>::new();
    for &branch in marks.keys() {
        by_join.entry(dominators[branch].unwrap_or(statements.len())).or_default().push(branch);
    }
    let no = g.constant(0.0);
    let join = |(at, branches): (usize, Vec<usize>)| {
        let region = flow.region(&branches, at);
        let before = |node: usize| {
            flow.predecessors[region[node]].iter().filter_map(|before| region.get_index_of(before))
        };
        let mut after = vec![no; region.len()];
        let mut decided = IndexMap::new();
        components(region.len(), 0..region.len(), before, |members| {
            let own = members.iter().filter(|&&node| node < branches.len());
            let own = own.map(|&node| marks[&region[node]]);
            let earlier = members.iter().flat_map(|&node| before(node)).map(|node| after[node]);
            let mut seen = FxHashSet::from_iter([no]);
            let mark = earlier.chain(own).filter(|&mark| seen.insert(mark));
            let mark = mark.fold(no, |any, mark| g.or(any, mark));
            for &node in members {
                after[node] = mark;
                for slot in statements.get(region[node]).map_or(Vec::new(), &written) {
                    let any = decided.entry(slot).or_insert(no);
                    *any = if *any == mark { mark } else { g.or(*any, mark) };
                }
            }
        });
        Join { at, branches, decided }
    };
    by_join.into_iter().map(join).collect()
}
