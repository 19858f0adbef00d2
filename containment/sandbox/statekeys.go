package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// keyDepth reaches the keys of each project in {"projects": {PATH: {KEY: ...}}}.
const keyDepth = 3

type object map[string]json.RawMessage

// keepKeys returns content with the old value of each guarded key to which it
// gives a new one, and the names of those keys. Emptying a key is allowed.
func keepKeys(old, content []byte, guarded []string) (kept []byte, refused []string, err error) {
	if len(guarded) == 0 {
		return content, nil, nil
	}
	if parseObject(content) == nil {
		return nil, nil, errors.New("it is no longer a JSON object, so its settings cannot be checked")
	}
	kept, refused = keepKeysBelow(old, content, guarded, keyDepth)
	return kept, refused, nil
}

func keepKeysBelow(old, content []byte, guarded []string, depth int) ([]byte, []string) {
	if depth == 0 {
		return content, nil
	}
	now := parseObject(content)
	if now == nil {
		return content, nil
	}
	before := parseObject(old)
	var refused []string
	for name, value := range now {
		switch had, existed := before[name]; {
		case !slices.Contains(guarded, name):
			var below []string
			now[name], below = keepKeysBelow(had, value, guarded, depth-1)
			refused = append(refused, below...)
		case slices.Contains([]string{"{}", "[]", "null", "false", `""`, compact(had)}, compact(value)):
		case existed:
			now[name], refused = had, append(refused, name)
		default:
			delete(now, name)
			refused = append(refused, name)
		}
	}
	if len(refused) > 0 {
		content, _ = json.MarshalIndent(now, "", "  ") // every value has just been parsed
	}
	return content, refused
}

// parseObject returns nil for anything but an object.
func parseObject(text []byte) (o object) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || json.Unmarshal(text, &o) != nil {
		return nil
	}
	return o
}

func compact(value []byte) string {
	var out bytes.Buffer
	_ = json.Compact(&out, value) // a missing value gives ""
	return out.String()
}
