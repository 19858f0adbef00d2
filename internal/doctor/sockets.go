package doctor

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
)

// sockets lists the bound sockets that a run could connect to.
func sockets(spec sandbox.Spec, support sandbox.Support) Check {
	table, err := os.ReadFile("/proc/net/unix")
	var view sandbox.View
	if err == nil {
		view, err = sandbox.Preview(spec, support.Backend)
	}
	if err != nil {
		return Check{Name: "sockets", Level: Warning, Detail: "cannot list them: " + err.Error(), Fix: "mount /proc"}
	}
	abstract := spec.Mode == containment.FullAccess || (!spec.NoNet || support.Backend == sandbox.Landlock) &&
		slices.ContainsFunc(support.Limits, func(l sandbox.Limit) bool { return l.Gap == sandbox.GapAbstractSockets })
	var open []string
	for _, name := range boundNames(string(table)) {
		if name[0] == '@' && abstract || name[0] == '/' && isSocket(name) && view.At(name).Reachable(support.LandlockABI) {
			open = append(open, api.Path(name).String())
		}
	}
	if len(open) == 0 {
		return Check{Name: "sockets", Level: OK, Detail: "no outside socket is reachable"}
	}
	c := Check{Name: "sockets", Level: Warning, Detail: fmt.Sprintf("a run can reach %d outside", len(open)), Items: open,
		Fix: "add each path whose server can act for its caller to sandbox.masked; --no-net closes the abstract ones (@)"}
	if support.Backend == sandbox.Landlock {
		c.Fix = "allow user namespaces, or see that none of these servers can act for its caller"
	}
	return c
}

// boundNames reads the last column of /proc/net/unix, which may hold spaces.
func boundNames(table string) (names []string) {
	const columns = 7
	for line := range strings.Lines(table) {
		for range columns {
			_, line, _ = strings.Cut(strings.TrimLeft(line, " "), " ")
		}
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			names = append(names, line)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isSocket leaves out one that is gone, or that this user may not use anyway.
func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket && unix.Access(path, unix.W_OK) == nil
}
