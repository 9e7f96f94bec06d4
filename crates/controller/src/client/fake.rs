//! A cluster in memory, with resource versions, preconditions, dry runs and watches.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use cluster::json_client::Cause;
use futures::stream::{self, BoxStream, StreamExt};
use kube::runtime::watcher::Event;
use machinery::{metadata, patch};
use oam::render::label;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Client, Kind, Request, RequestError, Verb, WatchEvent, WatchedObject};

pub enum Fault {
    Refuse(RequestError),
    Hang,
}

type FaultRule = Box<dyn FnMut(&Request<'_>) -> Option<Fault> + Send>;
type ObjectKey = (Kind, String, String);

#[derive(Default)]
pub struct FakeCluster {
    state: Mutex<State>,
    fault_rule: Mutex<Option<FaultRule>>,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<ObjectKey, Value>,
    resource_version: u64,
    watches: Vec<Watch>,
    are_watches_frozen: bool,
    requests: Vec<String>,
}

struct Watch {
    kind: Kind,
    label: Option<String>,
    events: mpsc::UnboundedSender<WatchEvent>,
}

pub fn refusal(code: u16) -> RequestError {
    RequestError::Refused { code, message: format!("refused with {code}"), causes: Vec::new() }
}

fn immutable() -> RequestError {
    let cause = Cause { field: "spec.template".to_owned(), message: "field is immutable".to_owned() };
    RequestError::Refused { code: 422, message: "the Job is invalid".to_owned(), causes: vec![cause] }
}

fn watched(object: &Value) -> WatchedObject {
    let mut content = object.clone();
    metadata::set(&mut content, "managedFields", None);
    WatchedObject {
        namespace: metadata::text(object, "namespace").to_owned(),
        name: metadata::text(object, "name").to_owned(),
        content: Some(content),
    }
}

fn meets(object: &Value, preconditions: &Value) -> bool {
    let holds = |field: &&str| preconditions.get(field).is_none_or(|wanted| *wanted == object["metadata"][field]);
    ["uid", "resourceVersion"].iter().all(holds)
}

impl Watch {
    fn covers(&self, kind: &Kind, object: &Value) -> bool {
        self.kind == *kind && self.label.as_ref().is_none_or(|key| label(object, key).is_some())
    }

    fn send_list(&self, objects: &BTreeMap<ObjectKey, Value>) {
        let covered = objects.iter().filter(|((kind, ..), object)| self.covers(kind, object));
        let listed = covered.map(|(_, object)| Event::InitApply(watched(object)));
        for event in [Event::Init].into_iter().chain(listed).chain([Event::InitDone]) {
            let _ = self.events.send(Ok(event));
        }
    }
}

impl State {
    fn notify(&self, kind: &Kind, object: &Value, event: fn(WatchedObject) -> Event<WatchedObject>) {
        for watch in self.watches.iter().filter(|watch| !self.are_watches_frozen && watch.covers(kind, object)) {
            let _ = watch.events.send(Ok(event(watched(object))));
        }
    }

    fn store(&mut self, key: ObjectKey, mut object: Value) -> Value {
        let old = self.objects.get(&key);
        if old == Some(&object) {
            return object;
        }
        self.resource_version += 1;
        let uid = old.map_or(json!(format!("uid-{}", self.resource_version)), |old| old["metadata"]["uid"].clone());
        metadata::set(&mut object, "uid", Some(uid));
        metadata::set(&mut object, "resourceVersion", Some(self.resource_version.to_string().into()));
        if old.is_none_or(|old| old["spec"] != object["spec"]) {
            metadata::bump_generation(&mut object);
        }
        self.notify(&key.0, &object, Event::Apply);
        self.objects.insert(key, object.clone());
        object
    }

    fn remove(&mut self, key: &ObjectKey) {
        if let Some(object) = self.objects.remove(key) {
            self.notify(&key.0, &object, Event::Delete);
        }
    }

    fn answer(&mut self, request: &Request<'_>) -> Result<Value, RequestError> {
        let key = (request.kind.clone(), request.namespace.to_owned(), name_in(request.verb).to_owned());
        let written = match (request.verb, self.objects.get(&key).cloned()) {
            (Verb::FindLabelled { label: wanted }, _) => {
                let found = self.objects.iter().find(|((kind, namespace, _), object)| {
                    kind == request.kind
                        && ["", namespace].contains(&request.namespace)
                        && label(object, wanted).is_some()
                });
                return Ok(json!({"items": Vec::from_iter(found.map(|(_, object)| object))}));
            }
            (Verb::List { labels, .. }, _) => {
                let is_selected = |object: &Value| {
                    let mut terms = labels.split(',').filter_map(|term| term.split_once('='));
                    terms.all(|(key, value)| label(object, key) == Some(value))
                };
                let found = self.objects.iter().filter(|((kind, namespace, _), object)| {
                    kind == request.kind && namespace == request.namespace && is_selected(object)
                });
                return Ok(json!({"items": Vec::from_iter(found.map(|(_, object)| object))}));
            }
            (Verb::Create(body), None) => body.clone(),
            (Verb::Apply(body), None) if metadata::get(body, "uid").is_none() => body.clone(),
            (Verb::Create(_), Some(_)) | (Verb::Apply(_), None) => return Err(refusal(409)),
            (_, None) => return Err(refusal(404)),
            (Verb::Get { .. }, Some(object)) => return Ok(object),
            (Verb::Delete { options, .. }, Some(object)) if meets(&object, &options["preconditions"]) => {
                if !request.options.is_dry_run {
                    self.remove(&key);
                }
                return Ok(object);
            }
            (Verb::Replace(body), Some(object)) if meets(&object, &body["metadata"]) => body.clone(),
            (Verb::Apply(body) | Verb::Merge { patch: body, .. }, Some(object))
                if meets(&object, &body["metadata"]) =>
            {
                let mut merged = object.clone();
                patch::merge(&mut merged, body);
                if *request.kind == Kind::JOB && merged["spec"] != object["spec"] {
                    return Err(immutable());
                }
                merged
            }
            (_, Some(_)) => return Err(refusal(409)),
        };
        Ok(if request.options.is_dry_run { written } else { self.store(key, written) })
    }
}

fn name_in(verb: Verb<'_>) -> &str {
    match verb {
        Verb::Get { name } | Verb::Merge { name, .. } | Verb::Delete { name, .. } => name,
        Verb::Create(body) | Verb::Replace(body) | Verb::Apply(body) => metadata::text(body, "name"),
        Verb::FindLabelled { .. } | Verb::List { .. } | Verb::ListPage { .. } => "",
    }
}

impl FakeCluster {
    /// All of the helpers below work in this namespace.
    pub const NAMESPACE: &str = "ns";

    pub fn new() -> Arc<Self> {
        // An apply with the resource version 1 must conflict with every object.
        let state = State { resource_version: 1, ..State::default() };
        Arc::new(FakeCluster { state: Mutex::new(state), fault_rule: Mutex::default() })
    }

    fn key(kind: &Kind, name: &str) -> ObjectKey {
        (kind.clone(), Self::NAMESPACE.to_owned(), name.to_owned())
    }

    /// Creates an object or merges `changes` into it, as another client would.
    pub fn put(&self, kind: &Kind, name: &str, changes: Value) -> Value {
        let metadata = json!({"namespace": Self::NAMESPACE, "name": name});
        let empty = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata});
        let mut object = self.get(kind, name).unwrap_or(empty);
        patch::merge(&mut object, &changes);
        let key = (kind.clone(), metadata::text(&object, "namespace").to_owned(), name.to_owned());
        self.state.lock().store(key, object)
    }

    pub fn get(&self, kind: &Kind, name: &str) -> Option<Value> {
        self.state.lock().objects.get(&Self::key(kind, name)).cloned()
    }

    pub fn all(&self, kind: &Kind) -> Vec<Value> {
        let state = self.state.lock();
        state.objects.iter().filter(|((each, ..), _)| each == kind).map(|(_, object)| object.clone()).collect()
    }

    pub fn remove(&self, kind: &Kind, name: &str) {
        self.state.lock().remove(&Self::key(kind, name));
    }

    /// Lets `rule` decide which of the later requests fail.
    pub fn inject(&self, rule: impl FnMut(&Request<'_>) -> Option<Fault> + Send + 'static) {
        *self.fault_rule.lock() = Some(Box::new(rule));
    }

    /// Keeps all changes from the watches until [`Self::relist`].
    pub fn freeze_watches(&self) {
        self.state.lock().are_watches_frozen = true;
    }

    pub fn relist(&self) {
        let mut state = self.state.lock();
        state.are_watches_frozen = false;
        for watch in &state.watches {
            watch.send_list(&state.objects);
        }
    }

    pub fn is_watched(&self, kind: &Kind) -> bool {
        self.state.lock().watches.iter().any(|watch| watch.kind == *kind && !watch.events.is_closed())
    }

    /// Returns the requests since the last call, except those for Events. Each is like `PATCH jobs/a dry-run as bob`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().requests)
    }
}

