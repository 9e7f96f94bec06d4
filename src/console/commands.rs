//! `/commands/NAMESPACE/KIND/NAME/COMMAND`, which looks at one application or service instance, or acts on it.

use std::sync::Arc;

use http::Method;
use machinery::names::dns_subdomain;
use machinery::status::ApiError;
use serde::Deserialize;
use serde_json::json;

use super::callers::Caller;
use super::limits::IfAbandoned;
use super::replies::{self, Response, from_cluster};
use super::requests::{self, Query, Request};
use super::{Console, plan};
use crate::operate::actions::{self, Outcome};
use crate::operate::{Kind, Subject};

const KINDS: [Kind; 3] = [Kind::Application, Kind::Configuration, Kind::Instance];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rollback {
    to: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Resume {
    /// With this, nothing is approved that has begun to wait since the user looked.
    resource_version: Option<String>,
    instance: Option<String>,
    #[serde(default)]
    retry: bool,
}

struct Command {
    name: String,
    kind: Kind,
    subject: Subject,
    client: kube::Client,
    query: Query,
}

fn not_found(message: impl std::fmt::Display) -> ApiError {
    replies::failure(Some(404), message)
}

impl Command {
    fn parse(path: &str, query: Query, client: kube::Client) -> Result<Self, ApiError> {
        let segments = <[String; 4]>::try_from(requests::segments(path)?);
        let [namespace, kind, subject, name] = segments.map_err(|_| ApiError::no_such_path())?;
        let kind = KINDS.into_iter().find(|known| known.singular() == kind).ok_or_else(ApiError::no_such_path)?;
        requests::namespace(&namespace)?;
        if let Some(rule) = dns_subdomain(&subject) {
            return Err(ApiError::bad_request(format_args!("the name {rule}")));
        }
        Ok(Command { name, kind, subject: Subject::new(client.clone(), namespace, subject), client, query })
    }

    async fn read(&self, console: &Console) -> Result<Response, ApiError> {
        let Command { kind, subject, .. } = self;
        match (self.name.as_str(), *kind) {
            ("status", Kind::Configuration) => replies::json(&subject.tree().await.map_err(from_cluster)?),
            ("status", Kind::Instance) => replies::json(&subject.instance_status().await.map_err(from_cluster)?),
            ("status", _) => replies::json(&subject.workflow_status(*kind).await.map_err(from_cluster)?),
            ("history", Kind::Configuration) => replies::json(&subject.history().await.map_err(from_cluster)?),
            ("history", Kind::Instance) => replies::json(&subject.instance_history().await.map_err(from_cluster)?),
            ("history", _) => replies::json(&subject.application_history().await.map_err(from_cluster)?),
            ("release", _) => {
                let number = self.query.get("number").and_then(|number| number.parse().ok());
                let number = number.ok_or_else(|| ApiError::bad_request("number must be that of a release"))?;
                let objects =
                    subject.released_manifests(*kind, number, !console.mode.is_shared()).await.map_err(from_cluster)?;
                let objects = objects.ok_or_else(|| not_found(format_args!("release {number} is not kept")))?;
                replies::json(&json!({"objects": objects}))
            }
            ("removal", _) => {
                let stored = subject.get_as(*kind).await.map_err(from_cluster)?;
                let settings = console.plan_settings(subject.namespace().to_owned(), &[]);
                let removal = crate::plan::removal(self.client.clone(), settings, &stored).await;
                replies::json(&removal.map_err(plan::failure)?)
            }
            ("entity", Kind::Instance) => {
                let entity = subject.entity().await.map_err(from_cluster)?;
                replies::json(&entity.ok_or_else(|| not_found("the instance has no service entity"))?)
            }
            ("operations", Kind::Instance) => {
                replies::json(&subject.operations(&console.platform_namespaces).await.map_err(from_cluster)?)
            }
            _ => Err(ApiError::no_such_path()),
        }
    }

    async fn write(&self, console: &Console, body: &[u8]) -> Result<Response, ApiError> {
        let Command { kind, subject, .. } = self;
        let is_dry_run = self.query.is_dry_run()?;
        let outcome = match (self.name.as_str(), *kind) {
            ("operations", Kind::Instance) => {
                let created = subject.start_operation(requests::decode(body)?, is_dry_run).await;
                let created = created.map_err(from_cluster)?;
                let unknown = || ApiError::bad_request("the instance has no operation of this kind");
                return replies::json(&created.ok_or_else(unknown)?);
            }
            _ if is_dry_run => return Err(ApiError::bad_request("this command has no dry run")),
            ("rollback", Kind::Instance) if console.mode.is_shared() => {
                let why = "an instance's earlier values are in a Secret, which a shared console does not read";
                return Err(replies::failure(Some(403), why));
            }
            ("rollback", _) => subject.roll_back(*kind, requests::decode::<Rollback>(body)?.to).await,
            ("suspend" | "resume", Kind::Instance) => {
                return Err(ApiError::bad_request("a ServiceInstance cannot be suspended"));
            }
            ("suspend", _) => subject.suspend_as(*kind).await,
            ("resume", _) => {
                let Resume { resource_version, instance, retry } = requests::decode(body)?;
                subject.as_seen_at(resource_version).resume_as(*kind, instance.as_deref(), retry).await
            }
            _ => return Err(ApiError::no_such_path()),
        };
        let Outcome { done, notes, warnings } = outcome.map_err(refusal)?;
        let message = format!("{} {}", subject.name(), done.join(", and "));
        let warnings = [warnings, notes].concat();
        replies::json(&json!({"message": message, "warnings": warnings}))
    }
}

/// Whatever the cluster has not refused is a conflict with the subject's present state.
fn refusal(error: actions::Error) -> ApiError {
    match error.request_error() {
        Some(cause) => from_cluster(cause.clone()),
        None => replies::failure(Some(409), error),
    }
}

impl Console {
    pub(super) async fn command(
        self: Arc<Self>,
        caller: Caller,
        request: Request,
        path: &str,
    ) -> Result<Response, ApiError> {
        let command = Command::parse(path, Query::of(&request), caller.client)?;
        let limit = if command.name == "removal" { &self.limits.plans } else { &self.limits.commands };
        let slot = limit.take(&caller.name)?;
        if request.method() == Method::GET {
            slot.run(IfAbandoned::Stop, async move || command.read(&self).await).await
        } else if request.method() == Method::POST {
            let body = requests::body(request).await?;
            slot.run(IfAbandoned::Finish, async move || command.write(&self, &body).await).await
        } else {
            Err(ApiError::method_not_allowed("a command takes GET or POST"))
        }
    }
}
