package differential

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// An exchange is one step with both its replies.
type exchange struct {
	sent               step
	theirs, ours       *observation
	theirSide, ourSide *side
	ctx                context.Context
	// before is the object as kube-apiserver held it before the step.
	before any
	// statesDiverge ends the sequence, because the two sides now hold different objects.
	statesDiverge bool
}

// A rule explains one deliberate difference. docs/compatibility.md has a row for each.
type rule struct {
	name string
	// reconcile removes exactly this difference from the replies, and tells whether it was there.
	reconcile func(*exchange) bool
}

var rules = []rule{
	// First, because the others compare whole objects.
	{"last-writer", lastWriter},
	{"protobuf-refusals", protobufRefusals},
	{"repeated-causes", repeatedCauses},
	{"strict-with-other-faults", strictWithOtherFaults},
	{"duplicate-key-wording", duplicateKeyWording},
	{"taken-objects", takenObjects},
	{"package-matches-archive", packageMatchesArchive},
	{"package-never-changes", packageNeverChanges},
	{"instance-fits-package", instanceFitsPackage},
	{"unknown-values", unknownValues},
	{"emptied-values", emptiedValues},
	{"what-outlives-an-instance", whatOutlivesAnInstance},
	{"table-columns", tableColumns},
	{"unstored-reply-is-tidy", unstoredReplyIsTidy},
	{"dry-run-delete", dryRunDelete},
	{"delete-precondition-holds", deletePreconditionHolds},
	{"null-keeps-generation", nullKeepsGeneration},
	{noOpRule, noOpKeepsTimes},
	{"ownership-survives", ownershipSurvives},
	{"list-is-not-a-time", listIsNotATime},
	{"two-mistakes", twoMistakes},
	{"unreadable-body", unreadableBody},
	{"foreign-type", foreignType},
	{"no-empty-last-page", noEmptyLastPage},
	{"post-to-a-name", postToAName},
	{"unknown-path", unknownPath},
	{"several-documents", severalDocuments},
	{"watch-from-the-future", watchFromTheFuture},
}

// excuse accepts our whole reply in place of theirs.
func (e *exchange) excuse(applies bool) bool {
	if applies {
		e.statesDiverge = e.statesDiverge || len(e.theirs.events) > 0 && e.sent.method != http.MethodGet
		*e.theirs = *e.ours
	}
	return applies
}

func protobufRefusals(e *exchange) bool {
	if e.theirs.contentType != protobufType || e.ours.contentType != jsonType {
		return false
	}
	e.theirs.contentType = jsonType
	return true
}

func repeatedCauses(e *exchange) (found bool) {
	for _, r := range []*observation{e.theirs, e.ours} {
		causes := listAt(r.body, "details", "causes")
		if once := slices.CompactFunc(slices.Clone(causes), func(a, b any) bool { return reflect.DeepEqual(a, b) }); len(once) < len(causes) {
			r.body, found = merged(r.body, object{"details": object{"causes": once}}), true
		}
	}
	return found
}

var strayPattern = regexp.MustCompile(`(unknown|duplicate) field "[^"]*"`)

// strictWithOtherFaults wants our 422 to name each field that they refused, and something else.
func strictWithOtherFaults(e *exchange) bool {
	_, listed, isStrict := strings.Cut(e.theirs.message, "strict decoding error: ")
	strays := strayPattern.FindAllString(listed, -1)
	return e.excuse(isStrict && e.ours.code == http.StatusUnprocessableEntity &&
		len(listAt(e.ours.body, "details", "causes")) > len(strays) &&
		!slices.ContainsFunc(strays, func(stray string) bool { return !strings.Contains(e.ours.message, stray) }))
}

var yamlDuplicatePattern = regexp.MustCompile(`^299 - "line \d+: key \\"(.*)\\" already set in map"$`)

func duplicateKeyWording(e *exchange) (found bool) {
	for index, theirs := range e.theirs.warnings[:min(len(e.theirs.warnings), len(e.ours.warnings))] {
		key, ours := yamlDuplicatePattern.FindStringSubmatch(theirs), e.ours.warnings[index]
		if key != nil && strings.Contains(ours, "duplicate field") && strings.HasSuffix(ours, key[1]+`\""`) {
			e.theirs.warnings[index], found = ours, true
		}
	}
	return found
}

var takenPattern = regexp.MustCompile(`^299 - "the controller cannot make `)

// takenObjects drops the warning that another configuration renders an object of the same name.
func takenObjects(e *exchange) bool {
	return e.dropOurWarnings(takenPattern)
}

func (e *exchange) dropOurWarnings(pattern *regexp.Regexp) bool {
	count := len(e.ours.warnings)
	e.ours.warnings = slices.DeleteFunc(e.ours.warnings, pattern.MatchString)
	if count > 0 && len(e.ours.warnings) == 0 {
		e.ours.warnings = nil
	}
	return len(e.ours.warnings) < count
}

