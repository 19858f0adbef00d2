// Package resume keeps named sessions on the disk, while they are evicted or no
// daemon runs.
//
// Each session has one JSON file, in format 1:
//
//	{"format": 1, "session": NAME, "observed": [{"path", "hash", "at"}...]}
//
// The hash is the XXH3-128 of the bytes seen, in hex, and "at" is nanoseconds
// since 1970. Losing a file costs only a re-read, so none is synced.
//
// An evicted session also has the field "evicted", which only the daemon that
// wrote it reads.
package resume
