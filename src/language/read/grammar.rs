//! What may stand at each place of a model file.
//!
//! The reader refuses what does not fit. This describes the same places for those who must know them
//! before anything is written there: the JSON Schema, and the language service.

use super::site::{DOOR_KEYS, FLOOR_KEYS};
use super::{CLAIMS, DEFINE_KEYS, GROUP_KEYS, MODEL_KEYS, PANEL_KEYS, SOLVER_KEYS, SOURCE_KEYS};
use crate::language::nodes::{Kind, Meaning, Param, Property, Role, TRANSITION};
use crate::numerics::solver::Method;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// A node, in either spelling.
    Node,
    Text(Word),
    /// A map with fixed keys.
    Record(Record),
    /// A lone item counts as a list of one.
    List(&'static Content),
    Map(Keys, &'static Content),
    /// One of a define's `args`: `name`, `name=default` or `{name: default}`.
    Argument,
    /// A node, or a map from columns to numbers.
    Tolerance,
}

/// What a scalar that is no node means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Free,
    /// Text with expressions in braces.
    Template,
    /// An expression that is labelled with its own text.
    Formula,
    Number,
    Truth,
    Format,
    Method,
    OneOf(&'static [&'static str]),
    /// It gives a node its name.
    NewName,
    NewSymbol,
    State,
    Group,
    Kind,
    /// The ID of a tree in XML.
    TreeId,
}

/// What the keys of a map are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    Params,
    Variables,
    Commands,
    Signals,
    Groups,
    Defines,
    /// New symbols, each with its node.
    States,
    /// New symbols, each with its shape.
    Areas,
    /// Symbols or numbers.
    Cases,
    /// What is assigned to.
    Targets,
    /// The same, among the variables of those who get a message.
    Deliveries,
    /// The names or tags of nodes in XML.
    Tags,
    /// What is recorded.
    Columns,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record {
    Model,
    Solver,
    Group,
    Source,
    Define,
    Floor,
    Door,
    Panel,
    Check,
    Transition,
}

use Content::{List, Map, Node, Text};

impl Content {
    pub const MODEL: Self = Self::Record(Record::Model);

    pub fn of_role(role: Role) -> Self {
        match role {
            Role::Input
            | Role::Sampled
            | Role::First
            | Role::Pair
            | Role::Child
            | Role::Target
            | Role::Goal
            | Role::Script => Node,
            Role::Inputs | Role::Children => List(&Node),
            Role::Cases => Map(Keys::Cases, &Node),
            Role::States => Map(Keys::States, &Node),
            Role::Assignments => Map(Keys::Targets, &Node),
            Role::Deliveries => Map(Keys::Deliveries, &Node),
            Role::Ports => Map(Keys::Free, &Node),
            Role::Transitions => List(&Self::Record(Record::Transition)),
            Role::Bindings => Map(Keys::Tags, &Text(Word::Kind)),
            Role::Text => Text(Word::Free),
            Role::Template => Text(Word::Template),
            Role::Texts => List(&Text(Word::Free)),
            Role::Groups => List(&Text(Word::Group)),
            Role::Symbols => List(&Text(Word::NewSymbol)),
        }
    }

    pub fn of_param(kind: &Kind, param: &Param) -> Self {
        let is_machine = kind.params.iter().any(|param| param.role == Role::States);
        match (param.role, param.meaning) {
            (Role::Text, Meaning::Receivers) => Text(Word::Group),
            (Role::Text, Meaning::Plain) if is_machine => Text(Word::State),
            (Role::Text, Meaning::Plain) if kind.has(Property::ReadsXml) => Text(Word::TreeId),
            (role, _) => Self::of_role(role),
        }
    }

    /// That of one of the [`OPTIONS`](super::OPTIONS).
    pub fn of_option(key: &str) -> Self {
        match key {
            "name" => Text(Word::NewName),
            "restart" => Text(Word::Truth),
            "with" => List(&Node),
            "tags" => Self::of_role(Role::Symbols),
            "priority" => Node,
            _ => Self::of_role(Role::Assignments),
        }
    }
}

impl Word {
    /// All that it can be, or nothing if that is not fixed.
    pub fn choices(self) -> Vec<&'static str> {
        match self {
            Word::Truth => vec!["true", "false"],
            Word::Format => vec!["1"],
            Word::Method => Method::names(),
            Word::OneOf(choices) => choices.to_vec(),
            _ => Vec::new(),
        }
    }
}

