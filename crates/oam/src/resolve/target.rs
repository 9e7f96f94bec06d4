//! What a workload, trait or scope is: its definition, and its kind as the cluster knows it.

use std::sync::Arc;

use machinery::field::{Node, Place, Reason, shorten};
use machinery::kinds::{Kinds, ServedKind, Unavailable};
use machinery::metadata;
use serde_json::Value;

use super::Resolver;
use super::capability::{Capability, Declaration, Type, split_resource, stem};
use super::problems::Severity;
use super::role::Role;
use crate::check;

/// The label by which an embedded trait names its definition.
pub(super) const TRAIT_TYPE_LABEL: &str = "trait.oam.dev/type";
/// The label by which an embedded workload names its definition.
pub(super) const WORKLOAD_TYPE_LABEL: &str = "workload.oam.dev/type";

/// What a workload, trait or scope has resolved to.
#[derive(Clone, Debug)]
pub struct Target {
    pub role: Role,
    /// The target's definition, if one is installed.
    pub capability: Option<Arc<Capability>>,
    pub type_name: Option<Type>,
    /// The kind as the cluster serves it, which has its schema.
    pub(super) served: Result<Arc<ServedKind>, Unserved>,
    /// Whether the user chose the definition by name, so that no other definition of its kind counts.
    is_named: bool,
}

/// Why the schema of a target's kind is not available.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unserved {
    /// A v1alpha1 definition declares the fields itself, so the cluster was not asked.
    #[error("")]
    NotAsked,
    /// The cluster could not say whether it serves the kind.
    #[error("{why}{hint}")]
    Unavailable { why: Unavailable, hint: String },
    #[error("the cluster serves no {kind} in {api_version}{hint}")]
    NoSuchKind { kind: String, api_version: String, hint: String },
    #[error("the cluster does not serve {0}")]
    NoSuchResource(String),
}

impl From<Unavailable> for Unserved {
    fn from(why: Unavailable) -> Self {
        Unserved::Unavailable { why, hint: String::new() }
    }
}

/// Returns the name of the definition that an embedded object gives in its type label.
pub(super) fn named_definition(role: Role, object: &Value) -> Option<&str> {
    let label = if role == Role::Trait { TRAIT_TYPE_LABEL } else { WORKLOAD_TYPE_LABEL };
    metadata::get(object, "labels")?.get(label)?.as_str()
}

impl Target {
    /// Returns the kind of the target's objects. The kind of a v1alpha1 type is not needed for validation, so it is
    /// looked up only by this call.
    pub fn served_kind(&self, kinds: &dyn Kinds) -> Option<Arc<ServedKind>> {
        let wanted = self.type_name.as_ref()?;
        if let Ok(served) = &self.served
            && served.kind == wanted.kind
        {
            return Some(served.clone());
        }
        let in_version = kinds.kinds(&wanted.api_version()).ok()?;
        in_version.into_iter().find(|served| served.kind == wanted.kind)
    }

    /// Returns why the cluster's schema for the target is not available.
    pub fn why_unserved(&self) -> Unserved {
        self.served.clone().err().unwrap_or(Unserved::NotAsked)
    }

    /// Returns the name by which messages call the target.
    pub(super) fn name(&self) -> String {
        let defined = self.capability.as_ref().map(|capability| capability.name.clone());
        let typed = self.type_name.as_ref().map(Type::to_string);
        let name = if self.is_named || self.role == Role::Trait { defined.or(typed) } else { typed.or(defined) };
        name.unwrap_or_default()
    }

    fn resource(&self) -> Option<(&str, &str)> {
        match &self.served {
            Ok(served) => Some((&served.plural, served.group())),
            Err(_) => self.capability.as_ref()?.resource.as_deref().map(split_resource),
        }
    }

    fn group(&self) -> Option<&str> {
        self.type_name.as_ref().map(|name| name.group.as_str()).or(self.resource().map(|(_, group)| group))
    }

    fn stem(&self) -> Option<String> {
        let guessed = || self.type_name.as_ref().map(|name| stem(&name.kind, &name.group));
        self.resource().map(|(plural, group)| stem(plural, group)).or_else(guessed)
    }

    /// Whether the target's kind is left to a template.
    pub(super) fn is_undetermined(&self) -> bool {
        self.type_name.is_none() && self.resource().is_none()
    }

    fn is_resource(&self, resource: &str) -> bool {
        let (plural, group) = split_resource(resource);
        self.stem() == Some(stem(plural, group))
    }

