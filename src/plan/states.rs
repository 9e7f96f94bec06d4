//! The cluster's OAM objects as they are, and as they will be once all manifests are applied.

use std::collections::{BTreeMap, BTreeSet};

use apiserver::offline::Rules;
use machinery::json::{at, items, kind_of};
use machinery::metadata::{self, set_field};
use oam::resolve::{self, APPLICATION, COMPONENT_KINDS, CONFIGURATION, FixedLibrary, HEALTH_SCOPE};
use serde_json::{Value, json};

use super::{Error, Settings, diff, inputs};
use crate::installed::{Api, Installed};
use crate::manifests::report::Report;
use crate::preview::next_revision;

/// The kind, namespace and name of an OAM object.
pub type Key = [String; 3];

pub fn key_of(object: &Value) -> Key {
    [kind_of(object), metadata::text(object, "namespace"), metadata::text(object, "name")].map(str::to_owned)
}

pub fn is_application(kind: &str) -> bool {
    kind == APPLICATION || kind == CONFIGURATION
}

pub struct States {
    /// The stored objects, in their storage versions.
    pub stored: BTreeMap<Key, Value>,
    /// The objects of the manifests as they will be stored, with the status that they have now.
    pub written: BTreeMap<Key, Value>,
    /// Those of `written` that are new or differ from the stored ones.
    pub changed: BTreeSet<Key>,
    pub before: FixedLibrary,
    pub after: FixedLibrary,
    /// Whether only the server can check and render applications, because the caller may not read some platform namespace.
    pub is_rendered_by_server: bool,
}

impl States {
    pub async fn read(
        api: &Api,
        settings: &Settings<'_>,
        served: &[Rules],
        manifests: Vec<Value>,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let Found { installed, assumed, has_unread_platform } =
            read_installed(api, settings, served, &manifests, report).await?;
        let stored: BTreeMap<Key, Value> = installed.into_iter().map(|object| (key_of(&object), object)).collect();
        let mut written = BTreeMap::new();
        let mut changed = BTreeSet::new();
        for manifest in manifests {
            let key = key_of(&manifest);
            let old = stored.get(&key);
            let new = old.map(|old| written_over(old, &manifest, settings.is_for_console)).unwrap_or(manifest);
            if old.is_none_or(|old| diff::unified(old, &new).is_some()) {
                changed.insert(key.clone());
            }
            written.insert(key, new);
        }
        let revisions = changed.iter().filter_map(|key| next_revision(stored.get(key), written.get(key)?));
        let revisions = Vec::from_iter(revisions.filter(|revision| !stored.contains_key(&key_of(revision))));
        let current = || assumed.iter().chain(stored.values()).cloned();
        let before = FixedLibrary::new(settings.platform_namespaces.clone(), current());
        let after = FixedLibrary::new(
            settings.platform_namespaces.clone(),
            current().chain(written.values().cloned()).chain(revisions),
        );
        let is_rendered_by_server = has_unread_platform && settings.is_for_console;
        Ok(States { stored, written, changed, before, after, is_rendered_by_server })
    }

    /// Whether the manifests change an object other than `key` that the application `key` may refer to.
    pub fn changes_dependency_of(&self, key: &Key) -> bool {
        let is_referred_to = |other: &&Key| {
            let has_scopes = self.written.get(*other).is_some_and(|object| object.pointer("/spec/scopes").is_some());
            !is_application(&other[0]) || has_scopes
        };
        let spec = self.written.get(key).or(self.stored.get(key)).map(|object| at(object, "/spec").to_string());
        let is_unused_component = |[kind, _, name]: &Key| {
            let is_named = key[0] != APPLICATION && spec.as_ref().is_none_or(|spec| spec.contains(name.as_str()));
            COMPONENT_KINDS.contains(&kind.as_str()) && is_application(&key[0]) && !is_named
        };
        self.changed.iter().filter(is_referred_to).any(|other| other != key && !is_unused_component(other))
    }
}

