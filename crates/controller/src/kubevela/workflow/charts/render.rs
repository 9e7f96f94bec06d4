//! Runs Helm on a chart, and gives what it generates at random the values that the cluster has.

use machinery::budget::Budget;
use machinery::field::FieldPath;
use machinery::json::kind_of;
use machinery::metadata::{self, annotation};
use oam::render::{Reference, label, mark};
use oam::vela::{NAME_LABEL, NAMESPACE_LABEL};
use packages::Package;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::parameters::{Parameters, Release, SourceKind};
use super::{Place, RenderedChart, Run, Stop, invalid};
use crate::charts::generated::{self, Earlier};
use crate::charts::manifest::{self, is_hook, is_secret};
use crate::charts::{HelmError, HelmOptions, Target};
use crate::engine::KindError;
use crate::kubevela::objects::{Address, ObjectError};

const SCHEMA_BUDGET: u64 = 50_000_000;
/// What a chart generates for these is the certificate of an authority, which is no secret.
const WITH_CA_BUNDLE: [&str; 4] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService", "CustomResourceDefinition"];

/// Two renderings with the same values, and the files in `crds/`.
struct Output {
    objects: Vec<Value>,
    again: Vec<Value>,
    crds: Vec<Value>,
}

/// This blocks while Helm runs. With `has_secrets`, no message has words that the chart or the values could choose.
fn run_helm(
    helm: &HelmOptions,
    archive: &[u8],
    target: &Target,
    values: &Value,
    has_secrets: bool,
) -> Result<Output, Stop> {
    let quoting = |message: String| {
        let withheld = "the chart cannot be rendered; the reason is withheld, as it may quote a value from a Secret";
        invalid(if has_secrets { withheld.to_owned() } else { message })
    };
    let (package, findings) = Package::read(archive);
    let Some(package) = package else {
        let first = findings.iter().find(|finding| finding.is_error()).map(ToString::to_string);
        return Err(invalid(format!("the chart cannot be read: {}", first.unwrap_or_default())));
    };
    let (chart, own_values) =
        package.chart().zip(package.values.as_ref()).ok_or_else(|| invalid("the package holds no chart"))?;
    // Helm is told to skip the chart's schema, since it would fetch what that refers to.
    let checked = own_values.check(values, &[], &mut Budget::new(SCHEMA_BUDGET));
    let checked = checked.map_err(|_| invalid("the chart's schema is too costly to check"))?;
    if let Some(finding) = checked.findings.first() {
        return Err(quoting(format!(
            "the chart's value {}: {}",
            FieldPath::from(finding.at.as_slice()),
            finding.message
        )));
    }
    let render = || {
        let text = helm.template(&chart.files, target, &own_values.overrides(values)).map_err(|error| match error {
            HelmError::Refused(_) => quoting(error.to_string()),
            HelmError::Io(_) => Stop::Error(error.to_string()),
            _ => invalid(error.to_string()),
        })?;
        manifest::objects(&text, &target.namespace).map_err(|error| quoting(error.to_string()))
    };
    let (crds, findings) = chart.crds();
    if let Some(finding) = findings.iter().find(|finding| finding.is_error()) {
        return Err(invalid(format!("the chart's CRDs cannot be read: {finding}")));
    }
    Ok(Output { objects: render()?, again: render()?, crds })
}

fn retain(object: &mut Value) {
    mark(object, "annotations", "oam.dev/retention", "keep");
}

/// Helm adopts only objects with these marks, and KubeVela's controller has it install the chart if that takes over again.
fn mark_for_helm(object: &mut Value, release: &Release) {
    mark(object, "labels", "app.kubernetes.io/managed-by", "Helm");
    mark(object, "annotations", "meta.helm.sh/release-name", &release.name);
    mark(object, "annotations", "meta.helm.sh/release-namespace", &release.namespace);
}

impl Output {
    fn drop_hooks(&mut self, may_skip: bool) -> Result<(), Stop> {
        if let Some(hook) = self.objects.iter().find(|object| is_hook(object)).filter(|_| !may_skip) {
            return Err(invalid(format!(
                "the chart's {} is a hook, and a component runs none; set options.skipHooks, or use a ServiceInstance",
                Reference::to(hook)
            )));
        }
        self.objects.retain(|object| !is_hook(object));
        self.again.retain(|object| !is_hook(object));
        Ok(())
    }

    /// A tracker records all but Secrets in full, so no other object may have a generated password.
    fn require_passwords_in_secrets(&self) -> Result<(), Stop> {
        let others = self.again.iter().map(|object| (Reference::to(object).identity(), object.clone())).collect();
        let kept = generated::keep(&mut self.objects.clone(), &self.again, &others);
        let kept = kept.map_err(|error| invalid(error.to_string()))?;
        let is_open = |object: &&Reference| object.kind != "Secret" && !WITH_CA_BUNDLE.contains(&object.kind.as_str());
        kept.objects.iter().find(is_open).map_or(Ok(()), |object| {
            Err(invalid(format!(
                "the chart puts a generated value into the {object}, which is no Secret; give it that value, or use a ServiceInstance"
            )))
        })
    }
}

