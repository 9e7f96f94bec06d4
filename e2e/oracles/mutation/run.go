package mutation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/manifest"
)

const workers = 4

// withoutEffect matches the warnings of the valid settings that the generator writes and the controller does not act on.
var withoutEffect = regexp.MustCompile(`which has no replicas to set|has no effect: (.* the property "(network-id|subnet-ids|probe-timeout)"|.* a later trait sets the replicas|the \w+ has no pod template, .*)$`)

// Options chooses the applications of a run.
type Options struct {
	// Applications are generated from consecutive seeds, starting with Seed.
	Seed, Applications uint64
	// Mutated is how many of them have their mistakes tried, which is most of the work.
	Mutated uint64
	// Upstream also sends the portable ones to the CRDs of InstallUpstream.
	Upstream bool
}

// Run writes each application in a namespace of its own. Just before it writes an
// object, it tries each mistake in that object as a dry run.
func Run(ctx context.Context, admin client.Client, options Options) (*Results, error) {
	results := &Results{tallies: map[Kind]tally{}}
	failures := make([]error, workers)
	var group sync.WaitGroup
	for worker := range uint64(workers) {
		group.Go(func() {
			for i := worker; i < options.Applications && failures[worker] == nil; i += workers {
				application := Generate(options.Seed + i)
				if i >= options.Mutated {
					application.Mistakes = nil
				}
				t := trial{admin, results, application, fmt.Sprintf("seed-%d", application.Seed), options.Upstream && application.Portable}
				if err := t.run(ctx); err != nil {
					failures[worker] = fmt.Errorf("seed %d: %w", application.Seed, err)
				}
			}
		})
	}
	group.Wait()
	slices.Sort(results.Faults)
	return results, errors.Join(failures...)
}

type trial struct {
	client  client.Client
	results *Results
	Application
	namespace string
	compares  bool
}

func (t trial) run(ctx context.Context) error {
	label := ""
	if t.Strict {
		label = "strict"
	}
	if err := t.client.MustCreate(ctx, "", manifest.Namespace(t.namespace, label)); err != nil {
		return err
	}
	isClean := true
	for _, valid := range t.Objects {
		for _, mistake := range t.Mistakes {
			if mistake.Object == manifest.Name(valid) {
				if err := t.try(ctx, mistake, mistake.In(valid)); err != nil {
					return err
				}
			}
		}
		reply, err := t.client.Create(ctx, t.namespace, valid, client.Strict)
		if err != nil {
			return err
		}
		reply.Warnings = slices.DeleteFunc(reply.Warnings, withoutEffect.MatchString)
		if reply.Clean() != nil {
			isClean = false
			t.fault("a valid object", valid, reply)
		}
		// Without this, a refusal by the CRDs would say nothing about the mistake.
		if theirs := forUpstream(valid); t.compares && theirs != nil {
			if err := t.client.MustCreate(ctx, t.namespace, theirs); err != nil {
				return fmt.Errorf("the upstream CRDs must accept a portable application: %w", err)
			}
		}
	}
	t.results.addApplication(isClean, t.compares)
	return nil
}

func (t trial) try(ctx context.Context, mistake Mistake, mutant object) error {
	const dryRun = client.Strict + "&dryRun=All"
	ours, err := t.client.Create(ctx, t.namespace, mutant, dryRun)
	if err != nil {
		return err
	}
	caught := ours.Code == http.StatusUnprocessableEntity &&
		slices.ContainsFunc(ours.Causes, func(cause metav1.StatusCause) bool { return slices.Contains(mistake.Fields, cause.Field) })
	if !caught {
		t.fault(fmt.Sprintf("%s, at %v", mistake.Kind, mistake.Fields), mutant, ours)
	}
	outcome := tally{tried: 1, caught: count(caught)}
	if t.compares {
		theirs, err := t.client.Create(ctx, t.namespace, forUpstream(mutant), dryRun)
		if err != nil {
			return err
		}
		// Any refusal counts for the CRDs, wherever it points.
		refused := theirs.Code == http.StatusUnprocessableEntity || theirs.Code == http.StatusBadRequest
		if !refused && !theirs.Succeeded() {
			return fmt.Errorf("the upstream CRDs gave no verdict: %s", theirs)
		}
		outcome.compared, outcome.ours, outcome.theirs = 1, count(caught), count(refused)
	}
	t.results.addMistake(mistake.Kind, outcome)
	return nil
}

func (t trial) fault(what string, sent object, reply client.Reply) {
	content, _ := json.Marshal(sent)
	t.results.addFault(fmt.Sprintf("%s (seed %d)\n  answer: %s\n  sent: %s", what, t.Seed, reply, content))
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
