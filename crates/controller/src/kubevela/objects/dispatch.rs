//! Writing objects: decide what each needs, check the writers' rights, record it, and only then send it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use machinery::metadata;
use oam::field_path;
use oam::render::{
    REQUESTED_STORAGE, RETAINED_LABEL, Reference, is_claim, is_retained, label, mark, requested_storage,
};
use oam::vela::{
    COMPONENT_LABEL, Collection, NAME_LABEL, NAMESPACE_LABEL, Occasion, REVISION_LABEL, SHARED_BY, TRAIT_TYPE_LABEL,
    controller_of, merge, sharers_of,
};
use serde_json::Value;

use super::{Address, ObjectError, Objects, Tracked, without_managers};
use crate::applier::EventType;
use crate::client::{Api, Propagation, RequestError};

const MAX_TRIES: usize = 4;
/// KubeVela would take an object with its old hash for unchanged.
const RENDER_HASH_LABEL: &str = "oam.dev/render-hash";

/// What has made some objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Policy,
    /// All the values of the objects follow from the Application, which more users may read than Secrets.
    Component,
    /// The objects may hold values that were read from the cluster, so a Secret's content is not recorded.
    Step,
}

pub(super) enum Write {
    Nothing,
    Create(Value),
    Update(Value),
    /// The object is deleted now, and created by a later try.
    Delete,
}

pub(super) struct Desired {
    pub address: Address,
    pub object: Value,
    pub live: Option<Arc<Value>>,
}

