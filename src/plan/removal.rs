//! What deleting an application or a service instance deletes, and what it leaves.

use std::collections::{BTreeSet, HashMap};

use cluster::json_client::object_path;
use futures::{StreamExt, TryStreamExt};
use machinery::json::{items, kind_of, text};
use machinery::kinds::{Kinds, split_api_version};
use machinery::metadata;
use oam::effects::forecast;
use oam::render::Reference;
use oam::resolve::{APPLICATION, CONFIGURATION, LOCAL_CLUSTER};
use oam::status::State;
use oam::vela::{ORPHAN_FINALIZER, Policies};
use packages::instance::{self, Status};
use packages::resource::API_VERSION;
use serde::Serialize;
use serde_json::{Value, json};

use super::live::Live;
use super::states::key_of;
use super::{CONCURRENT_REQUESTS, Error, KINDS_AGE, Planner, kubevela};
use crate::preview::{Identity, identity_of};

/// The objects of at most this many instances are added to those of the subject.
const MAX_INSTANCES: usize = 100;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    api_version: String,
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    /// It is empty for the subject's own cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    cluster: String,
}

#[derive(Default, Serialize)]
pub struct Removal {
    deleted: BTreeSet<Entry>,
    retained: BTreeSet<Entry>,
    notes: BTreeSet<String>,
}

impl Entry {
    fn new(Reference { api_version, kind, name }: Reference, namespace: &str) -> Self {
        Entry { api_version, kind, name, namespace: namespace.to_owned(), cluster: String::new() }
    }

    /// Reads an item of an Application's `status.appliedResources`.
    fn applied(item: &Value) -> Self {
        let [api_version, kind, name, namespace, cluster] =
            ["/apiVersion", "/kind", "/name", "/namespace", "/cluster"].map(|field| text(item, field).to_owned());
        let cluster = if cluster == LOCAL_CLUSTER { String::new() } else { cluster };
        Entry { api_version, kind, name, namespace, cluster }
    }

    fn identity(&self) -> Identity {
        let group = split_api_version(&self.api_version).0;
        ([group, &self.kind, &self.name].map(str::to_owned), self.namespace.clone(), self.cluster.clone())
    }

    fn as_object(&self) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata})
    }

    fn is_local_instance(&self) -> bool {
        self.cluster.is_empty() && instance::is_instance(&self.as_object())
    }
}

impl Removal {
    fn add(&mut self, entry: Entry, is_retained: bool) {
        if !is_retained && entry.kind == "StatefulSet" {
            self.note("The claims that a StatefulSet has made stay, unless its own retention policy deletes them.");
        }
        if is_retained { &mut self.retained } else { &mut self.deleted }.insert(entry);
    }

    fn note(&mut self, note: impl Into<String>) {
        self.notes.insert(note.into());
    }

    fn add_instance(&mut self, instance: &Value) {
        let [name, namespace] = ["name", "namespace"].map(|field| metadata::text(instance, field));
        let status = Status::of(instance);
        for object in status.objects.iter().flatten() {
            let is_retained = object.retained == Some(true) || object.status == State::Retained;
            let is_custom = object.api_version.split_once('/').is_some_and(|(group, _)| group.contains('.'));
            if !is_retained && is_custom && object.name == name && !object.api_version.contains(".k8s.io/") {
                self.note(format!("The operator of the {} {name} decides what becomes of its data.", object.kind));
            }
            self.add(Entry::new(object.reference(), namespace), is_retained);
        }
        for dependency in status.dependencies.iter().flatten() {
            let (api_version, kind) = (API_VERSION.to_owned(), instance::KIND.to_owned());
            let entry = Entry::new(Reference { api_version, kind, name: dependency.name.clone() }, namespace);
            if !self.retained.contains(&entry) {
                self.add(entry, false);
            }
        }
        for object in status.cluster_objects.iter().flatten() {
            self.add(Entry::new(object.reference(), ""), true);
            self.note("An instance's objects without a namespace stay until `package uninstall` is run.");
        }
        if metadata::finalizers(instance).any(|finalizer| finalizer == "packages.oam.dev/delete-hooks") {
            self.note(format!("The chart of {name} has delete hooks, which may delete more."));
        }
    }
}

impl Planner {
    pub(super) async fn removal(&self, subject: &Value) -> Result<Removal, Error> {
        let mut removal = Removal::default();
        match kind_of(subject) {
            CONFIGURATION => self.add_configuration(subject, &mut removal).await,
            APPLICATION => self.add_application(subject, &mut removal).await?,
            _ => removal.add_instance(subject),
        }
        self.add_deleted_instances(&mut removal).await?;
        Ok(removal)
    }

