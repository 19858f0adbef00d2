// Package driver plays a model's part to a real agent, in steps that any agent can take.
//
//	c := driver.Start(w, driver.Claude, driver.Options{Guarded: true})
//	shown := c.Do(driver.Read("f"))
//	w.Write("f", "the neighbour's\n")
//	c.Do(driver.Edit("f", "old", "new"), driver.Shell("ls")) // parallel calls
//	sub := c.Spawn(1)[0]
//	sub.Do(driver.Write("f", "the sub-agent's\n"))
//	c.Join(sub)
//	c.End()
//
// Between two steps the agent waits for the model, so the test is free to act.
// The agent has the world's scratch home, and a network namespace whose only
// server is the mock.
//
// With GUARDFS_TEST_RECORD=DIR, each request's body is saved below DIR.
package driver
