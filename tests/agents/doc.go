// Package agents runs real agents and toolchains under the default policy.
//
// The agents come from npm, at the versions in testdata/package.json. The first
// test that needs them installs them below /var/tmp/guardfs-agents-UID, where
// they stay. They always have a private network, a scratch home and decoy keys.
//
// The scenarios drive each agent's whole loop with a mock model: see the packages
// driver and mock. The tables are in losses_test.go, flows_test.go and messages_test.go.
//
//	go test ./tests/agents -run Scenarios                        the quick ones, under guardfs
//	GUARDFS_TEST_LONG=1 go test ./tests/agents -v -timeout 1h    all, also bare, as root and full-screen
//
// With -v the figures are logged as a table. A subtest's name selects one scenario:
//
//	GUARDFS_TEST_LONG=1 go test ./tests/agents -v -run Scenarios/codex/guarded/user/loss/after_head
package agents
