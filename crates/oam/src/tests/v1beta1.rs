//! KubeVela's kinds: the rules of its webhooks, and what its controller writes.

use machinery::schema::{Schema, Shape};
use serde_json::{Value, json};

use super::{RESOURCES, assert_cases, find, object, write};

const CUE: &str = "schematic: {cue: {template: 'parameter: {}'}}";
const REVISION_NAME: &str = "definitionrevision.oam.dev/name";

fn annotated(kind: &str, spec: &str, annotations: Value) -> Value {
    let mut object = object(kind, spec);
    object["metadata"]["annotations"] = annotations;
    object
}

#[test]
fn steps_have_unique_names_and_timeouts_that_go_reads() {
    let cases = [
        ("{type: a}, {type: a, name: '', timeout: 1h30m, subSteps: [{type: a, timeout: ''}]}", ""),
        ("{type: a, name: x}, {type: a, name: x}", "[1].name: Duplicate"),
        ("{type: a, name: step-1}, {type: a}", "[1].name: Duplicate"),
        ("{type: a, name: x, subSteps: [{type: a, name: x}]}", "[0].subSteps[0].name: Duplicate"),
        ("{type: a, timeout: 1d}", "[0].timeout: Invalid"),
        ("{type: a, subSteps: [{type: a, timeout: '5'}]}", "[0].subSteps[0].timeout: Invalid"),
        ("{name: x}", "[0].type: Required"),
    ];
    assert_cases("v1beta1.Application", "components: [], workflow: {steps: [@]}", "spec.workflow.steps", &cases);
    assert_cases("v1alpha1.WorkflowRun", "workflowSpec: {steps: [@]}", "spec.workflowSpec.steps", &cases);
    assert_cases("v1alpha1.WorkflowRun", "@", "spec.", &[("workflowRef: a", ""), ("", "workflowSpec: Required")]);
}

#[test]
fn unnamed_steps_are_named_after_their_position() {
    let steps = "{type: a, name: own}, {type: a, subSteps: [{type: a, name: inner}, {type: a}]}";
    let written = write(object("v1beta1.Application", &format!("components: [], workflow: {{steps: [{steps}]}}")));
    let names = ["0/name", "1/name", "1/subSteps/0/name", "1/subSteps/1/name"]
        .map(|step| written.object.pointer(&format!("/spec/workflow/steps/{step}")).unwrap());
    assert_eq!(names, ["own", "step-1", "inner", "step-1-1"]);
}

#[test]
fn a_workflow_is_named_or_written_out() {
    let cases = [
        ("ref: a, steps: []", ""),
        ("ref: '', steps: [{type: a}]", ""),
        ("ref: a, steps: [{type: a}]", "steps: Forbidden"),
    ];
    assert_cases("v1beta1.Application", "components: [], workflow: {@}", "spec.workflow.", &cases);
}

#[test]
fn components_have_unique_names_of_any_form() {
    let cases = [
        ("{name: My_Part, type: a}, {name: b, type: a}", ""),
        ("{name: b, type: a}, {name: b, type: c}", "[1].name: Duplicate"),
        ("{name: b, type: a, properties: [1]}", "[0].properties: Invalid"),
    ];
    assert_cases("v1beta1.Application", "components: [@]", "spec.components", &cases);
}

