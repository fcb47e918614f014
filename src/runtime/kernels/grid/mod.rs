//! Sorts a copy of the agents' places into cells, about a radius high and a quarter of that wide.
//! The cells of one row lie together, so a search reads a few short runs of memory.
//!
//! The grid is an array while that has a few cells for each agent. Otherwise, as with far outliers,
//! only the rows that hold agents are kept.

mod cells;

use std::ops::Range;

use rayon::prelude::*;

use super::simd::Simd;
pub use cells::Array;
use cells::{Bounds, CellsOf};

/// Agents and coordinates are followed by this many spare cells, so that a vector load may overshoot.
pub const PADDING: usize = 16;
/// The cells of a row within one height. Narrow cells keep the runs short, and cost no further runs.
const CELLS_ACROSS: f64 = 4.0;
/// So many agents are enough to tell the usual radius and spacing.
const SAMPLE: usize = 256;
const PARALLEL_CHUNK: usize = 1 << 13;
/// The cell of an agent that is left out.
const ABSENT: u32 = u32::MAX;

/// A value for each agent, or one for all.
#[derive(Clone, Copy)]
pub struct AgentColumn<'a>(pub &'a [f64]);

impl AgentColumn<'_> {
    #[inline(always)]
    pub fn at(self, agent: usize) -> f64 {
        self.0[agent.min(self.0.len() - 1)]
    }
}

/// The agents of one group.
pub struct Member<'a> {
    pub group: u32,
    pub count: usize,
    pub active: AgentColumn<'a>,
    pub position: Vec<AgentColumn<'a>>,
}

impl Member<'_> {
    /// An agent that is not active, or is nowhere, has no place.
    #[inline(always)]
    fn place<const D: usize>(&self, agent: usize) -> Option<[f64; D]> {
        let place: [f64; D] = std::array::from_fn(|axis| self.position[axis].at(agent));
        let has_place = self.active.at(agent) != 0.0 && place.iter().all(|x| x.is_finite());
        if has_place { Some(place) } else { None }
    }

    /// Whether each axis has a value for each agent, as vector loops need.
    fn has_own_places(&self) -> bool {
        self.count > 0 && self.position.iter().all(|axis| axis.0.len() == self.count)
    }

    /// The range of each axis, if vector loops can find it and every active agent has a place.
    fn bounds(&self) -> Option<Vec<(f64, f64)>> {
        if !self.has_own_places() {
            return None;
        }
        let along =
            |axis: &AgentColumn| Simd::chosen().run(Bounds { values: axis.0, active: self.active });
        self.position.iter().map(along).collect()
    }
}

/// A row of cells that holds agents, in a grid that is no array.
#[derive(Clone, Copy)]
struct SparseRow {
    /// Its number along the third axis, and then along the second.
    key: [i64; 2],
    /// Where it starts among the sorted agents.
    start: u32,
}

#[derive(Default)]
pub struct Grid {
    pub len: usize,
    /// The agents in the order of their cells, numbered through all members.
    pub agents: Vec<u32>,
    /// The agents that are not active, or are nowhere. It is empty if the grid has no axes.
    pub left_out: Vec<u32>,
    pub coordinates: [Vec<f64>; 3],
    /// Each member's group, and its agents' numbers. Both rise from one member to the next.
    pub members: Vec<(u32, Range<usize>)>,
    /// The height of a cell, and the corners of the box around all agents.
    pub height: f64,
    pub low: [f64; 3],
    pub high: [f64; 3],
    scale: [f64; 3],
    /// The number of cells along each axis, or 0 if only rows with agents are kept.
    size: [usize; 3],
    starts: Vec<u32>,
    cells: Vec<u32>,
    rows: Vec<SparseRow>,
}

/// Calls `work` with each chunk of `items` and its start, on all threads if `is_parallel`.
fn in_chunks<T: Send>(items: &mut [T], is_parallel: bool, work: impl Fn(usize, &mut [T]) + Sync) {
    if is_parallel {
        items
            .par_chunks_mut(PARALLEL_CHUNK)
            .enumerate()
            .for_each(|(index, chunk)| work(index * PARALLEL_CHUNK, chunk));
    } else {
        work(0, items);
    }
}

