//! Reads the manifests of a plan.

use std::collections::HashMap;

use apiserver::offline::{OfflineCreate, Rules};
use apiserver::{FieldValidation, Write};
use machinery::decode::Decoded;
use machinery::field::{Diagnostic, FieldPath, Reason};
use machinery::json::kind_of;
use machinery::kinds::split_api_version;
use machinery::metadata;
use serde_json::Value;

use super::{Error, Settings};
use crate::installed;
use crate::manifests::recognize::{Classification, api_version_of, recognize};
use crate::manifests::report::{Report, Severity, Subject};
use crate::manifests::{self, Manifest, Reader, Unreadable};

/// One object from the files.
pub struct Input<'a> {
    pub subject: Subject,
    pub written: Value,
    duplicates: Vec<FieldPath>,
    /// The rules of the object's kind, if it is an OAM object that other manifests may affect or depend on.
    pub rules: Option<&'a Rules>,
}

impl<'a> Input<'a> {
    /// Starts the create that kubectl would send for an OAM object.
    pub fn create_offline(&self) -> Option<OfflineCreate<'a>> {
        let write = Write {
            namespace: self.subject.object.namespace.clone(),
            field_validation: FieldValidation::Strict,
            ..Write::for_manager(machinery::program::NAME)
        };
        let body = Decoded { value: self.written.clone(), duplicates: self.duplicates.clone() };
        Some(self.rules?.create_offline(write, body))
    }
}

/// Returns the Kubernetes objects in the files, and reports the documents that are meant as one but are not.
pub fn read<'a>(settings: &Settings<'_>, served: &'a [Rules], report: &mut Report) -> Result<Vec<Input<'a>>, Error> {
    let mut reader = Reader::default();
    let mut inputs: Vec<Input<'a>> = Vec::new();
    let mut locations = HashMap::new();
    let saved_platform: Vec<_> = manifests::sources(settings.definitions)?;
    let is_input =
        |source: &manifests::Source| saved_platform.iter().all(|it| it.canonical_path != source.canonical_path);
    let mut entries = Vec::new();
    for source in manifests::sources(settings.paths)?.into_iter().filter(is_input) {
        entries.extend(reader.read(&source)?);
    }
    for (position, object) in settings.objects.iter().enumerate() {
        entries.extend(reader.parse(format!("objects[{position}]").into(), object.to_string().as_bytes())?);
    }
    for entry in entries {
        let Some(input) = input_of(entry, &settings.namespace, served, report) else { continue };
        let object = &input.subject.object;
        let group = split_api_version(api_version_of(&input.written)).0;
        let key = [group, &object.kind, &object.namespace, &object.name].map(str::to_owned);
        match locations.insert(key, inputs.len()).and_then(|earlier| inputs.get(earlier)) {
            Some(earlier) if !object.name.is_empty() && earlier.written != input.written => {
                let message =
                    format!("this object is also defined at {}", earlier.subject.origin.value("metadata.name"));
                report.add(
                    Severity::Error,
                    &input.subject,
                    Diagnostic::new(Reason::Duplicate, "metadata.name", message),
                );
                inputs.push(input);
            }
            _ => inputs.push(input),
        }
    }
    if inputs.is_empty() && report.summary.errors == 0 {
        report.add_error(None, "the input holds no object".to_owned());
    }
    Ok(inputs)
}

fn input_of<'a>(
    entry: manifests::Entry,
    namespace: &str,
    served: &'a [Rules],
    report: &mut Report,
) -> Option<Input<'a>> {
    let Manifest { content: Decoded { value: written, duplicates }, origin } = match entry {
        Ok(manifest) => manifest,
        Err(Unreadable { location, message }) => {
            report.add_error(Some(location), message);
            return None;
        }
    };
    let subject = Subject::new(&written, namespace, origin);
    let rules = match recognize(&written, served) {
        Classification::Served(rules) => Some(rules).filter(|rules| installed::is_read(rules.resource)),
        Classification::Misnamed(fault) => {
            report.add(Severity::Error, &subject, fault);
            return None;
        }
        Classification::MissingTypeMeta => {
            let message = "this has no apiVersion and kind, so kubectl would refuse it";
            report.add(Severity::Error, &subject, Diagnostic::new(Reason::Required, FieldPath::ROOT, message));
            return None;
        }
        _ if api_version_of(&written).is_empty() || kind_of(&written).is_empty() => return None,
        _ => None,
    };
    if rules.is_none() && duplicates.contains(&"apiVersion".into()) {
        let message = r#"duplicate field "apiVersion"; is a --- missing above?"#;
        report.add(Severity::Error, &subject, Diagnostic::forbidden_key("apiVersion", message));
    }
    Some(Input { subject, written, duplicates, rules })
}

/// Returns the OAM objects of a saved platform, as the server stores them.
pub fn read_definitions(settings: &Settings<'_>, served: &[Rules]) -> Result<Vec<Value>, Error> {
    let default_namespace = settings.platform_namespaces.first().map_or("", String::as_str);
    let mut reader = Reader::default();
    let mut objects = Vec::new();
    for source in manifests::sources(settings.definitions)? {
        for entry in reader.read(&source)? {
            let Manifest { content, .. } = entry.map_err(|Unreadable { location, message }| Error::Definitions {
                location: location.to_string(),
                message,
            })?;
            let Classification::Served(rules) = recognize(&content.value, served) else { continue };
            let own = Some(metadata::text(&content.value, "namespace")).filter(|own| !own.is_empty());
            let namespace = own.unwrap_or(default_namespace).to_owned();
            let write = Write { namespace, ..Write::for_manager(machinery::program::NAME) };
            objects.push(rules.create_offline(write, content).stored());
        }
    }
    Ok(objects)
}
