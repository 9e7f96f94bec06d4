//! Gathers a chart's values from `valuesFrom` and `values`.

use machinery::decode;
use machinery::field::shorten;
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use super::parameters::{Parameters, SourceKind, ValueSource};
use super::{Run, Stop};
use crate::kubevela::objects::Objects;
use crate::kubevela::workflow::outside::secret_bytes;

/// Maps merge, and anything else replaces. A null stays, so that Helm removes the chart's default.
fn overlay(lower: &mut Map<String, Value>, upper: Map<String, Value>) {
    for (name, value) in upper {
        match (lower.entry(name).or_insert(Value::Null), value) {
            (Value::Object(fields), Value::Object(others)) => overlay(fields, others),
            (slot, value) => *slot = value,
        }
    }
}

/// Returns the values that an entry of `valuesFrom` names, or `None` if they are optional and missing.
pub async fn values_in(
    objects: &Objects<'_>,
    source: &ValueSource,
    namespace: &str,
) -> Result<Option<Map<String, Value>>, Stop> {
    let (kind, key) = (source.kind(), source.key());
    let address = objects.address("", &kind.reference(&source.name), namespace).await?;
    let object = objects.read(&address).await?.unwrap_or_default();
    let failed = |why: &str| {
        Stop::Error(format!("the key {} of the {} {} {why}", shorten(key), kind.name(), shorten(&source.name)))
    };
    let in_field = |field: &str| object.get(field)?.get(key)?.as_str();
    let bytes = match source.kind {
        SourceKind::Secret => secret_bytes(&object, key),
        SourceKind::ConfigMap if in_field("binaryData").is_some() => return Err(failed("is not text")),
        SourceKind::ConfigMap => in_field("data").map(|text| text.as_bytes().to_vec()),
    };
    let Some(bytes) = bytes else {
        return if source.optional { Ok(None) } else { Err(failed("does not exist")) };
    };
    // The decoder's message could quote the Secret.
    match block_in_place(|| decode::yaml(&bytes)).map(|decoded| decoded.value) {
        Ok(Value::Object(values)) => Ok(Some(values)),
        Ok(Value::Null) => Ok(Some(Map::new())),
        _ => Err(failed("is not a map in YAML")),
    }
}

impl Run<'_, '_> {
    pub(super) async fn chart_values(&self, parameters: &Parameters) -> Result<Value, Stop> {
        let mut values = Map::new();
        for source in &parameters.values_from {
            let found = values_in(self.objects, source, parameters.namespace_or(&source.namespace)).await?;
            overlay(&mut values, found.unwrap_or_default());
        }
        overlay(&mut values, parameters.values.clone());
        Ok(values.into())
    }
}
