//! Interval analysis, which proves of most terms that they are never NaN on a row.
//!
//! States, variables and delays are finite there, or the run stops. Any other slot may hold whatever is
//! stored in it. A value that varies is taken to be 0, infinite, or from [`TINY`] to [`HUGE`] in size,
//! since otherwise any sum of products might be `inf - inf`.

use rustc_hash::FxHashMap;

use crate::ir::{ArrayOp, Binary, Fold, Geometry, Graph, Op, SiteOp, Slot, Storage, Term, Unary};

const HUGE: f64 = 1e100;
const TINY: f64 = 1e-100;
/// What a condition says of a value is followed through so many operations of the arm that it guards.
const GUARD_DEPTH: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    low: f64,
    high: f64,
    may_be_zero: bool,
    pub may_be_nan: bool,
}

impl Range {
    pub const FINITE: Self = Self::between(-HUGE, HUGE);
    pub const COUNT: Self = Self::between(0.0, HUGE);
    pub const ANY: Self = Self::NUMBER.or_nan(true);
    const NUMBER: Self = Self::between(f64::NEG_INFINITY, f64::INFINITY);
    const TRUTH: Self = Self::between(0.0, 1.0);

    const fn between(low: f64, high: f64) -> Self {
        Self { low, high, may_be_zero: low <= 0.0 && 0.0 <= high, may_be_nan: false }
    }

    fn exactly(value: f64) -> Self {
        if value.is_nan() { Self::ANY } else { Self::between(value, value) }
    }

    /// The least range around the cells of an array, which has some.
    fn of_cells(cells: &[f64]) -> Self {
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for &cell in cells {
            if !(low..=high).contains(&cell) {
                if cell.is_nan() {
                    return Self::ANY;
                }
                low = low.min(cell);
                high = high.max(cell);
            }
        }
        Self::between(low, high)
    }

