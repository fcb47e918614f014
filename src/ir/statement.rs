//! Statements: what is done with terms, and in what order.

use super::{Graph, Slot, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcedureId(pub u32);

/// A reason for which a run may stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultId(pub u32);

#[derive(Clone, Debug)]
pub enum Effect {
    Store(Slot, Term),
    StoreAt {
        array: Slot,
        index: Term,
        value: Term,
    },
    /// Stops the run if `failed` is not 0. The message tells of `value`.
    Check {
        failed: Term,
        value: Term,
        fault: FaultId,
    },
}

impl Effect {
    /// Stores values in the leading cells of an array.
    pub fn fill(g: &Graph, array: Slot, values: &[Term]) -> Vec<Self> {
        let store = |(at, &value)| Effect::StoreAt { array, index: g.constant(at as f64), value };
        values.iter().enumerate().map(store).collect()
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> + use<> {
        let (first, second) = match *self {
            Effect::Store(_, value) => (value, None),
            Effect::StoreAt { index, value, .. } => (index, Some(value)),
            Effect::Check { failed, value, .. } => (failed, Some(value)),
        };
        std::iter::once(first).chain(second)
    }

    pub fn rewrite(&mut self, mut with: impl FnMut(Term) -> Term) {
        match self {
            Effect::Store(_, value) => *value = with(*value),
            Effect::StoreAt { index: a, value: b, .. }
            | Effect::Check { failed: a, value: b, .. } => {
                *a = with(*a);
                *b = with(*b);
            }
        }
    }

    /// What is stored, or what a failed check tells of.
    pub fn value(&self) -> Term {
        let (Effect::Store(_, value) | Effect::StoreAt { value, .. } | Effect::Check { value, .. }) =
            *self;
        value
    }

    pub fn target(&self) -> Option<Slot> {
        match *self {
            Effect::Store(slot, _) | Effect::StoreAt { array: slot, .. } => Some(slot),
            Effect::Check { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// All terms are read before anything is stored.
    Do(Vec<Effect>),
    Label(Label),
    Jump(Label),
    Branch {
        condition: Term,
        yes: Label,
        no: Label,
    },
    /// Jumps to `targets[index]`, or to the last target. The index is whole, from 0 to 2^31.
    Dispatch {
        index: Term,
        targets: Vec<Label>,
    },
    Call(ProcedureId),
    /// Runs the program's kernel of this number.
    Kernel(usize),
}

impl Statement {
    pub fn store(slot: Slot, value: Term) -> Self {
        Statement::Do(vec![Effect::Store(slot, value)])
    }

    /// The labels that it may jump to.
    pub fn targets(&self) -> Vec<Label> {
        match self {
            Statement::Jump(label) => vec![*label],
            Statement::Branch { yes, no, .. } => vec![*yes, *no],
            Statement::Dispatch { targets, .. } => targets.clone(),
            Statement::Do(_) | Statement::Label(_) | Statement::Call(_) | Statement::Kernel(_) => {
                Vec::new()
            }
        }
    }

    pub fn targets_mut(&mut self) -> Vec<&mut Label> {
        match self {
            Statement::Jump(label) => vec![label],
            Statement::Branch { yes, no, .. } => vec![yes, no],
            Statement::Dispatch { targets, .. } => targets.iter_mut().collect(),
            Statement::Do(_) | Statement::Label(_) | Statement::Call(_) | Statement::Kernel(_) => {
                Vec::new()
            }
        }
    }

    /// Whether control never goes on to the next statement.
    pub fn is_jump(&self) -> bool {
        matches!(self, Statement::Jump(_) | Statement::Branch { .. } | Statement::Dispatch { .. })
    }

    pub fn effects(&self) -> &[Effect] {
        if let Statement::Do(effects) = self { effects } else { &[] }
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let tested = match *self {
            Statement::Branch { condition: term, .. } | Statement::Dispatch { index: term, .. } => {
                Some(term)
            }
            _ => None,
        };
        self.effects().iter().flat_map(Effect::terms).chain(tested)
    }

    pub fn rewrite(&mut self, mut with: impl FnMut(Term) -> Term) {
        match self {
            Statement::Do(effects) => {
                for effect in effects {
                    effect.rewrite(&mut with);
                }
            }
            Statement::Branch { condition: term, .. } | Statement::Dispatch { index: term, .. } => {
                *term = with(*term);
            }
            _ => {}
        }
    }
}
