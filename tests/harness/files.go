package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The methods here take a path that is absolute, or relative to the real
// directory. They act behind the mount.

func (w *World) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", w.backing.Fd(), path)
}

// Mkdir makes a directory and its parents for the user, and returns path.
func (w *World) Mkdir(path string) string {
	w.Helper()
	if _, err := os.Stat(w.resolve(path)); errors.Is(err, fs.ErrNotExist) {
		w.Mkdir(filepath.Dir(path))
		w.Must(os.Mkdir(w.resolve(path), 0o755))
		w.Must(os.Chown(w.resolve(path), w.UID, w.GID))
	}
	return path
}

// Write creates or overwrites a file of the user's, and makes its parents.
func (w *World) Write(path, content string) {
	w.Helper()
	w.Mkdir(filepath.Dir(path))
	w.Must(os.WriteFile(w.resolve(path), []byte(content), 0o644))
	w.Must(os.Chown(w.resolve(path), w.UID, w.GID))
}

// Read returns a file's content.
func (w *World) Read(path string) string {
	w.Helper()
	content, err := os.ReadFile(w.resolve(path))
	w.Must(err)
	return string(content)
}

// Stat describes a file without following a final symlink.
func (w *World) Stat(path string) fs.FileInfo {
	w.Helper()
	info, err := os.Lstat(w.resolve(path))
	w.Must(err)
	return info
}

// Exists reports whether anything is at path.
func (w *World) Exists(path string) bool {
	w.Helper()
	_, err := os.Lstat(w.resolve(path))
	if !errors.Is(err, fs.ErrNotExist) {
		w.Must(err)
	}
	return err == nil
}

// Holds ends the test unless the file has exactly this content.
func (w *World) Holds(path, want string) {
	w.Helper()
	if got := w.Read(path); got != want {
		w.Fatalf("%s holds %.200q, want %.200q", path, got, want)
	}
}

// Lacks ends the test if anything is at path.
func (w *World) Lacks(path string) {
	w.Helper()
	if w.Exists(path) {
		w.Fatalf("%s exists", path)
	}
}

// Untouched runs steps, and ends the test if they replaced the file or changed
// its content, mode or mtime.
func (w *World) Untouched(path string, steps func()) {
	w.Helper()
	content, before := w.Read(path), w.Stat(path)
	steps()
	w.Holds(path, content)
	after := w.Stat(path)
	if !os.SameFile(before, after) {
		w.Fatalf("%s was replaced", path)
	}
	if !after.ModTime().Equal(before.ModTime()) || after.Mode() != before.Mode() {
		w.Fatalf("%s went from %v %v to %v %v", path, before.Mode(), before.ModTime(), after.Mode(), after.ModTime())
	}
}

// Commit commits the whole workspace, and makes it a repository if need be.
func (w *World) Commit() {
	w.Helper()
	w.Sh("test -d .git || git init -q --template=; git add -A; git commit -q --allow-empty -m commit").OK()
}
