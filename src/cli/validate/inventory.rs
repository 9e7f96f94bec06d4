//! Sorting manifests into what is to be checked and what it is checked against.

use std::sync::Arc;

use apiserver::registry::{OfflineCreate, Rules, Write};
use machinery::decode::{Decoded, footprint, stored_json};
use machinery::field::{Diagnostic, Faults, FieldPath, Reason};
use machinery::kinds::ServedKind;
use machinery::{metadata, names};
use oam::V1BETA1;
use oam::resolve::{FixedLibrary, Strictness};
use serde_json::Value;

use super::InputFlags;
use super::recognize::{Classification, probably_meant, recognize};
use super::report::{Report, Severity, Subject};
use crate::manifests::{Entry, Manifest, Origin, Unreadable};

/// The memory for what is kept of all files until it is checked.
pub const MAX_KEPT_BYTES: usize = 320 << 20;
/// About the memory of an [`Item`] and its origin, beside their texts.
const ITEM_BYTES: usize = 640;

/// What is kept has passed [`MAX_KEPT_BYTES`].
pub struct OutOfRoom;

/// An input replaces its installed namesake, as applying it would.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    Installed,
    Input,
}

/// Something from the files that bears on a verdict.
pub struct Item<T> {
    pub subject: Subject,
    pub provenance: Provenance,
    /// The content, and never the position in the input, decides which of two namesakes counts.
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
    pub fn create_offline(self, subject: &Subject, flags: &InputFlags) -> Result<OfflineCreate<'a>, serde_json::Error> {
        let body = Decoded { value: stored_json(self.json.as_bytes())?, duplicates: self.duplicates };
        Ok(self.rules.create_offline(write_of(subject, flags), body))
    }
}

fn write_of(subject: &Subject, flags: &InputFlags) -> Write {
    Write { namespace: subject.label.namespace.clone(), field_validation: flags.field_validation(), ..Write::own() }
}

/// All lists are in the order of the files.
pub struct Inventory<'a> {
    flags: &'a InputFlags,
    served: &'a [Rules],
    /// The `content_json` of an object is what the server would store.
    pub objects: Vec<Item<Body<'a>>>,
    /// Objects with a slip in their kind or version, as they were probably meant. Their users are not to blame.
    pub presumed: Vec<Arc<str>>,
    /// The `content_json` and the payload of a namespace are the label that sets its strictness.
    pub namespaces: Vec<Item<Value>>,
    pub crds: Vec<Item<Vec<ServedKind>>>,
    pub openapi: Vec<Item<Vec<ServedKind>>>,
    kept_bytes: usize,
    /// The origin of the latest item. The items of a List share one document.
    latest_origin: Option<Origin>,
}

impl<'a> Inventory<'a> {
    pub fn new(flags: &'a InputFlags, served: &'a [Rules]) -> Self {
        Inventory {
            flags,
            served,
            objects: Vec::new(),
            presumed: Vec::new(),
            namespaces: Vec::new(),
            crds: Vec::new(),
            openapi: Vec::new(),
            kept_bytes: 0,
            latest_origin: None,
        }
    }