    /// The least range around some values. Where one is NaN, such as `0 * inf`, its limit is 0.
    fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let each = values.into_iter().map(|x| Self::exactly(if x.is_nan() { 0.0 } else { x }));
        each.reduce(Self::hull).unwrap_or(Self::FINITE)
    }

    const fn or_nan(self, may_be_nan: bool) -> Self {
        Self { may_be_nan: self.may_be_nan || may_be_nan, ..self }
    }

    fn zero_only_if(self, may_be_zero: bool) -> Self {
        Self { may_be_zero: self.may_be_zero && may_be_zero, ..self }
    }

    fn hull(self, other: Self) -> Self {
        let both = Self::between(self.low.min(other.low), self.high.max(other.high));
        both.or_nan(self.may_be_nan || other.may_be_nan)
    }

    fn meet(self, other: Self) -> Self {
        let low = self.low.max(other.low);
        Self::between(low, self.high.min(other.high).max(low))
            .zero_only_if(self.may_be_zero && other.may_be_zero)
            .or_nan(self.may_be_nan && other.may_be_nan)
    }

    fn value(self) -> Option<f64> {
        (self.low == self.high && !self.may_be_nan).then_some(self.low)
    }

    fn may_be_infinite(self) -> bool {
        self.low.is_infinite() || self.high.is_infinite()
    }

    pub fn is_finite(self) -> bool {
        !self.may_be_nan && !self.may_be_infinite()
    }

    fn of_usual_size(self) -> Self {
        let limited = |end: f64| if end.is_finite() { end.clamp(-HUGE, HUGE) } else { end };
        if self.low.abs().min(self.high.abs()) > HUGE && !self.may_be_zero {
            return self;
        }
        Self { low: limited(self.low), high: limited(self.high), ..self }
    }

    fn sizes(self) -> Self {
        let least = if self.low < 0.0 && self.high > 0.0 { 0.0 } else { self.low };
        Self::around([least, self.low, self.high].map(f64::abs)).zero_only_if(self.may_be_zero)
    }

    fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }

    fn unary(op: Unary, x: Self) -> Self {
        if let Some(x) = x.value() {
            return Self::exactly(op.apply(x));
        }
        let rising = |from: f64| Self::around([op.apply(from), op.apply(x.high.max(from))]);
        let range = match op {
            Unary::IsZero | Unary::IsNonZero | Unary::IsNotFinite => return Self::TRUTH,
            Unary::Negate => x.negated(),
            Unary::Abs => x.sizes(),
            Unary::Sqrt => rising(x.low.max(0.0)).zero_only_if(x.may_be_zero).or_nan(x.low < 0.0),
            Unary::Log | Unary::Log10 => {
                let least = if x.may_be_zero { 0.0 } else { TINY };
                rising(x.low.max(least)).or_nan(x.low < 0.0)
            }
            Unary::Sin | Unary::Cos => Self::between(-1.0, 1.0).or_nan(x.may_be_infinite()),
            Unary::Tan => Self::FINITE.or_nan(x.may_be_infinite()),
            Unary::Asin | Unary::Acos => Self::between(-4.0, 4.0).or_nan(x.sizes().high > 1.0),
            Unary::Cosh => Self::between(1.0, op.apply(x.sizes().high)),
            Unary::Floor | Unary::Ceil | Unary::Round => rising(x.low),
            Unary::Atan | Unary::Sinh | Unary::Tanh | Unary::Exp => rising(x.low),
        };
        range.or_nan(x.may_be_nan).of_usual_size()
    }

    fn sum(a: Self, b: Self) -> Self {
        let may_cancel = (a.low + b.high).is_nan() || (a.high + b.low).is_nan();
        if may_cancel { Self::ANY } else { Self::between(a.low + b.low, a.high + b.high) }
    }

    fn product(a: Self, b: Self) -> Self {
        let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        Self::around(corners)
            .zero_only_if(a.may_be_zero || b.may_be_zero)
            .or_nan(a.may_be_zero && b.may_be_infinite() || b.may_be_zero && a.may_be_infinite())
    }

    fn reciprocal(self) -> Self {
        if self.may_be_zero {
            return Self::NUMBER;
        }
        let sizes = self.sizes();
        let least = if sizes.low > 0.0 { sizes.low } else { TINY };
        let sizes = Self::around([1.0 / sizes.high, 1.0 / least]);
        match (self.low < 0.0, self.high > 0.0) {
            (false, _) => sizes,
            (true, false) => sizes.negated(),
            (true, true) => sizes.hull(sizes.negated()).zero_only_if(self.may_be_infinite()),
        }
    }

    fn power(base: Self, exponent: Self) -> Self {
        let sizes = base.sizes();
        let ends = [exponent.low, exponent.high];
        let corners =
            ends.map(|end| [sizes.low, sizes.high].map(|size| Binary::Power.apply((size, end))));
        let mut range = Self::around(corners.into_iter().flatten());
        // A fixed power is a product, which is taken not to overflow.
        if exponent.value().is_some_and(|power| power > 0.0) && sizes.high <= HUGE {
            range = range.meet(Self::FINITE).zero_only_if(base.may_be_zero);
        }
        match exponent.value() {
            _ if base.low >= 0.0 => range,
            Some(power) if power % 2.0 == 0.0 => range,
            Some(power) if power.fract() == 0.0 => range.hull(range.negated()),
            _ => range.hull(range.negated()).or_nan(true),
        }
    }

    fn binary(op: Binary, a: Self, b: Self) -> Self {
        if let (Some(a), Some(b)) = (a.value(), b.value()) {
            return Self::exactly(op.apply((a, b)));
        }
        let range = match op {
            Binary::Less | Binary::LessOrEqual | Binary::Equal | Binary::NotEqual => {
                return Self::TRUTH;
            }
            Binary::Outweighs => return Self::TRUTH,
            Binary::Random => return Self::between(0.0, 1f64.next_down()),
            Binary::Add => Self::sum(a, b),
            Binary::Subtract => Self::sum(a, b.negated()),
            Binary::Multiply => Self::product(a, b),
            Binary::Divide => Self::product(a, b.reciprocal()),
            Binary::Min => Self::between(a.low.min(b.low), a.high.min(b.high)),
            Binary::Max => Self::between(a.low.max(b.low), a.high.max(b.high)),
            Binary::Remainder => {
                b.hull(Self::exactly(0.0)).or_nan(b.may_be_zero || a.may_be_infinite())
            }
            Binary::Power => Self::power(a, b),
            Binary::Atan2 => Self::between(-4.0, 4.0),
        };
        range.or_nan(a.may_be_nan || b.may_be_nan).of_usual_size()
    }

    /// A sum of any number of such values.
    fn summed(self) -> Self {
        let range = Self::product(self, Self::between(1.0, HUGE)).hull(Self::exactly(0.0));
        let may_cancel = self.low == f64::NEG_INFINITY && self.high == f64::INFINITY;
        range.or_nan(self.may_be_nan || may_cancel).of_usual_size()
    }
}

