//! Stands in for `watch` in a build that has no page. No simulation has an onlooker there.

use crate::runtime::sim::{Error, Run};

pub enum Onlooker {}

impl Onlooker {
    pub fn stride(&self) -> f64 {
        match *self {}
    }

    pub fn see(&mut self, _: &mut Run) -> Result<(), Error> {
        match *self {}
    }

    pub fn see_anew(&mut self, _: &mut Run) -> Result<(), Error> {
        match *self {}
    }

    pub fn see_fault(&self, _: &Error) {
        match *self {}
    }
}
