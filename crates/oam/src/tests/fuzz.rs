//! The small languages inside objects.

use fuzz::{Fuzzer, assert_brief};
use machinery::budget::Budget;
use machinery::field::{Faults, Node, Step};
use serde_json::{Value, json};

use crate::amount::Notation;
use crate::type_name::TypeName;
use crate::{field_path, json_schema};

#[test]
fn fuzz_amounts() {
    Fuzzer::new(["128", "1.5GiB", "100mb", "2e3"], "0 9 . - e B b k Mi P Ei").text(|text| {
        let [bytes, disk, memory] =
            [Notation::Bytes, Notation::V1alpha1Disk, Notation::V1alpha1Memory].map(|each| each.read(&text.into()));
        assert!(bytes.is_none() || disk.is_some());
        assert!(disk == memory || text.ends_with(|last: char| last.is_ascii_digit() || last == '.'));
        disk.is_some()
    });
}

#[test]
fn fuzz_field_paths() {
    Fuzzer::new(["spec.containers[0].image", "a[x.y/z]['0'][1]", "list[1].b"], ". [ ] [0] ' \" a .a").text(|text| {
        let Ok(path) = field_path::parse(text) else { return false };
        assert!(path.iter().all(|step| *step != Step::Field(String::new())));
        let original = json!({"list": [1], "a": {"b": "text"}});
        let mut object = original.clone();
        match field_path::make(&mut object, &path) {
            Ok((slot, _)) => {
                *slot = "set".into();
                assert_eq!(field_path::get_mut(&mut object, &path).unwrap(), "set");
            }
            Err(why) => {
                assert_brief(&why.to_string());
                assert_eq!(object, original);
            }
        }
        true
    });
}

#[test]
fn fuzz_type_names() {
    Fuzzer::new(["core.oam.dev/v1.NetworkScope", "example.com/v2.A_b"], "/ . - _ v1alpha1 A Health").text(|text| {
        let Some(name) = TypeName::parse(text) else { return false };
        assert_eq!(TypeName::parse(&format!("{}/{}.{}", name.group, name.version, name.kind)), Some(name));
        true
    });
}

/// What may be stored is read as it was checked, and judges values as the jsonschema crate does.
#[test]
fn fuzz_schemas_in_strings() {
    let seeds = [
        r#"{"type": "object", "required": ["a",], "title": "\",]\\", "properties": {"a": {"enum": [1, "x", [2,],],},},}"#,
        r##"{"$id":"http://a/b","definitions":{"n":{"$id":"#n","minimum":1,"multipleOf":0.5}},"items":[{"$ref":"#n"}]}"##,
        r##"{"properties":{"a":{"anyOf":[{"$ref":"#/definitions/a~1b"},{"pattern":"^\\w$"}]}},"definitions":{"a/b":false}}"##,
    ];
    let tokens = r#", ] } [ { " \ $id # #/ %25 ~0 type not allOf oneOf if then const maximum minLength maxItems contains
        uniqueItems dependencies propertyNames additionalProperties pattern string integer a"#;
    Fuzzer::new(seeds, tokens).max_bytes(300 << 10).short_run(200).text(|text| {
        let mut faults = Faults::default();
        let document = json_schema::validate(Node::root(&text.into()), &mut faults);
        let was_warned = !faults.drain_warnings().is_empty();
        faults.into_vec().iter().for_each(|fault| assert_brief(&fault.message));
        let Some(document) = document else { return false };
        assert_eq!(serde_json::from_str::<Value>(text).is_err(), was_warned);
        let schema = json_schema::read(text).unwrap();
        assert!(*schema.value() == document);
        // The crate has no budget, and its patterns are of another dialect. The draft leaves a repeated $id undefined.
        let mut seen = std::collections::HashSet::new();
        let has_unique_ids = text.split("\"$id\"").skip(1).all(|rest| seen.insert(rest.split('"').nth(1)));
        let oracle = (has_unique_ids && text.len() < 500 && !text.contains("pattern"))
            .then(|| jsonschema::options().with_draft(jsonschema::Draft::Draft7).offline().build(&document).unwrap());
        for value in json!([{"a": 1}, {"a": "xy"}, {}, [1.5], [0, 0], "x", 2, null]).as_array().unwrap() {
            let Ok(findings) = schema.check(value, &[], &mut Budget::new(100_000)) else { break };
            let is_valid = findings.iter().all(|finding| finding.flaw.is_undeclared());
            assert!(
                oracle.as_ref().is_none_or(|oracle| oracle.is_valid(value) == is_valid),
                "on {value}: {findings:?}"
            );
        }
        true
    });
}
