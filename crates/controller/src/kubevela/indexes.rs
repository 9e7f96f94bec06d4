//! What the cache of Applications keeps, and the indexes through which its objects are found.

use std::sync::Arc;

use machinery::json::{items, text};
use machinery::metadata::{self, annotation};
use oam::render::label;
use oam::resolve::Capability;
use oam::vela::{Installed, NAME_LABEL, NAMESPACE_LABEL, PUBLISH_VERSION, REVISION_HASH_LABEL};
use serde_json::Value;

use crate::client::Kind;
use crate::engine::cache::{ChangeMark, Entry, IndexId, Indexed, Indexer, Key, Reader};

pub const ALWAYS_WATCHED: [Kind; 12] = [
    Kind::APPLICATION,
    Kind::APPLICATION_REVISION,
    Kind::RESOURCE_TRACKER,
    Kind::WORKFLOW_RUN,
    Kind::WORKFLOW,
    Kind::POLICY,
    Kind::DEFINITION_REVISION,
    Kind::COMPONENT_DEFINITION,
    Kind::WORKLOAD_DEFINITION,
    Kind::TRAIT_DEFINITION,
    Kind::POLICY_DEFINITION,
    Kind::STEP_DEFINITION,
];

#[derive(Clone, Copy, Hash)]
pub enum Index<'a> {
    TrackersOf {
        namespace: &'a str,
        application: &'a str,
    },
    RevisionsOf {
        namespace: &'a str,
        application: &'a str,
    },
    /// The DefinitionRevisions of every definition of this name.
    VersionsOf {
        namespace: &'a str,
        definition: &'a str,
    },
    /// The definitions that point at a resource, as PLURAL.GROUP, or at a kind, as KIND.GROUP.
    Granting {
        namespace: &'a str,
        target: &'a str,
    },
}

impl From<Index<'_>> for IndexId {
    fn from(index: Index<'_>) -> Self {
        IndexId::of(&index)
    }
}

/// What is kept of an ApplicationRevision, whose copies of definitions are large.
#[derive(Clone)]
pub struct RevisionSummary {
    pub name: String,
    pub uid: String,
    pub number: i64,
    pub hash: String,
    pub publish_version: Option<String>,
    pub owner_uid: String,
    /// When the workflow whose status the revision has started.
    pub reported_run: String,
}

impl RevisionSummary {
    pub fn of(revision: &Value) -> Self {
        let name = metadata::text(revision, "name").to_owned();
        RevisionSummary {
            number: name.rsplit_once("-v").and_then(|(_, number)| number.parse().ok()).unwrap_or(0),
            name,
            uid: metadata::text(revision, "uid").to_owned(),
            hash: label(revision, REVISION_HASH_LABEL).unwrap_or_default().to_owned(),
            publish_version: annotation(revision, PUBLISH_VERSION).filter(|it| !it.is_empty()).map(str::to_owned),
            owner_uid: text(revision, "/metadata/ownerReferences/0/uid").to_owned(),
            reported_run: text(revision, "/status/workflow/startTime").to_owned(),
        }
    }
}

pub struct VelaIndexer;

fn indexes_of(key: &Key, object: &Value) -> Vec<IndexId> {
    let namespace = &*key.namespace;
    let application = label(object, NAME_LABEL).unwrap_or_default();
    if key.kind == Kind::RESOURCE_TRACKER {
        return vec![
            Index::TrackersOf { namespace: label(object, NAMESPACE_LABEL).unwrap_or_default(), application }.into(),
        ];
    } else if key.kind == Kind::APPLICATION_REVISION {
        return vec![Index::RevisionsOf { namespace, application }.into()];
    } else if key.kind == Kind::DEFINITION_REVISION {
        // A version has no `-v` in it, except in the name of a pre-release.
        let names = key.name.match_indices("-v").filter_map(|(end, _)| key.name.get(..end));
        return names.map(|definition| Index::VersionsOf { namespace, definition }.into()).collect();
    }
    let Some(defined) = Capability::read(object).filter(|_| key.kind.group() == oam::GROUP) else { return Vec::new() };
    // A ComponentDefinition offers its template, so only Kubernetes' own workloads are safe to offer with any content.
    let is_workload = defined.type_name.as_ref().is_some_and(|kind| ["apps", "batch"].contains(&kind.group.as_str()));
    if key.kind == Kind::COMPONENT_DEFINITION && !is_workload {
        return Vec::new();
    }
    let kind = defined.type_name.as_ref().map(|kind| oam::resolve::resource_of(&kind.kind, &kind.group));
    kind.iter().chain(&defined.resource).map(|target| Index::Granting { namespace, target }.into()).collect()
}

/// Returns what a user can change in the status of a workflow, so that the controller's other writes wake nobody.
fn controls(workflow: &Value) -> impl std::hash::Hash {
    let steps =
        items(workflow, "/steps").iter().map(|step| step.get("phase").is_some_and(|phase| phase == "suspending"));
    (
        ["suspend", "terminated", "appRevision", "startTime", "finished"].map(|field| workflow.get(field)),
        Vec::from_iter(steps),
    )
}

impl Indexer for VelaIndexer {
    fn required_label(&self, kind: &Kind) -> Option<&'static str> {
        (!ALWAYS_WATCHED.contains(kind)).then_some(NAME_LABEL)
    }

    fn index(&self, key: &Key, object: Value) -> Indexed {
        let marks = ["uid", "generation", "deletionTimestamp", "labels", "annotations", "finalizers"]
            .map(|field| metadata::get(&object, field));
        let status = object.get("status").unwrap_or(&Value::Null);
        let mark = if key.kind == Kind::APPLICATION {
            ChangeMark::of(&(marks, status.get("status"), controls(&status["workflow"])))
        } else if key.kind == Kind::WORKFLOW_RUN {
            ChangeMark::of(&(marks, controls(status)))
        } else if ALWAYS_WATCHED.contains(&key.kind) {
            ChangeMark::of(&marks)
        } else {
            ChangeMark::of(&metadata::text(&object, "resourceVersion"))
        };
        let filings = indexes_of(key, &object).into_iter().map(|index| (index, mark)).collect();
        if key.kind == Kind::APPLICATION_REVISION {
            return Indexed { content: None, summary: Some(Box::new(RevisionSummary::of(&object))), mark, filings };
        }
        Indexed { content: Some(object), summary: None, mark, filings }
    }

    fn on_removal(&self, _: &Entry) {}
}

/// The cached definitions, Policies and Workflows. A change to one that has been read causes another reconcile.
pub struct Cached<'a> {
    pub reader: &'a Reader,
    pub platform_namespaces: &'a [String],
}

impl Installed for Cached<'_> {
    fn platform_namespaces(&self) -> &[String] {
        self.platform_namespaces
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Value>> {
        let kind = ALWAYS_WATCHED.into_iter().find(|each| each.name() == kind)?;
        self.reader.object_at(IndexId::of_name(&kind, namespace, name))
    }

    fn revisions_of(&self, namespace: &str, definition: &str) -> Vec<String> {
        self.reader
            .list(Index::VersionsOf { namespace, definition })
            .iter()
            .map(|each| each.key().name.to_string())
            .collect()
    }
}
