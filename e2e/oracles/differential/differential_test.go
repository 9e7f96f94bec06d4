package differential

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	defaultRequests = 5000
	referenceGroup  = "core.oam.example"
)

var (
	requests      = flag.Int("requests", defaultRequests, "how many requests to compare")
	seed          = flag.Uint64("seed", 1, "the seed of the first sequence")
	maxMismatches = flag.Int("mismatches", 3, "stop after this many mismatches")
)

var (
	kinds     []*kind
	reference match
)

func TestMain(m *testing.M) {
	if err := runInArena(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInArena(m *testing.M) (err error) {
	if kinds, err = loadKinds(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "oam-differential-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	a, err := startArena(ctx, dir)
	if err != nil {
		return err
	}
	defer a.cluster.Kill()
	if err := a.install(ctx, referenceGroup, kinds, func(object) {}); err != nil {
		return err
	}
	if err := a.preparePackages(ctx, dir, kinds); err != nil {
		return err
	}
	reference = match{arena: a, crdGroup: referenceGroup}
	m.Run()
	return a.cluster.CheckNoPanic()
}

func TestRandomRequests(t *testing.T) {
	got, err := reference.run(t.Context(), plan{
		kinds: kinds, firstSeed: *seed, requests: *requests,
		maxMismatches: *maxMismatches, onMismatch: func(found mismatch) { t.Error(found) },
	})
	t.Logf("compared %d requests in %d sequences:\n%s", got.requests, got.sequences, got.reached)
	if err != nil {
		t.Fatal(err)
	}
	if *requests >= defaultRequests && !t.Failed() {
		for _, expected := range expectedReach() {
			if got.reached[expected] == 0 {
				t.Errorf("no request reached %q", expected)
			}
		}
	}
}

// expectedReach is what a run must have seen of kube-apiserver to count as a comparison.
func expectedReach() (names []string) {
	for prefix, suffixes := range map[string][]string{
		"get":                     {": 200", ": 404", " /status: 200"},
		"list":                    {": 200", ": 400", ": 422"},
		"watch":                   {": 200"},
		"create":                  {": 201", ": 400", ": 409", ": 422"},
		"update":                  {": 200", ": 404", ": 409", ": 422", " /status: 200"},
		"delete":                  {": 200", ": 404", ": 409", ": 422"},
		"deletecollection":        {": 200"},
		"patch " + jsonPatch:      {": 200", ": 422", " /status: 200"},
		"patch " + mergePatch:     {": 200", ": 404", ": 422", " /status: 200"},
		"patch " + applyPatch:     {": 200", ": 201", ": 400", ": 409", ": 422", ": 500", " /status: 200"},
		"patch " + strategicPatch: {": 415"},
		"code ":                   {"405", "406"},
		"event ":                  {"ADDED", "MODIFIED", "DELETED", "BOOKMARK"},
		"reply ":                  {"Table", "PartialObjectMetadata", "PartialObjectMetadataList", "Status"},
		"cause ":                  {"FieldManagerConflict", "FieldValueInvalid", "FieldValueRequired", "FieldValueTypeInvalid"},
		"manager ":                {"ancient-changes", "before-first-apply", "kubectl", "operator"},
		"option ":                 {"continue", "dryRun", "fieldSelector", "force", "labelSelector", "resourceVersionMatch"},
		"warning":                 {""},
	} {
		for _, suffix := range suffixes {
			names = append(names, prefix+suffix)
		}
	}
	return names
}

// If the server's own checks refused every write, rules would explain that and nothing would be compared.
func TestWritesOfThePackageKindsAreCompared(t *testing.T) {
	for _, name := range []string{instanceKind, packageKind} {
		t.Run(name, func(t *testing.T) {
			got, err := reference.run(t.Context(), plan{
				kinds: kinds, only: kindNamed(t, name), firstSeed: *seed, requests: *requests / 10,
				maxMismatches: *maxMismatches, onMismatch: func(found mismatch) { t.Error(found) },
			})
			t.Logf("compared %d requests in %d sequences:\n%s", got.requests, got.sequences, got.reached)
			if err != nil {
				t.Fatal(err)
			}
			if *requests < defaultRequests || t.Failed() {
				return
			}
			if got.requests < got.sequences*stepsPerSequence/2 {
				t.Error("deliberate differences ended the sequences before half of their steps")
			}
			for _, expected := range []string{
				"create: 201", "get: 200", "list: 200", "watch: 200", "update: 200", "delete: 200", "event MODIFIED", "event DELETED",
				"patch " + jsonPatch + ": 200", "patch " + mergePatch + ": 200", "patch " + applyPatch + ": 200", "patch " + applyPatch + ": 201",
			} {
				if got.reached[expected] == 0 {
					t.Errorf("no request reached %q", expected)
				}
			}
		})
	}
}

func TestASeedGivesOneSequence(t *testing.T) {
	if first, second := generate(7, kinds).String(), generate(7, kinds).String(); first != second {
		t.Errorf("seed 7 gave\n%s\nand then\n%s", first, second)
	}
}

func kindNamed(t *testing.T, name string) *kind {
	index := slices.IndexFunc(kinds, func(k *kind) bool { return k.Kind == name })
	if index < 0 {
		t.Fatalf("no kind is named %s", name)
	}
	return kinds[index]
}

func TestABrokenRuleIsFound(t *testing.T) {
	inSpec := func(field string, change object) object {
		return object{"properties": object{"spec": object{"properties": object{field: change}}}}
	}
	for name, test := range map[string]struct {
		kind   string
		change object
		shows  string
	}{
		"default":   {"ComponentSchematic", inSpec("osType", object{"default": "windows"}), "osType"},
		"list-type": {"Trait", inSpec("appliesTo", object{"x-kubernetes-list-type": "set"}), "f:appliesTo"},
		"bound":     {"ManualScalerTrait", inSpec("replicaCount", object{"maximum": 1}), "replicaCount"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broken, only := match{arena: reference.arena, crdGroup: name + ".broken.example"}, []*kind{kindNamed(t, test.kind)}
			err := broken.install(t.Context(), broken.crdGroup, only, func(version object) {
				version["schema"] = merged(version["schema"], object{"openAPIV3Schema": test.change})
			})
			if err != nil {
				t.Fatal(err)
			}
			got, err := broken.run(t.Context(), plan{kinds: only, firstSeed: 1, requests: defaultRequests, maxMismatches: 1})
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(got.mismatches, func(found mismatch) bool {
				return len(found.shortened.steps) <= 3 && strings.Contains(found.mismatch, test.shows)
			}) {
				t.Errorf("wanted a short mismatch about %s, got %v", test.shows, got.mismatches)
			}
		})
	}
}
