//! What the cache keeps of each kind, and the indexes through which objects are found.
//!
//! The cache holds all OAM objects, packages and service instances, and the objects of other kinds that have the label of a configuration.

mod summaries;

use machinery::json::items;
use machinery::metadata::{self, LAST_APPLIED, set_field};
use moka::policy::EvictionPolicy;
use oam::OamKind;
use oam::render::names::CONFIGURATION_LABEL;
use oam::render::{self, Reference, health};
use oam::resolve::{self, Set, Sets};
use serde::Deserialize;
use serde_json::Value;

pub use self::summaries::{COMPONENT_UID, HealthScopeSettings, PackageSummary, ReleaseSummary, RevisionSummary};
use crate::client::Kind;
use crate::engine::cache::{ChangeMark, Entry, IndexId, Indexed, Indexer, Key};

const MAX_JOB_RESULTS: u64 = 10_000;
/// A change to one of these fields, or to the generation, is more than a change of status.
const SIGNIFICANT_METADATA: [&str; 6] =
    ["uid", "deletionTimestamp", "labels", "annotations", "finalizers", "ownerReferences"];

/// A set of cached objects. A change to the status of a member wakes no reader of the set.
#[derive(Clone, Copy, Hash)]
pub enum Index<'a> {
    /// The objects whose controller has this uid.
    OwnedBy(&'a str),
    /// The retained objects that have this value in the label that names their former owner.
    RetainedBy {
        namespace: &'a str,
        label: &'a str,
        value: &'a str,
    },
    Definitions {
        namespace: &'a str,
    },
    /// The ServicePackages of one package.
    VersionsOf {
        namespace: &'a str,
        package: &'a str,
    },
    /// The configurations that have this among their [`resolve::mentions`].
    Mentioning {
        namespace: &'a str,
        mention: &'a str,
    },
    /// The revisions of the components of this name.
    RevisionsOf {
        namespace: &'a str,
        component: &'a str,
    },
    /// The configurations and releases, in any namespace, that name this revision.
    Pinning {
        revision: &'a str,
    },
    /// The workloads that have this quota scope's label.
    InQuota {
        namespace: &'a str,
        label: &'a str,
    },
    /// One HealthScope. Reading a HealthScope by its name does not subscribe to its list of members, but this does.
    WholeHealthScope {
        namespace: &'a str,
        name: &'a str,
    },
    /// One configuration. Unlike any other read, this subscribes to its status.
    StatusOfConfiguration {
        namespace: &'a str,
        name: &'a str,
    },
    /// The configurations of this set, in any namespace, that follow a component of this name. This subscribes to how
    /// far they have got.
    FollowingInSet {
        set: &'a Set,
        component: &'a str,
    },
    /// One HealthScope, if it lists this workload. Changes to its other members wake nobody.
    HealthScopeListing {
        namespace: &'a str,
        name: &'a str,
        workload: &'a Reference,
    },
}

impl From<Index<'_>> for IndexId {
    fn from(index: Index<'_>) -> Self {
        IndexId::of(&index)
    }
}

/// The results of removed Jobs, by uid. A TTL can remove a Job before any reconcile has seen it finish.
#[derive(Clone)]
pub struct JobResults(moka::sync::Cache<String, Value>);

