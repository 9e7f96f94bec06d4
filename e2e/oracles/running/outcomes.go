package running

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	running      = "running"
	pollInterval = time.Second
	// This only turns a hang into a failure. KubeVela's controller needs minutes on a loaded machine.
	settlingLimit = 10 * time.Minute
)

// Outcomes has an entry for each valid example, by its name.
type Outcomes map[string]*Outcome

// An Outcome is the status of an Application, and the objects that it lists.
type Outcome struct {
	Phase      string `json:"status"`
	Conditions []struct{ Status, Message string }
	Workflow   struct{ Steps []step }
	Services   []service
	Applied    []struct{ APIVersion, Kind, Namespace, Name string } `json:"appliedResources"`
	// Objects are those of Applied that exist, by kind, namespace and name. Only FetchObjects fills them in.
	Objects map[string]map[string]any
}

type step struct {
	Name, Phase, Reason, Message string
	SubSteps                     []step
}

type service struct {
	Name, Namespace, Message string
	Healthy                  bool
}

func (o *Outcome) steps() (all []step) {
	for _, each := range o.Workflow.Steps {
		all = append(append(all, each), each.SubSteps...)
	}
	return all
}

func (o *Outcome) stepPhases() string {
	var phases []string
	for _, each := range o.steps() {
		phases = append(phases, each.Name+"="+each.Phase)
	}
	// KubeVela lists the steps of a DAG in the order in which they started.
	slices.Sort(phases)
	return strings.Join(phases, " ")
}

// isBusy tells whether the controller has yet to see the Application, or will try one of its steps again.
func (o *Outcome) isBusy() bool {
	return o.Phase == "" || slices.ContainsFunc(o.steps(), func(each step) bool { return each.Phase == "failed" && each.Reason == "Execute" })
}

// String gives the phase, and what the status says is wrong.
func (o *Outcome) String() string {
	parts := []string{o.Phase}
	for _, condition := range o.Conditions {
		if condition.Status != "True" {
			parts = append(parts, condition.Message)
		}
	}
	for _, each := range o.steps() {
		if each.Phase != "succeeded" && !strings.Contains(strings.Join(parts, ""), each.Message) {
			parts = append(parts, each.Message)
		}
	}
	return strings.Join(slices.Compact(parts), ": ")
}

// Names returns the examples' names in order.
func (o Outcomes) Names() []string {
	return slices.Sorted(maps.Keys(o))
}

// Running counts the Applications in that phase.
func (o Outcomes) Running() (count int) {
	for _, outcome := range o {
		if outcome.Phase == running {
			count++
		}
	}
	return count
}

// Settle returns as soon as isDone holds, or else once no step is being retried and no phase has changed for the quiet period.
func (s *Site) Settle(ctx context.Context, quietPeriod time.Duration, isDone func(Outcomes) bool) (Outcomes, error) {
	ctx, cancel := context.WithTimeout(ctx, settlingLimit)
	defer cancel()
	phases, changed := map[string]string{}, time.Now()
	for {
		outcomes, err := s.outcomes(ctx)
		if err != nil {
			return nil, fmt.Errorf("waiting for the Applications to settle: %w", err)
		}
		isBusy := false
		for name, outcome := range outcomes {
			if now := outcome.Phase + " " + outcome.stepPhases(); now != phases[name] {
				phases[name], changed = now, time.Now()
			}
			isBusy = isBusy || outcome.isBusy()
		}
		// A step waits half a minute before its last try.
		if quiet := time.Since(changed); isDone(outcomes) || quiet > quietPeriod && (!isBusy || quiet > quietPeriod+time.Minute) {
			return outcomes, nil
		}
		time.Sleep(pollInterval)
	}
}

func (s *Site) outcomes(ctx context.Context) (Outcomes, error) {
	listed, err := s.client.Resource(applications).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	statuses := map[string]any{}
	for _, live := range listed.Items {
		statuses[live.GetNamespace()+"/"+live.GetName()] = live.Object["status"]
	}
	outcomes := Outcomes{}
	for _, example := range s.running {
		outcomes[example.Name] = &Outcome{}
		status := jsonOf(statuses[example.Namespace+"/"+example.Application.GetName()])
		if err := json.Unmarshal([]byte(status), outcomes[example.Name]); err != nil {
			return nil, fmt.Errorf("%s: %w", example.Name, err)
		}
	}
	return outcomes, nil
}

// FetchObjects reads the objects that the outcomes list.
func (s *Site) FetchObjects(ctx context.Context, outcomes Outcomes) error {
	return forEach(outcomes.Names(), func(name string) error {
		outcome := outcomes[name]
		outcome.Objects = map[string]map[string]any{}
		for _, applied := range outcome.Applied {
			var live *object
			collection, err := s.collection(schema.FromAPIVersionAndKind(applied.APIVersion, applied.Kind), applied.Namespace)
			if err == nil {
				live, err = collection.Get(ctx, applied.Name, metav1.GetOptions{})
			}
			if err == nil {
				live.SetManagedFields(nil)
				outcome.Objects[live.GetKind()+" "+live.GetNamespace()+"/"+live.GetName()] = live.Object
			} else if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) && applied.Name != "" {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}
