//! Reads the ApplicationRevisions of an Application.

use cluster::json_client::RequestError;
use machinery::json::{at, items, text};
use machinery::metadata;
use oam::resolve::APPLICATION;
use oam::vela::{NAME_LABEL, Snapshot};
use serde_json::{Value, json};

use crate::operate::released::manifest;
use crate::operate::{Kind, Subject};

pub const PLURAL: &str = "applicationrevisions";
/// A controller keeps a handful, unless a `garbage-collect` policy asks for more.
const MAX_REVISIONS: usize = 1000;

pub struct Revision {
    pub number: i64,
    pub stored: Value,
    /// A damaged revision has none.
    pub snapshot: Option<Snapshot>,
}

impl Revision {
    pub fn of(stored: Value) -> Self {
        let number = metadata::text(&stored, "name").rsplit_once("-v").and_then(|(_, number)| number.parse().ok());
        Revision { number: number.unwrap_or(0), snapshot: Snapshot::of_revision(&stored).ok(), stored }
    }

    pub fn name(&self) -> &str {
        metadata::text(&self.stored, "name")
    }

    pub fn has_succeeded(&self) -> bool {
        *at(&self.stored, "/status/succeeded") == true
    }

    pub fn publish_version(&self) -> Option<&str> {
        let of_copy = || self.snapshot.as_ref()?.publish_version();
        publish_version(&self.stored).or_else(of_copy)
    }
}

pub fn publish_version(object: &Value) -> Option<&str> {
    metadata::annotation(object, oam::vela::PUBLISH_VERSION).filter(|version| !version.is_empty())
}

/// Returns the content of the Policy and Workflow objects in a revision, by their kinds and names.
pub fn referred_objects(snapshot: &Snapshot) -> serde_json::Map<String, Value> {
    let own = items(&snapshot.application, "/spec/policies");
    let policies = snapshot.policies.iter().filter(|(name, _)| own.iter().all(|it| text(it, "/name") != name.as_str()));
    let policies = policies.map(|(name, policy)| {
        (format!("Policy {name}"), json!({"type": policy.get("type"), "properties": policy.get("properties")}))
    });
    let workflow = snapshot.workflow.iter().map(|workflow| {
        let content = json!({"mode": workflow.get("mode"), "steps": workflow.get("steps")});
        (format!("Workflow {}", metadata::text(workflow, "name")), content)
    });
    policies.chain(workflow).collect()
}

impl Subject {
    /// Returns the revisions by their numbers, without those that an earlier Application of this name has left.
    pub(super) async fn revisions(&self, application: &Value) -> Result<Vec<Revision>, RequestError> {
        let selector = format!("{NAME_LABEL}={}", self.name);
        let listed = self.list(Kind::Application.resource().0, PLURAL, &selector, MAX_REVISIONS).await?.items;
        let uids = ["", metadata::text(application, "uid")];
        let own = listed.into_iter().filter(|stored| uids.contains(&text(stored, "/metadata/ownerReferences/0/uid")));
        let mut revisions = Vec::from_iter(own.map(Revision::of));
        revisions.sort_by_key(|revision| revision.number);
        Ok(revisions)
    }

    /// Returns the Application in a revision, with the Policy and Workflow objects that it refers to.
    pub(in crate::operate) async fn revised_application(
        &self,
        number: i64,
    ) -> Result<Option<Vec<Value>>, RequestError> {
        let revisions = self.revisions(&self.get_as(Kind::Application).await?).await?;
        let snapshot = revisions.into_iter().find(|revision| revision.number == number).and_then(|it| it.snapshot);
        Ok(snapshot.map(|snapshot| {
            let application =
                self.manifest_with(Kind::Application.resource().0, APPLICATION, at(&snapshot.application, "/spec"));
            let own = items(&snapshot.application, "/spec/policies");
            let policies = snapshot.policies.iter().filter(|(name, _)| own.iter().all(|it| text(it, "/name") != *name));
            let referred = policies.map(|(_, policy)| policy).chain(&snapshot.workflow);
            std::iter::once(application).chain(referred.map(manifest)).collect()
        }))
    }
}
