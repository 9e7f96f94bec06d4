package cue

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// anyPart stands for every item of a list, or every field of a struct.
const anyPart = "*"

// testedPaths finds each comparison with `_|_` whose operand leads back to `parameter`.
// One that it cannot trace excuses nothing, which counts against the server.
func testedPaths(file *ast.File) (paths [][]string) {
	ast.Walk(file, func(node ast.Node) bool {
		if test, isBinary := node.(*ast.BinaryExpr); isBinary && (test.Op == token.NEQ || test.Op == token.EQL) {
			for operand, other := range map[ast.Expr]ast.Expr{test.X: test.Y, test.Y: test.X} {
				if _, isBottom := other.(*ast.BottomLit); isBottom {
					if path := pathOf(operand, 0); len(path) > 1 {
						paths = append(paths, path)
					}
				}
			}
		}
		return true
	}, nil)
	return paths
}

// pathOf starts with `parameter`, or is nil.
func pathOf(expr ast.Expr, depth int) []string {
	below := func(parent ast.Expr, name string) []string {
		if path := pathOf(parent, depth+1); path != nil {
			return append(path, name)
		}
		return nil
	}
	if depth > maxDepth {
		return nil
	}
	switch expr := expr.(type) {
	case *ast.ParenExpr:
		return pathOf(expr.X, depth+1)
	case *ast.SelectorExpr:
		return below(expr.X, labelOf(expr.Sel))
	case *ast.IndexExpr:
		if index, isLiteral := expr.Index.(*ast.BasicLit); isLiteral && index.Kind == token.STRING {
			return below(expr.X, labelOf(index))
		}
		return below(expr.X, anyPart)
	case *ast.Ident:
		if loop, isLoop := expr.Scope.(*ast.ForClause); isLoop && loop.Value.Name == expr.Name {
			return below(loop.Source, anyPart)
		}
		if expr.Name == parameter {
			return []string{parameter}
		}
		return pathOf(referent(expr), depth+1)
	}
	return nil
}

// isExcused says whether the fault at path lies in a field that the properties lack, and that the template tests for.
func (t template) isExcused(path []string, properties object) bool {
	return slices.ContainsFunc(t.tested, func(tested []string) bool {
		matches := func(want, got string) bool { return want == anyPart || want == got }
		return len(tested) <= len(path) && slices.EqualFunc(tested, path[:len(tested)], matches) && !has(properties, path[1:len(tested)])
	})
}
