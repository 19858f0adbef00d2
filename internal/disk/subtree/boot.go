package subtree

import (
	"os"
	"strings"
	"sync"
)

// Boot names this start of the machine. A tree that an earlier one left unsynced may be damaged.
var Boot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, no restart is noticed
	return strings.TrimSpace(string(id))
})
