package gitrepo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"guardfs/internal/gitrepo/gittest"
)

func TestCommittedInEveryStore(t *testing.T) {
	gittest.Home(t)
	for name, command := range map[string]string{
		"loose":         "status",
		"offset deltas": "gc -q --aggressive",
		"id deltas":     "-c repack.useDeltaBaseOffset=false repack -adfq",
	} {
		for _, format := range []string{"sha1", "sha256"} {
			t.Run(name+" "+format, func(t *testing.T) {
				d := repository(t, "--object-format="+format)
				for i := range 60 {
					d.Write(fmt.Sprint("dir/file", i), fmt.Sprint(i))
				}
				const versions = 5
				for v := range versions {
					d.Write("dir/b", fmt.Sprint("version", v))
					d.Commit()
					d.Git("branch", fmt.Sprint("v", v))
				}
				d.Git(strings.Fields(command)...)
				bases := d.Git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(deltabase)")
				f := open(d)
				f.want("trees are deltas", slices.ContainsFunc(strings.Split(bases, "\n"), func(line string) bool {
					return strings.HasPrefix(line, "tree") && !strings.HasPrefix(line, "tree 00000000")
				}), name != "loose")
				for v := range versions {
					f.Git("symbolic-ref", "HEAD", fmt.Sprint("refs/heads/v", v))
					f.want("this version", f.holds("dir/b", fmt.Sprint("version", v)), true)
					f.want("another version", f.holds("dir/b", fmt.Sprint("version", v+1)), false)
					f.want("another path", f.holds("dir/file1", fmt.Sprint("version", v)), false)
				}
			})
		}
	}
}

func TestCommittedStates(t *testing.T) {
	gittest.Home(t)
	f := open(repository(t))
	f.Write("empty", "")
	f.Write("large", strings.Repeat("0123456789", 40_000))
	f.Commit()
	f.want("empty", f.holds("empty", ""), true)
	f.want("large", f.holds("large", f.Read("large")), true)
	f.want("below a file", f.holds("a/b", "content of a\n"), false)
	f.want("a directory", f.committed("dir"), false)
	f.Git("switch", "-q", "--detach")
	f.want("detached", f.committed("a"), true)
	f.Write("a", "staged\n")
	gittest.Settle()
	f.Git("add", "a")
	f.want("only staged", f.committed("a"), false)
	f.Git("checkout", "-q", "--orphan", "unborn")
	f.want("unborn branch", f.committed("dir/b"), false)

	shared := gittest.Temp(t)
	shared.Git("clone", "-q", "--shared", repository(t).Path, ".")
	f.want("alternates", open(shared).holds("a", "content of a\n"), true)
	f.want("no repository", open(gittest.Temp(t)).holds("a", ""), false)
}

func TestCommittedWithConversion(t *testing.T) {
	gittest.Home(t)
	for _, split := range []string{"false", "true"} {
		f := open(repository(t))
		f.Git("config", "filter.dots.clean", "tr -d .")
		f.Write(".git/info/attributes", "a filter=dots\n")
		f.Git("config", "core.splitIndex", split)
		f.Git("config", "splitIndex.maxPercentChange", "100")
		f.Git("update-index", "--force-write-index")
		f.Write("a", "content of a.\n")
		gittest.Settle()
		f.Git("add", "a")
		f.want("converted", f.committed("a"), true)

		info, err := os.Stat(f.At("a"))
		f.Must(err)
		f.Must(os.Chtimes(f.At(".git/index"), info.ModTime(), info.ModTime()))
		f.want("racy", f.committed("a"), false)

		f.Write("a", "CONTENT of a.\n")
		f.Must(os.Chtimes(f.At("a"), info.ModTime(), info.ModTime()))
		gittest.Settle()
		f.Write(".git/index", f.Read(".git/index"))
		f.want("changed, with the same size and mtime", f.committed("a"), false)

		f.Write("a", "content of a\r\n")
		f.want("CRLF, with no word from the index", f.committed("a"), true)
	}
}

func BenchmarkCommitted(b *testing.B) {
	gittest.Home(b)
	f := open(gittest.Large(b))
	file, err := os.Open(f.At(gittest.LargeFile))
	f.Must(err)
	defer file.Close()
	f.Committed(gittest.LargeFile, int(file.Fd()))
	for b.Loop() {
		if !f.Committed(gittest.LargeFile, int(file.Fd())) {
			b.Fatal("not committed")
		}
	}
}

func BenchmarkParseIndex(b *testing.B) {
	gittest.Home(b)
	data := []byte(gittest.Large(b).Read(".git/index"))
	for b.Loop() {
		if file, _ := parseIndex(data, 20); file == nil {
			b.Fatal("not parsed")
		}
	}
}
