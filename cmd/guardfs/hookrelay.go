package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"guardfs/containment"
	"guardfs/containment/sandbox"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
)

// hookRelay passes an agent's events to the daemons of its run's workspaces, the run's own first.
// Each hears every event, since any command may read or write its files.
type hookRelay struct {
	workspaces []sandbox.Workspace
	// view is nil if the agent has trimmed the environment.
	view *sandbox.View
}

func (r hookRelay) arguments() (args []string) {
	for _, w := range r.workspaces {
		args = append(args, w.Socket, w.Mount, w.Dir)
	}
	return args
}

// parseHookRelay is the reverse of arguments.
func parseHookRelay(args []string) (r hookRelay, ok bool) {
	for ; len(args) >= 3; args = args[3:] {
		r.workspaces = append(r.workspaces, sandbox.Workspace{Socket: args[0], Mount: args[1], Dir: args[2]})
	}
	return r, len(args) == 0 && len(r.workspaces) > 0
}

func (r hookRelay) send(e api.HookEvent) api.HookAnswer {
	if refusal := r.unserved(e); refusal != "" {
		return api.HookAnswer{Refusal: refusal}
	}
	for i := range e.Files {
		e.Files[i].Path = r.real(e.Files[i].Path)
	}
	for i := range e.Loaded {
		e.Loaded[i] = r.real(e.Loaded[i])
	}
	answers := make([]api.HookAnswer, len(r.workspaces))
	r.each(func(i int, daemon client.Client) { answers[i], _ = daemon.Hook(e) }) // one that is gone has nothing to say
	if e.Event == api.HookBefore && slices.ContainsFunc(answers, func(a api.HookAnswer) bool { return a.Refusal != "" }) {
		// The others have opened a call that will not run.
		over := api.HookEvent{Event: api.HookAfter, FromChild: e.FromChild, Observer: e.Observer, Call: e.Call, Failed: true}
		r.each(func(i int, daemon client.Client) {
			if answers[i].Refusal == "" {
				news, _ := daemon.Hook(over)
				answers[i].Refusal = news.Notice
			}
		})
	}
	all := answers[0]
	for i, w := range r.workspaces[1:] {
		all.Refusal, all.Notice = joinLines(all.Refusal, about(w.Dir, answers[i+1].Refusal)), joinLines(all.Notice, about(w.Dir, answers[i+1].Notice))
	}
	return all
}

func (r hookRelay) each(ask func(i int, daemon client.Client)) {
	var asked sync.WaitGroup
	for i, w := range r.workspaces[1:] {
		asked.Go(func() { ask(i+1, client.Client{Socket: w.Socket}) })
	}
	ask(0, client.Client{Socket: r.workspaces[0].Socket})
	asked.Wait()
}

// real returns a path as its daemon knows it. Under Landlock the agent works in the mountpoints.
func (r hookRelay) real(path api.Path) api.Path {
	name := string(path)
	if len(r.workspaces) > 1 {
		// No daemon follows a symlink or a ".." into another's workspace.
		name, _ = sandbox.Trace(name)
	}
	for _, w := range r.workspaces {
		for _, top := range []string{w.Mount, w.Dir} {
			if containment.Within(top, name) {
				return api.Path(w.Dir + name[len(top):])
			}
		}
	}
	return path
}

// unserved sends a tool's change to a second workspace's mount, where its own path is read-only.
func (r hookRelay) unserved(e api.HookEvent) string {
	if e.Event != api.HookBefore || r.view == nil || len(r.workspaces) == 1 {
		return ""
	}
	for _, f := range e.Files {
		if served := r.view.At(string(f.Path)).Served; served != "" && f.Action != api.ReadFile {
			return fmt.Sprintf("guardfs: %s is read-only at that path on this machine. Change %s instead, which is the same file.", f.Path, served)
		}
	}
	return ""
}

func joinLines(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
}
