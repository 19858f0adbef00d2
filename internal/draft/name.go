package draft

import (
	"fmt"
	"strings"
)

const (
	maxName     = 64
	nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

// Name names a draft. It is safe as a file name, a mount option and a shell word.
type Name string

// ParseName checks what a user typed.
func ParseName(text string) (Name, error) {
	if text == "" || len(text) > maxName || strings.Trim(text[:1], nameLetters) != "" || strings.Trim(text, nameLetters+"._-") != "" {
		return "", fmt.Errorf("%.80q cannot name a draft. Use up to %d letters, digits, dots, dashes and underscores, starting with a letter or digit", text, maxName)
	}
	return Name(text), nil
}
