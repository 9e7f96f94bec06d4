//! The lookup of the definition, or the revision of a definition, that an entry's `type` names.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::budget::Exhausted;
use machinery::field::{Reason, shorten};
use machinery::json::kind_of;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::entries::text;
use super::{APPLICATION, DEFINITION_REVISION, Entry, VELA_NAMESPACE, built_ins};
use crate::built_in;
use crate::resolve::DefinitionKind;
use crate::resolve::problems::Severity;
use crate::resolve::{Capability, Resolver, Role, Target};
use crate::v1beta1::annotation;
use crate::v1beta1::application::AUTO_UPDATE;

/// A range of versions is looked for among at most this many revisions of one namespace.
const MAX_REVISIONS: usize = 20_000;

/// The definitions that one object's types have resolved to, cached so that each revision is read once.
pub struct Lookups {
    found: HashMap<(Role, String), Option<Arc<Capability>>>,
    /// Whether `worker@v1` also stands for `worker@v1.4.0`.
    follows_versions: bool,
    /// The severity of an unknown type. A Policy or a Workflow is not tied to an Application yet, so KubeVela stores it
    /// with any type.
    unknown: Severity,
}

impl Lookups {
    /// Starts the lookups for one object.
    pub fn of(object: &Value) -> Self {
        let follows_versions = annotation(object, AUTO_UPDATE) == Some("true");
        let unknown =
            if kind_of(object) == APPLICATION { Severity::UnknownCapability } else { Severity::MissingReference };
        Lookups { found: HashMap::new(), follows_versions, unknown }
    }
}

/// Returns the definition of this kind that a DefinitionRevision holds.
pub fn definition_in(mut revision: Value, kind: &str) -> Option<Value> {
    let definition_type = kind.strip_suffix("Definition")?;
    let spec = revision.get_mut("spec").filter(|spec| text(spec, "definitionType") == definition_type)?;
    let (initial, rest) = kind.split_at_checked(1)?;
    Some(spec.get_mut(initial.to_ascii_lowercase() + rest)?.take()).filter(Value::is_object)
}

/// Reads the definition that a DefinitionRevision holds. Returns `None` for an object of another kind.
pub fn capability_in(revision: &Value) -> Option<Capability> {
    let kind = format!("{}Definition", text(revision.get("spec")?, "definitionType"));
    let mut definition =
        definition_in(Some(revision).filter(|_| kind_of(revision) == DEFINITION_REVISION)?.clone(), &kind)?;
    set_field(&mut definition, "kind", Some(kind.into()));
    Capability::read(&definition)
}