// twoMistakes covers a request that both sides refuse, where we name the shape or
// the selector that it asks for and they name something else.
func twoMistakes(e *exchange) bool {
	isWrongShape := e.ours.code == http.StatusNotAcceptable && slices.Contains(unservable, e.sent.accept)
	isWrongRow := e.ours.code == http.StatusBadRequest && e.sent.query.Get("includeObject") == "All"
	isWrongField := strings.HasPrefix(e.ours.message, "field label not supported") && e.theirs.code == http.StatusUnprocessableEntity
	return e.excuse((isWrongShape || isWrongRow || isWrongField) && e.theirs.code >= 400 && e.theirs.code != e.ours.code)
}

func listIsNotATime(e *exchange) bool {
	hasFewerFaults := len(listAt(e.theirs.body, "details", "causes")) < len(listAt(e.ours.body, "details", "causes"))
	return e.excuse(hasFewerFaults && strings.Contains(e.ours.message, `Time in body must be of type string: "array"`))
}

func unreadableBody(e *exchange) bool {
	isOptions := e.sent.method == http.MethodDelete && e.sent.body != "" && e.theirs.code == http.StatusInternalServerError
	isList := e.sent.contentType == mergePatch && e.sent.body == "[]" && e.theirs.code == http.StatusUnprocessableEntity
	return e.excuse((isOptions || isList) && e.ours.code == http.StatusBadRequest)
}

// foreignType covers an object that claims another apiVersion. Only a patch may get another code.
func foreignType(e *exchange) bool {
	isForeign := strings.Contains(e.ours.message, "does not match the expected API version") &&
		e.givenAPIVersion() != "$GROUP/"+e.theirSide.kind.Version
	return e.excuse(isForeign && (e.theirs.code == e.ours.code || e.sent.method == http.MethodPatch))
}

func (e *exchange) givenAPIVersion() string {
	var given object
	if yaml.Unmarshal([]byte(e.sent.body), &given) != nil {
		return ""
	}
	return textAt(given, "apiVersion")
}

// noEmptyLastPage follows the token that only kube-apiserver gave, which must lead to nothing.
func noEmptyLastPage(e *exchange) bool {
	theirs, _ := at(e.theirs.body, "metadata").(object)
	if textAt(theirs, "continue") == "" || e.ours.code != http.StatusOK || textAt(e.ours.body, "metadata", "continue") != "" {
		return false
	}
	rest := step{method: http.MethodGet, query: maps.Clone(e.sent.query)}
	rest.query.Set("continue", "$CONTINUE")
	for _, option := range []string{"limit", "resourceVersion", "resourceVersionMatch"} {
		rest.query.Del(option)
	}
	got, err := e.theirSide.send(e.ctx, rest)
	if err != nil || got.code != http.StatusOK || len(listAt(got.body, "items")) > 0 {
		return false
	}
	e.theirs.body = merged(e.theirs.body, object{"metadata": object{"continue": at(e.ours.body, "metadata", "continue")}})
	e.theirSide.continueToken, e.ourSide.continueToken = "", ""
	return true
}

func postToAName(e *exchange) bool {
	return e.excuse(e.sent.method == http.MethodPost && e.sent.name != "" && e.sent.subresource == "" &&
		e.ours.code == http.StatusMethodNotAllowed)
}

func unknownPath(e *exchange) bool {
	return e.excuse(e.theirs.body == "404 page not found\n" && e.ours.code == http.StatusNotFound)
}

func severalDocuments(e *exchange) bool {
	return e.excuse(strings.Contains(e.sent.body, "\n---\n") && e.ours.code == http.StatusBadRequest)
}

const futureRevision = "4000000000"

func watchFromTheFuture(e *exchange) bool {
	return e.excuse(e.sent.query.Get("resourceVersion") == futureRevision && len(e.theirs.events) == 1 &&
		len(e.ours.events) == 2 && textAt(e.ours.events[0], "object", "reason") == "Expired")
}

func tables(r *observation) (found []object) {
	candidates := []any{r.body}
	for _, event := range r.events {
		candidates = append(candidates, at(event, "object"))
	}
	for _, candidate := range candidates {
		if table, _ := candidate.(object); table["kind"] == "Table" {
			found = append(found, table)
		}
	}
	return found
}

// tableColumns drops the columns that the CRD could not be given, and the descriptions of the two standard ones.
func tableColumns(e *exchange) bool {
	theirTables, ourTables := tables(e.theirs), tables(e.ours)
	if len(theirTables) == 0 || len(ourTables) == 0 {
		return false
	}
	theirColumns, ourColumns := listAt(theirTables[0], "columnDefinitions"), listAt(ourTables[0], "columnDefinitions")
	shared := func(items []any) (kept []any) {
		for index, item := range items {
			if index >= len(ourColumns) || slices.ContainsFunc(theirColumns, func(column any) bool {
				return at(column, "name") == at(ourColumns[index], "name")
			}) {
				kept = append(kept, item)
			}
		}
		return kept
	}
	for _, column := range slices.Concat(theirColumns, ourColumns) {
		if column, _ := column.(object); column["name"] == "Name" || column["type"] == "date" {
			delete(column, "description")
		}
	}
	for _, table := range ourTables {
		if columns := listAt(table, "columnDefinitions"); columns != nil {
			table["columnDefinitions"] = shared(columns)
		}
		for _, row := range listAt(table, "rows") {
			if row, isObject := row.(object); isObject {
				row["cells"] = shared(listAt(row, "cells"))
			}
		}
	}
	return true
}
