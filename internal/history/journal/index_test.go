package journal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/internal/disk/filestate"
)

// longJournal has two writers in turn. It returns the records that stand.
func longJournal(t *testing.T, dir string) (standing []*Record) {
	writers, random := []*Store{open(t, dir), open(t, dir)}, rand.New(rand.NewPCG(1, 2))
	name := func() string { return fmt.Sprintf("d%d/f%d", random.IntN(500), random.IntN(20)) }
	var doomed []*Record
	for i := range 6000 {
		data := []byte(fmt.Sprint("content ", random.IntN(3000)))
		r := &Record{Op: Remove, Session: fmt.Sprintf("s%d@%d", i/100%7, i/100), Path: name(), Before: State{Kept: Whole}}
		r.Before.Mode, r.Before.Ino, r.Before.Size, r.Before.Sum = unix.S_IFREG, random.Uint64N(2000), int64(len(data)), filestate.SumOf(data)
		if i%5 == 0 {
			r.Op, r.To = Rename, name()
		}
		must(0, writers[random.IntN(2)].append(r, data))
		if i%11 == 0 {
			doomed = append(doomed, r)
		} else {
			standing = append(standing, r)
		}
	}
	for _, r := range doomed {
		writers[0].Abort(r)
	}
	return standing
}

func ids(records []*Record, wanted func(*Record) bool) (all []ID) {
	for _, r := range records {
		if wanted(r) {
			all = append(all, r.ID)
		}
	}
	return all
}

func below(dir string) func(*Record) bool {
	return func(r *Record) bool {
		return containment.Within(dir, r.Path) || r.Moves() && containment.Within(dir, r.To)
	}
}

// checkLookups asks each question of a Reader that has read nothing yet.
func checkLookups(t *testing.T, s *Store, standing []*Record) {
	t.Helper()
	ask := func(what string, question func(*Reader) bool) {
		t.Helper()
		b := must(s.Read())
		defer b.Close()
		if !question(b) || b.damage != nil {
			t.Fatalf("a wrong answer for %s; damage: %v", what, b.damage)
		}
	}
	for i := 0; i < len(standing); i += 499 {
		r := standing[i]
		stem, _, _ := strings.Cut(r.Session, "@")
		for k, wanted := range map[Key]func(*Record) bool{
			SessionKey(r.Session):         func(o *Record) bool { return o.Session == r.Session },
			StemKey(stem):                 func(o *Record) bool { return o.HasStem(stem) },
			PathKey(r.Path):               below(r.Path),
			PathKey(filepath.Dir(r.Path)): below(filepath.Dir(r.Path)),
		} {
			want := ids(standing, wanted)
			ask("a search", func(b *Reader) bool { return slices.Equal(ids(b.Matching(k, 0, wanted), wanted), want) })
			ask("the latest", func(b *Reader) bool { return b.Latest(k, wanted).ID == want[len(want)-1] })
		}
		later := func(o *Record) bool { return o.ID > r.ID && o.Before.Ino == r.Before.Ino }
		ask("an inode", func(b *Reader) bool {
			return slices.Equal(ids(slices.Collect(b.Later(r.Before.Ino, r.ID)), (*Record).Changes), ids(standing, later))
		})
		ask("content", func(b *Reader) bool { _, ok := b.Inlined(r.Before.State); return ok })
	}
}

func TestLookupsAreRightWhateverTheIndexHolds(t *testing.T) {
	dir := t.TempDir()
	standing, s := longJournal(t, dir), open(t, dir)
	checkLookups(t, s, standing)
	indexes := must(filepath.Glob(dir + "/index/*"))
	if len(indexes) != 2 {
		t.Fatalf("the indexes are %q", indexes)
	}
	first, second := must(os.ReadFile(indexes[0])), must(os.ReadFile(indexes[1]))
	blanked := slices.Clone(first)
	clear(blanked[entrySize+24:][:filterSize])
	for _, spoilt := range [][]byte{first[:len(first)/2], second, blanked, first[entrySize:]} {
		must(0, os.WriteFile(indexes[0], spoilt, 0o600))
		checkLookups(t, s, standing)
	}
}

func TestASmallQuestionReadsLittleOfALongJournal(t *testing.T) {
	dir := t.TempDir()
	longJournal(t, dir)
	s := open(t, dir)
	remove(t, s, "f", "precious")
	b := must(s.Read())
	defer b.Close()
	latest := b.Latest(Anything, (*Record).Changes)
	found := b.Matching(SessionKey(latest.Session), 0, func(r *Record) bool { return r.Session == latest.Session })
	read := slices.DeleteFunc(slices.Clone(b.parts), func(p *part) bool { return p.records == nil })
	if len(found) != 1 || len(b.parts) < 20 || len(read) > 2 {
		t.Fatalf("%d records from %d of %d parts", len(found), len(read), len(b.parts))
	}
}

func TestDamageToAnIndexedPartIsReportedAndPruningDropsItsIndex(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	for i := range 2 * filterKeys {
		must(0, s.Append(&Record{Op: Create, Session: "s", Path: fmt.Sprint(i)}))
	}
	must(s.Read()).Close()
	must(s.segment.WriteAt([]byte("junk"), headerSize))
	b := must(s.Read())
	defer b.Close()
	if b.Matching(PathKey("0"), 0, (*Record).Changes); b.damage == nil {
		t.Error("no damage was reported")
	}
	before := must(s.list(indexDir))
	must(0, s.prune(&Limits{Bytes: 1 << 30}))
	if after := must(s.list(indexDir)); len(before) != 1 || len(after) != 0 {
		t.Errorf("the indexes were %q, and are %q", before, after)
	}
}