/// Turns the bits of a float into an integer in the floats' order, and back.
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// For shares that fall, so that each search leaves less for the next. `None` if there are no values.
fn quantiles<const N: usize>(
    values: impl Iterator<Item = f64>,
    shares: [f64; N],
) -> Option<[f64; N]> {
    let mut keys: Vec<_> = values.map(|value| ordered(value.to_bits() as i64)).collect();
    let last = keys.len().checked_sub(1)?;
    Some(shares.map(|share| {
        let at = (last as f64 * share).round() as usize;
        keys.select_nth_unstable(at);
        keys.truncate(at + 1);
        f64::from_bits(ordered(keys[at]) as u64)
    }))
}

impl Grid {
    /// `radii` are those of the agents that will search it.
    pub fn build(&mut self, members: &[Member], radii: AgentColumn, is_parallel: bool) {
        let mut total = 0;
        self.members.clear();
        for member in members {
            self.members.push((member.group, total..total + member.count));
            total += member.count;
        }
        self.agents.clear();
        self.left_out.clear();
        match members[0].position.len() {
            0 => self.agents.extend(Self::placed::<0>(members).map(|(agent, _)| agent)),
            2 => self.sort::<2>(members, radii, total, is_parallel),
            3 => self.sort::<3>(members, radii, total, is_parallel),
            axes => unreachable!("a position has {axes} axes"),
        }
        self.len = self.agents.len();
        self.agents.extend([0; PADDING]);
    }

    fn placed<const D: usize>(members: &[Member]) -> impl Iterator<Item = (u32, [f64; D])> {
        let all = members
            .iter()
            .flat_map(|member| (0..member.count).map(move |agent| member.place::<D>(agent)));
        all.zip(0..).filter_map(|(place, agent)| Some((agent, place?)))
    }

    /// The member that an agent belongs to, and its id there.
    #[inline(always)]
    pub fn identify(&self, agent: u32) -> (usize, usize) {
        identify(&self.members, agent)
    }

    /// The usual gap between agents, from the middle half of a sample, which outliers do not sway.
    fn spacing<const D: usize>(&self, members: &[Member], total: usize) -> f64 {
        /// Knuth's multiplicative hash keeps the sample from following the rows of a lattice.
        const MULTIPLIER: usize = 2_654_435_761;

        let picks = total.min(SAMPLE);
        let mut sample = Vec::new();
        for pick in 0..picks {
            let agent = if total > SAMPLE { pick * MULTIPLIER % total } else { pick };
            let (member, id) = self.identify(agent as u32);
            sample.extend(members[member].place::<D>(id));
        }
        let mut extents = [0.0; D];
        for (axis, extent) in extents.iter_mut().enumerate() {
            let coordinates = sample.iter().map(|place| place[axis]);
            if let Some([high, low]) = quantiles(coordinates, [0.75, 0.25]) {
                *extent = 2.0 * (high - low);
            }
        }
        extents.sort_by(|a, b| b.total_cmp(a));
        // The agents may fill a line, a plane or space. The widest of those spacings is the true one.
        let count = (total * sample.len()) as f64 / picks as f64;
        let mut spacing: f64 = 0.0;
        for axes in 1..=D {
            let volume: f64 = extents[..axes].iter().product();
            spacing = spacing.max(libm::pow(volume / count, 1.0 / axes as f64));
        }
        spacing
    }

    /// The median radius, or less if that would put many agents into a cell.
    fn wanted_height<const D: usize>(
        &self,
        members: &[Member],
        radii: AgentColumn,
        total: usize,
    ) -> f64 {
        const SPACINGS_IN_A_CELL: f64 = 3.0;
        /// Each row that a search crosses costs it a run.
        const MOST_ROWS_IN_A_RADIUS: f64 = 8.0;

        let radii = radii.0.iter().step_by(radii.0.len().div_ceil(SAMPLE)).copied();
        let radii = radii.filter(|radius| radius.is_normal() && *radius > 0.0);
        let roomy = SPACINGS_IN_A_CELL * self.spacing::<D>(members, total);
        match (quantiles(radii, [0.5]), roomy.is_normal()) {
            (Some([radius]), true) => roomy.clamp(radius / MOST_ROWS_IN_A_RADIUS, radius),
            (Some([radius]), false) => radius,
            (None, true) => roomy / 2.0,
            (None, false) => 1.0,
        }
    }

