// Package expect holds the assertions that all suites share.
package expect

import (
	"context"
	"fmt"
	"strings"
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

// Lacking reports the first of the parts that text does not have. Runs of white space count as one space.
func Lacking(text string, parts ...string) error {
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flat, part) {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
	}
	return nil
}
