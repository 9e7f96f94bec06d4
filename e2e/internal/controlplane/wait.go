package controlplane

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
)

// Patience bounds every wait. It only turns a hang into a failure, so it is
// far above what a loaded machine needs.
const Patience = 2 * time.Minute

const pollInterval = 50 * time.Millisecond

// WaitFor calls check until it succeeds, and otherwise returns its last error.
func WaitFor(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

// fetch returns the body of a GET that answers 200.
func fetch(ctx context.Context, config *rest.Config, path, accept string) ([]byte, error) {
	shared, err := client.New(config)
	if err != nil {
		return nil, err
	}
	return shared.WithRedirects().WithHeader("Accept", accept).Fetch(ctx, path)
}

func httpProbe(config *rest.Config, path string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := fetch(ctx, config, path, "*/*")
		return err
	}
}
