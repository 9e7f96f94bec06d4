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
        let Ok(translation) = crate::translate(template).inspect_err(|why| assert_brief(&why.to_string())) else {
            return false;
        };
        translation.gaps.iter().for_each(|gap| assert_brief(&format!("{}: {}", gap.path, gap.why)));
        assert!(crate::translate(&format!("{template} \n")).is_ok_and(|again| again.schema == translation.schema));
        translation.schema.is_some_and(|schema| {
            // Go's patterns may say more than ECMAScript's, and the checker reads both.
            let is_of_pattern =
                |error: jsonschema::ValidationError| error.instance_path().as_str().ends_with("/pattern");
            assert!(jsonschema::draft7::meta::validate(&schema).map_or_else(is_of_pattern, |()| true), "{schema}");
            JsonSchema::draft7(schema).check(&json!({"a": {"b": [1]}}), &[], &mut Budget::new(300_000)).is_ok()
        })
    });
}
