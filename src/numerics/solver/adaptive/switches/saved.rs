//! Writes the switches' state into a [`Record`], and reads it back.

use super::SwitchLanes;
use super::chatter::CrossingHistory;
use super::constraint::{Constraint, Contact, Direction, Hold, Part};
use super::twins::Twin;
use crate::numerics::solver::record::{Record, index};

/// The numbers that stand for the ways in which a constraint holds.
const SLIDING: f64 = 0.0;
const RESTING: f64 = 1.0;
const PINNED: f64 = 2.0;

impl SwitchLanes<f64> {
    fn kind_numbers(&self) -> impl Iterator<Item = f64> {
        self.all.iter().map(|switch| f64::from(switch.kind as u8))
    }

    pub fn save(&self, record: &mut Record) {
        record.put("switch kinds", self.kind_numbers());
        let history = |it: &CrossingHistory| {
            [it.slack, it.band, it.last_crossing, f64::from(it.was_hasty), it.excursion, it.size]
        };
        record.put("switch histories", self.states[0].histories.iter().flat_map(history));
        let mut constraints = Vec::new();
        let mut directions = Vec::new();
        let mut twins = Vec::new();
        for (number, constraint) in self.states[0].constraints.iter().enumerate() {
            let number = number as f64;
            let hold = match constraint.hold {
                Hold::Sliding { lower, upper } => [SLIDING, lower, upper],
                Hold::Contact { side, contact, ref direction } => {
                    for part in direction {
                        directions.extend([number, part.row as f64, part.value]);
                    }
                    let way = if contact == Contact::Resting { RESTING } else { PINNED };
                    [way, side, side]
                }
            };
            let control = constraint.control.unwrap_or(f64::NAN);
            constraints.extend([constraint.switch as f64, constraint.value, control]);
            constraints.extend(hold);
            for &Twin { switch, modes: [below, above], ratio, offset } in &constraint.twins {
                twins.extend([number, switch as f64, below, above, ratio, offset]);
            }
        }
        record.put("constraints", constraints);
        record.put("constraint directions", directions);
        record.put("constraint twins", twins);
    }

    /// `None` unless the record is of the same switches, for this number of states.
    pub fn restore(&mut self, record: &Record, states: usize) -> Option<()> {
        let count = self.all.len();
        let histories = record.groups("switch histories")?;
        let kinds = record.list("switch kinds")?;
        if histories.len() != count || !self.kind_numbers().eq(kinds.iter().copied()) {
            return None;
        }
        let history = |&[slack, band, last_crossing, was_hasty, excursion, size]: &[f64; 6]| {
            CrossingHistory {
                slack,
                band,
                last_crossing,
                was_hasty: was_hasty != 0.0,
                excursion,
                size,
            }
        };
        self.states[0].histories = histories.iter().map(history).collect();

        let has_controls = self.all.iter().any(|switch| switch.has_control);
        let mut constraints = Vec::new();
        for &[switch, value, control, way, lower, upper] in record.groups("constraints")? {
            let contact =
                |contact| Hold::Contact { side: lower, contact, direction: Direction::new() };
            let hold = match way {
                RESTING => contact(Contact::Resting),
                PINNED => contact(Contact::Pinned),
                _ => Hold::Sliding { lower, upper },
            };
            let mut constraint = Constraint::new(index(switch, count)?, value, hold);
            if has_controls && !control.is_nan() {
                constraint.control = Some(control);
            }
            constraints.push(constraint);
        }
        let len = constraints.len();
        for &[number, state, value] in record.groups("constraint directions")? {
            if let Hold::Contact { direction, .. } = &mut constraints[index(number, len)?].hold {
                direction.push(Part { row: index(state, states)?, value });
            }
        }
        for &[number, switch, below, above, ratio, offset] in record.groups("constraint twins")? {
            let twin = Twin { switch: index(switch, count)?, modes: [below, above], ratio, offset };
            constraints[index(number, len)?].twins.push(twin);
        }
        self.constrained.put(0, !constraints.is_empty());
        self.states[0].constraints = constraints;
        Some(())
    }
}
