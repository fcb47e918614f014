//! Colours and sizes. Sizes are in pixels.

use crate::compiler::model::Outcome;

#[derive(Clone, Copy, PartialEq)]
pub struct Colour {
    pub rgb: [u8; 3],
    /// From 0 for clear to 1.
    pub opacity: f64,
}

impl Colour {
    pub const fn from_hex(hex: u32) -> Self {
        let [_, red, green, blue] = hex.to_be_bytes();
        Self { rgb: [red, green, blue], opacity: 1.0 }
    }

    /// As in `#0072b2`.
    pub fn hex(self) -> String {
        let [red, green, blue] = self.rgb;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }

    /// The colour that lies a share of the way to another.
    pub fn toward(self, other: Self, share: f64) -> Self {
        let channel = |at: usize| {
            let own = f64::from(self.rgb[at]);
            (own + share * (f64::from(other.rgb[at]) - own)).round() as u8
        };
        Self { rgb: std::array::from_fn(channel), ..self }
    }

    /// This colour mixed with white. A strength of 1 leaves it as it is.
    pub fn tint(self, strength: f64) -> Self {
        WHITE.toward(self, strength)
    }

    pub fn with_opacity(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }
}

impl serde::Serialize for Colour {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.hex())
    }
}

pub const WHITE: Colour = Colour::from_hex(0xffffff);
pub const INK: Colour = Colour::from_hex(0x22262b);
pub const MUTED: Colour = Colour::from_hex(0x5c636b);
pub const GRID: Colour = Colour::from_hex(0xe6e8eb);
pub const ALARM: Colour = Colour::from_hex(0xcc2222);

// The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const BLUE: Colour = Colour::from_hex(0x0072b2);
pub const VERMILION: Colour = Colour::from_hex(0xd55e00);
pub const GREEN: Colour = Colour::from_hex(0x009e73);
const PINK: Colour = Colour::from_hex(0xcc79a7);
pub const ORANGE: Colour = Colour::from_hex(0xe69f00);
pub const SKY_BLUE: Colour = Colour::from_hex(0x56b4e9);
pub const PURPLE: Colour = Colour::from_hex(0x6a4c9c);
pub const BROWN: Colour = Colour::from_hex(0x8c6d31);
const GREY: Colour = Colour::from_hex(0x7f7f7f);
const OLIVE: Colour = Colour::from_hex(0x9ab01c);

pub const SERIES: [Colour; 10] =
    [BLUE, VERMILION, GREEN, PINK, ORANGE, SKY_BLUE, PURPLE, BROWN, GREY, OLIVE];

pub const TITLE_SIZE: f64 = 30.0;
pub const HEADING_SIZE: f64 = 22.0;
pub const TEXT_SIZE: f64 = 19.0;
pub const TICK_SIZE: f64 = 17.0;
pub const SMALL_SIZE: f64 = 16.0;
pub const LINE_WIDTH: f64 = 2.4;

/// The colour of one of several curves or groups.
pub fn series(index: usize) -> Colour {
    SERIES[index % SERIES.len()]
}

pub fn outcome(outcome: Outcome) -> Colour {
    match outcome {
        Outcome::Running => SKY_BLUE,
        Outcome::Success => Colour::from_hex(0x008a60),
        Outcome::Failure => Colour::from_hex(0xf0a070),
        Outcome::Halted => INK,
        Outcome::Skipped => Colour::from_hex(0xc4bbd9),
    }
}
