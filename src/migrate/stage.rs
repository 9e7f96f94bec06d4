//! Creates CRDs while our APIServices hide them, and copies the objects into them through the access version.

use futures::{StreamExt, TryStreamExt};
use machinery::field::{Path, shorten};
use machinery::metadata;
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, collection_path, path_of};
use super::crd::CRDS;
use super::dependents::{self, DETACHED};
use super::objects::{Objects, Pair, describe};
use super::trackers::{self, Generations};
use super::{Error, Migration, Result, hidden_crd_access, items, text};

/// The fields of `metadata` that storage sets.
const STORAGE_FIELDS: [&str; 5] = ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"];

/// Removes those fields from the copies of other objects in a revision. KubeVela sends them, and its CRDs prune them.
fn trim_copies(spec: &mut Value) {
    let trim = |copy: &mut Value| {
        if let Some(own) = copy.get_mut("metadata") {
            STORAGE_FIELDS
                .into_iter()
                .chain(["ownerReferences"])
                .for_each(|field| metadata::set_field(own, field, None));
        }
    };
    // A field holds either one copy, or a map of them.
    for field in spec.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        trim(field);
        field.as_object_mut().into_iter().flat_map(|copies| copies.values_mut()).for_each(trim);
    }
}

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

/// The object's `managedFields` for the CRD. An entry of a version that the CRD does not serve is given the CRD's
/// version, which is correct because a field has the same path in all of our versions.
fn managed_fields(pair: &Pair, object: &Value) -> Vec<Value> {
    let mut entries = items(object, "/metadata/managedFields").to_vec();
    for entry in &mut entries {
        if !pair.crd.served().any(|version| pair.resource.api_version(version) == text(entry, "/apiVersion")) {
            metadata::set_field(entry, "apiVersion", Some(pair.resource.api_version(pair.version).into()));
        }
    }
    // kube-apiserver clears `managedFields` only when it is sent a list of one empty entry.
    if entries.is_empty() { vec![json!({})] } else { entries }
}

impl Migration {
    pub(super) async fn create_crd(&self, definition: &Value) -> Result<()> {
        let mut versions = items(definition, "/spec/versions").to_vec();
        let stored = versions.iter().find(|version| version.get("storage").is_some_and(|storage| storage == true));
        versions
            .push(hidden_crd_access::version(stored.and_then(|stored| stored.get("schema")).unwrap_or(&Value::Null)));
        let mut spec = definition.get("spec").cloned().unwrap_or_default();
        metadata::set_field(&mut spec, "versions", Some(versions.into()));
        let [name, labels, annotations] =
            ["name", "labels", "annotations"].map(|field| metadata::get(definition, field));
        let crd = json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec});
        self.cluster.create(CRDS, &crd).await.map(drop)
    }

    /// Returns a finding for each object that its CRD refuses or changes.
    pub(super) async fn stage(&self, objects: &Objects) -> Result<Vec<String>> {
        let generations = Generations::of(objects)?;
        let mut findings = Vec::new();
        for collection in &objects.collections {
            let path = format!(
                "{}?limit=1",
                collection_path(&hidden_crd_access::api_version(), "", collection.pair.resource.plural)
            );
            self.cluster.until("the CRDs are served", async || self.cluster.get(&path).await).await?;
            let stage =
                async |object: Result<Value>| self.stage_one(objects, &generations, &collection.pair, object?).await;
            let staged = futures::stream::iter(collection.objects()).map(stage).buffered(CONCURRENT_WRITES);
            findings.extend(staged.try_collect::<Vec<_>>().await?.into_iter().flatten());
        }
        Ok(findings)
    }

    async fn stage_one(
        &self,
        objects: &Objects,
        generations: &Generations,
        pair: &Pair,
        original: Value,
    ) -> Result<Option<String>> {
        let api_version = hidden_crd_access::api_version();
        let plural = pair.resource.plural;
        let (ours, others): (Vec<_>, Vec<_>) =
            dependents::owners(&original).iter().cloned().partition(|owner| objects.has(owner));
        let mut copy = original.clone();
        metadata::set_field(&mut copy, "apiVersion", Some(api_version.as_str().into()));
        for field in STORAGE_FIELDS {
            metadata::set(&mut copy, field, None);
        }
        metadata::set(&mut copy, "ownerReferences", (!others.is_empty()).then(|| others.into()));
        if pair.changes_scope() {
            metadata::set(&mut copy, "namespace", None);
        }
        if pair.resource.kind == trackers::KIND {
            generations.adapt(&mut copy, metadata::text(&original, "uid"));
        }
        if ["ApplicationRevision", "DefinitionRevision"].contains(&pair.resource.kind) {
            copy.get_mut("spec").into_iter().for_each(trim_copies);
        }
        let name = describe(plural, &original);
        let path = path_of(&api_version, plural, &copy);
        let into = collection_path(&api_version, metadata::text(&copy, "namespace"), plural);
        let stored = match self.cluster.create(&into, &copy).await {
            Ok(Some(created)) => created,
            Ok(None) => self.cluster.get(&path).await?,
            Err(Error::Request { error, .. }) if matches!(error.code(), Some(400 | 403 | 413 | 422)) => {
                return Ok(Some(format!("{name}: {}", error.to_string().trim())));
            }
            Err(error) => return Err(error),
        };
        if !ours.is_empty() {
            let note = dependents::note(metadata::text(&stored, "uid"), ours)?;
            self.cluster.patch(&path, &json!({"metadata": {"annotations": {DETACHED: note}}})).await?;
        }
        // `managedFields` is written last, in a patch of its own. Otherwise an entry would name the access version, and
        // break server-side apply once that version is removed.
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
    fn the_copies_in_a_revision_lose_only_what_storage_has_set() {
        let spec = |metadata: Value| json!({"revision": 2, "application": {"metadata": metadata}, "policies": {"a": {"metadata": metadata}}});
        let mut written = spec(json!({"name": "a", "uid": "1", "creationTimestamp": "2027-01-01T00:00:00Z"}));
        trim_copies(&mut written);
        assert_eq!(written, spec(json!({"name": "a"})));
    }

    #[test]
    fn a_default_is_no_loss_but_a_pruned_or_changed_field_is() {
        let sent = json!({"spec": {"items": [{"a": 1.0, "b": "x", "c": null}]}});
        let loss = |item: Value| first_loss(&sent, &json!({"spec": {"items": [item]}}), Path::Root);
        assert_eq!(loss(json!({"a": 1, "b": "x", "added": true})), None);
        assert_eq!(loss(json!({"a": 1})).unwrap(), "spec.items[0].b");
        assert_eq!(loss(json!({"a": 2, "b": "x"})).unwrap(), "spec.items[0].a");
    }
}
