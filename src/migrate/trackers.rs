//! Adapts KubeVela's ResourceTrackers to Applications that a CRD gives a new UID, and the generation 1.
//!
//! KubeVela takes the tracker with its Application's generation for the current one, and deletes the objects of all others.

use std::collections::HashMap;

use machinery::metadata::{self, set_field};
use oam::render::label;
use oam::resolve::APPLICATION;
use oam::vela::{NAME_LABEL, NAMESPACE_LABEL};
use serde_json::Value;

use super::objects::Objects;
use super::{Result, text};

pub const KIND: &str = "ResourceTracker";
const GENERATION: &str = "/spec/applicationGeneration";
const SUFFIX_LENGTH: usize = 8;
const MAX_NAME_LENGTH: usize = 253;

/// The generation that each Application has in the server, by its namespace and name.
#[derive(Default)]
pub struct Generations(HashMap<[String; 2], i64>);

/// The name that a tracker gets if it has to give up its own. A reference to the tracker is enough to find it.
pub fn other_name(name: &str, uid: &str) -> String {
    let start: String = name.chars().take(MAX_NAME_LENGTH - SUFFIX_LENGTH - 1).collect();
    let suffix: String = uid.chars().filter(char::is_ascii_alphanumeric).take(SUFFIX_LENGTH).collect();
    format!("{}-{suffix}", start.trim_end_matches('.'))
}

impl Generations {
    pub fn of(objects: &Objects) -> Result<Self> {
        let mut generations = HashMap::new();
        let applications = objects.collections.iter().filter(|each| each.pair.resource.kind == APPLICATION);
        for application in applications.flat_map(|collection| collection.objects()) {
            let application = application?;
            let key = ["namespace", "name"].map(|field| metadata::text(&application, field).to_owned());
            generations.insert(key, metadata::get(&application, "generation").and_then(Value::as_i64).unwrap_or(1));
        }
        Ok(Generations(generations))
    }

    /// Changes the copy of the tracker that has this UID in the server.
    pub fn adapt(&self, tracker: &mut Value, uid: &str) {
        // KubeVela rejects a tracker whose label has another UID than its Application's, and accepts one without the label.
        if let Some(labels) = tracker.pointer_mut("/metadata/labels") {
            set_field(labels, "app.oam.dev/uid", None);
        }
        let key = [NAMESPACE_LABEL, NAME_LABEL].map(|key| label(tracker, key).unwrap_or_default().to_owned());
        let Some(latest) = self.0.get(&key).filter(|_| text(tracker, "/spec/type") == "versioned") else { return };
        // Earlier trackers get numbers below 1, which keeps their order.
        if let Some(field) = tracker.pointer_mut(GENERATION)
            && let Some(own) = field.as_i64()
        {
            *field = own.saturating_sub(*latest).saturating_add(1).into();
        }
        // KubeVela could not create the tracker of a coming generation if this one had its name.
        let [namespace, application] = key;
        let name = metadata::text(tracker, "name");
        let in_name = || name.strip_prefix(&format!("{application}-v"))?.strip_suffix(&format!("-{namespace}"));
        if in_name().and_then(|number| number.parse::<i64>().ok()).is_some_and(|number| number > 1) {
            let name = other_name(name, uid);
            metadata::set(tracker, "name", Some(name.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_current_tracker_stays_current_and_no_tracker_has_the_name_of_a_coming_one() {
        let generations = Generations(HashMap::from([(["team", "shop"].map(str::to_owned), 3)]));
        let adapted = |application: &str, name: &str, r#type: &str, generation: i64| {
            let metadata = json!({"name": name, "labels": {NAME_LABEL: application, NAMESPACE_LABEL: "team"}});
            let spec = json!({"type": r#type, "applicationGeneration": generation});
            let mut tracker = json!({"metadata": metadata, "spec": spec});
            generations.adapt(&mut tracker, "0123abcd-ef");
            format!("{} {}", metadata::text(&tracker, "name"), tracker["spec"]["applicationGeneration"])
        };
        assert_eq!(adapted("shop", "shop-v3-team", "versioned", 3), "shop-v3-team-0123abcd 1");
        assert_eq!(adapted("shop", "shop-v1-team", "versioned", 1), "shop-v1-team -1");
        assert_eq!(adapted("shop", "shop-spring-team", "versioned", 2), "shop-spring-team 0");
        assert_eq!(adapted("shop", "shop-team", "root", 0), "shop-team 0");
        assert_eq!(adapted("gone", "gone-v3-team", "versioned", 3), "gone-v3-team 3");
        assert_eq!(other_name(&"a".repeat(MAX_NAME_LENGTH), "0123abcd-ef").len(), MAX_NAME_LENGTH);
    }
}
