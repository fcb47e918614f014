//! Compiles a model for a search: cut at its inputs, without what no check needs, and as the code of one row.

use rustc_hash::FxHashMap;

use super::LONGEST_EXCERPT;
use super::code::{Purpose, RowCode};
use super::slice::slice;
use super::translate::{Judged, RowStatements, Unsupported, translate};
use super::value::Range;
use crate::compiler::model::{
    Checked, Dynamics, Margin, Obligation, Open, Outputs, Requests, ShownId, Timing, Verdict,
};
use crate::compiler::step::{self, Aim};
use crate::compiler::system::flow::DataFlow;
use crate::compiler::system::{self, EntryPoint, System};
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, Warning};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::expression::Rank;
use crate::ir::walk::postorder;
use crate::ir::{Clock, Effect, Graph, Origin, Slot};
use crate::language::design::{self, Design, Form};
use crate::language::nodes::{FaultMessage, NodeId, Property};
use crate::language::read::ast::{Claim, Expectation};
use crate::language::read::files::with_value;
use crate::numerics::solver::{Method, Scheme};
use crate::runtime::sim::{Document, Error, ErrorKind};

/// Nothing may be sized for a run that ends.
const ENDLESS: &str = "1e15 * dt";

/// Something that the search notes if it can happen at all.
pub enum Sight {
    /// A node runs, or a transition is taken.
    Node { node: NodeId, label: String, is_transition: bool },
    /// The `whenever` of this check rises.
    Demand(usize),
}

pub struct Subject {
    pub sources: Sources,
    pub design: Design,
    pub outputs: Outputs,
    pub clock: Clock,
    pub warnings: Vec<Warning>,
    pub sights: Vec<Sight>,
    /// A block or a check that the model's method has act between the rows, which a search does not follow.
    pub between_rows: Option<Origin>,
    pub code: Result<RowCode, Unsupported>,
}

/// Why a search cannot prove a check, if it cannot.
pub fn unsearched(check: &Expectation<design::UnitId>) -> Option<&'static str> {
    let has = |key: &str| check.settings.iter().any(|&(own, _)| own == key);
    match check.claim {
        Claim::Always | Claim::Never => None,
        Claim::Eventually if has("within") || (has("to") && !has("whenever")) => None,
        Claim::Eventually => Some("it has no deadline; give it `within`"),
        Claim::Finally | Claim::Trace => Some("it is about one whole run; leave it to `test`"),
    }
}

/// Whether the method's step is the very formula that a search follows.
pub fn has_exact_step(design: &Design) -> bool {
    matches!(design.method.scheme, Scheme::Explicit(_))
}

/// Whether a node can only be true or false. A number such as 0 could stand for any other.
fn is_condition(design: &Design, sources: &Sources, node: NodeId, depth: usize) -> bool {
    /// Signals may read each other in a circle.
    const DEEPEST: usize = 16;
    let inner = |node| depth < DEEPEST && is_condition(design, sources, node, depth + 1);
    let node = design.bare(node);
    match &design.node(node).form {
        Form::Number(_) => {
            let written = sources.written(design.node(node).span);
            ["true", "false"].iter().any(|truth| written.eq_ignore_ascii_case(truth))
        }
        Form::Chain(_, operators) => {
            matches!(operators[0].rank(), Rank::Or | Rank::And | Rank::Comparison)
        }
        Form::Read(unit) => {
            let unit = design.unit(*unit);
            let is_written =
                matches!(unit.purpose, design::Purpose::Variable | design::Purpose::Command);
            !is_written && unit.node.is_some_and(inner)
        }
        Form::Instance(_, result) => inner(*result),
        Form::Vector(items) => items.iter().all(|&item| inner(item)),
        _ => design.has(node, Property::GivesTruth),
    }
}

