package references

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
)

func TestANamesakeOfAPlatformComponentNamesTheConfigurationsThatSwitch(t *testing.T) {
	s := newScene(t)
	name := unique("shared")
	s.in(platform).install(containerized(name))
	s.install(configuration("shop", "{componentName: "+name+"}"), containerized("web"), configuration("other", "{componentName: web}"))
	shared := "Component " + platform + "/" + name
	own := "ComponentSchematic " + s.namespace + "/" + name
	s.create(schematic(name)).warns(s.namespace+"/shop", "from the "+shared+" to the "+own).hides("/other")
	s.replace(schematic(name)).clean()
	s.delete(schematic(name)).warns(s.namespace+"/shop", "from the "+own+" to the "+shared)
}

func TestTheSecondConfigurationToRenderAnObjectIsWarned(t *testing.T) {
	s := newScene(t)
	north := configuration("north", "{componentName: cache}")
	south := configuration("south", "{componentName: cache}")
	s.install(containerized("cache"), north, configuration("apart", "{componentName: cache, instanceName: other}"))
	s.create(south).warns("Deployment cache", s.namespace+"/north")
	s.replace(configuration("north", "{componentName: cache, traits: [{trait: {name: manual-scaler, properties: {replicaCount: 2}}}]}")).clean()
	s.replace(configuration("apart", "{componentName: cache}")).warns("Deployment cache", s.namespace+"/north")

	// Helm sends the configurations first.
	late := s.neighbour("")
	late.create(north).code(201)
	late.create(south).code(201)
	late.create(containerized("cache")).warns("in the ApplicationConfiguration "+late.namespace+"/south", "Deployment cache", late.namespace+"/north has")
}

func TestRenderFailsIfTwoConfigurationsRenderOneObject(t *testing.T) {
	t.Parallel()
	render := func(second object) (controlplane.Output, error) {
		documents := []string{inline(t, containerized("cache")), inline(t, configuration("north", "{componentName: cache}")), inline(t, second)}
		path := filepath.Join(t.TempDir(), "application.yaml")
		expect.NoError(t, os.WriteFile(path, []byte("---\n"+strings.Join(documents, "\n---\n")), 0o600))
		return controlplane.RunServerCommand(t.Context(), t.TempDir(), "render", path)
	}
	output, err := render(configuration("south", "{componentName: cache}"))
	if err == nil || !containsAll(err.Error(), []string{"exit status 1", "south: the Deployment cache", "north"}) {
		t.Errorf("want exit status 1 and the names of both, got %v", err)
	}
	expect.Equal(t, "the Deployments printed", strings.Count(output.Stdout, "kind: Deployment"), 1)

	_, err = render(configuration("south", "{componentName: cache, instanceName: other}"))
	expect.NoError(t, err)
}
