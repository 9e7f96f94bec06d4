package cue

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the properties")
	rounds = flag.Int("rounds", 40, "how often to generate and mutate properties for a small definition")
)

// own makes a definition of each template in a folder of testdata, taking the four kinds in turn.
func own(t *testing.T, folder string) (definitions []Definition) {
	files, err := os.ReadDir(filepath.Join("testdata", folder))
	expect.NoError(t, err)
	for i, file := range files {
		template, err := os.ReadFile(filepath.Join("testdata", folder, file.Name()))
		expect.NoError(t, err)
		kind := []string{component, trait, policy, step}[i%4]
		definitions = append(definitions, newDefinition(kind, strings.TrimSuffix(file.Name(), ".cue"), string(template)))
	}
	return definitions
}

func TestAJudgeThatAlwaysSaysTheSameFails(t *testing.T) {
	for refusal, want := range map[string]error{"": errTooFewCaught, "no": errFalseRefusals} {
		judge := func(_ context.Context, _ Definition, properties []json.RawMessage) ([]string, error) {
			return slices.Repeat([]string{refusal}, len(properties)), nil
		}
		results, err := Compare(t.Context(), own(t, "translatable")[:4], judge, Options{Seed: 1, Rounds: 10})
		expect.NoError(t, err)
		if !errors.Is(results.Err(), want) {
			t.Errorf("always answering %q gives %v, want: %v", refusal, results.Err(), want)
		}
	}
}

func TestASeedGivesTheSameProperties(t *testing.T) {
	for _, definition := range own(t, "translatable") {
		var runs [2][]string
		for i := range runs {
			made, err := trials(definition, Options{Seed: 1, Rounds: 6})
			expect.NoError(t, err)
			for _, trial := range made {
				runs[i] = append(runs[i], string(trial.properties))
			}
		}
		expect.Equal(t, definition.String(), runs[0], runs[1])
	}
}

func TestOnlyTheAbsenceOfATestedFieldIsExcused(t *testing.T) {
	template, err := parseTemplate(`
		import "vela/kube"
		apply: kube.#Apply & {
			if parameter["host-name"] != _|_ {host: parameter["host-name"]}
			for port in parameter.ports if port.name != _|_ {(port.name): context.output.name}
		}
		parameter: {name: string, "host-name": string, ports: [...#Port]}
		#Port: {name: string, number: int}`)
	expect.NoError(t, err)
	for properties, want := range map[string]tally{
		`{"name": "a", "host-name": "b", "ports": [{"name": "c", "number": 2.0}]}`: {accepted: 1},
		`{"name": "a"}`: {excused: 1},
		`{"name": "a", "host-name": "b", "ports": [{"number": 1}]}`: {excused: 1},
		`{"name": "a", "host-name": 1}`:                             {refused: 1},
		`{"name": "a", "ports": [{"name": "c"}]}`:                   {refused: 1},
		`{"name": "a", "ports": [{"number": 1, "other": 1}]}`:       {refused: 1},
		`{"host-name": "b"}`:                                        {refused: 1},
		`{}`:                                                        {refused: 1},
	} {
		verdict, err := template.evaluate(json.RawMessage(properties))
		expect.NoError(t, err)
		var got tally
		if got.add(verdict, false); got != want {
			t.Errorf("%s: got %+v, want %+v", properties, verdict, want)
		}
	}
}

func compareWithServer(t *testing.T, folder string, wantWarnings bool) *Results {
	server, err := StartServer(t.Context(), t.TempDir())
	expect.NoError(t, err)
	fixture.KillAfterTest(t, server.Process)
	definitions := own(t, folder)
	for _, definition := range definitions {
		warnings, err := server.Install(t.Context(), definition)
		expect.NoError(t, err)
		if (len(warnings) > 0) != wantWarnings {
			t.Errorf("%s is %s, but its warnings are %q", definition, folder, warnings)
		}
	}
	results, err := Compare(t.Context(), definitions, server.Judge, Options{Seed: *seed, Rounds: *rounds})
	expect.NoError(t, err)
	results.Report(t.Output())
	return results
}

func TestTheServerAgreesWithCUE(t *testing.T) {
	results := compareWithServer(t, "translatable", false)
	expect.NoError(t, results.Err())
	for _, m := range mutations {
		if tally := results.tallies[m.name]; tally == nil || tally.refused == 0 {
			t.Errorf("the mutation %q never made a mistake", m.name)
		}
	}
}

func TestWhatIsNotTranslatedCausesNoFalseRefusal(t *testing.T) {
	results := compareWithServer(t, "untranslatable", true)
	expect.Equal(t, "false refusals", results.total.falselyRefused, 0)
	if results.total.caught == 0 {
		t.Error("the fields beside an untranslated one were not checked")
	}
}
