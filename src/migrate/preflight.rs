//! What the server would store for each object of a CRD, and what it would refuse or lose.

use std::collections::HashMap;
use std::time::Duration;

use apiserver::Write;
use apiserver::offline::Rules;
use apiserver::storage::{MAX_VALUE_BYTES, StoredObject};
use cluster::ClusterKinds;
use machinery::encoded::{self, WithoutRevision};
use machinery::field::{Diagnostic, Faults, Node, shorten};
use machinery::kinds::Kinds;
use machinery::metadata;
use machinery::resource::Version;
use machinery::schema::Nulls;
use oam::resolve::{CONFIGURATION, FixedLibrary, Problems, Strictness};
use oam::review::{self, Review};
use packages::resource::own_kinds;
use serde_json::Value;

use super::api::METADATA_LIST;
use super::objects::{Objects, Pair, describe};
use super::{Error, Migration, Result, Unmet, claims, text};
use crate::cross_checks::cluster_version;
use crate::dry_run::DryRunner;

const OPENAPI_MAX_AGE: Duration = Duration::from_secs(3600);

/// Turns the objects of one CRD into ours.
struct Translator<'a> {
    rules: Rules,
    /// The namespace into which the objects of a cluster-scoped CRD go.
    home: Option<&'a str>,
}

/// Prunes and defaults as a write would, and returns the fields that were pruned.
fn normalize(version: &Version, object: &mut Value) -> Vec<String> {
    let unknown = version.schema.prune(object, Nulls::Drop);
    version.schema.apply_defaults(object);
    (version.strategy.prepare)(object);
    unknown.iter().map(ToString::to_string).collect()
}

impl<'a> Translator<'a> {
    fn new(pair: &Pair, home: &'a str) -> Result<Self> {
        let all = Rules::of(pair.resource)?;
        let rules = all.into_iter().find(|rules| rules.version.name == pair.version);
        let rules = rules.ok_or(Unmet::VersionNotServed(pair.version))?;
        Ok(Translator { rules, home: pair.changes_scope().then_some(home) })
    }

    fn place(&self, mut object: Value) -> Value {
        for field in ["resourceVersion", "selfLink"] {
            metadata::set(&mut object, field, None);
        }
        // The last-writer annotation is dropped, because on a CRD's object anyone could have set it.
        claims::remove(self.rules.resource.kind, &mut object);
        self.rules.take_writer(&mut object);
        if let Some(home) = self.home {
            metadata::set(&mut object, "namespace", Some(home.into()));
        }
        object
    }

    /// Returns the object in the storage version, and the fields that are lost because our schemas lack them.
    fn translate(&self, mut object: Value) -> (Value, Vec<String>) {
        let Rules { resource, version, .. } = self.rules;
        let mut lost = normalize(version, &mut object);
        let stored = resource.versions.iter().find(|each| each.name == resource.storage_version);
        if let Some(stored) = stored.filter(|stored| stored.name != version.name) {
            object = resource.convert(object, stored.name);
            lost.extend(normalize(stored, &mut object));
        }
        (object, lost)
    }

    /// Returns the faults for which the server would refuse to create the object, or to write its status.
    fn faults(&self, object: Value, check_relations: impl FnOnce(&Value, &mut Faults)) -> Vec<Diagnostic> {
        let root = Node::root(&object);
        let mut of_status = Faults::default();
        let has_separate_status = self.rules.version.has_status && root.field("status").is_set();
        if let Some(schema) = self.rules.version.schema.property("status").filter(|_| has_separate_status) {
            schema.validate(root.field("status"), &mut of_status);
        }
        let write = Write {
            namespace: metadata::text(&object, "namespace").to_owned(),
            ..Write::for_manager(machinery::program::NAME)
        };
        let mut faults = self.rules.create_offline(write, object.into()).validate(check_relations).faults;
        faults.extend(of_status.into_vec());
        faults
    }
}

