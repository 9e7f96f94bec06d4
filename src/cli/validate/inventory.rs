//! Sorting manifests into what is to be judged and what it is judged against.

use serde_json::Value;

use super::InputFlags;
use super::recognize::{Nature, probably_meant, recognize};
use super::report::{Report, Severity, Subject};
use crate::machinery::decode::Decoded;
use crate::machinery::field::Faults;
use crate::machinery::kinds::ServedKind;
use crate::machinery::{metadata, names};
use crate::manifests::{Entry, Manifest, Unreadable};
use crate::oam::V1BETA1;
use crate::oam::resolve::Strictness;
use crate::registry::{Rehearsal, Remark, Rules, Write};

/// An input replaces its installed namesake, as applying it would.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Installed,
    Input,
}

/// Something from the files that bears on a verdict.
pub struct Item<T> {
    pub subject: Subject,
    pub standing: Standing,
    /// What it says. This, and never its place in the input, settles which of two namesakes counts.
    pub substance: Value,
    pub payload: T,
}

pub struct Inventory<'a> {
    flags: &'a InputFlags,
    served: &'a [Rules],
    /// Their substance is what the server would store.
    pub objects: Vec<Item<Rehearsal<'a>>>,
    /// Objects with a slip in their kind or version, as they were probably meant. Their users are not to blame.
    pub presumed: Vec<Value>,
    /// Their substance is the label that sets their strictness.
    pub namespaces: Vec<Item<()>>,
    pub crds: Vec<Item<Vec<ServedKind>>>,
    pub openapi: Vec<Item<Vec<ServedKind>>>,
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
        }
    }

    pub fn add(&mut self, entry: Entry, standing: Standing, report: &mut Report) {
        let Manifest { content, origin } = match entry {
            Ok(manifest) => manifest,
            Err(Unreadable { location, message }) => return report.add_error(Some(location), message),
        };
        let (object, counted) = (&content.value, usize::from(standing == Standing::Input));
        let nature = recognize(object, self.served);
        let is_namespaced = match nature {
            Nature::Served(rules) => rules.resource.namespaced,
            ref other => matches!(other, Nature::Misnamed(_)),
        };
        let is_kubevelas = matches!(nature, Nature::Served(rules) if rules.version.name == V1BETA1);
        let namespace = if is_namespaced { self.flags.default_namespace(standing, is_kubevelas) } else { "" };
        let subject = Subject::new(object, namespace, origin);
        if !matches!(nature, Nature::Served(_)) && content.duplicates.iter().any(|path| path == "apiVersion") {
            // The later object has overwritten one that may have been ours.
            let message = r#"duplicate field "apiVersion"; is a --- missing above?"#;
            report.remark(Severity::Error, &subject, Remark::new("apiVersion", message));
        }
        match nature {
            Nature::Served(_) | Nature::Misnamed(_) => report.summary.objects += counted,
            _ => report.summary.skipped += counted,
        }
        match nature {
            Nature::Served(rules) => self.add_object(rules, content, subject, standing, report),
            Nature::Misnamed(remark) => {
                self.presumed.extend(self.presume(content.value, &subject.label.namespace));
                report.remark(Severity::Error, &subject, remark);
            }
            Nature::Namespace => {
                let label = metadata::get(object, "labels").and_then(|labels| labels.get(Strictness::LABEL));
                let substance = label.cloned().unwrap_or_default();
                self.namespaces.push(Item { subject, standing, substance, payload: () });
            }
            Nature::Crd => {
                let payload = ServedKind::all_in_crd(object);
                let substance = object.get("spec").cloned().unwrap_or_default();
                let why = "a CRD needs a group, a kind, a plural and a version that is served";
                self.crds.extend(usable(Item { subject, standing, substance, payload }, why, report));
            }
            Nature::OpenApi => {
                let payload = ServedKind::all_in_openapi(object.to_string().as_bytes()).unwrap_or_default();
                let is_v3 = object.get("openapi").is_some();
                let item = Item {
                    subject,
                    standing,
                    substance: content.value,
                    payload: if is_v3 { payload } else { Vec::new() },
                };
                let why = "this is not the OpenAPI v3 of a group version, as from `kubectl get --raw /openapi/v3/apis/apps/v1`";
                self.openapi.extend(usable(item, why, report));
            }
            Nature::Headless => {
                let message = "not checked: this has no apiVersion and kind, so kubectl would refuse it";
                report.remark(Severity::Warning, &subject, Remark::new("", message));
            }
            Nature::Foreign => {}
        }
    }

    fn presume(&self, mut object: Value, namespace: &str) -> Option<Value> {
        let rules = probably_meant(&object, self.served)?;
        metadata::set_field(&mut object, "apiVersion", Some(rules.api_version.as_str().into()));
        metadata::set_field(&mut object, "kind", Some(rules.resource.kind.into()));
        Some(rules.rehearse(Write { namespace: namespace.to_owned(), ..Write::own() }, object.into()).stored())
    }

    fn add_object(
        &mut self,
        rules: &'a Rules,
        body: Decoded,
        subject: Subject,
        standing: Standing,
        report: &mut Report,
    ) {
        let namespace = if rules.resource.namespaced { subject.label.namespace.clone() } else { String::new() };
        if let Some(why) = names::dns_label(&namespace).filter(|_| rules.resource.namespaced) {
            let mut faults = Faults::default();
            faults.invalid("metadata.namespace", &namespace.as_str().into(), why);
            faults.into_vec().into_iter().for_each(|fault| report.remark(Severity::Error, &subject, fault.into()));
        }
        let write = Write { namespace, field_validation: self.flags.field_validation(), ..Write::own() };
        let payload = rules.rehearse(write, body);
        self.objects.push(Item { subject, standing, substance: payload.stored(), payload });
    }
}

/// Among the inputs, a file without schemas may be a patch or another API's description, and is none of our business.
fn usable(item: Item<Vec<ServedKind>>, why: &str, report: &mut Report) -> Option<Item<Vec<ServedKind>>> {
    if item.payload.is_empty() && item.standing == Standing::Installed {
        report.remark(Severity::Error, &item.subject, Remark::new("", why));
    }
    Some(item).filter(|item| !item.payload.is_empty())
}
