//! Which properties a CUE template can read. The server accepts an undeclared one that reaches an object.

const PARAMETER: &str = "parameter";
/// A template can also find its properties in the Application's components.
const COMPONENTS: &str = "appComponents";

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// Returns the names of the properties that a template selects from `parameter`, or `None` if it may read any other.
/// This goes by the text, so a mere mention, as in a comment, gives `None` too.
pub fn selected_properties(template: &str) -> Option<Vec<&str>> {
    if template.contains(COMPONENTS) {
        return None;
    }
    let mut names = Vec::new();
    for (start, _) in template.match_indices(PARAMETER) {
        let (before, rest) = template.split_at_checked(start)?;
        let after = rest.strip_prefix(PARAMETER)?;
        let is_declaration = after.strip_prefix(':').is_some_and(|value| value.trim_start().starts_with('{'));
        let has_alias = before.trim_end().ends_with('=');
        if before.ends_with(is_in_name) || after.starts_with(is_in_name) || (is_declaration && !has_alias) {
            continue;
        }
        let name = match after.strip_prefix("[\"") {
            Some(quoted) => quoted.split_once("\"]")?.0,
            None => after.strip_prefix('.')?.split(|character| !is_in_name(character)).next()?,
        };
        if name.is_empty() || name.contains(['\\', '"']) {
            return None;
        }
        names.push(name);
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_use_of_the_whole_parameter_may_read_anything() {
        let selecting = r#"a: parameter.a.b, c: "\(parameter["c-d"])", parameters: 1, parameter: {a: _}"#;
        assert_eq!(selected_properties(selecting), Some(vec!["a", "c-d"]));
        for other in [
            "spec: parameter",
            "for k, v in parameter {}",
            "a: parameter[name]",
            r#"a: parameter["\(name)"]"#,
            r#"a: parameter."b""#,
            "P=parameter: {}",
            "parameter: #Shared",
        ] {
            assert_eq!(selected_properties(other), None, "{other}");
        }
    }
}
