//! Finds what a name means where it stands.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::super::address::Sort;
use super::super::analysis::Analysis;
use super::super::kinds::KnownKind;
use super::{Name, Names, Owner, Space};
use crate::language::design::{Design, Form, Purpose, ScopeId, Status, UnitId};
use crate::language::nodes::Shape;
use crate::language::read::ast::Key;
use crate::language::{ELEMENTS, builtin_names};

/// What every agent has, after its dot.
const OF_AGENTS: [&str; 2] = ["id", "active"];

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub analysis: &'a Analysis,
    pub names: &'a Names,
}

fn owner_of_level(design: &Design, scope: ScopeId) -> Owner {
    match design.scope(scope).level {
        Some(group) => Owner::Group(design.group_name(group).to_owned()),
        None => Owner::Model,
    }
}

pub fn owner_of(design: &Design, scope: ScopeId) -> Owner {
    match &design.scope(scope).used {
        Some(used) => Owner::Define(used.define.as_str().to_owned()),
        None => owner_of_level(design, scope),
    }
}

/// The prelude's defines are left out, since the model's own may have their names.
pub fn by_owner(design: &Design) -> FxHashMap<Owner, Vec<ScopeId>> {
    let mut scopes = FxHashMap::<_, Vec<_>>::default();
    for scope in (0..design.scopes.len() as u32).map(ScopeId) {
        if !design.is_built_in(scope) {
            scopes.entry(owner_of(design, scope)).or_default().push(scope);
        }
    }
    scopes
}

/// Declares what no YAML does: the columns of a group's file, the keys of XML, and the root's name.
pub fn declare_the_rest(analysis: &Analysis, names: &mut Names) {
    let Some(design) = analysis.design() else { return };
    for unit in design.unit_ids() {
        let own = design.unit(unit);
        let sort = match own.purpose {
            Purpose::Param => Sort::Param,
            Purpose::Variable => Sort::Variable,
            Purpose::Named | Purpose::Tree => Sort::Node,
            _ => continue,
        };
        if !design.is_built_in(own.scope) && !own.name.text.contains(Key::SEPARATOR) {
            names.declare(&Name::value(&owner_of(design, own.scope), own.name.as_str()), sort);
        }
    }
}

impl<'a> Resolver<'a> {
    fn declared(self, space: Space, text: &str) -> Option<Name> {
        Some(Name::new(space, text)).filter(|name| self.names.sort(name).is_some())
    }

    pub fn groups(self) -> Vec<Name> {
        let mut values = self.names.all_in(Space::Value(Owner::Model));
        values.retain(|name| self.names.sort(name) == Some(Sort::Group));
        values
    }

    /// The model, or the groups, whose names an owner sees. A define sees those of wherever it is used.
    fn levels_of(self, owner: &Owner) -> IndexSet<Owner> {
        if !matches!(owner, Owner::Define(_)) {
            return [owner.clone()].into();
        }
        match (self.analysis.design(), self.names.scopes.get(owner)) {
            (Some(design), Some(scopes)) => {
                scopes.iter().map(|&scope| owner_of_level(design, scope)).collect()
            }
            _ => self
                .groups()
                .into_iter()
                .map(|group| Owner::Group(group.text))
                .chain([Owner::Model])
                .collect(),
        }
    }

    /// What a name that stands alone means. The order is that in which meanings hide each other.
    pub fn value(self, owner: &Owner, text: &str) -> Vec<Name> {
        let of = |owner: &Owner| self.declared(Space::Value(owner.clone()), text);
        if let Some(own) = of(owner) {
            return vec![own];
        }
        let outer = self
            .levels_of(owner)
            .into_iter()
            .filter_map(|level| of(&level).or_else(|| of(&Owner::Model)));
        let outer: IndexSet<_> = outer.collect();
        if !outer.is_empty() {
            return outer.into_iter().collect();
        }
        let kind = self.analysis.kinds.get(text);
        let space = if self.declared(Space::Symbol, text).is_some() {
            Space::Symbol
        } else if kind.is_none_or(|kind| !kind.is_own) && builtin_names().any(|own| own == text) {
            Space::BuiltIn
        } else if kind.is_some() {
            Space::Kind
        } else {
            return Vec::new();
        };
        vec![Name::new(space, text)]
    }