impl Run<'_, '_> {
    pub(super) async fn render_chart(&mut self, parameters: &Parameters, place: &Place) -> Result<RenderedChart, Stop> {
        let archive = self.archive(parameters).await?;
        self.add_writer(archive.publisher.as_ref());
        let values = self.chart_values(parameters).await?;
        let target = self.target(parameters, place).await?;
        let has_secrets = parameters.values_from.iter().any(|source| source.kind == SourceKind::Secret);
        let turn = self.objects.rights.runtime.helm.turn(&self.objects.owner.namespace).await;
        let (bytes, skips_hooks) = (archive.bytes, parameters.options.skip_hooks);
        let work = move |helm: &HelmOptions| {
            let mut output = run_helm(helm, &bytes, &target, &values, has_secrets)?;
            output.drop_hooks(skips_hooks)?;
            output.require_passwords_in_secrets().map(|()| output)
        };
        let Output { mut objects, mut again, crds } =
            turn.run(work).await.map_err(|error| Stop::Error(error.to_string()))??;
        for object in objects.iter_mut().chain(&mut again) {
            if metadata::text(object, "namespace").is_empty() {
                metadata::set(object, "namespace", Some(parameters.release.namespace.as_str().into()));
            }
        }
        let generates = objects != again;
        let earlier = if generates { self.earlier(&objects, place).await? } else { Earlier::new() };
        let kept = block_in_place(|| generated::keep(&mut objects, &again, &earlier));
        let kept = kept.map_err(|error| invalid(error.to_string()))?;
        for note in &kept.notes {
            self.objects.record_event(crate::applier::EventType::Warning, "ValueKept", note).await;
        }
        for object in &mut objects {
            mark_for_helm(object, &parameters.release);
            // Claims are retained, and their data is of no use without its password.
            let has_password = is_secret(object) && kept.secrets.contains(metadata::text(object, "name"));
            if has_password || annotation(object, "helm.sh/resource-policy") == Some("keep") {
                retain(object);
            }
        }
        let shared = self.shared_objects(parameters, place, crds, &objects).await?;
        objects.extend(shared);
        let is_private = generates || !parameters.values_from.is_empty();
        Ok(RenderedChart { objects, is_private, publisher: archive.publisher })
    }

    /// Only our own cluster's kinds are known. For another, Helm assumes Kubernetes' own.
    async fn target(&self, parameters: &Parameters, place: &Place) -> Result<Target, Stop> {
        let runtime = self.objects.rights.runtime;
        let (release, namespace) = (parameters.release.name.clone(), parameters.release.namespace.clone());
        let cluster = runtime.clusters.get(&place.cluster).await.map_err(ObjectError::from)?;
        if cluster.is_local() {
            return Ok(runtime.sources.target(&namespace, &release).await.map_err(ObjectError::from)?);
        }
        let kube_version = cluster.version().await.git_version.into_owned();
        Ok(Target { release, namespace, kube_version, api_versions: Vec::new() })
    }

    /// Finds the live form of an object. The writers' rights are not checked.
    async fn find_live(&self, object: &Value, place: &Place) -> Result<Option<(Address, Value)>, ObjectError> {
        let namespace = if place.namespace.is_empty() { metadata::text(object, "namespace") } else { &place.namespace };
        let address = match self.objects.address(&place.cluster, &Reference::to(object), namespace).await {
            Err(ObjectError::Kind(KindError::NotServed(_))) => return Ok(None),
            address => address?,
        };
        let live = address.cluster.engine.api.find(&address.kind, &address.namespace, &address.name).await?;
        Ok(live.map(|live| (address, live)))
    }

    fn is_own(&self, live: &Value) -> bool {
        let owner = self.objects.owner;
        label(live, NAME_LABEL) == Some(&owner.reference.name) && label(live, NAMESPACE_LABEL) == Some(&owner.namespace)
    }

    /// Returns the objects as the cluster has them. One that is to be taken over keeps its passwords too.
    async fn earlier(&self, objects: &[Value], place: &Place) -> Result<Earlier, ObjectError> {
        let mut earlier = Earlier::new();
        for object in objects {
            let live = match self.find_live(object, place).await? {
                Some((_, live)) if self.is_own(&live) => Some(live),
                Some((address, _)) => self.objects.read(&address).await?,
                None => None,
            };
            earlier.extend(live.map(|live| (Reference::to(object).identity(), live)));
        }
        Ok(earlier)
    }

    /// Returns the CRDs and the release's namespace. As with Helm, another's are left alone, and none is ever deleted.
    async fn shared_objects(
        &self,
        parameters: &Parameters,
        place: &Place,
        crds: Vec<Value>,
        rendered: &[Value],
    ) -> Result<Vec<Value>, ObjectError> {
        let mut wanted = if parameters.options.include_crds == Some(false) { Vec::new() } else { crds };
        let namespace = parameters.release.namespace.as_str();
        let is_rendered =
            rendered.iter().any(|object| kind_of(object) == "Namespace" && metadata::text(object, "name") == namespace);
        if parameters.options.create_namespace != Some(false) && !is_rendered {
            wanted.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
        }
        let mut shared = Vec::new();
        for mut object in wanted {
            if self.find_live(&object, place).await?.is_none_or(|(_, live)| self.is_own(&live)) {
                retain(&mut object);
                shared.push(object);
            }
        }
        Ok(shared)
    }
}
