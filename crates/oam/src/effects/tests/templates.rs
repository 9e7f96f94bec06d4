//! What pods get through templates.

use super::rights::needs;
use super::*;

const NOTHING: [&str; 0] = [];
const PULLS: &str = "patch: spec: template: spec: imagePullSecrets: [{name: parameter.from + \"-key\"}]";
const USES_TRAIT: &str = "{componentName: web, traits: [{trait: {name: pull, properties: {from: a}}}]}";

fn definition(kind: &str, place: &str, template: &str) -> Value {
    let resource = if kind == "Workload" { "definitionRef: {name: deployments.apps}," } else { "" };
    object(
        &format!("v1alpha2.{kind}Definition"),
        place,
        &format!("{resource} schematic: {{cue: {{template: {template:?}}}}}"),
    )
}

/// Returns a workload type whose pods mount the Secret `parameter.secret`.
fn mounting_type(outputs: &str) -> Value {
    let pod = "volumes: [{name: \"a\", secret: secretName: parameter.secret}]";
    let output = format!("output: {{apiVersion: \"apps/v1\", kind: \"Deployment\", spec: template: spec: {pod}}}");
    definition("Workload", "oam-system/site", &format!("{output}\n{outputs}"))
}

fn site(secret: &str) -> Value {
    object("v1alpha2.Component", "web", &format!("workload: {{type: site, spec: {{secret: {secret}}}}}"))
}

#[test]
fn a_name_that_a_template_computes_is_checked_on_each_write_that_leads_to_it() {
    let [web, pull] = [job("web", "", ""), definition("Trait", "oam-system/pull", PULLS)];
    let user = configuration("shop", USES_TRAIT);
    assert_eq!(needs(create(&user), &[&web, &pull]), ["team Secret a-key"]);
    assert_eq!(needs(create(&web), &[&user, &pull]), ["team Secret a-key"]);
    assert_eq!(needs(create(&pull), &[&user, &web]), ["team Secret a-key"]);
    let harmless = definition("Trait", "oam-system/pull", "patch: {}");
    assert_eq!(needs(update(&harmless, &pull), &[&user, &web]), ["team Secret a-key"]);
    let namesake = definition("Trait", "pull", "patch: {}");
    assert_eq!(needs(delete(&namesake), &[&user, &web, &pull]), ["team Secret a-key"]);

    let renamed = configuration("shop", &USES_TRAIT.replace("web,", "web, instanceName: other,"));
    assert_eq!(needs(update(&user, &renamed), &[&web, &pull]), NOTHING);
}

#[test]
fn a_trait_that_reads_its_workload_is_checked_when_the_component_changes() {
    let template = "patch: spec: template: spec: serviceAccountName: context.output.spec.template.spec.hostname";
    let others = [&configuration("shop", USES_TRAIT), &definition("Trait", "oam-system/pull", template)];
    let [old, new] = ["hostname: a", "hostname: b"].map(|pod| job("web", pod, ""));
    assert_eq!(needs(update(&old, &new), &others), ["team ServiceAccount b"]);
}

#[test]
fn a_missing_trait_delays_the_check_until_it_is_installed() {
    let user = configuration("shop", &USES_TRAIT.replace("}]}", "}, {trait: {name: late}}]}"));
    let [web, pull] = [job("web", "", ""), definition("Trait", "oam-system/pull", PULLS)];
    let late = object("v1alpha1.Trait", "late", "");
    assert_eq!(needs(create(&late), &[&user, &web, &pull]), ["team Secret a-key"]);
}

#[test]
fn a_component_is_checked_by_itself() {
    assert_eq!(needs(create(&site("a")), &[&mounting_type("")]), ["team Secret a"]);
    assert_eq!(needs(update(&site("a"), &site("b")), &[&mounting_type("")]), ["team Secret b"]);
}

#[test]
fn a_secret_that_the_instance_makes_needs_no_right() {
    let with_secret = mounting_type("outputs: key: {apiVersion: \"v1\", kind: \"Secret\", metadata: name: \"own\"}");
    let user = configuration("shop", "{componentName: web}");
    assert_eq!(needs(create(&user), &[&site("own"), &with_secret]), NOTHING);
    assert_eq!(needs(update(&with_secret, &mounting_type("")), &[&site("own"), &user]), ["team Secret own"]);
}

#[test]
fn a_secret_for_a_token_counts_as_its_account() {
    let secret = r#"outputs: key: {apiVersion: "v1", kind: "Secret", type: "kubernetes.io/service-account-token",
        metadata: {name: "own", annotations: "kubernetes.io/service-account.name": "admin"}}"#;
    assert_eq!(needs(create(&site("own")), &[&mounting_type(secret)]), ["team ServiceAccount admin"]);
}

#[test]
fn what_cannot_be_known_now_may_name_anything() {
    let web = job("web", "", "");
    let unsupported = definition("Trait", "oam-system/pull", "import \"time\"\npatch: at: time.Unix(0, 0)");
    assert_eq!(needs(create(&configuration("shop", USES_TRAIT)), &[&web, &unsupported]), ["team Any ?"]);

    let with_input = configuration(
        "shop",
        "{componentName: web, instanceName: source, dataOutputs: [{name: out, fieldPath: status.name}]},
        {componentName: web, traits: [{trait: {name: pull}, dataInputs: [{valueFrom: {dataOutputName: out}, toFieldPaths: [spec.from]}]}]}",
    );
    assert_eq!(needs(create(&with_input), &[&web, &definition("Trait", "oam-system/pull", PULLS)]), ["team Any ?"]);
}
