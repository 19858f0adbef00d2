package signer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"guardfs/internal/api"
)

// programs are git's settings for each format's program.
var programs = map[api.SignFormat]struct{ setting, synonyms, usual string }{
	api.OpenPGP: {"gpg.program", `^gpg\.(openpgp\.)?program$`, "gpg"},
	api.SSH:     {"gpg.ssh.program", `^gpg\.ssh\.program$`, "ssh-keygen"},
}

// Variable is where git takes settings from that go over those in files. Agents
// drop GIT_CONFIG_KEY_0 from their commands' environment, for its name.
const Variable = "GIT_CONFIG_PARAMETERS"

// Redirect adds to a value of Variable what makes git sign with that program.
func Redirect(value, program string) string {
	for _, format := range []api.SignFormat{api.OpenPGP, api.SSH} {
		value += " '" + strings.ReplaceAll(programs[format].setting+"="+program, "'", `'\''`) + "'"
	}
	return strings.TrimSpace(value)
}

// FormatOf returns the format whose program git would give these arguments, or "".
func FormatOf(args []string) api.SignFormat {
	switch {
	case len(args) < 2:
	case args[0] == "-Y":
		return api.SSH
	case strings.HasPrefix(args[0], "--status-fd=") || strings.HasPrefix(args[0], "--keyid-format="):
		return api.OpenPGP
	}
	return ""
}

// StandIn does what git asks of a format's program, and returns the exit status. What the signer will
// not do is left to the real program, inside the run: it verifies, and signs with keys that the run can
// read. If that fails too, unsigned is the signer's reason.
func StandIn(args []string, ask func(api.SignRequest) (api.Signed, error)) (status int, unsigned error) {
	format, last := FormatOf(args), args[len(args)-1]
	request, input := api.SignRequest{Format: format}, io.Reader(os.Stdin)
	var signed api.Signed
	switch keyAt := slices.Index(args, "-f") + 1; {
	case format == api.OpenPGP && args[1] == "-bsau":
		request.Key = last
		request.Object, unsigned = io.ReadAll(input)
		if input = bytes.NewReader(request.Object); unsigned != nil {
			break
		}
		if signed, unsigned = ask(request); unsigned == nil {
			fmt.Fprint(os.Stderr, "\n[GNUPG:] SIG_CREATED \n")
			_, unsigned = fmt.Print(signed.Signature)
		}
	case format == api.SSH && args[1] == "sign" && keyAt > 0 && keyAt < len(args):
		request.Key = sshKey(args[keyAt])
		if request.Object, unsigned = os.ReadFile(last); unsigned != nil {
			break
		}
		if signed, unsigned = ask(request); unsigned == nil {
			unsigned = os.WriteFile(last+".sig", []byte(signed.Signature), 0o600)
		}
	default:
		return runReal(format, args, input), nil
	}
	if unsigned == nil || runReal(format, args, input) == 0 {
		return 0, nil
	}
	if format == api.SSH && bytes.HasPrefix(request.Object, []byte("object ")) {
		return 0, unsigned // git 2.39 takes a failure for a tag's signature, but not a missing file
	}
	return 1, unsigned
}

// sshKey returns the file's name, or the key itself if git has only just written it there.
func sshKey(file string) string {
	if !strings.HasPrefix(filepath.Base(file), ".git_signing_key_tmp") {
		return file
	}
	key, _ := os.ReadFile(file) // then it is no key of the user's
	return string(key)
}

func runReal(format api.SignFormat, args []string, input io.Reader) int {
	program := programs[format].usual
	self, _ := os.Executable()
	listing, _ := exec.Command("git", "config", "-z", "--get-regexp", programs[format].synonyms).Output()
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		if _, value, _ := strings.Cut(entry, "\n"); value != "" && filepath.Base(value) != filepath.Base(self) {
			program = expand(value)
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return max(exit.ExitCode(), 1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
