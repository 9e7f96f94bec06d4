//! Where the passwords that a new release keeps come from. A release that was never applied has no say in them.

use machinery::metadata::{annotation, set_field};
use machinery::user::User;
use oam::render::Reference;
use packages::instance::{Phase, REGENERATE_ANNOTATION};
use serde_json::Value;

use super::Reconcile;
use super::inputs::InputError;
use crate::charts::generated::Earlier;
use crate::charts::manifest::is_secret;
use crate::client::{Kind, RequestError};
use crate::instance_releases::Rendering;

/// The objects as they were, and the last release that was applied.
pub struct Past {
    pub objects: Earlier,
    pub applied: Option<Rendering>,
}

/// Adds an object, or else those keys of a Secret that the one from a better source lacks.
fn add(earlier: &mut Earlier, object: &Value) {
    let known = earlier.entry(Reference::to(object).identity()).or_insert_with(|| object.clone());
    if let Some(Value::Object(keys)) = object.get("data").filter(|_| is_secret(object)) {
        let mut data = keys.clone();
        data.extend(known.get("data").and_then(Value::as_object).cloned().unwrap_or_default());
        set_field(known, "data", Some(data.into()));
    }
}

impl Reconcile<'_> {
    /// Finds the earlier form of each new object. The best source is the release that is being returned to, then the
    /// cluster, and then the last release that was applied. A Secret that an earlier instance of this name has left
    /// behind counts too, since the data that it opens was left as well.
    pub(super) async fn past(&self, new: &[Value], writers: &[User]) -> Result<Past, InputError> {
        let applied = match self.status.applied_release() {
            Some(release) => self.fetch_release(release).await?.and_then(|packed| packed.unpack()),
            None => None,
        };
        let returned_to = self.ready_release_of_this_spec().await?;
        let mut objects = Earlier::new();
        returned_to.iter().flat_map(|release| &release.objects).for_each(|object| add(&mut objects, object));
        let mut unapplied_hooks = Vec::new();
        for object in new {
            let reference = Reference::to(object);
            let live = match is_secret(object) {
                true => self.context.fetch(&Kind::SECRET, self.namespace(), &reference.name).await?,
                false => self.applier.cached(&reference),
            };
            match live.filter(|live| self.owner.owns_or_retains(live)) {
                Some(live) if self.is_of_unapplied_release(&live) => unapplied_hooks.push(live),
                Some(live) => add(&mut objects, &live),
                None => {}
            }
        }
        applied.iter().flat_map(|release| &release.objects).for_each(|object| add(&mut objects, object));
        unapplied_hooks.iter().for_each(|hook| add(&mut objects, hook));

        // A kept password is put wherever the chart has the new one, and that may be a field that the status shows.
        let secrets = new.iter().filter(|object| is_secret(object)).map(Reference::to);
        let known: Vec<String> =
            secrets.filter(|secret| objects.contains_key(&secret.identity())).map(|secret| secret.name).collect();
        self.require_secrets(&known, writers).await?;
        // An instance that is created again from its manifest must keep the passwords of the data that it finds.
        if applied.as_ref().is_some_and(|applied| applied.regenerate.as_deref() != self.regenerate()) {
            renew(&mut objects, new, self.regenerate().unwrap_or_default());
        }
        Ok(Past { objects, applied })
    }

    pub(super) fn regenerate(&self) -> Option<&str> {
        annotation(&self.instance, REGENERATE_ANNOTATION)
    }

    async fn ready_release_of_this_spec(&self) -> Result<Option<Rendering>, RequestError> {
        for release in self.status.releases().iter().rev().filter(|release| release.phase >= Phase::Applying) {
            let rendering = self.fetch_release(release).await?.and_then(|packed| packed.unpack());
            // The passwords from before a regeneration must not come back.
            let Some(rendering) = rendering.filter(|each| each.regenerate.as_deref() == self.regenerate()) else {
                break;
            };
            if release.phase == Phase::Ready && Some(&rendering.spec) == self.instance.get("spec") {
                return Ok(Some(rendering));
            }
        }
        Ok(None)
    }
}

/// Makes the new values of some keys, listed as SECRET/KEY, count as the earlier ones.
fn renew(earlier: &mut Earlier, new: &[Value], list: &str) {
    for (name, key) in list.split(',').filter_map(|entry| entry.trim().split_once('/')) {
        let secret = Kind::SECRET.reference(name);
        let value =
            new.iter().find(|object| Reference::to(object) == secret).and_then(|object| object.get("data")?.get(key));
        if let Some(data) = earlier.get_mut(&secret.identity()).and_then(|object| object.get_mut("data")) {
            set_field(data, key, value.cloned());
        }
    }
}
