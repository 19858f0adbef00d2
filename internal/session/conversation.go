package session

import (
	"github.com/sirupsen/logrus"

	"guardfs/gate"
	"guardfs/internal/hooks/loop"
	"guardfs/internal/session/resume"
)

// conversationPrefix keeps conversations apart from sessions, whose names have no control character.
const conversationPrefix = "conversation\n"

// Converse makes id the agent's main conversation, and brings back what that has seen.
func (t *Table) Converse(agent *loop.Agent, id string) {
	n := &t.named
	n.mu.Lock()
	defer n.mu.Unlock()
	if agent.Conversation.ID == id {
		return
	}
	var kept resume.Session
	if n.store != nil {
		var err error
		if kept, err = n.store.Load(conversationPrefix + id); err != nil {
			logrus.WithError(err).WithField("conversation", id).Warn("its saved observations are damaged: it must read again")
		}
	}
	agent.Conversation = loop.Conversation{ID: id}
	agent.Recall(kept.Observed, kept.Began != 0)
}

// SaveConversation saves what the agent's main conversation has seen. It does not
// wait for the disk, but whoever loads or saves next does.
func (t *Table) SaveConversation(c Caller, agent *loop.Agent) {
	n := &t.named
	n.mu.Lock()
	if n.store == nil || agent.Conversation.ID == "" {
		n.mu.Unlock()
		return
	}
	c.Keep() // and so its session
	go func() {
		defer c.Done()
		defer n.mu.Unlock()
		t.saveConversation(agent)
	}()
}

// saveConversation leaves out the start of one that has lost some of its
// observations. The caller holds named.mu.
func (t *Table) saveConversation(agent *loop.Agent) {
	main, conversation := agent.Observer(""), &agent.Conversation
	var kept resume.Session
	// A version with no hash comes back stale. One that gets its hash meanwhile is listed twice, and the later counts.
	for _, mark := range main.Session.Marks() {
		if mark.Seen != 0 {
			kept.Observed = append(kept.Observed, gate.Saved{Path: mark.Path, At: mark.Seen})
		}
	}
	kept.Observed = append(kept.Observed, main.Session.Save(now())...)
	if !main.Forgetful() {
		kept.Began = max(main.Session.Began(), 1)
	}
	sum := digest(kept.Observed) + uint64(kept.Began)
	if sum == conversation.Stored {
		return
	}
	if err := t.named.store.Save(conversationPrefix+conversation.ID, kept); err != nil {
		logrus.WithError(err).WithField("conversation", conversation.ID).Warn("cannot save its observations")
		return
	}
	conversation.Stored = sum
}
