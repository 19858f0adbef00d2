package gitrepo

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/internal/gitrepo/gittest"
)

// varied returns a repository that uses most formats, and the files that are read.
func varied(t *testing.T) (d gittest.Dir, files []string) {
	gittest.Home(t)
	d = repository(t, "--template=")
	d.Write(".gitignore", "*.log\n")
	d.Commit()
	d.Git("gc", "-q")
	d.Git("update-index", "--index-version", "4")
	d.Git("config", "splitIndex.maxPercentChange", "100")
	d.Git("update-index", "--split-index")
	d.Write("a.b", "loose\n")
	d.Commit()
	d.Write(".git/objects/info/alternates", ".\n../objects\n")
	d.Write(".git/commondir", ".\n")
	d.Must(filepath.WalkDir(d.At(".git"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, "/logs/") {
			files = append(files, relative(d.Path, path))
		}
		return err
	}))
	return d, append(files, ".gitignore")
}

// askAfresh fails on a wrong yes. A panic or a hang fails the test too.
func askAfresh(d gittest.Dir) {
	f := fixture{d, New(d.Root(), d.Path)}
	defer f.Close()
	f.tracked("dir/sub/c")
	f.ignored("dir/x.log")
	f.want("other content", f.committedAs("dir/sub/c", "a"), false)
}

func TestDamagedFiles(t *testing.T) {
	d, files := varied(t)
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range files {
		original := d.Read(name)
		d.Must(os.Chmod(d.At(name), 0o644))
		for range 25 {
			data := []byte(original)
			for range 1 + random.IntN(3) {
				data[random.IntN(len(data))] = []byte{0, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(5)]
			}
			if random.IntN(4) == 0 {
				data = data[:random.IntN(len(data))]
			}
			d.Write(name, string(data))
			askAfresh(d)
		}
		d.Write(name, original)
	}
}

func TestFilesThatAreNotFiles(t *testing.T) {
	d, files := varied(t)
	for _, name := range append(files, ".git/objects/pack", ".git") {
		path := d.At(name)
		d.Must(os.Rename(path, d.At("saved")))
		for _, plant := range []func() error{
			func() error { return unix.Mkfifo(path, 0o644) },
			func() error { return os.Symlink("/dev/zero", path) },
			func() error { return os.Symlink(path, path) },
			func() error { return os.Mkdir(path, 0o755) },
			func() error { d.Write(name, ""); return os.Truncate(path, 1<<36) },
		} {
			d.Must(plant())
			askAfresh(d)
			d.Must(os.Remove(path))
		}
		d.Must(os.Rename(d.At("saved"), path))
	}
}

func TestCycles(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write(".git/config", "[include]\npath = config\npath = config\n")
	f.Write(".git/refs/heads/main", "ref: refs/heads/main\n")
	f.want("ignored", f.ignored("x"), false)
	f.want("committed", f.committed("a"), false)
}

func TestObjectUnderAnotherName(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write("a", "later\n")
	f.Commit()
	loose := func(revision string) string {
		id := f.Git("rev-parse", revision)
		return f.At(".git/objects/" + id[:2] + "/" + id[2:])
	}
	f.Must(os.Rename(loose("HEAD~^{tree}"), loose("HEAD^{tree}")))
	f.want("committed", f.holds("a", "content of a\n"), false)
}

func FuzzParsers(f *testing.F) {
	gittest.Home(f)
	d := repository(f)
	f.Add([]byte(d.Read(".git/index")))
	d.Git("update-index", "--index-version", "4")
	d.Git("config", "splitIndex.maxPercentChange", "100")
	d.Git("update-index", "--split-index")
	f.Add([]byte(d.Read(".git/index")))
	f.Add([]byte(d.Read(".git/config")))
	f.Add([]byte("\x04\x05\x90\x04\x01!"))
	tables, _ := filepath.Glob("testdata/*/*.ref")
	for _, table := range tables {
		f.Add([]byte(gittest.Dir{T: f}.Read(table)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, indexCost := parseIndex(data, 20)
		index{own: file, shared: file}.find("dir/b")
		_, tableCost := parseReftable(data)
		if max(indexCost, tableCost) > 100*len(data)+mib {
			t.Errorf("%d bytes grew to %d", len(data), max(indexCost, tableCost))
		}
		parseConfig(data)
		applyDelta(&inflater{left: mib}, "base", string(data))
		findOffset(strings.NewReader(string(data)), objectID(strings.Repeat("x", 20)))
	})
}
