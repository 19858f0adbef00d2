// Package mock is a model server whose answers a test gives, one at a time.
//
// It streams Anthropic Messages, OpenAI Responses, OpenAI Chat and Gemini
// generateContent. A [Conversation] has a marker, which the test puts in the
// prompt. Each request that has the marker and offers tools waits until the test
// answers it. Any other request, such as one for a title, gets a stock answer.
package mock