    async fn add_configuration(&self, subject: &Value, removal: &mut Removal) {
        let stored = self.states.stored.get(&key_of(subject)).unwrap_or(subject);
        let predict = |kinds: &dyn Kinds| forecast::of_deleted_configuration(stored, false, &self.states.before, kinds);
        let effect = self.kinds.with(KINDS_AGE, predict).await;
        for forecast::Removal { object, is_retained, .. } in effect.removals {
            removal.add(Entry::new(object, &effect.namespace), is_retained);
        }
        removal.note("Its components stay, and its releases are deleted with it.");
    }

    async fn add_application(&self, application: &Value, removal: &mut Removal) -> Result<(), Error> {
        let rendered = self.kinds.with(KINDS_AGE, |kinds: &dyn Kinds| self.stored_objects_of(application, kinds)).await;
        let rendered: HashMap<Identity, &Value> = rendered.iter().map(|it| (identity_of(it), it)).collect();
        let entries = Vec::from_iter(items(application, "/status/appliedResources").iter().map(Entry::applied));
        let reads = futures::stream::iter(&entries).map(async |entry| match entry.cluster.as_str() {
            "" => self.live_form_of(&entry.as_object()).await,
            _ => Ok(Live::Hidden),
        });
        let found: Vec<Live> = reads.buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let is_run_by_us = kubevela::is_run_by_us(application);
        let is_orphaning = metadata::finalizers(application).any(|finalizer| finalizer == ORPHAN_FINALIZER);
        let mut namespaces_with_data = BTreeSet::new();
        let mut namespaces = Vec::new();
        for (entry, live) in entries.into_iter().zip(found) {
            let live = match live {
                Live::Absent => continue,
                Live::Present(live) => Some(live),
                Live::Hidden => None,
            };
            let named = entry.as_object();
            let desired = rendered.get(&entry.identity()).copied().or(live.as_ref()).unwrap_or(&named);
            if live.is_none() {
                removal.note("Some objects cannot be read from here, so it is not certain whether they are kept.");
            }
            let is_data = Policies::of(application).retains(Some(desired), live.as_ref().unwrap_or(desired));
            if is_data {
                namespaces_with_data.insert((entry.cluster.clone(), entry.namespace.clone()));
            }
            let is_left = is_orphaning || kubevela::leaves_behind(application, desired, live.as_ref());
            if entry.kind == "Namespace" && !is_left && !is_data {
                namespaces.push(entry);
            } else {
                removal.add(entry, is_left || (is_data && is_run_by_us));
            }
        }
        for entry in namespaces {
            let holds_data = namespaces_with_data.contains(&(entry.cluster.clone(), entry.name.clone()))
                || (entry.cluster.is_empty() && self.holds_claims(&entry.as_object()).await);
            if !(holds_data && is_run_by_us) {
                removal.note(format!("Deleting the Namespace {} deletes everything in it.", entry.name));
            }
            removal.add(entry, holds_data && is_run_by_us);
        }
        if !is_run_by_us && !is_orphaning && !namespaces_with_data.is_empty() {
            removal.note("KubeVela's controller runs this Application, and deletes claims like any other object.");
        }
        let keeps_legacy = *Policies::of(application).collector_setting("keepLegacyResource") == true;
        let has_succeeded = text(application, "/status/workflow/status") == "succeeded";
        if !is_orphaning && (keeps_legacy || !has_succeeded) && application.pointer("/status/workflow").is_some() {
            removal.note("Objects of earlier revisions may still exist. They are not listed, and are deleted too.");
        }
        Ok(())
    }

    /// Adds the objects of the instances that are deleted with the subject, and those of their dependencies.
    async fn add_deleted_instances(&self, removal: &mut Removal) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        while let Some(entry) = removal.deleted.iter().find(|it| it.is_local_instance() && !seen.contains(*it)).cloned()
        {
            if seen.len() >= MAX_INSTANCES {
                removal.note(format!("The objects of only {MAX_INSTANCES} ServiceInstances are listed."));
                break;
            }
            match self.api.get(&object_path(API_VERSION, &entry.namespace, instance::PLURAL, &entry.name)).await {
                Ok(instance) => removal.add_instance(&instance),
                Err(error) if error.code() == Some(404) => {}
                Err(error) if error.code() == Some(403) => {
                    removal.note(format!("You may not read the ServiceInstance {}, whose objects go too.", entry.name));
                }
                Err(error) => return Err(error.into()),
            }
            seen.insert(entry);
        }
        Ok(())
    }
}
