package hooks

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

func TestAdviceWorksFromWhereTheNextCallStarts(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("in/q", "one\n")
		a := start(w)
		const write = `sh("(cd in && echo mine > q)")`
		advice := regexp.MustCompile(`Read it first \((.*?)\)`).FindAllStringSubmatch(a.shows(write), -1)
		if len(advice) != 2 || advice[0][1] != advice[1][1] {
			w.Fatalf("want the same advice on stderr and in the notice: %q", advice)
		}
		a.passes("sh(" + strconv.Quote(advice[0][1]) + "); " + write)
		w.Holds("in/q", "mine\n")
	})
}

func TestARefusalAfterAReadInVainNamesObserve(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		if shown := a.shows(`sh("wc f"); write("f", "mine\n"); write("f", "mine\n")`); strings.Contains(shown, "guardfs observe") {
			w.Fatalf("no read has been tried: %s", shown)
		}
		a.is(`sh("cat f | base64"); write("f", "mine\n")`, "FS_NOT_OBSERVED", "guardfs observe")
	})
}

func TestStderrAgreesWithTheNotice(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		addTheirs(w)
		a.is(`sh("echo mine > f")`, "Read it again unless you are shown the change", "you need not read the file again")
	})
}

func TestAPartialReadLeavesTheTimeOfTheFirst(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f")`)
		time.Sleep(1100 * time.Millisecond)
		w.Sh("sed -i '2s/of/in/; 29s/of/in/' f").OK()
		if shown := a.shows(`read("f", 1, 5); write("f", original)`); !regexp.MustCompile(`\ds after you read it`).MatchString(shown) {
			w.Fatalf("want a time in seconds: %s", shown)
		}
	})
}

func TestAJobThatOutlivesItsCommandStaysItsCalls(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		a := start(w)
		a.passes(`read("f"); sh("(until [ -e $TMPDIR/go ]; do sleep .01; done; cat f; echo old > f; touch $TMPDIR/done) > /dev/null 2>&1 &")`)
		addTheirs(w)
		w.Untouched("f", func() {
			w.Write(w.Temp+"/go", "")
			w.Eventually("the job to end", func() bool { return w.Exists(w.Temp + "/done") })
		})
		a.is(`sh("true")`, "guardfs: FS_STALE_VERSION: f")
	})
}
