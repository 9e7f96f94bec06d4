//! Reading the cluster's objects so that one of them cannot spoil a whole list or watch.
//!
//! Kubernetes stores things that our types refuse, such as a time at the end of year 9999, or deep
//! nesting, and anyone who can write an object can put those in its `managedFields`. kube's
//! `DeserializeGuard` does not help, because it needs all of the metadata to be readable.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use kube::Resource;
use kube::api::ObjectMeta;
use machinery::decode::stored_json;
use machinery::metadata::set_field;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// An object of the kind `K` that stays encoded until it is read.
#[derive(Clone, Debug)]
pub struct Tolerant<K> {
    /// The identity has only the name, namespace, labels and resourceVersion, which can always be read.
    identity: ObjectMeta,
    /// The JSON is missing only if an object of our own could not be encoded.
    json: Option<Box<RawValue>>,
    kind: PhantomData<fn() -> K>,
}

#[derive(Debug, thiserror::Error)]
#[error("{} holds a value that this server cannot decode", .0.name.as_deref().unwrap_or_default())]
pub struct Unreadable(pub Box<ObjectMeta>);

impl<K> Tolerant<K> {
    /// Decodes the object as JSON, without its `managedFields`.
    pub fn to_json(&self) -> Option<Value> {
        let mut fields: RawFields<'_> = serde_json::from_str(self.json.as_ref()?.get()).ok()?;
        let mut metadata: RawFields<'_> = serde_json::from_str(fields.remove("metadata")?.get()).ok()?;
        metadata.remove("managedFields");
        let mut object = decode_fields(fields)?;
        set_field(&mut object, "metadata", Some(decode_fields(metadata)?));
        Some(object)
    }
}

impl<K: DeserializeOwned> Tolerant<K> {
    /// Decodes the object as a `K`, without its `managedFields`.
    pub fn read(self) -> Result<K, Unreadable> {
        match self.to_json().and_then(decode_typed) {
            Some(object) => Ok(object),
            None => Err(Unreadable(Box::new(self.identity))),
        }
    }
}

impl<K: Resource + Serialize> From<K> for Tolerant<K> {
    fn from(object: K) -> Self {
        Tolerant { identity: object.meta().clone(), json: to_raw_value(&object).ok(), kind: PhantomData }
    }
}

/// Raw values are skipped over without recursion, however deep they are.
type RawFields<'a> = BTreeMap<String, &'a RawValue>;

fn decode_fields(fields: RawFields<'_>) -> Option<Value> {
    fields.into_iter().map(|(name, raw)| Some((name, stored_json(raw.get().as_bytes()).ok()?))).collect()
}

fn decode_typed<K: DeserializeOwned>(mut object: Value) -> Option<K> {
    if let Ok(typed) = K::deserialize(&object) {
        return Some(typed);
    }
    // Conditions are the other place where a client chooses a time.
    set_field(object.get_mut("status")?, "conditions", None);
    K::deserialize(&object).ok()
}

impl<'de, K> Deserialize<'de> for Tolerant<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Outline {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            labels: Option<BTreeMap<String, String>>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let outline: Outline = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        let Identity { name, namespace, labels, resource_version } = outline.metadata;
        let identity = ObjectMeta { name, namespace, labels, resource_version, ..ObjectMeta::default() };
        Ok(Tolerant { identity, json: Some(json), kind: PhantomData })
    }
}

impl<K> Serialize for Tolerant<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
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
