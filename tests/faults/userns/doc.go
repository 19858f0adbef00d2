// Package userns gives a test a user and mount namespace of its own, where it
// can mount a small disk or lower a limit with no privilege and no effect on
// the machine.
package userns
