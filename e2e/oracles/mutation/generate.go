package mutation

import (
	"math/rand/v2"
	"strings"
	"unicode"

	"oam-apiserver/e2e/internal/manifest"
)

// Application is a valid set of objects, and the mistakes to try in it.
type Application struct {
	Seed uint64
	// Portable applications keep to one generation, and to the fields and dialects of its upstream CRDs.
	Portable bool
	// Strict applications go in a strict namespace, and have only the mistakes that warn elsewhere.
	Strict bool
	// Objects are in the order of writing.
	Objects  []object
	Mistakes []Mistake
}

type generator struct {
	*rand.Rand
	*Application
	// older is whether the configuration is v1alpha1, and mixed whether it may use the other generation.
	older, mixed bool
	variables    int
	offers       map[Kind][]Mistake
}

// Generate returns the same application for the same seed. Every other one is
// portable, and one in five is strict.
func Generate(seed uint64) Application {
	g := &generator{
		Rand:        rand.New(rand.NewPCG(seed, 0)),
		Application: &Application{Seed: seed, Portable: seed%2 == 0, Strict: seed%5 == 0},
		offers:      map[Kind][]Mistake{},
	}
	g.older, g.mixed = g.oneIn(2), !g.Portable && !g.oneIn(3)
	g.configure()
	for _, kind := range Kinds {
		if offers := g.offers[kind]; len(offers) > 0 && kind.OnlyWarns() == g.Strict {
			g.Mistakes = append(g.Mistakes, pick(g, offers...))
		}
	}
	return *g.Application
}

func (g *generator) oneIn(n int) bool {
	return g.IntN(n) == 0
}

func pick[T any](g *generator, choices ...T) T {
	return choices[g.IntN(len(choices))]
}

// dialect picks a spelling. The first is the one that the upstream CRDs have.
func dialect[T any](g *generator, spellings ...T) T {
	if g.Portable {
		return spellings[0]
	}
	return pick(g, spellings...)
}

func (g *generator) usesOlder() bool { return g.older || g.mixed }
func (g *generator) usesNewer() bool { return !g.older || g.mixed }

// extended is whether a v1alpha2 configuration may use fields that upstream has only in v1alpha1, or not at all.
func (g *generator) extended() bool { return !g.older && !g.Portable }

// typo swaps two letters, or drops one, after the last dot.
func (g *generator) typo(name string) string {
	var places []int
	for i := strings.LastIndex(name, ".") + 2; i+1 < len(name); i++ {
		if unicode.IsLower(rune(name[i])) && unicode.IsLower(rune(name[i+1])) && name[i] != name[i+1] {
			places = append(places, i)
		}
	}
	i := pick(g, places...)
	if g.oneIn(2) {
		return name[:i] + name[i+1:]
	}
	return name[:i] + name[i+1:i+2] + name[i:i+1] + name[i+2:]
}

// A draft is an object being written. As each field is set, the mistakes that it allows are offered.
type draft struct {
	*generator
	object object
}

func (g *generator) add(obj object) draft {
	g.Objects = append(g.Objects, obj)
	return draft{g, obj}
}

func (d draft) set(path string, value any) {
	set(d.object, steps(path), value)
}

func (d draft) offer(kind Kind, fields []string, edits ...edit) {
	if kind != "" {
		d.offers[kind] = append(d.offers[kind], Mistake{Kind: kind, Object: manifest.Name(d.object), Fields: fields, edits: edits})
	}
}

// offerValue offers another value, or with nil none, for a field at which the refusal must point.
func (d draft) offerValue(kind Kind, path string, value any) {
	d.offer(kind, []string{path}, edit{path, value})
}

func (d draft) offerMisspelling(kind Kind, parent, name string, value any) {
	wrong := parent + "." + d.typo(name)
	d.offer(kind, []string{wrong}, edit{parent + "." + name, nil}, edit{wrong, value})
}