    fn is_type(&self, text: &str) -> bool {
        match (&self.type_name, Type::parse(text)) {
            (Some(own), Some(given)) => own.overlaps(&given),
            // The core group has no name: `v1.Pod`.
            (Some(own), None) => own.to_string() == text,
            (None, Some(given)) => self.stem() == Some(stem(&given.kind, &given.group)),
            (None, None) => false,
        }
    }
}

impl Resolver<'_> {
    /// Whether an entry of `appliesTo`, `appliesToWorkloads` or `conflictsWith` matches `target`.
    pub(super) fn rule_matches(&self, rule: &str, target: &Target) -> bool {
        let defines_same_kind = || {
            let named = self.definition_named(target.role, rule).filter(|_| !target.is_named);
            named.is_some_and(|named| named.resource.as_ref().is_some_and(|resource| target.is_resource(resource)))
        };
        rule == "*"
            || rule.strip_prefix("*.").is_some_and(|group| target.group() == Some(group))
            || target.capability.as_ref().is_some_and(|capability| capability.name == rule)
            || target.is_type(rule)
            || target.is_resource(rule)
            || defines_same_kind()
    }

    pub(super) fn definition_named(&self, role: Role, name: &str) -> Option<Arc<Capability>> {
        self.definitions.iter().find_map(|definitions| definitions.named(role, name)).cloned()
    }

    fn definition_like(&self, role: Role, stem: &str, fits: impl Fn(&Capability) -> bool) -> Option<Arc<Capability>> {
        let mut candidates = self.definitions.iter().flat_map(|definitions| definitions.with_stem(role, stem));
        candidates.find(|candidate| fits(candidate)).cloned()
    }

    fn definition_of_type(&self, role: Role, wanted: &Type) -> Option<Arc<Capability>> {
        let fits = |candidate: &Capability| candidate.type_name.as_ref().is_some_and(|own| own.overlaps(wanted));
        self.definition_like(role, &stem(&wanted.kind, &wanted.group), fits)
    }

    /// Finds the definition of a target's resource. By convention it has the name of that resource. A definition with a
    /// template is found only by its name.
    fn definition_of_resource(&self, target: &Target) -> Option<Arc<Capability>> {
        let role = target.role;
        let stem = target.stem()?;
        let has_usual_name = |candidate: &Capability| !candidate.is_older_kind() && target.is_resource(&candidate.name);
        let found = self.definition_like(role, &stem, has_usual_name).or_else(|| {
            self.definition_like(role, &stem, |candidate| matches!(candidate.declaration, Declaration::Resource))
        })?;
        // A stem is only a guess. It is wrong if the cluster serves that resource and not this kind.
        let is_answered = || target.type_name.as_ref().is_some_and(|own| self.kinds.kinds(&own.api_version()).is_ok());
        let is_mistaken = target.served.is_err() && is_answered() && matches!(found.served(self.kinds), Ok(Some(_)));
        (!is_mistaken).then_some(found)
    }

    fn served(&mut self, wanted: &Type) -> Result<Arc<ServedKind>, Unserved> {
        let api_version = wanted.api_version();
        let served = self.kinds.kinds(&api_version)?;
        if let Some(found) = served.iter().find(|served| served.kind == wanted.kind) {
            return Ok(found.clone());
        }
        let why_incomplete = self.kinds.why_incomplete(&wanted.group, wanted.version.as_deref());
        let hint = if served.is_empty() {
            let versions = self.kinds.versions(&wanted.group).unwrap_or_default();
            if versions.is_empty() {
                String::new()
            } else {
                format!("; its versions are {}", shorten(&versions.join(", ")))
            }
        } else {
            self.nearest_hint(&wanted.kind, |_| served.iter().map(|served| served.kind.clone()).collect())
        };
        Err(match why_incomplete {
            Some(why) => Unserved::Unavailable { why, hint },
            None => Unserved::NoSuchKind { kind: wanted.kind.clone(), api_version, hint },
        })
    }

    fn installed(&self, role: Role, name_of: impl Fn(&Capability) -> Option<String>) -> Vec<String> {
        let all = self.definitions.iter().flat_map(|definitions| definitions.all());
        let mut usable =
            Vec::from_iter(all.filter(|capability| capability.role == role && capability.is_for_configurations()));
        // A hint lists only the first few names, and the built-ins alone would fill it.
        usable.sort_by_key(|capability| capability.is_built_in);
        usable.into_iter().filter_map(|capability| name_of(capability)).collect()
    }

    /// Resolves the name of a definition, as in a trait's `name`.
    pub(super) fn target_named(&mut self, role: Role, name: &str, place: &Place) -> Option<Target> {
        if check::object_name(name).is_some() {
            return None;
        }
        let Some(capability) = self.definition_named(role, name) else {
            let installed = |resolver: &Self| resolver.installed(role, |each| Some(each.name.clone()));
            let message = format_args!("no {role} {:?} is installed", shorten(name));
            self.report_unknown_capability(Severity::UnknownCapability, place, message, name, installed);
            return None;
        };
        Some(self.target_of_capability(capability))
    }

    /// Returns the target for a definition that was chosen by name.
    pub(super) fn target_of_capability(&self, capability: Arc<Capability>) -> Target {
        // KubeVela's definitions are checked by their templates alone, so the cluster is not asked.
        let served = if capability.is_for_configurations() { capability.served(self.kinds) } else { Ok(None) };
        let served = match served {
            Ok(Some(served)) => Ok(served),
            Ok(None) => {
                let resource = capability.resource.as_deref().unwrap_or(&capability.name);
                let why_incomplete =
                    self.kinds.why_incomplete(split_resource(resource).1, capability.resource_version.as_deref());
                Err(why_incomplete.map_or_else(|| Unserved::NoSuchResource(resource.to_owned()), Unserved::from))
            }
            Err(unavailable) => Err(unavailable.into()),
        };
        let of_served = served.as_ref().ok().map(|served| Type::of_kind(&served.api_version, &served.kind));
        let type_name = capability.type_name.clone().or(of_served);
        Target { role: capability.role, capability: Some(capability), type_name, served, is_named: true }
    }

    /// Resolves GROUP/VERSION.KIND, as in a schematic's `workloadType`.
    pub(super) fn target_of_type(&mut self, role: Role, text: &str, place: &Place) -> Option<Target> {
        let wanted = Type::parse(text)?;
        let capability = self.definition_of_type(role, &wanted);
        let served = if capability.is_some() { Err(Unserved::NotAsked) } else { self.served(&wanted) };
        let mut target = Target { role, capability, type_name: Some(wanted.clone()), served, is_named: false };
        if target.capability.is_none() {
            target.capability = self.definition_of_resource(&target);
        }
        if target.capability.is_none() {
            let name_of = |each: &Capability| each.type_name.as_ref().map(Type::to_string);
            let installed = |resolver: &Self| resolver.installed(role, name_of);
            let message = format_args!("no {role} {text:?} is installed");
            self.report_unknown_capability(Severity::UnknownCapability, place, message, &wanted.to_string(), installed);
            return None;
        }
        Some(target)
    }

    /// Resolves the `apiVersion` and `kind` of an embedded object or a reference.
    pub(super) fn target_of_kind(&mut self, role: Role, object: Node<'_>, place: &Place) -> Option<Target> {
        let api_version =
            object.field("apiVersion").as_str().filter(|text| check::api_version(text).is_none())?.to_owned();
        let kind = object.value.get("kind")?.as_str().filter(|text| check::kind(text).is_none())?;
        let wanted = Type::of_kind(&api_version, kind);
        let labelled = named_definition(role, object.value).and_then(|name| self.definition_named(role, name));
        let mut target = Target {
            role,
            capability: None,
            served: self.served(&wanted),
            type_name: Some(wanted.clone()),
            is_named: false,
        };
        // Anyone can write the label, so it counts only if it names a definition of the object's own kind.
        let is_for_kind = |named: &Arc<Capability>| named.resource.as_ref().is_some_and(|own| target.is_resource(own));
        let labelled = labelled.filter(is_for_kind);
        target.is_named = labelled.is_some();
        target.capability = labelled
            .or_else(|| self.definition_of_resource(&target))
            .or_else(|| self.definition_of_type(role, &wanted));
        if target.capability.is_none() {
            let severity = if role == Role::Scope { Severity::UnknownCapability } else { Severity::UndefinedKind };
            let guess = format!("{}s.{}", kind.to_ascii_lowercase(), wanted.group);
            let has_template = |other: &Capability| matches!(other.declaration, Declaration::Template(_));
            let with_template = target.stem().and_then(|stem| self.definition_like(role, &stem, has_template));
            let hint = match with_template {
                Some(other) => format!("; {:?} is only for those who name it", other.name),
                None => self.nearest_hint(&guess, |resolver| resolver.installed(role, |each| each.resource.clone())),
            };
            let definition = role.newer_kind();
            let message = format_args!("no {definition} offers the kind {kind} of {api_version}{hint}");
            let is_mendable = role == Role::Scope && hint.is_empty() && self.sets.noun().is_some();
            self.mendable_if(is_mendable, |resolver| {
                resolver.problems.add(severity, Reason::NotFound, &place.at("kind"), message);
            });
        }
        Some(target)
    }
}
