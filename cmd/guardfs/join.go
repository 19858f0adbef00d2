package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control"
	"guardfs/internal/control/client"
	"guardfs/internal/daemon"
	"guardfs/internal/git/signer"
	"guardfs/internal/notice"
	"guardfs/internal/refusal"
	"guardfs/internal/rules/policy"
	"guardfs/internal/session"
)

// request returns what starts the run with each daemon, but for the policy. A new session
// gets a name that is free with all of them.
func (l *layout) request(name string) (request control.RunRequest, err error) {
	if request.Session = name; len(l.workspaces) == 1 || l.nested {
		return request, nil
	}
	for _, w := range l.workspaces {
		request.Workspaces = append(request.Workspaces,
			api.RunWorkspace{Workspace: api.Path(w.place.Workspace), Draft: api.DraftName(w.address.Draft), Socket: api.Path(w.address.Socket())})
	}
	if name != "" {
		return request, nil
	}
	// In one order, so that two runs do not keep outbidding each other.
	sorted := slices.SortedFunc(slices.Values(l.workspaces), func(a, b served) int { return strings.Compare(a.address.Socket(), b.address.Socket()) })
	number := 0
	for turn, agreed := 0, 0; agreed < len(sorted); turn, agreed = turn+1, agreed+1 {
		w, offer := sorted[turn%len(sorted)], 0
		if err := w.demand(func() (err error) { offer, err = w.client.ReserveNumber(number); return err }); err != nil {
			return request, l.blame(w, err)
		}
		if offer != number {
			number, agreed = offer, 0
		}
	}
	request.Session = session.RunName(number)
	return request, nil
}

// blame says which workspace an error is about, if it is a second one.
func (l *layout) blame(w served, err error) error {
	if err == nil || l.second(w) == "" {
		return err
	}
	return fmt.Errorf("cannot guard the writable root %s: %w", api.Path(w.place.Workspace), err)
}

// second returns the directory of w, or "" for the run's own workspace.
func (l *layout) second(w served) string {
	if w.place.Workspace == l.workspaces[0].place.Workspace {
		return ""
	}
	return w.place.Workspace
}

// events returns how the run answers one of its daemons.
func (l *layout) events(w served, sign func() *signer.Signer, lost func()) client.RunEvents {
	second := l.second(w)
	return client.RunEvents{
		Explain: func(pid int, line string) { notice.Write(pid, about(second, line), w.place.Workspace) },
		Tell:    func(line string) { fmt.Fprintln(os.Stderr, inert(about(second, line))) },
		Held: func(paths []api.Path) {
			if second == "" {
				l.held = paths // they are named with the settings
			} else {
				nameHeld(second, paths)
			}
		},
		Lost: func(stopped bool) {
			if second == "" {
				lost()
			}
			w.sayLost(stopped, second)
		},
		Sign: func(request api.SignOrder) (api.Signed, error) {
			if sign() == nil {
				return api.Signed{}, errors.New("git had no signing key when this run began. Set one, and start the run again")
			}
			return sign().Sign(request)
		},
	}
}

// about names the second workspace, if any, in each of its daemon's lines. Their paths start there.
// The commands that they advise are for the user, who is in the first workspace.
func about(second, lines string) string {
	const start = "\nguardfs: "
	if second == "" {
		return lines
	}
	words := []string{start, start + "in " + api.Path(second).String() + ": "}
	for _, command := range []string{"held", "restore", "status"} {
		words = append(words, " guardfs "+command, " "+programIn(second)+" "+command)
	}
	return strings.NewReplacer(words...).Replace("\n" + lines)[1:]
}

// programIn returns how to start a command for the workspace at dir, or with "" for the current one.
func programIn(dir string) string {
	if dir == "" {
		return "guardfs"
	}
	return "guardfs -C " + refusal.Quoted(dir)
}

func (t target) sayLost(stopped bool, second string) {
	whose, what, fate, work := "", "the workspace", "died", "Finished writes are on disk. End the command and run it again."
	if second != "" {
		whose, what = " of "+api.Path(second).String(), "that directory"
	}
	if stopped {
		fate = "was stopped"
	}
	if t.address.Draft != "" {
		work = "A draft keeps its finished writes, unless it was in memory. End the command, then see: guardfs draft list"
	}
	say("the daemon%s %s, so this run can no longer reach %s. %s", whose, fate, what, work)
}

// join starts the run with the daemon of one workspace, and gives the sandbox its mount.
func (l *layout) join(i int, request control.RunRequest, events client.RunEvents) (*client.Run, error) {
	w, box := l.workspaces[i], &l.spec.Workspaces[i]
	request.Policy = policy.Pack(w.enforced)
	run, err := w.client.Join(request, events)
	if err != nil {
		return nil, err
	}
	if box.Mount, err = daemon.Reach(run.Daemon); err != nil {
		run.End()
		return nil, err
	}
	if i > 0 && !l.nested {
		box.Unbound = unboundLine(*box, l.spec.Mode)
	}
	return run, nil
}

// unboundLine says what a second workspace's own path is where no mount can be put over it.
func unboundLine(box sandbox.Workspace, mode containment.Mode) string {
	state := "%s is read-only at that path. Work in %s"
	if mode == containment.FullAccess {
		state = "a write to %s has no gate and no history. Work in %s"
	}
	return fmt.Sprintf("without user namespaces, "+state+", which has the same files. To keep the path, first run: guardfs mount %s",
		api.Path(box.Dir), api.Path(box.Mount), shellWord(box.Dir))
}