/// What a condition says of a term.
type Fact = (Term, Range);

pub struct Ranges<'g> {
    g: &'g Graph,
    /// Those of the slots that change. One that is not listed is finite.
    slots: FxHashMap<Slot, Range>,
    /// Those of the constant arrays, which may be long and are read often.
    tables: std::cell::RefCell<FxHashMap<Slot, Range>>,
    terms: Vec<Option<Range>>,
}

impl<'g> Ranges<'g> {
    /// `slots` are those whose ranges are known. The others hold what is `stored` in them.
    pub fn new(
        g: &'g Graph,
        slots: FxHashMap<Slot, Range>,
        stored: &FxHashMap<Slot, Vec<Term>>,
    ) -> Self {
        /// After so many rounds, a long chain of slots is given up on.
        const MOST_ROUNDS: usize = 6;
        let mut open: Vec<_> = stored.iter().filter(|it| !slots.contains_key(it.0)).collect();
        let mut this = Self { g, slots, tables: Default::default(), terms: Vec::new() };
        for round in 1.. {
            let mut widened = FxHashMap::default();
            for &(&slot, values) in &open {
                let values = values.iter().copied().chain(g.initial(slot));
                let range = values.map(|value| this.of(value)).fold(Range::FINITE, Range::hull);
                if round > MOST_ROUNDS || range.may_be_nan {
                    widened.insert(slot, Range::ANY);
                } else if !range.is_finite() && !this.slots.contains_key(&slot) {
                    // Such as the count of `repeat: forever`.
                    widened.insert(slot, Range::NUMBER);
                }
            }
            if widened.is_empty() {
                break;
            }
            open.retain(|it| !widened.get(it.0).is_some_and(|range| range.may_be_nan));
            this.slots.extend(widened);
            this.terms.clear();
        }
        this
    }

    pub fn of(&mut self, root: Term) -> Range {
        let g = self.g;
        self.terms.resize(g.term_count(), None);
        if let Some(range) = self.terms[root.0 as usize] {
            return range;
        }
        let mut stack = vec![(root, false)];
        while let Some((term, has_parts)) = stack.pop() {
            if has_parts {
                self.terms[term.0 as usize] = Some(self.compute(term));
            } else if self.terms[term.0 as usize].is_none() {
                self.terms[term.0 as usize] = Some(Range::FINITE);
                stack.push((term, true));
                let first = g.op(term).loaded().and_then(|slot| g.initial(slot));
                let parts = g.operands(term).into_iter().chain(g.source(term)).chain(first);
                stack.extend(parts.map(|part| (part, false)));
            }
        }
        self.known(root)
    }

    /// Whether a term may be NaN although none of its operands is.
    pub fn may_make_nan(&mut self, term: Term) -> bool {
        self.of(term);
        let clean = |part| Range { may_be_nan: false, ..self.known(part) };
        self.arithmetic(term, clean).is_none_or(|range| range.may_be_nan)
    }

    fn known(&self, term: Term) -> Range {
        self.terms[term.0 as usize].unwrap_or(Range::ANY)
    }

    fn hull(&self, terms: &[Term]) -> Range {
        terms.iter().map(|&term| self.known(term)).reduce(Range::hull).unwrap_or(Range::FINITE)
    }

    /// The range of a scalar operation, given those of its operands.
    fn arithmetic(&self, term: Term, of: impl Fn(Term) -> Range) -> Option<Range> {
        let g = self.g;
        Some(match (g.op(term), &g.operands(term)[..]) {
            (Op::Unary(op), &[x]) => Range::unary(op, of(x)),
            (Op::Binary(Binary::Multiply), &[a, b]) if a == b => {
                let x = of(a);
                Range::binary(Binary::Multiply, x.sizes(), x.sizes())
                    .meet(Range::NUMBER)
                    .or_nan(x.may_be_nan)
            }
            (Op::Binary(op), &[a, b]) => Range::binary(op, of(a), of(b)),
            (Op::Select, &[_, then, otherwise]) => of(then).hull(of(otherwise)),
            _ => return None,
        })
    }

