//! Control nodes, decorators and actions.
//!
//! A behavior is compiled, not interpreted. Its function writes the code of one tick, which ends in
//! a jump to one of its `Exits`: success, failure or running. What it must remember until the next
//! tick lives in slots, whose order is part of the format of saved states.

mod actions;
mod any;
mod changing;
mod control;
mod decorators;
mod host;
mod machine;
mod options;
mod ordered;
mod ranking;
mod sharing;

pub use actions::ACTIONS;
pub use any::ANY;
pub use changing::CHANGING;
pub use control::CONTROL;
pub use decorators::DECORATORS;
pub use host::{HOST, HostCall, Occasion};
pub use machine::{MACHINES, TRANSITION};
pub use options::{HOOKS, PRIORITY};
pub use sharing::SHARING;

#[cfg(test)]
mod tests {
    use crate::language::nodes::{Ends, find};

    const SUCCEEDS: (bool, bool) = (true, false);
    const FAILS: (bool, bool) = (false, true);
    const EITHER: (bool, bool) = (true, true);
    const RUNS_ON: (bool, bool) = (false, false);

    /// Whether a kind may succeed and may fail, with a count of `forever` or of some number.
    fn ends(kind: &str, children: &[(bool, bool)], is_endless: bool) -> (bool, bool) {
        let no = &|_: &str| false;
        (find(kind).unwrap().ends)(&Ends {
            children,
            has: no,
            is_endless: &|_| is_endless,
            is_on: no,
        })
    }

    #[test]
    fn a_control_node_ends_as_its_children_allow() {
        assert_eq!(ends("sequence", &[SUCCEEDS, FAILS], false), FAILS);
        assert_eq!(ends("sequence", &[SUCCEEDS, RUNS_ON], false), RUNS_ON);
        assert_eq!(ends("selector", &[FAILS, SUCCEEDS], false), SUCCEEDS);
        assert_eq!(ends("selector", &[FAILS, EITHER], false), EITHER);
        assert_eq!(ends("parallel", &[RUNS_ON, FAILS], false), FAILS);
        assert_eq!(ends("parallel", &[], false), SUCCEEDS);
    }

    #[test]
    fn a_decorator_maps_the_ends_of_its_child() {
        assert_eq!(ends("not", &[FAILS], false), SUCCEEDS);
        assert_eq!(ends("force_success", &[FAILS], false), SUCCEEDS);
        assert_eq!(ends("force_success", &[RUNS_ON], false), RUNS_ON);
        assert_eq!(ends("timeout", &[RUNS_ON], false), FAILS);
        assert_eq!(ends("repeat", &[SUCCEEDS], false), SUCCEEDS);
        assert_eq!(ends("repeat", &[SUCCEEDS], true), RUNS_ON);
        assert_eq!(ends("retry", &[EITHER], true), SUCCEEDS);
    }
}
