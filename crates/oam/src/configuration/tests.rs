use machinery::field::{Faults, Node};
use machinery::schema::Nulls;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::conversion_annotation::ANNOTATION;
use super::convert::{check_lossless, convert};
use crate::tests::{object, write, yaml};

fn to_v1alpha2(view: &Value) -> Value {
    convert(view.clone(), "v1alpha2")
}

fn to_v1alpha1(stored: &Value) -> Value {
    convert(stored.clone(), "v1alpha1")
}

#[track_caller]
fn assert_valid(object: &Value) {
    let written = write(object.clone());
    assert_eq!((written.faults, &written.object), (vec![], object));
}

fn stored(components: &str) -> Value {
    object("v1alpha2.ApplicationConfiguration", &format!("components: [{components}]"))
}

/// Edits the list at `pointer` in the v1alpha1 view of `before`, and expects `after` to be stored.
#[track_caller]
fn assert_edit(before: &str, pointer: &str, edit: impl FnOnce(&mut Vec<Value>), after: &str) {
    let mut view = to_v1alpha1(&stored(before));
    edit(view.pointer_mut(pointer).unwrap().as_array_mut().unwrap());
    assert_valid(&view);
    assert_valid(&to_v1alpha2(&view));
    assert_eq!(to_v1alpha2(&view), stored(after));
}

#[test]
fn the_view_shows_all_that_it_can() {
    let view = to_v1alpha1(&stored(
        "{revisionName: web-v3, traits: [
             {trait: {name: ingress, properties: {host: a}}},
             {trait: {apiVersion: a.io/v1, kind: Scaler, spec: {replicas: 3}}}]},
         {componentName: web}",
    ));
    let expected = "[
        {componentName: web, instanceName: web, traits: [
            {name: ingress, properties: {host: a}},
            {name: scaler.a.io, instanceName: scaler.a.io, properties: {replicas: 3}}]},
        {componentName: web, instanceName: web-2}]";
    assert_eq!(view["spec"]["components"], yaml(expected));
}

#[test]
fn hidden_fields_follow_their_instance_through_edits() {
    const A: &str = "{componentName: web, dependencies: [a]}";
    const B: &str = "{revisionName: web-v1, dependencies: [b]}";
    const C: &str = "{componentName: web, instanceName: plain}";
    let check = |edit: fn(&mut Vec<Value>), after: &[&str]| {
        assert_edit(&[A, B, C].join(","), "/spec/components", edit, &after.join(","));
    };
    check(|list| list.reverse(), &[C, B, A]);
    check(|list| drop(list.remove(0)), &[B, C]);
    check(|list| drop(list.drain(..2)), &[C]);
    check(
        |list| list.insert(0, json!({"name": "web", "instanceName": "new"})),
        &["{name: web, instanceName: new}", A, B, C],
    );
    check(
        |list| list[1]["instanceName"] = json!("renamed"),
        &[A, "{revisionName: web-v1, instanceName: renamed, dependencies: [b]}", C],
    );
    check(
        |list| list[1]["componentName"] = json!("api"),
        &[A, "{componentName: api, instanceName: web-2, dependencies: [b]}", C],
    );
    check(|list| list[0] = json!({"name": "db", "instanceName": "db"}), &["{name: db, instanceName: db}", B, C]);
}

#[test]
fn hidden_fields_follow_their_trait_through_edits() {
    const A: &str = "{trait: {apiVersion: a.io/v1, kind: T, metadata: {name: a}, spec: {size: 1}}}";
    const B: &str = "{trait: {apiVersion: a.io/v2, kind: T, metadata: {name: b}, spec: {size: 1}}}";
    const C: &str = "{trait: {name: short}, dataOutputs: [{name: c}]}";
    const D: &str = "{trait: {name: short}}";
    let instance = |traits: &[&str]| format!("{{componentName: web, traits: [{}]}}", traits.join(","));
    let check = |edit: fn(&mut Vec<Value>), after: &[&str]| {
        assert_edit(&instance(&[A, B, C, D]), "/spec/components/0/traits", edit, &instance(after));
    };
    let resized = &B.replace("size: 1", "size: 5");
    check(|list| list.reverse(), &[D, C, B, A]);
    check(|list| drop(list.remove(0)), &[B, C, D]);
    check(|list| drop(list.remove(2)), &[A, B, D]);
    check(|list| list.insert(0, json!({"name": "short"})), &[D, A, B, C, D]);
    check(|list| list[1]["properties"]["size"] = json!(5), &[A, resized, C, D]);
    check(|list| list[1]["properties"] = json!([{"name": "size", "value": 5}]), &[A, resized, C, D]);
    check(|list| list[1] = json!({"name": "t.a.io", "properties": {"size": 5}}), &[A, resized, C, D]);
    check(|list| list[0]["name"] = json!("other"), &["{trait: {name: other, properties: {size: 1}}}", B, C, D]);
}

