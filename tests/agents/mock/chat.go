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
	delta, reason := object{"role": "assistant", "content": reply.Text}, "stop"
	var calls []object
	for i, call := range reply.Calls {
		calls = append(calls, object{
			"index": i, "id": fmt.Sprintf("call_%s_%d", id, i), "type": "function",
			"function": object{"name": call.Tool, "arguments": encode(call.Arguments)},
		})
		delta["tool_calls"], reason = calls, "tool_calls"
	}
	sendEvent(w, object{"id": "chat_" + id, "choices": []object{{"index": 0, "delta": delta}}})
	sendEvent(w, object{
		"id": "chat_" + id, "choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}},
		"usage": object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
	})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
