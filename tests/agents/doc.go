// Package agents runs real agents and toolchains under the default policy.
//
// The agents come from npm, at the versions in testdata/package.json. The first
// test that needs them installs them below /var/tmp/guardfs-agents-UID, where
// they stay. They always run with --no-net, a scratch home and decoy keys.
package agents