fn inputs(
    design: &Design,
    sources: &Sources,
    outputs: &Outputs,
) -> FxHashMap<Slot, (Purpose, Range)> {
    let mut inputs = FxHashMap::default();
    let assigned = design.written_by((0..design.nodes.len() as u32).map(NodeId));
    for (number, port) in outputs.ports.inputs.iter().enumerate() {
        let unit = design.find(design.owner(None).scope, &port.name);
        let node = unit.and_then(|unit| design.unit(unit).node);
        let is_assigned = unit.is_some_and(|unit| assigned.contains(&unit));
        let range = if port.ty.is_symbol {
            Range::between(0.0, design.symbols.len() as f64 - 1.0)
        } else if !is_assigned && node.is_some_and(|node| is_condition(design, sources, node, 0)) {
            Range::between(0.0, 1.0)
        } else {
            Range::FINITE
        };
        for (element, &slot) in port.slots.iter().enumerate() {
            let is_whole = range != Range::FINITE;
            let purpose = Purpose::Input { port: number, element, is_whole, is_assigned };
            inputs.insert(slot, (purpose, range));
        }
    }
    inputs
}

/// The model without what only shows a run, and without the draws that it has fixed.
fn stripped(mut document: Document) -> Document {
    for key in ["results", "plots", "draws"] {
        document.item = document.item.with(key, None);
    }
    document.item = document.item.with("record", Some(Item::List(document.item.span(), [].into())));
    for (key, value) in [("until", ENDLESS), ("seed", "0")] {
        let value = Item::Scalar(document.flag_text("verify", value));
        document.item = with_value(&document.item, &["solver", key], value);
    }
    document
}

impl Subject {
    /// Call it on a large stack.
    pub fn compile(document: Document, inputs: &[String]) -> Result<Self, Error> {
        if document.from.is_some() {
            let error = Diagnostic::plain(
                "a proof starts from the model's first values, so it takes no `--from`",
            );
            return Err(error.hint("give those with `initial` and `--set`").into());
        }
        let mut document = stripped(document);
        let inputs = inputs.iter().map(|name| document.flag_text("--inputs", name)).collect();
        // With the seed left open, a draw in a first value stays a draw.
        let requests = Requests {
            search: Some(inputs),
            open: vec![Some(Open::Seed)],
            coverage: true,
            margins: true,
            ..Requests::default()
        };
        let mut report = Report::default();
        let (_, design, Checked { graph, mut dynamics, mut outputs }) =
            document.check(&requests, &mut report)?;
        let sources = document.sources;
        if design.expect.is_empty() {
            let error = Diagnostic::plain("this model has no checks to prove");
            return Err(error
                .hint("list some under `expect`, as in `- never: estop and speed != 0`")
                .into());
        }

        let clock = dynamics.clock;
        let mut sights = Vec::new();
        let mut between_rows = None;
        let code = if let Some(group) = design.owners.get(1) {
            let origin = group.tree.and_then(|tree| design.unit(tree).node);
            Err(Unsupported {
                what: "agents",
                origin: origin.map_or(Origin::NONE, |node| Origin(node.0)),
            })
        } else if !outputs.params.baked.is_empty() {
            Err(Unsupported { what: "a random number that shapes the model", origin: Origin::NONE })
        } else {
            row_code(
                &graph,
                &mut dynamics,
                &mut outputs,
                &design,
                &sources,
                &mut sights,
                &mut between_rows,
            )
            .map_err(|error| Error::new(ErrorKind::Input, &error, &sources))?
        };
        let warnings =
            report.sorted().into_iter().map(|it| Warning::quoting(it.clone(), &sources)).collect();
        Ok(Self { warnings, sources, design, outputs, clock, sights, between_rows, code })
    }
}

/// Adds a sight for each node and transition. Returns the counts that tell of each.
fn node_sights(
    g: &Graph,
    dynamics: &Dynamics,
    outputs: &Outputs,
    design: &Design,
    sources: &Sources,
    sights: &mut Vec<Sight>,
) -> FxHashMap<Slot, usize> {
    let mut counts = FxHashMap::default();
    for lane in &outputs.observables[0].lanes {
        for &(node, obligation, count) in &lane.obligations {
            let label = match obligation {
                Obligation::Run => lane.outlined.label(),
                Obligation::BeTaken => sources.excerpt(design.node(node).span, LONGEST_EXCERPT),
                Obligation::Succeed | Obligation::Fail => continue,
            };
            for term in postorder(g, [dynamics.shown[count.0].term], |_| true) {
                counts.extend(g.op(term).loaded().map(|slot| (slot, sights.len())));
            }
            sights.push(Sight::Node {
                node,
                label,
                is_transition: obligation == Obligation::BeTaken,
            });
        }
    }
    counts
}

