package report

import (
	"strconv"
)

// Path is a file or program name: any bytes, valid UTF-8 or not.
type Path string

// String returns the name as inert text: as it is if it is plain, else quoted.
func (p Path) String() string {
	quoted := strconv.Quote(string(p))
	if quoted[1:len(quoted)-1] == string(p) {
		return string(p)
	}
	return quoted
}
