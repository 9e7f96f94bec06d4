use schemars::JsonSchema;
use serde_json::json;

use super::*;
use crate::patch::Patch;
use crate::schema::declare::AnyObject;

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Thing {
    spec: Option<Spec>,
    status: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Spec {
    a: Option<i32>,
    b: Option<i32>,
    list: Option<Vec<i32>>,
    free: Option<AnyObject>,
}

/// One object, written by many managers a second apart.
struct TestObject {
    schema: Schema,
    object: Option<Value>,
    seconds: i64,
    subresource: &'static str,
}

impl TestObject {
    fn new() -> Self {
        TestObject { schema: Schema::of_kind::<Thing>().unwrap(), object: None, seconds: 0, subresource: "" }
    }

    fn writer<'a>(&'a self, manager: &'a str) -> Writer<'a> {
        let now = Timestamp::from_second(self.seconds).unwrap();
        Writer {
            schema: &self.schema,
            manager,
            api_version: "g/v1",
            subresource: self.subresource,
            has_status: true,
            now,
        }
    }

    fn try_apply(&mut self, manager: &str, config: Value, force: bool) -> Result<(), ApiError> {
        self.seconds += 1;
        let live = self.object.as_ref().map(|object| (object, object));
        self.object = Some(self.writer(manager).apply(&ApplyInput { config: (&config, &config), live, force })?);
        Ok(())
    }

    fn apply(&mut self, manager: &str, config: Value) {
        self.try_apply(manager, config, false).unwrap();
    }

    fn patch(&mut self, manager: &str, patch: Value) {
        self.seconds += 1;
        let mut new = self.object.clone().unwrap_or_default();
        new = Patch::merge(patch.to_string().as_bytes()).unwrap().apply(new).unwrap().value;
        let entries = self.writer(manager).update(self.object.as_ref(), &new);
        metadata::set(&mut new, MANAGED_FIELDS, entries);
        self.object = Some(new);
    }

    fn at(&self, pointer: &str) -> Value {
        self.object.as_ref().unwrap().pointer(pointer).cloned().unwrap_or_default()
    }

    /// Returns a line `manager: path path` for each entry of `managedFields`, in order.
    fn owners(&self) -> Vec<String> {
        let describe = |entry: &Value| {
            let paths = FieldSet::from_fields_v1(&entry["fieldsV1"]).unwrap().paths(usize::MAX);
            format!("{}: {}", entry["manager"].as_str().unwrap(), paths.join(" "))
        };
        self.at("/metadata/managedFields").as_array().into_iter().flatten().map(describe).collect()
    }
}

#[test]
fn an_entry_is_written_as_kubernetes_writes_it() {
    let mut live = TestObject::new();
    let metadata = json!({"name": "n", "finalizers": ["f"], "ownerReferences": [{"uid": "1", "name": "o"}]});
    live.patch("m", json!({"kind": "Thing", "metadata": metadata, "spec": {"list": [1], "free": {"x": {"y": [1]}}}}));
    let fields = json!({
        "f:metadata": {"f:finalizers": {".": {}, "v:\"f\"": {}}, "f:ownerReferences": {".": {}, "k:{\"uid\":\"1\"}": {}}},
        "f:spec": {".": {}, "f:list": {}, "f:free": {".": {}, "f:x": {".": {}, "f:y": {}}}},
    });
    let entry = json!({"manager": "m", "operation": "Update", "apiVersion": "g/v1", "time": "1970-01-01T00:00:01Z",
        "fieldsType": "FieldsV1", "fieldsV1": fields});
    assert_eq!(live.at("/metadata/managedFields"), json!([entry]));
}

#[test]
fn a_different_value_conflicts_unless_forced_and_an_equal_one_is_shared() {
    let mut live = TestObject::new();
    live.apply("one", json!({"spec": {"a": 1, "b": 1}}));
    let error = live.try_apply("two", json!({"spec": {"a": 2, "b": 1}}), false).unwrap_err();
    assert_eq!(error.message, r#"Apply failed with 1 conflict: conflict with "one": .spec.a"#);
    live.try_apply("two", json!({"spec": {"a": 2, "b": 1}}), true).unwrap();
    assert_eq!(live.owners(), ["one: .spec.b", "two: .spec.a .spec.b"]);
    live.patch("three", json!({"spec": {"b": 3}}));
    assert_eq!(live.owners(), ["two: .spec.a", "three: .spec.b"]);
}

#[test]
fn a_field_is_removed_only_when_its_last_owner_drops_it() {
    let mut live = TestObject::new();
    live.apply("one", json!({"spec": {"a": 1, "b": 1, "free": {"x": {"y": 1, "z": 1}}}}));
    live.apply("two", json!({"spec": {"b": 1, "free": {"x": {"y": 1}}}}));
    live.apply("one", json!({}));
    assert_eq!(live.at("/spec"), json!({"b": 1, "free": {"x": {"y": 1}}}));
    live.apply("two", json!({"spec": {"a": 2}}));
    assert_eq!(live.at("/spec"), json!({"a": 2}));
}

#[test]
fn sets_merge_in_the_applied_order() {
    let mut live = TestObject::new();
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    live.patch("other", finalizers(&["x", "a", "y", "b", "z"]));
    live.apply("one", finalizers(&["new", "a", "b"]));
    assert_eq!(live.at("/metadata/finalizers"), json!(["x", "new", "a", "y", "b", "z"]));
    live.apply("one", finalizers(&["b", "a"]));
    assert_eq!(live.at("/metadata/finalizers"), json!(["x", "y", "b", "z", "a"]));
}

#[test]
fn the_status_and_the_rest_are_owned_apart() {
    let mut live = TestObject::new();
    let both = json!({"spec": {"a": 1}, "status": {"s": 1}});
    live.apply("main", both.clone());
    live.subresource = "status";
    live.apply("status", both);
    assert_eq!(live.owners(), ["status: .status.s", "main: .spec.a"]);
}

#[test]
fn cleared_entries_stay_cleared_until_an_apply() {
    let mut live = TestObject::new();
    live.patch("m", json!({"spec": {"a": 1}}));
    live.patch("m", json!({"metadata": {"managedFields": [{}]}}));
    live.patch("m", json!({"spec": {"a": 2}}));
    assert!(live.owners().is_empty());
    live.apply("one", json!({"spec": {"b": 1}}));
    assert_eq!(live.owners(), ["one: .spec.b", "before-first-apply: .spec .spec.a"]);
}

#[test]
fn the_oldest_updaters_are_merged() {
    let mut live = TestObject::new();
    for index in 0..12 {
        live.patch(&format!("m{index}"), json!({"spec": {"free": {format!("k{index}"): 1}}}));
    }
    let owners = live.owners();
    assert_eq!(owners.len(), 10);
    assert_eq!(owners[0], "ancient-changes: .spec .spec.free .spec.free.k0 .spec.free.k1 .spec.free.k2");
}

#[test]
fn kubectl_takes_over_what_client_side_apply_last_set() {
    const KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let config = |a: i32, b: i32| json!({"apiVersion": "g/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"a": a, "b": b}});
    let mut live = TestObject::new();
    live.patch("kubectl-client-side-apply", config(1, 1));
    live.patch("kubectl-client-side-apply", json!({"metadata": {"annotations": {KEY: config(1, 1).to_string()}}}));
    live.patch("autoscaler", json!({"spec": {"b": 5}}));
    assert!(live.try_apply("other", config(2, 5), false).is_err());
    assert!(live.try_apply("kubectl", config(2, 1), false).unwrap_err().message.ends_with("using g/v1: .spec.b"));
    live.apply("kubectl", config(2, 5));
    assert_eq!(live.at("/metadata/annotations")[KEY], format!("{}\n", config(2, 5)));
}

#[test]
fn new_times_alone_are_no_change() {
    let mut live = TestObject::new();
    live.apply("one", json!({"spec": {"a": 1}}));
    live.apply("two", json!({"spec": {"b": 1}}));
    let old = live.object.clone().unwrap();
    live.apply("one", json!({"spec": {"a": 2}}));
    let mut changed = live.object.clone().unwrap();
    undo_if_only_times_differ(&mut changed, &old);
    assert_eq!(Some(changed), live.object);
    live.apply("one", json!({"spec": {"a": 1}}));
    let mut restored = live.object.unwrap();
    undo_if_only_times_differ(&mut restored, &old);
    assert_eq!(restored, old);
}

#[test]
fn a_configuration_must_fit_the_schema() {
    let config =
        json!({"metadata": {"finalizers": ["a", "a"]}, "spec": {"a": "1", "b": null, "c": 1, "free": {"c": 1}}});
    assert_eq!(
        type_errors(&TestObject::new().schema, &config),
        [
            r#".metadata.finalizers: duplicate entries for key [="a"]"#,
            r#".spec.a: expected numeric (int or float), got "1""#,
            ".spec.c: field not declared in schema",
        ]
    );
}

#[test]
fn the_message_for_many_conflicts_below_a_long_key_is_bounded() {
    let config = |value: i32| {
        let below: Value = (0..1000).map(|index| (index.to_string(), value)).collect();
        json!({"spec": {"free": {"k".repeat(10_000): below}}})
    };
    let mut live = TestObject::new();
    live.apply(&"m".repeat(10_000), config(1));
    let mut error = live.try_apply("b", config(2), false).unwrap_err();
    assert!(error.message.starts_with("Apply failed with 1000 conflicts") && error.message.len() < 500 * 300);
    let causes = &error.details_mut().causes;
    assert_eq!(causes.len(), 500);
    assert!(causes.iter().all(|cause| cause.field.len() + cause.message.len() < 500));
}
