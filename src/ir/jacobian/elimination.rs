//! Applies the chain rule to local derivatives, by vertex elimination (Griewank and Reese, 1991).
//!
//! Each float on the way from the states to the rates is a vertex of a graph, and each local
//! derivative an edge. To eliminate a vertex is to join each edge into it with each edge out of it.
//! For a stencil that only widens the band. For a mean that every rate reads it would fill the
//! matrix, so such a vertex stays, as an unknown with a row and a column of its own (a *border*).
//!
//! The structure is worked out once. What is left for each point is a list of multiply-adds.

use std::ops::Range;

use crate::numerics::solver::linear::{Pattern, SparseJacobian};

/// A vertex is eliminated if that makes at most this many edges for each that it removes.
const GREATEST_FILL: usize = 4;
/// One with more sources than this is eliminated only if a single vertex reads it. This bounds the
/// work on a deep stack of stencils.
const WIDEST_ELIMINATED: usize = 256;
/// The place among the products that holds 1, by which a derivative that needs no chain is multiplied.
const ONE: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vertex {
    /// With its row and column in the matrix. The edges into it are those of its rate.
    State(usize),
    Time,
    /// It may lie on a cycle, so it is never eliminated.
    Unknown,
    /// It comes after the intermediates that it reads.
    Intermediate,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: usize,
    /// The cell of memory that holds the derivative.
    pub cell: usize,
}

pub trait LinearisedGraph {
    fn vertices(&self) -> &[Vertex];

    /// Replaces `edges`. Several from one source add up.
    fn edges_into(&self, vertex: usize, edges: &mut Vec<Edge>);
}

/// `products[sum] += memory[cell] * products[factor]`.
#[derive(Clone, Copy)]
struct MultiplyAdd {
    sum: u32,
    cell: u32,
    factor: u32,
}

/// A path from a vertex that stays: an edge, times the product that stands for the rest of the way.
#[derive(Clone, Copy)]
struct Path {
    source: u32,
    cell: u32,
    factor: u32,
}

/// An intermediate that stays in the matrix.
struct Border {
    index: usize,
    /// Its entries, by their places in the pattern.
    row: Range<usize>,
    column: Vec<usize>,
}

#[derive(Default)]
pub struct Elimination {
    /// The states, then the unknowns, then the borders.
    pub pattern: Pattern,
    /// For each entry of the pattern, the cell that holds it. Those in `chained` are overwritten.
    cells: Vec<u32>,
    /// Each entry that takes the chain rule, with its place among the products.
    chained: Vec<(usize, u32)>,
    /// Each row that depends on the time, with the place of that derivative among the products.
    with_time: Vec<(usize, u32)>,
    steps: Vec<MultiplyAdd>,
    products: Vec<f64>,
    borders: Vec<Border>,
}

impl Elimination {
    pub fn new(graph: &impl LinearisedGraph) -> Self {
        let vertices = graph.vertices();
        let mut planner = Planner {
            graph,
            plan: Self::default(),
            eliminated: vec![None; vertices.len()],
            sources: vec![0],
            edges: Vec::new(),
            paths: Vec::new(),
        };
        let borders = planner.eliminate_intermediates();
        planner.fill_matrix(&borders);
        planner.plan.products = vec![0.0; planner.sources.len()];
        planner.plan
    }

    /// Fills the `values` of the pattern's entries, and `with_time`.
    pub fn evaluate(&mut self, read: impl Fn(usize) -> f64, out: &mut SparseJacobian) {
        let products = &mut self.products;
        products.fill(0.0);
        products[ONE as usize] = 1.0;
        for step in &self.steps {
            products[step.sum as usize] +=
                read(step.cell as usize) * products[step.factor as usize];
        }
        out.values.clear();
        out.values.extend(self.cells.iter().map(|&cell| read(cell as usize)));
        for &(entry, product) in &self.chained {
            out.values[entry] = products[product as usize];
        }
        out.with_time.clear();
        if !self.with_time.is_empty() {
            out.with_time.resize(self.pattern.len, 0.0);
        }
        for &(row, product) in &self.with_time {
            out.with_time[row] = products[product as usize];
        }
        for border in self.borders.iter().rev() {
            border.equilibrate(out);
        }
    }
}

