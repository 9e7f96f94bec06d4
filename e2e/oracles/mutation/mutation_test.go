package mutation

import (
	"flag"
	"reflect"
	"testing"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
	"oam-apiserver/e2e/internal/manifest"
)

const applications, mutated = 200, 50

var seed = flag.Uint64("seed", 1, "the seed of the first application")

func TestEveryMistakeIsCaughtAndNoValidApplicationIsRefused(t *testing.T) {
	cluster, err := controlplane.StartCluster(t.Context(), t.TempDir(), controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd})
	expect.NoError(t, err)
	fixture.KillAfterTest(t, cluster.Processes()...)
	admin, err := client.New(cluster.Admin)
	expect.NoError(t, err)
	expect.NoError(t, InstallPlatform(t.Context(), admin))

	results, err := Run(t.Context(), admin, Options{Seed: *seed, Applications: applications, Mutated: mutated})
	expect.NoError(t, err)
	results.Report(t.Output())
	expect.NoError(t, results.Err())
	for _, kind := range Kinds {
		if results.tallies[kind].tried == 0 {
			t.Errorf("no application had the mistake %q", kind)
		}
	}
}

func TestASeedGivesTheSameApplicationAndEachMistakeChangesIt(t *testing.T) {
	for seed := range uint64(mutated) {
		application := Generate(seed)
		objects := map[string]object{}
		for _, valid := range application.Objects {
			objects[manifest.Name(valid)] = valid
		}
		for _, mistake := range application.Mistakes {
			if valid := objects[mistake.Object]; reflect.DeepEqual(mistake.In(valid), Mistake{}.In(valid)) {
				t.Errorf("seed %d: %s changes nothing", seed, mistake.Kind)
			}
		}
		if !reflect.DeepEqual(application, Generate(seed)) {
			t.Errorf("seed %d gives two applications", seed)
		}
	}
}
