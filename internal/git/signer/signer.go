package signer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"guardfs/internal/api"
)

// patience leaves time to touch a key or to answer a dialog. The client waits a little longer.
const patience = 25 * time.Second

// Signer signs for one run.
type Signer struct {
	Setup
	settings
	// unfit, if set, is why it can sign nothing.
	unfit     error
	path, env []string

	turn sync.Mutex
}

// Sign signs a commit or a tag of the user's, with the user's key.
func (s *Signer) Sign(request api.SignOrder) (signed api.Signed, err error) {
	if s.unfit != nil {
		return signed, s.unfit
	}
	o, err := parse(request.Object)
	switch {
	case err != nil:
		return signed, err
	case o.isTag && !request.Tags:
		return signed, errors.New("this run may not sign tags. Start it, and any run around it, with --sign-tags, or sign outside guardfs")
	case !o.isTag && !request.Commits:
		return signed, errors.New("this run may not sign commits (sandbox.sign_commits). Sign outside guardfs")
	case !strings.EqualFold(o.email, s.email):
		return signed, fmt.Errorf("it is by %.100q, and your user.email is %.100q. %s", o.email, s.email, advice)
	case request.Format != s.format || !s.isKey(request.Key):
		return signed, errors.New("git asks for another key than your user.signingKey and gpg.format name. " + advice)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.turn.Lock()
	defer s.turn.Unlock()
	signed.Of = o.String()
	if s.format == api.SSH {
		signed.Signature, err = s.withSSH(ctx, request.Object)
	} else {
		signed.Signature, err = s.run(ctx, request.Object, "--status-fd=2", "-bsau", s.openPGPKey())
	}
	return signed, err
}

func (s *Signer) isKey(asked string) bool {
	if s.key == "" {
		return strings.HasSuffix(asked, s.openPGPKey())
	}
	own, literal := literalKey(s.key)
	if asked == own || literal || s.format != api.SSH {
		return asked == own
	}
	// Git may have followed a symlink to the home.
	dir, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	rest, atHome := strings.CutPrefix(own, filepath.Clean(os.Getenv("HOME"))+"/")
	return filepath.Clean(asked) == own || err == nil && atHome && filepath.Clean(asked) == filepath.Join(dir, rest)
}

func (s *Signer) openPGPKey() string {
	if s.key == "" {
		return "<" + s.email + ">"
	}
	return s.key
}

// withSSH passes files as git does, since not every program takes the other forms of ssh-keygen.
func (s *Signer) withSSH(ctx context.Context, object []byte) (string, error) {
	if err := os.MkdirAll(s.Private, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(s.Private, "signing-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	args := []string{"-Y", "sign", "-n", "git", "-f", s.key}
	if text, literal := literalKey(s.key); literal {
		args = append(args[:len(args)-1], dir+"/key", "-U")
		err = os.WriteFile(dir+"/key", []byte(text), 0o600)
	}
	if err = errors.Join(err, os.WriteFile(dir+"/object", object, 0o600)); err != nil {
		return "", err
	}
	if _, err := s.run(ctx, nil, append(args, dir+"/object")...); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(dir + "/object.sig")
	return string(signature), err
}

func (s *Signer) run(ctx context.Context, input []byte, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := s.command(ctx, s.program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(complaint.String()), "\n")
		return "", fmt.Errorf("%s failed (%w): %.200q. If the key is locked, unlock it outside guardfs, as by signing once or with ssh-add",
			api.Path(s.program), err, lines[len(lines)-1])
	}
	return string(output), nil
}
