//! What the page is told about the model. `page/src/data.js` describes the same, for its reader.

use serde::Serialize;

use super::cast::{Caster, ReplayCast, ReplayPanel};
use crate::compiler::model::Outcome;
use crate::numerics::floor::{Area, Point, Wall};
use crate::runtime::sim::Compiled;
use crate::tools::view::site::named_areas;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub title: String,
    /// The numerator and the denominator of `dt`.
    step: [f64; 2],
    /// The run's own number of the page's first row. All other rows count from that.
    pub first_row: u64,
    pub last_row: u64,
    pub stride: u64,
    /// The rows whose values are kept beside each `stride`th.
    pub close_rows: Vec<u64>,
    pub last_reason_row: u64,
    pub notices: Vec<String>,
    statuses: Vec<&'static str>,
    symbols: Vec<String>,
    site: ReplaySite,
    pub casts: Vec<ReplayCast>,
    panels: Vec<ReplayPanel>,
    /// The model's feeds that are plotted against time. Each has one more track, after all others.
    pub plotted: Vec<usize>,
    pub lines: Vec<Remark>,
    pub failures: Vec<Remark>,
}

/// An area is a list of rings.
#[derive(Serialize)]
struct ReplaySite {
    walls: Vec<Wall>,
    doors: Vec<Wall>,
    /// The model's feed that has a bit for each door that is shut.
    shut: Option<usize>,
    floor: Option<Vec<Vec<Point>>>,
    areas: Vec<(String, Vec<Vec<Point>>)>,
}

#[derive(Serialize)]
pub struct Remark {
    pub row: f64,
    pub text: String,
}

impl Contents {
    pub fn of(model: &Compiled, title: &str) -> Self {
        let mut own = Caster::new(model, None);
        let panels = own.panels();
        let plan = &model.program.site.plan;
        let rings = |(name, area): (&str, &Area)| (name.to_owned(), area.polygons.concat());
        let site = ReplaySite {
            walls: plan.fixed_walls().collect(),
            doors: plan.doors.clone(),
            shut: model.outputs.shut_doors.map(|shut| own.value(shut)),
            floor: plan.floor.as_ref().map(|floor| floor.polygons.concat()),
            areas: named_areas(model).into_iter().map(rings).collect(),
        };

        let mut cuts = Vec::new();
        let mut notices = Vec::new();
        let mut casts = vec![own.cast(&mut cuts)];
        for group in model.design.levels().flatten() {
            let cast = Caster::new(model, Some(group)).cast(&mut cuts);
            let shown = cast.agents.len();
            let size = model.program.size(Some(group));
            if shown < size {
                let name = model.design.group_name(group);
                notices.push(format!("Only {shown} of the {size} agents of {name} are shown."));
            }
            casts.push(cast);
        }
        cuts.dedup();
        notices.extend(cuts.iter().map(|cut| format!("Only {cut} are shown.")));

        let mut statuses = vec!["idle"];
        statuses.extend(Outcome::possible(model.design.has_xml).iter().map(|it| it.name()));
        Self {
            title: title.to_owned(),
            step: model.clock.fraction(),
            first_row: model.start_row() as u64,
            last_row: 0,
            stride: 1,
            close_rows: Vec::new(),
            last_reason_row: 0,
            notices,
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
            statuses,
            site,
            casts,
            plotted: panels.iter().flat_map(ReplayPanel::feeds_against_time).collect(),
            panels,
            lines: Vec::new(),
            failures: Vec::new(),
        }
    }
}
