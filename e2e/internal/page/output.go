package page

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// checkOutput wants the shown lines among those of the output, in order. It also wants every
// warning to be shown, because a reader who gets one that the page lacks suspects a mistake.
func checkOutput(shown []string, output string) error {
	remaining := shown
	for line := range strings.Lines(output) {
		for len(remaining) > 0 && squeeze(remaining[0]) == "…" {
			remaining = remaining[1:]
		}
		if len(remaining) > 0 && matches(remaining[0], line) {
			remaining = remaining[1:]
		} else if strings.HasPrefix(strings.ToLower(line), "warning:") {
			return fmt.Errorf("the page does not show %q", strings.TrimSpace(line))
		}
	}
	if index := slices.IndexFunc(remaining, func(line string) bool { return squeeze(line) != "…" }); index >= 0 {
		return fmt.Errorf("the output lacks %q", remaining[index])
	}
	return nil
}

// matches compares whole lines. "…" stands for any text, and the width of columns does not count.
func matches(shown, line string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(shown)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(squeeze(line))
}

func squeeze(line string) string {
	return strings.Join(strings.Fields(line), " ")
}
