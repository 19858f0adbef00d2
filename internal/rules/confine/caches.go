package confine

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"guardfs/containment/sandbox"
	"guardfs/internal/rules/policy"
)

// CacheKey is equal for two runs if they have the same rights, preset and
// variables. Neither then gains anything from what the other leaves in a cache.
// Seconds are the policies in its other workspaces.
func CacheKey(p policy.Policy, s sandbox.Spec, env []string, seconds ...policy.Policy) string {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(p.Sandbox.CacheIgnoredVariables, func(pattern string) bool {
			matches, _ := path.Match(pattern, name) // a malformed one ignores nothing
			return matches
		})
	})
	slices.Sort(env)
	key := RightsKey(p, s)
	for _, second := range seconds {
		key += RightsKey(second, s)
	}
	return digest(key, env)
}

// RightsKey is equal for two runs if they have the same rights and preset.
func RightsKey(p policy.Policy, s sandbox.Spec) string {
	p.Sandbox.CacheMiB, p.Sandbox.CacheDiskMiB = 0, 0
	// The policy's paths are taken as written, since the sockets that it masks
	// differ in each terminal. Those that grant something count as expanded too.
	return digest(os.Geteuid(), p.Preset, p.Gate.Mode, p.Containment, p.Protect, p.Sandbox, s.Writable, s.Revealed, s.State, s.Git.Paths)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))
}
