//! The floor plan, as far as the walk has found it. Walls are settings, so all are known before anything asks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Slot, Storage, Term};
use crate::language::Design;
use crate::language::nodes::{AskSite, NodeId};
use crate::numerics::floor::{FloorPlan, Scatterer, Site};

pub struct SiteDraft<'g> {
    g: &'g Graph,
    pub plan: FloorPlan,
    built: Option<Arc<Site>>,
    wall_table: Option<Slot>,
    /// A bit for each door that is shut, if there are doors.
    pub shut: Option<Slot>,
    pub scatterer: Scatterer,
    /// The table of each `scatter`. A node that is read twice takes its places once.
    pub scattered: FxHashMap<NodeId, Slot>,
}

impl<'g> SiteDraft<'g> {
    pub fn new(g: &'g Graph, design: &Design) -> Self {
        let has_doors = !design.doors.is_empty();
        Self {
            g,
            plan: design.plan.clone(),
            built: None,
            wall_table: None,
            shut: has_doors.then(|| g.slot_from(None, Storage::Changing, g.wire())),
            scatterer: Scatterer::default(),
            scattered: FxHashMap::default(),
        }
    }
}

impl AskSite for SiteDraft<'_> {
    fn built(&mut self) -> Arc<Site> {
        let plan = &self.plan;
        self.built.take_if(|site| {
            site.plan.walls.len() != plan.walls.len() || site.plan.doors.len() != plan.doors.len()
        });
        self.built.get_or_insert_with(|| Arc::new(Site::new(plan.clone()))).clone()
    }

    fn wall_table(&mut self) -> Option<Slot> {
        let site = self.built();
        if self.wall_table.is_none() && !site.segments.is_empty() {
            self.wall_table = Some(self.g.table(site.segments.as_flattened().as_flattened()));
        }
        self.wall_table
    }

    fn shut_doors(&self) -> Term {
        match self.shut {
            Some(shut) => self.g.load(shut),
            None => self.g.constant(0.0),
        }
    }
}
