package controlplane

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the kernel's ephemeral range. Otherwise an outgoing
// connection could take one while its process is being restarted.
var firstPort, portCount = 15000, 15000

var portsHandedOut sync.Map

// UseSparePorts is for the one package that runs beside the others, and must not take the port of a process of theirs that is down.
func UseSparePorts() {
	firstPort, portCount = 11000, 4000
}

// FreePort never returns one port twice.
func FreePort() (int, error) {
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if _, taken := portsHandedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on loopback")
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
