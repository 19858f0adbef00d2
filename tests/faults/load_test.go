package faults

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"guardfs/tests/harness"
)

//go:embed testdata/load.py
var load string

// These mirror testdata/load.py.
const contestedNames, bulkRecords = 8, 5000

var routes = []string{"append", "bulk", "create", "rename", "held", "mapped"}

func record(step int) string { return fmt.Sprintf("%015d\n", step) }

// awaitLoad returns once each writer has had a write acknowledged.
func awaitLoad(writers *harness.Process) {
	for _, route := range routes {
		writers.Await(route + " 0\n")
	}
}

// holdsAcknowledged checks the real directory against all that the load
// printed, and returns the number of writes.
func holdsAcknowledged(w *harness.World, dir, output string) (writes int) {
	w.Helper()
	last := map[string]int{}
	for line := range strings.Lines(output) {
		var route string
		var step int
		_, err := fmt.Sscan(line, &route, &step)
		w.Must(err)
		last[route] = step
	}
	for _, route := range routes {
		writes += last[route] + 1
	}
	// One more step may have been made, wholly or in part, and not acknowledged.
	for route, repeats := range map[string]int{"append": 1, "bulk": bulkRecords, "held": 1, "mapped": 1} {
		content := w.Read(dir + "/" + route)
		for step := range last[route] + 1 {
			var found bool
			if content, found = strings.CutPrefix(content, strings.Repeat(record(step), repeats)); !found {
				w.Fatalf("%s/%s lost write %d of %d: it has %.32q", dir, route, step, last[route], content)
			}
		}
		if len(content) > repeats*len(record(0)) {
			w.Fatalf("%s/%s has %d bytes that nobody wrote", dir, route, len(content))
		}
	}
	for step := range last["create"] + 1 {
		w.Holds(fmt.Sprintf("%s/create%d/f", dir, step), record(step))
	}
	if got, step := w.Read(dir+"/rename"), last["rename"]; got != record(step) && got != record(step+1) {
		w.Fatalf("%s/rename holds %q after write %d", dir, got, step)
	}
	return writes
}

// contest keeps changing the load's contested files behind the mount, so that
// the daemon always has notifications to send. It goes on until stop is called.
func contest(w *harness.World, backing *os.Root, dir string, seed uint64) (stop func()) {
	random := rand.New(rand.NewPCG(seed, 0))
	content := make([]byte, 512<<10)
	change := func() error {
		path, size := fmt.Sprintf("%s/contested/%d", dir, random.IntN(contestedNames)), random.IntN(len(content))
		switch temporary := dir + "/outside"; random.IntN(3) {
		case 0:
			return backing.Remove(path)
		case 1:
			return errors.Join(backing.WriteFile(temporary, content[:size], 0o644), backing.Chown(temporary, w.UID, w.GID), backing.Rename(temporary, path))
		}
		f, err := backing.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(f.Truncate(int64(size)), f.Close())
	}
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			if err := change(); err != nil && !errors.Is(err, fs.ErrNotExist) {
				w.Errorf("changing a file outside: %v", err)
				return
			}
			select {
			case <-quit:
				return
			case <-time.After(500 * time.Microsecond):
			}
		}
	})
	return func() {
		close(quit)
		running.Wait()
	}
}
