//! Sorts manifests into the objects to check and what they are checked against.

use std::sync::Arc;

use apiserver::Write;
use apiserver::offline::{OfflineCreate, Rules};
use machinery::decode::{Decoded, footprint, stored_json};
use machinery::field::{Diagnostic, Faults, FieldPath, Reason};
use machinery::kinds::ServedKind;
use machinery::{metadata, names};
use oam::V1BETA1;
use oam::render::application::ClusterVersion;
use oam::resolve::{FixedLibrary, Strictness};
use serde_json::Value;

use super::InputFlags;
use crate::manifests::recognize::{Classification, probably_meant, recognize};
use crate::manifests::report::{Report, Severity, Subject};
use crate::manifests::{Entry, Manifest, Origin, Unreadable};

/// The memory limit for what is kept of all files until it is checked.
pub const MAX_KEPT_BYTES: usize = 320 << 20;
/// The approximate memory of an [`Item`] and its origin, without their texts.
const ITEM_BYTES: usize = 640;

/// The inventory would exceed [`MAX_KEPT_BYTES`].
pub struct MemoryLimitExceeded;

/// Whether a file was given with `--definitions` or as an input. An input replaces an installed object of the same
/// name, as applying it would.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    Installed,
    Input,
}

/// An object from the files that affects the result.
pub struct Item<T> {
    pub subject: Subject,
    pub provenance: Provenance,
    /// The content decides which of two objects with one name takes effect, so that the order of the input does not.
    pub content_json: Arc<str>,
    pub payload: T,
}

/// An object that waits to be checked. It is kept as JSON, because a decoded one takes many times the memory.
pub struct Body<'a> {
    rules: &'a Rules,
    json: Box<str>,
    duplicates: Vec<FieldPath>,
}

impl<'a> Body<'a> {
    /// Decodes the object, and starts a create of it that needs no cluster.
    pub fn create_offline(self, subject: &Subject, flags: &InputFlags) -> Result<OfflineCreate<'a>, serde_json::Error> {
        let body = Decoded { value: stored_json(self.json.as_bytes())?, duplicates: self.duplicates };
        Ok(self.rules.create_offline(write_of(subject, flags), body))
    }
}

fn write_of(subject: &Subject, flags: &InputFlags) -> Write {
    Write {
        namespace: subject.object.namespace.clone(),
        field_validation: flags.field_validation(),
        ..Write::for_manager(machinery::program::NAME)
    }
}

/// Everything that was read from the files. All lists are in the order of the files.
pub struct Inventory<'a> {
    flags: &'a InputFlags,
    served: &'a [Rules],
    /// The `content_json` of an object is what the server would store.
    pub objects: Vec<Item<Body<'a>>>,
    /// The objects with a mistake in their kind or version, as they were probably meant. They are kept so that the
    /// objects which refer to them get no errors of their own.
    pub corrected: Vec<Arc<str>>,
    /// The `content_json` and the payload of a namespace are the label that sets its strictness.
    pub namespaces: Vec<Item<Value>>,
    pub crds: Vec<Item<Vec<ServedKind>>>,
    pub openapi: Vec<Item<Vec<ServedKind>>>,
    /// The version of the cluster that the definitions were saved from.
    pub version: Option<ClusterVersion>,
    kept_bytes: usize,
    /// The origin of the latest item. The items of a List share one document.
    latest_origin: Option<Origin>,
}

impl<'a> Inventory<'a> {
    /// Makes an empty inventory for the kinds in `served`.
    pub fn new(flags: &'a InputFlags, served: &'a [Rules]) -> Self {
        Inventory {
            flags,
            served,
            objects: Vec::new(),
            corrected: Vec::new(),
            namespaces: Vec::new(),
            crds: Vec::new(),
            openapi: Vec::new(),
            version: None,
            kept_bytes: 0,
            latest_origin: None,
        }
    }

