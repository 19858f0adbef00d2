package tools

import (
	"bytes"
	"errors"
	"io"
)

var errNUL = errors.New("a NUL byte")

// untilNUL reads a file up to its first NUL byte, and then fails with errNUL.
// A hole reads as NULs, so it is never read through.
type untilNUL struct {
	file io.Reader
	// err is what ended the reading.
	err error
}

func (u *untilNUL) Read(buf []byte) (n int, _ error) {
	if u.err == nil {
		n, u.err = u.file.Read(buf)
	}
	if at := bytes.IndexByte(buf[:n], 0); at >= 0 {
		n, u.err = at, errNUL
	}
	return n, u.err
}
