// Package gate tests the gate's rules from outside, on real mounts and with
// real tools. Tests named TestScenarioNN are the numbered scenarios, where a
// and b are sessions and f is a guarded file that exists.
package gate
