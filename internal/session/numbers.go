package session

import (
	"slices"
	"strconv"
)

const (
	// maxReserved is how many of the latest reserved names wait for their runs.
	maxReserved = 1024
	maxNumber   = 1 << 30
)

// RunName is the name of the session with that number.
func RunName(number int) string { return runPrefix + strconv.Itoa(number) }

// ReserveNumber returns the first number from least on that no session has had. One
// run may then ask for its RunName, and so have the same name with several daemons.
func (t *Table) ReserveNumber(least int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial = max(t.serial+1, min(least, maxNumber))
	t.reserved = append(t.reserved[max(len(t.reserved)-maxReserved+1, 0):], RunName(t.serial))
	return t.serial
}

// takeReserved ends the reservation of a name, and reports whether there was one.
func (t *Table) takeReserved(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.reserved, name)
	if i >= 0 {
		t.reserved = slices.Delete(t.reserved, i, i+1)
	}
	return i >= 0
}
