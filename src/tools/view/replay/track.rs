//! One value over a run, kept as its changes.
//!
//! A change is a number in LEB128, which is the rows since the last change times 4 plus a form, and then
//! the value in that form: nothing for 0, one byte, a single float or a double. Before its first
//! change a track is 0.

const ZERO: u64 = 0;
const BYTE: u64 = 1;
const SINGLE: u64 = 2;
const DOUBLE: u64 = 3;
const FORMS: u64 = 4;
/// In LEB128, each byte holds seven bits, and this one is set if more follow.
const MORE: u8 = 0x80;

#[derive(Clone, Default)]
pub struct Track {
    pub bytes: Vec<u8>,
    row: u64,
    bits: u64,
}

pub fn push_leb128(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= u64::from(MORE) {
        bytes.push(number as u8 | MORE);
        number >>= 7;
    }
    bytes.push(number as u8);
}

impl Track {
    /// Returns the number of bytes that it grew by.
    pub fn push(&mut self, row: u64, value: f64) -> usize {
        if value.to_bits() == self.bits {
            return 0;
        }
        let before = self.bytes.len();
        let is_exact = |short: f64| short.to_bits() == value.to_bits();
        let double = value.to_le_bytes();
        let single = (value as f32).to_le_bytes();
        let byte = [value as u8];
        let (form, payload): (u64, &[u8]) = if is_exact(0.0) {
            (ZERO, &[])
        } else if is_exact(f64::from(value as u8)) {
            (BYTE, &byte)
        } else if is_exact(f64::from(value as f32)) {
            (SINGLE, &single)
        } else {
            (DOUBLE, &double)
        };
        push_leb128(&mut self.bytes, (row - self.row) * FORMS + form);
        self.bytes.extend_from_slice(payload);
        self.row = row;
        self.bits = value.to_bits();
        self.bytes.len() - before
    }

    fn changes(&self) -> impl Iterator<Item = (u64, f64)> {
        let mut rest = &self.bytes[..];
        let mut row = 0;
        std::iter::from_fn(move || {
            let head = rest.split_off(..=rest.iter().position(|&byte| byte & MORE == 0)?)?;
            let head =
                head.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & !MORE));
            row += head / FORMS;
            let value = match head % FORMS {
                ZERO => 0.0,
                BYTE => f64::from(*rest.split_off_first()?),
                SINGLE => f64::from(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
                _ => f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?),
            };
            Some((row, value))
        })
    }

    /// A track of each `stride`th row, with the values of some more rows, which are in order.
    pub fn with_rows(&self, stride: u64, rows: impl Iterator<Item = (u64, f64)>) -> Self {
        let mut merged = Self::default();
        let mut changes = self.changes().peekable();
        let mut rows = rows.peekable();
        let mut value = 0.0;
        // After an added row, the next kept row, on which the track's own value holds again.
        let mut resumed = None;
        loop {
            let next_change = changes.peek().map(|&(row, _)| row);
            let next_added = rows.peek().map(|&(row, _)| row);
            let Some(row) = [next_change, next_added, resumed].into_iter().flatten().min() else {
                return merged;
            };
            if let Some((_, new)) = changes.next_if(|&(own, _)| own == row) {
                value = new;
            }
            resumed = None;
            let Some((_, added)) = rows.next_if(|&(own, _)| own == row) else {
                merged.push(row, value);
                continue;
            };
            merged.push(row, added);
            // The last of the rows ends the run.
            if rows.peek().is_some() {
                resumed = Some((row + 1).next_multiple_of(stride));
            }
        }
    }

    /// The track as it would be had only each `stride`th row been pushed.
    pub fn thinned(&self, stride: u64) -> Self {
        let mut thin = Self::default();
        let mut changes = self.changes().peekable();
        while let Some((row, value)) = changes.next() {
            let kept = row.next_multiple_of(stride);
            if changes.peek().is_none_or(|next| next.0 > kept) {
                thin.push(kept, value);
            }
        }
        thin
    }
}

#[cfg(test)]
mod tests {
    use super::Track;

    #[test]
    fn added_rows_hold_only_until_the_next_kept_row() {
        let mut track = Track::default();
        track.push(0, 1.0);
        track.push(16, 2.0);
        let merged = track.with_rows(8, [(2, 1.0), (3, 5.0), (17, 7.0)].into_iter());
        assert!(merged.changes().eq([(0, 1.0), (3, 5.0), (8, 1.0), (16, 2.0), (17, 7.0)]));
    }

    #[test]
    fn thinning_later_equals_sampling_less_from_the_start() {
        let value =
            |row: u64| [0.0, 7.0, 7.0, 0.5, 0.1, -1e300, 300.0][(row * row / 5 % 7) as usize];
        let sampled = |stride: usize| {
            let mut track = Track::default();
            for row in (0..=4000).step_by(stride) {
                track.push(row, value(row));
            }
            track
        };
        assert_eq!(sampled(1).thinned(2).thinned(200).bytes, sampled(200).bytes);
        assert_eq!(sampled(1).thinned(4).bytes, sampled(4).bytes);
    }
}
