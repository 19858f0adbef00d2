package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// anthropic is the Messages API.
type anthropic struct{}

func (anthropic) parse(body []byte) (transcript, error) {
	var request struct {
		Tools    []struct{}
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.Unmarshal(body, &request)
	t := transcript{offersTools: len(request.Tools) > 0}
	for _, message := range request.Messages {
		for _, p := range message.Content {
			switch {
			case message.Role == "assistant":
				t.addAnswer()
			case p.Type == "tool_result":
				t.addResult(p.Content.String())
			default:
				t.addPrompt(p.Text)
			}
		}
	}
	return t, err
}

func (anthropic) send(w http.ResponseWriter, id string, reply Reply) {
	usage := Object{"input_tokens": 1, "output_tokens": 1}
	sendEvent(w, Object{"type": "message_start", "message": Object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": "mock", "content": []Object{}, "usage": usage,
	}})
	block := func(index int, start, delta Object) {
		sendEvent(w, Object{"type": "content_block_start", "index": index, "content_block": start})
		sendEvent(w, Object{"type": "content_block_delta", "index": index, "delta": delta})
		sendEvent(w, Object{"type": "content_block_stop", "index": index})
	}
	for i, call := range reply.Calls {
		block(i, Object{"type": "tool_use", "id": fmt.Sprintf("toolu_%s_%d", id, i), "name": call.Tool, "input": Object{}},
			Object{"type": "input_json_delta", "partial_json": Encode(call.Arguments)})
	}
	reason := "tool_use"
	if len(reply.Calls) == 0 {
		reason = "end_turn"
		block(0, Object{"type": "text", "text": ""}, Object{"type": "text_delta", "text": reply.Text})
	}
	sendEvent(w, Object{"type": "message_delta", "delta": Object{"stop_reason": reason}, "usage": usage})
	sendEvent(w, Object{"type": "message_stop"})
}