    /// The values and symbols that an owner can read, the innermost first.
    pub fn visible(self, owner: &Owner) -> Vec<Name> {
        let mut owners = IndexSet::from([owner.clone()]);
        owners.extend(self.levels_of(owner));
        owners.insert(Owner::Model);
        let mut all: Vec<_> =
            owners.into_iter().flat_map(|own| self.names.all_in(Space::Value(own))).collect();
        all.extend(self.names.all_in(Space::Symbol));
        all.extend(builtin_names().map(|text| Name::new(Space::BuiltIn, text)));
        let mut seen = IndexSet::new();
        all.retain(|name| seen.insert(name.text.clone()));
        all
    }

    pub fn parameter(self, kind: &KnownKind, text: &str) -> Name {
        let name = kind.entry.name.clone();
        if kind.is_own {
            Name::value(&Owner::Define(name), text)
        } else {
            Name::new(Space::Parameter(name), text)
        }
    }

    /// One for each use of its define, and none if that is not used.
    pub fn units(self, name: &Name) -> Vec<UnitId> {
        let (Space::Value(owner), Some(design)) = (&name.space, self.analysis.design()) else {
            return Vec::new();
        };
        let scopes = self.names.scopes.get(owner).into_iter().flatten();
        scopes.filter_map(|&scope| design.find(scope, &name.text)).collect()
    }

    /// The owners whose names may follow a name and a dot, the first to be tried first.
    fn owners_behind(self, base: &Name) -> IndexSet<Owner> {
        let mut owners = IndexSet::new();
        if base.space == Space::Kind {
            owners.insert(Owner::Define(base.text.clone()));
        } else if self.names.sort(base) == Some(Sort::Group) {
            owners.insert(Owner::Group(base.text.clone()));
        } else if let Some(design) = self.analysis.design() {
            for unit in self.units(base) {
                for layer in design.layers(design.unit(unit)) {
                    if let Form::Instance(scope, _) = design.node(layer).form
                        && !design.is_built_in(scope)
                    {
                        owners.insert(owner_of(design, scope));
                    }
                }
            }
        }
        owners
    }

    pub fn member(self, bases: &[Name], text: &str) -> Vec<Name> {
        let inner = |base| {
            self.owners_behind(base)
                .into_iter()
                .find_map(|own| self.declared(Space::Value(own), text))
        };
        let found: IndexSet<_> = bases.iter().filter_map(inner).collect();
        if found.is_empty() {
            vec![Name::new(Space::Member, text)]
        } else {
            found.into_iter().collect()
        }
    }

    /// All that may follow a name and a dot.
    pub fn members(self, base: &Name) -> Vec<Name> {
        let owners = self.owners_behind(base).into_iter();
        let mut all: Vec<_> =
            owners.flat_map(|owner| self.names.all_in(Space::Value(owner))).collect();
        let mut others = Vec::new();
        if self.names.sort(base) == Some(Sort::Group) {
            others.extend(OF_AGENTS);
        }
        if let (Some(typed), Some(&unit)) = (&self.analysis.typed, self.units(base).first()) {
            let design = &typed.design;
            let fmu = design.layers(design.unit(unit)).into_iter().find_map(|own| design.fmu(own));
            if let Some(fmu) = fmu {
                return fmu.members().map(|(text, _)| Name::new(Space::Member, &text)).collect();
            }
            let statuses = Status::ALL
                .into_iter()
                .filter(|&(_, own)| design.holder_of(design.unit(unit), own).is_some());
            others.extend(statuses.map(|(name, _)| name));
            if let Shape::Vector(length) = typed.of_unit(unit).shape {
                others.extend(ELEMENTS.into_iter().take(length));
            }
        }
        all.extend(others.iter().map(|text| Name::new(Space::Member, text)));
        all
    }
}
