package differential

import "slices"

const writerAnnotation = "oam.dev/last-writer"

var kindsWithAWriter = []string{
	"ApplicationConfiguration", "ApplicationScope", "Component", "ComponentSchematic", "ScopeDefinition", instanceKind, packageKind,
	"Trait", "TraitDefinition", "WorkloadDefinition", "WorkloadType",
	"Application", "ApplicationRevision", "ComponentDefinition", "DefinitionRevision", "Policy", "PolicyDefinition",
	"Workflow", "WorkflowRun", "WorkflowStepDefinition",
}

// lastWriter drops the annotation only from the kinds that keep it, and only where it names the test's user.
func lastWriter(e *exchange) bool {
	if !slices.Contains(kindsWithAWriter, e.ourSide.kind.Kind) {
		return false
	}
	inBody, inEvents := dropWriter(e.ours.body), dropWriter(e.ours.events)
	return inBody || inEvents
}

// dropWriter follows the fields by which lists, tables and events hold objects.
func dropWriter(holder any) (found bool) {
	for _, item := range listAt(holder) {
		found = dropWriter(item) || found
	}
	fields, isObject := holder.(object)
	if !isObject {
		return found
	}
	for _, name := range []string{"items", "rows", "object"} {
		found = dropWriter(fields[name]) || found
	}
	metadata, _ := fields["metadata"].(object)
	annotations, _ := metadata["annotations"].(object)
	if record, err := decode([]byte(textAt(annotations, writerAnnotation))); err != nil || textAt(record, "username") != "admin" {
		return found
	}
	delete(annotations, writerAnnotation)
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return true
}
