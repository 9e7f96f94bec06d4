//! Content negotiation: what the client can read.

use http::HeaderMap;
use http::header::{ACCEPT, ACCEPT_ENCODING};
use machinery::status::ApiError;

use super::request::Query;

/// Only this many entries of an Accept header are read.
const MAX_RANGES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn media_type(self) -> &'static str {
        match self {
            Syntax::Json => "application/json",
            Syntax::Yaml => "application/yaml",
        }
    }
}

/// How much of an object a table row carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowObject {
    None,
    Metadata,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Whole,
    Metadata { api_version: &'static str },
    Table { api_version: &'static str, row_object: RowObject },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Object,
    List,
    Watch,
}

/// One entry of an Accept header.
pub struct MediaRange<'a> {
    pub media_type: &'a str,
    parameters: &'a str,
}

impl<'a> MediaRange<'a> {
    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    }

    pub fn syntax(&self) -> Option<Syntax> {
        match self.media_type {
            "application/json" | "application/*" | "*/*" => Some(Syntax::Json),
            "application/yaml" => Some(Syntax::Yaml),
            _ => None,
        }
    }

    fn quality(&self) -> f32 {
        self.parameter("q").and_then(|quality| quality.parse().ok()).filter(|q: &f32| q.is_finite()).unwrap_or(1.0)
    }
}

/// Returns the entries of the Accept header, with the client's first choice first.
pub fn accepted(headers: &HeaderMap) -> Vec<MediaRange<'_>> {
    let header = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).filter(|text| !text.trim().is_empty());
    let ranges = header.unwrap_or("*/*").split(',').take(MAX_RANGES).map(|range| {
        let (media_type, parameters) = range.split_once(';').unwrap_or((range, ""));
        MediaRange { media_type: media_type.trim(), parameters }
    });
    let mut ranked: Vec<_> =
        ranges.map(|range| (range.quality(), range.media_type.matches('*').count(), range)).collect();
    ranked.sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1)));
    ranked.into_iter().map(|(_quality, _wildcards, range)| range).collect()
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let header = headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    header.is_some_and(|encodings| encodings.split(',').any(|encoding| encoding.trim() == "gzip"))
}

/// Chooses JSON or YAML for an error. A Status is neither a table nor metadata, so choices of those are ignored.
pub fn error_syntax(headers: &HeaderMap) -> Syntax {
    let ranges = accepted(headers);
    ranges.iter().filter(|range| range.parameter("as").is_none()).find_map(MediaRange::syntax).unwrap_or(Syntax::Json)
}

pub fn not_acceptable() -> ApiError {
    ApiError::not_acceptable("only the following media types are accepted: application/json, application/yaml")
}

pub fn representation(headers: &HeaderMap, query: &Query, reading: Reading) -> Result<(Syntax, Shape), ApiError> {
    for range in accepted(headers) {
        let Some(syntax) = range.syntax() else { continue };
        let api_version = match (range.parameter("g"), range.parameter("v")) {
            (Some("meta.k8s.io"), Some("v1")) => Some("meta.k8s.io/v1"),
            (Some("meta.k8s.io"), Some("v1beta1")) => Some("meta.k8s.io/v1beta1"),
            (None, None) => None,
            _ => continue,
        };
        let shape = match (range.parameter("as"), api_version, reading) {
            (None, None, _) => Shape::Whole,
            (Some("Table"), Some(api_version), _) => Shape::Table { api_version, row_object: row_object(query)? },
            (Some("PartialObjectMetadataList"), Some(api_version), Reading::List)
            | (Some("PartialObjectMetadata"), Some(api_version), Reading::Object | Reading::Watch) => {
                Shape::Metadata { api_version }
            }
            _ => continue,
        };
        // A stream of YAML has no framing that clients agree on.
        if syntax == Syntax::Json || reading != Reading::Watch {
            return Ok((syntax, shape));
        }
    }
    Err(not_acceptable())
}

fn row_object(query: &Query) -> Result<RowObject, ApiError> {
    match query.text("includeObject") {
        "" | "Metadata" => Ok(RowObject::Metadata),
        "Object" => Ok(RowObject::Whole),
        "None" => Ok(RowObject::None),
        _ => Err(ApiError::bad_request("includeObject must be 'Metadata', 'Object', 'None', or empty")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(accept: &str, reading: Reading) -> Option<(Syntax, Shape)> {
        let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
        representation(&headers, &Query::default(), reading).ok()
    }

    #[test]
    fn the_first_choice_that_we_can_serve_wins() {
        let partial = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
        let metadata_client =
            format!("application/vnd.kubernetes.protobuf{partial},application/json{partial},application/json");
        let metadata = Shape::Metadata { api_version: "meta.k8s.io/v1" };
        assert_eq!(choose(&metadata_client, Reading::Watch), Some((Syntax::Json, metadata)));
        assert_eq!(choose("", Reading::List), Some((Syntax::Json, Shape::Whole)));
        assert_eq!(choose("*/*, application/yaml", Reading::List), Some((Syntax::Yaml, Shape::Whole)));
        assert_eq!(
            choose("application/yaml;q=0.5, application/json", Reading::List),
            Some((Syntax::Json, Shape::Whole))
        );
        assert_eq!(choose("application/json;as=Table;g=meta.k8s.io;v=v2", Reading::List), None);
        assert_eq!(choose("application/yaml", Reading::Watch), None);
    }

    #[test]
    fn fuzz_accept_headers() {
        let seeds = ["application/json;as=Table;g=meta.k8s.io;v=v1;q=0.9, application/yaml, */*;q=0.1"];
        fuzz::Fuzzer::new(seeds, ", ; = * ;q= NaN inf ;as= application/json").max_bytes(1 << 20).bytes(|input| {
            let Ok(value) = http::HeaderValue::from_bytes(input) else { return false };
            let headers = HeaderMap::from_iter([(ACCEPT, value)]);
            let ranges = accepted(&headers);
            assert!(ranges.is_sorted_by(|better, worse| better.quality() >= worse.quality()));
            let chosen = representation(&headers, &Query::default(), Reading::Watch);
            chosen.inspect(|(syntax, _)| assert_eq!(*syntax, Syntax::Json)).is_ok()
        });
    }

    #[test]
    fn a_quality_that_is_not_a_number_counts_as_absent() {
        let chosen = choose("application/json, application/yaml;q=NaN", Reading::List);
        assert_eq!(chosen, Some((Syntax::Json, Shape::Whole)));
    }

    #[test]
    fn only_the_first_hundred_choices_are_sorted() {
        let long = format!("a;{}{}", "b;".repeat(1000), ",a".repeat(1000));
        assert_eq!(accepted(&HeaderMap::from_iter([(ACCEPT, long.parse().unwrap())])).len(), 100);
    }
}
