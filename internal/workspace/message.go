package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
)

// problem returns an error about a path. Its message is the path, then text.
func problem(code gate.Code, path, text string) *api.Error {
	return &api.Error{Code: code, Path: api.Path(path), Message: api.Path(path).String() + " " + text}
}

// explain words a verdict: what happened, then what to do next.
func (r *request) explain(s subject, v gate.Verdict) *api.Error {
	path := s.paths[0]
	readFirst := "Read it first (cat " + r.typed(path) + "), then retry."
	if r.served {
		readFirst = "Read it first, then retry."
	}
	var text string
	switch {
	case !r.Identified():
		text = "is guarded, and guardfs cannot tell which process is changing it. Start the program with guardfs run."
	case s.file == nil:
		text = "was deleted by someone else after you read it. Check that it should exist, then retry to create it."
	case v.Reason == gate.Deleted:
		text = "was moved, replaced or deleted by someone else while you had it open. Open and read it again, then retry."
	case v.Reason == gate.Unfinished:
		text = fmt.Sprintf("is still being written by session %q. Wait until it is closed, read it, then retry.", s.partial.session.Name)
	case v.Reason == gate.OthersWork && s.version.By(r.Author.Session):
		text = "holds a change that someone else made after your session began, and removing it would discard that work. " + readFirst
	case v.Reason == gate.OthersWork:
		text = fmt.Sprintf("was changed %s after your session began, and removing it would discard that work%s. %s",
			r.byWhom(s.version), r.uncountedRead(s), readFirst)
	case v.Reason == gate.AfterRefusal:
		text = "cannot be removed: a write to it was refused, and you have not read it since" + r.uncountedRead(s) + ". " + readFirst
	case v.Code == gate.StaleVersion:
		text = fmt.Sprintf("was changed %s %s after you read it%s. Read it again, then retry.%s",
			r.byWhom(s.version), span(s.version.Made-v.Seen), r.uncountedRead(s), r.diffHint(path, v))
	default:
		text = "exists and you have not read it" + r.uncountedRead(s) + ". " + readFirst
	}
	return problem(v.Code, path, text)
}

func (r *request) byWhom(v *gate.Version) string {
	switch {
	case v.Author == nil:
		return "outside guardfs"
	case v.By(r.Author.Session):
		return fmt.Sprintf("by %s in your own session", api.Path(v.Author.Program))
	}
	return fmt.Sprintf("by session %q (%s)", v.Author.Session.Name, api.Path(v.Author.Program))
}

// uncountedRead says so if the session did read the file, to no effect.
func (r *request) uncountedRead(s subject) string {
	if s.uncounted == nil || s.uncounted.Session != r.Author.Session {
		return ""
	}
	if s.uncounted.Program == r.Author.Program && r.actor().Role&gate.Agent != 0 {
		return " (a read just before the write allows only an edit)"
	}
	return fmt.Sprintf(" (the read by %s did not count)", api.Path(s.uncounted.Program))
}

func (r *request) diffHint(path string, v gate.Verdict) string {
	if r.served || v.Last == nil || r.w.seen.find(v.Last) == nil {
		return ""
	}
	return " To see the change: guardfs diff " + r.typed(path)
}

func span(t gate.Time) string {
	d := max(time.Duration(t), time.Millisecond)
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// typed returns path as the caller would type it in its shell.
func (r *request) typed(path string) string {
	roots := []string{r.w.dir}
	if mount := r.w.mount.Load(); mount != nil {
		roots = append(roots, mount.Point)
	}
	cwd, _ := os.Readlink("/proc/" + strconv.Itoa(r.PID) + "/cwd")
	for _, root := range roots {
		if containment.Within(root, cwd) {
			path, _ = filepath.Rel(cwd, filepath.Join(root, path))
			break
		}
	}
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	switch text := api.Path(path).String(); {
	case text != path:
		return "$'" + strings.ReplaceAll(text[1:len(text)-1], "'", `\'`) + "'"
	case strings.ContainsAny(path, " !#$&'()*;<>?[]^`{|}~"):
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}

func (r *request) notWritable(path string) *api.Error {
	if !r.Identified() && r.Thread != 0 {
		return problem(gate.SandboxDenied, path, "cannot be changed by a process whose run is over or unknown. Start it again with guardfs run.")
	}
	return problem(gate.SandboxDenied, path, fmt.Sprintf(
		"is not writable in mode %s. Ask the user to restart with --writable for its directory, or with --mode %s.",
		r.Rights.Rules.Mode, containment.WorkspaceWrite))
}

func protected(path, why string) *api.Error {
	return problem(gate.SandboxDenied, path,
		"is protected, because it could run something outside the sandbox: "+why+". Ask the user to make this change.")
}

func hiddenFile(path, pattern string) *api.Error {
	e := problem(gate.SandboxDenied, path, "is hidden from this session: protect.hidden has "+pattern+". Ask the user for what you need from it.")
	e.Hidden = true
	return e
}

func linkedOutside(path string) *api.Error {
	return problem(gate.SandboxDenied, path,
		"is a hard link to a file outside the workspace, which a write would change too. Write a new file and rename it onto this one.")
}

// coded gives a failure at path its code and its remedy.
func coded(path string, err error) error {
	if _, ok := errors.AsType[*api.Error](err); ok || err == nil {
		return err
	}
	if _, ok := errors.AsType[absent](err); ok {
		err = unix.ENOENT
	}
	switch err {
	case unix.ENOENT:
		return problem(gate.NotFound, path, "does not exist. Check the path.")
	case unix.EINVAL:
		return problem(gate.NotFound, path, "cannot be a file's name. Check the path.")
	case unix.ENOTDIR:
		return problem(gate.NotDirectory, path, "goes through something that is not a directory. Check the path.")
	case unix.ENAMETOOLONG:
		return problem(gate.TooLarge, path, "has a name that is too long. Check the path.")
	case unix.EACCES, unix.EPERM:
		return problem(gate.PermissionDenied, path, "cannot be reached: permission denied. Check its owner and mode.")
	case errOutside:
		return problem(gate.SandboxDenied, path, "leads outside the workspace. Use a path inside it.")
	}
	return problem(gate.IOError, path, "cannot be used: "+err.Error()+". Check the real file.")
}
