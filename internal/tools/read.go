package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/internal/control/client"
)

const (
	defaultLines = 2000
	maxImage     = 5 << 20
	// aside is the scope of reads that the model may not get to see.
	aside = "mcp-aside"
)

type readArgs struct {
	Path   api.Path `json:"path"`
	Offset count    `json:"offset,omitempty" jsonschema:"first line to show, counting from 1"`
	Limit  count    `json:"limit,omitempty" jsonschema:"most lines to show"`
}

func (t *toolbox) read(ctx context.Context, args readArgs) (string, error) {
	return t.page(ctx, args.Path, args.Offset.or(1), args.Limit.or(defaultLines), "offset %d")
}

// page shows lines of a file. next is the format of the argument that asks for more.
func (t *toolbox) page(ctx context.Context, given api.Path, first, limit int, next string) (string, error) {
	path, err := t.target(given)
	if err != nil {
		return "", err
	}
	// A first page cannot fail to show something. Any other is observed afterwards.
	files, observed := t.aside(), first == 1
	if observed {
		files = t.files
	}
	stream, err := files.StreamText(ctx, path)
	if hasCode(err, gate.TooLarge) {
		stream, err = t.aside().Stream(ctx, path, 0)
		observed = false
	}
	if hasCode(err, gate.NotText) {
		return "", errNotText(given)
	} else if err != nil {
		return "", err
	}
	defer stream.Close()
	text, err := numbered(&untilNUL{file: stream}, stream.Size, first, limit, next)
	switch {
	case errors.Is(err, errNUL):
		return "", errNotText(given)
	case err != nil || observed:
		return text, err
	case !api.IsText([]byte(text)):
		return "", errNotText(given)
	}
	return text, t.shown(ctx, path, stream.Version)
}

// numbered formats lines as `cat -n` does, and reads no further than it shows.
func numbered(from io.Reader, size int64, first, limit int, next string) (string, error) {
	in := bufio.NewReaderSize(from, int(min(max(size+1, 16), maxOutput)))
	out := make([]byte, 0, min(2*size, maxOutput)+64)
	for number := 1; ; number++ {
		line, err := in.ReadSlice('\n')
		full := number-first == limit || len(out) >= maxOutput
		switch binary := errors.Is(err, errNUL); {
		case full && (binary || len(line) > 0):
			return fmt.Sprintf("%s[The file goes on; it has %d bytes. Continue with "+next+".]", out, size, number), nil
		case binary:
			return "", err
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
			return "", errCutOff()
		case len(line) == 0 && number == 1 && first == 1:
			return "[The file is empty.]", nil
		case len(line) == 0 && number <= first:
			return "", misuse("the file ends at line %d. Start at or before that.", number-1)
		case len(line) == 0:
			return string(out), nil
		case number >= first:
			out = appendLine(out, number, line)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			if _, err = in.ReadSlice('\n'); errors.Is(err, io.ErrUnexpectedEOF) {
				return "", errCutOff()
			} else if errors.Is(err, errNUL) {
				return "", err
			}
		}
	}
}

func appendLine(out []byte, number int, line []byte) []byte {
	digits := strconv.Itoa(number)
	out = append(append(append(out, "      "[min(len(digits), 6):]...), digits...), '\t')
	if line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")); len(line) > maxLine {
		line = []byte(clip(string(line[:maxLine+1])))
	}
	return append(append(out, line...), '\n')
}

func errNotText(path api.Path) error {
	return api.Errorf(gate.NotText, "%s is not UTF-8 text. Use read_image for an image, or another program.", path)
}

func errCutOff() error {
	return api.Errorf(gate.Aborted, "the file changed while it was read. Read it again.")
}

type imageArgs struct {
	Path api.Path `json:"path"`
}

func (t *toolbox) readImage(ctx context.Context, args imageArgs) (mcp.Content, error) {
	path, err := t.target(args.Path)
	if err != nil {
		return nil, err
	}
	content, err := t.aside().ReadBytes(ctx, path, maxImage)
	if hasCode(err, gate.TooLarge) {
		return nil, api.Errorf(gate.TooLarge, "%s is over %d MiB. Scale a copy down, and read that.", args.Path, maxImage>>20)
	} else if err != nil {
		return nil, err
	}
	kind := http.DetectContentType(content.Bytes)
	if !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, strings.TrimPrefix(kind, "image/")) {
		return nil, misuse("%s is not a PNG, JPEG, GIF or WebP image. Convert it, or use read if it is text.", args.Path)
	}
	return &mcp.ImageContent{Data: content.Bytes, MIMEType: kind}, t.shown(ctx, path, content.Version)
}

// aside returns a client whose reads license no write of the session's.
func (t *toolbox) aside() client.Files {
	files := t.files
	files.Scope = aside
	return files
}

// shown observes the version that was read aside, now that the model gets it.
func (t *toolbox) shown(ctx context.Context, path api.Path, version gate.Token) error {
	err := t.files.Observe(ctx, path, version)
	if hasCode(err, gate.StaleVersion) {
		return errCutOff()
	}
	return err
}
