package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

func TestPlanNamespaces(t *testing.T) {
	w := newWorld(t, os.Geteuid(), "")
	w.write("", "home/.ssh/config", "home/.netrc", "home/.npm/a", "root/a/b/settings")
	w.spec.Hidden, w.spec.Revealed = w.paths("home/.ssh", "home/.netrc"), w.paths("home/.ssh/config", "tmp/run/other")
	w.spec.ReadOnly, w.spec.Caches = w.paths("root/a/b/settings", "out/file"), w.paths("home/.npm", "home/.cargo/registry")
	w.spec.Writable = append(w.spec.Writable, w.paths("tmp/up/ws/sub", "tmp/run/other")...)
	var got []string
	for _, s := range planNamespaces(w.spec, host{locator: locator{}}).Steps {
		if containment.Within(w.base, s.Target) {
			got = append(got, strings.TrimSpace(strings.ReplaceAll(string(s.Op)+" "+s.Target+" "+s.Source, w.base+"/", "")))
		}
	}
	want := []string{
		"shadow home",
		"fresh home/.cargo/registry",
		"blank home/.netrc /dev/null",
		"overlay home/.npm home/.npm",
		"empty home/.ssh",
		"read-only home/.ssh/config home/.ssh/config",
		"bind root root",
		"pin root/a",
		"pin root/a/b",
		"read-only root/a/b/settings root/a/b/settings",
		"bind tmp tmp",
		"empty tmp/run",
		"read-only tmp/run/sock tmp/run/sock",
		"pin tmp/up",
		"bind tmp/up/ws tmp/run/mnt",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAliases(t *testing.T) {
	w := newWorld(t, os.Geteuid(), "")
	h := host{locator: locator{}, mounts: []*mountinfo.Info{
		{ID: 1, Major: 8, Root: "/", Mountpoint: "/"},
		{ID: 2, Parent: 1, Major: 8, Root: w.path("tmp/up/ws/sub"), Mountpoint: w.path("out")},
		{ID: 3, Parent: 1, Major: 8, Root: w.path("tmp/up/ws-other"), Mountpoint: w.path("root")},
		{ID: 4, Parent: 1, Major: 9, Root: w.spec.Workspaces[0].Dir, Mountpoint: w.path("home")},
		{ID: 5, Parent: 1, Minor: 50, Root: "/", Mountpoint: w.spec.Workspaces[0].Dir, FSType: "fuse.guardfs"},
	}}
	if got := h.aliases(w.spec.Workspaces[0].Dir); len(got) != 1 || got[0].path != w.path("out") {
		t.Errorf("got %+v", got)
	}
}

func TestLocate(t *testing.T) {
	w := newWorld(t, os.Geteuid(), "")
	check(os.Symlink("../out", w.path("home/link")))
	check(os.Symlink("loop", w.path("home/loop")))
	got := locator{}.locate(w.path("home/link/../root/new/file"))
	if got.exists || got.path != w.path("root/new/file") || got.base != w.path("root") || !slices.Equal(got.links, w.paths("home/link")) {
		t.Errorf("got %+v", got)
	}
	if got := (locator{}).locate(w.path("home/loop")); got.exists {
		t.Errorf("got %+v", got)
	}
}

func TestChoose(t *testing.T) {
	forbidden := errors.New("forbidden")
	for _, c := range []struct {
		mode      containment.Mode
		forbidden error
		abi       int
		want      Backend
	}{
		{containment.WorkspaceWrite, nil, 0, Namespaces},
		{containment.FullAccess, nil, 6, Namespaces},
		{containment.WorkspaceWrite, forbidden, 3, Landlock},
		{containment.ReadOnly, forbidden, 9, Landlock},
		{containment.FullAccess, forbidden, 0, unconfined},
		{containment.WorkspaceWrite, forbidden, 2, ""},
		{containment.ReadOnly, forbidden, 0, ""},
	} {
		if got, err := choose(c.mode, c.forbidden, c.abi); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func hasGap(list []Limit, gap Gap) bool {
	return slices.ContainsFunc(list, func(l Limit) bool { return l.Gap == gap })
}

func TestOlderKernels(t *testing.T) {
	for abi, want := range map[int]rights{3: 0x7ff6, 4: 0x7ff6, 5: 0xfff6, 8: 0xfff6, 9: 0x1fff6} {
		if got := handled(abi); got != want {
			t.Errorf("ABI %d: handles %#x, want %#x", abi, got, want)
		}
		for _, backend := range []Backend{Namespaces, Landlock} {
			list := limits(backend, abi, false)
			if hasGap(list, GapSignals) != (abi < 6) || hasGap(list, GapAbstractSockets) != (abi < 6) {
				t.Errorf("%s at ABI %d: %v", backend, abi, list)
			}
		}
	}
}

// evaluate runs a filter as the kernel would, for conventions this machine lacks.
func evaluate(p program, data map[uint32]uint32) uint32 {
	var word uint32
	for pc := 0; ; pc++ {
		switch i := p[pc]; i.Code & 0x07 {
		case unix.BPF_LD:
			word = data[i.K]
		case unix.BPF_ALU:
			word &= i.K
		case unix.BPF_RET:
			return i.K
		case unix.BPF_JMP:
			if word == i.K {
				pc += int(i.Jt)
			} else {
				pc += int(i.Jf)
			}
		}
	}
}

func TestFilterCoversEveryConvention(t *testing.T) {
	for _, c := range []struct {
		goarch       string
		arch, number uint32
	}{
		{"amd64", unix.AUDIT_ARCH_X86_64, 16},
		{"amd64", unix.AUDIT_ARCH_X86_64, x32Bit | 514},
		{"amd64", unix.AUDIT_ARCH_I386, 54},
		{"arm64", unix.AUDIT_ARCH_AARCH64, 29},
		{"arm64", unix.AUDIT_ARCH_ARM, 54},
		{"riscv64", unix.AUDIT_ARCH_RISCV64, 29},
	} {
		for request, allowed := range map[uint32]bool{unix.TIOCSTI: false, unix.TIOCLINUX: false, unix.TIOCGWINSZ: true} {
			got := evaluate(filter(abis(c.goarch), []uint32{unix.AF_UNIX}), map[uint32]uint32{dataArch: c.arch, dataNumber: c.number, dataArg1: request})
			if (got == unix.SECCOMP_RET_ALLOW) != allowed {
				t.Errorf("%+v, request %#x: verdict %#x", c, request, got)
			}
		}
	}
	if evaluate(filter(abis("amd64"), nil), map[uint32]uint32{dataArch: unix.AUDIT_ARCH_MIPS}) == unix.SECCOMP_RET_ALLOW {
		t.Error("an unknown convention is allowed")
	}
}
