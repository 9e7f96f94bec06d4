//! Protects the reference to a workflow's values, which is in its status and has their digest. Whoever approves workflows
//! writes that status too, and must not choose the values that run with another's rights.

use apiserver::authorization::{Access, Authorizer, ObjectAccess};
use machinery::json::{kind_of, text};
use machinery::status::ApiError;
use machinery::user::User;
use oam::GROUP;
use oam::resolve::APPLICATION;
use serde_json::Value;

fn reference_in(object: &Value) -> Option<[&str; 3]> {
    let backend = match kind_of(object) {
        APPLICATION => object.pointer("/status/workflow/contextBackend"),
        "WorkflowRun" => object.pointer("/status/contextBackend"),
        _ => None,
    };
    backend.map(|backend| ["/kind", "/name", "/fieldPath"].map(|field| text(backend, field)))
}

/// Lets only a controller set the reference. A controller is whoever may write ResourceTrackers.
pub async fn authorize(authorizer: &Authorizer, user: &User, old: &Value, new: &Value) -> Result<(), ApiError> {
    if reference_in(new).is_none_or(|reference| Some(reference) == reference_in(old)) {
        return Ok(());
    }
    let trackers = ObjectAccess { verb: "update", group: GROUP, resource: "resourcetrackers", ..Default::default() };
    authorizer.authorize(user, &Access::Objects(trackers)).await
}
