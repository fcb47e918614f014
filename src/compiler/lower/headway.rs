//! Warns of a crowd that wants to walk, and for a long time gets nowhere.
//!
//! Now and then a tick of the group's looks at each walker, and one of the model's sums that up. So
//! other rows cost nothing, but for counting laps on a joined floor.
//! No saved state holds what they keep.

use super::floor::whole_laps;
use super::moves::terms_under;
use super::{Context, Lowerer};
use crate::compiler::model::Tick;
use crate::foundation::syntax::document::Text;
use crate::ir::{Effect, Fold, Group, Level, Op, Slot, Statement, Storage, Term};
use crate::language::design::{Purpose, UnitId};
use crate::language::nodes::{EmitCode, Phrase, ReadDesign, Shape, Value};

/// The signal of `walk` that gives the desired velocity.
const WISH: &str = "wish";
/// The seconds between two looks.
const INTERVAL: f64 = 5.0;
/// The seconds without headway after which a crowd is reported.
const PATIENCE: f64 = 30.0;
/// Headway is as far as one would walk freely in this many seconds. Jostling stays below that.
const STRIDE: f64 = 1.5;

/// The rows that each walker keeps.
struct Walker {
    /// Since then it has wanted to go one way, and has made no headway.
    held_since: Slot,
    /// It last made headway then, or left.
    moved_at: Slot,
}

