//! `metadata.yaml`: what a package is called, and how a catalog shows it.

use machinery::field::{FieldPath, shorten};
use machinery::json::items;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::{Document, Reader, at, text, texts};
use crate::finding::{Finding, Severity};
use crate::{names, shapes};

/// What a package holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PackageType {
    Chart,
    Operator,
}

impl PackageType {
    /// Returns the type as a word: `chart` or `operator`.
    pub fn as_str(self) -> &'static str {
        match self {
            PackageType::Chart => "chart",
            PackageType::Operator => "operator",
        }
    }
}

/// The contents of `metadata.yaml`, with the specification's defaults. A text that is not given is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub name: String,
    pub version: Version,
    pub package_type: PackageType,
    pub app_version: String,
    pub display_name: String,
    pub alias: String,
    /// One line of less than 64 characters.
    pub brief_description: String,
    /// The whole description, often in Markdown.
    pub detail: String,
    pub source: String,
    pub container_image: String,
    pub repository: String,
    pub categories: Vec<String>,
    pub capabilities: Vec<String>,
    pub industries: Vec<String>,
    pub architecture: Vec<String>,
    pub devices: Vec<String>,
    pub scenes: Vec<String>,
    pub logo: Option<Logo>,
    pub maintainers: Vec<Maintainer>,
    pub provider: Option<Link>,
    pub links: Vec<Link>,
}

/// An image, as the publisher gave it. Neither field is checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Logo {
    pub base64_data: String,
    pub media_type: String,
}

/// Someone who looks after a package.
#[derive(Clone, Debug, PartialEq)]
pub struct Maintainer {
    pub name: String,
    pub email: String,
}

/// A named address. Its scheme is not checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub name: String,
    pub url: String,
}

impl Metadata {
    /// Returns the name that the specification gives the archive, without its ending.
    pub fn file_stem(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    /// Checks the name of the file that holds the archive.
    pub fn check_file_name(&self, name: &str) -> Option<Finding> {
        let stem = name.strip_suffix(".zip").or(name.strip_suffix(".tgz")).unwrap_or(name);
        let is_allowed = stem.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
            && stem.ends_with(|last: char| last.is_ascii_alphanumeric());
        let (severity, message) = if !is_allowed {
            let rule = "the file's name may have only letters, digits, _, - and ., and must end in a letter or a digit";
            (Severity::Error, rule.to_owned())
        } else if stem != self.file_stem() {
            (Severity::Warning, format!("the specification names this file {}.zip", self.file_stem()))
        } else {
            return None;
        };
        Some(Finding { file: String::new(), at: None, severity, message })
    }
}

/// Returns the metadata if it has a version, even if it has other faults, so that the other files can be checked too.
pub fn read(reader: &mut Reader, document: &Document, package_type: PackageType) -> Option<Metadata> {
    let fields = document.as_written("");
    reader.check_part(document, &FieldPath::ROOT, &fields, &shapes::METADATA, Severity::Error);
    let owned = |pointer| text(&fields, pointer).to_owned();
    if at(&fields, "/name").as_str().is_some_and(|name| !names::is_package_name(name)) {
        let rule = "must have 2 to 63 lower-case letters, digits and -, start with a letter, and not end in -";
        reader.error(document, "name", rule);
    }
    match (text(&fields, "/type").to_ascii_lowercase().as_str(), package_type) {
        ("helm" | "chart", PackageType::Operator) => reader.error(document, "type", "there is no chart in raw/"),
        ("operator", PackageType::Chart) => reader.error(document, "type", "only a chart's package may have raw/"),
        _ => {}
    }
    let version = at(&fields, "/version").as_str()?;
    let Some(version) = Version::parse(version).ok().filter(|version| version.build.is_empty()) else {
        let rule = format_args!("must be a version such as 1.2.3 or 1.2.3-rc.1, without +, not {:?}", shorten(version));
        reader.error(document, "version", rule);
        return None;
    };
    let list_or = |pointer, default: &str| {
        Some(texts(&fields, pointer)).filter(|list| !list.is_empty()).unwrap_or_else(|| vec![default.to_owned()])
    };
    let link = |link: &Value| Link { name: text(link, "/name").to_owned(), url: text(link, "/url").to_owned() };
    let maintainer = |one: &Value| Maintainer { name: text(one, "/name").into(), email: text(one, "/email").into() };
    let logo = Logo { base64_data: owned("/logo/base64data"), media_type: owned("/logo/mediatype") };
    Some(Metadata {
        name: owned("/name"),
        version,
        package_type,
        app_version: owned("/appVersion"),
        display_name: owned("/displayName"),
        alias: owned("/alias"),
        brief_description: owned("/briefDescription"),
        detail: owned("/detail"),
        source: at(&fields, "/source").as_str().filter(|source| !source.is_empty()).unwrap_or("OpenSource").to_owned(),
        container_image: owned("/containerImage"),
        repository: owned("/repository"),
        categories: texts(&fields, "/categories"),
        capabilities: texts(&fields, "/capabilities"),
        industries: texts(&fields, "/industries"),
        architecture: list_or("/architecture", "x86_64"),
        devices: list_or("/devices", "CPU"),
        scenes: list_or("/scenes", "CCE"),
        logo: Some(logo).filter(|logo| !logo.base64_data.is_empty()),
        maintainers: items(&fields, "/maintainers").iter().map(maintainer).collect(),
        provider: fields.get("provider").filter(|provider| provider.is_object()).map(link),
        links: items(&fields, "/links").iter().map(link).collect(),
    })
}
