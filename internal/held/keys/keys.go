// Package keys reads and sets single values in a JSON settings file, and leaves
// the others unparsed.
package keys

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
)

// depth reaches the keys of each project in {"projects": {PATH: {KEY: ...}}}.
const depth = 3

// ErrNotObject is for a file that has no keys to go by.
var ErrNotObject = errors.New("it is not a JSON object, so its settings cannot be told apart")

// Object is a JSON object.
type Object map[string]json.RawMessage

// List is a JSON array.
type List []json.RawMessage

// Parse returns nil for anything but an object.
func Parse(text []byte) Object { return parse[Object](text, "{") }

// ParseList returns nil for anything but an array.
func ParseList(text []byte) List { return parse[List](text, "[") }

func parse[T Object | List](text []byte, opening string) (parsed T) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte(opening)) || json.Unmarshal(text, &parsed) != nil {
		return nil
	}
	return parsed
}

// Encode returns indented text, with the keys in order.
func (o Object) Encode() []byte { return encode(o) }

// Encode returns indented text.
func (l List) Encode() []byte { return encode(l) }

// Has reports whether an item is Equal to value.
func (l List) Has(value []byte) bool {
	return slices.ContainsFunc(l, func(item json.RawMessage) bool { return Equal(item, value) })
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // all in it has been parsed
	return text.Bytes()
}

func decode(text []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid(text) && decoder.Decode(&value) == nil
	return value, ok
}

// Equal reports whether two texts are the same, or hold the same value.
func Equal(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	first, ok := decode(a)
	second, alsoOK := decode(b)
	return ok && alsoOK && reflect.DeepEqual(first, second)
}

// Pointer names a value by the keys that lead to it, as RFC 6901 does: /projects/~1src/env.
type Pointer string

func (p Pointer) child(name string) Pointer {
	return p + "/" + Pointer(strings.NewReplacer("~", "~0", "/", "~1").Replace(name))
}

// split returns the first key, and the pointer below it.
func (p Pointer) split() (name string, rest Pointer) {
	name, _, _ = strings.Cut(strings.TrimPrefix(string(p), "/"), "/")
	return strings.NewReplacer("~1", "/", "~0", "~").Replace(name), p[min(1+len(name), len(p)):]
}

// Find returns the value of each key that has one of the names, in the form that Get gives.
func Find(text []byte, names []string) map[Pointer][]byte {
	found := map[Pointer][]byte{}
	var search func(at Pointer, text []byte, depth int)
	search = func(at Pointer, text []byte, depth int) {
		for name, value := range Parse(text) {
			if !slices.Contains(names, name) {
				if depth > 1 {
					search(at.child(name), value, depth-1)
				}
			} else if value := normal(value); value != nil {
				found[at.child(name)] = value
			}
		}
	}
	search("", text, depth)
	return found
}

// Get returns a value in a form that does not depend on the file's layout. An
// empty or false one is nil, like one that is missing.
func Get(text []byte, p Pointer) []byte {
	if p == "" {
		return normal(text)
	}
	name, rest := p.split()
	return Get(Parse(text)[name], rest)
}

func normal(text []byte) []byte {
	value, _ := decode(text)
	if text = encode(value); slices.Contains([]string{"{}\n", "[]\n", "null\n", "false\n", "\"\"\n"}, string(text)) {
		return nil
	}
	return text
}

// Set returns text with these values, which must be valid. A nil one is removed.
// What is no object on the way to a value is replaced by one.
func Set(text []byte, values map[Pointer][]byte) []byte {
	if value, whole := values[""]; whole {
		return value
	}
	below := map[string]map[Pointer][]byte{}
	for p, value := range values {
		name, rest := p.split()
		if below[name] == nil {
			below[name] = map[Pointer][]byte{}
		}
		below[name][rest] = value
	}
	object, changed := Parse(text), false
	if object == nil {
		object = Object{}
	}
	for name, values := range below {
		value := Set(object[name], values)
		changed = changed || !bytes.Equal(value, object[name])
		if object[name] = value; value == nil {
			delete(object, name)
		}
	}
	if !changed {
		return text
	}
	return object.Encode()
}
