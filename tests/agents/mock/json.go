package mock

import "encoding/json"

// Object is a JSON object.
type Object = map[string]any

// Encode returns a value as JSON, and panics if it has no such form.
func Encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