/// Returns a manifest with what a write keeps of the stored object: its status, and the metadata that others have set.
/// Of the labels and annotations, a replacement keeps only the records of tools.
pub fn written_over(stored: &Value, manifest: &Value, replaces: bool) -> Value {
    let mut applied = manifest.clone();
    set_field(&mut applied, "metadata", stored.get("metadata").cloned());
    let last_applied = diff::last_applied(stored);
    for field in ["labels", "annotations"] {
        let entries = [stored, manifest].map(|object| metadata::get(object, field).and_then(Value::as_object));
        let mut merged: serde_json::Map<_, _> = entries.into_iter().flatten().flat_map(Clone::clone).collect();
        let has = |object: &Value, key: &str| metadata::get(object, field).is_some_and(|all| all.get(key).is_some());
        let is_kept = |key: &str| if replaces { diff::RECORDS.contains(&key) } else { !has(&last_applied, key) };
        merged.retain(|key, _| has(manifest, key) || is_kept(key));
        metadata::set(&mut applied, field, Some(merged).filter(|all| !all.is_empty()).map(Value::Object));
    }
    set_field(&mut applied, "status", stored.get("status").cloned());
    // The controller lists a scope's members in its spec.
    if kind_of(stored) == HEALTH_SCOPE
        && let Some(members) = stored.pointer("/spec/workloadRefs")
        && items(manifest, "/spec/workloadRefs").is_empty()
    {
        let mut spec = manifest.get("spec").cloned().unwrap_or_else(|| json!({}));
        set_field(&mut spec, "workloadRefs", Some(members.clone()));
        set_field(&mut applied, "spec", Some(spec));
    }
    // KubeVela's controller rewrites a spec in an equivalent form.
    if kind_of(stored) == APPLICATION && resolve::have_the_same_spec(stored, manifest) {
        set_field(&mut applied, "spec", stored.get("spec").cloned());
    }
    applied
}

#[derive(Default)]
struct Found {
    /// The stored objects that matter to the manifests.
    installed: Vec<Value>,
    /// What is assumed for the platform namespaces that cannot be read.
    assumed: Vec<Value>,
    has_unread_platform: bool,
}

async fn read_installed(
    api: &Api,
    settings: &Settings<'_>,
    served: &[Rules],
    manifests: &[Value],
    report: &mut Report,
) -> Result<Found, Error> {
    let resources = oam::resources()?;
    let namespace_of = |object: &Value| metadata::text(object, "namespace").to_owned();
    let is_shared = |object: &Value| {
        settings.platform_namespaces.contains(&namespace_of(object)) && !is_application(kind_of(object))
    };
    if manifests.iter().any(is_shared) {
        let mut everywhere = Installed::default();
        match everywhere.read(api, resources, "").await {
            Err(error) if error.code() == Some(403) => report.add_warning(
                "you may not list OAM objects in all namespaces, so the plan leaves out other namespaces' applications"
                    .into(),
            ),
            read => return Ok(read.map(|()| Found { installed: everywhere.objects, ..Found::default() })?),
        }
    }

    let own: BTreeSet<String> = manifests.iter().map(namespace_of).filter(|name| !name.is_empty()).collect();
    let mut installed = Installed::default();
    for namespace in &own {
        installed.read(api, resources, namespace).await?;
    }
    let mut unreadable = Vec::new();
    for namespace in settings.platform_namespaces.iter().filter(|name| !own.is_empty() && !own.contains(*name)) {
        match installed.read(api, resources, namespace).await {
            Err(error) if error.code() == Some(403) => unreadable.push(namespace.clone()),
            read => read?,
        }
    }
    if !unreadable.is_empty() && settings.definitions.is_empty() && !settings.is_for_console {
        report.add_warning(format!(
            "you may not list the OAM objects of {}, so only the built-in definitions are assumed there; \
             give --definitions what `validate --save-platform` has saved",
            unreadable.join(" and ")
        ));
    }
    let mut assumed = [settings.built_ins.clone(), inputs::read_definitions(settings, served)?].concat();
    assumed.retain(|object| unreadable.contains(&namespace_of(object)));
    Ok(Found { installed: installed.objects, assumed, has_unread_platform: !unreadable.is_empty() })
}
