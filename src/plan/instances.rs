//! Plans the objects of ServiceInstances. Their charts are rendered here, with the caller's Helm.

use std::collections::HashSet;

use cluster::json_client::{RequestError, object_path};
use controller::instance_releases::{Packed, Rendering};
use controller::package_objects::{self, Labeller, PackageError, is_autoscaled, is_hook, is_secret, private};
use k8s_openapi::ByteString;
use machinery::metadata::{self, annotation};
use oam::render::{Reference, label};
use packages::instance::{self, NAME_LABEL, REGENERATE_ANNOTATION, Spec, Status, dependency_name, written_digest};
use packages::resource::{API_VERSION, object_name};
use serde::Deserialize;
use serde_json::Value;

use super::change::ObjectId;
use super::live::{Live, NoAddress, Write, lacks_right, verdict_of};
use super::{Action, Change, Error, Plan, Planner, Verdict};
use crate::installed;

/// A plan is often posted where more people read it than may read the Secrets. These stand in for what it leaves out.
const HIDDEN_DIFF: &str = "the difference is not shown, because the object may hold secret values";
const WITHHELD_ANSWER: &str = "the cluster's words are withheld, as they may quote a secret value";

/// Why the objects of an instance cannot be planned.
#[derive(Debug, thiserror::Error)]
enum Unknown {
    #[error(transparent)]
    Read(#[from] installed::Error),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("you may not read its package")]
    HiddenPackage,
    #[error("its package is not published")]
    NoPackage,
    #[error("the Secret {0} has no text under the key that it names")]
    NoSecretValue(String),
    #[error("the Secret of its last release is not the one that the controller wrote")]
    ReplacedRelease,
    #[error("there is no program {0} to render its chart; see --helm")]
    NoHelm(String),
    #[error("a shared console renders no package; `oam-apiserver plan` does")]
    HelmNotRun,
    #[error("the console reads no Secret that the instance does not use already; `oam-apiserver plan` does")]
    NewSecretValue,
    /// The controller would fail in the same way.
    #[error("{0}")]
    Fails(String),
}

/// The release that was applied last, and the one that would follow it.
struct Releases {
    applied: Option<Rendering>,
    next: Rendering,
    /// The names of the instances that the next release needs.
    dependencies: Vec<String>,
}

fn objects_of(release: &Rendering) -> impl Iterator<Item = &Value> {
    release.objects.iter().chain(&release.monitors)
}

impl Releases {
    fn earlier_form_of(&self, object: &Value) -> Option<&Value> {
        let identity = Reference::to(object).identity();
        objects_of(self.applied.as_ref()?).find(|each| Reference::to(each).identity() == identity)
    }

    /// A diff shows both forms of an object, so both releases count. The live object may be from yet another.
    fn may_hold_password(&self, object: &Value) -> bool {
        let reference = Reference::to(object);
        is_secret(object) || self.applied.iter().chain([&self.next]).any(|it| it.may_hold_password(&reference))
    }
}

impl Planner {
    /// Plans the objects of the instances that the manifests write, or that their configurations embed.
    pub(super) async fn add_instances(&self, plan: &mut Plan) -> Result<(), Error> {
        for new in std::mem::take(&mut plan.instances) {
            let id = ObjectId::of(&new);
            let old = match self.api.get(&object_path(API_VERSION, &id.namespace, instance::PLURAL, &id.name)).await {
                Err(error) if matches!(error.code(), Some(403 | 404)) => None,
                found => Some(found?),
            };
            if old.as_ref().is_some_and(|old| written_digest(old) == written_digest(&new)) {
                continue;
            }
            let status = old.as_ref().map(Status::of).unwrap_or_default();
            match self.releases(&new, &status).await {
                Ok(releases) => {
                    releases.next.notes.iter().for_each(|note| plan.report.add_warning(format!("{id}: {note}")));
                    let mut changes = self.changes_of_release(&new, &releases).await?;
                    changes.extend(removals(&id.namespace, &status, &releases));
                    plan.changes.extend(changes.into_iter().map(|it| Change { application: Some(id.clone()), ..it }));
                }
                Err(Unknown::Fails(why)) => plan.report.add_error(None, format!("{id}: {why}")),
                Err(why) => {
                    // The console says of a new instance too that its plan is not whole.
                    plan.is_partial |= old.is_some() || self.is_for_console;
                    plan.report.add_warning(format!("{id}: its objects are not planned: {why}"));
                }
            }
            let regenerate = annotation(&new, REGENERATE_ANNOTATION);
            if regenerate.is_some() && old.is_some_and(|old| annotation(&old, REGENERATE_ANNOTATION) != regenerate) {
                plan.is_partial = true;
                plan.report.add_warning(format!("{id}: the values that it generates anew may change and restart more"));
            }
        }
        Ok(())
    }

