//! Compares a list of objects with the cluster, and finds the reasons not to apply it. It changes nothing.

use std::cmp::Reverse;

use machinery::json::{items, kind_of, text};
use machinery::metadata::{self, annotation};
use machinery::names::dns_label;
use oam::resolve::Retention;
use packages::resource::GROUP;
use serde_json::Value;

use super::api::Served;
use super::object::{ADMISSION_GROUP, Reference, Stage, WAITS_FOR, owner_of, prepare, texts};
use super::{Api, Error, Options, Record, Refusal, Result, Wanted};
use crate::plan::diff;

pub enum Action {
    Create,
    /// It holds the difference.
    Change(String),
    /// The object was not the owner's. It holds the difference.
    TakeOver(String),
    Leave,
}

pub struct Step {
    pub reference: Reference,
    pub object: Value,
    pub action: Action,
    /// The Deployment that has to be available first, as `NAMESPACE/NAME`.
    pub waits_for: Option<String>,
}

pub struct Removal {
    pub reference: Reference,
    pub uid: String,
}

#[derive(Default)]
pub struct Plan {
    /// Each of these two lists is in the order in which it is carried out.
    pub steps: Vec<Step>,
    pub removals: Vec<Removal>,
    /// The objects that are no longer wanted, and that stay all the same.
    pub kept: Vec<Reference>,
    pub notes: Vec<String>,
}

impl Plan {
    /// Fails with every refusal that it finds. `namespace` is that of the namespaced objects that name none.
    pub async fn make(
        api: &Api,
        record: &Record,
        objects: Vec<Wanted>,
        namespace: &str,
        options: Options,
    ) -> Result<Plan> {
        let (mut plan, mut refusals) = (Plan::default(), Vec::new());
        for (reference, mut wanted) in plan.locate(api, objects, namespace, &mut refusals).await? {
            if reference.kind == "ClusterRole" && reference.name.starts_with(super::record::NAME_PREFIX) {
                refusals.push(Refusal::ReservedName(reference.name.clone()));
            }
            prepare(&mut wanted.object, &reference, record.owner());
            if reference.stage() == Stage::Admission && !options.allow_broad_webhooks {
                refusals.extend(items(&wanted.object, "/webhooks").iter().filter_map(check_webhook));
            }
            match step(api, record.owner(), reference, wanted, options.take_over).await {
                Ok(step) => plan.steps.push(step),
                Err(Error::Refused(more)) => refusals.extend(more),
                Err(error) => return Err(error),
            }
        }
        Error::refuse_for(refusals)?;
        plan.add_removals(api, record).await?;
        Ok(plan)
    }

    /// Returns the plan that removes everything of an owner.
    pub async fn removing_all(api: &Api, record: &Record) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.add_removals(api, record).await?;
        Ok(plan)
    }

    pub fn references(&self) -> Vec<Reference> {
        self.steps.iter().map(|step| step.reference.clone()).collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.removals.is_empty() && self.steps.iter().all(|step| matches!(step.action, Action::Leave))
    }

    /// Finds each object's place in the API, and sorts them by stage.
    async fn locate(
        &mut self,
        api: &Api,
        objects: Vec<Wanted>,
        default_namespace: &str,
        refusals: &mut Vec<Refusal>,
    ) -> Result<Vec<(Reference, Wanted)>> {
        let mut kinds = Vec::new();
        for Wanted { object, .. } in &objects {
            let served = api.served(text(object, "/apiVersion"), kind_of(object)).await?;
            kinds.push(served.or_else(|| objects.iter().find_map(|crd| defined_by(&crd.object, object))));
        }
        let mut located: Vec<(Reference, Wanted)> = Vec::new();
        for (wanted, served) in objects.into_iter().zip(kinds) {
            let [api_version, kind, name] =
                ["/apiVersion", "/kind", "/metadata/name"].map(|pointer| text(&wanted.object, pointer).to_owned());
            let Some(Served { plural, is_namespaced }) = served else {
                let object = format!("{kind} {name}");
                match wanted.is_optional {
                    true => {
                        self.notes.push(format!("{object} is left out: {api_version} does not serve its kind here"))
                    }
                    false => refusals.push(Refusal::Unserved { object, api_version }),
                }
                continue;
            };
            let namespace = match metadata::text(&wanted.object, "namespace") {
                _ if !is_namespaced => "",
                "" => default_namespace,
                given => given,
            };
            let reference = Reference { api_version, kind, plural, namespace: namespace.to_owned(), name };
            located.retain(|(earlier, _)| !earlier.is_same(&reference));
            located.push((reference, wanted));
        }
        located.sort_by_key(|(reference, _)| reference.stage());
        Ok(located)
    }

    /// Adds the recorded objects that no step has. One that is no longer marked as the owner's is passed over.
    async fn add_removals(&mut self, api: &Api, record: &Record) -> Result<()> {
        for reference in record.objects() {
            if self.steps.iter().any(|step| step.reference.is_same(reference)) {
                continue;
            }
            let live = api.find(&reference.path()).await?;
            let Some(live) = live.filter(|live| owner_of(live) == Some(record.owner())) else { continue };
            let is_marked = annotation(&live, "helm.sh/resource-policy") == Some("keep")
                || Retention::marked_on(&live) == Some(Retention::Keep);
            if reference.holds_data() || is_marked {
                self.kept.push(reference.clone());
            } else {
                self.removals.push(Removal { reference: reference.clone(), uid: metadata::text(&live, "uid").into() });
            }
        }
        self.removals.sort_by_key(|removal| Reverse(removal.reference.stage()));
        Ok(())
    }
}

