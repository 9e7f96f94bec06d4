package cue

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"
)

const (
	// maxDepth bounds chains of references, and the nesting of a value.
	maxDepth = 24
	// Below richDepth nothing optional is generated, so that recursive definitions end.
	richDepth   = 8
	maxItems    = 3
	maxAttempts = 10
)

// A generator makes properties from a template's syntax tree. They are only likely to be valid: the evaluator decides.
type generator struct {
	*rand.Rand
	cue *cue.Context
	// density is the chance of each optional field.
	density float64
	// declared holds the constraints on each spot of the latest properties.
	declared map[string][]ast.Expr
	pools    map[string]pool
}

func newGenerator(random *rand.Rand) *generator {
	return &generator{Rand: random, cue: cuecontext.New(), pools: map[string]pool{}}
}

func pick[T any](g *generator, choices []T) T {
	return choices[g.IntN(len(choices))]
}

func (g *generator) properties(t template) object {
	g.density, g.declared = pick(g, []float64{0.1, 0.3, 0.5, 0.9}), map[string][]ast.Expr{}
	if properties, isObject := g.value(t.parameter, nil, nil).(object); isObject {
		return properties
	}
	return object{}
}

// value makes what belongs at path. The scope holds the fields around it, for guards.
func (g *generator) value(declared []ast.Expr, path []string, scope object) any {
	g.declared[key(path)] = declared
	if len(path) > maxDepth {
		return nil
	}
	// The arms of two disjunctions can exclude each other.
	for range maxAttempts {
		terms := g.terms(0, declared...)
		if lists := only[*ast.ListLit](terms); len(lists) > 0 {
			return g.list(lists, path, scope)
		}
		if structs := only[*ast.StructLit](terms); len(structs) > 0 {
			return g.structure(structs, path, scope)
		}
		if fitting := g.pool(terms).fitting; len(fitting) > 0 {
			return pick(g, fitting)
		}
	}
	return nil
}

// terms follows references and takes one arm of each disjunction. A value must satisfy all that is left.
func (g *generator) terms(depth int, exprs ...ast.Expr) (terms []ast.Expr) {
	if depth > maxDepth {
		return nil
	}
	for _, expr := range exprs {
		parts, isTerm := g.parts(depth, expr)
		if isTerm {
			terms = append(terms, expr)
		}
		terms = append(terms, g.terms(depth+1, parts...)...)
	}
	return terms
}

func (g *generator) parts(depth int, expr ast.Expr) (parts []ast.Expr, isTerm bool) {
	switch expr := expr.(type) {
	case *ast.ParenExpr:
		parts = []ast.Expr{expr.X}
	case *ast.UnaryExpr:
		if expr.Op == token.MUL {
			parts = []ast.Expr{expr.X}
		}
	case *ast.BinaryExpr:
		if expr.Op == token.AND {
			parts = []ast.Expr{expr.X, expr.Y}
		} else if expr.Op == token.OR {
			parts = []ast.Expr{pick(g, arms(expr))}
		}
	case *ast.Ident:
		if value := referent(expr); value != nil {
			parts = []ast.Expr{value}
		}
	case *ast.SelectorExpr:
		for _, parent := range only[*ast.StructLit](g.terms(depth+1, expr.X)) {
			parts = append(parts, valuesOf(parent.Elts, labelOf(expr.Sel))...)
		}
	case *ast.CallExpr:
		if name, isName := expr.Fun.(*ast.Ident); isName && name.Name == "close" {
			parts = expr.Args
		}
	case *ast.StructLit:
		for _, embedded := range only[*ast.EmbedDecl](expr.Elts) {
			parts = append(parts, embedded.Expr)
		}
		return parts, len(parts) == 0 || len(parts) < len(expr.Elts)
	}
	return parts, len(parts) == 0
}

func arms(expr ast.Expr) []ast.Expr {
	if choice, isBinary := expr.(*ast.BinaryExpr); isBinary && choice.Op == token.OR {
		return append(arms(choice.X), arms(choice.Y)...)
	}
	return []ast.Expr{expr}
}

func (g *generator) count(path []string) int {
	if len(path) > richDepth {
		return 0
	}
	return g.IntN(maxItems + 1)
}

