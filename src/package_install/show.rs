//! Prints a plan, with what an administrator needs for judging each object.

use std::io::{self, Write};

use machinery::json::{items, kind_of, text};
use machinery::metadata;
use serde_json::Value;

use super::object::{Stage, texts};
use super::plan::{Action, Plan, Step};
use crate::manifests::report::printable;

pub fn print(plan: &Plan) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let mut lines: Vec<String> = plan.steps.iter().flat_map(step_lines).collect();
    lines.extend(plan.removals.iter().map(|removal| format!("delete {}", removal.reference)));
    lines.extend(plan.kept.iter().map(|reference| format!("keep {reference}")));
    lines.extend(plan.notes.iter().map(|note| format!("note: {note}")));
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
}

fn step_lines(step: &Step) -> Vec<String> {
    let (verb, difference) = match &step.action {
        Action::Create => ("create", ""),
        Action::Change(difference) => ("change", difference.as_str()),
        Action::TakeOver(difference) => ("take over", difference.as_str()),
        Action::Leave => return Vec::new(),
    };
    let mut details = summary(step.reference.stage(), &step.object);
    details.extend(step.waits_for.iter().map(|name| format!("only once the Deployment {name} is available")));
    // The difference between two schemas can take thousands of lines, and would bury the rest.
    if step.reference.stage() != Stage::Crds {
        details.extend(difference.lines().map(str::to_owned));
    }
    let details = details.into_iter().map(|line| format!("    {line}"));
    [format!("{verb} {}", step.reference)].into_iter().chain(details).collect()
}

fn summary(stage: Stage, object: &Value) -> Vec<String> {
    match stage {
        Stage::Crds => crd(object),
        Stage::Roles => role(object),
        Stage::Bindings => items(object, "/subjects").iter().map(|subject| binding(object, subject)).collect(),
        Stage::Admission => items(object, "/webhooks").iter().flat_map(webhook).collect(),
        Stage::Deployments | Stage::Others => pods(object.pointer("/spec/template/spec").unwrap_or(&Value::Null)),
        Stage::Namespaces | Stage::Accounts => Vec::new(),
    }
}

fn crd(crd: &Value) -> Vec<String> {
    let versions = Vec::from_iter(items(crd, "/spec/versions").iter().map(|version| text(version, "/name")));
    let by_webhook = if text(crd, "/spec/conversion/strategy") == "Webhook" { ", converted by a webhook" } else { "" };
    vec![format!("{} in {}{by_webhook}", text(crd, "/spec/names/kind"), versions.join(", "))]
}

fn role(role: &Value) -> Vec<String> {
    let rule = |rule: &Value| {
        let names = texts(rule, "/resourceNames").join(", ");
        let named = if names.is_empty() { names } else { format!(" named {names}") };
        format!("may {}: {}{named}", texts(rule, "/verbs").join(", "), resources(rule))
    };
    let labels = metadata::get(role, "labels").and_then(Value::as_object).into_iter().flatten();
    let targets = Vec::from_iter(labels.filter_map(|(key, _)| Some(key.split_once("/aggregate-to-")?.1)));
    let mut lines: Vec<String> = items(role, "/rules").iter().map(rule).collect();
    lines.extend((!targets.is_empty()).then(|| format!("adds to the roles: {}", targets.join(", "))));
    let selectors = items(role, "/aggregationRule/clusterRoleSelectors").iter();
    lines.extend(selectors.map(|selector| format!("has the rules of every ClusterRole that matches {selector}")));
    lines
}

/// Returns what a rule of a role or of a webhook covers, such as `pods, deployments.apps`.
fn resources(rule: &Value) -> String {
    let mut all: Vec<String> = texts(rule, "/nonResourceURLs").into_iter().map(str::to_owned).collect();
    for group in texts(rule, "/apiGroups") {
        all.extend(texts(rule, "/resources").into_iter().map(|resource| match (resource, group) {
            ("*", "*") => "everything".to_owned(),
            ("*", "") => "everything in the core group".to_owned(),
            (_, "") => resource.to_owned(),
            _ => format!("{resource}.{group}"),
        }));
    }
    all.join(", ")
}

fn binding(binding: &Value, subject: &Value) -> String {
    let namespace = text(subject, "/namespace");
    let slash = if namespace.is_empty() { "" } else { "/" };
    let role = format!("{} {}", text(binding, "/roleRef/kind"), text(binding, "/roleRef/name"));
    format!("gives {role} to {} {namespace}{slash}{}", kind_of(subject), text(subject, "/name"))
}

fn webhook(webhook: &Value) -> Vec<String> {
    let rule = |rule: &Value| format!("intercepts {}: {}", texts(rule, "/operations").join(", "), resources(rule));
    let mut lines: Vec<String> = items(webhook, "/rules").iter().map(rule).collect();
    lines.extend(items(webhook, "/namespaceSelector/matchExpressions").iter().map(|term| {
        let values = texts(term, "/values").join(", ");
        match (text(term, "/key"), text(term, "/operator")) {
            ("kubernetes.io/metadata.name", "In") => format!("only in the namespaces {values}"),
            ("kubernetes.io/metadata.name", "NotIn") => format!("not in the namespaces {values}"),
            _ => format!("in the namespaces that match {term}"),
        }
    }));
    let fate = if text(webhook, "/failurePolicy") == "Ignore" { "pass" } else { "fail" };
    lines.push(format!("while it does not answer, those requests {fate}"));
    lines
}

fn pods(pod: &Value) -> Vec<String> {
    let account = Some(text(pod, "/serviceAccountName")).filter(|name| !name.is_empty()).unwrap_or("default");
    let containers = || items(pod, "/initContainers").iter().chain(items(pod, "/containers"));
    let is_set = |value: &Value, pointer| value.pointer(pointer) == Some(&Value::Bool(true));
    let reaches_node = ["/hostNetwork", "/hostPID", "/hostIPC"].into_iter().any(|pointer| is_set(pod, pointer))
        || items(pod, "/volumes").iter().any(|volume| volume.get("hostPath").is_some())
        || containers().any(|container| is_set(container, "/securityContext/privileged"));
    let images = containers().map(|container| format!("runs {} as {account}", text(container, "/image")));
    images.chain(reaches_node.then(|| "has access to its node".to_owned())).collect()
}