impl Border {
    /// Changes the border's unit so that the greatest entry of its column is 1. Its row is then of the
    /// size that the entries of the full matrix would have. In other units, the LU might take that
    /// dense row for an early pivot, which would fill the factors.
    fn equilibrate(&self, out: &mut SparseJacobian) {
        let unit = self.column.iter().map(|&entry| out.values[entry].abs()).fold(0.0, f64::max);
        if !unit.is_normal() {
            return;
        }
        for &entry in &self.column {
            out.values[entry] /= unit;
        }
        for value in &mut out.values[self.row.clone()] {
            *value *= unit;
        }
        if let Some(slope) = out.with_time.get_mut(self.index) {
            *slope *= unit;
        }
    }
}

struct Planner<'a, G> {
    graph: &'a G,
    plan: Elimination,
    /// For each vertex that is eliminated, the products that are its derivatives.
    eliminated: Vec<Option<Range<u32>>>,
    /// For each product, the vertex with which it is a derivative.
    sources: Vec<u32>,
    edges: Vec<Edge>,
    paths: Vec<Path>,
}

impl<G: LinearisedGraph> Planner<'_, G> {
    /// For each vertex, the number of edges out of it that lead on to a rate.
    fn count_readers(&mut self) -> Vec<usize> {
        let vertices = self.graph.vertices();
        let (intermediates, others): (Vec<_>, Vec<_>) =
            (0..vertices.len()).partition(|&vertex| vertices[vertex] == Vertex::Intermediate);
        let mut readers = vec![0; vertices.len()];
        if intermediates.is_empty() {
            return readers;
        }
        for vertex in others.into_iter().chain(intermediates.into_iter().rev()) {
            if vertices[vertex] != Vertex::Intermediate || readers[vertex] > 0 {
                self.graph.edges_into(vertex, &mut self.edges);
                for edge in &self.edges {
                    readers[edge.source] += 1;
                }
            }
        }
        readers
    }

    /// The paths into a vertex through those that are eliminated, by their sources.
    fn paths_into(&mut self, vertex: usize) -> Vec<Path> {
        let mut paths = std::mem::take(&mut self.paths);
        paths.clear();
        self.graph.edges_into(vertex, &mut self.edges);
        for edge in &self.edges {
            let cell = edge.cell as u32;
            match self.eliminated[edge.source].clone() {
                Some(products) => {
                    for factor in products {
                        paths.push(Path { source: self.sources[factor as usize], cell, factor });
                    }
                }
                None => paths.push(Path { source: edge.source as u32, cell, factor: ONE }),
            }
        }
        paths.sort_by_key(|path| path.source);
        paths
    }

    /// Has some paths from one source added up. Returns the place of the sum among the products.
    fn add_up(&mut self, paths: &[Path]) -> u32 {
        let sum = self.sources.len() as u32;
        self.sources.push(paths[0].source);
        for &Path { cell, factor, .. } in paths {
            self.plan.steps.push(MultiplyAdd { sum, cell, factor });
        }
        sum
    }

    /// Returns the intermediates that stay.
    fn eliminate_intermediates(&mut self) -> Vec<usize> {
        let mut borders = Vec::new();
        for (vertex, readers) in self.count_readers().into_iter().enumerate() {
            if self.graph.vertices()[vertex] != Vertex::Intermediate || readers == 0 {
                continue;
            }
            let paths = self.paths_into(vertex);
            if is_worth_eliminating(by_source(&paths).count(), readers) {
                let first = self.sources.len() as u32;
                for parallel in by_source(&paths) {
                    self.add_up(parallel);
                }
                self.eliminated[vertex] = Some(first..self.sources.len() as u32);
            } else {
                borders.push(vertex);
            }
            self.paths = paths;
        }
        borders
    }

    /// Gives each vertex that stays its row.
    fn fill_matrix(&mut self, borders: &[usize]) {
        let vertices = self.graph.vertices();
        let mut indices = vec![None; vertices.len()];
        let mut rows = Vec::new();
        for (vertex, &kind) in vertices.iter().enumerate() {
            if let Vertex::State(index) = kind {
                indices[vertex] = Some(index);
                rows.push((vertex, index));
            }
        }
        let unknowns = (0..vertices.len()).filter(|&vertex| vertices[vertex] == Vertex::Unknown);
        for vertex in unknowns.chain(borders.iter().copied()) {
            indices[vertex] = Some(rows.len());
            rows.push((vertex, rows.len()));
        }
        self.plan.pattern.len = rows.len();

        let first_border = rows.len() - borders.len();
        for (vertex, index) in rows {
            let row = self.fill_row(vertex, index, &indices);
            if index >= first_border {
                self.plan.borders.push(Border { index, row, column: Vec::new() });
            }
        }
        for (entry, &(_, column)) in self.plan.pattern.entries.iter().enumerate() {
            if column >= first_border {
                self.plan.borders[column - first_border].column.push(entry);
            }
        }
    }

    /// Returns the places of the row's entries in the pattern. Only the time has no index.
    fn fill_row(&mut self, vertex: usize, row: usize, indices: &[Option<usize>]) -> Range<usize> {
        let first = self.plan.cells.len();
        let paths = self.paths_into(vertex);
        for parallel in by_source(&paths) {
            let Some(column) = indices[parallel[0].source as usize] else {
                let sum = self.add_up(parallel);
                self.plan.with_time.push((row, sum));
                continue;
            };
            if !matches!(parallel, [Path { factor: ONE, .. }]) {
                let sum = self.add_up(parallel);
                self.plan.chained.push((self.plan.cells.len(), sum));
            }
            self.plan.pattern.entries.push((row, column));
            self.plan.cells.push(parallel[0].cell);
        }
        self.paths = paths;
        first..self.plan.cells.len()
    }
}