impl Record {
    pub fn keys(self) -> Vec<&'static str> {
        match self {
            Record::Model => MODEL_KEYS.to_vec(),
            Record::Solver => SOLVER_KEYS.to_vec(),
            Record::Group => GROUP_KEYS.to_vec(),
            Record::Source => SOURCE_KEYS.to_vec(),
            Record::Define => DEFINE_KEYS.to_vec(),
            Record::Floor => FLOOR_KEYS.to_vec(),
            Record::Door => DOOR_KEYS.to_vec(),
            Record::Panel => PANEL_KEYS.to_vec(),
            Record::Transition => TRANSITION.params.iter().map(|param| param.name).collect(),
            Record::Check => {
                let mut keys: indexmap::IndexSet<_> = CLAIMS.iter().map(|claim| claim.0).collect();
                keys.extend(CLAIMS.iter().flat_map(|claim| claim.2));
                keys.into_iter().collect()
            }
        }
    }

    /// The key whose value may be written in place of the whole map.
    pub fn shorthand(self) -> Option<&'static str> {
        match self {
            Record::Floor => Some("area"),
            Record::Panel => Some("y"),
            _ => None,
        }
    }

    /// What stands under one of its keys.
    pub fn content(self, key: &str) -> Content {
        const AXIS: Content = Text(Word::OneOf(&["x", "y"]));
        match (self, key) {
            (Record::Transition, "from") => List(&Text(Word::State)),
            (Record::Transition, "to") => Text(Word::State),
            (Record::Transition, "after") => Text(Word::OneOf(&["success", "failure"])),
            (Record::Group, "from") => Text(Word::Free),
            (Record::Panel, "from") => Text(Word::Number),
            (_, "format") => Text(Word::Format),
            (_, "title" | "extends" | "help" | "example" | "trace" | "area") => Text(Word::Free),
            (_, "x_label" | "y_label" | "data" | "time" | "origin") => Text(Word::Free),
            (_, "import") => List(&Text(Word::Free)),
            (_, "solver") => Content::Record(Record::Solver),
            (_, "method") => Text(Word::Method),
            (_, "loops") => Text(Word::OneOf(&["solve", "error"])),
            (_, "params") => Map(Keys::Params, &Node),
            (_, "variables") => Map(Keys::Variables, &Node),
            (_, "commands") => Map(Keys::Commands, &Node),
            (_, "signals") => Map(Keys::Signals, &Node),
            (_, "results") => Map(Keys::Free, &Node),
            (_, "draws") => Map(Keys::Free, &Map(Keys::Free, &Node)),
            (_, "symbols") => List(&Text(Word::NewSymbol)),
            (_, "define") => Map(Keys::Defines, &Content::Record(Record::Define)),
            (_, "args") => List(&Content::Argument),
            (_, "agents") => Map(Keys::Groups, &Content::Record(Record::Group)),
            (_, "source") => Content::Record(Record::Source),
            (_, "floor") => Content::Record(Record::Floor),
            (_, "joined") => AXIS,
            (_, "areas") => Map(Keys::Areas, &Text(Word::Free)),
            (_, "doors") => Map(Keys::Free, &Content::Record(Record::Door)),
            (_, "walls") => List(&Node),
            (_, "record" | "y") => List(&Text(Word::Formula)),
            (_, "x" | "status") => Text(Word::Formula),
            (_, "plots") => List(&Content::Record(Record::Panel)),
            (_, "paths" | "density") => List(&Text(Word::Group)),
            (_, "log") => List(&AXIS),
            (_, "x_range" | "y_range") => List(&Text(Word::Number)),
            (_, "expect") => List(&Content::Record(Record::Check)),
            (_, "abs" | "rel") => Content::Tolerance,
            (_, "columns") => Map(Keys::Columns, &Text(Word::Free)),
            _ => Node,
        }
    }

    /// What one of its keys is for.
    pub fn help(self, key: &str) -> &'static str {
        match (self, key) {
            (Record::Transition, "from") => "The states that it leaves; without it, any other.",
            (Record::Transition, "to") => "The state that it enters.",
            (Record::Transition, "when") => "It is taken when this condition holds.",
            (Record::Transition, "after") => "It is taken when the state ends in this way.",
            (Record::Group, "from") => {
                "A CSV file with an agent in each row, and a param in each column."
            }
            (Record::Panel, "from") => "The time from which paths or densities are drawn.",
            (_, "format") => "The version of the file format.",
            (_, "title") => "A caption.",
            (_, "solver") => "The method, the time step and the end of the run.",
            (_, "params") => "Constants, which may use each other.",
            (_, "symbols") => "Named values, like those of an enum.",
            (_, "variables") => "What only behaviors write, each with its initial value.",
            (_, "commands") => "Variables that go back to their initial values before each tick.",
            (_, "signals") => "The block diagram, as named data nodes.",
            (_, "tree") => "The root node, which is ticked once per `period`.",
            (_, "define") => "Kinds of your own.",
            (_, "import") => "Files whose defines and symbols are brought in.",
            (_, "extends") => "The model that this one starts from.",
            (_, "agents") => "Groups of agents.",
            (_, "walls") => "Line segments, each as two points.",
            (_, "floor") => "The walkable area.",
            (_, "areas") => "Named polygons, as WKT or its file.",
            (_, "doors") => "Walls that open and shut.",
            (_, "record") => "The columns of the trace.",
            (_, "plots") => "The panels of the picture.",
            (_, "expect") => "Checks of the run.",
            (_, "draws") => "Random numbers that are given, as in a counterexample of `verify`.",
            (_, "results") => "Values that are reported at the end of the run.",
            (_, "method") => {
                "How the states are integrated. By default `rk4` while that is accurate, and then `auto`."
            }
            (_, "dt") => {
                "The time between two rows, and the length of a fixed step. By default 0.01."
            }
            (_, "until") => "The end time. By default 10.",
            (_, "period") => "The time between two ticks: a whole multiple of `dt`.",
            (_, "seed") => "The seed of all random numbers. By default 0.",
            (_, "loops") => {
                "Whether to `solve` algebraic loops, or to refuse them with an `error`."
            }
            (_, "stop_when") => "A condition that ends the run.",
            (_, "rtol") => "The relative tolerance of error control.",
            (_, "atol") => "The absolute tolerance of error control.",
            (_, "max_step") => "The longest step of error control.",
            (_, "count") => "The number of agents. By default 1.",
            (_, "active") => "The condition under which an agent takes part.",
            (_, "source") => "Lets the agents in one by one.",
            (_, "arrivals") => "How many agents have come so far.",
            (_, "spacing") => "The room that is left around a new agent.",
            (_, "args") => "The parameters, each as `name` or `name=default`.",
            (_, "node") => "The value or the behavior that the define stands for.",
            (_, "help") => "What the define does.",
            (_, "example") => "One use of the define.",
            (_, "area") => "A polygon, as WKT or its file.",
            (_, "joined") => "The axis along which the floor's two ends are joined.",
            (_, "wall") => "The door's two ends.",
            (_, "open") => "The condition under which the door is open.",
            (_, "x") => "What is plotted to the right; by default the time.",
            (_, "y") => "What is plotted upwards.",
            (_, "paths") => "The groups whose paths are drawn.",
            (_, "density") => "The groups whose mean density is drawn.",
            (_, "status") => "The tree whose statuses are drawn.",
            (_, "x_label" | "y_label") => "The label of the axis.",
            (_, "x_range" | "y_range") => "The two ends of the axis.",
            (_, "log") => "The axes that are logarithmic.",
            (_, "data") => "A CSV file to lay over the curves.",
            (_, "always") => "A condition that must hold on every row.",
            (_, "never") => "A condition that must hold on no row.",
            (_, "eventually") => "A condition that must hold on some row.",
            (_, "finally") => "A condition that must hold on the last row.",
            (_, "trace") => "A CSV file that the run must match.",
            (_, "from") => "The time at which the check starts.",
            (_, "to") => "The time at which the check ends.",
            (_, "within") => "The longest wait for the condition.",
            (_, "hold") => "For how long the condition must then hold.",
            (_, "whenever") => "The condition that starts each wait.",
            (_, "abs") => "The absolute tolerance, for all columns or for each.",
            (_, "rel") => "The relative tolerance, for all columns or for each.",
            (_, "lag") => "The tolerance in time.",
            (_, "time") => "The file's column of times.",
            (_, "scale") => "The factor that turns the file's times into seconds.",
            (_, "origin") => "The file's time at which the run starts.",
            (_, "columns") => "For each recorded name, its column in the file.",
            _ => "",
        }
    }
}

/// What one of the [`OPTIONS`](super::OPTIONS) is for.
pub fn option_help(key: &str) -> &'static str {
    match key {
        "name" => "Lets you read and record the node.",
        "restart" => "Resets the blocks in the node each time they become live again.",
        "with" => "Decorators around the node, outermost first.",
        "priority" => "Orders the children of a `selector` or `sequence`, highest first.",
        "tags" => "Symbols for which `tagged` is true while the node is running.",
        "on_start" => "Assignments that are made before the node's first tick.",
        "on_success" => "Assignments that are made when the node succeeds.",
        "on_failure" => "Assignments that are made when the node fails.",
        "on_halt" => "Assignments that are made when the node is halted.",
        "on_end" => "Assignments that are made after the node has ended in any way.",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::super::OPTIONS;
    use super::Record::*;
    use super::option_help;

    #[test]
    fn every_key_has_help() {
        for record in [Model, Solver, Group, Source, Define, Floor, Door, Panel, Check, Transition]
        {
            for key in record.keys() {
                assert!(!record.help(key).is_empty(), "{record:?} {key}");
            }
        }
        assert!(OPTIONS.iter().all(|key| !option_help(key).is_empty()));
    }
}
