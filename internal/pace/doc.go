// Package pace limits how often each process gets something.
package pace