    fn set_height(&mut self, height: f64) {
        /// Within these, the scales and their products with coordinates stay finite.
        const LEAST: f64 = 1e-150;
        const GREATEST: f64 = 1e150;

        self.height = height.clamp(LEAST, GREATEST);
        self.scale = [CELLS_ACROSS / self.height, 1.0 / self.height, 1.0 / self.height];
    }

    /// Makes the grid an array, with coarser cells if need be, unless that would be nearly empty.
    fn choose_cells(&mut self, height: f64, total: usize) {
        const MOST_CELLS_FOR_AN_AGENT: usize = 4;
        const CELLS_FOR_ANY_GRID: usize = 256;

        let most = (MOST_CELLS_FOR_AN_AGENT * total + CELLS_FOR_ANY_GRID).min(i32::MAX as usize);
        for coarser in [1.0, 2.0, 4.0, 8.0] {
            self.set_height(height * coarser);
            let size = [0, 1, 2]
                .map(|axis| ((self.high[axis] - self.low[axis]) * self.scale[axis]).floor() + 1.0);
            if size.iter().product::<f64>() <= most as f64 {
                self.size = size.map(|cells| cells as usize);
                return;
            }
        }
        self.set_height(height);
        self.size = [0; 3];
    }

    fn sparse_cell(&self, axis: usize, x: f64) -> i64 {
        (x * self.scale[axis]).floor() as i64
    }

    /// The key of the sparse row that holds a place, after a shift along each axis.
    fn row_key(&self, place: &[f64], shift: f64) -> [i64; 2] {
        [2, 1].map(|axis| match place.get(axis) {
            Some(&x) => self.sparse_cell(axis, x + shift),
            None => 0,
        })
    }

    /// Finds the box around the agents, and lists those that are left out.
    fn survey<const D: usize>(&mut self, members: &[Member]) {
        let mut low = [f64::MAX; D];
        let mut high = [f64::MIN; D];
        let mut widen = |axis: usize, (least, greatest): (f64, f64)| {
            // Nothing here is NaN, and `min` would wait for its check of that.
            low[axis] = if least < low[axis] { least } else { low[axis] };
            high[axis] = if greatest > high[axis] { greatest } else { high[axis] };
        };
        for (member, (_, numbers)) in members.iter().zip(&self.members) {
            let number = |agent: usize| (numbers.start + agent) as u32;
            if let Some(bounds) = member.bounds() {
                for (axis, range) in bounds.into_iter().enumerate() {
                    widen(axis, range);
                }
                if !matches!(member.active.0, [all] if *all != 0.0) {
                    let inactive = (0..member.count).filter(|&it| member.active.at(it) == 0.0);
                    self.left_out.extend(inactive.map(number));
                }
                continue;
            }
            for agent in 0..member.count {
                let Some(place) = member.place::<D>(agent) else {
                    self.left_out.push(number(agent));
                    continue;
                };
                for (axis, x) in place.into_iter().enumerate() {
                    widen(axis, (x, x));
                }
            }
        }
        self.low = [0.0; 3];
        self.high = [0.0; 3];
        let has_agents = low[0] <= high[0];
        if has_agents {
            self.low[..D].copy_from_slice(&low);
            self.high[..D].copy_from_slice(&high);
        }
    }

    fn sort<const D: usize>(
        &mut self,
        members: &[Member],
        radii: AgentColumn,
        total: usize,
        is_parallel: bool,
    ) {
        self.survey::<D>(members);
        self.choose_cells(self.wanted_height::<D>(members, radii, total), total);
        if self.size[0] > 0 {
            self.count_into_cells::<D>(members, total, is_parallel);
        } else {
            self.sort_into_rows::<D>(members);
        }
        for axis in 0..D {
            self.copy_coordinates(members, axis, is_parallel);
        }
    }

    fn copy_coordinates(&mut self, members: &[Member], axis: usize, is_parallel: bool) {
        let Self { agents, coordinates, members: numbers, .. } = self;
        coordinates[axis].resize(agents.len() + PADDING, 0.0);
        in_chunks(&mut coordinates[axis][..agents.len()], is_parallel, |start, chunk| {
            let sorted = chunk.iter_mut().zip(&agents[start..]);
            if let [only] = members {
                let column = only.position[axis];
                for (x, &agent) in sorted {
                    *x = column.at(agent as usize);
                }
            } else {
                for (x, &agent) in sorted {
                    let (member, id) = identify(numbers, agent);
                    *x = members[member].position[axis].at(id);
                }
            }
        });
    }

