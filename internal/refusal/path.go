package refusal

import (
	"errors"

	"golang.org/x/sys/unix"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/disk/tree"
)

// At returns an error about a path. Its message is the path, then text.
func At(code gate.Code, path, text string) *api.Error {
	return &api.Error{Code: code, Path: api.Path(path), Message: api.Path(path).String() + " " + text}
}

// LinkedOutside refuses a change to a file that also has a name outside.
func LinkedOutside(path string) *api.Error {
	return At(gate.SandboxDenied, path,
		"is a hard link to a file outside the workspace, which a write would change too. Write a new file and rename it onto this one.")
}

// Coded gives a failure at path its code and its remedy.
func Coded(path string, err error) error {
	if _, ok := errors.AsType[*api.Error](err); ok || err == nil {
		return err
	}
	if _, ok := errors.AsType[tree.Absent](err); ok {
		err = unix.ENOENT
	}
	switch err {
	case unix.ENOENT:
		return At(gate.NotFound, path, "does not exist. Check the path.")
	case unix.EINVAL:
		return At(gate.NotFound, path, "cannot be a file's name. Check the path.")
	case unix.ENOTDIR:
		return At(gate.NotDirectory, path, "goes through something that is not a directory. Check the path.")
	case unix.ENAMETOOLONG:
		return At(gate.TooLarge, path, "has a name that is too long. Check the path.")
	case unix.EACCES, unix.EPERM:
		return At(gate.PermissionDenied, path, "cannot be reached: permission denied. Check its owner and mode.")
	case tree.ErrOutside:
		return At(gate.SandboxDenied, path, "leads outside the workspace. Use a path inside it.")
	}
	return At(gate.IOError, path, "cannot be used: "+err.Error()+". Check the real file.")
}
