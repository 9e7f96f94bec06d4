package learning

import "testing"

const readiness = `--output=jsonpath='{range .items[*]}{.metadata.name} Ready={.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}'`

func TestTheExamplesRender(t *testing.T) {
	t.Parallel()
	newTerminal(t).withExamples().run("oam-apiserver render examples",
		"warning: journal: instance journal-web: waits for status.connection.address of the ServiceInstance journal-db")
}

// The parts take turns, because each applies examples/ to the same namespace.
func TestTheExamplesOnTheCluster(t *testing.T) {
	t.Parallel()
	t.Run("the commands of make cluster", checkTour)
	t.Run("the README's mistakes", func(t *testing.T) {
		newTerminal(t).withExamples().follow("README.md", "Mistakes that CRDs accept")
	})
}

func checkTour(t *testing.T) {
	// The printed commands have to set PATH themselves.
	term := newTerminalWith(t, "").withExamples()
	const image = "kubectl get deployment reviews --output=jsonpath={..image}"
	outcomes := []func(){
		func() { term.run("command -v oam-apiserver", cluster.Kubectl.Home+"/…") },
		func() {
			term.run("kubectl get appconfigs book-reviews bookshop "+readiness, "book-reviews Ready=True", "bookshop Ready=True")
			// This fails if examples/ gets a configuration that the tour does not wait for.
			term.run("cat examples/*.yaml | grep -c '^kind: ApplicationConfiguration'", "2")
		},
		func() { term.run("kubectl get pods", "reviews-… 0/1 ImagePullBackOff …") },
		func() { term.run(image, "example.com/bookshop/reviews:2.1") },
	}
	tour := cluster.Tour()
	if len(tour) != len(outcomes) {
		t.Fatalf("the tour has %d steps, and the test knows the outcomes of %d", len(tour), len(outcomes))
	}
	for index, step := range tour {
		for _, command := range step.Commands {
			term.run(command)
		}
		outcomes[index]()
	}
}
