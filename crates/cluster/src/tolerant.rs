//! Reading the cluster's objects so that one of them cannot spoil a whole list or watch.
//!
//! Kubernetes stores things that our types refuse, such as a time at the end of year 9999, or deep
//! nesting, and anyone who can write an object can put those in its `managedFields`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube::Resource;
use kube::api::ObjectMeta;
use machinery::decode::stored_json;
use machinery::metadata::set_field;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An object without its `managedFields`.
#[derive(Clone, Debug)]
pub struct Tolerant<K> {
    /// Only the name, namespace, labels and resourceVersion, which can always be read.
    identity: ObjectMeta,
    object: Option<K>,
}

#[derive(Debug, thiserror::Error)]
#[error("{} holds a value that this server cannot decode", .0.name.as_deref().unwrap_or_default())]
pub struct Unreadable(pub Box<ObjectMeta>);

impl<K> Tolerant<K> {
    pub fn read(self) -> Result<K, Unreadable> {
        self.object.ok_or_else(|| Unreadable(Box::new(self.identity)))
    }
}

impl<K: Resource + Clone> From<K> for Tolerant<K> {
    fn from(object: K) -> Self {
        Tolerant { identity: object.meta().clone(), object: Some(object) }
    }
}

/// Raw values are skipped over without recursion, however deep they are.
type RawFields = BTreeMap<String, Box<RawValue>>;

fn parse(fields: &RawFields, keep: impl Fn(&str) -> bool) -> Result<Value, serde_json::Error> {
    let kept = fields.iter().filter(|(name, _)| keep(name));
    kept.map(|(name, raw)| Ok((name.as_str(), stored_json(raw.get().as_bytes())?))).collect()
}

fn decode<K: DeserializeOwned>(fields: &RawFields, metadata: &RawFields) -> Option<K> {
    let mut object = parse(fields, |name| name != "metadata").ok()?;
    set_field(&mut object, "metadata", Some(parse(metadata, |name| name != "managedFields").ok()?));
    K::deserialize(&object).ok().or_else(|| {
        // Conditions are the other place where a client chooses a time.
        set_field(object.get_mut("status")?, "conditions", None);
        K::deserialize(&object).ok()
    })
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Tolerant<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = RawFields::deserialize(deserializer)?;
        let metadata = fields.get("metadata").ok_or_else(|| D::Error::missing_field("metadata"))?;
        let metadata: RawFields = serde_json::from_str(metadata.get()).map_err(D::Error::custom)?;
        let identity = parse(&metadata, |name| ["name", "namespace", "labels", "resourceVersion"].contains(&name));
        let identity = identity.and_then(serde_json::from_value).map_err(D::Error::custom)?;
        Ok(Tolerant { identity, object: decode(&fields, &metadata) })
    }
}

impl<K: Serialize> Serialize for Tolerant<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.object.serialize(serializer)
    }
}

impl<K: Resource> Resource for Tolerant<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.identity
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.identity
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Namespace;
    use kube::api::{DynamicObject, WatchEvent};

    use super::*;

    fn event<K: DeserializeOwned>(object: &str) -> Result<K, Unreadable> {
        match serde_json::from_str(&format!(r#"{{"type":"ADDED","object":{object}}}"#)).unwrap() {
            WatchEvent::<Tolerant<K>>::Added(object) => object.read(),
            _ => panic!("not an ADDED event"),
        }
    }

    #[test]
    fn what_we_do_not_need_cannot_make_an_object_unreadable() {
        let deep = format!("{}{{}}{}", r#"{"f:a":"#.repeat(5000), "}".repeat(5000));
        let late = r#""9999-12-31T23:59:59Z""#;
        let namespace: Namespace = event(&format!(
            r#"{{"metadata":{{"name":"n","managedFields":[{{"time":{late},"fieldsV1":{deep}}}]}},
                "status":{{"phase":"Active","conditions":[{{"lastTransitionTime":{late}}}]}}}}"#
        ))
        .unwrap();
        assert_eq!(namespace.status.unwrap().phase.unwrap(), "Active");

        let unreadable = event::<DynamicObject>(&format!(r#"{{"metadata":{{"name":"n"}},"spec":{deep}}}"#));
        assert_eq!(unreadable.unwrap_err().to_string(), "n holds a value that this server cannot decode");
    }
}
