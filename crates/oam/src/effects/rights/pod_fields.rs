//! The fields by which a pod gets a Secret, a service account or a claim.
//!
//! A field is recognized by the end of its path, wherever it is. So pod templates are found in any kind, and so are
//! parts of one, such as the `env` of a trait that adds a container.

use machinery::budget::{Budget, Exhausted};
use machinery::decode::stored_json;
use machinery::field::{FieldPath, Node, Path, Step};
use machinery::json_schema::JsonSchema;
use serde_json::Value;

use super::Access;

/// What a pod can get by naming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asset {
    Secret,
    ServiceAccount,
    VolumeClaim,
    /// The claims of a StatefulSet's template. It mounts any that exist already under their names.
    TemplateClaims,
    ResourceClaim,
    /// The claim or snapshot from which a new claim is filled.
    DataSource,
    /// A part of a pod spec that may hold several of the others.
    Any,
}

/// The fields that name an asset, each given as the end of its path without the indexes of lists.
const NAMING_FIELDS: [(&[&str], Asset); 24] = [
    (&["env", "valueFrom", "secretKeyRef", "name"], Asset::Secret),
    (&["envFrom", "secretRef", "name"], Asset::Secret),
    (&["imagePullSecrets", "name"], Asset::Secret),
    (&["volumes", "secret", "secretName"], Asset::Secret),
    (&["volumes", "projected", "sources", "secret", "name"], Asset::Secret),
    (&["volumes", "azureFile", "secretName"], Asset::Secret),
    (&["volumes", "cephfs", "secretRef", "name"], Asset::Secret),
    (&["volumes", "cinder", "secretRef", "name"], Asset::Secret),
    (&["volumes", "csi", "nodePublishSecretRef", "name"], Asset::Secret),
    (&["volumes", "flexVolume", "secretRef", "name"], Asset::Secret),
    (&["volumes", "iscsi", "secretRef", "name"], Asset::Secret),
    (&["volumes", "rbd", "secretRef", "name"], Asset::Secret),
    (&["volumes", "scaleIO", "secretRef", "name"], Asset::Secret),
    (&["volumes", "storageos", "secretRef", "name"], Asset::Secret),
    (&["serviceAccountName"], Asset::ServiceAccount),
    (&["serviceAccount"], Asset::ServiceAccount),
    (&["volumes", "persistentVolumeClaim", "claimName"], Asset::VolumeClaim),
    (&["volumeClaimTemplates", "metadata", "name"], Asset::TemplateClaims),
    (&["resourceClaims", "resourceClaimName"], Asset::ResourceClaim),
    (&["spec", "dataSource", "name"], Asset::DataSource),
    (&["spec", "dataSourceRef", "name"], Asset::DataSource),
    // These three are the fields of OAM's own containers.
    (&["containers", "imagePullSecret"], Asset::Secret),
    (&["env", "fromSecret", "name"], Asset::Secret),
    (&["containers", "config", "fromSecret", "name"], Asset::Secret),
];

/// The fields that enclose the `NAMING_FIELDS` in Kubernetes' workloads, and by convention in other kinds.
const ENCLOSING_FIELDS: [(&str, Asset); 12] = [
    ("spec", Asset::Any),
    ("template", Asset::Any),
    ("jobTemplate", Asset::Any),
    ("podTemplate", Asset::Any),
    ("podSpec", Asset::Any),
    ("jobSpec", Asset::Any),
    ("jobTargetRef", Asset::Any),
    ("ephemeral", Asset::DataSource),
    ("volumeClaimTemplate", Asset::DataSource),
    ("volumeClaimTemplates", Asset::DataSource),
    ("initContainers", Asset::Secret),
    ("ephemeralContainers", Asset::Secret),
];

/// The maps whose keys are the user's own, and whose values are only ever text.
const TEXT_MAPS: [&str; 7] =
    ["labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData", "volumeAttributes"];
/// The fields whose text a container receives as it is.
const TEXT_FIELDS: [&str; 4] = ["value", "args", "command", "cmd"];
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
const TOKEN_ACCOUNT: &str = "kubernetes.io/service-account.name";
/// Every pod has this account unless it names another.
const DEFAULT_ACCOUNT: &str = "default";

/// An asset that one field names, with the path of that field.
pub struct NamedAsset {
    pub asset: Asset,
    pub name: String,
    pub path: FieldPath,
    /// The `metadata.name` of the object that has the field, if it has one.
    object_name: Option<String>,
}

impl NamedAsset {
    /// Returns the access that the field gives. The claims of a template are also named after their StatefulSet, which
    /// is called `default_name` unless it has a name of its own.
    pub fn access(&self, default_name: &str) -> Access {
        if self.asset != Asset::TemplateClaims {
            return Access::named(self.asset, self.name.clone());
        }
        let owner = self.object_name.as_deref().unwrap_or(default_name);
        Access::named(self.asset, format!("{}-{owner}-*", self.name))
    }
}

/// Finds every field in `node` that names an asset.
pub fn find(node: Node<'_>, budget: &mut Budget) -> Result<Vec<NamedAsset>, Exhausted> {
    let mut found = Vec::new();
    visit(node, &mut found, budget)?;
    let metadata = node.value.get("metadata").filter(|_| matches!(node.path, Path::Root));
    // Kubernetes fills such a Secret with the token of any account, for whoever can then read it.
    if matches!(node.path, Path::Root) && node.value.get("type").is_some_and(|given| given == TOKEN_TYPE) {
        let account = metadata.and_then(|metadata| metadata.get("annotations")?.get(TOKEN_ACCOUNT)?.as_str());
        let name = account.unwrap_or_default().to_owned();
        found.push(NamedAsset { asset: Asset::ServiceAccount, name, path: "type".into(), object_name: None });
    }
    // Metadata that is a string may be JSON with any name in it, so the whole string stands for the name.
    let object_name = metadata.and_then(|metadata| metadata.get("name").unwrap_or(metadata).as_str());
    if let Some(object_name) = object_name.filter(|name| !name.is_empty()) {
        for named_asset in found.iter_mut().filter(|named_asset| named_asset.asset == Asset::TemplateClaims) {
            budget.spend(object_name.len() as u64)?;
            named_asset.object_name = Some(object_name.to_owned());
        }
    }
    Ok(found)
}

