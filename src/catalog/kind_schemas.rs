//! The schemas of the kinds that definitions point at.
//!
//! A CRD may be installed or changed at any time, so they are asked for again and again. That has
//! a task of its own: a slow cluster must not hold up the definitions that carry their own schemas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use machinery::json_schema::JsonSchema;
use machinery::kinds::{Kinds, KnownKinds, ServedKind};
use oam::resolve::{Capability, Declaration};
use packages::resource::own_kinds;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::GROUP;
use crate::cross_checks::ResolverInputs;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How old the cluster's index of OpenAPI documents may be.
const MAX_AGE: Duration = Duration::from_secs(1);
/// How long a build waits for the schema of a kind that is newly pointed at.
const FIRST_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
/// Kinds are looked up in batches, because one lookup fetches a limited number of OpenAPI documents.
const KINDS_PER_LOOKUP: usize = 8;

/// A resource as PLURAL.GROUP, and the version if one is named.
type Pointer = (String, Option<String>);
type Wanted = BTreeMap<Pointer, Arc<Capability>>;

fn pointer(capability: &Capability) -> Option<Pointer> {
    let resource = capability.resource.as_ref().filter(|_| matches!(capability.declaration, Declaration::Resource))?;
    // A schema made from one of the catalog's own would change with each publication, for ever.
    let is_ours = resource.split_once('.').is_some_and(|(_, group)| group == GROUP.name);
    (!is_ours).then(|| (resource.clone(), capability.resource_version.clone()))
}

type Served = BTreeMap<Pointer, Arc<ServedKind>>;

pub struct Found {
    served: Served,
    /// The kinds in `served`, together with OAM's own.
    pub kinds: KnownKinds,
}

impl Found {
    fn new(served: Served) -> Arc<Self> {
        let mut kinds = own_kinds();
        served.values().for_each(|kind| kinds.add(ServedKind::clone(kind)));
        Arc::new(Found { served, kinds })
    }

    /// Returns the schema of what a use of `capability` may set.
    pub fn schema(&self, capability: &Capability) -> Option<JsonSchema> {
        match capability.declaration {
            Declaration::Resource => self.served.get(&pointer(capability)?)?.schema.property("spec"),
            _ => capability.schema(&self.kinds),
        }
    }
}

pub struct KindSchemas {
    wanted: watch::Sender<Wanted>,
    found: watch::Receiver<Arc<Found>>,
}

impl KindSchemas {
    pub fn start(inputs: Arc<ResolverInputs>, stop: &CancellationToken) -> Self {
        let (wanted, questions) = watch::channel(Wanted::new());
        let (answers, found) = watch::channel(Found::new(Served::new()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(poll(inputs, questions, answers)));
        KindSchemas { wanted, found }
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Found>> {
        self.found.clone()
    }

    /// Returns the known schemas for these capabilities, and from now on polls the cluster for them only.
    pub async fn of(&mut self, capabilities: &[Arc<Capability>]) -> Arc<Found> {
        let wanted: Wanted = capabilities.iter().filter_map(|each| Some((pointer(each)?, each.clone()))).collect();
        if !self.wanted.borrow().keys().eq(wanted.keys()) {
            self.found.mark_unchanged();
            self.wanted.send_replace(wanted);
            let _ = timeout(FIRST_LOOKUP_TIMEOUT, self.changed()).await;
        }
        self.found.borrow_and_update().clone()
    }

    pub async fn changed(&mut self) {
        if self.found.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

async fn poll(inputs: Arc<ResolverInputs>, mut questions: watch::Receiver<Wanted>, answers: watch::Sender<Arc<Found>>) {
    loop {
        let is_idle = questions.borrow().is_empty();
        let is_awaited = tokio::select! {
            changed = questions.changed() => if changed.is_ok() { true } else { return },
            () = sleep(POLL_INTERVAL), if !is_idle => false,
        };
        let wanted: Vec<_> = questions.borrow().clone().into_iter().collect();
        let last = answers.borrow().served.clone();
        let mut next = Served::new();
        for some in wanted.chunks(KINDS_PER_LOOKUP) {
            let ask = |kinds: &dyn Kinds| {
                let found = some.iter().filter_map(|(pointer, capability)| match capability.served(kinds) {
                    Ok(served) => Some((pointer.clone(), served?)),
                    // If the cluster did not answer, the kind may still exist, so its last schema is kept.
                    Err(_) => Some((pointer.clone(), last.get(pointer)?.clone())),
                });
                found.collect::<Vec<_>>()
            };
            next.extend(inputs.kinds.with(MAX_AGE, ask).await);
        }
        let is_unchanged =
            next.keys().eq(last.keys()) && next.values().map(Arc::as_ptr).eq(last.values().map(Arc::as_ptr));
        if is_awaited || !is_unchanged {
            answers.send_replace(Found::new(next));
        }
    }
}
