package tree

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesAreFoundByDeviceAndInode(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/a/b", 0o755))
	for _, name := range []string{"linked", "a/single", "other"} {
		must(t, os.WriteFile(dir+"/"+name, nil, 0o644))
	}
	must(t, os.Link(dir+"/linked", dir+"/a/second"))
	must(t, os.Link(dir+"/linked", dir+"/a/b/third"))
	root, err := containment.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	all := []string{"a/b/third", "a/second", "linked"}

	linked, single, elsewhere := idAt(root, "linked"), idAt(root, "a/single"), idAt(root, "other")
	elsewhere.Dev++
	found, err := FindNames(root, []filestate.ID{linked, single, elsewhere})
	must(t, err)
	if slices.Sort(found[linked]); len(found) != 2 || !slices.Equal(found[linked], all) || !slices.Equal(found[single], []string{"a/single"}) {
		t.Errorf("FindNames gives %v", found)
	}

	nodes, err := New(root, dir, nil, false, func(filestate.ID) {})
	must(t, err)
	defer nodes.Close()
	var st unix.Stat_t
	must(t, unix.Stat(dir+"/linked", &st))
	nodes.ScanLinks()
	if got := slices.Sorted(slices.Values(nodes.KnownLinks(linked, &st, []string{"linked"}))); !slices.Equal(got, all) {
		t.Errorf("KnownLinks gives %q, want %q", got, all)
	}
}
