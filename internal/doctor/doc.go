// Package doctor checks what guardfs needs of a machine, and names each fix.
// It starts no daemon and connects to nothing.
package doctor