fn visit(node: Node<'_>, found: &mut Vec<NamedAsset>, budget: &mut Budget) -> Result<(), Exhausted> {
    budget.spend(1)?;
    node.items().try_for_each(|item| visit(item, found, budget))?;
    node.entries().try_for_each(|(_, field)| visit(field, found, budget))?;
    let Some(text) = node.as_str().filter(|text| !text.is_empty()) else { return Ok(()) };
    let fields = fields_upwards(&node.path);
    // This runs for every string of every write, and the last field alone rules out most paths.
    let last = fields.clone().next();
    let mut candidates = NAMING_FIELDS.iter().filter(|(ending, _)| ending.last().copied() == last);
    let named = candidates.find(|(ending, _)| ends_with(fields.clone(), ending));
    let may_spell_fields = text.trim_start().starts_with(['{', '[']);
    if (named.is_none() && !may_spell_fields) || is_only_text(fields) {
        return Ok(());
    }
    if let Some(&(_, asset)) = named {
        if asset != Asset::ServiceAccount || text != DEFAULT_ACCOUNT {
            let path = FieldPath::from(node.path);
            budget.spend((node.path.to_string().len() + text.len()) as u64)?;
            found.push(NamedAsset { asset, name: text.to_owned(), path, object_name: None });
        }
        return Ok(());
    }
    // The resolver parses a string that holds JSON, but only if it has the cluster's schema. The controller may have
    // that schema when the server has not.
    budget.spend(text.len() as u64)?;
    match stored_json(text.as_bytes()) {
        Ok(spelled) => visit(Node { value: &spelled, path: node.path }, found, budget),
        Err(_) => Ok(()),
    }
}

/// Returns the asset that a value which is not known yet could name, if it were put at `path`.
pub fn nameable_at(path: &[Step]) -> Option<Asset> {
    let fields = path.iter().rev().filter_map(|step| match step {
        Step::Field(name) => Some(name.as_str()),
        Step::Index(_) => None,
    });
    if fields.clone().nth(1).is_some_and(|parent| ["labels", "annotations"].contains(&parent)) {
        return None;
    }
    let leads_to = |ending: &[&str]| {
        let mut beginnings = (1..=ending.len()).filter_map(|length| ending.get(..length));
        beginnings.any(|beginning| ends_with(fields.clone(), beginning))
    };
    let below = NAMING_FIELDS.iter().filter(|(ending, _)| leads_to(ending)).map(|(_, asset)| *asset);
    let enclosed = ENCLOSING_FIELDS.iter().filter(|(field, _)| leads_to(&[field])).map(|(_, asset)| *asset);
    below.chain(enclosed).reduce(|one, other| if one == other { one } else { Asset::Any })
}

/// Whether a custom kind's schema has room for parts of a pod at `path`, whatever the field is called.
pub fn may_hold_pod_fields(schema: &JsonSchema, path: &[Step], budget: &mut Budget) -> Result<bool, Exhausted> {
    let Some((Step::Field(first), rest)) = path.split_first() else { return Ok(false) };
    let Some(top) = schema.property(first) else { return Ok(false) };
    let declared = rest.iter().try_fold(top.value(), |schema, step| match step {
        Step::Field(name) => {
            schema.get("properties").and_then(|all| all.get(name)).or_else(|| schema.get("additionalProperties"))
        }
        Step::Index(_) => schema.get("items"),
    });
    let starts_naming_field = |name: &String| {
        name != "spec" && NAMING_FIELDS.iter().any(|(ending, _)| ending.first() == Some(&name.as_str()))
    };
    let mut unvisited = Vec::from_iter(declared);
    while let Some(schema) = unvisited.pop() {
        budget.spend(1)?;
        let properties = schema.get("properties").and_then(Value::as_object);
        let is_open = schema.get("x-kubernetes-preserve-unknown-fields").is_some_and(|open| *open == true);
        if is_open || properties.is_some_and(|all| all.keys().any(starts_naming_field)) {
            return Ok(true);
        }
        unvisited.extend(properties.into_iter().flat_map(|all| all.values()));
        unvisited.extend(["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword)));
    }
    Ok(false)
}

/// Returns the names of the fields on a path, from its end to its start.
fn fields_upwards<'a>(path: &'a Path<'a>) -> impl Iterator<Item = &'a str> + Clone {
    let ancestors = std::iter::successors(Some(path), |path| match path {
        Path::Root => None,
        Path::Field(parent, _) | Path::Index(parent, _) => Some(*parent),
    });
    ancestors.filter_map(|path| match path {
        Path::Field(_, name) => Some(*name),
        Path::Root | Path::Index(..) => None,
    })
}

fn ends_with<'a>(mut fields_upwards: impl Iterator<Item = &'a str>, ending: &[&str]) -> bool {
    ending.iter().rev().all(|wanted| fields_upwards.next() == Some(*wanted))
}

fn is_only_text<'a>(mut fields_upwards: impl Iterator<Item = &'a str>) -> bool {
    fields_upwards.next().is_some_and(|field| TEXT_FIELDS.contains(&field))
        || fields_upwards.next().is_some_and(|parent| TEXT_MAPS.contains(&parent))
}
