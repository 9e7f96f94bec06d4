package differential

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

const noOpRule = "no-op-stores-nothing"

// metadataIn finds the metadata of each object in a reply, whatever the reply's shape.
func metadataIn(r *observation) (found []object) {
	holders := []any{r.body}
	for _, row := range listAt(r.body, "rows") {
		holders = append(holders, at(row, "object"))
	}
	for _, event := range r.events {
		holders = append(holders, at(event, "object"))
	}
	for _, holder := range holders {
		if metadata, _ := at(holder, "metadata").(object); metadata["name"] != nil {
			found = append(found, metadata)
		}
	}
	return found
}

func without(value any, metadataFields ...string) any {
	removals := object{}
	for _, name := range metadataFields {
		removals[name] = nil
	}
	return merged(value, object{"metadata": removals})
}

// hideRewrites lets a sequence go on after kube-apiserver has stored an object
// again that reads exactly as before. It works on replies that are not yet masked.
func (e *exchange) hideRewrites() (found bool) {
	s := e.theirSide
	revisionOf := func(event any) string { return textAt(event, "object", "metadata", "resourceVersion") }
	if e.sent.method == "" {
		// These are the events of a watch.
		e.theirs.events = withoutEvents(e.theirs.events, func(event any) bool {
			return textAt(event, "type") == "MODIFIED" && s.rewrites[revisionOf(event)]
		})
		return false
	}
	for _, event := range e.theirs.events {
		name, revision := eventName(event), revisionOf(event)
		before := s.previous[name]
		if textAt(event, "type") != "MODIFIED" || slices.ContainsFunc(e.ours.events, func(ours any) bool { return eventName(ours) == name }) ||
			!reflect.DeepEqual(without(at(event, "object"), "resourceVersion"), without(before, "resourceVersion")) {
			continue
		}
		old := textAt(before, "metadata", "resourceVersion")
		s.rewrites[revision], s.writtenBy[revision], found = true, s.writtenBy[old], true
		if s.firstRevision[name] == old {
			s.firstRevision[name] = revision
		}
	}
	e.theirs.events = slices.DeleteFunc(e.theirs.events, func(event any) bool { return s.rewrites[revisionOf(event)] })
	if found && len(e.theirs.events) == 0 {
		s.revisions = s.revisions[:len(s.revisions)-1]
	}
	return found
}

func timeless(managedFields any) []string {
	var entries []string
	for _, entry := range listAt(managedFields) {
		entries = append(entries, encode(merged(entry, object{"time": nil})))
	}
	slices.SortFunc(entries, cmp.Compare)
	return entries
}

// noOpKeepsTimes covers a write that changes nothing but times in managedFields.
func noOpKeepsTimes(e *exchange) bool {
	held := at(e.before, "metadata", "managedFields")
	theirs := metadataIn(e.theirs)
	if e.sent.method == http.MethodGet || len(theirs) == 0 || len(e.ours.events) > 0 || len(e.theirs.events) > 1 {
		return false
	}
	// Masked times look the same even if they were renewed.
	keptTimes := reflect.DeepEqual(theirs[0]["managedFields"], held) && !strings.Contains(encode(held), recentTime)
	if keptTimes || !slices.Equal(timeless(theirs[0]["managedFields"]), timeless(held)) {
		return false
	}
	for _, metadata := range theirs {
		metadata["managedFields"], metadata["resourceVersion"] = held, at(e.before, "metadata", "resourceVersion")
	}
	if len(e.theirs.events) == 1 && reflect.DeepEqual(at(e.theirs.events[0], "object"), e.before) {
		e.theirs.events, e.statesDiverge = nil, true
	}
	return true
}

// nullKeepsGeneration covers an apply whose null is dropped, and yet counts as a new generation.
func nullKeepsGeneration(e *exchange) bool {
	theirs, generation := metadataIn(e.theirs), at(e.before, "metadata", "generation")
	if e.sent.contentType != applyPatch || e.before == nil || len(theirs) == 0 || theirs[0]["generation"] == generation ||
		slices.ContainsFunc(metadataIn(e.ours), func(ours object) bool { return ours["generation"] != generation }) {
		return false
	}
	for _, event := range e.theirs.events {
		if !reflect.DeepEqual(at(event, "object", "spec"), at(e.before, "spec")) && textAt(event, "type") != "DELETED" {
			return false
		}
	}
	for _, metadata := range theirs {
		metadata["generation"] = generation
	}
	if len(e.theirs.events) == 1 {
		e.statesDiverge = true
		e.forgetIdleWrite()
	}
	return true
}

