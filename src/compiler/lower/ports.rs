//! Opens an exported model to its host: params that the host may change, and inputs that it writes.

use super::Lowerer;
use crate::compiler::model::Port;
use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Effect, Op, SlotInfo, Storage};
use crate::language::design::{Purpose, UnitId};
use crate::language::nodes::{FaultMessage, Shape, Value};

impl Lowerer<'_> {
    fn is_of_model(&self, unit: UnitId, name: &str) -> bool {
        self.design.find(self.design.owner(None).scope, name) == Some(unit)
    }

    /// A param that is written as plain numbers becomes a port. One that is a formula follows those.
    pub(super) fn param_port(&mut self, unit: UnitId, value: Value) -> Value {
        let g = self.g;
        let name = self.design.full_name(unit);
        let is_open =
            self.requests.export.as_ref().is_some_and(|export| !export.fixed.contains(&name))
                && self.is_of_model(unit, &name)
                && !self.design.counting_params.contains(&unit)
                && !matches!(value.ty.shape, Shape::Queue(..));
        if value.is_loop() {
            return if is_open { self.long_param_port(name, value) } else { value };
        }
        let literals = || {
            value
                .terms
                .iter()
                .map(|&term| g.literal(term).filter(|number| number.is_finite()))
                .collect()
        };
        let Some(values): Option<Vec<_>> = is_open.then(literals).flatten() else { return value };
        let number = self.outputs.param_ports.len();
        let slots: Vec<_> =
            values.iter().map(|&value| self.constants.open(g, number, value)).collect();
        let opened = Value::typed(value.ty, slots.iter().map(|&slot| g.load(slot)));
        self.outputs.param_ports.push(Port { name, ty: value.ty, slots, values });
        opened
    }

    /// A long param has one slot, with a cell for each element.
    fn long_param_port(&mut self, name: String, value: Value) -> Value {
        let g = self.g;
        let term = value.terms[0];
        let values = match g.op(term) {
            Op::LoadAt(table) if g.op(g.operand(term, 0)) == Op::AgentId => {
                g.info(table).data.map(|data| data.to_vec())
            }
            _ => g.literal(term).map(|number| vec![number; value.ty.shape.count()]),
        };
        let Some(mut values) = values.filter(|all| all.iter().all(|it| it.is_finite())) else {
            return value;
        };
        values.truncate(value.ty.shape.count());
        let level = Some(self.group_of(value.ty.shape));
        let slot =
            g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(level, Storage::Constant) });
        self.outputs.param_ports.push(Port { name, ty: value.ty, slots: vec![slot], values });
        Value::typed(value.ty, [g.load(slot)])
    }

    /// All that reads an input reads what the host has written, whatever the model gives it.
    pub(super) fn input_port(&mut self, unit: UnitId, value: Value) -> Value {
        let mut inputs = self.requests.export.iter().flat_map(|export| &export.inputs);
        let Some(name) = inputs.find(|name| self.is_of_model(unit, name.as_str())) else {
            return value;
        };
        let may_be_cut = matches!(
            self.design.unit(unit).purpose,
            Purpose::Signal | Purpose::Variable | Purpose::Command
        );
        if !may_be_cut || matches!(value.ty.shape, Shape::Queue(..)) {
            let error = Diagnostic::error(name.span, format!("`{}` cannot be an input", name.text));
            self.diagnostics.add(error.hint("name signals, variables or commands that are no queues; the host can change params anyway"));
            return value;
        }
        let g = self.g;
        let level = value.is_loop().then(|| self.group_of(value.ty.shape));
        let slots: Vec<_> = value
            .terms
            .iter()
            .map(|_| {
                g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(level, Storage::Changing) })
            })
            .collect();
        let fault = self.fault(FaultMessage::NotFinite(format!("the input `{}`", name.text)));
        let check = |&slot| {
            (level, Effect::Check { failed: g.not_finite(slot), value: g.load(slot), fault })
        };
        self.out.before_ticks.extend(slots.iter().map(check));
        let cut = Value::typed(value.ty, slots.iter().map(|&slot| g.load(slot)));
        self.outputs.input_ports.push(Port {
            name: name.as_str().to_owned(),
            ty: value.ty,
            values: vec![0.0; value.ty.shape.count()],
            slots,
        });
        cut
    }
}
