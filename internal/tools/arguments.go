package tools

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/segmentio/encoding/json"

	"guardfs/gate"
	"guardfs/internal/api"
)

// arguments are those of one call, by name, not yet decoded.
type arguments map[string]json.RawMessage

// count is an argument that cannot be negative.
type count uint32

func (c count) or(fallback int) int {
	if c == 0 {
		return fallback
	}
	return int(c)
}

// choice is a string argument with a fixed set of values.
type choice interface{ choices() []string }

// signature checks and decodes the arguments of a tool, which are the fields of
// Args. The SDK's validation would decode and encode a large text twice more,
// and its errors quote the whole value.
type signature[Args any] struct {
	schema *jsonschema.Schema
	fields map[string]int
}

func signatureOf[Args any]() signature[Args] {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	s := signature[Args]{schema, map[string]int{}}
	for field := range reflect.TypeFor[Args]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		s.fields[name] = field.Index[0]
		property := schema.Properties[name]
		// Several model APIs reject a list of types, such as ["null", "string"].
		if types := property.Types; types != nil {
			property.Type, property.Types = types[len(types)-1], nil
		}
		property.Maximum = nil
		if c, ok := reflect.TypeAssert[choice](reflect.Zero(field.Type)); ok {
			for _, value := range c.choices() {
				property.Enum = append(property.Enum, value)
			}
		}
	}
	return s
}

func (s signature[Args]) decode(given arguments) (args Args, err error) {
	// Models send null for what they mean to leave out.
	maps.DeleteFunc(given, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	for name, value := range given {
		index, ok := s.fields[name]
		if !ok {
			return args, misuse("there is no argument %.40q. Use only: %s.", name, strings.Join(s.schema.PropertyOrder, ", "))
		}
		field, property := reflect.ValueOf(&args).Elem().Field(index), s.schema.Properties[name]
		if err := set(field, value); err != nil {
			if value[0] == '"' && property.Type == "string" {
				return args, api.Errorf(gate.NotText, "%s is not valid Unicode. Send text with no lone surrogate.", name)
			}
			kind := property.Type
			if property.Minimum != nil {
				kind += ", 0 or more"
			}
			return args, misuse("%s cannot be %.40s. Give a value of type %s.", name, value, kind)
		}
		if c, ok := reflect.TypeAssert[choice](field); ok && !slices.Contains(c.choices(), field.String()) {
			return args, misuse("%s cannot be %.40s. Use one of: %s.", name, value, strings.Join(c.choices(), ", "))
		}
	}
	for _, name := range s.schema.Required {
		if given[name] == nil {
			return args, missing(name)
		}
	}
	return args, nil
}

func set(field reflect.Value, value json.RawMessage) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	err := json.Unmarshal(value, field.Addr().Interface())
	if err == nil && field.Type() == reflect.TypeFor[string]() && mangled(field.String(), value) {
		return errors.New("the text is not valid Unicode")
	}
	return err
}

// mangled reports whether decoding a JSON string put U+FFFD in the place of a
// lone surrogate, or of a byte that is not UTF-8.
func mangled(text string, source []byte) bool {
	got := strings.Count(text, "\ufffd")
	if got == 0 {
		return false
	}
	// Without the escaped backslashes, each backslash starts an escape.
	escapes := bytes.ToLower(bytes.ReplaceAll(source, []byte(`\\`), nil))
	return got != bytes.Count(source, []byte("\ufffd"))+bytes.Count(escapes, []byte(`\ufffd`))
}

func missing(name string) error { return misuse("the argument %s is missing. Add it.", name) }