    pub fn add(&mut self, entry: Entry, provenance: Provenance, report: &mut Report) -> Result<(), OutOfRoom> {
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
        let is_kubevelas = matches!(classification, Classification::Served(rules) if rules.version.name == V1BETA1);
        let namespace = if is_namespaced { self.flags.default_namespace(provenance, is_kubevelas) } else { "" };
        let subject = Subject::new(object, namespace, origin);
        if !matches!(classification, Classification::Served(_))
            && content.duplicates.iter().any(|path| *path == "apiVersion".into())
        {
            // The later object has overwritten one that may have been ours.
            let message = r#"duplicate field "apiVersion"; is a --- missing above?"#;
            report.add(Severity::Error, &subject, Diagnostic::new(Reason::Forbidden, "apiVersion", message));
        }
        match classification {
            Classification::Served(_) | Classification::Misnamed(_) => report.summary.objects += counted,
            _ => report.summary.skipped += counted,
        }
        match classification {
            Classification::Served(rules) => self.add_object(rules, content, subject, provenance, report)?,
            Classification::Misnamed(fault) => {
                self.presume(content.value, &subject.label.namespace)?;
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
            Classification::Headless => {
                let message = "not checked: this has no apiVersion and kind, so kubectl would refuse it";
                report.add(Severity::Warning, &subject, Diagnostic::warning(FieldPath::ROOT, message));
            }
            Classification::Foreign => {}
        }
        Ok(())
    }

    fn presume(&mut self, mut object: Value, namespace: &str) -> Result<(), OutOfRoom> {
        let Some(rules) = probably_meant(&object, self.served) else { return Ok(()) };
        if footprint::of(&object) > footprint::MAX {
            return Ok(());
        }
        metadata::set_field(&mut object, "apiVersion", Some(rules.api_version.as_str().into()));
        metadata::set_field(&mut object, "kind", Some(rules.resource.kind.into()));
        let stored =
            rules.create_offline(Write { namespace: namespace.to_owned(), ..Write::own() }, object.into()).stored();
        let json = self.keep_for_library(&stored)?;
        self.presumed.push(json);
        Ok(())
    }

    fn add_object(
        &mut self,
        rules: &'a Rules,
        body: Decoded,
        subject: Subject,
        provenance: Provenance,
        report: &mut Report,
    ) -> Result<(), OutOfRoom> {
        let json: Box<str> = body.value.to_string().into();
        // The server does not decode such a body, so it finds no other fault in it.
        if let Err(refusal) = footprint::check(footprint::of_json(json.as_bytes())) {
            report.add(Severity::Error, &subject, Diagnostic::new(Reason::TooLong, FieldPath::ROOT, refusal.message));
            return Ok(());
        }
        let namespace = subject.label.namespace.as_str();
        if let Some(why) = names::dns_label(namespace).filter(|_| rules.resource.namespaced) {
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

    /// Makes room for a stored object, and gives its JSON.
    fn keep_for_library(&mut self, stored: &Value) -> Result<Arc<str>, OutOfRoom> {
        let json = stored.to_string();
        self.keep(json.len() + FixedLibrary::overhead_of(stored))?;
        Ok(json.into())
    }

    /// Makes room for an item that holds both the JSON and a decoded copy of its content, and gives the JSON.
    fn keep_decoded(&mut self, content: &Value, subject: &Subject) -> Result<Arc<str>, OutOfRoom> {
        let json = content.to_string();
        self.keep_item(subject)?;
        self.keep(json.len() + footprint::of_json(json.as_bytes()))?;
        Ok(json.into())
    }

    fn keep_item(&mut self, Subject { origin, .. }: &Subject) -> Result<(), OutOfRoom> {
        let latest = self.latest_origin.replace(origin.clone());
        if !latest.is_some_and(|latest| latest.is_in_document_of(origin)) {
            self.keep(origin.document_bytes())?;
        }
        self.keep(ITEM_BYTES)
    }

    fn keep(&mut self, bytes: usize) -> Result<(), OutOfRoom> {
        self.kept_bytes += bytes;
        if self.kept_bytes > MAX_KEPT_BYTES { Err(OutOfRoom) } else { Ok(()) }
    }
}

/// Among the inputs, a file without schemas may be a patch or another API's description, and is none of our business.
fn usable(item: Item<Vec<ServedKind>>, why: &str, report: &mut Report) -> Option<Item<Vec<ServedKind>>> {
    if item.payload.is_empty() && item.provenance == Provenance::Installed {
        report.add(Severity::Error, &item.subject, Diagnostic::new(Reason::Invalid, FieldPath::ROOT, why));
    }
    Some(item).filter(|item| !item.payload.is_empty())
}
