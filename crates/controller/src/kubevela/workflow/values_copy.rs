//! The ConfigMap that `hand-back` makes for a workflow whose values are in a Secret. KubeVela's controller knows no such
//! Secret, and needs a ConfigMap of the same name even for a finished workflow.

use machinery::json::text;
use machinery::metadata::{self, annotation};
use oam::render::mark;
use oam::workflow::Progress;
use serde_json::Value;

use super::Stop;
use super::memory::{Changed, Data, VARIABLES, body_of, data_in, kind_of, write};
use crate::applier::Owner;
use crate::client::{Api, Kind, Propagation};

/// Says which state of the workflow the copy was made from.
const COPIED_FROM: &str = "oam.dev/copied-from";

pub struct ValuesCopy<'a> {
    pub api: &'a Api,
    pub owner: &'a Owner,
    pub progress: Progress,
}

impl ValuesCopy<'_> {
    fn secret_reference(&self) -> Option<&Value> {
        self.progress.context_backend.as_ref().filter(|backend| kind_of(backend) == Kind::SECRET)
    }

    async fn find(&self, kind: &Kind, name: &str) -> Result<Option<Value>, Stop> {
        self.api.find(kind, &self.owner.namespace, name).await.map_err(Stop::Unsaved)
    }

    /// Only an unfinished workflow gets its variables and the times of its suspensions. Returns whether anything was written.
    pub async fn store(&self) -> Result<bool, Stop> {
        let Some(reference) = self.secret_reference() else { return Ok(false) };
        let name = text(reference, "/name");
        let existing = self.find(&Kind::CONFIG_MAP, name).await?;
        if existing.as_ref().is_some_and(|other| !self.owner.owns(other)) {
            return Err(Stop::Error(format!(
                "the ConfigMap {name} is not the workflow's, and is in the way of its values"
            )));
        }
        let Progress { finished, start_time, .. } = &self.progress;
        let run = start_time.as_deref().filter(|_| !finished).unwrap_or("finished");
        let source = format!("{run} {}", text(reference, "/fieldPath"));
        // KubeVela's controller may have added values to an earlier copy.
        if existing.as_ref().is_some_and(|copy| annotation(copy, COPIED_FROM) == Some(&source)) {
            return Ok(false);
        }
        let mut data = Data::new();
        if !finished {
            let secret = self.find(&Kind::SECRET, name).await?.filter(|secret| self.owner.owns(secret));
            let secret = secret.ok_or_else(|| Stop::Error(Changed::Content(format!("Secret {name}")).to_string()))?;
            data = data_in(&secret, &Kind::SECRET);
            data.retain(|key, _| key == VARIABLES || key.ends_with("TimeStamp"));
        }
        let version = existing.as_ref().and_then(|copy| metadata::get(copy, "resourceVersion").cloned());
        let mut body = body_of(&Kind::CONFIG_MAP, self.owner, name, version, &data);
        mark(&mut body, "annotations", COPIED_FROM, &source);
        write(self.api, &Kind::CONFIG_MAP, &body).await.map_err(Stop::Unsaved)?;
        Ok(true)
    }

    /// Returns whether there was a copy.
    pub async fn remove(&self) -> Result<bool, Stop> {
        let Some(reference) = self.secret_reference() else { return Ok(false) };
        let found = self.find(&Kind::CONFIG_MAP, text(reference, "/name")).await?;
        let is_copy = |found: &Value| self.owner.owns(found) && annotation(found, COPIED_FROM).is_some();
        let Some(copy) = found.filter(is_copy) else { return Ok(false) };
        self.api.delete(&Kind::CONFIG_MAP, (&copy).into(), Propagation::Background).await.map_err(Stop::Unsaved)
    }
}