/// Returns when an object is written. One that needs another cannot even be tried before that exists.
fn batch_of(object: &Value) -> u8 {
    match machinery::json::kind_of(object) {
        "Namespace" | "CustomResourceDefinition" => 0,
        "ServiceAccount" | "Role" | "ClusterRole" | "Secret" | "PersistentVolumeClaim" => 1,
        _ => 2,
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Desired {
    fn state_with(&self, live: &Value) -> u64 {
        let content = Vec::from_iter(
            live.as_object().into_iter().flatten().filter(|(name, _)| !["status", "metadata"].contains(&name.as_str())),
        );
        hash((&self.object, content, ["uid", "labels", "annotations"].map(|field| metadata::get(live, field))))
    }

    fn tracked(&self, cluster: &str) -> Tracked {
        let of_label = |key| label(&self.object, key).unwrap_or_default().to_owned();
        Tracked {
            cluster: cluster.to_owned(),
            component: of_label(COMPONENT_LABEL),
            r#trait: of_label(TRAIT_TYPE_LABEL),
            ..self.address.entry()
        }
    }
}

impl Write {
    pub(super) async fn send(
        &self,
        api: &Api,
        Desired { address, live, .. }: &Desired,
    ) -> Result<Option<Value>, RequestError> {
        match (self, live) {
            (Write::Create(object), _) => api.create(&address.kind, object).await.map(Some),
            (Write::Update(object), _) => api.replace(&address.kind, object).await.map(Some),
            (Write::Delete, Some(live)) => {
                api.delete(&address.kind, live.as_ref().into(), Propagation::Background).await.map(|_| None)
            }
            (Write::Delete | Write::Nothing, _) => Ok(None),
        }
    }
}

impl Objects<'_> {
    /// Brings objects to their desired state in one cluster, and returns them as they then are.
    pub async fn dispatch(
        &mut self,
        cluster: &str,
        objects: Vec<Value>,
        source: Source,
    ) -> Result<Vec<Arc<Value>>, ObjectError> {
        self.rights.require_cluster(cluster).await?;
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for (position, object) in objects.into_iter().enumerate() {
            batches.entry(batch_of(&object)).or_default().push((position, object));
        }
        let mut results = Vec::new();
        for batch in batches.into_values() {
            let (positions, objects): (Vec<usize>, Vec<Value>) = batch.into_iter().unzip();
            results.extend(positions.into_iter().zip(self.dispatch_together(cluster, objects, source).await?));
        }
        results.sort_by_key(|(position, _)| *position);
        Ok(results.into_iter().map(|(_, live)| live).collect())
    }

    async fn dispatch_together(
        &mut self,
        cluster: &str,
        objects: Vec<Value>,
        source: Source,
    ) -> Result<Vec<Arc<Value>>, ObjectError> {
        let mut all: Vec<Desired> = Vec::new();
        for object in objects {
            let desired = self.prepare(cluster, object).await?;
            // Of several objects with one name, KubeVela applies the last.
            for earlier in all.iter_mut().filter(|it| it.address.to_string() == desired.address.to_string()) {
                earlier.object.clone_from(&desired.object);
            }
            all.push(desired);
        }
        let mut writes = Vec::new();
        for desired in &all {
            writes.push(self.plan_and_authorize(desired, Occasion::Workflow).await?);
        }
        self.record(cluster, &all, source).await?;
        let mut results = Vec::new();
        for (desired, write) in all.into_iter().zip(writes) {
            let address = desired.address.clone();
            let own_data = desired.object.get("data").cloned();
            let live = self.execute(desired, write, Occasion::Workflow).await?;
            if source == Source::Step || live.get("data") != own_data.as_ref() {
                self.note_read(&address);
            }
            results.push(live);
        }
        Ok(results)
    }

    async fn prepare(&self, cluster: &str, mut object: Value) -> Result<Desired, ObjectError> {
        let address = self.address(cluster, &Reference::to(&object), metadata::text(&object, "namespace")).await?;
        if address.name.is_empty() {
            return Err(address.refused("has no name"));
        }
        merge::normalize(&mut object);
        metadata::set(
            &mut object,
            "namespace",
            Some(address.namespace.as_str()).filter(|it| !it.is_empty()).map(Value::from),
        );
        if let Some(trackers) = &self.trackers {
            // A step's copy of another object must not pass for the leftover of another revision.
            if label(&object, REVISION_LABEL).is_some() {
                mark(&mut object, "labels", REVISION_LABEL, &trackers.revision);
            }
            mark(&mut object, "labels", NAME_LABEL, &self.owner.reference.name);
            mark(&mut object, "labels", NAMESPACE_LABEL, &self.owner.namespace);
        }
        let mut live = self.cached(&address);
        // A granted object that no watch shows is most likely new, and a create finds out if it is not.
        if live.is_none() && (!self.is_offered(&address, None) || self.policies.only_reads(&object)) {
            self.require_visible(&address, None).await?;
            live = address.fetch().await?;
        }
        Ok(Desired { address, object, live })
    }

    pub(super) async fn plan_and_authorize(&self, desired: &Desired, occasion: Occasion) -> Result<Write, ObjectError> {
        let live = desired.live.as_deref();
        let is_repair_of_own = occasion == Occasion::Repair && live.is_none_or(|live| self.controls(live));
        let is_inherited_repair = occasion == Occasion::Repair && self.rights.is_inherited;
        if !is_repair_of_own && !is_inherited_repair {
            self.require_visible(&desired.address, live).await?;
        }
        let write = self.plan(desired, occasion)?;
        if !(is_repair_of_own && self.rights.is_inherited) {
            self.authorize(desired, &write).await?;
        }
        if occasion == Occasion::Workflow {
            self.authorize_record(desired, &write).await?;
        }
        Ok(write)
    }

    /// Decides what an object needs, and fails if it belongs to another.
    fn plan(&self, desired: &Desired, occasion: Occasion) -> Result<Write, ObjectError> {
        let Desired { address, object, live } = desired;
        let key = self.key();
        let shares = self.policies.shares(object);
        let mut wanted = object.clone();
        if shares {
            let mut sharers = live.as_deref().map(sharers_of).unwrap_or_default();
            sharers.extend((!sharers.contains(&key.as_str())).then_some(key.as_str()));
            mark(&mut wanted, "annotations", SHARED_BY, &sharers.join(","));
        }
        let Some(live) = live.as_deref() else {
            if self.policies.only_reads(object) {
                return Err(address.refused("is read-only, and does not exist"));
            }
            merge::record(&mut wanted, object);
            return Ok(Write::Create(wanted));
        };
        if metadata::is_deleting(live) {
            return Err(ObjectError::Waiting(format!("the {address} is still being deleted")));
        } else if self.policies.only_reads(object) {
            return Ok(Write::Nothing);
        }
        match controller_of(live) {
            _ if self.trackers.is_none() => {}
            Some(other) if other != key && shares && !sharers_of(live).is_empty() => {
                let mut joined = live.clone();
                mark(
                    &mut joined,
                    "annotations",
                    SHARED_BY,
                    metadata::annotation(&wanted, SHARED_BY).unwrap_or_default(),
                );
                return Ok(if joined == *live { Write::Nothing } else { Write::Update(joined) });
            }
            Some(_) if is_retained(live) && self.policies.takes_over(object) => {}
            Some(other) if other != key && is_retained(live) => {
                return Err(address
                    .refused(format!("is retained for the application {other}; a take-over policy would adopt it")));
            }
            Some(other) if other != key => {
                return Err(address.refused(format!("is managed by the application {other}")));
            }
            _ if self.policies.takes_over(object) => {}
            None => {
                return Err(
                    address.refused("exists, and is not managed by any application; a take-over policy would adopt it")
                );
            }
            Some(_) if is_retained(live) && label(live, COMPONENT_LABEL) != label(object, COMPONENT_LABEL) => {
                return Err(address.refused("is retained for another component; a take-over policy would adopt it"));
            }
            Some(_) => {}
        }
        if self.settled.0.get(&self.settled_key(desired)) == Some(&desired.state_with(live)) {
            return Ok(Write::Nothing);
        }
        self.plan_update(desired, wanted, live, occasion)
    }

    /// An object has to be compared again when it loses its autoscaler.
    fn settled_key(&self, desired: &Desired) -> u64 {
        hash((desired.address.to_string(), self.is_autoscaled(&desired.address)))
    }

    fn plan_update(
        &self,
        desired: &Desired,
        mut wanted: Value,
        live: &Value,
        occasion: Occasion,
    ) -> Result<Write, ObjectError> {
        let object = &desired.object;
        let mut kept = self.policies.applied_once(object, occasion);
        kept.extend(self.autoscaled_field(desired, live, occasion));
        for path in kept {
            match field_path::get(live, &path) {
                _ if path.is_empty() => return Ok(Write::Nothing),
                Some(value) => {
                    field_path::make(&mut wanted, &path).into_iter().for_each(|(field, _)| field.clone_from(value))
                }
                None => field_path::remove(&mut wanted, &path),
            }
        }
        // A claim cannot shrink.
        if is_claim(live) && requested_storage(&wanted).is_some_and(|size| Some(size) < requested_storage(live)) {
            wanted
                .pointer_mut(REQUESTED_STORAGE)
                .into_iter()
                .zip(live.pointer(REQUESTED_STORAGE))
                .for_each(|(size, grown)| size.clone_from(grown));
        }
        // After a rollback that runs no step, the fields that only the other revision had must go too.
        if occasion == Occasion::Repair && label(live, REVISION_LABEL) == label(object, REVISION_LABEL) {
            let restored = merge::restored(live, &wanted);
            return Ok(if restored == *live { Write::Nothing } else { Write::Update(restored) });
        }
        let earlier = self.trackers.as_ref().and_then(|all| all.latest(&desired.address.entry()));
        let earlier = earlier.and_then(|entry| entry.raw.as_ref());
        if occasion == Occasion::Workflow && self.policies.needs_recreation(&wanted, earlier, live) {
            if self.policies.retains(Some(object), live) {
                return Err(desired.address.refused("is retained, so it is not deleted to be created again"));
            }
            return Ok(Write::Delete);
        }
        let mut merged = merge::three_way(live, earlier, &wanted);
        if self.policies.replaces(object) && merged != *live {
            merged = wanted;
            metadata::set(&mut merged, "resourceVersion", metadata::get(live, "resourceVersion").cloned());
        }
        merge::record(&mut merged, object);
        if let Some(labels) = merged.pointer_mut("/metadata/labels") {
            metadata::set_field(labels, RENDER_HASH_LABEL, None);
            metadata::set_field(labels, RETAINED_LABEL, label(object, RETAINED_LABEL).map(Value::from));
        }
        Ok(if merged == *live { Write::Nothing } else { Write::Update(merged) })
    }

    async fn record(&mut self, cluster: &str, all: &[Desired], source: Source) -> Result<(), RequestError> {
        let Some(trackers) = &mut self.trackers else { return Ok(()) };
        for desired in all {
            let object = &desired.object;
            let collection = self.policies.collection(object);
            let is_private = source == Source::Step && merge::is_secret(object);
            let mut entry = Tracked {
                raw: (!is_private && !self.policies.only_reads(object)).then(|| object.clone()),
                // KubeVela honours this too, should it come back.
                skip_gc: collection == Some(Collection::Never) || self.policies.retains(Some(object), object),
                ..desired.tracked(cluster)
            };
            // A policy may have the name of a component, whose health its objects must not decide.
            if source == Source::Policy {
                entry.component.clear();
            }
            let (own, other) = match collection {
                Some(Collection::OnDelete | Collection::Never) => (&mut trackers.root, &mut trackers.current),
                Some(Collection::OnUpdate) | None => (&mut trackers.current, &mut trackers.root),
            };
            other.retain(|known| known.identity() != entry.identity());
            own.put(entry);
        }
        trackers.save(self.context).await
    }

    /// Sends a write, and plans it again if the object was not as the cache had it.
    pub(super) async fn execute(
        &mut self,
        mut desired: Desired,
        mut write: Write,
        occasion: Occasion,
    ) -> Result<Arc<Value>, ObjectError> {
        let address = desired.address.clone();
        if self.trackers.is_some() {
            self.watch(&address).await;
        }
        for _ in 0..MAX_TRIES {
            if let (Write::Nothing, Some(live)) = (&write, &desired.live) {
                return Ok(live.clone());
            }
            let api = if address.cluster.is_local() {
                self.rights.api_for(&address.kind).await?
            } else {
                address.cluster.engine.api.clone()
            };
            match write.send(&api, &desired).await {
                Ok(Some(written)) => {
                    if address.cluster.is_local() && self.trackers.is_some() {
                        self.context.record_write(&address.kind, &written);
                    }
                    let key = self.settled_key(&desired);
                    self.settled.0.insert(key, desired.state_with(&written));
                    return Ok(without_managers(written));
                }
                Ok(None) => {
                    self.record_event(
                        EventType::Normal,
                        "Deleted",
                        &format!("deleted the {address}, to create it anew"),
                    )
                    .await
                }
                Err(error) if error.is_conflict() || (error.is_not_found() && desired.live.is_some()) => {}
                Err(error) => return Err(address.failed(error)),
            }
            desired.live = address.fetch().await?;
            write = self.plan_and_authorize(&desired, occasion).await?;
        }
        Err(ObjectError::Waiting(format!("the {address} keeps changing")))
    }
}
