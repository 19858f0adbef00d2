package gate

import (
	"fmt"
	"testing"
)

func actor(s *Session, role Role) Actor {
	return Actor{Reader: &Reader{Session: s}, Role: role, Now: 1}
}

func file(path string) File { return File{Paths: []string{path}, Version: &Version{}} }

func TestAnUnfinishedFileHasNoVersionForOthers(t *testing.T) {
	writer, other := actor(&Session{}, 0), actor(&Session{}, Viewer)
	f := file("f")
	other.Read(f)
	f.Writer = writer.Session
	if scope := other.Read(f); scope != Nobody || other.Observe(f) {
		t.Error("another session observed a half-written file")
	}
	if got := other.MayWrite(f); got.Code != StaleVersion || got.Reason != Unfinished {
		t.Errorf("a write over a half-written file got %+v", got)
	}
	if writer.Read(f); !writer.MayWrite(f).Allowed() {
		t.Error("the writer's own session cannot observe it")
	}
}

func TestACreateIsRefusedOnceWithTheKernelsRetry(t *testing.T) {
	a := actor(&Session{}, Viewer)
	a.Thread = 7
	a.Read(file("f"))
	for attempt := range 2 {
		if a.MayCreate("f").Code != StaleVersion {
			t.Fatalf("attempt %d was not refused", attempt)
		}
		a.RefusedCreate("f")
	}
	if !a.MayCreate("f").Allowed() {
		t.Error("the third attempt was refused")
	}
}

func TestWithoutAHashAnyNewVersionIsStale(t *testing.T) {
	a := actor(&Session{}, 0)
	a.Read(file("f"))
	if got := a.MayWrite(file("f")).Code; got != StaleVersion {
		t.Errorf("got %q", got)
	}
}

func TestRecordsAreReleased(t *testing.T) {
	s := &Session{}
	a := actor(s, 0)
	for i := range 3 * recentRemovals {
		temp := file(fmt.Sprintf("dir/temp%d", i))
		a.Created(temp.Paths[0], temp.Version)
		a.Removed(temp.Paths[0], temp.Version)
	}
	if kept := len(s.root.find("dir").children); kept > recentRemovals {
		t.Errorf("%d removals are kept", kept)
	}
	a.Read(file("deep/down/f"))
	if a.Forget(1); len(s.root.children) != 0 {
		t.Errorf("records outlive their process: %v", s.root.children)
	}
}

func BenchmarkVerdict(b *testing.B) {
	for _, sessions := range []int{1, 1000} {
		b.Run(fmt.Sprint(sessions, " sessions"), func(b *testing.B) {
			files := make([]File, 100)
			for i := range files {
				files[i] = file(fmt.Sprintf("src/internal/package%d/file%d.go", i%10, i))
			}
			actors := make([]Actor, sessions)
			for i := range actors {
				actors[i] = actor(&Session{}, Viewer)
				for _, f := range files {
					actors[i].Read(f)
				}
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if !actors[i/len(files)%sessions].MayWrite(files[i%len(files)]).Allowed() {
					b.Fatal("refused")
				}
			}
		})
	}
}
