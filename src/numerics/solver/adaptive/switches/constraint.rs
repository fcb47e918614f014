//! What holds the states to the surface of a switch.

use smallvec::SmallVec;

use super::twins::Twin;

/// A step looks a little beyond the end of a slide, so a control may be this far outside 0 to 1.
pub const CONTROL_MARGIN: f64 = 0.5;

/// The modes of a switch on the two sides of a surface are listed in this order.
pub const BELOW: usize = 0;
pub const ABOVE: usize = 1;

/// One entry of a sparse vector over the states, or over the switches.
#[derive(Clone, Copy)]
pub struct Part {
    pub row: usize,
    pub value: f64,
}

/// A jump seldom moves more than a few states.
pub type Direction = SmallVec<[Part; 4]>;

#[derive(Clone)]
pub struct Constraint {
    pub switch: usize,
    /// The switch's value on its surface, as near as the states came to it.
    pub value: f64,
    pub hold: Hold,
    pub twins: SmallVec<[Twin; 2]>,
    /// In a slide under an equivalent control, the multiplier as it was last found.
    pub control: Option<f64>,
}

#[derive(Clone)]
pub enum Hold {
    /// Between two modes. The multiplier is the share of the upper one, from 0 to 1.
    Sliding { lower: f64, upper: f64 },
    /// On the side `side`, pushed along `direction`. The multiplier is the push, from 0 up.
    Contact { side: f64, contact: Contact, direction: Direction },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    /// The push cancels the value's acceleration, as a floor does under a ball.
    Resting,
    /// It cancels the value's speed.
    Pinned,
}

impl Constraint {
    pub fn new(switch: usize, value: f64, hold: Hold) -> Self {
        Self { switch, value, hold, twins: SmallVec::new(), control: None }
    }

    /// Its own switch, and the twins.
    pub fn switches(&self) -> impl Iterator<Item = usize> {
        self.twins.iter().map(|twin| twin.switch).chain([self.switch])
    }

    pub fn is_sliding(&self) -> bool {
        matches!(self.hold, Hold::Sliding { .. })
    }

    pub fn resting_side(&self) -> Option<f64> {
        match self.hold {
            Hold::Contact { side, contact: Contact::Resting, .. } => Some(side),
            _ => None,
        }
    }

    /// Puts a sliding switch and its twins [`BELOW`] the surface or [`ABOVE`] it.
    pub fn take_side(&self, modes: &mut [f64], side: usize) {
        if let Hold::Sliding { lower, upper } = self.hold {
            modes[self.switch] = [lower, upper][side];
            for twin in &self.twins {
                modes[twin.switch] = twin.modes[side];
            }
        }
    }

    /// A control is stored as 1 more than the share of the upper side, so that 0 can stand for no slide.
    pub fn set_control(&self, controls: &mut [f64], share: f64) {
        let share = share.clamp(-CONTROL_MARGIN, 1.0 + CONTROL_MARGIN);
        controls[self.switch] = 1.0 + share;
        for twin in &self.twins {
            controls[twin.switch] = 1.0 + twin.share(share);
        }
    }

    pub fn clear_control(&self, controls: &mut [f64]) {
        if self.control.is_some() {
            for switch in self.switches() {
                controls[switch] = 0.0;
            }
        }
    }

    /// The multipliers for which it lasts.
    pub fn range(&self) -> [f64; 2] {
        if self.is_sliding() { [0.0, 1.0] } else { [0.0, f64::INFINITY] }
    }
}
