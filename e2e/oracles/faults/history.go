// Package faults runs two replicas on a three-member etcd, breaks things under
// concurrent clients, and checks all that the clients saw.
package faults

import (
	"math"
	"sync"
	"time"
)

// value is the state of one object. The zero value stands for none.
type value struct {
	// token is unique to the write that set it.
	token      string
	generation int64
}

type verb string

const (
	read    verb = "read"
	create  verb = "create"
	replace verb = "replace"
	patch   verb = "patch"
	remove  verb = "delete"
	// load sets an object to what a restored snapshot holds.
	load verb = "load"
)

type outcome string

const (
	done     outcome = "done"
	notFound outcome = "not found"
	conflict outcome = "conflict"
	// unknown is a write that may take effect at any time after its call, or never.
	unknown outcome = "unknown"
	// refused promises that nothing was changed.
	refused outcome = "refused"
)

// operation is one request about one object. A list counts as a read of each.
type operation struct {
	name  string
	verb  verb
	token string
	// expected is the token of the version that a replace is conditional on.
	expected string

	outcome outcome
	// result and revision are those of the object in the reply.
	result       value
	revision     int64
	call, answer int64
}

// change is a watch event. That of a deletion holds the last value.
type change struct {
	kind     string
	name     string
	value    value
	revision int64
}

// session is a list and the watches that continue it, up to a 410.
type session struct {
	listed map[string]value
	from   int64
	// events holds bookmarks too.
	events []change
}

const bookmark = "BOOKMARK"

func (s *session) through() int64 {
	if len(s.events) == 0 {
		return s.from
	}
	return s.events[len(s.events)-1].revision
}

// history is all that clients saw between two restores.
type history struct {
	mutex      sync.Mutex
	operations []operation
	sessions   []*session
	// oddities are answers that no fault excuses.
	oddities []string
}

var began = time.Now()

func now() int64 {
	return int64(time.Since(began))
}

func (h *history) locked(do func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	do()
}

func (h *history) complain(oddity error) {
	h.locked(func() { h.oddities = append(h.oddities, oddity.Error()) })
}

// add records an operation that has just ended.
func (h *history) add(op operation) {
	op.answer = now()
	if op.outcome == unknown {
		op.answer = math.MaxInt64
	}
	h.locked(func() { h.operations = append(h.operations, op) })
}
