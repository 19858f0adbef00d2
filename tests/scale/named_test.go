package scale

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
	"guardfs/tests/harness"
)

// The limits that docs/gate.md states.
const idleSessions, idleScopes = 256, 2048

const savedSessions = `"${XDG_STATE_HOME:-$HOME/.local/state}"/guardfs/sessions`

// asSelf runs a test as this process's user, the only one whose socket it can use.
func asSelf(t *testing.T, test func(w *harness.World)) {
	t.Helper()
	name := "user"
	if os.Geteuid() == 0 {
		name = "root"
	}
	harness.RunAs(t, name, test)
}

// on returns a client of the file service that acts for a session and a scope.
func on(files client.Files, session, scope string) client.Files {
	files.Session, files.Scope = session, scope
	return files
}

func connect(w *harness.World) client.Files {
	files := client.Client{Socket: w.Status().Socket}.Files()
	w.Cleanup(files.Close)
	return files
}

func readsF(w *harness.World, files client.Files) {
	w.Helper()
	_, err := files.ReadText(w.Context(), "f")
	w.Must(err)
}

// writes expects a write to be refused with that code, or with "" to succeed.
func writes(w *harness.World, files client.Files, path api.Path, want gate.Code) {
	w.Helper()
	_, err := files.Write(w.Context(), path, []byte("mine\n"), client.WriteOptions{})
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code != want || !ok && (err != nil || want != "") {
		w.Errorf("%s %s writes %s: got %v, want %q", files.Session, files.Scope, path, err, want)
	}
}

func listed(w *harness.World, session string) bool {
	w.Helper()
	return slices.ContainsFunc(w.Status().Sessions, func(s api.Session) bool { return s.Name == session })
}

// crowd uses enough new sessions to evict every idle one. Each reads f.
func crowd(w *harness.World, files client.Files, prefix string) {
	w.Helper()
	for i := range idleSessions + 1 {
		readsF(w, on(files, fmt.Sprint(prefix, i), ""))
	}
}

func TestManyNamedSessions(t *testing.T) {
	t.Parallel()
	routes := map[string]func(w *harness.World, files client.Files){
		"run": func(w *harness.World, _ client.Files) {
			for i := range size(w, 400, 10_000) {
				w.Guardfs("run", "--session", fmt.Sprint("s", i), "--", "cat", "f").Prints("old\n")
			}
		},
		"socket": func(w *harness.World, files client.Files) {
			for i := range size(w, 1_000, 10_000) {
				readsF(w, on(files, fmt.Sprint("s", i), ""))
			}
		},
	}
	for name, load := range routes {
		t.Run(name, func(t *testing.T) {
			asSelf(t, func(w *harness.World) {
				w.Write("f", "old\n")
				d := measure(w)
				files := connect(w)
				d.bounded("named sessions", 2*spareDescriptors, func() { load(w, files) })
				// The latest were in use when the last was evicted.
				if got := len(w.Status().Sessions); got > idleSessions+4 {
					w.Errorf("%d sessions are in memory, want about %d", got, idleSessions)
				}
				d.idlesAgain()
				writes(w, on(files, "new", ""), "f", gate.NotObserved)
				writes(w, on(files, "s0", ""), "f", "")
				writes(w, on(files, "s1", ""), "f", gate.StaleVersion)
			})
		})
	}
}

func TestManyScopes(t *testing.T) {
	const scopesEach = 1000
	asSelf(t, func(w *harness.World) {
		w.Write("f", "old\n")
		d := measure(w)
		files := connect(w)
		for i := range size(w, 8, 100) * scopesEach {
			readsF(w, on(files, fmt.Sprint("s", i/scopesEach), fmt.Sprint(i%scopesEach)))
		}
		if got, want := len(w.Status().Sessions), idleScopes/scopesEach+1; got > want {
			w.Errorf("%d sessions of %d scopes are in memory, want at most %d", got, scopesEach, want)
		}
		d.idlesAgain()
		writes(w, on(files, "s0", ""), "f", gate.NotObserved)
		writes(w, on(files, "s0", "7"), "f", "")
		writes(w, on(files, "s0", "8"), "f", gate.StaleVersion)
	})
}

