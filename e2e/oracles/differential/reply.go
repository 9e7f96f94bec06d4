package differential

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// An observation is all that a client can see of one step: the decoded reply, and the watch events that followed.
type observation struct {
	code        int
	contentType string
	retryAfter  string
	warnings    []string
	body        any
	events      []any
	// message is a refusal's prose. It is shown with a mismatch, and not compared.
	message string
}

func (r *observation) compared() object {
	return object{
		"code": r.code, "contentType": r.contentType, "retryAfter": r.retryAfter,
		"warnings": r.warnings, "body": r.body, "events": r.events,
	}
}

const recentTime = "a recent time"

var (
	uidPattern       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	generatedPattern = regexp.MustCompile(`^(generated-\d+-)[a-z0-9]{5}$`)
	agePattern       = regexp.MustCompile(`^\d+s$`)
	// As kubectl's last-applied annotation quotes it.
	quotedRevisionPattern = regexp.MustCompile(`"resourceVersion":"\d+"`)
)

// A mask replaces what differs between any two objects with a stand-in that
// keeps its meaning: which step wrote it, or which object it belongs to.
type mask struct {
	side *side
	uids map[string]int
	// lastUID is the highest number given so far.
	lastUID int
	// unsureFrom is the first second that ended while a write was under way. From
	// then on the two sides may have read different times. Empty if there is none.
	unsureFrom string
}

func (m *mask) apply(r *observation) {
	r.body = m.value("", r.body)
	events := r.events
	r.events = nil
	for _, event := range events {
		r.events = append(r.events, m.value("", event))
	}
	m.orderBatches(events, r.events)
}

func (m *mask) value(key string, value any) any {
	switch value := value.(type) {
	case string:
		return m.text(key, value)
	case []any:
		items := make([]any, len(value))
		for index, item := range value {
			items[index] = m.value(key, item)
		}
		return items
	case object:
		fields := make(object, len(value))
		for _, name := range sortedKeys(value) {
			fields[name] = m.value(name, value[name])
		}
		if key == "metadata" && fields["name"] == nil && textAt(fields, "resourceVersion") != "" {
			// A list's or a bookmark's, which also counts writes to other namespaces.
			fields["resourceVersion"] = "a revision"
		}
		if fields["kind"] == "Status" && fields["status"] == "Failure" {
			dropProse(fields)
		}
		return fields
	}
	return value
}

func (m *mask) text(key, text string) string {
	switch key {
	case "resourceVersion":
		if number, found := m.side.writtenBy[text]; found {
			return fmt.Sprintf("written by step %d", number)
		}
	case "continue":
		if text != "" {
			return "a token"
		}
	case "time", "creationTimestamp", "deletionTimestamp":
		if _, err := time.Parse(time.RFC3339, text); err == nil && m.unsureFrom != "" && text >= m.unsureFrom {
			return recentTime
		}
	case "name", "cells":
		text = agePattern.ReplaceAllString(generatedPattern.ReplaceAllString(text, "${1}xxxxx"), "an age")
	case "uid":
		text = m.numberUIDs(text)
	case lastApplied:
		text = quotedRevisionPattern.ReplaceAllString(m.numberUIDs(text), `"resourceVersion":"a revision"`)
	}
	return strings.ReplaceAll(text, m.side.group, m.side.kind.Group)
}

func (m *mask) numberUIDs(text string) string {
	return uidPattern.ReplaceAllStringFunc(text, func(uid string) string {
		if m.uids[uid] == 0 {
			m.lastUID++
			m.uids[uid] = m.lastUID
		}
		return fmt.Sprintf("uid %d", m.uids[uid])
	})
}

// dropProse leaves what programs read of a refusal. A conflict's message stays,
// because only it names the other manager. kube-apiserver finds causes in the
// order of Go's maps, so they are sorted.
func dropProse(status object) {
	delete(status, "message")
	causes := listAt(status, "details", "causes")
	for _, cause := range causes {
		if fields, _ := cause.(object); fields["reason"] != "FieldManagerConflict" {
			delete(fields, "message")
		}
	}
	slices.SortFunc(causes, func(left, right any) int { return cmp.Compare(encode(left), encode(right)) })
}

// orderBatches sorts the events of one deletecollection by name, since it
// promises no order. A table's columns stay with the watch's first event.
func (m *mask) orderBatches(raw, masked []any) {
	stepOf := func(index int) int {
		if textAt(raw[index], "type") == "BOOKMARK" {
			return 0
		}
		return m.side.writtenBy[textAt(raw[index], "object", "metadata", "resourceVersion")]
	}
	for start, end := 0, 0; start < len(raw); start = end {
		for end = start + 1; end < len(raw) && stepOf(start) != 0 && stepOf(end) == stepOf(start); end++ {
		}
		batch := masked[start:end]
		before, _ := at(batch[0], "object").(object)
		slices.SortStableFunc(batch, func(left, right any) int { return cmp.Compare(eventName(left), eventName(right)) })
		if after, _ := at(batch[0], "object").(object); before["kind"] == "Table" {
			before["columnDefinitions"], after["columnDefinitions"] = after["columnDefinitions"], before["columnDefinitions"]
		}
	}
}
