package evaluator

import (
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
)

// ByField makes each of a case's top-level fields an export of its own, so that one failure does not hide the others.
func ByField(c Case) Case {
	file, err := parser.ParseFile(c.Name, c.Source)
	if err != nil {
		return c
	}
	for _, decl := range file.Decls {
		field, isField := decl.(*ast.Field)
		if !isField {
			continue
		}
		name, isIdentifier, err := ast.LabelName(field.Label)
		isData := !isIdentifier || !strings.HasPrefix(name, "#") && !strings.HasPrefix(name, "_")
		if err == nil && isData && !slices.Contains(c.Fields, name) {
			c.Fields = append(c.Fields, name)
		}
	}
	return c
}
