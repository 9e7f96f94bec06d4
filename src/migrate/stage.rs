//! Making CRDs behind our APIServices, and filling them through the side door.

use futures::{StreamExt, TryStreamExt};
use machinery::field::{Path, shorten};
use machinery::metadata;
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, collection_path, path_of};
use super::crd::CRDS;
use super::dependents::{self, DETACHED};
use super::objects::{Objects, Pair, describe};
use super::{Error, Migration, Result, items, side_door, text};

/// The first field of `sent` that `stored` lacks or has changed.
fn first_loss(sent: &Value, stored: &Value, path: Path<'_>) -> Option<String> {
    match (sent, stored) {
        (Value::Object(fields), Value::Object(kept)) => fields
            .iter()
            .find_map(|(name, field)| first_loss(field, kept.get(name).unwrap_or(&Value::Null), path.field(name))),
        (Value::Array(all), Value::Array(kept)) if all.len() == kept.len() => {
            all.iter().zip(kept).enumerate().find_map(|(index, (item, kept))| first_loss(item, kept, path.index(index)))
        }
        (Value::Null, _) => None,
        // Go writes 1.0 as 1.
        (Value::Number(sent), Value::Number(kept)) if sent.as_f64() == kept.as_f64() => None,
        _ => (sent != stored).then(|| path.to_string()),
    }
}

/// Ownership carries over to the CRD's version, because a field has the same path in all of ours.
fn managed_fields(pair: &Pair, object: &Value) -> Vec<Value> {
    let mut entries = items(object, "/metadata/managedFields").to_vec();
    for entry in &mut entries {
        if !pair.crd.served().any(|version| pair.resource.api_version(version) == text(entry, "/apiVersion")) {
            metadata::set_field(entry, "apiVersion", Some(pair.resource.api_version(pair.version).into()));
        }
    }
    // One empty entry is the way to ask for none.
    if entries.is_empty() { vec![json!({})] } else { entries }
}

impl Migration {
    pub(super) async fn create_crd(&self, definition: &Value) -> Result<()> {
        let mut versions = items(definition, "/spec/versions").to_vec();
        let stored = versions.iter().find(|version| version.get("storage").is_some_and(|storage| storage == true));
        versions.push(side_door::version(stored.and_then(|stored| stored.get("schema")).unwrap_or(&Value::Null)));
        let mut spec = definition.get("spec").cloned().unwrap_or_default();
        metadata::set_field(&mut spec, "versions", Some(versions.into()));
        let [name, labels, annotations] =
            ["name", "labels", "annotations"].map(|field| metadata::get(definition, field));
        let crd = json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec});
        self.cluster.create(CRDS, &crd).await.map(drop)
    }

    /// Returns a finding for each object that its CRD refuses or changes.
    pub(super) async fn stage(&self, objects: &Objects) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        for shelf in &objects.shelves {
            let path =
                format!("{}?limit=1", collection_path(&side_door::api_version(), "", shelf.pair.resource.plural));
            self.cluster.until("the CRDs are served", async || self.cluster.get(&path).await).await?;
            let stage = async |object: Result<Value>| self.stage_one(objects, &shelf.pair, object?).await;
            let staged = futures::stream::iter(shelf.objects()).map(stage).buffered(CONCURRENT_WRITES);
            findings.extend(staged.try_collect::<Vec<_>>().await?.into_iter().flatten());
        }
        Ok(findings)
    }

    async fn stage_one(&self, objects: &Objects, pair: &Pair, original: Value) -> Result<Option<String>> {
        let (api_version, plural) = (side_door::api_version(), pair.resource.plural);
        let (ours, others): (Vec<_>, Vec<_>) =
            dependents::owners(&original).iter().cloned().partition(|owner| objects.has(owner));
        let mut copy = original.clone();
        metadata::set_field(&mut copy, "apiVersion", Some(api_version.as_str().into()));
        for field in ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"] {
            metadata::set(&mut copy, field, None);
        }
        metadata::set(&mut copy, "ownerReferences", (!others.is_empty()).then(|| others.into()));
        if pair.changes_scope() {
            metadata::set(&mut copy, "namespace", None);
        }
        // KubeVela stops at a tracker that names another UID than its Application's, and takes one that names none.
        if let Some(labels) = copy.pointer_mut("/metadata/labels").filter(|_| pair.resource.kind == "ResourceTracker") {
            metadata::set_field(labels, "app.oam.dev/uid", None);
        }
        let (name, path) = (describe(plural, &original), path_of(&api_version, plural, &copy));
        let into = collection_path(&api_version, metadata::text(&copy, "namespace"), plural);
        let stored = match self.cluster.create(&into, &copy).await {
            Ok(Some(created)) => created,
            Ok(None) => self.cluster.get(&path).await?,
            Err(Error::Request { code: Some(400 | 403 | 413 | 422), why, .. }) => {
                return Ok(Some(format!("{name}: {why}")));
            }
            Err(error) => return Err(error),
        };
        if !ours.is_empty() {
            let note = dependents::note(metadata::text(&stored, "uid"), ours)?;
            self.cluster.patch(&path, &json!({"metadata": {"annotations": {DETACHED: note}}})).await?;
        }
        // Last and alone, or an entry would name the side door, and break server-side apply once that is gone.
        self.cluster.patch(&path, &json!({"metadata": {"managedFields": managed_fields(pair, &original)}})).await?;
        let Some(field) = first_loss(&copy, &stored, Path::Root) else { return Ok(None) };
        let finding = format!("{name}: its CRD does not keep {:?}", shorten(&field));
        if self.settings.drop_unknown_fields {
            println!("allowed: {finding}");
            return Ok(None);
        }
        Ok(Some(format!("{finding} (--drop-unknown-fields)")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_is_no_loss_but_a_pruned_or_changed_field_is() {
        let sent = json!({"spec": {"items": [{"a": 1.0, "b": "x", "c": null}]}});
        let loss = |item: Value| first_loss(&sent, &json!({"spec": {"items": [item]}}), Path::Root);
        assert_eq!(loss(json!({"a": 1, "b": "x", "added": true})), None);
        assert_eq!(loss(json!({"a": 1})).unwrap(), "spec.items[0].b");
        assert_eq!(loss(json!({"a": 2, "b": "x"})).unwrap(), "spec.items[0].a");
    }
}
