//! The least and the greatest value that each of some quantities has had.

#[derive(Clone, Default)]
pub struct Ranges {
    pub lowest: Vec<f64>,
    pub highest: Vec<f64>,
}

impl Ranges {
    /// Ranges that hold no value yet.
    pub fn new(len: usize) -> Self {
        Self { lowest: vec![f64::INFINITY; len], highest: vec![f64::NEG_INFINITY; len] }
    }

    #[inline]
    pub fn include(&mut self, at: usize, value: f64) {
        self.lowest[at] = self.lowest[at].min(value);
        self.highest[at] = self.highest[at].max(value);
    }

    pub fn include_all(&mut self, values: &[f64]) {
        for (at, &value) in values.iter().enumerate() {
            self.include(at, value);
        }
    }

    pub fn width(&self, at: usize) -> f64 {
        self.highest[at] - self.lowest[at]
    }

    /// The width that a range would have with this value in it.
    #[inline]
    pub fn width_with(&self, at: usize, value: f64) -> f64 {
        self.highest[at].max(value) - self.lowest[at].min(value)
    }

    /// How far from 0 a quantity has been.
    pub fn size(&self, at: usize) -> f64 {
        self.lowest[at].abs().max(self.highest[at].abs())
    }
}
