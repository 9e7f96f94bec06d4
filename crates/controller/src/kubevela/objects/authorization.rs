//! What the writers must be allowed before an object is read, recorded or written for them.

use machinery::json::text;
use oam::render::label;
use oam::vela::{NAMESPACE_LABEL, controller_of};
use serde_json::Value;

use super::dispatch::{Desired, Write};
use super::{Address, ObjectError, Objects};
use crate::client::Kind;
use crate::kubevela::rights::RightsError;

impl Objects<'_> {
    /// Whether the platform offers the object to every writer. Its kind is granted, and if it exists, an Application of
    /// this namespace has made it.
    pub(super) fn is_offered(&self, address: &Address, live: Option<&Value>) -> bool {
        let is_made_here = |live: &Value| {
            self.trackers.is_some()
                && controller_of(live).is_some()
                && label(live, NAMESPACE_LABEL) == Some(self.owner.namespace.as_str())
        };
        address.cluster.is_local()
            && self.rights.is_granted(&address.kind, &address.namespace)
            && live.is_none_or(is_made_here)
    }

    pub(super) async fn require(&self, verb: &str, address: &Address) -> Result<(), ObjectError> {
        if address.cluster.is_local() {
            return Ok(self.rights.require(verb, &address.kind, &address.namespace, &address.name).await?);
        }
        Ok(self.rights.require_cluster(&address.cluster.name).await?)
    }

    /// Fails unless the writers may know of an object. This comes first, since even a refusal can tell something of it.
    pub async fn require_visible(&self, address: &Address, live: Option<&Value>) -> Result<(), ObjectError> {
        if self.is_offered(address, live) { Ok(()) } else { self.require("get", address).await }
    }

    /// Fails unless the writers may have this write.
    pub(super) async fn authorize(&self, desired: &Desired, write: &Write) -> Result<(), ObjectError> {
        let Desired { address, object, live } = desired;
        if matches!(write, Write::Nothing) {
            return Ok(());
        } else if !address.cluster.is_local() {
            return Ok(self.rights.require_cluster(&address.cluster.name).await?);
        }
        // The cluster fills a Secret of this type with the token of any account.
        let is_token = text(object, "/type") == "kubernetes.io/service-account-token";
        if !is_token && self.is_offered(address, live.as_deref()) {
            let verb = match write {
                Write::Create(_) => "create",
                Write::Delete => "delete",
                Write::Update(_) | Write::Nothing => "patch",
            };
            self.rights.require_of_account(verb, &address.kind, &address.name).await?;
            let is_own = |kind: &Kind, name: &str| {
                let named = Address { kind: kind.clone(), name: name.to_owned(), ..address.clone() };
                self.cached(&named).is_some_and(|live| self.controls(&live))
            };
            // An object that is recreated keeps none of its references, and must not be deleted if that would be refused.
            let earlier = live.as_deref().filter(|_| !matches!(write, Write::Delete));
            return Ok(self.rights.require_pod_fields(object, earlier, is_own).await?);
        }
        for (writer, api) in self.rights.dry_runs(|| format!("write the {address}")).await? {
            match write.send(&api, desired).await {
                Err(error) if error.code() == Some(403) => {
                    let what = format!("write the {address}: {error}");
                    return Err(RightsError::Refused { writer: writer.name.clone(), what }.into());
                }
                // The cluster looks for the name only once it has admitted a create.
                Err(error) if error.is_conflict() && live.is_some() && matches!(write, Write::Create(_)) => {}
                Err(error) if error.is_conflict() => {
                    return Err(ObjectError::Waiting(format!("the {address} has just changed")));
                }
                tried => drop(tried.map_err(|error| address.failed(error))?),
            }
        }
        Ok(())
    }

    /// Fails unless the writers may have what follows from recording an existing object: all of it may be written by a
    /// repair, though a policy holds some back now, and it is deleted with the Application.
    pub(super) async fn authorize_record(&self, desired: &Desired, write: &Write) -> Result<(), ObjectError> {
        let Desired { address, object, live } = desired;
        let Some(live) = live.as_deref().filter(|_| self.trackers.is_some() && !self.policies.only_reads(object))
        else {
            return Ok(());
        };
        if !self.controls(live) && !self.is_offered(address, Some(live)) {
            self.require("delete", address).await?;
        }
        let is_held_back = !self.policies.applied_once(object, oam::vela::Occasion::Workflow).is_empty();
        if is_held_back || !self.controls(live) || matches!(write, Write::Delete) {
            self.authorize(desired, &Write::Create(object.clone())).await?;
        }
        Ok(())
    }
}
