package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guardfs/internal/api"
	"guardfs/internal/control"
)

// ErrNoDaemon means that nobody listens on the socket, or that the daemon left
// before it answered.
var ErrNoDaemon = errors.New("no daemon is running")

var errOtherVersion = errors.New("the workspace's daemon is another version of guardfs. End its runs, stop it with `guardfs unmount`, then retry")

// answerPatience is how long the client waits for a daemon that is suspended or hung.
const answerPatience = 30 * time.Second

// Client talks to the daemon at a socket, on a new connection for each request.
// A refusal comes back as a *api.Error.
type Client struct {
	Socket string
	// Mountpoint, if set, is the way to the daemon where sockets are forbidden.
	Mountpoint string
}

// Listening reports whether a daemon accepts connections.
func (c Client) Listening() bool {
	conn, err := c.dial()
	if err != nil {
		return !errors.Is(err, ErrNoDaemon)
	}
	conn.Close()
	return true
}

// Status describes the daemon.
func (c Client) Status() (api.Status, error) { return get[api.Status](c, control.StatusPath) }

// Self describes the calling process.
func (c Client) Self() (api.Self, error) { return get[api.Self](c, "/v1/self") }

// Refusals returns the latest refusals, oldest first.
func (c Client) Refusals() ([]api.Event, error) { return get[[]api.Event](c, "/v1/refusals") }

// Stat describes a path. Here and below, session "" is the caller's own.
func (c Client) Stat(session string, path api.Path) (api.File, error) {
	return get[api.File](c, "/v1/stat/"+path.URL()+"?session="+url.QueryEscape(session))
}

// Why tells what a write to a path would meet.
func (c Client) Why(session string, path api.Path) (api.Why, error) {
	return get[api.Why](c, "/v1/why/"+path.URL()+"?session="+url.QueryEscape(session))
}

// Observe observes a path for a session.
func (c Client) Observe(session string, path api.Path) (api.File, error) {
	files, err := finish[[]api.File](post(c, "/v1/observe", api.ObserveRequest{Paths: []api.Path{path}, Session: session}))
	if err != nil || len(files) == 0 {
		return api.File{}, err
	}
	return files[0], nil
}

// Work returns a session's uncommitted work.
func (c Client) Work(q api.WorkRequest) (api.Work, error) {
	return finish[api.Work](post(c, "/v1/work", q))
}

// Sign has a commit or a tag signed outside the caller's run.
func (c Client) Sign(q api.SignRequest) (api.Signed, error) {
	return finish[api.Signed](post(c, "/v1/sign", q))
}

// Stop ends the daemon and waits until its process is gone. It may decline.
func (c Client) Stop(how api.StopRequest) (api.Stopped, error) {
	x, err := post(c, control.StopPath, how)
	if err != nil {
		return api.Stopped{}, err
	}
	defer x.conn.Close()
	stopped, err := read[api.Stopped](x)
	if err == nil && stopped.Stopped && x.conn.Peer.Outlives(answerPatience) {
		return stopped, fmt.Errorf("the daemon has unmounted but does not exit. End it with %s", kill(x.conn, "-9 "))
	}
	return stopped, err
}

func (c Client) dial() (*control.Conn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: c.Socket, Net: "unix"})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ECONNRESET) {
		return nil, ErrNoDaemon
	} else if errors.Is(err, unix.EPERM) {
		if conn, err := control.DialPipes(c.Mountpoint); err == nil {
			return conn, nil
		}
		return nil, errors.New("cannot reach the daemon: another sandbox around this command, such as an agent's own, forbids sockets. Run it outside that sandbox")
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the daemon at %s: %w. Check the socket's owner and mode", api.Path(c.Socket), errors.Unwrap(err))
	}
	daemon, err := control.PeerOf(conn)
	known := &control.Conn{Conn: conn, Peer: daemon}
	if err != nil || daemon.UID != os.Geteuid() {
		known.Close()
		return nil, fmt.Errorf("%s is not a socket of yours. Run as its owner, or remove it", api.Path(c.Socket))
	}
	return known, nil
}

// exchange is a request that has been answered with success.
type exchange struct {
	conn *control.Conn
	// body reads the answer, or what follows an upgrade.
	body *json.Decoder
}

func get[T answer](c Client, target string) (T, error) {
	return finish[T](c.send(http.MethodGet, target, nil))
}

// finish reads an exchange's one answer, and closes it.
func finish[T answer](x exchange, err error) (result T, _ error) {
	if err != nil {
		return result, err
	}
	defer x.conn.Close()
	return read[T](x)
}

func post[T request](c Client, target string, body T) (exchange, error) {
	return sendJSON(c, http.MethodPost, target, body)
}

func sendJSON[T request](c Client, method, target string, request T) (exchange, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return exchange{}, err
	}
	return c.send(method, target, body)
}

func read[T answer | api.RunStarted](x exchange) (result T, err error) {
	if err := x.body.Decode(&result); err != nil {
		return result, lost(x.conn, err)
	}
	return result, nil
}

func (c Client) send(method, target string, body []byte) (x exchange, err error) {
	request, err := http.NewRequest(method, "http://guardfs"+target, bytes.NewReader(body))
	if err != nil {
		return x, err
	}
	if target == control.RunsPath {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", api.RunProtocol)
	}
	conn, err := c.dial()
	if err != nil {
		return x, err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(answerPatience))
	// If the daemon hangs up early, its answer says why.
	_ = request.Write(conn)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // It ends with conn.
	if err != nil {
		return x, lost(conn, err)
	}
	x = exchange{conn, json.NewDecoder(response.Body)}
	switch response.StatusCode {
	case http.StatusOK:
		return x, nil
	case http.StatusSwitchingProtocols:
		return exchange{conn, json.NewDecoder(reader)}, nil
	}
	refusal := api.Errorf(api.BadRequest, "the daemon answered %s. Shorten the request.", response.Status)
	if _ = x.body.Decode(refusal); refusal.Code == api.Aborted {
		return x, ErrNoDaemon
	}
	if unknownToDaemon(refusal.Message) {
		return x, errOtherVersion
	}
	return x, refusal
}

// unknownToDaemon reports whether a refusal is of the request's form, which this
// client gets right for its own version. No code tells that from a bad argument.
func unknownToDaemon(message string) bool {
	return strings.HasPrefix(message, "there is no endpoint ") || strings.HasPrefix(message, "cannot read the body: json: unknown field ")
}

// lost explains an answer that did not arrive whole.
func lost(c *control.Conn, err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the daemon does not answer. End it with %s, then retry", kill(c, "-9 "))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, unix.ECONNRESET):
		return ErrNoDaemon
	}
	return fmt.Errorf("cannot read the daemon's answer: %w. End it with %s, then retry", err, kill(c, ""))
}

// kill says how to end the daemon.
func kill(c *control.Conn, flag string) string {
	if c.Peer.PID == 0 {
		return "`guardfs unmount` outside the run"
	}
	return fmt.Sprintf("`kill %s%d`", flag, c.Peer.PID)
}

// request is what the socket takes as a body.
type request interface {
	api.StopRequest | api.ObserveRequest | control.RunRequest | api.HistoryRequest | api.PruneRequest | control.DraftRequest | api.HookEvent | api.WorkRequest | api.SignRequest |
		api.RunNumber | api.HeldRequest
}

// answer is what the client reads as a body.
type answer interface {
	api.Status | api.Self | api.Stopped | api.Pruned | api.File | api.Why | []api.File | []api.Event | api.Draft | []api.Draft | api.HookAnswer | api.Work | api.Signed | api.RunNumber
}
