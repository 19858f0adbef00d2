package adapter

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// Patience is how long a hook may take before it gives up, silently.
	Patience = 5 * time.Second
	// timeout is when the agent ends a hook that has not even done that.
	timeout = 2 * Patience

	// DirPrefix starts the name of a Setup's directory.
	DirPrefix = "guardfs-hooks-"
)

// Setup is how one run's agents find their hooks.
type Setup struct {
	// Dir is an empty directory for the files. The run must see it, read-only.
	Dir string
	// A hook is the command `Program hook AGENT Arguments...`.
	Program   string
	Arguments []string
	// Conceals, if set, reports whether the run may not read all of a file.
	Conceals func(path string) bool

	// Env holds the variables to set for the run.
	Env map[string]string
	// Mounts maps each path at which an agent looks to what in Dir must appear there.
	Mounts map[string]string

	agent string // the one being installed
}

// MakeDir makes Dir in parent, and keeps Sweep from it until remove is called.
func (s *Setup) MakeDir(parent string) (remove func(), err error) {
	// A Sweep can take the directory before it is locked.
	for range 5 {
		if s.Dir, err = os.MkdirTemp(parent, DirPrefix); err != nil {
			break
		}
		if remove, err = claim(s.Dir); err == nil {
			break
		}
		_ = os.Remove(s.Dir)
	}
	return remove, err
}

// Sweep removes the directories that killed runs left in parent.
func Sweep(parent string) {
	for _, dir := range setupDirs(parent) {
		if remove, err := claim(dir); err == nil {
			remove()
		}
	}
}

// InheritedDir returns the directory in parent to which an outer run has pointed env, if any.
func InheritedDir(parent string, env []string) string {
	for _, dir := range setupDirs(parent) {
		if slices.ContainsFunc(env, func(entry string) bool { return strings.Contains(entry, "/"+filepath.Base(dir)+"/") }) {
			return dir
		}
	}
	return ""
}

func setupDirs(parent string) (dirs []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), DirPrefix) {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

// claim locks dir, unless another process has, and returns what removes it.
func claim(dir string) (remove func(), err error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(dir) // the last holder may have removed it
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return func() {
		_ = os.RemoveAll(dir)
		lock.Close()
	}, nil
}

// Install adds the named agent's hooks. It writes only in Dir.
func (s *Setup) Install(name string) error {
	a, err := find(name)
	if err != nil {
		return err
	}
	if s.Env == nil {
		s.Env, s.Mounts = map[string]string{}, map[string]string{}
	}
	s.agent = name
	return a.install(s)
}

func (s *Setup) command() []string {
	return append([]string{s.Program, "hook", s.agent}, s.Arguments...)
}

// script is the command for a shell.
func (s *Setup) script() string {
	words := s.command()
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// path is where the agent's file of that name goes.
func (s *Setup) path(name string) string { return filepath.Join(s.Dir, s.agent, name) }

func (s *Setup) write(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.path(name), content, 0o400)
}

// handler and group are a hook in the settings of Claude Code, Codex and Gemini CLI.
type handler struct {
	Type    string   `json:"type" toml:"type"`
	Name    string   `json:"name,omitempty" toml:"-"`
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args,omitempty" toml:"-"`
	Timeout int64    `json:"timeout" toml:"timeout"`
}

type group struct {
	Matcher string    `json:"matcher,omitempty" toml:"matcher,omitempty"`
	Hooks   []handler `json:"hooks" toml:"hooks"`
}

// on runs h at each event, for the tools that the event's pattern matches.
func (h handler) on(patterns map[string]string) map[string][]group {
	h.Type = "command"
	hooks := map[string][]group{}
	for event, pattern := range patterns {
		hooks[event] = []group{{pattern, []handler{h}}}
	}
	return hooks
}

// writePlugin lays out a plugin of Claude Code's, or an extension of Gemini CLI's.
func (s *Setup) writePlugin(manifest string, hooks map[string][]group) error {
	const about = `{"name": "guardfs", "version": "1.0.0", "description": "Tells guardfs what the model has seen"}`
	text, err := json.Marshal(map[string]map[string][]group{"hooks": hooks})
	if err != nil {
		return err
	}
	return errors.Join(s.write(manifest, []byte(about)), s.write("hooks/hooks.json", text))
}
