//! What the rest of the program knows of a kind or of a parameter.
//!
//! Nothing outside `nodes` looks at a kind's name to decide what to do. It asks for one of these,
//! which the kind's own entry declares. Most kinds need none.

/// A fact about a kind that lints, drawings, readers or converters go by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// It ticks its children in order, by their priorities, until one fails.
    StopsAtFailure,
    /// The same, until one succeeds.
    StopsAtSuccess,
    /// It ticks the one child that a key picks.
    ChoosesByKey,
    /// It gives one of two values, and reads them all as plain inputs.
    ChoosesByCondition,
    /// Its first input is live only while its second holds.
    GatesInput,
    /// Its value is that of its input.
    IsIdentity,
    /// It is arithmetic, but its name suggests `not`.
    SoundsLikeNot,
    /// Its value is 1 over its input.
    IsReciprocal,
    /// Its value is 0 or 1.
    GivesTruth,
    /// It is written before its one operand.
    IsPrefixOperator,
    /// It is written in brackets after its first operand, as in `v[1:3]`.
    IsSlice,
    /// It ticks its one child again and again.
    Repeats,
    /// It may halt a node that it has ticked in the same tick.
    HaltsAfterTicking,
    /// Its first argument lists tags, which hold while it is running.
    Tags,
    /// Its value is its continuous state, which a tree may assign to.
    Integrates,
    /// Its draws are meant to change on every row.
    IsNoise,
    /// It gives NaN where its matrix is singular.
    NeedsRegularMatrix,
    /// Of a vector or a matrix it reads only the length.
    ReadsLength,
    /// It is not lowered element by element, but no element of its value reads another of its input.
    KeepsElementsApart,
    /// It keeps a sample of its input.
    Holds,
    /// Its first input runs at a period of its own.
    HasOwnRate,
    /// It makes its assignments and ends on the same tick.
    AssignsOnce,
    /// It speaks, calls, spawns or uses a queue, which no diagram can.
    HasNoDiagram,
    /// As a leaf of XML, it answers anew on each tick, also if its parent has not reset it.
    KeepsNoResult,
    /// The host may replace its first argument during the run.
    IsReplaceable,
    /// Its first argument names an FMU, whose outputs are its elements.
    ReadsFmu,
    /// It is the root of a tree that is read from XML.
    ReadsXml,
    /// In XML: it stands for another tree of the file.
    IncludesTree,
    /// In XML: it ticks its child once whenever it is ticked.
    PassesTickOn,
    /// In XML: it wakes the tree to tick its child again after a success.
    WakesAfterSuccess,
    /// In XML: the same after a failure.
    WakesAfterFailure,
    /// In XML: it wakes the tree to go on to its next child.
    WakesBetweenChildren,
    /// In XML: the same, but after a child's failure.
    WakesBetweenAlternatives,
    /// In XML: it fails at once.
    AlwaysFails,
    /// In XML: once it has finished, it gives the same result until it is reset.
    KeepsResult,
    /// In XML: its first child is a condition, which it may not reset.
    HasCondition,
    /// In XML: it resets the other children while one is running.
    ResetsSiblings,
    /// In XML: it ticks its child at a rate, unless it was reset.
    Throttles,
    /// In XML: its ports `value` and `output_key` make one assignment.
    SetsKey,
    /// In XML: among its inputs, an enum's name matches its number.
    MatchesEnums,
    /// In XML: a define or a tree of the same name hides it.
    YieldsToDefine,
    /// In XML: it halts its child after the milliseconds of its first port.
    LimitsTime,
    /// In XML: it waits for the milliseconds of its first port.
    Waits,
    /// In XML: it ticks its child only when something has gone wrong.
    TicksChildRarely,
}

/// What an argument is for, where its [`Role`](super::Role) does not say enough.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Only the kind itself knows.
    Plain,
    /// The number of copies of a goal.
    Capacity,
    /// A number that decides the length of the result.
    Size,
    /// The condition that picks the agents of a query or a message.
    Filter,
    /// A condition on the `item`s of the queue that is the first argument.
    ItemFilter,
    /// The group that a message goes to.
    Receivers,
    /// A place, which is the `pos` in scope if it is left out.
    OwnPlace,
    /// A file's path, relative to the model.
    Path,
    /// The name of a stream of random numbers.
    StreamKey,
    /// A setting that a behavior reads once, when it starts.
    ReadAtStart,
    /// In XML: the name of a key of this tree, not its value.
    KeyName,
    /// In XML: a key, with or without braces.
    Entry,
    /// In XML: a status, by its name.
    Status,
    /// In XML: a list with semicolons between its items.
    Items,
    /// In XML: a number that is read when the tree is built.
    ReadWhenBuilt,
    /// In XML: a truth value, which holds if it is left out.
    TrueByDefault,
    /// In XML: a flag that is read when the tree is built, and whose default the `xml` node gives.
    WrapsAround,
    /// In XML: a script that is run for its effects, and is no condition.
    Statements,
    /// In XML: an integer, without which the library throws.
    Whole,
    /// In XML: a port that changes nothing in a simulation.
    Unused,
    /// In XML: if the port is left out, the key of its name, or else 0.
    PortOrKey,
    /// In XML: no port, but the model's value of this name. `mock` is a formula to start with.
    OfModel { what: &'static str, mock: &'static str },
}
