//! Numbers as text.

/// Unlike `str::parse`, this takes `inf` and `nan` for words.
pub fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Calls `write` with the shortest text that reads back to the same bits.
pub fn with_exact<R>(value: f64, write: impl FnOnce(&str) -> R) -> R {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(value);
    write(text.strip_suffix(".0").unwrap_or(text))
}

/// The shortest text that reads back to the same bits.
pub fn exact(value: f64) -> String {
    with_exact(value, str::to_owned)
}

/// At most six significant digits, for people to read.
pub fn brief(value: f64) -> String {
    rounded(value, 6)
}

/// At most so many significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    let decimals = digits - 1;
    let nearest: f64 = format!("{value:.decimals$e}").parse().unwrap_or(value);
    // Adding 0 turns -0 into 0.
    exact(nearest + 0.0)
}