    /// Adds one entry to the list that it belongs to, and reports what is wrong with it on its own.
    pub fn add(
        &mut self,
        entry: Entry,
        provenance: Provenance,
        report: &mut Report,
    ) -> Result<(), MemoryLimitExceeded> {
        let Manifest { content, origin } = match entry {
            Ok(manifest) => manifest,
            Err(Unreadable { location, message }) => {
                report.add_error(Some(location), message);
                return Ok(());
            }
        };
        let object = &content.value;
        let counted = usize::from(provenance == Provenance::Input);
        let classification = recognize(object, self.served);
        let is_namespaced = match classification {
            Classification::Served(rules) => rules.resource.namespaced,
            ref other => matches!(other, Classification::Misnamed(_)),
        };
        let is_kubevela_resource =
            matches!(classification, Classification::Served(rules) if rules.version.name == V1BETA1);
        let namespace = if is_namespaced { self.flags.default_namespace(provenance, is_kubevela_resource) } else { "" };
        let subject = Subject::new(object, namespace, origin);
        if !matches!(classification, Classification::Served(_))
            && content.duplicates.iter().any(|path| *path == "apiVersion".into())
        {
            // Two objects have run together, and the later one has overwritten one that may have been an OAM object.
            let message = r#"duplicate field "apiVersion"; is a --- missing above?"#;
            report.add(Severity::Error, &subject, Diagnostic::forbidden_key("apiVersion", message));
        }
        match classification {
            Classification::Served(_) | Classification::Misnamed(_) => report.summary.objects += counted,
            _ => report.summary.skipped += counted,
        }
        match classification {
            Classification::Served(rules) => self.add_object(rules, content, subject, provenance, report)?,
            Classification::Misnamed(fault) => {
                self.add_corrected(content.value, &subject.object.namespace)?;
                report.add(Severity::Error, &subject, fault);
            }
            Classification::Namespace => {
                let label = metadata::get(object, "labels").and_then(|labels| labels.get(Strictness::LABEL));
                let label = label.unwrap_or(&Value::Null);
                let content_json = self.keep_decoded(label, &subject)?;
                self.namespaces.push(Item { subject, provenance, content_json, payload: label.clone() });
            }
            Classification::Crd => {
                let content_json = self.keep_decoded(object.get("spec").unwrap_or(&Value::Null), &subject)?;
                let payload = ServedKind::all_in_crd(object);
                let why = "a CRD needs a group, a kind, a plural and a version that is served";
                self.crds.extend(usable(Item { subject, provenance, content_json, payload }, why, report));
            }
            Classification::OpenApi => {
                let content_json = self.keep_decoded(object, &subject)?;
                let payload = match object.get("openapi") {
                    Some(_) => ServedKind::all_in_openapi(content_json.as_bytes()).unwrap_or_default(),
                    None => Vec::new(),
                };
                let why = "this is not the OpenAPI v3 of a group version, as from `kubectl get --raw /openapi/v3/apis/apps/v1`";
                self.openapi.extend(usable(Item { subject, provenance, content_json, payload }, why, report));
            }
            Classification::MissingTypeMeta => {
                let message = "not checked: this has no apiVersion and kind, so kubectl would refuse it";
                report.add(Severity::Warning, &subject, Diagnostic::warning(FieldPath::ROOT, message));
            }
            Classification::Version if provenance == Provenance::Installed => {
                let text = |field| object.get(field).and_then(Value::as_str).unwrap_or_default();
                let version: Option<ClusterVersion> = text("gitVersion").parse().ok();
                self.version =
                    version.map(|version| ClusterVersion { platform: text("platform").to_owned(), ..version });
            }
            Classification::Version | Classification::Foreign => {}
        }
        Ok(())
    }