/// Returns the problems for which a create with strict field validation is refused.
fn refused_by_kubectl(problems: Problems, strictness: Strictness) -> Vec<Diagnostic> {
    let mut faults = Faults::default();
    problems.into_faults(strictness, &mut faults);
    faults.refuse_undeclared();
    faults.into_vec()
}

pub fn to_stored(plural: &str, mut object: Value) -> Result<StoredObject> {
    let key = encoded::key(metadata::text(&object, "namespace"), metadata::text(&object, "name"));
    let value = WithoutRevision::of(&mut object)
        .map_err(|error| Error::Encode { plural: plural.to_owned(), key: key.to_string(), error })?
        .json();
    Ok(StoredObject { key: format!("{}/{plural}/{key}", oam::GROUP), value })
}

impl Migration {
    /// The namespace for definitions that were cluster-scoped in their CRDs.
    pub(super) fn home(&self) -> &str {
        self.settings.platform_namespaces.first().map_or("", String::as_str)
    }

    /// Returns the objects to store, and adds whatever stops the migration to `findings`.
    pub(super) async fn preflight(&self, objects: &Objects, findings: &mut Vec<String>) -> Result<Vec<StoredObject>> {
        let library = self.library(objects)?;
        let namespaces = self.namespaces().await?;
        let kinds = ClusterKinds::new(Some(self.cluster.client()), own_kinds());
        if objects.changing_scope().next().is_some() && namespaces.get(self.home()).is_none_or(metadata::is_deleting) {
            findings.push(format!("the namespace {}, for the definitions, is missing or being deleted", self.home()));
        }
        let mut report = |is_allowed: bool, flag: &str, finding: String| match is_allowed {
            true => println!("allowed: {finding}"),
            false => findings.push(format!("{finding}{flag}")),
        };
        let mut all = Vec::new();
        let dry_runner = DryRunner::new(self.cluster.client(), None);
        let version = cluster_version(&kinds).await;
        for collection in &objects.collections {
            let translator = Translator::new(&collection.pair, self.home())?;
            let plural = collection.pair.resource.plural;
            for object in collection.objects() {
                let object = object?;
                let name = describe(plural, &object);
                let object = translator.place(object);
                let (translated, lost) = translator.translate(object.clone());
                for field in lost {
                    let finding = format!("{name}: {:?} is not a field here, and would be lost", shorten(&field));
                    report(self.settings.drop_unknown_fields, " (--drop-unknown-fields)", finding);
                }
                let review = |kinds: &dyn Kinds| {
                    review::review(&translated, None, review::Cluster { library: &library, kinds, version: &version })
                };
                let Review { problems, dry_runs, .. } = kinds.with(OPENAPI_MAX_AGE, review).await;
                let labels =
                    namespaces.get(metadata::text(&object, "namespace")).and_then(|of| metadata::get(of, "labels"));
                let label = labels.and_then(|labels| labels.get(Strictness::LABEL)?.as_str());
                let strictness = Strictness::of_label(label, &mut Faults::default());
                let all_problems: Problems = problems.iter().cloned().collect();
                let refusals = translator.faults(object, |_, faults| problems.into_faults(strictness, faults));
                if self.settings.dry_run {
                    let answers = dry_runner.answer_all(&dry_runs).await;
                    let review = Review { problems: all_problems, dry_runs, resolved: None };
                    let later = refused_by_kubectl(review.conclude(&translated, &answers), strictness);
                    let is_listed = |fault: &&Diagnostic| refusals.iter().any(|each| each.message == fault.message);
                    for fault in later.iter().filter(|fault| !is_listed(fault)) {
                        println!("kept, but refused if created again: {name}: {fault}");
                    }
                }
                for fault in refusals {
                    let field = fault.field();
                    let message = &fault.message;
                    report(self.settings.keep_invalid, " (--keep-invalid)", format!("{name}: {field}: {message}"));
                }
                let stored = to_stored(plural, translated)?;
                if stored.value.len() > MAX_VALUE_BYTES {
                    report(false, "", format!("{name}: it takes more than {MAX_VALUE_BYTES} bytes"));
                }
                all.push(stored);
            }
        }
        Ok(all)
    }

