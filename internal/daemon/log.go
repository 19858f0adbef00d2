package daemon

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxLog bounds the log, which all of a user's daemons share.
const maxLog = 1 << 20

// StateDir is guardfs's state directory, or "" if the user has no home.
func StateDir() string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(state) {
		return ""
	}
	return filepath.Join(state, "guardfs")
}

// LogPath is where daemons log, or "" if the user has no home.
func LogPath() string {
	if StateDir() == "" {
		return ""
	}
	return filepath.Join(StateDir(), "daemon.log")
}

// logFile drops its older half when it is full. It is never opened again by
// name, since by then the name could lead through the daemon's own mount.
type logFile struct {
	*os.File
}

func openLog(path string) (logFile, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return logFile{}, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	return logFile{file}, err
}

func (l logFile) Write(entry []byte) (int, error) {
	if info, err := l.Stat(); err == nil && info.Size()+int64(len(entry)) > maxLog {
		recent, _ := io.ReadAll(io.NewSectionReader(l, max(info.Size()-maxLog/2, 0), maxLog/2))
		_, recent, _ = bytes.Cut(recent, []byte("\n"))
		if err := l.Truncate(0); err != nil {
			return 0, err
		}
		if _, err := l.File.Write(recent); err != nil {
			return 0, err
		}
	}
	return l.File.Write(entry)
}
