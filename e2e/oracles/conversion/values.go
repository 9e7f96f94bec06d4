package conversion

import (
	"context"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema compiles the schema of a package's values with the validator that Helm uses. That also checks it against
// draft-07's own schema.
func (j Judge) Schema(ctx context.Context, converted *Package) (*jsonschema.Schema, error) {
	document, err := j.print(ctx, "schema", converted.Archive)
	if err != nil {
		return nil, err
	}
	const address = "urn:values"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

func (j Judge) print(ctx context.Context, args ...string) (any, error) {
	text, err := j.run(ctx, args...)
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

// CheckDefaults requires that a chart's schema accepts its defaults, and that `package validate` agrees. A chart may
// also insist on a value that has no default. Then both versions of Helm must refuse it too, and their reason is returned.
func (j Judge) CheckDefaults(ctx context.Context, chart *Package) (refusal string, err error) {
	schema, err := j.Schema(ctx, chart)
	if err != nil {
		return "", fmt.Errorf("%s: %w", chart.Name(), err)
	}
	defaults, err := j.print(ctx, "schema", "--defaults", chart.Archive)
	if err != nil {
		return "", err
	}
	verdict := schema.Validate(defaults)
	if isWarned := strings.Contains(chart.Report, "the defaults do not fit"); isWarned != (verdict != nil) {
		return "", fmt.Errorf("%s: the validator says %v, and `package validate` says:\n%s", chart.Name(), verdict, chart.Report)
	}
	if verdict == nil {
		return "", nil
	}
	for _, helm := range []string{"helm3", "helm4"} {
		output, _ := j.Cluster.Kubectl.RunTool(ctx, "", helm, "template", chart.Source)
		_, reason, isRefused := strings.Cut(output.Stderr, "specifications of the schema(s) in the following chart(s):")
		if !isRefused {
			return "", fmt.Errorf("%s: %s does not refuse the defaults, and the package's schema does: %w", chart.Name(), helm, verdict)
		}
		refusal = strings.Join(strings.Fields(reason), " ")
	}
	return refusal, nil
}
