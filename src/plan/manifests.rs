//! Plans the writes of the manifests themselves.

use std::collections::HashSet;

use apiserver::offline::Rules;
use cluster::json_client::{RequestError, object_path};
use futures::{StreamExt, TryStreamExt};
use machinery::field::{Diagnostic, Faults};
use machinery::json::{items, kind_of};
use machinery::kinds::{Kinds, split_api_version};
use machinery::metadata;
use oam::resolve::{Library, Strictness};
use oam::review::{self, DryRun, Review};
use packages::instance::is_instance;
use serde_json::Value;

use super::change::ObjectId;
use super::inputs::Input;
use super::live::{Live, NoAddress, Write, verdict_of};
use super::states::{key_of, written_over};
use super::{Action, CONCURRENT_REQUESTS, Change, Error, KINDS_AGE, Plan, Planner, Verdict, diff};
use crate::manifests::recognize::api_version_of;
use crate::manifests::report::Severity;

/// What the manifests create that others among them need before the cluster can judge them.
struct Prerequisites<'a> {
    namespaces: Vec<&'a Value>,
    /// The group and the kind of each CRD.
    custom_kinds: HashSet<(&'a str, &'a str)>,
}

type Planned = (Change, Vec<(Severity, Diagnostic)>);

impl<'a> Prerequisites<'a> {
    fn among(inputs: &'a [Input<'_>]) -> Self {
        let of_kind = |kind| inputs.iter().map(|input| &input.written).filter(move |object| kind_of(object) == kind);
        let text = |object: &'a Value, pointer| object.pointer(pointer)?.as_str();
        let kind_in = |crd| text(crd, "/spec/group").zip(text(crd, "/spec/names/kind"));
        Prerequisites {
            namespaces: of_kind("Namespace").collect(),
            custom_kinds: of_kind("CustomResourceDefinition").filter_map(kind_in).collect(),
        }
    }

    fn namespace(&self, name: &str) -> Option<&'a Value> {
        self.namespaces.iter().copied().find(|namespace| metadata::text(namespace, "name") == name)
    }

    fn verdict_of(&self, error: &RequestError, input: &Input<'_>) -> Verdict {
        match error.code() {
            Some(404) if self.namespace(&input.subject.object.namespace).is_some() => {
                Verdict::NotChecked("its namespace does not exist yet".to_owned())
            }
            Some(404) => Verdict::Refused(error.to_string()),
            _ => verdict_of(error),
        }
    }
}

/// Whether two reviews have found the same problems and the same objects.
fn are_alike(one: &Review, other: &Review) -> bool {
    one.problems.iter().eq(other.problems.iter())
        && one.dry_runs.iter().map(DryRun::object).eq(other.dry_runs.iter().map(DryRun::object))
}

/// Returns the manager that owns the most of an object by server-side apply. Only its apply removes a field.
fn main_applier(live: &Value) -> Option<&str> {
    let is_applier = |entry: &&Value| entry["operation"] == "Apply" && entry.get("subresource").is_none();
    let appliers = items(live, "/metadata/managedFields").iter().filter(is_applier);
    appliers.max_by_key(|entry| entry["fieldsV1"].to_string().len())?.get("manager")?.as_str()
}

/// Returns what `kubectl apply` last wrote, without the empty map of annotations that it adds. A patch that removed that
/// would remove everyone's annotations.
fn last_applied_content(live: &Value) -> Value {
    let mut recorded = diff::last_applied(live);
    let written = recorded.get_mut("metadata").map(|metadata| oam::render::compact(metadata.take()));
    metadata::set_field(&mut recorded, "metadata", written);
    recorded
}

