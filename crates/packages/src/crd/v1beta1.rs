//! Converts a CRD from v1beta1, which the specification uses and Kubernetes has not served since 1.22.

use machinery::field::Path;

use super::{V1, structural};
use crate::document::{Document, Ordered, Reader};

const APPROVAL: &str = "api-approved.kubernetes.io";

/// Converts the object in place. Returns `None` if the copies for its versions would take too much memory.
pub fn convert(reader: &mut Reader, document: &Document, object: &mut Ordered) -> Option<()> {
    object.set("apiVersion", V1);
    add_approval(object);
    let spec = object.get_mut("spec")?;
    if spec.get("scope").is_empty() {
        spec.set("scope", "Namespaced");
    }
    if spec.get("versions").is_empty() && !spec.get("version").is_empty() {
        let only =
            Ordered::map([("name", spec.get("version").clone()), ("served", true.into()), ("storage", true.into())]);
        spec.set("versions", vec![only]);
    }
    if let Some(conversion) = spec.get_mut("conversion") {
        convert_webhook(conversion);
    }
    let preserves_unknown = *spec.get("preserveUnknownFields") != false.into();
    let spec_path = Path::Field(&Path::Root, "spec");
    let schema =
        structural::repair(reader, document, spec_path.field("validation"), spec.get("validation"), preserves_unknown);
    let shared = [
        ("schema", Some(schema)),
        ("subresources", spec.take("subresources")),
        ("additionalPrinterColumns", spec.take("additionalPrinterColumns")),
    ];
    let versions_path = spec_path.field("versions");
    for (index, version) in spec.get_mut("versions").map(Ordered::items_mut).unwrap_or_default().iter_mut().enumerate()
    {
        if !version.get("schema").is_null() {
            let path = versions_path.index(index);
            let own =
                structural::repair(reader, document, path.field("schema"), version.get("schema"), preserves_unknown);
            version.set("schema", own);
        }
        for (field, value) in &shared {
            if let Some(value) = value.as_ref().filter(|_| version.get(field).is_null()) {
                reader.charge(&document.file, 2 * value.weight())?;
                version.set(field, value.clone());
            }
        }
        for column in version.get_mut("additionalPrinterColumns").map(Ordered::items_mut).unwrap_or_default() {
            if let Some(path) = column.take("JSONPath") {
                column.set("jsonPath", path);
            }
        }
    }
    Some(())
}

/// In v1, a CRD in one of Kubernetes' own groups has to say whether its API was approved.
fn add_approval(object: &mut Ordered) {
    let group = format!(".{}", object.at("/spec/group").text());
    if (group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io"))
        && let Some(annotations) = object.get_mut("metadata").and_then(|metadata| metadata.field_or_map("annotations"))
        && !annotations.has(APPROVAL)
    {
        annotations.set(APPROVAL, "unapproved, converted from v1beta1");
    }
}

fn convert_webhook(conversion: &mut Ordered) {
    let review_versions = conversion.take("conversionReviewVersions").unwrap_or_else(|| vec!["v1beta1"].into());
    if let Some(client) = conversion.take("webhookClientConfig") {
        conversion
            .set("webhook", Ordered::map([("clientConfig", client), ("conversionReviewVersions", review_versions)]));
    }
}
