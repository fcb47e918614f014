//! Checks the values that must be known before the run.

use super::Lowerer;
use super::parts::analysis::AnalysisHooks;
use super::parts::constants::Tunable;
use crate::compiler::model::Dynamics;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{Clock, Graph, Level, Storage, Term};
use crate::language::design::{Setting, UnitId, owner_index};
use crate::language::nodes::{EvaluateConstants, Schedule, Shape, Timebase, Value};
use crate::language::too_much_state;

/// A tighter tolerance would be lost in rounding.
const SMALLEST_RTOL: f64 = 1e-14;

/// The time as a signal of the model sees it.
pub(super) fn model_time(
    g: &Graph,
    dynamics: &Dynamics,
    analysis: &AnalysisHooks,
    last_row: f64,
) -> Timebase {
    let clock = dynamics.clock;
    let zero = g.constant(0.0);
    let row = g.select(analysis.standstill, 0.0, dynamics.row);
    let on_row = clock.time_term(g, row);
    let at_stage = clock.time_term(g, g.add(dynamics.row, dynamics.stage));
    Timebase {
        clock,
        last_row,
        row,
        now: g.select(analysis.holds_time, 0.0, g.phased(on_row, on_row, at_stage)),
        stage: g.phased(zero, zero, g.load(dynamics.stage)),
        samples: Schedule { rows: 1.0, offset: 0.0 },
        is_sampling: g.constant(1.0),
        is_periodic: false,
        is_steady: g.load(analysis.steady),
        skips_rounding: analysis.skips_rounding(g),
    }
}

impl Lowerer<'_> {
    pub(super) fn number(&mut self, term: Term) -> Result<f64> {
        self.constants.known(term).ok_or_else(|| {
            Diagnostic::plain("this must be known before the run")
                .hint("build it from numbers and params only")
        })
    }

    pub(super) fn apply_setting(
        &mut self,
        unit: UnitId,
        setting: Setting,
        value: &Value,
    ) -> Result<()> {
        if matches!(setting, Setting::Wall | Setting::Door) {
            let wall = self.wall(value)?;
            let plan = &mut self.site.plan;
            if setting == Setting::Wall { &mut plan.walls } else { &mut plan.doors }.push(wall);
            return Ok(());
        }
        let term = value.clone().into_float()?;
        let number = self.number(term)?;
        let must_be = |what: &str| {
            Diagnostic::plain(format!(
                "`{}` must be {what}, but is {}",
                self.design.unit(unit).name.text,
                brief(number)
            ))
        };
        let is_whole = number >= 0.0 && number.fract() == 0.0;
        match setting {
            Setting::Dt if number > 0.0 && number.is_finite() => {
                self.dynamics.clock = Clock::new(number);
                self.dynamics.clock.is_single_precision = self.design.is_single_precision;
                self.model_time = model_time(
                    self.g,
                    &self.dynamics,
                    &self.analysis,
                    self.outputs.settings.last_row,
                );
            }
            Setting::Dt => {
                return Err(
                    must_be("above 0 and finite").hint("it is the length of a step, such as 0.01")
                );
            }
            Setting::Until if number >= 0.0 => {
                self.outputs.settings.last_row = self.dynamics.clock.steps(number).floor();
                self.model_time.last_row = self.outputs.settings.last_row;
                if number.is_finite() && self.outputs.settings.last_row >= Clock::MOST_STEPS {
                    return Err(Diagnostic::plain(
                        "the run would take more than the limit of 2^53 steps",
                    )
                    .hint("lower `until`, or raise `dt`"));
                }
            }
            Setting::Seed if is_whole && number <= Clock::MOST_STEPS => {
                self.outputs.settings.seed = number.abs();
                self.outputs.settings.seed_reads_params = self.g.literal(term).is_none();
                let seed = self.g.constant(self.outputs.settings.seed);
                self.g.change_slot(self.seed, |info| info.initial = Some(seed));
                self.constants.add_tunable(Tunable::Seed, self.seed);
            }
            Setting::Rtol if (SMALLEST_RTOL..1.0).contains(&number) => {
                self.outputs.settings.tolerances.rtol = Some(number)
            }
            Setting::Rtol => {
                return Err(must_be(&format!("at least {SMALLEST_RTOL:e} and below 1")).hint(
                    "it is the share of a state by which one step may be off, such as 1e-6",
                ));
            }
            Setting::Atol if number > 0.0 && number.is_finite() => {
                self.outputs.settings.tolerances.atol = Some(number)
            }
            Setting::Atol => {
                return Err(must_be("above 0 and finite")
                    .hint("it is the size below which a state counts as 0, such as 1e-9"));
            }
            Setting::MaxStep if number > 0.0 => self.outputs.settings.tolerances.max_step = number,
            Setting::MaxStep => return Err(must_be("above 0").hint("leave it out for no limit")),
            Setting::Count(_) if number > f64::from(i32::MAX) => return Err(too_much_state()),
            Setting::Count(group) if is_whole => {
                self.dynamics.group_sizes[group.0 as usize] = number as usize
            }
            Setting::Seed | Setting::Count(_) => {
                return Err(must_be("a whole number from 0 up").hint("use `round` on a formula"));
            }
            Setting::Period(level) => {
                let rows = self.dynamics.clock.steps(number);
                let dt = brief(self.dynamics.clock.dt);
                if rows < 1.0 || rows.fract() != 0.0 {
                    let near =
                        brief(self.dynamics.clock.time(rows.round().clamp(1.0, Clock::MOST_STEPS)));
                    return Err(must_be(&format!("a whole multiple of dt = {dt}"))
                        .hint(format!("write {near}, or change `dt`")));
                }
                // The model's period is lowered first, and is each group's default.
                let levels =
                    self.design.levels().filter(|&other| level.is_none() || other == level);
                for level in levels {
                    self.set_period(level, rows);
                }
            }
            Setting::Number if number >= 0.0 => {}
            Setting::Until | Setting::Number | Setting::Wall | Setting::Door => {
                return Err(must_be("0 or more"));
            }
        }
        Ok(())
    }

    fn set_period(&mut self, level: Level, rows: f64) {
        let owner = &mut self.owners[owner_index(level)].presence;
        owner.period = rows;
        owner.last_tick = if rows == 1.0 {
            self.dynamics.row
        } else {
            self.g.slot_from(None, Storage::Changing, -rows)
        };
    }

    fn wall(&mut self, value: &Value) -> Result<crate::numerics::floor::Wall> {
        let hint = "`walls` lists segments, each as `[[x0, y0], [x1, y1]]`";
        if value.ty.shape != Shape::Matrix(2, 2) || value.ty.is_symbol {
            return Err(Diagnostic::plain(format!(
                "a wall is two points of 2, but this is {}",
                value.ty
            ))
            .hint(hint));
        }
        let numbers =
            value.terms.iter().map(|&term| self.number(term)).collect::<Result<Vec<_>>>()?;
        if !numbers.iter().all(|number| number.is_finite()) {
            return Err(Diagnostic::plain("the ends of a wall must be finite").hint(hint));
        }
        if self.site.plan.areas.iter().any(Option::is_some)
            && numbers.iter().any(|number| number.abs() > 1e9)
        {
            return Err(Diagnostic::plain("among areas, a wall must lie within the limit of 1e9")
                .hint(hint));
        }
        Ok([[numbers[0], numbers[1]], [numbers[2], numbers[3]]])
    }
}
