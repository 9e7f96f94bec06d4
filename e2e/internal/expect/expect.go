// Package expect holds the assertions that all suites share.
package expect

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"oam-apiserver/e2e/internal/controlplane"
)

// NoError ends the test if err is not nil.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports a difference, and lets the test go on.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

// Eventually calls condition until it returns nil. It ends the test if that takes longer than controlplane.Patience.
func Eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	NoError(t, controlplane.WaitFor(t.Context(), what, func(context.Context) error { return condition() }))
}
