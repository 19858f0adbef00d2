// Package resume keeps named sessions' observations while no daemon runs.
//
// Each session has one JSON file, in format 1:
//
//	{"format": 1, "session": NAME, "observed": [{"path", "hash", "at"}...]}
//
// The hash is the XXH3-128 of the bytes seen, in hex, and "at" is nanoseconds
// since 1970. Losing a file costs only a re-read, so none is synced.
package resume
