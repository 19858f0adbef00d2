package actors

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// actorArgument makes the test binary an actor.
const actorArgument = "actor"

// performer is the inside of an actor's process.
type performer struct {
	// buffers has what it last read or saved at each path.
	buffers map[string][]byte
	result  result
}

// serve performs each op on stdin, and answers on stdout.
func serve() {
	p := performer{buffers: map[string][]byte{}}
	for ops, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o op
		if ops.Decode(&o) != nil {
			return
		}
		time.Sleep(o.Pause)
		p.result = result{Start: time.Now()}
		if err := p.perform(o); err != nil {
			p.result.Error = err.Error()
		}
		p.result.End = time.Now()
		if results.Encode(p.result) != nil {
			return
		}
	}
}

func (p *performer) perform(o op) (err error) {
	switch o.Verb {
	case read:
		p.buffers[o.Path], err = p.read(o)
		return err
	case look:
		p.result.Tree, err = readTree(".", o.Path)
		return err
	case touch:
		return os.Chtimes(o.Path, time.Now(), time.Now())
	case chmod:
		return os.Chmod(o.Path, o.Mode)
	case remove:
		return removeInOrder(o.Path)
	case mkdir:
		return os.Mkdir(o.Path, 0o755)
	case makeLink:
		return os.Link(o.Path, o.To)
	case makeSoft:
		return os.Symlink(o.To, o.Path)
	case move:
		return unix.Rename(o.Path, o.To)
	case exchange:
		return rename(o.Path, o.To, unix.RENAME_EXCHANGE)
	}
	return p.write(o)
}

func (p *performer) read(o op) ([]byte, error) {
	if o.Verb == put {
		return request(o, http.MethodGet, nil)
	}
	f, err := os.OpenFile(o.Path, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func (p *performer) write(o op) error {
	var seen, data []byte
	if !o.Blind && o.Verb != create {
		seen, _ = p.read(o) // The write meets a missing file, or whatever else is wrong, itself.
	}
	switch o.Base {
	case current:
		data = seen
	case oldBuffer:
		data = p.buffers[o.Path]
	}
	data = slices.Concat(data, o.Token.text(o.Cells))
	if len(data) > largest || o.Verb == appendTo && len(seen)+len(data) > largest {
		return errors.New("left out: the file is large enough")
	}
	p.buffers[o.Path] = data
	temp := filepath.Join(filepath.Dir(o.Path), "tmp-"+string(o.Token[1:cell-2]))
	switch o.Verb {
	case create:
		return p.writeInPlace(o.Path, os.O_CREATE|os.O_EXCL, data, 0)
	case overwrite:
		return p.writeInPlace(o.Path, os.O_CREATE|os.O_TRUNC, data, 0)
	case appendTo:
		return p.writeInPlace(o.Path, os.O_APPEND, data, 0)
	case patch:
		return p.writeInPlace(o.Path, 0, data, o.At*cell)
	case replace:
		defer os.Remove(temp)
		if err := os.WriteFile(temp, data, 0o644); err != nil {
			return err
		}
		return unix.Rename(temp, o.Path)
	case saveOver:
		return p.saveOver(o.Path, data)
	case saveBeside:
		return p.saveBeside(o.Path, temp, data)
	case put:
		_, err := request(o, http.MethodPut, data)
		return err
	}
	panic("unknown verb " + o.Verb)
}

func (p *performer) open(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil {
		p.result.Inode = info.Sys().(*syscall.Stat_t).Ino
	}
	return f, nil
}

func (p *performer) writeInPlace(path string, flags int, data []byte, offset int) error {
	f, err := p.open(path, os.O_WRONLY|flags)
	if err != nil {
		return err
	}
	if _, err = f.Seek(int64(offset), io.SeekStart); err == nil {
		_, err = f.Write(data)
	}
	return errors.Join(err, f.Close())
}

// saveOver reads through the descriptor that it writes, so it knows what it
// destroys even if the path changes hands meanwhile.
func (p *performer) saveOver(path string, data []byte) error {
	f, err := p.open(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	old, readErr := io.ReadAll(f)
	p.result.Destroyed = tokensIn(old).without(tokensIn(data))
	truncateErr := f.Truncate(0)
	_, err = f.WriteAt(data, 0)
	return errors.Join(readErr, truncateErr, err, f.Close())
}

// saveBeside exchanges the two files, so it can read the very one that it replaced.
func (p *performer) saveBeside(path, temp string, data []byte) error {
	defer unix.Unlink(temp) //nolint:errcheck // It is gone after a plain rename.
	if err := os.WriteFile(temp, data, 0o644); err != nil {
		return err
	}
	if err := rename(temp, path, unix.RENAME_EXCHANGE); err != nil {
		return rename(temp, path, unix.RENAME_NOREPLACE)
	}
	old, _ := p.read(op{Path: temp}) // It may be no file, or a session may have taken it.
	p.result.Destroyed = tokensIn(old).without(tokensIn(data))
	return nil
}

// removeInOrder is rm -r by name, so that a refusal stops it at the same place
// in each replay.
func removeInOrder(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := removeInOrder(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.Remove(path)
}

func rename(from, to string, flags uint) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
}

// request reads or writes the op's file on the daemon's socket.
func request(o op, method string, body []byte) ([]byte, error) {
	url := "http://guardfs/v1/files/" + o.Path + "?session=" + o.Session
	if method == http.MethodPut {
		url += "&show=none"
	}
	q, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", o.Socket) }
	answer, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(q)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	if answer.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s", answer.Status, bytes.TrimSpace(data))
	}
	return data, err
}
