//! Queues, against a plain list.

use blocktree::{Engine, Model, Options};
use proptest::prelude::*;

use crate::support::{last, run, seeded};

#[derive(Clone, Debug)]
enum Change {
    Push(u8),
    AppendTwo(u8),
    Send(u8),
    /// The oldest item whose first element is at least this.
    Take(u8),
    /// To another queue, and back with one more item.
    Copy(u8),
    /// By the host, between two rows.
    Reverse,
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        4 => (0..9u8).prop_map(Change::Push),
        1 => (0..9u8).prop_map(Change::AppendTwo),
        1 => (0..9u8).prop_map(Change::Send),
        5 => (0..7u8).prop_map(Change::Take),
        1 => (0..9u8).prop_map(Change::Copy),
        1 => Just(Change::Reverse),
    ]
}

/// Each of two agents makes one change on each row from the second on.
fn model(capacity: usize, changes: &[Change]) -> String {
    let node = |change: &Change| match change {
        Change::Push(x) => format!("{{push: '[{x}, id]', into: q}}"),
        Change::AppendTwo(x) => {
            format!("{{set: {{q: 'appended(appended(q, [{x}, id]), [id, {x}])'}}}}")
        }
        Change::Send(x) => format!("{{send: {{q: '[{x}, id]'}}, to: g, where: other.id == id}}"),
        Change::Take(x) => format!("{{take: q, into: got, where: item.x >= {x}}}"),
        Change::Copy(x) => {
            format!(
                "{{sequence: [{{set: {{spare: q}}}}, {{set: {{q: 'appended(spare, [{x}, id])'}}}}]}}"
            )
        }
        Change::Reverse => "1".to_owned(),
    };
    let turn = |(at, change)| format!("{{sequence: [row == {}, {}]}}", at + 1, node(change));
    let turns: Vec<_> = changes.iter().enumerate().map(turn).collect();
    format!(
        "
solver: {{dt: 1, until: 99}}
agents:
  g:
    count: 2
    variables:
      q: appended(queue({capacity}, like=[0, 0]), [5, id])
      spare: queue({capacity}, like=[0, 0])
      got: q[0]
    signals: {{newest: 'if(len(q) > 0, q[len(q) - 1], [-1, -1])'}}
    tree: {{selector: [{}]}}
",
        turns.join(", ")
    )
}

/// As the host sees it: the length, the items, and zeros.
fn flat(items: &[[f64; 2]], capacity: usize) -> Vec<f64> {
    let mut flat = [&[items.len() as f64], items.as_flattened()].concat();
    flat.resize(1 + 2 * capacity, 0.0);
    flat
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_queue_holds_what_a_list_does(
        capacity in 1..6usize,
        changes in prop::collection::vec(change(), 1..30),
        engine in prop::sample::select(&[Engine::Interpreter, Engine::Native]),
    ) {
        let model = Model::parse(&model(capacity, &changes), &Options::new().engine(engine));
        let mut simulation = model.unwrap().start().unwrap();
        let mut got = [[5.0, 0.0], [5.0, 1.0]];
        let mut lists = got.map(|item| vec![item]);
        for change in &changes {
            for (agent, list) in lists.iter_mut().enumerate() {
                let id = agent as f64;
                match *change {
                    Change::Push(x) | Change::Send(x) | Change::Copy(x) => list.push([x.into(), id]),
                    Change::AppendTwo(x) => list.extend([[x.into(), id], [id, x.into()]]),
                    Change::Take(least) => {
                        let found = list.iter().position(|item| item[0] >= least.into());
                        got[agent] = found.map_or(got[agent], |at| list.remove(at));
                    }
                    Change::Reverse => list.reverse(),
                }
                list.truncate(capacity);
            }
            let expected = lists.each_ref().map(|list| flat(list, capacity)).concat();
            if let Change::Reverse = change {
                simulation.set("g.q", &expected).unwrap();
            }
            simulation.step().unwrap();
            let newest = lists.each_ref().map(|list| *list.last().unwrap_or(&[-1.0; 2]));
            prop_assert_eq!(simulation.get("g.q").unwrap(), expected);
            prop_assert_eq!(simulation.get("g.got").unwrap(), got.concat());
            prop_assert_eq!(simulation.get("g.newest").unwrap(), newest.concat());
        }
    }
}

#[test]
fn a_queue_moves_over_when_a_subtree_is_replaced() {
    let text = "
solver: {dt: 1, until: 9}
variables: {q: queue(3), got: 0}
tree: {name: job, slot: {sequence: [{selector: [len(q) < 2, {take: q}]}, {push: t, into: q}]}}
";
    let mut simulation = Model::parse(text, &Options::new()).unwrap().start().unwrap();
    simulation.run_until(3.0).unwrap();
    simulation.replace("job", "{take: q, into: got}").unwrap();
    assert_eq!(simulation.get("q").unwrap(), [2.0, 2.0, 3.0, 0.0]);
    simulation.step().unwrap();
    assert_eq!(simulation.get("got").unwrap(), [2.0]);
}

#[test]
fn a_command_and_a_goal_start_again_from_their_first_items() {
    let text = "
solver: {dt: 1, until: 3}
variables: {total: 0, order: 0}
commands: {orders: 'appended(queue(2), 1)'}
define:
  job:
    variables: {own: 'appended(queue(1), 10)', got: 0}
    node: {sequence: [{take: own, into: got}, {push: 99, into: own}, {set: {total: total + got}}]}
tree:
  sequence:
    - {take: orders, into: order}
    - {push: 99, into: orders}
    - {push: 99, into: orders}
    - set: {total: total + order}
    - {spawn: job(), capacity: 2}
";
    // Four orders, and the three goals that have had a tick.
    assert_eq!(last(&run(text, &Options::new()), "total"), 34.0);
}