func (g *generator) list(lists []*ast.ListLit, path []string, scope object) []any {
	length, isOpen := 0, true
	for _, list := range lists {
		ellipses := len(only[*ast.Ellipsis](list.Elts))
		length, isOpen = max(length, len(list.Elts)-ellipses), isOpen && ellipses > 0
	}
	if isOpen {
		length += g.count(path)
	}
	items := make([]any, length)
	for i := range items {
		var declared []ast.Expr
		for _, list := range lists {
			if len(list.Elts) == 0 {
				continue
			}
			item := list.Elts[min(i, len(list.Elts)-1)]
			if rest, isRest := item.(*ast.Ellipsis); isRest {
				item = rest.Type
			}
			if _, isLoop := item.(*ast.Comprehension); item != nil && !isLoop {
				declared = append(declared, item)
			}
		}
		items[i] = g.value(declared, child(path, strconv.Itoa(i)), scope)
	}
	return items
}

// structure makes the plain fields, and then those of each guard that holds, until no guard is left.
func (g *generator) structure(structs []*ast.StructLit, path []string, outer object) object {
	result, declared, scope := object{}, map[string][]ast.Expr{}, object{parameter: object{}}
	maps.Copy(scope, outer)
	if len(path) == 0 {
		scope[parameter] = result
	}
	for len(structs) > 0 {
		var names []string
		var guards []*ast.Comprehension
		for _, literal := range structs {
			guards = append(guards, only[*ast.Comprehension](literal.Elts)...)
			for _, field := range only[*ast.Field](literal.Elts) {
				for _, name := range g.names(field, path) {
					declared[name] = append(declared[name], field.Value)
					_, isSet := result[name]
					fallback := defaults(field)
					isNeeded := field.Constraint == token.NOT || field.Constraint != token.OPTION && len(fallback) == 0
					if isSet || isNeeded || len(path) <= richDepth && g.Float64() < g.density {
						names = append(names, name)
					} else if field.Constraint != token.OPTION {
						scope[name] = g.value(fallback, child(path, name), nil)
					}
				}
			}
		}
		for _, name := range names {
			result[name] = g.value(declared[name], child(path, name), scope)
			scope[name] = result[name]
		}
		structs = nil
		for _, guard := range guards {
			if g.holds(guard, scope) {
				structs = append(structs, only[*ast.StructLit](g.terms(0, guard.Value))...)
			}
		}
	}
	return result
}

// names gives a field's own name, a few for a pattern, and none for what is not data.
func (g *generator) names(field *ast.Field, path []string) (names []string) {
	label := ast.Node(field.Label)
	if alias, isAlias := label.(*ast.Alias); isAlias {
		label = alias.Expr
	}
	switch label := label.(type) {
	case *ast.ListLit:
		for range g.count(path) {
			if name, isString := g.value(label.Elts, child(path, anyPart), nil).(string); isString {
				names = append(names, name)
			}
		}
	case *ast.Ident:
		if !strings.HasPrefix(label.Name, "#") && !strings.HasPrefix(label.Name, "_") {
			names = []string{label.Name}
		}
	case *ast.BasicLit:
		names = []string{labelOf(label)}
	}
	return names
}

func defaults(field *ast.Field) (values []ast.Expr) {
	for _, arm := range only[*ast.UnaryExpr](arms(field.Value)) {
		if arm.Op == token.MUL {
			values = append(values, arm.X)
		}
	}
	return values
}

// holds tosses a coin for a condition that the fields at hand do not decide.
func (g *generator) holds(guard *ast.Comprehension, scope object) bool {
	for _, clause := range only[*ast.IfClause](guard.Clauses) {
		holds, err := g.cue.CompileString(textOf(clause.Condition), cue.Scope(g.cue.Encode(scope))).Bool()
		if err != nil {
			holds = g.IntN(2) == 0
		}
		if !holds {
			return false
		}
	}
	return true
}

func only[T any, Node ast.Node](nodes []Node) (found []T) {
	for _, node := range nodes {
		if match, isMatch := any(node).(T); isMatch {
			found = append(found, match)
		}
	}
	return found
}