    async fn releases(&self, instance: &Value, status: &Status) -> Result<Releases, Unknown> {
        let helm = self.helm.as_ref().ok_or(Unknown::HelmNotRun)?;
        let [name, namespace] = ["name", "namespace"].map(|field| metadata::text(instance, field));
        let secret = async |name: &str| self.api.get(&object_path("v1", namespace, "secrets", name)).await;
        let spec = Spec::of(instance);
        let mut applied = None;
        if let Some(release) = status.applied_release() {
            let packed = Packed::of(&secret(&release.secret_name).await?, release);
            applied = Some(packed.and_then(|packed| packed.unpack()).ok_or(Unknown::ReplacedRelease)?);
        }
        // A chart could spell a value out in the names of its objects.
        let used = applied.as_ref().map(|applied| oam::status::read::<Spec>(&applied.spec)).unwrap_or_default();
        if self.is_for_console && spec.values_from().iter().any(|from| !used.values_from().contains(from)) {
            return Err(Unknown::NewSecretValue);
        }
        let mut secret_values = Vec::new();
        for source in spec.values_from().iter().map(|from| &from.secret_key_ref) {
            let found = secret(&source.name).await?;
            let bytes = found.get("data").and_then(|data| ByteString::deserialize(data.get(&source.key)?).ok());
            let text = bytes.and_then(|ByteString(bytes)| String::from_utf8(bytes).ok());
            secret_values.push(text.ok_or_else(|| Unknown::NoSecretValue(source.name.clone()))?);
        }
        let archive = self.archive(namespace, &spec, status).await?;
        let target = self.sources.target(namespace, name).await?;
        let next = tokio::task::block_in_place(|| {
            let output = package_objects::output(helm, &archive, &target, &spec, &secret_values)?;
            let dependencies = output.dependencies.iter().map(|it| dependency_name(name, &it.package)).collect();
            let mut next = output.preview(applied.as_ref(), &secret_values)?;
            next.spec = instance.get("spec").cloned().unwrap_or_default();
            private::mark_objects(&mut next, applied.as_ref());
            Ok((next, dependencies))
        });
        match next {
            Ok((next, dependencies)) => Ok(Releases { applied, next, dependencies }),
            Err(PackageError::Helm(controller::HelmError::NotInstalled(program))) => {
                Err(Unknown::NoHelm(program.display().to_string()))
            }
            Err(error) => Err(Unknown::Fails(error.safe_message(&secret_values))),
        }
    }

    /// Returns the archive of an instance's package, from the cluster or else from `--definitions`.
    async fn archive(&self, namespace: &str, spec: &Spec, status: &Status) -> Result<Vec<u8>, Unknown> {
        let name = object_name(&spec.package, &spec.version.parse().map_err(|_| Unknown::NoPackage)?);
        let pinned = status.pinned_digest(&spec.version);
        let why_not = match self.api.find_package(namespace, &self.platform_namespaces, &name, pinned).await {
            Ok(Some((namespace, digest))) => {
                return self.sources.archive(namespace, &name, &digest).await?.ok_or(Unknown::NoPackage);
            }
            Ok(None) => Unknown::NoPackage,
            Err(error) if error.code() == Some(403) && self.is_for_console => Unknown::HiddenPackage,
            Err(error) => error.into(),
        };
        self.packages.archive(&spec.package, &spec.version).map(<[u8]>::to_vec).ok_or(why_not)
    }

    async fn changes_of_release(&self, instance: &Value, releases: &Releases) -> Result<Vec<Change>, Error> {
        let namespace = metadata::text(instance, "namespace");
        let labeller = Labeller::new(instance, &releases.next);
        let mut changes = Vec::new();
        for object in objects_of(&releases.next) {
            let mut change = if is_hook(object) {
                let events = annotation(object, "helm.sh/hook").unwrap_or_default();
                let why = format!("it is a hook, which runs only at {events}");
                Change::between(None, &labeller.prepare(object)).with_verdict(Verdict::NotChecked(why))
            } else {
                self.release_object(&labeller, releases, object, namespace).await?
            };
            if releases.may_hold_password(object) {
                change = without_diff(change);
            }
            if let Some(Verdict::Refused(why)) = &change.verdict
                && releases.next.monitors.contains(object)
            {
                let why = format!("the instance runs without it while the cluster refuses it: {why}");
                change.verdict = Some(Verdict::NotChecked(why));
            }
            changes.push(change);
        }
        Ok(changes)
    }

