//! The [`Client`] that talks to a real cluster.

use std::time::Duration;

use async_trait::async_trait;
use cluster::Tolerant;
use cluster::json_client::{self, APPLY_PATCH, JSON, JsonClient, MERGE_PATCH, METADATA_LIST, escaped};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kube::core::GroupVersionKind;
use kube::runtime::watcher::{self, Event};
use machinery::kinds::split_api_version;
use machinery::metadata;
use serde_json::Value;

use super::{Client, Kind, Request, RequestError, Target, Verb, WatchEvent, WatchedObject};

/// An admission webhook may take almost as long as this timeout.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);
const MAX_LISTED: usize = 500;
const MAX_WATCH_RETRY_DELAY: Duration = Duration::from_secs(15);

pub struct HttpClient(JsonClient);

impl HttpClient {
    pub fn new(client: kube::Client) -> Self {
        HttpClient::with_timeout(client, REQUEST_TIMEOUT)
    }

    pub fn with_timeout(client: kube::Client, timeout: Duration) -> Self {
        HttpClient(JsonClient::new(client, timeout))
    }
}

fn path_and_query(Request { kind, namespace, verb, options }: &Request<'_>) -> String {
    let collection = json_client::collection_path(kind.api_version(), namespace, kind.plural());
    let object = |name: &str| format!("{collection}/{}", escaped(name));
    let mut query = Vec::new();
    let path = match *verb {
        Verb::Get { name } | Verb::Delete { name, .. } => return object(name),
        Verb::FindLabelled { label } => return format!("{collection}?labelSelector={}&limit=1", escaped(label)),
        Verb::List { labels, fields } => {
            let [labels, fields] = [labels, fields].map(escaped);
            return format!("{collection}?labelSelector={labels}&fieldSelector={fields}&limit={MAX_LISTED}");
        }
        Verb::ListPage { labels, token } => {
            let [labels, token] = [labels, token].map(escaped);
            return format!("{collection}?labelSelector={labels}&continue={token}&limit={MAX_LISTED}");
        }
        Verb::Create(_) => collection.clone(),
        Verb::Replace(body) => object(metadata::text(body, "name")),
        Verb::Apply(body) => {
            query.push("force=true".to_owned());
            object(metadata::text(body, "name"))
        }
        Verb::Merge { name, target: Target::Object, .. } => object(name),
        Verb::Merge { name, target: Target::Status, .. } => object(name) + "/status",
    };
    if let Some(manager) = options.field_manager {
        query.push(format!("fieldManager={manager}"));
    }
    if options.is_dry_run {
        query.push("dryRun=All".to_owned());
    }
    format!("{path}?{}", query.join("&"))
}

fn decode(object: &Tolerant<DynamicObject>) -> WatchedObject {
    WatchedObject {
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
        content: object.to_json(),
    }
}

#[async_trait]
impl Client for HttpClient {
    async fn send(&self, request: Request<'_>) -> Result<Value, RequestError> {
        let (media_type, body) = match request.verb {
            Verb::Get { .. } | Verb::List { .. } | Verb::ListPage { .. } => (JSON, None),
            Verb::FindLabelled { .. } => (METADATA_LIST, None),
            Verb::Create(body) | Verb::Replace(body) | Verb::Delete { options: body, .. } => (JSON, Some(body)),
            Verb::Apply(body) => (APPLY_PATCH, Some(body)),
            Verb::Merge { patch, .. } => (MERGE_PATCH, Some(patch)),
        };
        let path = &path_and_query(&request);
        let impersonated = request.options.impersonated.as_ref();
        let request = json_client::Request { method: request.verb.method(), path, media_type, body, impersonated };
        self.0.send(request).await?.json()
    }

    fn watch(&self, kind: &Kind, label: Option<&str>) -> BoxStream<'static, WatchEvent> {
        let (group, version) = split_api_version(kind.api_version());
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind.name()), kind.plural());
        let api = kube::Api::<Tolerant<DynamicObject>>::all_with(self.0.kube_client(), &resource);
        let config = watcher::Config { label_selector: label.map(str::to_owned), ..watcher::Config::default() };
        let events = cluster::list_and_watch(api, config, MAX_WATCH_RETRY_DELAY).map_ok(|event| match event {
            Event::Init => Event::Init,
            Event::InitApply(object) => Event::InitApply(decode(&object)),
            Event::InitDone => Event::InitDone,
            Event::Apply(object) => Event::Apply(decode(&object)),
            Event::Delete(object) => Event::Delete(decode(&object)),
        });
        events.boxed()
    }
}
