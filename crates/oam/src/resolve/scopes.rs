//! The scopes that a configuration creates, and those that its instances join.

use std::collections::HashMap;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, shorten};
use machinery::json::items;
use machinery::metadata;
use serde_json::Value;

use super::capability::Type;
use super::implemented::BuiltInScope;
use super::library::{CONFIGURATION, HEALTH_SCOPE};
use super::problems::{Problems, Severity};
use super::resolved::{Membership, Scope};
use super::role::Role;
use super::values::Sources;
use super::{MAX_HINT_NAMES, Resolver, mentions};
use crate::{GROUP, V1ALPHA2, check};

/// The scopes that each name in `applicationScopes` has resolved to, or `None` if it has resolved to nothing.
pub type ScopesByName = HashMap<String, Option<Vec<Membership>>>;

impl Resolver<'_> {
    /// Resolves the entries of `spec.scopes`.
    pub(super) fn created_scopes(&mut self, list: Node<'_>, sources: Sources<'_>) -> Result<Vec<Scope>, Exhausted> {
        let mut scopes = Vec::new();
        for written in list.items() {
            let type_name = written.field("type");
            let target =
                self.target_of_type(Role::Scope, type_name.as_str().unwrap_or_default(), &Place::of(type_name.path));
            let given = self.properties(written, sources)?;
            if let Some((target, name)) = target.zip(written.field("name").as_str()) {
                scopes.push(Scope {
                    name: name.to_owned(),
                    properties: self.check_properties(given, &target)?,
                    target,
                });
            }
        }
        Ok(scopes)
    }

    /// Resolves the scopes that an instance joins, through `applicationScopes` and through `scopes`.
    pub(super) fn memberships(
        &mut self,
        instance: Node<'_>,
        configuration: &Value,
        scopes_by_name: &mut ScopesByName,
    ) -> Result<Vec<Membership>, Exhausted> {
        let mut joined = Vec::new();
        for entry in instance.field("applicationScopes").items() {
            let Some(name) = entry.as_str().filter(|name| check::object_name(name).is_none()) else { continue };
            if !scopes_by_name.contains_key(name) {
                scopes_by_name.insert(name.to_owned(), self.scopes_named(name, configuration)?);
            }
            let place = Place::of(entry.path);
            let Some(Some(scopes)) = scopes_by_name.get(name) else {
                let hint = self.nearest_hint(name, |resolver| resolver.scope_names(configuration));
                let message = format_args!(
                    "no scope {name:?} exists in this namespace, nor a configuration of that name that creates one{hint}"
                );
                self.problems.add(Severity::MissingReference, Reason::NotFound, &place, message);
                continue;
            };
            for scope in scopes {
                self.join(&mut joined, scope.clone(), &place)?;
            }
        }
        for entry in instance.field("scopes").items() {
            if let Some(scope) = self.referenced_scope(entry.field("scopeRef"))? {
                self.join(&mut joined, scope, &Place::of(entry.field("scopeRef").field("name").path))?;
            }
        }
        Ok(joined)
    }

    /// Looks up a name in `applicationScopes`. It means this configuration's own scope of that name, or else all the
    /// scopes of the configuration of that name, or else another configuration's scope of that name.
    fn scopes_named(&mut self, name: &str, own: &Value) -> Result<Option<Vec<Membership>>, Exhausted> {
        let own_name = metadata::text(own, "name");
        if let Some(scopes) = self.scopes_in(own, Some(name))? {
            return Ok(Some(scopes));
        }
        if name == own_name {
            return self.scopes_in(own, None);
        }
        if let Some(other) = self.library.get(CONFIGURATION, self.namespace, name) {
            self.charge_for(&other)?;
            if let Some(scopes) = self.scopes_in(&other, None)? {
                return Ok(Some(scopes));
            }
        }
        for other in self.library.mentioning(CONFIGURATION, Some(self.namespace), &mentions::created_scope(name)) {
            self.charge_for(&other)?;
            // The stored copy of this configuration is about to be replaced.
            if let Some(scopes) = self.scopes_in(&other, Some(name))?
                && metadata::text(&other, "name") != own_name
            {
                return Ok(Some(scopes));
            }
        }
        Ok(None)
    }

    fn scopes_in(&mut self, creator: &Value, only: Option<&str>) -> Result<Option<Vec<Membership>>, Exhausted> {
        let mut found = None;
        for scope in items(creator, "/spec/scopes") {
            self.budget.spend(2)?;
            let [name, type_name] =
                ["name", "type"].map(|key| scope.get(key).and_then(Value::as_str).unwrap_or_default());
            if only.is_some_and(|only| only != name) {
                continue;
            }
            self.budget.spend(64)?;
            self.charge_for_text(metadata::text(creator, "name"))?;
            // A type that does not resolve is reported where the scope is created.
            let reported = std::mem::take(&mut self.problems);
            let target = self.target_of_type(Role::Scope, type_name, &Place::default());
            let _: Problems = std::mem::replace(&mut self.problems, reported);
            // Running an instance outside a network that it asks for would take its isolation away.
            let built_in = Type::parse(type_name).and_then(|name| BuiltInScope::of_kind(&name.group, &name.kind));
            if target.is_none() && built_in == Some(BuiltInScope::Network) {
                return Ok(None);
            }
            let configuration = Some(metadata::text(creator, "name").to_owned());
            let membership = target.map(|target| Membership { target, name: name.to_owned(), configuration });
            found.get_or_insert_with(Vec::new).extend(membership);
        }
        Ok(found)
    }

    fn scope_names(&self, configuration: &Value) -> Vec<String> {
        let own = items(configuration, "/spec/scopes").iter().filter_map(|scope| scope.get("name")?.as_str());
        let own_name = metadata::text(configuration, "name");
        let others = self.library.names(CONFIGURATION, self.namespace, MAX_HINT_NAMES).into_iter();
        own.map(str::to_owned).chain(others.filter(|name| name != own_name)).collect()
    }

    fn referenced_scope(&mut self, reference: Node<'_>) -> Result<Option<Membership>, Exhausted> {
        let target = self.target_of_kind(Role::Scope, reference, &Place::of(reference.path));
        let Some((target, name)) = target.zip(reference.value.get("name").and_then(Value::as_str)) else {
            return Ok(None);
        };
        // The library holds only our own kinds, so no other kind of scope can be checked for existence.
        let is_ours = target.name() == format!("{GROUP}/{V1ALPHA2}.{HEALTH_SCOPE}");
        if is_ours && !name.is_empty() {
            self.check_health_scope(name, &Place::of(reference.field("name").path))?;
        }
        Ok(Some(Membership { target, name: name.to_owned(), configuration: None }))
    }

    fn check_health_scope(&mut self, name: &str, place: &Place) -> Result<(), Exhausted> {
        if !self.health_scopes.contains_key(name) {
            let found = self.library.get(HEALTH_SCOPE, self.namespace, name);
            if let Some(found) = &found {
                self.charge_for(found)?;
                self.check_health_scope_is_followed(found, place);
            }
            self.health_scopes.insert(name.to_owned(), found.is_some());
        }
        if self.health_scopes.get(name) == Some(&false) {
            let hint =
                self.hint(name, |resolver| resolver.library.names(HEALTH_SCOPE, resolver.namespace, MAX_HINT_NAMES));
            let message = format_args!("no {HEALTH_SCOPE} {:?} exists in this namespace{hint}", shorten(name));
            self.problems.add(Severity::MissingReference, Reason::NotFound, place, message);
        }
        Ok(())
    }

    fn join(&mut self, joined: &mut Vec<Membership>, scope: Membership, place: &Place) -> Result<(), Exhausted> {
        self.budget.spend(128 + joined.len() as u64)?;
        self.charge_for_text(&scope.name)?;
        self.charge_for_text(scope.configuration.as_deref().unwrap_or_default())?;
        let Some(capability) = &scope.target.capability else { return Ok(()) };
        let mut alike =
            joined.iter().filter(|other| other.target.capability.as_ref().is_some_and(|own| own.is(capability)));
        if alike.clone().any(|other| (&other.name, &other.configuration) == (&scope.name, &scope.configuration)) {
            return Ok(());
        }
        if !capability.allows_overlap
            && let Some(other) = alike.next()
        {
            let message = format_args!(
                "the instance cannot join {:?} as well as {:?}: both are of the scope type {:?}, whose allowComponentOverlap is false",
                shorten(&scope.name),
                shorten(&other.name),
                scope.target.name()
            );
            self.mendable_if(self.is_defined_in_set(&scope.target), |resolver| {
                resolver.problems.mismatch(Reason::Forbidden, place, message);
            });
        }
        joined.push(scope);
        Ok(())
    }
}
