package signer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"guardfs/internal/api"
)

const (
	readPatience = 2 * time.Second
	// advice is where settings count: a run can write those of its repository.
	advice = "Set that in your global git configuration, or a file that it includes"
)

// passed are the variables that git and a signing program get. Others could load code from the workspace.
var passed = strings.Fields(`HOME USER LOGNAME LANG LC_ALL TZ DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS
	XDG_CONFIG_HOME XDG_RUNTIME_DIR SSH_AUTH_SOCK SSH_ASKPASS GNUPGHOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM`)

// Setup is what a Signer needs to know of its run.
type Setup struct {
	Workspace string
	// Private is where a program's files go for a moment.
	Private string
	// MayChange reports whether a run could change what an absolute path leads to.
	MayChange func(path string) bool
	// Wanted is set if the user has asked for it, whatever git's configuration says.
	Wanted bool
}

// settings are how the user signs.
type settings struct {
	format  api.SignFormat
	program string
	// key is as git names it. Without one, OpenPGP goes by the email address.
	key, email string
}

// New reads git's configuration. It returns nil if that says nothing of signing.
func New(setup Setup) *Signer {
	s := &Signer{Setup: setup}
	s.path = slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !s.trusts(dir) })
	s.env = []string{"PATH=" + strings.Join(s.path, ":")}
	for _, name := range passed {
		if value, set := os.LookupEnv(name); set && (name != "SSH_ASKPASS" || s.trusts(value)) {
			s.env = append(s.env, name+"="+value)
		}
	}
	git, err := s.find("git")
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), readPatience)
	defer cancel()
	// Git reports its own faults to the run.
	listing, _ := s.command(ctx, git, "-C", s.Workspace, "config", "--list", "-z", "--show-scope", "--show-origin").Output()
	values, signs := map[string]string{}, setup.Wanted
	for fields := range slices.Chunk(strings.Split(string(listing), "\x00"), 3) {
		if len(fields) < 3 {
			break
		}
		key, value, _ := strings.Cut(fields[2], "\n")
		signs = signs || key == "user.signingkey" || strings.HasSuffix(key, ".gpgsign")
		if fields[0] != "global" && fields[0] != "system" {
			continue
		}
		if file := strings.TrimPrefix(fields[1], "file:"); s.unfit == nil && !s.trusts(file) {
			s.unfit = changeable("your git configuration", file)
		}
		values[strings.Replace(key, "gpg.openpgp.program", "gpg.program", 1)] = value
	}
	if !signs {
		return nil
	}
	if s.unfit == nil {
		s.settings, s.unfit = s.settle(values)
	}
	return s
}

func (s *Signer) settle(values map[string]string) (set settings, err error) {
	set.format, set.key = api.SignFormat(cmp.Or(values["gpg.format"], string(api.OpenPGP))), values["user.signingkey"]
	set.email = cmp.Or(os.Getenv("GIT_COMMITTER_EMAIL"), values["committer.email"], values["user.email"], os.Getenv("EMAIL"))
	what, holder := "", ""
	switch _, literal := literalKey(set.key); {
	case set.email == "":
		return set, errors.New("there is no user.email to sign for. " + advice)
	case set.format == api.OpenPGP:
		what, holder = "GnuPG's directory", cmp.Or(os.Getenv("GNUPGHOME"), expand("~/.gnupg"))
	case set.format != api.SSH:
		return set, fmt.Errorf("gpg.format %.20q is not supported. Use openpgp or ssh", set.format)
	case set.key == "":
		return set, errors.New("there is no user.signingKey. " + advice)
	case !s.trusts(s.Private):
		return set, changeable("guardfs's state", s.Private)
	case !literal:
		set.key = expand(set.key)
		what, holder = "the key", set.key
	}
	if holder != "" && !s.trusts(holder) {
		return set, changeable(what, holder)
	}
	set.program, err = s.find(expand(cmp.Or(values[programs[set.format].setting], programs[set.format].usual)))
	return set, err
}

func (s *Signer) trusts(path string) bool { return filepath.IsAbs(path) && !s.MayChange(path) }

func changeable(what, path string) error {
	return fmt.Errorf("%s, %s, is where a run can write. Move it, or narrow the writable roots", what, api.Path(path))
}

// find returns a program that no run can replace.
func (s *Signer) find(name string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range s.path {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, path := range candidates {
		if _, err := exec.LookPath(path); err == nil && s.trusts(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no program %s beyond where a run can write. Install it, or name another in your global git configuration", api.Path(name))
}

// command has no terminal: the run could read a passphrase that is typed there.
func (s *Signer) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", append(slices.Clip(s.env), "GPG_TTY="+os.DevNull)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return cmd
}

func expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return path
}

// literalKey returns the public key that user.signingKey spells out, if it names no file.
func literalKey(key string) (string, bool) {
	text, marked := strings.CutPrefix(key, "key::")
	return text, marked || strings.HasPrefix(key, "ssh-")
}
