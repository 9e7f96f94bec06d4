//! What an application renders to before and after some writes. A plan works this out itself if its caller may read the
//! platform's definitions, and otherwise asks the server.

mod subresource;

use machinery::field::{Diagnostic, Reason};
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::effects::forecast;
use oam::history::REVISION;
use oam::render::application::ClusterVersion;
use oam::render::{self, EmptyLiveState, Reference, label};
use oam::resolve::{APPLICATION, COMPONENT_KINDS, LOCAL_CLUSTER, Library};
use oam::vela::CLUSTER_LABEL;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::subresource::{Previews, Writes};

/// The group, kind and name of an object, its namespace and its cluster.
pub type Identity = ([String; 3], String, String);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// It is empty for a new application.
    pub before: Rendering,
    pub after: Rendering,
    /// The objects that a configuration will no longer have. Those of an Application depend on the live objects.
    pub removals: Vec<Removal>,
    /// Whether the removals wait until every instance resolves.
    pub is_deferred: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Removal {
    pub object: Reference,
    pub is_retained: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendering {
    pub objects: Vec<Rendered>,
    /// The reasons why the objects are not the whole application.
    pub failures: Vec<Failure>,
    /// Whether an Application has objects or values that only its controller can find.
    pub omits_run_time_values: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    pub object: Value,
    /// Whether the object may lack values that arrive at run time.
    pub is_partial: bool,
    pub is_autoscaled: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// It names its own subject.
    pub message: String,
    /// Whether something is not found, and so may yet be made.
    pub is_missing: bool,
}

pub fn cluster_of(object: &Value) -> Option<&str> {
    label(object, CLUSTER_LABEL).filter(|name| !["", LOCAL_CLUSTER].contains(name))
}

pub fn identity_of(object: &Value) -> Identity {
    let namespace = metadata::text(object, "namespace").to_owned();
    (Reference::to(object).identity(), namespace, cluster_of(object).unwrap_or_default().to_owned())
}

/// Returns the revision that the controller will make of a component, since the same manifests may pin it.
pub fn next_revision(old: Option<&Value>, new: &Value) -> Option<Value> {
    if !COMPONENT_KINDS.contains(&kind_of(new)) || old.is_some_and(|old| old.get("spec") == new.get("spec")) {
        return None;
    }
    let number = new.pointer("/status/latestRevision/revision").and_then(Value::as_i64).unwrap_or(0).checked_add(1)?;
    let name = metadata::text(new, "name");
    Some(json!({
        "kind": REVISION,
        "metadata": {"name": format!("{name}-v{number}"), "namespace": metadata::text(new, "namespace")},
        "spec": {"componentName": name, "componentKind": kind_of(new), "revision": number, "content": new.get("spec")},
    }))
}

/// A warning is about a value that arrives later, or is one that the check of the manifest gives too.
fn failures_among(diagnostics: &[Diagnostic], message_of: impl Fn(&Diagnostic) -> String) -> Vec<Failure> {
    let failures = diagnostics.iter().filter(|diagnostic| diagnostic.reason != Reason::Warning);
    failures.map(|it| Failure { message: message_of(it), is_missing: it.reason == Reason::NotFound }).collect()
}

impl Rendering {
    pub fn of(application: &Value, library: &dyn Library, kinds: &dyn Kinds, version: &ClusterVersion) -> Self {
        match kind_of(application) {
            APPLICATION => Rendering::of_kubevela(application, library, kinds, version),
            _ => Rendering::of_configuration(application, library, kinds),
        }
    }

    fn of_kubevela(application: &Value, library: &dyn Library, kinds: &dyn Kinds, version: &ClusterVersion) -> Self {
        let rendering = render::application::render(application, library, kinds, version);
        let is_partial = rendering.diagnostics.iter().any(|diagnostic| diagnostic.reason == Reason::Warning);
        // Of several objects with one name, KubeVela applies the last.
        let mut seen = std::collections::HashSet::new();
        let numbered = rendering.objects.into_iter().enumerate();
        let applied = numbered.filter(|(position, _)| !rendering.withheld.contains(position)).map(|(_, it)| it);
        let distinct = applied.rev().filter(|object| seen.insert(identity_of(object)));
        let mut objects = Vec::from_iter(distinct.map(|object| Rendered { object, is_partial, is_autoscaled: false }));
        objects.reverse();
        let failures = failures_among(&rendering.diagnostics, ToString::to_string);
        Rendering { objects, failures, omits_run_time_values: is_partial }
    }

    fn of_configuration(configuration: &Value, library: &dyn Library, kinds: &dyn Kinds) -> Self {
        let rendering = render::render(configuration, library, kinds, &EmptyLiveState);
        let parts = rendering.scopes.iter().chain(rendering.instances.iter().flat_map(render::Instance::parts));
        let objects = parts.flat_map(|part| {
            part.objects.iter().enumerate().map(|(position, object)| Rendered {
                object: object.clone(),
                is_partial: part.obstacle.is_some(),
                is_autoscaled: part.is_autoscaled && position == 0,
            })
        });
        let failures = failures_among(&rendering.diagnostics(), |it| it.message.clone());
        Rendering { objects: objects.collect(), failures, omits_run_time_values: false }
    }

    pub fn is_complete(&self) -> bool {
        self.failures.is_empty()
    }

    /// Whether the objects are all that the application has, with all their values.
    pub fn is_known(&self) -> bool {
        self.is_complete() && !self.omits_run_time_values && self.objects.iter().all(|each| !each.is_partial)
    }
}

impl Preview {
    /// `written` is the application if it is among the writes, and `libraries` are those before and after them. Both
    /// forms of the application are in their storage version. Returns `None` if there is neither.
    pub fn of(
        (stored, written): (Option<&Value>, Option<&Value>),
        libraries: [&dyn Library; 2],
        kinds: &dyn Kinds,
        version: &ClusterVersion,
    ) -> Option<Self> {
        let new = written.or(stored)?;
        let [library_before, library_after] = libraries;
        let before = stored.map(|old| Rendering::of(old, library_before, kinds, version)).unwrap_or_default();
        let after = Rendering::of(new, library_after, kinds, version);
        let may_lose_objects = kind_of(new) != APPLICATION && (written.is_some() || before.objects != after.objects);
        let effect = stored.filter(|_| may_lose_objects).map(|old| forecast::of_set([old, new], libraries, kinds));
        let effect = effect.unwrap_or_default();
        let removals = effect.removals.into_iter().map(|it| Removal { object: it.object, is_retained: it.is_retained });
        Some(Preview { before, after, removals: removals.collect(), is_deferred: effect.is_deferred })
    }
}
