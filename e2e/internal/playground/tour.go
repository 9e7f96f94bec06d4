package playground

import (
	"fmt"
	"strings"
)

// A Step is a sentence, and the commands that it introduces.
type Step struct {
	Text     string
	Commands []string
}

const brokenExample = "sed 's/reviews:2.1/reviews:missing/' examples/3-configuration-v1alpha2.yaml"

// Tour returns what `make cluster` suggests, for a shell in the root of the checkout.
func (p *Playground) Tour() []Step {
	return []Step{
		{"In another terminal, in this folder, point the tools at the cluster:", []string{
			"export KUBECONFIG=" + quote(p.Kubectl.Kubeconfig),
			"export PATH=" + quote(p.Path) + `:"$PATH"`,
		}},
		{"Run the examples:", []string{
			"kubectl apply -f examples/",
			"kubectl wait appconfig bookshop book-reviews --for=condition=Ready",
			"kubectl wait application gift-cards --for=condition=Ready",
			"kubectl get appconfigs,applications,pods",
		}},
		{"Plan a change to an image that does not exist, and then break an application with it:", []string{
			brokenExample + " | kubectl oam plan -",
			brokenExample + " | kubectl apply -f -",
			"kubectl wait appconfig book-reviews --for=condition=Ready=false",
			"kubectl oam status book-reviews",
		}},
		{"Roll it back:", []string{
			"kubectl oam rollback book-reviews",
			"kubectl wait appconfig book-reviews --for=condition=Ready",
			"kubectl oam history book-reviews",
		}},
	}
}

// String formats a step for a terminal.
func (s Step) String() string {
	return fmt.Sprintf("%s\n\n  %s\n", s.Text, strings.Join(s.Commands, "\n  "))
}

func quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