    /// Compares an object with the live one by a dry run. Where that cannot be done, it is compared with its earlier form.
    async fn release_object(
        &self,
        labeller: &Labeller<'_>,
        releases: &Releases,
        rendered: &Value,
        namespace: &str,
    ) -> Result<Change, Error> {
        let earlier = releases.earlier_form_of(rendered);
        let object = labeller.prepare(rendered);
        let estimate = Change::between(earlier.map(|earlier| labeller.prepare(earlier)).as_ref(), &object);
        let address = match self.address_of(&object, namespace).await {
            Ok(address) if address.is_namespaced => address,
            Ok(_) => {
                let why = "it has no namespace, and waits for `package install --instance`".to_owned();
                return Ok(Change::between(earlier, rendered).with_verdict(Verdict::NotChecked(why)));
            }
            Err(why @ NoAddress::NotServed { .. }) => {
                let why =
                    format!("{why}; an administrator adds a package's kinds with `oam-apiserver package install`");
                return Ok(estimate.with_verdict(Verdict::NotChecked(why)));
            }
            Err(why) => return Ok(estimate.with_verdict(Verdict::NotChecked(why.to_string()))),
        };
        let live = match self.live(&address).await? {
            Live::Hidden => {
                return Ok(estimate.with_verdict(Verdict::NotChecked("you may not read it in the cluster".to_owned())));
            }
            Live::Present(live) if label(&live, NAME_LABEL) != label(&object, NAME_LABEL) => {
                let why = "an object of this name exists, and does not belong to this instance".to_owned();
                return Ok(Change::between(None, &object).with_verdict(Verdict::Refused(why)));
            }
            // A retained Secret keeps its generated values, which only the controller's rendering has.
            Live::Present(live) if earlier.is_none() && is_secret(&live) => {
                return Ok(Change::between(Some(&live), &live));
            }
            Live::Present(live) => Some(live),
            Live::Absent => None,
        };
        let is_private = releases.may_hold_password(rendered) || live.as_ref().is_some_and(private::is_marked);
        let (write, body) = match &live {
            None => (Write::Create, object.clone()),
            Some(live) => {
                let body =
                    controller::preview_body(&object, live, is_autoscaled(&releases.next, &Reference::to(&object)));
                (Write::Apply { manager: controller::FIELD_MANAGER }, body)
            }
        };
        Ok(match self.try_write(write, &address, "Ignore", &body).await {
            Ok(reply) => match live.zip(reply.json().ok()) {
                Some((live, result)) if is_private => without_diff(Change::between(Some(&live), &result)),
                Some((live, result)) => Change::between(Some(&live), &result),
                None => Change::between(None, &object),
            }
            .with_verdict(Verdict::Accepted),
            // The controller replaces a Job whose pods change.
            Err(_) if estimate.restarts && estimate.object.kind == "Job" => estimate,
            // An admission's refusal can be worded like that of RBAC.
            Err(error) if is_private && lacks_right(&error) => {
                estimate.with_verdict(Verdict::NotChecked("you may not write it".to_owned()))
            }
            Err(error) if lacks_right(&error) || error.is_not_found() => {
                estimate.with_verdict(Verdict::NotChecked(error.to_string()))
            }
            Err(error) if is_private => estimate.with_verdict(match verdict_of(&error) {
                Verdict::Refused(_) => Verdict::Refused(WITHHELD_ANSWER.to_owned()),
                _ => Verdict::NotChecked(WITHHELD_ANSWER.to_owned()),
            }),
            Err(error) => estimate.with_verdict(verdict_of(&error)),
        })
    }
}

fn without_diff(mut change: Change) -> Change {
    if change.diff.take().is_some() {
        change.warnings.push(HIDDEN_DIFF.to_owned());
    }
    change
}

/// Returns what becomes of the objects and the dependencies that the next release no longer has.
fn removals(namespace: &str, status: &Status, releases: &Releases) -> Vec<Change> {
    let wanted: HashSet<_> = objects_of(&releases.next).map(|it| Reference::to(it).identity()).collect();
    let is_dropped = |entry: &&instance::Object| {
        let is_needed = entry.kind == instance::KIND && releases.dependencies.contains(&entry.name);
        !is_needed && entry.status != oam::status::State::Retained && !wanted.contains(&entry.reference().identity())
    };
    let removal = |entry: &instance::Object| {
        let Reference { api_version, kind, name } = entry.reference();
        let action = if entry.retained == Some(true) { Action::Retain } else { Action::Delete };
        Change::new(action, ObjectId { api_version, kind, namespace: namespace.to_owned(), name })
    };
    status.objects.iter().flatten().filter(is_dropped).map(removal).collect()
}
