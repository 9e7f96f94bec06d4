package controlplane

import (
	"fmt"
	"os"
	"strings"
)

// ResidentMiB returns the resident memory of the process. It works only on Linux.
func (p *Process) ResidentMiB() (float64, error) {
	return p.statusMiB("VmRSS:")
}

// PeakMiB returns the peak resident memory since the process last started. It works only on Linux.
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
