// Package asuser makes a change come out as if the caller's user had made it. A
// daemon that is root would otherwise own what it makes, and keep the set-ID bits
// that the kernel clears for anyone else.
package asuser
