//! Lowers the inputs and outputs of a linearisation. Each input gets a probe: a slot that is added
//! to it, so that derivatives can be taken with respect to that slot.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::model::design::UnitId;
use crate::model::{ContinuousState, LinearTerms};
use crate::nodes::Value;
use crate::syntax::document::Text;

impl Lowerer<'_> {
    /// Adds a slot that stays 0 to each element of an input of a linearisation.
    pub(super) fn probed(&mut self, unit: UnitId, value: Value) -> Value {
        let inputs = self.requests.linear.iter().flat_map(|(inputs, _)| inputs);
        if !inputs.into_iter().any(|name| {
            self.design.find(self.design.owner(None).scope, name.as_str()) == Some(unit)
        }) {
            return value;
        }
        let probes = value.map(|_| self.g.load(self.g.slot(None)));
        let sums = Value::typed(
            value.ty,
            value.terms.iter().zip(&probes.terms).map(|(&term, &probe)| self.g.add(term, probe)),
        );
        self.probes.insert(unit, probes);
        sums
    }

    pub(super) fn linear_terms(&mut self) -> Result<()> {
        let (design, Some((inputs, outputs))) = (self.design, &self.requests.linear) else {
            return Ok(());
        };
        let scope = design.owner(None).scope;
        let elements = |names: &[Text],
                        value: &dyn Fn(UnitId) -> Option<Value>|
         -> Result<(Vec<_>, Vec<_>)> {
            let mut all = Vec::new();
            for name in names {
                let value = design.find(scope, name.as_str()).and_then(value).ok_or_else(|| {
                    let known = design.scope(scope).names.keys().map(|name| &**name);
                    Diagnostic::error(
                        name.span,
                        format!("the model has no signal, variable or param `{}`", name.text),
                    )
                    .hint(suggest(name.as_str(), known))
                })?;
                all.extend(Self::elements(
                    name.as_str(),
                    &value.numeric().map_err(|error| error.at(name.span))?,
                ));
            }
            Ok(all.into_iter().unzip())
        };
        let (input_names, inputs) = elements(inputs, &|unit| self.probes.get(&unit).cloned())?;
        let (output_names, outputs) = elements(outputs, &|unit| Some(self.value_of(unit)))?;
        for ContinuousState { slot, rate, .. } in self.out.states.clone() {
            if let (g, Some((lower, upper))) = (self.g, self.states.bounds(slot)) {
                let is_pinned = g.or(
                    g.and(g.le(slot, lower), g.le(rate, 0.0)),
                    g.and(g.le(upper, slot), g.le(0.0, rate)),
                );
                let is_pinned = self.show_lazily(g.level(slot), is_pinned);
                self.outputs.linear_limits.push((slot, is_pinned));
            }
        }
        self.outputs.linear_names = [input_names, output_names];
        self.out.linear = Some(LinearTerms { inputs, outputs });
        Ok(())
    }
}