fn by_source(paths: &[Path]) -> impl Iterator<Item = &[Path]> {
    paths.chunk_by(|a, b| a.source == b.source)
}

/// Markowitz's count: elimination makes an edge for each pair of a source and a reader.
fn is_worth_eliminating(sources: usize, readers: usize) -> bool {
    let is_sparse = sources.saturating_mul(readers) <= GREATEST_FILL * (sources + readers);
    readers == 1 || (is_sparse && sources <= WIDEST_ELIMINATED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each vertex, the source and the derivative of each edge. A cell holds its own number.
    struct Listed(Vec<Vertex>, Vec<Vec<(usize, usize)>>);

    impl LinearisedGraph for Listed {
        fn vertices(&self) -> &[Vertex] {
            &self.0
        }

        fn edges_into(&self, vertex: usize, edges: &mut Vec<Edge>) {
            *edges = self.1[vertex].iter().map(|&(source, cell)| Edge { source, cell }).collect();
        }
    }

    fn evaluated(graph: &Listed) -> SparseJacobian {
        let mut elimination = Elimination::new(graph);
        let mut slopes =
            SparseJacobian { pattern: elimination.pattern.clone(), ..SparseJacobian::default() };
        elimination.evaluate(|cell| cell as f64, &mut slopes);
        slopes
    }

    #[test]
    fn paths_are_multiplied_and_parallel_ones_added() {
        use Vertex::{Intermediate, State, Time};
        // a = 2 x + 3 t, b = 5 a + 7 y, x' = 11 a + 13 b, y' = 17 y.
        let slopes = evaluated(&Listed(
            vec![State(0), State(1), Time, Intermediate, Intermediate],
            vec![
                vec![(3, 11), (4, 13)],
                vec![(1, 17)],
                vec![],
                vec![(0, 2), (2, 3)],
                vec![(3, 5), (1, 7)],
            ],
        ));
        assert_eq!(slopes.pattern.entries, [(0, 0), (0, 1), (1, 1)]);
        assert_eq!(slopes.values, [76.0 * 2.0, 13.0 * 7.0, 17.0]);
        assert_eq!(slopes.with_time, [76.0 * 3.0, 0.0]);
    }

    #[test]
    fn a_sum_that_every_rate_reads_becomes_a_border() {
        const LEN: usize = 100;
        // s = 3 (x0 + x1 + ...), and each rate is 8 s.
        let vertices = (0..LEN).map(Vertex::State).chain([Vertex::Intermediate]).collect();
        let mut edges = vec![vec![(LEN, 8)]; LEN];
        edges.push((0..LEN).map(|state| (state, 3)).collect());
        let slopes = evaluated(&Listed(vertices, edges));
        assert_eq!(slopes.pattern.len, LEN + 1);
        assert_eq!(slopes.values, [[1.0; LEN], [24.0; LEN]].concat());
    }
}