impl Default for JobResults {
    fn default() -> Self {
        let builder = moka::sync::Cache::builder().max_capacity(MAX_JOB_RESULTS);
        JobResults(builder.eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl JobResults {
    pub fn get(&self, uid: &str) -> Option<Value> {
        self.0.get(uid)
    }
}

#[derive(Default)]
pub struct OamIndexer {
    pub job_results: JobResults,
}

/// Returns the uid of the object's controller.
pub fn controller_uid(object: &Value) -> Option<&str> {
    let owners = items(object, "/metadata/ownerReferences");
    owners.iter().find(|owner| owner["controller"] == true)?["uid"].as_str()
}

fn significant_metadata(object: &Value) -> [Option<&Value>; 6] {
    SIGNIFICANT_METADATA.map(|field| metadata::get(object, field))
}

fn indexes_by_metadata(namespace: &str, object: &Value) -> Vec<IndexId> {
    let mut indexes = Vec::new();
    if let Some(uid) = controller_uid(object) {
        indexes.push(Index::OwnedBy(uid));
    } else if render::is_retained(object) {
        for label in [CONFIGURATION_LABEL, packages::instance::NAME_LABEL] {
            indexes.extend(render::label(object, label).map(|value| Index::RetainedBy { namespace, label, value }));
        }
    }
    for (label, _) in metadata::get(object, "labels").and_then(Value::as_object).into_iter().flatten() {
        if render::is_quota_label(label) {
            indexes.push(Index::InQuota { namespace, label });
        }
    }
    indexes.into_iter().map(IndexId::from).collect()
}

fn indexes_by_content(kind: OamKind, key: &Key, object: &Value) -> Vec<IndexId> {
    let namespace = &*key.namespace;
    let pinning = |name: &Value| Some(IndexId::from(Index::Pinning { revision: name.as_str()? }));
    match kind {
        OamKind::ApplicationConfiguration => {
            let mentions = resolve::mentions(object);
            let mentions = mentions.iter().map(|mention| Index::Mentioning { namespace, mention }.into());
            let pins = items(object, "/spec/components").iter().filter_map(|each| pinning(each.get("revisionName")?));
            mentions.chain(pins).collect()
        }
        OamKind::ApplicationRelease => items(object, "/spec/revisions").iter().filter_map(pinning).collect(),
        OamKind::ComponentRevision => {
            let component = object.pointer("/spec/componentName").and_then(Value::as_str);
            Vec::from_iter(component.map(|component| Index::RevisionsOf { namespace, component }.into()))
        }
        OamKind::HealthScope => vec![Index::WholeHealthScope { namespace, name: &key.name }.into()],
        _ if kind.is_definition() => vec![Index::Definitions { namespace }.into()],
        _ => Vec::new(),
    }
}

/// Files a HealthScope so that one member's coming or going does not wake the configurations of all the others.
fn index_health_scope(key: &Key, scope: &Value, indexed: &mut Indexed) {
    let settings = HealthScopeSettings::of(scope);
    indexed.mark = ChangeMark::of(&(significant_metadata(scope), settings.spec()));
    indexed.summary = Some(Box::new(settings));
    for member in items(scope, "/spec/workloadRefs") {
        if let Ok(workload) = &Reference::deserialize(member) {
            let listing = Index::HealthScopeListing { namespace: &key.namespace, name: &key.name, workload };
            indexed.filings.push((listing.into(), ChangeMark::of(&())));
        }
    }
}

/// Files a configuration under each component that it follows, for those of its sets to wait on.
fn index_as_follower(configuration: &Value, indexed: &mut Indexed) {
    let sets = Sets::of(configuration);
    if sets.all().is_empty() {
        return;
    }
    let conditions = items(configuration, "/status/conditions").iter();
    let answers = Vec::from_iter(conditions.map(|condition| (condition.get("type"), condition.get("status"))));
    let workloads = items(configuration, "/status/workloads").iter();
    let revisions = Vec::from_iter(workloads.map(|workload| workload.get("componentRevisionName")));
    let subject = ["/status/observedGeneration", "/status/release"].map(|field| configuration.pointer(field));
    let mark = ChangeMark::of(&(indexed.mark, subject, answers, revisions));
    let instances = items(configuration, "/spec/components").iter();
    for (_, component) in instances.filter(|each| each.get("revisionName").is_none()).filter_map(oam::component_of) {
        indexed.filings.extend(sets.all().iter().map(|set| (Index::FollowingInSet { set, component }.into(), mark)));
    }
}

impl Indexer for OamIndexer {
    fn required_label(&self, kind: &Kind) -> Option<&'static str> {
        if matches!(kind, Kind::Oam(_)) || kind.group() == packages::resource::GROUP {
            None
        } else {
            Some(CONFIGURATION_LABEL)
        }
    }

    fn index(&self, key: &Key, mut object: Value) -> Indexed {
        let mark = ChangeMark::of(&(significant_metadata(&object), metadata::get(&object, "generation")));
        let mut indexes = indexes_by_metadata(&key.namespace, &object);
        if let Kind::Oam(kind) = key.kind {
            indexes.extend(indexes_by_content(kind, key, &object));
        }
        let filings = indexes.into_iter().map(|index| (index, mark)).collect();
        let mut indexed = Indexed { content: None, summary: None, mark, filings };
        if key.kind == Kind::SERVICE_PACKAGE {
            let package = object.pointer("/spec/package").and_then(Value::as_str).unwrap_or_default();
            indexed.filings.push((Index::VersionsOf { namespace: &key.namespace, package }.into(), mark));
            return Indexed { summary: Some(Box::new(PackageSummary::of(&object))), ..indexed };
        }
        match key.kind {
            Kind::Oam(OamKind::ApplicationRelease) => {
                return Indexed { summary: Some(Box::new(ReleaseSummary::of(&object))), ..indexed };
            }
            Kind::Oam(OamKind::ComponentRevision) => {
                return Indexed { summary: Some(Box::new(RevisionSummary::of(&object))), ..indexed };
            }
            Kind::Oam(OamKind::HealthScope) => index_health_scope(key, &object, &mut indexed),
            Kind::Oam(kind) if kind.is_definition() || OamKind::COMPONENTS.contains(&kind) => {
                if let Some(annotations) = object.pointer_mut("/metadata/annotations") {
                    set_field(annotations, LAST_APPLIED, None);
                }
            }
            Kind::Oam(OamKind::ApplicationConfiguration) => {
                let status = Index::StatusOfConfiguration { namespace: &key.namespace, name: &key.name };
                indexed.filings.push((status.into(), ChangeMark::of(&metadata::text(&object, "resourceVersion"))));
                index_as_follower(&object, &mut indexed);
            }
            // The status of an OAM object is the controller's own work, so it wakes nobody.
            Kind::Oam(_) => {}
            // The status of any other object matters to those who read the object by its name.
            _ => indexed.mark = ChangeMark::of(&metadata::text(&object, "resourceVersion")),
        }
        Indexed { content: Some(object), ..indexed }
    }

    fn on_removal(&self, object: &Entry) {
        if object.key().kind == Kind::JOB
            && let Some(result) = object.decode().as_ref().and_then(health::result_of_job)
        {
            self.job_results.0.insert(object.observed().uid.to_owned(), result);
        }
    }
}
