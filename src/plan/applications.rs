//! Plans the objects that applications render to.

use std::collections::{BTreeSet, HashMap, HashSet};

use cluster::json_client::collection_path;
use controller::package_objects::is_secret;
use futures::{StreamExt, TryStreamExt};
use machinery::field::Diagnostic;
use machinery::json::{items, kind_of};
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::effects::forecast;
use oam::render::application::garbage_collection;
use oam::render::{Reference, label, must_retain, names};
use oam::resolve::APPLICATION;
use oam::vela::{AUTO_UPDATE, COMPONENT_LABEL, PUBLISH_VERSION, Policies};
use packages::instance::is_instance;
use serde_json::{Value, json};

use super::change::ObjectId;
use super::inputs::Input;
use super::live::{Address, Live, Write, lacks_right, verdict_of};
use super::states::{Key, is_application, key_of};
use super::{Action, CONCURRENT_REQUESTS, Change, Error, KINDS_AGE, Plan, Planner, Verdict, kubevela};
use crate::manifests::report::Severity;
use crate::preview::{Failure, Identity, Preview, Removal, Rendered, Rendering, Writes, cluster_of, identity_of};

impl Planner {
    /// Plans the applications among the manifests, and the stored ones whose objects the manifests change.
    pub(super) async fn add_applications(&self, inputs: &[Input<'_>], plan: &mut Plan) -> Result<(), Error> {
        let states = &self.states;
        let input_key = |input: &Input<'_>| Some(key_of(&input.create_offline()?.stored()));
        let inputs: HashMap<Key, &Input<'_>> = inputs.iter().filter_map(|it| Some((input_key(it)?, it))).collect();
        let refused: HashSet<Key> =
            plan.changes.iter().filter(|it| it.is_refused()).map(|it| key_in(&it.object)).collect();
        let all = states.written.keys().chain(states.stored.keys());
        let keys: BTreeSet<&Key> = all.filter(|key| is_application(&key[0]) && !refused.contains(*key)).collect();
        for key in keys.into_iter().filter(|key| inputs.contains_key(*key) || states.changes_dependency_of(key)) {
            let old = states.stored.get(key);
            let Some(new) = states.written.get(key).or(old).filter(|new| !metadata::is_deleting(new)) else { continue };
            let Preview { before, after, removals, is_deferred } = match self.preview(key, new).await {
                Ok(preview) => preview,
                Err(why) => {
                    plan.is_partial = true;
                    plan.report.add_warning(format!("{}: its objects are not planned: {why}", ObjectId::of(new)));
                    continue;
                }
            };
            report_new_failures(&before, &after, new, inputs.get(key).copied(), plan);
            if !inputs.contains_key(key) && before.objects == after.objects {
                continue;
            }
            let mut changes = self.written_objects(new, &before, &after).await?;
            let embedded = after.objects.iter().zip(&changes).filter(|(each, _)| is_instance(&each.object));
            let is_planned = |(each, change): &(&Rendered, &Change)| !each.is_partial && !change.is_refused();
            plan.instances.extend(embedded.filter(is_planned).map(|(each, _)| each.object.clone()));
            if let Some(old) = old.filter(|old| kind_of(old) == APPLICATION) {
                changes.extend(self.removed_from_application([old, new], &before, &after).await?);
            }
            changes.extend(removals.into_iter().map(|removal| change_of(removal, &key[1], is_deferred)));
            let has_effect = states.changed.contains(key) || changes.iter().any(|it| it.action != Action::Unchanged);
            if old.is_some() && has_effect && [&before, &after].iter().any(|rendering| !rendering.is_known()) {
                plan.is_partial = true;
                plan.report.add_warning(format!(
                    "{}: not all of its objects and values are known yet, so more may be changed, restarted or deleted",
                    ObjectId::of(new)
                ));
            }
            let is_same = old.is_some_and(|old| old.get("spec") == new.get("spec")) && before.objects == after.objects;
            if let Some(delay) = old.and_then(|old| delay_of_changes([old, new], is_same, &states.changed)) {
                let affected =
                    changes.iter_mut().filter(|change| ![Action::Unchanged, Action::Create].contains(&change.action));
                affected.for_each(|it| it.warnings.push(delay.to_owned()));
            }
            let application = Some(ObjectId::of(new));
            plan.changes
                .extend(changes.into_iter().map(|change| Change { application: application.clone(), ..change }));
        }
        Ok(())
    }

    /// Returns the objects of a stored application, as far as they can be rendered here.
    pub(super) fn stored_objects_of(&self, application: &Value, kinds: &dyn Kinds) -> Vec<Value> {
        let rendering = Rendering::of(application, &self.states.before, kinds, &self.version);
        rendering.objects.into_iter().map(|each| each.object).collect()
    }

    /// Renders an application before and after the manifests. `new` is its manifest, or else the stored object.
    async fn preview(&self, key: &Key, new: &Value) -> Result<Preview, String> {
        let states = &self.states;
        if !states.is_rendered_by_server {
            let forms = (states.stored.get(key), states.written.get(key));
            let render = |kinds: &dyn Kinds| Preview::of(forms, [&states.before, &states.after], kinds, &self.version);
            return self.kinds.with(KINDS_AGE, render).await.ok_or_else(|| "it does not exist".to_owned());
        }
        let is_needed = |other: &Key| other == key || (other[1] == key[1] && states.changed.contains(other));
        let objects = states.written.iter().filter(|(other, _)| is_needed(other)).map(|(_, object)| object.clone());
        let address = self.address_of(new, &key[1]).await.map_err(|why| why.to_string())?;
        let reply = self.ask_for_preview(&address, &Writes { objects: objects.collect() }).await;
        reply.map_err(|why| {
            format!("you may not read the platform's definitions, and the server gives no preview: {why}")
        })
    }

    async fn written_objects(
        &self,
        application: &Value,
        before: &Rendering,
        after: &Rendering,
    ) -> Result<Vec<Change>, Error> {
        let earlier: HashMap<Identity, &Value> =
            before.objects.iter().map(|each| (identity_of(&each.object), &each.object)).collect();
        let changes = after.objects.iter().map(|rendered| {
            self.written_object(application, earlier.get(&identity_of(&rendered.object)).copied(), rendered)
        });
        futures::stream::iter(changes).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// Compares a rendered object with the live one. Where that cannot be done, it is compared with its `earlier` rendering.
    async fn written_object(
        &self,
        application: &Value,
        earlier: Option<&Value>,
        rendered: &Rendered,
    ) -> Result<Change, Error> {
        let object = &rendered.object;
        let unchecked = |why: String| Change::between(earlier, object).with_verdict(Verdict::NotChecked(why));
        if let Some(cluster) = cluster_of(object) {
            return Ok(unchecked(format!("it goes to the cluster {cluster}")));
        }
        let address = match self.address_of(object, metadata::text(object, "namespace")).await {
            Ok(address) => address,
            Err(why) => return Ok(unchecked(why.to_string())),
        };
        let live = match self.live(&address).await? {
            Live::Hidden => return Ok(unchecked("you may not read it in the cluster".to_owned())),
            Live::Present(live) => Some(live),
            Live::Absent => None,
        };
        let is_kubevela = kind_of(application) == APPLICATION;
        if let Some(live) = &live {
            if is_kubevela && kubevela::leaves_alone(application, live, object) {
                return Ok(Change::new(Action::Unchanged, ObjectId::of(object)));
            } else if let Some(why) = refusal(application, live, object) {
                return Ok(Change::between(None, object).with_verdict(Verdict::Refused(why)));
            }
        } else if is_kubevela && Policies::of(application).only_reads(object) {
            let why = "it is read-only, so the workflow fails unless something else creates it".to_owned();
            return Ok(Change::between(None, object).with_verdict(Verdict::NotChecked(why)));
        }
        let is_our_job = !is_kubevela && Reference::to(object).identity()[..2] == ["batch", "Job"];
        // A Job runs once for each change, whether or not it still exists.
        if is_our_job && earlier == Some(object) && forecast::is_running(application) {
            return Ok(Change::between(earlier, object));
        }
        let estimate = match &live {
            None => Change::between(None, object),
            Some(_) if earlier.is_none() => Change::new(Action::Change, ObjectId::of(object)),
            Some(_) => Change::between(earlier, object),
        };
        if rendered.is_partial {
            return Ok(estimate.with_verdict(Verdict::NotChecked("some of its values arrive at run time".to_owned())));
        }
        if self.is_for_console
            && live.as_ref().is_some_and(|live| is_secret(live) || !is_own(application, live, object))
        {
            let why = "the console compares no Secret, and no object that is yet to be adopted, with the live one";
            return Ok(estimate.with_verdict(Verdict::NotChecked(why.to_owned())));
        }
        // The controller replaces a Job whose pods change.
        let live = live.filter(|_| !(is_our_job && estimate.restarts));
        let live = live.filter(|live| !(is_kubevela && kubevela::recreates(application, live, earlier, object)));
        Ok(self.try_object(application, &address, [live.as_ref(), earlier], rendered, estimate).await)
    }

    /// Writes an object as a dry run, in the way in which its controller would.
    async fn try_object(
        &self,
        application: &Value,
        address: &Address,
        [live, earlier]: [Option<&Value>; 2],
        Rendered { object, is_autoscaled, .. }: &Rendered,
        estimate: Change,
    ) -> Change {
        let (write, body) = match live {
            None => (Write::Create, object.clone()),
            Some(live) if kind_of(application) == APPLICATION => {
                (Write::MergePatch, kubevela::patch(application, live, earlier, object))
            }
            Some(live) => (
                Write::Apply { manager: controller::FIELD_MANAGER },
                controller::preview_body(object, live, *is_autoscaled),
            ),
        };
        match self.try_write(write, address, "Ignore", &body).await {
            Ok(reply) => {
                let compared = live.zip(reply.json().ok()).map(|(live, result)| Change::between(Some(live), &result));
                let change = compared.unwrap_or(estimate);
                let warnings = if change.action == Action::Unchanged { Vec::new() } else { reply.warnings };
                Change { warnings, ..change }.with_verdict(Verdict::Accepted)
            }
            // Validation comes before the check of the name, which the object that is replaced still has.
            Err(error) if error.is_conflict() && live.is_none() => estimate.with_verdict(Verdict::Accepted),
            Err(error) if lacks_right(&error) => {
                estimate.with_verdict(Verdict::NotChecked("you may not write it, not even as a dry run".to_owned()))
            }
            Err(error) => estimate.with_verdict(verdict_of(&error)),
        }
    }

    async fn removed_from_application(
        &self,
        [old, new]: [&Value; 2],
        before: &Rendering,
        after: &Rendering,
    ) -> Result<Vec<Change>, Error> {
        let wanted: HashSet<Identity> = after.objects.iter().map(|each| identity_of(&each.object)).collect();
        let dropped = before.objects.iter().map(|each| &each.object).filter(|it| !wanted.contains(&identity_of(it)));
        let mut changes = Vec::new();
        // An object may be missing only because its component cannot be rendered here.
        let components: HashSet<&str> =
            items(new, "/spec/components").iter().filter_map(|each| each.get("name")?.as_str()).collect();
        let is_certain = |object: &&Value| {
            after.is_complete() || label(object, COMPONENT_LABEL).is_some_and(|name| !components.contains(name))
        };
        let dropped = Vec::from_iter(dropped.filter(is_certain));
        let is_run_by_us = !dropped.is_empty()
            && matches!(self.live_form_of(old).await?, Live::Present(live) if kubevela::is_run_by_us(&live));
        for object in dropped {
            let live = match self.live_form_of(object).await? {
                Live::Present(live) if kubevela::controls(new, &live) => Some(live),
                Live::Present(_) | Live::Absent => continue,
                Live::Hidden => None,
            };
            let is_kept = if is_run_by_us {
                kubevela::keeps([old, new], object, live.as_ref(), self.holds_claims(object).await)
            } else {
                garbage_collection::keeps(new, object)
            };
            let is_shared = live.is_some_and(|live| kubevela::is_shared_with_others(new, &live));
            let action = if is_kept || is_shared { Action::Retain } else { Action::Delete };
            changes.push(Change::new(action, ObjectId::of(object)));
        }
        Ok(changes)
    }

    /// An object in another cluster, or of a kind that cannot be looked up, counts as hidden.
    pub(super) async fn live_form_of(&self, object: &Value) -> Result<Live, Error> {
        match self.address_of(object, metadata::text(object, "namespace")).await {
            Ok(address) if cluster_of(object).is_none() => self.live(&address).await,
            _ => Ok(Live::Hidden),
        }
    }

    /// Whether an object is a Namespace in which the caller can see a claim that has to be retained.
    pub(super) async fn holds_claims(&self, object: &Value) -> bool {
        let [group, kind, name] = Reference::to(object).identity();
        if !group.is_empty() || kind != "Namespace" || cluster_of(object).is_some() {
            return false;
        }
        let claims = self.api.get(&collection_path("v1", &name, "persistentvolumeclaims")).await.unwrap_or_default();
        // The items of a list have no kind, by which a claim without a mark would be known.
        let unmarked = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"});
        items(&claims, "/items").iter().filter(|claim| !metadata::is_deleting(claim)).any(|claim| {
            let mut typed = unmarked.clone();
            metadata::set_field(&mut typed, "metadata", claim.get("metadata").cloned());
            must_retain(None, Some(&typed))
        })
    }
}

fn change_of(removal: Removal, namespace: &str, is_deferred: bool) -> Change {
    let Reference { api_version, kind, name } = removal.object;
    let object = ObjectId { api_version, kind, namespace: namespace.to_owned(), name };
    let action = if removal.is_retained { Action::Retain } else { Action::Delete };
    let warnings = Vec::from_iter(is_deferred.then(|| "this waits until every instance resolves".to_owned()));
    Change { warnings, ..Change::new(action, object) }
}

/// Says why an application's controller would not make a change now. `is_same` is whether the manifests leave what the
/// application renders as it is, and `changed` has the objects that they change.
fn delay_of_changes([old, new]: [&Value; 2], is_same: bool, changed: &BTreeSet<Key>) -> Option<&'static str> {
    if kind_of(new) == APPLICATION {
        waits_for_workflow(old, new, changed).then_some("the controller does this only when it next runs the workflow")
    } else if oam::annotations::is_suspended(new) {
        Some("the configuration is suspended, so this waits for `resume`")
    } else {
        let is_rolled_back = is_same && old.pointer("/status/rolledBackTo").is_some();
        is_rolled_back.then_some("this release has failed, so this waits for another change or for `resume --retry`")
    }
}

/// Whether an Application is left as it runs, although its objects would now be rendered differently.
fn waits_for_workflow(old: &Value, new: &Value, changed: &BTreeSet<Key>) -> bool {
    let may_be_input = |[kind, namespace, _]: &Key| {
        ["Policy", "Workflow"].contains(&kind.as_str()) && namespace == metadata::text(new, "namespace")
    };
    match [old, new].map(|object| metadata::annotation(object, PUBLISH_VERSION)) {
        [old_version, new_version @ Some(_)] => old_version == new_version,
        [Some(_), None] => false,
        [None, None] => {
            old.get("spec") == new.get("spec")
                && metadata::annotation(new, AUTO_UPDATE) != Some("true")
                && !changed.iter().any(may_be_input)
        }
    }
}

fn key_in(object: &ObjectId) -> Key {
    [&object.kind, &object.namespace, &object.name].map(Clone::clone)
}

/// Whether a live object has the labels of the application that renders it.
fn is_own(application: &Value, live: &Value, rendered: &Value) -> bool {
    if kind_of(application) == APPLICATION {
        return kubevela::controls(application, live);
    }
    label(live, names::CONFIGURATION_LABEL)
        .is_some_and(|name| Some(name) == label(rendered, names::CONFIGURATION_LABEL))
}

/// Returns why the application's controller would not write to a live object.
fn refusal(application: &Value, live: &Value, rendered: &Value) -> Option<String> {
    if kind_of(application) == APPLICATION {
        return kubevela::refusal(application, live, rendered);
    }
    let has_same = |key| label(live, key) == label(rendered, key);
    // Only the instance or scope that left a retained object takes it up again.
    let is_owned = !items(live, "/metadata/ownerReferences").is_empty();
    let is_own = has_same(names::CONFIGURATION_LABEL)
        && (is_owned || (has_same(names::INSTANCE_LABEL) && has_same(names::SCOPE_LABEL)));
    if is_own || (!is_owned && oam::annotations::may_adopt(application)) {
        return None;
    }
    let advice = if is_owned { "" } else { "; the annotation oam.dev/adopt=true would adopt it" };
    Some(format!("an object of this name exists, and does not belong to this application{advice}"))
}

/// Reports what keeps an application from being rendered, unless it did so before the manifests too.
fn report_new_failures(
    before: &Rendering,
    after: &Rendering,
    application: &Value,
    input: Option<&Input<'_>>,
    plan: &mut Plan,
) {
    // A message starts with its subject, which a new name or position changes.
    fn cause(failure: &Failure) -> &str {
        failure.message.split_once(": ").map_or(&failure.message, |(_, cause)| cause)
    }
    let known: HashSet<&str> = before.failures.iter().map(cause).collect();
    for failure in after.failures.iter().filter(|failure| !known.contains(cause(failure))) {
        // What is not found may yet be made, such as the revision of a component among the manifests.
        let breaks_running = !failure.is_missing && !before.objects.is_empty();
        let message = format!("it cannot be rendered in full: {}", failure.message);
        match input {
            Some(input) => {
                let severity = if breaks_running { Severity::Error } else { Severity::Warning };
                plan.report.add(severity, &input.subject, Diagnostic { message, ..Diagnostic::warning("spec", "") });
            }
            None if breaks_running => plan.report.add_error(None, format!("{}: {message}", ObjectId::of(application))),
            None => plan.report.add_warning(format!("{}: {message}", ObjectId::of(application))),
        }
    }
}
