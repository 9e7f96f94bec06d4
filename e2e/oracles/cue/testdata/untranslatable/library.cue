import (
	"list"
	"net"
	"strings"
	"time"
)

parameter: {
	id:       int
	short?:   strings.MinRunes(2) & strings.MaxRunes(4)
	address?: net.IPv4 | "10.0.0.1"
	wait:     *"5s" | time.Duration
	unique?:  list.UniqueItems() & [...int]
	joined:   strings.Join(["a", "b"], "-")
	choice?:  or(["a", "b"])
	word?:    >"b" & <"x"
}
