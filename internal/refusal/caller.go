package refusal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"guardfs/containment"
	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/rules/policy"
	"guardfs/internal/statepath"
)

// Caller is whom a refusal is worded for.
type Caller struct {
	// PID is zero if the process is not known. Thread is zero on the socket.
	PID    int
	Thread int32
	Author *gate.Author
	Role   gate.Role
	// Observer has its observations. Hooked is set if only a call's result adds to them.
	Observer *gate.Session
	Hooked   bool
	// Dir, if set, is where it would type a command. Otherwise that is its current directory.
	Dir string
	// NoShell is set if it may have no way to run a command.
	NoShell bool
	// Roots are the absolute paths by which it may know the workspace. One may be "".
	Roots [2]string
}

// File is what a verdict is about. It has no Version if nothing is there.
type File struct {
	gate.File
	// UncountedReader made the last read that did not inform its session.
	UncountedReader *gate.Author
	// CanDiff is set if the bytes that the caller last observed are still known.
	CanDiff bool
	// Owners, if known, are those whose work is at stake.
	Owners []gate.Owner
}

// Explain words one of the gate's verdicts.
func (c Caller) Explain(f File, v gate.Verdict) *api.Error {
	path := f.Paths[0]
	readFirst, readAgain := "Read it first (cat "+c.Typed(path)+"), then retry.", "Read it again, then retry."+c.diffHint(f)
	if c.Hooked {
		readAgain = "Read it again unless you are shown the change, then retry."
		readFirst = "Read it first (cat " + c.Typed(path) + "), and retry in a later call."
	} else if c.NoShell {
		readFirst = "Read it first, then retry."
	}
	var text string
	switch {
	case c.PID == 0:
		text = "is guarded, and guardfs cannot tell which process is changing it. Start the program with guardfs run."
	case f.Version == nil:
		text = "was deleted by someone else after you read it. Check that it should exist, then retry to create it."
	case v.Reason == gate.Deleted:
		text = "was moved, replaced or deleted by someone else while you had it open. Open and read it again, then retry."
	case v.Reason == gate.Unfinished:
		text = fmt.Sprintf("is still being written by session %q. Wait until it is closed, read it, then retry.", f.Writer.Name)
	case v.Reason == gate.OthersWork && f.Owners == nil:
		text = fmt.Sprintf("was changed %s, and removing it would discard that work. %s", c.ByWhom(f.Version), readFirst)
	case v.Reason == gate.OthersWork:
		text = fmt.Sprintf("is kept, since it holds uncommitted work done %s%s. If that is to go, read it (cat %s) and then name it in the command, or run: guardfs observe %[3]s",
			Whose(f.Owners), c.uncountedRead(f), c.Typed(path))
	case v.Reason == gate.AfterRefusal:
		text = "cannot be removed: a write to it was refused, and you have not read it since" + c.uncountedRead(f) + ". " + readFirst
	case v.Reason == gate.Rewind:
		text = "may hold someone else's change, which putting back an older copy would undo. Edit it instead. See who changed it: guardfs log " + c.Typed(path)
	case v.Code == gate.StaleVersion && f.Owners != nil:
		latest := slices.MaxFunc(f.Owners, func(a, b gate.Owner) int { return cmp.Compare(a.At, b.At) })
		text = fmt.Sprintf("was changed %s %s%s. %s", Whose(f.Owners)+program(latest), c.afterRead(latest.At-v.Seen), c.uncountedRead(f), readAgain)
	case v.Code == gate.StaleVersion && c.Hooked && f.Version.ByObserver(c.Observer) && f.Version.Inherited != 0:
		text = "holds a change that someone else made after you read it. " + readAgain
	case v.Code == gate.StaleVersion:
		text = fmt.Sprintf("was changed %s %s%s. %s", c.ByWhom(f.Version), c.afterRead(f.Version.Made-v.Seen), c.uncountedRead(f), readAgain)
	default:
		text = "exists and you have not read it" + c.uncountedRead(f) + ". " + readFirst
	}
	if (c.Role&(gate.Builder|gate.InBuild) != 0 || f.Version != nil && f.Version.Output) && v.Reason == gate.NotCurrent {
		if f.Owners != nil && v.Code == gate.NotObserved {
			text += " It holds uncommitted work done " + Whose(f.Owners) + "."
		}
		text += " If it is only build output, run guardfs observe " + c.Typed(filepath.Dir(path)) + ", or list it in .gitignore or gate.exempt."
	}
	return At(v.Code, path, text)
}

