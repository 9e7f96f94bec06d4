//! The commands for KubeVela's Applications and WorkflowRuns. They work with either controller.

mod history;
mod revisions;
mod rollback;
mod status;
mod status_text;
mod steps;
mod suspension;
pub mod vouch;

use cluster::json_client::{MERGE_PATCH, Reply, Request, RequestError};
use http::Method;
use machinery::metadata;
use machinery::user::User;
use serde_json::Value;

use super::{Kind, Subject};

const CONCURRENT_REQUESTS: usize = 8;
/// A write that conflicts with the controller's writes to the status is tried this many times.
const MAX_TRIES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("it was changed by someone else meanwhile, and has been left as it is")]
    ChangedMeanwhile,
    #[error("there is no revision {wanted}; the revisions that are kept are {kept:?}")]
    NoSuchRevision { wanted: i64, kept: Vec<i64> },
    #[error("there is no earlier revision that succeeded and differs; choose one of {kept:?} with --to")]
    NoEarlierRevision { kept: Vec<i64> },
    #[error("revision {0} cannot be read")]
    UnreadableRevision(i64),
    #[error("its workflow has not started")]
    NotStarted,
    #[error("its workflow has ended, so there is nothing to suspend")]
    Ended,
    #[error("its workflow is not suspended; `status` shows what it is doing")]
    NotSuspended,
    #[error("no writer has been recorded; check that oam-apiserver serves this kind, and not a CRD")]
    WriterNotRecorded,
}

/// Returns the name of an object's recorded writer.
fn writer_of(object: &Value) -> Option<String> {
    Some(User::from_record(metadata::annotation(object, oam::WRITER_ANNOTATION)?)?.name)
}

impl Subject {
    /// Sends the merge patch that `patch_for` makes for the object, with the object's resourceVersion as its
    /// precondition. After a conflict it makes a new one, unless the spec is no longer that of `read`. `suffix` has the
    /// subresource and the query.
    async fn patch_as_read(
        &self,
        kind: Kind,
        suffix: &str,
        read: &Value,
        patch_for: impl Fn(&Value) -> Result<Value, Error>,
    ) -> Result<Reply, Error> {
        let path = self.path_as(kind) + suffix;
        let mut latest = read.clone();
        for _ in 0..MAX_TRIES {
            let mut patch = patch_for(&latest)?;
            metadata::set(&mut patch, "resourceVersion", metadata::get(&latest, "resourceVersion").cloned());
            let body = Some(&patch);
            let request =
                Request { method: Method::PATCH, path: &path, media_type: MERGE_PATCH, body, impersonated: None };
            match self.client.send(request).await {
                Err(error) if error.is_conflict() => {}
                reply => return Ok(reply?),
            }
            latest = self.get_as(kind).await?;
            if ["uid", "generation"].iter().any(|field| metadata::get(&latest, field) != metadata::get(read, field)) {
                break;
            }
        }
        Err(Error::ChangedMeanwhile)
    }
}