/// What the searched checks show: the rows on which each has failed or read NaN, and since which it is owed.
struct Shown {
    check: usize,
    rows: [ShownId; 3],
    opens: Option<ShownId>,
}

fn shown_by_checks(design: &Design, outputs: &Outputs) -> Vec<Shown> {
    let mut all = Vec::new();
    for (check, monitor) in outputs.monitors.iter().enumerate() {
        let Verdict::Rows { failed, owed, undefined, .. } = monitor.verdict else { continue };
        if unsearched(&design.expect[check]).is_none() {
            let opens = match monitor.margin {
                Some(Margin::Followed { opens, .. }) => Some(opens),
                _ => None,
            };
            all.push(Shown { check, rows: [failed, undefined, owed], opens });
        }
    }
    all
}

fn row_code(
    g: &Graph,
    dynamics: &mut Dynamics,
    outputs: &mut Outputs,
    design: &Design,
    sources: &Sources,
    sights: &mut Vec<Sight>,
    between_rows: &mut Option<Origin>,
) -> Result<Result<RowCode, Unsupported>, Diagnostic> {
    let counts = node_sights(g, dynamics, outputs, design, sources, sights);
    let checks = shown_by_checks(design, outputs);
    let mut is_needed = vec![false; dynamics.shown.len()];
    let of_checks = checks.iter().flat_map(|shown| shown.rows.into_iter().chain(shown.opens));
    let lanes = outputs.observables[0].lanes.iter().flat_map(|lane| &lane.obligations);
    for shown in of_checks.chain(lanes.map(|&(_, _, count)| count)) {
        is_needed[shown.0] = true;
    }
    for unneeded in (0..is_needed.len()).filter(|&shown| !is_needed[shown]) {
        dynamics.hide(g, ShownId(unneeded));
    }
    // Whether a loop has a solution matters only if something reads that.
    dynamics.effects.settle.retain(|(_, effect)| match effect {
        Effect::Check { fault, .. } => {
            !matches!(outputs.messages.faults[fault.0 as usize].message, FaultMessage::Unsolved(_))
        }
        _ => true,
    });
    let stops = g.load(dynamics.stop);
    dynamics.show(None, stops);
    let flow = DataFlow::new(g, dynamics);
    *between_rows = system::between_rows::acting(g, &flow, dynamics, step::timing(design.method));
    system::prune::unneeded_parts(g, &flow, dynamics);
    system::prune::notes(dynamics);
    dynamics.trees.keep_formulas_whole = true;

    let inputs = inputs(design, sources, outputs);
    let faults = std::mem::take(&mut outputs.messages.faults);
    let mut system = System::new(g, dynamics, outputs, Timing::OnRows);
    let method = if has_exact_step(design) { design.method } else { Method::by_default() };
    let parts = step::row_parts(&mut system, method, Aim::Formula)?;
    let advance = parts.advance();
    let term = |shown: ShownId| system.model.shown[shown.0].term;
    let mut row = RowStatements {
        first_values: system
            .effects(EntryPoint::Start)
            .concat()
            .into_iter()
            .map(|(_, it)| it)
            .collect(),
        until_settled: parts.tick,
        advance,
        checks: Vec::new(),
        stops,
        counts,
        sights: Vec::new(),
        inputs,
    };
    for Shown { check, rows, opens } in checks {
        let [has_failed, read_nan, is_owed] = rows.map(|shown| g.le(0.0, term(shown)));
        row.checks.push(Judged { check, has_failed: g.or(has_failed, read_nan), is_owed });
        if let Some(opens) = opens {
            row.sights.push((sights.len(), term(opens)));
            sights.push(Sight::Demand(check));
        }
    }
    row.until_settled.extend(system.code.plan(parts.settle));
    Ok(translate(&system, &faults, &row).map(|mut code| {
        code.sights = sights.len();
        slice(&mut code);
        code
    }))
}
