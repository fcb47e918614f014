//! The 101-node tree in bonsai-bt.

use bonsai_bt::{Action, ActionArgs, BT, Event, Select, Sequence, Status, UpdateArgs};

#[derive(Clone)]
enum Leaf {
    IsAtLeastZero,
    Is(f64),
    Add(f64),
}

/// With `is_running` the actions never finish. Otherwise the tree does, and must be reset.
pub fn tree(ticks: usize, is_running: bool) -> f64 {
    let branch = |at: f64| {
        Sequence([Leaf::IsAtLeastZero, Leaf::Is(at), Leaf::Add(at + 1.0)].map(Action).into())
            .memory(false)
    };
    let mut tree = BT::new(Select((0..25).map(f64::from).map(branch).collect()).memory(false), 0.0);
    let event: Event = UpdateArgs { dt: 1.0 }.into();
    for x in (0..=ticks).map(|tick| (tick % 25) as f64) {
        let status = |holds: bool| if holds { Status::Success } else { Status::Failure };
        tree.tick(
            &event,
            &mut |args: ActionArgs<Event, Leaf>, total: &mut f64| match *args.action {
                Leaf::IsAtLeastZero => (status(x >= 0.0), args.dt),
                Leaf::Is(wanted) => (status(x == wanted), args.dt),
                Leaf::Add(amount) => {
                    *total += amount;
                    (if is_running { Status::Running } else { Status::Success }, args.dt)
                }
            },
        );
        if tree.is_finished() {
            tree.reset_bt();
        }
    }
    tree.into_inner()
}
