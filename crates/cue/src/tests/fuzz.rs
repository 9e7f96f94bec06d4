use fuzz::{Fuzzer, assert_brief};
use machinery::budget::Budget;
use machinery::json_schema::JsonSchema;
use serde_json::json;

/// Whatever is translated is a valid schema that can be checked against, and white space does not change it.
#[test]
fn fuzz_cue_templates() {
    let tokens = r##"{ } [ ] ( ) : , ... ? ! * | & == != =~ < _|_ " """ ' #" "# \( \ // @a( if for in let #A _ close( int
        parameter parameter: [string]: [... 1.5Ki 0x"##;
    let seeds = super::cases().map(|(template, _)| template);
    Fuzzer::new(seeds, tokens).max_bytes(crate::MAX_TEMPLATE_BYTES - 2).text(|template| {
        let Ok(translation) = super::translate(template).inspect_err(|why| assert_brief(&why.to_string())) else {
            return false;
        };
        translation.gaps.iter().for_each(|gap| assert_brief(&format!("{}: {}", gap.path, gap.why)));
        assert!(super::translate(&format!("{template} \n")).is_ok_and(|again| again.schema == translation.schema));
        translation.schema.is_some_and(|schema| {
            // Go's patterns may say more than ECMAScript's, and the checker reads both.
            let is_of_pattern =
                |error: jsonschema::ValidationError| error.instance_path().as_str().ends_with("/pattern");
            assert!(jsonschema::draft7::meta::validate(&schema).map_or_else(is_of_pattern, |()| true), "{schema}");
            JsonSchema::draft7(schema).check(&json!({"a": {"b": [1]}}), &[], &mut Budget::new(300_000)).is_ok()
        })
    });
}

/// Whatever compiles is evaluated within its budget, with a brief message if it fails, and to the same result each time.
#[test]
fn fuzz_cue_evaluation() {
    let tokens = r##"{ } [ ] ( ) : , ... ? ! * | & == != =~ < + - / _|_ " \( if for in let #A _a close( len( int string
        out a b parameter .late .a [0] [string]: [... 1 1.5 null true"##;
    let seeds = [
        r#"out: {a: *1 | int, b: a + parameter.a, if b > 1 {c: "\(b)"}}"#,
        r#"#A: {a?: #A, b: *[] | [...int]}, out: #A & {a: b: [for k, v in parameter if k != "late" {v}]}"#,
        r#"let a = {[K=string]: n: K}, out: a & {x: {}} & ({y: {}} | *close({z: 1})), b: out.x.n != _|_"#,
        "import (\"list\", \"encoding/yaml\")\nout: yaml.Unmarshal(yaml.Marshal(list.Sort([2, parameter.a], list.Ascending)))",
        "import (\"regexp\", \"strings\")\nout: strings.Split(regexp.ReplaceAll(\"(a)\", \"bab\", \"$1-\"), \"\")[1:]",
    ];
    Fuzzer::new(seeds, tokens).max_bytes(2000).text(|template| {
        let template = format!("{template}\nout: _");
        if crate::Template::parse(&template).and_then(|parsed| parsed.compile(&["parameter"])).is_err() {
            return false;
        }
        let export =
            || super::evaluation::export_under(Budget::new(20_000).with_bytes(4 << 20), &template, json!({"a": 1}));
        let result = export().map(|exported| exported.value).inspect_err(|failure| assert_brief(&failure.message));
        assert_eq!(result, export().map(|exported| exported.value));
        result.is_ok()
    });
}
