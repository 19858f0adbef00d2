package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) parse(body []byte) (transcript, error) {
	var request struct {
		Tools []struct{}
		Text  struct{ Format *struct{} }
		Input []struct {
			Type, Role      string
			Tools           []struct{}
			Content, Output content
		}
	}
	err := json.Unmarshal(body, &request)
	t := transcript{offersTools: len(request.Tools) > 0}
	for _, item := range request.Input {
		switch {
		case len(item.Tools) > 0:
			t.offersTools = true
		case item.Role == "assistant" || strings.HasSuffix(item.Type, "_call"):
			t.addAnswer()
		case strings.HasSuffix(item.Type, "_call_output"):
			t.addResult(item.Output.String())
		default:
			t.addPrompt(item.Content.String())
		}
	}
	// Codex's request for a title lists tools too, but wants its answer in a format.
	t.offersTools = t.offersTools && request.Text.Format == nil
	return t, err
}

func (responses) send(w http.ResponseWriter, id string, reply Reply) {
	sendEvent(w, Object{"type": "response.created", "response": Object{"id": "resp_" + id}})
	var items []Object
	for i, call := range reply.Calls {
		item := Object{"call_id": fmt.Sprintf("call_%s_%d", id, i), "name": call.Tool, "namespace": call.Namespace}
		if call.Input != "" {
			item["type"], item["input"] = "custom_tool_call", call.Input
		} else {
			item["type"], item["arguments"] = "function_call", Encode(call.Arguments)
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		items = []Object{{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []Object{{"type": "output_text", "text": reply.Text}}}}
	}
	for i, item := range items {
		sendEvent(w, Object{"type": "response.output_item.done", "output_index": i, "item": item})
	}
	sendEvent(w, Object{"type": "response.completed", "response": Object{
		"id": "resp_" + id, "usage": Object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
	}})
}
