//! A state as a few words: only the cells that do not hold their usual value, in their order.

use super::code::Cell;
use super::value::{Moment, Range, Value};

/// A word has a cell, then one of these in two bits, then 32 bits of its own.
const SHORT_NUMBER: u64 = 0;
const NUMBER: u64 = 1;
const RANGE: u64 = 2;
const MOMENT: u64 = 3;

pub fn push(words: &mut Vec<u64>, cell: Cell, value: Value) {
    let head = |sort: u64, own: u32| (cell as u64) << 34 | sort << 32 | u64::from(own);
    match value {
        Value::Number(number) if f64::from(number as f32) == number => {
            words.push(head(SHORT_NUMBER, (number as f32).to_bits()));
        }
        Value::Number(number) => words.extend([head(NUMBER, 0), number.to_bits()]),
        Value::Range(Range { low, high, may_be_nan }) => {
            words.extend([head(RANGE, may_be_nan.into()), low.to_bits(), high.to_bits()]);
        }
        Value::Moment(Moment { earliest, latest, at_least }) => {
            words.push(head(MOMENT, 0));
            words.extend([earliest, latest, at_least].map(f64::to_bits));
        }
    }
}

pub fn cells(words: &[u64]) -> impl Iterator<Item = (Cell, Value)> {
    let mut words = words.iter().copied();
    std::iter::from_fn(move || {
        let head = words.next()?;
        let mut float = || f64::from_bits(words.next().expect("a state is whole"));
        let value = match head >> 32 & 3 {
            SHORT_NUMBER => Value::Number(f32::from_bits(head as u32).into()),
            NUMBER => Value::Number(float()),
            RANGE => Value::Range(Range { low: float(), high: float(), may_be_nan: head & 1 == 1 }),
            _ => Value::Moment(Moment { earliest: float(), latest: float(), at_least: float() }),
        };
        Some(((head >> 34) as Cell, value))
    })
}

/// About the memory that a set takes for a state of so many words.
pub fn bytes(words: usize) -> usize {
    const OVERHEAD: usize = 80;
    size_of::<u64>() * words + OVERHEAD
}
