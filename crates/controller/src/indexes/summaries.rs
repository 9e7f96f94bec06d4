//! What the cache keeps in place of objects that are numerous or large. Most of a cluster's objects are history.

use std::sync::OnceLock;

use machinery::decode::stored_json;
use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::history;
use oam::resolve::COMPONENT_KINDS;
use serde_json::{Map, Value, json};

use crate::engine::cache::ChangeMark;

/// The annotation that says which component a revision was made of. A revision without it is not the controller's.
pub const COMPONENT_UID: &str = "runtime.oam.dev/component-uid";

fn integer(object: &Value, pointer: &str) -> Option<i64> {
    object.pointer(pointer)?.as_i64()
}

pub struct ReleaseSummary {
    pub number: i64,
    pub configuration_generation: Option<i64>,
    pub was_ready: bool,
    pub failure: Option<Box<str>>,
    revisions: Option<ChangeMark>,
    instances: Option<ChangeMark>,
}

impl ReleaseSummary {
    pub fn of(release: &Value) -> Self {
        ReleaseSummary {
            number: history::release_number(release),
            configuration_generation: integer(release, "/spec/configurationGeneration"),
            was_ready: history::was_ready(release),
            failure: history::failure(release).map(Box::from),
            revisions: release.pointer("/spec/revisions").map(ChangeMark::of),
            instances: release.pointer("/spec/instances").map(ChangeMark::of),
        }
    }

    /// Whether the release's spec has these lists. A release that records no instances matches any.
    pub fn ran(&self, revisions: &Value, instances: &Value) -> bool {
        self.revisions == Some(ChangeMark::of(revisions))
            && self.instances.is_none_or(|recorded| recorded == ChangeMark::of(instances))
    }
}

pub struct RevisionSummary {
    pub number: i64,
    pub generation: Option<i64>,
    pub component_name: Option<Box<str>>,
    pub component_uid: Option<Box<str>>,
    pub component_generation: Option<i64>,
    /// A revision that is stored with its component as its owner would be deleted with it. This patch prevents that.
    pub owner_removal: Option<Box<Value>>,
    /// The whole revision is fetched when a configuration pins it, and is kept for as long as it is unchanged.
    whole: OnceLock<Box<[u8]>>,
}

fn is_owning_component(owner: &Value) -> bool {
    COMPONENT_KINDS.contains(&kind_of(owner)) && owner["controller"] == true
}

impl RevisionSummary {
    pub fn of(revision: &Value) -> Self {
        let owners = items(revision, "/metadata/ownerReferences");
        let owner_uid = owners.iter().find(|owner| is_owning_component(owner)).and_then(|owner| owner.get("uid"));
        let annotated_uid = metadata::get(revision, "annotations").and_then(|all| all.get(COMPONENT_UID));
        let owner_removal = owner_uid.map(|uid| {
            let others = oam::status::non_empty(owners.iter().filter(|owner| !is_owning_component(owner)).collect());
            Box::new(json!({"metadata": {"ownerReferences": others, "annotations": {COMPONENT_UID: uid}}}))
        });
        RevisionSummary {
            number: integer(revision, "/spec/revision").unwrap_or(0),
            generation: integer(revision, "/metadata/generation"),
            component_name: revision.pointer("/spec/componentName").and_then(Value::as_str).map(Box::from),
            component_uid: annotated_uid.or(owner_uid).and_then(Value::as_str).map(Box::from),
            component_generation: integer(revision, "/spec/componentGeneration"),
            owner_removal,
            whole: OnceLock::new(),
        }
    }

    /// Returns the whole revision, if it has been fetched.
    pub fn whole(&self) -> Option<Value> {
        stored_json(self.whole.get()?).ok()
    }

    pub fn keep_whole(&self, mut revision: Value) {
        metadata::set(&mut revision, "managedFields", None);
        self.whole.get_or_init(|| revision.to_string().as_bytes().into());
    }
}

/// A HealthScope without its members and its status. Each member reads it, so its size must not depend on theirs.
pub struct HealthScopeSettings(pub Value);

impl HealthScopeSettings {
    pub fn of(scope: &Value) -> Self {
        let without = |map: &Value, left_out: &[&str]| -> Map<String, Value> {
            let fields = map.as_object().into_iter().flatten();
            let kept = fields.filter(|(name, _)| !left_out.contains(&name.as_str()));
            kept.map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        let mut settings = without(scope, &["spec", "status"]);
        settings.insert("spec".to_owned(), without(&scope["spec"], &["workloadRefs"]).into());
        HealthScopeSettings(settings.into())
    }

    pub fn spec(&self) -> Option<&Value> {
        self.0.get("spec")
    }
}

/// What is read of a ServicePackage. Its schema, which may be large, is not.
#[derive(Clone)]
pub struct PackageSummary {
    pub version: String,
    pub digest: String,
    /// The record of who published it.
    pub writer: Option<String>,
}

impl PackageSummary {
    pub fn of(package: &Value) -> Self {
        let text = |pointer| package.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let writer = oam::history::recorded_writer(package).and_then(Value::as_str).map(str::to_owned);
        PackageSummary { version: text("/spec/version"), digest: text("/spec/digest"), writer }
    }
}