func TestAnEvictedSessionIsHeldToWhatItKnew(t *testing.T) {
	asSelf(t, func(w *harness.World) {
		for _, name := range []string{"f", "current", "changed", "deleted", "refused", "theirs", "untouched"} {
			w.Write(name, "old\n")
		}
		w.Write("unhashed", strings.Repeat("x", 17<<20))
		harness.Think()
		as := func(script string) harness.Result {
			return w.Guardfs("run", "--session", "a", "--", "bash", "-ec", script)
		}
		as("cat current changed deleted; head -c1 unhashed").OK()
		as("echo mine > refused").Refused(gate.NotObserved, "refused")
		w.Guardfs("run", "--session", "reader", "--mode", "read-only", "--", "cat", "f").OK()
		w.Sh("echo new | tee changed theirs; rm deleted unhashed").OK()

		files := connect(w)
		for _, prefix := range []string{"first", "second"} {
			if crowd(w, files, prefix); listed(w, "a") || listed(w, "reader") {
				w.Fatal("the idle sessions were not evicted")
			}
			as("echo mine > changed").Refused(gate.StaleVersion, "changed")
			as("rm theirs").Refused(gate.NotObserved, "theirs")
			as("rm refused").Refused(gate.NotObserved, "refused")
			writes(w, on(files, "reader", ""), "f", gate.SandboxDenied)
		}
		as("echo mine > deleted").Refused(gate.StaleVersion, "deleted")
		as("echo mine > unhashed").Refused(gate.StaleVersion, "unhashed")
		as("echo mine > current; rm untouched").OK()
		w.Holds("current", "mine\n")
	})
}

func TestASessionInUseIsNotEvicted(t *testing.T) {
	asSelf(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Write("g", "old\n")
		// A process's own read is no part of what is saved.
		live := w.Python("--session", "live")
		live.Eval(`open("g").read(); log = open("log", "a")`).OK()
		if crowd(w, connect(w), "s"); !listed(w, "live") {
			w.Error("a session with a live run was evicted")
		}
		live.Eval(`open("g", "w").write("mine\n"); log.write("line\n"); log.close()`).OK()
		w.Holds("g", "mine\n")
		w.Holds("log", "line\n")
	})
}

// Each session is evicted between its turns, while others are resumed.
func TestEvictionRacesWithUse(t *testing.T) {
	const workers, each = 4, idleSessions / 2
	asSelf(t, func(w *harness.World) {
		w.Guardfs("run", "--", "true").OK()
		files := connect(w)
		var all sync.WaitGroup
		for worker := range 2 * workers {
			all.Go(func() {
				for turn := range 3 * each {
					// Two workers share each session. Only the first turn creates the file.
					session := fmt.Sprint("s", worker/2, "-", turn%each)
					writes(w, on(files, session, ""), api.Path(fmt.Sprint(session, "-", worker)), "")
				}
			})
		}
		all.Wait()
	})
}

func TestAnEvictedSessionWhoseFileIsLostMustReadAgain(t *testing.T) {
	asSelf(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Write("refused", "old\n")
		w.Guardfs("run", "--session", "a", "--", "bash", "-c", "cat f; echo mine > refused").Refused(gate.NotObserved, "refused")
		crowd(w, connect(w), "s")
		w.Sh("rm " + savedSessions + "/*.json").OK()
		a := w.Session("--session", "a")
		a.Sh("rm refused").Refused(gate.NotObserved, "refused")
		a.Sh("echo mine > f").Refused(gate.NotObserved, "f")
		a.Sh("cat refused; rm refused").OK()
	})
}

func TestASessionThatCannotBeSavedStays(t *testing.T) {
	asSelf(t, func(w *harness.World) {
		w.Write("f", "old\n")
		w.Guardfs("run", "--", "true").OK()
		w.Sh("rmdir " + savedSessions).OK()
		files := connect(w)
		readsF(w, on(files, "a", ""))
		crowd(w, files, "s")
		writes(w, on(files, "a", ""), "f", "")
	})
}
