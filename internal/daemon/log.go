package daemon

import (
	"bytes"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"

	"guardfs/internal/statepath"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

// maxLog bounds the log, which all of a user's daemons share.
const maxLog = 1 << 20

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

// newLogger sets up logrus's standard logger, which the other packages use, and
// sends go-fuse's messages and a crash's trace to the same file.
func newLogger(console io.Writer) *logrus.Logger {
	var outputs []io.Writer
	// A home that cannot be written is no reason to leave a command unguarded.
	if file, err := openLog(statepath.Log()); err == nil {
		outputs = append(outputs, file)
		_ = debug.SetCrashOutput(file.File, debug.CrashOptions{})
	}
	if console != nil {
		outputs = append(outputs, console)
	}
	logger := logrus.StandardLogger()
	logger.SetOutput(io.MultiWriter(outputs...))
	log.SetFlags(0)
	log.SetOutput(logger.WriterLevel(logrus.WarnLevel))
	return logger
}
