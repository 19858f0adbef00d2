package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// chat is OpenAI's Chat Completions API.
type chat struct{}

func (chat) parse(body []byte) (transcript, error) {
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
		switch message.Role {
		case "assistant":
			t.addAnswer()
		case "tool":
			t.addResult(message.Content.String())
		default:
			t.addPrompt(message.Content.String())
		}
	}
	return t, err
}

func (chat) send(w http.ResponseWriter, id string, reply Reply) {
	delta, reason := Object{"role": "assistant", "content": reply.Text}, "stop"
	var calls []Object
	for i, call := range reply.Calls {
		calls = append(calls, Object{
			"index": i, "id": fmt.Sprintf("call_%s_%d", id, i), "type": "function",
			"function": Object{"name": call.Tool, "arguments": Encode(call.Arguments)},
		})
		delta["tool_calls"], reason = calls, "tool_calls"
	}
	sendEvent(w, Object{"id": "chat_" + id, "choices": []Object{{"index": 0, "delta": delta}}})
	sendEvent(w, Object{
		"id": "chat_" + id, "choices": []Object{{"index": 0, "delta": Object{}, "finish_reason": reason}},
		"usage": Object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
	})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
