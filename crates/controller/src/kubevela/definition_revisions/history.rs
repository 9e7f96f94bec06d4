//! Which revision a definition needs, and which of its old ones are past the limit.

use machinery::json::{items, text};
use machinery::metadata::{self, LAST_APPLIED, annotation, set_field};
use oam::render::{label, mark};
use oam::resolve::have_the_same_spec;
use serde_json::{Value, json};

use crate::client::Kind;

const REVISION_NAME: &str = "definitionrevision.oam.dev/name";

pub(super) struct History<'a> {
    pub kind: &'a Kind,
    pub definition: &'a Value,
    /// The revisions whose names begin like those of the definition's. A definition of another kind may have the same name.
    pub stored: &'a [Value],
}

#[derive(Debug)]
pub(super) enum Next<'a> {
    Keep(&'a Value),
    Create(Value),
    Blocked(String),
}

/// How a revision refers to a definition of one kind.
struct Layout {
    definition_type: &'static str,
    copy_field: &'static str,
    name_label: &'static str,
}

fn number_of(revision: &Value) -> i64 {
    revision.pointer("/spec/revision").and_then(Value::as_i64).unwrap_or(0)
}

impl<'a> History<'a> {
    fn layout(&self) -> Layout {
        let (definition_type, copy_field, name_label) = match self.kind.name() {
            "ComponentDefinition" => ("Component", "componentDefinition", "componentdefinition.oam.dev/name"),
            "TraitDefinition" => ("Trait", "traitDefinition", "trait.oam.dev/name"),
            "PolicyDefinition" => ("Policy", "policyDefinition", "policydefinition.oam.dev/name"),
            _ => ("WorkflowStep", "workflowStepDefinition", "workflowstepdefinition.oam.dev/name"),
        };
        Layout { definition_type, copy_field, name_label }
    }

