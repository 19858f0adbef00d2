package doctor

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"guardfs/containment/sandbox"
	"guardfs/mount"
)

// Level is how a check came out.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Warning means that guardfs works, with less protection or speed.
	Warning Level = "warning"
	// Failure means that `run` does not work.
	Failure Level = "failure"
)

const askOutside = "this is inside a run: ask again outside it"

// Check is one finding.
type Check struct {
	Name   string   `json:"name"`
	Level  Level    `json:"level"`
	Detail string   `json:"detail"`
	Items  []string `json:"items,omitempty"`
	Fix    string   `json:"fix,omitempty"`
}

// Report is all the findings.
type Report struct {
	Sandbox sandbox.Support `json:"sandbox"`
	Checks  []Check         `json:"checks"`
}

// Failed reports whether any check is a Failure.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Level == Failure })
}

// Examine checks the machine for a run with this Spec, or says why there is none.
func Examine(spec sandbox.Spec, policyErr error) Report {
	support, err := sandbox.Probe()
	r := Report{Sandbox: support, Checks: []Check{fuse(), backend(support, err)}}
	if policyErr != nil {
		r.Checks = append(r.Checks, failure("policy", policyErr))
	} else {
		r.Checks = append(r.Checks, Check{Name: "policy", Level: OK, Detail: "loads, in mode " + string(spec.Mode)})
		if err == nil {
			r.Checks = append(r.Checks, sockets(spec, support))
		}
	}
	r.Checks = append(r.Checks,
		inotify("max_user_watches", 65536, "each directory in use takes one; past the limit, caching is slower"),
		inotify("max_user_instances", 128, "each daemon takes one, and a run up to two"),
		descriptors())
	return r
}

// failure relies on every error of guardfs's ending with its remedy.
func failure(name string, err error) Check {
	text := err.Error()
	if i := strings.LastIndex(text, ": "); i >= 0 {
		return Check{Name: name, Level: Failure, Detail: text[:i], Fix: text[i+2:]}
	}
	return Check{Name: name, Level: Failure, Detail: text}
}

func fuse() Check {
	if sandbox.Inherited(os.Environ()) != nil {
		return Check{Name: "fuse", Level: Warning, Detail: "not checked, since a run has no /dev/fuse", Fix: askOutside}
	}
	if err := mount.Check(); err != nil {
		return failure("fuse", err)
	}
	return Check{Name: "fuse", Level: OK, Detail: "/dev/fuse can be opened"}
}

func backend(s sandbox.Support, err error) Check {
	if err != nil {
		return Check{Name: "sandbox", Level: Failure, Detail: err.Error(), Fix: allowNamespaces()}
	}
	c := Check{Name: "sandbox", Level: OK, Detail: fmt.Sprintf("%s (Landlock ABI %d), with these limits", s.Backend, s.LandlockABI)}
	if s.Backend != sandbox.Namespaces {
		c.Level, c.Detail, c.Fix = Warning, s.Reason+"; using "+c.Detail, allowNamespaces()
	}
	for _, limit := range s.Limits {
		c.Items = append(c.Items, limit.Detail)
	}
	return c
}

func allowNamespaces() string {
	program, _ := os.Executable()
	switch {
	case sandbox.Inherited(os.Environ()) != nil:
		return askOutside
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == 1:
		return fmt.Sprintf("put `abi <abi/4.0>, profile guardfs %q flags=(unconfined) { userns, }` in /etc/apparmor.d/guardfs, then: sudo systemctl reload apparmor", program)
	case sysctl("kernel/unprivileged_userns_clone") == 0:
		return "sudo sysctl kernel.unprivileged_userns_clone=1"
	case sysctl("user/max_user_namespaces") == 0:
		return "sudo sysctl user.max_user_namespaces=16384"
	}
	return "in a container, allow user namespaces and an uncovered /proc (Docker: --security-opt seccomp=unconfined --security-opt systempaths=unconfined)"
}

// sysctl returns -1 for a setting that this kernel lacks.
func sysctl(name string) int {
	text, _ := os.ReadFile("/proc/sys/" + name)
	if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return n
	}
	return -1
}

func inotify(name string, enough int, use string) Check {
	n := sysctl("fs/inotify/" + name)
	c := Check{Name: "inotify", Level: OK, Detail: fmt.Sprintf("%s is %d", name, n)}
	if n < enough {
		c.Level, c.Detail, c.Fix = Warning, c.Detail+": "+use, fmt.Sprintf("sudo sysctl fs.inotify.%s=%d", name, 8*enough)
	}
	return c
}

func descriptors() Check {
	const enough = 8192
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only on bad arguments
	c := Check{Name: "descriptors", Level: OK, Detail: fmt.Sprintf("the hard limit is %d", limit.Max)}
	if limit.Max < enough {
		c.Level, c.Detail = Warning, c.Detail+": the files that all sessions hold open count against the daemon's"
		c.Fix = "raise `ulimit -Hn` to 65536, in /etc/security/limits.conf or with Docker's --ulimit nofile"
	}
	return c
}
