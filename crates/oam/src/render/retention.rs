//! Which objects outlive their application: claims, and whatever is marked `oam.dev/retention: keep`.

use machinery::json::items;
use serde_json::Value;

use super::object::{Reference, label, mark};
use super::{Part, Renderer};
use crate::amount::Notation;
use crate::resolve::{Retention, Target};

/// The label that holds the decision. It is `true` on a retained object and `false` on one that was opted out.
pub const RETAINED_LABEL: &str = "runtime.oam.dev/retained";

/// Whether an object is a PersistentVolumeClaim.
pub fn is_claim(object: &Value) -> bool {
    let reference = Reference::to(object);
    reference.api_version == "v1" && reference.kind == "PersistentVolumeClaim"
}

/// Whether only one node at a time can mount a claim.
pub fn is_exclusive_claim(claim: &Value) -> bool {
    !items(claim, "/spec/accessModes").iter().any(|mode| mode == "ReadWriteMany" || mode == "ReadOnlyMany")
}

/// The JSON pointer to the size that a claim asks for.
pub const REQUESTED_STORAGE: &str = "/spec/resources/requests/storage";

/// Returns the storage that a claim asks for, in thousandths of a byte.
pub fn requested_storage(claim: &Value) -> Option<i128> {
    Some(Notation::Bytes.read(claim.pointer(REQUESTED_STORAGE)?)?.millis)
}

fn decision(object: &Value) -> Option<bool> {
    label(object, RETAINED_LABEL).map(|value| value != "false")
}

/// Whether a rendered or live object is labelled as retained.
pub fn is_retained(object: &Value) -> bool {
    decision(object) == Some(true)
}

/// Whether an object has to be retained, given how it is rendered and how it is in the cluster.
///
/// A mark that was set by hand on the live object wins over those that it inherits. An object that is retained
/// stays so until a mark says `delete`: losing a `keep`, as when its component is replaced, must not put data at risk.
pub fn must_retain(rendered: Option<&Value>, live: Option<&Value>) -> bool {
    let is_rendered_with_mark = rendered.and_then(Retention::marked_on).is_some();
    match live.and_then(Retention::marked_on) {
        Some(Retention::Keep) => true,
        Some(Retention::Delete) if !is_rendered_with_mark => false,
        _ => {
            let decided = rendered.and_then(decision).or(live.and_then(decision));
            decided.unwrap_or_else(|| live.is_some_and(is_claim))
        }
    }
}

impl Renderer<'_> {
    /// Labels the objects of a part by their own marks and those of their component, their definition and the
    /// configuration. These have different authors, so a `keep` on any of them wins over a `delete`.
    pub(super) fn label_retention(&self, part: &mut Part, of_component: Option<Retention>, target: &Target) {
        let of_definition = target.capability.as_ref().and_then(|capability| capability.retention);
        let inherited = of_component.max(of_definition).max(Retention::marked_on(self.configuration));
        for object in &mut part.objects {
            let by_default = is_claim(object).then_some(Retention::Keep);
            match Retention::marked_on(object).max(inherited).or(by_default) {
                Some(Retention::Keep) => mark(object, "labels", RETAINED_LABEL, "true"),
                Some(Retention::Delete) => mark(object, "labels", RETAINED_LABEL, "false"),
                None => {}
            }
        }
    }
}
