package references

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"oam-apiserver/e2e/internal/manifest"
)

// keepWriting sends merge patches without a pause until the context ends. The format takes a counter.
func (s scene) keepWriting(ctx context.Context, path, format string) {
	for count := 1; ctx.Err() == nil; count++ {
		reply, err := s.client.Send(ctx, "PATCH", path, "application/merge-patch+json", manifest.Fields(format, count))
		if ctx.Err() == nil && (err != nil || !reply.Succeeded()) {
			s.t.Errorf("an unrelated write failed: %v, %s", err, reply)
			return
		}
	}
}

// It is not parallel, because its stream of writes would slow the other tests.
func TestUnrelatedWritesDoNotHoldOffAWriteWhoseRightsAreChecked(t *testing.T) {
	s := scene{t: t}.through(cluster.Admin).neighbour("")
	s.install(taking("web", valueField), giving("web", "first"), taking("moved", valueField), giving("moved", "granted"))
	blind, name := s.member(developer, operator)
	s.allow(name, "get", "secrets", "granted")

	ctx, stop := context.WithCancel(t.Context())
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop()
	other := s.neighbour("")
	for index := range 8 {
		component := containerized(fmt.Sprint("busy-", index))
		other.install(component)
		streams.Go(func() { other.keepWriting(ctx, other.path(component), "metadata: {annotations: {count: '%d'}}") })
	}
	// The check of the component "moved" reads this configuration.
	streams.Go(func() { s.keepWriting(ctx, s.path(giving("moved", ""))+"/status", "status: {observedGeneration: %d}") })

	for round := range 10 {
		blind.replace(giving("web", fmt.Sprint("word-", round))).clean()
		blind.replace(taking("moved", secretField)).clean()
		blind.replace(taking("moved", valueField)).clean()
	}
	blind.replace(taking("web", secretField)).forbids("spec", `"word-9"`)
}
