package hooks

import (
	"testing"

	"guardfs/tests/harness"
)

const begins, resumes = `hook("start", conversation="c"); `, `hook("start", conversation="c", resumed=True); `

func TestAResumedConversationKeepsWhatItSaw(t *testing.T) {
	harness.Each(t, map[string]func(agent){
		"after its end": func(a agent) { a.End().OK() },
		"after a kill": func(a agent) {
			a.Send("os.kill(os.getpid(), 9)")
			a.Wait()
		},
		"in a new daemon": func(a agent) {
			a.End().OK()
			a.w.Guardfs("unmount").OK()
		},
	}, func(w *harness.World, end func(agent)) {
		for _, name := range []string{"same", "later", "subs"} {
			w.Write(name, name+"\nand more\n")
		}
		a := start(w)
		a.passes(begins + `read("f"); read("same"); read("subs", observer="sub"); sh("echo 1 > made; echo 2 > theirs")`)
		end(a)
		addTheirs(w)
		w.Write("theirs", "2\n3\n")

		a = start(w)
		a.is(resumes+`print(hook("prompt")["notice"])`, "f was changed outside guardfs")
		a.passes(`write("same", "mine\n"); write("made", "mine\n"); read("later", 1, 1); write("later", "mine\n")`)
		a.is(`write("subs", "mine\n")`, "FS_NOT_OBSERVED")
		a.is(`sh("head -3 f"); write("f", original)`, "FS_STALE_VERSION")
		a.is(`sh("head -1 theirs"); write("theirs", "2\n")`, "FS_STALE_VERSION")
		w.Holds("f", original+theirs)

		start(w).is(`hook("start", conversation="another"); write("same", "other\n")`, "FS_NOT_OBSERVED")
	})
}

func TestWithoutWhatItSawAWindowIsNotEnough(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("g", "one\n")
		// What the first run saves does not make up for what was lost.
		for range 2 {
			a := start(w)
			w.Untouched("f", func() {
				a.is(resumes+`read("g"); sh("head -3 f"); read("f", 1, 5); write("f", "mine\n")`, "FS_NOT_OBSERVED")
			})
			a.End().OK()
		}
		start(w).passes(resumes + `write("g", "mine\n"); read("f"); write("f", "mine\n")`)
		w.Holds("f", "mine\n")
	})
}