impl Resolver<'_> {
    /// Finds the definition of an entry's type, and reports a type that is neither installed nor built in.
    pub(super) fn vela_target(
        &mut self,
        entry: &Entry<'_>,
        lookups: &mut Lookups,
    ) -> Result<Option<Target>, Exhausted> {
        let role = entry.role;
        let written = entry.type_name();
        let looked_up_before = lookups.found.len();
        if let Some(capability) = self.vela_capability(role, written, lookups)? {
            let is_first_use = lookups.found.len() > looked_up_before;
            if is_first_use && self.is_unseen_by_vela(&capability.namespace) {
                let why = format_args!(
                    "its definition is in {}, and KubeVela looks in {VELA_NAMESPACE}",
                    capability.namespace
                );
                self.problems.warn(&entry.place.at("type"), why);
            }
            return Ok(Some(self.target_of_capability(capability)));
        }
        if entry.written.get("type").is_some_and(Value::is_string) && !built_ins::names(role).contains(&written) {
            self.report_unknown_type(entry, lookups.unknown);
        }
        Ok(None)
    }

    /// Finds the definition, or the revision of one, that a type names.
    pub(super) fn vela_capability(
        &mut self,
        role: Role,
        written: &str,
        lookups: &mut Lookups,
    ) -> Result<Option<Arc<Capability>>, Exhausted> {
        self.charge_for_text(written)?;
        let key = (role, written.to_owned());
        if let Some(known) = lookups.found.get(&key) {
            return Ok(known.clone());
        }
        let found = match written.split_once("@v") {
            Some((name, version)) => self.revision(role, name, version, lookups.follows_versions)?,
            None => self.vela_definition(role, written),
        };
        lookups.found.insert(key, found.clone());
        Ok(found)
    }

    /// Whether KubeVela does not look in this namespace. That is known only of our default platform namespace, since
    /// KubeVela may have been configured with any other.
    fn is_unseen_by_vela(&self, namespace: &str) -> bool {
        namespace == built_in::NAMESPACE
            && namespace != self.namespace
            && self.namespaces().any(|each| each == VELA_NAMESPACE)
    }

    /// Finds a definition as KubeVela does: only among the `*Definition` kinds, and with a ComponentDefinition in any
    /// namespace before a WorkloadDefinition.
    pub(in crate::resolve) fn vela_definition(&self, role: Role, name: &str) -> Option<Arc<Capability>> {
        let components = self.definitions.iter().filter(|_| role == Role::Workload).map(|each| each.component(name));
        let others = self.definitions.iter().map(|each| each.named(role, name).filter(|found| !found.is_older_kind()));
        components.chain(others).flatten().min_by_key(|found| self.is_unseen_by_vela(&found.namespace)).cloned()
    }

    fn report_unknown_type(&mut self, entry: &Entry<'_>, severity: Severity) {
        let place = entry.place.at("type");
        let role = entry.role;
        let written = entry.type_name();
        let name = entry.definition_name();
        let what = if role == Role::Workload { "component type".to_owned() } else { role.to_string() };
        if name != written
            && let Some(definition) = self.vela_definition(role, name)
        {
            let start = format!("{name}-v");
            let hint = self.hint(written, |resolver| {
                let all = resolver
                    .namespaces()
                    .flat_map(|each| resolver.library.names(DEFINITION_REVISION, each, MAX_REVISIONS));
                all.filter_map(|each| Some(format!("{name}@v{}", each.strip_prefix(&start)?))).collect()
            });
            let message = format_args!("no DefinitionRevision holds the {what} {:?}{hint}", shorten(written));
            // KubeVela makes a revision when the set's next version of the definition is written.
            return self.mendable_if(definition.sets.overlaps(&self.sets), |resolver| {
                resolver.problems.add(severity, Reason::NotFound, &place, message);
            });
        }
        let installed = |resolver: &Self| {
            let all = resolver.definitions.iter().flat_map(|definitions| definitions.all());
            let installed =
                all.filter(|each| each.role == role && !each.is_older_kind()).map(|each| each.name.as_str());
            installed.chain(built_ins::names(role).iter().copied()).map(str::to_owned).collect()
        };
        let message = format_args!("no {what} {:?} is installed", shorten(written));
        self.report_unknown_capability(severity, &place, message, name, installed);
    }

    fn revision(
        &mut self,
        role: Role,
        name: &str,
        version: &str,
        follows_versions: bool,
    ) -> Result<Option<Arc<Capability>>, Exhausted> {
        let kind = if role == Role::Workload { DefinitionKind::ComponentDefinition } else { role.newer_kind() }.name();
        let exact = format!("{name}-v{version}");
        let mut namespaces: Vec<_> = self.namespaces().map(str::to_owned).collect();
        namespaces.sort_by_key(|namespace| self.is_unseen_by_vela(namespace));
        for namespace in namespaces {
            let mut revision = self.library.get(DEFINITION_REVISION, &namespace, &exact);
            if revision.is_none() && follows_versions {
                let names = self.library.names(DEFINITION_REVISION, &namespace, MAX_REVISIONS);
                self.budget.spend(names.len() as u64 * 4)?;
                let numbers = |each: &String| -> Option<Vec<u64>> {
                    each.strip_prefix(&exact)?.strip_prefix('.')?.split('.').map(|part| part.parse().ok()).collect()
                };
                let latest = names.iter().filter_map(|each| Some((numbers(each)?, each))).max();
                revision = latest.and_then(|(_, latest)| self.library.get(DEFINITION_REVISION, &namespace, latest));
            }
            if let Some(revision) = &revision {
                self.charge_for(revision)?;
            }
            let Some(mut definition) = revision.and_then(|revision| definition_in(revision, kind)) else { continue };
            let labels = metadata::get(&definition, "labels").cloned();
            set_field(&mut definition, "kind", Some(kind.into()));
            set_field(
                &mut definition,
                "metadata",
                Some(json!({"name": name, "namespace": namespace, "labels": labels})),
            );
            return Ok(Capability::read(&definition).map(Arc::new));
        }
        Ok(None)
    }
}
