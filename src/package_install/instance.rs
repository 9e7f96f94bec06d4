//! The cluster-scoped objects of one ServiceInstance. Its users have chosen them, so they are trusted less than a package.

use std::io::{self, Write};

use apiserver::offline::to_yaml;
use machinery::json::{items, kind_of};
use machinery::metadata;
use serde_json::Value;

use super::{Api, Error, Installation, Options, Outcome, Record, Refusal, Result, Wanted, apply};
use crate::manifests::report::printable;

/// The plan says all that matters about these kinds.
const SUMMARIZED_KINDS: [&str; 3] = ["ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition"];

/// Returns the name under which the objects of an instance are recorded.
pub fn instance_owner(namespace: &str, name: &str) -> String {
    format!("instance:{namespace}:{name}")
}

/// Shows the objects, asks, and applies them.
pub async fn install_instance(
    api: &Api,
    namespace: &str,
    name: &str,
    objects: &[Value],
    options: Options,
) -> Result<Outcome> {
    if !options.allow_broad_webhooks {
        Error::refuse_for(objects.iter().filter_map(blocking_object).map(Refusal::CanBlock).collect())?;
    }
    for object in objects.iter().filter(|object| !SUMMARIZED_KINDS.contains(&kind_of(object))) {
        let text = to_yaml(object).unwrap_or_else(|| object.to_string());
        for line in std::iter::once("---").chain(text.lines()) {
            writeln!(io::stdout(), "{}", printable(line))?;
        }
    }
    let note = match objects {
        [] => "the latest release has no cluster-scoped objects".to_owned(),
        _ => format!("the users of the namespace {namespace} have chosen these objects, so read what they allow"),
    };
    let installation = Installation {
        objects: objects.iter().cloned().map(Wanted::from).collect(),
        namespace: namespace.to_owned(),
        notes: vec![note],
        details: None,
    };
    let record = Record::read(api, &instance_owner(namespace, name)).await?;
    apply(api, record, installation, options).await
}

/// Names an object that can block requests. Most do so while the instance's pods do not answer, and those start only after
/// it is installed.
fn blocking_object(object: &Value) -> Option<String> {
    let fails_closed = |webhook: &Value| webhook.get("failurePolicy").is_none_or(|policy| policy != "Ignore");
    let kind = kind_of(object);
    let can_block = match kind {
        "APIService" | "ValidatingAdmissionPolicyBinding" | "MutatingAdmissionPolicyBinding" => true,
        "CustomResourceDefinition" => object.pointer("/spec/conversion/strategy").is_some_and(|how| how == "Webhook"),
        _ => kind.ends_with("WebhookConfiguration") && items(object, "/webhooks").iter().any(fails_closed),
    };
    can_block.then(|| format!("{kind} {}", metadata::text(object, "name")))
}