// forgetIdleWrite drops their event if only a new resourceVersion is left of it.
func (e *exchange) forgetIdleWrite() {
	if len(e.ours.events) > 0 || !reflect.DeepEqual(without(at(e.theirs.events[0], "object"), "resourceVersion"), without(e.before, "resourceVersion")) {
		return
	}
	e.theirs.events = nil
	for _, metadata := range metadataIn(e.theirs) {
		metadata["resourceVersion"] = at(e.before, "metadata", "resourceVersion")
	}
}

// ownershipSurvives covers a value of the wrong type in the part of a body that the write ignores.
func ownershipSurvives(e *exchange) bool {
	theirs, ours := metadataIn(e.theirs), metadataIn(e.ours)
	if !e.sent.ignoredPartIsMistyped || e.sent.contentType == applyPatch || len(theirs) == 0 || len(ours) == 0 ||
		theirs[0]["managedFields"] != nil || ours[0]["managedFields"] == nil {
		return false
	}
	for _, metadata := range theirs {
		// A DELETED event has the object as it was stored.
		if metadata["managedFields"] == nil {
			metadata["managedFields"] = ours[0]["managedFields"]
		}
	}
	if len(e.theirs.events) == 1 {
		e.statesDiverge = true
		e.forgetIdleWrite()
	}
	return true
}

// unstoredReplyIsTidy covers what kube-apiserver echoes in an object that it has
// not stored, and that a read would not have shown.
func unstoredReplyIsTidy(e *exchange) (found bool) {
	isRemoved := len(e.theirs.events) == 1 && textAt(e.theirs.events[0], "type") == "DELETED"
	if !isRemoved && !e.sent.query.Has("dryRun") {
		return false
	}
	for _, metadata := range metadataIn(&observation{body: e.theirs.body}) {
		for name, value := range metadata {
			isGivenRevision := name == "resourceVersion" && e.theirs.code == http.StatusCreated
			if name == "selfLink" || isGivenRevision || slices.Contains([]string{"null", "{}", "[]", `""`}, encode(value)) {
				delete(metadata, name)
				found = true
			}
		}
	}
	return dropExtraNulls(e.theirs.body, e.ours.body) || found
}

func dropExtraNulls(theirs, ours any) (found bool) {
	theirFields, _ := theirs.(object)
	ourFields, _ := ours.(object)
	for name, value := range theirFields {
		if _, weHaveIt := ourFields[name]; value == nil && !weHaveIt {
			delete(theirFields, name)
			found = true
		}
		found = dropExtraNulls(value, ourFields[name]) || found
	}
	return found
}

// dryRunDelete covers a dry run that would drop the garbage collector's finalizer, and with it the object.
// deletePreconditionHolds goes by the empty precondition that kube-apiserver puts in place of the client's.
func deletePreconditionHolds(e *exchange) bool {
	applies := e.sent.method == http.MethodDelete && e.theirs.code == http.StatusConflict &&
		strings.Contains(e.theirs.message, "ResourceVersion in precondition: ,") &&
		slices.ContainsFunc(e.ours.events, func(event any) bool { return textAt(event, "type") == "DELETED" })
	e.statesDiverge = e.statesDiverge || applies
	return e.excuse(applies)
}

func dryRunDelete(e *exchange) bool {
	isDryRun := e.sent.query.Has("dryRun") || strings.Contains(e.sent.body, "dryRun")
	return e.excuse(e.sent.verb() == "delete" && isDryRun && at(e.before, "metadata", "finalizers") != nil &&
		e.theirs.code < 300 && len(metadataIn(e.theirs)) == 0 && at(e.ours.body, "status") == "Success" && len(e.ours.events) == 0)
}
