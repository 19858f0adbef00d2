package session

import "guardfs/internal/rules/policy"

// Under returns the caller with another policy's rights, for one request from
// outside any sandbox. It needs no Done of its own.
func (c Caller) Under(p policy.Policy) Caller {
	as := *c.identity
	as.Rights = c.table.newRights(p)
	return Caller{&as, c.Thread}
}
