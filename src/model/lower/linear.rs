//! The inputs, outputs and states of a linearisation.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::model::LinearTerms;
use crate::model::design::UnitId;
use crate::nodes::{Shape, Value};
use crate::syntax::document::Text;

impl Lowerer<'_> {
    /// Adds a slot that stays 0 to each element of an input of a linearisation.
    pub(super) fn probed(&mut self, unit: UnitId, value: Value) -> Value {
        let inputs = self.wishes.linear.iter().flat_map(|(inputs, _)| inputs);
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
        let (design, Some((inputs, outputs))) = (self.design, &self.wishes.linear) else {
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
        let mut state_names = vec![String::new(); self.out.states.len()];
        for (&block, states) in &self.states_of {
            let (name, shape) = (
                design.full_name(design.node(block).unit),
                if states.len() > 1 { Shape::Vector(states.len()) } else { Shape::Single },
            );
            states.iter().enumerate().for_each(|(at, &state)| {
                state_names[state] = format!("{name}{}", shape.suffix(at))
            });
        }
        // In the order in which they are written.
        let mut states: Vec<_> = (0..state_names.len()).collect();
        states.sort_by_key(|&state| self.g.info(self.out.states[state].slot).origin.0);
        let mut state_names: Vec<_> =
            states.iter().map(|&state| state_names[state].clone()).collect();
        let mut seen = rustc_hash::FxHashMap::default();
        for name in &mut state_names {
            let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                *name = format!("{name}#{count}");
            }
        }
        self.outputs.linear_names = [state_names, input_names, output_names];
        self.out.linear = Some(LinearTerms { states, inputs, outputs });
        Ok(())
    }
}
