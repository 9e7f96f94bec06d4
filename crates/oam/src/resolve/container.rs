//! The things that a field can stand for, inside which a diagnostic has a path of its own.
//!
//! `docs/references.md` lists the words by which clients know them.

use machinery::field::{FieldPath, Within, quote, shorten};

/// What a field stands for, when a diagnostic points inside that.
#[derive(Clone, Copy, Debug)]
pub enum Container<'a> {
    /// The stored component that an instance names.
    Component(&'a str),
    /// The stored Policy that a step names.
    Policy(&'a str),
    /// The stored Workflow that an Application names.
    Workflow(&'a str),
    /// The workload, once its parameters and data inputs are set.
    Workload,
    /// The trait as an object, once its data inputs are set.
    Trait,
    /// An object that templates have made or patched, given as its kind and name.
    Object(&'a str),
    /// The properties of an entry in a KubeVela Application, once its inputs are set.
    Properties,
    /// The value of the variable that the field refers to.
    Variable(&'a str),
    /// A ComponentSchematic's workload setting that takes its value from a parameter.
    Setting { name: &'a str, parameter: &'a str },
    /// The `parameter` of a CUE template.
    TemplateParameter,
    /// The default that a definition declares for this path of an object.
    Default(&'a FieldPath),
    /// A setting of the definition that the field names.
    DefinitionSetting { kind: &'static str, name: &'a str, setting: &'static str },
    /// A setting of the HealthScope that the field names.
    HealthScopeSetting(&'a str),
}

impl From<Container<'_>> for Within {
    fn from(container: Container<'_>) -> Within {
        let (word, name, phrase) = match container {
            Container::Component(name) => ("component", name, format!("in component {name:?}")),
            Container::Policy(name) => ("policy", name, format!("in policy {name:?}")),
            Container::Workflow(name) => ("workflow", name, format!("in workflow {name:?}")),
            Container::Workload => ("workload", "", "in the workload".to_owned()),
            Container::Trait => ("trait", "", "in the trait".to_owned()),
            Container::Object(name) => ("object", name, format!("in the {name}")),
            Container::Properties => ("properties", "", "in the properties".to_owned()),
            Container::Variable(name) => ("variable", name, format!("from variable {:?}", shorten(name))),
            Container::Setting { name, parameter } => {
                ("setting", name, format!("as the setting {}, from the parameter {parameter:?}", quote(&name.into())))
            }
            Container::Default(path) => ("default", "", format!("in the default of {path}")),
            Container::TemplateParameter => ("templateParameter", "", "in parameter".to_owned()),
            Container::DefinitionSetting { kind, name, setting } => {
                ("definitionSetting", setting, format!("{setting} of the {kind} {:?}", shorten(name)))
            }
            Container::HealthScopeSetting(setting) => {
                ("healthScopeSetting", setting, format!("{setting} of the HealthScope"))
            }
        };
        let is_another_object =
            matches!(container, Container::Component(_) | Container::Policy(_) | Container::Workflow(_));
        // A stored object's name has been validated, so it is not shortened as other text is.
        let name = if is_another_object { name.to_owned() } else { shorten(name).into_owned() };
        Within { container: word, name, path: FieldPath::ROOT, phrase, is_another_object }
    }
}