/// Returns where an object will be served, if `crd` is a CRD of its kind.
fn defined_by(crd: &Value, object: &Value) -> Option<Served> {
    let (group, version) = text(object, "/apiVersion").split_once('/')?;
    let plural = text(crd, "/spec/names/plural");
    let defines = kind_of(crd) == "CustomResourceDefinition"
        && (text(crd, "/spec/group"), text(crd, "/spec/names/kind")) == (group, kind_of(object))
        && has_version(crd, version)
        && dns_label(plural).is_none();
    defines.then(|| Served { plural: plural.to_owned(), is_namespaced: text(crd, "/spec/scope") == "Namespaced" })
}

fn has_version(crd: &Value, version: &str) -> bool {
    items(crd, "/spec/versions").iter().any(|entry| text(entry, "/name") == version)
}

fn check_webhook(webhook: &Value) -> Option<Refusal> {
    let mut groups = items(webhook, "/rules").iter().flat_map(|rule| texts(rule, "/apiGroups"));
    let what = groups.find_map(|group| match group {
        "*" => Some("all API groups"),
        ADMISSION_GROUP => Some("the configuration of admission"),
        GROUP => Some("service packages"),
        _ => None,
    })?;
    Some(Refusal::BroadWebhook { webhook: text(webhook, "/name").to_owned(), what })
}

async fn step(api: &Api, owner: &str, reference: Reference, wanted: Wanted, take_over: bool) -> Result<Step> {
    let Wanted { object, only_if_absent, .. } = wanted;
    let live = api.find(&reference.path()).await?;
    let action = match &live {
        None => dry_run(api, &reference, &object).await.map(|_| Action::Create)?,
        Some(live) if metadata::is_deleting(live) => return Err(Refusal::Deleting(reference.to_string()).into()),
        Some(_) if only_if_absent => Action::Leave,
        Some(live) => {
            let is_own = owner_of(live) == Some(owner);
            if !is_own && !take_over {
                let owner = owner_of(live).map(str::to_owned);
                return Err(Refusal::Foreign { object: reference.to_string(), owner }.into());
            }
            if reference.stage() == Stage::Crds {
                check_stored_versions(live, &object)?;
            }
            let result = dry_run(api, &reference, &object).await?;
            match diff::unified(live, result.as_ref().unwrap_or(&object)) {
                difference if !is_own => Action::TakeOver(difference.unwrap_or_default()),
                Some(difference) => Action::Change(difference),
                None => Action::Leave,
            }
        }
    };
    // A webhook that is in force already must get its new caBundle at once, because the pods get the new certificate.
    let waited_for = live.as_ref().and_then(|live| annotation(live, WAITS_FOR));
    let waits_for = annotation(&object, WAITS_FOR).filter(|name| Some(*name) != waited_for).map(str::to_owned);
    Ok(Step { reference, object, action, waits_for })
}

fn check_stored_versions(live: &Value, crd: &Value) -> Result<()> {
    let dropped = texts(live, "/status/storedVersions").into_iter().filter(|version| !has_version(crd, version));
    let refusal = |version: &str| Refusal::DropsStoredVersion {
        crd: metadata::text(crd, "name").to_owned(),
        version: version.to_owned(),
    };
    Error::refuse_for(dropped.map(refusal).collect())
}

/// Returns the object as the cluster would store it, or `None` if that needs a namespace, a role or a kind that an
/// earlier step creates.
async fn dry_run(api: &Api, reference: &Reference, object: &Value) -> Result<Option<Value>> {
    match api.apply(&reference.path(), object, true).await {
        Ok(result) => Ok(Some(result)),
        Err(error) if error.code() == Some(404) => Ok(None),
        // Server-side apply answers an unknown field with 500.
        Err(Error::Request { error, .. }) if matches!(error.code(), Some(400 | 403 | 422 | 500)) => {
            Err(Refusal::ByCluster { object: reference.to_string(), error }.into())
        }
        Err(error) => Err(error),
    }
}
