//! Gathers a chart's values from `valuesFrom` and `values`.

use machinery::decode;
use machinery::field::shorten;
use machinery::json::{items, text};
use oam::vela::{ChartValues, run_name_with_values};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use super::parameters::{Parameters, SourceKind, ValueSource};
use super::{Run, Stop};
use crate::client::Kind;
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

impl Run<'_, '_> {
    pub(super) async fn chart_values(&self, parameters: &Parameters) -> Result<Value, Stop> {
        let mut values = Map::new();
        for source in &parameters.values_from {
            let given = self.values_in(source, parameters.namespace_or(&source.namespace)).await?;
            overlay(&mut values, given.unwrap_or_default());
        }
        overlay(&mut values, parameters.values.clone());
        Ok(values.into())
    }

    /// Returns the name that KubeVela would give this run, if that is not just the revision's. KubeVela's controller runs
    /// a workflow again unless the name has the hash of what each `helmchart` takes from `valuesFrom`.
    ///
    /// Values from a Secret get no hash, because whoever may read the status could confirm a guess with it.
    pub(in crate::kubevela::workflow) async fn run_name_with_values(&self) -> Option<String> {
        let revision = self.revision.filter(|revision| revision.snapshot.publish_version().is_none())?;
        let mut entries = Vec::new();
        for chart in
            items(&revision.snapshot.application, "/spec/components").iter().filter(|it| it["type"] == "helmchart")
        {
            for entry in items(chart, "/properties/valuesFrom") {
                let source = ValueSource::deserialize(entry).ok().filter(|it| it.kind == SourceKind::ConfigMap)?;
                entries.push((source, text(chart, "/properties/release/namespace")));
            }
        }
        let mut sources = Vec::new();
        for (source, of_release) in &entries {
            let namespaces = [source.namespace.as_str(), of_release, &self.objects.owner.namespace];
            let namespace = namespaces.into_iter().find(|namespace| !namespace.is_empty())?;
            let values = self.values_in(source, namespace).await.ok()?.map(Value::from);
            sources.push(ChartValues { namespace, name: &source.name, key: source.key(), values });
        }
        (!sources.is_empty()).then(|| run_name_with_values(revision.name, &sources))
    }

    /// Returns `None` for an optional source that is missing.
    async fn values_in(&self, source: &ValueSource, namespace: &str) -> Result<Option<Map<String, Value>>, Stop> {
        let kind = if source.kind == SourceKind::Secret { Kind::SECRET } else { Kind::CONFIG_MAP };
        let key = source.key();
        let object = self.read_named(&kind, namespace, &source.name).await?.unwrap_or_default();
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
}
