package mock

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// gemini is generateContent, or streamGenerateContent.
type gemini struct{ streams bool }

func (gemini) parse(body []byte) (transcript, error) {
	var request struct {
		Tools    []struct{}
		Contents []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct{ Response Object }
			}
		}
	}
	err := json.Unmarshal(body, &request)
	t := transcript{offersTools: len(request.Tools) > 0}
	for _, message := range request.Contents {
		for _, p := range message.Parts {
			switch {
			case message.Role == "model":
				t.addAnswer()
			case p.FunctionResponse != nil:
				for _, key := range slices.Sorted(maps.Keys(p.FunctionResponse.Response)) {
					t.addResult(fmt.Sprint(p.FunctionResponse.Response[key]))
				}
			default:
				t.addPrompt(p.Text)
			}
		}
	}
	return t, err
}

func (g gemini) send(w http.ResponseWriter, id string, reply Reply) {
	var parts []Object
	for i, call := range reply.Calls {
		parts = append(parts, Object{"functionCall": Object{"id": fmt.Sprintf("call_%s_%d", id, i), "name": call.Tool, "args": call.Arguments}})
	}
	if len(parts) == 0 {
		parts = []Object{{"text": reply.Text}}
	}
	response := Object{
		"candidates":    []Object{{"index": 0, "content": Object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": Object{"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
	}
	if g.streams {
		sendEvent(w, response)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, Encode(response))
}
