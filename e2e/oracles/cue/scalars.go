package cue

import (
	"encoding/json"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
)

const samplesPerPattern = 6

// plainValues holds each JSON type.
var plainValues = []any{
	nil, true, false, 0, 1, -1, 7, 80, 300, 70000, 1 << 40, 0.5, -2.25,
	"", "a", "web", "80", "true", "Two words", "a.b/c", "größe", "line\n",
	[]any{}, []any{"a"}, []any{1}, []any{object{}}, object{}, object{"a": "b"}, object{"a": 1},
}

// A pool is the plain values, and those near a constraint's literals, divided by whether they satisfy it.
type pool struct{ fitting, unfitting []any }

func (g *generator) pool(terms []ast.Expr) pool {
	var texts []string
	for _, term := range terms {
		texts = append(texts, textOf(term))
	}
	name := strings.Join(texts, " & ")
	if known, isKnown := g.pools[name]; isKnown {
		return known
	}
	constraint, candidates := g.cue.CompileString("_"), slices.Clone(plainValues)
	for i, term := range terms {
		// A term that refers to its surroundings cannot be compiled alone.
		if alone := g.cue.CompileString(texts[i], cue.InferBuiltins(true)); alone.Err() == nil {
			constraint = constraint.Unify(alone)
		}
		candidates = append(candidates, g.near(term)...)
	}
	var made pool
	for _, candidate := range candidates {
		text, err := json.Marshal(candidate)
		if err == nil && constraint.Unify(g.cue.CompileBytes(text)).Validate(cue.Concrete(true)) == nil {
			made.fitting = append(made.fitting, candidate)
		} else {
			made.unfitting = append(made.unfitting, candidate)
		}
	}
	g.pools[name] = made
	return made
}

// near returns values on both sides of each literal in a term.
func (g *generator) near(term ast.Expr) (values []any) {
	addText := func(text string) {
		values = append(values, text, text+"x", " "+text, text+"\n", strings.ToUpper(text), strings.ToLower(text), string([]rune(text)[min(1, len(text)):]))
	}
	ast.Walk(term, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			if bits, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(node.Name, "u"), "int")); err == nil && bits <= 32 {
				values = append(values, 1<<bits, 1<<bits-1, 1<<(bits-1), 1<<(bits-1)-1, -1<<(bits-1), -1<<(bits-1)-1)
			}
		case *ast.BasicLit:
			if text, err := literal.Unquote(node.Value); err == nil {
				addText(text)
				if pattern, err := syntax.Parse(text, syntax.Perl); err == nil && pattern.Op != syntax.OpLiteral {
					for range samplesPerPattern {
						addText(g.matching(pattern))
					}
				}
			} else if number, err := g.cue.BuildExpr(node).Float64(); err == nil && (node.Kind == token.INT || node.Kind == token.FLOAT) {
				for _, offset := range []float64{-1, -0.5, 0, 0.5, 1} {
					values = append(values, wholeAsInt(number+offset), wholeAsInt(-number+offset))
					// The number may be a length.
					if length := int(number + offset); length >= 0 && length < 100 {
						values = append(values, strings.Repeat("é", length))
					}
				}
			}
		}
		return true
	}, nil)
	return values
}

func wholeAsInt(number float64) any {
	if number == math.Trunc(number) && math.Abs(number) <= 1<<53 {
		return int(number)
	}
	return number
}

// matching returns a text that a regular expression is likely to match.
func (g *generator) matching(pattern *syntax.Regexp) (text string) {
	least, most := 1, 1
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return pick(g, []string{"a", "-", "é", "\r"})
	case syntax.OpCharClass:
		if len(pattern.Rune) == 0 {
			return ""
		}
		return string(pick(g, pattern.Rune))
	case syntax.OpAlternate:
		return g.matching(pick(g, pattern.Sub))
	case syntax.OpQuest:
		least = 0
	case syntax.OpStar:
		least, most = 0, maxItems
	case syntax.OpPlus:
		most = maxItems
	case syntax.OpRepeat:
		least, most = pattern.Min, max(pattern.Min, pattern.Max)
	}
	for range least + g.IntN(most-least+1) {
		for _, part := range pattern.Sub {
			text += g.matching(part)
		}
	}
	return text
}