    /// A counting sort, which keeps the agents of one cell in the order of their ids.
    fn count_into_cells<const D: usize>(
        &mut self,
        members: &[Member],
        total: usize,
        is_parallel: bool,
    ) {
        let mut cells = std::mem::take(&mut self.cells);
        cells.resize(total, ABSENT);
        let array = self.array().expect("the grid is an array");
        for (member, (_, numbers)) in members.iter().zip(&self.members) {
            in_chunks(&mut cells[numbers.clone()], is_parallel, |start, cells| {
                if member.has_own_places() {
                    let axes = std::array::from_fn(|axis| &member.position[axis].0[start..]);
                    return Simd::chosen().run(CellsOf::<D> { array, axes, cells });
                }
                for (cell, id) in cells.iter_mut().zip(start..) {
                    let place = std::array::from_fn(|axis| member.position[axis].at(id));
                    *cell = array.cell_of::<D>(place);
                }
            });
        }
        for &agent in &self.left_out {
            cells[agent as usize] = ABSENT;
        }
        // A cell's count goes two places on. After the sums, the place after the cell has its start,
        // and placing the agents moves that on to the start of the next cell.
        self.starts.clear();
        self.starts.resize(self.size.iter().product::<usize>() + 2, 0);
        for &cell in &cells {
            if cell != ABSENT {
                self.starts[cell as usize + 2] += 1;
            }
        }
        let mut count = 0;
        for start in &mut self.starts {
            count += *start;
            *start = count;
        }
        self.agents.reserve_exact(count as usize + PADDING);
        self.agents.resize(count as usize, 0);
        for (&cell, agent) in cells.iter().zip(0..).filter(|&(&cell, _)| cell != ABSENT) {
            let next = &mut self.starts[cell as usize + 1];
            self.agents[*next as usize] = agent;
            *next += 1;
        }
        self.cells = cells;
    }

    fn sort_into_rows<const D: usize>(&mut self, members: &[Member]) {
        struct Entry {
            row: [i64; 2],
            x: f64,
            agent: u32,
        }
        let entry = |(agent, place): (u32, [f64; D])| Entry {
            row: self.row_key(&place, 0.0),
            x: place[0],
            agent,
        };
        let mut sorted: Vec<_> = Self::placed::<D>(members).map(entry).collect();
        sorted.sort_unstable_by(|a, b| {
            a.row.cmp(&b.row).then(a.x.total_cmp(&b.x)).then(a.agent.cmp(&b.agent))
        });
        self.rows.clear();
        for (entry, start) in sorted.iter().zip(0..) {
            self.agents.push(entry.agent);
            if self.rows.last().is_none_or(|row| row.key != entry.row) {
                self.rows.push(SparseRow { key: entry.row, start });
            }
        }
    }

    /// Whether a search this far from `centre` is sure to reach every agent.
    pub fn is_within(&self, centre: &[f64], reach: f64) -> bool {
        let corners = self.low.iter().zip(&self.high);
        centre
            .iter()
            .zip(corners)
            .all(|(x, (low, high))| 2.0 * (x - low).abs().max((x - high).abs()) <= reach)
    }

    /// `None` unless the grid is an array.
    #[inline(always)]
    pub fn array(&self) -> Option<Array<'_>> {
        if self.size[0] == 0 {
            return None;
        }
        Some(Array {
            starts: &self.starts,
            low: self.low,
            scale: self.scale,
            size: self.size.map(|size| size as u32),
            last: self.size.map(|size| (size - 1) as f64),
        })
    }

    /// Lists runs of sorted agents that hold all within `radius` of `centre`, if the grid is no array.
    pub fn sparse_runs(&self, centre: &[f64], radius: f64, runs: &mut Vec<Range<usize>>) {
        let low = self.row_key(centre, -radius);
        let high = self.row_key(centre, radius);
        let mut at = self.rows.partition_point(|row| row.key < low);
        while let Some(&SparseRow { key: key @ [layer, up], start }) = self.rows.get(at)
            && key <= high
        {
            if !(low[1]..=high[1]).contains(&up) {
                // This skips to the first row within reach, in this layer or the next.
                let next = [layer.saturating_add(i64::from(up > high[1])), low[1]];
                at += self.rows[at..].partition_point(|row| row.key < next).max(1);
                continue;
            }
            at += 1;
            let start = start as usize;
            let end = match self.rows.get(at) {
                Some(next) => next.start as usize,
                None => self.len,
            };
            let xs = &self.coordinates[0][start..end];
            runs.push(
                start + xs.partition_point(|&x| x < centre[0] - radius)
                    ..start + xs.partition_point(|&x| x <= centre[0] + radius),
            );
        }
    }
}