    fn compute(&self, term: Term) -> Range {
        let g = self.g;
        let operands = g.operands(term);
        match g.op(term) {
            // No formula has this constant. A kind gives it only together with an error of its own.
            Op::Constant(bits) if f64::from_bits(bits).is_nan() => Range::FINITE,
            Op::Constant(bits) => Range::exactly(f64::from_bits(bits)),
            Op::Load(slot) | Op::LoadAt(slot) | Op::LoadAcross(slot) => self.of_slot(slot),
            Op::AgentId | Op::Pair(Geometry::Distance) => Range::COUNT,
            Op::Pair(Geometry::Away(_)) => Range::between(-1.0, 1.0),
            Op::Unary(_) | Op::Binary(_) => {
                self.arithmetic(term, |part| self.known(part)).unwrap_or(Range::ANY)
            }
            Op::Select => match self.known(operands[0]).value() {
                Some(when) => self.known(operands[if when != 0.0 { 1 } else { 2 }]),
                None => {
                    let then = self.guarded(operands[1], operands[0], true);
                    then.hull(self.guarded(operands[2], operands[0], false))
                }
            },
            Op::Site(SiteOp::Nearest | SiteOp::IsFree) => Range::FINITE,
            Op::Site(_) => Range::FINITE.or_nan(!self.hull(&operands).is_finite()),
            Op::Wire(_) => g.source(term).map_or(Range::exactly(0.0), |source| self.known(source)),
            Op::Phased => self.hull(&operands[..2]),
            Op::Other | Op::Column(_) | Op::Array(ArrayOp::List) => self.hull(&operands),
            Op::Across => self.known(operands[0]),
            Op::Array(ArrayOp::Product(_)) => {
                let [a, b] = [0, 1].map(|at| self.known(operands[at]));
                Range::binary(Binary::Multiply, a, b).summed()
            }
            Op::Output(index) => self.of_output(operands[0], index as usize),
            Op::Unknown(_) | Op::Grid { .. } | Op::Query(_) | Op::Solve(_) | Op::Fmu(_) => {
                Range::FINITE
            }
        }
    }

    fn of_slot(&self, slot: Slot) -> Range {
        let info = self.g.info(slot);
        let first = info.initial.map(|first| self.known(first));
        match (&info.data, first) {
            (Some(data), _) => {
                Some(*self.tables.borrow_mut().entry(slot).or_insert_with(|| Range::of_cells(data)))
            }
            (None, Some(first)) if info.storage == Storage::Constant && !info.is_given => {
                Some(first)
            }
            // A state that starts out huge is taken to stay so.
            (None, Some(first)) if first.is_finite() => {
                Some(self.slots.get(&slot).unwrap_or(&Range::FINITE).hull(first))
            }
            // An input may be anything, whatever a tree assigns to it.
            (None, None) if info.is_given => None,
            _ => self.slots.get(&slot).copied(),
        }
        .unwrap_or(Range::FINITE)
    }

    fn of_output(&self, job: Term, index: usize) -> Range {
        match self.g.op(job) {
            Op::Query(spec) => match self.g.try_operand(job, spec.head_len() + index) {
                Some(value) if spec.fold == Fold::Sum => self.known(value).summed(),
                Some(value) => self.known(value),
                None => Range::COUNT,
            },
            // The solution of a loop is checked on each row.
            Op::Solve(_) => Range::FINITE,
            _ => Range::ANY,
        }
    }

    /// The range of a choice's arm, given that its condition `holds` or does not.
    fn guarded(&self, arm: Term, condition: Term, holds: bool) -> Range {
        if self.known(arm).is_finite() {
            return self.known(arm);
        }
        let mut facts = Vec::new();
        self.add_facts(condition, holds, GUARD_DEPTH, &mut facts);
        self.given(arm, &facts, GUARD_DEPTH)
    }

    fn unwired(&self, mut term: Term) -> Term {
        while let Some(source) = self.g.source(term) {
            term = source;
        }
        term
    }

