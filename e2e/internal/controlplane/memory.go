package controlplane

import (
	"fmt"
	"os"
	"strings"
)

// ResidentMiB works only on Linux.
func (p *Process) ResidentMiB() (float64, error) {
	return p.statusMiB("VmRSS:")
}

// PeakMiB is the most that the current run has had resident. It works only on Linux.
func (p *Process) PeakMiB() (float64, error) {
	return p.statusMiB("VmHWM:")
}

func (p *Process) statusMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), field)
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes / 1024, err
}
