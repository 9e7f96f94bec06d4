package packaging

import (
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestTheClusterTakesAConvertedBundle(t *testing.T) {
	w := newWorkspace(t)
	bundle := w.convert("mail-bundle")
	expect.NoError(t, judge.InstallCRDs(t.Context(), bundle))
	count, refusals, err := judge.CheckSamples(t.Context(), bundle)
	expect.NoError(t, err)
	expect.Equal(t, "the number of samples", count, 3)
	if len(refusals) != 1 || !strings.Contains(refusals[0], "spec.replicas") {
		t.Errorf("only the sample without replicas should be refused: %q", refusals)
	}
}

func TestConversionSaysWhatItChoseAndLeftOut(t *testing.T) {
	w := newWorkspace(t)
	leftOut := []string{
		"relays.yaml:23:9: warning: spec.validation.openAPIV3Schema.properties.metadata: is left out",
		"properties.ports.x-kubernetes-list-type: is left out",
		"properties.limit.oneOf: is left out",
		"mail-1.1.0.zip/manifests/relays_csd.yaml:24:7: warning: spec.samples[0]: does not fit the CRD at spec.replicas",
		"wrote mail-1.1.0.zip: operator mail 1.1.0, 0 errors, 4 warnings",
	}
	w.want("convert -i mail-bundle", 0, append(leftOut, "An instance is an object of the kind Relay.")...)
	w.want("convert -i mail-bundle --entity RelayBackup", 0, leftOut...)
	w.want("schema mail-1.1.0.zip", 0, `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`)
}
