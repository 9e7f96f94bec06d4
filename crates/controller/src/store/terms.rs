//! What an object is filed under.

use machinery::json::items;
use machinery::metadata;
use oam::render::names::CONFIGURATION_LABEL;
use oam::resolve::{self, CONFIGURATION, Role};
use oam::{GROUP, history, render};
use serde_json::Value;

use super::Key;
use crate::api::{Kind, owner_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// API version, kind, namespace and name.
    Named([String; 4]),
    /// By the uid of its controller.
    Owned(String),
    /// A namespace's retained objects, by the label of the configuration that they are from.
    Retained(String, String),
    Configurations,
    /// Of a namespace.
    Definitions(String),
    /// A namespace's configurations that have this among their [`resolve::mentions`].
    Mentioning(String, String),
    /// A namespace's revisions of the components of this name.
    RevisionsOf(String, String),
    /// The configurations and releases that name this revision, in any namespace.
    Pinning(String),
    /// A namespace's workloads that have this quota scope's label.
    InQuota(String, String),
}

impl Term {
    pub fn named(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Term::Named([api_version, kind, namespace, name].map(str::to_owned))
    }

    pub fn of_key(Key { kind, namespace, name }: &Key) -> Self {
        Term::named(&kind.api_version, &kind.kind, namespace, name)
    }
}

pub fn is_own(kind: &Kind) -> bool {
    kind.api_version.split_once('/').is_some_and(|(group, _)| group == GROUP) && Kind::own(&kind.kind) == *kind
}

pub fn of(key: &Key, object: &Value) -> Vec<Term> {
    let namespace = || key.namespace.clone();
    let mut terms = vec![Term::of_key(key)];
    terms.extend(owner_of(object).map(|uid| Term::Owned(uid.to_owned())));
    if owner_of(object).is_none() && render::is_retained(object) {
        let configuration = render::label(object, CONFIGURATION_LABEL);
        terms.extend(configuration.map(|name| Term::Retained(namespace(), name.to_owned())));
    }
    let labels =
        metadata::get(object, "labels").and_then(Value::as_object).into_iter().flat_map(|labels| labels.keys());
    terms.extend(
        labels.filter(|label| render::is_quota_label(label)).map(|label| Term::InQuota(namespace(), label.clone())),
    );
    let pin = |name: &Value| Some(Term::Pinning(name.as_str()?.to_owned()));
    match key.kind.kind.as_str() {
        _ if !is_own(&key.kind) => {}
        CONFIGURATION => {
            terms.push(Term::Configurations);
            terms.extend(resolve::mentions(object).into_iter().map(|mention| Term::Mentioning(namespace(), mention)));
            terms.extend(
                items(object, "/spec/components").iter().filter_map(|instance| pin(instance.get("revisionName")?)),
            );
        }
        history::RELEASE => terms.extend(items(object, "/spec/revisions").iter().filter_map(pin)),
        history::REVISION => {
            let component = object.pointer("/spec/componentName").and_then(Value::as_str);
            terms.extend(component.map(|name| Term::RevisionsOf(namespace(), name.to_owned())));
        }
        kind if Role::all_kinds().any(|(_, defining)| defining == kind) => terms.push(Term::Definitions(namespace())),
        _ => {}
    }
    terms
}

pub fn differ_beyond_status(before: &Value, after: &Value) -> bool {
    let telling = ["uid", "generation", "deletionTimestamp", "labels", "annotations", "finalizers", "ownerReferences"];
    telling.into_iter().any(|field| metadata::get(before, field) != metadata::get(after, field))
}