    fn add_corrected(&mut self, mut object: Value, namespace: &str) -> Result<(), MemoryLimitExceeded> {
        let Some(rules) = probably_meant(&object, self.served) else { return Ok(()) };
        if footprint::of(&object) > footprint::MAX {
            return Ok(());
        }
        metadata::set_field(&mut object, "apiVersion", Some(rules.api_version.as_str().into()));
        metadata::set_field(&mut object, "kind", Some(rules.resource.kind.into()));
        let stored = rules
            .create_offline(
                Write { namespace: namespace.to_owned(), ..Write::for_manager(machinery::program::NAME) },
                object.into(),
            )
            .stored();
        let json = self.keep_for_library(&stored)?;
        self.corrected.push(json);
        Ok(())
    }

    fn add_object(
        &mut self,
        rules: &'a Rules,
        body: Decoded,
        subject: Subject,
        provenance: Provenance,
        report: &mut Report,
    ) -> Result<(), MemoryLimitExceeded> {
        let json: Box<str> = body.value.to_string().into();
        // The server does not decode such a body, so it finds no other fault in it.
        if let Err(refusal) = footprint::check(footprint::of_json(json.as_bytes())) {
            report.add(Severity::Error, &subject, Diagnostic::new(Reason::TooLong, FieldPath::ROOT, refusal.message));
            return Ok(());
        }
        let namespace = subject.object.namespace.as_str();
        if rules.resource.namespaced
            && let Some(why) = names::dns_label(namespace)
        {
            let mut faults = Faults::default();
            faults.invalid("metadata.namespace", &namespace.into(), why);
            for fault in faults.into_vec() {
                report.add(Severity::Error, &subject, fault);
            }
        }
        let duplicates = body.duplicates.clone();
        self.keep_item(&subject)?;
        self.keep(json.len() + duplicates.iter().map(FieldPath::footprint).sum::<usize>())?;
        let content_json =
            self.keep_for_library(&rules.create_offline(write_of(&subject, self.flags), body).stored())?;
        self.objects.push(Item { subject, provenance, content_json, payload: Body { rules, json, duplicates } });
        Ok(())
    }

    /// Charges the memory of a stored object, and returns its JSON.
    fn keep_for_library(&mut self, stored: &Value) -> Result<Arc<str>, MemoryLimitExceeded> {
        let json = stored.to_string();
        self.keep(json.len() + FixedLibrary::overhead_of(stored))?;
        Ok(json.into())
    }

    /// Charges the memory of an item that holds both the JSON and a decoded copy of its content, and returns the JSON.
    fn keep_decoded(&mut self, content: &Value, subject: &Subject) -> Result<Arc<str>, MemoryLimitExceeded> {
        let json = content.to_string();
        self.keep_item(subject)?;
        self.keep(json.len() + footprint::of_json(json.as_bytes()))?;
        Ok(json.into())
    }

    fn keep_item(&mut self, Subject { origin, .. }: &Subject) -> Result<(), MemoryLimitExceeded> {
        let latest = self.latest_origin.replace(origin.clone());
        if !latest.is_some_and(|latest| latest.is_in_document_of(origin)) {
            self.keep(origin.document_bytes())?;
        }
        self.keep(ITEM_BYTES)
    }

    fn keep(&mut self, bytes: usize) -> Result<(), MemoryLimitExceeded> {
        self.kept_bytes += bytes;
        if self.kept_bytes > MAX_KEPT_BYTES { Err(MemoryLimitExceeded) } else { Ok(()) }
    }
}

/// Returns the item if it has schemas. One without is an error only among the definitions, because an input may be a
/// patch or the description of another API.
fn usable(item: Item<Vec<ServedKind>>, why: &str, report: &mut Report) -> Option<Item<Vec<ServedKind>>> {
    if item.payload.is_empty() && item.provenance == Provenance::Installed {
        report.add(Severity::Error, &item.subject, Diagnostic::new(Reason::Invalid, FieldPath::ROOT, why));
    }
    if item.payload.is_empty() { None } else { Some(item) }
}