#[inline(always)]
fn identify(members: &[(u32, Range<usize>)], agent: u32) -> (usize, usize) {
    let member = members.partition_point(|(_, numbers)| numbers.end <= agent as usize);
    (member, agent as usize - members[member].1.start)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Coordinates from 0 to 10 that follow no lattice, as a column for each axis.
    pub fn scattered<const D: usize>(count: usize) -> [Vec<f64>; D] {
        let coordinate =
            |axis, at| 10.0 * crate::ir::Binary::Random.apply((axis as f64, at as f64));
        std::array::from_fn(|axis| (0..count).map(|at| coordinate(axis, at)).collect())
    }

    /// A grid of one group, all of whose agents are active.
    pub fn grid_of(axes: &[Vec<f64>], radius: f64) -> Grid {
        let position = axes.iter().map(|axis| AgentColumn(axis)).collect();
        let member =
            Member { group: 0, count: axes[0].len(), active: AgentColumn(&[1.0]), position };
        let mut grid = Grid::default();
        grid.build(&[member], AgentColumn(&[radius]), false);
        grid
    }

    #[test]
    fn quantiles_are_the_values_at_their_ranks() {
        let values = [3.0, -0.5, 8.0, -7.0, -2.0];
        assert_eq!(quantiles(values.into_iter(), [0.75, 0.25]), Some([3.0, -2.0]));
        assert_eq!(quantiles([4.0].into_iter(), [0.75, 0.25]), Some([4.0, 4.0]));
        assert_eq!(quantiles([].into_iter(), [0.5]), None);
    }

    #[test]
    fn every_agent_is_kept_once_with_its_own_coordinates() {
        for has_outlier in [false, true] {
            let mut axes = scattered::<3>(200);
            axes[1][7] = if has_outlier { 1e9 } else { 5.0 };
            let grid = grid_of(&axes, 2.0);
            assert_eq!(grid.array().is_none(), has_outlier);
            let mut agents = grid.agents[..grid.len].to_vec();
            for (sorted, given) in grid.coordinates.iter().zip(&axes) {
                assert!(agents.iter().zip(sorted).all(|(&agent, &x)| given[agent as usize] == x));
            }
            agents.sort_unstable();
            assert_eq!(agents, (0..200).collect::<Vec<_>>());
        }
    }

    #[test]
    fn inactive_agents_do_not_widen_the_grid() {
        let active: Vec<_> = (0..19).map(|id| f64::from(id % 3)).collect();
        let xs: Vec<_> = (0..19).map(|id| if id == 9 { f64::NAN } else { f64::from(id) }).collect();
        let member = Member {
            group: 0,
            count: 19,
            active: AgentColumn(&active),
            position: vec![AgentColumn(&xs); 2],
        };
        let mut grid = Grid::default();
        grid.build(&[member], AgentColumn(&[4.0]), false);
        assert_eq!((grid.low, grid.high), ([1.0, 1.0, 0.0], [17.0, 17.0, 0.0]));
        assert_eq!((grid.len, &grid.left_out[..]), (12, &[0, 3, 6, 9, 12, 15, 18][..]));
    }

    #[test]
    fn agents_that_are_inactive_or_nowhere_are_left_out() {
        let position = vec![AgentColumn(&[0.0, 1.0, f64::NAN]), AgentColumn(&[0.0])];
        let member = |group, active| Member { group, count: 3, active, position: position.clone() };
        let members = [member(4, AgentColumn(&[0.0, 1.0, 1.0])), member(9, AgentColumn(&[1.0]))];
        let mut grid = Grid::default();
        grid.build(&members, AgentColumn(&[1.0]), false);
        let mut kept: Vec<_> =
            grid.agents[..grid.len].iter().map(|&it| grid.identify(it)).collect();
        kept.sort_unstable();
        assert_eq!(kept, [(0, 1), (1, 0), (1, 1)]);
        assert_eq!(grid.left_out, [0, 2, 5]);
    }
}
