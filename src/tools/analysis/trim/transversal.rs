//! Orders square equations so that each has a slope on the diagonal (Duff's maximum transversal, 1981).
//!
//! The rate of a position has no slope with that position. A sparse solver that finds no pivot on the
//! diagonal takes one from elsewhere, which spoils its order of elimination, and the factors fill up.

use std::collections::VecDeque;

use crate::runtime::sim::linear::Entry;

/// The new number of each row. One that has a slope on the diagonal moves only to make room for another.
pub fn row_numbers(entries: &[Entry], len: usize) -> Vec<usize> {
    let mut steepest_first: Vec<_> = entries.iter().filter(|entry| entry.value != 0.0).collect();
    steepest_first.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    let mut columns_of = vec![Vec::new(); len];
    let mut numbers = vec![None; len];
    let mut owners = vec![None; len];
    for &Entry { row, column, .. } in steepest_first {
        columns_of[row].push(column);
        if row == column {
            numbers[row] = Some(row);
            owners[row] = Some(row);
        }
    }

    // The row from which a search has come to each column. What a search that fails has met leads to
    // no free column, so it stays marked.
    let mut reached_from = vec![None; len];
    for first in 0..len {
        if numbers[first].is_some() {
            continue;
        }
        let mut met = Vec::new();
        let mut rows = VecDeque::from([first]);
        let mut free = None;
        while free.is_none()
            && let Some(row) = rows.pop_front()
        {
            for &column in &columns_of[row] {
                if reached_from[column].is_none() {
                    reached_from[column] = Some(row);
                    met.push(column);
                    match owners[column] {
                        Some(owner) => rows.push_back(owner),
                        None => free = free.or(Some(column)),
                    }
                }
            }
        }
        if free.is_none() {
            continue;
        }
        // Each row on the path takes the next column, and frees its own.
        while let Some(column) = free
            && let Some(row) = reached_from[column]
        {
            owners[column] = Some(row);
            free = numbers[row].replace(column);
        }
        for column in met {
            reached_from[column] = None;
        }
    }
    let mut left_over = (0..len).filter(|&column| owners[column].is_none());
    let number = |own: Option<usize>| own.or_else(|| left_over.next()).expect("there are as many");
    numbers.into_iter().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_changes_rows_with_its_speed_and_an_empty_row_takes_what_is_left() {
        // Two masses, and a state that nothing moves.
        let slopes = [(0, 2, 1.0), (1, 3, 1.0), (2, 2, -0.1), (3, 3, -0.1)];
        let springs = [(2, 1, 1.0), (2, 0, -2.0), (3, 0, 1.0), (3, 1, -2.0)];
        let entries = [slopes, springs].concat().into_iter();
        let entries: Vec<_> =
            entries.map(|(row, column, value)| Entry { row, column, value }).collect();
        assert_eq!(row_numbers(&entries, 5), [2, 3, 0, 1, 4]);
    }
}
