//! What an Application's built-in policies say about one of its objects.

use machinery::field::Step;
use machinery::json::{items, text};
use serde_json::Value;

use crate::field_path;
use crate::render::application::garbage_collection::selects;
use crate::render::{is_claim, must_retain};
use crate::resolve::Retention;

/// When an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    OnUpdate,
    OnDelete,
    Never,
}

/// Why an object is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Workflow,
    Repair,
}

#[derive(Clone, Copy)]
pub struct Policies<'a>(&'a [Value]);

impl<'a> Policies<'a> {
    pub fn of(application: &'a Value) -> Self {
        Policies(items(application, "/spec/policies"))
    }

    fn properties(self, policy_type: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |policy| policy["type"] == policy_type).filter_map(|policy| policy.get("properties"))
    }

    fn rules(self, policy_type: &'static str, object: &Value) -> impl Iterator<Item = &'a Value> {
        let rules = self.properties(policy_type).flat_map(|properties| items(properties, "/rules"));
        rules.filter(move |rule| selects(&rule["selector"], object))
    }

    /// Returns a setting of the `garbage-collect` policy.
    pub fn collector_setting(self, name: &str) -> &'a Value {
        self.properties("garbage-collect").find_map(|properties| properties.get(name)).unwrap_or(&Value::Null)
    }

    /// Returns `None` if no rule names the object.
    pub fn collection(self, object: &Value) -> Option<Collection> {
        self.rules("garbage-collect", object).next().map(|rule| match text(rule, "/strategy") {
            "never" => Collection::Never,
            "onAppDelete" => Collection::OnDelete,
            _ => Collection::OnUpdate,
        })
    }

    /// Whether an object is data that is never deleted. A rule overrides that only for a claim without a mark.
    pub fn retains(self, rendered: Option<&Value>, live: &Value) -> bool {
        let is_marked = rendered.into_iter().chain([live]).any(|it| Retention::marked_on(it) == Some(Retention::Keep));
        let is_named_claim = is_claim(live) && self.collection(rendered.unwrap_or(live)).is_some();
        must_retain(rendered, Some(live)) && (is_marked || !is_named_claim)
    }

    /// Whether the object is left without its labels, where it would be deleted.
    pub fn orphans(self, object: &Value) -> bool {
        self.rules("garbage-collect", object).find_map(|rule| rule.get("propagation")).is_some_and(|it| it == "orphan")
    }

    pub fn shares(self, object: &Value) -> bool {
        self.rules("shared-resource", object).next().is_some()
    }

    pub fn takes_over(self, object: &Value) -> bool {
        self.rules("take-over", object).next().is_some()
    }

    pub fn only_reads(self, object: &Value) -> bool {
        self.rules("read-only", object).next().is_some()
    }

    /// Whether the object is written whole, without what others have added.
    pub fn replaces(self, object: &Value) -> bool {
        self.rules("resource-update", object).next().is_some_and(|rule| text(rule, "/strategy/op") == "replace")
    }

    /// Whether a field differs for which the object has to be deleted and created again.
    pub fn needs_recreation(self, desired: &Value, earlier: Option<&Value>, live: &Value) -> bool {
        let fields =
            self.rules("resource-update", desired).take(1).flat_map(|rule| items(rule, "/strategy/recreateFields"));
        let recorded = super::merge::last_applied(live);
        paths(fields).iter().any(|path| {
            let [wanted, own] = [desired, live].map(|object| field_path::get(object, path).unwrap_or(&Value::Null));
            let is_changed =
                earlier.is_some_and(|earlier| field_path::get(earlier, path).unwrap_or(&Value::Null) != wanted);
            // What the cluster has added to a field, or has rewritten in it, is no change.
            if let Some(recorded) = &recorded {
                return wanted != own && field_path::get(recorded, path).unwrap_or(&Value::Null) != wanted;
            }
            wanted != own && (is_changed || !(wanted.is_null() || super::merge::covers(own, wanted)))
        })
    }

    /// Returns the fields that `apply-once` leaves as they are in the cluster. The empty path is the whole object.
    pub fn applied_once(self, object: &Value, occasion: Occasion) -> Vec<Vec<Step>> {
        let enabled = || self.properties("apply-once").filter(|properties| properties["enable"] == true);
        if occasion == Occasion::Repair && enabled().any(|properties| items(properties, "/rules").is_empty()) {
            return vec![Vec::new()];
        }
        let own = if occasion == Occasion::Repair { "onStateKeep" } else { "onUpdate" };
        let rules = enabled()
            .flat_map(|properties| items(properties, "/rules"))
            .filter(|rule| selects(&rule["selector"], object));
        let rules = rules.filter(|rule| ["", "always", own].contains(&text(rule, "/strategy/affect")));
        paths(rules.flat_map(|rule| items(rule, "/strategy/path")))
    }
}

fn paths<'a>(written: impl Iterator<Item = &'a Value>) -> Vec<Vec<Step>> {
    let parse = |path: &str| if path == "*" { Some(Vec::new()) } else { field_path::parse(path).ok() };
    written.filter_map(Value::as_str).filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;
    use crate::vela::merge;

    fn with_rule(policy: &str, strategy: &str) -> Value {
        let rule = format!("{{selector: {{resourceNames: [a]}}, strategy: {strategy}}}");
        yaml(&format!("{{spec: {{policies: [{{type: {policy}, properties: {{rules: [{rule}]}}}}]}}}}"))
    }

    #[test]
    fn a_value_that_the_cluster_has_rewritten_recreates_nothing() {
        let application = with_rule("resource-update", "{recreateFields: [spec]}");
        let with_cpu = |cpu: &str| yaml(&format!("{{kind: Pod, metadata: {{name: a}}, spec: {{cpu: '{cpu}'}}}}"));
        let mut live = with_cpu("500m");
        merge::record(&mut live, &with_cpu("0.5"));
        assert!(!Policies::of(&application).needs_recreation(&with_cpu("0.5"), None, &live));
        assert!(Policies::of(&application).needs_recreation(&with_cpu("1"), None, &live));
    }

    #[test]
    fn a_rule_collects_a_claim_but_nothing_that_is_marked() {
        let application = with_rule("garbage-collect", "onAppDelete");
        let retains = |kind: &str, annotations: &str| {
            let object =
                format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: a, annotations: {{{annotations}}}}}}}");
            Policies::of(&application).retains(None, &yaml(&object))
        };
        assert!(!retains("PersistentVolumeClaim", ""));
        assert!(retains("PersistentVolumeClaim", "oam.dev/retention: keep"));
        assert!(retains("Secret", "oam.dev/retention: keep"));
    }
}
