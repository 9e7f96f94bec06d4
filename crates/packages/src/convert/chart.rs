//! Converts a Helm chart. Its files go to `raw/` unchanged.

use machinery::field::{FieldPath, shorten};
use machinery::json::items;

use super::{Output, as_text, chart_crd, comma_separated, csd, package_name, package_version, pick};
use crate::archive::Files;
use crate::chart::{self, Loaded};
use crate::document::{Ordered, Reader, text, texts};
use crate::package::{LIFECYCLE_FILE, METADATA_FILE, RAW};
use crate::{names, shapes};

pub fn convert(reader: &mut Reader, input: &Files) -> Option<Files> {
    let chart = chart::load(reader, &input.root(), "").filter(|_| reader.findings.errors() == 0)?;
    let name = package_name(reader, &chart.definition, "name".into(), chart.name());
    let version = package_version(reader, &chart.definition, "version", text(&chart.fields, "/version"));
    let (name, version) = name.zip(version)?;
    let metadata = metadata(reader, &chart, &name, &version);
    let crd = chart_crd::describe(&name, &chart::complete_schema(reader, &chart));
    let configuration = Ordered::map([
        ("apiVersion", format!("{}/{}", chart_crd::GROUP, chart_crd::VERSION).into()),
        ("kind", crd.at("/spec/names/kind").clone()),
        ("metadata", Ordered::map([("name", name.as_str().into())])),
        // A copy of the values here would silently outweigh any later change to raw/values.yaml.
        ("spec", Ordered::map([])),
    ]);
    let spec = vec![
        ("displayName", chart.name().into()),
        ("description", text(&chart.fields, "/description").trim().into()),
        ("role", "serviceEntity".into()),
        ("defaultConfiguration", as_text(&configuration)),
    ];
    let mut output = Output::default();
    output.add_yaml(reader, METADATA_FILE, &metadata)?;
    output.add(reader, LIFECYCLE_FILE, b"")?;
    output.add_yaml(reader, "manifests/helmrelease_crd.yaml", &crd)?;
    output.add_yaml(reader, "manifests/helmrelease_csd.yaml", &csd(&name, crd.at("/metadata/name").text(), spec))?;
    for (path, content) in input.iter() {
        output.add(reader, &format!("{RAW}{path}"), content)?;
    }
    Some(output.files)
}

fn metadata(reader: &mut Reader, chart: &Loaded, name: &str, version: &str) -> Ordered {
    let fields = &chart.fields;
    let description = text(fields, "/description").trim();
    let given_app_version = text(fields, "/appVersion");
    let app_version: String = given_app_version.chars().take(names::MAX_SHORT_CHARS).collect();
    if app_version != given_app_version {
        let cut = format_args!("is cut to {} characters in the package's metadata", names::MAX_SHORT_CHARS);
        reader.warn(&chart.definition, "appVersion", cut);
    }
    let addresses = [("Home", text(fields, "/home").to_owned()), ("Icon", text(fields, "/icon").to_owned())];
    let sources = texts(fields, "/sources").into_iter().map(|url| ("Source", url));
    let links = addresses.into_iter().chain(sources).filter(|(_, url)| !url.is_empty());
    let source = annotation(reader, chart, "source", "OpenSource");
    if source.len() > 1 {
        reader.error(&chart.definition, "annotations.source", "may have only one value");
    }
    Ordered::filled([
        ("name", name.into()),
        ("version", version.into()),
        ("appVersion", app_version.into()),
        ("type", "helm".into()),
        ("displayName", chart.name().into()),
        ("briefDescription", names::brief(description).into()),
        ("detail", description.into()),
        ("source", source.concat().into()),
        ("architecture", annotation(reader, chart, "architecture", "x86_64").into()),
        ("devices", annotation(reader, chart, "devices", "CPU").into()),
        ("scenes", annotation(reader, chart, "scenes", "CCE").into()),
        ("categories", annotation(reader, chart, "categories", "").into()),
        ("industries", annotation(reader, chart, "industries", "").into()),
        ("maintainers", items(fields, "/maintainers").iter().map(|one| pick(one, &["name", "email"])).collect()),
        ("links", links.map(|(name, url)| Ordered::map([("name", name.into()), ("url", url.into())])).collect()),
    ])
}

/// Returns the values of one of the specification's annotations, and checks them here, where they were written.
fn annotation<'a>(reader: &mut Reader, chart: &'a Loaded, name: &str, default: &'a str) -> Vec<&'a str> {
    let field = FieldPath::from("annotations").field(name);
    let given = text(&chart.fields, &format!("/annotations/{name}"));
    // Charts that know nothing of the specification use this word for their repository.
    if name == "source" && given.contains("://") {
        reader.warn(&chart.definition, field, format_args!("is an address, so the package's source is {default}"));
        return vec![default];
    }
    let values = comma_separated(if given.trim().is_empty() { default } else { given });
    let allowed = ["enum", "items/enum"]
        .map(|list| texts(shapes::METADATA.value(), &format!("/properties/{name}/{list}")))
        .concat();
    for value in values.iter().filter(|value| !allowed.is_empty() && !allowed.iter().any(|known| known == *value)) {
        let rule = format_args!("{:?} is not one of {}", shorten(value), allowed.join(", "));
        reader.error(&chart.definition, field.clone(), rule);
    }
    values
}