    fn name(&self) -> &'a str {
        metadata::text(self.definition, "name")
    }

    /// Whether a revision belongs to a deleted definition of the same name, and so is about to be collected.
    fn is_left_over(&self, revision: &Value) -> bool {
        let uid = metadata::text(self.definition, "uid");
        let is_predecessor =
            |owner: &Value| owner["kind"] == self.kind.name() && owner["name"] == self.name() && owner["uid"] != uid;
        items(revision, "/metadata/ownerReferences").iter().any(is_predecessor)
    }

    fn is_own(&self, revision: &Value) -> bool {
        let Layout { definition_type, name_label, .. } = self.layout();
        text(revision, "/spec/definitionType") == definition_type
            && label(revision, name_label).is_none_or(|name| name == self.name())
            && !self.is_left_over(revision)
    }

    /// Returns the definition's revisions. One that lacks the label was made by a user, and is left to them.
    pub fn own(&self) -> impl Iterator<Item = &'a Value> {
        self.stored.iter().filter(move |it| self.is_own(it) && label(it, self.layout().name_label).is_some())
    }

    fn find(&self, name: &str) -> Option<&'a Value> {
        self.stored.iter().find(|revision| metadata::text(revision, "name") == name)
    }

    pub fn next(&self) -> Next<'a> {
        let newest = self.own().max_by_key(|revision| number_of(revision));
        let recorded = self.definition.pointer("/status/latestRevision/revision").and_then(Value::as_i64);
        let number = newest.map(number_of).max(recorded).unwrap_or(0).max(0).saturating_add(1);
        let versions =
            [text(self.definition, "/spec/version"), annotation(self.definition, REVISION_NAME).unwrap_or("")];
        if let Some(version) = versions.into_iter().find(|version| !version.is_empty()) {
            // A named revision stays as it is when the spec changes. The server has told the writer so.
            return match self.find(&format!("{}-v{version}", self.name())) {
                Some(named) if self.is_own(named) => Next::Keep(named),
                _ => self.create(version, number),
            };
        }
        // A hash depends on the release of KubeVela that has made it, so the specs are compared.
        let is_current = |revision: &&Value| {
            let copy = revision.get("spec").and_then(|spec| spec.get(self.layout().copy_field));
            self.is_own(revision) && copy.is_some_and(|copy| have_the_same_spec(copy, self.definition))
        };
        let latest = self.find(text(self.definition, "/status/latestRevision/name"));
        if let Some(current) = latest.into_iter().chain(newest).find(is_current) {
            return Next::Keep(current);
        }
        let is_free =
            |number: &i64| self.find(&format!("{}-v{number}", self.name())).is_none_or(|it| self.is_left_over(it));
        let number = (number..i64::MAX).find(is_free).unwrap_or(number);
        self.create(&number.to_string(), number)
    }

    fn create(&self, version: &str, number: i64) -> Next<'a> {
        let name = format!("{}-v{version}", self.name());
        if self.find(&name).is_some() {
            return Next::Blocked(format!("the DefinitionRevision {name} belongs to another definition"));
        }
        let Layout { definition_type, copy_field, name_label } = self.layout();
        let copy = self.copy();
        let hash = oam::vela::definition_hash(self.kind.name(), &copy);
        let owner = json!({
            "apiVersion": self.kind.api_version(),
            "kind": self.kind.name(),
            "name": self.name(),
            "uid": metadata::text(self.definition, "uid"),
        });
        let mut revision = json!({
            "apiVersion": Kind::DEFINITION_REVISION.api_version(),
            "kind": Kind::DEFINITION_REVISION.name(),
            "metadata": {"name": name, "namespace": metadata::text(self.definition, "namespace"), "ownerReferences": [owner]},
            "spec": {"revision": number, "revisionHash": hash, "definitionType": definition_type, copy_field: copy},
        });
        metadata::set(&mut revision, "labels", metadata::get(self.definition, "labels").cloned());
        mark(&mut revision, "labels", name_label, self.name());
        Next::Create(revision)
    }

    /// The annotations are copied, and with them the recorded writer, whose rights limit all who pin the revision.
    fn copy(&self) -> Value {
        let mut copy = json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name()});
        for field in ["name", "namespace", "labels", "annotations"] {
            metadata::set(&mut copy, field, metadata::get(self.definition, field).cloned());
        }
        if let Some(annotations) = copy.pointer_mut("/metadata/annotations") {
            set_field(annotations, LAST_APPLIED, None);
        }
        set_field(&mut copy, "spec", self.definition.get("spec").cloned());
        copy
    }

    /// Returns the revisions other than `latest` and the `limit` newest beside it.
    pub fn outdated(&self, latest: &Value, limit: usize) -> Vec<&'a Value> {
        let latest = metadata::text(latest, "name");
        let mut others = Vec::from_iter(self.own().filter(|revision| metadata::text(revision, "name") != latest));
        others.sort_by_key(|revision| number_of(revision));
        others.truncate(others.len().saturating_sub(limit));
        others
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definition(uid: &str, spec: Value) -> Value {
        let annotations = json!({oam::WRITER_ANNOTATION: "ann", LAST_APPLIED: "{}"});
        json!({"metadata": {"name": "web", "namespace": "team", "uid": uid, "annotations": annotations}, "spec": spec})
    }

    /// Says what a definition needs, and stores a new revision.
    fn reconcile(kind: &Kind, definition: &Value, stored: &mut Vec<Value>) -> String {
        match (History { kind, definition, stored }).next() {
            Next::Keep(revision) => format!("keep {}", metadata::text(revision, "name")),
            Next::Blocked(_) => "blocked".to_owned(),
            Next::Create(revision) => {
                let said = format!("create {} as {}", metadata::text(&revision, "name"), number_of(&revision));
                stored.push(revision);
                said
            }
        }
    }

    #[test]
    fn each_change_gets_a_number_or_its_version() {
        let mut stored = Vec::new();
        for (spec, expected) in [
            (json!({"stage": "a"}), "create web-v1 as 1"),
            (json!({"stage": "a", "podDisruptive": false}), "keep web-v1"),
            (json!({"stage": "b"}), "create web-v2 as 2"),
            (json!({"stage": "a"}), "create web-v3 as 3"),
            (json!({"stage": "a", "version": "1.2.0"}), "create web-v1.2.0 as 4"),
            (json!({"stage": "b", "version": "1.2.0"}), "keep web-v1.2.0"),
        ] {
            assert_eq!(reconcile(&Kind::TRAIT_DEFINITION, &definition("1", spec), &mut stored), expected);
        }
        let annotations = stored[0].pointer("/spec/traitDefinition/metadata/annotations");
        assert_eq!(annotations, Some(&json!({oam::WRITER_ANNOTATION: "ann"})));
    }

    #[test]
    fn the_revisions_of_others_are_not_taken() {
        let mut stored = Vec::new();
        let of = |uid| definition(uid, json!({}));
        assert_eq!(reconcile(&Kind::TRAIT_DEFINITION, &of("1"), &mut stored), "create web-v1 as 1");
        assert_eq!(reconcile(&Kind::COMPONENT_DEFINITION, &of("2"), &mut stored), "create web-v2 as 2");
        assert_eq!(reconcile(&Kind::TRAIT_DEFINITION, &of("3"), &mut stored), "blocked");
    }
}
