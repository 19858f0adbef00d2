// Package realwork runs ordinary development on large real trees under
// `guardfs run`, and expects not one refusal.
package realwork