impl Lowerer<'_> {
    pub(super) fn watch_headway(&mut self) {
        for group in self.design.levels().flatten() {
            let level = Some(group);
            let walks =
                self.within(self.top(level, self.at.node), |this| this.prelude_signals(WISH));
            let walks: Vec<_> = walks.into_iter().filter(|walk| self.can_watch(walk.1)).collect();
            let Some(&(node, _)) = walks.first() else { continue };
            let Ok(place) = self.place_in(group) else { continue };
            let place = [place.terms[0], place.terms[1]];
            let wish = [0, 1]
                .map(|axis| self.g.sum(walks.iter().map(|walk| self.value_of(walk.1).terms[axis])));
            let in_tick = |this: &Self, level| Context { region: None, ..this.top(level, node) };
            let walker = self.within(in_tick(self, level), |this| {
                let place = this.unwrapped(place);
                this.now_and_then(|this| this.look_at_walker(place, wish))
            });
            self.within(in_tick(self, None), |this| {
                this.now_and_then(|this| this.look_at_crowd(group, place, &walker))
            });
        }
    }

    /// A walk in a tree has no value between its ticks. And where agents have trees, a query in the
    /// wish would be asked a second time for each of their ticks.
    fn can_watch(&self, wish: UnitId) -> bool {
        let design = self.design;
        let value = self.value_of(wish);
        let is_signal = design.unit(design.unit(wish).root).purpose == Purpose::Signal;
        let agents_tick =
            design.levels().flatten().any(|group| design.owner(Some(group)).tree.is_some());
        let is_query = |term| matches!(self.g.op(term), Op::Query(spec) if spec.dimensions > 0);
        is_signal
            && value.ty.shape == Shape::Vector(2)
            && !(agents_tick && terms_under(self.g, value.terms[0]).into_iter().any(is_query))
    }

    fn watch_slot(&mut self, level: Level, initial: f64) -> Slot {
        let slot = self.g.slot_from(level, Storage::Changing, initial);
        self.states.observers.insert(slot);
        slot
    }

    /// A place that goes on beyond the ends of a joined floor, so that a whole lap is headway too.
    fn unwrapped(&mut self, mut place: [Term; 2]) -> [Term; 2] {
        let g = self.g;
        if let Some((axis, [low, high])) = self.site.plan.seam() {
            let slot = self.watch_slot(self.at.level, 0.0);
            let laps = whole_laps(g, g.sub(place[axis], slot), high - low);
            let store = Effect::Store(slot, g.sub(place[axis], laps));
            self.dynamics.effects.before_ticks.push((self.at.level, store));
            place[axis] = g.load(slot);
        }
        place
    }

    /// Makes a tick of the code that `write` emits.
    fn now_and_then<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let g = self.g;
        let last_look = self.watch_slot(None, f64::NEG_INFINITY);
        let body = self.code.begin_procedure();
        let result = write(self);
        self.code.end_procedure();
        let is_due = g.le(self.dynamics.clock.steps(INTERVAL), g.sub(self.dynamics.row, last_look));
        let due = Some((is_due, last_look));
        self.dynamics.trees.ticks.push(Tick {
            level: self.at.level,
            due,
            interrupts: None,
            body,
            only_watches: true,
        });
        result
    }

    fn look_at_walker(&mut self, place: [Term; 2], wish: [Term; 2]) -> Walker {
        let g = self.g;
        let level = self.at.level;
        let row = g.load(self.dynamics.row);
        let dot = |a: [Term; 2], b: [Term; 2]| g.add(g.mul(a[0], b[0]), g.mul(a[1], b[1]));
        let old_place = [(); 2].map(|()| self.watch_slot(level, 0.0));
        let old_wish = [(); 2].map(|()| self.watch_slot(level, 0.0));
        // A finite first value spares the tests for NaN.
        let held_since = self.watch_slot(level, f64::MAX);
        let moved_at = self.watch_slot(level, 0.0);

        let active = self.owner().presence.active;
        let wish = wish.map(|part| g.select(active, part, 0.0));
        let wished = old_wish.map(|slot| g.load(slot));
        let square_speed = dot(wished, wished);
        let gone = [0, 1].map(|axis| g.sub(place[axis], old_place[axis]));
        let has_moved = g.lt(g.mul(STRIDE * STRIDE, square_speed), dot(gone, gone));
        let entry = self
            .owner()
            .presence
            .arrival
            .map(|arrival| (arrival.row, self.watch_slot(level, -1.0)));
        let is_new = entry.map_or(g.constant(0.0), |(entered, seen)| g.ne(entered, seen));
        let has_left = g.select(active, g.and(square_speed, is_new), g.or(square_speed, is_new));
        let has_gained = g.or(has_moved, has_left);
        // One who has turned round, or has slowed down of their own accord, is not held up.
        let still_wishes = g.lt(g.mul(0.5, square_speed), dot(wish, wished));
        let is_held = g.and(still_wishes, g.not(has_gained));
        let kept = [
            (old_place[0], place[0]),
            (old_place[1], place[1]),
            (old_wish[0], wish[0]),
            (old_wish[1], wish[1]),
            (held_since, row),
        ];
        let mut stores: Vec<_> =
            kept.map(|(slot, now)| Effect::Store(slot, g.select(is_held, slot, now))).into();
        let mut is_headway = has_gained;
        if let Some((entered, seen)) = entry {
            // Newcomers walk up to the end of a queue even if that never moves.
            let has_queued = self.watch_slot(level, 0.0);
            is_headway = g.or(has_left, g.and(has_moved, g.and(has_queued, g.not(is_new))));
            stores.push(Effect::Store(has_queued, g.and(g.not(is_new), g.or(has_queued, is_held))));
            stores.push(Effect::Store(seen, g.load(entered)));
        }
        stores.push(Effect::Store(moved_at, g.select(is_headway, row, moved_at)));
        self.code.emit(Statement::Do(stores));
        Walker { held_since, moved_at }
    }

    /// A crowd is stuck if one of it has long been held up, and none has made headway meanwhile.
    fn look_at_crowd(&mut self, group: Group, place: [Term; 2], walker: &Walker) {
        let g = self.g;
        // The walkers have their look after this one, so what they keep is from the look before.
        let long = self.dynamics.clock.steps(PATIENCE) + self.dynamics.clock.steps(INTERVAL).ceil();
        let long_ago =
            g.sub(self.dynamics.row, long.max(2.0 * self.dynamics.clock.steps(INTERVAL).ceil()));
        let id_if_held =
            g.select(g.le(walker.held_since, long_ago), g.make(Op::AgentId, &[]), f64::INFINITY);
        let first_held = self.over_group(group, Fold::Min, id_if_held);
        let moved_at = self.over_group(group, Fold::Max, g.load(walker.moved_at));
        let is_stuck = g.and(g.lt(first_held, f64::INFINITY), g.le(moved_at, long_ago));
        let [yes, no] = [(); 2].map(|()| self.code.label());
        self.code.emit(Statement::Branch { condition: is_stuck, yes, no });
        self.code.emit(Statement::Label(yes));
        let spot = place.map(|part| {
            let exact = g.make(Op::Across, &[g.make(Op::Column(group), &[part]), first_held]);
            g.div(g.floor(g.add(g.mul(exact, 10.0), 0.5)), 10.0)
        });
        let name = self.design.group_name(group);
        let words =
            format!("the crowd `{name}` has made no headway for {PATIENCE} s; it is stuck near ");
        let words = Phrase::Text(Text::new(&words, self.design.span(self.at.node)));
        self.note(vec![words, Phrase::Value(Value::vector(spot))], true);
        self.code.emit(Statement::Label(no));
    }
}
