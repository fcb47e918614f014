//! What the page is told about the model. `page/src/data.js` describes the same, for its reader.

use serde::Serialize;

use super::cast::{Caster, ReplayCast};
use super::plots::Plots;
use crate::compiler::model::Outcome;
use crate::numerics::floor::{Area, Point, Wall};
use crate::runtime::sim::{Compiled, Error};
use crate::tools::view::panels::Cuts;
use crate::tools::view::site::named_areas;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub title: String,
    /// The numerator and the denominator of `dt`.
    pub step: [f64; 2],
    /// The run's own number of the page's first row. All other rows count from that.
    pub first_row: u64,
    pub last_row: u64,
    /// Where the axis of time ends. While the run goes on, that may be ahead of it.
    pub end_row: u64,
    pub is_finished: bool,
    pub stride: u64,
    pub last_reason_row: u64,
    /// What is left out from the start.
    #[serde(skip)]
    pub cuts: Vec<String>,
    statuses: Vec<&'static str>,
    symbols: Vec<String>,
    site: ReplaySite,
    pub casts: Vec<ReplayCast>,
    pub lines: Vec<Remark>,
    pub failures: Vec<Remark>,
    pub checks: Vec<Check>,
    /// The name of each result, and its value as text.
    pub results: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// An area is a list of rings.
#[derive(Clone, Serialize)]
struct ReplaySite {
    walls: Vec<Wall>,
    doors: Vec<Wall>,
    /// The model's feed that has a bit for each door that is shut.
    shut: Option<usize>,
    floor: Option<Vec<Vec<Point>>>,
    areas: Vec<(String, Vec<Vec<Point>>)>,
}

#[derive(Clone, Serialize)]
pub struct Remark {
    pub row: f64,
    pub text: String,
}

/// An `expect` that was judged.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub text: String,
    pub has_passed: bool,
}

impl Contents {
    pub fn of(model: &Compiled, title: &str) -> Result<(Self, Plots), Error> {
        let mut cuts = Cuts::default();
        let mut own = Caster::new(model, None);
        let plots = Plots::new(model, &mut own, &mut cuts)?;
        let plan = &model.program.site.plan;
        let rings = |(name, area): (&str, &Area)| (name.to_owned(), area.polygons.concat());
        let site = ReplaySite {
            walls: plan.fixed_walls().collect(),
            doors: plan.doors.clone(),
            shut: model.outputs.shut_doors.map(|shut| own.value(shut)),
            floor: plan.floor.as_ref().map(|floor| floor.polygons.concat()),
            areas: named_areas(model).into_iter().map(rings).collect(),
        };

        let Cuts(mut cuts) = cuts;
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
        let contents = Self {
            title: title.to_owned(),
            step: model.clock.fraction(),
            first_row: model.start_row() as u64,
            last_row: 0,
            end_row: 0,
            is_finished: false,
            stride: 1,
            last_reason_row: 0,
            cuts: notices,
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
            statuses,
            site,
            casts,
            lines: Vec::new(),
            failures: Vec::new(),
            checks: Vec::new(),
            results: Vec::new(),
            warnings: Vec::new(),
        };
        Ok((contents, plots))
    }
}
