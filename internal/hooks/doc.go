// Package hooks answers an agent's hooks. They only inform: the mount enforces.
//
// Before a tool call it takes the call's turn on its files, and asks the checks
// what they will say (before.go). After it, what the call read becomes an
// observation as far as its text is in the result (after.go, batch.go), and the
// model hears of refusals and of others' changes (news.go).
package hooks
