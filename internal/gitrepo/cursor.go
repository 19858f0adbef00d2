package gitrepo

import "strings"

// A cursor reads git's binary formats. Past the end it gives zeros and sets
// failed, so a parser checks once for each record.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = "", true }

func (c *cursor) take(n int) string {
	if n < 0 || n > len(c.rest) {
		c.fail()
		return ""
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// until returns what comes before the next end byte, and passes both.
func (c *cursor) until(end byte) string {
	taken := c.take(strings.IndexByte(c.rest, end))
	c.take(1)
	return taken
}

// number reads a big-endian number of size bytes.
func (c *cursor) number(size int) (n uint64) {
	for _, b := range []byte(c.take(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// offset reads the variable-length number of pack offsets, index version 4 and
// reftables, which has its high bits first.
func (c *cursor) offset() int64 {
	var n int64
	for range 8 {
		b := c.number(1)
		if n = n<<7 | int64(b&0x7f); b&0x80 == 0 {
			return n
		}
		n++
	}
	c.fail()
	return 0
}

// size reads the variable-length number of object and delta sizes, which has its
// low bits first.
func (c *cursor) size() int64 {
	var n int64
	for i := range 8 {
		b := c.number(1)
		if n |= int64(b&0x7f) << (7 * i); b&0x80 == 0 {
			return n
		}
	}
	c.fail()
	return 0
}