#[test]
fn an_application_updates_by_itself_or_by_version_unless_it_is_going() {
    let application = |automatic: &str, version: &str| {
        let annotations = json!({"app.oam.dev/autoUpdate": automatic, "app.oam.dev/publishVersion": version});
        annotated("v1beta1.Application", "components: []", annotations)
    };
    assert!(write(application("true", "")).faults.is_empty() && write(application("false", "1")).faults.is_empty());
    let mut both = application("true", "1");
    assert!(write(both.clone()).faults[0].starts_with("metadata.annotations[app.oam.dev/autoUpdate]: Forbidden"));
    both["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert!(write(both).faults.is_empty());
}

#[test]
fn a_revision_is_named_in_one_valid_way() {
    for kind in ["Component", "Trait", "Policy", "WorkflowStep"].map(|kind| format!("v1beta1.{kind}Definition")) {
        let cases = [("1.20.3", ""), ("", ""), ("1.2", "Invalid"), ("v1.2.3", "Invalid"), ("1.2.3-rc1", "Invalid")];
        assert_cases(&kind, &format!("{CUE}, version: '@'"), "spec.version: ", &cases);
        let faults = |version: &str, name: &str| {
            write(annotated(&kind, &format!("{CUE}, version: '{version}'"), json!({REVISION_NAME: name}))).faults
        };
        assert!(faults("", "1.2").is_empty() && faults("1.2.3", "").is_empty());
        assert!(faults("1.2.3", "1.2")[0].starts_with("spec.version: Forbidden"));
        assert_eq!(faults("", "not valid").len(), usize::from(!kind.contains("Step")), "{kind}");
    }
}

#[test]
fn a_component_definition_gets_a_workload_type() {
    let cases = [
        ("", "autodetects.core.oam.dev"),
        ("workload: {type: '', definition: {apiVersion: '', kind: ''}}", "autodetects.core.oam.dev"),
        ("workload: {type: own, definition: {apiVersion: apps/v1, kind: Deployment}}", "own"),
        ("workload: {definition: {apiVersion: apps/v1, kind: Deployment}}", "deployments.apps"),
        ("workload: {definition: {apiVersion: v1, kind: Endpoints}}", "endpoints"),
        ("workload: {definition: {apiVersion: a.io/v1, kind: Ingress}}", "ingresses.a.io"),
        ("workload: {definition: {apiVersion: a.io/v1, kind: Policy}}", "policies.a.io"),
        ("workload: {definition: {apiVersion: a.io/v1, kind: Gateway}}", "gateways.a.io"),
    ];
    for (spec, expected) in cases {
        let written = write(object("v1beta1.ComponentDefinition", spec));
        assert!(written.faults.is_empty() && written.object["spec"]["workload"]["type"] == expected, "{written:#?}");
    }
}

#[test]
fn traits_and_policies_need_something_to_run() {
    let traits = [
        ("definitionRef: {name: as.b.io}", ""),
        ("definitionRef: {name: ''}, schematic: {cue: {template: a}}", ""),
        ("extension: {template: a}", ""),
        ("definitionRef: {name: ''}", "definitionRef: Required"),
        ("schematic: {terraform: {configuration: a}}", "definitionRef: Required"),
    ];
    assert_cases("v1beta1.TraitDefinition", "@", "spec.", &traits);
    let lacking = [("", "schematic: Required"), ("schematic: {}", "schematic.cue: Required")];
    assert_cases("v1beta1.PolicyDefinition", "@", "spec.", &lacking);
}

#[test]
fn a_global_policy_has_the_applications_scope_and_should_have_a_priority() {
    let cases = [
        ("scope: Other", ""),
        ("global: true, scope: Application", ""),
        ("global: true", "Required"),
        ("global: true, scope: Other", "Invalid"),
    ];
    assert_cases("v1beta1.PolicyDefinition", &format!("{CUE}, @"), "spec.scope: ", &cases);
    for (priority, warnings) in [(0, 1), (-1, 0), (9999, 0), (10_000, 1)] {
        let spec = format!("{CUE}, global: true, scope: Application, priority: {priority}");
        assert_eq!(write(object("v1beta1.PolicyDefinition", &spec)).warnings.len(), warnings, "{priority}");
    }
}

#[test]
fn every_spec_may_be_left_out() {
    for resource in RESOURCES.iter().filter(|each| each.versions.iter().any(|version| version.name == "v1beta1")) {
        let bare = json!({"apiVersion": "core.oam.dev/v1beta1", "kind": resource.kind, "metadata": {"name": "a"}});
        let written = write(bare);
        assert!(written.faults.is_empty() && written.warnings.is_empty(), "{written:#?}");
    }
}

#[test]
fn what_only_v1alpha2_refuses_is_a_warning() {
    for (kind, more) in [("Workload", ""), ("Trait", ""), ("Scope", "allowComponentOverlap: true")] {
        let spec = format!("definitionRef: {{name: Not_A_Resource}}, {more}");
        let [older, newer] = ["v1alpha2", "v1beta1"].map(|to| write(object(&format!("{to}.{kind}Definition"), &spec)));
        assert!(older.faults.len() == 1 && newer.faults.is_empty() && newer.warnings == older.faults, "{newer:#?}");
    }
}

/// Nothing but `apiVersion` changes between these versions, so a field that one lacked would be lost.
#[test]
fn versions_without_a_conversion_have_the_same_fields() {
    fn fields(schema: &Schema) -> Value {
        match &schema.shape {
            Shape::Object(object) => object.properties.iter().map(|(name, each)| (name, fields(each))).collect(),
            Shape::List(list) => json!([fields(&list.items)]),
            other => format!("{other:?} {:?}", schema.default).into(),
        }
    }
    let shared = RESOURCES.iter().filter(|each| each.conversion.is_none() && each.versions.len() > 1);
    let compared = shared.map(|each| assert_eq!(fields(&each.versions[0].schema), fields(&each.versions[1].schema)));
    assert_eq!(compared.count(), 3);
}

#[test]
fn the_nulls_and_zero_values_of_go_are_kept() {
    let copy = "{metadata: {name: a, creationTimestamp: null}, spec: {components: null}, status: {}}";
    let mut revision = object("v1beta1.ApplicationRevision", &format!("application: {copy}, compression: {{}}"));
    let workflow = json!({"mode": "", "suspend": false, "terminated": false, "finished": false, "endTime": null});
    revision["status"] = json!({"succeeded": false, "workflow": workflow});
    let written = write(revision.clone());
    assert!(written.faults.is_empty() && written.object == revision, "{written:#?}");
}

#[test]
fn columns_show_what_kubevelas_crds_do() {
    let mut application = object("v1beta1.Application", "components: [{name: a, type: b}, {name: c, type: d}]");
    application["status"] = json!({"status": "running", "services": [{"healthy": true}, {"message": "late"}]});
    let purpose = json!({"definition.oam.dev/description": "Scales."});
    let definition = annotated("v1beta1.TraitDefinition", "appliesToWorkloads: [a, b]", purpose);
    for (object, expected) in [
        (application, json!(["a", "b", "running", true, "late", null])),
        (definition, json!([r#"["a","b"]"#, "Scales.", null])),
    ] {
        let cells: Value = find(&object).unwrap().1.columns.iter().map(|column| column.cell.of(&object)).collect();
        assert_eq!(cells, expected);
    }
}
