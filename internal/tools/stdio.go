package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/segmentio/encoding/json"
)

const (
	maxMessage = 64 << 20
	maxDepth   = 100
	maxPending = 256
	// lastWords is how long calls may go on after the input has ended.
	lastWords = 5 * time.Second
)

// stdio is a transport for the SDK, one JSON message a line. The SDK's own ends
// the session at a malformed or oversized message, answers cancelled calls in
// older protocols, and makes a large write take about three times as long. This
// one answers a bad message, and passes the arguments and the result's text
// around the SDK, in a call.
type stdio struct {
	source io.ReadCloser
	in     *bufio.Reader

	writing sync.Mutex
	out     io.Writer // guarded by writing

	mu       sync.Mutex
	pending  map[jsonrpc.ID]*call // guarded by mu
	answered sync.WaitGroup
}

// call is a request that awaits its answer.
type call struct {
	arguments arguments
	// text is set by the tool, and fills the empty text of its result.
	text      string
	cancelled bool // guarded by stdio.mu
}

func newStdio(in io.ReadCloser, out io.Writer) *stdio {
	return &stdio{source: in, in: bufio.NewReaderSize(in, 256<<10), out: out, pending: map[jsonrpc.ID]*call{}}
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }
func (s *stdio) SessionID() string                               { return "" }
func (s *stdio) Close() error                                    { return s.source.Close() }

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, whole, err := s.line()
		if len(bytes.TrimSpace(line)) == 0 {
			if err != nil {
				s.drain()
				return nil, err
			}
			continue
		}
		var message jsonrpc.Message
		fault := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("FS_TOO_LARGE: the message is over %d MiB. Send less in one call.", maxMessage>>20)}
		if whole {
			if message, fault = s.admit(line); fault == nil {
				return message, nil
			}
		}
		if err := s.reject(line, fault); err != nil {
			return nil, err
		}
	}
}

// line reads one line. Of one over maxMessage it returns the start and the end.
func (s *stdio) line() (line []byte, whole bool, err error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := s.in.ReadSlice('\n')
		if size += len(part); size > maxMessage {
			parts = [][]byte{parts[0], parts[len(parts)-1]}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(parts, part), nil), size <= maxMessage, err
		}
		parts = append(parts, bytes.Clone(part))
	}
}

// admit decodes a message, and notes it if it needs an answer.
func (s *stdio) admit(line []byte) (jsonrpc.Message, *jsonrpc.Error) {
	message, args, err := decode(line)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: fmt.Sprintf("%.200s. Send one JSON-RPC message a line, and no batch.", err)}
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.pending[request.ID] != nil || len(s.pending) == maxPending {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest,
				Message: fmt.Sprintf("this id, or %d others, still await an answer. Wait, then retry.", maxPending)}
		}
		s.pending[request.ID] = &call{arguments: args}
		s.answered.Add(1)
	}
	return message, nil
}

// decode takes the arguments out of a tool call, and leaves the rest to the SDK.
func decode(line []byte) (jsonrpc.Message, arguments, error) {
	if tooDeep(line) {
		return nil, nil, fmt.Errorf("the message nests over %d levels", maxDepth)
	}
	var wire struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Method  string          `json:"method"`
		Params  struct {
			Name      string          `json:"name"`
			Meta      json.RawMessage `json:"_meta,omitempty"`
			Arguments arguments       `json:"arguments,omitempty"`
		} `json:"params"`
	}
	rest, err := json.Parse(line, &wire, json.DontCopyRawMessage|json.DontMatchCaseInsensitiveStructFields)
	if len(rest) > 0 && err == nil {
		return nil, nil, errors.New("text follows the message")
	}
	var args arguments
	if wire.Method == "tools/call" && (wire.ID != nil || err != nil) {
		if err != nil {
			return nil, nil, err
		}
		args, wire.Params.Arguments = wire.Params.Arguments, nil
		if line, err = json.Marshal(&wire); err != nil {
			return nil, nil, err
		}
	}
	message, err := jsonrpc.DecodeMessage(line)
	return message, args, err
}

// tooDeep keeps a message from exhausting the parser's stack.
func tooDeep(line []byte) bool {
	for depth, i := 0, 0; i < len(line); i++ {
		switch line[i] {
		case '{', '[':
			if depth++; depth > maxDepth {
				return true
			}
		case '}', ']':
			depth = max(depth-1, 0)
		case '"':
			for escaped := true; escaped; {
				length := bytes.IndexByte(line[i+1:], '"')
				if length < 0 {
					return false
				}
				i += 1 + length
				escaped = false
				for back := i - 1; line[back] == '\\'; back-- {
					escaped = !escaped
				}
			}
		}
	}
	return false
}

// idAtAnEnd finds the id of a message that cannot be parsed. Clients put it
// either before the params or last.
var idAtAnEnd = sync.OnceValues(func() (first, last *regexp.Regexp) {
	const id = `"id"\s*:\s*(-?(?:0|[1-9]\d*)|"[\w .:/-]*")\s*`
	return regexp.MustCompile(`^\s*\{[^{\[]*?` + id + `[,}]`), regexp.MustCompile(id + `(?:,[^{}]*)?\}\s*$`)
})

func (s *stdio) reject(line []byte, fault *jsonrpc.Error) error {
	const near = 256
	id := []byte("null")
	first, last := idAtAnEnd()
	if found := first.FindSubmatch(line[:min(near, len(line))]); found != nil {
		id = found[1]
	} else if found := last.FindSubmatch(line[max(len(line)-near, 0):]); found != nil {
		id = found[1]
	}
	body, err := json.Marshal(fault)
	if err != nil {
		return err
	}
	return s.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`, id, body))
}

// drain lets the calls finish that a client sent just before it closed its side.
func (s *stdio) drain() {
	done := make(chan struct{})
	go func() {
		s.answered.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(lastWords):
	}
}

func (s *stdio) call(id jsonrpc.ID) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[id]
}

// DropResponse is how the SDK says that the client has cancelled a call.
func (s *stdio) DropResponse(id jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.pending[id]; c != nil {
		c.cancelled = true
	}
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	var c *call
	if response, ok := message.(*jsonrpc.Response); ok {
		s.mu.Lock()
		c = s.pending[response.ID]
		delete(s.pending, response.ID)
		s.mu.Unlock()
	}
	if c != nil {
		defer s.answered.Done()
		if c.cancelled {
			return nil
		}
	}
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	const key = `"text":`
	if before, after, ok := bytes.Cut(line, []byte(key+`""`)); ok && c != nil {
		line = append(append(make([]byte, 0, len(line)+len(c.text)*5/4), before...), key...)
		line = append(json.AppendEscape(line, c.text, 0), after...)
	}
	return s.send(line)
}

func (s *stdio) send(line []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.out.Write(append(line, '\n'))
	return err
}
