package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	trainingObjects     = 2000
	trainingDefinitions = 100
)

// Train has an instrumented server do what it does most. The compiler makes that fast, and the rest small.
func Train(ctx context.Context, cluster *controlplane.Cluster) error {
	cluster.ControllerManager.Kill()
	all, err := sides(ctx, cluster)
	if err != nil {
		return err
	}
	aggregated, direct := all[1], all[2]
	if err := createAll(ctx, aggregated, 0, trainingObjects); err != nil {
		return err
	}
	for index := range trainingDefinitions {
		if _, err := applyTrait(ctx, aggregated, fmt.Sprint("trait-", index), 1); err != nil {
			return err
		}
	}
	for _, s := range []*side{aggregated, direct} {
		for _, w := range append(works(trainingObjects), lifeCycle) {
			for _, clients := range w.crowds() {
				if _, err := measure(ctx, s, w, clients); err != nil {
					return fmt.Errorf("%s: %w", w.name, err)
				}
			}
		}
		for _, writers := range watchWork.crowds() {
			if _, err := measureWatch(ctx, s, writers); err != nil {
				return err
			}
		}
	}
	// A profile is written at a clean exit. The second run adds the loading of a filled store.
	if err := cluster.Server.Stop(syscall.SIGTERM); err != nil {
		return err
	}
	if err := cluster.Server.Start(ctx); err != nil {
		return err
	}
	return cluster.Server.Stop(syscall.SIGTERM)
}

// lifeCycle has the usual requests that no measured work makes.
var lifeCycle = work{name: "life cycle", operations: 300, do: func(ctx context.Context, s *side, c *worker, serial int) (time.Duration, error) {
	name := fmt.Sprint("passing-", serial)
	if _, err := s.send(ctx, create(s, writeNamespace, name), &c.buffer); err != nil {
		return 0, err
	}
	const mergeType, patchType = "application/merge-patch+json", "application/json-patch+json"
	object := "components/" + name
	for _, r := range []request{
		{method: http.MethodPut, path: object, contentType: jsonType, body: strings.Replace(c.buffer.String(), "web:1", "web:2", 1)},
		{method: http.MethodPatch, path: object, contentType: mergeType, body: `{"metadata":{"labels":{"tier":"db"}}}`},
		{method: http.MethodPatch, path: object, contentType: patchType, body: `[{"op":"remove","path":"/spec/parameters"}]`},
		{method: http.MethodPatch, path: object + "/status", contentType: mergeType, body: `{"status":{"observedGeneration":1}}`},
		{method: http.MethodGet, path: object, accept: tableType},
		{method: http.MethodDelete, path: object},
	} {
		r.namespace = writeNamespace
		if _, err := s.send(ctx, r, &c.buffer); err != nil {
			return 0, err
		}
	}
	return 0, nil
}}