#[async_trait]
impl Client for FakeCluster {
    async fn send(&self, request: Request<'_>) -> Result<Value, RequestError> {
        if *request.kind != Kind::EVENT {
            let mut line = format!("{} {}/{}", request.verb.method(), request.kind.plural(), name_in(request.verb));
            if request.options.is_dry_run {
                line += " dry-run";
            }
            if let Some(user) = &request.options.impersonated {
                line += &format!(" as {}", user.name);
            }
            self.state.lock().requests.push(line);
        }
        // Other tasks run while a real request is under way.
        tokio::task::yield_now().await;
        let fault = self.fault_rule.lock().as_mut().and_then(|rule| rule(&request));
        match fault {
            Some(Fault::Refuse(error)) => Err(error),
            Some(Fault::Hang) => std::future::pending().await,
            None => self.state.lock().answer(&request),
        }
    }

    fn watch(&self, kind: &Kind, label: Option<&str>) -> BoxStream<'static, WatchEvent> {
        let (events, mut received) = mpsc::unbounded_channel();
        let watch = Watch { kind: kind.clone(), label: label.map(str::to_owned), events };
        let mut state = self.state.lock();
        watch.send_list(&state.objects);
        state.watches.push(watch);
        stream::poll_fn(move |context| received.poll_recv(context)).boxed()
    }
}
