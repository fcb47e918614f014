//! The range of an axis, and the places and labels of its ticks.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::scene::text_width;
use super::style::TICK_SIZE;
use crate::foundation::syntax::number::rounded;

/// Beyond this the arithmetic of an axis would overflow.
pub const LARGEST: f64 = 1e150;
/// A range that is narrower than this share of its values would show only their rounding.
const NARROWEST: f64 = 1e-9;
/// Labels of this size are written without an exponent.
const PLAIN_SIZES: std::ops::Range<f64> = 1e-3..1e6;
const PLAIN_POWERS: std::ops::Range<i32> = -3..5;
/// A log axis that spans more decades has no lines between them.
const MOST_DIVIDED_DECADES: f64 = 8.0;

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub struct Extent {
    pub min: f64,
    pub max: f64,
}

/// A line of the grid.
pub struct Tick {
    pub value: f64,
    pub label: Option<String>,
}

fn with_true_minus(text: &str) -> String {
    text.replace('-', "−")
}

impl Extent {
    pub fn new(min: f64, max: f64) -> Self {
        Self { min, max }
    }

    /// Of the values that are finite. It is from 0 to 1 if there are none.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut min = f64::MAX;
        let mut max = f64::MIN;
        for value in values.into_iter().filter(|value| value.is_finite()) {
            let value = value.clamp(-LARGEST, LARGEST);
            min = min.min(value);
            max = max.max(value);
        }
        if min <= max { Self { min, max } } else { Self::new(0.0, 1.0) }
    }

    /// Those of the x and of the y of some points.
    pub fn of_points(points: impl Iterator<Item = (f64, f64)> + Clone) -> [Self; 2] {
        [Self::of(points.clone().map(|(x, _)| x)), Self::of(points.map(|(_, y)| y))]
    }

    pub fn width(self) -> f64 {
        self.max - self.min
    }

    pub fn contains(self, value: f64) -> bool {
        self.min <= value && value <= self.max
    }

    /// The value that lies a share of the way through it.
    pub fn at(self, share: f64) -> f64 {
        self.min + share * self.width()
    }

    /// How far through it a value lies.
    pub fn share_of(self, value: f64) -> f64 {
        (value - self.min) / self.width()
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn widened_by(self, margin: f64) -> Self {
        Self::new(self.min - margin, self.max + margin)
    }

    pub fn widened_to(self, width: f64) -> Self {
        let middle = self.min.midpoint(self.max);
        Self::new(middle, middle).widened_by(width / 2.0)
    }

    /// With a share of its width as a margin at each end, and never so narrow that its ticks would be rounding.
    pub fn padded(self, share: f64) -> Self {
        let size = self.min.midpoint(self.max).abs();
        if self.width() > (NARROWEST * size).max(1.0 / LARGEST) {
            self.widened_by(share * self.width())
        } else if size > 1.0 / LARGEST {
            self.widened_to(0.2 * size)
        } else {
            self.widened_to(2.0)
        }
    }

    /// The width of its longest tick label. It decides how many ticks fit, so it looks at all the
    /// round values that could get one.
    pub fn label_width(self) -> f64 {
        let step = 10f64.powf((self.width() / 5.0).log10().floor());
        let round_value = |tenth| (self.at(f64::from(tenth) / 10.0) / step).round() * step;
        let labels = (0..=10).map(|tenth| self.label(round_value(tenth)));
        labels.map(|label| text_width(&label, TICK_SIZE)).fold(0.0, f64::max)
    }

    /// A tick's value, without the digits that are only rounding.
    fn label(self, value: f64) -> String {
        let finest_step = self.width() / 20.0;
        if value.abs() < finest_step / 100.0 {
            return "0".to_owned();
        }
        let digits = (value.abs() / finest_step).log10().ceil().clamp(0.0, 14.0) as usize + 1;
        let value: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
        if PLAIN_SIZES.contains(&self.min.abs().max(self.max.abs())) {
            with_true_minus(&format!("{value}"))
        } else {
            with_true_minus(&format!("{value:e}"))
        }
    }

    /// At most `most` ticks, at round values.
    pub fn linear_ticks(self, most: usize) -> Vec<Tick> {
        let values = RangedCoordf64::from(self.min..self.max).key_points(most);
        values.into_iter().map(|value| Tick { value, label: Some(self.label(value)) }).collect()
    }

    /// For an extent of logarithms: a tick for each digit of each decade, as far as they fit.
    pub fn log_ticks(self, most_labels: usize) -> Vec<Tick> {
        let decades = self.width();
        let stride = (decades / most_labels as f64).ceil().max(1.0) as i32;
        let last_digit = if decades > MOST_DIVIDED_DECADES || stride > 1 { 1 } else { 9 };
        let has_label = |digit: i32| match decades {
            ..0.8 => true,
            ..2.0 => matches!(digit, 1 | 2 | 5),
            _ => digit == 1,
        };
        let mut ticks = Vec::new();
        for power in self.min.floor() as i32..=self.max.ceil() as i32 {
            for digit in 1..=last_digit {
                let value = f64::from(power) + f64::from(digit).log10();
                if power % stride == 0 && self.widened_by(NARROWEST).contains(value) {
                    let label = has_label(digit).then(|| log_label(digit, power));
                    ticks.push(Tick { value, label });
                }
            }
        }
        if ticks.len() >= 2 {
            return ticks;
        }
        // The range holds hardly one round number.
        let tick = |value| Tick { value, label: Some(rounded(10f64.powf(value), 4)) };
        [0.1, 0.5, 0.9].map(|share| tick(self.at(share))).into()
    }
}

fn log_label(digit: i32, power: i32) -> String {
    let scientific = format!("{digit}e{power}");
    match scientific.parse::<f64>() {
        Ok(value) if PLAIN_POWERS.contains(&power) => value.to_string(),
        _ => with_true_minus(&scientific),
    }
}

#[cfg(test)]
mod tests {
    use super::{Extent, Tick};

    fn labels(ticks: Vec<Tick>) -> Vec<String> {
        ticks.into_iter().filter_map(|tick| tick.label).collect()
    }

    #[test]
    fn labels_are_round_numbers() {
        assert_eq!(
            labels(Extent::new(-0.15, 0.35).linear_ticks(6)),
            ["−0.1", "0", "0.1", "0.2", "0.3"]
        );
        assert_eq!(labels(Extent::new(-4.0, -1.5).log_ticks(6)), ["1e−4", "0.001", "0.01"]);
    }

    #[test]
    fn a_constant_gets_a_range_around_it() {
        let extent = Extent::of([5.0, f64::NAN, 5.0]).padded(0.07);
        assert_eq!((extent.min, extent.max), (4.5, 5.5));
    }
}
