//! One value over a run, kept as its changes.
//!
//! A change is a number in LEB128, which is the rows since the last change times 4 plus a form, and then
//! the value in that form: nothing for 0, one byte, a single float or a double. Before its first
//! change a track is 0.

#[derive(Clone, Default)]
pub struct Track {
    pub bytes: Vec<u8>,
    row: u64,
    bits: u64,
}

pub fn push_whole(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 128 {
        bytes.push(number as u8 | 128);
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
        let (form, payload): (u64, &[u8]) = match () {
            () if is_exact(0.0) => (0, &[]),
            () if is_exact(f64::from(value as u8)) => (1, &byte),
            () if is_exact(f64::from(value as f32)) => (2, &single),
            () => (3, &double),
        };
        push_whole(&mut self.bytes, (row - self.row) * 4 + form);
        self.bytes.extend_from_slice(payload);
        self.row = row;
        self.bits = value.to_bits();
        self.bytes.len() - before
    }

    fn changes(&self) -> impl Iterator<Item = (u64, f64)> {
        let mut rest = &self.bytes[..];
        let mut row = 0;
        std::iter::from_fn(move || {
            let head = rest.split_off(..=rest.iter().position(|&byte| byte < 128)?)?;
            let head =
                head.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 127));
            row += head / 4;
            let value = match head % 4 {
                0 => 0.0,
                1 => f64::from(*rest.split_off_first()?),
                2 => f64::from(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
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
        let mut resumed = u64::MAX;
        loop {
            let next = [changes.peek(), rows.peek()].map(|next| next.map_or(u64::MAX, |it| it.0));
            let row = next[0].min(next[1]).min(resumed);
            if row == u64::MAX {
                return merged;
            }
            value = changes.next_if(|change| change.0 == row).map_or(value, |change| change.1);
            let added = rows.next_if(|added| added.0 == row);
            merged.push(row, added.map_or(value, |added| added.1));
            // The last of the rows ends the run.
            let goes_on = added.is_some() && rows.peek().is_some();
            resumed = if goes_on { (row + 1).next_multiple_of(stride) } else { u64::MAX };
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
