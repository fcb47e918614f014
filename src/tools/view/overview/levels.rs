//! The values that a param takes in a sweep, as the places along an axis.

use crate::foundation::syntax::number::rounded;
use crate::tools::sweep::Measure;
use crate::tools::view::ticks::Extent;

/// A param with more values than this is put into bins.
const MOST_LEVELS: usize = 200;
const BINS: usize = 30;
/// Values go on a log axis if they span this factor, and half of them lie below a twentieth of the greatest.
const LEAST_LOG_SPAN: f64 = 100.0;
const MOST_LOG_MEDIAN: f64 = 1.0 / 20.0;

pub struct Levels<'a> {
    /// `None` if all runs are taken together.
    pub param: Option<&'a Measure>,
    /// The place of each level, in rising order.
    pub middles: Vec<f64>,
    /// The level of each run.
    pub of_run: Vec<usize>,
    /// The middles are logarithms, since the values span decades.
    is_logarithmic: bool,
}

/// Which of `count` equal parts of an extent a value lies in.
pub fn bin(extent: Extent, count: usize, value: f64) -> usize {
    ((extent.share_of(value) * count as f64) as usize).min(count - 1)
}

impl<'a> Levels<'a> {
    pub fn of(param: &'a Measure) -> Self {
        let values = &param.values;
        let mut middles = values.clone();
        middles.sort_by(f64::total_cmp);
        middles.dedup();
        let extent = Extent::of(middles.iter().copied());
        if middles.len() > MOST_LEVELS {
            return Self {
                param: Some(param),
                middles: (0..BINS).map(|at| extent.at((at as f64 + 0.5) / BINS as f64)).collect(),
                of_run: values.iter().map(|&value| bin(extent, BINS, value)).collect(),
                is_logarithmic: false,
            };
        }
        let level = |value: &f64| middles.partition_point(|middle| middle < value);
        let of_run = values.iter().map(level).collect();
        let is_logarithmic = extent.min > 0.0
            && extent.max >= LEAST_LOG_SPAN * extent.min
            && middles[(middles.len() - 1) / 2] < MOST_LOG_MEDIAN * extent.max;
        if is_logarithmic {
            middles = middles.into_iter().map(f64::log10).collect();
        }
        Self { param: Some(param), middles, of_run, is_logarithmic }
    }

    pub fn single(runs: usize) -> Self {
        Self { param: None, middles: vec![0.0], of_run: vec![0; runs], is_logarithmic: false }
    }

    pub fn len(&self) -> usize {
        self.middles.len()
    }

    pub fn is_text(&self) -> bool {
        self.param.is_some_and(|param| !param.texts.is_empty())
    }

    pub fn axis_label(&self) -> String {
        let name = self.param.map_or("", |param| &param.name);
        if self.is_text() {
            format!("{name}, by its place in the list")
        } else if self.is_logarithmic {
            format!("log10({name})")
        } else {
            name.to_owned()
        }
    }

    /// As in `rate = 2`, for each level.
    pub fn labels(&self) -> Vec<String> {
        let Some(param) = self.param else { return Vec::new() };
        let label = |&middle: &f64| {
            let value = if self.is_logarithmic { f64::powf(10.0, middle) } else { middle };
            let text = param.texts.get_index(value as usize).cloned();
            format!("{} = {}", param.name, text.unwrap_or_else(|| rounded(value, 4)))
        };
        self.middles.iter().map(label).collect()
    }

    /// The bounds of the cells around its values, of which it must have two.
    pub fn edges(&self) -> Vec<f64> {
        let middles = &self.middles;
        let last = middles.len() - 1;
        let beyond = |end: f64, inner: f64| end + (end - inner) / 2.0;
        let mut edges = vec![beyond(middles[0], middles[1])];
        edges.extend(middles.windows(2).map(|pair| pair[0].midpoint(pair[1])));
        edges.push(beyond(middles[last], middles[last - 1]));
        edges
    }
}
