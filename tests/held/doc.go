// Package held tests that changes to protected paths wait for the user, and who sees them meanwhile.
package held
