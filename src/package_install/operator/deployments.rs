//! An operator's Deployments, with what operators expect OLM to add to them.

use std::collections::HashSet;

use machinery::json::{items, text};
use packages::Deployment;
use serde_json::{Value, json};

use super::certificate::Certificate;
use super::{Certificates, Operator};
use crate::package_install::object::set;

/// The volume, the folder and the stem of the files' names, for each place where OLM puts a certificate.
const MOUNTS: [(&str, &str, &str); 2] = [
    ("webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls"),
    ("apiservice-cert", "/apiserver.local.config/certificates", "apiserver"),
];

pub fn all(operator: &Operator<'_>, certificates: &Certificates<'_>) -> Vec<Value> {
    let deployment = |Deployment { name, labels, spec }: &Deployment| {
        let mut spec = spec.clone();
        annotate(&mut spec, "olm.targetNamespaces", operator.placement.watched.join(","));
        annotate(&mut spec, "olm.operatorNamespace", operator.placement.namespace.clone());
        containers(&mut spec).for_each(drop_repeated_variables);
        if let Some(certificate) = certificates.get(name.as_str()) {
            mount(&mut spec, certificate);
        }
        let metadata = json!({"name": name, "labels": labels});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    };
    operator.install.deployments.iter().map(deployment).collect()
}

fn annotate(spec: &mut Value, key: &str, value: String) {
    set(spec, &["template", "metadata", "annotations", key], value.into());
}

fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    spec.pointer_mut("/template/spec/containers").and_then(Value::as_array_mut).into_iter().flatten()
}

/// Keeps the last variable of each name, which is the one that takes effect. Server-side apply refuses repeated names.
fn drop_repeated_variables(container: &mut Value) {
    let Some(variables) = container.get_mut("env").and_then(Value::as_array_mut) else { return };
    let mut seen = HashSet::new();
    variables.reverse();
    variables.retain(|variable| seen.insert(text(variable, "/name").to_owned()));
    variables.reverse();
}

/// Mounts the certificate in every container, in place of whatever the package mounts in those folders.
fn mount(spec: &mut Value, certificate: &Certificate) {
    // A new certificate restarts the pods, because not every operator reads its files again.
    annotate(spec, "packages.oam.dev/certificate", certificate.digest());
    for (name, folder, stem) in MOUNTS {
        let files = ["crt", "key"].map(|end| json!({"key": format!("tls.{end}"), "path": format!("{stem}.{end}")}));
        let volume = json!({"name": name, "secret": {"secretName": certificate.secret_name(), "items": files}});
        let others = items(spec, "/template/spec/volumes").iter().filter(|other| text(other, "/name") != name);
        let volumes = others.cloned().chain([volume]).collect();
        set(spec, &["template", "spec", "volumes"], volumes);
        for container in containers(spec) {
            let others = items(container, "/volumeMounts").iter();
            let others = others.filter(|other| text(other, "/mountPath").trim_end_matches('/') != folder);
            let mounts =
                others.cloned().chain([json!({"name": name, "mountPath": folder, "readOnly": true})]).collect();
            set(container, &["volumeMounts"], mounts);
        }
    }
}