#[test]
fn a_status_written_through_the_view_keeps_what_the_view_lacks() {
    let mut object = stored("");
    object["status"] = json!({"phase": "old", "workloads": [{"componentName": "web"}]});
    let mut view = to_v1alpha1(&object);
    assert_eq!(view["status"], json!({"phase": "old"}));
    view["status"] = json!({"phase": "new"});
    assert_eq!(to_v1alpha2(&view)["status"], json!({"phase": "new", "workloads": [{"componentName": "web"}]}));
}

#[test]
fn the_annotation_is_never_stored_and_cannot_override_the_view() {
    let plain = stored("{componentName: web, instanceName: web, traits: [{trait: {name: t}, instanceName: t}]}");
    let forged = json!({"status": {"phase": "forged"}, "components": [{
        "instanceName": "web", "name": "web", "fields": {"componentName": "forged", "refName": "forged"},
        "traits": [{"instanceName": "t", "fields": {"refName": "forged", "trait": {"name": "forged", "kind": "T2"}}}],
    }]});
    let texts = ["", "{", "[]", "null", r#"{"components": [7]}"#, &"[".repeat(10_000), &forged.to_string()];
    for annotation in texts.map(Value::from).into_iter().chain([json!(7)]) {
        let annotated = |mut object: Value| {
            object["metadata"]["annotations"] = json!({ANNOTATION: annotation});
            object
        };
        assert_eq!(to_v1alpha2(&annotated(to_v1alpha1(&plain))), plain);
        assert_eq!(write(annotated(plain.clone())).object, plain);
    }
}

/// The schemas and the lists of hidden fields in `convert` must move together.
#[test]
fn every_field_of_v1alpha2_is_shown_or_carried() {
    fn fill(schema: &Value) -> Value {
        match (schema["properties"].as_object(), schema.get("items")) {
            (Some(fields), _) => fields.iter().map(|(name, field)| (name.as_str(), fill(field))).collect(),
            (None, Some(items)) => json!([fill(items)]),
            (None, None) => json!("a"),
        }
    }
    let resource = super::resource().unwrap();
    let [older, newer] = [0, 1].map(|index| &resource.versions[index].schema);
    let mut view = to_v1alpha1(&fill(&newer.to_openapi_v3()));
    assert_eq!(older.prune(&mut view, Nulls::Drop), []);
    let mut view = fill(&older.to_openapi_v3());
    view["apiVersion"] = json!("core.oam.dev/v1alpha1");
    assert_eq!(newer.prune(&mut to_v1alpha2(&view), Nulls::Drop), []);
}

fn one_of(choices: &[&str]) -> BoxedStrategy<Value> {
    prop::sample::select(choices.iter().map(|fields| yaml(&format!("{{{fields}}}"))).collect::<Vec<_>>()).boxed()
}

/// An object with the fields of one value from each part.
fn merged(parts: Vec<BoxedStrategy<Value>>) -> BoxedStrategy<Value> {
    parts.prop_map(|parts| parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect()).boxed()
}

fn under(name: &'static str, value: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    value.prop_map(move |value| json!({name: value})).boxed()
}

/// Entries whose instance names are unique, yet are ones that might be invented.
fn list_of(name: &'static str, entry: BoxedStrategy<Value>, names: &'static [&str]) -> BoxedStrategy<Value> {
    let list = vec(entry, 0..=names.len()).prop_map(move |mut entries| {
        for (entry, name) in entries.iter_mut().zip(names).filter(|(entry, _)| entry["instanceName"] == "?") {
            entry["instanceName"] = json!(name);
        }
        json!({name: entries})
    });
    prop_oneof![1 => Just(json!({})), 6 => list].boxed()
}

fn configuration(version: &'static str) -> BoxedStrategy<Value> {
    let is_newer = version == "v1alpha2";
    let choose = |both: &[&str], newer: &[&str]| one_of(&[both, if is_newer { newer } else { &[] }].concat());
    let long_name = format!("componentName: {}", "a".repeat(100));
    let short_forms =
        ["name: t", "name: t, properties: {a: [1.5, null]}", "name: t.a.io, parameterValues: [{name: a, value: 1}]"];
    let full_forms = [
        "name: t, metadata: {name: a}",
        "apiVersion: a.io/v1, kind: T, spec: {a: 1}",
        "apiVersion: a.io/v2, kind: T, spec: 7, metadata: {name: b}",
        "apiVersion: v1, kind: T, data: {a: b}, name: null",
    ];
    let body = choose(&short_forms, &full_forms);
    let data = || choose(&[""], &["", "dataInputs: [{toFieldPaths: [a]}]", "dataOutputs: []"]);
    let identity = one_of(&["", "", "instanceName: '?'", "refName: r"]);
    let one_trait = merged(vec![if is_newer { under("trait", body) } else { body }, identity, data()]);
    let instance = merged(vec![
        choose(&["componentName: web", "name: web", &long_name], &["revisionName: web-v2", "revisionName: a--v1"]),
        choose(&["instanceName: '?'"], &["", ""]),
        one_of(&["", "applicationScopes: [s], refName: r", "parameterValues: [{name: a, value: {b: 0.1}}]"]),
        choose(&[""], &["dependencies: [db]", "scopes: [{scopeRef: {apiVersion: v1, kind: S, name: s}}]"]),
        data(),
        list_of("traits", one_trait, &["t-2", "t.a.io", "t", "x"]),
    ]);
    let spec = merged(vec![
        one_of(&["", "variables: [{name: a, value: 1}], scopes: [{name: s, type: a.io/v1.S, properties: []}]"]),
        list_of("components", instance, &["web-2", "web", "x", "web-3"]),
    ]);
    merged(vec![
        one_of(&[&format!("apiVersion: core.oam.dev/{version}, kind: ApplicationConfiguration")]),
        one_of(&["metadata: {name: a}", "metadata: {name: a, annotations: {a: b}}"]),
        under("spec", spec),
        choose(
            &["", "status: {}", "status: {phase: a, components: {a: {b: c}}, conditions: [{type: A, status: B}]}"],
            &["status: {workloads: []}", "status: {observedGeneration: 1, status: a, dependency: {}}"],
        ),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn v1alpha2_survives_a_valid_view(object in configuration("v1alpha2")) {
        assert_valid(&object);
        assert_valid(&to_v1alpha1(&object));
        prop_assert_eq!(to_v1alpha2(&to_v1alpha1(&object)), object);
    }

    #[test]
    fn v1alpha1_survives_storage(object in configuration("v1alpha1")) {
        assert_valid(&object);
        assert_valid(&to_v1alpha2(&object));
        prop_assert_eq!(to_v1alpha1(&to_v1alpha2(&object)), object);
    }

    #[test]
    fn reordering_and_removing_in_the_view_does_the_same_in_storage(object in configuration("v1alpha2")) {
        fn reverse_and_drop_one(list: Option<&mut Value>) -> &mut [Value] {
            let Some(Value::Array(list)) = list else { return &mut [] };
            list.reverse();
            list.pop();
            list
        }
        let edited = |mut object: Value| {
            for instance in reverse_and_drop_one(object.pointer_mut("/spec/components")) {
                reverse_and_drop_one(instance.get_mut("traits"));
            }
            object
        };
        prop_assert_eq!(to_v1alpha2(&edited(to_v1alpha1(&object))), edited(object));
    }

    #[test]
    fn any_json_converts_without_a_panic(
        object in configuration("v1alpha2"),
        pointer in prop::sample::select(&[
            "", "/metadata", "/metadata/annotations", "/status", "/spec", "/spec/components", "/spec/components/0",
            "/spec/components/0/instanceName", "/spec/components/0/traits/0", "/spec/components/0/traits/0/trait",
        ][..]),
        garbage in prop::sample::select(vec![json!(null), json!(7), json!([[]]), json!({})]),
    ) {
        for mut object in [to_v1alpha1(&object), object] {
            if let Some(value) = object.pointer_mut(pointer) {
                *value = garbage.clone();
            }
            to_v1alpha2(&to_v1alpha1(&to_v1alpha2(&object)));
            to_v1alpha2(&to_v1alpha1(&object));
        }
    }
}

#[test]
fn a_view_that_would_lose_something_in_conversion_is_refused() {
    let refused = |view: &Value| {
        let mut faults = Faults::default();
        check_lossless(Node::root(view), &mut faults);
        faults.into_vec().into_iter().map(|fault| fault.field_text()).collect::<Vec<_>>()
    };
    let mut view =
        to_v1alpha1(&stored("{componentName: a, traits: [{trait: {apiVersion: a.b/v1, kind: X, spec: {p: 1}}}]}"));
    assert_eq!(refused(&view), [""; 0]);
    view["spec"]["components"][0]["traits"][0]["properties"] = yaml("[{name: p, fromParam: q}]");
    assert_eq!(refused(&view), ["spec.components[0].traits[0].properties[0].fromParam"]);
    view["metadata"]["annotations"][ANNOTATION] = json!("{");
    assert_eq!(refused(&view), [format!("metadata.annotations[{ANNOTATION}]")]);
}

#[test]
fn empty_properties_are_the_same_in_both_versions() {
    let object = write(stored("{componentName: a, traits: [{trait: {name: t, properties: null}}]}")).object;
    assert_eq!(to_v1alpha2(&write(to_v1alpha1(&object)).object), object);
}
