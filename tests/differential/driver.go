package differential

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	roundLength = 1000
	// compareEvery is how many operations pass between comparisons of the trees.
	compareEvery = 250
	shrinkTime   = 8 * time.Second
	// patience is how long the mount may take to follow a change outside.
	patience, shrinkPatience = 10 * time.Second, 400 * time.Millisecond
	mostFailures             = 5
	shownOps                 = 40
)

// job is what the test tells both of its child processes.
type job struct {
	Mount, Real, Bare string
	Seed              uint64
	Ops               int
	Without           []string
	// Granted is the permission bits that every mode has.
	Granted uint32
}

type driver struct {
	job
	outsider
	rounds int
}

// drive plays the rounds, and describes those that fail.
func drive(j job, in io.Reader, out io.Writer) error {
	d := &driver{job: j, outsider: outsider{json.NewEncoder(out), json.NewDecoder(in)}}
	var failures []error
	for seed, left := j.Seed, j.Ops; left > 0 && len(failures) < mostFailures; seed, left = seed+1, left-roundLength {
		r, err := d.newRound(patience)
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		err = r.play(seed, min(left, roundLength))
		r.close()
		if err != nil {
			failures = append(failures, fmt.Errorf("seed %d, operation %d: %w\n%s", seed, len(r.done), err, d.shrink(r, err)))
		}
	}
	return errors.Join(failures...)
}

func (r *round) play(seed uint64, length int) error {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), bare: r.bare, granted: r.Granted, outside: !slices.Contains(r.Without, "outside")}
	setID := seed%3 == 0
	if !setID {
		g.withheld = unix.S_ISUID | unix.S_ISGID
	}
	for _, k := range slices.Sorted(maps.Keys(calls)) {
		if !slices.Contains(r.Without, string(k)) && (k != "poke" || !setID) {
			g.kinds = append(g.kinds, slices.Repeat([]kind{k}, calls[k].weight)...)
		}
	}
	for i := 1; i <= length; i++ {
		err := r.step(g.next())
		if err == nil && (i%compareEvery == 0 || i == length) {
			err = r.compare()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *round) replay(ops []op) error {
	defer r.close()
	for _, o := range ops {
		if err := r.step(o); err != nil {
			return err
		}
	}
	return r.compare()
}

// shrink drops operations for as long as the round fails in the same way, and
// describes what is left.
func (d *driver) shrink(failed *round, failure error) string {
	way, _, _ := strings.Cut(failure.Error(), "\n")
	deadline := time.Now().Add(shrinkTime)
	for size := len(failed.done) / 2; size > 0; size = size * 2 / 3 {
		for end := len(failed.done); end > 0 && time.Now().Before(deadline); end = min(end-size, len(failed.done)) {
			r, err := d.newRound(shrinkPatience)
			if err != nil {
				return errors.Join(failure, err).Error()
			}
			err = r.replay(slices.Concat(failed.done[:max(end-size, 0)], failed.done[end:]))
			if err != nil && strings.HasPrefix(err.Error(), way) {
				failed, failure = r, err
			}
		}
	}
	text := fmt.Sprintf("cut down to %d operations, which end:\n", len(failed.done))
	for i := max(0, len(failed.done)-shownOps); i < len(failed.done); i++ {
		text += fmt.Sprintf("\t%s = %s\n", failed.done[i], failed.answers[i])
	}
	return text + failure.Error()
}
