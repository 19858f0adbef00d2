package actors

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"guardfs/tests/harness"
)

const editorName = "editor"

// installActor copies the test binary to where every user can run it.
var installActor = sync.OnceValue(func() error {
	return exec.Command("install", fmt.Sprintf("/proc/%d/exe", os.Getpid()), harness.Shared("actor")).Run()
})

// actor is a long-lived process that performs ops.
type actor struct {
	w *harness.World
	// name begins with the letter of its tokens.
	name         string
	process      *harness.Process
	ops, results *os.File
	decoder      *json.Decoder
}

// startActor starts an actor, below the wrapping command if there is one.
func startActor(w *harness.World, name string, wrapper ...string) *actor {
	w.Must(installActor())
	argv := slices.Concat(wrapper, []string{harness.Shared("actor"), actorArgument})
	cmd := w.Command(argv[0], argv[1:]...)
	stdin, ops, err := os.Pipe()
	w.Must(err)
	defer stdin.Close()
	results, stdout, err := os.Pipe()
	w.Must(err)
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return &actor{w: w, name: name, process: w.Start(cmd), ops: ops, results: results, decoder: json.NewDecoder(results)}
}

// do fails only if the actor hangs or has ended. Any goroutine may call it.
func (a *actor) do(o op) (r result, err error) {
	if err = a.results.SetReadDeadline(time.Now().Add(a.w.Patience)); err == nil {
		err = json.NewEncoder(a.ops).Encode(o)
	}
	if err == nil {
		err = a.decoder.Decode(&r)
	}
	if err != nil {
		return r, fmt.Errorf("%s hung or ended in %s: %w", a.name, o, err)
	}
	return r, nil
}

// finish ends the actor, and returns what was written to its stderr.
func (a *actor) finish() string {
	defer a.results.Close()
	a.w.Must(a.ops.Close())
	return a.process.Wait().Exits(0).Stderr
}