impl Planner {
    pub(super) async fn add_manifests(&self, inputs: &[Input<'_>], plan: &mut Plan) -> Result<(), Error> {
        let prerequisites = Prerequisites::among(inputs);
        let planned = inputs.iter().map(async |input| match input.rules {
            Some(rules) => self.oam_manifest(input, rules, &prerequisites).await.map(|planned| (planned, None)),
            None => self.other_manifest(input, &prerequisites).await.map(|(change, it)| ((change, Vec::new()), it)),
        });
        let planned: Vec<(Planned, Option<Value>)> =
            futures::stream::iter(planned).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        for (input, ((change, diagnostics), stored)) in inputs.iter().zip(planned) {
            if is_instance(&input.written) && !change.is_refused() {
                // The write keeps the values of other managers, and a merge patch drops the manifest's nulls.
                let mut instance = stored.unwrap_or_else(|| input.written.clone());
                metadata::set(&mut instance, "namespace", Some(input.subject.object.namespace.as_str().into()));
                plan.instances.push(instance);
            }
            plan.changes.push(change);
            for (severity, diagnostic) in diagnostics {
                plan.report.add(severity, &input.subject, diagnostic);
            }
        }
        Ok(())
    }

    /// Plans an object that only the cluster judges, as its earlier writer would write it. For an instance, the second
    /// result is what the write would store.
    async fn other_manifest(
        &self,
        input: &Input<'_>,
        prerequisites: &Prerequisites<'_>,
    ) -> Result<(Change, Option<Value>), Error> {
        let mut object = input.written.clone();
        let namespace = &input.subject.object.namespace;
        let address = match self.address_of(&object, namespace).await {
            Ok(address) => address,
            Err(why) => {
                let kind = (split_api_version(api_version_of(&object)).0, kind_of(&object));
                let verdict = match why {
                    NoAddress::Unavailable(why) => Verdict::NotChecked(why.to_string()),
                    _ if prerequisites.custom_kinds.contains(&kind) => {
                        Verdict::NotChecked("its CRD does not exist yet".to_owned())
                    }
                    not_served => Verdict::Refused(not_served.to_string()),
                };
                return Ok((Change::between(None, &object).with_verdict(verdict), None));
            }
        };
        metadata::set(&mut object, "namespace", address.is_namespaced.then(|| namespace.as_str().into()));
        let live = self.live(&address).await?;
        let (write, body) = match &live {
            Live::Absent => (Write::Create, object.clone()),
            Live::Hidden => (Write::MergePatch, object.clone()),
            Live::Present(live) if self.is_for_console => (Write::Replace, written_over(live, &object, true)),
            Live::Present(live) => match main_applier(live) {
                Some(manager) => (Write::Apply { manager }, object.clone()),
                None => (Write::MergePatch, diff::merge_patch(&last_applied_content(live), &object)),
            },
        };
        let reply = self.try_write(write, &address, "Strict", &body).await;
        let result = reply.as_ref().ok().and_then(|reply| reply.json().ok());
        let change = match (&live, &result) {
            (Live::Absent, _) => Change::between(None, &object),
            (Live::Present(live), Some(result)) => Change::between(Some(live), result),
            _ => Change::new(Action::Change, ObjectId::of(&object)),
        };
        let change = match reply {
            Ok(reply) => Change { warnings: reply.warnings, ..change }.with_verdict(Verdict::Accepted),
            Err(error) => change.with_verdict(prerequisites.verdict_of(&error, input)),
        };
        Ok((change, result.filter(is_instance)))
    }

    /// Plans an OAM object. It is checked here against the state after all manifests, and by the server as it stands.
    async fn oam_manifest(
        &self,
        input: &Input<'_>,
        rules: &Rules,
        prerequisites: &Prerequisites<'_>,
    ) -> Result<Planned, Error> {
        let Some(create) = input.create_offline() else {
            return Ok((Change::between(None, &input.written), Vec::new()));
        };
        let manifest = create.stored();
        let key = key_of(&manifest);
        let new = self.states.written.get(&key).unwrap_or(&manifest);
        let old = self.states.stored.get(&key);
        let mut change = Change::between(old, new);
        change.object.api_version.clone_from(&rules.api_version);

        let in_written_version = |object: &Value| rules.resource.convert(object.clone(), rules.version.name);
        let [new, old] = [Some(new), old].map(|object| object.map(in_written_version));
        let review_in = |library: &dyn Library, kinds: &dyn Kinds| {
            let cluster = review::Cluster { library, kinds, version: &self.version };
            let new = new.as_ref().filter(|_| change.action != Action::Unchanged);
            new.map(|new| review::review(new, old.as_ref(), cluster)).unwrap_or_default()
        };
        let review = |kinds: &dyn Kinds| {
            let after = review_in(&self.states.after, kinds);
            let depends_on_others =
                self.states.changes_dependency_of(&key) && !are_alike(&review_in(&self.states.before, kinds), &after);
            (after.problems, depends_on_others)
        };
        let (problems, depends_on_others) = self.kinds.with(KINDS_AGE, review).await;
        // The console has no saved platform, so only the server knows whether a definition is installed.
        let problems = if self.states.is_rendered_by_server { Default::default() } else { problems };
        let label = match problems.depend_on_strictness() {
            true => self.strictness_label(&input.subject.object.namespace, prerequisites).await,
            false => None,
        };
        let settle = |_: &Value, faults: &mut Faults| {
            problems.into_faults(Strictness::of_label(label.as_deref(), faults), faults);
        };
        let checked = create.validate(settle);
        let is_valid = checked.faults.is_empty();
        let faults = checked.faults.into_iter().map(|fault| (Severity::Error, fault));
        let diagnostics: Vec<_> =
            faults.chain(checked.warnings.into_iter().map(|it| (Severity::Warning, it))).collect();
        if !is_valid {
            return Ok((change.with_verdict(Verdict::Refused("it has errors".to_owned())), diagnostics));
        }
        if change.action == Action::Unchanged {
            return Ok((change, diagnostics));
        }

        let Ok(address) = self.address_of(&input.written, &input.subject.object.namespace).await else {
            return Ok((change, diagnostics));
        };
        let reply = match &old {
            Some(old) => {
                self.try_write(
                    Write::Replace,
                    &address,
                    "Strict",
                    &written_over(old, &input.written, self.is_for_console),
                )
                .await
            }
            None => self.try_write(Write::Create, &address, "Strict", &input.written).await,
        };
        let verdict = match reply {
            Ok(reply) => {
                // The server has not seen the other manifests, so its warnings may no longer hold once it has.
                let is_new = |warning: &String| diagnostics.iter().all(|(_, known)| known.to_string() != *warning);
                change
                    .warnings
                    .extend(reply.warnings.into_iter().filter(is_new).filter(|_| self.states.changed.len() == 1));
                Verdict::Accepted
            }
            Err(error) if depends_on_others && error.code() == Some(422) && !error.causes().is_empty() => {
                Verdict::NotChecked(format!("until the other manifests are applied, the server says: {error}"))
            }
            Err(error) => prerequisites.verdict_of(&error, input),
        };
        Ok((change.with_verdict(verdict), diagnostics))
    }

    /// Returns the label that sets a namespace's strictness. A caller who may not read it still gets the server's verdict.
    async fn strictness_label(&self, name: &str, prerequisites: &Prerequisites<'_>) -> Option<String> {
        let label_of = |namespace: &Value| oam::render::label(namespace, Strictness::LABEL).map(str::to_owned);
        if let Some(written) = prerequisites.namespace(name).and_then(label_of) {
            return Some(written);
        }
        label_of(&self.api.get(&object_path("v1", "", "namespaces", name)).await.ok()?)
    }
}
