package gitrepo

import (
	"os"
	"strings"
	"testing"

	"guardfs/internal/gitrepo/gittest"
)

// Older gits cannot write reftables, so these are kept: git 2.56 wrote them with
// reftable.blockSize=256, and show-ref.txt is its `show-ref --head --branches`.
func TestReftable(t *testing.T) {
	gittest.Home(t)
	for _, format := range []string{"sha1", "sha256"} {
		f := open(gittest.Temp(t))
		f.Write(".git/HEAD", "ref: refs/heads/.invalid\n")
		f.Write(".git/config", "[extensions]\nrefStorage = reftable\nobjectFormat = "+format+"\n")
		f.Must(os.CopyFS(f.At(".git/reftable"), os.DirFS("testdata/reftable-"+format)))
		repo := f.Find("a")
		for line := range strings.Lines(f.Read(".git/reftable/show-ref.txt")) {
			id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
			got := parseID(repo.tableRef(name))
			if name == "HEAD" {
				got = repo.headCommit()
			}
			f.want(format+" "+name, got == parseID(id) && got != "", true)
		}
		f.want("deleted branch", repo.tableRef("refs/heads/gone") == "", true)
	}
}
