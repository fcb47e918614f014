//! The library's nodes with no children, and the user's own.

use super::decorators::was_updated;
use super::node::{run_script, script_holds};
use super::{Builtin, LibraryNode, NONE, RUNNING, builtin, script, whole};
use crate::foundation::diagnostic::Result;
use crate::ir::Label;
use crate::language::nodes::{Meaning, Param, Property, Role};

pub const LEAVES: &[Builtin] = &[
    builtin!("AlwaysSuccess", NONE, [], Never, |n| end(n, n.ways.success))
        .ending(|_| (true, false)),
    builtin!("AlwaysFailure", NONE, [], Never, |n| end(n, n.ways.failure))
        .having(&[Property::AlwaysFails])
        .ending(|_| (false, true)),
    builtin!("Script", NONE, [script("code").meaning(Meaning::Statements)], Never, assign)
        .ending(|_| (true, false)),
    builtin!("SetBlackboard", NONE, [script("code")], Never, assign)
        .having(&[Property::SetsKey])
        .ending(|_| (true, false)),
    builtin!("ScriptCondition", NONE, [script("code")], Never, script_condition),
    builtin!(
        "UnsetBlackboard",
        NONE,
        [Param::new("key", Role::Target).meaning(Meaning::KeyName)],
        Never,
        unset
    )
    .ending(|_| (true, false)),
    builtin!(
        "WasEntryUpdated",
        NONE,
        [Param::input("entry").meaning(Meaning::Entry)],
        Never,
        was_entry_updated
    ),
    builtin!("Sleep", NONE, [whole("msec")], ByItself, sleep)
        .having(&[Property::KeepsResult, Property::Waits])
        .ending(|_| (true, false)),
];

fn end(n: &mut LibraryNode, way: Label) -> Result<()> {
    n.b.jump(way);
    Ok(())
}

fn assign(n: &mut LibraryNode) -> Result<()> {
    run_script(n.b, n.b.required("code"));
    end(n, n.ways.success)
}

fn script_condition(n: &mut LibraryNode) -> Result<()> {
    let holds = script_holds(n.b, n.b.required("code"))?;
    n.b.branch(holds, n.ways.success, n.ways.failure);
    Ok(())
}

fn unset(n: &mut LibraryNode) -> Result<()> {
    let target = n.b.target("key")?;
    n.b.model.unset(&target);
    end(n, n.ways.success)
}

fn was_entry_updated(n: &mut LibraryNode) -> Result<()> {
    let is_new = was_updated(n);
    n.b.branch(is_new, n.ways.success, n.ways.failure);
    Ok(())
}

/// A stateful action that has finished gives the same result until it is reset.
fn repeat_result(n: &mut LibraryNode) {
    let unfinished = n.b.label();
    n.b.jump_if(n.b.g.le(n.status, RUNNING), unfinished);
    n.give(n.status);
    n.b.place(unfinished);
}

fn sleep(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let timer = n.progress();
    let started = n.b.label();
    repeat_result(n);
    n.b.jump_if(n.status, started);
    let deadline = n.deadline("msec")?;
    n.b.set(timer, g.select(g.le(deadline, g.add(n.b.time.row, 1.0)), 0.0, deadline));
    n.b.place(started);
    n.on_expiry(timer, LibraryNode::wake);
    n.b.branch(timer, n.ways.running, n.ways.success);
    Ok(())
}

pub fn custom(n: &mut LibraryNode) -> Result<()> {
    let is_running = n.b.model.is_running(n.children[0]);
    let answers_anew = n.b.design.is_or_wraps(n.children[0], Property::KeepsNoResult);
    if n.b.flag("has_children")? {
        n.set_running();
    } else if n.b.g.literal(is_running).is_none() && !answers_anew {
        repeat_result(n);
    }
    n.b.set(n.b.model.skip_flag(), 0.0);
    n.tick(0, n.ways);
    Ok(())
}
