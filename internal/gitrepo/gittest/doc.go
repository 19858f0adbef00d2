// Package gittest builds real git repositories for tests, away from the user's
// own configuration.
package gittest