func program(owner gate.Owner) string {
	if owner.Program == "" {
		return ""
	}
	return " (" + api.Path(owner.Program).String() + ")"
}

// ByWhom says who made a version.
func (c Caller) ByWhom(v *gate.Version) string {
	switch {
	case v.Author == nil:
		return "outside guardfs"
	case c.Hooked && v.By(c.Author.Session) && !v.ByObserver(c.Observer):
		return "by another agent in your session"
	case v.By(c.Author.Session):
		return fmt.Sprintf("by %s in your own session", api.Path(v.Author.Program))
	}
	return fmt.Sprintf("by session %q (%s)", v.Author.Session.Name, api.Path(v.Author.Program))
}

// uncountedRead says so if the session did read the file, to no effect.
func (c Caller) uncountedRead(f File) string {
	if f.UncountedReader == nil || f.UncountedReader.Session != c.Author.Session {
		return ""
	}
	if c.Hooked {
		return "" // a read counts only once its result is in
	}
	if f.UncountedReader.Program == c.Author.Program && c.Role&gate.Agent != 0 {
		return " (a read just before the write allows only an edit)"
	}
	return fmt.Sprintf(" (the read by %s did not count)", api.Path(f.UncountedReader.Program))
}

func (c Caller) diffHint(f File) string {
	if c.NoShell || !f.CanDiff {
		return ""
	}
	return " To see the change: guardfs diff " + c.Typed(f.Paths[0])
}

func (c Caller) afterRead(t gate.Time) string {
	if c.Hooked && t < 0 { // a read is dated by the end of its call
		return "after you read it"
	}
	return span(t) + " after you read it"
}

func span(t gate.Time) string {
	d := max(time.Duration(t), time.Millisecond)
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Typed returns path as the caller would type it in its shell. For a hooked agent
// it is absolute, since the model's next call may start in any directory.
func (c Caller) Typed(path string) string {
	cwd := c.Dir
	if cwd == "" {
		cwd, _ = os.Readlink("/proc/" + strconv.Itoa(c.PID) + "/cwd")
	}
	for _, root := range c.Roots {
		if root != "" && containment.Within(root, cwd) {
			if path = filepath.Join(root, path); !c.Hooked {
				path, _ = filepath.Rel(cwd, path)
			}
			return Quoted(path)
		}
	}
	// It works in another directory. If that is beside the mountpoint, it has only that way here.
	if mount := c.Roots[1]; strings.HasSuffix(mount, statepath.MountSuffix) && containment.Within(filepath.Dir(mount), cwd) {
		path = filepath.Join(mount, path)
	} else if c.Hooked || cwd != "" {
		path = filepath.Join(c.Roots[0], path)
	}
	return Quoted(path)
}

// Quoted returns a path as one word of a shell's.
func Quoted(path string) string {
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

// NotWritable refuses a path that the caller's rights do not allow.
func (c Caller) NotWritable(path string, rights policy.Containment) *api.Error {
	switch {
	case c.PID == 0 && c.Thread != 0:
		return At(gate.SandboxDenied, path, "cannot be changed by a process whose run is over or unknown. Start it again with guardfs run.")
	case rights.Limit == policy.NotNamed:
		return At(gate.SandboxDenied, path, "is outside the part of this repository that the run may write. Ask the user to restart with --writable "+Quoted(c.Roots[0]))
	case rights.Limit == policy.ByOwnFile:
		return At(gate.SandboxDenied, path, "is kept read-only by this repository's "+policy.WorkspaceFile+". Ask the user to edit that, and to restart.")
	}
	return At(gate.SandboxDenied, path, fmt.Sprintf(
		"is not writable in mode %s. Ask the user to restart with --writable for its directory, or with --mode %s.",
		rights.Mode, containment.WorkspaceWrite))
}