    fn add_facts(&self, condition: Term, holds: bool, depth: usize, facts: &mut Vec<Fact>) {
        let g = self.g;
        let Some(depth) = depth.checked_sub(1) else { return };
        let condition = self.unwired(condition);
        let is = |term, value| self.known(term).value() == Some(value);
        let not_zero = Range::ANY.zero_only_if(false);
        match (g.op(condition), &g.operands(condition)[..]) {
            (Op::Unary(Unary::IsZero), &[x]) => self.add_facts(x, !holds, depth, facts),
            (Op::Unary(Unary::IsNonZero), &[x]) => self.add_facts(x, holds, depth, facts),
            (Op::Select, &[a, b, no]) if holds && is(no, 0.0) => {
                for part in [a, b] {
                    self.add_facts(part, true, depth, facts);
                }
            }
            (Op::Select, &[a, yes, b]) if !holds && is(yes, 1.0) => {
                for part in [a, b] {
                    self.add_facts(part, false, depth, facts);
                }
            }
            (Op::Binary(op @ (Binary::Less | Binary::LessOrEqual)), &[a, b]) => {
                let (lesser, greater) = if holds { (a, b) } else { (b, a) };
                let is_strict = holds == (op == Binary::Less);
                let low = self.known(lesser).low;
                let high = self.known(greater).high;
                let above =
                    Range::between(low, f64::INFINITY).zero_only_if(!is_strict || low < 0.0);
                let below =
                    Range::between(f64::NEG_INFINITY, high).zero_only_if(!is_strict || high > 0.0);
                // A comparison with NaN is false whatever its other side is.
                if holds || !self.hull(&[a, b]).may_be_nan {
                    facts.extend([(self.unwired(greater), above), (self.unwired(lesser), below)]);
                }
            }
            (Op::Binary(op @ (Binary::Equal | Binary::NotEqual)), &[a, b]) => {
                if holds == (op == Binary::Equal) {
                    facts.extend([a, b].map(|side| (self.unwired(side), Range::NUMBER)));
                } else if is(a, 0.0) || is(b, 0.0) {
                    facts.push((self.unwired(if is(b, 0.0) { a } else { b }), not_zero));
                }
            }
            _ if holds => facts.push((condition, not_zero)),
            _ => {}
        }
    }

    fn given(&self, term: Term, facts: &[Fact], depth: usize) -> Range {
        let term = self.unwired(term);
        let mut range = self.known(term);
        if depth > 0
            && let Some(anew) = self.arithmetic(term, |part| self.given(part, facts, depth - 1))
        {
            range = range.meet(anew);
        }
        facts.iter().filter(|fact| fact.0 == term).fold(range, |range, fact| range.meet(fact.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_lies_in_its_range() {
        use {Binary::*, Unary::*};
        let points =
            [f64::NEG_INFINITY, -800.0, -2.5, -1.0, 0.0, 0.5, 1.0, 3.0, 800.0, f64::INFINITY];
        let mut cases = Vec::new();
        for (at, &low) in points.iter().enumerate() {
            for (last, &high) in points.iter().enumerate().skip(at) {
                let range = Range::between(low, high);
                for &x in &points[at..=last] {
                    cases.push((range, x));
                    cases.extend((x != 0.0).then_some((range.zero_only_if(false), x)));
                }
            }
        }
        let holds = |range: Range, y: f64| {
            let is_usual = y == 0.0 || y.is_infinite() || (TINY..HUGE).contains(&y.abs());
            let slack = if y.is_finite() { 1e-15 * y.abs() } else { 0.0 };
            let is_inside = range.low <= y + slack && y - slack <= range.high;
            if y.is_nan() {
                range.may_be_nan
            } else {
                is_inside || !is_usual || range.high == HUGE || range.low == -HUGE
            }
        };
        for &(a, x) in &cases {
            for op in [Negate, Abs, Sqrt, Floor, Sin, Tan, Asin, Atan, Sinh, Cosh, Exp, Log] {
                assert!(holds(Range::unary(op, a), op.apply(x)), "{op:?} of {x} in {a:?}");
            }
            for &(b, y) in &cases {
                for op in [Add, Subtract, Multiply, Divide, Min, Max, Remainder, Power, Atan2] {
                    let is_right = holds(Range::binary(op, a, b), op.apply((x, y)));
                    assert!(is_right, "{op:?} of {x} in {a:?} and {y} in {b:?}");
                }
            }
        }
    }

    #[test]
    fn a_guard_proves_its_arm() {
        let g = Graph::new();
        let [x, y] = [(); 2].map(|()| g.load(g.slot(None)));
        let length = g.sqrt(g.add(g.mul(x, x), g.mul(y, y)));
        let mut ranges = Ranges::new(&g, FxHashMap::default(), &FxHashMap::default());
        for term in
            [length, g.select(length, g.div(x, length), 0.0), g.select(g.lt(0.0, x), g.log(x), y)]
        {
            assert!(ranges.of(term).is_finite());
        }
        for term in [
            g.div(x, length),
            g.select(g.lt(0.0, y), g.log(x), y),
            g.select(g.lt(0.0, x), y, g.sqrt(x)),
        ] {
            assert!(ranges.of(term).may_be_nan);
        }
    }
}
