//! Fuzz tests of everything that this crate parses.

use std::io::Write;

use fuzz::{Fuzzer, assert_brief};
use machinery::decode;

use super::archives::raw_zip;
use super::*;
use crate::archive::{pack, unpack};
use crate::document::{Ordered, Reader, to_yaml};
use crate::versions::Range;
use crate::{HelmIgnore, names};

const TOKENS: &str = r##"null [] {} 0 1.10 yes &a *a <<: --- - "" $ref "#" "#/definitions/count" allOf items properties
    type: object array additionalProperties @param -- global charts/ ../ + v é x-kubernetes-int-or-string"##;

/// Unpacked files must have safe paths, and survive being packed again.
fn check_unpacked(archive: &[u8]) -> bool {
    let Ok(files) = unpack(archive).inspect_err(|error| assert_brief(&error.to_string())) else { return false };
    assert!(files.iter().all(|(path, _)| path.split('/').all(|name| !matches!(name, "" | "." | ".."))));
    if files.iter().all(|(path, _)| path.len() < 500) {
        assert_eq!(unpack(&pack("top", &files).unwrap()).unwrap(), files);
    }
    true
}

#[test]
fn fuzz_zip_archives() {
    let files = files("== a/b\none\n== c\ntwo");
    let seeds = [pack("top", &files).unwrap(), raw_zip(files.iter().map(|(path, content)| (path, 0o644, content)))];
    Fuzzer::new(seeds, "../ / PK\x01\x02 PK\x03\x04 PK\x05\x06 PK\x06\x06 PK\x06\x07").bytes(check_unpacked);
}

#[test]
fn fuzz_tar_archives() {
    let mut tar = Vec::new();
    let seed = tgz(&files(&format!("== a/b\none\n== {}\ntwo", "c".repeat(120))));
    std::io::copy(&mut flate2::read::GzDecoder::new(&*seed), &mut tar).unwrap();
    Fuzzer::new([tar], "../ / 77777777777 x g L K S").short_run(300).bytes(|tar| {
        let mut tar = tar.to_vec();
        // Nearly every change to a header would otherwise end at its checksum.
        for block in tar.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
            block[148..156].fill(b' ');
            let sum: u32 = block.iter().copied().map(u32::from).sum();
            block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        }
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(&tar).unwrap();
        check_unpacked(&gzip.finish().unwrap())
    });
}

/// There must be a package or an error, and a package must read back from its archive.
fn check_conversion(text: &str) -> bool {
    let Some(files) = try_files(text) else { return false };
    let Converted { package, archive, input_findings, output_findings } =
        crate::convert(files, &ConvertOptions::default());
    let findings = [input_findings, output_findings].concat();
    findings.iter().for_each(|finding| assert_brief(&finding.to_string()));
    assert_eq!(package.is_none(), findings.iter().any(Finding::is_error), "{findings:#?}");
    let Some(package) = package else { return false };
    assert_eq!(Package::read(&archive).0.unwrap().release(), package.release());
    if let Some(values) = &package.values {
        assert!(values.json_schema().value().is_object());
        assert!(values.merge(&values.defaults()).is_object());
    }
    true
}

#[test]
fn fuzz_packages() {
    Fuzzer::new([OPERATOR], TOKENS).short_run(300).text(check_conversion);
}

#[test]
fn fuzz_charts() {
    Fuzzer::new([CHART], TOKENS).short_run(300).text(check_conversion);
}

#[test]
fn fuzz_bundles() {
    Fuzzer::new([BUNDLE], TOKENS).short_run(300).text(check_conversion);
}

#[test]
fn fuzz_values_without_a_schema() {
    let seed = files(CHART).get("values.yaml").unwrap().to_vec();
    Fuzzer::new([seed], TOKENS).short_run(300).bytes(|values| {
        let mut chart = files("== Chart.yaml\nname: ab\nversion: 1.0.0");
        chart.add("values.yaml", values.to_vec()).unwrap();
        let is_yaml =
            Reader::default().documents("", values).is_some_and(|all| all.iter().all(|one| one.value.is_object()));
        let (package, findings) = Package::from_files(chart);
        assert_eq!(package.is_some(), is_yaml, "{findings:#?}");
        assert!(package.is_none_or(|package| faults(&package, Value::Null).is_empty()));
        is_yaml
    });
}

#[test]
fn fuzz_written_yaml() {
    let seed = r#"{"a": ["on", "0755", "x: y", " a\nb", "a\n\n b\n", [[], {}], {"<<": 1.5, "b": null}], "": "é #"}"#;
    Fuzzer::new([seed], r#"\n \t \r \u0085 \u2028 \ufeff # : - --- ... ' \" yes 1e3 ~"#).json(|value| {
        let value = serde_json::json!({"key": value});
        if decode::Extent::of(&value).depth > decode::MAX_DEPTH {
            return false;
        }
        let yaml = to_yaml(&Ordered::from(&value));
        assert_eq!(decode::yaml(yaml.as_bytes()).unwrap().value, value, "{yaml}");
        true
    });
}

#[test]
fn fuzz_names_ranges_and_ignore_rules() {
    let seeds = ["db.v1.2.3-rc.1+b", "1.2.3", ">=1.0.0 <2.x || !3.0.0", "docs/[a-c]*.md\n!a\\?/"];
    Fuzzer::new(seeds, "* ? [ ] ^ - . + v x || >= é").max_bytes(4096).text(|text| {
        assert!(names::package_name(text).is_none_or(|name| names::is_package_name(&name)));
        assert!(names::brief(text).chars().count() <= names::MAX_SHORT_CHARS);
        HelmIgnore::new(text).ignores("docs/a-file.md", false);
        if let Ok(range) = text.parse::<Range>() {
            assert_eq!(range.to_string().parse::<Range>().unwrap(), range);
        }
        let Some(version) = names::version_in(text) else { return false };
        assert_eq!(names::package_version(&version.to_string()), Some(version));
        true
    });
}
