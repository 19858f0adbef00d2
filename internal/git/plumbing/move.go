package plumbing

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"guardfs/internal/api"
)

// lockPatience is how long another git may keep a ref or the index locked.
const lockPatience = 10 * time.Second

// ErrMoved means that a ref or the index is not what a Move starts from.
var ErrMoved = errors.New("has moved on")

var errLocked = errors.New("another git holds index.lock. Retry when it has ended, or remove that file if none is running")

// RefMove takes a ref from one object to another. "" is for a ref that is not there.
type RefMove struct {
	Name api.Path `json:"name"`
	From ID       `json:"from,omitempty"`
	To   ID       `json:"to,omitempty"`
}

// Move changes a repository's refs and its index together. It leaves the work tree alone.
type Move struct {
	Refs []RefMove `json:"refs,omitempty"`
	// Index has the trees between which it moves, or twice the same. HEAD must then name Branch.
	Index  [2]ID    `json:"index"`
	Branch api.Path `json:"branch,omitempty"`
}

// IsEmpty reports whether it changes nothing.
func (m Move) IsEmpty() bool {
	return m.Index[0] == m.Index[1] && !slices.ContainsFunc(m.Refs, func(r RefMove) bool { return r.From != r.To })
}

// Reverse returns what takes it back.
func (m Move) Reverse() Move {
	back := Move{Index: [2]ID{m.Index[1], m.Index[0]}, Branch: m.Branch}
	for _, r := range m.Refs {
		back.Refs = append(back.Refs, RefMove{r.Name, r.To, r.From})
	}
	return back
}

func (m Move) String() string {
	var parts []string
	for _, r := range m.Refs {
		if r.From != r.To {
			parts = append(parts, fmt.Sprintf("%s from %s to %s", r.Name, cmp.Or(r.From.Short(), "nothing"), cmp.Or(r.To.Short(), "nothing")))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "what is staged")
}

// Locked is a Move whose refs are locked. If this process ends, git lets them go.
type Locked struct {
	git   Git
	move  Move
	cmd   *exec.Cmd
	input io.WriteCloser
	said  bytes.Buffer
	// pending is set if a ref is yet to move.
	pending bool
}

// Lock checks that a move can be made, and keeps that so. A ref that is already where it is to go is left there.
func (g Git) Lock(m Move, why string) (_ *Locked, err error) {
	g = g.Set("core.fsync=reference,index") // the draft is dropped next
	script := "start\n"
	for _, r := range m.Refs {
		now, err := g.Resolve(string(r.Name))
		switch name := string(r.Name); {
		case err != nil:
			return nil, err
		case now != r.From && now != r.To:
			return nil, fmt.Errorf("%s %w", r.Name, ErrMoved)
		case now == r.To:
			script += fmt.Sprintf("option no-deref\nverify %s %s\n", name, now)
		case r.To == "":
			script += fmt.Sprintf("option no-deref\ndelete %s %s\n", name, now)
		default:
			script += fmt.Sprintf("option no-deref\nupdate %s %s %s\n", name, r.To, cmp.Or(now, `""`))
		}
	}
	l := &Locked{git: g, move: m, pending: strings.Contains(script, "\nupdate ") || strings.Contains(script, "\ndelete ")}
	l.cmd = g.Set(fmt.Sprint("core.filesRefLockTimeout=", lockPatience.Milliseconds())).command("update-ref", "--stdin", "-m", why)
	l.cmd.Stderr = &l.said
	output, err := l.cmd.StdoutPipe()
	if err == nil {
		l.input, err = l.cmd.StdinPipe()
	}
	if err == nil {
		err = l.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Release()
		}
	}()
	_, _ = io.WriteString(l.input, script+"prepare\n") // if git has ended, it says why
	for lines := bufio.NewScanner(output); lines.Text() != "prepare: ok"; {
		if !lines.Scan() {
			if err = l.end(); strings.Contains(l.said.String(), "but expected") {
				err = fmt.Errorf("%s %w", m.Refs[0].Name, ErrMoved)
			}
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	if m.Index[0] == m.Index[1] {
		return l, nil
	} else if branch, err := g.Branch(); err != nil || branch != string(m.Branch) {
		return nil, cmp.Or(err, fmt.Errorf("HEAD %w", ErrMoved))
	}
	return l, l.moveIndex("--dry-run")
}

// Make locks a move and makes it.
func (g Git) Make(m Move, why string) error {
	if m.IsEmpty() {
		return nil
	}
	locked, err := g.Lock(m, why)
	if err != nil {
		return err
	}
	defer locked.Release()
	return locked.Commit()
}

// moveIndex changes only the entries that differ between the two trees.
func (l *Locked) moveIndex(flags ...string) error {
	if l.move.Index[0] == l.move.Index[1] {
		return nil
	}
	// Git would filter a file that is as new as the index, by the attributes that have just landed.
	g := l.git.With("LC_ALL=C")
	filters, _, err := g.Query("config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`)
	if err != nil {
		return err
	}
	for _, key := range Fields(filters) {
		g = g.Set(key+"=", key[:strings.LastIndexByte(key, '.')]+".required=false")
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		_, err := g.Ask(slices.Concat([]string{"read-tree", "-m", "-i"}, flags, api.Convert[string](l.move.Index[:]))...)
		switch {
		case err == nil:
			return nil
		case strings.Contains(err.Error(), "would be overwritten"):
			return l.replaceIntended(g, len(flags) > 0)
		case !strings.Contains(err.Error(), "index.lock"):
			return err
		case time.Since(start) > lockPatience:
			return errLocked
		}
	}
}

// IsMade reports whether the refs and the index are where the move would take them.
func (l *Locked) IsMade() bool {
	if l.pending || l.move.Index[0] == l.move.Index[1] {
		return !l.pending
	}
	_, has, err := l.indexHas(l.move.Index[1])
	return err == nil && has
}

// indexHas returns the entries that the move changes, and whether the index is as a tree at all their paths.
func (l *Locked) indexHas(tree ID) (changed []Entry, has bool, _ error) {
	changed, err := l.git.Changed("diff-tree", string(l.move.Index[0]), string(l.move.Index[1]))
	staged, failed := l.git.Changed("diff-index", "--cached", "--ita-invisible-in-index", string(tree))
	differs := map[api.Path]bool{}
	for _, e := range staged {
		differs[e.Path] = true
	}
	return changed, !slices.ContainsFunc(changed, func(e Entry) bool { return differs[e.Path] }), errors.Join(err, failed)
}

// replaceIntended moves an index in which only the marks of git add -N are in the way.
func (l *Locked) replaceIntended(g Git, dryRun bool) error {
	changed, has, err := l.indexHas(l.move.Index[0])
	if err == nil && !has {
		err = fmt.Errorf("git's index %w", ErrMoved)
	}
	if err != nil || dryRun {
		return err
	}
	return g.stage(l.move.Index[0], changed)
}

// Commit makes the move.
func (l *Locked) Commit() error {
	if err := l.moveIndex(); err != nil {
		return err
	}
	_, _ = io.WriteString(l.input, "commit\n") // if git has ended, it says why
	return l.end()
}

// Release gives the move up, unless it has been made.
func (l *Locked) Release() { _ = l.end() }

func (l *Locked) end() error {
	if l.cmd.ProcessState != nil {
		return nil
	}
	l.input.Close()
	return failure(l.cmd.Wait(), "update-ref", &l.said)
}
