package mock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// Call is a tool call.
type Call struct {
	Tool      string
	Arguments Object
	// Namespace and Input are for OpenAI Responses. A custom tool takes Input in place of Arguments.
	Namespace, Input string
}

// Reply is the model's answer: tool calls, or else the text that ends its turn.
type Reply struct {
	Calls []Call
	Text  string
}

// Request is an agent's request that waits for its answer.
type Request struct {
	// Shown is all the text that follows the model's last answer: results, reminders and prompts.
	Shown string
	// Body is the request as it was sent.
	Body  []byte
	reply chan Reply
}

// Answer streams the reply. Call it once.
func (r *Request) Answer(reply Reply) { r.reply <- reply }

// Conversation is the requests of one agent or sub-agent.
type Conversation struct {
	// Marker belongs in the prompt.
	Marker   string
	Requests chan *Request
}

// Server is an [http.Handler]. Its zero value is ready.
type Server struct {
	// Record, if set, gets each request's path and body.
	Record func(path string, body []byte)

	conversations sync.Map // by marker
	serial        atomic.Int64
}

var marker = regexp.MustCompile(`conversation-\d+-marker`)

// NewConversation returns a conversation with a new marker.
func (s *Server) NewConversation() *Conversation {
	c := &Conversation{fmt.Sprintf("conversation-%d-marker", s.serial.Add(1)), make(chan *Request)}
	s.conversations.Store(c.Marker, c)
	return c
}

// A format is one vendor's wire format.
type format interface {
	parse(body []byte) (transcript, error)
	// send writes a reply. The id is new, and the ids of its calls derive from it.
	send(w http.ResponseWriter, id string, reply Reply)
}

func formatOf(path string) format {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return anthropic{}
	case strings.HasSuffix(path, "/responses"):
		return responses{}
	case strings.HasSuffix(path, "/chat/completions"):
		return chat{}
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return gemini{streams: true}
	case strings.HasSuffix(path, ":generateContent"):
		return gemini{}
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if s.Record != nil {
		s.Record(r.URL.Path, body)
	}
	f := formatOf(r.URL.Path)
	if f == nil {
		http.NotFound(w, r)
		return
	}
	t, err := f.parse(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Some side requests want JSON, and the rest take any text.
	reply := Reply{Text: "{}"}
	if c, known := s.conversations.Load(t.marker); known && t.offersTools {
		request := &Request{strings.Join(t.shown, "\n"), body, make(chan Reply, 1)}
		select {
		case c.(*Conversation).Requests <- request:
		case <-r.Context().Done():
			return
		}
		select {
		case reply = <-request.reply:
		case <-r.Context().Done():
			return
		}
	}
	f.send(w, fmt.Sprint(s.serial.Add(1)), reply)
}

// transcript is what matters in a request. A format feeds it the messages in order.
type transcript struct {
	offersTools bool
	// marker is the first one in a prompt.
	marker string
	shown  []string
}

func (t *transcript) addAnswer() { t.shown = nil }

func (t *transcript) addResult(text string) { t.shown = append(t.shown, text) }

func (t *transcript) addPrompt(text string) {
	t.addResult(text)
	if t.marker == "" {
		t.marker = marker.FindString(text)
	}
}

// content is a message's text, which the formats give as a string or as a list of parts.
type content []part

type part struct {
	Type, Text string
	// Task is what Codex hands to a sub-agent.
	Task string `json:"encrypted_content"`
	// Content is that of an Anthropic tool result.
	Content content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]part)(c))
}

func (c content) String() string {
	texts := make([]string, len(c))
	for i, p := range c {
		texts[i] = p.Text + p.Task
	}
	return strings.Join(texts, "\n")
}

// sendEvent writes a server-sent event, named after its type if it has one.
func sendEvent(w http.ResponseWriter, event Object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name, ok := event["type"]; ok {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", Encode(event))
}
