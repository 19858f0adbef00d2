// Package linear checks that the gate is linearizable.
//
// Sessions (testdata/session.py) race to read a shared file and write it back,
// by every route, and log each call with its start and end. The log must have
// an order in which each file is a compare-and-swap register: a read returns
// the latest write, and a write is acknowledged only if the file still holds
// what its session last read. So no acknowledged write is lost. A refused write
// must change nothing. A reader that is about to be stale may glimpse the bytes of
// a write that is still being judged (see glimpsed). With the gate off, the same check must fail.
package linear
