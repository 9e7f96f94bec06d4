package corpus

import (
	"strings"
	"testing"
)

func TestOnlyAValueOrHealthExcusesWaiting(t *testing.T) {
	const value, turn = "waits for status.key of the Foo source", "Foo sink: waits for sink to be applied"
	for _, test := range []struct {
		messages []string
		want     bool
	}{
		{[]string{value, turn}, true},
		{[]string{"Deployment web: waits for db to be ready"}, true},
		{[]string{turn}, false},
		{[]string{value, "waits for its deletion to end"}, false},
		{[]string{"waits for the name of the Foo sink to be free"}, false},
		{nil, false},
	} {
		workload := partStatus{Status: "Ready"}
		for _, message := range test.messages {
			workload.Traits = append(workload.Traits, partStatus{Status: "Waiting", Message: message})
		}
		if got := waitOnlyForTheWorld([]partStatus{workload}); got != test.want {
			t.Errorf("%q: got %v, want %v", test.messages, got, test.want)
		}
	}
}

func TestRuntimeDifferencesGoBothWays(t *testing.T) {
	expectations := RuntimeExpectations{Synced: 1, Failures: []ExpectedFailure{{File: "bad", Message: "no such kind"}}}
	good, bad := Run{File: "good", State: Synced}, Run{File: "bad", State: Failed, Message: "no such kind"}
	if differences := expectations.Differences([]Run{good, bad}); differences != nil {
		t.Errorf("the expected runs differ: %v", differences)
	}
	for want, runs := range map[string][]Run{
		"newly fails":                {good, bad, {File: "other", State: Failed}},
		"no longer fails":            {good},
		`fails with "forbidden"`:     {good, {File: "bad", State: Failed, Message: "forbidden"}},
		"0 are synced and 1 waiting": {{File: "good", State: Waiting}, bad},
	} {
		if differences := expectations.Differences(runs); len(differences) != 1 || !strings.Contains(differences[0], want) {
			t.Errorf("got %v, want one difference with %q", differences, want)
		}
	}
}
