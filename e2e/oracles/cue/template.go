package cue

import (
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/parser"
)

const (
	parameter   = "parameter"
	velaContext = `{name: "web", namespace: "shop", appName: "store", appRevision: "store-v1", appRevisionNum: 1}`
)

// A template is what the comparison needs of a definition's CUE.
type template struct {
	// file is `parameter` and what it depends on. The rest needs KubeVela's packages and a cluster.
	file *ast.File
	// given is the declaration in file that takes a user's properties.
	given *ast.Field
	// parameter holds the values of its declarations.
	parameter []ast.Expr
	// fields counts the fields below the top level of the declarations kept.
	fields int
	// tested holds the paths whose presence the whole template tests.
	tested [][]string
}

func parseTemplate(text string) (template, error) {
	file, err := parser.ParseFile("template", text)
	if err != nil {
		return template{}, err
	}
	t := template{file: file, given: &ast.Field{Label: ast.NewIdent(parameter)}, tested: testedPaths(file), parameter: valuesOf(file.Decls, parameter)}
	file.Decls = dependencies(withoutVelaPackages(file))
	ast.Walk(file, func(node ast.Node) bool {
		if _, isField := node.(*ast.Field); isField && !slices.Contains(file.Decls, node.(ast.Decl)) {
			t.fields++
		}
		return true
	}, nil)
	file.Imports = nil
	for _, imports := range only[*ast.ImportDecl](file.Decls) {
		file.Imports = append(file.Imports, imports.Specs...)
	}
	context, err := parser.ParseExpr("context", velaContext)
	file.Decls = append(file.Decls, t.given, &ast.Field{Label: ast.NewIdent("context"), Value: context})
	return t, err
}

// withoutVelaPackages gives each import a declaration of its own, and reads whatever comes from KubeVela's as `_`.
func withoutVelaPackages(file *ast.File) (decls []ast.Decl) {
	astutil.Apply(file, func(cursor astutil.Cursor) bool {
		if selector, isSelector := cursor.Node().(*ast.SelectorExpr); isSelector {
			if name, isName := selector.X.(*ast.Ident); isName {
				if from, isImport := name.Node.(*ast.ImportSpec); isImport && strings.HasPrefix(from.Path.Value, `"vela/`) {
					cursor.Replace(ast.NewIdent("_"))
				}
			}
		}
		return true
	}, nil)
	for _, decl := range file.Decls {
		if imports, isImport := decl.(*ast.ImportDecl); isImport {
			for _, spec := range imports.Specs {
				decls = append(decls, &ast.ImportDecl{Specs: []*ast.ImportSpec{spec}})
			}
		} else {
			decls = append(decls, decl)
		}
	}
	return decls
}

// dependencies keeps the declarations of `parameter`, and those that it refers to at any remove.
func dependencies(decls []ast.Decl) []ast.Decl {
	kept := map[ast.Decl]bool{}
	var keep func(name string)
	keep = func(name string) {
		for _, decl := range decls {
			if kept[decl] || !declares(decl, name) {
				continue
			}
			kept[decl] = true
			ast.Walk(decl, func(node ast.Node) bool {
				if reference, isName := node.(*ast.Ident); isName {
					_, isTopLevel := reference.Scope.(*ast.File)
					if _, isImport := reference.Node.(*ast.ImportSpec); isTopLevel || isImport {
						keep(reference.Name)
					}
				}
				return true
			}, nil)
		}
	}
	keep(parameter)
	return slices.DeleteFunc(slices.Clone(decls), func(decl ast.Decl) bool { return !kept[decl] })
}

func declares(node ast.Node, name string) bool {
	switch node := node.(type) {
	case *ast.Field:
		return labelOf(node.Label) == name
	case *ast.LetClause:
		return node.Ident.Name == name
	case *ast.ImportDecl:
		if alias := node.Specs[0].Name; alias != nil {
			return alias.Name == name
		}
		return path.Base(strings.Trim(node.Specs[0].Path.Value, `"`)) == name
	case *ast.Comprehension:
		return declares(node.Value, name)
	case *ast.EmbedDecl:
		return declares(node.Expr, name)
	case *ast.StructLit:
		return slices.ContainsFunc(node.Elts, func(decl ast.Decl) bool { return declares(decl, name) })
	}
	return false
}

func valuesOf(decls []ast.Decl, name string) (values []ast.Expr) {
	for _, decl := range decls {
		if field, isField := decl.(*ast.Field); isField && labelOf(field.Label) == name {
			values = append(values, field.Value)
		}
	}
	return values
}

// labelOf is empty for a pattern or a computed name.
func labelOf(label ast.Label) string {
	name, _, _ := ast.LabelName(label)
	return name
}

// referent is the expression that a name stands for, or nil.
func referent(name *ast.Ident) ast.Expr {
	if let, isLet := name.Node.(*ast.LetClause); isLet {
		return let.Expr
	}
	value, _ := name.Node.(ast.Expr)
	return value
}

func textOf(node ast.Node) string {
	text, _ := format.Node(node)
	return string(text)
}
