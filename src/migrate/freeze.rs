//! The freeze: an admission policy that refuses writes to the objects during a migration. kube-apiserver and our server
//! both enforce it.

use http::Method;
use oam::GROUP;
use serde_json::{Value, json};

use super::api::{Cluster, MANAGER, MERGE_PATCH};
use super::record::{self, NAME};
use super::{Error, Migration, Result, Unmet};

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
const FROZEN: &str = "OAM objects are being migrated; try again later";

/// The policy's spec. It refuses writes to our resources, and on any object a new reference to an owner of the given
/// kinds.
fn specification(plurals: &[&str], owner_kinds: &[&str]) -> Value {
    let with_parts: Vec<_> = plurals.iter().flat_map(|plural| [(*plural).to_owned(), format!("{plural}/*")]).collect();
    let mut rules = vec![
        json!({
            "apiGroups": [GROUP], "apiVersions": ["*"], "resources": with_parts,
            "operations": ["CREATE", "UPDATE", "DELETE"],
        }),
        // `is_enforced` tests the policy with a write to the record, which has no other reason to fail.
        json!({
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "resourceNames": [NAME],
            "operations": ["UPDATE"],
        }),
    ];
    let is_frozen = format!(
        "request.resource.group == '{GROUP}' ? request.resource.resource in {} : \
         request.resource.resource == 'configmaps' && request.name == '{NAME}'",
        json!(plurals)
    );
    let mut validations =
        vec![json!({"expression": format!("!({is_frozen})"), "message": FROZEN, "reason": "Forbidden"})];
    if !owner_kinds.is_empty() {
        rules.push(
            json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}),
        );
        let has_owners = |object: &str| {
            format!("{object} != null && has({object}.metadata) && has({object}.metadata.ownerReferences)")
        };
        let expression = format!(
            "!({}) || object.metadata.ownerReferences.all(owner, \
             !(owner.apiVersion.startsWith('{GROUP}/') && owner.kind in {}) || \
             {} && oldObject.metadata.ownerReferences.exists(held, held.uid == owner.uid))",
            has_owners("object"),
            json!(owner_kinds),
            has_owners("oldObject"),
        );
        let message = "this object's new owner is being migrated; try again later";
        validations.push(json!({"expression": expression, "message": message, "reason": "Forbidden"}));
    }
    let is_ours = format!(
        "has(request.options) && has(request.options.fieldManager) && request.options.fieldManager == '{MANAGER}'"
    );
    json!({
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "not-the-migration", "expression": format!("!({is_ours})")}],
        "validations": validations,
    })
}

pub async fn is_on(cluster: &Cluster) -> Result<bool> {
    let exists = async |collection| Ok::<_, Error>(cluster.find(&format!("{collection}/{NAME}")).await?.is_some());
    Ok(exists(POLICIES).await? && exists(BINDINGS).await?)
}

async fn is_enforced(server: &Cluster) -> Result<bool> {
    let path = format!("{}?dryRun=All", record::PATH);
    let patch = json!({"data": {"trial": ""}});
    match server.send(Method::PATCH, &path, MERGE_PATCH, Some(&patch)).await {
        Err(Error::Request { error, .. }) if error.to_string().contains(FROZEN) => Ok(true),
        other => other.map(|_| false),
    }
}

impl Migration {
    /// Returns once no write can be admitted, and the writes that were admitted earlier have had time to finish.
    pub(super) async fn freeze(&self, owner_kinds: &[&str]) -> Result<()> {
        eprintln!("freezing writes");
        let plurals: Vec<_> = self.resources().map(|resource| resource.plural).collect();
        let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
        for (collection, spec) in [(POLICIES, specification(&plurals, owner_kinds)), (BINDINGS, binding)] {
            let object = json!({"metadata": {"name": NAME}, "spec": spec});
            if self.cluster.create(collection, &object).await?.is_none() {
                self.cluster.patch(&format!("{collection}/{NAME}"), &object).await?;
            }
        }
        self.on_every_apiserver("writes are frozen", &[], async |server| check_enforcement(server, true).await).await?;
        tokio::time::sleep(self.settings.write_timeout).await;
        Ok(())
    }

    pub(super) async fn unfreeze(&self) -> Result<()> {
        eprintln!("allowing writes again");
        self.cluster.delete(&format!("{BINDINGS}/{NAME}")).await?;
        self.cluster.delete(&format!("{POLICIES}/{NAME}")).await?;
        // One kube-apiserver is enough, so that an abort works while another is down.
        let check = async || check_enforcement(&self.cluster, false).await;
        self.cluster.until("writes are allowed", check).await
    }
}

async fn check_enforcement(server: &Cluster, wanted: bool) -> Result<()> {
    let lagging = || Unmet::FreezeNotFollowed { policy: NAME };
    super::require(is_enforced(server).await? == wanted, lagging)
}