    /// Collects everything that an object may refer to, as the server will have it.
    fn library(&self, objects: &Objects) -> Result<FixedLibrary> {
        let mut all = self.settings.built_ins.clone();
        let never_named = [CONFIGURATION, "ApplicationRevision", "ResourceTracker"];
        for collection in
            objects.collections.iter().filter(|collection| !never_named.contains(&collection.pair.resource.kind))
        {
            let translator = Translator::new(&collection.pair, self.home())?;
            for object in collection.objects() {
                let (mut object, _) = translator.translate(translator.place(object?));
                metadata::set(&mut object, "managedFields", None);
                all.push(object);
            }
        }
        Ok(FixedLibrary::new(self.settings.platform_namespaces.clone(), all))
    }

    async fn namespaces(&self) -> Result<HashMap<String, Value>> {
        let all = self.cluster.list("/api/v1/namespaces", METADATA_LIST, |_| true).await?;
        Ok(all.into_iter().map(|namespace| (text(&namespace, "/metadata/name").to_owned(), namespace)).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn translator(kind: &str, version: &str) -> Translator<'static> {
        let resource = oam::resources().unwrap().iter().find(|each| each.kind == kind).unwrap();
        let rules = Rules::of(resource).unwrap().into_iter().find(|rules| rules.version.name == version).unwrap();
        Translator { rules, home: None }
    }

    #[test]
    fn the_last_writer_annotation_from_a_crd_is_dropped() {
        let claimed =
            json!({"metadata": {"annotations": {"oam.dev/last-writer": "root", "oam.dev/vouched": "1", "a": "b"}}});
        for (kind, version) in [
            ("Component", "v1alpha2"),
            ("Application", "v1beta1"),
            ("ApplicationRevision", "v1beta1"),
            ("ComponentDefinition", "v1beta1"),
            ("DefinitionRevision", "v1beta1"),
            ("PolicyDefinition", "v1beta1"),
            ("WorkflowStepDefinition", "v1beta1"),
            ("Policy", "v1alpha1"),
            ("Workflow", "v1alpha1"),
            ("WorkflowRun", "v1alpha1"),
        ] {
            let placed = translator(kind, version).place(claimed.clone());
            assert_eq!(placed, json!({"metadata": {"annotations": {"a": "b"}}}), "{kind}");
        }
    }

    #[test]
    fn an_older_version_is_stored_with_its_identity_and_status() {
        let translator = translator(CONFIGURATION, "v1alpha1");
        let resource = translator.rules.resource;
        let mut original = json!({
            "apiVersion": "core.oam.dev/v1alpha1",
            "kind": CONFIGURATION,
            "metadata": {
                "name": "shop", "namespace": "ns", "uid": "1", "generation": 4, "finalizers": ["example.com/keep"],
                "creationTimestamp": "2020-01-01T00:00:00Z", "deletionTimestamp": "2020-01-02T00:00:00Z",
            },
            "spec": {"components": [{"componentName": "web", "instanceName": "front"}], "colour": "red"},
            "status": {"phase": "synced", "components": {"web": {"deployment/front": "running"}}},
        });
        let (stored, lost) = translator.translate(original.clone());
        assert_eq!((text(&stored, "/apiVersion"), lost), ("core.oam.dev/v1alpha2", vec!["spec.colour".to_owned()]));
        original["spec"].as_object_mut().unwrap().remove("colour");
        assert_eq!((resource.conversion.as_ref().unwrap().convert)(stored, "v1alpha1"), original);

        assert!(translator.faults(original.clone(), |_, _| {}).is_empty());
        original["status"]["phase"] = 1.into();
        assert_eq!(translator.faults(original, |_, _| {})[0].field().to_string(), "status.phase");
    }
}
