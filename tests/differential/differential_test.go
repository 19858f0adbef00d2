package differential

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"guardfs/tests/harness"
)

var (
	seed    = flag.Uint64("seed", 0, "the first round's seed; by default each case has its own")
	ops     = flag.Int("ops", 3000, "operations for each case and user")
	without = flag.String("without", "", "kinds of operation to leave out, or outside, with commas between")
)

var roles = map[string]func(job, io.Reader, io.Writer) error{"driver": drive, "outsider": runErrands}

func TestMain(m *testing.M) {
	if len(os.Args) != 3 || roles[os.Args[1]] == nil {
		harness.Main(m)
	}
	var j job
	err := json.Unmarshal([]byte(os.Args[2]), &j)
	if err == nil {
		err = roles[os.Args[1]](j, os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// installSelf copies the test binary to where every user can run it.
var installSelf = sync.OnceValues(func() (string, error) {
	path := harness.Shared("differential")
	return path, exec.Command("install", fmt.Sprintf("/proc/%d/exe", os.Getpid()), path).Run()
})

type setup struct {
	gate  string
	plain bool
	seed  uint64
}

var warnings = regexp.MustCompile(`(?m)^guardfs: .*\n`)

func TestTheMountBehavesLikeTheDisk(t *testing.T) {
	harness.Each(t, map[string]setup{
		"run off":    {gate: "off", seed: 10_000},
		"run warn":   {gate: "warn", seed: 20_000},
		"mount off":  {gate: "off", plain: true, seed: 30_000},
		"mount warn": {gate: "warn", plain: true, seed: 40_000},
	}, func(w *harness.World, s setup) {
		self, err := installSelf()
		w.Must(err)
		w.Patience = 2*time.Minute + time.Duration(*ops)*10*time.Millisecond
		j := job{Mount: w.Workspace, Real: w.Workspace, Bare: w.Temp, Seed: *seed, Ops: *ops, Without: strings.Split(*without, ",")}
		if j.Seed == 0 {
			j.Seed = s.seed + uint64(min(w.UID, 1))*5000
		}
		prefix := []string{"guardfs", "run", "--gate", s.gate, "--"}
		if s.plain {
			j.Mount, prefix = w.Mount("--gate", s.gate), []string{"env"}
		} else if w.UID == 0 {
			j.Granted = 0o700
		}
		spec, err := json.Marshal(j)
		w.Must(err)

		driver := w.Command(prefix[0], append(prefix[1:], self, "driver", string(spec))...)
		outsider := w.Command(self, "outsider", string(spec))
		errands, toOutsider, err := os.Pipe()
		w.Must(err)
		answers, toDriver, err := os.Pipe()
		w.Must(err)
		driver.Stdin, driver.Stdout, outsider.Stdin, outsider.Stdout = answers, toOutsider, errands, toDriver
		inside, outside := w.Start(driver), w.Start(outsider)
		w.Must(errors.Join(errands.Close(), toOutsider.Close(), answers.Close(), toDriver.Close()))

		r := inside.Wait()
		if s.gate == "warn" {
			r.Stderr = warnings.ReplaceAllString(r.Stderr, "")
		}
		if r.Status != 0 || r.Stderr != "" {
			w.Errorf("status %d: %s", r.Status, r.Stderr)
		}
		outside.Wait().OK()
	})
}
